"""Columns from other libraries' tables, in memory or in the files that those libraries read."""

import importlib.util
import io
import json
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from occamflow.arrays import Array
from occamflow.errors import StudyError, listing
from occamflow.study.files import read_bytes, read_text

_BY_NAME = {
    "NetCDF": r"\.nc4?",
    "Parquet": r"\.(parquet|pq)",
    "FITS": r"\.(fits?|fts)",
    "JSON": r"\.json",
    "JSON Lines": r"\.(jsonl|ndjson)",
}
_BY_START = {"ECSV": r"# %ECSV", "IPAC": r"(?:\\.*\n|\n)*+(?:\|.*\| *\n){1,4} +[^|\s]"}
_NEEDS = {"Parquet": "pyarrow", "FITS": "astropy", "ECSV": "astropy", "IPAC": "astropy"}


def format_of(path: Path, text: str = "") -> str | None:
    """Name the file's format from its ending or its first text. Plain text gives None."""
    named = (kind for kind, end in _BY_NAME.items() if re.search(rf"(?i){end}(\.gz)?$", path.name))
    shown = (kind for kind, start in _BY_START.items() if re.match(start, text))
    return next(named, None) or next(shown, None)


def read_frame(path: Path, kind: str, extension: Any) -> Any:
    """Read the file with its format's library. `extension` chooses the HDU of a FITS file."""
    if (module := _NEEDS.get(kind)) and importlib.util.find_spec(module) is None:
        extra = "parquet" if kind == "Parquet" else module
        raise StudyError(f"{kind} needs {module}. Install it with the extra occamflow[{extra}].")
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read(path, kind, extension)
    except StudyError:
        raise
    except Exception as error:  # each library has errors of its own
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise StudyError(f"it cannot be read as a table in {kind} ({reason}).") from None


def _read(path: Path, kind: str, extension: Any) -> Any:
    if kind == "NetCDF":
        return xr.load_dataset(read_bytes(path), engine="netcdf4", decode_timedelta=False)
    if kind == "Parquet":
        return pd.read_parquet(io.BytesIO(read_bytes(path)))
    if kind == "JSON Lines":
        return pd.DataFrame(map(json.loads, filter(str.strip, read_text(path).split("\n"))))
    if kind == "JSON":
        return _from_json(json.loads(read_text(path)))
    from astropy.table import Table

    if kind == "FITS":
        return Table.read(io.BytesIO(read_bytes(path)), format="fits", hdu=extension)
    return Table.read(read_text(path).split("\n"), format=f"ascii.{kind.lower()}")


def _from_json(table: Any) -> pd.DataFrame:
    """Build a frame from records or columns, or from rows under 'data' as pandas writes them."""
    if not isinstance(table, dict):
        return pd.DataFrame(table)
    lists = {name: value for name, value in table.items() if isinstance(value, list)}
    if "data" in lists and isinstance(lists["data"][0], list | dict):
        return pd.DataFrame(lists["data"], columns=lists.get("columns"))
    return pd.DataFrame(lists or table)


def columns_of(data: Any, is_wanted: Callable[[str], bool]) -> tuple[list[str], list[Array]]:
    """Return the headers and columns of a DataFrame, a Dataset or a mapping of arrays.

    `is_wanted` tells the headers that the study uses, which choose a Dataset's dimension.
    """
    if isinstance(data, xr.Dataset):
        data = _along_one_dimension(data, is_wanted)
    elif isinstance(data, pd.DataFrame):
        levels = [name for name in data.index.names if name is not None and name not in data]
        data = data.reset_index(levels) if levels else data
    elif hasattr(data, "items"):
        data = _paired(dict(data.items()))
    else:
        raise StudyError("give a DataFrame, a Dataset or a dict of arrays.")
    columns = [(str(header), _as_array(column)) for header, column in data.items()]
    if len({len(column) for _, column in columns}) != 1:
        lengths = (f"{header} has {len(column)}" for header, column in columns)
        raise StudyError(f"give columns of one length; {listing(lengths) or 'there are none'}.")
    return [header for header, _ in columns], [column for _, column in columns]


def _along_one_dimension(data: xr.Dataset, is_wanted: Callable[[str], bool]) -> dict[Any, Any]:
    """Return the variables that lie along the same single dimension as the wanted ones."""
    data = data.squeeze() if max(data.sizes.values(), default=0) > 1 else data
    arrays = {name: variable for name, variable in data.variables.items() if variable.ndim}
    used = {name: variable for name, variable in arrays.items() if is_wanted(str(name))} or arrays
    shapes = {variable.dims for variable in used.values()}
    if len(shapes) > 1 and (used is not arrays or sum(len(dims) == 1 for dims in shapes) > 1):
        descriptions = (
            f"{name} lies along {listing(variable.dims)}" for name, variable in used.items()
        )
        raise StudyError(
            f"give variables along one and the same dimension; {'; '.join(descriptions)}."
        )
    return {
        name: variable for name, variable in arrays.items() if variable.dims == min(shapes, key=len)
    }


def _paired(columns: dict[Any, Any]) -> dict[Any, Any]:
    """Align any Series by their index, as pandas would, or refuse if that is in doubt."""
    labelled = (pd.Series, xr.DataArray)
    series = {
        name: column if isinstance(column, pd.Series) else column.to_series()
        for name, column in columns.items()
        if isinstance(column, labelled) and column.ndim == 1
    }
    index, *others = [column.index for column in series.values()] or [None]
    if all(other.equals(index) for other in others):
        return columns
    is_shuffle = all(len(other) == len(index) and index.isin(other).all() for other in others)
    if not (is_shuffle and index.is_unique and len(series) == len(columns)):
        raise StudyError(
            f"the indexes of {listing(series)} differ. Join them in a DataFrame to pair their rows "
            "by index, or give each one's .to_numpy() to pair them by position."
        )
    return {name: column.reindex(index) for name, column in series.items()}


def _as_array(column: Any) -> Array:
    """Return a column as a NumPy array, with NaN for masked cells and text for bytes."""
    try:
        array = np.atleast_1d(np.asarray(column))
    except ValueError:  # lists of different lengths
        return np.empty((len(column), 0))
    array = array.astype(str) if array.dtype.kind == "S" else array
    if isinstance(column, np.ma.MaskedArray):
        array = array.astype(float if array.dtype.kind in "fiub" else object)
        array[np.ma.getmaskarray(column)] = np.nan
    return array
