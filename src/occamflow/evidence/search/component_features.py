"""The components of a mixture as features, each to be looked for where the rows crowd together.

Under the other components alone, the rows' cumulative probabilities should be spread evenly. Where
their spacings are small there are more rows than those components explain, and that is the signal.
The template is the probability that each row came from the component, at even prior odds.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import special

from occamflow.arrays import Array, Values
from occamflow.evidence.search.matched_filter import (
    Axes,
    FeatureSource,
    MatchedFilter,
    Shapes,
    feature_of,
    moved_from,
)
from occamflow.inference.problem import Feature
from occamflow.model.basis import Custom
from occamflow.model.distribution import Distribution, log_density
from occamflow.model.expression import ZERO, Column, Expression, Number, add, call, names_in
from occamflow.model.families.mixture import Mixture, mixture
from occamflow.model.observation import Observation
from occamflow.model.prior import Prior
from occamflow.model.program import Program

_OTHERS, _IS_SPARE = " log density of the others", " is spare"  # no column has these names
# A spare row holds this much of every template, so that one between the rows matches nothing.
_SPARE = Number(0.3)
_LARGEST_SIGNAL = 8  # of one row, in sds


class ComponentFeatures(FeatureSource):
    """The components of a continuous mixture whose shapes depend on the axes `names`.

    A statement that is no such mixture has none.
    """

    def __init__(self, observation: Observation, prior: Prior, names: Sequence[str]) -> None:
        self._observation, self._prior, self._names = observation, prior, names
        family = observation.distribution.family
        self._moving: dict[int, tuple[Distribution, tuple[str, ...]]] = {}
        if not isinstance(family, Mixture) or family.is_discrete or observation.data.rows < 3:
            return
        components = family.split(observation.distribution.arguments)
        for place, (_, component, arguments) in enumerate(components):
            present = set(names_in(*arguments)) - prior.groupings.keys()
            # A component that follows other columns is searched for along those instead.
            is_fixed = not any(map(observation.data.varies_by_row, arguments))
            moving = tuple(name for name in names if name in present)
            if moving and is_fixed and family.components[1:]:
                self._moving[place] = Distribution(component, tuple(arguments)), moving

    @property
    def moving_names(self) -> list[tuple[str, ...]]:
        return [names for _, names in self._moving.values()]

    def columns_beside(self, name: str) -> list[Array]:
        is_moving = any(name in names for names in self.moving_names)
        return [self._observation.y] if is_moving else []

    def features(self, anchor: Values, axes: Axes) -> list[Feature]:
        return [self._feature(place, anchor, axes) for place in self._moving]

    def _feature(self, place: int, anchor: Values, axes: Axes) -> Feature:
        """Build the matched filter for the component at this place in the mixture."""
        observation, (distribution, names) = self._observation, self._moving[place]
        rows = observation.data.rows
        log_others, signal = self._without(place, anchor)
        is_spare = np.arange(rows + 1) == rows
        data = observation.data.at_rows(np.arange(rows + 1) % rows)
        data = data.with_columns({_OTHERS: np.append(log_others, 0), _IS_SPARE: is_spare})
        density = distribution.formula(distribution.family.log_density, observation.value)
        share: Expression = call("logistic", add(density, call("negative", Column(_OTHERS))))
        share = call(
            "where",
            distribution.formula(distribution.family.domain, observation.value),
            share,
            ZERO,
        )
        shapes = Shapes([Custom((call("where", Column(_IS_SPARE), _SPARE, share),), 1)], data)
        matched = MatchedFilter(
            shapes, np.append(signal, 0), np.ones(rows + 1), 1.0 * ~is_spare[None], None
        )

        values_at = partial(moved_from, anchor, self._prior, names)

        places = np.array([self._names.index(name) for name in names])
        return feature_of(
            matched, places, axes.points_of(anchor)[0, places], values_at, anchor, axes
        )

    def _without(self, place: int, anchor: Values) -> tuple[Array, Array]:
        """Return each row's log density under the other components, and its crowding in sds."""
        observation, family = self._observation, self._observation.distribution.family
        assert isinstance(family, Mixture)
        arguments = Program(observation.distribution.arguments, observation.data)(anchor)
        others = [part for at, part in enumerate(family.split(arguments)) if at != place]
        rest = mixture(tuple(component for _, component, _ in others))
        arguments = [argument for weight, _, of in others for argument in (weight + 1e-300, *of)]
        logs = np.ravel(log_density(rest, observation.y, arguments))
        levels = np.nan_to_num(np.ravel(rest.tails(observation.y, arguments)[0]))
        order = np.argsort(levels)
        ends = np.concatenate([[0], levels[order], [1]])
        spacings = (ends[2:] - ends[:-2]) * len(levels)
        spacings = np.maximum(spacings, spacings[spacings > 0].min() / 2)  # rounding makes ties
        # Each is the sum of two exponential gaps, whose logarithm has these moments.
        signal = np.empty(len(levels))
        signal[order] = (special.digamma(2) - np.log(spacings)) / np.sqrt(special.zeta(2, 2))
        return np.clip(np.nan_to_num(logs, nan=-1e300), -1e300, 1e300), np.minimum(
            signal, _LARGEST_SIGNAL
        )
