"""A study: one question, with its data read and its models checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from occamflow.entropy.reference import EntropicPrior
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.evidence.engine import is_surely_possible
from occamflow.evidence.posterior.prediction import View
from occamflow.evidence.posterior.row_likelihoods import check_pointwise
from occamflow.model.build import build_model
from occamflow.model.model import Model
from occamflow.model.program import Data
from occamflow.model.scope import Scope, table_of
from occamflow.study.comparable import check_same_measure
from occamflow.study.families import Member, specify_members
from occamflow.study.files import portable_names
from occamflow.study.numbers import constants_of
from occamflow.study.presentation import views_of
from occamflow.study.question import Question
from occamflow.study.reading import Cause, Reading
from occamflow.study.reference import bind_reference
from occamflow.study.rows import rows_in_use
from occamflow.study.sources import Sources, blamed, given_tables, read_sources
from occamflow.study.split import Label
from occamflow.study.sweep import REFERENCE, axes_of, check_sweep, reference_label, reference_of

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Study:
    """A study that `occamflow.load` has read and checked.

    `models` holds its models by name, `rows` counts the rows in use, and `title` and `seed` are
    as they are used. It keeps its fits, so later calls on it fit nothing again.
    """

    question: Question = field(repr=False)
    title: str
    seed: int
    datasets: Mapping[str, Data] = field(repr=False)  # the rows of each observed column
    readings: Mapping[str, Reading] = field(repr=False)  # and the account of them
    context: Data = field(repr=False)  # the matrices and the functions
    labels: Mapping[str, str] = field(repr=False)  # each used column's header
    members: Mapping[str, Member] = field(repr=False)
    models: Mapping[str, Model] = field(repr=False)
    other_data: Any = field(repr=False)  # given in Python, in place of the study's own
    entropic_prior: EntropicPrior | None = field(repr=False)
    views: Mapping[str, View] = field(repr=False)  # how `plot` asks to see each observed column
    source_names: tuple[object, ...] = field(repr=False)
    # With `by`: the tables of all the groups, and the one to which the rows and models here belong.
    sources: "Sources | None" = field(default=None, repr=False)
    shown: Label | None = None
    _computed: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, compute: Callable[["Study"], Result]) -> Result:
        """`compute(self)`, which this object then keeps. A changed copy of it starts afresh."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return self._computed[compute]

    def __getstate__(self) -> dict[str, Any]:
        """What it has computed holds closures, which cannot be pickled."""
        return vars(self) | {"_computed": {}}

    @property
    def dimension(self) -> str | None:
        """That of `by`."""
        by = self.question.settings.by
        return by.dimension if by else None

    @property
    def data(self) -> Data:
        """The rows of the first observed column. If there is none, it has only the functions."""
        return next(iter(self.datasets.values()), self.context)

    @property
    def rows(self) -> int:
        return sum(data.rows for data in self.datasets.values())

    @property
    def simulated_tables(self) -> list[str]:
        settings = self.question.settings
        given = given_tables(self.question, self.other_data)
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
        if not self.datasets:
            raise StudyError("no model has a statement under 'likelihood', so none predicts.")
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

    def of_group(self, label: Label) -> "Study":
        """With `by`, the study of this group's rows."""
        if label == self.shown:
            return self
        assert self.sources is not None
        with blamed(self.question), located(f"{self.dimension} {label}"):
            own = self.sources.of_group(label)
            specified = _specified(self.question, own)
            study = _bound(self.question, self.other_data, self.seed, own, specified)
            return _showing(label, study, self.sources)

    def changed(self, data: Any, seed: int | None) -> "Study":
        """With other data or another seed, where given."""
        seed = self.seed if seed is None else seed
        if data is None and seed == self.seed:
            return self
        if data is None and not self.is_simulated:
            return replace(self, seed=seed)
        earlier = given_tables(self.question, self.other_data)
        return bind(replace(self.question, tables=earlier), data, seed, like=self)


def bind(
    question: Question,
    other_data: Any,
    seed: int,
    sources: Sources | None = None,
    like: Study | None = None,
) -> Study:
    """`like` is a study of the same settings, whose drafts serve if they met the same names."""
    sources = sources or read_sources(question, other_data, seed)
    with blamed(question):
        if sources.split:
            return _of_shown_group(question, other_data, seed, sources)
        return _bound(question, other_data, seed, sources, _specified(question, sources, like))


def _of_shown_group(question: Question, other_data: Any, seed: int, sources: Sources) -> Study:
    """The study of the group that it asks to see, or else of the first that can be fitted."""
    by, split = question.settings.by, sources.split
    assert by and split
    faults: dict[Label, str] = {}
    unlikely = None  # the first that loads, though no model may be possible on its data
    for label in split.candidates(by.show):
        try:
            own = sources.of_group(label)
        except StudyError as error:
            faults[label] = str(error)
            continue
        specified = _specified(question, own)  # a fault in the text is that of all groups
        try:
            study = _bound(question, other_data, seed, own, specified)
        except StudyError as error:
            faults[label] = str(error)
            continue
        if by.show is None and not any(map(is_surely_possible, study.models.values())):
            unlikely = unlikely or (label, study)
            continue
        return _showing(label, study, sources)
    if unlikely:
        return _showing(*unlikely, sources)
    (label, fault), *others = faults.items()
    if others and len(set(faults.values())) == 1:
        raise StudyError(fault)
    also = f" The {len(others)} others that were tried fail too." * bool(others)
    raise StudyError(f"{split.dimension} {label}: {fault}{also}")


def _showing(label: Label, study: Study, sources: Sources) -> Study:
    assert sources.split is not None
    check_sweep(study.question.settings, study.models, len(sources.split.labels))
    note = f" for {sources.split.dimension} {label}"
    readings = {
        name: replace(own, source=own.source + note) for name, own in study.readings.items()
    }
    return replace(study, readings=readings, sources=sources, shown=label)


def _specified(
    question: Question, sources: Sources, like: Study | None = None
) -> tuple[Scope, list[Member]]:
    settings, context = question.settings, sources.context
    names = {name: table.names.keys() for name, table in sources.tables.items()}
    constants = constants_of(settings.constants)
    scope = Scope((), constants, (), context.matrices.keys(), context.functions.keys(), names)
    if like and like.source_names == sources.names:
        return scope.at(""), list(like.members.values())
    return scope.at(""), specify_members(settings, scope.at(""))


def _bound(
    question: Question,
    other_data: Any,
    seed: int,
    sources: Sources,
    specified: tuple[Scope, list[Member]],
) -> Study:
    settings, (context, tables, _), (scope, members) = question.settings, sources, specified
    specifications = [member.specification for member in members]
    rows = rows_in_use(specifications, tables, settings.sources, context, scope.constants)
    datasets = {column: own.data for column, own in rows.items()}
    models = {
        own.name: build_model(own.name, own.specification, datasets, context) for own in members
    }
    check_same_measure(list(models.values()), [member.family for member in members])
    with located("reference"):
        entropic_prior = bind_reference(settings.reference, scope, tables, members, models)
    check_sweep(settings, models)
    for model in models.values() if settings.pointwise else ():
        check_pointwise(model)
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
        context=context,
        labels={name: label for own in rows.values() for name, label in own.labels.items()},
        members={member.name: member for member in members},
        models=models,
        other_data=other_data,
        entropic_prior=entropic_prior,
        source_names=sources.names,
        views=views_of(settings, datasets, tables, models.values()),
    )


def _source(question: Question, other_data: Any, table: str) -> str:
    """Where the rows come from, without a path that is particular to this machine."""
    settings = question.settings.sources[table]
    if table in given_tables(question, other_data):
        return "the data given"
    if settings.file is not None:
        return portable_names(question.file_names)[settings.file]
    return "the study's values" if settings.simulate is None else "a simulation"
