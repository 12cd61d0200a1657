"""Which priors are changed together: as if one line of the study were edited."""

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
    label: str
    names: dict[str, list[str]]  # of the priors, in each model that has any
    is_default: bool
    plausible: float
    text: Callable[[float], str]  # the prior at a width; empty if it has none there
    covering_width: float = np.inf


def prior_groups_of(
    study: Study, posteriors: Sequence[Posterior]
) -> tuple[list[PriorGroup], list[RescaledPriors]]:
    """The knobs of these models, the most probable first, and a ladder for each model."""
    models = {own.model.name: own for own in posteriors}
    distributions: dict[str, dict[str, list[Distribution | None]]] = {name: {} for name in models}
    groups = _groups(study, [own.model for own in posteriors])
    labels = [_label(names) for names in groups]
    uses, knobs = Counter(labels), []
    for label, names in zip(labels, groups, strict=True):
        bulk = _bulk([(models[model], own) for model, own in names.items()][:2])
        for model, own in names.items():
            distributions[model] |= {
                name: at_each_width(models[model].model, name, bulk) for name in own
            }
        first, (name, *_) = next(iter(names.items()))
        if sum(distribution is not None for distribution in distributions[first][name]) > 1:
            leader = models[first].model
            is_vague = stem(name) == LEVEL or name in leader.defaults
            cancels = len(names) == len(models)
            knobs.append(
                PriorGroup(
                    f"{label} of {first}" if uses[label] > 1 else label,
                    names,
                    is_vague or stem(name) == BASIS_PRECISION,
                    _PLAUSIBLE_IF_VAGUE if is_vague and not cancels else _PLAUSIBLE,
                    partial(_text, leader, name, bulk),
                    covering_width(leader, name, distributions[first][name]),
                )
            )
    ladders = [
        RescaledPriors(own.model, distributions[name], own.values) for name, own in models.items()
    ]
    return knobs + _both_defaults(knobs) + _written_alike(study, knobs), ladders


def _groups(study: Study, models: Sequence[Model]) -> list[dict[str, list[str]]]:
    def line(model: Model, name: str) -> _Line:
        if stem(name) == RANGE and (block := statement_of(model, name).block) and block.range:
            return RANGE, show(block.range)
        return stem(name), "".join(written_prior(study, model.name, name).split())

    places = [(model, name) for model in models for name in variable_priors(model)]
    leaders = {line(*place): line(*place) for place in places}
    # Exchangeable terms are drawn in one ordering, which holds only while their priors agree.
    for model in models:
        for copies in model.exchangeable:
            for names in zip(*copies, strict=True):
                lines = (line(model, name) for name in names)
                joined = [leaders[own] for own in lines if own in leaders]  # an angle's is not
                leaders = {key: joined[0] if own in joined else own for key, own in leaders.items()}
    groups: dict[_Line, dict[str, list[str]]] = {}
    for model, name in places:
        groups.setdefault(leaders[line(model, name)], {}).setdefault(model.name, []).append(name)
    return list(groups.values())


def _label(names: dict[str, list[str]]) -> str:
    stems = (BASIS_LABELS.get(stem(name), stem(name)) for own in names.values() for name in own)
    return listing(dict.fromkeys(stems), most=4)


def _bulk(users: Sequence[tuple[Posterior, list[str]]]) -> PosteriorRange | None:
    if stem(users[0][1][0]) in BASIS_LABELS:
        return None
    return PosteriorRange.of(
        np.concatenate([own.values[name].ravel() for own, names in users for name in names])
    )


def _text(model: Model, name: str, bulk: PosteriorRange | None, width: float) -> str:
    if bulk is None:
        return basis_prior_text(model, name, width)
    return str(at_width(model.prior.distributions[name], width, bulk) or "")


def _written_alike(study: Study, knobs: Sequence[PriorGroup]) -> list[PriorGroup]:
    """Priors that are written out alike, as for the groups of an experiment, all at once.

    They state one belief, and their Occam factors add up, so together they can turn a verdict
    that none can turn alone.
    """
    alike: dict[str, list[PriorGroup]] = defaultdict(list)
    for knob in knobs:
        model, (name, *_) = next(iter(knob.names.items()))
        alike["".join(written_prior(study, model, name).split())].append(knob)
    return [
        _together(
            f"{listing((own.label for own in group), most=3)} together", group, _first_text(group)
        )
        for written, group in alike.items()
        if written and any(sum(model in own.names for own in group) > 1 for model in study.models)
    ]


def _first_text(knobs: Sequence[PriorGroup]) -> Callable[[float], str]:
    return lambda width: knobs[0].text(width) if all(own.text(width) for own in knobs) else ""


def _together(label: str, knobs: Sequence[PriorGroup], text: Callable[[float], str]) -> PriorGroup:
    names: dict[str, list[str]] = defaultdict(list)
    for knob in knobs:
        for model, own in knob.names.items():
            names[model] += own
    covering = min(knob.covering_width for knob in knobs)
    return PriorGroup(label, dict(names), knobs[0].is_default, _PLAUSIBLE, text, covering)


def _both_defaults(knobs: Sequence[PriorGroup]) -> list[PriorGroup]:
    """The level and the noise at once, where they do not cancel."""
    vague = [knob for knob in knobs if knob.plausible == _PLAUSIBLE_IF_VAGUE]
    if len(vague) < 2:
        return []

    def text(width: float) -> str:
        parts = [knob.text(width) for knob in vague]
        return " and ".join(parts) if all(parts) else ""

    return [_together(_ALL_DEFAULTS, vague, text)]
