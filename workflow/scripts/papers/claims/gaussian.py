"""Gull's Gaussian of unknown mean and standard deviation."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from occamflow.arrays import LOG_ROOT_TWO_PI
from occamflow.store.layout import Results
from papers.claims.claim import EXACT, Claim, averaged
from papers.quantities import kept_draws

_CENTRAL = 0.9


def claims(gaussian: Results) -> Iterator[Claim]:
    # In few samples, one degree of freedom more or less shows plainly.
    size = int(gaussian.sweep["samples"].min())
    x = gaussian.data["x"].values[:size]
    squares = size * x.var()
    best = gaussian.sweep["max_log_likelihood"].sel(samples=size, model="usual").item()
    yield Claim(
        "The likelihood's exponent is −(Nμ² − 2μΣx² + Σx²)/2σ²",
        f"the exponent at the best fit to {size} samples",
        -(size * x.mean() ** 2 - 2 * x.mean() * (x @ x) + x @ x) / (2 * x.var()),
        best + size * (LOG_ROOT_TWO_PI + np.log(x.std())),
        EXACT,
        "A slip: the cross term is −2μΣx.",
    )
    mu, sigma = kept_draws(gaussian, "usual", ["mu", "sigma"], samples=size)
    low, high = stats.t.interval(_CENTRAL, size - 1, x.mean(), stats.sem(x))
    yield averaged(
        "μ follows Student's t with N − 1 degrees of freedom",
        f"the posterior's share in that law's central {_CENTRAL:.0%}, at N = {size}",
        _CENTRAL,
        (low < mu) & (mu < high),
    )
    yield averaged(
        "V/σ² follows χ² with N − 1 degrees of freedom",
        f"⟨V/σ²⟩ at N = {size}",
        size - 1,
        squares / sigma**2,
    )
    sigma = kept_draws(gaussian, "Tikochinsky", "sigma", samples=size)
    yield averaged(
        "A range of μ in proportion to σ gives pr(μ, ln σ) ∝ 1/σ²",
        "the power of 1/σ, from ⟨V/σ²⟩ − (N − 1)",
        2,
        squares / sigma**2 - (size - 1),
        "A slip: it gives 1/σ. It is pr(μ, σ) that goes as 1/σ².",
    )
