"""Differential equations, beside dynesty with solve_ivp: python -m benchmarks.equations"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks.evidence import Run, cell
from benchmarks.peers import run_dynesty
from benchmarks.problems import FOLDER, NUMPY, Box, expected, gaussian, poisson
from benchmarks.timing import OutOfTime, cpu_limit, median_seconds, print_table
from occamflow.model.ode.solver import Systems, solve

SEEDS = 5
BATCH = 1000


def chain_rates(_, states, k):
    return -k[0] * states[0], k[0] * states[0] - k[1] * states[1]


def sir_rates(_, states, k):
    infections = k[0] * states[0] * states[1] / 1000
    return -infections, infections - k[1] * states[1]


def robertson_rates(_, states, k):
    first, second, third = k[0] * states[0], 3e7 * states[1] ** 2, k[1] * states[1] * states[2]
    return third - first, first - second - third, second


def runaway_rates(_, states, k):
    return (k[0] * states[0] ** 2,)


def one_solution(rates, initial, times, k, method, rtol=1e-6, atol=1e-9):
    """By default at the relative tolerance from which occamflow starts."""
    span = (0, times[-1])
    return solve_ivp(rates, span, initial, method, times, args=(k,), rtol=rtol, atol=atol).y


def reaction(method, t, first, second):
    def log_likelihood(point):
        a, b = one_solution(chain_rates, [point[0], 0], t, point[1:3], method)
        return gaussian(np, first, a, point[3]) + gaussian(np, second, b, point[3])

    priors = ("normal", 2, 0.5), ("log", 0.01, 10), ("log", 0.013, 9), ("log", 0.005, 1)
    return Box(NUMPY, *priors), log_likelihood


def epidemic(method, day, cases):
    given = poisson(np, cases)

    def log_likelihood(point):
        return given(np.maximum(one_solution(sir_rates, [999, 1], day, point, method)[1], 1e-12))

    return Box(NUMPY, ("log", 0.1, 5), ("log", 0.05, 2)), log_likelihood


def robertson(method, t, product):
    def log_likelihood(point):
        states = one_solution(robertson_rates, [1, 0, 0], t, point, method)
        return gaussian(np, product, states[2], 0.01)

    return Box(NUMPY, ("log", 0.004, 0.4), ("log", 1e3, 1e5)), log_likelihood


# Each with the methods of solve_ivp that suit it. RK45 is the default.
PROBLEMS = {
    "reaction": (reaction, ("RK45", "LSODA")),
    "epidemic": (epidemic, ("RK45", "LSODA")),
    "robertson": (robertson, ("LSODA",)),
}


def columns_of(name):
    table = pd.read_csv(FOLDER / f"{name}.csv")
    return {column: table[column].to_numpy(float) for column in table}


def run_peer(name, method, cap):
    problem = PROBLEMS[name][0](method, **columns_of(name))
    start = time.process_time()
    try:
        with cpu_limit(cap):
            value, error = run_dynesty(*problem)
    except OutOfTime:
        return Run(cap)
    return Run(time.process_time() - start, value, error)


def run_occamflow(name):
    path = FOLDER / f"{name}.yaml"
    seconds = median_seconds(lambda seed: occamflow.compare(path, seed=seed), SEEDS)
    table = occamflow.compare(path)
    return Run(seconds, table.log_evidence.item(), table.log_evidence_error.item())


def evidence_rows(cap):
    for name, (_, methods) in PROBLEMS.items():
        ours, truth = run_occamflow(name), expected()[name]
        for method in methods:
            theirs = run_peer(name, method, cap)
            ratio = f"{theirs.seconds / ours.seconds:.0f}"
            yield name, cell(ours, truth), method, cell(theirs, truth), ratio


def solver_rows():
    """A batch from the prior: by our solver, and by solve_ivp as one large system."""
    random = np.random.default_rng(0)
    cases = {
        "epidemic": (sir_rates, [999, 1], "DOP853", {}),
        "robertson": (robertson_rates, [1, 0, 0], "LSODA", {"lband": 2, "uband": 2}),
    }
    for name, (rates, initial, method, options) in cases.items():
        columns = columns_of(name)
        times = next(iter(columns.values()))
        k = PROBLEMS[name][0](method, **columns)[0](random.random((BATCH, 2))).T
        starts = np.tile(np.array(initial, float)[:, None], BATCH)
        exact = [one_solution(rates, initial, times, own, "LSODA", 1e-12, 1e-20) for own in k.T]
        exact = np.swapaxes(exact, 0, 1)
        cells = []
        for solver in (side_by_side, as_one_system):
            arguments = (rates, starts, times, k, method, options)
            seconds = median_seconds(lambda _, s=solver, a=arguments: s(*a), 3)
            error = np.abs(solver(*arguments) - exact) / np.abs(exact).max(-1, keepdims=True)
            cells.append(f"{1000 * seconds:.0f} ms, {error.max():.0e}")
        yield name, *cells

    # A tenth of these blow up before the last time.
    k, times = (np.arange(BATCH)[None] + 0.5) / (0.9 * BATCH), np.linspace(0.1, 1, 10)
    arguments = (runaway_rates, np.ones((1, BATCH)), times, k, "DOP853", {})
    ours = np.isfinite(side_by_side(*arguments)[0, :, -1]).sum()
    theirs = BATCH * (as_one_system(*arguments).shape[-1] == len(times))
    yield f"{(k < 1).sum()} that do not blow up", f"{ours} solved", f"{theirs} solved"


def side_by_side(rates, starts, times, k, *_):
    system = np.arange(BATCH).repeat(len(times))
    states = solve(Systems(rates, starts, k), system, np.tile(times, BATCH), 1e-8).states
    return states.reshape(len(starts), BATCH, -1)


def as_one_system(rates, starts, times, k, method, options):
    def all_rates(time, states):
        return np.column_stack(rates(time, states.reshape(BATCH, -1).T, k)).ravel()

    options = options | {"rtol": 1e-8, "atol": 1e-12}
    states = solve_ivp(all_rates, (0, times[-1]), starts.T.ravel(), method, times, **options).y
    return states.reshape(BATCH, len(starts), -1).swapaxes(0, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=300, help="CPU seconds for one peer's run")
    cap = parser.parse_args().cap
    print(f"{BATCH} solutions: CPU time, and the largest error as a share of the state's peak.\n")
    print_table(["problem", "occamflow", "solve_ivp, as one system"], solver_rows())
    print("Evidences: CPU time, and the miss in ln Z ± the reported error.\n")
    print_table(["problem", "occamflow", "solve_ivp", "dynesty", "ratio"], evidence_rows(cap))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
