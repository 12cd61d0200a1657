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
    """Return the rate divided by the state, or None unless the state is a factor of every term."""
    if rate in (state, ZERO):
        return ONE if rate == state else ZERO
    match rate:
        case Call("+" | "negative" | "where" as function, arguments):
            kept = arguments[:1] if function == "where" else ()  # its condition
            parts = [relative_rate(term, state) for term in arguments[len(kept) :]]
            if len(quotients := [quotient for quotient in parts if quotient]) == len(parts):
                return add(*quotients) if function == "+" else call(function, *kept, *quotients)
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
