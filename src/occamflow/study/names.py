"""The names that a study's formulas use, as far as the text alone shows them."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from occamflow.errors import located
from occamflow.model.definitions import Definitions, Text
from occamflow.model.expression import (
    BY,
    INDEX,
    REGRESSIONS,
    RUN,
    ZERO,
    Call,
    Expression,
    Name,
    call,
    calls_in,
    compares_with_text,
    names_in,
    substitute,
)
from occamflow.model.ode.written import Ode
from occamflow.model.parser import loose_name, parse, parse_statement
from occamflow.study.schema import StudySettings, table_key
from occamflow.study.tables.runs import run_of


class Wanted(NamedTuple):
    """The loose names of the columns that a table may have to supply, and its runs of columns."""

    columns: set[str]
    labels: set[str]  # those of them that are compared with text, or that name groups
    terms: set[str]  # those of them that are terms of a regression, and so may hold either


def statement_texts(family: str, settings: StudySettings) -> list[Text]:
    """Return the statements under a family's `likelihood`."""
    likelihood, key = settings.models[family].likelihood, f"models.{family}.likelihood"
    if isinstance(likelihood, str):
        return [Text(likelihood, key)]
    return [Text(text, f"{key}.{place}") for place, text in enumerate(likelihood or (), start=1)]


def log_likelihood_text(family: str, settings: StudySettings) -> Text | None:
    """Return a family's `log_likelihood`, if it has one."""
    formula = settings.models[family].log_likelihood
    return Text(formula, f"models.{family}.log_likelihood") if formula else None


def prior_texts(family: str, settings: StudySettings) -> dict[str, Text]:
    """Return the priors that a family can use: the study's, and its own, which take precedence."""
    of_family = _texts(settings.models[family].priors, f"models.{family}.priors")
    return _texts(settings.priors, "priors") | of_family


def definitions_of(family: str | None, settings: StudySettings) -> Definitions:
    """Return the study's definitions, with those of one family if that is given."""
    of_family = _texts(settings.models[family].define, f"models.{family}.define") if family else {}
    return Definitions(_texts(settings.define, "define") | of_family)


def ode_of(family: str, settings: StudySettings) -> Ode | None:
    """Return a family's differential equations, if it has any."""
    if (ode := settings.models[family].ode) is None:
        return None
    key = f"models.{family}.ode"
    return Ode(
        Text(ode.time, f"{key}.time"),
        Text(ode.start, f"{key}.start"),
        _texts(ode.initial, f"{key}.initial"),
        _texts(ode.rates, f"{key}.rates"),
        [Text(column, f"{key}.by") for column in ode.by],
        key,
    )


def model_formulas(family: str, settings: StudySettings) -> list[Expression]:
    """Return every formula that a family can use, parsed. A statement is a call
    on its two sides.
    """
    formulas: list[Expression] = []
    for text in statement_texts(family, settings):
        with located(text.key):
            sides = parse_statement(text.formula)
        formulas.append(call("~", Name(sides.column), sides.distribution))
    others = [
        *filter(None, [log_likelihood_text(family, settings)]),
        *prior_texts(family, settings).values(),
        *definitions_of(family, settings).texts.values(),
    ]
    for text in others:
        with located(text.key):
            formulas.append(parse(text.formula))
    if ode := ode_of(family, settings):
        formulas += ode.formulas
    with located(f"models.{family}.vary"):
        return formulas + [
            call(INDEX, ZERO, parse(column)) for column in settings.models[family].vary
        ]


def reference_formulas(settings: StudySettings) -> list[Expression]:
    """Return the right side of each statement of the reference, parsed."""
    with located("reference"):
        texts = settings.reference.statements if settings.reference else ()
        return [parse(text.rpartition("~")[2]) for text in texts]


def wanted_columns(settings: StudySettings) -> dict[str, Wanted]:
    """Return, for each table, the columns that the study's text may refer to.

    Only these need be read, so that a fault in any other column does no harm.
    """
    names, labels, terms, runs = set[str](), set[str](), set[str](), set[tuple[str, str]]()
    of_tables = _table_formulas(settings)
    # These mean columns even where a model has a parameter of the same name.
    names.update(names_in(*of_tables))
    shared = [*reference_formulas(settings), *of_tables]
    for family, model in settings.models.items():
        formulas = [*model_formulas(family, settings), *shared]
        known = {*settings.priors, *model.priors, *model.each, *settings.define, *model.define}
        names |= set(names_in(*formulas)) - known - {*model.states} - settings.constants.keys()
        labels.update(_label_names(formulas))
        for node in calls_in(*formulas):
            match node:
                case Call(function, (Name(first), Name(last))) if function == RUN:
                    runs.add((first, last))
                case Call(function, arguments) if function in REGRESSIONS:
                    terms.update(part.name for part in arguments if isinstance(part, Name))

    names.update(filter(None, [settings.plot.x, settings.plot.by]))
    labels.update(filter(None, [settings.plot.by]))
    terms.update(filter(None, [settings.plot.x]))  # so that text there gets its own message

    def of_table(written: set[str], table: str) -> set[str]:
        parts = (name.rpartition(".") for name in written)
        return {loose_name(column) for prefix, _, column in parts if prefix in ("", table)}

    def wanted(table: str) -> Wanted:
        ends = (product(of_table({first}, table), of_table({last}, table)) for first, last in runs)
        of_runs = {run_of(*pair) for pairs in ends for pair in pairs}
        as_labels = of_table(labels & names, table)
        return Wanted(of_table(names, table) | of_runs, as_labels, of_table(terms, table) | of_runs)

    return {table: wanted(table) for table in settings.sources}


def _table_formulas(settings: StudySettings) -> list[Expression]:
    """Return the uses that `where`, `wide` and `by` make of columns, as formulas."""
    formulas: list[Expression] = []
    for table, source in settings.sources.items():
        if source.where:
            with located(f"{table_key(table)}.where"):
                where = definitions_of(None, settings).expanded(parse(source.where))
            formulas.append(substitute(where, dict.fromkeys(settings.constants, ZERO)))
        if wide := source.wide:
            prefix = f"{table}." * bool(table)
            subject, by, value = (
                Name(prefix + column) for column in (wide.id, wide.by, wide.value)
            )
            formulas += [call(INDEX, ZERO, subject, by), value]
    if settings.by:
        formulas.append(call(BY, *map(Name, settings.by.column)))
    return formulas


def _label_names(formulas: list[Expression]) -> Iterator[str]:
    """Yield the names that index a parameter, name groups, or are compared with text."""
    for node in calls_in(*formulas):
        if node.function in (INDEX, BY) or compares_with_text(node):
            yield from (part.name for part in node.arguments if isinstance(part, Name))


def _texts(formulas: Mapping[str, str], key: str) -> dict[str, Text]:
    return {name: Text(text, f"{key}.{name}") for name, text in formulas.items()}
