"""Warnings that a posterior is shaped by where its prior, or its model, ends."""

from collections.abc import Collection

import numpy as np
from scipy import special

from occamflow.arrays import Values, take
from occamflow.errors import listing
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.model import Model
from occamflow.model.simulation import is_defined

_FAR_SCORE = 4.0
_NUDGE = 0.25  # of a posterior sd
_NUDGED_DRAWS = 128
_FACTORISED_DRAWS = 8
_PRESSING_SHARE = 0.04  # of the draws; a Gaussian two sds from the border has under half that


def edge_warnings(model: Model, draws: Values, angles: Collection[str]) -> list[str]:
    """For each parameter that lies against an edge of its prior, or far out in a tail."""
    warnings = []
    for name in [name for name in model.parameters if name not in angles]:
        distribution = model.prior[name]
        if name in model.prior.groupings and distribution.distribution.parameters:
            continue  # among many effects, some must lie far out in their own population
        scores = np.sort(distribution.to_score(draws[name], draws), axis=0)
        for side, outward, limit in (("lower", -scores, 0), ("upper", scores[::-1], 1)):
            element = outward[len(scores) // 2].argmax()
            outermost, middle = outward[[len(scores) // 50, len(scores) // 2], element]
            if not distribution.family.has_chosen_edges:
                if middle > _FAR_SCORE and np.isinf(distribution.support(draws)[limit]).all():
                    warnings.append(
                        f"{name} lies far in the {side} tail of its prior, "
                        f"{distribution.distribution}. Check "
                        "the prior's centre, width and units."
                    )
            elif _is_against_edge(model, name, draws, limit, outermost, middle):
                warnings.append(edge_warning(model, name, side))
    return warnings


def undefined_warnings(model: Model, draws: Values) -> list[str]:
    """If many draws lie so near to where the model has no value that a nudge takes them there."""
    some, names = (
        take(draws, slice(None, None, len(next(iter(draws.values()))) // _NUDGED_DRAWS)),
        [],
    )
    for name in model.parameters:
        distribution = model.prior[name]
        if distribution.family.is_discrete:
            continue
        for nudge in _NUDGE * draws[name].std() * np.array([-1, 1]):
            nudged = some | {name: some[name] + nudge}
            is_allowed = distribution.log_density(nudged[name], nudged).min(1) > -np.inf
            if np.mean(is_allowed & ~is_defined(model, nudged, len(is_allowed))) > _PRESSING_SHARE:
                names.append(name)
    warning = (
        f"The data press {listing(dict.fromkeys(names))} against values at which the likelihood is "
        "undefined, and those count as impossible. Change the formula, or end the prior there."
    )
    return [warning] * bool(names)


def rounding_faults(model: Model, draws: Values) -> tuple[str, ...]:
    """If a process explains the data so exactly that its covariance cannot be factorised well."""
    few = take(draws, slice(None, None, count_points(draws) // _FACTORISED_DRAWS + 1))
    return tuple(
        f"the noise of '{own.column}' is lost in the rounding of its covariance, and needs a floor"
        for own in model.observations
        if own.covariance and not own.covariance.is_resolved(few).all()
    )


def edge_warning(model: Model, name: str, side: str) -> str:
    if name in model.defaults and side == "lower":
        return (
            f"It fits the data to rounding, so the evidence rests on the lower limit of {name}. "
            "Give the noise that the data really have."
        )
    return (
        f"{name} lies against the {side} edge of its prior, "
        f"{model.prior.distributions[name]}. Widen "
        "the prior unless that edge is a real limit."
    )


def _is_against_edge(
    model: Model, name: str, draws: Values, limit: int, outermost: float, middle: float
) -> bool:
    """Whether the posterior leans towards the edge, and is still high where it meets it."""
    distribution = model.prior[name]
    gap, distance = special.ndtr(-outermost), special.ndtr(-middle)
    if distribution.family.is_discrete:
        low, high = distribution.support(draws)
        is_wide = bool(np.all(high - low >= 2))
        return is_wide and distance < 0.36 and np.mean(draws[name] == (low, high)[limit]) > 0.1
    return bool(distance < 0.36 and gap <= 0.09 * distance)
