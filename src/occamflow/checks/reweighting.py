"""The evidence under other priors, from posterior draws under a few.

Draws from posteriors with priors p_k and evidences Z_k each count p / sum_k(n_k p_k / Z_k)
towards the evidence under the prior p. The likelihood cancels. That is right only if the draws
miss nothing that matters, so the same weight is worked out where no draw fell, too: if one
draw there would have changed the result, the estimate is only a lower bound.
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
    """Each along WIDTHS."""

    log_evidence: Array
    error: Array
    is_sound: Array


class PosteriorSample:
    """Posterior draws, and the evidence, under one setting of the priors."""

    def __init__(
        self,
        ladder: RescaledPriors,
        setting: WidthChoice,
        log_evidence: float,
        error: float,
        values: Values,
    ) -> None:
        self.ladder = ladder
        self.setting = setting
        self.log_evidence = log_evidence
        self.error = error
        self.values = values
        self.count = len(next(iter(values.values())))
        self._ratios: dict[tuple[str, int], Array] = {}

    def log_ratio(self, setting: WidthChoice, ignored: Collection[str] = ()) -> Array:
        """The prior of another setting over this one's, at each draw."""
        total = np.zeros(self.count)
        for name in {**self.setting, **setting}:
            own, other = self.setting.get(name, AS_WRITTEN), setting.get(name, AS_WRITTEN)
            if own != other and name not in ignored:
                if (name, other) not in self._ratios:
                    densities = self.ladder.log_densities(name, self.values)
                    self._ratios[name, other] = densities[:, other] - densities[:, own]
                total += self._ratios[name, other]
        return total

    def least_evidence(self, setting: WidthChoice) -> float:
        """What these draws alone show of the evidence under another setting."""
        # The largest weights are the ones that could be too high by luck.
        logs = np.sort(self.log_ratio(setting))[: self.count - self.count // 100]
        return self.log_evidence + float(log_sum_exp(logs)) - np.log(self.count)


def reweighted(
    names: Sequence[str], samples: Sequence[PosteriorSample], probes: Values
) -> EvidenceCurve:
    """As the named priors change together. The first sample is that of the priors as written."""
    written = samples[0]
    weights = [_log_weights(names, samples, own.values, own) for own in samples]
    top = np.maximum(np.max([own.max(0) for own in weights], axis=0), -1e300)
    parts = [np.exp(own - top) for own in weights]
    sums = np.array([part.sum(0) for part in parts])
    total = sums.sum(0)
    sampling = np.sqrt(sum(len(part) * part.var(0) for part in parts)) / total
    inherited = np.linalg.norm(sums.T * [own.error for own in samples], axis=1) / total
    logs, errors = top + np.log(total), np.hypot(sampling, inherited)

    unseen = np.maximum(_log_weights(names, samples, probes, None).max(0), top)
    is_sound = (unseen - logs < np.log(_LARGEST_SHARE)) & (sampling < _LARGEST_ERROR)
    for own in samples:
        places = {own.setting.get(name, AS_WRITTEN) for name in names}
        if own is written or (len(places) == 1 and own.setting.keys() == set(names)):
            place = places.pop()
            logs[place], errors[place], is_sound[place] = own.log_evidence, own.error, True
    return EvidenceCurve(logs, errors, is_sound)


def _log_weights(
    names: Sequence[str],
    samples: Sequence[PosteriorSample],
    values: Values,
    source: PosteriorSample | None,
) -> Array:
    """(points, widths). Without a source, other parameters count as at a typical written draw."""

    def others(setting: WidthChoice) -> Array:
        if source:
            return source.log_ratio(setting, ignored=names)
        return np.median(samples[0].log_ratio(setting, ignored=names), keepdims=True)

    densities = {name: samples[0].ladder.log_densities(name, values) for name in names}
    proposals = [
        sum(densities[name][:, own.setting.get(name, AS_WRITTEN)] for name in names)
        + others(own.setting)
        + np.log(own.count)
        - own.log_evidence
        for own in samples
    ]
    wanted = sum(densities.values()) + others({})[:, None]
    logs = wanted - np.logaddexp.reduce(proposals)[:, None]
    return np.where(np.isnan(logs), -np.inf, logs)
