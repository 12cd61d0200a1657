"""From the equations as they are written, to the call for which each state's name stands."""

from collections.abc import Callable, Collection
from dataclasses import replace

from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.definitions import Text
from occamflow.model.expression import (
    BY,
    INDEX,
    ZERO,
    Call,
    Column,
    Expression,
    Name,
    add,
    call,
    columns_in,
    names_in,
    rewrite,
    substitute,
    without,
)
from occamflow.model.ode.equations import with_coefficients
from occamflow.model.ode.stacking import ELAPSED
from occamflow.model.ode.system import State, System, states_in
from occamflow.model.ode.written import Ode, parsed
from occamflow.model.scope import Scope, table_of
from occamflow.model.settling import require_plain
from occamflow.model.vocabulary import SUMMARIES, TESTS


class StateResolver:
    """Puts a model's states into its statements. `expanded` readies a formula to be resolved."""

    def __init__(self, ode: Ode, expanded: Callable[[Expression], Expression]) -> None:
        self._ode, self._expanded = ode, expanded
        self._is_used = False

    def check_names(self, scope: Scope, definitions: Collection[str]) -> None:
        """Refuse a state that lacks a rate or a first value, or whose name is taken."""
        ode = self._ode
        for name, text in ode.initial.items():
            if name not in ode.rates:
                raise StudyError(
                    f"{text.key}: '{name}' has no rate.{suggestion(name, ode.rates)} The states "
                    f"under 'rates' are {listing(ode.rates)}."
                )
        for name, text in ode.rates.items():
            with located(text.key):
                scope.check_clashes(definitions, states=[name])
                if name not in ode.initial:
                    raise StudyError(f"'{name}' also needs its first value, under 'initial'.")

    def check_used(self) -> None:
        """Refuse equations whose states no statement has used."""
        if not self._is_used:
            raise StudyError(
                f"{self._ode.key}: the likelihood uses none of the states, "
                f"{listing(self._ode.rates)}. Put one on the right of ~, or remove the equations."
            )

    def widened(self, scope: Scope) -> Scope:
        """Return a scope in which the states' names resolve to themselves."""
        return replace(scope, parameters=[*scope.parameters, *self._ode.rates])

    def put_into(self, distribution: Call, scope: Scope, observed: Collection[str]) -> Call:
        """Return a resolved distribution with a `State` call in place of each state's name.

        The call's arguments are the time since the start, the initial values, the coefficients of
        the rates, and the columns of `by`, all from the scope's table.
        """
        ode, scope = self._ode, self.widened(scope)
        if ode.rates.keys().isdisjoint(names_in(distribution)):
            return distribution
        self._is_used = True
        time, start = _column(ode.time, scope), self._constant(ode.start, scope)
        running = add(Name(ELAPSED), start)
        rates, coefficients = with_coefficients(
            {
                state: _replaced(self._resolved(text, scope), time, running)
                for state, text in ode.rates.items()
            }
        )
        for state, text in ode.rates.items():
            with located(text.key):
                require_plain(rates[state])
        arguments = (
            add(time, call("negative", start)),
            *(self._constant(ode.initial[state], scope) for state in rates),
            *coefficients.values(),
            call(BY, *(_column(text, scope) for text in ode.by)),
        )
        for column in columns_in(*(without(argument, SUMMARIES) for argument in arguments)):
            if column in observed or table_of(column) != scope.table:
                raise StudyError(
                    f"{ode.key}: the equations cannot use '{column}' row by row, as it is "
                    f"{'observed' if column in observed else 'in another table'}. Write a "
                    "parameter in its place."
                )
        system = System(rates, tuple(coefficients))
        calls = {name: Call(State(name, system), arguments) for name in rates}
        formulas = (
            rewrite(substitute(argument, calls), _keeping_gaps)
            for argument in distribution.arguments
        )
        return Call(distribution.function, tuple(formulas))

    def _resolved(self, text: Text, scope: Scope) -> Expression:
        written = parsed(text)
        with located(text.key):
            return scope.resolve(self._expanded(written))

    def _constant(self, text: Text, scope: Scope) -> Expression:
        """Resolve a formula that is needed before solving, and so may use no state."""
        formula = self._resolved(text, scope)
        if states := self._ode.rates.keys() & names_in(formula):
            raise StudyError(
                f"{text.key}: this is needed before the equations are solved, so it cannot use the "
                f"state '{min(states)}'. Write it with parameters and constants."
            )
        return formula


def _column(text: Text, scope: Scope) -> Column:
    """Return the column of the scope's table that a key such as `time` names."""
    written = parsed(text)
    with located(text.key):
        column = scope.column(written.name) if isinstance(written, Name) else None
        if column is None or table_of(column) != scope.table:
            table = f"the table '{scope.table}'" if scope.table else "the data"
            hint = suggestion(text.formula, scope.columns)
            raise StudyError(
                f"'{text.formula}' is not a column of {table}.{hint} The columns are "
                f"{listing(scope.columns)}."
            )
    return Column(column)


def _keeping_gaps(node: Expression) -> Expression:
    """Make a test of a state NaN where that has blown up. It would otherwise be a plain 0 or 1."""
    if not isinstance(node, Call) or node.function not in ("where", *TESTS):
        return node
    tested = states_in(*node.arguments[: 1 if node.function == "where" else None])
    return add(node, call("*", ZERO, tested[0])) if tested else node


def _replaced(node: Expression, time: Column, running: Expression) -> Expression:
    """Put the solver's running time in place of the time column, except in
    summaries and indices.
    """
    if node == time:
        return running
    if not isinstance(node, Call) or node.function in (*SUMMARIES, INDEX):
        return node
    arguments = tuple(_replaced(part, time, running) for part in node.arguments)
    return add(*arguments) if node.function == "+" else Call(node.function, arguments)
