"""Adapting the proposal until it passes its checks, then sampling to the accuracy asked for."""

import logging
import math
from functools import partial

import numpy as np

from occamflow.arrays import Array, Random, normalised, resample
from occamflow.evidence.integral import Integral
from occamflow.evidence.labels import Labels
from occamflow.evidence.likelihood.base import IMPOSSIBLE
from occamflow.evidence.sampling.adaptation import Adaptation
from occamflow.evidence.sampling.moves import Particles, wander
from occamflow.evidence.sampling.search import Findings, modes_above, with_higher_points
from occamflow.evidence.sampling.tempering import cool
from occamflow.evidence.sampling.weights import WeightedSample, unseen_share
from occamflow.evidence.target import Target, log_standard_normal

METHOD = "importance sampling"

_log = logging.getLogger(__name__)

_ROUNDS = 9
_RESTARTS = 4
_SURPRISE = 3.0  # in ln posterior, above the highest mode
_ATTEMPTS = 3  # at a final sample
_LARGEST_PILOT = 2**15
_BUDGET = 3e10  # for a final sample at the default accuracy, in the nanoseconds of `Target.cost`
_HITS = 2  # draws expected in the worst-covered part of the posterior that could matter


def by_sampling(
    target: Target, findings: Findings | None, accuracy: float, random: Random
) -> Integral:
    if findings is None:
        nowhere = np.zeros((1, target.dimensions))
        warning = (
            "No parameters were found at which the data are possible. If there are some, they "
            "fill a tiny part of the prior: narrow it."
        )
        return Integral(-np.inf, 0.0, METHOD, lambda *_: nowhere, nowhere, None, (warning,))
    for restarts_left in range(_RESTARTS, 0, -1):
        _log.info("%s: found %d modes", target.model.name, len(findings.modes.heights))
        try:
            return _Sampler(target, findings, accuracy, random).run()
        except _FoundHigher as surprise:
            findings = with_higher_points(target, findings, surprise.points, random)
            # A search that keeps being proved wrong has confirmed nothing.
            findings = findings._replace(is_confirmed=findings.is_confirmed and restarts_left > 1)
    return _Sampler(target, findings, accuracy, random).run(may_restart=False)


class _FoundHigher(Exception):
    """Chains have reached points above every mode, so the search had missed the best."""

    def __init__(self, points: Array) -> None:
        self.points = points


class _Sampler:
    def __init__(self, target: Target, findings: Findings, accuracy: float, random: Random) -> None:
        self._target = target
        self._findings = findings
        self._accuracy = accuracy
        self._goal = 0.8 * accuracy  # so that the result is within the accuracy, not around it
        self._random = random
        self._adaptation = Adaptation(target, findings.modes, Labels.of(target), random)
        self._cooled: Particles | None = None
        self._first_pilot = _power_of_two(np.clip(4e7 / target.cost, 512, 2048))
        scale = np.clip((0.01 / accuracy) ** 2, 1, 100)
        self._most_draws = int(np.clip(_BUDGET / (target.cost + 3000), 2**15, 2**22) * scale)

    def run(self, may_restart: bool = True) -> Integral:
        attempts = 0
        for number in range(_ROUNDS):
            count = min(
                self._first_pilot << number, _LARGEST_PILOT, _power_of_two(self._most_draws / 8)
            )
            sample = WeightedSample(self._adaptation.proposal(), self._random).extend_to(count)
            visited, ratios = self._explore(sample, count // 8)
            if may_restart:
                self._check_heights(visited)
            least = self._draws_to_cover(ratios)
            needed = max((count / sample.effective_count - 1) / self._goal**2, least)
            _log.info(
                "%s: round %d: efficiency %.3f; %.3g draws needed, %.3g to cover",
                *(self._target.model.name, number, sample.effective_count / count, needed, least),
            )
            needs_cooling = self._cooled is None and (number >= 2 or not self._findings.is_simple)
            # Another round is worth its cost while the final sample would cost far more.
            is_ready = needed <= min(12 + 4 * max(number - 3, 0), 48) * count * self._excess
            # Along a thin, curved ridge, chains see only the near end of what is not covered.
            is_ready &= number > 2 or least * self._accuracy <= 0.02 * count
            is_last = number == _ROUNDS - 1
            if is_last or (is_ready and not needs_cooling):
                attempts += 1
                is_last |= attempts == _ATTEMPTS
                most = self._most_draws if is_last else min(4 * needed, self._most_draws)
                # Where the accuracy is out of reach, a shorter run says so as well as a long one.
                most /= 4 if needed > 4 * self._most_draws else 1
                sample = self._final_sample(sample, least, needed, most)
                unseen = unseen_share(ratios, sample.count)
                faults = self._faults(sample, unseen)
                if is_last or not faults:
                    break
                _log.info("%s: %s", self._target.model.name, "; ".join(faults))
            self._adaptation.learn(sample, visited, ratios, growth=2 << number)
            if needs_cooling:
                count = int(np.clip(1e7 / self._target.cost, 128, 1024))
                self._cooled, shapes = cool(
                    self._target, self._adaptation.labels, count, self._random
                )
                self._adaptation.include(shapes)
        return self._integral(sample, unseen, faults)

    @property
    def _excess(self) -> float:
        """How many times more draws than usual the accuracy costs, damped."""
        return max(0.01 / self._accuracy, 1.0)

    def _explore(self, pilot: WeightedSample, count: int) -> tuple[Particles, Array]:
        """Points that chains visit from the pilot, and their weights over the mean weight.

        Chains that reach high weights have found mass that the proposal would rarely hit.
        """
        target, random, labels = self._target, self._random, self._adaptation.labels
        starts, logs = pilot.particles, pilot.log_weights
        if len(outside := pilot.outside[:count]):
            mirrored = Particles(outside, target.log_likelihood(outside, random))
            mirrored_logs = pilot.proposal.log_weights(mirrored)
            starts = starts.joined(mirrored.folded(labels))
            logs = np.concatenate([logs, mirrored_logs + np.log(len(pilot.outside) / len(outside))])
        starts = starts.select(resample(normalised(logs), count, random))
        if self._cooled is not None:
            # Cooling can strand particles far below the rest, where they are no sign of mass.
            lowest = starts.log_likelihood.min() - 5
            starts = starts.joined(self._cooled.select(self._cooled.log_likelihood > lowest))
        steps = 6 + target.dimensions // 2
        history = wander(
            target, starts.folded(labels), self._adaptation.fitted, labels, steps, random
        )
        if self._cooled is not None:
            self._cooled = history[-1].select(np.arange(count, len(starts.scores)))
        visited = history[-1].joined(*history[-3::-2][:3]).folded(labels)
        ratios = np.exp(np.minimum(pilot.proposal.log_weights(visited) - pilot.log_value, 600))
        return visited, ratios

    def _check_heights(self, visited: Particles) -> None:
        heights = visited.log_likelihood + log_standard_normal(visited.scores)
        ceiling = self._findings.modes.heights.max() + _SURPRISE
        highest = visited.scores[np.argsort(-heights)[:16]]
        # Judged again on the smooth likelihood, as the modes were.
        if heights.max() > ceiling and self._target.log_posterior(highest).max() > ceiling:
            raise _FoundHigher(highest)

    def _draws_to_cover(self, ratios: Array) -> float:
        worst = np.sort(ratios)[-int(np.ceil(0.6 * self._accuracy * len(ratios))) :]
        return float(_HITS * len(ratios) / np.sum(1 / worst))

    def _final_sample(
        self, pilot: WeightedSample, least: float, needed: float, most: float
    ) -> WeightedSample:
        """Fresh draws, so that the choice of the proposal does not bias the estimate."""
        sample = WeightedSample(pilot.proposal, self._random)
        most = max(most, 2**14)
        # Sobol points often need fewer than the weights' variance suggests.
        count = min(max(least, needed / 2 / self._excess, 2 * self._first_pilot), most)
        unit = _power_of_two(count / 2)
        count = unit * math.ceil(count / unit)
        while sample.extend_to(count).error > self._goal and count < most:
            count += _power_of_two(count / (1 if sample.error > 1.5 * self._goal else 2))
        return sample

    def _faults(self, sample: WeightedSample, unseen: float) -> list[str]:
        faults = []
        if not np.hypot(sample.error, min(unseen, self._accuracy / 2)) <= self._accuracy:
            faults.append(f"{sample.count:,} draws did not reach the accuracy asked for")
        if sample.largest_share > 0.7 * self._accuracy and (k := sample.pareto_k) > 0.7:
            faults.append(f"a few draws carry much of the weight (Pareto k = {k:.1f})")
        if unseen > self._accuracy / 2:
            faults.append(f"about {unseen:.1%} of the posterior lies where draws rarely fall")
        return faults

    def _integral(self, sample: WeightedSample, unseen: float, faults: list[str]) -> Integral:
        error = float(np.hypot(sample.error, np.log1p(-min(unseen, 0.99))))
        if faults:
            error = 3 * error + sample.largest_share
        if not self._findings.is_confirmed:
            faults = [*faults, "independent searches did not agree on the best fit"]
            error = max(error, 1.0)
        warning = (
            f"The evidence may be too low, and its error is widened: {'; '.join(faults)}. Narrow "
            "the priors, remove parameters that the data do not need, or compare other seeds."
        )

        def draw(count: int, random: Random) -> Array:
            while not sample.can_supply(count) and sample.count < self._most_draws:
                sample.extend_to(sample.count + _power_of_two(sample.count / 2))
            return sample.resampled(count, random)

        modes = self._findings.modes
        likelihoods = modes.heights - log_standard_normal(modes.shapes.centres)
        summits = modes.shapes.centres[np.argsort(-likelihoods)[:16]]
        value = sample.log_value if sample.log_value > IMPOSSIBLE else -np.inf
        sketch = sample.resampled(256, self._random)
        warnings, efficiency = (warning,) * bool(faults), sample.effective_count / sample.count
        revised = partial(self._revised, sample)
        return Integral(value, error, METHOD, draw, sketch, summits, warnings, efficiency, revised)

    def _revised(self, sample: WeightedSample, points: Array) -> Integral | None:
        """The integral anew, if the points lead to mass on which hardly a draw has fallen."""
        target, random, labels = self._target, self._random, sample.proposal.labels
        if (modes := modes_above(target, points, random)) is None:
            return None
        centres = labels.fold(modes.shapes.centres)
        summits = Particles(centres, modes.heights - log_standard_normal(centres))
        log_masses = modes.log_masses + labels.log_orderings
        hits = sample.count * np.exp(log_masses - sample.proposal.log_weights(summits))
        matters = log_masses > sample.log_value + np.log(self._accuracy / 5)
        if not (is_missed := matters & (hits < _HITS)).any():
            return None
        findings = with_higher_points(target, self._findings, centres[is_missed], random)
        return by_sampling(target, findings, self._accuracy, random)


def _power_of_two(number: float) -> int:
    """The largest that is not above the number."""
    return 1 << int(np.log2(number))
