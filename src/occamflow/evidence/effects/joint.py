"""The joint mode of many effects, by Newton's method on their sparse Fisher information."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.effects.base import FAINT
from occamflow.evidence.effects.elimination import Factor
from occamflow.evidence.effects.layout import Layout, Slot
from occamflow.evidence.effects.slots import in_scores
from occamflow.evidence.effects.sums import GroupSums
from occamflow.evidence.likelihood.base import count_points
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program

_ROW = " row"  # no column can have this name
_ROUNDS = 40
_MOST_FAILURES = 5  # steps in a row that went down, each a quarter of the one before
_DAMPING = 1e-4  # without priors, crossed effects can trade a constant at no cost
_SPACING = 1e-5  # in scores, for differences
_HUGE = 1e50  # a slope whose square is still a number
_NUMBERS_AT_ONCE = 2**17


class Fit(NamedTuple):
    """The likelihood near some scores, at each point of the other parameters."""

    scores: Values
    log_likelihood: Array
    gradient: Values
    slopes: list[tuple[Slot, Array]]  # as `Factor.of_slopes` takes them


class _Statement(NamedTuple):
    observation: Observation
    slots: dict[str, Slot]
    rows: slice  # among those of all the statements
    by_row: GroupSums
    arguments: Program


class Joint:
    """The statements that hold these effects, as a function of their scores.

    A row holds one element in each slot, so moving all of a slot's elements at once gives every
    row's derivative by it.
    """

    def __init__(
        self, model: Model, observations: Sequence[Observation], names: Sequence[str]
    ) -> None:
        self.sizes = {name: model.prior.size(name) for name in names}
        scored = in_scores(observations, model.prior, names, is_indexed=True)
        self._slots = dict(sorted(scored.slots.items(), key=lambda own: names.index(own[1].name)))
        self.layout = Layout.of(list(self._slots.values()))
        self._statements, self._rows = [], 0
        for place, own in enumerate(scored.observations):
            rows = own.data.rows
            by_row = GroupSums(
                model, replace(own, data=own.data.with_columns({_ROW: np.arange(rows)})), _ROW, rows
            )
            span = slice(self._rows, self._rows + rows)
            arguments = Program(own.law.arguments, own.data)
            self._statements.append(
                _Statement(own, scored.of_statement(place), span, by_row, arguments)
            )
            self._rows += rows
        border = self.layout.border_size
        table = border * (border + sum(rows.size for _, rows in self.layout.nested))
        self.points_at_once = _NUMBERS_AT_ONCE // (self._rows * len(self._slots) + table)
        passes = sum((2 + 4 * len(own.slots)) * own.by_row.cost for own in self._statements)
        self.cost = 5 * (
            passes + 5 * self._rows * len(self._slots) ** 2 + table * (3 + border / 20)
        )

    def fitted(self, values: Values, start: Values, tolerance: float, is_best: bool = False) -> Fit:
        """At scores from which Newton's step would gain under `tolerance`.

        With `is_best`, that is the maximum of the likelihood alone.
        """
        count, weight = count_points(values), FAINT if is_best else 1.0
        scores = summits = {name: own.repeat(count, axis=0) for name, own in start.items()}
        heights, failures = np.full((count, 1), -np.inf), np.zeros((count, 1))
        for _ in range(_ROUNDS):
            fit = self._expanded(values, scores)
            squares = sum(np.vecdot(own, own) for own in scores.values())
            height = (fit.log_likelihood - 0.5 * weight * squares)[:, None]
            is_kept = height >= heights
            failures = np.where(is_kept, 0, failures + 1)
            pulls = {name: fit.gradient[name] - weight * scores[name] for name in scores}
            # A faint prior is a standard one on wider scores.
            slopes = [(slot, own / np.sqrt(weight)) for slot, own in fit.slopes]
            factor = Factor.of_slopes(self.layout, slopes, pulls, _DAMPING * is_best)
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
        factor = Factor.of_slopes(self.layout, fit.slopes, pulls)
        middle = factor.solved()
        for name in integrated:
            moved = factor.solved({name: np.ones((1, 1))})
            for side in (-1, 1):
                scores = {own: fit.scores[own] + side * (moved[own] - middle[own]) for own in moved}
                gradient = self._expanded(values, scores, with_slopes=False).gradient
                pulls = {own: pulls[own] + (gradient[own] - fit.gradient[own]) / 2 for own in pulls}
        return Factor.of_slopes(self.layout, fit.slopes, pulls) if integrated else factor

    def _expanded(self, values: Values, scores: Values, with_slopes: bool = True) -> Fit:
        count = count_points(values)
        here = {**values, **{key: scores[slot.name] for key, slot in self._slots.items()}}
        gradient = {name: np.zeros((count, size)) for name, size in self.sizes.items()}
        logs, parts = np.zeros(count), list[tuple[str, slice, list[Array]]]()
        for statement in self._statements:
            family = statement.observation.law.distribution
            centre = statement.by_row.by_group(here)
            arguments = statement.arguments(here) if with_slopes else []
            logs += centre.sum(1)
            for key, (name, rows) in statement.slots.items():
                ahead, behind = ({**here, key: here[key] + own} for own in (_SPACING, -_SPACING))
                change = statement.by_row.by_group(ahead) - statement.by_row.by_group(behind)
                gradient[name] += rows.total(_finite(change / (2 * _SPACING)))
                if with_slopes:
                    pairs = zip(statement.arguments(ahead), arguments, strict=True)
                    steps = family.fisher_steps(arguments, [new - old for new, old in pairs])
                    parts.append((key, statement.rows, steps))
        depth = max((len(steps) for *_, steps in parts), default=0)
        slopes = {key: np.zeros((depth, count, self._rows)) for key in self._slots}
        for key, span, steps in parts:
            for slope, step in zip(slopes[key], steps, strict=False):
                slope[:, span] = _finite(step / _SPACING)
        return Fit(scores, logs, gradient, [(self._slots[key], own) for key, own in slopes.items()])


def _finite(slopes: Array) -> Array:
    return np.where(np.abs(slopes) < _HUGE, slopes, 0)
