"""A model's equations, checked against its data and its prior."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Array, Values, random_stream, take
from occamflow.errors import StudyError, listing
from occamflow.model import checks
from occamflow.model.expression import Call, Expression, columns_in, names_in, rewrite, summands
from occamflow.model.model import Model
from occamflow.model.ode.stacking import ELAPSED
from occamflow.model.ode.system import State, System, in_system, states_in, system_in
from occamflow.model.one_point import batchable_at
from occamflow.model.prior import Prior
from occamflow.model.program import Data, Program
from occamflow.model.settling import require_plain
from occamflow.model.vocabulary import Function

_TOLERANCE = 1e-8  # for predictions, simulations and checks. An evidence finds its own
DRAWS = 256  # from a prior, on which the equations are tried
_ROW_OPERATIONS = 100  # of reading one state at one row, as `Data.operations` counts them


# The distinct arguments on which a system is solved, each with the rows that ask for it.
_Uses = dict[tuple[Expression, ...], Data]


class PriorOutcome(NamedTuple):
    """What became of the solutions on some draws, in all the statements that use them."""

    is_lost: Array  # by draw, as in an `Outcome`
    is_abandoned: Array  # by draw
    work_per_row: float  # of an average draw
    longest: int  # the steps of the slowest


def bind_equations(
    formulas: Sequence[Expression], datasets: Sequence[Data], prior: Prior
) -> tuple[list[Expression], Values]:
    """Solve the equations on draws from the prior, to check them and to count their cost.

    Returns the statements' formulas, ready to evaluate, and those of the draws that have a
    solution.
    """
    system = system_in(*formulas)
    assert system is not None
    sample = checks.probes(prior, DRAWS)
    states = [
        (state, data)
        for formula, data in zip(formulas, datasets, strict=True)
        for state in states_in(formula)
    ]
    for state, data in states:
        _check_constants(state.arguments, data)
    uses = _largest_uses((state.arguments[:-1], data) for state, data in states)
    for arguments, data in uses.items():
        checks.check_values("the system", arguments, data, sample)
        if data.couples_rows(*system.rates.values()) and not system.functions:
            values = _at_the_ends(arguments, data, sample)
            system = replace(system, functions=_tried_functions(system, values, data))
    is_lost, is_abandoned, work_per_row, longest = _outcome(system, uses, sample)
    parameters = names_in(*(formula for arguments in uses for formula in arguments))
    _check_outcome(is_lost.mean(), is_abandoned.mean(), parameters)

    operations = work_per_row + len(system.rates) * _ROW_OPERATIONS
    # To one digit, since the work that is counted must not depend on the processor's rounding.
    counted = int(float(f"{operations:.1g}"))
    system = replace(system, operations=counted, lost_share=is_lost.mean(), longest=longest)
    system = replace(system, functions=system.functions or datasets[0].functions)  # without rows
    bound = [rewrite(formula, partial(_bound, system)) for formula in formulas]
    return bound, take(sample, np.flatnonzero(~is_lost))


def system_of(model: Model) -> System | None:
    """Return the model's system of differential equations, if it has one."""
    return system_in(*(formula for part in model.observations for formula in part.all_formulas))


def solved_to(model: Model, tolerance: float = _TOLERANCE) -> Model:
    """Return the model with this bound on the relative error of each step of its solver."""
    if (system := system_of(model)) is None:
        return model
    return with_system(model, replace(system, tolerance=tolerance))


def with_system(model: Model, system: System) -> Model:
    """Return the model with the same equations solved by this system's settings."""
    change = partial(in_system, system)
    return replace(model, observations=tuple(part.rewritten(change) for part in model.observations))


def outcome_on(model: Model, sample: Values) -> PriorOutcome:
    """Solve a model's equations on some draws, as far as the last row."""
    system = system_of(model)
    assert system is not None
    uses = _largest_uses(
        (state.arguments, part.data)
        for part in model.observations
        for state in states_in(*part.all_formulas)
    )
    return _outcome(system, uses, sample)


def _largest_uses(all_uses: Iterable[tuple[tuple[Expression, ...], Data]]) -> _Uses:
    """Keep, for each set of arguments, the data with the most rows, unless there are none."""
    uses: _Uses = {}
    for arguments, data in all_uses:
        if data.rows > uses.get(arguments, Data()).rows:
            uses[arguments] = data
    return uses


def _outcome(system: System, uses: _Uses, sample: Values) -> PriorOutcome:
    """Solve the system for each use, and gather what became of each draw."""
    count = len(next(iter(sample.values()))) if sample else 1
    is_lost, is_abandoned = np.zeros((2, count), dtype=bool)
    work_per_row, longest = 0.0, 0
    for arguments, data in uses.items():
        outcome = system.solve(*_at_the_ends(arguments, data, sample))
        is_lost |= outcome.is_lost
        is_abandoned |= outcome.is_abandoned
        work_per_row = max(work_per_row, outcome.work / len(outcome.is_abandoned) / data.rows)
        longest = max(longest, outcome.longest)
    return PriorOutcome(is_lost, is_abandoned, work_per_row, longest)


def _at_the_ends(arguments: Sequence[Expression], data: Data, sample: Values) -> list[Array]:
    """Return the values of a system's arguments on the rows that decide its steps."""
    return Program(arguments, _with_ends_only(data, arguments))(sample)


def _bound(system: System, node: Expression) -> Expression:
    """Attach a state to the checked system, and drop its `by`: equal constants mark the groups."""
    if isinstance(node, Call) and isinstance(node.function, State):
        return in_system(system, Call(node.function, node.arguments[:-1]))
    return node


def _check_constants(arguments: Sequence[Expression], data: Data) -> None:
    """Refuse a column, other than the time, that has more than one value in a group."""
    elapsed, *formulas, by = arguments
    for formula in (elapsed, *formulas):
        require_plain(formula)
    keys, time = columns_in(by), columns_in(elapsed)[0]
    _, *start = summands(elapsed)
    table = np.array([np.zeros(data.rows), *(data.columns[key] for key in keys)])
    _, first, group = np.unique(table, axis=1, return_index=True, return_inverse=True)
    for name in columns_in(*start, *formulas):
        differs = data.columns[name] != data.columns[name][first][group]
        if differs.any():
            row, column = differs.argmax(), name.strip("[]")
            within = f" of one {listing(keys)}" if keys else ""
            cure = (
                "Write an input that changes during a solution as a formula of the time, in the "
                f"rates, as in where({time} < 5, 1, 0)"
            )
            if not (keys or name == time):
                cure += (
                    ". Only if its values mark separate runs, give each its own solution, as in "
                    f"by: {column} under 'ode'"
                )
            raise StudyError(
                f"'{column}' differs between rows {data.number_of(first[group[row]])} and "
                f"{data.number_of(row)}{within}, but one solution needs one value. {cure}."
            )


def _with_ends_only(data: Data, arguments: Sequence[Expression]) -> Data:
    """Return each group's first and last row in time, which alone decide the solver's steps."""
    if data.couples_rows(*arguments):
        return data
    time, *others = columns_in(*arguments)
    table = np.array([np.zeros(data.rows), *(data.columns[name] for name in others)])
    order = data.columns[time].argsort()
    ends = [
        rows[np.unique(table[:, rows], axis=1, return_index=True)[1]]
        for rows in (order, order[::-1])
    ]
    return data.at_rows(np.union1d(*ends))


def _tried_functions(system: System, arguments: Sequence[Array], data: Data) -> dict[str, Function]:
    """Return the user's functions, in a form that is right for a batch of states."""
    random = random_stream(0)
    names = (ELAPSED, *system.rates, *system.coefficients)
    drawn = (random.choice(np.ravel(argument), (DRAWS, 1)) for argument in arguments)
    values = dict(zip(names, drawn, strict=True))
    # States that start alike would hide a function that mixes up the points of a batch.
    size = max(np.abs(values[state]).max() for state in system.rates) or 1.0
    values |= {state: size * random.random((DRAWS, 1)) for state in system.rates}
    return batchable_at(Data(1, functions=data.functions), list(system.rates.values()), values)


def _check_outcome(lost: float, abandoned: float, parameters: Sequence[str]) -> None:
    """Refuse equations that take too many steps on much of the prior, or are lost on all of it."""
    narrow = f"Narrow the prior of {listing(parameters)}, or check" if parameters else "Check"
    if abandoned > checks.UNDEFINED_SHARE:
        raise StudyError(
            f"over {abandoned:.0%} of the prior, the solution needs more than "
            f"{limits.SOLVER_STEPS:,} steps. It oscillates very fast, or sticks where a rate "
            f"jumps. {narrow} 'start' and the rates."
        )
    if lost == 1:
        raise StudyError(
            "all over the prior, the solution blows up or meets a rate that has no value, before "
            f"the last row. {narrow} 'start', 'initial' and the signs in the rates."
        )
