"""The starting study, as commented YAML."""

import json
import math
import re
import textwrap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from occamflow.errors import StudyError, listing, printable
from occamflow.study.binning import COUNT
from occamflow.study.starter.roles import Roles, roles
from occamflow.study.starter.survey import Column, Survey, survey

_MOST_TERMS = 8
# Formulas, the results or the models below have other uses for these.
_TAKEN = {"and", "or", "not", "if", "else", "pi", "sigma", "chain", "draw", "model", "row", "point"}

_CURVE = """\
# How many terms does a polynomial in {x} need to describe {y}?
models:
  poly:
    # {noise}
    likelihood: {y} ~ normal(polynomial({x}, {M}){error})
    each: {{{M}: 1..{most}}}

# Any other model is a likelihood, with a prior for each parameter. Remove the # to try this one.
#  decay:
#    likelihood: {y} ~ normal({a} * exp(-({x} - min({x})) / {tau}){error})
#    priors:
#      {a}: uniform(-{size}, {size})
#      {tau}: loguniform(std({x}) / 100, std({x}) * 100)
"""
_SAMPLE = """\
# Does {y} scatter normally, or does it have outliers? Put in priors from what you knew before.
priors:
  {level}: uniform({low}, {high})
  {scatter}: loguniform({least}, {size})
models:
  gaussian:
    likelihood: {y} ~ normal({level}, {spread})
  outliers:
    likelihood: {y} ~ student_t(3, {level}, {spread})
"""
_EVENTS = """\
# Did the rate of events change? Put in priors, per bin, from what you knew before.
priors:
  {rate}: loguniform({least}, {size})
  {later}: loguniform({least}, {size})
  {change}: uniform(min({y}), max({y}))
models:
  steady:
    likelihood: count ~ poisson({rate})
  step:
    likelihood: count ~ poisson(where({y} < {change}, {rate}, {later}))
"""


def starting_study(path: Path) -> str:
    if not path.is_file():
        raise StudyError(f"{path}: there is no such file.")
    found = survey(path)
    if found.faults and len(found.columns) < 2:
        raise StudyError(found.faults[0])
    if not found.columns:
        raise StudyError(f"{path}: no column holds numbers.")
    chosen = roles(found.columns)
    used = {role: column for role, column in chosen._asdict().items() if column}
    names, renamed = _names(used, found, {COUNT} if chosen.are_events else set())

    data = {"file": path.as_posix(), **found.keys, **({"columns": renamed} if renamed else {})}
    for column in used.values():
        data |= column.keys
    words = _parameters({*found.names, *renamed}) | names
    if chosen.are_events:
        times = _finite(chosen.y)
        watched = {"start": times.min(), "end": times.max()}  # the least that can be assumed
        data["bin"] = {"column": names["y"], "width": _round(np.ptp(times) / 100), **watched}
    notes = [
        "Save this in the current folder as study.yaml, then: occamflow run study.yaml",
        f"Columns of numbers: {listing((c.name or c.position for c in found.columns), most=40)}.",
        *(
            f"CHECK: {doubt}"
            for doubt in (*found.doubts, *(c.doubt for c in used.values()))
            if doubt
        ),
        *(f"Not usable yet: {fault}" for fault in found.faults[:5]),
    ]
    return "\n".join([*map(_comment, notes), _data_text(data), "", _models(chosen, words)])


def _names(
    used: Mapping[str, Column], found: Survey, taken: Collection[str]
) -> tuple[dict[str, str], dict[str, int]]:
    """The name of each role's column, and the positions of those that need a new name."""
    names, renamed = {}, {}
    for role, column in used.items():
        name = column.name
        if not name.isidentifier() or name in (*_TAKEN, *taken) or found.names.count(name) > 1:
            name = _free(role, found.names)
            renamed[name] = column.position
        names[role] = name
    for position, name in enumerate(found.names, start=1):
        if name == "sigma" and position not in renamed.values():  # normal() needs this one
            renamed[_free("sigma_column", [*found.names, *renamed])] = position
    return names, renamed


def _parameters(columns: Collection[str]) -> dict[str, str]:
    wishes = ("M", "a", "tau", "level", "scatter", "rate", "later", "change")
    return {wish: _free(wish, columns) for wish in wishes}


def _free(wish: str, taken: Collection[str]) -> str:
    return wish if wish not in taken else _free(f"{wish}0", taken)


def _models(chosen: Roles, words: Mapping[str, str]) -> str:
    y = _finite(chosen.y)
    if chosen.are_events:
        rate = len(y) / 100
        return _EVENTS.format(**words, least=_round(rate / 100), size=_round(rate * 100))
    if chosen.x is None:
        size = _round(10 * (np.ptp(y) or abs(y[0]) or 1))
        centre = size * round(np.median(y) / size * 10) / 10
        scatter = words["scatter"]
        spread = f"hypot({scatter}, {words['error']})" if chosen.error else scatter
        ends = {"low": f"{centre - size:.15g}", "high": f"{centre + size:.15g}"}
        return _SAMPLE.format(**words, **ends, spread=spread, least=_round(size / 1e4), size=size)
    x = chosen.x.values[np.isfinite(chosen.x.values + chosen.y.values)]
    noise = "The noise is unknown. Error bars would go last, as in normal(..., errors)."
    return _CURVE.format(
        **{**words, "error": f", {words['error']}" if chosen.error else ""},
        noise=f"{words['error']} is taken to be the error bar." if chosen.error else noise,
        most=max(min(_MOST_TERMS, len(np.unique(x)), len(x) - 2), 1),
        size=_round(5 * np.abs(y).max() or 1),
    )


def _finite(column: Column) -> np.ndarray:
    return column.values[np.isfinite(column.values)]


def _round(size: float) -> float:
    """The nearest of 1, 2 and 5 times a power of ten."""
    power = math.floor(math.log10(size))
    choices = (float(f"{digit}e{power}") for digit in (1, 2, 5, 10))
    nearest = min(choices, key=lambda choice: abs(math.log(choice / size)))
    return int(nearest) if 1 <= nearest < 1e6 else nearest


def _data_text(data: Mapping[str, Any]) -> str:
    if len(data) == 1:
        return f"data: {_yaml(data['file'])}"
    return "data:" + "".join(f"\n  {key}: {_yaml(value)}" for key, value in data.items())


def _yaml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(value)}]"
    if not isinstance(value, str):
        return str(value)
    is_plain = re.fullmatch(r"(?!(?i:null|true|false)$)[a-zA-Z/][-\w./ ]*(?<! )", value)
    return value if is_plain else json.dumps(value, ensure_ascii=not value.isprintable())


def _comment(text: str) -> str:
    return textwrap.fill(printable(text), 100, initial_indent="# ", subsequent_indent="# ")
