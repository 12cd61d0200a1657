"""A model's text with every name resolved, before the rows of data are chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from occamflow.model.expression import (
    Call,
    Column,
    Expression,
    columns_in,
)
from occamflow.model.grouping import uses_of_indices
from occamflow.model.scope import table_of

# After an observed column's name, the columns that mark its cells such as <0.05 and >100.
MARKS = {"left": " is at most", "right": " is at least"}


@dataclass(frozen=True)
class Statement:
    column: str  # empty for a model's own log likelihood
    transform: str | None
    distribution: Call
    key: str = field(compare=False, repr=False)  # where it stands in the study
    noise: str | None = None  # the name that it gives to the noise of normal(mean)

    @property
    def table(self) -> str:
        return table_of(self.column)


@dataclass(frozen=True)
class Specification:
    statements: tuple[Statement, ...]  # each after any whose column it uses
    priors: Mapping[str, Call]  # of the parameters used, less noises that take the default
    derived: Mapping[str, Expression]
    new_columns: Mapping[str, Expression]  # the definitions that are observed
    definitions: Sequence[str]  # all that are of use to it
    keys: Mapping[str, str]  # where each prior stands
    ode_key: str | None = None  # and where the differential equations do, if it has any

    @property
    def key(self) -> str:
        """Where the likelihood as a whole stands."""
        key = self.statements[0].key
        return key.rpartition(".")[0] if self.statements[1:] else key

    @property
    def described(self) -> list[Statement]:
        """The statements that have a column."""
        return [own for own in self.statements if own.column]

    @property
    def formulas(self) -> tuple[Expression, ...]:
        distributions = (statement.distribution for statement in self.statements)
        return (
            *distributions,
            *self.priors.values(),
            *self.derived.values(),
            *self.new_columns.values(),
        )

    @property
    def meaning(self) -> tuple[object, ...]:
        """Equal for drafts that make the same model of the same data."""
        named = (self.priors, self.derived, self.new_columns)
        return (self.statements, *(tuple(own.items()) for own in named))

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_in(*(Column(own.column) for own in self.described), *self.formulas)

    def columns_of(self, statement: Statement) -> tuple[str, ...]:
        """Those that a statement needs row by row, with the priors of its indexed parameters."""
        formulas: list[Expression] = [Column(statement.column), statement.distribution]
        for formula in formulas:  # grows with the levels of a hierarchy
            priors = (self.priors.get(name) for name, _ in uses_of_indices(formula))
            formulas += [prior for prior in priors if prior and prior not in formulas]
        names = columns_in(*formulas)
        formulas += [self.new_columns[name] for name in names if name in self.new_columns]
        return tuple(name for name in columns_in(*formulas) if table_of(name) == statement.table)
