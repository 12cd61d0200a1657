"""A study's `reference`, bound to its data and checked against its models."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from occamflow.entropy.reference import EntropicPrior, Reference
from occamflow.entropy.refusals import check_model
from occamflow.errors import StudyError, suggestion
from occamflow.model import checks
from occamflow.model.expression import Call, Expression, Name, columns_in, names_in, show
from occamflow.model.law import Law, as_normal
from occamflow.model.model import Model
from occamflow.model.parser import parse, parse_likelihood
from occamflow.model.program import Data, Program
from occamflow.model.scope import Scope, require_plain, settle
from occamflow.study.families import Member
from occamflow.study.schema import ReferenceSettings
from occamflow.study.tables.table import Table

_FLAT, _MIXTURE, _NONE = _WORDS = ("flat", "mixture", "none")


def names_in_reference(settings: ReferenceSettings | None) -> tuple[str, ...]:
    return names_in(_sides(settings)[1]) if settings else ()


def bind_reference(
    settings: ReferenceSettings | None,
    scope: Scope,
    table: Table,
    members: Iterable[Member],
    models: Mapping[str, Model],
) -> EntropicPrior | None:
    if settings is None:
        return None
    left, right = _sides(settings)
    first = next(iter(models.values()))
    if left is not None and scope.column(left) != first.observed:
        raise StudyError(
            f"it describes '{left}', but the models describe '{first.observed}'. Correct it."
        )
    word = right.name.lower() if isinstance(right, Name) else None
    if word == _NONE:
        return None
    reference: Reference | None
    if word in _WORDS:
        text, reference = word, Reference() if word == _FLAT else None
    elif word:
        raise StudyError(
            f"'{show(right)}' is not a reference.{suggestion(word, _WORDS)} Write flat, mixture, "
            "none, or a distribution with its arguments, such as normal(0, 5)."
        )
    else:
        text, reference = _distribution(right, scope, table, first)
    if reference is None:
        _check_mixture(settings, members)
    prior = EntropicPrior(
        text, reference, settings.level, settings.accuracy, settings.method != "auto"
    )
    for model in models.values():
        check_model(model, prior)
    return prior


def _sides(settings: ReferenceSettings) -> tuple[str | None, Expression]:
    text = settings.distribution
    return parse_likelihood(text) if "~" in text else (None, parse(text))


def _distribution(
    law: Expression, scope: Scope, table: Table, model: Model
) -> tuple[str, Reference]:
    known = [*scope.constants, *scope.matrices, *scope.columns, "pi"]
    for name in names_in(law):
        if name not in known and not scope.column(name):
            raise StudyError(
                f"'{name}' is not a constant or a column.{suggestion(name, known)} "
                "A reference has no parameters: write a number, or add it under 'constants'."
            )
    resolved = scope.resolve_law(law)
    if model.observed in columns_in(resolved):
        raise StudyError(
            f"it says what '{model.observed}' could be before it is seen, so it cannot use that "
            "column. Write numbers that you knew beforehand."
        )
    data = _with_columns(model.data, columns_in(resolved), table)
    settled = settle(resolved, data)
    assert isinstance(settled, Call)
    plain, matrix = as_normal(settled, data)
    require_plain(plain)
    own = Law.from_call(plain)
    with np.errstate(all="ignore"):
        checks.check_likelihood(own, None, data, {})
    arguments = tuple(
        part.reshape(-1) if part.ndim else part for part in Program(own.arguments, data)({})
    )
    reference = Reference(own.distribution, arguments, data.matrices[matrix] if matrix else None)
    return f"{model.observed} ~ {show(settled)}", reference


def _with_columns(data: Data, names: Iterable[str], table: Table) -> Data:
    """A column that only the reference uses must not change which rows the models see."""
    columns = dict(data.columns)
    for name in (name for name in names if name not in columns):
        columns[name] = table.numbers(name)[
            np.searchsorted(table.row_numbers, data.number_of(np.arange(data.rows)))
        ]
        if (is_gap := np.isnan(columns[name])).any():
            row = data.number_of(is_gap.argmax())
            raise StudyError(
                f"'{name}' has no value in row {row}, which the models use. Fill it in."
            )
    return replace(data, columns=columns)


def _check_mixture(settings: ReferenceSettings, members: Iterable[Member]) -> None:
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
