"""Warn where a posterior is shaped by the edge of its prior, or of its model's domain."""

from collections.abc import Collection

import numpy as np
from scipy import special

from occamflow.arrays import Values, take
from occamflow.errors import listing
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.model import Model
from occamflow.model.simulation import is_defined

_FAR_SCORE = 4.0  # a posterior median beyond this lies far in the prior's tail
# A posterior is against an edge if less than this share of the prior lies beyond its median,
_LEANING = 0.36
_REACHING = 0.09  # and its outermost 2% come within this fraction of that share from the edge
_AT_THE_END = 0.1  # or, for a discrete parameter, more than this share of it lies on the last value
_NUDGE = 0.25  # of a posterior sd
_NUDGED_DRAWS = 128
_FACTORISED_DRAWS = 8
_PRESSING_SHARE = 0.04  # of the draws; a Gaussian two sds from the border has under half that


def edge_warnings(model: Model, draws: Values, angles: Collection[str]) -> list[str]:
    """Warn of each parameter that lies against an edge of its prior, or far out in a tail.

    `angles` are passed over, since their two edges meet.
    """
    warnings = []
    for name in [name for name in model.parameters if name not in angles]:
        prior = model.prior[name]
        if name in model.prior.groupings and prior.distribution.parameters:
            continue  # among many effects, some must lie far out in their own population
        scores = np.sort(prior.to_score(draws[name], draws), axis=0)
        for side, outward, limit in (("lower", -scores, 0), ("upper", scores[::-1], 1)):
            element = outward[len(scores) // 2].argmax()
            outermost, middle = outward[[len(scores) // 50, len(scores) // 2], element]
            if not prior.family.has_chosen_edges:
                if middle > _FAR_SCORE and np.isinf(prior.support(draws)[limit]).all():
                    warnings.append(
                        f"{name} lies far in the {side} tail of its prior, "
                        f"{prior.distribution}. Check "
                        "the prior's centre, width and units."
                    )
            elif _is_against_edge(model, name, draws, limit, outermost, middle):
                warnings.append(edge_warning(model, name, side))
    return warnings


def undefined_warnings(model: Model, draws: Values) -> list[str]:
    """Warn if many draws lie so near to where the model has no value that a nudge gets there."""
    few = take(draws, slice(None, None, count_points(draws) // _NUDGED_DRAWS))
    names = []
    for name in model.parameters:
        prior = model.prior[name]
        if prior.family.is_discrete:
            continue
        for nudge in _NUDGE * draws[name].std() * np.array([-1, 1]):
            nudged = few | {name: few[name] + nudge}
            is_allowed = prior.log_density(nudged[name], nudged).min(1) > -np.inf
            if np.mean(is_allowed & ~is_defined(model, nudged, len(is_allowed))) > _PRESSING_SHARE:
                names.append(name)
    warning = (
        f"The data press {listing(dict.fromkeys(names))} against values at which the likelihood is "
        "undefined, and those count as impossible. Change the formula, or end the prior there."
    )
    return [warning] if names else []


def rounding_faults(model: Model, draws: Values) -> tuple[str, ...]:
    """Report each process that explains the data so exactly that its covariance is singular."""
    few = take(draws, slice(None, None, count_points(draws) // _FACTORISED_DRAWS + 1))
    return tuple(
        f"the noise of '{observation.column}' is lost in the rounding of its covariance, and "
        "needs a floor"
        for observation in model.observations
        if observation.covariance and not observation.covariance.is_resolved(few).all()
    )


def edge_warning(model: Model, name: str, side: str) -> str:
    """Word the warning for a parameter against the 'lower' or 'upper' `side` of its prior."""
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
    """Return whether the posterior leans towards an edge, and is still high where it meets it.

    `limit` is 0 for the lower edge and 1 for the upper. `outermost` and `middle` are the scores of
    the posterior's outer 2% point and of its median, both counted towards that edge.
    """
    prior = model.prior[name]
    gap, distance = special.ndtr(-outermost), special.ndtr(-middle)
    if prior.family.is_discrete:
        low, high = prior.support(draws)
        is_wide = bool(np.all(high - low >= 2))
        on_edge = np.mean(draws[name] == (low, high)[limit])
        return is_wide and distance < _LEANING and on_edge > _AT_THE_END
    return bool(distance < _LEANING and gap <= _REACHING * distance)
