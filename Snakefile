import sys

from occamflow import StudyError, steps
from occamflow.plan import plan_workflow

# `occamflow run` names one study. Otherwise the config lists them.
if "study" not in config:

    configfile: "config/config.yaml"


try:
    PLAN = plan_workflow(config)
except StudyError as error:
    print(f"occamflow: {error}", file=sys.stderr)
    sys.exit(2)


rule all:
    input:
        PLAN.targets,


include: "workflow/rules/study.smk"
include: "workflow/rules/figures.smk"
