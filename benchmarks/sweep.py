"""What sweeps cost, in the library and through the workflow: python -m benchmarks.sweep

Name parts to run only those: scans, minute, million. It needs two idle cores and 4 GB of disk.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks.order_scan import ORDERS, bayesic_fitting
from benchmarks.timing import median_seconds, print_table

ROWS = 100
SCANS = 10_000


def scans(sweep, x="linspace(-1, 1)"):
    model = {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": f"1..{ORDERS}"}}
    recipe = {"rows": ROWS, "x": x, "y": "normal(1 + 2 * x - x**3, noise)"}
    study = {"constants": {"noise": 0.1}, "data": {"simulate": recipe}, "models": {"p": model}}
    return study | {"sweep": sweep}


def decays(seeds):
    """Four parameters and Student's t, so that each evidence is sampled."""
    recipe = {"rows": ROWS, "t": "linspace(0, 10)", "y": "student_t(3, 1 + 5 * exp(-t / 2), 0.5)"}
    priors = {"a": "uniform(0, 10)", "b": "uniform(-5, 5)", "s": "loguniform(0.05, 5)"}
    models = {
        "decay": {"likelihood": "y ~ student_t(3, b + a * exp(-t / tau), s)"},
        "power": {"likelihood": "y ~ student_t(3, b + a / (1 + t / tau), s)"},
    }
    priors["tau"] = "loguniform(0.1, 20)"
    study = {"data": {"simulate": recipe}, "priors": priors, "models": models}
    return study | {"sweep": {"seed": f"1..{seeds}"}}


def timed(study, command):
    """Wall seconds, and the peak memory in MB of the largest process, in a new folder."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps(study))
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, cwd=folder, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, command
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def workflow(study, cores, *arguments):
    program = Path(sys.executable).with_name("occamflow")
    return timed(study, [program, "run", "study.yaml", "--cores", str(cores), *arguments])


def library_seconds(study):
    start = time.perf_counter()
    occamflow.sweep(study)
    return time.perf_counter() - start


def beside_bayesic_fitting():
    """Ours includes loading and simulating. BayesicFitting is handed its data."""
    x = np.linspace(-1, 1, ROWS)
    y = 1 + 2 * x - x**3 + 0.1 * np.random.default_rng(0).standard_normal(ROWS)
    theirs = median_seconds(lambda _: bayesic_fitting(x, y), 201)
    rows = []
    for design, formula in (("the same x", "linspace(-1, 1)"), ("new x each", "uniform(-1, 1)")):
        study = scans({"seed": f"1..{SCANS}"}, formula)
        ours = median_seconds(lambda _, study=study: occamflow.sweep(study), 5) / SCANS
        rows.append([design, f"{1e6 * ours:.0f}", f"{1e6 * theirs:.0f}", f"{theirs / ours:.0f}"])
    print_table([f"{SCANS:,} scans", "sweep, µs each", "BayesicFitting, µs", "ratio"], rows)


def a_minute():
    """The overhead is start-up, Snakemake, gathering and the sweep's figures.

    The jobs that the study would have without its sweep count as work.
    """
    rows = []
    for name, make, trial in (
        ("sampled", decays, 20),
        ("scans", lambda seeds: scans({"seed": f"1..{seeds}"}, "uniform(-1, 1)"), 20_000),
    ):
        seeds = round(60 * trial / library_seconds(make(trial)))
        work = library_seconds(make(seeds))
        plain = make(seeds) | {"sweep": {}}
        own = workflow(plain, 1)[0] - workflow(plain, 1, "--", "--dry-run")[0]
        one, two = (workflow(make(seeds), cores)[0] for cores in (1, 2))
        times = [f"{seconds:.1f}" for seconds in (work, one, two)]
        overhead = 1 - (work + own) / one
        rows.append([name, f"{seeds:,}", *times, f"{overhead:.0%}", f"{one / two:.2f}"])
    header = ["sweep", "points", "in Python, s", "one core, s", "two cores, s", "overhead", "gain"]
    print_table(header, rows)


def a_million():
    study = scans({"seed": "1..250000", "noise": [0.1, 0.2, 0.5, 1]})
    in_python = [sys.executable, "-c", "import occamflow; occamflow.sweep('study.yaml')"]
    runs = {
        "dry run": workflow(study, 1, "--", "--dry-run"),
        "one core": workflow(study, 1),
        "two cores": workflow(study, 2),
        "in Python": timed(study, in_python),
    }
    rows = [[name, f"{seconds:.1f}", f"{peak:.0f}"] for name, (seconds, peak) in runs.items()]
    print_table(["a million scans", "seconds", "largest process, MB"], rows)


PARTS = {"scans": beside_bayesic_fitting, "million": a_million, "minute": a_minute}

if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
