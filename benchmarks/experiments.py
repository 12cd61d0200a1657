"""Joint fits, mixtures, limits and events beside nested samplers: python -m benchmarks.experiments

Our time is that of a whole study, from its files. The peers' is the sum over its models of the
time of whichever peer is fastest on that model, so each is stopped once it has lost.
"""

import argparse
import json
import statistics
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks.evidence import timed
from benchmarks.experiment_problems import FOLDER, STUDIES
from benchmarks.peers import IN_NUMPY
from benchmarks.timing import median_seconds, print_table

SEEDS = 5
# Those that are usually quick come first, so that the others are stopped early.
ORDER = ("nautilus-no-networks", "UltraNest", "dynesty", "dynesty-rwalk", "nautilus")


def fastest_peer(transform, log_likelihood, cap):
    """Its name, CPU seconds and ln Z."""
    best = {"peer": "none", "seconds": cap, "value": float("nan")}
    for label in ORDER:
        if label.startswith("nautilus") and transform.size < 2:  # it refuses one parameter
            continue
        run = timed(partial(IN_NUMPY[label], transform, log_likelihood), best["seconds"])
        if run.value is not None:
            best = {"peer": label, "seconds": run.seconds, "value": float(run.value)}
    return best


def run_peers(names, cap, path):
    """For each study and model, the fastest peer's run."""
    runs = json.loads(path.read_text()) if path and path.exists() else {}
    for name in [name for name in names if name not in runs]:
        runs[name] = {model: fastest_peer(*own, cap) for model, own in STUDIES[name]().items()}
        print(name, runs[name], flush=True)
        if path:
            path.write_text(json.dumps(runs, indent=1))
    return runs


def run_occamflow(name, truth):
    """The median CPU seconds, and the largest miss in ln Z of any model and seed."""
    tables = []
    seconds = median_seconds(
        lambda seed: tables.append(occamflow.compare(FOLDER / f"{name}.yaml", seed=seed)), SEEDS
    )
    return seconds, max((table.log_evidence.to_series() - truth).abs().max() for table in tables)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--cap", type=float, default=30, help="CPU seconds for one peer's run")
    parser.add_argument("--times", type=Path, help="a file that keeps the peers' runs for reuse")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in STUDIES]:
        parser.error(f"there is no study named {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    expected = pd.read_csv(FOLDER / "expected.csv", index_col=["study", "model"]).log_evidence
    runs, rows, ratios = run_peers(options.names, options.cap, options.times), [], []
    for name in options.names:
        theirs = pd.DataFrame.from_dict(runs[name], orient="index")
        seconds, miss = run_occamflow(name, expected[name])
        ratios.append(theirs.seconds.sum() / seconds)
        their_miss = (theirs.value - expected[name]).abs().max()
        rows.append(
            [
                name,
                f"{1000 * seconds:.0f} ms, {miss:.3f}",
                f"{theirs.seconds.sum():.1f} s, {their_miss:.2f}",
                ", ".join(theirs.peer.unique()),
                f"{ratios[-1]:.0f}",
            ]
        )
    print("\nEach cell: CPU time, largest miss in ln Z.\n")
    print_table(["study", "occamflow", "fastest peers", "which", "their time / ours"], rows)
    print(f"Geometric mean {statistics.geometric_mean(ratios):.0f}, least {min(ratios):.0f}.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
