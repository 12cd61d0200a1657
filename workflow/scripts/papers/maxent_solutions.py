"""Distributions and updates found by maximum entropy alone, to be stored like a study's results."""

import numpy as np
import xarray as xr
from scipy import special

from occamflow.arrays import Array
from occamflow.entropy.maxent import maximum_entropy
from occamflow.store.provenance import provenance
from occamflow.store.variables import described

_MEAN_COUNT, _CELLS = 5.0, 1e6
_MU, _SIGMA = 0.0, 2.0
_MEAN_FACE, _THROWN = 4.5, 6


def solved_distributions() -> xr.Dataset:
    """Solve for Poisson's and Gauss's distributions, for two dice, and for Brewer's updates."""
    counts, faces = np.arange(61), np.arange(1, 7)
    x, step = np.linspace(_MU - 10 * _SIGMA, _MU + 10 * _SIGMA, 81, retstep=True)
    log_ways = counts * np.log(_CELLS) - special.gammaln(counts + 1)
    poisson = maximum_entropy(log_ways, [(counts, _MEAN_COUNT)], log=True)
    gaussian = maximum_entropy(np.ones_like(x), [(x, _MU), ((x - _MU) ** 2, _SIGMA**2)])
    fair, loaded = (maximum_entropy(np.ones(6), known) for known in ([], [(faces, _MEAN_FACE)]))
    variables = {
        "poisson": ("count", poisson.probability, "probability, given the mean count"),
        "gaussian": ("x", gaussian.probability / step, "density, given the mean and variance"),
        "fair_die": ("face", fair.probability, "probability, given nothing"),
        "die": ("face", loaded.probability, "probability, given the mean face"),
        "stages": (
            ("stage", "theory", "face"),
            _stages(np.array([fair.probability, loaded.probability]), faces == _THROWN),
            "joint probability: at first, given both dice's laws, and given one throw",
        ),
    }
    given = {"mean_count": _MEAN_COUNT, "mu": _MU, "sigma": _SIGMA, "mean_face": _MEAN_FACE}
    attributes = provenance({"title": "Maximum entropy"}, "", {}) | given | {"thrown": _THROWN}
    stored = described(variables, count=counts, x=x, face=faces, theory=["fair", "loaded"])
    return stored.assign_attrs(attributes)


def _stages(dice: Array, is_thrown: Array) -> Array:
    """Return a uniform joint distribution of theory and face, and Brewer's two updates of it.

    `dice` holds each theory's probabilities of the faces, with the shape (theories, faces).
    """
    start = np.full(dice.shape, 1 / dice.size)
    theories, faces = (np.eye(size) for size in dice.shape)
    conditionals = [
        (np.outer(theory, face - die @ face), 0.0)
        for theory, die in zip(theories, dice, strict=True)
        for face in faces
    ]
    informed = maximum_entropy(start, conditionals).probability
    return np.array([start, informed, maximum_entropy(informed, [(is_thrown, 1.0)]).probability])
