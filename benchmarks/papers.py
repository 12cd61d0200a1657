"""A cold run of the checkout's workflow: python -m benchmarks.papers [STUDY TO LEAVE OUT ...]

Beside it, the same jobs called one after another in one Python process.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.features import BIN, ROOT, measured
from benchmarks.timing import print_table

IN_ONE_PROCESS = """
import json, sys
from occamflow.pipeline.plan import plan_workflow
for job in plan_workflow(json.loads(sys.argv[1])).jobs.values():
    job.perform()
"""


def cold_run(config, *command):
    """CPU and wall seconds, in a fresh copy of the workflow."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("config", "workflow", "profiles"):
            shutil.copytree(ROOT / name, Path(folder, name))
        shutil.copy(ROOT / "Snakefile", folder)
        Path(folder, "config", "config.yaml").write_text(yaml.safe_dump(config))
        start = time.perf_counter()
        seconds, *_ = measured(*command, folder=folder)
        return f"{seconds:.0f}", f"{time.perf_counter() - start:.0f}"


def main(left_out):
    config = yaml.safe_load((ROOT / "config" / "config.yaml").read_text())
    config["studies"] = [path for path in config["studies"] if Path(path).stem not in left_out]
    commands = {
        "snakemake --cores 2": (BIN / "snakemake", "--cores", 2),
        "one Python process": (sys.executable, "-c", IN_ONE_PROCESS, json.dumps(config)),
    }
    rows = ((name, *cold_run(config, *command)) for name, command in commands.items())
    print_table([f"{len(config['studies'])} studies", "CPU s", "wall s"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
