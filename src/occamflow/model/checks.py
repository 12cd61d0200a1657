"""Faults that show only when a model meets its data and its prior."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, Values, slices, take
from occamflow.errors import StudyError, listing
from occamflow.model.basis import Block, Custom, Fourier
from occamflow.model.distributions import Distribution
from occamflow.model.expression import (
    ZERO,
    Call,
    Column,
    Expression,
    Number,
    call,
    columns_in,
    names_in,
    show,
)
from occamflow.model.law import Law, allows
from occamflow.model.program import Data, Program, evaluate

# Above this share of the prior, what to do with undefined points would decide the evidence.
_UNDEFINED_SHARE = 0.01
_ROWS_PROBED = 32
_DRAWS_FOR_USER_CODE = 256


class _Test(NamedTuple):
    condition: Expression
    reason: str | None = None  # what it means to fail; None for a formula without a value
    formula: Expression = ZERO


def check_names(parameters: Collection[str], block: Block | None) -> None:
    of_basis = ("coefficient", "power_coefficient", "term", "power") if block else ()
    for name in ("chain", "draw", *of_basis):
        if name in parameters:
            raise StudyError(f"the results use the name '{name}'. Give the parameter another.")


def check_scale(observed: str, y: Array) -> None:
    """Sums of squares need room on both sides."""
    size = np.abs(y).max(initial=0)
    if size and not 1 / limits.MAGNITUDE < size < limits.MAGNITUDE:
        raise StudyError(f"'{observed}' is of size {size:.0e}. Change its units to come nearer 1.")


def check_observed(observed: str, law: Law, data: Data) -> None:
    family = law.distribution
    if family.domain == Distribution.domain:
        return
    allowed = evaluate(law.formula(family.domain, Column(observed)), data)
    if not allowed.all():
        row = int(allowed.argmin())
        needs = family.domain.replace("x == floor(x)", "x whole").replace("x", observed)
        raise StudyError(
            f"'{observed}' is {data.columns[observed][row]:g} in row {data.number_of(row)}, but "
            f"{family.name} needs {needs}. Correct the data or choose another distribution."
        )


def check_prior(name: str, law: Law, data: Data, sample: Values) -> None:
    numbers = [argument.value for argument in law.arguments if isinstance(argument, Number)]
    if len(numbers) == len(law.arguments) and allows(law.distribution, numbers):
        return  # as most priors are, with no formula to compile
    if any(map(data.varies_by_row, law.arguments)):
        shapes = [value.shape for value in Program(law.arguments, data)(take(sample, slice(2)))]
        if any(shape[-1:] not in ((), (1,)) for shape in shapes):
            raise StudyError("a prior's arguments must be single numbers, not one for each row.")
    subject = f"the prior {name} ~ {law}"
    _check(subject, law.arguments, [_requirement(law)], Data(1, functions=data.functions), sample)


def check_likelihood(law: Law, block: Block | None, data: Data, sample: Values) -> None:
    formulas = list(law.arguments)
    requirements = [_requirement(law)]
    plain = [(formula, "a likelihood's argument") for formula in formulas]
    if block:
        formulas += block.formulas
        if block.range:
            requirements.append(_Test(call(">", block.range, ZERO), "range= must be positive"))
        for term in block.terms:
            if isinstance(term, Fourier):
                requirements.append(
                    _Test(call("!=", term.formulas[1], ZERO), "a period cannot be 0")
                )
            if not isinstance(term, Custom):
                plain += [(formula, "the x of a series") for formula in term.formulas]
    for formula, role in plain:
        if (
            data.couples_rows(formula)
            and Program([formula], data)(take(sample, slice(2)))[0].ndim > 2
        ):
            raise StudyError(
                f"{show(formula)} gives several functions, so it cannot be {role}. "
                "Put it inside basis(...)."
            )
    _check("the likelihood", formulas, requirements, data, sample)


def is_defined(law: Law, formulas: Sequence[Expression], data: Data, sample: Values) -> Array:
    """Whether, at each draw, the formulas have a value and the law's arguments are allowed."""
    tests = (_requirement(law).condition, *map(_is_number, formulas))
    return np.asarray(_holds(call("and", *tests), data, sample).all(1))


def _requirement(law: Law) -> _Test:
    family = law.distribution
    requires = family.requires
    for argument in family.arguments:
        requires = requires.replace(f"{argument} == floor({argument})", f"{argument} whole")
    reason = f"{family.name}({', '.join(family.arguments)}) needs {requires}"
    return _Test(law.formula(family.requires), reason)


def _check(
    subject: str,
    formulas: Sequence[Expression],
    requirements: Sequence[_Test],
    data: Data,
    sample: Values,
) -> None:
    """Refuse formulas without a value, or requirements that fail, on too much of the prior."""
    if data.rows == 0:
        return
    tests = [_Test(_is_number(formula), None, formula) for formula in formulas]
    tests += requirements
    for test in [test for test in tests if not names_in(test.condition)]:
        if not _holds(test.condition, data, {}).all():
            raise StudyError(_explain(subject, test, data, {}))
        tests.remove(test)
    if not tests:
        return

    everything = call("and", *(test.condition for test in tests))
    if data.couples_rows(everything):
        sample = take(sample, slice(_DRAWS_FOR_USER_CODE))
    else:
        data = data.at_rows(_telling_rows(data, columns_in(everything)))
    if 1 - _holds(everything, data, sample).all(1).mean() > _UNDEFINED_SHARE:
        worst = min(tests, key=lambda test: _holds(test.condition, data, sample).all(1).mean())
        raise StudyError(_explain(subject, worst, data, sample))

    # Overflow at some parameters is only a poor fit. At all of them, it is a pole.
    for formula in filter(data.varies_by_row, filter(names_in, formulas)):
        if not _holds(_is_finite(formula), data, take(sample, slice(4))).any(0).all():
            is_ever_finite = _holds(_is_finite(formula), data, sample).any(0)
            if not is_ever_finite.all():
                row = data.number_of(is_ever_finite.argmin())
                raise StudyError(f"{show(formula)} is infinite in row {row}.")


def _is_finite(formula: Expression) -> Call:
    return call("==", call("*", formula, ZERO), ZERO)


def _is_number(formula: Expression) -> Call:
    return call("==", formula, formula) if names_in(formula) else _is_finite(formula)


def _holds(test: Expression, data: Data, sample: Values) -> Array:
    """Whether the test is true, by draw and by row."""
    program = Program([test], data)
    draws = len(next(iter(sample.values()))) if names_in(test) else 1
    parts = []
    for some in slices(draws, 2**15 // data.rows):
        result: Any = program(take(sample, some))[0] > 0
        result = result.all(0) if result.ndim == 3 else result
        parts.append(np.broadcast_to(result, (some.stop - some.start, data.rows)))
    return np.concatenate(parts)


def _telling_rows(data: Data, columns: Sequence[str]) -> Array:
    """A spread of rows, with those where a column is extreme or nearest zero."""
    rows = np.linspace(0, data.rows - 1, _ROWS_PROBED if columns else 1).astype(int).tolist()
    for name in columns:
        column = data.columns[name]
        rows += [column.argmin(), column.argmax(), np.abs(column).argmin()]
    return np.array(sorted(set(rows)))


def _explain(subject: str, test: _Test, data: Data, sample: Values) -> str:
    failed = ~_holds(test.condition, data, sample)
    culprit = test.condition if test.reason else _first_undefined(test.formula, data, sample)
    reason = test.reason or f"{show(culprit)} has no finite value"
    row = data.number_of(failed.sum(0).argmax())
    place = f" in row {row}" if data.varies_by_row(culprit) else ""
    if not names_in(culprit):
        return f"{subject} is undefined{place}: {reason}."
    return (
        f"{subject} is undefined over {failed.any(1).mean():.0%} of the prior{place}: {reason}. "
        f"Narrow the prior of {listing(names_in(culprit))}, or change the formula."
    )


def _first_undefined(formula: Expression, data: Data, sample: Values) -> Expression:
    for part in formula.arguments if isinstance(formula, Call) else ():
        if not _holds(_is_number(part), data, sample).all():
            return _first_undefined(part, data, sample)
    return formula
