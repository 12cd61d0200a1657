"""Running some of the checkout's workflow in this process."""

import yaml

from occamflow import launch
from occamflow.pipeline.plan import plan_workflow
from tests.helpers import ROOT

CONFIG = yaml.safe_load((ROOT / "config" / "config.yaml").read_text())


def make(folder, names, *arguments, **settings):
    """Run the shipped studies of these names, or all, into `folder`/results. Gives the plan."""
    paths = [ROOT / path for path in CONFIG["studies"]]
    studies = [str(path) for path in paths if names is None or path.stem in names]
    plan = plan_workflow(CONFIG | {"studies": studies} | settings, folder)
    return launch.run_quietly(plan, folder, ["--cores=1", *arguments])
