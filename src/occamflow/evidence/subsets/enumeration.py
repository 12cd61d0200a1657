"""The exact sum over every subset, in bounded memory.

A stack of triangles is doubled for each term in turn. To take a column in is to drop the first
row and column of each triangle. To leave it out is to drop the column, and rotate what remains
back into a triangle. Nothing is squared, so ill-conditioned terms lose no more digits than in
one QR factorisation. Most of the triangles are tiny, so a subset costs a few dozen operations.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp, normalised, resample
from occamflow.evidence.subsets.average import BEST_SUBSETS, Inclusion, SubsetSum
from occamflow.evidence.subsets.least_squares import SubsetLeastSquares
from occamflow.evidence.subsets.table import Marginal

_NUMBERS_PER_STACK = 2**17  # which stay in cache
_DEPTH = 600.0  # in ln weight below the best of a block. Lower weights would slow exp down


class SubsetBlock(NamedTuple):
    """Every subset that agrees with `fixed` in all but the `free` terms.

    The bits of an index into `logs` say which free terms are in, from the lowest bit up.
    """

    fixed: Array
    free: list[int]
    sizes: Array  # the number of terms in each subset
    logs: Array  # of each subset's evidence times its prior probability

    def subsets(self, index: Array) -> Array:
        """Return the subsets at these indices, as rows of booleans."""
        subsets = np.tile(self.fixed, (len(index), 1))
        subsets[:, self.free] = index[:, None] >> np.arange(len(self.free)) & 1
        return subsets


class _Stack(NamedTuple):
    """The least-squares state of every subset of the terms that have been decided so far."""

    triangles: Array  # (rows, columns, subsets), of what each subset leaves of the later columns
    ranks: Array
    sizes: Array


def every_subset(
    least_squares: SubsetLeastSquares, marginal: Marginal, log_prior: Array
) -> Iterator[SubsetBlock]:
    """Yield every subset with its log posterior weight, in blocks that fit in cache.

    `log_prior` is the log prior probability of one subset of each size.
    """
    terms, ends = len(least_squares.widths), np.cumsum(least_squares.widths)

    def descend(stack: _Stack, term: int, fixed: Array, free: list[int]) -> Iterator[SubsetBlock]:
        """Decide the terms from `term` on: both ways at once while that fits, else in turn."""
        if term == terms:
            logs = marginal(stack.ranks, stack.triangles[0, 0] ** 2) + log_prior.take(stack.sizes)
            yield SubsetBlock(fixed, free, stack.sizes, logs)
            return
        without, within = _both_ways(
            stack, least_squares.least[ends[term] - least_squares.widths[term] : ends[term]]
        )
        if 2 * without.triangles.size <= _NUMBERS_PER_STACK:
            both = (np.concatenate(pair, axis=-1) for pair in zip(without, within, strict=True))
            yield from descend(_Stack(*both), term + 1, fixed, [*free, term])
        else:
            yield from descend(without, term + 1, fixed, free)
            yield from descend(within, term + 1, fixed | (np.arange(terms) == term), free)

    none = np.zeros(1, dtype=np.intp)
    return descend(
        _Stack(least_squares.triangle[..., None], none, none), 0, np.zeros(terms, bool), []
    )


def by_enumeration(blocks: Callable[[], Iterable[SubsetBlock]], error: float = 0.0) -> SubsetSum:
    """Sum over the subsets that `blocks` yields, whose evidences have this `error`.

    `blocks` is called again for posterior draws, so that the subsets are never all in memory.
    """
    totals = []
    by_term = by_size = np.array(-np.inf)
    best, best_logs = list[Array](), np.empty(0)
    for block in blocks():
        top = max(block.logs.max(), -1e300)
        weights = np.exp(np.maximum(block.logs - top, -_DEPTH))
        totals.append(top + np.log(weights.sum()))
        sizes = np.bincount(block.sizes, weights, len(block.fixed) + 1)
        by_size = np.logaddexp(by_size, top + np.log(sizes))
        by_term = np.logaddexp(by_term, top + _out_and_in(block, weights, top))

        to_beat = best_logs[-1] if len(best_logs) == BEST_SUBSETS else -np.inf
        if top > to_beat:
            index = np.flatnonzero(block.logs > to_beat)
            index = index[_highest(block.logs[index])]
            best = [*best, *block.subsets(index)]
            best_logs = np.append(best_logs, block.logs[index])
            order = _highest(best_logs)
            best, best_logs = [best[place] for place in order], best_logs[order]
    total = float(log_sum_exp(np.array(totals)))

    def draw(count: int, random: Random) -> tuple[Array, Array]:
        chosen = resample(normalised(np.array(totals)), count, random)
        subsets = np.empty((count, by_term.shape[1]), dtype=bool)
        for number, block in zip(range(chosen.max() + 1), blocks(), strict=False):
            if wanted := int(np.sum(chosen == number)):
                index = resample(normalised(block.logs), wanted, random)
                subsets[chosen == number] = block.subsets(index)
        return subsets, np.empty((count, 0))

    inclusion = Inclusion(
        by_term[1] - by_term[0],
        np.zeros(by_term.shape[1]),
        np.exp(by_size - total),
        np.array(best),
        np.exp(best_logs - total),
    )
    return SubsetSum(total, error, inclusion, draw)


def _highest(logs: Array) -> Array:
    """Return the indices of the best subsets, in order."""
    index = np.argpartition(-logs, min(BEST_SUBSETS, len(logs) - 1))[:BEST_SUBSETS]
    return index[np.argsort(-logs[index], kind="stable")]


def _out_and_in(block: SubsetBlock, weights: Array, top: float) -> Array:
    """Return ln of the total weight without each term and with it, as (2, terms).

    `weights` are exp(block.logs - top).
    """
    sums = np.empty((2, len(block.fixed)))
    halves = []
    for _ in block.free:
        pair = weights.reshape(2, -1)
        halves.append(pair.sum(1))
        weights = pair[0] + pair[1]
    sums[:] = weights * [~block.fixed, block.fixed]
    sums[:, block.free[::-1]] = np.reshape(halves, (-1, 2)).T
    logs = np.log(sums)
    # A term that the data demand can leave every subset without it below the least weight.
    for side, bit in np.argwhere(logs[:, block.free] < 30 - _DEPTH):
        on_side = block.logs.reshape(-1, 2, 1 << bit)[:, side].ravel()
        logs[side, block.free[bit]] = log_sum_exp(on_side[None])[0] - top
    return logs


def _both_ways(stack: _Stack, least: Array) -> tuple[_Stack, _Stack]:
    """Return the stack without the next term, and with it.

    `least` is the length that each of the term's columns must add to count towards the rank.
    """
    without = within = stack.triangles
    ranks = stack.ranks
    for length in least:
        without = _without_first(without)
        is_new = np.abs(within[0, 0]) > length
        if is_new.all():
            within = within[1:, 1:]
        else:
            within = np.where(is_new, within[1:, 1:], _without_first(within))
        ranks = ranks + is_new
    return stack._replace(triangles=without), _Stack(within, ranks, stack.sizes + 1)


def _without_first(triangles: Array) -> Array:
    """Return the triangles of all but the first column, by Givens rotations of adjacent rows."""
    size = len(triangles) - 1
    result = np.zeros((size, size, triangles.shape[-1]))
    upper = triangles[0, 1:]
    for index in range(size):
        lower = triangles[index + 1, index + 1 :]
        length = np.sqrt(upper[0] ** 2 + lower[0] ** 2, out=result[index, index])
        if index < size - 1:
            is_zero = length == 0
            scale = 1 / (length + is_zero)
            cosine, sine = (upper[0] + is_zero) * scale, lower[0] * scale
            np.add(cosine * upper[1:], sine * lower[1:], out=result[index, index + 1 :])
            upper = cosine * lower[1:] - sine * upper[1:]
    return result
