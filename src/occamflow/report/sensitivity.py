"""The stored sensitivity as lines of a Bayes factor against a prior's width, and as flips."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.store.checks import CONFIRMED, EXTRAPOLATED, SPREAD_IN_LOGARITHM
from occamflow.store.layout import Results


class Reversal(NamedTuple):
    prior: str
    width: float
    model: str
    status: str
    changed_prior: str
    is_default: bool
    is_plausible: bool
    is_beyond_data: bool

    @property
    def factor(self) -> float:
        return float(f"{max(self.width, 1 / self.width):.2g}")

    @property
    def clause(self) -> str:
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
    """ln B of the leader against one rival; or ln Z, where there is none."""

    prior: str
    rival: str
    values: Array
    is_leader_confirmed: Array
    is_rival_confirmed: Array
    threshold: float  # the value below which the rival leads
    flips: list[Reversal]

    @property
    def margin(self) -> float:
        return float(np.nanmin(self.values)) - self.threshold


def flips(sensitivity: xr.Dataset) -> list[Reversal]:
    """Those that qualify the verdict first, and those beyond the data last; else the nearest."""
    of_prior = ("prior", "is_default", "plausible_factor", "covering_width")
    of_flip = ("flip_width", "flip_model", "flip_status", "flip_prior")
    columns = (sensitivity[name].values.tolist() for name in (*of_prior, *of_flip))
    found = []
    for prior, is_default, factor, covering, *own in zip(*columns, strict=True):
        for width, model, status, text in zip(*own, strict=True):
            kind = is_default, 1 / factor <= width <= min(factor, covering), width > covering
            found += [Reversal(prior, width, model, status, text, *kind)] if status else []
    return sorted(
        found, key=lambda f: (not f.is_plausible, f.is_beyond_data, abs(math.log(f.width)))
    )


def trends(results: Results, sensitivity: xr.Dataset) -> list[SensitivityCurve]:
    """Against the nearest rival that a prior bears on, and any that comes closer. Closest first."""
    models = sensitivity["model"].values.tolist()
    log_priors = np.log(results.table["prior_probability"].sel(model=models).values)
    thresholds = log_priors - log_priors[0]
    logs, is_confirmed = (sensitivity[name].values for name in ("log_evidence", "is_confirmed"))
    is_affected = np.any(logs != logs[..., :1], axis=-1)
    all_flips, found = flips(sensitivity), []
    for row, prior in enumerate(sensitivity["prior"].values.tolist()):
        own, is_sure = logs[row], is_confirmed[row]
        if len(models) == 1:
            found.append(
                SensitivityCurve(prior, "", own[0], is_sure[0], np.ones_like(is_sure[0]), 0.0, [])
            )
        odds = own + log_priors[:, None]
        rivals = [at for at in range(1, len(models)) if is_affected[row, [0, at]].any()]
        for place in rivals:
            rival = models[place]
            turns = [flip for flip in all_flips if (flip.prior, flip.model) == (prior, rival)]
            if place == rivals[0] or turns or np.any(odds[place] > odds[rivals[0]]):
                parts = own[0] - own[place], is_sure[0], is_sure[place], thresholds[place]
                found.append(SensitivityCurve(prior, rival, *parts, turns))
    return found if len(models) == 1 else sorted(found, key=lambda trend: trend.margin)
