"""Reads the stored prior sensitivity as curves of a Bayes factor and reversals of the verdict."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.store.checks import CONFIRMED, EXTRAPOLATED, SPREAD_IN_LOGARITHM
from occamflow.store.layout import Results


class Reversal(NamedTuple):
    """A width of one prior at which another model takes the lead. The summary calls it a flip."""

    prior: str
    width: float
    model: str  # the one that takes the lead
    status: str  # confirmed, unconfirmed or extrapolated
    changed_prior: str  # the prior at that width, as a study would write it
    is_default: bool
    is_plausible: bool  # whether someone might well have chosen that width
    is_beyond_data: bool  # whether the prior is of a position, and then reaches past the data

    @property
    def factor(self) -> float:
        """By how much the prior is widened or narrowed, to two digits."""
        return float(f"{max(self.width, 1 / self.width):.2g}")

    @property
    def clause(self) -> str:
        """The reversal in words."""
        change = f"{self.factor:,g} times" if self.factor > 1 else "a little"
        change += " wider" if self.width > 1 else " narrower"
        if self.changed_prior.partition("(")[0] in SPREAD_IN_LOGARITHM:
            change += " in the logarithm"
        if self.status == EXTRAPOLATED:
            change = f"about {change} (extrapolated)"
        verb = "would" if self.status in (CONFIRMED, EXTRAPOLATED) else "might"
        subject = f"the {'default ' * self.is_default}prior on {self.prior}"
        return f"{self.model} {verb} lead if {subject} were {change}"


class SensitivityCurve(NamedTuple):
    """The leader's ln B against one rival along one prior's width, or without a rival its ln Z."""

    prior: str
    rival: str
    values: Array
    is_leader_confirmed: Array
    is_rival_confirmed: Array
    threshold: float  # the value below which the rival leads
    reversals: list[Reversal]

    @property
    def margin(self) -> float:
        """The leader's least log odds at any width, which are negative if it loses the lead."""
        return float(np.nanmin(self.values)) - self.threshold


def reversals(sensitivity: xr.Dataset) -> list[Reversal]:
    """Return the reversals: the plausible first, those beyond the data last, else nearest first."""
    of_prior = ("prior", "is_default", "plausible_factor", "covering_width")
    of_flip = ("flip_width", "flip_model", "flip_status", "flip_prior")
    columns = (sensitivity[name].values.tolist() for name in (*of_prior, *of_flip))
    listed = []
    for prior, is_default, factor, covering, *by_direction in zip(*columns, strict=True):
        for width, model, status, text in zip(*by_direction, strict=True):
            kind = is_default, 1 / factor <= width <= min(factor, covering), width > covering
            listed += [Reversal(prior, width, model, status, text, *kind)] if status else []
    return sorted(
        listed,
        key=lambda reversal: (
            not reversal.is_plausible,
            reversal.is_beyond_data,
            abs(math.log(reversal.width)),
        ),
    )


def sensitivity_curves(results: Results, sensitivity: xr.Dataset) -> list[SensitivityCurve]:
    """Return the curves of each prior, with the least margin first.

    A prior has a curve against the nearest rival that it bears on, and against any that comes
    closer.
    """
    models = sensitivity["model"].values.tolist()
    log_priors = np.log(results.table["prior_probability"].sel(model=models).values)
    thresholds = log_priors - log_priors[0]
    logs, is_confirmed = (sensitivity[name].values for name in ("log_evidence", "is_confirmed"))
    is_affected = np.any(logs != logs[..., :1], axis=-1)
    all_reversals, curves = reversals(sensitivity), []
    for row, prior in enumerate(sensitivity["prior"].values.tolist()):
        evidences, is_sure = logs[row], is_confirmed[row]
        if len(models) == 1:
            curves.append(
                SensitivityCurve(
                    prior, "", evidences[0], is_sure[0], np.ones_like(is_sure[0]), 0.0, []
                )
            )
        odds = evidences + log_priors[:, None]
        rivals = [at for at in range(1, len(models)) if is_affected[row, [0, at]].any()]
        for place in rivals:
            rival = models[place]
            turns = [
                reversal
                for reversal in all_reversals
                if (reversal.prior, reversal.model) == (prior, rival)
            ]
            if place == rivals[0] or turns or np.any(odds[place] > odds[rivals[0]]):
                parts = (
                    evidences[0] - evidences[place],
                    is_sure[0],
                    is_sure[place],
                    thresholds[place],
                )
                curves.append(SensitivityCurve(prior, rival, *parts, turns))
    return curves if len(models) == 1 else sorted(curves, key=lambda curve: curve.margin)
