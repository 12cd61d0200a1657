"""Quick evidences of simulated data sets, helped by knowing the parameters that made each."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, choose, log_sum_exp, normalised, slices
from occamflow.entropy.hierarchy import Hierarchy, MarginalBatch
from occamflow.evidence.batch import Batch
from occamflow.evidence.likelihood.integrable import linear_candidates
from occamflow.evidence.reductions import exact_problem
from occamflow.inference.expansion import by_wide_differences
from occamflow.inference.sobol import ShiftedSobol
from occamflow.model.model import Model
from occamflow.model.simulation import DataSets

_STEP = 1e-7  # of forward differences, as a score
_WIDE_STEP = 0.1  # which sees past the ripple of integrals over effects
_CLIMBS = 2  # Newton steps from the true parameters
# The widths of the first proposal's parts, relative to Fisher's. At a step that says nothing.
_SMOOTH_WIDTHS = np.array([1.1, 1.1, 2.5])
_ROUGH_WIDTHS = np.array([0.25, 0.05, 0.01])
# Those of a refitted proposal, relative to the spread of the weighted points.
_LATER_WIDTHS = np.array([1.3, 1.3, 0.45, 0.45, 0.45, 0.45, 0.45, 0.45])
_CAREFUL_ROUNDS = 3
_MOST_ORDERINGS = 24


class _Proposals(NamedTuple):
    """An equal mixture of Gaussians for each data set. Each Gaussian gives `draws` points."""

    centres: Array  # (sets, parts, dimensions)
    roots: Array  # (sets, parts, dimensions, dimensions); root @ root.T is the precision
    draws: int


class ApproximateEvidence:
    """Importance sampling about the peak next to the true parameters, and from the prior.

    It may miss other modes, so it serves only as a control variate for the engine's values. A
    careful one takes more draws, and adapts to ridges and walls over a few rounds. With a
    `hierarchy`, it samples only the hyperparameters.
    """

    def __init__(self, model: Model, hierarchy: Hierarchy | None, is_careful: bool = False) -> None:
        self._model, self._hierarchy = model, hierarchy
        problem = exact_problem(model)
        self._linear = hierarchy.effects if hierarchy else linear_candidates(model)
        free = [name for name in (*problem.names, *problem.grid) if name not in self._linear]
        indexed = model.prior.groupings
        self._rough = {problem.names[place] for place in problem.rough_axes} | set(problem.grid)
        point = problem.likelihood.cost + model.rows * (len(self._linear) + 2)
        point += sum(model.prior[name].family.quantile_cost for name in free if name in indexed)
        climb_points = 2 * len(free) + 4
        if hierarchy:
            point, climb_points = hierarchy.cost, len(free) * (len(free) + 1) + 4
        wanted = 32 * min(len(free) + 2 * len(self._rough), 8) * (1 + 2 * is_careful)
        self._draws = int(np.clip(3e6 / point * (1 + 2 * is_careful), 16, max(wanted, 16)))
        self._rounds = _CAREFUL_ROUNDS * (is_careful and bool(free))
        self.cost = point * (self._draws * (1 + self._rounds) + _CLIMBS * climb_points)

    def __call__(self, sets: DataSets, truth: Values, random: Random) -> Array:
        """Return the approximate ln Z of each set, given the parameters that made it."""
        hierarchy, count = self._hierarchy, len(sets)
        batch = hierarchy.batch(sets) if hierarchy else Batch(self._model, sets, self._linear)
        prior = (hierarchy.model if hierarchy else self._model).prior
        columns = [prior[name].to_score(truth[name], truth) for name in batch.parameters]
        known = np.clip(np.nan_to_num(np.hstack([np.zeros((count, 0)), *columns])), -8, 8)
        at_once = 2**17 // ((len(batch.names) + 1) * max(sets.rows, self._draws))
        return np.concatenate(
            [
                self._estimate(batch, np.arange(count)[block], known[block], random)
                for block in slices(count, at_once)
            ]
        )

    def _estimate(
        self, batch: Batch | MarginalBatch, index: Array, known: Array, random: Random
    ) -> Array:
        """Return ln Z of the sets `index`, whose true parameters have the scores `known`.

        Draws from all rounds are weighted by the mixture of all proposals (the balance heuristic).
        """
        count, size = known.shape
        is_rough = np.isin(batch.names, list(self._rough))
        centres, roots = _nearest_peak(batch, index, known, is_rough)
        widths = np.where(is_rough, _ROUGH_WIDTHS[:, None], _SMOOTH_WIDTHS[:, None])
        prior = np.broadcast_to(np.eye(size), (count, 1, size, size))
        proposals = [
            _Proposals(
                centres[:, None] * np.array([[1], [1], [1], [0]]),
                np.concatenate([roots[:, None] / widths[:, None], prior], axis=1),
                self._draws // 4,
            )
        ]

        def evaluated(points: Array) -> Array:
            sets = index.repeat(points.shape[1])
            logs = batch.log_likelihood(sets, points.reshape(len(sets), size), random)
            return logs.reshape(count, -1) - 0.5 * (points**2).sum(-1)

        # The truth is a draw from the posterior; among the draws, it bars a far too low value.
        points = np.concatenate([known[:, None], _draw(proposals[0], random)], axis=1)
        heights, orderings = evaluated(points), _orderings(self._model, batch.names)
        covering = _log_density(proposals[0], points, orderings)
        for _ in range(self._rounds):
            latest = _refitted(proposals[-1], points, heights - covering, self._draws, random)
            more = _draw(latest, random)
            earlier = np.logaddexp.reduce(
                [_log_density(proposal, more, orderings) for proposal in proposals]
            )
            points, heights = np.hstack([points, more]), np.hstack([heights, evaluated(more)])
            covering = np.logaddexp(
                np.hstack([covering, earlier]), _log_density(latest, points, orderings)
            )
            proposals.append(latest)
        return log_sum_exp(heights - covering) - np.log1p(1 / (points.shape[1] - 1))


def _draw(parts: _Proposals, random: Random) -> Array:
    """Return Sobol draws from each set's Gaussians, with shape (sets, draws, dimensions)."""
    count, number, size = parts.centres.shape
    cube = ShiftedSobol(max(size, 1), count, random).take(0, number * parts.draws)
    standard = special.ndtri(cube).reshape(number, parts.draws, count, -1)[..., :size]
    points = parts.centres[:, :, None] + standard.transpose(2, 0, 1, 3) @ np.linalg.inv(parts.roots)
    return points.reshape(count, number * parts.draws, size)


def _log_density(parts: _Proposals, points: Array, orderings: Array) -> Array:
    """Return the log of the density of draws at the points, averaged over mirror images.

    It leaves out the normal distribution's constant, as the prior's density here does.
    """
    log_scales = np.linalg.slogdet(parts.roots)[1][..., None]
    each = []
    for order in orderings:
        standard = (points[:, None, :, order] - parts.centres[:, :, None]) @ parts.roots
        each.append(
            log_sum_exp(log_scales - 0.5 * np.einsum("spnd,spnd->spn", standard, standard), 1)
        )
    return np.logaddexp.reduce(each) + np.log(parts.draws / len(orderings))


def _refitted(
    last: _Proposals, points: Array, log_weights: Array, draws: int, random: Random
) -> _Proposals:
    """Return a new proposal: Gaussians over the weighted points, and narrower ones on a few."""
    weights = np.nan_to_num(normalised(log_weights), nan=1 / points.shape[1])[:, None]
    mean = weights @ points
    spread = (points - mean).mT * weights @ (points - mean)
    # Where few points carry the weight, the last proposal, narrowed, must stand in for them.
    trust = 1 / (1 + (points.shape[2] + 1) * (weights**2).sum(-1, keepdims=True))
    inverse = np.linalg.inv(last.roots[:, 0])
    covariance = trust * spread + (1 - trust) * inverse.mT @ inverse / 4
    identity = np.eye(points.shape[2])
    root = np.linalg.inv(
        np.linalg.cholesky(covariance * (1 + 1e-10 * identity) + 1e-30 * identity)
    ).mT
    picks = choose(log_weights[:, None].repeat(len(_LATER_WIDTHS), 1), random)
    centres = np.where(
        _LATER_WIDTHS[:, None] > 1, mean, np.take_along_axis(points, picks[..., None], 1)
    )
    return _Proposals(
        centres, root[:, None] / _LATER_WIDTHS[:, None, None], draws // len(_LATER_WIDTHS)
    )


def _orderings(model: Model, names: tuple[str, ...]) -> Array:
    """Return the permutations of the axes that swap exchangeable terms, unless too many."""
    orders = np.arange(len(names))[None]
    for copies in model.exchangeable:
        places = [
            [at for name in copy for at, axis in enumerate(names) if axis == name]
            for copy in copies
        ]
        if (
            len(set(map(len, places))) == 1
            and places[0]
            and len(orders) * math.factorial(len(places)) <= _MOST_ORDERINGS
        ):
            swaps = np.tile(np.arange(len(names)), (math.factorial(len(places)), 1))
            swaps[:, np.ravel(places)] = np.reshape(
                list(itertools.permutations(places)), (len(swaps), -1)
            )
            orders = orders[:, swaps].reshape(-1, len(names))
    return orders


def _nearest_peak(
    batch: Batch | MarginalBatch, index: Array, scores: Array, is_rough: Array
) -> tuple[Array, Array]:
    """Take a few Newton steps from these scores, each on the posterior of its own data set.

    Returns the points reached, and the Cholesky factors of the precisions there.
    """
    count, size = scores.shape
    identity = np.eye(size)
    roots: Array = np.tile(identity, (count, 1, 1))
    for _ in range(_CLIMBS * bool(size)):
        if isinstance(batch, MarginalBatch):
            slopes, information = _observed_information(batch, index, scores, is_rough)
        else:
            slopes, information = _fisher_information(batch, index, scores, is_rough)
        information[~(np.abs(information).max((1, 2)) < 1e100)] = 0
        precision = information * (1 + 1e-12 * identity) + identity
        roots = np.linalg.cholesky(precision)

        step = np.linalg.solve(precision, (slopes - scores * ~is_rough)[..., None])[..., 0]
        trials = scores[:, None] + np.clip(step, -1.5, 1.5)[:, None] * np.array([[0], [0.3], [1]])
        heights = batch.log_likelihood(index.repeat(3), trials.reshape(-1, size)).reshape(count, 3)
        scores = trials[np.arange(count), (heights - 0.5 * (trials**2).sum(-1)).argmax(1)]
    return scores, roots


def _fisher_information(
    batch: Batch, index: Array, scores: Array, is_rough: Array
) -> tuple[Array, Array]:
    """Return each set's gradient of ln L and Fisher information, by forward differences."""
    count, size = scores.shape
    points = scores[:, None] + _STEP * np.vstack([np.zeros(size), np.diag(~is_rough)])
    logs, arguments = batch.probe(index.repeat(size + 1), points.reshape(-1, size))
    logs = logs.reshape(count, -1)
    by_set = [
        argument.reshape(count, size + 1, -1)
        if argument.ndim == 2 and len(argument) > 1
        else argument + np.zeros((1, size + 1, 1))
        for argument in arguments
    ]
    changes = [(argument[:, 1:] - argument[:, :1]) / _STEP for argument in by_set]
    steps = batch.likelihood.fisher_steps([argument[:, :1] for argument in by_set], changes)
    information = sum((step @ step.mT for step in steps), np.zeros((count, size, size)))
    return np.nan_to_num((logs[:, 1:] - logs[:, :1]) / _STEP, posinf=0, neginf=0), information


def _observed_information(
    batch: MarginalBatch, index: Array, scores: Array, is_rough: Array
) -> tuple[Array, Array]:
    """Return each set's gradient and curvature of ln L, by central differences."""

    def log_likelihood(points: Array) -> Array:
        # The points run over the two sides, then the sets, then the directions.
        sets = np.tile(index.repeat(len(points) // (2 * len(index))), 2)
        return batch.log_likelihood(sets, points) if len(points) else np.zeros(0)

    heights, spacings = batch.log_likelihood(index, scores), np.full(scores.shape, _WIDE_STEP)
    smooth = np.flatnonzero(~is_rough)
    return by_wide_differences(log_likelihood, scores, heights, spacings, smooth)[1:]
