"""Quick sums of each group's ln L, for statements in canonical form."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values, quick_exp, slices, take
from occamflow.evidence.effects.canonical import CanonicalCounts, Shape, bounded
from occamflow.evidence.effects.groups import GroupTerms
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


class _Product(NamedTuple):
    """One term of the linear predictor."""

    by_group: Expression  # the factor that a group's rows share
    by_row: Expression


def count_sums(
    statement: CanonicalCounts, column: str, size: int, names: Collection[str]
) -> GroupTerms | None:
    """Return the quickest sums over `size` groups, which `column` gives and `names` act on.

    Returns None where neither kind applies. Stacks allow no shape, and no infinite column such as
    the logarithm of no exposure.
    """
    terms = list(_products(statement.predictor, column))
    only_shift_levels = all(
        term.by_row == ONE or set(names).isdisjoint(names_in(*term)) for term in terms
    )
    if only_shift_levels and not statement.is_logistic:
        return PooledCounts(statement, column, size)
    fixed = [term.by_row for term in terms if not names_in(term.by_row)]
    is_finite = all(np.isfinite(values).all() for values in Program(fixed, statement.data)({}))
    can_stack = is_finite and statement.shape == Shape()
    return StackedCounts(statement, column, size) if can_stack else None


class PooledCounts(GroupTerms):
    """Poisson counts or lifetimes, where the effects multiply the rates of a group's rows alike.

    The rest of the rates is summed once for each point, so a node of the lattice needs no rows.
    """

    def __init__(self, statement: CanonicalCounts, column: str, size: int) -> None:
        terms = list(_products(statement.predictor, column))
        level = add(*(term.by_group for term in terms if term.by_row == ONE))
        self._level = Program([level], _one_row_each(column, size))
        rest = add(*(multiply(*term) for term in terms if term.by_row != ONE))
        self._rest = Program([rest, *statement.shape], statement.data)
        self._log_trials = bounded(np.log(statement.trials))
        self._groups = Membership(statement.data.columns[column], size)
        self._counts, self._totals = statement.counts, self._groups.total(statement.counts)
        self._constants = self._groups.total(statement.constants)
        self.width, self.cost = size, 5.0 * size + statement.data.rows

    def by_group(self, values: Values, is_best: bool = False) -> Array:
        return self.prepare_groups(values)(np.arange(count_points(values)), values)

    def prepare_groups(self, values: Values, is_best: bool = False) -> Completion:
        blocks = in_blocks(values, 2 * BLOCK // len(self._counts))
        fixed, totals, log_means = np.concatenate([self._sums(*block) for block in blocks], axis=1)

        def by_group(index: Array, with_effects: Values) -> Array:
            level = bounded(self._level(with_effects)[0])
            logs = fixed[index] + totals[index] * level - quick_exp(level + log_means[index])
            return np.where(logs < np.inf, logs, -np.inf)

        return by_group

    def _sums(self, count: int, values: Values) -> Array:
        """Return ln L's terms without the level, its factor, and ln of the means at level 0."""
        groups = self._groups
        rest, weight, per_count = self._rest(values)
        rest = np.broadcast_to(bounded(rest), (count, len(self._counts)))
        log_rates = rest + self._log_trials
        top = groups.total(log_rates, np.maximum)
        log_means = top + np.log(weight * groups.total(quick_exp(log_rates - groups.spread(top))))
        fixed = weight * groups.total(self._counts * rest) + per_count * self._totals
        totals = np.broadcast_to(weight * self._totals, fixed.shape)
        return np.array([fixed + self._constants, totals, log_means])


class StackedCounts(GroupTerms):
    """Counts whose rows lie in stacks of one depth, so that the predictor is a matrix product.

    Each stack belongs to one group, and arrays are (stacks, depth, ...). The last stack of a group
    is filled up with rows of no trials.
    """

    def __init__(self, statement: CanonicalCounts, column: str, size: int) -> None:
        codes = statement.data.columns[column]
        self._constants = Membership(codes, size).total(statement.constants)
        kept, counts, trials = _merged_rows(statement, column)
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

        coefficients: dict[Expression, list[Expression]] = {ONE: []}  # by the column they multiply
        nonlinear = []
        for term in _products(statement.predictor, column):
            if names_in(term.by_row):
                nonlinear.append(multiply(*term))
            else:
                coefficients.setdefault(term.by_row, []).append(term.by_group)
        data = statement.data.at_rows(kept[places].ravel())
        columns = [np.broadcast_to(part, data.rows) for part in Program([*coefficients], data)({})]
        self._design = np.stack(columns, -1).reshape(*places.shape, -1) * self._signs
        self._statistics = self._counts @ self._design
        sums = [add(*terms) for terms in coefficients.values()]
        self._coefficients = Program(sums, _one_row_each(column, size))
        self._nonlinear = Program([add(*nonlinear)], data) if nonlinear else None
        self.width = max(self._stacks.codes.size * len(coefficients), data.rows // 8)
        self.cost = (2 + 0.25 * data.operations(*nonlinear)) * data.rows

    def by_group(self, values: Values, is_best: bool = False) -> Array:
        count, stacks = count_points(values), self._stacks
        coefficients = np.empty((len(stacks.codes), self._design.shape[-1], count))
        for place, by_group in enumerate(self._coefficients(values)):
            is_common = by_group.shape[-1:] != (stacks.size,)
            coefficients[:, place].T[:] = by_group if is_common else stacks.spread(by_group)
        logs = (self._statistics @ coefficients)[:, 0]
        for block in slices(count, 4 * BLOCK // self._signs.size):
            predictor = self._design @ coefficients[..., block]
            if self._nonlinear:
                rest = bounded(self._nonlinear(take(values, block))[0])
                rest = self._signs * rest.T.reshape(predictor.shape)
                logs[:, block] += (self._counts @ rest)[:, 0]
                predictor += rest
            logs[:, block] -= self._summed_cumulants(predictor)
        logs = stacks.total(logs.T) + self._constants
        return np.where(logs < np.inf, logs, -np.inf)

    def _summed_cumulants(self, predictor: Array) -> Array:
        """Return the sum of trials * cumulant(predictor) in each stack. It overwrites its input."""
        terms = np.exp(predictor, out=predictor)
        if self._is_logistic:
            terms += 1
            # One logarithm serves a whole stack, unless the product overflows.
            if self._has_single_trials and (products := terms.prod(1)).max(initial=0) < np.inf:
                return np.log(products) - self._log_fillers
            np.log(terms, out=terms)
        return (self._trials @ terms)[:, 0]


def _products(predictor: Expression, column: str) -> Iterator[_Product]:
    for term in summands(predictor):
        if isinstance(term, Call) and term.function == "negative":
            for by_group, by_row in _products(term.arguments[0], column):
                yield _Product(call("negative", by_group), by_row)
        else:
            yield _Product(*factorise(term, lambda node: bool(set(columns_in(node)) - {column})))


def _one_row_each(column: str, size: int) -> Data:
    """Return data on which a formula of the groups' effects is evaluated once for each group."""
    return Data(size, {column: np.arange(size)})


def _merged_rows(statement: CanonicalCounts, column: str) -> tuple[Array, Array, Array]:
    """Return the rows in the order of their groups, with their counts and trials.

    Rows with the same predictor are added up, if that halves their number.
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
    """Deal rows, which are sorted by group, into stacks of the cheapest depth.

    Returns the row at each place, whether that is a true row and no filler, and each stack's group.
    """
    lengths = np.bincount(codes, minlength=size)
    depths = np.arange(1, _DEEPEST + 1)
    depth = depths[(np.ceil(lengths / depths[:, None]).sum(1) * (depths + _STACK_COST)).argmin()]
    stack_counts = -(-lengths // depth)
    groups = np.arange(size).repeat(stack_counts)
    ends = lengths.cumsum()
    offsets = (ends - lengths - depth * (stack_counts.cumsum() - stack_counts))[groups]
    places = offsets[:, None] + np.arange(len(groups) * depth).reshape(-1, depth)
    last_rows = ends[groups, None] - 1
    return np.minimum(places, last_rows), places <= last_rows, Membership(groups, size)
