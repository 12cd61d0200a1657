"""The members of a study's families, drafted and checked against each other."""

import importlib.util
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from occamflow import limits
from occamflow.errors import StudyError, located, suggestion
from occamflow.model.distributions import DISTRIBUTIONS
from occamflow.model.draft import Draft, Text, draft_model
from occamflow.model.expression import Call, names_in
from occamflow.model.model import NOISE
from occamflow.model.parser import parse, parse_likelihood
from occamflow.model.scope import Scope
from occamflow.study.schema import ModelSettings, StudySettings


@dataclass(frozen=True)
class Member:
    name: str
    family: str
    each: Mapping[str, float]
    prior_probability: float
    draft: Draft


def names_written(settings: StudySettings) -> set[str]:
    """The names in the study's formulas that only a column can supply."""
    names: set[str] = set()
    for family, model in settings.models.items():
        priors = settings.priors | model.priors
        names |= _names_in_model(family, model, settings) - {*priors, *model.each}
    return names - settings.constants.keys()


def draft_members(settings: StudySettings, scope: Scope) -> list[Member]:
    sizes = [math.prod(map(len, model.each.values())) for model in settings.models.values()]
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
        likelihood = Text(model.likelihood, f"models.{family}.likelihood")
        for name, each in _expand(family, model):
            own_scope = replace(scope, constants={**scope.constants, **each})
            draft = draft_model(likelihood, _priors(family, settings), own_scope)
            members.append(Member(name, family, each, model.probability / total / size, draft))
    _check_spellings(settings, scope)
    _check_noise(settings)
    _check_comparable(members)
    _check_priors_used(settings, members)
    return members


def _expand(family: str, model: ModelSettings) -> Iterator[tuple[str, dict[str, float]]]:
    for values in itertools.product(*model.each.values()):
        each = dict(zip(model.each, values, strict=True))
        label = ",".join(f"{key}={value:.15g}" for key, value in each.items())
        yield (f"{family}[{label}]" if each else family), each


def _priors(family: str, settings: StudySettings) -> dict[str, Text]:
    shared = {name: Text(text, f"priors.{name}") for name, text in settings.priors.items()}
    own = settings.models[family].priors.items()
    return shared | {name: Text(text, f"models.{family}.priors.{name}") for name, text in own}


def _names_in_model(family: str, model: ModelSettings, settings: StudySettings) -> set[str]:
    with located(f"models.{family}.likelihood"):
        observed, law = parse_likelihood(model.likelihood)
    names = {observed, *names_in(law)}
    for prior in _priors(family, settings).values():
        with located(prior.key):
            names.update(names_in(parse(prior.formula)))
    return names


def _check_family(family: str, model: ModelSettings, settings: StudySettings, scope: Scope) -> None:
    for name in model.each:
        with located(f"models.{family}.each.{name}"):
            if name in scope.constants:
                raise StudyError(f"'{name}' is also under 'constants'. Remove it there.")
            replace(scope, constants={name: 0}).check_clashes()
            if name not in (used := _names_in_model(family, model, settings)):
                raise StudyError(f"the model does not use '{name}'.{suggestion(name, used)}")
    if model.method != "auto" and importlib.util.find_spec(model.method) is None:
        raise StudyError(
            f"models.{family}.method: {model.method} is not installed. Install occamflow with "
            f"its '{model.method}' extra."
        )


def _check_spellings(settings: StudySettings, scope: Scope) -> None:
    """A name may match a header in another case, but not if it looks like a parameter's."""
    parameters = {name for own in settings.models.values() for name in (*own.priors, *own.each)}
    for family, model in settings.models.items():
        known = {*settings.priors, *model.priors, *model.each, *scope.constants, *scope.matrices}
        names = _names_in_model(family, model, settings) - known - {"pi"}
        columns = {name: scope.column(name) for name in sorted(names)}
        for name, column in columns.items():
            has_twin = sum(other == column for other in columns.values()) > 1
            if column not in (None, name) and (has_twin or name in parameters):
                raise StudyError(
                    f"models.{family}: '{name}' has no prior. If it is a parameter, add '{name}: "
                    f"uniform(low, high)' under 'priors'. If it is the column, write '{column}'."
                )


def _check_noise(settings: StudySettings) -> None:
    """normal(mean) calls its noise sigma, which is also the usual name of a peak's width."""
    laws = {name: parse_likelihood(own.likelihood)[1] for name, own in settings.models.items()}
    normals = {
        name: law.arguments
        for name, law in laws.items()
        if isinstance(law, Call) and law.function == "normal"
    }
    widths = [
        name
        for name, (mean, *noise) in normals.items()
        if NOISE in names_in(mean) and NOISE not in names_in(*noise)
    ]
    # A model with no prior of its own for sigma takes the study's, which may be a width's.
    sharing = [name for name in normals if NOISE not in settings.models[name].priors]
    for name in (name for name, arguments in normals.items() if len(arguments) == 1):
        if name in widths or (name in sharing and not {*widths}.isdisjoint(sharing)):
            other = name if name in widths else next(own for own in widths if own in sharing)
            raise StudyError(
                f"models.{name}.likelihood: normal(mean) has an unknown noise named '{NOISE}', but "
                f"'{NOISE}' also stands in the mean of {other}. Give that one another name, such "
                f"as 'width', or write normal(mean, {NOISE}) if they are one parameter."
            )


def _check_comparable(members: Sequence[Member]) -> None:
    def is_discrete(member: Member) -> bool:
        family = DISTRIBUTIONS.get(member.draft.likelihood.function)
        return family is not None and family.is_discrete

    first, names = members[0], set()
    for member in members:
        with located(f"models.{member.family}"):
            if member.name in names:
                raise StudyError(f"two models are named '{member.name}'. Rename one.")
            names.add(member.name)
            if member.draft.observed != first.draft.observed:
                raise StudyError(
                    f"it describes '{member.draft.observed}', but {first.family} describes "
                    f"'{first.draft.observed}'. Evidences can be compared only on the same "
                    "data: put one column left of every ~."
                )
            if is_discrete(member) != is_discrete(first):
                raise StudyError(
                    f"its {member.draft.likelihood.function} cannot be compared with the "
                    f"{first.draft.likelihood.function} of {first.family}: one gives "
                    "probabilities and the other densities. Make all discrete or all continuous."
                )


def _check_priors_used(settings: StudySettings, members: Sequence[Member]) -> None:
    used: dict[str, set[str]] = {family: set() for family in settings.models}
    for member in members:
        used[member.family].update(member.draft.priors)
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
