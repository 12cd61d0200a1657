"""Correlated noise beside dynesty, and its cost by rows: python -m benchmarks.correlated"""

import argparse
import tempfile
import time
from pathlib import Path

import dynesty
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks import series
from benchmarks.timing import OutOfTime, cpu_limit, median_seconds, print_table

PROBLEMS = {
    "long series": series.long_series,
    "two planets, each period known to 12%": series.two_planets,
    "two planets, any periods": lambda: series.two_planets([(1.25, 10_000)] * 2),
}
SEEDS = 3


def run_occamflow(problem):
    """CPU seconds, ln Z and its error. Each repeat reads the table, and takes a new seed."""
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(problem.columns).to_csv(path := Path(folder, "data.csv"), index=False)
        study, tables = problem.study | {"data": str(path)}, []
        seconds = median_seconds(
            lambda seed: tables.append(occamflow.compare(study, seed=seed)), SEEDS
        )
    assert all(table.is_reliable.item() for table in tables)
    return seconds, tables[-1].log_evidence.item(), tables[-1].log_evidence_error.item()


def run_dynesty(problem, cap):
    start, random = time.process_time(), np.random.default_rng(0)
    try:
        with cpu_limit(cap):
            sampler = dynesty.NestedSampler(
                problem.log_likelihood, problem.transform, problem.size, rstate=random
            )
            sampler.run_nested(print_progress=False)
    except OutOfTime:
        return cap, None, None
    return time.process_time() - start, sampler.results.logz[-1], sampler.results.logzerr[-1]


def cell(seconds, value, error):
    return f"> {seconds:g} s" if value is None else f"{seconds:.2f} s, {value:.2f} ± {error:.2f}"


def beside_dynesty(cap):
    for name, make in PROBLEMS.items():
        problem = make()
        ours, theirs = run_occamflow(problem), run_dynesty(problem, cap)
        yield name, cell(*ours), cell(*theirs), f"{theirs[0] / ours[0]:.0f}"


def by_rows():
    for kernel in ("matern12", "matern32"):
        short, long = (run_occamflow(series.long_series(n, kernel))[0] for n in (10_000, 100_000))
        yield kernel, f"{short:.2f}", f"{long:.2f}", f"{long / short:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=300, help="CPU seconds for one peer's run")
    cap = parser.parse_args().cap
    print_table(["problem", "occamflow", "dynesty", "ratio"], beside_dynesty(cap))
    print_table(["kernel", "10,000 rows, s", "100,000 rows, s", "ratio"], by_rows())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
