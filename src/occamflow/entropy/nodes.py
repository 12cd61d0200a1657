"""Expectations over one row's distribution, where no formula gives them."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import betainc, gammainccinv, ndtr

from occamflow.arrays import Array, slices
from occamflow.entropy.closed_forms import MOMENTS
from occamflow.model.distribution import log_density
from occamflow.model.families import Family
from occamflow.model.families.mixture import Mixture

_REACH = 7.0  # in sds
_OVERDISPERSED = ("negative_binomial", "beta_binomial")
_NUMBERS_AT_ONCE = 2**16


def expected(
    function: Callable[[Array], Array], family: Family, arguments: Sequence[Array], nodes: int
) -> Array:
    """Return the mean of `function` under each row's distribution, by the trapezoid rule.

    The nodes are evenly spaced in normal scores, or in counts for a discrete family. On both the
    rule converges faster than any power of their number, and on few counts it is the exact sum.
    """
    if isinstance(family, Mixture):
        parts = [
            (share, expected(function, component, its_arguments, nodes))
            for share, component, its_arguments in family.split(arguments)
        ]
        weighted = sum(np.where(share > 0, share * mean, 0) for share, mean in parts)
        return np.divide(weighted, sum(share for share, _ in parts))
    if family.is_discrete:
        low, high = window(family, arguments)
        nodes = int(min(nodes, np.max(high - low + 1, initial=1, where=high >= low)))
        edge = _cell_edges(family, high - low + 1, nodes)
    total: Array | float = 0.0
    weight: Array | float = 0.0
    first = function(np.zeros(np.broadcast_shapes((1, 1, 1), *map(np.shape, arguments))))
    for block in slices(nodes, _NUMBERS_AT_ONCE // first.size):
        place = np.arange(block.start, block.stop)[:, None, None]
        if family.is_discrete:
            stride = edge(place + 1) - edge(place)
            x = low + edge(place) + (stride - 1) // 2
            weights = stride * np.exp(log_density(family, x, arguments))
        else:
            scores = score_nodes(nodes)[place]
            x, weights = family.from_score(scores, arguments), np.exp(-0.5 * scores**2)
        total = total + np.where(weights > 0, weights * function(x), 0).sum(0)
        weight = weight + weights.sum(0)
    return np.divide(total, weight)


def _cell_edges(family: Family, counts: Array, nodes: int) -> Callable[[Array], Array]:
    """Return a function that gives how many counts come before the cell of each node."""
    if family.name not in _OVERDISPERSED:
        return lambda place: place * np.ceil(counts / nodes)
    # These can pile up at an end, so there the cells hold one count each. All hold an odd number.
    pairs = np.ceil(np.maximum(counts - nodes, 0) / 2)
    has_top = family.name == "beta_binomial"
    return lambda place: (
        place + 2 * np.round(pairs * betainc(4, 4 if has_top else 1, place / nodes))
    )


def score_nodes(count: int) -> Array:
    """Return evenly spaced normal scores that reach far enough out for any tail."""
    return _REACH * ((2 * np.arange(count) + 1) / count - 1)


def window(family: Family, arguments: Sequence[Array]) -> tuple[Array, Array]:
    """Return the lowest and highest counts, between which lies nearly all the probability."""
    low, high = map(np.asarray, family.support(arguments))
    if family.name == "negative_binomial":  # its tail is exponential, and far longer than its sd
        mean, shape = arguments
        most = mean / shape * gammainccinv(shape, ndtr(-_REACH))
        return low, np.ceil(most + _REACH * np.sqrt(most) + 10)
    if family.name not in MOMENTS or family.name in _OVERDISPERSED:
        return low, high
    mean, variance = MOMENTS[family.name](*arguments)
    reach = _REACH * np.sqrt(variance) + 10
    return np.maximum(np.floor(mean - reach), low), np.minimum(np.ceil(mean + reach), high)
