"""Where to start climbing."""

from itertools import combinations

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.sampling.sobol import ShiftedSobol
from occamflow.evidence.target import Target
from occamflow.model.distributions import LOGUNIFORM
from occamflow.model.expression import calls_in, names_in

_DECADES = 9
_REDRAWS = 256
_INSIDE = 6.0  # scores beyond this count as outside a prior


def fresh_starts(target: Target, count: int, draws: int, random: Random) -> Array:
    """The best of many draws from the prior, some taken blindly, and the best of smaller ones."""
    points = special.ndtri(ShiftedSobol(target.dimensions, 1, random).take(0, draws))
    shrunk = _towards_zero(target, points[: draws // 2], random)
    chosen = []
    for pool, best, blind in ((points, count // 2, count // 2), (shrunk, count // 3, 0)):
        logs = target.log_likelihood(pool)
        pool, logs = pool[logs > -np.inf], logs[logs > -np.inf]
        chosen.append(pool[np.union1d(np.argsort(-logs)[:best], np.arange(len(logs))[:blind])])
    return np.concatenate(chosen)


def _towards_zero(target: Target, points: Array, random: Random) -> Array:
    """The same points, with their values made smaller by up to many decades.

    A prior like uniform(0, 1e6) says that the scale is unknown, yet its draws are all large.
    """
    prior = target.model.prior
    values = _values(target, points)
    decades = _DECADES * random.random((len(points), 1)) + random.standard_normal(points.shape)
    shrunk = points.copy()
    for place, name in enumerate(target.names):
        law = prior[name]
        if law.distribution is not LOGUNIFORM and not law.distribution.is_discrete:
            zero = np.clip(0, *law.support(values))
            factor = 10 ** -np.maximum(decades[:, [place]], 0)
            scores = law.to_score(zero + (values[name] - zero) * factor, values)[:, 0]
            shrunk[:, place] = np.where(np.abs(scores) < 7, scores, points[:, place])
    return shrunk


def swapped_starts(target: Target, centres: Array, most_guesses: int) -> Array:
    """Points at which two terms, or failing that two parameters, have traded their values.

    No line along one axis leads from a mode to its mirror image.
    """
    model, names = target.model, target.names
    orbit = {
        name: (group, role)
        for group, copies in enumerate(model.exchangeable)
        for copy in copies
        for role, name in enumerate(copy)
    }

    def is_new(first: str, second: str) -> bool:
        return first in names and second in names and orbit.get(first, 0) != orbit.get(second, 1)

    terms = [
        list(zip(first, second, strict=True))
        for copies in model.alike
        for first, second in combinations(copies, 2)
        if any(map(is_new, first, second))
    ]
    # Terms of different form may still take each other's part, as two kinds of peak can.
    row_names = names[: target.row_dimensions]
    pairs = [[pair] for pair in combinations(row_names, 2) if not orbit.keys() >= set(pair)]
    values = _values(target, centres)
    guesses = _traded(target, centres, values, pairs)
    guesses = guesses[np.abs(guesses).max(1, initial=0) < _INSIDE]
    if len(guesses) > most_guesses:
        guesses = guesses[np.argsort(-target.log_posterior(guesses))[:most_guesses]]
    return np.concatenate([_traded(target, centres, values, terms), guesses])


def redrawn_starts(target: Target, centre: Array, random: Random) -> Array:
    """The mode with one term of a sum drawn afresh, for each term in turn.

    This revives a term that has left the data, where no one of its parameters could bring it back.
    """
    sums = (node for node in calls_in(*target.model.law.arguments) if node.function == "+")
    masks = {
        tuple(np.isin(target.names, names_in(term))) for node in sums for term in node.arguments
    }
    masks = {mask for mask in masks if 1 < sum(mask) < target.dimensions}
    if not masks:
        return centre[None][:0]
    fresh = random.standard_normal((_REDRAWS, target.dimensions))
    fresh = np.where(random.random(fresh.shape) < 0.5, fresh, _towards_zero(target, fresh, random))
    points = np.where(np.array(sorted(masks))[:, None], fresh, centre)
    logs = target.log_likelihood(np.vstack([centre, *points]))
    gains = (logs[1:] - logs[0]).reshape(len(masks), _REDRAWS)
    chosen = []
    for own, gain in zip(points, gains, strict=True):
        # A term that can be redrawn without effect was idle, and deserves more tries.
        is_idle = np.abs(gain) < 0.5
        count = 20 if is_idle.mean() > 0.1 else 3
        chosen.append(own[~is_idle][np.argsort(-gain[~is_idle])[:count]])
    return np.concatenate(chosen)


def _traded(
    target: Target, centres: Array, values: Values, trades: list[list[tuple[str, str]]]
) -> Array:
    points = np.tile(centres, (len(trades), 1, 1))
    place = {name: index for index, name in enumerate(target.names)}
    for moved, trade in zip(points, trades, strict=True):
        for pair in filter(lambda pair: place.keys() >= set(pair), trade):
            for name, other in (pair, pair[::-1]):
                moved[:, place[name]] = target.model.prior[name].to_score(values[other], values)[
                    :, 0
                ]
    # A value outside its new prior starts from that prior's edge.
    return np.clip(np.nan_to_num(points, nan=-_INSIDE), -_INSIDE, _INSIDE).reshape(-1, len(place))


def _values(target: Target, points: Array) -> Values:
    """Parameters that are not dimensions of the target take their medians."""
    medians = {name: np.zeros((len(points), 1)) for name in target.model.prior.names}
    scores = dict(zip(target.names, points.T[..., None], strict=True))
    return target.model.prior.values(medians | scores)
