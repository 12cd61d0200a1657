"""Distributions of whole numbers."""

from typing import Any

import numpy as np
from scipy import special

from occamflow.arrays import Array
from occamflow.model.families.base import Arguments, Family, smaller_tail, tail_and_complement
from occamflow.model.families.continuous import BETWEEN_LIMITS, BEYOND_LIMITS

_TINY = 1e-300


class Discrete(Family):
    """A family of whole numbers, whose `log_density` is a log probability."""

    is_discrete = True
    quantile_cost = 2000.0
    domain = "x >= 0 and x == floor(x)"

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        """Find the quantile by bisection, on whichever tail is smaller."""
        low, high, score = np.broadcast_arrays(*self.support(arguments), score)
        tail = smaller_tail(score)
        widest = np.max(high - low, initial=0, where=np.isfinite(high - low))
        for _ in range(int(widest).bit_length()):
            middle = np.floor((low + high) / 2)
            below, above = self.tails(middle, arguments)
            is_enough = np.where(score < 0, below >= tail, above <= tail)
            low, high = np.where(is_enough, low, middle + 1), np.where(is_enough, middle, high)
        return high.astype(float)


class Poisson(Discrete):
    name = "poisson"
    arguments = ("mean",)
    # Measured from x, so that large counts lose no digits. Adding (x == 0) makes 0 * log(0) zero.
    log_density = (
        "x * log((mean + (x == 0)) * (1 / maximum(x, 1))) - (mean - x)"
        " + where(x < 1e4, x * log(maximum(x, 1)) - x - log_gamma(x + 1),"
        " -0.5 * log(2 * pi * maximum(x, 1)) - 1 / (12 * maximum(x, 1)))"
    )
    requires = "mean >= 0"
    centre = "mean"
    wider = ("mean * x",)
    concave_links = (("mean", ""), ("mean", "exp"))

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        mean = arguments[0]
        reach = 38 * np.sqrt(mean)
        return np.maximum(np.floor(mean - reach), 0), np.ceil(mean + reach + 200)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        above, below = tail_and_complement(special.pdtrc, special.pdtr, x, *arguments)
        is_outside = (x < 0) | (x == np.inf)
        return np.where(is_outside, x > 0, below), np.where(is_outside, x < 0, above)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [steps[0] / np.sqrt(arguments[0] + _TINY)]


class Binomial(Discrete):
    """The number of successes in n trials that each succeed with probability p."""

    name = "binomial"
    arguments = ("n", "p")
    log_density = (
        "x * log(p + (x == 0)) + (n - x) * log1p(-p * (x < n))"
        " - log1p(n) - log_beta(x + 1, maximum(n - x, 0) + 1) + log(x <= n)"
    )
    requires = "n >= 0 and n == floor(n) and 0 <= p <= 1"
    centre = "n * p"
    concave_links = (("p", ""), ("p", "logistic"))

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, arguments[0]

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        (n, p), x = arguments, np.floor(x)
        inside = (x >= 0) & (x < n)
        above, below = tail_and_complement(special.betainc, special.betaincc, x + 1, n - x, p)
        return np.where(inside, below, x >= n), np.where(inside, above, x < 0)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        n, p = arguments
        return [steps[1] * np.sqrt(n / (p * (1 - p) + _TINY))]


class Bernoulli(Binomial):
    """The value 1 with probability p, and otherwise 0."""

    name = "bernoulli"
    arguments = ("p",)  # type: ignore[assignment]
    log_density = "log(1 - x + (2 * x - 1) * p)"
    requires = "0 <= p <= 1"
    centre = "p"
    domain = "x == 0 or x == 1"

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, 1.0

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        return 1.0 * (score > -special.ndtri(arguments[0]))

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        return super().tails(x, [1.0, *arguments])

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return super().fisher_steps([1.0, *arguments], [0.0, *steps])


class DiscreteUniform(Discrete):
    """Equal probability for each whole number from `low` to `high`, with both ends."""

    name = "discrete_uniform"
    arguments = ("low", "high")
    log_density = f"{BETWEEN_LIMITS} - log(high - low + 1)"
    requires = "low <= high and low == floor(low) and high == floor(high)"
    centre = "(low + high) / 2"
    wider = (
        "low - ceil((x - 1) / 2 * (high - low + 1))",
        "high + ceil((x - 1) / 2 * (high - low + 1))",
    )
    domain = "x == floor(x)"
    trespass = BEYOND_LIMITS
    quantile_cost = 30.0
    has_chosen_edges = True

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return arguments[0], arguments[1]

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        low, high = arguments
        return np.minimum(low + np.floor((high - low + 1) * special.ndtr(score)), high)

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        low, high = arguments
        x, count = np.floor(x), high - low + 1
        return np.clip((x - low + 1) / count, 0, 1), np.clip((high - x) / count, 0, 1)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [step / (arguments[1] - arguments[0] + 1) for step in steps]


class Point(Discrete):
    """One whole number for certain, such as the extra zeros in a mixture of counts."""

    name = "point"
    arguments = ("value",)
    log_density = "log(x == value)"
    requires = "value == floor(value)"
    centre = "value"
    domain = "x == floor(x)"
    quantile_cost = 5.0

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return arguments[0], arguments[0]

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        return 1.0 * (x >= arguments[0]), 1.0 * (x < arguments[0])

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return [steps[0]]  # neighbouring values are one unit apart, and wholly distinct


class Categorical(Discrete):
    """The values 0, 1, ..., with probabilities in proportion to the arguments."""

    name = "categorical"

    def __init__(self, count: int = 2) -> None:
        self.arguments = tuple(f"p{value}" for value in range(count))
        total = " + ".join(self.arguments)
        chosen = " + ".join(f"(x == {value}) * p{value}" for value in range(count))
        weighted = " + ".join(f"{value} * p{value}" for value in range(count))
        self.log_density = f"log({chosen}) - log({total})"
        self.requires = " and ".join([*(f"{p} >= 0" for p in self.arguments), f"{total} > 0"])
        self.centre = f"({weighted}) / ({total})"

    def for_count(self, count: int) -> Family:
        return Categorical(max(count, 1))

    def support(self, arguments: Arguments) -> tuple[Any, Any]:
        return 0.0, len(arguments) - 1.0

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        below: Any = sum(p * (value <= x) for value, p in enumerate(arguments))
        above = sum(p * (value > x) for value, p in enumerate(arguments))
        return below / (below + above), above / (below + above)

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        total, total_step = sum(arguments), sum(steps)
        return [
            (step - p * total_step / total) / np.sqrt(p * total + _TINY)
            for p, step in zip(arguments, steps, strict=True)
        ]
