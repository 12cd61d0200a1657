"""Time every feature at two sizes: python -m benchmarks.features [CASE or TOPIC ...]

Each measurement is a process of its own, for its CPU seconds and its peak memory. A cell gives the
small size and then the large. A case that fails, runs out of time or has an unreliable evidence
says so in its row, and the table goes on.
"""

import argparse
import json
import multiprocessing
import os
import pkgutil
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from io import StringIO
from pathlib import Path

import occamflow
from benchmarks.cases import CASES, TOPICS
from benchmarks.timing import OutOfTime, cpu_limit, print_table

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
STEPS = ("fit", "entropy", "batch", "check", "plot", "summarise")
BARE_IMPORT = "import snakemake.cli, xarray, matplotlib.pyplot"
STUDY = "study.yaml"
COMMANDS = {
    "occamflow run": (BIN / "occamflow", "run", STUDY, "--out", "out", "--cores", 1),
    "snakemake": (BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", 1),
    "archive": (BIN / "occamflow", "archive", "out", "--out", "out.zip"),
}
# The packages that are imported before Python's calls are timed. The commands pay for imports.
PRELOADED = ("study", "model", "evidence", "inference", "store", "entropy", "sweeps", "calling")


@dataclass
class Cost:
    """The CPU seconds and peak megabytes of a case at one size, by label, and what went wrong."""

    seconds: Counter = field(default_factory=Counter)
    megabytes: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)

    def timed(self, label, work, *arguments):
        """Return the result of `work`, and add its CPU time to the label's if it finishes."""
        start = time.process_time()
        result = work(*arguments)
        self.seconds[label] += time.process_time() - start
        return result

    @contextmanager
    def noting_faults(self, label):
        """Note an exception of the block as a fault, so that the table can go on."""
        try:
            yield
        except OutOfTime:
            self.faults.append(f"{label} ran out of time")
        except Exception as error:
            self.faults.append(f"{label} failed ({type(error).__name__})")
            print(f"{label} failed: {error}", file=sys.stderr)

    def include(self, other):
        """Take in the measurements of another process."""
        self.seconds.update(other.seconds)
        self.megabytes |= other.megabytes
        self.faults += other.faults


def measured(*command, folder=ROOT, status=0, limit=None):
    """Run a command, and return its CPU seconds, its largest process in MB, and its output.

    The seconds include those of its workers. Any process that uses `limit` seconds is killed.
    """
    set_limit = limit and partial(resource.setrlimit, resource.RLIMIT_CPU, (limit, limit))
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=output, stderr=output, preexec_fn=set_limit
        )
        _, code, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(code)
        output.seek(0)
        text = output.read()
    seconds = usage.ru_utime + usage.ru_stime
    if process.returncode != status:
        if limit and seconds >= limit:
            raise OutOfTime
        raise RuntimeError(f"{command} ended with {process.returncode}:\n{text[-3000:]}")
    return seconds, usage.ru_maxrss / 1024, text


def preload_imports():
    """Have the processes of `in_new_process` start with the library already imported."""
    source = Path(occamflow.__file__).parent
    modules = [
        module.name
        for package in PRELOADED
        for module in pkgutil.walk_packages([str(source / package)], f"occamflow.{package}.")
    ]
    multiprocessing.set_forkserver_preload(["occamflow.api", "scipy.stats", *modules])


def in_new_process(work, *arguments):
    """Return the result of `work`, from a process whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def write_case(name, size, folder):
    """Write a case's study and data, and the configuration with which Snakemake finds them."""
    (folder / STUDY).write_text(json.dumps(CASES[name].make(size, folder)))
    (folder / "config").mkdir()
    (folder / "config" / "config.yaml").write_text(f"studies: [{STUDY}]")


def python_cost(folder, limit):
    """Return the cost of loading the folder's study, and of comparing or sweeping its models."""
    cost = Cost()
    warnings.simplefilter("ignore")  # the results say whether they are reliable
    with cost.noting_faults("Python"), cpu_limit(limit):
        study = cost.timed("load", occamflow.load, folder / STUDY)
        is_sweep = "sweep" in json.loads((folder / STUDY).read_text())
        table = cost.timed("compare", occamflow.sweep if is_sweep else occamflow.compare, study)
        cost.seconds["Python"] = cost.seconds.total()
        if unreliable := (table["is_reliable"] == 0).sum().item():
            cost.faults.append(f"{unreliable:,} of {table['is_reliable'].size:,} unreliable")
    cost.megabytes["Python"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return cost


def steps_cost(folder, limit):
    """Return the cost of each kind of job in `occamflow run`, by doing them all in this process."""
    from occamflow import launch
    from occamflow.pipeline.workers import Workers

    cost = Cost()
    Workers.call = lambda _, job, *call: cost.timed(job.partition("_")[0], *call)
    # The jobs run in Snakemake's threads, where no exception from a signal can reach them.
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    with cost.noting_faults("steps"), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        if status := launch.run_study(folder / STUDY, folder / "steps", "1", []):
            raise RuntimeError(f"the workflow ended with {status}")
    del cost.seconds["compare"]  # that job only gathers the fits, and the label is Python's
    return cost


def case_cost(name, size, options):
    """Return all that the options ask to be measured of a case at one size."""
    cost = Cost()
    with tempfile.TemporaryDirectory() as scratch, cost.noting_faults("its process"):
        folder = Path(scratch)
        in_new_process(write_case, name, size, folder)
        cost.include(in_new_process(python_cost, folder, options.limit))
        if options.quick or "Python" not in cost.seconds:
            return cost
        if options.steps:
            cost.include(in_new_process(steps_cost, folder, options.limit))
            return cost
        for label, command in COMMANDS.items():
            with cost.noting_faults(label):
                usage = measured(*command, folder=folder, limit=options.limit)
                cost.seconds[label], cost.megabytes[label], _ = usage
    return cost


def both_sizes(small, large, label, spec):
    """Return the cell that gives one measurement at both sizes, with a dash for any that lacks."""
    if label not in small and label not in large:
        return ""
    return ", ".join(format(size[label], spec) if label in size else "-" for size in (small, large))


def feature_columns(options):
    """Return the labels of the times that the table shows, and that of its peak memory."""
    if options.quick:
        return ["load", "compare"], "Python"
    if options.steps:
        return ["load", "compare", *STEPS], "Python"
    return ["Python", *COMMANDS], "occamflow run"


def feature_row(name, options):
    """Return a case's row. Its growth is the ratio of Python's times at the two sizes."""
    case, (times, memory) = CASES[name], feature_columns(options)
    costs = {size: case_cost(name, size, options) for size in (case.small, case.large)}
    small, large = costs.values()
    has_growth = "Python" in small.seconds and "Python" in large.seconds
    return [
        name,
        f"{case.small:,} and {case.large:,} {case.unit}",
        *(
            both_sizes(small.seconds, large.seconds, label, ".1f" if label in COMMANDS else ".2f")
            for label in times
        ),
        f"{large.seconds['Python'] / small.seconds['Python']:.1f}" if has_growth else "",
        both_sizes(small.megabytes, large.megabytes, memory, ".0f"),
        "; ".join(f"at {size:,}, {fault}" for size, cost in costs.items() for fault in cost.faults),
    ]


def start_up_rows():
    """Return the median cost of five runs of each short command, beside that of bare imports."""
    occamflow, example = BIN / "occamflow", ROOT / "docs" / "example" / "calibration.yaml"
    runs = {}
    for _ in range(5):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "bad.yaml").write_text("data: a.csv\nmodls: {}")
            Path(scratch, "typo.yaml").write_text(
                example.read_text()
                .replace("temperature", "temprature")
                .replace("data: ", f"data: {example.parent}/")
            )
            commands = {
                "bare import of Snakemake, xarray and pyplot": (
                    0,
                    sys.executable,
                    "-c",
                    BARE_IMPORT,
                ),
                "--help": (0, occamflow, "--help"),
                "refusal of a misspelt key": (2, occamflow, "run", "bad.yaml"),
                "refusal of a misspelt column": (2, occamflow, "run", "typo.yaml"),
                "first run of the five-line study": (0, occamflow, "run", example, "--out", "out"),
                "unchanged rerun": (0, occamflow, "run", example, "--out", "out"),
                "archive": (0, occamflow, "archive", "out", "--out", "out.zip"),
                "verify": (0, occamflow, "verify", "out.zip"),
            }
            for label, (status, *command) in commands.items():
                runs.setdefault(label, []).append(
                    measured(*command, folder=scratch, status=status)[:2]
                )
    medians = {
        label: [*map(statistics.median, zip(*costs, strict=True))] for label, costs in runs.items()
    }
    bare = next(iter(medians.values()))[0]
    return [
        [label, f"{cpu:.2f}", f"{cpu / bare:.2f}", f"{memory:.0f}"]
        for label, (cpu, memory) in medians.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"cases, start_up, or any of {', '.join(TOPICS)}")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="time only Python's load and compare")
    mode.add_argument("--steps", action="store_true", help="time each kind of job in a run")
    parser.add_argument("--limit", type=int, default=120, help="CPU seconds for one measurement")
    options = parser.parse_args()
    if unknown := set(options.names) - {"start_up", *TOPICS, *CASES}:
        parser.error(f"there is no case or topic named {', '.join(sorted(unknown))}")

    if "start_up" in options.names or not (options.names or options.quick or options.steps):
        print_table(["command", "CPU s", "over the bare import", "peak MB"], start_up_rows())
    asked = [name for name in options.names or TOPICS if name != "start_up"]
    if names := [case for name in asked for case in TOPICS.get(name, [name])]:
        preload_imports()
        header = ["case", "sizes", *feature_columns(options)[0], "growth", "peak MB", "faults"]
        print_table(header, (feature_row(name, options) for name in names))


if __name__ == "__main__":
    main()
