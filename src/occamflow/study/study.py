"""A study: one question, with its data read and its models checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from occamflow.entropy.reference import EntropicPrior
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.build import build_model
from occamflow.model.model import Model
from occamflow.model.program import Data
from occamflow.model.scope import Scope, table_of
from occamflow.study.comparable import check_same_measure
from occamflow.study.data import Context, read_matrices, whole_table
from occamflow.study.families import Member, draft_members
from occamflow.study.files import portable_names
from occamflow.study.functions import load_functions
from occamflow.study.names import definitions_of, wanted_columns
from occamflow.study.numbers import constants_of
from occamflow.study.question import Question
from occamflow.study.reading import Cause, Reading
from occamflow.study.reference import bind_reference
from occamflow.study.rows import rows_in_use
from occamflow.study.schema import StudySettings
from occamflow.study.sweep import REFERENCE, axes_of, check_sweep, reference_label, reference_of
from occamflow.study.tables.table import Table


@dataclass(frozen=True, eq=False)
class Study:
    question: Question = field(repr=False)
    title: str
    seed: int
    datasets: Mapping[str, Data] = field(repr=False)  # the rows of each observed column
    readings: Mapping[str, Reading] = field(repr=False)  # and the account of them
    labels: Mapping[str, str] = field(repr=False)  # each used column's header
    members: Mapping[str, Member] = field(repr=False)
    models: Mapping[str, Model] = field(repr=False)
    other_data: Any = field(repr=False)  # given in Python, in place of the study's own
    entropic_prior: EntropicPrior | None = field(repr=False)

    @property
    def data(self) -> Data:
        """The rows of the first observed column."""
        return next(iter(self.datasets.values()))

    @property
    def rows(self) -> int:
        return sum(data.rows for data in self.datasets.values())

    @property
    def simulated_tables(self) -> list[str]:
        settings = self.question.settings
        given = given_tables(settings, self.other_data)
        return [
            name
            for name, own in settings.sources.items()
            if own.simulate is not None and name not in given
        ]

    @property
    def is_simulated(self) -> bool:
        return bool(self.simulated_tables)

    @property
    def rows_with_gaps(self) -> int:
        return sum(len(own.left_out.get(Cause.GAP, ())) for own in self.readings.values())

    def observed_column(self, name: str | None) -> str:
        """By its full or its bare name; by default the first."""
        found = [own for own in self.datasets if name in (None, own, own.rpartition(".")[2])]
        if not found or (name and found[1:] and name not in found):
            raise StudyError(f"observed: give one of {listing(self.datasets)}, not '{name}'.")
        return name if name and name in found else found[0]

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise StudyError(
                f"there is no model '{name}'.{suggestion(str(name), self.models)} "
                f"The models are {listing(self.models)}."
            )
        return self.models[name]

    def changed(self, data: Any, seed: int | None) -> "Study":
        """With other data or another seed, where given."""
        seed = self.seed if seed is None else seed
        if data is None and (seed == self.seed or not self.is_simulated):
            return replace(self, seed=seed)
        return bind(replace(self.question), data, seed)


class Sources(NamedTuple):
    """What a study takes from its files, which a sweep need not read again."""

    context: Data  # the matrices, whole, and the functions
    tables: Mapping[str, Table]


def given_tables(settings: StudySettings, other_data: Any) -> dict[str, Any]:
    """The data given in Python, by the table that each replaces."""
    if other_data is None:
        return {}
    names = {table or "data": table for table in settings.sources}
    if settings.tables and isinstance(other_data, Mapping) and other_data.keys() <= names.keys():
        return {names[name]: own for name, own in other_data.items()}
    if len(names) > 1 and "data" not in names:
        raise StudyError(
            f"data: the study has the tables {listing(names)}. Give a dict with any of those keys."
        )
    return {next(iter(names.values())): other_data}


def read_sources(
    question: Question, other_data: Any, seed: int, context: Data | None = None
) -> Sources:
    settings, folder = question.settings, question.folder
    if context is None:
        _ = question.digests  # before the files are read, so that an edit meanwhile shows next time
    with question.blamed():
        constants, wanted = constants_of(settings.constants), wanted_columns(settings)
        if context is None:
            with located("functions"):
                functions = (
                    load_functions(folder / settings.functions) if settings.functions else {}
                )
            context = Data(matrices=read_matrices(settings.matrices, folder), functions=functions)
        own = Context(context, constants, definitions_of(None, settings), seed)
        given = given_tables(settings, other_data)
        tables = {
            name: whole_table(name, source, folder, given.get(name), own, wanted[name])
            for name, source in settings.sources.items()
        }
    return Sources(context, tables)


def bind(question: Question, other_data: Any, seed: int, sources: Sources | None = None) -> Study:
    settings = question.settings
    context, tables = sources or read_sources(question, other_data, seed)
    with question.blamed():
        constants = constants_of(settings.constants)
        names = {name: table.names.keys() for name, table in tables.items()}
        scope = Scope(
            (), constants, (), context.matrices.keys(), context.functions.keys(), names
        ).at("")
        members = draft_members(settings, scope)
        drafts = [member.draft for member in members]
        rows = rows_in_use(drafts, tables, settings.sources, context, constants)
        datasets = {column: own.data for column, own in rows.items()}
        models = {own.name: build_model(own.name, own.draft, datasets) for own in members}
        check_same_measure(list(models.values()), [member.family for member in members])
        with located("reference"):
            entropic_prior = bind_reference(settings.reference, scope, tables, members, models)
        check_sweep(settings, models)
        for text in axes_of(settings)[REFERENCE].tolist() if REFERENCE in settings.sweep else ():
            with located(f"sweep.reference: {reference_label(text)}"):
                bind_reference(reference_of(text), scope, tables, members, models)
    return Study(
        question=question,
        title=settings.title or question.name,
        seed=seed,
        datasets=datasets,
        readings={
            column: replace(own.reading, source=_source(question, other_data, table_of(column)))
            for column, own in rows.items()
        },
        labels={name: label for own in rows.values() for name, label in own.labels.items()},
        members={member.name: member for member in members},
        models=models,
        other_data=other_data,
        entropic_prior=entropic_prior,
    )


def _source(question: Question, other_data: Any, table: str) -> str:
    """Where the rows come from, without a path that is particular to this machine."""
    settings = question.settings.sources[table]
    if table in given_tables(question.settings, other_data):
        return "the data given"
    if settings.file is not None:
        return portable_names(question.file_names)[settings.file]
    return "the study's values" if settings.simulate is None else "a simulation"
