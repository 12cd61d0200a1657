"""What each name and call in a formula refers to."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from occamflow.errors import StudyError, listing, suggestion
from occamflow.model.distribution import DISTRIBUTION_NAMES, Distribution, holds_distribution
from occamflow.model.expression import (
    INDEX,
    REGRESSIONS,
    RUN,
    Call,
    Column,
    Expression,
    Matrix,
    Name,
    NoiseTerm,
    Number,
    add,
    columns_in,
    is_keyword,
    names_in,
    show,
)
from occamflow.model.families import WRAPPERS
from occamflow.model.parser import loose_name
from occamflow.model.vocabulary import (
    BASIS_TERMS,
    FUNCTIONS,
    NOISE_TERMS,
    OPERATORS,
    SUMMARIES,
)

_OTHER_SPELLINGS = {"ln": "log", "pow": "power", "expit": "logistic", "sigmoid": "logistic"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}
_INVERSE_LINKS = {
    **dict.fromkeys(("probit", "Phi", "pnorm", "normal_cdf"), "erfc(-z / sqrt(2)) / 2"),
    **dict.fromkeys(("cloglog", "inv_cloglog"), "-expm1(-exp(z))"),
}


ROW = "row"  # as an index, the row's own number, unless a column has that name
_NUMBERS = {"pi": math.pi, "inf": math.inf}


def qualified(table: str, column: str) -> str:
    """Return a column's full name. Those of `data`, whose table has an empty name, stay bare."""
    return f"{table}.{column}" if table else column


def table_of(column: str) -> str:
    """Return the table that a column's full name refers to."""
    return column.rpartition(".")[0]


@dataclass(frozen=True)
class Scope:
    """The names that a formula can use, by kind.

    `tables` lists the columns of every table. `columns` are those of `table`, where a bare name is
    looked for first.
    """

    columns: Collection[str] = ()
    constants: Mapping[str, float] = field(default_factory=dict)
    parameters: Collection[str] = ()
    matrices: Collection[str] = ()
    functions: Collection[str] = ()
    tables: Mapping[str, Collection[str]] = field(default_factory=dict)
    table: str = ""

    def at(self, table: str | None) -> "Scope":
        """Return the scope as seen from one table, or with None from no table in particular."""
        return replace(
            self, columns=() if table is None else self.tables.get(table, ()), table=table or ""
        )

    def with_column(self, table: str, name: str) -> "Scope":
        """Return the scope with one more column in a table."""
        tables = {**self.tables, table: [*self.tables[table], name]}
        return replace(self, tables=tables).at(self.table)

    @property
    def known_columns(self) -> list[str]:
        """The names of all columns, as they can be written from this table."""
        others = (item for item in self.tables.items() if item[1] is not self.columns)
        return [
            *self.columns,
            *(qualified(table, name) for table, names in others for name in names),
        ]

    def check_clashes(
        self, definitions: Collection[str] = (), states: Collection[str] = ()
    ) -> None:
        """Refuse a name that is of two kinds, such as both a column and a constant."""
        kinds = {
            "a column": [
                *self.columns,
                *(name for table in self.tables.values() for name in table),
            ],
            "a constant": self.constants,
            "a matrix": self.matrices,
            "a parameter with a prior": self.parameters,
            "a name under 'define'": definitions,
            "a state": states,
        }
        seen: dict[str, str] = {}
        for kind, names in kinds.items():
            for name in names:
                if seen.setdefault(name, kind) != kind:
                    raise StudyError(f"'{name}' is both {seen[name]} and {kind}. Rename one.")

    def resolve(self, formula: Expression) -> Expression:
        """Return the formula with its calls checked, and its names replaced by what they mean."""
        if isinstance(formula, Name):
            return self._meaning(formula.name)
        if not isinstance(formula, Call):
            return formula
        if formula.function == INDEX:
            return self._indexed(formula)
        if formula.function == "inclusion=" and holds_distribution(formula):
            return Call(formula.function, tuple(map(self.resolve_distribution, formula.arguments)))
        arguments = (
            part for argument in formula.arguments for part in self._arguments(argument, formula)
        )
        resolved = Call(formula.function, tuple(arguments))
        if formula.function in NOISE_TERMS and formula.function not in self.functions:
            return Call(NoiseTerm(formula.function), resolved.arguments)
        self._check_call(resolved)
        return add(*resolved.arguments) if resolved.function == "+" else resolved

    def resolve_distribution(self, distribution: Expression) -> Call:
        """Resolve the arguments of a distribution, whose name is not that of a function."""
        if not isinstance(distribution, Call) or distribution.function not in (
            "normal",
            "multinormal",
            *WRAPPERS,
        ):
            Distribution.from_call(distribution)
        assert isinstance(distribution, Call)
        resolve = self._resolve_parts if distribution.function in WRAPPERS else self.resolve
        return Call(distribution.function, tuple(map(resolve, distribution.arguments)))

    def column(self, name: str) -> str | None:
        """Return the full name of the column that a name means, or None if there is none.

        A bare name is looked for in this scope's table, and then in all. Case and punctuation count
        only where there is an exact match.
        """
        table, _, bare = name.rpartition(".")
        if table:
            if table not in self.tables:
                named = [known for known in self.tables if known]
                cure = f"The tables are {listing(named)}." if named else "Name it under 'tables'."
                raise StudyError(f"there is no table '{table}'.{suggestion(table, named)} {cure}")
            matches = _matches(bare, table, self.tables[table])
        else:
            matches = _matches(name, self.table, self.columns) or [
                match for item in self.tables.items() for match in _matches(name, *item)
            ]
        if len(matches) > 1:
            raise StudyError(f"'{name}' could be any of the columns {listing(matches)}. Name one.")
        return matches[0] if matches else None

    def _arguments(self, node: Expression, parent: Call) -> list[Expression]:
        """Resolve one argument of `parent`, which gives several if it is `columns(first, last)`."""
        is_run = isinstance(node, Call) and node.function == RUN and RUN not in self.functions
        if not (is_run and parent.function in (*REGRESSIONS, *self.functions)):
            return [self.resolve(node)]
        assert isinstance(node, Call)
        match [*map(self.resolve, node.arguments)]:
            case [Column(first), Column(last)] if table_of(first) == table_of(last):
                table = table_of(first)
                names = [qualified(table, name) for name in self.tables.get(table, self.columns)]
                if run := names[names.index(first) : names.index(last) + 1]:
                    return [*map(Column, run)]
                raise StudyError(f"'{first}' comes after '{last}' in the table. Swap them.")
        raise StudyError(f"in {show(node)}, name the first and the last column of a run.")

    def _resolve_parts(self, node: Expression) -> Expression:
        """Resolve an argument that may be a distribution, or a weighted sum of distributions."""
        if not (isinstance(node, Call) and holds_distribution(node)):
            return self.resolve(node)
        if node.function in DISTRIBUTION_NAMES:
            return self.resolve_distribution(node)
        if node.function not in ("+", "*", "/", "repeat"):
            return self.resolve(node)
        return Call(node.function, tuple(map(self._resolve_parts, node.arguments)))

    def _indexed(self, node: Call) -> Call:
        """Resolve a[index], in which a must be a parameter and the index must
        consist of columns.
        """
        parameter, *written = node.arguments
        index = [
            Column(qualified(self.table, ROW))
            if part == Name(ROW) and ROW not in self.columns
            else self.resolve(part)
            for part in written
        ]
        if not isinstance(self.resolve(parameter), Name):
            raise StudyError(f"in {show(node)}, only a parameter can have an index.")
        if not index or names_in(*index) or not all(map(columns_in, index)):
            raise StudyError(
                f"in {show(node)}, the index must be a column, as in {show(parameter)}[subject], "
                f"or {ROW}."
            )
        return Call(INDEX, (parameter, *index))

    def _meaning(self, name: str) -> Expression:
        """Return the constant, parameter, matrix, column or number for which a name stands."""
        if name in self.constants:
            return Number(float(self.constants[name]))
        if name in self.parameters:
            return Name(name)
        if name in self.matrices:
            return Matrix(name)
        if name == "pi" and name in self.columns:
            raise StudyError("'pi' is both a column and a number. Rename it under 'columns'.")
        if name != "pi" and (column := self.column(name)):
            return Column(column)
        if name in _NUMBERS:
            return Number(_NUMBERS[name])
        known = [*self.known_columns, *self.constants, *self.parameters, *self.matrices]
        columns = f" The columns are {listing(self.known_columns)}." if self.known_columns else ""
        if "." in name:
            raise StudyError(f"'{name}' is not a column.{suggestion(name, known)}{columns}")
        raise StudyError(
            f"'{name}' is not a column or a constant, and has no prior.{suggestion(name, known)} "
            f"If it is a parameter, add '{name}: uniform(low, high)' under 'priors'.{columns}"
        )

    def _check_call(self, node: Call) -> None:
        """Refuse an unknown or misplaced function, or a wrong number of arguments."""
        name, count = node.function, len(node.arguments)
        if (
            name in self.functions
            or name in (*OPERATORS, *BASIS_TERMS, "repeat")
            or is_keyword(node)
        ):
            return
        if name in SUMMARIES:
            if count != 1 or names_in(node):
                cure = f" For the {name} of two values, write {name}imum(a, b)."
                raise StudyError(
                    f"{name}() summarises one column, without parameters."
                    + (cure if name in ("min", "max") else "")
                )
        elif name in FUNCTIONS:
            if count != FUNCTIONS[name][1]:
                raise StudyError(f"{name}() takes {FUNCTIONS[name][1]} argument(s), not {count}.")
        elif name == RUN:
            raise StudyError(
                "columns(first, last) stands for several arguments, so it must stand directly "
                "in basis(), subsets() or a function of your own."
            )
        elif name in DISTRIBUTION_NAMES:
            raise StudyError(
                f"{name}() is a distribution, and cannot stand inside a formula. Write a "
                "parameter there, and give it that prior."
            )
        elif name in _INVERSE_LINKS:
            raise StudyError(
                f"'{name}' is not a function. For the probability that goes with a predictor z, "
                f"write {_INVERSE_LINKS[name]}."
            )
        else:
            known = [*FUNCTIONS, *SUMMARIES, *BASIS_TERMS, *NOISE_TERMS, "repeat", *self.functions]
            raise StudyError(
                f"'{name}' is not a function.{suggestion(_OTHER_SPELLINGS.get(name, name), known)} "
                "Write products with *, and put functions of your own in a 'functions' file."
            )


def _matches(name: str, table: str, columns: Collection[str]) -> list[str]:
    """Return the column of exactly this name, or else all that match it loosely."""
    loose = (column for column in columns if loose_name(column) == loose_name(name))
    return [qualified(table, column) for column in ([name] if name in columns else loose)]
