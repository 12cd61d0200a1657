"""The linear mixed model: normal effects in normal means, integrated exactly."""

from collections.abc import Callable, Collection

import numpy as np

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.effects.base import FAINT_PRIOR, Effects
from occamflow.evidence.effects.columns import DesignColumns
from occamflow.evidence.effects.elimination import PrecisionFactor
from occamflow.evidence.effects.layout import EliminationOrder, Membership, Slot
from occamflow.evidence.effects.scores import in_scores
from occamflow.evidence.likelihood.base import Draws, in_blocks
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.model.expression import add, names_in
from occamflow.model.families import NORMAL
from occamflow.model.linearity import linear_parameters
from occamflow.model.model import Model
from occamflow.model.program import Program

_NUMBERS_AT_ONCE = 2**16


def linear_effects(model: Model) -> list[str]:
    """Return the parameters with normal priors that enter normal means linearly, and nothing else.

    They may do so through the means of each other's priors. Of a product of two, the factor with
    more elements is taken.
    """
    prior, excluded = model.prior, set[str]()
    normal = [statement for statement in model.observations if statement.is_gaussian]
    for statement in model.observations:
        formulas = statement.all_formulas
        excluded.update(names_in(*(formulas[1:] if statement.is_gaussian else formulas)))
    names = [name for name in prior.names if prior.distributions[name].family is NORMAL]
    # Excluding one parameter excludes those on which its prior depends, so this is repeated.
    while True:
        for name, distribution in prior.distributions.items():
            if name in names and not prior.data.couples_rows(*distribution.arguments):
                excluded.update(names_in(*distribution.arguments[1:]))
            else:
                excluded.update(distribution.parameters, [name])
        if not excluded.isdisjoint(names):
            names = [name for name in names if name not in excluded]
            continue
        statements, slots = in_scores(normal, prior, names, is_indexed=False)
        keys = sorted(slots, key=lambda key: -slots[key].rows.size)
        means = add(*(statement.distribution.arguments[0] for statement in statements))
        linear = linear_parameters(means, keys)
        excluded.update(slots[key].name for key in keys if key not in linear)
        if excluded.isdisjoint(names):
            return names


class LinearMixedModel(Effects):
    """The likelihood with some `linear_effects`, and any basis coefficients, integrated out."""

    def __init__(self, model: Model, names: Collection[str]) -> None:
        self.model, self.integrated = model, tuple(names)
        self.row_parameters = [name for name in model.prior.names if name not in names]
        normal = [statement for statement in model.observations if statement.is_gaussian]
        scored = in_scores(normal, model.prior, names, is_indexed=False)
        order = EliminationOrder.of(
            list(scored.slots.values()),
            dense={each.coefficients: each.block.size for each in normal if each.block},
            # Correlated noise mixes all the rows, which leaves no sparsity.
            may_nest=not any(statement.covariance for statement in normal),
        )
        self._designs = [
            DesignColumns(statement, scored.slots_of(place), order)
            for place, statement in enumerate(scored.observations)
        ]
        # The designs may have fewer rows than the data, so the groups of rows are taken from them.
        groups = zip(*(design.groups for design in self._designs), strict=True)
        nested = [
            Slot(name, Membership(np.concatenate(codes), rows.size))
            for (name, rows), codes in zip(order.nested, groups, strict=True)
        ]
        self._order = order._replace(nested=nested)
        self._has_prior = np.ones(order.border_size)
        for statement in normal:
            if statement.level:
                self._has_prior[order.border[statement.coefficients].start] = 0
        self._others = [
            Pointwise(model, statement)
            for statement in model.observations
            if not statement.is_gaussian
        ]
        sds = {name: model.prior.distributions[name].arguments[1] for name in names}
        self._prior_sds = [
            Program([sd], model.prior.data_of(name)) for name, sd in sds.items() if names_in(sd)
        ]

        self._size = size = self._designs[0].size
        self._rows = sum(design.rows for design in self._designs)
        self.cost = 200 + sum(design.cost for design in self._designs)
        self.cost += sum(other.cost for other in self._others)
        self.cost += (self._rows + size) * size * (1 + 3 * len(nested) + size / 30)
        self.completion_cost = self.cost

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        def marginal(count: int, block: Values) -> Array:
            logs, columns = self._columns(count, block)
            factor = self._factorise(columns)
            return logs + factor.log_volume() - 0.5 * factor.misfit

        return self._in_blocks(marginal, values)

    def profile(self, start: Values) -> Callable[[Values], Array]:
        def highest(count: int, block: Values) -> Array:
            logs, columns = self._columns(count, block)
            columns[:-1] /= FAINT_PRIOR
            return logs - 0.5 * self._factorise(columns).misfit

        return lambda values: self._in_blocks(highest, values)

    def complete(self, values: Values, random: Random) -> Draws:
        blocks = in_blocks(values, self._points_per_block)
        return Draws.joined([self._draw(count, block, random) for count, block in blocks])

    @property
    def _points_per_block(self) -> int:
        return _NUMBERS_AT_ONCE // (self._size * (self._rows + self._size))

    def _in_blocks(self, function: Callable[[int, Values], Array], values: Values) -> Array:
        blocks = in_blocks(values, self._points_per_block)
        logs = np.concatenate([function(count, block) for count, block in blocks])
        return np.where(logs < np.inf, logs, -np.inf)

    def _factorise(self, columns: Array) -> PrecisionFactor:
        return PrecisionFactor.of_columns(self._order, columns, self._has_prior)

    def _columns(self, count: int, values: Values) -> tuple[Array, Array]:
        """Return ln L for a misfit of zero, and the columns of all statements at unit noise."""
        columns, logs, start = np.zeros((self._size, count, self._rows)), np.zeros(count), 0
        for design in self._designs:
            logs += design.fill(columns[..., start : (start := start + design.rows)], values)
        for other in self._others:
            logs += other(values)
        for sd in self._prior_sds:  # a negative one would pass for a positive one
            logs = np.where(sd(values)[0].min(-1) > 0, logs, -np.inf)
        return logs, columns

    def _draw(self, count: int, values: Values, random: Random) -> Draws:
        """Draw the effects from their Gaussian posterior, and find ln L from the residuals."""
        logs, columns = self._columns(count, values)
        order = self._order
        sizes = {name: rows.size for name, rows in order.nested}
        sizes |= {name: place.stop - place.start for name, place in order.border.items()}
        shocks = {name: random.standard_normal((count, size)) for name, size in sizes.items()}
        scores = self._factorise(columns.copy()).solve(shocks)

        residuals = columns[-1]
        for column, (name, rows) in zip(columns, order.nested, strict=False):
            residuals -= column * rows.spread(scores[name])
        for name in order.border:
            residuals -= np.einsum("cpr,pc->pr", columns[order.place(name)], scores[name])
        drawn = self.model.prior.values(scores, values)
        for design in self._designs:
            if design.basis:
                name = design.observation.coefficients
                drawn[name] = np.matvec(design.basis.to_coefficients(values), scores[name])
        return Draws(drawn, logs - 0.5 * np.vecdot(residuals, residuals))
