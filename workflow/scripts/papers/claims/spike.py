"""Gull's prior at a fixed range, and his sermon on the spike."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from occamflow.store.layout import Results
from papers import formulas
from papers.claims.claim import EXACT, ROUGH, Claim, relative
from papers.quantities import log_spike_share

_PRINTED_CUT_OFF = 2e11  # ln ln(sigma**2 beta_max)
_PRINTED_DECADES = 45


def claims(spike: Results, spike_share: Results) -> Iterator[Claim]:
    yield from _fixed_range(spike)
    yield from _share(spike_share)


def _fixed_range(spike: Results) -> Iterator[Claim]:
    """Check the shrinkage of the coefficients, and the posterior of their prior's scale."""
    terms, signal = spike.constants["M"], spike.constants["signal"]
    weight = spike.constants["noise"] ** 2 * spike.constants["beta"]
    last = spike.fit("known noise", "coefficients").isel(term=-1)
    yield relative(
        "The prior shrinks the coefficients by k = 1/(1 + σ²β)",
        f"⟨a⟩/â at σ²β = {weight:.3g}",
        1 / (1 + weight),
        (last["mean"] / last["least_squares"]).item(),
        EXACT,
    )
    logs = spike.sweep["log_evidence"].sel(model="known noise", signal=signal)
    weights = terms / signal * np.exp(logs["excess"].values)
    prior_share = weights / (1 + weights)  # sigma**2 beta k
    yield Claim(
        "At fixed σ, the posterior of ln β is ∝ (βk)^(M/2) exp(−βk Bᵀâ/2)",
        f"the span of its logarithm over {logs.size} values of β",
        np.ptp(terms / 2 * np.log(prior_share) - prior_share * signal / 2),
        np.ptp(logs.values),
        EXACT,
    )


def _share(spike_share: Results) -> Iterator[Claim]:
    """Check the spike's share of the evidence, and the cut-off at which it matters."""
    terms, weak = spike_share.constants["M"], spike_share.constants["signal"]
    fixed, integrated = (
        log_spike_share(spike_share, noise) for noise in ("known noise", "unknown noise")
    )
    strong = fixed["signal"].max().item()
    printed, corrected = np.exp(formulas.log_spike_share(weak, terms, terms / 2 - np.array([1, 0])))
    yield relative(
        "The spike's share is (V₀/2σ²)^(M/2 − 1) exp(−V₀/2σ²) ln(σ²βmax)/Γ(M/2)",
        f"the share for each unit of ln βmax, at Bᵀâ/σ² = {weak:g} and M = {terms:g}",
        printed,
        np.exp(fixed.sel(signal=weak).item()),
        0.5,  # the paper means only its order of size
        f"A slip: the power is M/2, which gives {corrected:.2g}.",
    )
    log_share = fixed.sel(signal=strong).item()
    statement = "In the example, the spike matters once σ²βmax is about exp(exp(2×10¹¹))"
    yield relative(statement, "ln ln(σ²βmax), with σ fixed", _PRINTED_CUT_OFF, -log_share, ROUGH)
    yield relative(
        statement,
        "ln ln(σ²βmax), with σ integrated out",
        _PRINTED_CUT_OFF,
        -integrated.sel(signal=strong).item(),
        ROUGH,
        "The estimate holds σ fixed. With σ free, the spike is the hypothesis that all is noise.",
    )
    yield Claim(
        "That estimate ignores a factor of 10⁴⁵",
        "log₁₀ of the share times Γ(M/2) exp(V₀/2σ²)",
        _PRINTED_DECADES,
        (log_share + strong / 2 + special.gammaln(terms / 2)) / np.log(10),
        0.5,
        "This follows from the slip in the power.",
    )
