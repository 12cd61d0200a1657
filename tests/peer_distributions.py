"""Distributions that scipy.stats lacks, or has in another form, built from its own."""

import numpy as np
from scipy import stats


class _SplitNormal(stats.rv_continuous):
    def _pdf(self, x, below, above):
        return 2 / (below + above) * stats.norm.pdf(x / np.where(x < 0, below, above))

    def _cdf(self, x, below, above):
        lower = below * stats.halfnorm.sf(-x / below) + above * stats.halfnorm.cdf(x / above)
        return lower / (below + above)

    def _ppf(self, q, below, above):
        total = below + above
        lower, upper = stats.halfnorm.isf([q * total / below, (1 - q) * total / above])
        return np.where(q < below / total, -below * lower, above * upper)


class _OneTurn(stats.rv_continuous):
    def _pdf(self, x, concentration):
        return stats.vonmises.pdf(x, concentration)

    def _cdf(self, x, concentration):
        return stats.vonmises.cdf(x, concentration)

    def _ppf(self, q, concentration):
        low, high = np.full((2, *q.shape), [[-np.pi], [np.pi]])
        for _ in range(45):
            middle = (low + high) / 2
            is_short = self._cdf(middle, concentration) < q
            low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        return middle


def split_normal(mode, below, above):
    return _SplitNormal()(below, above, loc=mode)


def von_mises(centre, concentration):
    return _OneTurn(a=-np.pi, b=np.pi)(concentration, loc=centre)
