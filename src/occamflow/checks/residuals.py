"""Turns the residuals of any likelihood into scores that a true model makes standard normal."""

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.posterior.prediction import curves_at_rows
from occamflow.model.families import Family
from occamflow.model.observation import Observation
from occamflow.model.program import Program

_FARTHEST_SCORE = 38.0  # where the tail underflows
_ROUNDING = 1e-13
_FEWEST_STEPS = 5


def scores_and_curves(
    observation: Observation, draws: Values, random: Random
) -> tuple[Array, Array] | None:
    """Return the residual scores and the fitted curve, each of shape (draws, rows).

    Return None if the model fits to rounding error, which has no distribution to test.
    """
    rows, y = observation.data.rows, observation.y
    curves = curves_at_rows(observation, draws, np.arange(rows))
    distribution = observation.on_its_turn.distribution
    arguments = Program(distribution.arguments, observation.data)(draws)
    if not observation.is_gaussian:
        scores = _scores(distribution.family, y, arguments, curves.shape, random)
        return np.clip(scores, -_FARTHEST_SCORE, _FARTHEST_SCORE), curves
    covariance = observation.covariance
    sd = arguments[1] * (np.sqrt(covariance.variances(draws)) if covariance else 1)
    if np.median(sd) < _ROUNDING * np.abs(y).max():
        return None
    scores = (y - curves) / arguments[1]
    return (covariance.standardise(scores, draws) if covariance else scores), curves


def _scores(
    family: Family, y: Array, arguments: list[Array], shape: tuple[int, ...], random: Random
) -> Array:
    """Return randomised quantile residuals: each value's tail probability, as a normal score."""
    # A count, a limit or a rounded value takes a random place in its step of the distribution.
    ends = family.span(y, arguments, _resolution(y))
    (before, from_here), (below, above) = (family.tails(end, arguments) for end in ends)
    place = random.random(shape)
    below, above = before + place * (below - before), above + (1 - place) * (from_here - above)
    # A value on a limit, where the density is high, is no outlier.
    is_at_limit = family.has_chosen_edges or (family.domain == "x >= 0" and y == 0)
    least = np.where(is_at_limit, 0.25 / len(y), 0)
    below, above = np.maximum(below, least), np.maximum(above, least)
    return np.copysign(special.ndtri(np.minimum(below, above)), below - above)


def _resolution(y: Array) -> float:
    """Return the step to which values were rounded if many of them coincide, and otherwise 0."""
    distinct = np.unique(y)
    return float(np.diff(distinct).min()) if _FEWEST_STEPS <= len(distinct) < 0.9 * len(y) else 0.0
