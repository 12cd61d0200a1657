"""Single values from many fits. Xarray would take several times as long to open each."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from occamflow.arrays import Array
from occamflow.store.layout import Results


def scalars_in(path: Path) -> dict[str, Any]:
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        return {
            name: np.asarray(own[...]).item()
            for name, own in file.variables.items()
            if not own.ndim
        }


def fit_scalars(results: Results, models: Sequence[str], variables: Sequence[str]) -> Array:
    """(models, variables), NaN where a fit has none."""
    paths = results.layout.fits(results.models)
    found = (_read_once(results, paths[model]) for model in models)
    rows = [[own.get(name, np.nan) for name in variables] for own in found]
    return np.array(rows, dtype=float).reshape(len(models), len(variables))


@lru_cache(maxsize=256)
def _read_once(results: Results, path: Path) -> dict[str, Any]:
    return scalars_in(path)
