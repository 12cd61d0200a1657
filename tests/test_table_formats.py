"""Tables that other libraries hold or write."""

import gzip
import importlib.util

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.table import MaskedColumn, Table

import occamflow
from occamflow import limits
from tests.tables import PLAIN, X, Y, ignore_losses, left_out, numbers, read

pytestmark = ignore_losses

MODELS = {"m": {"likelihood": "y ~ normal(x, 1)"}}
FRAME = pd.DataFrame({"x": [*X, 9], "y": [*Y, np.nan], "band": list("abcdefghi")})
TABLE = Table(
    {
        "x": [*X, 9],
        "y": MaskedColumn([*Y, -999], mask=[False] * 8 + [True]),
        "band": list("abcdefghi"),
    }
)
DATASET = FRAME.set_index("x").to_xarray().assign(bounds=(("x", "side"), np.ones((9, 2))))

WRITERS = {
    "t.nc": DATASET.to_netcdf,
    "t.parquet": FRAME.set_index("x").to_parquet,
    "t.csv.gz": FRAME.to_csv,
    "columns.json": FRAME.to_json,
    "records.json": lambda path: FRAME.to_json(path, orient="records"),
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "table.json": lambda path: FRAME.to_json(path, orient="table"),
    "t.json.gz": FRAME.to_json,
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.fits": TABLE.write,
    "t.fits.gz": TABLE.write,
    "t.ecsv": TABLE.write,
    "t.tbl": lambda path: TABLE.write(path, format="ascii.ipac"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    study = read(tmp_path / name)
    assert numbers(study) == (X, Y)
    assert list(left_out(study)) == ["gap"]


@pytest.mark.parametrize("name", ["t.nc", "t.parquet", "t.json", "t.fits", "t.csv.gz"])
def test_a_damaged_file_is_refused(tmp_path, name):
    with pytest.raises(occamflow.StudyError, match=name):
        read(tmp_path / name, PLAIN)


def test_the_limit_holds_for_what_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    with pytest.raises(occamflow.StudyError, match="at most 1,000 bytes"):
        read(tmp_path / "t.csv.gz", gzip.compress(b"1,2\n" * 1000))


@pytest.mark.parametrize(("name", "extra"), [("t.parquet", "parquet"), ("t.fits", "astropy")])
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, name, extra):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(occamflow.StudyError, match=rf"occamflow\[{extra}\]"):
        read(tmp_path / name, "")


def test_a_code_in_single_precision(tmp_path):
    FRAME[["x", "y"]].fillna(-999.9).astype("float32").to_parquet(tmp_path / "t.parquet")
    with pytest.raises(occamflow.StudyError, match=r"missing: \[-999\.9\]"):
        read(tmp_path / "t.parquet")
    assert numbers(read(tmp_path / "t.parquet", missing=[-999.9])) == (X, Y)


def test_rows_are_never_paired_against_their_labels():
    def load(data):
        return numbers(occamflow.load({"models": MODELS}, data=data))

    x, y = pd.Series(X), pd.Series(Y)
    assert load({"x": x, "y": y[::-1]}) == load({"x": x, "y": Y}) == load(TABLE) == (X, Y)
    with pytest.raises(occamflow.StudyError, match="indexes of x, y differ"):
        load({"x": x[1:], "y": y[:-1]})
    with pytest.raises(occamflow.StudyError, match="same dimension"):
        load(xr.Dataset({"x": ("one", X), "y": ("other", Y)}))


@pytest.mark.parametrize("labels", [list("abc"), [0, 1, 2], [0.1, 0.5, 2.0]], ids=str)
@pytest.mark.parametrize("keys", [{}, {"index_label": "bin"}, {"sep": " "}, {"header": False}])
def test_a_matrix_with_labels(tmp_path, labels, keys):
    matrix = [[2, 0.5, 0], [0.5, 3, 1], [0, 1, 4]]
    pd.DataFrame(matrix, labels, labels).to_csv(tmp_path / "c.csv", **keys)
    study = {
        "data": {"values": {"y": [1, 2, 3]}},
        "matrices": {"C": tmp_path / "c.csv"},
        "models": {"m": {"likelihood": "y ~ multinormal(0, C)"}},
    }
    assert occamflow.load(study).data.matrices["C"].matrix.tolist() == matrix
