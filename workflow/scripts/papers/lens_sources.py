"""The lensed galaxy as it would look with no lens, no blur and no noise."""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.store.layout import Results
from occamflow.study.simulate import simulate
from occamflow.study.study import Study

_SIDE, _PIXEL = 80, 0.015  # in pixels, and in arcseconds
_DRAWS = 200
_NO_LENS = (0.0, 1.0, 0.0)  # its Einstein radius, axis ratio and angle


class SourcePlane(NamedTuple):
    """The true source and each model's posterior mean, with a value for each pixel, row by row."""

    x: Array
    y: Array
    truth: Array
    sersic: Array
    blobs: Array


def source_plane(results: Results, study: Study) -> SourcePlane:
    """Render the sources with a lens of no mass, on finer pixels than the study's.

    The truth comes from the study's own simulation.
    """
    recipe = {**(study.question.settings.data.simulate or {}), "rows": str(_SIDE**2)}
    changes = {"side": _SIDE, "pixel": _PIXEL, "true_einstein_radius": 0.0}
    truth = simulate(recipe, {**results.constants, **changes}, study.data, study.seed, "")
    x, y, functions = truth["x"], truth["y"], study.data.functions
    sersic, blobs = np.zeros((2, _DRAWS, len(x)))
    place = ("source_x", "source_y", "size")
    draws = _draws(results, "sersic", "brightness", *place, "index", "e1", "e2")
    for picture, (brightness, *shape) in zip(sersic, draws, strict=True):
        picture[:] = brightness * np.ravel(functions["lensed_sersic"](x, y, *_NO_LENS, *shape))
    draws = _draws(results, "blobs", "coefficient", *place)
    for picture, (amplitudes, *shape) in zip(blobs, draws, strict=True):
        picture[:] = functions["lensed_blobs"](x, y, *_NO_LENS, *shape) @ amplitudes
    return SourcePlane(x, y, truth["galaxy"], sersic.mean(0), blobs.mean(0))


def _draws(results: Results, model: str, *names: str) -> list[tuple[Array, ...]]:
    """Return evenly chosen posterior draws, each a tuple of the named parameters."""
    posterior = results.fit(model, "posterior")
    chosen = np.linspace(0, posterior.sizes["draw"] - 1, _DRAWS).astype(int)
    return list(zip(*(posterior[name].values[0, chosen] for name in names), strict=True))
