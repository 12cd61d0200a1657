"""A cold run of the checkout's workflow: python -m benchmarks.papers [STUDY TO LEAVE OUT ...]

Beside it, the share of the first process, which plans the studies and schedules the jobs.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.features import ROOT, measured
from benchmarks.timing import print_table

SNAKEMAKE = """
import atexit, time
from snakemake.cli import main
atexit.register(lambda: print(time.process_time()))
main(["--cores", "2"])
"""


def cold_run(config):
    """CPU seconds, those of the first process, and wall time, in a fresh copy of the workflow."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("config", "workflow", "profiles"):
            shutil.copytree(ROOT / name, Path(folder, name))
        shutil.copy(ROOT / "Snakefile", folder)
        Path(folder, "config", "config.yaml").write_text(yaml.safe_dump(config))
        start = time.perf_counter()
        seconds, _, printed = measured(sys.executable, "-c", SNAKEMAKE, folder=folder)
        return seconds, float(printed.split()[-1]), time.perf_counter() - start


def main(left_out):
    config = yaml.safe_load((ROOT / "config" / "config.yaml").read_text())
    config["studies"] = [path for path in config["studies"] if Path(path).stem not in left_out]
    row = [len(config["studies"]), *(f"{seconds:.0f}" for seconds in cold_run(config))]
    print_table(["studies", "CPU s", "of which planning and Snakemake", "wall s"], [row])


if __name__ == "__main__":
    main(sys.argv[1:])
