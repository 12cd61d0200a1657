"""Adapting the proposal until it passes its checks, then sampling to the accuracy asked for."""

import logging
from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, normalised, resample
from occamflow.evidence.integral import Integral
from occamflow.evidence.labels import Labels
from occamflow.evidence.likelihood.base import IMPOSSIBLE
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.sampling.mixture import Mixture
from occamflow.evidence.sampling.moves import Particles, wander
from occamflow.evidence.sampling.search import Findings, find_modes
from occamflow.evidence.sampling.tempering import cool
from occamflow.evidence.sampling.weights import Proposal, WeightedSample
from occamflow.evidence.target import Target

METHOD = "importance sampling"

_log = logging.getLogger(__name__)

_ROUNDS = 10
_FIRST_PILOT = 2048
_BUDGET = 3e10  # for the final sample at the default accuracy, in the nanoseconds of `Target.cost`
_MOST_COMPONENTS = 96
_MODE_DEPTH = 14.0  # in ln mass: lighter modes get no component


def by_sampling(target: Target, accuracy: float, random: Random) -> Integral:
    labels = Labels.of(target)
    findings = find_modes(target, labels, random)
    if findings is None:
        nowhere = np.zeros((1, target.dimensions))
        warning = (
            "No parameters were found at which the data are possible. If there are some, they "
            "fill a tiny part of the prior: narrow it."
        )
        return Integral(-np.inf, 0.0, METHOD, lambda *_: nowhere, nowhere, None, (warning,))
    _log.info("%s: found %d modes", target.model.name, len(findings.modes.heights))
    return _Sampler(target, findings, labels, accuracy, random).run()


class _Sampler:
    def __init__(
        self, target: Target, findings: Findings, labels: Labels, accuracy: float, random: Random
    ) -> None:
        self._target = target
        self._findings = findings
        self._accuracy = accuracy
        self._goal = 0.75 * accuracy  # so that the result is within the accuracy, not around it
        self._random = random
        self._labels = findings.modes.labels(labels)
        modes = findings.modes
        shares = modes.log_masses - modes.log_total
        is_kept = np.flatnonzero(shares > -_MODE_DEPTH)[
            : 4 * _MOST_COMPONENTS // target.dimensions + 8
        ]
        self._fitted = replace(modes.shapes, weights=np.exp(shares)).select(is_kept)
        # Light modes get more than their share, since their masses are only rough.
        self._modes = replace(self._fitted, weights=self._fitted.weights**0.3)
        self._strays = Particles(np.empty((0, target.dimensions)), np.empty(0))
        self._is_cooled = False
        scale = max(1.0, (0.01 / accuracy) ** 2)
        self._most_draws = int(
            np.clip(_BUDGET / (target.cost + 3000), 2**15, 2**22) * min(scale, 100)
        )
        self._largest_pilot = int(np.clip(self._most_draws / 8, _FIRST_PILOT, 2**16))

    def run(self) -> Integral:
        is_simple = self._findings.is_confirmed and self._findings.is_complete
        best_efficiency = 0.0
        for number in range(_ROUNDS):
            count = min(_FIRST_PILOT << number, 1 << int(np.log2(self._largest_pilot)))
            pilot = WeightedSample(self._proposal(), self._random).extend_to(count)
            efficiency = pilot.effective_count / count
            needed = float(np.clip((1 / efficiency - 1) / self._goal**2, 4096, self._most_draws))
            visited, ratios = self._explore(pilot, count // 8)
            unseen = float(np.mean(ratios > 0.02 * needed))
            _log.info(
                "%s: round %d, %d components, efficiency %.3f, unseen share %.4f",
                *(self._target.model.name, number, len(self._fitted), efficiency, unseen),
            )
            needs_cooling = not self._is_cooled and (number >= 2 or not is_simple)
            is_efficient = needed <= 12 * count or (
                number > 2 and efficiency < 1.2 * best_efficiency
            )
            best_efficiency = max(best_efficiency, efficiency)
            is_last = number == _ROUNDS - 1
            if is_last or (is_efficient and unseen <= self._accuracy / 8 and not needs_cooling):
                sample = self._final_sample(pilot.proposal, needed, is_last)
                unseen = float(np.mean(ratios > 0.02 * sample.count))
                faults = self._faults(sample, unseen)
                if is_last or not faults:
                    break
                pilot = sample
            self._adapt(pilot, visited, ratios, number)
            if needs_cooling:
                self._add_cooled_particles()
        return self._integral(sample, unseen, faults)

    def _proposal(self) -> Proposal:
        main = self._modes.select(np.arange(1))
        precision = main.inverse_roots[0].T @ main.inverse_roots[0]
        values, axes = np.linalg.eigh(precision)
        # The best mode as it would be with a tenth of the data, and the prior itself.
        widths = 1 / np.sqrt(np.maximum(values, 1) / 10 + 0.9)
        heated = replace(main, roots=(axes * widths)[None])
        mixture = Mixture.blend(
            (0.93, self._fitted),
            (0.04, self._modes),
            (0.02, heated),
            (0.01, Mixture.prior(self._target.dimensions)),
        )
        return Proposal(self._target, mixture, self._labels)

    def _explore(self, pilot: WeightedSample, count: int) -> tuple[Particles, Array]:
        """Points that chains visit from the pilot, and their weights over the mean weight.

        Chains that reach high weights have found mass that the proposal would rarely hit.
        """
        target, random, labels = self._target, self._random, self._labels
        starts, logs = pilot.particles, pilot.log_weights
        if len(outside := pilot.outside[:count]):
            mirrored = Particles(outside, target.log_likelihood(outside, random))
            mirrored_logs = pilot.proposal.log_weights(mirrored)
            starts = starts.joined(mirrored.folded(labels))
            logs = np.concatenate([logs, mirrored_logs + np.log(len(pilot.outside) / len(outside))])
        starts = starts.select(resample(normalised(logs), count, random)).joined(self._strays)
        history = wander(target, starts, self._fitted, labels, 6 + target.dimensions // 2, random)
        visited = history[-1].joined(*history[-3::-2][:3]).folded(labels)
        ratios = np.exp(np.minimum(pilot.proposal.log_weights(visited) - pilot.log_value, 600))
        return visited, ratios

    def _adapt(
        self, sample: WeightedSample, visited: Particles, ratios: Array, number: int
    ) -> None:
        random, dimensions = self._random, self._target.dimensions
        weights = normalised(sample.log_weights)
        heaviest = sample.particles.select(np.argsort(-weights)[:8])
        underserved = np.flatnonzero(ratios > 30)
        self._strays = visited.select(random.permutation(underserved)[:256]).joined(heaviest)

        # Capped, so that one heavy draw does not make the rest count for nothing.
        weights = np.minimum(weights, 1 / np.sqrt(len(weights)) / 4)
        count = int(min(2 / (weights @ weights) * weights.sum() ** 2, 2**13))
        drawn, repeats = np.unique(resample(weights, count, random), return_counts=True)
        # Cooled particles may sit in modes of no mass, which show as very low weights.
        visited_weights = np.minimum(ratios * 1e3, 1) * min(1.0, count / len(ratios))
        points = np.concatenate([sample.particles.scores[drawn], visited.scores])
        weights = np.concatenate([repeats, visited_weights])
        drawn_ratios = np.exp(sample.log_weights[drawn] - sample.log_value)
        need = weights * np.minimum(np.concatenate([drawn_ratios, ratios]), 1000)

        self._labels = self._labels.fitted_to(points[resample(weights, 1024, random)])
        points = self._labels.fold(points)
        self._strays = self._strays.folded(self._labels)
        self._modes = self._modes.relabelled(self._labels)
        fitted = self._fitted.relabelled(self._labels)
        affordable = min(int(weights.sum() / (dimensions**2 + 8 * dimensions)), _MOST_COMPONENTS)
        if (more := min(affordable - len(fitted), 2 << number)) > 0:
            fitted = fitted.grown(points, need, more, random)
        elif len(underserved):
            fitted = fitted.grown(points, need, 2, random)
        self._fitted = fitted.refitted(points, weights, rounds=4 + min(2 * number, 6))

        if isinstance(self._target.likelihood, Gaussian):
            self._target.likelihood.replicates = min(2 << number, 8) if number else 1

    def _add_cooled_particles(self) -> None:
        count = int(np.clip(2e9 / self._target.cost / 200, 128, 1024))
        particles, shapes = cool(self._target, self._labels, count, self._random)
        self._strays = self._strays.joined(particles)
        self._fitted = Mixture.blend((0.8, self._fitted), (0.2, shapes))
        self._is_cooled = True

    def _final_sample(self, proposal: Proposal, needed: float, is_last: bool) -> WeightedSample:
        """Fresh draws, so that the choice of the proposal does not bias the estimate."""
        sample = WeightedSample(proposal, self._random)
        count = 1 << int(np.log2(max(needed / 2, 2048)))
        most = self._most_draws if is_last else min(self._most_draws, 6 * needed)
        while sample.extend_to(count).error > self._goal and count < most:
            count += 1 << int(np.log2(count / (1 if sample.error > 1.3 * self._goal else 2)))
        return sample

    def _faults(self, sample: WeightedSample, unseen: float) -> list[str]:
        faults = []
        if not sample.error <= self._accuracy:
            faults.append(f"{sample.count:,} draws did not reach the accuracy asked for")
        if sample.largest_share > self._accuracy / 3 and (k := sample.pareto_k) > 0.7:
            faults.append(f"a few draws carry much of the weight (Pareto k = {k:.1f})")
        if unseen > self._accuracy / 4:
            faults.append(f"about {unseen:.1%} of the posterior lies where draws rarely fall")
        return faults

    def _integral(self, sample: WeightedSample, unseen: float, faults: list[str]) -> Integral:
        error = float(np.hypot(sample.error, -np.log1p(-min(unseen, 0.99))))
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
            while sample.effective_count < 2 * count and sample.count < self._most_draws:
                sample.extend_to(2 * sample.count)
            return sample.particles.scores[resample(normalised(sample.log_weights), count, random)]

        sketch = sample.particles.scores[
            resample(normalised(sample.log_weights), 256, self._random)
        ]
        modes = self._findings.modes
        summits = modes.shapes.centres[np.argsort(-modes.heights)[:6]]
        log_value = sample.log_value if sample.log_value > IMPOSSIBLE else -np.inf
        return Integral(log_value, error, METHOD, draw, sketch, summits, (warning,) * bool(faults))
