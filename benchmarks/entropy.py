"""One entropic weight, beside one evidence in dynesty: python -m benchmarks.entropy"""

import statistics
import time

import numpy as np
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks.peers import run_dynesty
from benchmarks.problems import NUMPY, Box, gaussian, peak, poisson, split
from benchmarks.timing import median_seconds, print_table

SEEDS = 5
X = np.linspace(0, 10, 100)
NOISE = 0.2

# Each has three parameters: its mean as a formula and in NumPy, its priors and its true values.
CURVES = {
    "stretched decay": (
        "a * exp(-(x / b)**c)",
        lambda a, b, c: a * np.exp(-((X / b) ** c)),
        [("uniform", 0, 10), ("log", 1, 100), ("uniform", 0.2, 2)],
        (5, 3, 0.7),
    ),
    "peak": (
        "a * exp(-0.5 * ((x - b) / c)**2)",
        lambda *values: peak(NUMPY, X, *values),
        [("uniform", 0, 5), ("uniform", 0, 10), ("log", 0.1, 3)],
        (2, 4, 0.5),
    ),
    "wave": (
        "a * sin(b * x + c)",
        lambda a, b, c: a * np.sin(b * X + c),
        [("uniform", 0, 3), ("uniform", 0.1, 5), ("uniform", 0, 6.28)],
        (1, 2, 1),
    ),
    "counts of a decay": (
        "a + b * exp(-x / c)",
        lambda a, b, c: a + b * np.exp(-X / c),
        [("log", 0.1, 10), ("uniform", 0, 50), ("log", 0.1, 10)],
        (2, 20, 2),
    ),
    "counts with a step": (
        "where(x < c, a, b)",
        lambda a, b, c: np.where(c > X, a, b),
        [("uniform", 0, 10), ("uniform", 0, 10), ("uniform", 0, 10)],
        (3, 1, 4),
    ),
}


def row(name):
    formula, curve, priors, truth = CURVES[name]
    random, is_counted = np.random.default_rng(0), name.startswith("counts")
    y = random.poisson(curve(*truth)) if is_counted else random.normal(curve(*truth), NOISE)
    given = poisson(NUMPY, y) if is_counted else lambda mean: gaussian(NUMPY, y, mean, NOISE)
    kinds = {"uniform": "uniform", "log": "loguniform"}
    study = {
        "data": {"values": {"x": X, "y": y}},
        "priors": {
            name: f"{kinds[kind]}({a}, {b})"
            for name, (kind, a, b) in zip("abc", priors, strict=True)
        },
        "models": {
            "m": {
                "likelihood": f"y ~ poisson({formula})"
                if is_counted
                else f"y ~ normal({formula}, {NOISE})"
            }
        },
    }
    start = time.process_time()
    run_dynesty(Box(NUMPY, *priors), lambda point: given(curve(*split(point))))
    peer = time.process_time() - start

    cells = [name, f"{peer:.1f}"]
    for level in ("model", "parameter"):
        reference = {"distribution": "poisson(5)" if is_counted else "normal(0, 5)", "level": level}
        tables = []

        def weigh(seed, reference=reference, tables=tables):
            tables.append(occamflow.compare(study | {"reference": reference}, seed=seed))

        seconds = median_seconds(weigh, SEEDS)
        error = max(table.log_entropic_weight_error.item() for table in tables)
        scatter = statistics.stdev(table.log_entropic_weight.item() for table in tables)
        cells += [f"{seconds:.2f}", f"{seconds / peer:.2f}", f"{error:.3f} ({scatter:.3f})"]
    return cells


def main():
    header = ["model", "dynesty, s"]
    for level in ("model", "parameter"):
        header += [f"level {level}, s", "in evidences", "error (scatter)"]
    with threadpool_limits(1):
        print_table(header, map(row, CURVES))


if __name__ == "__main__":
    main()
