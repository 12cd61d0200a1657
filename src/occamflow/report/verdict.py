"""Words what the results come to: the verdict, and whether it survives other priors."""

import numpy as np

from occamflow.errors import listing
from occamflow.evidence.result import EXCLUDED
from occamflow.report import formats, subsets
from occamflow.report.adequacy import adequacies
from occamflow.report.sensitivity import reversals, sensitivity_curves
from occamflow.store.checks import checks_in
from occamflow.store.layout import Results

_DECISIVE = 0.95
_LEANING = 0.75
_BEYOND_DOUBT = 0.999


def shown_verdict(results: Results) -> str:
    """Return the verdict, after the group to which it belongs if the study has `by`."""
    group = results.shown_group
    return (f"For {group}, which is shown in full: " if group else "") + verdict(results)


def verdict(results: Results) -> str:
    """Say which model the data support, unless an unreliable evidence leaves that open."""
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
    """Return the models whose evidence is unreliable in a way that could change the verdict.

    Such an evidence is mostly too low, and may be so by any amount. So any rival's matters, and the
    leader's does unless its lead is wide.
    """
    table = results.table.sel(model=results.ranked())
    is_doubtful = ~table["is_reliable"].values
    is_doubtful[0] &= table["probability"].values[0] < _BEYOND_DOUBT or len(results.models) == 1
    return table["model"].values[is_doubtful].tolist()


def _as_computed(results: Results) -> str:
    """Word the verdict, taking the evidences as they are.

    A failed predictive check comes first. Otherwise the words depend on the leader's probability,
    the numerical error, and any plausible reversal.
    """
    best, *others = results.ranked()
    table = results.table.sel(model=[best, *others[:1]])
    first, *second = map(formats.probability, table["probability"].values)
    chances = f"probability {first}" + "".join(f", against {p} for {others[0]}" for p in second)
    logs, share = table["log_evidence"].values, table["probability"].values[0]
    error = float(np.linalg.norm(table["log_evidence_error"].values))
    is_contest = len(logs) > 1 and np.isfinite(logs[1])
    factor = (
        f" (Bayes factor {formats.bayes_factor(logs[0] - logs[-1], error)})" if is_contest else ""
    )

    checked = adequacies(checks_in(results).predictive)
    if not (checked or results.own_families):
        return f"Inconclusive: there are no data, so {best} keeps its prior {chances}."
    if others and (results.table["method"].sel(model=others) == EXCLUDED).all():
        return (
            f"Inconclusive: only {best} could be tested, because the other models have more basis "
            "functions than these data can determine."
        )
    misfit = checked[best] if best in checked and not checked[best].fits else None
    if misfit:
        fitting = next((name for name, adequacy in checked.items() if adequacy.fits), None)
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
    reversal = next(
        (
            candidate
            for candidate in reversals(checks_in(results).sensitivity)
            if candidate.is_plausible
        ),
        None,
    )
    doubts = filter(None, [reversal and reversal.clause, misfit and misfit.finding])
    doubt = ("; but " if reversal or misfit else "") + ", and ".join(doubts)
    if share < _LEANING:
        rests_on_a_default = reversal is not None and reversal.is_default
        return f"Inconclusive: {best} leads with {chances}{doubt if rests_on_a_default else ''}."
    if np.ptp(np.sort(results.log_odds)[-2:]) < 2 * error:
        return f"Inconclusive: {best} leads with {chances}, but by less than the numerical error."
    grounds = "the data" if logs[0] > logs[1] else "the prior probabilities, not the data,"
    verb = "favour" if share >= _DECISIVE else "lean towards"
    return f"Of these models, {grounds} {verb} {best}: {chances}{doubt}."


def robustness(results: Results) -> str:
    """Say whether the leader survives other priors. It is empty without a rival or a prior."""
    sensitivity = checks_in(results).sensitivity
    has_data = checks_in(results).predictive.sizes["model"] or results.own_families
    if not (has_data and sensitivity.sizes["model"] > 1 and sensitivity.sizes["prior"]):
        return ""
    turning = reversals(sensitivity)
    if turning and not turning[0].is_beyond_data:
        reversal = turning[0]
        more = f" That is the nearest of {len(turning)} flips." if len(turning) > 1 else ""
        example = f", as {reversal.changed_prior}" if reversal.factor > 1 else ""
        return f"Prior sensitivity: {reversal.clause}{example}.{more}"

    best = sensitivity["model"].values[0]
    is_clear = all(
        curve.margin > 0 or curve.reversals for curve in sensitivity_curves(results, sensitivity)
    )
    opening = f"{best} stays ahead{', or too close to call,' * (not is_clear)} at every"
    positions = listing(reversal.prior for reversal in turning)
    unless = f", unless the prior on {positions} reaches beyond the data" if turning else ""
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
