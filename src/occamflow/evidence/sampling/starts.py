"""Where to start climbing."""

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random
from occamflow.evidence.sampling.sobol import ShiftedSobol
from occamflow.evidence.target import Target
from occamflow.model.distributions import LOGUNIFORM

_DECADES = 9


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
    values = prior.values(
        {name: np.zeros((len(points), 1)) for name in prior.names}
        | dict(zip(target.names, points.T[..., None], strict=True))
    )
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
