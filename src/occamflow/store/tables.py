"""The data as a dataset, and the evidences as CSV."""

import csv
import io
from collections.abc import Mapping

import xarray as xr

from occamflow.model.program import Data

# A spreadsheet would run a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def data_table(data: Data, labels: Mapping[str, str]) -> xr.Dataset:
    variables = {
        name: (("row",), column, {"long_name": labels[name]})
        for name, column in data.columns.items()
    }
    square = ("row", "other_row")
    matrices = {name: (square, covariance.matrix) for name, covariance in data.matrices.items()}
    return xr.Dataset({**variables, **matrices})


def evidence_csv(table: xr.Dataset) -> str:
    names = ["model", *map(str, table.data_vars)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(names)
    for row in zip(*(table[name].values.tolist() for name in names), strict=True):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
            for cell in row
        )
    return text.getvalue()
