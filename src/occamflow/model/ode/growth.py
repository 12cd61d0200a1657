"""States that change in proportion to themselves, which are best solved for their logarithms.

A population can fall by any number of decades and recover. Solved as it stands, it would be lost
in the solver's error, and might come back early, or negative. Its logarithm keeps every digit, and
takes far fewer steps through a long decay.
"""

from occamflow.model.expression import (
    ONE,
    ZERO,
    Call,
    Expression,
    Name,
    Number,
    add,
    call,
    multiply,
)


def relative_rate(rate: Expression, state: Name) -> Expression | None:
    """The rate over the state, if the state is a factor of each of its terms."""
    if rate in (state, ZERO):
        return ONE if rate == state else ZERO
    match rate:
        case Call("+" | "negative" | "where" as function, arguments):
            kept = arguments[: function == "where"]
            parts = [relative_rate(own, state) for own in arguments[len(kept) :]]
            if len(found := [own for own in parts if own]) == len(parts):
                return add(*found) if function == "+" else call(function, *kept, *found)
        case Call("*", (left, right)):
            if part := relative_rate(left, state):
                return multiply(part, right)
            if part := relative_rate(right, state):
                return multiply(left, part)
        case Call("/", (numerator, denominator)):
            if part := relative_rate(numerator, state):
                return call("/", part, denominator)
        case Call("**", (base, Number(exponent))) if base == state and exponent >= 1:
            return call("**", state, Number(exponent - 1))
    return None
