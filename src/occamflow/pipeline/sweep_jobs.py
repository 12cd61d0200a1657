"""The jobs of a study's sweep."""

from occamflow.pipeline.job import Job
from occamflow.pipeline.run import Run


def sweep_jobs(run: Run) -> list[Job]:
    return []
