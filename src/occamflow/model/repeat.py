"""Writing `repeat(K, term)` out as a sum of copies, each with its own parameters."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from occamflow import limits
from occamflow.errors import StudyError
from occamflow.model.expression import (
    Call,
    Expression,
    Name,
    Number,
    add,
    call,
    calls_in,
    names_in,
    show,
    size_of,
    stem,
    substitute,
    walk,
    without,
)


def whole_number(node: Expression, role: str, least: int, most: int) -> int:
    """Return a count that is fixed before the fit. `role` names it in any message."""
    if not isinstance(node, Number):
        raise StudyError(
            f"{role} must be a fixed number, not '{show(node)}'. To compare several values, "
            "name it in the model's 'each', as in each: {M: 1..12}."
        )
    if not (least <= node.value <= most and node.value.is_integer()):
        raise StudyError(f"{role} must be a whole number from {least} to {most}, not {show(node)}.")
    return int(node.value)


def expand_repeats(
    formulas: Sequence[Expression], priors: Mapping[str, Expression]
) -> tuple[list[Expression], dict[str, Expression]]:
    """Return each statement's formula without `repeat`, and the priors with the copies' added.

    A parameter that stands only in repeats has the same copies in every statement.
    """
    priors, expanded = dict(priors), []
    for place, formula in enumerate(formulas):
        others = [without(other, ["repeat"]) for at, other in enumerate(formulas) if at != place]
        while repeat := next(
            (node for node in calls_in(formula) if node.function == "repeat"), None
        ):
            if len(repeat.positional) != 2:
                raise StudyError("write repeat(K, term), or repeat(K, term, shared=[w]).")
            count = whole_number(repeat.positional[0], "the K of repeat", 0, limits.PARAMETERS)
            term = repeat.positional[1]
            if size_of(formula) + count * size_of(term) > limits.FORMULA_NODES:
                raise StudyError(f"repeat makes a formula of over {limits.FORMULA_NODES:,} parts.")
            copied = _copied_parameters(repeat, call("", formula, *others), priors)
            copies = []
            for number in range(1, count + 1):
                renamed = {name: Name(f"{name}[{number}]") for name in copied}
                priors |= {renamed[name].name: substitute(priors[name], renamed) for name in copied}
                copies.append(substitute(term, renamed))
            formula = _replace(formula, repeat, add(*copies))
        expanded.append(formula)
    return expanded, priors


def copies_of(formula: Expression, parameters: Collection[str]) -> dict[str, Expression]:
    """Return a formula once for each copy of its parameters, by the copy's mark: '' or '[2]'."""
    names = names_in(formula)
    marks = dict.fromkeys(
        parameter.removeprefix(stem(parameter))
        for parameter in parameters
        if stem(parameter) in names
    )
    copies = {}
    for mark in marks:
        # In nested repeats, an outer parameter bears only the start of the mark.
        meanings = {
            stem(parameter): Name(parameter)
            for parameter in sorted(parameters, key=len)
            if stem(parameter) in names and mark.startswith(parameter.removeprefix(stem(parameter)))
        }
        if len(meanings) == len(names):
            copies[mark] = substitute(formula, meanings)
    return copies


def is_copy(name: str, original: str) -> bool:
    """Return whether it is that very name, or one such as P[2] that `repeat` has made of it."""
    return name == original or name.startswith(f"{original}[")


def _uses(node: Expression) -> Counter[str]:
    return Counter(part.name for part in walk(node) if isinstance(part, Name))


def _copied_parameters(
    repeat: Call, formula: Expression, priors: Mapping[str, Expression]
) -> list[str]:
    """Return the parameters of which each copy has one: those not shared or used elsewhere."""
    inside = names_in(repeat.positional[1])
    for item in repeat.keyword("shared"):
        if not isinstance(item, Name) or item.name not in inside:
            raise StudyError(f"shared= lists '{show(item)}', which is no parameter of the term.")
    shared = [*(_uses(formula) - _uses(repeat)), *names_in(*repeat.keyword("shared"))]
    for name in shared:  # grows: what a shared parameter's prior needs is shared too
        shared.extend(parent for parent in names_in(priors[name]) if parent not in shared)
    return [name for name in inside if name not in shared]


def _replace(node: Expression, old: Call, new: Expression) -> Expression:
    """Return the tree with `new` in place of every occurrence of `old`."""
    if node == old:
        return new
    if not isinstance(node, Call):
        return node
    arguments = tuple(_replace(argument, old, new) for argument in node.arguments)
    return add(*arguments) if node.function == "+" else Call(node.function, arguments)
