"""Time and error of one evidence, beside nested samplers: python -m benchmarks.evidence"""

import argparse
import os
import statistics
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import yaml
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks import problems
from benchmarks.peers import PEERS
from benchmarks.timing import OutOfTime, cpu_limit, median_seconds, print_table

SEEDS = 9


class Run(NamedTuple):
    """CPU seconds, and ln Z with its error unless the run was stopped."""

    seconds: float
    value: float | None = None
    error: float | None = None
    seconds_to_prepare: float = 0


def run_peer(label, name, cap):
    """The peer's run, or None if it cannot take this problem."""
    start = time.process_time()
    run = PEERS[label](name)
    if run is None:
        return None
    preparing = time.process_time() - start
    return timed(run, cap)._replace(seconds_to_prepare=preparing)


def timed(run, cap):
    start = time.process_time()
    try:
        with cpu_limit(cap):
            value, error = run()
    except OutOfTime:
        return Run(cap)
    return Run(time.process_time() - start, value, error)


def run_occamflow(name):
    """Our run and the true ln Z. Each repeat reads the study and its CSV, and takes a new seed."""
    settings = problems.settings(name)
    with tempfile.TemporaryDirectory() as folder:
        # Simulated data are saved first, or they would change with the seed.
        columns = dict(occamflow.load(settings).data.columns)
        pd.DataFrame(columns).to_csv(Path(folder, "data.csv"), index=False)
        path = Path(folder, "study.yaml")
        path.write_text(yaml.safe_dump(settings | {"data": "data.csv"}, sort_keys=False))
        seconds = median_seconds(lambda seed: occamflow.compare(path, seed=seed), SEEDS)
        table = occamflow.compare(path)
    truth = problems.expected().get(name)
    if truth is None:  # without an independent answer, a longer run of our own stands in
        truth = occamflow.compare(settings | {"accuracy": 0.001}).log_evidence.item()
    return Run(seconds, table.log_evidence.item(), table.log_evidence_error.item()), truth


def cell(run, truth):
    if run is None:
        return "not run"
    if run.value is None:
        return f"> {run.seconds:g} s"
    duration = f"{run.seconds:.1f} s" if run.seconds >= 1 else f"{1000 * run.seconds:.0f} ms"
    digits = 3 if run.error < 0.05 else 2
    return f"{duration}, {run.value - truth:+.{digits}f} ± {run.error:.{digits}f}"


def print_ratios(ratios, peers):
    """For each set of problems and each peer, its time over ours."""
    rows = []
    for label, names in problems.SETS.items():
        for peer in (*peers, "fastest"):
            if own := [ratios[name][peer] for name in names if peer in ratios.get(name, ())]:
                mean = statistics.geometric_mean(own)
                rows.append([label, peer, len(own), f"{mean:.0f}", f"{min(own):.0f}"])
    print_table(["set", "peer", "problems", "its time / ours, geometric mean", "least"], rows)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="problems, or the sets tuned and untuned")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--cap", type=float, default=30, help="CPU seconds for one peer's run")
    options = parser.parse_args()
    chosen = (problems.SETS.get(word, [word]) for word in options.names or problems.SETS)
    options.names = list(dict.fromkeys(name for names in chosen for name in names))
    if unknown := [name for name in options.names if name not in problems.PROBLEMS]:
        parser.error(f"there is no problem named {', '.join(unknown)}")
    return options


def main():
    options = parse_options()
    warnings.simplefilter("ignore")
    # JAX has no limit on threads, and sizes its pool by the cores that the process may use.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    rows, ratios, compiling = [], {}, []
    for name in filter(problems.settings, options.names):
        ours, truth = run_occamflow(name)
        theirs = {label: run_peer(label, name, options.cap) for label in options.peers}
        ratio = {label: run.seconds / ours.seconds for label, run in theirs.items() if run}
        ratios[name] = ratio | {"fastest": min(ratio.values())} if ratio else {}
        cells = [cell(run, truth) for run in (ours, *theirs.values())]
        rows.append([name, *cells, f"{ratios[name]['fastest']:.0f}" if ratio else ""])
        print(*rows[-1], sep="; ", flush=True)
        if run := theirs.get("BlackJAX"):
            compiling.append([name, f"{run.seconds_to_prepare:.1f}"])

    print("\nEach cell: CPU time, miss in ln Z ± reported error.\n")
    print_table(["problem", "occamflow", *options.peers, "fastest / ours"], rows)
    print_ratios(ratios, options.peers)
    if compiling:
        print_table(["problem", "BlackJAX's compiling, not counted above, s"], compiling)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
