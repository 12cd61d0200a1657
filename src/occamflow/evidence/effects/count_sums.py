"""The ln L of each group, for counts under a canonical link."""

from collections.abc import Collection, Iterator

import numpy as np

from occamflow.arrays import Array, Values, quick_exp, slices
from occamflow.evidence.effects.canonical import Canonical, bounded
from occamflow.evidence.effects.groups import Part
from occamflow.evidence.effects.layout import Membership
from occamflow.evidence.likelihood.base import BLOCK, Completion, count_points, in_blocks
from occamflow.model.expression import (
    ONE,
    Call,
    Expression,
    add,
    call,
    columns_in,
    multiply,
    names_in,
    summands,
)
from occamflow.model.linearity import factorise
from occamflow.model.program import Data, Program

_DEEPEST = 48  # rows in a stack
_STACK_COST = 8  # in rows


def count_sums(statement: Canonical, column: str, size: int, names: Collection[str]) -> Part | None:
    """`column` holds each row's place among `size` groups, whose effects are `names`.

    It is None where a column is infinite, as the logarithm of no exposure is.
    """
    terms = list(_terms(statement.predictor, column))
    if not statement.is_logistic and all(
        own == ONE or {*names}.isdisjoint(names_in(factor, own)) for factor, own in terms
    ):
        return Pooled(statement, column, size)
    fixed = Program([own for _, own in terms if not names_in(own)], statement.data)({})
    return (
        Stacked(statement, column, size) if all(np.isfinite(own).all() for own in fixed) else None
    )


class Pooled(Part):
    """Poisson counts, where the effects multiply the means of all a group's rows alike.

    The rest of the means is summed once for each point, and a node then needs no row.
    """

    def __init__(self, statement: Canonical, column: str, size: int) -> None:
        terms = list(_terms(statement.predictor, column))
        level = add(*(factor for factor, own in terms if own == ONE))
        self._level = Program([level], _of_groups(column, size))
        rest = add(*(multiply(factor, own) for factor, own in terms if own != ONE))
        self._rest = Program([rest], statement.data)
        self._rows = Membership(statement.data.columns[column], size)
        self._counts, self._totals = statement.counts, self._rows.total(statement.counts)
        self._constants = self._rows.total(statement.constants)
        self.width, self.cost = size, 5.0 * size + statement.data.rows

    def by_group(self, values: Values, is_best: bool = False) -> Array:
        return self.prepare_groups(values)(np.arange(count_points(values)), values)

    def prepare_groups(self, values: Values, is_best: bool = False) -> Completion:
        blocks = in_blocks(values, 2 * BLOCK // len(self._counts))
        fixed, log_means = np.concatenate([self._sums(*own) for own in blocks], axis=1)

        def by_group(index: Array, whole: Values) -> Array:
            level = bounded(self._level(whole)[0])
            logs = fixed[index] + self._totals * level - quick_exp(level + log_means[index])
            return np.where(logs < np.inf, logs, -np.inf)

        return by_group

    def _sums(self, count: int, values: Values) -> Array:
        """The terms of ln L without the level, and ln of the sum of the means at a level of 0."""
        rows = self._rows
        rest = np.broadcast_to(bounded(self._rest(values)[0]), (count, len(self._counts)))
        top = rows.total(rest, np.maximum)
        log_means = top + np.log(rows.total(quick_exp(rest - rows.spread(top))))
        return np.array([self._constants + rows.total(self._counts * rest), log_means])


class Stacked(Part):
    """Each group's rows lie in stacks of one depth, so that η is a product of matrices.

    Arrays are (stacks, depth, ...). The last stack of a group is filled with rows of no trials.
    """

    def __init__(self, statement: Canonical, column: str, size: int) -> None:
        codes = statement.data.columns[column]
        self._constants = Membership(codes, size).total(statement.constants)
        kept, counts, trials = _merged(statement, column)
        places, is_row, self._stacks = _in_stacks(codes[kept], size)
        counts, trials = counts[places] * is_row, trials[places] * is_row
        # Counting the rarer outcome keeps the digits, and exp overflows only where L is nil.
        self._is_logistic = statement.is_logistic
        is_flipped = self._is_logistic & (2 * counts > trials)
        counts = np.where(is_flipped, trials - counts, counts)
        self._signs = np.where(is_flipped, -1.0, is_row)[..., None]
        self._counts, self._trials = counts[:, None], trials[:, None]
        self._has_single_trials = np.array_equal(trials, is_row)
        self._log_fillers = np.log(2) * (~is_row).sum(1, keepdims=True)

        factors: dict[Expression, list[Expression]] = {ONE: []}  # by the column they multiply
        rest = []
        for factor, own in _terms(statement.predictor, column):
            if names_in(own):
                rest.append(multiply(factor, own))
            else:
                factors.setdefault(own, []).append(factor)
        data = statement.data.at_rows(kept[places].ravel())
        columns = [np.broadcast_to(own, data.rows) for own in Program([*factors], data)({})]
        self._columns = np.stack(columns, -1).reshape(*places.shape, -1) * self._signs
        self._statistics = self._counts @ self._columns
        self._factors = Program([add(*own) for own in factors.values()], _of_groups(column, size))
        self._rest = Program([add(*rest)], data) if rest else None
        self.width = max(self._stacks.codes.size * len(factors), data.rows // 8)
        self.cost = (2 + 0.25 * data.operations(*rest)) * data.rows

    def by_group(self, values: Values, is_best: bool = False) -> Array:
        count, stacks = count_points(values), self._stacks
        factors = np.empty((len(stacks.codes), self._columns.shape[-1], count))
        for place, own in enumerate(self._factors(values)):
            factors[:, place].T[:] = stacks.spread(np.broadcast_to(own, (count, stacks.size)))
        logs = (self._statistics @ factors)[:, 0]
        for some in slices(count, 4 * BLOCK // self._signs.size):
            predictor = self._columns @ factors[..., some]
            if self._rest:
                rest = bounded(self._rest({name: own[some] for name, own in values.items()})[0])
                rest = self._signs * rest.T.reshape(predictor.shape)
                logs[:, some] += (self._counts @ rest)[:, 0]
                predictor += rest
            logs[:, some] -= self._cumulants(predictor)
        logs = stacks.total(logs.T) + self._constants
        return np.where(logs < np.inf, logs, -np.inf)

    def _cumulants(self, predictor: Array) -> Array:
        """Their sum in each stack. The predictor is overwritten."""
        terms = np.exp(predictor, out=predictor)
        if self._is_logistic:
            terms += 1
            # One logarithm serves a whole stack, unless the product overflows.
            if self._has_single_trials and (products := terms.prod(1)).max(initial=0) < np.inf:
                return np.log(products) - self._log_fillers
            np.log(terms, out=terms)
        return (self._trials @ terms)[:, 0]


def _terms(predictor: Expression, column: str) -> Iterator[tuple[Expression, Expression]]:
    """Each as the factor that a group's rows share, and the factor that they do not."""
    for term in summands(predictor):
        if isinstance(term, Call) and term.function == "negative":
            parts = _terms(term.arguments[0], column)
            yield from ((call("negative", factor), own) for factor, own in parts)
        else:
            yield factorise(term, lambda node: bool({*columns_in(node)} - {column}))


def _of_groups(column: str, size: int) -> Data:
    return Data(size, {column: np.arange(size)})


def _merged(statement: Canonical, column: str) -> tuple[Array, Array, Array]:
    """Rows in the order of their groups, with their counts and trials.

    Those with the same predictor are added up, if that halves their number.
    """
    names = [*columns_in(statement.predictor), column]
    keys = np.array([statement.data.columns[name] for name in names])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.r_[True, (keys[:, order[1:]] != keys[:, order[:-1]]).any(0)])
    if 2 * len(starts) > len(order):
        starts = np.arange(len(order))
    counts, trials = np.add.reduceat([statement.counts[order], statement.trials[order]], starts, 1)
    return order[starts], counts, trials


def _in_stacks(codes: Array, size: int) -> tuple[Array, Array, Membership]:
    """For sorted rows: the one at each place, whether that is no filler, and each stack's group."""
    lengths = np.bincount(codes, minlength=size)
    depths = np.arange(1, _DEEPEST + 1)
    depth = depths[(np.ceil(lengths / depths[:, None]).sum(1) * (depths + _STACK_COST)).argmin()]
    needed = -(-lengths // depth)
    groups = np.arange(size).repeat(needed)
    ends = lengths.cumsum()
    firsts = (ends - lengths - depth * (needed.cumsum() - needed))[groups]
    places = firsts[:, None] + np.arange(len(groups) * depth).reshape(-1, depth)
    lasts = ends[groups, None] - 1
    return np.minimum(places, lasts), places <= lasts, Membership(groups, size)
