"""The members of a study's families of models, specified and checked against each other."""

import importlib.util
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from occamflow import limits
from occamflow.errors import StudyError, located, suggestion
from occamflow.model.expression import calls_in, names_in, stem
from occamflow.model.families.user_likelihood import NOT_SIMULATED
from occamflow.model.grouping import uses_of_indices
from occamflow.model.model import NOISE
from occamflow.model.parser import parse, parse_statement
from occamflow.model.scope import Scope
from occamflow.model.specification import Specification
from occamflow.model.specifier import specify_model
from occamflow.study import vary
from occamflow.study.comparable import check_same_observations
from occamflow.study.names import (
    definitions_of,
    log_likelihood_text,
    model_formulas,
    ode_of,
    prior_texts,
    reference_formulas,
    statement_texts,
)
from occamflow.study.schema import ModelSettings, StudySettings


@dataclass(frozen=True)
class Member:
    """One model of a family: a choice of the values under `each`, and of what
    `vary` lets differ.
    """

    name: str
    family: str
    each: Mapping[str, float]
    varied: tuple[vary.Switch, ...]
    prior_probability: float
    specification: Specification


def specify_members(settings: StudySettings, scope: Scope) -> list[Member]:
    """Return every model of the study, and make all the checks that need no values of the data."""
    sizes = [
        math.prod(map(len, model.each.values())) << len(vary.switches(model.vary))
        for model in settings.models.values()
    ]
    if sum(sizes) > limits.MODELS:
        raise StudyError(f"models: there are {sum(sizes):,}; the limit is {limits.MODELS:,}.")
    total = sum(model.probability for model in settings.models.values())
    if not 0 < total < math.inf:
        raise StudyError("models: at least one needs a 'probability' above 0.")
    with located("constants"):
        scope.check_clashes()

    members = []
    for (family, model), size in zip(settings.models.items(), sizes, strict=True):
        _check_family(family, model, settings, scope)
        texts = statement_texts(family, settings), prior_texts(family, settings)
        definitions, ode = definitions_of(family, settings), ode_of(family, settings)
        for name, each, varied in _expand(family, model):
            member_scope = replace(scope, constants={**scope.constants, **each})
            specification = specify_model(
                *texts,
                definitions,
                member_scope,
                vary.indices(varied),
                ode,
                log_likelihood_text(family, settings),
            )
            members.append(
                Member(name, family, each, varied, model.probability / total / size, specification)
            )
            if not varied:
                _check_vary(family, model, specification, scope)
    _check_spellings(settings, scope)
    _check_noise(settings)
    _check_simulable(settings)
    _check_names(members)
    check_same_observations({member.family: member.specification for member in members})
    _check_priors_used(settings, members)
    _check_definitions_used(settings, members)
    return members


def _expand(
    family: str, model: ModelSettings
) -> Iterator[tuple[str, dict[str, float], tuple[vary.Switch, ...]]]:
    """Yield each member's name, its values of `each`, and the parameters that vary in it."""
    for values in itertools.product(*model.each.values()):
        each = dict(zip(model.each, values, strict=True))
        for varied in vary.choices(model.vary):
            labels = [f"{key}={value:.15g}" for key, value in each.items()]
            labels += [f"vary={vary.label(varied, model.vary)}"] * bool(model.vary)
            yield (f"{family}[{','.join(labels)}]" if labels else family), each, varied


def _names_in_model(family: str, settings: StudySettings) -> set[str]:
    return set(names_in(*model_formulas(family, settings)))


def _check_family(family: str, model: ModelSettings, settings: StudySettings, scope: Scope) -> None:
    """Refuse a name under `each` that clashes or is unused, and a method that is not installed."""
    for name in model.each:
        with located(f"models.{family}.each.{name}"):
            if name in scope.constants:
                raise StudyError(f"'{name}' is also under 'constants'. Remove it there.")
            replace(scope, constants={name: 0}).check_clashes()
            if name not in (used := _names_in_model(family, settings)):
                raise StudyError(f"the model does not use '{name}'.{suggestion(name, used)}")
    if model.method != "auto" and importlib.util.find_spec(model.method) is None:
        raise StudyError(
            f"models.{family}.method: {model.method} is not installed. Install occamflow with "
            f"its '{model.method}' extra."
        )


def _check_vary(family: str, model: ModelSettings, plain: Specification, scope: Scope) -> None:
    """Refuse a `vary` of unknown columns or parameters. `plain` is a member where none varies."""
    parameters = set(map(stem, names_in(*plain.formulas)))
    indexed = {name for name, _ in uses_of_indices(*plain.formulas)}
    scopes = [scope.at(statement.table) for statement in plain.statements]
    for name, column in vary.switches(model.vary):
        with located(f"models.{family}.vary.{column}"):
            if not any(of_table.column(column) for of_table in scopes):
                known = scope.known_columns
                raise StudyError(
                    f"'{column}' is not a column.{suggestion(column, known)} Write vary: "
                    "{column: [parameter, ...]}."
                )
            if name not in parameters:
                raise StudyError(
                    f"'{name}' is no parameter of the model.{suggestion(name, parameters)}"
                )
            if name in indexed:
                raise StudyError(
                    f"'{name}' already has an index. Remove that, or leave it out here."
                )


def _check_spellings(settings: StudySettings, scope: Scope) -> None:
    """Refuse a name that matches a header only in another case, if it looks like a parameter's."""
    parameters = {
        name
        for each_model in settings.models.values()
        for name in (*each_model.priors, *each_model.each)
    }
    for family, model in settings.models.items():
        known = {*settings.priors, *model.priors, *model.each, *scope.constants, *scope.matrices}
        known |= {*settings.define, *model.define, *model.states}
        names = _names_in_model(family, settings) - known - {"pi"}
        for name, column, has_twin in _matches(names, scope):
            if column not in (None, name) and (has_twin or name in parameters):
                raise StudyError(
                    f"models.{family}: '{name}' has no prior. If it is a parameter, add '{name}: "
                    f"uniform(low, high)' under 'priors'. If it is the column, write '{column}'."
                )


def _matches(names: set[str], scope: Scope) -> Iterator[tuple[str, str | None, bool]]:
    """Yield each bare name with its column in each table, and whether another name has that too."""
    for table in scope.tables.values():
        columns = {name: Scope(table).column(name) for name in sorted(names) if "." not in name}
        for name, column in columns.items():
            yield name, column, sum(other == column for other in columns.values()) > 1


def _check_noise(settings: StudySettings) -> None:
    """Refuse a sigma that is both the noise of normal(mean) and, say, the width of a peak."""
    normals = []
    for name in settings.models:
        distributions = (
            parse_statement(text.formula).distribution for text in statement_texts(name, settings)
        )
        calls = calls_in(*map(definitions_of(name, settings).expanded, distributions))
        normals += [(name, node.arguments) for node in calls if node.function == "normal"]
    widths = [
        name
        for name, arguments in normals
        if NOISE in names_in(*arguments[:1]) and NOISE not in names_in(*arguments[1:])
    ]
    # A model with no prior of its own for sigma takes the study's, which may be a width's.
    sharing = [name for name, _ in normals if NOISE not in settings.models[name].priors]
    for name in (name for name, arguments in normals if len(arguments) == 1):
        if name in widths or (name in sharing and not {*widths}.isdisjoint(sharing)):
            other = name if name in widths else next(width for width in widths if width in sharing)
            raise StudyError(
                f"models.{name}.likelihood: normal(mean) has an unknown noise named '{NOISE}', but "
                f"'{NOISE}' also stands in the mean of {other}. Give that one another name, such "
                f"as 'width', or write normal(mean, {NOISE}) if they are one parameter."
            )


def _check_simulable(settings: StudySettings) -> None:
    """Refuse a reference or a recovery if any model has a `log_likelihood`, and cannot simulate."""
    unsimulable = [family for family, model in settings.models.items() if model.log_likelihood]
    has_reference = settings.reference and settings.reference.statements != ["none"]
    needs = {
        "reference": has_reference or "reference" in settings.sweep,
        "recovery": settings.recovery,
    }
    for key in (key for key, is_asked in needs.items() if is_asked and unsimulable):
        raise StudyError(
            f"{key}: this needs data sets from every model, but {NOT_SIMULATED}, and "
            f"{unsimulable[0]} has one. Remove '{key}', or write the model with 'likelihood' alone."
        )


def _check_names(members: Sequence[Member]) -> None:
    """Refuse two models of one name."""
    names = set()
    for member in members:
        if member.name in names:
            raise StudyError(
                f"models.{member.family}: two models are named '{member.name}'. Rename one."
            )
        names.add(member.name)


def _check_definitions_used(settings: StudySettings, members: Sequence[Member]) -> None:
    """Refuse a definition that no model, `where` or reference uses, which is likely a slip."""
    wheres = [parse(source.where) for source in settings.sources.values() if source.where]
    shared = definitions_of(None, settings).used_by(*wheres, *reference_formulas(settings))
    used: dict[str, set[str]] = {family: set() for family in settings.models}
    for member in members:
        used[member.family].update(member.specification.definitions)
    sections = [("define", settings.define, set(shared).union(*used.values()))]
    sections += [
        (f"models.{family}.define", settings.models[family].define, used[family]) for family in used
    ]
    for key, formulas, names in sections:
        if name := next((name for name in formulas if name not in names), None):
            raise StudyError(
                f"{key}.{name}: no model here uses '{name}', or has parameters that alone make it "
                "up. Check the names in it, or remove it."
            )


def _check_priors_used(settings: StudySettings, members: Sequence[Member]) -> None:
    """Refuse a prior that no model uses, which is likely a slip."""
    used: dict[str, set[str]] = {family: set() for family in settings.models}
    for member in members:
        used[member.family].update(map(stem, member.specification.priors))
    sections = [("priors", settings.priors, set().union(*used.values()))]
    sections += [
        (f"models.{name}.priors", settings.models[name].priors, used[name]) for name in used
    ]
    for key, priors, names in sections:
        if name := next((name for name in priors if name not in names), None):
            raise StudyError(
                f"{key}.{name}: no likelihood here uses '{name}'.{suggestion(name, names)} "
                "Use it or remove its prior."
            )
