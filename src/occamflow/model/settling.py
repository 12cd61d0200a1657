"""Working out the parts of a resolved formula that the data fix, and refusing misplaced terms."""

import math

import numpy as np

from occamflow.errors import StudyError, listing, suggestion
from occamflow.model.expression import (
    OPTIONAL,
    Call,
    Column,
    Expression,
    Label,
    Matrix,
    NoiseTerm,
    Number,
    calls_in,
    columns_in,
    rewrite,
    show,
)
from occamflow.model.parser import plain_text
from occamflow.model.program import Data, evaluate
from occamflow.model.vocabulary import (
    BASIS_TERMS,
    FUNCTIONS,
    OPERATORS,
    SUMMARIES,
)

_ONLY_IN_A_COVARIANCE = "can only stand in the C of multinormal(mean, C)."


_ONLY_IN_A_PROCESS = "is a kernel. Add it to a normal mean as gp(t, kernel), where t is a column."


_PLACES = {
    "diagonal": _ONLY_IN_A_COVARIANCE,
    "gp": "can only be added, with any factor, to the mean of a plain normal, lognormal or "
    "multinormal likelihood, since only there can it be integrated out. For counts, try a "
    "transformed column, as in sqrt(y) ~ normal(...).",
}


def settle(formula: Expression, data: Data, *others: Data) -> Expression:
    """Return a resolved formula with its summaries, labels and plain arithmetic worked out.

    Each summary, such as max(x), is taken over the first of the data sets that holds its columns.
    Text that is compared with a column becomes the number that codes it there.
    """

    def holding(node: Call) -> Data:
        for candidate in (data, *others):
            if candidate.columns.keys() >= set(columns_in(node)):
                return candidate
        raise StudyError(f"the columns of {show(node)} share no rows. Take them from one table.")

    def fold(node: Expression) -> Expression:
        """Work out one node, whose arguments have been worked out already."""
        if not isinstance(node, Call):
            return node
        name = node.function
        match sorted(node.arguments, key=lambda part: isinstance(part, Label)):
            case [Column() as column, Label(text)] if name in ("==", "!="):
                return Call(name, (column, Number(_code(text, column.name, holding(node)))))
        if name in SUMMARIES and name not in data.functions:
            if (holder := holding(node)).rows == 0:
                raise StudyError(f"{show(node)} needs at least one row of data.")
            require_plain(node.arguments[0])
            values = np.broadcast_to(evaluate(node.arguments[0], holder), holder.rows)
            with np.errstate(all="ignore"):
                value = float(SUMMARIES[name](values))
            if not math.isfinite(value):
                raise StudyError(f"{show(node)} is not a finite number on these data.")
            return Number(value)
        is_built_in = name in OPERATORS or name in FUNCTIONS or name in data.functions
        if is_built_in and all(isinstance(argument, Number) for argument in node.arguments):
            result = evaluate(node, data)
            # An infinity that was written, as in -inf, is a number. One that arises, as in 1 / 0,
            # stays a formula, so that a check can name it.
            is_written = Number(math.inf) in node.arguments or Number(-math.inf) in node.arguments
            if result.ndim == 0 and (np.isfinite(result) or (is_written and np.isinf(result))):
                return Number(float(result))
        return node

    return rewrite(formula, fold)


def _code(text: str, column: str, data: Data) -> float:
    """Return the number that stands for this text in the column."""
    if column not in data.levels:
        try:
            return float({"true": 1, "false": 0}.get(text.lower(), text))
        except ValueError:
            raise StudyError(f"'{column}' holds numbers, so it never equals \"{text}\".") from None
    labels = [plain_text(label) for label in data.levels[column].tolist()]
    if text.strip() not in labels:
        raise StudyError(
            f"'{column}' is never \"{text}\".{suggestion(text, labels)} It holds {listing(labels)}."
        )
    return float(labels.index(text.strip()))


def require_plain(formula: Expression) -> None:
    """Refuse the parts that have a meaning only in certain places of a likelihood.

    Those are text, matrices, basis terms, Gaussian processes and repeat(). Call this on what is
    left of a formula once they have been taken from the places where they may stand.
    """

    def check(node: Expression) -> Expression:
        if isinstance(node, Label):
            raise StudyError(
                f"the text {show(node)} can only be compared with a column, as in "
                f"state == {show(node)}. Write a name without quotes."
            )
        if isinstance(node, Matrix):
            raise StudyError(f"the matrix '{node.name}' {_ONLY_IN_A_COVARIANCE}")
        if isinstance(node, Call) and any(
            isinstance(part, Call) and part.function == OPTIONAL for part in node.arguments
        ):  # the basis that subsets() has become
            raise StudyError(
                "give subsets() a prior for its coefficients, as in subsets(x1, x2, "
                "prior=normal(0, 1)). Without one, it can only be added, with no factor, to the "
                "mean of a normal, lognormal or multinormal likelihood."
            )
        if isinstance(node, Call) and node.function in BASIS_TERMS:
            raise StudyError(
                f"{node.function}() can only be added to the mean of a normal or multinormal "
                "likelihood. Move any factor inside basis(...). Anywhere else in a likelihood, "
                "give basis() a prior, as in basis(x1, x2, prior=normal(0, 1))."
            )
        if isinstance(node, Call) and node.function == "repeat":
            raise StudyError("repeat() can only stand in a likelihood, outside any summary.")
        return node

    for node in calls_in(formula):  # outermost first, since a misplaced gp holds a kernel
        if isinstance(node.function, NoiseTerm):
            raise StudyError(f"{node.function}() {_PLACES.get(node.function, _ONLY_IN_A_PROCESS)}")
    rewrite(formula, check)
