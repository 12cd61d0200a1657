"""The likelihood of a model's normal statements, with their Gaussian integrals done.

If y ~ N(X b, C) and b ~ N(m, S), then y ~ N(X m, C + X S X'). This is evaluated in square-root
form, from triangular factors, so that no ill-conditioned matrix is ever squared or inverted.

Each statement first integrates its own basis coefficients, and its noise if it can
(`NormalStatement`). That leaves it a few rows of unit noise in the linear parameters. Statements
may share those, so their rows are stacked and integrated together (`LinearParameters`).
"""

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
    """Return the whole likelihood: its normal statements reduced, and the others row by row.

    The arguments are those of `Gaussian`.
    """
    factors: list[Likelihood] = [
        Pointwise(model, observation)
        for observation in model.observations
        if not observation.is_gaussian
    ]
    if len(factors) < len(model.observations):
        factors.insert(0, Gaussian(model, linear, waves, integrate_noise=integrate_noise))
    return product(model, factors)


class Gaussian(Likelihood):
    """A model's normal statements, with basis coefficients and `linear` parameters integrated.

    `waves` are integrated too, and so is each noise that allows it, unless `integrate_noise` is
    false. With `best_fit`, what would be integrated is set to its best value instead. `designs` may
    be given, one for each statement, to reuse their factorisations.
    """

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
        normal = [observation for observation in model.observations if observation.is_gaussian]
        designs = designs or [
            self._design(waves.linearised(observation) if waves else observation)
            for observation in normal
        ]
        self.statements: list[NormalStatement] = []
        for observation, design in zip(normal, designs, strict=True):
            noise = free_noise(model, observation, design.linear, best_fit)
            self.statements.append(
                NormalStatement(design, noise if integrate_noise else None, best_fit)
            )
        # The places of each statement's linear parameters among them all.
        self._places = [[*map(self.linear.names.index, design.linear)] for design in designs]
        self.integrated = (
            *self.linear.names,
            *(statement.noise_name for statement in self.statements if statement.noise_name),
            *(observation.precision for observation in normal if best_fit),
        )
        self.row_parameters = model.prior.with_ancestors(
            name for design in designs for name in (*design.parameters, *design.block.switches)
        )
        size, functions = len(linear) + 1, sum(design.block.size for design in designs)
        self.completion_cost = 40 * len(designs) + 0.5 * size**2 * (2 * size + functions)
        self.completion_cost += self.linear.cost
        self.cost = sum(design.cost for design in designs) + self.completion_cost + 100 * size
        is_formula = not (
            self.integrated
            or any(observation.block or observation.covariance for observation in normal)
        )
        self.has_derivatives = is_formula and self._pointwise.has_derivatives
        self._points_per_block = min(4096, 2**21 // (size + functions) ** 2 + 1)

    @property
    def linearised(self) -> Sequence[Observation]:
        return [statement.observation for statement in self.statements]

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        blocks = in_blocks(values, self._points_per_block)
        return np.concatenate(
            [self._integrate(self._project(block), block, random) for _, block in blocks]
        )

    def prepare(self, values: Values) -> Completion:
        """Project the data once at each point, since a change of scale needs no pass over them."""
        projections = self._project(values)

        def complete(index: Array, all_values: Values) -> Array:
            # The indices travel with the values, under a name that no parameter has.
            blocks = in_blocks({**all_values, "": index}, self._points_per_block)
            return np.concatenate(
                [
                    self._integrate([projection.at(block[""]) for projection in projections], block)
                    for _, block in blocks
                ]
            )

        return complete

    def expansion(self, values: Values, names: Sequence[str]) -> Expansion:
        return self._pointwise.expansion(values, names)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        """Return ln L, then each statement's residuals and sd, and last the linear parameters.

        What is integrated is taken at the centre of its conditional posterior.
        """
        statements, arguments = self.statements, list[Array]()
        if not self.row_parameters:
            for noise, _ in self._scales(self._project(values), values):
                arguments += [np.zeros(1), noise[:, None]]
            return self(values), [*arguments, np.zeros(1)]
        kept = [statement.design.reduce_keeping_columns(values) for statement in statements]
        projections = [
            statement.project(parts[0]) for statement, parts in zip(statements, kept, strict=True)
        ]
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
        scaled = []
        for place, statement in enumerate(self.statements):
            pair, observation = slice(2 * place, 2 * place + 2), statement.observation
            residual, noise = NORMAL.fisher_steps(arguments[pair], steps[pair])
            scaled.append(residual)
            scaled += [] if statement.noise_integral else over_rows([noise], observation.data.rows)
        return [*scaled, steps[-1]]

    @property
    def probed_count(self) -> int:
        return 2 * len(self.statements) + 1

    def complete(self, values: Values, random: Random) -> Draws:
        parts = [
            self._complete(count, block, random)
            for count, block in in_blocks(values, max(self._points_per_block // 4, 64))
        ]
        return Draws.joined(parts)

    @cached_property
    def _pointwise(self) -> Likelihood:
        return product(
            self.model, [Pointwise(self.model, observation) for observation in self.linearised]
        )

    def _design(self, observation: Observation) -> Design:
        return Design(
            observation, [name for name in self.linear.names if name in observation.parameters]
        )

    def _project(self, values: Values) -> list[Projection]:
        return [statement.projected(values) for statement in self.statements]

    def _scales(self, projections: Sequence[Projection], values: Values) -> list[Scales]:
        pairs = zip(self.statements, projections, strict=True)
        return [statement.scales(projection, values) for statement, projection in pairs]

    def _integrate(
        self, projections: Sequence[Projection], values: Values, random: Random | None = None
    ) -> Array:
        """Return ln L, corrected for any priors that are not normal. NaN becomes -inf."""
        total, conditional = self._marginal(projections, self._scales(projections, values), values)
        if conditional and self.is_noisy:
            total += self.linear.corrections(conditional, values, random)
        return np.where(total < np.inf, total, -np.inf)

    def _marginal(
        self, projections: Sequence[Projection], scales: Sequence[Scales], values: Values
    ) -> tuple[Array, Conditional | None]:
        """Return ln L with the Gaussian integrals done, and the linear parameters' posterior."""
        each = list(zip(self.statements, projections, scales, strict=True))
        total = np.sum(
            [statement.marginal(projection, scale) for statement, projection, scale in each], axis=0
        )
        if not self.linear.names:
            return total, None
        blocks = [
            self._among_all(statement.rows(projection, scale), places)
            for (statement, projection, scale), places in zip(each, self._places, strict=True)
            if places
        ]
        rows = np.concatenate(blocks, axis=1) if blocks[1:] else blocks[0]
        conditional = self.linear.condition(rows, values, _FLAT if self._best_fit else 1.0)
        total += conditional.log_best if self._best_fit else conditional.log_integral
        return total, conditional

    def _among_all(self, rows: Array, places: Sequence[int]) -> Array:
        """Widen one statement's rows with a column of zeros for each linear parameter it lacks."""
        if len(places) == len(self.linear.names):
            return rows
        whole = np.zeros((len(self.linear.names) + 1, *rows.shape[1:]))
        whole[[*places, -1]] = rows
        return whole

    def _complete(self, count: int, given: Values, random: Random) -> Draws:
        """Draw the linear parameters, and given those each statement's noise and basis."""
        values, projections = dict(given), self._project(given)
        linear, log_likelihood = np.zeros((0, count)), np.zeros(count)
        if self.linear.names:
            conditional = self._conditional(projections, given)
            linear = self.linear.posterior_draw(conditional, given, random)
            values |= self.linear.named(linear, given, random)
        scales = self._scales(projections, given)
        for place, statement in enumerate(self.statements):
            coefficients = linear[self._places[place]]
            drawn, logs = statement.draw(projections[place], scales[place], coefficients, random)
            values |= drawn
            log_likelihood += logs
        return Draws(values, log_likelihood)

    def _conditional(self, projections: Sequence[Projection], values: Values) -> Conditional:
        """Return the linear parameters' posterior, factorised only once if all points are alike."""
        count = count_points(values)
        if set(values).isdisjoint(self.model.prior.names):
            values = take(values, slice(1))
        conditional = self._marginal(projections, self._scales(projections, values), values)[1]
        assert conditional is not None
        return Conditional(
            *(np.broadcast_to(part, (*part.shape[:-1], count)) for part in conditional)
        )
