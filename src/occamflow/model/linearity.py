"""Which parameters enter a formula linearly, and which factors vary from row to row."""

from collections.abc import Callable, Collection, Iterable

from occamflow.model.expression import (
    ONE,
    ZERO,
    Call,
    Expression,
    Name,
    add,
    call,
    multiply,
    names_in,
)

# The factor of each coefficient. Under None stands the part that no coefficient multiplies.
LinearForm = dict[str | None, Expression]


def linear_form(node: Expression, coefficients: Collection[str]) -> LinearForm | None:
    """Return the formula as a linear function of all these parameters at once, or else None."""
    if isinstance(node, Name) and node.name in coefficients:
        return {node.name: ONE}
    if not isinstance(node, Call):
        return {None: node}
    parts = []
    for argument in node.arguments:
        if (part := linear_form(argument, coefficients)) is None:
            return None
        parts.append(part)
    is_free = [list(part) == [None] for part in parts]
    if all(is_free):
        return {None: node}

    keys = dict.fromkeys(key for part in parts for key in part)
    first, last = node.arguments[0], node.arguments[-1]
    match node.function:
        case "+":
            return {key: add(*(part.get(key, ZERO) for part in parts)) for key in keys}
        case "negative":
            return {key: call("negative", factor) for key, factor in parts[0].items()}
        case "*" if is_free[0]:
            return {key: multiply(first, factor) for key, factor in parts[1].items()}
        case "*" if is_free[1]:
            return {key: multiply(factor, last) for key, factor in parts[0].items()}
        case "/" if is_free[1]:
            return {key: call("/", factor, last) for key, factor in parts[0].items()}
        case "where" if is_free[0]:
            return {
                key: call("where", first, *(part.get(key, ZERO) for part in parts[1:]))
                for key in keys
            }
    return None


def linear_parameters(node: Expression, candidates: Iterable[str]) -> tuple[str, ...]:
    """Return as many candidates as enter linearly together, the earlier first: of a * b, only a."""
    present = names_in(node)
    wanted = tuple(name for name in candidates if name in present)
    if linear_form(node, wanted) is not None:
        return wanted
    chosen: tuple[str, ...] = ()
    for name in wanted:
        if linear_form(node, {*chosen, name}) is not None:
            chosen += (name,)
    return chosen


def factorise(
    node: Expression, varies: Callable[[Expression], bool]
) -> tuple[Expression, Expression]:
    """Split a product into its factors for which `varies` is false, and the others."""
    if not varies(node):
        return node, ONE
    if isinstance(node, Call) and node.function in ("*", "/"):
        left, right = (factorise(argument, varies) for argument in node.arguments)
        fixed, varying = (
            multiply(a, b) if node.function == "*" or b == ONE else call("/", a, b)
            for a, b in zip(left, right, strict=True)
        )
        return fixed, varying
    return ONE, node
