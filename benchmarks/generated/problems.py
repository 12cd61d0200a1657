"""What a generated problem is, and the random choices that all kinds make."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

USER_FUNCTIONS = Path(__file__).with_name("user_functions.py")


class Answer(NamedTuple):
    log_evidence: float
    uncertainty: float


@dataclass(frozen=True)
class Problem:
    """One model and its data. A kind is a function from a random generator to all but `kind`.

    `answer(fineness)` computes ln Z. A fineness of 2 halves the step of every grid, as a check.
    """

    kind: str
    likelihood: str
    priors: dict
    data: dict
    answer: Callable[..., Answer]

    @property
    def study(self):
        """The study, without its data. Its one model is named `m`."""
        priors = {name: str(prior) for name, prior in self.priors.items()}
        study = {"models": {"m": {"likelihood": self.likelihood, "priors": priors}}}
        if "user_" in self.likelihood:
            study["functions"] = str(USER_FUNCTIONS)
        return study


def pick(random, *options):
    return options[random.integers(len(options))]


def between(random, low, high):
    """A number of three digits, uniform in its logarithm."""
    return float(f"{np.exp(random.uniform(np.log(low), np.log(high))):.3g}")


def time_origin(random):
    """Zero, a calendar year, a modified Julian date or a Julian date."""
    return pick(random, 0, 0, 2000, 59000, 59000, 2459000)


def with_gain(shape, gain):
    """The shape, scaled so that fitting it gains about `gain` nats under noise of 1."""
    return shape * np.sqrt(2 * gain / np.sum((shape - shape.mean()) ** 2))


def decoy_signal(random, broad, narrow):
    """The two shapes added, in units of the noise, with the narrow one worth more."""
    gain = random.uniform(12, 60)
    return with_gain(broad, gain) + with_gain(narrow, gain + random.uniform(12, 50))


def total(terms):
    """A sum as a formula, bracketed in tens to stay within the limit on a formula's depth."""
    terms = list(terms)
    if len(terms) <= 10:
        return " + ".join(terms)
    return " + ".join(f"({total(terms[start : start + 10])})" for start in range(0, len(terms), 10))
