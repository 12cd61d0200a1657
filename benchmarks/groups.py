"""Hierarchical models, beside NUTS with bridge sampling: python -m benchmarks.groups"""

import argparse
import os
import statistics
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks.timing import median_seconds, print_table

FOLDER = Path(__file__).parent / "hierarchies"
SEEDS = 9
# The language's own examples of hierarchies, and the studies that had no part in the tuning.
EXAMPLES = ("schools", "slopes", "glmm")
UNTUNED = (
    "basements",
    "catheters",
    "episodes",
    "exams",
    "litters",
    "operations",
    "orchard",
    "pastes",
    "plates",
    "trials",
)
PRIORS = {
    "a": "normal(0, 2.5)",
    "b": "normal(0, 2.5)",
    "u": "normal(0, tau)",
    "tau": "halfnormal(2)",
}
LARGE = {
    "normal": ("y ~ normal(a + b * x + u[group], sigma)", PRIORS | {"sigma": "halfnormal(2)"}),
    "logistic": ("yes ~ bernoulli(logistic(a + b * x + u[group]))", PRIORS),
}


def last_model(name):
    """The study with only its last model, which is its fullest."""
    study = yaml.safe_load((FOLDER / f"{name}.yaml").read_text())
    return study | {
        "data": str(FOLDER / study["data"]),
        "models": dict([study["models"].popitem()]),
    }


def beside_numpyro(names):
    # Imported late, so that JAX starts its threads only after the process has chosen its core.
    from benchmarks.numpyro_peer import compile_run

    truths = pd.read_csv(FOLDER / "expected.csv").groupby("study")["log_evidence"].last()
    rows, ratios = [], {}
    for name in names:
        study = last_model(name)
        run = compile_run(name, pd.read_csv(study["data"]))
        start = time.process_time()
        value, _ = run()
        theirs = time.process_time() - start
        ours = median_seconds(lambda seed, study=study: occamflow.compare(study, seed=seed), SEEDS)
        logs = [occamflow.compare(study, seed=seed).log_evidence.item() for seed in range(5)]
        truth = truths.get(name)
        if truth is None:  # without an independent answer, a longer run of our own stands in
            truth = occamflow.compare(study | {"accuracy": 0.002}, seed=SEEDS).log_evidence.item()
        worst = max(np.array(logs) - truth, key=abs)
        ratios[name] = theirs / ours
        cells = (
            f"{1000 * ours:.0f}",
            f"{worst:+.3f}",
            f"{theirs:.1f}",
            f"{value - truth:+.3f}",
        )
        rows.append([name, *cells, f"{ratios[name]:.0f}"])
    header = ["study", "occamflow, ms", "worst miss of five", "NumPyro, s", "miss", "ratio"]
    print_table(header, rows)
    tuned = set(names) - {*EXAMPLES, *UNTUNED}
    sets = {"examples": EXAMPLES, "untuned": UNTUNED, "tuned": tuned, "all": names}
    summary = [
        [label, len(chosen), f"{statistics.geometric_mean(chosen):.0f}", f"{min(chosen):.0f}"]
        for label, members in sets.items()
        if (chosen := [ratios[name] for name in names if name in members])
    ]
    print_table(["studies", "number", "geometric mean of the ratios", "least"], summary)


def large_study(kind, groups):
    """Ten rows in each group, in no order."""
    random = np.random.default_rng(0)
    group, x = random.permutation(10 * groups) // 10, random.normal(size=10 * groups)
    level = 0.3 + 0.8 * x + random.normal(size=groups)[group]
    data = {
        "group": group,
        "x": x,
        "y": random.normal(level),
        "yes": 1 * (random.logistic(level) > 0),
    }
    likelihood, priors = LARGE[kind]
    return {"priors": priors, "models": {"m": {"likelihood": likelihood}}}, data


def growth():
    rows = []
    for kind in LARGE:
        for groups in (1000, 10_000):
            study, data = large_study(kind, groups)
            seconds = median_seconds(lambda seed, s=study, d=data: occamflow.compare(s, d, seed), 1)
            tracemalloc.start()
            occamflow.compare(study, data)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            rows.append(
                [kind, f"{groups:,}", f"{10 * groups:,}", f"{seconds:.2f}", f"{peak / 1e6:.0f}"]
            )
    print_table(["model", "groups", "rows", "compare, s", "peak MB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="studies in benchmarks/hierarchies, or 'growth'")
    names = parser.parse_args().names or [
        *sorted(path.stem for path in FOLDER.glob("*.yaml")),
        "growth",
    ]
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if studies := [name for name in names if name != "growth"]:
        beside_numpyro(studies)
    if "growth" in names:
        growth()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
