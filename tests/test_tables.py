"""A table as people save it gives the numbers of a clean one, or a message that names the cause."""

import datetime
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import occamflow
from occamflow import limits
from occamflow.study.schema import DataSettings
from occamflow.study.tables.read import read_table
from tests.tables import ignore_losses, numbers, read

pytestmark = ignore_losses

X, Y = [0.5, 1.25, 2.0, 1234.5], [-1.5, 0.001, 3.0, 4.0]
CLEAN = "x,y\n0.5,-1.5\n1.25,0.001\n2,3\n1234.5,4\n"
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
NAMED = "name,x,y\na,0.5,-1.5\nb,1.25,0.001\nc,2,3\nd,1234.5,4\n"
MODELS = {"m": {"likelihood": "y ~ normal(x, 1)"}}


@pytest.fixture
def load(tmp_path):
    def load(content, name="table.csv", **keys):
        return read(tmp_path / name, content, **keys)

    return load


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
    "spaces round semicolons": CONTINENTAL.replace(";", " ; "),
    "totals": NAMED + "Total,1238.25,5.501\n",
    "summary rows": CLEAN + "\nN,4\nMean,1.375\nSD,2.5\n",
    "notes below": CLEAN + "\nMeasured by hand\nSee the log book,\n",
    "many empty rows": CLEAN + ",\n" * 200,
    "comments under the header": CLEAN.replace("y\n", "y\n# first, warm\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": "| x | y |\n|---|---|\n" + re.sub("(.+),(.+)", r"| \1 | \2 |", CLEAN[4:]),
    "rulers": "-----\nx y\n-- --\n" + CLEAN[4:].replace(",", " ") + "--- ---\n",
    "wrapped header": CLEAN.replace("x,y", '"x\n(s)","y\n(V)"'),
    "wrapped text": NAMED.replace("a,", '"one\ntwo",'),
    "hash in text": NAMED.replace("c,", "well # 3,"),
    "aligned units in headers": CLEAN.replace(",", " ").replace("x y", "x (s) y [m / s]"),
    "labelled header": CLEAN.replace(",", "   ").replace("x", "Data:  x"),
    "from R": '"x" "y"\n"1" 0.5 -1.5\n"2" 1.25 0.001\n"3" 2 3\n"4" 1234.5 4\n',
    "excel's hint": "sep=;\n" + CONTINENTAL,
    "padded with NUL": NAMED.replace("a,", "a\0\0,") + "\x1a",
    "full-width digits": CLEAN.replace("0.5,", "０．５,"),
    "unused dates": re.sub("(?m)^[a-d],", "2024-01-31 12:00,", NAMED),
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


def test_headers_may_hold_numbers_and_a_faulty_first_row_needs_none(load):
    assert numbers(load(CLEAN.replace("y", "0.5 mM"), columns={"y": "0.5 mM"})) == (X, Y)
    assert numbers(load(CLEAN.replace("y", "400"), columns={"y": "400"})) == (X, Y)
    with pytest.raises(occamflow.StudyError, match=r"row 1 holds '1\.5-'"):
        load(CLEAN[4:].replace("-1.5", "1.5-"), columns={"x": 1, "y": 2})


def test_a_title_may_look_like_a_row(load):
    study = load("Run 7, 2024\nname,y\na,1\nb,2\n", columns={"x": "y", "y": "y"})
    assert numbers(study) == ([1, 2], [1, 2])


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
    with pytest.raises(occamflow.StudyError, match="dates or times"):
        load(None, "book.xlsx", sheet=2, columns={"x": "day"})
    with pytest.raises(occamflow.StudyError, match="The sheets are Sheet, run"):
        load(None, "book.xlsx", sheet="other")


def test_a_workbook_is_read_as_its_text_would_be(load, tmp_path):
    def saved(*rows):
        book = openpyxl.Workbook()
        book.active.append(["About this file"])
        sheet = book.create_sheet()
        for row in [["# x", "y"], ["s", "V"], *rows]:
            sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return load(None, "book.xlsx")

    study = saved(["0,5", -1.5], [1.25, 0.001], ["# paused"], [7], [2, 3], [1234.5, 4], ["Sum", 9])
    assert (numbers(study), study.rows_with_gaps) == ((X, Y), 1)
    with pytest.raises(occamflow.StudyError, match="row 4 holds '#DIV/0!'"):
        saved([1, 2], [3, "#DIV/0!"], [5, 6])
    with pytest.raises(occamflow.StudyError, match=r"not an \.xlsx"):
        load(CLEAN, "book.xlsx")


@given(
    values=st.lists(st.tuples(*[st.integers(-99999, 99999)] * 2), min_size=3, max_size=12),
    style=st.sampled_from([".0f", ".2f", ".4f", ".5e"]),
    marks=st.sampled_from([",.", " , .", ";,", "; .", "\t.", "\t,", " .", "   ,", "|."]),
    title=st.sampled_from(["", "Run 7, 2024\n\n", "Sample: A; gain 2.5\nDate 1/2/2024\n", "# c\n"]),
    units=st.sampled_from([None, ["-", "s", "V"], ["()", "(1/s)", "[m]"]]),
    note=st.sampled_from(["a", "run_2", "2024-01-02", '"b c"']),
)
def test_any_mixture_of_forms(tmp_path_factory, values, style, marks, title, units, note):
    delimiter, decimal = marks[:-1], marks[-1]
    texts = [[format(value / 100, style) for value in row] for row in values]
    body = [[note, *(text.replace(".", decimal) for text in row)] for row in texts]
    lines = map(delimiter.join, filter(None, [["note", "x", "y"], units, *body]))
    path = tmp_path_factory.getbasetemp() / "mixture.txt"
    path.write_text(title + "\n".join(lines))
    table = read_table(path, DataSettings(), ())
    assert table.headers == ["note", "x", "y"]
    read = np.column_stack([table.numbers_at(1), table.numbers_at(2)])
    np.testing.assert_allclose(read, np.array(texts, dtype=float), rtol=1e-15)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (NAMED + "Summe,1238.25,5.501\n\n", {"skip_footer": 1}),
        (NAMED.replace("d,", "Total,"), {"skip_footer": 0}),
        (NAMED.replace("b,", "total,").replace("d,", "total,"), {}),
        (NAMED.replace("d,", "Max,"), {}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
        (
            CLEAN.replace(",", "\t").encode("utf-16-le"),
            {"delimiter": "tab", "encoding": "utf-16le"},
        ),
        (
            CLEAN.replace("x", "Ток").encode("cp1251"),
            {"encoding": "cp1251", "columns": {"x": "ток"}},
        ),
    ],
)
def test_keys_that_settle_doubt(load, content, keys):
    assert numbers(load(content, **keys)) == (X, Y)


@pytest.mark.parametrize(
    ("first", "second", "keys", "x"),
    [
        ("2023-01-01", "2024-07-02", {"dates": "years"}, [2023, 2024.5]),
        (
            "2024-03-01T12:00",
            "2024-03-01 15:00+02:00",
            {"dates": "hours since 2024-03-01"},
            [12, 13],
        ),
        (
            "01/02/2024",
            "1/3/2024",
            {"dates": "days since 2024-02-01", "date_format": "%d/%m/%Y"},
            [0, 29],
        ),
    ],
)
def test_dates_are_converted_as_the_study_says(load, first, second, keys, x):
    study = load(f"x,y\n{first},1\n,5\n{second},2\n", **keys)
    assert (numbers(study)[0], study.rows_with_gaps) == (x, 1)


def test_the_order_of_day_and_month_is_never_guessed(load):
    with pytest.raises(occamflow.StudyError, match=r"row 2 holds '01/02/2024'.* date_format"):
        load("x,y\n01/02/2024,1\n02/02/2024,2\n", dates="years")


def test_dates_that_lost_their_format_are_refused(load):
    with pytest.raises(occamflow.StudyError, match="'x' has numbers such as 45306, which is how"):
        load("x,y\n45306,1\n45320,2\n", dates="days since 2024-01-01")
    assert numbers(load("x,y\n2023.5,1\n2024.25,2\n", dates="years"))[0] == [2023.5, 2024.25]


def test_dates_in_a_dataframe():
    frame = pd.DataFrame({"x": pd.to_datetime(["2024-01-03", None]), "y": [1, 2]})
    study = {"data": {"dates": "days since 2024-01-01"}, "models": MODELS}
    assert numbers(occamflow.load(study, data=frame)) == ([2], [1])


@pytest.mark.parametrize("limit", ["ROWS", "FILE_BYTES"])
def test_limits(load, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(occamflow.StudyError, match="at most 3 "):
        load(CLEAN)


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
        (CLEAN.replace("2,3", "01/02/2024,3"), "row 4 .* mixes numbers and dates"),
        (CLEAN.replace("0.5,-1.5", "<0.5,<0.1"), "row 2 holds '<0.1'"),
        ("# " + CLEAN.replace("0.5", "about 1"), "row 2 holds 'about 1'"),
        (CLEAN.replace("0.5,-1.5", "0.5 s,1.5 V"), "row 2 holds '1.5 V'"),
        (CLEAN.replace("-1.5", "(1.5)"), "minus sign in front"),
        (CLEAN.replace("2,3", "2,3 V"), "without units"),
        (CLEAN.replace("2,3", "2,#DIV/0!"), "row 4 holds '#DIV/0!'"),
        (CLEAN.replace("2,3", "2,2024_01"), "row 4 holds '2024_01'"),
        ("x;y\n987;1\n1.234;2\n", "'1.234' in row 3 could part decimals or thousands"),
        ("x,y\n2024-01-31,1\n2024-02-01,2\n", "'dates: years'"),
        ("x,y\n31 Jan 2024,1\n1 Feb 2024,2\n", "'dates: years'"),
        ("x,y\n20240130,1\n20240131,2\n20240201,2\n20240202,3\n", "'dates: years'"),
        (NAMED + "Summe,1238.25,5.501\n", "row 6 is the sum .* skip_footer: 1"),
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


@pytest.mark.parametrize("title", ["", "Run 7, 2024\n"])
def test_one_column_with_decimal_commas(load, title):
    assert numbers(load(title + "y\n0,5\n1,25\n", columns={"x": 1, "y": 1}))[0] == [0.5, 1.25]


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
    data = {"values": {"date": [0.3, 3.5, None, 0.9, 1.0]}, "bin": {"column": "date", **keys}}
    study = occamflow.load(
        {"data": data, "models": {"m": {"likelihood": "count ~ poisson(1 + date**2)"}}}
    )
    assert study.data.columns["date"].tolist() == centres
    assert study.data.columns["count"].tolist() == counts
    assert study.rows_with_gaps == 1
