"""Our Pareto k and mode search beside ArviZ and SciPy: python -m benchmarks.libraries_inference"""

import subprocess
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import optimize, special, stats

import occamflow
from benchmarks.timing import OutOfTime, cpu_limit, median_seconds, print_table
from occamflow.evidence.engine import numerics
from occamflow.evidence.reductions import exact_problem
from occamflow.inference import settings
from occamflow.inference.budget import Budget
from occamflow.inference.diagnosis import pareto_k
from occamflow.inference.search import Search

POSTERIORS = Path(__file__).parents[1] / "tests" / "posteriors"
# In more dimensions, shgo's triangulation takes minutes and cannot be interrupted.
STUDIES = ("eggbox", "sine_1e4", "chirp_256", "line_1000_faint", "transit_box_27d", "prod_flip3")
CAP = 15  # CPU seconds for one search
DRAWS = 4096


def import_seconds(module):
    """Return the CPU time of an import in a fresh process that has NumPy and scipy.special."""
    code = (
        f"import time, scipy.special; start = time.process_time(); import {module}; "
        "print(time.process_time() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-W", "ignore", "-c", code]))


def compare_pareto_k():
    import arviz  # before version 1, which moved this function

    def ours(logs):
        return pareto_k(np.sort(logs)[-int(3 * np.sqrt(DRAWS)) :])

    def theirs(logs):
        return float(arviz.psislw(logs.copy())[1])

    shapes = (0.3, 0.7, 1.0)
    samples = [np.log(stats.genpareto.rvs(k, size=(50, DRAWS), random_state=0)) for k in shapes]
    rows = []
    for name, module, estimate in (
        ("occamflow", "occamflow.inference.diagnosis", ours),
        ("ArviZ", "arviz", theirs),
    ):
        estimates = [[estimate(logs) for logs in sets] for sets in samples]
        seconds = median_seconds(lambda number, run=estimate: run(samples[0][number]), 20)
        cells = [f"{np.mean(values):.2f} ± {np.std(values):.2f}" for values in estimates]
        rows.append([name, *cells, f"{1000 * seconds:.2f}", f"{import_seconds(module):.2f}"])
    print_table(["Pareto k", *(f"k = {k}" for k in shapes), "ms per call", "import, s"], rows)


class Objective:
    """Minus the log posterior on the prior's unit cube. It keeps the best that it has seen."""

    def __init__(self, problem):
        self.problem, self.highest = problem, -np.inf

    def __call__(self, cube):
        heights = self.problem.log_posterior(special.ndtri(np.atleast_2d(cube.T)))
        self.highest = max(self.highest, heights.max())
        costs = -np.maximum(heights, -1e100)
        return costs if cube.ndim > 1 else costs[0]


# Each returns the heights of the modes that it lists. Ours lists mirror images only once.
def by_occamflow(objective, _):
    search = Search(objective.problem, np.random.default_rng(0), settings.MANY_MODES)
    search.run()
    return search.modes.heights


def by_differential_evolution(objective, bounds):
    options = {"rng": 0, "vectorized": True, "updating": "deferred", "tol": 0, "atol": 0.01}
    return [-optimize.differential_evolution(objective, bounds, **options).fun]


def by_dual_annealing(objective, bounds):
    return [-optimize.dual_annealing(objective, bounds, rng=0).fun]


def by_shgo(objective, bounds):
    return -optimize.shgo(objective, bounds, n=256, sampling_method="sobol").funl


SEARCHES = (by_occamflow, by_differential_evolution, by_dual_annealing, by_shgo)


def compare_searches(name):
    """Return a row: each search's shortfall in ln posterior, its high modes, and its time."""
    model, results = occamflow.load(POSTERIORS / name / "study.yaml").model("m"), []
    for search in SEARCHES:
        problem = exact_problem(model)
        problem.budget = Budget.usual(problem.cost, settings.USUAL_ACCURACY)
        objective, heights, start = Objective(problem), None, time.process_time()
        with suppress(OutOfTime), cpu_limit(CAP), numerics():
            heights = search(objective, [(1e-9, 1 - 1e-9)] * problem.dimensions)
        heights = np.array([objective.highest] if heights is None else heights)
        results.append((heights, time.process_time() - start))
    best = max(heights.max() for heights, _ in results)
    cells = [
        f"{best - heights.max():.1f}, {np.sum(heights > best - settings.MATTERS)}, {seconds:.2f} s"
        for heights, seconds in results
    ]
    return [name, problem.dimensions, *cells]


def main():
    warnings.simplefilter("ignore")
    compare_pareto_k()
    print(
        f"Each cell: nats below the best peak, modes listed within {settings.MATTERS:g} nats of "
        f"it, and CPU time (at most {CAP} s).\nImporting scipy.optimize takes "
        f"{import_seconds('scipy.optimize'):.2f} s.\n"
    )
    names = [search.__name__.removeprefix("by_") for search in SEARCHES]
    print_table(["study", "dimensions", *names], map(compare_searches, STUDIES))


if __name__ == "__main__":
    main()
