"""Fitting the importance proposal to the posterior, from weighted draws and Markov chains."""

from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, normalised, resample
from occamflow.inference import settings
from occamflow.inference.diagnosis import Diagnosis
from occamflow.inference.mixture import Mixture
from occamflow.inference.modes import Modes
from occamflow.inference.problem import Problem
from occamflow.inference.ridges import along_ridges
from occamflow.inference.variational import variational_gaussian
from occamflow.inference.weights import Proposal

_POOL = 2**14  # points to which the mixture is fitted
_FIT_ROUNDS = 4  # of expectation-maximisation, in each refit
_FLATTENING = 0.3  # the power to which the masses of modes are raised, as they are only rough
_MEMORY = 0.7  # the factor by which the weights of earlier points shrink at each refit
_ORDERINGS_TRIED = 16  # for each mode


class Adaptation:
    """A defensive mixture, of which one part is refitted to the posterior round after round.

    The other parts are safeguards that no fit can remove: the prior, the modes as the search found
    them, a broad Gaussian over any crowd of faint modes, and small *patches* on the points whose
    weights have been highest.
    """

    def __init__(self, problem: Problem, modes: Modes, random: Random) -> None:
        self.problem, self._random = problem, random
        self.modes = modes
        self.ordering = modes.ordering(problem)
        # Of modes that do not matter by their rough masses, the best few are kept all the same.
        is_spare = (modes.shares > np.exp(-2 * settings.MATTERS)) & (np.arange(len(modes)) < 32)
        shapes = replace(modes.shapes, weights=modes.shares).select(modes.matter | is_spare)
        if problem.dimensions >= settings.VARIATIONAL_DIMENSIONS and not problem.rough_axes:
            for place in np.flatnonzero(shapes.weights > 0.2):
                shapes.centres[place], shapes.roots[place] = variational_gaussian(
                    problem, shapes.centres[place], shapes.roots[place], random
                )
        self._crowd, self._least_draws = _crowd(modes)
        self._fitted = self._in_likely_orderings(shapes)
        # Light modes get more than their share, since their masses are only rough.
        self._mode_mixture = replace(self._fitted, weights=self._fitted.weights**_FLATTENING)
        self._patches = self._fitted.select(np.arange(0))
        self._tail_share = settings.TAIL_SHARE
        self._pool = np.empty((0, problem.dimensions)), np.empty(0)
        self._refits, self._is_traced = 0, False

    def proposal(self) -> Proposal:
        """Return the blend of the fitted mixture and the safeguards, as they now stand."""
        mixture = Mixture.blend(
            (1.0, self._fitted),
            (
                settings.MODE_SHARE * (len(self._mode_mixture) > 1 or self._refits > 0),
                self._mode_mixture,
            ),
            (settings.PRIOR_SHARE, Mixture.prior(self.problem.dimensions)),
            (settings.CROWD_SHARE / (1 - settings.CROWD_SHARE), self._crowd),
            (settings.PATCH_SHARE * len(self._patches), self._patches),
        )
        mixture = replace(mixture, tail_share=self._tail_share)
        return Proposal(self.problem, mixture, self.ordering, self._least_draws, self._refits > 0)

    def learn(self, diagnosis: Diagnosis) -> None:
        """Refit the mixture to a sample and its chains, with more components where it was thin."""
        random, sample = self._random, diagnosis.sample
        points, weights, ratios = self._training_points(diagnosis)
        self._reorder(points[resample(weights, 1024, random)])
        points = self.ordering.fold(points, random)
        need = weights * np.minimum(ratios, 1000)
        worst = np.unique(resample(weights * np.minimum(ratios, 1e6) ** 2, 12, random))
        worst = worst[ratios[worst] > 20]
        # The variance comes from where the proposal is thin, so those points count for more.
        pooled = self._pooled_with_earlier(points, weights * np.clip(ratios, 1, 100) ** 0.4)

        self._refits += 1
        dimensions = self.problem.dimensions
        affordable = pooled[1].sum() / (dimensions**2 + 8 * dimensions)
        room = min(affordable, settings.MOST_COMPONENTS) - len(self._fitted)
        added = int(max(min(room, 2**self._refits), min(len(worst), 2, 8 * affordable)))
        fitted = self._fitted.grown(points, need, added, random) if added else self._fitted
        self.problem.budget.spend(3 * _FIT_ROUNDS * len(pooled[1]) * fitted.cost)
        self._fitted = fitted.refitted(*pooled, rounds=_FIT_ROUNDS)

        if len(worst):
            shapes = self._fitted.roots[self._fitted.nearest(points[worst])]
            new = Mixture(np.ones(len(worst)), points[worst], shapes)
            patches = Mixture.blend((len(new), new), (len(self._patches), self._patches))
            self._patches = patches.select(np.arange(min(len(patches), settings.MOST_PATCHES)))
        # Tracing takes thousands of calls. Where those are dear, it waits for a sign of a ridge.
        is_ridge = self.modes.is_bent[0] or diagnosis.fringe_share > settings.DOUBT
        if not self._is_traced and (self._refits > 1 or is_ridge or not self.problem.is_black_box):
            self._is_traced = True
            self._include(along_ridges(self.problem, self.modes, random))
        if sample.effective_size < 0.3 * sample.count and self._refits > 1:
            self._tail_share = settings.CAUTIOUS_TAIL_SHARE

    def _include(self, ridges: Mixture) -> None:
        """Add components whose weights are their rough shares of the posterior."""
        ridges = ridges.reordered(self.ordering)
        self._fitted = Mixture.blend((1, self._fitted), (min(ridges.weights.sum(), 1), ridges))
        flattened = replace(ridges, weights=ridges.weights**_FLATTENING)
        self._mode_mixture = Mixture.blend((1, self._mode_mixture), (1, flattened))

    def _training_points(self, diagnosis: Diagnosis) -> tuple[Array, Array, Array]:
        """Return posterior points to fit to, from the draws and from the chains.

        Also returns how many effective points each counts for, and its importance weight over the
        mean.
        """
        sample = diagnosis.sample
        # Capped, so that one heavy draw does not make the rest count for nothing.
        weights = normalised(sample.log_weights)
        weights = np.minimum(weights, 0.25 / np.sqrt(len(weights)))
        count = int(min(2 * weights.sum() ** 2 / (weights @ weights), _POOL // 2)) + 1
        drawn, repeats = np.unique(resample(weights, count, self._random), return_counts=True)
        # A chain may be stuck in a mode of no mass, which shows as a very low weight.
        ratios = diagnosis.ratios
        chain_weights = np.minimum(1e3 * ratios, 1) * min(0.5, max(count / len(ratios), 0.1))
        return (
            np.concatenate([sample.particles.points[drawn], diagnosis.visited.points]),
            np.concatenate([repeats, chain_weights]),
            np.concatenate([np.exp(sample.log_weights[drawn] - sample.log_value), ratios]),
        )

    def _in_likely_orderings(self, shapes: Mixture) -> Mixture:
        """Return the mixture with each component in every ordering that has a fair share of it."""
        if not self.ordering.groups:
            return shapes
        index = np.arange(len(shapes)).repeat(_ORDERINGS_TRIED)
        orders = self.ordering.permutations(shapes.centres[index], self._random)
        distinct, counts = np.unique(np.column_stack([index, orders]), axis=0, return_counts=True)
        spread = shapes.select(distinct[:, 0]).permuted(distinct[:, 1:])
        spread = replace(spread, weights=spread.weights * counts)
        return spread.select(np.argsort(-spread.weights, kind="stable")[: settings.MOST_MODES])

    def _reorder(self, draws: Array) -> None:
        """Refit the ordering of exchangeable terms to these draws, and move the components."""
        self.ordering = self.ordering.fitted_to(draws, self._random)
        self._fitted, self._mode_mixture, self._patches, self._crowd = (
            self._in_new_ordering(mixture)
            for mixture in (self._fitted, self._mode_mixture, self._patches, self._crowd)
        )

    def _in_new_ordering(self, mixture: Mixture) -> Mixture:
        """Move each component to its likeliest ordering, if its present one has little share."""
        if not (self.ordering.groups and len(mixture)):
            return mixture
        orders = self.ordering.permutations(mixture.centres)
        likeliest = np.take_along_axis(mixture.centres, orders, 1)
        loss = self.ordering.log_factor(likeliest) - self.ordering.log_factor(mixture.centres)
        orders[loss < 3] = np.arange(orders.shape[1])
        return mixture.permuted(orders)

    def _pooled_with_earlier(self, points: Array, weights: Array) -> tuple[Array, Array]:
        """Add these weighted points to the pool and return it, so that fits keep earlier ones."""
        points = np.concatenate([self.ordering.fold(self._pool[0], self._random), points])
        weights = np.concatenate([_MEMORY * self._pool[1], weights])
        if len(points) > _POOL:
            kept, repeats = np.unique(resample(weights, _POOL, self._random), return_counts=True)
            points, weights = points[kept], repeats.astype(float)
        self._pool = points, weights
        return self._pool


def _crowd(modes: Modes) -> tuple[Mixture, float]:
    """Return a Gaussian over any crowd of faint, separate modes, and the draws needed to hit them.

    Noise makes a faint peak in every cell of a feature. Their masses add up, no list holds them
    all, and chains do not find them. The unlisted ones are taken to lie among the faintest that are
    listed. Without such a crowd, the mixture is empty.
    """
    is_faint = modes.matter & (modes.shares < settings.FAINT_SHARE)
    faint, share = modes.select(is_faint), modes.shares[is_faint].sum()
    no_crowd = modes.shapes.select(np.arange(0)), 0.0
    if share < settings.NO_GAIN:
        return no_crowd
    between, within = faint.centres.var(0), np.square(faint.roots).sum(2).mean(0)
    crowd = Mixture(
        np.ones(1), faint.centres.mean(0)[None], np.diag(np.sqrt(between + within))[None]
    )
    chance = np.exp(crowd.log_density(faint.centres) + faint.shapes.log_volumes).sum()
    # Where they fill their space, fitting will find the rest. Where they are scattered along many
    # axes at once, random draws would never meet them.
    if chance > settings.CROWD_CHANCE or np.sum(between > settings.ISOLATED * within) > 3:
        return no_crowd
    return crowd, (share / settings.USUAL_ACCURACY) ** 2 / (settings.CROWD_SHARE * chance)
