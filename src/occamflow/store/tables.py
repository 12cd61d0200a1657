"""Arranges the data as datasets, and writes tables as CSV."""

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
    """Return the columns and matrices that the models use, and any columns that only plots use."""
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
    """Return a tree with a group for each observed column. A single column lies at the root."""
    groups = {
        group_path("", column, len(datasets) > 1): dataset for column, dataset in datasets.items()
    }
    root = groups.get("/", xr.Dataset()).assign_attrs(attributes)
    return xr.DataTree.from_dict(groups | {"/": root})


def evidence_csv(table: xr.Dataset) -> str:
    """Return the text of evidence.csv, which has each variable that runs along `model` alone."""
    names = [
        "model",
        *(str(name) for name, variable in table.items() if variable.dims == ("model",)),
    ]
    return csv_text(names, zip(*(table[name].values.tolist() for name in names), strict=True))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return rows as CSV, with a quote before text that a spreadsheet would run as a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in chain([header], rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
            for cell in row
        )
    return text.getvalue()
