"""The terms of a statement as features: those whose shapes along the rows depend on some axes.

Each argument of the data's distribution is multiplied out into terms, and terms that the same axes
move are grouped into one feature. For a normal mean the signal is the data themselves. For any
other argument it is each row's normal score under the model without that feature.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from occamflow.arrays import Array, Values, random_stream
from occamflow.evidence.posterior.prediction import curves_at_rows
from occamflow.evidence.search.matched_filter import (
    Axes,
    FeatureSource,
    MatchedFilter,
    Shapes,
    ValuesAt,
    feature_of,
    moved_from,
)
from occamflow.evidence.search.terms import Linked, positions_in, terms_of
from occamflow.evidence.structure.sparsity import RowSparsity, linked_groups
from occamflow.inference import settings
from occamflow.inference.problem import Feature
from occamflow.model.basis import BasisTerm, Custom
from occamflow.model.distribution import log_density
from occamflow.model.expression import ONE, ZERO, Expression, Name, add, columns_in, names_in
from occamflow.model.linearity import factorise
from occamflow.model.observation import Observation
from occamflow.model.ode.system import states_in
from occamflow.model.prior import Prior
from occamflow.model.program import Data, Program

_PREDICTOR = " predictor"  # no parameter can have this name
_THE_NOISE = -1  # in place of an argument, for the feature of a process
_EVERY_ROW = np.ones((), dtype=bool)  # a mask that broadcasts to any rows
_MANY_ROWS = 2000  # from which a strong feature is looked for in a sample of them
_LARGEST_SCORE = 7.0  # past which a tail probability has lost its digits


@dataclass(frozen=True, eq=False)
class _TermGroup:
    """The terms of one argument whose shapes depend on the same axes, `names` (or on none)."""

    argument: int
    names: tuple[str, ...]
    shapes: tuple[BasisTerm, ...]
    total: Expression  # the terms with their amplitudes
    rows: Array  # a mask of those that the axes reach


class TermFeatures(FeatureSource):
    """A statement's terms, grouped by which of the axes `names` change their shapes."""

    def __init__(
        self, observation: Observation, linearised: Observation, prior: Prior, names: Sequence[str]
    ) -> None:
        """Group the terms of `linearised`, which is the statement with its waves in linear form."""
        self._observation, self._prior = observation, prior
        self._names = ["" if name in prior.groupings else name for name in names]
        arguments = linearised.distribution.arguments
        self._arguments = [
            Linked(None, argument) if self._is_normal_mean(place) else Linked.of(argument)
            for place, argument in enumerate(arguments)
        ]
        searched = range(len(arguments)) if names else ()
        self._groups = [group for place in searched for group in self._grouped(place)]
        self._groups += self._of_processes()
        self._moving = [
            group for group in self._groups if group.names and observation.data.rows > 1
        ]

    @property
    def moving_names(self) -> list[tuple[str, ...]]:
        return [group.names for group in self._moving]

    def columns_beside(self, name: str) -> list[Array]:
        """Return the columns in the shapes that this parameter changes."""
        shapes = [shape for group in self._moving if name in group.names for shape in group.shapes]
        columns = columns_in(*(formula for shape in shapes for formula in shape.formulas))
        return [self._observation.data.columns[column] for column in columns]

    def features(self, anchor: Values, axes: Axes) -> list[Feature]:
        # The shapes of the other terms are projected out, as if their amplitudes were free.
        functions = {
            group: self._shapes[group](anchor)[:, 0] * group.rows
            for group in (self._groups if len(self._groups) > 1 else ())
        }
        features = []
        for group in self._moving:
            others = [
                functions[neighbour]
                for neighbour in self._groups
                if neighbour is not group and neighbour.argument == group.argument
            ]
            matched = self._filter(group, anchor, others)
            places = np.array([self._names.index(name) for name in group.names])
            anchor_scores = axes.points_of(anchor)[0, places]
            for values_at in self._coordinates(group, anchor):
                features.append(feature_of(matched, places, anchor_scores, values_at, anchor, axes))
                anchor_scores = None  # only the plain coordinates reach the anchor
        return features

    def _is_normal_mean(self, argument: int) -> bool:
        return self._observation.is_gaussian and argument == 0

    def _grouped(self, argument: int) -> list[_TermGroup]:
        """Group the terms of one argument by the axes that change their shapes."""
        observation, data = self._observation, self._observation.data
        terms = terms_of(self._arguments[argument].predictor, data)
        # Each shape, with its whole term. A basis term has none, as its amplitudes are integrated.
        pairs: list[tuple[BasisTerm, Expression | None]] = [
            (Custom((shape,), 1), term)
            for term in terms
            if (shape := factorise(term, data.varies_by_row)[1]) != ONE
        ]
        if observation.block and argument == 0:
            pairs += [(term, None) for term in observation.block.terms if term.size]
        by_names: dict[tuple[str, ...], list[tuple[BasisTerm, Expression | None]]] = {}
        for shape_term, whole_term in pairs:
            present = names_in(*shape_term.formulas)
            names = tuple(name for name in self._names if name in present)
            # All the parameters of differential equations shape each state together, in far more
            # cells than can be tried. So they are left to restarts and to the lines through modes.
            is_opaque = len(names) > 1 and bool(states_in(*shape_term.formulas))
            by_names.setdefault(() if is_opaque else names, []).append((shape_term, whole_term))

        groups = []
        for names, members in by_names.items():
            shapes = tuple(dict.fromkeys(shape for shape, _ in members))
            total = add(*filter(None, (term for _, term in members)))
            for moving, rows in self._on_separate_rows(names, shapes):
                groups.append(_TermGroup(argument, moving, shapes, total, rows))
        return groups

    def _of_processes(self) -> Iterator[_TermGroup]:
        """Yield a wave for each process that rings for many periods, as it is as hard to find."""
        for process in self._observation.processes:
            if waves := process.waves(self._observation.data):
                names = tuple(name for name in self._names if name in names_in(*waves))
                shapes = tuple(Custom((wave,), 1) for wave in waves)
                yield _TermGroup(_THE_NOISE, names, shapes, ZERO, _EVERY_ROW)

    def _on_separate_rows(
        self, names: tuple[str, ...], shapes: Sequence[BasisTerm]
    ) -> list[tuple[tuple[str, ...], Array]]:
        """Split the axes into sets that change different rows, which can be searched apart."""
        if len(names) < 2:
            return [(names, _EVERY_ROW)]
        rows = RowSparsity(self._observation.data).rows_of(
            *(formula for shape in shapes for formula in shape.formulas)
        )
        groups = linked_groups({name: rows[name] for name in names})
        if len(groups) == 1:
            return [(names, _EVERY_ROW)]
        masks = (
            np.any(np.broadcast_arrays(*(rows[name] for name in linked)), 0) for linked in groups
        )
        return list(zip(map(tuple, groups), masks, strict=True))

    @cached_property
    def _shapes(self) -> dict[_TermGroup, Shapes]:
        return {group: Shapes(group.shapes, self._observation.data) for group in self._groups}

    def _coordinates(self, group: _TermGroup, anchor: Values) -> Iterator[ValuesAt]:
        """Yield each way in which scores on the feature's axes are turned into parameters."""
        prior = self._prior
        plainly = partial(moved_from, anchor, prior, group.names)

        def close_up(first: str, second: str, column: Array, points: Array) -> Values:
            values = plainly(points)
            # The second's score sets the gap: log-uniform from a row to 1/8 of the column's range.
            level = 2 * special.ndtr(points[:, [group.names.index(second)]]) - 1
            gap = np.sign(level) * np.ptp(column) / 8 * (8 / len(column)) ** (1 - np.abs(level))
            gap = np.round(gap) if prior[second].family.is_discrete else gap
            return {**values, second: values[first] + gap}

        yield plainly
        # Two positions, such as a start and an end, make their finest shapes when they lie close
        # together. Even steps in each would hardly ever get there.
        for column, names in positions_in(*self._shapes[group].formulas).items():
            if len(names := [name for name in names if name in group.names]) > 1:
                yield partial(
                    close_up, names[-2], names[-1], self._observation.data.columns[column]
                )

    def _filter(self, group: _TermGroup, anchor: Values, others: Sequence[Array]) -> MatchedFilter:
        """Build the group's matched filter, with the shapes of the `others` projected out."""
        observation = self._observation
        signal, weights = self._signal(group, anchor)
        weights = np.nan_to_num(weights * group.rows, posinf=0)
        weights = weights if weights.any() else group.rows + 0.0 * weights
        signal = np.nan_to_num(signal * group.rows, posinf=0, neginf=0)
        # A constant is never a feature, whether or not the model has one.
        nuisance = np.concatenate([np.ones((1, len(signal))), *others])
        covariance = observation.covariance if self._is_normal_mean(group.argument) else None
        shapes = self._shapes[group]
        whole = MatchedFilter(shapes, signal, weights, nuisance, covariance, anchor)
        if len(signal) < _MANY_ROWS or covariance:
            return whole
        if observation.data.couples_rows(*shapes.formulas):
            return whole
        # Any rival of a strong feature is as strong, and so shows in a sample of the rows. The
        # rows that stand out are all kept, in case it is narrow.
        merit = np.square(whole.templates(anchor) @ whole.signal).sum()
        share = max(1.5 * settings.STRONG_MERIT / (merit + 1), _MANY_ROWS / 2 / len(signal))
        if share > 0.5:
            return whole
        scales = 1.0 * (random_stream(0).random(len(signal)) < share)
        scales[np.argsort(-np.abs(whole.signal))[: _MANY_ROWS // 8]] = np.sqrt(share)
        rows = np.flatnonzero(scales)
        shapes = Shapes(group.shapes, observation.data.at_rows(rows))
        return MatchedFilter(
            shapes, (signal * scales)[rows], (weights * scales)[rows], nuisance[:, rows], None
        )

    def _signal(self, group: _TermGroup, anchor: Values) -> tuple[Array, Array]:
        """Return each row's residual without this feature, in sds, and its weight on a template.

        The weight is the root of the row's Fisher information about the predictor.
        """
        observation = self._observation
        rows, place = observation.data.rows, group.argument
        if place == _THE_NOISE and observation.covariance:
            weights = observation.covariance.variances(anchor)[0] ** -0.5
            curve = curves_at_rows(observation, anchor, np.arange(rows))[0]
            return (observation.y - curve) * weights, weights
        if self._is_normal_mean(place):
            weights = np.ones(rows) / np.ravel(
                Program(observation.distribution.arguments[1:], observation.data)(anchor)
            )
            return observation.y * weights, weights
        return self._normal_scores(group, anchor)

    def _normal_scores(self, group: _TermGroup, anchor: Values) -> tuple[Array, Array]:
        """Do as `_signal` does for any distribution, with each row's normal score as its residual.

        The sign says whether the row would be likelier with a larger predictor.
        """
        observation, family = self._observation, self._observation.distribution.family
        rows, place = observation.data.rows, group.argument
        linked = self._arguments[place]
        formulas = [linked.predictor, group.total, *observation.distribution.arguments]
        predictor, contribution, *arguments = (
            np.broadcast_to(part, (1, rows)) for part in Program(formulas, observation.data)(anchor)
        )
        if observation.block:
            arguments[0] = curves_at_rows(observation, anchor, np.arange(rows))
        link = Program([linked.around(Name(_PREDICTOR))], Data())
        # The feature is levelled and not removed, which keeps a rate or a scale positive.
        level = predictor + (contribution[0, group.rows].mean() - contribution) * group.rows
        step = 1e-6 * np.abs(level).mean() + 1e-300
        here, beside = (
            [*arguments[:place], *link({_PREDICTOR: at}), *arguments[place + 1 :]]
            for at in (level, level + step)
        )
        changes = [(after - before) / step for before, after in zip(here, beside, strict=True)]
        weights = np.sqrt(sum(part**2 for part in family.fisher_steps(here, changes)))[0]
        y, excess = observation.y, 1.0
        if family.has_heavy_tails and family.arguments[place] == family.centre:
            # Scores flatten outliers, and would flatten the very shape of a signal that puts most
            # rows in the tails. Such a signal is brought well inside the noise, and scaled back.
            residuals = y - here[place][0]
            excess = max(np.median(np.abs(residuals) * weights), 1.0) ** 2
            y = y - residuals * (1 - 1 / excess)
        logs = log_density(family, y, here)[0]
        sizes = np.abs(family.to_score(y, here))[0]
        from_density = np.sqrt(np.clip(2 * (logs.max() - logs), _LARGEST_SCORE**2, 1e12))
        sizes = np.where(sizes < _LARGEST_SCORE, sizes, from_density)
        # A row with almost no noise, such as an expected count near zero, would outweigh the rest.
        weights = np.minimum(weights, 10 * np.median(weights))
        return np.sign(log_density(family, y, beside)[0] - logs) * sizes * excess, weights
