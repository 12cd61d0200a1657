"""The story of Mr A and Mr B."""

from collections.abc import Iterator

import numpy as np

from occamflow.store.layout import Results
from papers.claims.claim import EXACT, Claim, relative
from papers.formulas import log_occam_factor
from papers.quantities import best_fit, log_odds


def claims(prior_range: Results) -> Iterator[Claim]:
    logs = log_odds(prior_range.sweep, "Mr A", "Mr B").sortby("width")
    widths = logs["width"].values
    log_ratio, peak_width = best_fit(prior_range)
    yield relative(
        "Odds = prior odds × best-fit likelihood ratio × (λmax − λmin)/(√(2π) Δλ)",
        f"Mr A's odds, for a range of {widths[-1] / peak_width:,.0f} Δλ",
        np.exp(log_ratio + log_occam_factor(widths, peak_width)[-1]),
        np.exp(logs.values[-1]),
        EXACT,
        "It needs a range that covers the likelihood's peak.",
    )
    yield Claim(
        "The penalty grows without limit, in proportion to the range",
        "the slope of ln(odds) against ln(range), at the widest",
        1,
        (np.diff(logs.values) / np.diff(np.log(widths)))[-1],
        EXACT,
    )
