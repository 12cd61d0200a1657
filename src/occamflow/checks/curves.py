"""One model's evidence against the width of each prior: reweighted, and refitted where in doubt."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from occamflow.arrays import Array, random_stream
from occamflow.checks.posterior import Posterior
from occamflow.checks.refits import Refits
from occamflow.checks.rescaled import RescaledPriors, WidthChoice
from occamflow.checks.reweighting import EvidenceCurve, reweighted
from occamflow.checks.widths import AS_WRITTEN, WIDTHS
from occamflow.model.expression import stem
from occamflow.model.observation import BASIS_PRECISION

# Widths to settle in turn, each with the share of the budget that may be gone by then.
_STAGES = ((10, 1.0), (0.1, 1.0), (100, 0.3), (1000, 0.3), (0.01, 0.3))
_STAGES_WITHOUT_A_SEARCH = ((1000, 0.7), (10, 1.0), (0.01, 1.0))
_FEW_EVALUATIONS = 2000
_GROUP = 8
_OUTER_SCORE = 2.5
_CONFLICT = 3.0  # a narrowed prior that loses this much in ln Z is at odds with the fit


def evidence_curves(
    posterior: Posterior, refits: Refits, knobs: Mapping[str, Sequence[str]]
) -> dict[str, EvidenceCurve]:
    """`knobs` names the priors that change together, those that matter most first.

    A curve is NaN at widths that a prior cannot take.
    """
    explorer = _Explorer(posterior, refits, knobs)
    is_quick = posterior.evaluations < _FEW_EVALUATIONS
    for limit, share in _STAGES_WITHOUT_A_SEARCH if is_quick else _STAGES:
        explorer.settle_as_far_as(limit, share)
    return {knob: explorer.finished(knob) for knob in knobs}


class _Explorer:
    def __init__(
        self, posterior: Posterior, refits: Refits, knobs: Mapping[str, Sequence[str]]
    ) -> None:
        self._refits, self._ladder, self._knobs = refits, refits.ladder, knobs
        self._allowed = _allowed_widths(self._ladder, knobs)
        self._curves: dict[str, EvidenceCurve] = {}
        self._tried: list[WidthChoice] = []
        self._contained = [
            knob
            for knob, names in knobs.items()
            if all(_is_contained(posterior, name) for name in names)
        ]

    def settle_as_far_as(self, limit: float, share: float) -> None:
        # If widening many priors at once uncovers nothing, one refit has vouched for them all.
        for size in (len(self._knobs), _GROUP) if limit > 1 else ():
            settings = [own for knob in self._contained if (own := self._next(knob, limit))]
            for start in range(0, len(settings), size):
                if len(group := settings[start : start + size]) > 1:
                    # Where knobs share a prior, the first decides.
                    together = {name: at for own in reversed(group) for name, at in own.items()}
                    self._refit(together, share)
        for knob in self._knobs:
            while (setting := self._next(knob, limit)) and self._refit(setting, share):
                pass

    def finished(self, knob: str) -> EvidenceCurve:
        curve = self._curve(knob)
        # A lower bound says something of a wider prior, and next to nothing of a narrower one.
        is_kept = self._allowed[knob] & (curve.is_sound | (WIDTHS > 1))
        logs, errors = (np.where(is_kept, part, np.nan) for part in curve[:2])
        return EvidenceCurve(logs, errors, curve.is_sound & is_kept)

    def _next(self, knob: str, limit: float) -> WidthChoice | None:
        """The farthest width that is in doubt, up to the limit."""
        curve = self._curve(knob)
        is_open = self._allowed[knob] & ~curve.is_sound
        if limit > 1:
            places = np.flatnonzero(is_open & (WIDTHS > 1) & (limit >= WIDTHS))[::-1]
        else:
            is_open &= curve.log_evidence > curve.log_evidence[AS_WRITTEN] - _CONFLICT
            places = np.flatnonzero(is_open & (WIDTHS < 1) & (limit <= WIDTHS))
        return dict.fromkeys(self._knobs[knob], int(places[0])) if len(places) else None

    def _refit(self, setting: WidthChoice, share: float) -> bool:
        if setting in self._tried:
            return False
        self._tried.append(setting)
        if not self._refits.add(setting, share):
            return False
        for knob, names in self._knobs.items():
            if not setting.keys().isdisjoint(names):
                self._curves.pop(knob, None)
        return True

    def _curve(self, knob: str) -> EvidenceCurve:
        if knob not in self._curves:
            names = self._knobs[knob]
            written, *others = self._refits.samples
            useful = [own for own in others if not own.setting.keys().isdisjoint(names)]
            random = random_stream(self._refits.seed, self._ladder.model.name, "probes", *names)
            probes = self._ladder.probes(names, written.values, random)
            self._curves[knob] = reweighted(names, [written, *useful], probes)
        return self._curves[knob]


def _is_contained(posterior: Posterior, name: str) -> bool:
    """Whether a posterior is likely to stay where it is as its prior widens."""
    prior, values = posterior.model.prior, posterior.values
    if name not in prior.distributions:
        return True
    if stem(name) == BASIS_PRECISION or prior[name].family.is_discrete:
        return False
    is_outer = np.abs(prior[name].to_score(values[name], values)) > _OUTER_SCORE
    return bool(is_outer.mean() < 0.002)


def _allowed_widths(ladder: RescaledPriors, knobs: Mapping[str, Sequence[str]]) -> dict[str, Array]:
    """Those at which the priors exist and leave the model defined."""
    allowed = {knob: ladder.reach(names) for knob, names in knobs.items()}
    wider = {knob: np.flatnonzero(own & (WIDTHS > 1)).tolist() for knob, own in allowed.items()}

    def restrict(some: list[str]) -> None:
        """By halves, since most priors can take any width."""
        if ladder.is_valid({name: wider[knob][-1] for knob in some for name in knobs[knob]}):
            return
        if len(some) > 1:
            restrict(some[::2])
            restrict(some[1::2])
            return
        names, places = knobs[some[0]], wider[some[0]]
        first = bisect_left(
            places, True, key=lambda at: not ladder.is_valid(dict.fromkeys(names, int(at)))
        )
        allowed[some[0]][places[first] :] = False

    restrict([knob for knob in knobs if wider[knob]])
    return allowed
