"""What Gull says that maximum entropy gives."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy import stats

from papers.claims.claim import EXACT, Claim, relative


def claims(solutions: xr.Dataset) -> Iterator[Claim]:
    mean, mu, sigma = (solutions.attrs[key] for key in ("mean_count", "mu", "sigma"))
    yield relative(
        "With no constraint, all events are equally probable",
        "the probability of a die's likeliest face",
        1 / solutions.sizes["face"],
        solutions["fair_die"].max().item(),
        EXACT,
    )
    yield relative(
        "A mean, with the measure Qᴺ/N!, gives Poisson's law",
        f"pr(N = 0) for a mean of {mean:g}",
        np.exp(-mean),
        solutions["poisson"].sel(count=0).item(),
        EXACT,
    )
    yield relative(
        "Two moments, with a uniform measure, give the Gaussian",
        f"the density 3σ from the mean, for σ = {sigma:g}",
        stats.norm.pdf(3) / sigma,
        solutions["gaussian"].sel(x=mu + 3 * sigma).item(),
        EXACT,
    )
