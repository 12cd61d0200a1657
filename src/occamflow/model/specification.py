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
    """One line of a likelihood, `transform(column) ~ distribution`, with its names resolved."""

    column: str  # empty for a model's own log likelihood
    transform: str | None
    distribution: Call
    key: str = field(compare=False, repr=False)  # where it stands in the study
    noise: str | None = None  # the name that it gives to the noise of normal(mean)

    @property
    def table(self) -> str:
        """The name of the table that holds the observed column."""
        return table_of(self.column)


@dataclass(frozen=True)
class Specification:
    """All that a study says of one model. `build_model` binds it to data."""

    statements: tuple[Statement, ...]  # each after any whose column it uses
    priors: Mapping[str, Call]  # of the parameters used, less noises that take the default
    derived: Mapping[str, Expression]
    new_columns: Mapping[str, Expression]  # the definitions that are observed
    definitions: Sequence[str]  # all that are of use to it
    keys: Mapping[str, str]  # where each prior stands
    ode_key: str | None = None  # and where the differential equations do, if it has any

    @property
    def key(self) -> str:
        """The key of the study under which the likelihood as a whole stands."""
        key = self.statements[0].key
        return key.rpartition(".")[0] if self.statements[1:] else key

    @property
    def described(self) -> list[Statement]:
        """The statements that describe a column: all but a user's log likelihood."""
        return [statement for statement in self.statements if statement.column]

    @property
    def formulas(self) -> tuple[Expression, ...]:
        """Every formula: the statements' distributions, the priors and the definitions in use."""
        distributions = (statement.distribution for statement in self.statements)
        return (
            *distributions,
            *self.priors.values(),
            *self.derived.values(),
            *self.new_columns.values(),
        )

    @property
    def meaning(self) -> tuple[object, ...]:
        """A hashable value that is equal for specifications which make the same model."""
        named = (self.priors, self.derived, self.new_columns)
        return (self.statements, *(tuple(formulas.items()) for formulas in named))

    @property
    def columns(self) -> tuple[str, ...]:
        """The observed columns, and then all others that a formula uses."""
        return columns_in(
            *(Column(statement.column) for statement in self.described), *self.formulas
        )

    def columns_of(self, statement: Statement) -> tuple[str, ...]:
        """Return the columns that a statement needs row by row, with its indexed priors' too."""
        formulas: list[Expression] = [Column(statement.column), statement.distribution]
        for formula in formulas:  # grows with the levels of a hierarchy
            priors = (self.priors.get(name) for name, _ in uses_of_indices(formula))
            formulas += [prior for prior in priors if prior and prior not in formulas]
        names = columns_in(*formulas)
        formulas += [self.new_columns[name] for name in names if name in self.new_columns]
        return tuple(name for name in columns_in(*formulas) if table_of(name) == statement.table)
