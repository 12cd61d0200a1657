"""Studies: their files, their data, and the models that they name."""
