"""Brewer's two updates, against a numerical maximum of the relative entropy."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from papers.claims.claim import EXACT, Claim, relative


def claims(solutions: xr.Dataset) -> Iterator[Claim]:
    marginals = solutions["stages"].sum("face")
    start, informed, final = (marginals.sel(theory="loaded") / marginals.sel(theory="fair")).values
    ratios = solutions["die"] / solutions["fair_die"]  # the fair die is also the reference
    yield relative(
        "Learning the sampling distributions gives p₁(θ) ∝ p₀(θ) exp S",
        "odds of a loaded die to a fair one, before any throw",
        start * np.exp(-solutions["die"].values @ np.log(ratios.values)),
        informed,
        EXACT,
    )
    yield relative(
        "Learning the data by maximum relative entropy is Bayes' rule",
        f"those odds after a throw of {solutions.attrs['thrown']}",
        informed * ratios.sel(face=solutions.attrs["thrown"]).item(),
        final,
        EXACT,
    )
