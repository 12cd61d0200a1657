"""Templates for the distribution of one column: measurements, lifetimes or times of events."""

import re
from typing import Any

import numpy as np

from occamflow.errors import StudyError, listing
from occamflow.study.binning import COUNT
from occamflow.study.starter import roles, scales
from occamflow.study.starter.chooser import Chooser
from occamflow.study.starter.outline import Commented, Outline, has_label
from occamflow.study.starter.table_profile import ColumnProfile

_BINS = 100
_STATUS = re.compile(r"(.+_)?(status|event|dead|died|death|failed|observed|cens\w*)", re.IGNORECASE)
_CENSORED = re.compile(r"(.+_)?cens\w*", re.IGNORECASE)
_YES = {"1", "yes", "y", "true"}
_EVENT_LABELS = {"dead", "died", "death", "deceased", "event", "failed", "failure", "observed"}


def outliers(chooser: Chooser) -> Outline:
    """Compare normal scatter with Student's t on three degrees of freedom."""
    y = chooser.y()
    error = chooser.error_bars(y)
    level, scatter = chooser.names("level scatter")
    extent = scales.extent(y.known)
    spread = f"hypot({scatter}, {error.name})" if error else scatter
    reason = "Both are far wider than the data, and cancel between the models."
    return Outline(
        f"Does {y.title} scatter normally, or does it have outliers?",
        priors={
            level: Commented(scales.normal(float(np.median(y.known)), 10 * extent), reason),
            scatter: scales.loguniform(extent / 1000, 10 * extent),
        },
        models={
            "gaussian": {"likelihood": f"{y.name} ~ normal({level}, {spread})"},
            "outliers": {"likelihood": f"{y.name} ~ student_t(3, {level}, {spread})"},
        },
    )


def rate_change(chooser: Chooser) -> Outline:
    """Compare a steady rate of events with one that changes once."""
    chooser.reserve(COUNT)
    chooser.rename_option("x", "y")
    y = chooser.y()
    if not roles.varies(y):
        raise StudyError(f"the events in '{y.title}' are all at one time.")
    rate, later, change = chooser.names("rate later change")
    times, usual = y.known, len(y.known) / _BINS
    width = scales.rounded(scales.extent(times) / _BINS)
    bins = {"column": y.name, "width": width, "start": times.min(), "end": times.max()}
    rates = scales.loguniform(usual / 100, usual * 100)
    return Outline(
        f"Did the rate of events change with {y.title}?",
        data={"bin": Commented(bins, "Put in when watching began and stopped, if you know.")},
        priors={
            rate: Commented(rates, "Events in a bin: within 100 times the average, either way."),
            later: rates,
            change: f"uniform(min({y.name}), max({y.name}))",
        },
        models={
            "steady": {"likelihood": f"{COUNT} ~ poisson({rate})"},
            "step": {
                "likelihood": f"{COUNT} ~ poisson(where({y.name} < {change}, {rate}, {later}))"
            },
        },
    )


def survival(chooser: Chooser) -> Outline:
    """Compare exponential, Weibull and lognormal lifetimes, which may be censored.

    Each distribution is written in terms of its median, so that they share one prior.
    """
    statuses = (column for column in chooser.spare if _STATUS.fullmatch(column.name))
    guess = next((column for column in statuses if len(column.distinct) <= 2), None)
    status, by = chooser.optional("event", guess, cells="labels"), chooser.groups()
    chooser.rename_option("x", "y")
    y = _times(chooser)
    times = y.known[y.known > 0]
    if not len(times):
        raise StudyError(f"--y: '{y.title}' holds no positive times.")
    data = {}
    if len(times) < len(y.known):
        chooser.notes.append(
            f"{len(y.known) - len(times)} row(s) without a positive time are lost."
        )
        data["where"] = f"{y.name} > 0"
    median, shape, spread, ended = chooser.names("median shape spread had_event")
    define, flag = {}, ""
    if status:
        reason = "In the other rows the event had not happened yet, so the time is a lower limit."
        define[ended] = Commented(has_label(status, _event_value(chooser, status)), reason)
        flag = f", right=not {ended}"
    elif not y.has_limits:
        chooser.notes.append(
            "every time is taken to end in the event. If some do not, give --event."
        )

    def model(distribution: str, **priors: Commented) -> dict[str, Any]:
        distribution = f"censored({distribution}{flag})" if status or y.has_limits else distribution
        varying = {"vary": {by.name: [median]}} if by else {}
        return {"likelihood": f"{y.name} ~ {distribution}", **varying, "priors": priors}

    typical = float(np.median(times))
    ageing = Commented(
        "lognormal(0, 0.7)", "The hazard rises above 1 and falls below; mostly 0.25 to 4."
    )
    scatter = Commented("lognormal(0, 0.7)", "The sd of the log of the time: mostly 0.25 to 4.")
    reason = (
        "Every law has this median: from a twentieth of the usual time to 20 times the longest."
    )
    return Outline(
        f"Does survival differ by {by.title}?" if by else "Which law do the survival times follow?",
        data=data,
        define=define,
        priors={median: Commented(scales.loguniform(typical / 20, 20 * times.max()), reason)},
        models={
            "exponential": model(f"exponential(log(2) / {median})"),
            "weibull": model(
                f"weibull({shape}, {median} / log(2)**(1 / {shape}))", **{shape: ageing}
            ),
            "lognormal": model(f"lognormal(log({median}), {spread})", **{spread: scatter}),
        },
    )


def _times(chooser: Chooser) -> ColumnProfile:
    """Return the column of times to the event, guessed by its limits or its header."""
    spare = [
        *(column for column in chooser.spare if column.has_limits),
        *chooser.spare_measurements,
    ]
    named = [
        column for column in spare if re.search("time|day|week|month|year|dur", column.name, re.I)
    ]
    guess = next(iter([column for column in named or spare if not column.is_date]), None)
    y = chooser.required("y", "times to the event", guess, cells="limits")
    if y.is_date:
        raise StudyError(f"--y: '{y.title}' holds dates. Give the time from each subject's start.")
    return y


def _event_value(chooser: Chooser, status: ColumnProfile) -> float:
    """Return the value that the column of status has in the rows where the event happened."""
    labels = {status.label(value): value for value in status.distinct}
    texts = {key if isinstance(key, str) else f"{key:g}": labels[key] for key in labels}
    given = chooser.text("event") or ""
    if "=" in given and given != status.header:
        if (label := given.partition("=")[2].strip()) not in texts:
            raise StudyError(f"--event: '{status.title}' holds {listing(texts)}, and no '{label}'.")
        return texts[label]
    words = {text.casefold(): value for text, value in texts.items()}
    is_reversed = bool(_CENSORED.fullmatch(status.name))
    if words.keys() == {"1", "2"} and not is_reversed:
        candidates = [words["2"]]  # as in R's survival package
    elif is_reversed:
        candidates = [words[word] for word in words if word in ("0", "no", "n", "false")]
    else:
        candidates = [words[word] for word in words if word in _YES | _EVENT_LABELS]
    if len(candidates) != 1 or len(words) > 2:
        raise StudyError(
            f"--event: '{status.title}' holds {listing(texts)}. Say which marks the event, as in "
            f"--event {status.name}={[*texts][-1]}."
        )
    chooser.notes.append(
        f"the event is taken to have happened if {has_label(status, candidates[0])}."
    )
    return candidates[0]
