"""Data with normal noise, and their likelihood with the noise and the amplitudes integrated out."""

import numpy as np

from benchmarks.generated.grids import spaced
from benchmarks.generated.priors import Prior, amplitude_prior, log_sum
from benchmarks.generated.problems import between, pick


class Noise:
    """Normal noise of size `sd`, which the study either states or gives a prior as `s`.

    `values` and `log_weights` are a quadrature over its size. They reach from well below `sd` to
    well above `largest`, the scatter that is left when the model explains nothing.
    """

    def __init__(self, random, rows, sd, largest, known):
        self.rows, self.known = rows, known
        if known:
            self.text, self.priors = repr(sd), {}
            self.values, self.log_weights = np.array([sd]), np.zeros(1)
            return
        top = largest * between(random, 5, 50)
        prior = Prior(
            *pick(
                random, ("uniform", 0, top), ("loguniform", sd / 100, top), ("halfnormal", top / 3)
            )
        )
        self.text, self.priors = "s", {"s": prior}
        spread = (2 * rows) ** -0.5  # of ln s, in the posterior
        logs = spaced(np.log(sd) - 8 * spread, np.log(max(sd, largest)) + 9 * spread, 1.2 * spread)
        self.values = np.exp(logs)
        self.log_weights = prior.log_density_of_log(logs) + np.log(logs[1] - logs[0])

    def log_likelihoods(self, squares, rows):
        """For a sum of squared residuals over some rows, with the noise's sizes on a last axis."""
        variance = self.values**2
        return (
            -(np.asarray(squares)[..., None] / variance + rows * np.log(2 * np.pi * variance)) / 2
        )

    def log_average(self, log_likelihoods):
        return log_sum(log_likelihoods + self.log_weights)


class Measurement:
    """A signal, given in units of the noise, as measured in random units on a background `b`."""

    def __init__(self, random, signal, known=None):
        self.rows, self.unit = len(signal), between(random, 0.01, 100)
        self.background_sd = self.unit * between(random, 2, 50)
        background = self.background_sd * random.uniform(-1, 1)
        self.y = background + self.unit * (signal + random.normal(size=self.rows))
        self.size = self.unit * np.abs(signal).max()
        known = pick(random, True, False) if known is None else known
        self.noise = Noise(random, self.rows, self.unit, self.y.std(), known)
        self.priors = {"b": Prior("normal", 0, self.background_sd), **self.noise.priors}

        variance = self.noise.values**2
        self._shrinkage = 1 / (self.rows + variance / self.background_sd**2)
        self._sum = self.y.sum()
        self._log_flat = (
            self.noise.log_likelihoods(0, self.rows)
            + np.log(self._shrinkage * variance / self.background_sd**2) / 2
            - self._inner(self.y @ self.y, self._sum, self._sum) / 2
        )

    def likelihood(self, signal):
        return f"y ~ normal(b + {signal}, {self.noise.text})"

    def amplitude_prior(self, random, signed=True):
        # A quadrature over the amplitude inside one over the noise would take too long.
        return amplitude_prior(random, self.size, signed=signed, quadrature=self.noise.known)

    def sums(self, shapes):
        """Σg, Σg² and Σgy, for shapes g with the rows on their last axis."""
        return shapes.sum(-1), np.einsum("...i,...i", shapes, shapes), shapes @ self.y

    def one_amplitude(self, prior, sums):
        """ln of the likelihood of b + h g, averaged over b, h and the noise."""
        return self.noise.log_average(self._log_flat + prior.log_average(*self._quadratic(*sums)))

    def two_amplitudes(self, sd, first, second, cross):
        """The same for two shapes with normal(0, sd) amplitudes. `cross` sums their product."""
        (slope1, curvature1), (slope2, curvature2) = (
            self._quadratic(*first),
            self._quadratic(*second),
        )
        mixed = self._inner(cross, first[0], second[0])
        precision1, precision2 = curvature1 + sd**-2, curvature2 + sd**-2
        determinant = precision1 * precision2 - mixed**2
        fit = precision2 * slope1**2 - 2 * mixed * slope1 * slope2 + precision1 * slope2**2
        gain = (fit / determinant - np.log(determinant * sd**4)) / 2
        return self.noise.log_average(self._log_flat + gain)

    def two_shapes(self, sd, first, second):
        cross = np.einsum("...i,...i", first, second)
        return self.two_amplitudes(sd, self.sums(first), self.sums(second), cross)

    def _quadratic(self, plain, squares, with_y):
        """The slope and curvature of the log likelihood in a shape's amplitude."""
        return self._inner(with_y, plain, self._sum), self._inner(squares, plain, plain)

    def _inner(self, products, left, right):
        """uᵀC⁻¹v from Σuv, Σu and Σv, where C is the covariance of noise and background."""
        shared = np.asarray(left * right)[..., None] * self._shrinkage
        return (np.asarray(products)[..., None] - shared) / self.noise.values**2


def bell(offset, width):
    # The floor spares the processor numbers so small that they are slow.
    return np.exp(np.maximum(-0.5 * (offset / width) ** 2, -100))
