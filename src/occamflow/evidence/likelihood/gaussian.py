"""Normal likelihoods, with basis coefficients, linear parameters and noise integrated out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, Values, take
from occamflow.evidence.likelihood.base import (
    Completion,
    Draws,
    Likelihood,
    count_points,
    in_blocks,
    over_rows,
)
from occamflow.evidence.likelihood.design import Design, Reduced
from occamflow.evidence.likelihood.linear import Conditional, LinearParameters
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.likelihood.projection import Projection, project
from occamflow.evidence.likelihood.structure import free_noise
from occamflow.evidence.likelihood.waves import Waves
from occamflow.inference.expansion import Expansion
from occamflow.model.distributions import NORMAL
from occamflow.model.expression import ONE, Expression
from occamflow.model.law import Law
from occamflow.model.model import BASIS_PRECISION, Model
from occamflow.model.program import Program

# With `best_fit`, the priors of linear parameters are widened until they have no pull.
_FLAT = 1e10


class Scales(NamedTuple):
    noise: Array  # the factor of the sd that all rows share
    signal: Array  # prior variance over noise variance for each basis direction: the paper's g


class Gaussian(Likelihood):
    """With `best_fit`, what would be integrated is set to its best value instead."""

    def __init__(
        self,
        model: Model,
        linear: Sequence[str],
        waves: Waves | None = None,
        best_fit: bool = False,
        design: Design | None = None,
        integrate_noise: bool = True,
    ) -> None:
        self.model = model
        self.linear = LinearParameters(model.prior, linear, waves.each if waves else ())
        linearised = model
        if waves and waves.each:
            linearised = replace(model, law=Law(NORMAL, (waves.mean, model.law.arguments[1])))
        self.design = design or Design(linearised, self.linear.names)
        self.block = self.design.block
        self.is_noisy = self.linear.is_noisy
        self._best_fit = best_fit
        noise = free_noise(model, linear, best_fit) if integrate_noise else None
        self.noise_name = noise[0] if noise else None
        self.noise_integral = noise[1] if noise else None
        self.integrated = (*self.linear.names, *filter(None, [self.noise_name]))
        if best_fit:
            self.integrated += (BASIS_PRECISION,)
        common_noise = ONE if self.noise_name else model.noise[0]
        self._scales = Program([common_noise, self.block.range or ONE], model.data)
        self.row_parameters = model.prior.with_ancestors(self.design.parameters)
        size = len(linear) + 1
        self.completion_cost = 40 + 0.5 * size**2 * (2 * size + self.block.size)
        self.completion_cost += self.linear.cost
        self.cost = self.design.cost + self.completion_cost + 100 * size
        is_formula = not (model.block or model.covariance or self.linear.names or self.noise_name)
        self.has_derivatives = is_formula and self._pointwise.has_derivatives

    @property
    def linearised_arguments(self) -> Sequence[Expression]:
        return self.design.model.law.arguments

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        return self._pointwise.expansion(values, names)

    @cached_property
    def _pointwise(self) -> Pointwise:
        return Pointwise(self.model)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        blocks = in_blocks(values, self._points_per_block)
        return np.concatenate(
            [
                self.integrate(self.project(self.design.reduce(some)), some, random)
                for _, some in blocks
            ]
        )

    def prepare(self, values: Values) -> Completion:
        projection = self.project(self.design.reduce(values))

        def complete(index: Array, all_values: Values) -> Array:
            blocks = in_blocks({**all_values, "": index}, self._points_per_block)
            return np.concatenate(
                [self.integrate(projection.at(some[""]), some) for _, some in blocks]
            )

        return complete

    def project(self, reduced: Reduced) -> Projection:
        return project(reduced, self.block, self.design.origin, self.model.level)

    def integrate(
        self, projection: Projection, values: Values, random: Random | None = None
    ) -> Array:
        scales = self.scales(projection, values)
        total, conditional = self.marginal(projection, scales, values)
        if conditional and self.is_noisy:
            total += self.linear.corrections(conditional, values, random)
        return np.where(total < np.inf, total, -np.inf)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        if not self.design.parameters:
            noise = self.scales(self.project(self.design.fixed), values).noise
            return self(values), [np.zeros(1), noise[:, None], np.zeros(1)]
        reduced, columns, shape = self.design.reduce_keeping_columns(values)
        projection = self.project(reduced)
        scales = self.scales(projection, values)
        total, conditional = self.marginal(projection, scales, values)
        weights = np.ones((1, len(total)))
        in_prior_units = np.zeros((1, 1))
        if conditional:
            linear, correction = self.linear.draws(conditional, values, None, 1)
            linear, total = linear[..., 0], total + correction[:, 0]
            weights = np.concatenate([-linear, weights])
            in_prior_units = (linear / conditional.widths).T
        if self.noise_integral:
            scales = scales._replace(
                noise=self.noise_integral.best(projection.misfit(scales.signal))
            )
        if self.block.size:
            centre, _ = projection.basis_posterior(weights, *scales)
            weights = np.concatenate([-projection.coefficients(centre).T, weights])
        residuals = np.einsum("cpr,cp->pr", columns, weights)
        arguments = [residuals, scales.noise[:, None] * shape, in_prior_units]
        return np.where(total < np.inf, total, -np.inf), arguments

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        residual, noise = NORMAL.fisher_steps(arguments[:2], steps[:2])
        if self.model.covariance and self.design.parameters:
            residual = self.model.covariance.whiten(residual)
        noise_steps = [] if self.noise_integral else over_rows([noise], self.model.data.rows)
        return [residual, *noise_steps, steps[2]]

    def complete(self, values: Values, random: Random) -> Draws:
        parts = [
            self._complete(count, some, random)
            for count, some in in_blocks(values, max(self._points_per_block // 4, 64))
        ]
        all_values, coefficients, log_likelihood = zip(*parts, strict=True)
        return Draws(
            {name: np.concatenate([some[name] for some in all_values]) for name in all_values[0]},
            np.concatenate(coefficients) if self.block.size else None,
            np.concatenate(log_likelihood),
        )

    def scales(self, projection: Projection, values: Values) -> Scales:
        """The noise is 1 if it is integrated, unless `values` holds it."""
        noise, extent = (part.reshape(-1) for part in self._scales(values))
        if self.noise_name and self.noise_name in values:
            noise = values[self.noise_name][:, 0]
        noise = np.broadcast_to(np.where(noise > 0, noise, np.nan), count_points(values))
        rows = self.model.data.rows
        if self._best_fit:
            signal = np.full((1, 1), np.inf)
        elif self.block.range:
            extent = np.where(extent > 0, extent, np.nan)
            signal = projection.gains * (rows / self.block.size * (extent / noise) ** 2)
        elif BASIS_PRECISION in values:
            signal = projection.gains * (rows / values[BASIS_PRECISION].T ** 2)
        else:
            signal = np.zeros((1, 1))
        return Scales(noise, signal)

    @property
    def _points_per_block(self) -> int:
        return min(4096, 2**21 // self.design.size**2 + 1)

    def marginal(
        self, projection: Projection, scales: Scales, values: Values
    ) -> tuple[Array, Conditional | None]:
        """ln L with all that is Gaussian integrated, and the linear parameters' posterior."""
        noise, signal = scales
        rows = self.model.data.rows
        total = self._log_density(projection, noise, 0.0)
        if not self._best_fit:
            total -= projection.log_occam_penalty(signal)
        if self.noise_integral:
            misfit = np.broadcast_to(projection.misfit(signal), total.shape)
            if self._best_fit:
                best = self.noise_integral.best(misfit)
                return total - rows * np.log(best) - 0.5 * misfit / best**2, None
            if self.block.has_level:
                total -= 0.5 * np.log(projection.level_variance)
                return total + self.noise_integral(misfit, projection.level_variance), None
            return total + self.noise_integral(misfit), None
        if self.block.has_level and not self._best_fit:
            total -= 0.5 * np.log1p(projection.level_variance / noise**2)
        if not self.linear.names:
            return total - 0.5 * projection.misfit(signal) / noise**2, None
        widening = _FLAT if self._best_fit else 1.0
        conditional = self.linear.condition(projection.rows(signal) / noise, values, widening)
        total += conditional.log_best if self._best_fit else conditional.log_integral
        return total, conditional

    def _complete(self, count: int, given: Values, random: Random) -> Draws:
        values = dict(given)
        projection = self.project(self.design.reduce(values))
        scales = self.scales(projection, values)
        if self.noise_name and self.noise_integral:
            misfit = np.broadcast_to(projection.misfit(scales.signal), count)
            noise = self.noise_integral.draw(misfit, projection.level_variance, random)
            values[self.noise_name] = noise[:, None]
            scales = scales._replace(noise=noise)
        weights = np.ones((1, count))
        if self.linear.names:
            conditional = self._conditional(projection, values, count)
            linear = self.linear.posterior_draw(conditional, values, random)
            values |= self.linear.named(linear, values, random)
            weights = np.concatenate([-linear, weights])
        squares = projection.squares_outside(weights)
        coefficients = None
        if self.block.size:
            centre, spread = projection.basis_posterior(weights, *scales)
            drawn = centre + spread * random.standard_normal(centre.shape)
            squares += ((drawn - projection.basis_data(weights)) ** 2).sum(0)
            coefficients = projection.coefficients(drawn)
            coefficients[:, 0] += projection.origin
        return Draws(values, coefficients, self._log_density(projection, scales.noise, squares))

    def _conditional(self, projection: Projection, values: Values, count: int) -> Conditional:
        """Factorised only once where no parameter is left to tell the points apart."""
        if set(values).isdisjoint(self.model.prior.names):
            values = take(values, slice(1))
        conditional = self.marginal(projection, self.scales(projection, values), values)[1]
        assert conditional is not None
        return Conditional(
            *(np.broadcast_to(part, (*part.shape[:-1], count)) for part in conditional)
        )

    def _log_density(self, projection: Projection, noise: Array, squares: Array | float) -> Array:
        normalisation = self.model.data.rows * (LOG_ROOT_TWO_PI + np.log(noise))
        return -normalisation - projection.log_noise - 0.5 * squares / noise**2
