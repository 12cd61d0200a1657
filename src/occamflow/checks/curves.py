"""Computes one model's evidence against the width of each prior.

Reweighting the posterior draws gives a first estimate at every width. Where that cannot be trusted,
the model is fitted again, for as long as the budget lasts.
"""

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
_PRIORS_AT_ONCE = 8  # that are widened in one refit, if widening them all did not settle them
_OUTER_SCORE = 2.5  # the normal score from which a draw lies in its prior's tail
_MOST_IN_THE_TAIL = 0.002  # the share of a contained posterior that may lie there
_CONFLICT = 3.0  # a narrowed prior that loses this much in ln Z is at odds with the fit


def evidence_curves(
    posterior: Posterior, refits: Refits, groups: Mapping[str, Sequence[str]]
) -> dict[str, EvidenceCurve]:
    """Return a model's evidence at each of WIDTHS, for each group of priors.

    `groups` maps a label to the names of the priors that change together, with the groups that
    matter most first. A curve is NaN at widths that its priors cannot take.
    """
    builder = _CurveBuilder(posterior, refits, groups)
    is_quick = posterior.evaluations < _FEW_EVALUATIONS
    for limit, share in _STAGES_WITHOUT_A_SEARCH if is_quick else _STAGES:
        builder.settle_as_far_as(limit, share)
    return {label: builder.finished(label) for label in groups}


class _CurveBuilder:
    """Refits a model at the widths where its evidence curves are still in doubt."""

    def __init__(
        self, posterior: Posterior, refits: Refits, groups: Mapping[str, Sequence[str]]
    ) -> None:
        self._refits, self._rescaled, self._groups = refits, refits.rescaled, groups
        self._allowed = _allowed_widths(self._rescaled, groups)
        self._curves: dict[str, EvidenceCurve] = {}
        self._tried: list[WidthChoice] = []
        self._contained = [
            label
            for label, names in groups.items()
            if all(_is_contained(posterior, name) for name in names)
        ]

    def settle_as_far_as(self, limit: float, share: float) -> None:
        """Refit until all is sound out to the width `limit`, within `share` of the budget."""
        # If widening many priors at once uncovers nothing, one refit has vouched for them all.
        for size in (len(self._groups), _PRIORS_AT_ONCE) if limit > 1 else ():
            choices = [
                wanted for label in self._contained if (wanted := self._next_choice(label, limit))
            ]
            for start in range(0, len(choices), size):
                if len(batch := choices[start : start + size]) > 1:
                    # Where groups share a prior, the first decides.
                    together = {
                        name: place for part in reversed(batch) for name, place in part.items()
                    }
                    self._refit(together, share)
        for label in self._groups:
            while (choice := self._next_choice(label, limit)) and self._refit(choice, share):
                pass

    def finished(self, label: str) -> EvidenceCurve:
        """Return a group's curve, with NaN wherever nothing useful is known."""
        curve = self._curve(label)
        # A lower bound says something of a wider prior, and next to nothing of a narrower one.
        is_kept = self._allowed[label] & (curve.is_sound | (WIDTHS > 1))
        logs, errors = (np.where(is_kept, part, np.nan) for part in curve[:2])
        return EvidenceCurve(logs, errors, curve.is_sound & is_kept)

    def _next_choice(self, label: str, limit: float) -> WidthChoice | None:
        """Return the farthest width up to the limit that is still in doubt, if there is one.

        Widths at which a refit cannot be afforded are passed over, and so stay in doubt.
        """
        curve = self._curve(label)
        is_open = self._allowed[label] & ~curve.is_sound
        if limit > 1:
            places = np.flatnonzero(is_open & (WIDTHS > 1) & (limit >= WIDTHS))[::-1]
        else:
            is_open &= curve.log_evidence > curve.log_evidence[AS_WRITTEN] - _CONFLICT
            places = np.flatnonzero(is_open & (WIDTHS < 1) & (limit <= WIDTHS))
        choices = [dict.fromkeys(self._groups[label], place) for place in places.tolist()]
        if choices and not self._rescaled.is_affordable(choices[0]):
            choices = choices[bisect_left(choices, True, key=self._rescaled.is_affordable) :]
        return choices[0] if choices else None

    def _refit(self, choice: WidthChoice, share: float) -> bool:
        """Refit at a new choice of widths, and forget the curves it affects.

        Return whether that gave a new sample.
        """
        if choice in self._tried:
            return False
        self._tried.append(choice)
        if not (self._rescaled.is_affordable(choice) and self._refits.add(choice, share)):
            return False
        for label, names in self._groups.items():
            if not choice.keys().isdisjoint(names):
                self._curves.pop(label, None)
        return True

    def _curve(self, label: str) -> EvidenceCurve:
        """Return a group's curve, reweighted from all the samples so far that bear on it."""
        if label not in self._curves:
            names = self._groups[label]
            written, *others = self._refits.samples
            useful = [sample for sample in others if not sample.choice.keys().isdisjoint(names)]
            random = random_stream(self._refits.seed, self._rescaled.model.name, "probes", *names)
            probes = self._rescaled.probes(names, written.values, random)
            self._curves[label] = reweighted(names, [written, *useful], probes)
        return self._curves[label]


def _is_contained(posterior: Posterior, name: str) -> bool:
    """Return whether a parameter's posterior is likely to stay where it is as its prior widens."""
    prior, values = posterior.model.prior, posterior.values
    if name not in prior.distributions:
        return True
    if stem(name) == BASIS_PRECISION or prior[name].family.is_discrete:
        return False
    is_outer = np.abs(prior[name].to_score(values[name], values)) > _OUTER_SCORE
    return bool(is_outer.mean() < _MOST_IN_THE_TAIL)


def _allowed_widths(
    rescaled: RescaledPriors, groups: Mapping[str, Sequence[str]]
) -> dict[str, Array]:
    """Return, for each group, a mask of the widths at which its priors leave the model defined."""
    allowed = {label: rescaled.reach(names) for label, names in groups.items()}
    wider = {
        label: np.flatnonzero(is_allowed & (WIDTHS > 1)).tolist()
        for label, is_allowed in allowed.items()
    }

    def restrict(labels: list[str]) -> None:
        """Find by bisection the groups that cannot take their widest width, and cut them short."""
        if rescaled.is_valid(
            {name: wider[label][-1] for label in labels for name in groups[label]}
        ):
            return
        if len(labels) > 1:
            restrict(labels[::2])
            restrict(labels[1::2])
            return
        names, places = groups[labels[0]], wider[labels[0]]
        first = bisect_left(
            places, True, key=lambda place: not rescaled.is_valid(dict.fromkeys(names, int(place)))
        )
        allowed[labels[0]][places[first] :] = False

    restrict([label for label in groups if wider[label]])
    return allowed
