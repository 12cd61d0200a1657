"""Every feature through every interface: python -m benchmarks.features [CASE ...]

Each measurement is a process of its own, for its CPU seconds and its peak memory.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.timing import print_table

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
STEPS = ("fit", "entropy", "batch", "check", "plot", "summarise")
BARE_IMPORT = "import snakemake.cli, xarray, matplotlib.pyplot"


def measured(*command, folder=ROOT, status=0):
    """CPU seconds, those of its workers included; the largest process in MB; and its output."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=output, stderr=output
        )
        _, code, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(code)
        output.seek(0)
        text = output.read()
    if process.returncode != status:
        raise RuntimeError(f"{command} ended with {process.returncode}:\n{text[-3000:]}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, text


def inside(study):
    """Run as a process: the seconds of the Python calls, and of each kind of job."""
    import occamflow
    from occamflow import launch
    from occamflow.pipeline.workers import Workers

    seconds = Counter()

    def timed(label, work):
        start = time.process_time()
        result = work()
        seconds[label] += time.process_time() - start
        return result

    from scipy import stats  # noqa: F401 (imports are timed with the commands)

    load = occamflow.load
    loaded = timed("load", lambda: load(study))
    solve = occamflow.sweep if loaded.question.settings.sweep else occamflow.compare
    timed("solve", lambda: solve(loaded, seed=1))
    # On one core, so each job can be done in this process and timed alone.
    Workers.call = lambda _, job, work, *own: timed(job.partition("_")[0], lambda: work(*own))
    launch.run_study(Path(study), Path(study).parent / "inside", "1", [])
    print(f"\n{json.dumps(seconds)}")


def write_case(name, size, folder):
    """Run as a process, since a child's peak memory starts from its parent's."""
    study = CASES[name][0](int(size), Path(folder))
    (Path(folder) / "study.yaml").write_text(json.dumps(study))


def feature_row(name, unit, size):
    with tempfile.TemporaryDirectory() as scratch:
        folder, own = Path(scratch), (sys.executable, "-m", "benchmarks.features")
        measured(*own, "--write", name, size, folder)
        seconds = json.loads(measured(*own, "--inside", folder / "study.yaml")[2].splitlines()[-1])
        (folder / "config").mkdir()
        (folder / "config" / "config.yaml").write_text("studies: [study.yaml]")
        commands = [
            (BIN / "occamflow", "run", "study.yaml", "--out", "out", "--cores", 1),
            (BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", 1),
            (BIN / "occamflow", "archive", "out", "--out", "out.zip"),
        ]
        costs = [measured(*command, folder=folder) for command in commands]
    cells = [f"{seconds[key]:.2f}" if key in seconds else "" for key in ("load", "solve", *STEPS)]
    return [
        name,
        f"{size:,} {unit}",
        *cells,
        *(f"{cost[0]:.1f}" for cost in costs),
        f"{costs[0][1]:.0f}",
    ]


def start_up_rows():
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
        label: [*map(statistics.median, zip(*own, strict=True))] for label, own in runs.items()
    }
    bare = next(iter(medians.values()))[0]
    return [
        [label, f"{cpu:.2f}", f"{cpu / bare:.2f}", f"{memory:.0f}"]
        for label, (cpu, memory) in medians.items()
    ]


def main(names):
    if "start_up" in names:
        print_table(["command", "CPU s", "over the bare import", "peak MB"], start_up_rows())
    if names == ["start_up"]:
        return
    rows = (
        feature_row(name, unit, size)
        for name, (_, unit, *sizes) in CASES.items()
        for size in sizes
        if name in names
    )
    header = [
        "case",
        "size",
        "load",
        "compare or sweep",
        *STEPS,
        "occamflow run",
        "snakemake",
        "archive",
        "peak MB",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--inside", study]:
            inside(study)
        case ["--write", *arguments]:
            write_case(*arguments)
        case names:
            main(names or ["start_up", *CASES])
