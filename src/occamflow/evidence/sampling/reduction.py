"""Taking linear parameters out of the space to be sampled, where that makes it easier.

It straightens the thin ridges along which overlapping terms trade their amplitudes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from occamflow.arrays import Random, normalised, resample
from occamflow.evidence.likelihood.base import Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.reweighted import Reweighted, gaussian_stand_in
from occamflow.evidence.likelihood.structure import linear_candidates
from occamflow.evidence.sampling.search import Findings, find_modes
from occamflow.evidence.target import Target
from occamflow.model.distributions import NORMAL
from occamflow.model.expression import ONE, ZERO
from occamflow.model.law import Law
from occamflow.model.model import Model
from occamflow.model.prior import Prior

_MOST_NOISE = 10.0  # the relative variance of one estimate of the linear parameters' integral
_TRIALS = 128

Searched = tuple[Target, Findings | None]


def searched_target(target: Target, random: Random) -> Searched:
    """The target to sample, with its modes."""
    model = target.model
    if linear := _removable(model, target):
        reduced = _search_reduced(
            target, Gaussian(_with_a_dimension(model, linear, target), linear), random
        )
        return reduced or (target, find_modes(target, random))

    findings = find_modes(target, random)
    if findings and not findings.is_simple and not model.is_gaussian:
        best = findings.modes.shapes.centres[:1]
        stand_in = gaussian_stand_in(model, target.probe(best[None])[1])
        if stand_in and (linear := _removable(stand_in, target)):
            likelihood = Reweighted(_with_a_dimension(model, linear, target), stand_in, linear)
            reduced = _search_reduced(target, likelihood, random)
            # The stand-in suits the best fit; it must not have lost what the plain search found.
            if reduced and reduced[1] and reduced[1].modes.log_total > findings.modes.log_total - 3:
                return reduced
    return target, findings


def _removable(model: Model, target: Target) -> Sequence[str]:
    linear = linear_candidates(model)
    return () if set(linear).isdisjoint(target.names) else linear


def _with_a_dimension(model: Model, linear: Sequence[str], target: Target) -> Model:
    """The sampler needs one, and a parameter that nothing uses changes no evidence."""
    if set(model.prior.names) - {*linear, *target.grid}:
        return model
    laws = model.prior.laws | {"unused parameter": Law(NORMAL, (ZERO, ONE))}
    return replace(model, prior=Prior(laws, model.data))


def _search_reduced(target: Target, likelihood: Likelihood, random: Random) -> Searched | None:
    """Nothing if the estimates are too noisy, as when priors cut hard across many amplitudes."""
    reduced = Target(likelihood, target.grid, target.progress)
    findings = find_modes(reduced, random)
    if findings is None:
        return None
    modes = findings.modes
    centres = modes.shapes.centres[resample(normalised(modes.log_masses), 4, random)]
    logs = reduced.log_likelihood(centres.repeat(_TRIALS, axis=0), random)
    variance = np.mean(_TRIALS * (normalised(logs.reshape(4, -1)) ** 2).sum(1) - 1)
    if not variance < _MOST_NOISE:
        return None
    likelihood.replicates = int(np.clip(4 * variance, 1, 16))
    return reduced, findings
