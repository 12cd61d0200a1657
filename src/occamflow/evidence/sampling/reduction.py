"""Taking linear parameters out of the space to be sampled, where that makes it easier.

It straightens the thin ridges along which overlapping terms trade their amplitudes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from occamflow.arrays import Random, normalised, resample
from occamflow.evidence.integral import Integral
from occamflow.evidence.likelihood.base import Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.reweighted import Reweighted, gaussian_stand_in
from occamflow.evidence.likelihood.structure import linear_candidates
from occamflow.evidence.sampling.importance import by_sampling
from occamflow.evidence.sampling.search import Findings, find_modes
from occamflow.evidence.target import Target
from occamflow.model.distributions import NORMAL
from occamflow.model.expression import ONE, ZERO
from occamflow.model.law import Law
from occamflow.model.model import Model
from occamflow.model.prior import Prior

_MOST_NOISE = 10.0  # the relative variance of one estimate of the linear parameters' integral
_SHARP = 12.0  # how many times narrower than its prior an amplitude's posterior is
_POOR_EFFICIENCY = 0.25  # the sign of a ridge that is hard to cover
_TRIALS = 128

Searched = tuple[Target, Findings | None]


def sample_reduced(target: Target, accuracy: float, random: Random) -> tuple[Target, Integral]:
    """The integral by sampling, and the target whose scores it draws."""

    def sampled(searched: Searched) -> tuple[Target, Integral]:
        return searched[0], by_sampling(*searched, accuracy, random)

    model = target.model
    if linear := _removable(model, target):
        likelihood = Gaussian(with_a_dimension(model, linear, target), linear)
        reduced = search_reduced(target, likelihood, random)
        return sampled(reduced or (target, find_modes(target, random)))

    findings = find_modes(target, random)
    if findings is None or model.is_gaussian:
        return sampled((target, findings))
    if not findings.is_simple and not model.law.distribution.has_heavy_tails:
        return sampled(_search_reweighted(target, findings, random) or (target, findings))

    # Heavy tails let an amplitude take values that a Gaussian stand-in never draws, so here it is
    # only a second attempt. Either way errs only by missing mass, so a clearly higher value wins.
    plain = sampled((target, findings))
    is_doubtful = plain[1].efficiency < _POOR_EFFICIENCY or not findings.is_simple
    if is_doubtful and (reduced := _search_reweighted(target, findings, random)):
        other = sampled(reduced)
        gain = other[1].log_value - plain[1].log_value
        if gain > 2 * np.hypot(other[1].error, plain[1].error):
            return other
        if plain[1].warnings and not other[1].warnings and gain > 0:
            return other
    return plain


def _search_reweighted(target: Target, findings: Findings, random: Random) -> Searched | None:
    best = findings.modes.shapes.centres[:1]
    stand_in = gaussian_stand_in(target.model, target.probe(best[None])[1])
    if stand_in is None or not (linear := _removable(stand_in, target)):
        return None
    sharpness = np.linalg.norm(findings.modes.shapes.inverse_roots[0], axis=0)
    if max(sharpness[target.names.index(name)] for name in linear) < _SHARP:
        return None  # with so few data no ridge is thin, and no likelihood Gaussian
    likelihood = Reweighted(with_a_dimension(target.model, linear, target), stand_in, linear)
    reduced = search_reduced(target, likelihood, random)
    # The stand-in suits the best fit; it must not have lost what the plain search found.
    if reduced and reduced[1] and reduced[1].modes.log_total > findings.modes.log_total - 3:
        return reduced
    return None


def _removable(model: Model, target: Target) -> Sequence[str]:
    linear = linear_candidates(model)
    return () if set(linear).isdisjoint(target.names) else linear


def with_a_dimension(model: Model, linear: Sequence[str], target: Target) -> Model:
    """The sampler needs one, and a parameter that nothing uses changes no evidence."""
    if set(model.prior.names) - {*linear, *target.grid}:
        return model
    laws = model.prior.laws | {"unused parameter": Law(NORMAL, (ZERO, ONE))}
    return replace(model, prior=Prior(laws, model.data))


def search_reduced(target: Target, likelihood: Likelihood, random: Random) -> Searched | None:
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
