"""Laplace's approximation to the joint posterior of many effects, at many points of the rest."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Values, take
from occamflow.evidence.effects.elimination import PrecisionFactor
from occamflow.evidence.effects.expansions import RowAnchor
from occamflow.evidence.effects.joint import JointFit, JointMode

_ANCHOR_TOLERANCE = 0.05  # in ln L
_REACH = 1.0  # in sds of all the rows' predictors together: how far their parabolas are trusted


class Gaussians(NamedTuple):
    """One for each point. The factor describes the steps from these scores."""

    scores: Values
    factor: PrecisionFactor


@dataclass(frozen=True)
class LaplaceApproximation:
    """Finds Gaussians for the effects of `joint`, starting from one point: the anchor.

    The effects that will be `integrated` group by group are skewed, which moves the mean of the
    others away from their mode. So the gradient is averaged over one sd either side of each.
    """

    joint: JointMode
    integrated: Collection[str]
    start: Values  # the scores at the anchor
    rows: Sequence[RowAnchor] = ()  # for each statement, if each has one predictor

    @classmethod
    def unanchored(cls, joint: JointMode, integrated: Collection[str]) -> "LaplaceApproximation":
        zeros = {name: np.zeros((1, size)) for name, size in joint.sizes.items()}
        return cls(joint, integrated, zeros)

    def anchored_at(self, values: Values) -> "LaplaceApproximation":
        """Return a version whose anchor is the centre of the Gaussian at this one point."""
        scores, factor = self._centred(
            values, self.joint.fit(values, self.start, _ANCHOR_TOLERANCE)
        )
        centre = {name: scores[name] + step for name, step in factor.solve().items()}
        sides = self._either_side(self.joint.fit(values, centre, tolerance=np.inf))
        return replace(self, start=centre, rows=self.joint.row_anchors(values, centre, sides))

    def starting_from(self, values: Values, scores: Values) -> "LaplaceApproximation":
        """Return a version whose anchor is only a start: these scores, at this one point."""
        return replace(self, start=scores, rows=self.joint.row_anchors(values, scores))

    def fitted(self, values: Values) -> Gaussians:
        """Return Gaussians that are fitted by Newton's method, and so change smoothly."""
        start = self.joint.linearised(values, self.rows).mode if self.rows else self.start
        return self._refitted(values, start)

    def predicted(self, values: Values) -> Gaussians:
        """Return Gaussians that are fitted only far from the anchor, which will do for sampling."""
        if not self.rows:
            return self.fitted(values)
        mode, factor, distances = self.joint.linearised(values, self.rows)
        scores = {name: np.zeros_like(elements) for name, elements in mode.items()}
        if len(far := np.flatnonzero(~(distances() < _REACH))):
            refitted = self._refitted(take(values, far), take(mode, far))
            factor.put(far, refitted.factor)
            for name, elements in refitted.scores.items():
                scores[name][far] = elements
        return Gaussians(scores, factor)

    def _refitted(self, values: Values, start: Values) -> Gaussians:
        # This can be loose, as the last step is still taken and what it leaves is of second order.
        tolerance = 0.5 + sum(self.joint.sizes.values()) / 50
        return self._centred(values, self.joint.fit(values, start, tolerance))

    def _centred(self, values: Values, fit: JointFit) -> Gaussians:
        """Return the fit's Gaussians, moved to allow for the skewness of the integrated effects."""
        if not self.integrated:
            return Gaussians(fit.scores, fit.factor)
        uphill = {name: fit.gradient[name] - scores for name, scores in fit.scores.items()}
        for scores in self._either_side(fit):
            gradient = self.joint.gradient(values, scores)
            for name in uphill:
                uphill[name] = uphill[name] + (gradient[name] - fit.gradient[name]) / 2
        return Gaussians(fit.scores, fit.factor.with_gradient(uphill))

    def _either_side(self, fit: JointFit) -> Iterator[Values]:
        """Yield the fit's scores with each integrated effect in turn one sd below and above."""
        for name in self.integrated:
            one_sd = fit.factor.deviations(name)
            for side in (-1, 1):
                moved = {other: fit.scores[other] + side * step for other, step in one_sd.items()}
                yield {**fit.scores, **moved}
