"""The proposal, and how it learns from draws and chains."""

from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, normalised, resample
from occamflow.evidence.labels import Labels
from occamflow.evidence.sampling.mixture import Mixture
from occamflow.evidence.sampling.modes import Modes
from occamflow.evidence.sampling.moves import Particles
from occamflow.evidence.sampling.weights import Proposal, WeightedSample
from occamflow.evidence.target import Target

_MODE_DEPTH = 14.0  # in ln mass: lighter modes get no component
_MOST_MODES = 64  # unless more than these each hold a real share
_MOST_COMPONENTS = 80
_MOST_PATCHES = 48
_POOL = 2**14
_CAUTIOUS_TAIL_SHARE = 0.5


class Adaptation:
    """A mixture fitted to the posterior, with safeguards that no fit can remove."""

    def __init__(self, target: Target, modes: Modes, labels: Labels, random: Random) -> None:
        self._target = target
        self._random = random
        self.labels = modes.labels(labels)
        shares = modes.log_masses - modes.log_total
        is_kept = (shares > -_MODE_DEPTH) & (np.arange(len(shares)) < _MOST_MODES) | (shares > -8)
        self.fitted = replace(modes.shapes, weights=np.exp(shares)).select(is_kept)
        # Light modes get more than their share, since their masses are only rough.
        self._modes = replace(self.fitted, weights=self.fitted.weights**0.3)
        self._patches = self.fitted.select(np.arange(0))  # where weights have been highest
        self._tail_share = self.fitted.tail_share
        self._pool = np.empty((0, target.dimensions)), np.empty(0)

    def proposal(self) -> Proposal:
        main = self._modes.select(np.arange(1))
        values, axes = np.linalg.eigh(main.inverse_roots[0].T @ main.inverse_roots[0])
        # The best mode as it would be with a tenth of the data.
        heated = replace(main, roots=(axes / np.sqrt(np.maximum(values, 1) / 10 + 0.9))[None])
        mixture = Mixture.blend(
            (0.93, self.fitted),
            (0.04, self._modes),
            (0.02, heated),
            (0.01, Mixture.prior(self._target.dimensions)),
            (0.002 * len(self._patches), self._patches),
        )
        return Proposal(self._target, replace(mixture, tail_share=self._tail_share), self.labels)

    def include(self, shapes: Mixture) -> None:
        self.fitted = Mixture.blend((0.8, self.fitted), (0.2, shapes))

    def learn(self, sample: WeightedSample, visited: Particles, ratios: Array, growth: int) -> None:
        """`ratios` are the weights at the visited points, over the mean weight."""
        random = self._random
        # Capped, so that one heavy draw does not make the rest count for nothing.
        weights = normalised(sample.log_weights)
        weights = np.minimum(weights, 0.25 / np.sqrt(len(weights)))
        effective = weights.sum() ** 2 / (weights @ weights)
        count = int(min(2 * effective, _POOL // 2)) + 1
        drawn, repeats = np.unique(resample(weights, count, random), return_counts=True)
        # A chain may be stuck in a mode of no mass, which shows as a very low weight.
        chain_weights = np.minimum(1e3 * ratios, 1) * min(0.5, count / len(ratios))
        points = np.concatenate([sample.particles.scores[drawn], visited.scores])
        weights = np.concatenate([repeats, chain_weights])
        ratios = np.concatenate([np.exp(sample.log_weights[drawn] - sample.log_value), ratios])
        need = weights * np.minimum(ratios, 1000)
        worst = np.unique(resample(weights * np.minimum(ratios, 1e6) ** 2, 12, random))
        worst = worst[ratios[worst] > 20]
        # The variance comes from where the proposal is thin, so those points count for more.
        weights = weights * np.clip(ratios, 1, 100) ** 0.4

        self._relabel(points[resample(weights, 1024, random)])
        points = self.labels.fold(points)
        pooled = self._remember(points, weights)
        dimensions = self._target.dimensions
        affordable = min(int(pooled[1].sum() / (dimensions**2 + 8 * dimensions)), _MOST_COMPONENTS)
        more = max(min(affordable - len(self.fitted), growth), min(len(worst), 2))
        fitted = self.fitted.grown(points, need, more, random) if more else self.fitted
        self.fitted = fitted.refitted(*pooled, rounds=5)

        if len(worst):
            shapes = self.fitted.roots[self.fitted.nearest(points[worst])]
            new = Mixture(np.ones(len(worst)), points[worst], shapes)
            patches = Mixture.blend((len(new), new), (len(self._patches), self._patches))
            self._patches = patches.select(np.arange(min(len(patches), _MOST_PATCHES)))
        if sample.effective_count < 0.3 * sample.count and growth > 2:
            self._tail_share = _CAUTIOUS_TAIL_SHARE

    def _relabel(self, draws: Array) -> None:
        self.labels = self.labels.fitted_to(draws)
        self.fitted, self._modes, self._patches = (
            mixture.relabelled(self.labels) for mixture in (self.fitted, self._modes, self._patches)
        )

    def _remember(self, points: Array, weights: Array) -> tuple[Array, Array]:
        """These points with the earlier ones, so that the fit does not forget what it has seen."""
        points = np.concatenate([self.labels.fold(self._pool[0]), points])
        weights = np.concatenate([0.7 * self._pool[1], weights])
        if len(points) > _POOL:
            kept, repeats = np.unique(resample(weights, _POOL, self._random), return_counts=True)
            points, weights = points[kept], repeats.astype(float)
        self._pool = points, weights
        return self._pool
