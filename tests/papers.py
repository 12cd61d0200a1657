"""Running some of the checkout's workflow in this process."""

import yaml

from occamflow.pipeline.plan import plan_workflow
from tests.helpers import ROOT

CONFIG = yaml.safe_load((ROOT / "config" / "config.yaml").read_text())


def planned(folder, names=None, **settings):
    """The shipped studies, or those named, with their results in `folder`."""
    paths = [ROOT / path for path in CONFIG["studies"]]
    studies = [str(path) for path in paths if names is None or path.stem in names]
    return plan_workflow(CONFIG | {"studies": studies, "results": str(folder)} | settings)


def make(job):
    if not job.is_done:
        for earlier in job.after:
            make(earlier)
        job.perform()
