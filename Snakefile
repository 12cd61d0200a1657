import sys

from occamflow import StudyError
from occamflow.pipeline.session import Session

# `occamflow run` names one study. Otherwise the config lists them.
if "study" not in config:

    configfile: "config/config.yaml"


try:
    SESSION = Session(config, is_leader=workflow.is_main_process)
except StudyError as error:
    print(f"occamflow: {error}", file=sys.stderr)
    sys.exit(2)


rule all:
    input:
        SESSION.targets,
    message:
        "all"


onstart:
    SESSION.start(0 if workflow.non_local_exec else workflow.cores)


onsuccess:
    SESSION.stop()


onerror:
    SESSION.stop()


include: "workflow/rules/jobs.smk"
