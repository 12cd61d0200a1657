"""Collecting the basis terms of a mean into one block."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, Values
from occamflow.errors import StudyError
from occamflow.model.basis import BasisTerm, Block, Contrasts, Custom, Fourier, Polynomial
from occamflow.model.expression import (
    OPTIONAL,
    Call,
    Column,
    Expression,
    add,
    names_in,
    show,
    summands,
)
from occamflow.model.program import Data, Program
from occamflow.model.repeat import whole_number
from occamflow.model.settling import require_plain
from occamflow.model.vocabulary import BASIS_TERMS

# The series, each with the form in which it is written.
SERIES = {"polynomial": "polynomial(x, M)", "fourier": "fourier(x, H, period)"}


def split_mean(mean: Expression, data: Data, sample: Values) -> tuple[Expression, Block | None]:
    """Split a mean into the sum of its ordinary terms, and the block of its basis terms if any.

    `sample` holds a few draws from the prior, which show whether a function is zero or constant.
    """
    calls, others = [], []
    for part in summands(mean):
        if isinstance(part, Call) and part.function in BASIS_TERMS:
            calls.append(part)
        else:
            others.append(part)
    if not calls:
        return mean, None

    for node in calls:
        for argument in (*node.positional, *node.keyword("range")):
            require_plain(argument)
    has_constant = False
    terms: list[BasisTerm] = []
    for node in calls:
        if node.function in SERIES:
            has_constant = True
            terms.append(series_term(node))
        elif not node.positional:
            raise StudyError("basis() needs at least one function, as in basis(1, x).")
    customs = [part for node in calls if node.function == "basis" for part in node.positional]
    optional = [part for part in customs if isinstance(part, Call) and part.function == OPTIONAL]
    customs = [part for part in customs if part not in optional]
    varying = [formula for formula in customs if data.varies_by_row(formula)]
    has_constant |= any(
        np.all(Program([formula], data)(sample)[0] != 0)
        for formula in customs
        if formula not in varying
    )
    for term, supplies_constant in _custom_terms(varying, has_constant, data, sample):
        has_constant |= supplies_constant
        terms.append(term)
    terms += [_optional_term(*part.arguments, data=data, sample=sample) for part in optional]

    block = Block(tuple(terms), has_constant, _range(calls, data))
    if block.range and optional:
        raise StudyError(
            "subsets() shares the default prior with the basis terms beside it, so they cannot "
            "have range=. Give subsets() a prior of its own, as in prior=normal(0, 1)."
        )
    if not 0 < block.size <= limits.BASIS_FUNCTIONS:
        raise StudyError(
            f"a model needs from 1 to {limits.BASIS_FUNCTIONS} basis functions that are not "
            f"zero; this has {block.size}."
        )
    return add(*others), block


def contrasts_of(formula: Expression, data: Data) -> Contrasts | None:
    """Return the term for a column of text, or else None. Only labels that occur in rows count."""
    if not (isinstance(formula, Column) and formula.name in data.levels):
        return None
    present = np.unique(data.columns[formula.name]).astype(int)
    if len(present) < 2:
        raise StudyError(f"'{formula.name}' has only one label in these rows, so it is no term.")
    texts = data.levels[formula.name][present[1:]].tolist()
    return Contrasts((formula,), len(texts), tuple(map(float, present[1:])), tuple(texts))


def _optional_term(*parts: Expression, data: Data, sample: Values) -> BasisTerm:
    """Return a term of `subsets`, given its switch and its formula.

    All its functions are kept. Any that add nothing drop out of each subset in turn.
    """
    switch, formula = parts
    term: BasisTerm | None = contrasts_of(formula, data)
    if term is None:
        (value,) = Program([formula], data)(sample)
        components = tuple(range(len(value))) if value.ndim == 3 else None
        term = Custom((formula,), len(components or [0]), components)
    return replace(term, switch=switch)


def series_term(node: Call) -> BasisTerm:
    """Return the term for a call of polynomial() or fourier(), whose order must be a number."""
    form = SERIES[node.function]
    if len(node.positional) != form.count(",") + 1:
        raise StudyError(f"{show(node)} has the wrong number of arguments. Write {form}.")
    x, count, *period = node.positional
    most = limits.BASIS_FUNCTIONS
    if node.function == "polynomial":
        return Polynomial((x,), whole_number(count, f"the M of {form}", 1, most) - 1)
    return Fourier((x, *period), 2 * whole_number(count, f"the H of {form}", 0, most // 2))


def _custom_terms(
    formulas: list[Expression], has_constant: bool, data: Data, sample: Values
) -> Iterator[tuple[BasisTerm, bool]]:
    """Yield each formula's term, and whether it supplied the constant, as a column of ones does."""
    for formula, value in zip(formulas, Program(formulas, data)(sample), strict=True):
        if contrasts := contrasts_of(formula, data):
            yield contrasts, False
            continue
        functions = value if value.ndim == 3 else value[None]
        is_fixed = not names_in(formula)
        kept = [
            at for at, function in enumerate(functions) if not (is_fixed and _is_zero(function))
        ]
        levels = (index for index in kept if _is_level(functions[index]))
        constant = None if has_constant else next(levels, None)
        if constant is not None:
            kept.remove(constant)
            has_constant = True
        components = tuple(kept) if value.ndim == 3 else None
        yield Custom((formula,), len(kept), components), constant is not None


def _is_zero(function: Array) -> bool:
    """Return whether it is all zero. Then it drops out, so a factor of 0 can switch a term off."""
    return bool(function.size and not function.any())


def _is_level(function: Array) -> bool:
    """Return whether it has the same value, other than zero, everywhere."""
    first = function.flat[0] if function.size else 0
    return bool(first != 0 and np.all(function == first))


def _range(calls: list[Call], data: Data) -> Expression | None:
    """Return the range= that the calls share, if any gives one."""
    ranges = dict.fromkeys(formula for node in calls for formula in node.keyword("range"))
    if len(ranges) > 1:
        raise StudyError("basis terms that are added share one prior, so give range= only once.")
    formula = next(iter(ranges), None)
    if formula and data.varies_by_row(formula):
        raise StudyError(f"range={show(formula)} must be one number, not one for each row.")
    return formula
