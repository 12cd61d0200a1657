"""Checks for the faults that show only when a model meets its data and its prior."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, Values, slices, take
from occamflow.errors import StudyError, listing
from occamflow.model.basis import Block, Custom, Fourier
from occamflow.model.distribution import Distribution, allows
from occamflow.model.expression import (
    ONE,
    ZERO,
    Call,
    Column,
    Expression,
    Name,
    Number,
    Routine,
    call,
    calls_in,
    columns_in,
    names_in,
    rewrite,
    show,
)
from occamflow.model.families import Family
from occamflow.model.families.censored import Censored
from occamflow.model.families.templates import filled
from occamflow.model.families.truncated import Truncated
from occamflow.model.families.user_likelihood import USER_LIKELIHOOD
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior
from occamflow.model.program import Data, Program, evaluate
from occamflow.model.transforms import Transform

# Above this share of the prior, what to do with undefined points would decide the evidence.
UNDEFINED_SHARE = 0.01
_PROBES, _FEWEST_PROBES = 1024, 16  # draws from the prior
_CELLS = 2**15  # (draw, row) at a time
_PROBED_ELEMENTS = 2**15  # of indexed parameters, in all
_ROWS_PROBED = 32
_DRAWS_FOR_USER_CODE = 256
_ONE_ROW = Data(1)  # on which to try a test that uses no column


class _Test(NamedTuple):
    """A condition that must hold in every row, over nearly all of the prior."""

    condition: Expression
    reason: str | None = None  # what it means to fail; None for a formula without a value
    formula: Expression = ZERO


def probes(prior: Prior, most: int = _PROBES) -> Values:
    """Return draws on which to check a model. No seed changes them, or whether it is valid."""
    elements = sum(map(prior.size, prior.groupings))
    count = min(max(_PROBED_ELEMENTS // max(elements, 1), _FEWEST_PROBES), most)
    return prior.fixed_spread(count)


def check_names(parameters: Collection[str], has_terms: bool) -> None:
    """Refuse a parameter whose name the stored results need for something else."""
    of_basis = ("coefficient", "power_coefficient", "term", "power") if has_terms else ()
    for name in ("chain", "draw", *of_basis):
        if name in parameters:
            raise StudyError(f"the results use the name '{name}'. Give the parameter another.")


def check_scale(observed: str, y: Array) -> None:
    """Refuse a column so large or so small that its sums of squares could overflow or vanish."""
    size = np.abs(y).max(initial=0)
    if size and not 1 / limits.MAGNITUDE < size < limits.MAGNITUDE:
        raise StudyError(f"'{observed}' is of size {size:.0e}. Change its units to come nearer 1.")


def check_transform(column: str, transform: Transform, data: Data) -> None:
    """Refuse a row that lies outside the transform's domain."""
    test = filled(transform.domain, x=Column(column))
    _require(test, column, data, f"{transform.name}({column})", _said_of(column, transform.domain))


def check_observed(observation: Observation) -> None:
    """Refuse observed values that the distribution cannot give, whatever its parameters."""
    distribution, data, column = observation.distribution, observation.data, observation.column
    family = distribution.family
    if family.is_discrete and observation.transform:
        raise StudyError(
            f"{family.name} gives probabilities, which a transform does not change. Put the "
            f"plain column '{column}' left of ~."
        )
    if family.expected_rows is not None:
        _check_process(observation)
    if isinstance(family, Censored):
        _check_flags(distribution.arguments[-2:], column, data)
    if family.domain != Family.domain:
        test = distribution.formula(family.domain, observation.value)
        is_limit = call("not", distribution.formula(family.has_density, observation.value))
        value = f"{observation.transform.name}({column})" if observation.transform else column
        words = _said_of(value, family.domain) if isinstance(family.domain, str) else show(test)
        # A limit may lie on the edge of the domain, as a time of 0 does if nothing was seen after.
        is_on_edge = call("and", is_limit, rewrite(test, _with_edges))
        name = observation.uncensored.distribution.family.name
        _require(call("or", test, is_on_edge), column, data, name, words)
    match observation.uncensored.distribution:
        case Distribution(Family(name="binomial" | "beta_binomial" as name), (trials, *_)):
            # A fixed number of trials is part of a model, which the data may well rule out.
            if isinstance(trials, Column):
                # Trials that are themselves invalid get their own message.
                test = filled("x <= n or n < 0", x=observation.value, n=trials)
                _require(test, column, data, name, f"{column} <= {show(trials)}")


def _check_flags(flags: Sequence[Expression], column: str, data: Data) -> None:
    """Refuse flags of censoring that contradict each other, or are codes such as R's 1 and 2."""
    both = call("not", call("and", *flags))
    _require(both, column, data, "censored()", "no row to be a limit on both sides")
    for flag in flags:
        # What the study wrote has been joined by `or` to the marks in the cells.
        for part in flag.arguments if isinstance(flag, Call) and flag.function == "or" else ():
            if isinstance(part, Column):
                needs = f"0 or 1 there, or a test such as {part.name} == 1"
                _require(filled("x == 0 or x == 1", x=part), part.name, data, "censored()", needs)


def _with_edges(node: Expression) -> Expression:
    """Let a test of a domain admit its edges, and the numbers between whole ones."""
    match node:
        case Call("<" | ">" as comparison, sides):
            return Call(f"{comparison}=", sides)
        case Call("==", (_, Call("floor", _))):
            return ONE
    return node


def _check_process(observation: Observation) -> None:
    """Refuse an events() whose counts vary by row, or whose window is not fixed."""
    distribution = observation.distribution
    assert distribution.family.expected_rows is not None
    if columns_in(distribution.formula(distribution.family.expected_rows)):
        raise StudyError(
            "the expected counts of events() are of all the rows, so they use no column."
        )
    if not all(isinstance(limit, Number) for limit in distribution.arguments[-2:]):
        raise StudyError("the window of events() must be two fixed numbers.")


def _said_of(value: str, domain: str) -> str:
    """Return a condition on x as words about this value, such as 'log(y) > 0'."""
    return re.sub(r"\bx\b", lambda _: value, domain.replace("x == floor(x)", "x whole"))


def _require(test: Expression, column: str, data: Data, subject: str, needs: str) -> None:
    """Refuse the first row that fails the test, which `needs` puts into words."""
    allowed = np.broadcast_to(evaluate(test, data), data.rows)
    if not allowed.all():
        row = int(allowed.argmin())
        cure = "Correct the data or choose another distribution."
        if subject == "events":
            cure = "Widen the window, or leave such rows out with 'where' under 'data'."
        raise StudyError(
            f"'{column}' is {data.columns[column][row]:g} in row {data.number_of(row)}, but "
            f"{subject} needs {needs}. {cure}"
        )


def check_prior(name: str, prior: Prior, sample: Values) -> None:
    """Refuse a prior whose arguments vary by row, or are invalid on too much of the `sample`."""
    distribution, data = prior.distributions[name], prior.data_of(name)
    numbers = [
        argument.value for argument in distribution.arguments if isinstance(argument, Number)
    ]
    if len(numbers) == len(distribution.arguments) and allows(distribution.family, numbers):
        return  # as most priors are, with no formula to compile
    if name not in prior.groupings:
        if any(map(data.varies_by_row, distribution.arguments)):
            values = Program(distribution.arguments, data)(take(sample, slice(2)))
            if any(value.shape[-1:] not in ((), (1,)) for value in values):
                raise StudyError(
                    "a prior's arguments must be single numbers, not one for each row."
                )
        data = Data(1, functions=data.functions)
    _check(
        f"the prior {name} ~ {distribution}",
        _finite_arguments(distribution),
        _requirements(distribution),
        data,
        sample,
    )
    if isinstance(distribution.family, Truncated) and not distribution.parameters:
        log_mass = Program([distribution.formula(distribution.family.log_mass)], data)({})[0]
        if not np.all(log_mass > -np.inf):
            raise StudyError(f"{distribution} has no probability in its range. Check the limits.")


def check_likelihood(
    distribution: Distribution, block: Block | None, data: Data, sample: Values
) -> None:
    """Refuse a likelihood or a basis that is undefined in some row on too much of the `sample`."""
    if (
        distribution.family is USER_LIKELIHOOD
    ):  # its calls are dear, and it may have no value wherever it likes
        return
    arguments = tuple(rewrite(argument, _without_overflow) for argument in distribution.arguments)
    formulas = _finite_arguments(distribution)
    requirements = _requirements(Distribution(distribution.family, arguments))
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


def _without_overflow(node: Expression) -> Expression:
    """Keep an exponential positive and finite, as it truly is even under the vaguest priors."""
    if isinstance(node, Call) and node.function == "exp":
        return call("exp", call("clip", node.arguments[0], Number(-300.0), Number(300.0)))
    return node


def _with_finite_factors(node: Expression) -> Expression:
    """Keep the exponentials of a product finite, so that an exposure of 0 times one is still 0."""
    if isinstance(node, Call) and node.function == "*":
        return Call("*", tuple(map(_with_finite_factors, node.arguments)))
    return _without_overflow(node)


def check_values(subject: str, formulas: Sequence[Expression], data: Data, sample: Values) -> None:
    """Refuse formulas that have no value on too much of the `sample`. `subject` names them."""
    _check(subject, formulas, [], data, sample)


def check_formulas(
    formulas: Sequence[Expression], conditions: Mapping[Expression, str], data: Data, sample: Values
) -> None:
    """Check further formulas of a likelihood. `conditions` gives the words for each that fails."""
    _check("the likelihood", formulas, [_Test(*pair) for pair in conditions.items()], data, sample)


def _requirements(distribution: Distribution) -> list[_Test]:
    """Return the tests that the family makes of its arguments, each with its words."""
    return [
        _Test(distribution.formula(test), words) for test, words in distribution.family.requirements
    ]


def _finite_arguments(distribution: Distribution) -> list[Expression]:
    """Return the arguments that must be finite: all but the fixed ends of a
    range that may be open.
    """
    pairs = zip(distribution.family.arguments, distribution.arguments, strict=True)
    return [
        formula
        for name, formula in pairs
        if not (isinstance(formula, Number) and name in distribution.family.open_ends)
    ]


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
    formulas = [formula for formula in formulas if not _is_plainly_defined(formula, data, sample)]
    tests = [_Test(_is_number(_with_finite_factors(part)), None, part) for part in formulas]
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
    elif columns := columns_in(everything):
        data = data.at_rows(_telling_rows(data, columns))
    else:
        # A routine is known only by its name, so a program that calls one is not kept.
        has_routine = any(isinstance(node.function, Routine) for node in calls_in(everything))
        data = Data(1) if has_routine else _ONE_ROW
    is_defined = _holds(everything, data, sample)
    if not is_defined.all() and 1 - is_defined.all(1).mean() > UNDEFINED_SHARE:
        worst = min(tests, key=lambda test: _holds(test.condition, data, sample).all(1).mean())
        raise StudyError(_explain(subject, worst, data, sample))

    # Overflow at some parameters is only a poor fit. At all of them, it is a pole.
    for formula in filter(data.varies_by_row, filter(names_in, formulas)):
        if not _holds(_is_finite(formula), data, take(sample, slice(4))).any(0).all():
            is_ever_finite = _holds(_is_finite(formula), data, sample).any(0)
            if not is_ever_finite.all():
                row = data.number_of(is_ever_finite.argmin())
                raise StudyError(f"{show(formula)} is infinite in row {row}.")


def _is_plainly_defined(formula: Expression, data: Data, sample: Values) -> bool:
    """Return whether it is a number, column or parameter that is sound, which needs no program."""
    if isinstance(formula, Name):
        return not np.isnan(sample[formula.name]).any()
    if isinstance(formula, Column):
        return bool(np.isfinite(data.columns[formula.name]).all())
    return isinstance(formula, Number) and bool(np.isfinite(formula.value))


def _is_finite(formula: Expression) -> Call:
    """Return a test that the formula is finite: zero times infinity or NaN is not zero."""
    return call("==", call("*", formula, ZERO), ZERO)


def _is_number(formula: Expression) -> Call:
    """Return a test that the formula is not NaN, or that it is finite if it has no parameters."""
    return call("==", formula, formula) if names_in(formula) else _is_finite(formula)


def _holds(test: Expression, data: Data, sample: Values) -> Array:
    """Return whether the test is true, by draw and by row."""
    program = _without_data(test) if data is _ONE_ROW else Program([test], data)
    draws = len(next(iter(sample.values()))) if names_in(test) else 1
    holds = np.empty((draws, data.rows), bool)
    for batch in slices(draws, _CELLS // data.rows):
        result: Any = program(take(sample, batch))[0] > 0
        result = result.all(0) if result.ndim == 3 else result
        holds[batch] = result
    return holds


@lru_cache(maxsize=64)
def _without_data(test: Expression) -> Program:
    """Compile a test of parameters alone. Most, such as sigma > 0, recur from model to model."""
    return Program([test], _ONE_ROW)


def _telling_rows(data: Data, columns: Sequence[str]) -> Array:
    """Return the indices of a spread of rows, and of those where a column is extreme or near 0."""
    rows = np.linspace(0, data.rows - 1, _ROWS_PROBED).astype(int).tolist()
    for name in columns:
        column = data.columns[name]
        rows += [column.argmin(), column.argmax(), np.abs(column).argmin()]
    return np.array(sorted(set(rows)))


def _explain(subject: str, test: _Test, data: Data, sample: Values) -> str:
    """Return the message for a failed test, with the worst row and the part at fault."""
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
    """Return the innermost part of the formula that has no value."""
    for part in formula.arguments if isinstance(formula, Call) else ():
        if not _holds(_is_number(part), data, sample).all():
            return _first_undefined(part, data, sample)
    return formula
