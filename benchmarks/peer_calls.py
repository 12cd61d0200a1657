"""How many calls other packages make of a likelihood that they cannot see into."""

import io
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import peers
from benchmarks.timing import OutOfTime, cpu_limit

# Each has its default settings, but that nautilus stops at the 100 effective draws which an error
# of 0.1 needs. UltraNest is given one point at a time, as it then wastes fewest.
NESTED = {
    "UltraNest": partial(peers.run_ultranest, vectorized=False),
    "dynesty": peers.run_dynesty,
    "nautilus": partial(peers.run_nautilus, n_eff=100),
}


class Count(NamedTuple):
    """The calls of one run, and ln Z with its error unless the run was stopped."""

    calls: int
    seconds: float
    value: float | None = None
    error: float | None = None


class _OutOfCalls(BaseException):
    """Not an Exception, so that the peer does not catch it."""


def count(run, transform, log_likelihood, cap, most_calls=np.inf):
    """Count the calls of `run`, which is stopped after `cap` CPU seconds or `most_calls`."""
    calls, start = 0, time.process_time()

    def counted(points):
        nonlocal calls
        if calls > most_calls:
            raise _OutOfCalls
        calls += len(np.atleast_2d(points))
        return log_likelihood(points)

    try:
        # dynesty prints whatever passes through the likelihood, such as our stop.
        with cpu_limit(cap), redirect_stdout(None), redirect_stderr(io.StringIO()):
            result = list(map(float, run(transform, counted)))
    except (OutOfTime, _OutOfCalls, np.linalg.LinAlgError):  # PyVBMC can end with the last
        result = ()
    return Count(calls, time.process_time() - start, *result)


def nested_counts(transform, log_likelihood, cap):
    """The count of each nested sampler. One is stopped once it cannot be the thriftiest."""
    counts = {}
    for label, run in NESTED.items():
        fewest = min((own.calls for own in counts.values()), default=np.inf)
        counts[label] = count(run, transform, log_likelihood, cap, fewest)
    return counts


def run_pyvbmc(transform, log_likelihood):
    """In the prior's standard normal scores, from its centre. It gives a lower bound on ln Z."""
    from pyvbmc import VBMC
    from scipy import special, stats

    def log_joint(scores):
        scores = np.ravel(scores)
        cube = special.ndtr(np.clip(scores, -8, 8))
        return float(log_likelihood(transform(cube)) + stats.norm.logpdf(scores).sum())

    np.random.seed(0)  # noqa: NPY002 (PyVBMC draws from NumPy's global generator)
    ones = np.ones((1, transform.size))
    bounds = -np.inf * ones, np.inf * ones, -ones, ones
    _, result = VBMC(log_joint, 0 * ones, *bounds, options={"display": "off"}).optimize()
    return result["elbo"], result["elbo_sd"]
