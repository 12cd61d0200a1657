"""Counts that scatter more than a Poisson or a binomial allows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.families.base import Arguments, smaller_tail
from occamflow.model.families.continuous import WIDER_BETA, Beta
from occamflow.model.families.discrete import Discrete, Poisson
from occamflow.model.special import log_rising, trigamma

_POISSON, _BETA = Poisson(), Beta()
_VANISHING = 700.0  # minus the logarithm of a tail that no float can tell from nothing
_MOST_SUMMED = 4096  # trials, beyond which an integral is quicker than the sum
_SCORES = np.linspace(-9, 9, 55)


class NegativeBinomial(Discrete):
    """A Poisson whose mean has a gamma distribution. The variance is mean + mean**2 / shape."""

    name = "negative_binomial"
    arguments = ("mean", "shape")
    log_density = (
        "log_rising(shape, x) - log_gamma(x + 1) - shape * log1p(mean / shape)"
        " + x * log((mean + (x == 0)) / (mean + shape))"
    )
    requires = "mean >= 0 and shape > 0"
    centre = "mean"
    wider = ("mean * x", "shape")
    concave_links = (("mean", "exp"),)
    quantile_cost = 10_000.0

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        mean, shape = arguments
        # Chernoff's bounds on the gamma distribution.
        spread = np.sqrt(2 * _VANISHING / shape)
        least, most = mean * np.maximum(1 - spread, 0), mean * (1 + spread + _VANISHING / shape)
        return _POISSON.support([least])[0], _POISSON.support([most])[1]

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        mean, shape = arguments
        # The smaller of the two shares is the one that keeps its digits.
        is_narrow, count = mean < shape, np.floor(x) + 1
        first, second = _BETA.tails(
            np.minimum(mean, shape) / (mean + shape),
            [np.where(is_narrow, count, shape), np.where(is_narrow, shape, count)],
        )
        below, above = np.where(is_narrow, second, first), np.where(is_narrow, first, second)
        is_outside = (x < 0) | (x == np.inf)
        return np.where(is_outside, x > 0, below), np.where(is_outside, x < 0, above)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        mean, shape = arguments
        share = mean / (mean + shape)
        # The information on the shape has no closed form. This is exact for many or few counts.
        of_few = 0.5 / (shape * (shape + 1))
        of_many = np.where(shape < 1e6, trigamma(shape) - 1 / shape, of_few)
        return [
            steps[0] / np.sqrt(mean + mean**2 / shape + np.finfo(float).tiny),
            steps[1] * share * np.sqrt(share * of_many + (1 - share) * of_few),
        ]


class BetaBinomial(Discrete):
    """A binomial whose probability has a beta distribution."""

    name = "beta_binomial"
    arguments = ("n", "a", "b")
    log_density = (
        "log_rising(a, x) + log_rising(b, maximum(n - x, 0)) - log_rising(a + b, n)"
        " - log1p(n) - log_beta(x + 1, maximum(n - x, 0) + 1) + log(x <= n)"
    )
    requires = "n >= 0 and n == floor(n) and a > 0 and b > 0"
    centre = "n * a / (a + b)"
    wider = ("n", WIDER_BETA.format("a"), WIDER_BETA.format("b"))

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, arguments[0]

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        n, a, b = arguments
        if np.any(n > _MOST_SUMMED):
            return super().from_score(score, arguments)
        # In the upper tail, the failures are counted.
        is_upper, tail = score > 0, smaller_tail(score)
        total: Any = 0.0
        count: Any = 0.0
        shapes: Arguments = np.where(is_upper, b, a), np.where(is_upper, a, b)
        for mass in _masses(n, *shapes):
            total = total + mass
            count = count + (total < tail)
        return np.where(is_upper, n - count, count)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        n, a, b = arguments
        below: Any = 0.0
        above: Any = 0.0
        if np.any(n > _MOST_SUMMED):
            below, above = _integrated_tails(np.floor(x), n, a, b)
        else:
            for count, mass in enumerate(_masses(n, a, b)):
                below, above = below + mass * (count <= x), above + mass * (count > x)
        is_outside, total = (x < 0) | (x >= n), below + above
        below, above = below / total, above / total
        return np.where(is_outside, x >= n, below), np.where(is_outside, x < 0, above)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        n, a, b = arguments
        # There is no closed form. This is what the mean and the variance tell.
        size, others = a + b, np.maximum(n - 1, 0)
        inflation = (size + n) / (size + 1)
        return [
            np.sqrt(n / (a * b * inflation)) * (b * steps[1] - a * steps[2]) / size,
            others / ((size + n) * (size + 1) * np.sqrt(2)) * (steps[1] + steps[2]),
        ]


def _masses(n: Array, a: Array, b: Array) -> Iterator[Array]:
    """Yield the beta-binomial probabilities of 0, 1, ... up to the largest n."""
    log_mass = log_rising(b, n) - log_rising(a + b, n)
    for count in range(int(np.max(n, initial=0, where=n >= 0)) + 1):
        yield np.where(count <= n, np.exp(log_mass), 0.0)
        left = np.maximum(n - count, 1)
        ratio = left * (count + a) / ((count + 1) * (left - 1 + b))
        log_mass = log_mass + np.log(np.where(count < n, ratio, 1.0))


def _integrated_tails(x: Array, n: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Return the beta-binomial's tails by quadrature, for many trials.

    At most x succeed if the probability is below the next of n ordered uniform numbers. Both have
    beta distributions. The integral is over the narrower, where the tails of the other are smooth.
    """
    shapes, ordered = (a, b), (np.maximum(x + 1, 1), np.maximum(n - x, 1))
    is_narrow = trigamma(a) + trigamma(b) < trigamma(ordered[0]) + trigamma(ordered[1])
    narrow = [np.where(is_narrow, *pair) for pair in zip(shapes, ordered, strict=True)]
    wide = [np.where(is_narrow, *pair) for pair in zip(ordered, shapes, strict=True)]
    weights = special.softmax(-0.5 * _SCORES**2)
    lower, upper = sum(
        weight * np.array(_BETA.tails(_BETA.from_score(score, narrow), wide))
        for score, weight in zip(_SCORES, weights, strict=True)
    )  # type: ignore[misc]
    return np.where(is_narrow, upper, lower), np.where(is_narrow, lower, upper)
