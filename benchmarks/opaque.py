"""A study's model as two plain functions, which hide its structure from whoever integrates it."""

import numpy as np
import xarray as xr
from scipy import special

import occamflow
from occamflow.evidence.likelihood.pointwise import pointwise

ACCURACY = 0.1
MOST_PARAMETERS = 10
INTEGRATORS = ("occamflow", "UltraNest", "dynesty", "nautilus")


def is_small(study):
    return len(occamflow.load(study).model("m").parameters) <= MOST_PARAMETERS


def as_functions(model):
    """A prior transform and a log likelihood. Both take one point, or many along the first axis."""
    names, likelihood = model.parameters, pointwise(model)

    def transform(cube):
        values = model.prior.values(model.prior.split(names, special.ndtri(np.atleast_2d(cube))))
        return np.hstack([values[name] for name in names]).reshape(np.shape(cube))

    def log_likelihood(points):
        logs = np.maximum(likelihood(model.prior.split(names, np.atleast_2d(points))), -1e100)
        return logs.reshape(np.shape(points)[:-1])[()]

    transform.size = len(names)
    return transform, log_likelihood


def by_occamflow(transform, log_likelihood, seed, vectorized=True):
    return occamflow.integrate(
        log_likelihood,
        prior_transform=transform,
        ndim=transform.size,
        accuracy=ACCURACY,
        seed=seed,
        vectorized=vectorized,
    )


def evidence(integrator, study, seed):
    """As a row of the table of evidences. A peer has one seed, and never doubts itself."""
    functions = as_functions(occamflow.load(study).model("m"))
    if integrator == "occamflow":
        return by_occamflow(*functions, seed)
    from benchmarks.peer_calls import NESTED  # which the tests need not have installed

    value, error = NESTED[integrator](*functions)
    return xr.Dataset({"log_evidence": value, "log_evidence_error": error, "is_reliable": True})
