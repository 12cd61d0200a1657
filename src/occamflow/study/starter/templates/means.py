"""Tests of means, with the priors of Rouder and others (2009, 2012).

Effects are in units of the noise. The level and the noise have priors so wide that they act as
Jeffreys's improper ones, and cancel from the Bayes factor.
"""

import math
from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError, listing
from occamflow.study.starter import roles, scales
from occamflow.study.starter.chooser import Chooser, complete_rows
from occamflow.study.starter.outline import Commented, Outline, has_label
from occamflow.study.starter.table_profile import ColumnProfile

_EFFECT = Commented(
    "cauchy(0, sqrt(2) / 2)",
    "The difference in standard deviations. This is the usual (JZS) prior: an even bet that it "
    "is smaller than 0.71.",
)
_ACCURACY = {"accuracy": Commented(0.001, "Enough for four digits of the Bayes factor.")}


def one_sample(chooser: Chooser) -> Outline:
    """Test whether a column's mean differs from the number given by --against."""
    y, against = chooser.y(), _number(chooser.text("against") or "0")
    title = f"Does the mean of {y.title} differ from {scales.text(against)}?"
    return _one_mean(chooser, title, y.name, y.known, against)


def paired(chooser: Chooser) -> Outline:
    """Test whether paired values differ. They may lie in two columns, or in two rows each."""
    if chooser.count("y") == 1 and not chooser.count("by") and _is_second_sample(chooser):
        (first,), (second,) = chooser.several("x"), chooser.several("y")
    elif samples := _samples_in_columns(chooser):
        first, second = _exactly_two(samples)
    else:
        return _paired_rows(chooser)
    first, second = complete_rows(first, second)
    title = f"Does {second.title} differ from {first.title}, pair by pair?"
    return _differences(chooser, title, first.name, second.name, second.known - first.known)


def two_samples(chooser: Chooser) -> Outline:
    """Test whether two groups' means differ. They may lie in two columns, or in one."""
    if samples := _samples_in_columns(chooser):
        first, second = _exactly_two(samples)
        title, parts = f"Do {first.title} and {second.title} differ?", [first.known, second.known]
        level, effect, difference = chooser.names("level effect difference")
        half = f"{difference} / 2"
        means = {first.name: f"{level} - {half}", second.name: f"{level} + {half}"}
    else:
        by = _groups(chooser)
        y, by = complete_rows(chooser.y(), by)
        _require_two_labels(by)
        _note_pairing(chooser, by, "--template paired-t-test")
        title, parts = f"Does {y.title} differ by {by.title}?", _split(y, by)
        level, effect, difference = chooser.names("level effect difference")
        means = {y.name: f"{level} + {difference} * (({has_label(by, by.distinct[1])}) - 0.5)"}
    return Outline(
        title,
        settings=_ACCURACY,
        define={
            difference: Commented(f"{effect} * sigma", "The second group's mean less the first's.")
        },
        priors=_shared_priors(level, parts),
        models={
            "same": {"likelihood": _statements(dict.fromkeys(means, level))},
            "different": {"likelihood": _statements(means), "priors": {effect: _EFFECT}},
        },
    )


def anova(chooser: Chooser) -> Outline:
    """Test whether several groups' means differ, with a random effect for each group."""
    if samples := _samples_in_columns(chooser):
        title = f"Do {listing(column.title for column in samples)} differ?"
        parts, level = [column.known for column in samples], chooser.free("level")
        means = {sample.name: chooser.free(f"mean_{sample.name}") for sample in samples}
        parameters = list(means.values())
    else:
        by = _groups(chooser)
        y, by = complete_rows(chooser.y(), by)
        _note_pairing(chooser, by, "a parameter for each subject, as in + u[subject]")
        title, parts = f"Does {y.title} differ by {by.title}?", _split(y, by)
        level, *parameters = chooser.names("level mu")
        means = {y.name: f"{parameters[0]}[{by.name}]"}
    g = chooser.free("g")
    variance = Commented(
        "inverse_gamma(0.5, 0.125)",
        "The variance between groups, over that within them. This is the usual (JZS) prior, which "
        "gives each group's offset from the level a Cauchy scale of half a standard deviation.",
    )
    priors = {g: variance} | dict.fromkeys(parameters, f"normal({level}, sigma * sqrt({g}))")
    return Outline(
        title,
        priors=_shared_priors(level, parts),
        models={
            "same": {"likelihood": _statements(dict.fromkeys(means, level))},
            "different": {"likelihood": _statements(means), "priors": priors},
        },
    )


def _paired_rows(chooser: Chooser) -> Outline:
    """Outline the paired test for a table with one row for each measurement."""
    by = _groups(chooser)
    _require_two_labels(by)
    subject = chooser.required("id", "subjects", _subjects(chooser, by), cells="labels")
    y, by, subject = complete_rows(chooser.y(), by, subject)
    _require_two_labels(by)
    first, second = (
        dict(zip(subjects, values, strict=True))
        for subjects, values in zip(_split(subject, by), _split(y, by), strict=True)
    )
    if len(first) + len(second) < len(y.known):
        raise StudyError(
            f"some '{subject.title}' has several rows with the same '{by.title}'. Give the column "
            "that tells the pairs apart as --id."
        )
    differences = np.array([second[key] - first[key] for key in first if key in second])
    if not len(differences):
        raise StudyError(f"no '{subject.title}' has a row with each '{by.title}'. Check --id.")
    names = chooser.names("first second")
    into = dict(zip(names, map(by.label, by.distinct), strict=True))
    title = f"Does {y.title} differ by {by.title}, within each {subject.title}?"
    outline = _differences(chooser, title, names[0], names[1], differences)
    wide = {"id": subject.name, "by": by.name, "value": y.name, "into": into}
    outline.data["wide"] = Commented(wide, f"One row for each {subject.name}, with its two values.")
    return outline


def _differences(
    chooser: Chooser, title: str, first: str, second: str, differences: Array
) -> Outline:
    """Outline the test of whether `second` less `first` has a mean of zero."""
    difference = chooser.free("difference")
    outline = _one_mean(chooser, title, difference, differences, 0.0)
    outline.define = {difference: f"{second} - {first}", **outline.define}
    return outline


def _one_mean(chooser: Chooser, title: str, name: str, values: Array, against: float) -> Outline:
    """Outline the test of whether the quantity `name` has the mean `against`."""
    effect, mean = chooser.names(f"effect mean_{name}")
    null = scales.text(against)
    noise = _noise(scales.spread(values), float(np.abs(values - against).max()))
    return Outline(
        title,
        settings=_ACCURACY,
        define={mean: f"{null} + " * bool(against) + f"{effect} * sigma"},
        priors={"sigma": noise},
        models={
            "same": {"likelihood": _statements({name: null})},
            "different": {"likelihood": _statements({name: mean}), "priors": {effect: _EFFECT}},
        },
    )


def _statements(means: dict[str, str]) -> str | list[str]:
    """Return a normal likelihood for each column, given the formula of its mean."""
    statements = [f"{column} ~ normal({mean}, sigma)" for column, mean in means.items()]
    return statements if statements[1:] else statements[0]


def _shared_priors(level: str, parts: list[Array]) -> dict[str, Any]:
    """Return the wide priors of the overall mean and of the noise, given each group's values."""
    values = np.concatenate(parts)
    whole = scales.spread(values)
    within = float(np.std(np.concatenate([part - part.mean() for part in parts]))) or whole
    reason = "The overall mean: 100 times as wide as the data, so that it cancels between models."
    return {
        level: Commented(scales.normal(values.mean(), 100 * whole), reason),
        "sigma": _noise(within, whole),
    }


def _noise(least: float, most: float) -> Commented:
    """Return the prior of the noise, which covers the scatter that either model would find."""
    reason = "The standard deviation: far wider than the data allow, so that it cancels too."
    return Commented(scales.loguniform(least / 100, 1000 * max(least, most)), reason)


def _is_second_sample(chooser: Chooser) -> bool:
    """Return whether --x names measurements, and not the groups."""
    x = chooser.named("x")
    return len(x) == 1 and not x[0].is_text and len(x[0].distinct) > 2


def _samples_in_columns(chooser: Chooser) -> list[ColumnProfile]:
    """Return the samples if the table has a column for each, and otherwise none."""
    if chooser.count("y") > 1:
        return chooser.several("y")
    is_told = any(map(chooser.count, ("y", "x", "by", "id")))
    spare = chooser.spare_measurements
    if is_told or len(spare) < 2 or roles.groupings(chooser.spare):
        return []
    return chooser.several("y", spare)


def _groups(chooser: Chooser) -> ColumnProfile:
    """Return the column of groups, which --x may name as well as --by."""
    chooser.rename_option("x", "by")
    guess = next(iter(roles.groupings(chooser.spare)), None)
    return chooser.groups(guess) or chooser.required("by", "groups", None)


def _subjects(chooser: Chooser, by: ColumnProfile) -> ColumnProfile | None:
    """Return a spare column that seems to name each row's subject, if there is one."""
    return next((column for column in chooser.spare if roles.pairs_up(column, by)), None)


def _note_pairing(chooser: Chooser, by: ColumnProfile, cure: str) -> None:
    """Add a comment if the rows seem to be paired, which this test would ignore."""
    if subject := _subjects(chooser, by):
        chooser.notes.append(
            f"this takes the rows to be independent, but each value of {subject.title} recurs in "
            f"several groups. If those rows are one subject's, use {cure}."
        )


def _split(column: ColumnProfile, by: ColumnProfile) -> list[Array]:
    """Return the column's values in each group, in the order of the groups' labels."""
    order = np.argsort(by.known, kind="stable")
    return np.split(column.known[order], np.flatnonzero(np.diff(by.known[order])) + 1)


def _require_two_labels(by: ColumnProfile) -> None:
    if len(by.distinct) != 2:
        raise StudyError(
            f"it compares two groups, but '{by.title}' has {len(by.distinct)}. For more, use "
            "--template anova. For samples in two columns, give --y FIRST SECOND."
        )


def _exactly_two(samples: list[ColumnProfile]) -> list[ColumnProfile]:
    if len(samples) != 2:
        raise StudyError(
            f"it compares two samples, not {listing(column.title for column in samples)}. Give "
            "--y FIRST SECOND, or use --template anova."
        )
    return samples


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise StudyError(f"--against takes a number, not '{text}'.")
