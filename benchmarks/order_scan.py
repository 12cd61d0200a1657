"""A scan over 20 polynomial orders, beside BayesicFitting: python -m benchmarks.order_scan"""

import itertools
import tracemalloc

import numpy as np
from BayesicFitting import ChebyshevPolynomialModel, Fitter
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks.timing import median_seconds, print_table

ORDERS = 20
REPEATS = {100: 101, 1_000: 51, 10_000: 21, 100_000: 11, 1_000_000: 3}


def curve(rows, seed=0):
    random = np.random.default_rng(rows + seed)
    x = random.uniform(1990, 2020, rows)
    return x, np.sin((x - 2000) / 6) + 0.1 * random.standard_normal(rows)


def bayesic_fitting(x, y):
    """On a rescaled Chebyshev basis, which is its quickest and safest."""
    scaled = 2 * (x - x.min()) / np.ptp(x) - 1
    evidences = []
    for degree in range(ORDERS):
        fitter = Fitter(scaled, ChebyshevPolynomialModel(degree))
        fitter.fit(y)
        evidences.append(fitter.getLogZ(limits=[-10, 10], noiseLimits=[1e-3, 10]))
    return evidences


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def milliseconds(seconds):
    return f"{1000 * seconds:.3g}" if seconds < 1 else f"{1000 * seconds:.0f}"


def measure(rows, repeats):
    x, y = curve(rows)
    model = {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": f"1..{ORDERS}"}}
    settings = {"data": {"values": {"x": x, "y": y}}, "models": {"p": model}}
    study = occamflow.load(settings)
    # Each has its own seed, since a loaded study keeps the fits that it has made.
    seeds = itertools.count(1)
    ours = median_seconds(lambda _: occamflow.compare(study, seed=next(seeds)), repeats)
    theirs = median_seconds(lambda _: bayesic_fitting(x, y), repeats)
    # New data are read and checked at every call. Both columns differ from the study's.
    other = dict(zip("xy", curve(rows, seed=1), strict=True))
    anew = median_seconds(lambda _: occamflow.compare(study, data=other), repeats)
    loading = median_seconds(lambda _: occamflow.load(settings), repeats)
    return {
        "rows": f"{rows:,}",
        "compare, ms": milliseconds(ours),
        "BayesicFitting, ms": milliseconds(theirs),
        "ratio": f"{theirs / ours:.1f}",
        "with new data, ms": milliseconds(anew),
        "ratio with new data": f"{theirs / anew:.1f}",
        "load, ms": milliseconds(loading),
        "peak MB": f"{peak_megabytes(lambda: occamflow.compare(settings)):.0f}",
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        table = [measure(rows, repeats) for rows, repeats in REPEATS.items()]
    print_table(list(table[0]), [list(row.values()) for row in table])
