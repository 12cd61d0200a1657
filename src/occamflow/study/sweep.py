"""The `sweep` key: the values that each swept key takes, and the limits on their number."""

import json
import math
import numbers
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.model import Model
from occamflow.study.numbers import number
from occamflow.study.schema import ReferenceSettings, StudySettings, validated

SEED, REFERENCE = "seed", "reference"

# The variables and dimensions of sweep.nc.
NUMBERS = (
    "log_evidence",
    "log_evidence_error",
    "max_log_likelihood",
    "log_occam_factor",
    "is_reliable",
    "effective_sample_size",
    "pareto_k",
    "log_bayes_factor",
    "prior_probability",
    "probability",
    "parameter_count",
    "bic",
)
ENTROPIC = ("log_entropic_weight", "log_entropic_weight_error", "entropic_probability")
TILTED = ("log_tilted_evidence", "log_tilted_evidence_error")
ROWS = "rows_used"  # this and the next two are those of a study with `by`
CHECKED = ("fits", "p_value")
ESTIMATES = ("mean", "sd", "median", "lower_95", "upper_95")
_OTHERS = ("method", "warnings", "failure", "posterior", "model", "parameter", "draw")

_RANGE = re.compile(r"\s*(-?\d{1,99})\s*\.\.\s*(-?\d{1,99})\s*")
_SPACING = re.compile(r"\s*(linspace|geomspace)\(([^,]+),([^,]+),([^,]+)\)\s*")


class _Spaced(NamedTuple):
    """A call of linspace or geomspace whose values have not been made yet."""

    function: Callable[..., Array]
    first: float
    last: float
    length: int


def check_sweep(settings: StudySettings, models: Mapping[str, Model], groups: int = 1) -> None:
    """Refuse a sweep or recovery that could not run. `groups` counts the groups of `by`."""
    points = groups * math.prod(map(len, axes_of(settings).values()))
    if (total := points * len(models)) > limits.SWEEP_EVIDENCES:
        raise StudyError(
            f"sweep: {points:,} points of {len(models):,} models need {total:,} evidences; the "
            f"limit is {limits.SWEEP_EVIDENCES:,}. Take fewer values or models."
        )
    if settings.by:
        _check_groups(settings, total * len(_all_names(models)))
    if settings.has_sweep and settings.keep_posteriors:
        names = _all_names(models)
        if (total := total * len(names)) > limits.KEPT_POSTERIORS:
            raise StudyError(
                f"keep_posteriors: {points:,} points by {len(models):,} models by {len(names):,} "
                f"parameters make {total:,} posteriors; the limit is {limits.KEPT_POSTERIORS:,}. "
                "Sweep fewer values, or leave this key out."
            )
    if (total := (settings.recovery or 0) * len(models) ** 2) > limits.RECOVERY_EVIDENCES:
        raise StudyError(
            f"recovery: {settings.recovery:,} data sets from each of {len(models):,} models need "
            f"{total:,} evidences; the limit is {limits.RECOVERY_EVIDENCES:,}. Take fewer."
        )
    if (truth := settings.true_model) is not None and truth not in models:
        raise StudyError(
            f"true_model: there is no model '{truth}'.{suggestion(truth, models)} "
            f"The models are {listing(models)}."
        )


def _all_names(models: Mapping[str, Model]) -> set[str]:
    """Return the names of all the numbers whose posteriors a sweep could keep."""
    return {name for model in models.values() for name in posterior_names(model)}


def _check_groups(settings: StudySettings, estimates: int) -> None:
    """Refuse a `by` whose name the results use, or that would store too many estimates."""
    assert settings.by is not None
    taken = (*NUMBERS, *ENTROPIC, *TILTED, *_OTHERS, *ESTIMATES, *CHECKED, ROWS)
    if (name := settings.by.dimension) in (*taken, SEED, REFERENCE):
        raise StudyError(f"by: the results use the name '{name}'. Rename it under 'columns'.")
    for name in settings.sweep.keys() & taken:
        raise StudyError(f"sweep.{name}: the results use this name. Give the constant another.")
    if estimates > limits.GROUP_ESTIMATES:
        raise StudyError(
            f"by: the points, models and parameters make {estimates:,} estimates; the limit is "
            f"{limits.GROUP_ESTIMATES:,}. Take fewer models, or split the study."
        )


def axes_of(settings: StudySettings) -> dict[str, Array]:
    """Return the values of each swept key. A reference's are texts that `reference_of` reads."""
    runs = {}
    for key, value in settings.sweep.items():
        with located(f"sweep.{key}"):
            _check_key(key, settings)
            runs[key] = _references(value) if key == REFERENCE else _runs(value)
            if not any(map(_length, runs[key])):
                raise StudyError("give at least one value.")
    sizes = {key: sum(map(_length, key_runs)) for key, key_runs in runs.items()}
    if (points := math.prod(sizes.values())) > limits.SWEEP_POINTS:
        factors = " by ".join(f"{size:,} of {key}" for key, size in sizes.items())
        raise StudyError(
            f"sweep: it has {points:,} points ({factors}); the limit is {limits.SWEEP_POINTS:,}. "
            "Take fewer values, or split the study."
        )
    axes = {}
    for key, key_runs in runs.items():
        with located(f"sweep.{key}"):
            axes[key] = _values(key, key_runs)
    return axes


def posterior_names(model: Model) -> list[str]:
    """Return the names under which a sweep keeps a model's parameters and coefficients."""
    elements = (element for name in model.reported for element in model.elements(name))
    return [*elements, *(f"coefficient[{label}]" for label in model.basis_labels)]


def reference_of(text: str) -> ReferenceSettings:
    """Return the reference that one value on a sweep's axis stands for."""
    return ReferenceSettings.model_validate_json(text)


def reference_label(text: str) -> str:
    """Return how results name a swept reference: its distribution, then any other settings."""
    others = json.loads(text)
    del others["distribution"]
    statements = "; ".join(reference_of(text).statements)
    return ", ".join([statements, *(f"{key}: {value}" for key, value in others.items())])


def _check_key(key: str, settings: StudySettings) -> None:
    """Refuse a key that cannot be swept, or whose name is taken."""
    if key in (SEED, REFERENCE):
        if key in settings.constants:
            raise StudyError(f"'{key}' is also the name of a constant. Rename the constant.")
    elif key not in settings.constants:
        known = [SEED, REFERENCE, *settings.constants]
        raise StudyError(
            f"only seed, reference and constants can be swept.{suggestion(key, known)} To sweep "
            f"a number, name it under 'constants', as in constants: {{{key}: 1}}, and use that."
        )
    elif key in (*NUMBERS, *ENTROPIC, *TILTED, *_OTHERS):
        raise StudyError(f"the results use the name '{key}'. Give the constant another.")


def _items(value: Any) -> list[Any]:
    """Return a key's value as a list, even if it is a single item."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping | range)
    if is_list and not isinstance(value, Collection):
        raise StudyError("give a list, a range or an array, which can be read more than once.")
    return list(value) if is_list else [value]


def _references(value: Any) -> list[Any]:
    """Return the swept references as one run of JSON texts."""
    texts = []
    for item in _items(value):
        if not isinstance(item, str | Mapping | list):
            raise StudyError(f"list references, as in [flat, 'normal(0, 1)'], not {item}.")
        written = item if isinstance(item, Mapping) else {"distribution": item}
        texts.append(validated(written, ReferenceSettings).model_dump_json(exclude_defaults=True))
    return [texts]


def _runs(value: Any) -> list[Any]:
    """Return a key's values as runs: lists of numbers, ranges and spacings.

    Ranges and spacings are not written out, so that one of any size can be refused.
    """
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iuf":
        return [value]
    runs: list[Any] = [[]]
    for item in _items(value):
        if isinstance(item, numbers.Real) and not isinstance(item, bool):
            runs[-1].append(item)
        else:
            runs += [_run(item), []]
    return runs


def _run(item: Any) -> Any:
    """Parse one item that is not a plain number: a range, a spacing or a formula."""
    if isinstance(item, range):
        return item
    if isinstance(item, str):
        if (ends := _RANGE.fullmatch(item)) and int(ends[1]) <= int(ends[2]):
            return range(int(ends[1]), int(ends[2]) + 1)
        if spacing := _SPACING.fullmatch(item):
            return _spaced(spacing[1], *(number(part, {}) for part in spacing.groups()[1:]))
        if ".." not in item and "," not in item:
            return [number(item, {})]
    raise StudyError(
        "write a list like [0.1, 1, 10], a rising range of whole numbers like 1..100, or "
        f"linspace(first, last, count) or geomspace(first, last, count); not {str(item)[:80]}."
    )


def _spaced(kind: str, first: float, last: float, count: float) -> _Spaced:
    if not count.is_integer() or count < 1:
        raise StudyError(f"the count of {kind}(first, last, count) must be whole, and from 1.")
    if kind == "geomspace" and first * last <= 0:
        raise StudyError("the ends of geomspace() must have one sign, and cannot be 0.")
    return _Spaced(getattr(np, kind), first, last, int(count))


def _length(run: Any) -> int:
    if isinstance(run, range):  # whose len() can overflow
        return max(0, -((run.start - run.stop) // run.step))
    return run.length if isinstance(run, _Spaced) else len(run)


def _values(key: str, runs: list[Any]) -> Array:
    """Write a key's runs out as one array, and check its values."""
    values = np.concatenate([_written_out(run) for run in runs if _length(run)])
    if key != REFERENCE and values.dtype.kind != "i":
        # Whole numbers past 64 bits come as objects, and may be past any float.
        is_huge = np.abs(values) > sys.float_info.max
        values = np.where(is_huge, np.inf, values).astype(float)
    if key == SEED:
        if not np.all((values >= 0) & (values < 2**63) & (np.floor(values) == values)):
            raise StudyError("seeds are whole numbers from 0.")
        values = values.astype(np.int64)
    elif key != REFERENCE and not np.isfinite(values).all():
        raise StudyError("every value must be a finite number.")
    ordered = np.sort(values)
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        shown = reference_label(twice[0]) if key == REFERENCE else twice[0]
        raise StudyError(f"{shown} is there twice. Give each value only once.")
    return values


def _written_out(run: Any) -> Array:
    """Return a run's values as an array."""
    if isinstance(run, range):
        return np.arange(run.start, run.stop, run.step)
    if not isinstance(run, _Spaced):
        return np.asarray(run)
    # To twelve digits, so that 0.3 can be selected as 0.3.
    return np.array([float(f"{value:.12g}") for value in run.function(*run[1:]).tolist()])
