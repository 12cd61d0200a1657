"""A study: one question, with its data read and its models checked.

Loading has three stages. `read_sources` reads the tables. `_plan` resolves the models' formulas,
which needs only the names of the columns. `_bound` chooses the rows, builds the models on them and
makes every check that depends on the data. New data for a loaded study skip the second stage.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from occamflow.entropy.reference import EntropicPrior
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.evidence.engine import is_surely_possible
from occamflow.evidence.posterior.prediction import View
from occamflow.evidence.posterior.row_likelihoods import check_pointwise
from occamflow.model.model import Model
from occamflow.model.nesting import NestedModels, Nesting, find_nests
from occamflow.model.program import Data
from occamflow.model.scope import Scope, table_of
from occamflow.model.specification import Specification
from occamflow.study.comparable import check_same_measure
from occamflow.study.families import Member, specify_members
from occamflow.study.files import portable_names
from occamflow.study.numbers import constants_of
from occamflow.study.presentation import views_of
from occamflow.study.question import Question
from occamflow.study.reading import Cause, Reading
from occamflow.study.reference import bind_reference
from occamflow.study.rows import ColumnsInUse, columns_in_use, rows_in_use
from occamflow.study.sources import Sources, blamed, by_table, given_tables, read_sources
from occamflow.study.split import Label
from occamflow.study.sweep import REFERENCE, axes_of, check_sweep, reference_label, reference_of

Result = TypeVar("Result")


class ModelPlan(NamedTuple):
    """All that follows from a study's text and the names of its columns, whatever their values."""

    source_names: tuple[object, ...]  # the `Sources.names` for which it holds
    scope: Scope
    members: Mapping[str, Member]
    specifications: Mapping[str, Specification]
    nestings: Mapping[str, Nesting]
    columns: ColumnsInUse


@dataclass(frozen=True, eq=False)
class Study:
    """A study that `occamflow.load` has read and checked.

    Pass it to `compare`, `fit` or any other function in place of a path or a dict. It keeps the
    fits that they make, so that no model is fitted twice. It never changes: given other `data` or
    another `seed`, those functions work on a copy. It can be pickled, without its fits, and shared
    between threads.

    Attributes:
        title: The study's title, or else the name of its file.
        seed: The seed from which all its random numbers follow.
        models: Its models by name. A family with `each` or `vary` gives several.
        rows: The number of rows in use, summed over the observed columns.

    Example:
        study = occamflow.load("study.yaml")
        print(study.rows, list(study.models))
        table = occamflow.compare(study)
        tables = [occamflow.compare(study, data=frame) for frame in frames]
    """

    question: Question = field(repr=False)
    title: str
    seed: int
    datasets: Mapping[str, Data] = field(repr=False)  # the rows of each observed column
    readings: Mapping[str, Reading] = field(repr=False)  # which rows were read and left out
    context: Data = field(repr=False)  # the matrices and the functions
    labels: Mapping[str, str] = field(repr=False)  # each used column's header
    plan: ModelPlan = field(repr=False)
    models: Mapping[str, Model] = field(repr=False)
    other_data: Any = field(repr=False)  # given in Python, in place of the study's data
    entropic_prior: EntropicPrior | None = field(repr=False)
    views: Mapping[str, View] = field(repr=False)  # how `plot` asks to see each observed column
    # With `by`: the tables of all the groups, and the one to which the rows and models here belong.
    sources: Sources | None = field(default=None, repr=False)
    shown: Label | None = None
    _computed: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, compute: Callable[["Study"], Result]) -> Result:
        """Return `compute(self)`, computed at the first call only. A changed copy starts afresh."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return self._computed[compute]

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what has been computed, since it holds closures, which cannot be pickled."""
        return vars(self) | {"_computed": {}}

    @property
    def members(self) -> Mapping[str, Member]:
        """Each model's family, prior probability and specification, by the model's name."""
        return self.plan.members

    @property
    def dimension(self) -> str | None:
        """The name of the dimension along which the groups of `by` lie, if there are any."""
        by = self.question.settings.by
        return by.dimension if by else None

    @property
    def data(self) -> Data:
        """The rows of the first observed column. If there is none, it has only the functions."""
        return next(iter(self.datasets.values()), self.context)

    @property
    def rows(self) -> int:
        """The number of rows in use, summed over the observed columns."""
        return sum(data.rows for data in self.datasets.values())

    @property
    def simulated_tables(self) -> list[str]:
        """The names of the tables that come from `simulate`, and that no given data replace."""
        given = given_tables(self.question, self.other_data)
        return [
            name
            for name, source in self.question.sources.items()
            if source.simulate is not None and name not in given
        ]

    @property
    def is_simulated(self) -> bool:
        """Whether any of the data are simulated, and so depend on the seed."""
        return bool(self.simulated_tables)

    @property
    def rows_with_gaps(self) -> int:
        """The number of rows that were left out because a value was missing."""
        return sum(len(reading.left_out.get(Cause.GAP, ())) for reading in self.readings.values())

    def observed_column(self, name: str | None) -> str:
        """Return the observed column with this full or bare name, or by default the first."""
        if not self.datasets:
            raise StudyError("no model has a statement under 'likelihood', so none predicts.")
        if name and name in self.datasets:
            return name
        matches = [column for column in self.datasets if name in (None, column.rpartition(".")[2])]
        if not matches or (name and len(matches) > 1):
            raise StudyError(f"observed: give one of {listing(self.datasets)}, not '{name}'.")
        return matches[0]

    def model(self, name: str) -> Model:
        """Return the model of this name, or raise a StudyError that lists the names."""
        if name not in self.models:
            raise StudyError(
                f"there is no model '{name}'.{suggestion(str(name), self.models)} "
                f"The models are {listing(self.models)}."
            )
        return self.models[name]

    def of_group(self, label: Label) -> "Study":
        """Return the study of the rows of one group of `by`."""
        if label == self.shown:
            return self
        assert self.sources is not None
        with blamed(self.question), located(f"{self.dimension} {label}"):
            group = self.sources.of_group(label)
            plan = _plan(self.question, group, self.plan)
            study = _bound(self.question, self.other_data, self.seed, group, plan)
            return _showing(label, study, self.sources)

    def changed(self, data: Any, seed: int | None) -> "Study":
        """Return the study with other data or another seed. None keeps either as it is."""
        seed = self.seed if seed is None else seed
        if data is None and seed == self.seed:
            return self
        if data is None and not self.is_simulated:
            return replace(self, seed=seed)
        question = self.question
        if data is not None and by_table(question, data).keys() == question.sources.keys():
            # No table is left to read, so no file is opened again.
            sources = read_sources(question, data, seed, self.context)
            return bind(question, data, seed, sources, self.plan)
        question = replace(question, tables=given_tables(question, self.other_data))
        return bind(question, data, seed, earlier=self.plan)


def bind(
    question: Question,
    other_data: Any,
    seed: int,
    sources: Sources | None = None,
    earlier: ModelPlan | None = None,
) -> Study:
    """Return the study of a question on its data, or on `other_data` if those are given.

    `sources` are the tables, if they have been read already. `earlier` is a plan of the same
    settings, which is used again if the columns have the same names.
    """
    sources = sources or read_sources(question, other_data, seed)
    with blamed(question):
        if sources.split:
            return _of_shown_group(question, other_data, seed, sources, earlier)
        return _bound(question, other_data, seed, sources, _plan(question, sources, earlier))


def _of_shown_group(
    question: Question, other_data: Any, seed: int, sources: Sources, plan: ModelPlan | None
) -> Study:
    """Return the study of the group that `by` asks to show, or of the first that can be fitted."""
    by, split = question.settings.by, sources.split
    assert by and split
    faults: dict[Label, str] = {}
    fallback = None  # the first group that loads, though no model may be possible on its data
    for label in split.candidates(by.show):
        try:
            group = sources.of_group(label)
        except StudyError as error:
            faults[label] = str(error)
            continue
        plan = _plan(question, group, plan)  # a fault in the text is that of all groups
        try:
            study = _bound(question, other_data, seed, group, plan)
        except StudyError as error:
            faults[label] = str(error)
            continue
        if by.show is None and not any(map(is_surely_possible, study.models.values())):
            fallback = fallback or (label, study)
            continue
        return _showing(label, study, sources)
    if fallback:
        return _showing(*fallback, sources)
    (label, fault), *others = faults.items()
    if others and len(set(faults.values())) == 1:
        raise StudyError(fault)
    also = f" The {len(others)} others that were tried fail too." if others else ""
    raise StudyError(f"{split.dimension} {label}: {fault}{also}")


def _showing(label: Label, study: Study, sources: Sources) -> Study:
    """Return one group's study, marked as the one shown among all the groups of `sources`."""
    assert sources.split is not None
    check_sweep(study.question.settings, study.models, len(sources.split.labels))
    note = f" for {sources.split.dimension} {label}"
    readings = {
        column: replace(reading, source=reading.source + note)
        for column, reading in study.readings.items()
    }
    return replace(study, readings=readings, sources=sources, shown=label)


def _plan(question: Question, sources: Sources, earlier: ModelPlan | None) -> ModelPlan:
    """Resolve and check the models' formulas, unless `earlier` did so for the same names."""
    if earlier and earlier.source_names == sources.names:
        return earlier
    settings, context = question.settings, sources.context
    scope = Scope(
        constants=constants_of(settings.constants),
        matrices=tuple(context.matrices),
        functions=tuple(context.functions),
        tables={name: tuple(table.names) for name, table in sources.tables.items()},
    ).at("")
    members = {member.name: member for member in specify_members(settings, scope)}
    specifications = {name: member.specification for name, member in members.items()}
    nestings = find_nests(specifications)
    largest = dict.fromkeys(nesting.largest for nesting in nestings.values())
    columns = columns_in_use([specifications[name] for name in largest], question.sources)
    return ModelPlan(sources.names, scope, members, specifications, nestings, columns)


def _bound(
    question: Question, other_data: Any, seed: int, sources: Sources, plan: ModelPlan
) -> Study:
    """Choose the rows, build the models on them, and make every check that needs the data."""
    settings, context, tables = question.settings, sources.context, sources.tables
    rows = rows_in_use(plan.columns, tables, question.sources, context, plan.scope.constants)
    datasets = {column: chosen.data for column, chosen in rows.items()}
    models = NestedModels(plan.specifications, plan.nestings, datasets, context)
    if len(models.largest) > 1:
        families = [member.family for member in plan.members.values()]
        alike = [models.largest[nesting.largest] for nesting in plan.nestings.values()]
        check_same_measure(alike, families)
    members = plan.members.values()
    with located("reference"):
        entropic_prior = bind_reference(settings.reference, plan.scope, tables, members, models)
    check_sweep(settings, models)
    if settings.pointwise:
        for model in models.values():
            check_pointwise(model)
    if REFERENCE in settings.sweep:
        for text in axes_of(settings)[REFERENCE].tolist():
            with located(f"sweep.reference: {reference_label(text)}"):
                bind_reference(reference_of(text), plan.scope, tables, members, models)
    return Study(
        question=question,
        title=settings.title or question.name,
        seed=seed,
        datasets=datasets,
        readings={
            column: replace(chosen.reading, source=_origin(question, other_data, table_of(column)))
            for column, chosen in rows.items()
        },
        context=context,
        labels={name: label for chosen in rows.values() for name, label in chosen.labels.items()},
        plan=plan,
        models=models,
        other_data=other_data,
        entropic_prior=entropic_prior,
        views=views_of(settings, datasets, tables, models.largest.values()),
    )


def _origin(question: Question, other_data: Any, table: str) -> str:
    """Say where a table's rows come from, without a path that is particular to this machine."""
    settings = question.sources[table]
    if table in given_tables(question, other_data):
        return "the data given"
    if settings.file is not None:
        return portable_names(question.file_names)[settings.file]
    return "the study's values" if settings.simulate is None else "a simulation"
