"""Gull's lighthouse."""

from collections.abc import Iterator

import numpy as np

from occamflow.store.layout import Results
from papers.claims.claim import Claim, allowance, averaged
from papers.quantities import kept_draws

_GROUP = 10
_BINS = 20


def claims(lighthouse: Results) -> Iterator[Claim]:
    flashes, constants = lighthouse.data["x"].values, lighthouse.constants
    counts, _ = np.histogram(kept_draws(lighthouse, "known distance", "x0", flashes=2), _BINS)
    inner = counts[1:-1]
    yield Claim(
        "Discordant flashes can make the posterior bimodal",
        f"modes, for two flashes {abs(flashes[0] - flashes[1]):g} miles apart",
        2,
        int(np.sum((inner > counts[:-2]) & (inner >= counts[2:]))),
        0,
    )
    posterior = lighthouse.fit("unknown distance", "posterior")
    for name, label in (("x0", "x₀"), ("y", "y")):
        draws = posterior[name].values[0]
        yield Claim(
            f"The good flashes win in the end, and find {label} = {constants[f'true_{name}']:g}",
            f"⟨{label}⟩ after {len(flashes):,} flashes",
            constants[f"true_{name}"],
            draws.mean(),
            allowance(draws.std()),
        )
    means = flashes[: len(flashes) // _GROUP * _GROUP].reshape(-1, _GROUP).mean(1)
    yield averaged(
        "The sample mean comes no closer to x₀ than one flash does",
        f"the mean of ln(miss/y), over the means of groups of {_GROUP} flashes",
        0,
        np.log(np.abs(means - constants["true_x0"]) / constants["true_y"]),
        f"It is 0 for one flash. A miss that fell as 1/√N would give −{np.log(_GROUP) / 2:.2f}.",
    )
