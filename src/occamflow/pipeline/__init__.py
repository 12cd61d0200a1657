"""The workflow as jobs: what each makes, when it is due, and how it is carried out."""
