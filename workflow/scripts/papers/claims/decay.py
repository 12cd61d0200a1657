"""Gull's radioactive solid."""

from collections.abc import Iterator

import numpy as np

from occamflow.store.layout import Results
from papers.claims.claim import EXACT, ROUGH, Claim, averaged, relative
from papers.quantities import elapsed, kept_draws


def claims(decay_rate: Results, decay_watch: Results) -> Iterator[Claim]:
    yield from _five_decays(decay_rate)
    yield from _as_time_passes(decay_watch)


def _five_decays(decay_rate: Results) -> Iterator[Claim]:
    """Check the normalisation and moments of the rate's posterior after one count."""
    count, time = decay_rate.constants["N"], decay_rate.constants["T"]
    rates = decay_rate.fit("unknown rate", "posterior")["alpha"].values[0]
    at = f"at N = {count:g}, T = {time:g}"
    evidence = np.exp(decay_rate.table["log_evidence"].sel(model="unknown rate").item())
    yield relative(
        "The posterior of ln α is normalised by (N − 1)!",
        f"the likelihood's integral over ln α, (N − 1)!/N!, {at}",
        1 / count,
        evidence * _log_range(decay_rate),
        EXACT,
    )
    yield averaged("⟨α⟩ = N/T", f"⟨α⟩ {at}", count / time, rates)
    yield averaged(
        "⟨α²⟩ = N(N + 1)/T",
        f"⟨α²⟩ {at}",
        count * (count + 1) / time,
        rates**2,
        "A slip: it is N(N + 1)/T².",
    )
    yield averaged(
        "The width is δα = √N/T", f"δα² {at}", count / time**2, (rates - rates.mean()) ** 2
    )


def _as_time_passes(decay_watch: Results) -> Iterator[Claim]:
    """Check the posterior's width before any decay, and after many."""
    _, counts = elapsed(decay_watch)
    start, end = (
        np.log(kept_draws(decay_watch, "unknown rate", "alpha", intervals=stage))
        for stage in (0, len(counts) - 1)
    )
    yield averaged(
        "At T = 0, ln α is uniform between the prior's limits",
        "the variance of ln α",
        _log_range(decay_watch) ** 2 / 12,
        (start - start.mean()) ** 2,
    )
    yield relative(
        "The width in ln α is about 1/√N",
        f"the sd of ln α at N = {counts[-1]:g}",
        counts[-1] ** -0.5,
        end.std(),
        ROUGH,
    )


def _log_range(results: Results) -> float:
    """Return the width of the prior of ln(rate)."""
    return np.log(results.constants["fastest"] / results.constants["slowest"])
