"""A study's `reference`, bound to its data and checked against its models."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from occamflow.entropy.reference import ColumnReference, EntropicPrior, Reference
from occamflow.entropy.refusals import check_model
from occamflow.errors import StudyError, listing, suggestion
from occamflow.model import checks
from occamflow.model.distribution import Distribution
from occamflow.model.expression import Call, Expression, Name, columns_in, names_in, show
from occamflow.model.families.censored import censored
from occamflow.model.model import Model
from occamflow.model.noise.checks import check_covariance
from occamflow.model.noise.statement import as_normal
from occamflow.model.observation import Observation
from occamflow.model.parser import parse, parse_statement
from occamflow.model.program import Data, Program
from occamflow.model.scope import Scope, table_of
from occamflow.model.settling import require_plain, settle
from occamflow.study.columns import read_columns, text_columns
from occamflow.study.families import Member
from occamflow.study.schema import ReferenceSettings
from occamflow.study.tables.table import DataTable

_FLAT, _MIXTURE, _NONE = _WORDS = ("flat", "mixture", "none")


def bind_reference(
    settings: ReferenceSettings | None,
    scope: Scope,
    tables: Mapping[str, DataTable],
    members: Iterable[Member],
    models: Mapping[str, Model],
) -> EntropicPrior | None:
    """Return the entropic prior that a study's `reference` defines, or None if there is none.

    Raises StudyError if the reference does not suit the data or any of the models.
    """
    if settings is None:
        return None
    first = next(iter(models.values()))
    word = None if settings.statements[1:] else _word(_sides(settings.statements[0])[1])
    if word == _NONE:
        return None
    reference, text = None, _MIXTURE
    if word == _MIXTURE:
        _check_mixture(settings, members)
    else:
        distributions = _distributions_by_column(settings, scope, first)
        texts, columns = [], {}
        for observation in first.observations:
            table = table_of(observation.column)
            text, columns[observation.column] = _distribution(
                distributions[observation.column],
                scope.at(table),
                tables[table],
                observation,
                distributions.keys(),
            )
            texts.append(f"{observation.column} ~ {text}")
        reference = Reference(columns)
        text = _FLAT if reference.is_flat else "; ".join(texts)
    prior = EntropicPrior(
        text, reference, settings.level, settings.accuracy, settings.method != "auto"
    )
    for model in models.values():
        check_model(model, prior)
    return prior


def _sides(text: str) -> tuple[str | None, Expression]:
    """Return the column that a reference's statement names, if any, and its right side."""
    if "~" not in text:
        return None, parse(text)
    column, distribution, transform = parse_statement(text)
    if transform:
        raise StudyError(
            f"a reference describes '{column}' itself, as the models may transform it in different "
            "ways. For a normal logarithm, write lognormal."
        )
    return column, distribution


def _word(right: Expression) -> str | None:
    """Return flat, mixture or none, if the right side is a bare word, and refuse any other word."""
    if not isinstance(right, Name):
        return None
    if (word := right.name.lower()) not in _WORDS:
        raise StudyError(
            f"'{show(right)}' is not a reference.{suggestion(word, _WORDS)} Write flat, mixture, "
            "none, or a distribution with its arguments, such as normal(0, 5)."
        )
    return word


def _distributions_by_column(
    settings: ReferenceSettings, scope: Scope, model: Model
) -> dict[str, Expression]:
    """Return the reference's formula for each observed column, which must all have one."""
    observed = [part.column for part in model.observations]
    described = listing(f"'{column}'" for column in observed)
    sides = list(map(_sides, settings.statements))
    if len(sides) == 1 and sides[0][0] is None and (model.lone or _word(sides[0][1])):
        return dict.fromkeys(observed, sides[0][1])
    distributions = {}
    for left, distribution in sides:
        bare = (name for name in observed if left in (name, name.rpartition(".")[2]))
        column = left and (scope.column(left) or next(bare, None))
        if left and column not in observed:
            raise StudyError(
                f"it describes '{left}', but the models describe {described}. Correct it."
            )
        distributions[column or ""] = distribution
    if sorted(distributions) != sorted(observed) or len(distributions) < len(sides):
        raise StudyError(
            f"the models describe {described}. List one statement for each, such as "
            f"'{observed[0]} ~ normal(0, 5)' or '{observed[0]} ~ flat'."
        )
    return distributions


def _distribution(
    distribution: Expression,
    scope: Scope,
    table: DataTable,
    observation: Observation,
    observed: Collection[str],
) -> tuple[str, ColumnReference]:
    """Return one column's reference as text, and with its arguments evaluated on the rows."""
    if (word := _word(distribution)) == _FLAT:
        return _FLAT, ColumnReference()
    if word:
        raise StudyError(f"{word} goes with all the columns at once. Write reference: {word}.")
    known = [*scope.constants, *scope.matrices, *scope.columns, "pi", "inf"]
    for name in names_in(distribution):
        if name not in known and not scope.column(name):
            raise StudyError(
                f"'{name}' is not a constant or a column.{suggestion(name, known)} "
                "A reference has no parameters: write a number, or add it under 'constants'."
            )
    resolved = scope.resolve_distribution(distribution)
    if resolved.function == "censored":
        raise StudyError("write it without censored(). It takes the models' limits by itself.")
    for column in columns_in(resolved):
        if column in observed:
            raise StudyError(
                f"it says what '{column}' could be before it is seen, so it cannot use that "
                "column. Write numbers that you knew beforehand."
            )
        if table_of(column) != scope.table:
            raise StudyError(f"'{column}' is in another table than '{observation.column}'.")
    data = _with_columns(observation.data, resolved, table)
    settled = settle(resolved, data)
    assert isinstance(settled, Call)
    plain, covariance = as_normal(settled, data)
    require_plain(plain)
    checked = Distribution.from_call(plain)
    with np.errstate(all="ignore"):
        checks.check_likelihood(checked, None, data, {})
    if covariance:
        check_covariance(covariance, {})
    family = checked.family
    arguments = [
        part.reshape(-1) if part.ndim else part for part in Program(checked.arguments, data)({})
    ]
    if (sides := observation.limit_sides).any():  # so that it is in the models' own measure
        family = censored(family)
        arguments += [observation.raw, 1.0 * (sides < 0), 1.0 * (sides > 0)]
    return show(settled), ColumnReference(family, tuple(arguments), covariance)


def _with_columns(data: Data, formula: Expression, table: DataTable) -> Data:
    """Add the columns that only the reference uses, without changing which rows the models see."""
    names = [name for name in columns_in(formula) if name not in data.columns]
    rows = np.searchsorted(table.row_numbers, data.number_of(np.arange(data.rows)))
    more = read_columns(table, names, text_columns([formula])).at_rows(rows)
    for name, column in more.columns.items():
        if (is_gap := np.isnan(column)).any():
            row = data.number_of(is_gap.argmax())
            raise StudyError(
                f"'{name}' has no value in row {row}, which the models use. Fill it in."
            )
    return replace(data.with_columns(more.columns), levels={**data.levels, **more.levels})


def _check_mixture(settings: ReferenceSettings, members: Iterable[Member]) -> None:
    """Refuse the mixture of the models as a reference where it has no meaning."""
    if settings.level == "parameter":
        raise StudyError(
            "the mixture is a prediction of whole models, so it goes with level: model. For level "
            "'parameter', write a distribution."
        )
    for member in members:
        if member.prior_probability == 0:
            raise StudyError(
                f"{member.name} has probability 0, so it is no part of the mixture and cannot be "
                "weighed against it. Give it a probability, or remove it."
            )
