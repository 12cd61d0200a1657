"""Groups the priors that are rescaled together, as if one line of the study were edited."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from occamflow.checks.positions import covering_width
from occamflow.checks.posterior import Posterior
from occamflow.checks.priors import BASIS_LABELS, basis_prior_text, written_prior
from occamflow.checks.rescaled import (
    LEVEL,
    RANGE,
    RescaledPriors,
    at_each_width,
    statement_of,
    variable_priors,
)
from occamflow.checks.widths import PosteriorRange, at_width
from occamflow.errors import listing
from occamflow.model.distribution import Distribution
from occamflow.model.expression import show, stem
from occamflow.model.model import Model
from occamflow.model.observation import BASIS_PRECISION
from occamflow.study.study import Study

_ALL_DEFAULTS = "mean level and noise"

# How far from its width as written someone else might well have put a prior. The defaults on the
# level and the noise are far wider than anyone's beliefs, which matters unless they cancel.
_PLAUSIBLE, _PLAUSIBLE_IF_VAGUE = 10.0, 100.0

_Line = tuple[str, str]  # a name, and its prior as written


@dataclass(frozen=True)
class PriorGroup:
    """Priors, in one model or in several, whose widths are multiplied by the same factor."""

    label: str
    names: dict[str, list[str]]  # the names of the priors, in each model that has any
    is_default: bool
    plausible: float  # a reversal within this factor of the written width qualifies the verdict
    text: Callable[[float], str]  # gives the prior at a width, or "" if it has none there
    covering_width: float = np.inf  # for a position, the width from which it spans the data


def prior_groups_of(
    study: Study, posteriors: Sequence[Posterior]
) -> tuple[list[PriorGroup], list[RescaledPriors]]:
    """Return the groups of priors to vary, and each model's priors at every width.

    `posteriors` are those of the contending models, the most probable first.
    """
    posterior_of = {posterior.model.name: posterior for posterior in posteriors}
    rescaled: dict[str, dict[str, list[Distribution | None]]] = {name: {} for name in posterior_of}
    memberships = _sharing_a_line(study, [posterior.model for posterior in posteriors])
    labels = [_label(members) for members in memberships]
    uses, groups = Counter(labels), []
    for label, members in zip(labels, memberships, strict=True):
        best_two = [(posterior_of[model], names) for model, names in members.items()][:2]
        extent = _posterior_range(best_two)
        for model, names in members.items():
            for name in names:
                rescaled[model][name] = at_each_width(posterior_of[model].model, name, extent)
        first, (name, *_) = next(iter(members.items()))
        if sum(prior is not None for prior in rescaled[first][name]) < 2:
            continue
        leader = posterior_of[first].model
        is_vague = stem(name) == LEVEL or name in leader.defaults
        cancels = len(members) == len(posterior_of)
        groups.append(
            PriorGroup(
                label=f"{label} of {first}" if uses[label] > 1 else label,
                names=members,
                is_default=is_vague or stem(name) == BASIS_PRECISION,
                plausible=_PLAUSIBLE_IF_VAGUE if is_vague and not cancels else _PLAUSIBLE,
                text=partial(_text, leader, name, extent),
                covering_width=covering_width(leader, name, rescaled[first][name]),
            )
        )
    of_models = [
        RescaledPriors(posterior.model, rescaled[name], posterior.values)
        for name, posterior in posterior_of.items()
    ]
    return groups + _both_defaults(groups) + _written_alike(study, groups), of_models


def _sharing_a_line(study: Study, models: Sequence[Model]) -> list[dict[str, list[str]]]:
    """Return the sets of priors that one line of the study states, each as names by model."""

    def line(model: Model, name: str) -> _Line:
        if stem(name) == RANGE and (block := statement_of(model, name).block) and block.range:
            return RANGE, show(block.range)
        return stem(name), "".join(written_prior(study, model.name, name).split())

    places = [(model, name) for model in models for name in variable_priors(model)]
    group_of = {line(*place): line(*place) for place in places}
    # Exchangeable terms are drawn in one ordering, which holds only while their priors agree.
    for model in models:
        for copies in model.exchangeable:
            for names in zip(*copies, strict=True):
                lines = (line(model, name) for name in names)
                joined = [
                    group_of[member] for member in lines if member in group_of
                ]  # an angle's is not
                group_of = {
                    key: joined[0] if head in joined else head for key, head in group_of.items()
                }
    groups: dict[_Line, dict[str, list[str]]] = {}
    for model, name in places:
        groups.setdefault(group_of[line(model, name)], {}).setdefault(model.name, []).append(name)
    return list(groups.values())


def _label(names: dict[str, list[str]]) -> str:
    stems = (
        BASIS_LABELS.get(stem(name), stem(name)) for in_model in names.values() for name in in_model
    )
    return listing(dict.fromkeys(stems), most=4)


def _posterior_range(users: Sequence[tuple[Posterior, list[str]]]) -> PosteriorRange | None:
    """Return where the named parameters' posteriors lie, or None for a prior on basis terms."""
    if stem(users[0][1][0]) in BASIS_LABELS:
        return None
    return PosteriorRange.of(
        np.concatenate(
            [posterior.values[name].ravel() for posterior, names in users for name in names]
        )
    )


def _text(model: Model, name: str, extent: PosteriorRange | None, width: float) -> str:
    """Return a prior at a width as a study would write it, or "" if it cannot take that width."""
    if extent is None:
        return basis_prior_text(model, name, width)
    return str(at_width(model.prior.distributions[name], width, extent) or "")


def _written_alike(study: Study, groups: Sequence[PriorGroup]) -> list[PriorGroup]:
    """Return a joint group for each set of priors that are written alike within a model.

    Such priors, as for the arms of an experiment, state one belief. Their Occam factors add up, so
    together they can turn a verdict that none can turn alone.
    """
    alike: dict[str, list[PriorGroup]] = defaultdict(list)
    for single in groups:
        model, (name, *_) = next(iter(single.names.items()))
        alike["".join(written_prior(study, model, name).split())].append(single)
    return [
        _together(
            f"{listing((member.label for member in members), most=3)} together",
            members,
            _first_text(members),
        )
        for written, members in alike.items()
        if written
        and any(sum(model in member.names for member in members) > 1 for model in study.models)
    ]


def _first_text(groups: Sequence[PriorGroup]) -> Callable[[float], str]:
    """Return a function that gives the first group's text, at widths that all of them can take."""
    return lambda width: groups[0].text(width) if all(group.text(width) for group in groups) else ""


def _together(label: str, groups: Sequence[PriorGroup], text: Callable[[float], str]) -> PriorGroup:
    """Merge several groups into one."""
    names: dict[str, list[str]] = defaultdict(list)
    for group in groups:
        for model, in_model in group.names.items():
            names[model] += in_model
    covering = min(group.covering_width for group in groups)
    return PriorGroup(label, dict(names), groups[0].is_default, _PLAUSIBLE, text, covering)


def _both_defaults(groups: Sequence[PriorGroup]) -> list[PriorGroup]:
    """Return a joint group for the defaults on the level and the noise, unless they cancel."""
    vague = [group for group in groups if group.plausible == _PLAUSIBLE_IF_VAGUE]
    if len(vague) < 2:
        return []

    def text(width: float) -> str:
        parts = [group.text(width) for group in vague]
        return " and ".join(parts) if all(parts) else ""

    return [_together(_ALL_DEFAULTS, vague, text)]
