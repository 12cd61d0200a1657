"""One normal statement, with its basis coefficients and perhaps its noise integrated out.

Along each orthonormal direction of the basis, the coefficient has prior variance g times the noise
variance. Integrating it costs an Occam factor (1 + g)**-0.5, and leaves a share 1 / (1 + g) of the
data's square along that direction in the misfit. Since that prior scales with the noise, a
log-uniform noise can then be integrated too (`NoiseIntegral`).
"""

from typing import NamedTuple

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, Values
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.likelihood.design import Design, ReducedDesign
from occamflow.evidence.likelihood.noise import NoiseIntegral
from occamflow.evidence.likelihood.projection import Projection, project
from occamflow.model.expression import ONE
from occamflow.model.program import Program


class Scales(NamedTuple):
    """The two scales on which a statement's Gaussian integrals depend, at each point."""

    noise: Array  # the factor of the sd that all rows share
    signal: Array  # prior variance over noise variance for each basis direction: Zellner's g


class NormalStatement:
    """The integrals that belong to one statement alone, given its `design`.

    `noise` is the name and the integral of a noise that is to be integrated, if any. With
    `best_fit`, what would be integrated is set to its best value instead. The design's linear
    parameters are left to `Gaussian`, since other statements may hold them too.
    """

    def __init__(
        self, design: Design, noise: tuple[str, NoiseIntegral] | None = None, best_fit: bool = False
    ) -> None:
        self.design, self.block, self.observation = design, design.block, design.observation
        self.noise_name = noise[0] if noise else None
        self.noise_integral = noise[1] if noise else None
        self._best_fit, self._rows = best_fit, self.observation.data.rows
        common_noise = ONE if noise else self.observation.noise[0]
        self._scales = Program([common_noise, self.block.range or ONE], self.observation.data)

    def project(self, reduced: ReducedDesign) -> Projection:
        """Split a reduced design into its parts along the basis and outside it."""
        return project(reduced, self.block, self.design.origin, self.observation.level)

    def projected(self, values: Values) -> Projection:
        """Reduce the design at these points, and project it."""
        return self.project(self.design.reduce(values))

    def scales(self, projection: Projection, values: Values) -> Scales:
        """Return the scales at these points. An integrated noise is 1, unless `values` holds it."""
        noise, extent = (part.reshape(-1) for part in self._scales(values))
        if self.noise_name and self.noise_name in values:
            noise = values[self.noise_name][:, 0]
        noise = np.broadcast_to(np.where(noise > 0, noise, np.nan), count_points(values))
        if self._best_fit:
            signal = np.full((1, 1), np.inf)
        elif self.block.range:
            extent = np.where(extent > 0, extent, np.nan)
            signal = projection.gains * (self._rows / self.block.size * (extent / noise) ** 2)
        elif (precision := self.observation.precision) in values:
            signal = projection.gains * (self._rows / values[precision].T ** 2)
        else:
            signal = np.zeros((1, 1))
        return Scales(noise, signal)

    def marginal(self, projection: Projection, scales: Scales) -> Array:
        """Return ln L with the basis and any free noise integrated.

        Where there are linear parameters the misfit is left out, and `rows` gives it instead.
        """
        noise, signal = scales
        total = self._log_density(projection, noise, 0.0)
        if not self._best_fit:
            total -= projection.log_occam_penalty(signal)
        if self.noise_integral:
            misfit = np.broadcast_to(projection.misfit(signal), total.shape)
            if self._best_fit:
                best = self.noise_integral.best(misfit)
                return total - self._rows * np.log(best) - 0.5 * misfit / best**2
            if self.block.has_level:
                total -= 0.5 * np.log(projection.level_variance)
                return total + self.noise_integral(misfit, projection.level_variance)
            return total + self.noise_integral(misfit)
        if self.block.has_level and not self._best_fit:
            total -= 0.5 * np.log1p(projection.level_variance / noise**2)
        return total if self.design.linear else total - 0.5 * projection.misfit(signal) / noise**2

    def rows(self, projection: Projection, scales: Scales) -> Array:
        """Return a few rows of unit noise: the linear parameters' factors, and then the data."""
        return projection.rows(scales.signal) / scales.noise

    def residuals(
        self, columns: Array, projection: Projection, scales: Scales, linear: Array
    ) -> tuple[Array, Array]:
        """Return the residuals and common noise, at these linear parameters and the best basis."""
        weights = _residual_weights(linear)
        if self.noise_integral:
            scales = scales._replace(
                noise=self.noise_integral.best(projection.misfit(scales.signal))
            )
        if self.block.size:
            centre, _ = projection.basis_posterior(weights, *scales)
            weights = np.concatenate([-projection.coefficients(centre).T, weights])
        return np.einsum("cpr,cp->pr", columns, weights), scales.noise

    def draw(
        self, projection: Projection, scales: Scales, linear: Array, random: Random
    ) -> tuple[dict[str, Array], Array]:
        """Draw what was integrated, given these linear parameters. Return it with the full ln L."""
        drawn, weights = {}, _residual_weights(linear)
        if self.noise_name and self.noise_integral:
            misfit = np.broadcast_to(projection.misfit(scales.signal), weights.shape[1])
            noise = self.noise_integral.draw(misfit, projection.level_variance, random)
            drawn[self.noise_name] = noise[:, None]
            scales = scales._replace(noise=noise)
        squares = projection.squares_outside(weights)
        if self.block.size:
            centre, spread = projection.basis_posterior(weights, *scales)
            along = centre + spread * random.standard_normal(centre.shape)
            squares += ((along - projection.basis_data(weights)) ** 2).sum(0)
            coefficients = drawn[self.observation.coefficients] = projection.coefficients(along)
            coefficients[:, 0] += projection.origin
        return drawn, self._log_density(projection, scales.noise, squares)

    def _log_density(self, projection: Projection, noise: Array, squares: Array | float) -> Array:
        normalisation = self._rows * (LOG_ROOT_TWO_PI + np.log(noise))
        return -normalisation - projection.log_noise - 0.5 * squares / noise**2


def _residual_weights(linear: Array) -> Array:
    """Return the weights under which the design's last columns sum to y less the linear terms."""
    return np.concatenate([-linear, np.ones((1, linear.shape[1]))])
