"""A table as people save it gives the numbers of a clean one, or a message that names the cause."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

import occamflow

X, Y = [0.5, 1.25, 2.0, 1234.5], [-1.5, 0.001, 3.0, 4.0]
CLEAN = "x,y\n0.5,-1.5\n1.25,0.001\n2,3\n1234.5,4\n"
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
MODELS = {"m": {"likelihood": "y ~ normal(x, 1)"}}


@pytest.fixture
def load(tmp_path):
    def load(content, name="table.csv", **keys):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return occamflow.load({"data": {"file": tmp_path / name, **keys}, "models": MODELS})

    return load


def numbers(study):
    columns = {name.lower(): column.tolist() for name, column in study.data.columns.items()}
    return columns["x"], columns["y"]


SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows encoding": ("Température à 5 °C\n" + CLEAN).encode("cp1252"),
    "decimal commas": CONTINENTAL,
    "decimal commas and tabs": CONTINENTAL.replace(";", "\t"),
    "decimal commas and spaces": CONTINENTAL.replace(";", "  "),
    "quoted decimal commas": 'x,y\n"0,5","-1,5"\n"1,25","0,001"\n2,3\n"1234,5",4\n',
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "continental thousands": CONTINENTAL.replace("1234,5", "1.234,5"),
    "aligned": "   x      y\n 0.5   -1.5\n1.25\t1e-3\n   2      3\n1234.5  4\n",
    "spaces after commas": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "title": "Run 7, 2024\n\n" + CLEAN,
    "padded title": "Calibration,\n2024,\n" + CLEAN,
    "metadata": "Rate,100\nOperator,A\n" + CLEAN,
    "units row": CLEAN.replace("y\n", "y\ns,V\n"),
    "units in headers": CLEAN.replace("x,y", "X (s),Y [V]"),
    "header in a comment": "# a title\n# " + CLEAN.replace(",", " "),
    "comments": CLEAN.replace("2,3\n", "# paused\n2,3 # again\n"),
    "empty rows": CLEAN.replace("2,3\n", "\n,\n2,3\n") + "\n\n",
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "unused text": 'x,note,y\n0.5,"a, b",-1.5\n1.25,,0.001\n2,c d,3\n1234.5,e,4\n',
    "tabs and text": "x\tnote\ty\n0.5\trun 1\t-1.5\n1.25\t\t0.001\n2\trun 3\t3\n1234.5\te\t4\n",
    "unnamed index": ",x,y\n0,0.5,-1.5\n1,1.25,0.001\n2,2,3\n3,1234.5,4\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(load, form):
    study = load(SAVED[form])
    assert numbers(study) == (X, Y)
    assert study.rows_with_gaps == 0


def test_columns_by_position_and_header(load):
    text = "9 9\nTime (s)   Signal\n" + CLEAN[4:].replace(",", " ")
    assert numbers(load(text, skip_rows=1, columns={"x": "time (s)", "y": 2})) == (X, Y)
    assert numbers(load(CLEAN, columns={"x": "y", "y": "x"})) == (Y, X)


def test_workbook(load, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("run")
    for row in [
        ["Title"],
        [],
        ["x", "y", "day"],
        *zip(X, Y, [datetime.date(2020, 1, 1)] * 4, strict=True),
    ]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert numbers(load(None, "book.xlsx", sheet="run")) == (X, Y)
    assert numbers(load(None, "book.xlsx", sheet=2)) == (X, Y)
    with pytest.raises(occamflow.StudyError, match=r"Dates and times|dates or times"):
        load(None, "book.xlsx", sheet=2, columns={"x": "day"})
    with pytest.raises(occamflow.StudyError, match="The sheets are Sheet, run"):
        load(None, "book.xlsx", sheet="other")


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "#N/A", "-"])
def test_rows_with_gaps_are_left_out_and_counted(load, gap):
    study = load(CLEAN.replace("y\n", f"y\n{gap},7\n") + f"8,{gap}\n")
    assert numbers(study) == (X, Y)
    assert study.rows_with_gaps == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2,3", "2,three"), "column 'y': row 4 holds 'three'"),
        (CLEAN.replace("-1.5", "oops"), "row 2 holds 'oops'"),
        (CLEAN.replace("2,3", "2,inf"), "row 4 is infinite"),
        (CLEAN.replace("2,3", "01/02/2024,3"), "Dates and times are not read"),
        (CLEAN.replace("2,3", "2,3,5"), "row 4 has more cells"),
        (CLEAN.replace(",", " ").replace("2 3", "2"), "row 4 has too few cells"),
        ("x\ty\n1,234\t1\n2,500\t2\n", "decimals or thousands"),
        (CONTINENTAL.replace("2;3", "2.5;3"), "mixes decimal points and decimal commas"),
        ("x,y,y\n1,2,3\n4,5,6\n", "columns 2 and 3 have the same header"),
        (CLEAN[4:], "no header names its 2 column"),
        ("x,y\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        (b"PK\x03\x04\x00\x00\x00\x08\x00\x81\x8d", "not a text file"),
        (None, "cannot read"),
    ],
)
def test_refusals(load, content, message):
    with pytest.raises(occamflow.StudyError, match=message):
        load(content)


@pytest.mark.parametrize(("decimal", "x"), [(",", [1.234, 2.5]), (".", [1234, 2500])])
def test_decimal_settles_an_ambiguous_comma(load, decimal, x):
    assert numbers(load("x\ty\n1,234\t1\n2,500\t2\n", decimal=decimal))[0] == x


def test_one_column_with_decimal_commas(load):
    assert numbers(load("y\n0,5\n1,25\n", columns={"x": 1, "y": 1}))[0] == [0.5, 1.25]


@pytest.mark.parametrize(
    "data",
    [
        {"x": np.array(X), "y": Y},
        pd.DataFrame({"x": X, "y": Y, "note": list("abcd")}),
        pd.DataFrame(
            {"y": pd.array([*Y, None], dtype="Float64")}, index=pd.Index([*X, 9], name="x")
        ),
        xr.Dataset({"y": ("x", Y)}, {"x": X}),
    ],
)
def test_other_data_replace_the_file(data):
    assert numbers(occamflow.load({"data": "absent.csv", "models": MODELS}, data=data)) == (X, Y)


@pytest.mark.parametrize(
    ("keys", "centres", "counts"),
    [
        ({"width": 1}, [0.5, 1.5, 2.5, 3.5], [2, 1, 0, 1]),
        ({"width": 2, "start": -2, "end": 3}, [-1, 1], [0, 3]),
    ],
)
def test_binning(keys, centres, counts):
    data = {"values": {"date": [0.3, 3.5, 0.9, 1.0]}, "bin": {"column": "date", **keys}}
    study = occamflow.load(
        {"data": data, "models": {"m": {"likelihood": "count ~ poisson(1 + date**2)"}}}
    )
    assert study.data.columns["date"].tolist() == centres
    assert study.data.columns["count"].tolist() == counts
