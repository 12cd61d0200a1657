"""The linear mixed model: normal effects in normal means, integrated exactly."""

from collections.abc import Callable, Collection

import numpy as np

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.effects.base import FAINT, Effects
from occamflow.evidence.effects.columns import Columns
from occamflow.evidence.effects.elimination import Factor
from occamflow.evidence.effects.layout import Layout, Membership, Slot
from occamflow.evidence.effects.slots import in_scores
from occamflow.evidence.likelihood.base import Draws, in_blocks
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.model.expression import add, names_in
from occamflow.model.families import NORMAL
from occamflow.model.linearity import linear_parameters
from occamflow.model.model import Model
from occamflow.model.program import Program

_NUMBERS_AT_ONCE = 2**16


def linear_effects(model: Model) -> list[str]:
    """The parameters with normal priors whose scores enter normal means linearly, and nothing else.

    Of a product, the factor with more elements is taken.
    """
    prior, elsewhere = model.prior, set[str]()
    normal = [own for own in model.observations if own.is_gaussian]
    for own in model.observations:
        elsewhere.update(names_in(*own.all_formulas[own.is_gaussian :]))
    names = [name for name in prior.names if prior.distributions[name].family is NORMAL]
    while True:
        for name, distribution in prior.distributions.items():
            is_plain = name in names and not prior.data.couples_rows(*distribution.arguments)
            elsewhere.update(names_in(*distribution.arguments[is_plain:]), [name] * (not is_plain))
        if not elsewhere.isdisjoint(names):
            names = [name for name in names if name not in elsewhere]
            continue
        observations, slots = in_scores(normal, prior, names, is_indexed=False)
        keys = sorted(slots, key=lambda key: -slots[key].rows.size)
        linear = linear_parameters(
            add(*(own.distribution.arguments[0] for own in observations)), keys
        )
        elsewhere.update(slots[key].name for key in keys if key not in linear)
        if elsewhere.isdisjoint(names):
            return names


class Mixed(Effects):
    """`names` are `linear_effects`. Any basis coefficients are integrated with them."""

    def __init__(self, model: Model, names: Collection[str]) -> None:
        self.model, self.integrated = model, tuple(names)
        self.row_parameters = [name for name in model.prior.names if name not in names]
        normal = [own for own in model.observations if own.is_gaussian]
        scored = in_scores(normal, model.prior, names, is_indexed=False)
        layout = Layout.of(
            list(scored.slots.values()),
            dense={own.coefficients: own.block.size for own in normal if own.block},
            may_nest=not any(own.covariance for own in normal),  # which mixes all the rows
        )
        self._statements = [
            Columns(own, scored.of_statement(place), layout)
            for place, own in enumerate(scored.observations)
        ]
        groups = zip(*(own.groups for own in self._statements), strict=True)
        nested = [
            Slot(name, Membership(np.concatenate(codes), rows.size))
            for (name, rows), codes in zip(layout.nested, groups, strict=True)
        ]
        self._layout = layout._replace(nested=nested)
        self._has_prior = np.ones(layout.border_size)
        self._has_prior[[layout.border[own.coefficients].start for own in normal if own.level]] = 0
        self._others = [Pointwise(model, own) for own in model.observations if not own.is_gaussian]
        widths = {name: model.prior.distributions[name].arguments[1:] for name in names}
        self._widths = [
            Program(own, model.prior.data_of(name))
            for name, own in widths.items()
            if names_in(*own)
        ]

        self._size = self._statements[0].size
        self._rows = sum(own.rows for own in self._statements)
        self.cost = 200 + sum(own.cost for own in self._statements)
        self.cost += sum(own.cost for own in self._others)
        self.cost += (
            (self._rows + self._size) * self._size * (1 + 3 * len(nested) + self._size / 30)
        )
        self.completion_cost = self.cost

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        def marginal(count: int, some: Values) -> Array:
            logs, columns = self._columns(count, some)
            factor = Factor.of_columns(self._layout, columns, self._has_prior)
            return logs + factor.log_volume() - 0.5 * factor.misfit

        return self._in_blocks(marginal, values)

    def at_best(self, start: Values) -> Callable[[Values], Array]:
        def highest(count: int, some: Values) -> Array:
            logs, columns = self._columns(count, some)
            columns[:-1] /= FAINT
            return logs - 0.5 * Factor.of_columns(self._layout, columns, self._has_prior).misfit

        return lambda values: self._in_blocks(highest, values)

    def complete(self, values: Values, random: Random) -> Draws:
        blocks = in_blocks(values, self._points_per_block)
        return Draws.joined([self._complete(count, some, random) for count, some in blocks])

    @property
    def _points_per_block(self) -> int:
        return _NUMBERS_AT_ONCE // (self._size * (self._rows + self._size))

    def _in_blocks(self, function: Callable[[int, Values], Array], values: Values) -> Array:
        blocks = in_blocks(values, self._points_per_block)
        logs = np.concatenate([function(count, some) for count, some in blocks])
        return np.where(logs < np.inf, logs, -np.inf)

    def _columns(self, count: int, values: Values) -> tuple[Array, Array]:
        """ln L for a misfit of zero, and the columns at unit noise."""
        columns, logs, start = np.zeros((self._size, count, self._rows)), np.zeros(count), 0
        for own in self._statements:
            logs += own.fill(columns[..., start : (start := start + own.rows)], values)
        for other in self._others:
            logs += other(values)
        for widths in self._widths:  # a negative one would pass for a positive one
            logs = np.where(widths(values)[0].min(-1) > 0, logs, -np.inf)
        return logs, columns

    def _complete(self, count: int, values: Values, random: Random) -> Draws:
        logs, columns = self._columns(count, values)
        layout = self._layout
        factor = Factor.of_columns(layout, columns.copy(), self._has_prior)
        sizes = {name: rows.size for name, rows in layout.nested}
        sizes |= {name: place.stop - place.start for name, place in layout.border.items()}
        scores = factor.solved(
            {name: random.standard_normal((count, size)) for name, size in sizes.items()}
        )
        residuals = columns[-1]
        for column, (name, rows) in zip(columns, layout.nested, strict=False):
            residuals -= column * rows.spread(scores[name])
        for name in layout.border:
            residuals -= np.einsum("cpr,pc->pr", columns[layout.place(name)], scores[name])
        drawn = self.model.prior.values(scores, values)
        for own in self._statements:
            if own.basis:
                name = own.observation.coefficients
                drawn[name] = np.matvec(own.basis.to_coefficients(values), scores[name])
        return Draws(drawn, logs - 0.5 * np.vecdot(residuals, residuals))
