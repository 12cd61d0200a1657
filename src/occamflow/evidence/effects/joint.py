"""The joint mode of many effects, by Newton's method on their sparse Fisher information."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.effects.base import FAINT
from occamflow.evidence.effects.elimination import Factor
from occamflow.evidence.effects.layout import Layout, Slot
from occamflow.evidence.effects.rows import ByPredictor, expander
from occamflow.evidence.effects.slots import in_scores
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.model import Model
from occamflow.model.observation import Observation

_ROUNDS = 40
_MOST_FAILURES = 5  # steps in a row that went down, each a quarter of the one before
_DAMPING = 1e-4  # without priors, crossed effects can trade a constant at no cost
_HUGE = 1e50  # a slope whose square is still a number
_NUMBERS_AT_ONCE = 2**17


class Fit(NamedTuple):
    """The likelihood near some scores, at each point of the other parameters."""

    scores: Values
    log_likelihood: Array
    gradient: Values
    factor: Factor  # of the posterior, for Newton's step from there


class _Expansion(NamedTuple):
    log_likelihood: Array
    gradient: Values
    slopes: list[tuple[Slot, Array]]  # as `Factor.of_slopes` takes them


class Joint:
    """The statements that hold these effects, as a function of their scores."""

    def __init__(
        self, model: Model, observations: Sequence[Observation], names: Sequence[str]
    ) -> None:
        self.sizes = {name: model.prior.size(name) for name in names}
        scored = in_scores(observations, model.prior, names, is_indexed=True)
        self._slots = dict(sorted(scored.slots.items(), key=lambda own: names.index(own[1].name)))
        self.layout = Layout.of(list(self._slots.values()))
        self._statements = [
            expander(model, own, scored.of_statement(place))
            for place, own in enumerate(scored.observations)
        ]
        self.is_predictable = all(isinstance(own, ByPredictor) for own in self._statements)
        ends = np.cumsum([0, *(own.data.rows for own in observations)]).tolist()
        self._spans, self._rows = list(map(slice, ends, ends[1:])), ends[-1]
        border = self.layout.border_size
        table = border * (border + sum(rows.size for _, rows in self.layout.nested))
        self.points_at_once = _NUMBERS_AT_ONCE // (self._rows * len(self._slots) + table)
        passes = sum(own.cost for own in self._statements)
        self.cost = 5 * (
            passes + 5 * self._rows * len(self._slots) ** 2 + table * (3 + border / 20)
        )

    def predicted(self, values: Values, anchor: Values, scores: Values) -> Values:
        """Where `is_predictable`, starts for fits, from the mode's `scores` at the point `anchor`.

        Each row's ln L stays the same function of its predictor, however the other parameters
        move. So its parabola at the anchor gives nearly the mode anywhere, in one step.
        """
        near, scores = self._with_slots(anchor, scores), _repeated(scores, count_points(values))
        _, gradient, slopes = self._expanded(values, scores, near=near)
        pulls = {name: gradient[name] - own for name, own in scores.items()}
        steps = Factor.of_slopes(self.layout, slopes, pulls).solved()
        return {name: own + steps[name] for name, own in scores.items()}

    def fitted(self, values: Values, start: Values, tolerance: float, is_best: bool = False) -> Fit:
        """At scores from which Newton's step would gain under `tolerance`.

        With `is_best`, that is the maximum of the likelihood alone.
        """
        count, weight = count_points(values), FAINT if is_best else 1.0
        scores = summits = _repeated(start, count)
        heights, failures = np.full((count, 1), -np.inf), np.zeros((count, 1))
        for _ in range(_ROUNDS):
            logs, gradient, slopes = self._expanded(values, scores)
            squares = sum(np.vecdot(own, own) for own in scores.values())
            height = (logs - 0.5 * weight * squares)[:, None]
            is_kept = height >= heights
            failures = np.where(is_kept, 0, failures + 1)
            pulls = {name: gradient[name] - weight * scores[name] for name in scores}
            if is_best:  # a faint prior is a standard one on wider scores
                slopes = [(slot, own / np.sqrt(weight)) for slot, own in slopes]
            factor = Factor.of_slopes(self.layout, slopes, pulls, _DAMPING * is_best)
            fit = Fit(scores, logs, gradient, factor)
            steps = {name: own / weight for name, own in factor.solved().items()}
            gain = 0.5 * np.sum([np.vecdot(steps[own], pulls[own]) for own in scores], 0)[:, None]
            is_moving = np.where(is_kept, gain > tolerance, failures < _MOST_FAILURES)
            if not is_moving.any():
                break
            heights = np.where(is_kept, height, heights)
            summits = {name: np.where(is_kept, scores[name], summits[name]) for name in scores}
            lengths = np.hstack([steps[name] / (2 + np.abs(scores[name])) for name in scores])
            share = is_moving / np.maximum(np.abs(lengths).max(1, keepdims=True), 1)
            scores = {
                name: summit + np.where(is_kept, share * steps[name], (scores[name] - summit) / 4)
                for name, summit in summits.items()
            }
        return fit

    def gaussian(self, values: Values, fit: Fit, integrated: Collection[str]) -> Factor:
        """The posterior of the steps from this fit.

        The effects that will be `integrated` are skewed, and that moves the mean of the others from
        their mode. So the gradient is averaged over one sd either side of each.
        """
        pulls = {name: fit.gradient[name] - own for name, own in fit.scores.items()}
        factor = fit.factor
        middle = factor.solved()
        for name in integrated:
            moved = factor.solved({name: np.ones((1, 1))})
            for side in (-1, 1):
                scores = {own: fit.scores[own] + side * (moved[own] - middle[own]) for own in moved}
                gradient = self._expanded(values, scores, with_slopes=False).gradient
                pulls = {own: pulls[own] + (gradient[own] - fit.gradient[own]) / 2 for own in pulls}
        return factor.with_gradient(pulls) if integrated else factor

    def _with_slots(self, values: Values, scores: Values) -> Values:
        return {**values, **{key: scores[slot.name] for key, slot in self._slots.items()}}

    def _expanded(
        self, values: Values, scores: Values, with_slopes: bool = True, near: Values | None = None
    ) -> _Expansion:
        count, here = count_points(values), self._with_slots(values, scores)
        gradient = {name: np.zeros((count, size)) for name, size in self.sizes.items()}
        logs, parts = np.zeros(count), list[tuple[str, slice, list[Array]]]()
        for statement, span in zip(self._statements, self._spans, strict=True):
            found = statement(here, with_slopes, near)
            logs += found.log_likelihood
            for key, (name, rows) in statement.slots.items():
                gradient[name] += rows.total(_finite(found.gradients[key]))
            parts += [(key, span, steps) for key, steps in found.slopes.items()]
        depth = max((len(steps) for *_, steps in parts), default=0)
        slopes = {key: np.zeros((depth, count, self._rows)) for key in self._slots}
        for key, span, steps in parts:
            for slope, step in zip(slopes[key], steps, strict=False):
                slope[:, span] = _finite(step)
        logs = np.where(logs < np.inf, logs, -np.inf)
        return _Expansion(logs, gradient, [(self._slots[key], own) for key, own in slopes.items()])


def _repeated(scores: Values, count: int) -> Values:
    return {name: np.broadcast_to(own, (count, own.shape[1])) for name, own in scores.items()}


def _finite(slopes: Array) -> Array:
    is_finite = np.vdot(slopes, slopes) < _HUGE**2  # a quick test of them all
    return slopes if is_finite else np.where(np.abs(slopes) < _HUGE, slopes, 0)
