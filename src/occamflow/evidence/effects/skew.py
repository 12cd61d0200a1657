"""Correcting a Laplace approximation for the mean, width and skewness that it gets wrong.

Effects on counts have skewed posteriors, a little wider than their curvature suggests. Each axis
adds its small mismatch to the variance of the importance weights, so with dozens of effects the
weights scatter. Measuring the posterior along each axis, once, removes about nine tenths of that.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, normalised

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
NODES_PER_AXIS = len(_NODES)

_KNEE = 3.0  # in sds. Beyond it the map is nearly straight, so the tails stay Gaussian
# The means of sqrt(z² + knee²), and of its second derivative, for a standard normal z.
_MEAN_HEIGHT = _WEIGHTS @ np.hypot(_NODES, _KNEE) / _WEIGHTS.sum()
_MEAN_BEND = _WEIGHTS @ (_KNEE**2 / np.hypot(_NODES, _KNEE) ** 3) / _WEIGHTS.sum()
# Five nodes can measure only a mild mismatch, so a greater one is corrected in part.
_MOST_TILT, _SCALE_LIMITS = 0.5, (0.7, 1.5)


class SkewCorrection(NamedTuple):
    """A sinh-arcsinh map for each axis, which turns standard normal draws into skewed ones.

    The map is `shift + scale * (z + tilt * (sqrt(z² + knee²) - its mean))`. It is one to one, so
    importance weights that include its Jacobian stay unbiased however poorly it fits.
    """

    shifts: Array
    scales: Array
    tilts: Array

    @classmethod
    def identity(cls, size: int) -> "SkewCorrection":
        return cls(np.zeros(size), np.ones(size), np.zeros(size))

    @classmethod
    def fitted(cls, log_density: Callable[[Array], Array], size: int) -> "SkewCorrection":
        """Match the first three moments of a density along each axis through the origin.

        `log_density` takes (points, size), in coordinates in which it is roughly standard normal.
        """
        points = np.eye(size)[:, None] * _NODES[:, None]
        logs = log_density(points.reshape(-1, size)).reshape(size, -1)
        if not np.isfinite(logs[:, NODES_PER_AXIS // 2]).all():
            return cls.identity(size)
        masses = normalised(logs + _NODES**2 / 2 + np.log(_WEIGHTS))
        means = masses @ _NODES
        offsets = _NODES - means[:, None]
        scales = np.clip(np.sqrt(np.vecdot(masses, offsets**2)), *_SCALE_LIMITS)
        skewness = np.vecdot(masses, offsets**3) / scales**3
        return cls(means, scales, np.clip(skewness / (3 * _MEAN_BEND), -_MOST_TILT, _MOST_TILT))

    def __call__(self, normals: Array) -> tuple[Array, Array]:
        """Return the images of these points, (..., size), and ln of the Jacobian at each."""
        heights = np.hypot(normals, _KNEE)
        images = self.shifts + self.scales * (normals + self.tilts * (heights - _MEAN_HEIGHT))
        return images, np.log(self.scales * (1 + self.tilts * normals / heights)).sum(-1)
