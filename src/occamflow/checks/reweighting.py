"""Estimates the evidence under other priors, by multiple importance sampling.

Take n_k draws from each of some posteriors, with priors p_k and evidences Z_k. Since the
likelihood cancels, each draw counts p / sum_k(n_k p_k / Z_k) towards the evidence under a prior p.

That is right only if the draws miss nothing that matters, so the same weight is worked out
where no draw fell, too. If one draw there would have changed the result, the estimate is only a
lower bound.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values, log_sum_exp
from occamflow.checks.rescaled import RescaledPriors, WidthChoice
from occamflow.checks.widths import AS_WRITTEN

_LARGEST_SHARE = 0.05  # of the estimate, that one draw could hold
_LARGEST_ERROR = 0.1


class EvidenceCurve(NamedTuple):
    """The log evidence at each of WIDTHS. Where it is not sound, it is only a lower bound."""

    log_evidence: Array
    error: Array
    is_sound: Array


class PosteriorSample:
    """The posterior draws and the evidence of a model under one choice of widths."""

    def __init__(
        self,
        rescaled: RescaledPriors,
        choice: WidthChoice,
        log_evidence: float,
        error: float,
        values: Values,
    ) -> None:
        self.rescaled = rescaled
        self.choice = choice
        self.log_evidence = log_evidence
        self.error = error
        self.values = values
        self.count = len(next(iter(values.values())))
        self._ratios: dict[tuple[str, int], Array] = {}

    def log_ratio(self, choice: WidthChoice, ignored: Collection[str] = ()) -> Array:
        """Return at each draw the log ratio of another choice's prior to this one's."""
        total = np.zeros(self.count)
        for name in {**self.choice, **choice}:
            here, there = self.choice.get(name, AS_WRITTEN), choice.get(name, AS_WRITTEN)
            if here != there and name not in ignored:
                if (name, there) not in self._ratios:
                    densities = self.rescaled.log_densities(name, self.values)
                    self._ratios[name, there] = densities[:, there] - densities[:, here]
                total += self._ratios[name, there]
        return total

    def least_evidence(self, choice: WidthChoice) -> float:
        """Return a lower bound on the log evidence under another choice, from these draws alone."""
        # The largest weights are the ones that could be too high by luck.
        logs = np.sort(self.log_ratio(choice))[: self.count - self.count // 100]
        return self.log_evidence + float(log_sum_exp(logs)) - np.log(self.count)


def reweighted(
    names: Sequence[str], samples: Sequence[PosteriorSample], probes: Values
) -> EvidenceCurve:
    """Return the evidence as the named priors are rescaled together.

    The first sample is that of the priors as written. `probes` are points from the rescaled priors,
    at which the weights show what the samples may have missed.
    """
    written = samples[0]
    weights = [_log_weights(names, samples, sample.values, sample) for sample in samples]
    top = np.maximum(np.max([logs_of_sample.max(0) for logs_of_sample in weights], axis=0), -1e300)
    parts = [np.exp(logs_of_sample - top) for logs_of_sample in weights]
    sums = np.array([part.sum(0) for part in parts])
    total = sums.sum(0)
    sampling = np.sqrt(sum(len(part) * part.var(0) for part in parts)) / total
    inherited = np.linalg.norm(sums.T * [sample.error for sample in samples], axis=1) / total
    logs, errors = top + np.log(total), np.hypot(sampling, inherited)

    unseen = np.maximum(_log_weights(names, samples, probes, None).max(0), top)
    is_sound = (unseen - logs < np.log(_LARGEST_SHARE)) & (sampling < _LARGEST_ERROR)
    for sample in samples:
        places = {sample.choice.get(name, AS_WRITTEN) for name in names}
        if sample is written or (len(places) == 1 and sample.choice.keys() == set(names)):
            place = places.pop()
            logs[place], errors[place], is_sound[place] = sample.log_evidence, sample.error, True
    return EvidenceCurve(logs, errors, is_sound)


def _log_weights(
    names: Sequence[str],
    samples: Sequence[PosteriorSample],
    values: Values,
    source: PosteriorSample | None,
) -> Array:
    """Return the log weight of each point towards each width's evidence, as (points, widths).

    `source` is the sample that the points come from. Probes have none, and their other parameters
    count as they do at a typical draw under the written priors.
    """

    def others(choice: WidthChoice) -> Array:
        if source:
            return source.log_ratio(choice, ignored=names)
        return np.median(samples[0].log_ratio(choice, ignored=names), keepdims=True)

    densities = {name: samples[0].rescaled.log_densities(name, values) for name in names}
    proposals = [
        sum(densities[name][:, sample.choice.get(name, AS_WRITTEN)] for name in names)
        + others(sample.choice)
        + np.log(sample.count)
        - sample.log_evidence
        for sample in samples
    ]
    wanted = sum(densities.values()) + others({})[:, None]
    logs = wanted - np.logaddexp.reduce(proposals)[:, None]
    return np.where(np.isnan(logs), -np.inf, logs)
