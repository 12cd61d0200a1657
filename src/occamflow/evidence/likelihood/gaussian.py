"""A model's normal statements, with basis coefficients, linear parameters and noise integrated."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from occamflow.arrays import Array, Random, Values, take
from occamflow.evidence.likelihood.base import (
    Completion,
    Draws,
    Likelihood,
    count_points,
    in_blocks,
    over_rows,
)
from occamflow.evidence.likelihood.design import Design
from occamflow.evidence.likelihood.integrable import free_noise
from occamflow.evidence.likelihood.linear import Conditional, LinearParameters
from occamflow.evidence.likelihood.normal_statement import NormalStatement, Scales
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.likelihood.product import product
from occamflow.evidence.likelihood.projection import Projection
from occamflow.evidence.likelihood.waves import Waves
from occamflow.inference.expansion import Expansion
from occamflow.model.families import NORMAL
from occamflow.model.model import Model
from occamflow.model.observation import Observation

# With `best_fit`, the priors of linear parameters are widened until they have no pull.
_FLAT = 1e10


def with_normal_reductions(
    model: Model,
    linear: Sequence[str] = (),
    waves: Waves | None = None,
    integrate_noise: bool = True,
) -> Likelihood:
    """The whole likelihood: its normal statements together, and each other one row by row."""
    factors: list[Likelihood] = [
        Pointwise(model, own) for own in model.observations if not own.is_gaussian
    ]
    if len(factors) < len(model.observations):
        factors.insert(0, Gaussian(model, linear, waves, integrate_noise=integrate_noise))
    return product(model, factors)


class Gaussian(Likelihood):
    """With `best_fit`, what would be integrated is set to its best value instead."""

    def __init__(
        self,
        model: Model,
        linear: Sequence[str],
        waves: Waves | None = None,
        best_fit: bool = False,
        designs: Sequence[Design] = (),
        integrate_noise: bool = True,
    ) -> None:
        self.model, self._best_fit = model, best_fit
        self.linear = LinearParameters(model.prior, linear, waves.each if waves else ())
        self.is_noisy = self.linear.is_noisy
        normal = [own for own in model.observations if own.is_gaussian]
        designs = designs or [
            self._design(waves.linearised(own) if waves else own) for own in normal
        ]
        self.statements = [
            NormalStatement(
                design,
                free_noise(model, own, design.linear, best_fit) if integrate_noise else None,
                best_fit,
            )
            for own, design in zip(normal, designs, strict=True)
        ]
        # The places of each statement's linear parameters among them all.
        self._places = [[*map(self.linear.names.index, design.linear)] for design in designs]
        self.integrated = (
            *self.linear.names,
            *(own.noise_name for own in self.statements if own.noise_name),
            *(own.precision for own in normal if best_fit),
        )
        self.row_parameters = model.prior.with_ancestors(
            name for design in designs for name in (*design.parameters, *design.block.switches)
        )
        size, functions = len(linear) + 1, sum(design.block.size for design in designs)
        self.completion_cost = 40 * len(designs) + 0.5 * size**2 * (2 * size + functions)
        self.completion_cost += self.linear.cost
        self.cost = sum(design.cost for design in designs) + self.completion_cost + 100 * size
        is_formula = not (self.integrated or any(own.block or own.covariance for own in normal))
        self.has_derivatives = is_formula and self._pointwise.has_derivatives
        self._points_per_block = min(4096, 2**21 // (size + functions) ** 2 + 1)

    @property
    def linearised(self) -> Sequence[Observation]:
        return [own.observation for own in self.statements]

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        blocks = in_blocks(values, self._points_per_block)
        return np.concatenate(
            [self._integrate(self._project(own), own, random) for _, own in blocks]
        )

    def prepare(self, values: Values) -> Completion:
        projections = self._project(values)

        def complete(index: Array, all_values: Values) -> Array:
            blocks = in_blocks({**all_values, "": index}, self._points_per_block)
            return np.concatenate(
                [
                    self._integrate([own.at(some[""]) for own in projections], some)
                    for _, some in blocks
                ]
            )

        return complete

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        return self._pointwise.expansion(values, names)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        """The arguments are each statement's residuals and sd, and then the linear parameters."""
        statements, arguments = self.statements, list[Array]()
        if not self.row_parameters:
            for noise, _ in self._scales(self._project(values), values):
                arguments += [np.zeros(1), noise[:, None]]
            return self(values), [*arguments, np.zeros(1)]
        kept = [own.design.reduce_keeping_columns(values) for own in statements]
        projections = [own.project(parts[0]) for own, parts in zip(statements, kept, strict=True)]
        scales = self._scales(projections, values)
        total, conditional = self._marginal(projections, scales, values)
        linear, in_prior_units = np.zeros((0, len(total))), np.zeros((1, 1))
        if conditional:
            linear, correction = self.linear.draws(conditional, values, None, 1)
            linear, total = linear[..., 0], total + correction[:, 0]
            in_prior_units = (linear / conditional.widths).T
        for place, (_, columns, shape) in enumerate(kept):
            residuals, noise = statements[place].residuals(
                columns, projections[place], scales[place], linear[self._places[place]]
            )
            arguments += [residuals, noise[:, None] * shape]
        return np.where(total < np.inf, total, -np.inf), [*arguments, in_prior_units]

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        found = []
        for place, statement in enumerate(self.statements):
            own, observation = slice(2 * place, 2 * place + 2), statement.observation
            residual, noise = NORMAL.fisher_steps(arguments[own], steps[own])
            found.append(residual)
            found += [] if statement.noise_integral else over_rows([noise], observation.data.rows)
        return [*found, steps[-1]]

    @property
    def probed_count(self) -> int:
        return 2 * len(self.statements) + 1

    def complete(self, values: Values, random: Random) -> Draws:
        parts = [
            self._complete(count, some, random)
            for count, some in in_blocks(values, max(self._points_per_block // 4, 64))
        ]
        return Draws.joined(parts)

    @cached_property
    def _pointwise(self) -> Likelihood:
        return product(self.model, [Pointwise(self.model, own) for own in self.linearised])

    def _design(self, observation: Observation) -> Design:
        return Design(
            observation, [own for own in self.linear.names if own in observation.parameters]
        )

    def _project(self, values: Values) -> list[Projection]:
        return [own.projected(values) for own in self.statements]

    def _scales(self, projections: Sequence[Projection], values: Values) -> list[Scales]:
        pairs = zip(self.statements, projections, strict=True)
        return [own.scales(projection, values) for own, projection in pairs]

    def _integrate(
        self, projections: Sequence[Projection], values: Values, random: Random | None = None
    ) -> Array:
        total, conditional = self._marginal(projections, self._scales(projections, values), values)
        if conditional and self.is_noisy:
            total += self.linear.corrections(conditional, values, random)
        return np.where(total < np.inf, total, -np.inf)

    def _marginal(
        self, projections: Sequence[Projection], scales: Sequence[Scales], values: Values
    ) -> tuple[Array, Conditional | None]:
        """ln L with all that is Gaussian integrated, and the linear parameters' posterior."""
        each = list(zip(self.statements, projections, scales, strict=True))
        total = np.sum([own.marginal(projection, scale) for own, projection, scale in each], axis=0)
        if not self.linear.names:
            return total, None
        blocks = [
            self._among_all(own.rows(projection, scale), places)
            for (own, projection, scale), places in zip(each, self._places, strict=True)
            if places
        ]
        rows = np.concatenate(blocks, axis=1) if blocks[1:] else blocks[0]
        conditional = self.linear.condition(rows, values, _FLAT if self._best_fit else 1.0)
        total += conditional.log_best if self._best_fit else conditional.log_integral
        return total, conditional

    def _among_all(self, rows: Array, places: Sequence[int]) -> Array:
        """One statement's rows, with a factor of zero for each linear parameter that it lacks."""
        if len(places) == len(self.linear.names):
            return rows
        whole = np.zeros((len(self.linear.names) + 1, *rows.shape[1:]))
        whole[[*places, -1]] = rows
        return whole

    def _complete(self, count: int, given: Values, random: Random) -> Draws:
        values, projections = dict(given), self._project(given)
        linear, log_likelihood = np.zeros((0, count)), np.zeros(count)
        if self.linear.names:
            conditional = self._conditional(projections, given)
            linear = self.linear.posterior_draw(conditional, given, random)
            values |= self.linear.named(linear, given, random)
        scales = self._scales(projections, given)
        for place, statement in enumerate(self.statements):
            own = linear[self._places[place]]
            drawn, logs = statement.draw(projections[place], scales[place], own, random)
            values |= drawn
            log_likelihood += logs
        return Draws(values, log_likelihood)

    def _conditional(self, projections: Sequence[Projection], values: Values) -> Conditional:
        """Factorised only once where no parameter is left to tell the points apart."""
        count = count_points(values)
        if set(values).isdisjoint(self.model.prior.names):
            values = take(values, slice(1))
        conditional = self._marginal(projections, self._scales(projections, values), values)[1]
        assert conditional is not None
        return Conditional(
            *(np.broadcast_to(part, (*part.shape[:-1], count)) for part in conditional)
        )
