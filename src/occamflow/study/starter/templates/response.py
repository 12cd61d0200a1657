"""What kind of value the observed column holds, and so how it scatters about a curve."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from occamflow.errors import StudyError
from occamflow.study.starter.chooser import Chooser
from occamflow.study.starter.outline import Commented, has_label
from occamflow.study.starter.table_profile import ColumnProfile
from occamflow.study.tables.table import name_for

_COUNTS = re.compile(r"(.+_)?(counts?|cts|events|photons|hits|decays)|n", re.IGNORECASE)


class ResponseKind(Enum):
    """What the observed column holds."""

    MEASURED = auto()
    COUNT = auto()
    CHANCE = auto()  # yes or no, or successes among trials


@dataclass(frozen=True)
class Response:
    """How the observed column scatters about a curve, and any definition that this needs."""

    kind: ResponseKind
    statement: str  # with {} for the curve
    reason: str
    define: dict[str, str] = field(default_factory=dict)

    def likelihood(self, curve: str) -> str:
        """Return the statement with this curve in it."""
        return self.statement.format(curve)

    def explained(self, curve: str) -> Commented:
        """Return the statement with this curve in it, and the reason as its comment."""
        return Commented(self.likelihood(curve), self.reason)


def measured(chooser: Chooser, y: ColumnProfile) -> Response:
    """Return normal scatter, with y's error bars if it has any."""
    if error := chooser.error_bars(y):
        return _with_error_bars(y, error)
    reason = "The noise is unknown. Error bars would go last, as in normal(..., errors)."
    return Response(ResponseKind.MEASURED, f"{y.name} ~ normal({{}})", reason)


def measured_or_counted(chooser: Chooser, y: ColumnProfile) -> Response:
    """Return Poisson scatter if y's name and values suggest raw counts, and else normal."""
    are_whole = (y.known % 1 == 0).all() and y.known.min() >= 0 < y.known.max()
    if error := chooser.error_bars(y):
        return _with_error_bars(y, error)
    if not (are_whole and _COUNTS.fullmatch(y.name)):
        return measured(chooser, y)
    reason = f"{y.name} is taken to hold raw counts. If it was scaled, write normal(...)."
    return Response(ResponseKind.COUNT, f"{y.name} ~ poisson({{}})", reason)


def measured_or_chance(chooser: Chooser, y: ColumnProfile) -> Response:
    """Return binomial or Bernoulli scatter if y records successes, and else normal.

    `y` may be text with two labels.
    """
    if trials := chooser.optional("trials"):
        is_wrong = (y.values % 1 > 0) | (y.values < 0) | (y.values > trials.values)
        if y.is_text or is_wrong.any():
            raise StudyError(
                f"with --trials, '{y.title}' must count successes, from 0 to '{trials.title}'."
            )
        reason = f"{y.name} counts the successes in {trials.name} trials."
        return Response(ResponseKind.CHANCE, f"{y.name} ~ binomial({trials.name}, {{}})", reason)
    if y.is_text:
        if len(y.distinct) != 2:
            fault = y.fault or f"the column '{y.title}' must hold numbers, or just two labels."
            raise StudyError(f"--y: {fault}")
        wish = name_for(f"is_{y.label(y.distinct[1])}", ())
        outcome = chooser.free(
            wish if wish.startswith("is_") and wish.isidentifier() else "outcome"
        )
        reason = f"Each row is a yes or a no, and the curve is the probability of {outcome}."
        define = {outcome: has_label(y, y.distinct[1])}
        return Response(ResponseKind.CHANCE, f"{outcome} ~ bernoulli({{}})", reason, define)
    if np.array_equal(y.distinct, [0, 1]) and not chooser.count("error"):
        reason = "Each row is a yes or a no, and the curve is the probability of a 1."
        return Response(ResponseKind.CHANCE, f"{y.name} ~ bernoulli({{}})", reason)
    return measured(chooser, y)


def _with_error_bars(y: ColumnProfile, error: ColumnProfile) -> Response:
    statement = f"{y.name} ~ normal({{}}, {error.name})"
    return Response(ResponseKind.MEASURED, statement, f"{error.name} is taken to be the error bar.")
