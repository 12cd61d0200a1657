"""Selects parts of a stored sweep that are small enough to read and to show."""

import json
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from occamflow.study.sweep import REFERENCE, SEED, reference_label

_MOST_CELLS = 2**19
_MOST_VALUES = 2000  # along one key


def keys_of(grid: xr.Dataset) -> list[str]:
    """Return the swept keys, which are the grid's axes."""
    return list(map(str, grid["failure"].dims))


def study_of(grid: xr.Dataset) -> dict[str, Any]:
    """Return the settings of the study that was swept."""
    return json.loads(grid.attrs["study"])


def thinned(grid: xr.Dataset, keys: Collection[str]) -> xr.Dataset:
    """Thin the grid along keys with too many values: to the first seeds, or else evenly."""
    sizes = {key: min(grid.sizes[key], _MOST_VALUES) for key in keys}
    while math.prod(sizes.values()) > max(_MOST_CELLS // grid.sizes["model"], 1):
        longest = max(sizes, key=sizes.__getitem__)
        sizes[longest] = sizes[longest] * 3 // 4
    steps = {key: math.ceil(grid.sizes[key] / size) for key, size in sizes.items()}
    return grid.isel(
        {key: slice(sizes[key]) if key == SEED else slice(0, None, steps[key]) for key in keys}
    )


def along(grid: xr.Dataset, shown: Collection[str]) -> tuple[xr.Dataset, list[str]]:
    """Return the grid along the `shown` keys and any seeds, and where the other keys are held.

    Each of those is held as near as can be to the study's own value, and is reported as "key =
    value".
    """
    free = [key for key in keys_of(grid) if key in (*shown, SEED)]
    places = nearest_to_study(grid, [key for key in keys_of(grid) if key not in free])
    held = [f"{key} = {shown_value(grid[key].values[place])}" for key, place in places.items()]
    return thinned(grid.isel(places), free), held


def nearest_to_study(grid: xr.Dataset, keys: Collection[str]) -> dict[str, int]:
    """Return, for each of these keys, the index that is nearest to the study's own value."""
    study, places = study_of(grid), {}
    for key in keys:
        values = grid[key].values
        if key == REFERENCE:
            written = reference_label(json.dumps(study.get(key, {"distribution": ""})))
            places[key] = int(np.argmax(2 * (values == written) + (values != "none")))
        elif key == grid.attrs.get("by"):
            places[key] = int(np.argmax(values.astype(str) == study["by"]["show"]))
        else:
            written = study[SEED] if key == SEED else study["constants"][key]
            places[key] = int(np.abs(values - written).argmin())
    return places


def shown_value(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.6g}"


def finds_truth(view: xr.Dataset) -> dict[str, xr.DataArray]:
    """Return, for each criterion, 1 where it puts the true model first and 0 where it does not.

    A point that failed has NaN.
    """
    scores = {
        "evidence": view["probability"],
        "BIC": -view["bic"],
        "AIC": view["max_log_likelihood"] - view["parameter_count"],
    }
    by_criterion = {}
    for name, score in scores.items():
        best = score.load().max("model", skipna=False)
        is_first = score.sel(model=view.attrs["true_model"], drop=True) == best
        by_criterion[name] = is_first.where(best.notnull())
    return by_criterion
