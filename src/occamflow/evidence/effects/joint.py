"""The joint mode of many effects, by Newton's method on their sparse Fisher information."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.effects.base import FAINT_PRIOR
from occamflow.evidence.effects.elimination import PrecisionFactor
from occamflow.evidence.effects.expansions import RowAnchor, RowExpander, RowExpansion
from occamflow.evidence.effects.layout import EliminationOrder, Slot
from occamflow.evidence.effects.scores import in_scores
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.model import Model
from occamflow.model.observation import Observation

_MOST_ROUNDS = 40
_MOST_FAILURES = 5  # steps in a row that went down, each a quarter of the one before
_DAMPING = 1e-4  # without priors, crossed effects can trade a constant at no cost
_HUGE = 1e50  # a slope whose square is still a number
_NUMBERS_AT_ONCE = 2**17


class JointFit(NamedTuple):
    """The likelihood at scores near the mode, for each point of the other parameters."""

    scores: Values
    log_likelihood: Array
    gradient: Values  # of ln L
    factor: PrecisionFactor  # of the posterior, for Newton's step from these scores


class Linearised(NamedTuple):
    """The Gaussian posterior that the rows' parabolas at an anchor give, at each point."""

    mode: Values
    factor: PrecisionFactor  # for the steps from scores of zero
    distances: Callable[[], Array]  # of the rows' predictors from the anchor's, in their sds


class _Expansion(NamedTuple):
    log_likelihood: Array
    gradient: Values
    slopes: list[tuple[Slot, Array]]  # as `PrecisionFactor.of_slopes` takes them


class JointMode:
    """Fits the scores of the parameters `names` to the statements that hold them."""

    def __init__(
        self, model: Model, observations: Sequence[Observation], names: Sequence[str]
    ) -> None:
        self.sizes = {name: model.prior.size(name) for name in names}
        scored = in_scores(observations, model.prior, names, is_indexed=True)
        self._slots = dict(sorted(scored.slots.items(), key=lambda item: names.index(item[1].name)))
        self.order = EliminationOrder.of(list(self._slots.values()))
        self._expanders = [
            RowExpander(model, statement, scored.slots_of(place))
            for place, statement in enumerate(scored.observations)
        ]
        self.can_linearise = all(expander.has_one_predictor for expander in self._expanders)
        self.has_exact_curvature = all(expander.is_canonical for expander in self._expanders)
        ends = np.cumsum([0, *(statement.data.rows for statement in observations)]).tolist()
        self._spans, self._rows = list(map(slice, ends, ends[1:])), ends[-1]

        border = self.order.border_size
        entries = border * (border + sum(slot.rows.size for slot in self.order.nested))
        self.points_at_once = _NUMBERS_AT_ONCE // (self._rows * len(self._slots) + entries)
        expanding = sum(expander.cost for expander in self._expanders)
        factorising = 5 * self._rows * len(self._slots) ** 2 + entries * (3 + border / 20)
        self.cost = 5 * (expanding + factorising)

    def row_anchors(
        self, values: Values, scores: Values, either_side: Iterable[Values] = ()
    ) -> list[RowAnchor]:
        """Return each statement's `RowExpander.anchor` at one point, or none if any lacks one."""
        if not self.can_linearise:
            return []
        centre, *sides = (self._with_slots(values, point) for point in (scores, *either_side))
        return [expander.anchor(centre, sides) for expander in self._expanders]

    def linearised(self, values: Values, anchors: Sequence[RowAnchor]) -> Linearised:
        """Find nearly the mode in one step.

        As the other parameters move, the effects shift so as to leave each row's predictor nearly
        as it was. So its ln L can be replaced by its parabola at the anchor.
        """
        pairs = list(zip(self._expanders, anchors, strict=True))
        expansions, informations = zip(
            *(expander.linearised(values, anchor) for expander, anchor in pairs), strict=True
        )
        _, gradient, slopes = self._gathered(expansions, count_points(values))
        factor = PrecisionFactor.of_slopes(self.order, slopes, gradient)
        mode = factor.solve()

        def distances() -> Array:
            at_mode = self._with_slots(values, mode)
            moves = (expander.moves(at_mode, anchor) ** 2 for expander, anchor in pairs)
            return np.sqrt(sum(map(np.vecdot, moves, informations)))

        return Linearised(mode, factor, distances)

    def gradient(self, values: Values, scores: Values) -> Values:
        """Return the gradient of ln L by the scores."""
        return self._expand(values, scores, with_slopes=False).gradient

    def fit(
        self, values: Values, start: Values, tolerance: float, with_prior: bool = True
    ) -> JointFit:
        """Climb until Newton's next step would gain less than `tolerance` at every point.

        Without the prior, it climbs to the maximum of the likelihood alone.
        """
        count, weight = count_points(values), 1.0 if with_prior else FAINT_PRIOR
        scores = best = _repeated(start, count)
        best_height, failures = np.full((count, 1), -np.inf), np.zeros((count, 1))
        for _ in range(_MOST_ROUNDS):
            logs, gradient, slopes = self._expand(values, scores)
            height = (logs - 0.5 * weight * squared_length(scores))[:, None]
            is_kept = height >= best_height
            failures = np.where(is_kept, 0, failures + 1)

            uphill = {name: gradient[name] - weight * scores[name] for name in scores}
            if not with_prior:  # a faint prior is a standard one on wider scores
                slopes = [(slot, slope / np.sqrt(weight)) for slot, slope in slopes]
            damping = 0 if with_prior else _DAMPING
            factor = PrecisionFactor.of_slopes(self.order, slopes, uphill, damping)
            fit = JointFit(scores, logs, gradient, factor)
            steps = {name: step / weight for name, step in factor.solve().items()}
            gain = 0.5 * np.sum([np.vecdot(steps[name], uphill[name]) for name in scores], 0)
            is_moving = np.where(is_kept, gain[:, None] > tolerance, failures < _MOST_FAILURES)
            if not is_moving.any():
                break

            best_height = np.where(is_kept, height, best_height)
            best = {name: np.where(is_kept, scores[name], best[name]) for name in scores}
            # No score moves by more than 2 plus its size, and a step that went down is quartered.
            lengths = np.hstack([steps[name] / (2 + np.abs(scores[name])) for name in scores])
            share = is_moving / np.maximum(np.abs(lengths).max(1, keepdims=True), 1)
            scores = {
                name: top + np.where(is_kept, share * steps[name], (scores[name] - top) / 4)
                for name, top in best.items()
            }
        return fit

    def _with_slots(self, values: Values, scores: Values) -> Values:
        return {**values, **{key: scores[slot.name] for key, slot in self._slots.items()}}

    def _expand(self, values: Values, scores: Values, with_slopes: bool = True) -> _Expansion:
        count, values = count_points(values), self._with_slots(values, scores)
        return self._gathered([expand(values, with_slopes) for expand in self._expanders], count)

    def _gathered(self, expansions: Sequence[RowExpansion], count: int) -> _Expansion:
        """Gather the statements' expansions at so many points, with their rows laid end to end."""
        gradient = {name: np.zeros((count, size)) for name, size in self.sizes.items()}
        logs, pieces = np.zeros(count), list[tuple[str, slice, list[Array]]]()
        for expander, span, expansion in zip(self._expanders, self._spans, expansions, strict=True):
            logs += expansion.log_likelihood
            for key, (name, rows) in expander.slots.items():
                gradient[name] += rows.total(_finite(expansion.gradients[key]))
            pieces += [(key, span, steps) for key, steps in expansion.slopes.items()]
        depth = max((len(steps) for *_, steps in pieces), default=0)
        slopes = {key: np.zeros((depth, count, self._rows)) for key in self._slots}
        for key, span, steps in pieces:
            for slope, step in zip(slopes[key], steps, strict=False):
                slope[:, span] = _finite(step)
        logs = np.where(logs < np.inf, logs, -np.inf)
        return _Expansion(logs, gradient, [(self._slots[key], slopes[key]) for key in slopes])


def squared_length(scores: Values) -> Array:
    """Return the sum of the squares of all the scores, at each point."""
    return np.sum([np.vecdot(elements, elements) for elements in scores.values()], axis=0)


def _repeated(scores: Values, count: int) -> Values:
    return {name: np.broadcast_to(row, (count, row.shape[1])) for name, row in scores.items()}


def _finite(slopes: Array) -> Array:
    """Set undefined slopes to zero, and cap those that are too large to square.

    A capped slope still makes the posterior narrow, as it is under an enormously wide prior.
    """
    is_small = np.vdot(slopes, slopes) < _HUGE**2  # a quick test of them all
    return slopes if is_small else np.where(np.isfinite(slopes), slopes.clip(-_HUGE, _HUGE), 0)
