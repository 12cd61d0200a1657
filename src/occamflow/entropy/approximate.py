"""Quick evidences of simulated data sets, helped by knowing the parameters that made each."""

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, log_sum_exp, slices
from occamflow.evidence.batch import Batch
from occamflow.evidence.likelihood.structure import linear_candidates
from occamflow.evidence.methods import exact_target
from occamflow.evidence.sampling.sobol import ShiftedSobol
from occamflow.model.model import Model

_STEP = 1e-7
_CLIMBS = 2
_PRIOR_SHARE = 0.25
# The widths of the proposal's parts, relative to Fisher's. At a step that says nothing.
_SMOOTH_WIDTHS = np.array([1.1, 1.1, 2.5])
_ROUGH_WIDTHS = np.array([1.2, 0.25, 0.05, 0.01])


class Approximation:
    """Importance sampling about the peak next to the true parameters, and from the prior.

    It may miss other modes, so it serves only as a control variate for the engine's values.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        target = exact_target(model, "auto", lambda _: None)
        self._linear = linear_candidates(model)
        free = set(target.names) - set(self._linear) | set(target.grid)
        self._rough = {target.names[place] for place in target.rough_dimensions} | set(target.grid)
        point = target.likelihood.cost + model.data.rows * (len(self._linear) + 2)
        wanted = 256 if self._rough else 32 * min(len(free), 8) or 4
        self._draws = int(min(wanted, max(3e6 / point, 16)))
        self.cost = point * (self._draws + _CLIMBS * (2 * len(free) + 4))

    def __call__(self, sets: Array, truth: Values, random: Random) -> Array:
        batch = Batch(self._model, sets, self._linear)
        count, prior = len(sets), self._model.prior
        columns = [prior[name].to_score(truth[name], truth) for name in batch.names]
        known = np.clip(np.nan_to_num(np.hstack([np.zeros((count, 0)), *columns])), -8, 8)
        is_rough = np.isin(batch.names, list(self._rough))
        at_once = 2**16 // ((len(batch.names) + 1) * sets.shape[1])
        peaks = [
            _nearest_peak(batch, np.arange(count)[some], known[some], is_rough)
            for some in slices(count, at_once)
        ]
        centres, roots = map(np.concatenate, zip(*peaks, strict=True))

        # Each row of `widths` is one part of the proposal, along each axis.
        widths = (
            np.where(is_rough, _ROUGH_WIDTHS[:, None], 1.2)
            if is_rough.any()
            else _SMOOTH_WIDTHS[:, None] + 0 * known[:1]
        )
        from_prior = max(int(_PRIOR_SHARE * self._draws), 1)
        parts = np.arange(self._draws - from_prior) % len(widths)
        cube = ShiftedSobol(max(known.shape[1], 1), count, random).take(0, self._draws)
        draws = (
            special.ndtri(cube)
            .reshape(self._draws, count, -1)
            .swapaxes(0, 1)[..., : known.shape[1]]
        )
        local = draws[:, from_prior:] * widths[parts] @ np.linalg.inv(roots)
        # The truth is a draw from the posterior; among the draws, it bars a far too low value.
        points = np.concatenate(
            [draws[:, :from_prior], centres[:, None] + local, known[:, None]], 1
        )

        standard = ((points - centres[:, None]) @ roots)[:, :, None] / widths
        log_parts = (
            -0.5 * (standard**2).sum(-1) - np.log(widths).sum(1) + np.log(np.bincount(parts))
        )
        log_local = log_sum_exp(log_parts) + np.log(np.einsum("pii->pi", roots)).sum(1)[:, None]
        log_over_prior = np.logaddexp(log_local + 0.5 * (points**2).sum(-1), np.log(from_prior))
        index = np.arange(count).repeat(points.shape[1])
        logs = batch.log_likelihood(index, points.reshape(len(index), -1), random).reshape(
            count, -1
        )
        return log_sum_exp(logs - log_over_prior) - np.log1p(1 / self._draws)


def _nearest_peak(
    batch: Batch, index: Array, scores: Array, is_rough: Array
) -> tuple[Array, Array]:
    """After a few steps of Fisher scoring: the place, and the Cholesky factor of the precision."""
    count, size = scores.shape
    identity = np.eye(size)
    roots = np.tile(identity, (count, 1, 1))
    for _ in range(_CLIMBS * bool(size)):
        points = scores[:, None] + _STEP * np.vstack([np.zeros(size), identity * ~is_rough])
        logs, arguments = batch.probe(index.repeat(size + 1), points.reshape(-1, size))
        logs = logs.reshape(count, -1)
        grouped = [
            part.reshape(count, size + 1, -1)
            if part.ndim == 2 and len(part) > 1
            else part + np.zeros((1, size + 1, 1))
            for part in arguments
        ]
        changes = [(part[:, 1:] - part[:, :1]) / _STEP for part in grouped]
        steps = batch.likelihood.fisher_steps([part[:, :1] for part in grouped], changes)
        information = sum((step @ step.mT for step in steps), np.zeros((count, size, size)))
        information[~(np.abs(information).max((1, 2)) < 1e100)] = 0
        precision = information * (1 + 1e-12 * identity) + identity
        roots = np.linalg.cholesky(precision)

        slopes = np.nan_to_num((logs[:, 1:] - logs[:, :1]) / _STEP, posinf=0, neginf=0)
        step = np.linalg.solve(precision, (slopes - scores * ~is_rough)[..., None])[..., 0]
        trials = scores[:, None] + np.clip(step, -1.5, 1.5)[:, None] * np.array([[0], [0.3], [1]])
        heights = batch.log_likelihood(index.repeat(3), trials.reshape(-1, size)).reshape(count, 3)
        scores = trials[np.arange(count), (heights - 0.5 * (trials**2).sum(-1)).argmax(1)]
    return scores, roots
