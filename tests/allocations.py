"""The evidence of a mixture of normals, by a method that shares nothing with occamflow's.

It sums over the ways to allot rows to components, one row at a time, and thins them without bias
(Fearnhead and Clifford 2003). Given an allotment, the flat Dirichlet weights and the normal centres
are integrated by formula and each width on a grid, so there are no modes to find.
"""

import numpy as np
from scipy import special


def log_evidence(y, components, centre, widths, log_weights, random, most=20_000):
    """`centre` is the prior's mean and sd. `widths` are the nodes of the prior on each width."""
    mean, sd = centre
    variances = np.square(widths)

    def log_marginal(count, total, squares):
        n = np.arange(len(y) + 1)[:, None]
        inflated = variances + n * sd**2
        constant = log_weights - 0.5 * (n * np.log(2 * np.pi * variances))
        constant -= 0.5 * np.log(inflated / variances)
        count = count.astype(int)
        misfit = squares[:, None] - total[:, None] ** 2 * (sd**2 / inflated)[count]
        logs = constant[count] - 0.5 * misfit / variances
        top = logs.max(1)
        return top + np.log(np.exp(logs - top[:, None]).sum(1))

    # For each allotment and component: its count, sum, sum of squares and log marginal.
    state, weights, total = np.zeros((1, components, 4)), np.ones(1), 0.0
    for seen, value in enumerate(_spread(y) - mean):
        # Empty components are alike, so the first stands for them all.
        used = (state[..., 0] > 0).sum(1)
        parent, place = np.nonzero(np.arange(components) <= used[:, None])
        old = state[parent, place]
        new = old + np.array([1, value, value**2, 0])
        new[:, 3] = log_marginal(*new.T[:3])
        choices = np.where(old[:, 0] > 0, new[:, 0], components - used[parent])
        weights = weights[parent] * choices / (seen + components) * np.exp(new[:, 3] - old[:, 3])
        total += np.log(weights.sum())
        kept, weights = _thinned(weights / weights.sum(), most, random)
        state = state[parent[kept]]
        state[np.arange(len(kept)), place[kept]] = new[kept]
    return total


def _spread(y):
    """In an order of which every beginning covers the range, so that late rows bring no news."""
    return np.sort(y)[np.argsort(np.arange(len(y)) * 0.6180339887 % 1)]


def _thinned(weights, most, random):
    """Those above a threshold stay, and the others are drawn systematically and raised to it."""
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    threshold = 1 / most
    for _ in range(20):
        is_large = weights > threshold
        threshold = max(weights[~is_large].sum() / max(most - is_large.sum(), 1), 1e-300)
    reached = np.floor(np.cumsum(np.minimum(weights / threshold, 1)) + random.random())
    kept = np.flatnonzero(np.diff(reached, prepend=0))
    return kept, np.maximum(weights[kept], threshold)


def loguniform_nodes(low, high, count=96):
    nodes, weights = special.roots_sh_legendre(count)
    return low * (high / low) ** nodes, np.log(weights)
