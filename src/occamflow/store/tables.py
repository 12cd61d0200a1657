"""The data as a dataset, and the evidences as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import xarray as xr

from occamflow.evidence.posterior.prediction import View
from occamflow.model.program import Data
from occamflow.store.layout import group_path

# A spreadsheet would run a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def data_table(data: Data, labels: Mapping[str, str], view: View) -> xr.Dataset:
    variables = {
        name: (("row",), data.as_written(name), {"long_name": labels[name]})
        for name in data.columns
    }
    variables |= {
        name: (("row",), values, {"long_name": view.headers[name]})
        for name, values in view.other_columns.items()
    }
    square = ("row", "other_row")
    matrices = {name: (square, covariance.matrix) for name, covariance in data.matrices.items()}
    return xr.Dataset({**variables, **matrices})


def by_column(datasets: Mapping[str, xr.Dataset], attributes: Mapping[str, Any]) -> xr.DataTree:
    """One dataset for each observed column: at the root if it is alone, or else each in a group."""
    groups = {group_path("", column, len(datasets) > 1): own for column, own in datasets.items()}
    root = groups.get("/", xr.Dataset()).assign_attrs(attributes)
    return xr.DataTree.from_dict(groups | {"/": root})


def evidence_csv(table: xr.Dataset) -> str:
    names = ["model", *(str(name) for name, own in table.items() if own.dims == ("model",))]
    return csv_text(names, zip(*(table[name].values.tolist() for name in names), strict=True))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in chain([header], rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
            for cell in row
        )
    return text.getvalue()
