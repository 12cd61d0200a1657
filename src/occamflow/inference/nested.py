"""A second opinion from another package's nested sampler, on the same problem."""

from collections.abc import Callable

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, normalised, resample
from occamflow.inference.integral import SKETCH, Integral
from occamflow.inference.problem import Problem

# The points in the unit cube, their log weights, ln Z and its error.
_Run = tuple[Array, Array, float, float]
_LogLikelihood = Callable[[Array], Array]


def by_nested_sampling(problem: Problem, method: str, accuracy: float, random: Random) -> Integral:
    """Integrate with the one of `SAMPLERS` that `method` names."""
    used = problem.dimensions

    def scores_of(cube: Array) -> Array:
        return special.ndtri(np.clip(cube[:, :used], 1e-300, 1 - 1e-16))

    def log_likelihood(cube: Array) -> Array:
        return problem.log_likelihood(scores_of(cube))

    # nautilus needs two dimensions, and one that nothing uses changes no evidence.
    cube, log_weights, value, error = SAMPLERS[method](
        log_likelihood, max(used, 2), accuracy, random
    )
    scores, weights = scores_of(cube), normalised(log_weights)

    def draw(count: int, random: Random) -> Array:
        return scores[resample(weights, count, random)]

    return Integral(value, error, method, draw, draw(SKETCH, random))


def _nautilus(
    log_likelihood: _LogLikelihood, dimensions: int, accuracy: float, random: Random
) -> _Run:
    """Run nautilus until its effective sample size gives the accuracy."""
    from nautilus import Sampler

    seed = int(random.integers(2**32))
    sampler = Sampler(lambda cube: cube, log_likelihood, dimensions, vectorized=True, seed=seed)
    # Without the exploration's points, the estimate is unbiased and its error is as stated.
    sampler.run(n_eff=accuracy**-2, discard_exploration=True)
    cube, log_weights, _ = sampler.posterior()
    return cube, log_weights, float(sampler.log_z), float(sampler.n_eff**-0.5)


def _dynesty(
    log_likelihood: _LogLikelihood, dimensions: int, accuracy: float, random: Random
) -> _Run:
    """Run dynesty with its default settings, as its error falls too slowly to aim at `accuracy`."""
    from dynesty import NestedSampler

    sampler = NestedSampler(
        lambda point: float(log_likelihood(point[None])[0]),
        lambda cube: cube,
        dimensions,
        rstate=random,
    )
    sampler.run_nested(print_progress=False)
    results = sampler.results
    return results.samples, results.logwt, float(results.logz[-1]), float(results.logzerr[-1])


SAMPLERS = {"nautilus": _nautilus, "dynesty": _dynesty}
