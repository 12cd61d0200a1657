"""What the results come to, in a sentence each."""

import numpy as np

from occamflow.errors import listing
from occamflow.report import formats, subsets
from occamflow.report.adequacy import adequacies
from occamflow.report.sensitivity import flips, trends
from occamflow.store.checks import checks_in
from occamflow.store.layout import Results

_DECISIVE = 0.95
_LEANING = 0.75
_BEYOND_DOUBT = 0.999


def shown_verdict(results: Results) -> str:
    """The verdict, with the group to which it belongs if the study has `by`."""
    group = results.shown_group
    return f"For {group}, which is shown in full: " * bool(group) + verdict(results)


def verdict(results: Results) -> str:
    """Which model the data support, unless an unreliable evidence leaves that open."""
    if not (names := _could_turn_it(results)):
        return _as_computed(results)
    best = results.ranked()[0]
    if len(results.models) == 1:
        return f"The evidence of {best} is unreliable. {_as_computed(results)}"
    subject = (
        f"evidence of {names[0]} is" if len(names) == 1 else f"evidences of {listing(names, 4)} are"
    )
    chance = formats.probability(results.table["probability"].sel(model=best).item())
    return (
        f"Inconclusive: {best} leads with probability {chance}, but the {subject} unreliable, "
        "and that could change the verdict."
    )


def _could_turn_it(results: Results) -> list[str]:
    """The models whose unreliable evidence matters.

    Such an evidence is mostly too low, and may be so by any amount. So any rival's matters, and
    the leader's does unless its lead is wide.
    """
    table = results.table.sel(model=results.ranked())
    is_doubtful = ~table["is_reliable"].values
    is_doubtful[0] &= table["probability"].values[0] < _BEYOND_DOUBT or len(results.models) == 1
    return table["model"].values[is_doubtful].tolist()


def _as_computed(results: Results) -> str:
    best, *others = results.ranked()
    table = results.table.sel(model=[best, *others[:1]])
    first, *second = map(formats.probability, table["probability"].values)
    chances = f"probability {first}" + "".join(f", against {p} for {others[0]}" for p in second)
    logs, share = table["log_evidence"].values, table["probability"].values[0]
    error = float(np.linalg.norm(table["log_evidence_error"].values))
    is_contest = len(logs) > 1 and np.isfinite(logs[1])
    factor = f" (Bayes factor {formats.bayes_factor(logs[0] - logs[-1], error)})" * bool(is_contest)

    checked = adequacies(checks_in(results).predictive)
    if not (checked or results.own_families):
        return f"Inconclusive: there are no data, so {best} keeps its prior {chances}."
    misfit = checked[best] if best in checked and not checked[best].fits else None
    if misfit:
        fitting = next((name for name, own in checked.items() if own.fits), None)
        standing = f"{best} is the most probable model, with {chances}{factor}"
        if fitting is None:
            is_all = len(checked) == np.count_nonzero(results.log_odds > -np.inf)
            among = "" if is_all else f", of the {len(checked)} most probable"
            standing = standing if others else f"{best} is the only one"
            return f"No model fits{among}: {standing}, but {misfit.finding}."
        # One stray row among many counts against the leader, so it cannot be what made its lead.
        if not (misfit.test == "outlier" and share >= _BEYOND_DOUBT):
            return f"Inconclusive: {standing}, but {misfit.finding}, and {fitting} fits."
    if not others and (of_terms := subsets.sentences(results)):
        return " ".join(of_terms)
    if not others:
        return f"{best} has ln Z = {logs[0]:.3f}; there is no other model to compare it with."

    chances += factor
    flip = next((own for own in flips(checks_in(results).sensitivity) if own.is_plausible), None)
    doubts = filter(None, [flip and flip.clause, misfit and misfit.finding])
    doubt = "; but " * bool(flip or misfit) + ", and ".join(doubts)
    if share < _LEANING:
        return f"Inconclusive: {best} leads with {chances}{doubt * bool(flip and flip.is_default)}."
    if np.ptp(np.sort(results.log_odds)[-2:]) < 2 * error:
        return f"Inconclusive: {best} leads with {chances}, but by less than the numerical error."
    grounds = "the data" if logs[0] > logs[1] else "the prior probabilities, not the data,"
    verb = "favour" if share >= _DECISIVE else "lean towards"
    return f"Of these models, {grounds} {verb} {best}: {chances}{doubt}."


def robustness(results: Results) -> str:
    """Empty where there is no lead to lose, or no prior to change."""
    sensitivity = checks_in(results).sensitivity
    has_data = checks_in(results).predictive.sizes["model"] or results.own_families
    if not (has_data and sensitivity.sizes["model"] > 1 and sensitivity.sizes["prior"]):
        return ""
    found = flips(sensitivity)
    if found and not found[0].is_beyond_data:
        flip = found[0]
        more = f" That is the nearest of {len(found)} flips." * (len(found) > 1)
        example = f", as {flip.changed_prior}" * (flip.factor > 1)
        return f"Prior sensitivity: {flip.clause}{example}.{more}"

    best = sensitivity["model"].values[0]
    is_clear = all(own.margin > 0 or own.flips for own in trends(results, sensitivity))
    opening = f"{best} stays ahead{', or too close to call,' * (not is_clear)} at every"
    positions = listing(flip.prior for flip in found)
    unless = f", unless the prior on {positions} reaches beyond the data" * bool(found)
    # A lower bound on the leader's own evidence is enough to vouch for it.
    values = sensitivity["log_evidence"].values[:, 1:]
    is_doubtful = (np.isfinite(values) & ~sensitivity["is_confirmed"].values[:, 1:]).any((0, 1))
    is_tried = np.isfinite(sensitivity["log_bayes_factor"].values[:, 1]).any(0)
    widths = sensitivity["width"].values
    if not is_doubtful.any() and widths[is_tried].max() <= 1:
        return (
            f"Prior sensitivity: {opening} narrower prior width tried. No prior can be wider and "
            "leave the models defined."
        )
    if not is_doubtful.any():
        tried = f"{opening} prior width tried (up to ×{widths[is_tried].max():,g})"
        return f"Prior sensitivity: {tried}{unless}."
    confirmed = widths[widths < widths[is_doubtful].min()].max(initial=0)
    if confirmed <= 1:
        return f"Prior sensitivity: whether {best} keeps its lead under wider priors is not known."
    return (
        f"Prior sensitivity: {opening} prior width up to ×{confirmed:,g}{unless}. Wider priors "
        "could not be confirmed, and may turn the verdict."
    )
