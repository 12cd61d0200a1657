"""Brewer's lottery of a million tickets."""

from collections.abc import Iterator

import numpy as np

from occamflow.store.layout import Results
from papers.claims.claim import EXACT, Claim, relative


def claims(lottery: Results, jaynes: Results) -> Iterator[Claim]:
    fair, rigged = (lottery.table.sel(model=name) for name in ("fair", "rigged"))
    factor = np.exp((rigged["log_evidence"] - fair["log_evidence"]).item())
    chance = np.exp(fair["log_evidence"].item())
    yield relative("A fair lottery gives each ticket 10⁻⁶", "P(D | fair)", 1e-6, chance, EXACT)
    yield relative(
        "The sure thing wins on evidence by a million", "the Bayes factor", 1e6, factor, EXACT
    )

    # Of all the rigged lotteries, only the sure thing adds to their summed evidence.
    any_rigged = jaynes.table.sel(model="rigged")
    share = np.exp((any_rigged["log_evidence"] - rigged["log_evidence"]).item())
    yield relative(
        "Among Jaynes' million sure things, each has prior probability 0.5 × 10⁻⁶",
        "the prior of one, from their summed evidence",
        0.5e-6,
        any_rigged["prior_probability"].item() * share,
        EXACT,
    )
    for statement, row, printed in (
        ("The fair lottery's entropy against p₀(D) is 0", fair, 0.0),
        ("The sure thing's entropy against p₀(D) is ln 10⁻⁶", rigged, np.log(1e-6)),
    ):
        quantity = f"S({row['model'].item()})"
        yield Claim(statement, quantity, printed, row["log_entropic_weight"].item(), EXACT)
    yield relative(
        "With the entropic prior, the odds stay even",
        "the posterior odds, rigged to fair",
        1,
        (rigged["entropic_probability"] / fair["entropic_probability"]).item(),
        EXACT,
    )
