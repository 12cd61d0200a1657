"""From the text of a model to its `Specification`: parsing, resolving names, and checking."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter

from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.definitions import Definitions, Text, with_marked_priors
from occamflow.model.expression import (
    INDEX,
    Call,
    Column,
    Expression,
    Matrix,
    Name,
    call,
    calls_in,
    columns_in,
    holds_noise_term,
    names_in,
    rewrite,
    show,
    stem,
    walk,
    without,
)
from occamflow.model.families.user_likelihood import USER_LIKELIHOOD
from occamflow.model.grouping import uses_of_indices
from occamflow.model.model import NOISE
from occamflow.model.ode.states import StateResolver
from occamflow.model.ode.written import Ode
from occamflow.model.parser import Sides, parse, parse_statement
from occamflow.model.regression import CoefficientPriors
from occamflow.model.scope import ROW, Scope, qualified, table_of
from occamflow.model.specification import MARKS, Specification, Statement
from occamflow.model.vocabulary import BASIS_TERMS, SUMMARIES


def specify_model(
    texts: Sequence[Text],
    priors: Mapping[str, Text],
    definitions: Definitions,
    scope: Scope,
    varied: Mapping[str, Sequence[str]],
    ode: Ode | None,
    log_likelihood: Text | None = None,
) -> Specification:
    """Parse a model's formulas, resolve their names in `scope`, and check them against each other.

    `texts` are the statements, and `log_likelihood` is one more term of the likelihood. `varied`
    gives the columns by which to index some parameters.
    """
    for name, prior in priors.items():
        with located(prior.key):
            replace(scope, parameters=[name]).check_clashes()
    scope = replace(scope, parameters=priors.keys())
    specification = _Specifier(priors, definitions, scope, varied, ode).specification(
        texts, log_likelihood
    )
    return replace(specification, ode_key=ode.key) if ode else specification


class _Specifier:
    """The work of `specify_model`, which notes the definitions and columns that it meets."""

    def __init__(
        self,
        priors: Mapping[str, Text],
        definitions: Definitions,
        scope: Scope,
        varied: Mapping[str, Sequence[str]],
        ode: Ode | None,
    ) -> None:
        self._varied = varied
        self._priors, self._definitions, self._scope = priors, definitions, scope
        self._states = (
            StateResolver(ode, lambda formula: self._indexed(self._expanded(formula)))
            if ode
            else None
        )
        self._new_columns: dict[str, Expression] = {}
        self._used: list[str] = []
        self._coefficients = CoefficientPriors()
        for name, text in definitions.texts.items():
            with located(text.key):
                scope.check_clashes(definitions=[name])
        if self._states:
            self._states.check_names(scope, definitions.texts)

    def specification(self, texts: Sequence[Text], log_likelihood: Text | None) -> Specification:
        """Return the specification of a model with these statements."""
        sides: list[Sides] = []
        for text in texts:
            with located(text.key):
                parsed = parse_statement(text.formula)
                column = self._observed(parsed.column)
                if column in (earlier.column for earlier in sides):
                    raise StudyError(
                        f"two statements describe '{column}', which would count it twice. "
                        "Use where(...) in one, or give each its own rows under 'tables'."
                    )
                sides.append(parsed._replace(column=column))
        lacking = [parsed.column for parsed in sides if self._lacks_noise(parsed.distribution)]
        noises = {column: f"{NOISE}[{column}]" if lacking[1:] else NOISE for column in lacking}
        statements = []
        for text, parsed in zip(texts, sides, strict=True):
            with located(text.key):
                statements.append(self._statement(parsed, text.key, noises.get(parsed.column)))
        if states := self._states:
            observed = [statement.column for statement in statements]
            for index, statement in enumerate(statements):
                scope = self._scope.at(statement.table)
                solved = states.put_into(statement.distribution, scope, observed)
                statements[index] = replace(statement, distribution=solved)
            states.check_used()
        last = [self._user_statement(log_likelihood)] if log_likelihood else []
        priors = self._priors_of([*statements, *last])
        derived = self._derived([*statements, *last], priors)
        keys = {stem(name): self._priors[stem(name)].key for name in priors}
        ordered = (*_in_causal_order(statements, self._new_columns), *last)
        return Specification(ordered, priors, derived, self._new_columns, self._used, keys)

    def _expanded(self, formula: Expression) -> Expression:
        """Return the formula with its definitions put in, but for those that
        are observed columns.
        """
        self._used += self._definitions.used_by(formula)
        kept = tuple(name.rpartition(".")[2] for name in self._new_columns)
        return self._definitions.expanded(formula, kept)

    def _indexed(self, formula: Expression) -> Expression:
        """Return the formula with an index on each parameter that `vary` lets differ."""

        def change(node: Expression) -> Expression:
            if isinstance(node, Name) and stem(node.name) in self._varied:
                return call(INDEX, node, *map(parse, self._varied[stem(node.name)]))
            if isinstance(node, Call) and node.function == "shared=":  # which lists bare names
                items = (
                    item.arguments[0] if isinstance(item, Call) else item for item in node.arguments
                )
                return call(node.function, *items)
            return node

        return rewrite(formula, change) if self._varied else formula

    def _observed(self, left: str) -> str:
        """Return the column on the left of a statement. A definition there becomes a new column."""
        table, _, name = left.rpartition(".")
        if name not in self._definitions.texts:
            if column := self._scope.column(left):
                return column
            known = self._scope.known_columns
            raise StudyError(
                f"'{left}' is not a column of the data.{suggestion(left, known)} "
                f"The columns are {listing(known)}."
            )
        formula = self._scope.at(table).resolve(self._expanded(Name(name)))
        tables = {table_of(column) for column in columns_in(formula)}
        if names_in(formula) or len(tables) != 1:
            raise StudyError(
                f"'{name}' is observed, so it must be defined by the columns of one table, "
                "without parameters."
            )
        table = tables.pop()
        self._new_columns[qualified(table, name)] = formula
        self._scope = self._scope.with_column(table, name)
        return qualified(table, name)

    def _lacks_noise(self, distribution: Expression) -> bool:
        """Return whether it holds a normal(mean), whose sd is then an unknown parameter."""
        return any(
            node.function == "normal" and len(node.arguments) == 1
            for node in calls_in(self._expanded(distribution))
        )

    def _statement(self, sides: Sides, key: str, noise: str | None) -> Statement:
        """Resolve and check one statement. `noise` names the sd of any normal(mean) in it."""
        distribution = self._expanded(with_marked_priors(sides.distribution, f"{sides.column} ~"))
        distribution = self._coefficients.taken_from(distribution)
        taken = self._coefficients.distributions
        texts = {name: Text(show(prior), key) for name, prior in taken.items()}
        self._priors = {**texts, **self._priors}
        scope = replace(self._scope, parameters=self._priors.keys()).at(table_of(sides.column))
        if noise:
            scope = _with_implicit_noise(scope, noise)
            distribution = rewrite(distribution, partial(_with_noise, Name(noise)))
        scope = self._states.widened(scope) if self._states else scope
        distribution = scope.resolve_distribution(self._indexed(distribution))
        on_the_right = columns_in(without(distribution, ["range=", "left=", "right="]))
        sources = columns_in(self._new_columns.get(sides.column, Column(sides.column)))
        if sides.column in on_the_right or set(sources) <= set(on_the_right):
            raise StudyError(
                f"'{sources[0]}' is the observed column, so it cannot appear on the right of ~: "
                "the likelihood would not be a distribution of the data. Use the model's "
                "prediction or a column of error bars in its place."
            )
        for column in columns_in(without(distribution, SUMMARIES)):
            if table_of(column) != table_of(sides.column):
                raise StudyError(
                    f"'{column}' is in another table than '{sides.column}', so their rows do not "
                    f"match. Use a column of the same table, or a summary such as mean({column})."
                )
        if distribution.function == "censored":
            distribution = _with_marks(distribution, sides.column)
        return Statement(sides.column, sides.transform, distribution, key, noise)

    def _user_statement(self, text: Text) -> Statement:
        """Return the statement, without a column, that stands for the model's `log_likelihood`."""
        with located(text.key):
            formula = self._scope.resolve(self._expanded(parse(text.formula)))
            if columns := columns_in(without(formula, SUMMARIES)):
                raise StudyError(
                    f"it is one number for all the data, so it cannot use the column "
                    f"'{columns[0]}'. Let its function read the data, or describe the column "
                    "under 'likelihood'."
                )
        return Statement("", None, call(USER_LIKELIHOOD.name, formula), text.key)

    def _priors_of(self, statements: Sequence[Statement]) -> dict[str, Call]:
        """Resolve the prior of every parameter that the statements use, directly or through priors.

        Bare columns in a prior are those of the table whose statements use the parameter.
        """
        tables: dict[str, list[str]] = {}
        indexed: set[str] = set()

        def note(formula: Expression, users: Iterable[str]) -> None:
            indexed.update(name for name, _ in uses_of_indices(formula))
            for name in names_in(formula):
                tables[name] = list(dict.fromkeys([*tables.get(name, ()), *users]))

        for statement in statements:
            note(statement.distribution, [statement.table])
        observed = {statement.column for statement in statements}
        resolved: dict[str, Call] = {}
        while names := [
            parameter
            for parameter in tables
            if parameter not in resolved and stem(parameter) in self._priors
        ]:
            name, text = names[0], self._priors[stem(names[0])]
            is_clear = len(tables[name]) == 1 or name in indexed
            scope = self._scope.at(tables[name][0] if is_clear else None)
            with located(text.key):
                written = self._coefficients.distributions.get(name) or parse(text.formula)
                distribution = resolved[name] = scope.resolve_distribution(
                    self._indexed(self._expanded(written))
                )
                _check_prior(distribution, name in indexed, observed)
            note(distribution, tables[name])
        return resolved

    def _derived(
        self, statements: Sequence[Statement], priors: Mapping[str, Call]
    ) -> dict[str, Expression]:
        """Return the definitions that are formulas of this model's parameters alone."""
        present = {
            *map(
                stem,
                names_in(*(statement.distribution for statement in statements), *priors.values()),
            )
        }
        tables = {statement.table for statement in statements}
        scope = replace(self._scope, parameters=present).at(
            None if len(tables) > 1 else tables.pop()
        )
        quantities = {}
        for name in self._definitions.texts:
            with suppress(StudyError):  # as it may be meant for another model
                formula = scope.resolve(self._indexed(self._definitions.expanded(Name(name))))
                if _is_derived(formula):
                    quantities[name] = formula
                    self._used += self._definitions.used_by(Name(name))
        return quantities


def _with_noise(noise: Name, node: Expression) -> Expression:
    """Return normal(mean) as normal(mean, noise), and any other node as it is."""
    match node:
        case Call("normal", (mean,)):
            return call("normal", mean, noise)
    return node


def _with_implicit_noise(scope: Scope, noise: str) -> Scope:
    """Return the scope with the unknown noise as a parameter, unless its name is taken."""
    if NOISE in (*scope.columns, *scope.constants, *scope.matrices):
        raise StudyError(
            f"normal(mean) has an unknown noise named '{NOISE}', but that name is taken. To use "
            f"it as the known noise, write normal(mean, {NOISE}); otherwise rename it."
        )
    return replace(scope, parameters=[*scope.parameters, noise])


def _with_marks(distribution: Call, column: str) -> Call:
    """Return censored(), with each of its flags also true for cells such as <0.05 or >100."""
    if names_in(*distribution.keyword("left"), *distribution.keyword("right")):
        raise StudyError("left= and right= say which rows are limits, so they hold no parameters.")
    flags = (
        call(f"{side}=", call("or", Column(column + mark), *distribution.keyword(side)))
        for side, mark in MARKS.items()
    )
    return call(distribution.function, *distribution.positional, *flags)


def _check_prior(distribution: Call, is_indexed: bool, observed: set[str]) -> None:
    """Refuse a prior that describes a column, or that uses one row by row where it cannot."""
    if distribution.function in ("censored", "events"):
        raise StudyError(
            f"{distribution.function}() describes a column of data, and cannot be a prior."
        )
    for column in columns_in(without(distribution, SUMMARIES)):
        if not is_indexed or column in observed:
            raise StudyError(
                f"a prior cannot use the column '{column}' row by row. "
                f"Use a summary, such as max({column})."
            )


def _is_derived(formula: Expression) -> bool:
    """Return whether it has one value, or one for each group, at each point of the parameters."""
    indices = {index for _, index in uses_of_indices(formula)}
    is_by_row = any(
        name.rpartition(".")[2] == ROW for parts in indices for name in columns_in(*parts)
    )
    is_term = any(node.function in (*BASIS_TERMS, "repeat") for node in calls_in(formula))
    is_term |= holds_noise_term(formula) or any(isinstance(node, Matrix) for node in walk(formula))
    has_columns = columns_in(without(formula, [*SUMMARIES, INDEX]))
    return (
        bool(names_in(formula)) and len(indices) < 2 and not (is_by_row or is_term or has_columns)
    )


def _in_causal_order(
    statements: Sequence[Statement], new_columns: Mapping[str, Expression]
) -> tuple[Statement, ...]:
    """Sort the statements so that each comes after those whose columns it uses."""
    by_column = {statement.column: statement for statement in statements}
    graph = {}
    for statement in statements:
        used = columns_in(without(statement.distribution, ["range="]))
        graph[statement.column] = [
            name for name in used if name in by_column and name != statement.column
        ]
        sources = columns_in(*filter(None, [new_columns.get(statement.column)]))
        if sources and set(sources) <= by_column.keys():
            raise StudyError(
                f"{statement.key}: '{statement.column}' follows from {listing(sources)}, which "
                "the model describes too. That would count the data twice, so keep one statement."
            )
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1]
        raise StudyError(
            f"{by_column[circle[0]].key}: these columns are explained by each other in a circle, "
            f"which is no distribution: {' -> '.join(circle)}. Let one come first."
        ) from None
    return tuple(by_column[column] for column in order)
