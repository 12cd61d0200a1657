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


def curve(rows):
    random = np.random.default_rng(rows)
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


def measure(rows, repeats):
    x, y = curve(rows)
    model = {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": f"1..{ORDERS}"}}
    settings = {"data": {"values": {"x": x, "y": y}}, "models": {"p": model}}
    study = occamflow.load(settings)
    # Each has its own seed, since a loaded study keeps the fits that it has made.
    seeds = itertools.count(1)
    ours = median_seconds(lambda _: occamflow.compare(study, seed=next(seeds)), repeats)
    theirs = median_seconds(lambda _: bayesic_fitting(x, y), repeats)
    loading = median_seconds(lambda _: occamflow.load(settings), repeats)
    times = (
        f"{1000 * seconds:.3g}" if seconds < 1 else f"{1000 * seconds:.0f}"
        for seconds in (ours, theirs, loading)
    )
    megabytes = peak_megabytes(lambda: occamflow.compare(settings))
    return [
        f"{rows:,}",
        next(times),
        next(times),
        f"{theirs / ours:.1f}",
        next(times),
        f"{megabytes:.0f}",
    ]


if __name__ == "__main__":
    with threadpool_limits(1):
        table = [measure(rows, repeats) for rows, repeats in REPEATS.items()]
    header = ["rows", "compare, ms", "BayesicFitting, ms", "ratio", "load, ms", "peak MB"]
    print_table(header, table)
