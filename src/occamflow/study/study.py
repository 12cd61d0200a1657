"""A study: one question, with its data read and its models checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from occamflow.entropy.reference import EntropicPrior
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.build import build_model
from occamflow.model.model import Model
from occamflow.model.program import Data
from occamflow.model.scope import Scope, loose_name
from occamflow.study.data import read_matrices, rows_in_use, whole_table
from occamflow.study.families import Member, draft_members, names_written
from occamflow.study.files import portable_names
from occamflow.study.functions import load_functions
from occamflow.study.numbers import constants_of
from occamflow.study.question import Question
from occamflow.study.reading import Cause, Reading
from occamflow.study.reference import bind_reference, names_in_reference
from occamflow.study.sweep import REFERENCE, axes_of, check_sweep, reference_label, reference_of
from occamflow.study.tables.table import Table


@dataclass(frozen=True, eq=False)
class Study:
    question: Question = field(repr=False)
    title: str
    seed: int
    data: Data = field(repr=False)
    labels: Mapping[str, str] = field(repr=False)  # each used column's header
    reading: Reading = field(repr=False)
    members: Mapping[str, Member] = field(repr=False)
    models: Mapping[str, Model] = field(repr=False)
    other_data: Any = field(repr=False)  # given in Python, in place of the study's own
    entropic_prior: EntropicPrior | None = field(repr=False)

    @property
    def is_simulated(self) -> bool:
        return self.other_data is None and self.question.settings.data.simulate is not None

    @property
    def rows_with_gaps(self) -> int:
        return len(self.reading.left_out.get(Cause.GAP, ()))

    @property
    def observed(self) -> str:
        return next(iter(self.models.values())).observed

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
    table: Table


def read_sources(
    question: Question, other_data: Any, seed: int, context: Data | None = None
) -> Sources:
    settings, folder = question.settings, question.folder
    if context is None:
        _ = question.digests  # before the files are read, so that an edit meanwhile shows next time
    with question.blamed():
        constants = constants_of(settings.constants)
        wanted = {loose_name(name) for name in names_written(settings)}
        with located("reference"):
            wanted.update(map(loose_name, names_in_reference(settings.reference)))
        if context is None:
            with located("functions"):
                functions = (
                    load_functions(folder / settings.functions) if settings.functions else {}
                )
            context = Data(matrices=read_matrices(settings.matrices, folder), functions=functions)
        table = whole_table(settings.data, folder, other_data, context, constants, seed, wanted)
    return Sources(context, table)


def bind(question: Question, other_data: Any, seed: int, sources: Sources | None = None) -> Study:
    settings = question.settings
    context, table = sources or read_sources(question, other_data, seed)
    with question.blamed():
        constants, functions = constants_of(settings.constants), context.functions
        scope = Scope(table.names.keys(), constants, (), context.matrices.keys(), functions.keys())
        members = draft_members(settings, scope)
        used = list(dict.fromkeys(name for member in members for name in member.draft.columns))
        data, reading = rows_in_use(table, used, settings.data, context, constants)
        models = {member.name: build_model(member.name, member.draft, data) for member in members}
        with located("reference"):
            entropic_prior = bind_reference(settings.reference, scope, table, members, models)
        check_sweep(settings, models)
        for text in axes_of(settings)[REFERENCE].tolist() if REFERENCE in settings.sweep else ():
            with located(f"sweep.reference: {reference_label(text)}"):
                bind_reference(reference_of(text), scope, table, members, models)
    return Study(
        question=question,
        title=settings.title or question.name,
        seed=seed,
        data=data,
        labels={name: table.label(name) for name in used},
        reading=replace(reading, source=_source(question, other_data)),
        members={member.name: member for member in members},
        models=models,
        other_data=other_data,
        entropic_prior=entropic_prior,
    )


def _source(question: Question, other_data: Any) -> str:
    """Where the rows come from, without a path that is particular to this machine."""
    settings = question.settings.data
    if other_data is not None:
        return "the data given"
    if settings.file is not None:
        return portable_names(question.file_names)[settings.file]
    return "the study's values" if settings.simulate is None else "a simulation"
