"""Every line of a table is data, is left out for a stated cause, or is refused with its key."""

import datetime
import json
import re
import warnings
from functools import partial

import numpy as np
import openpyxl
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

import occamflow
from tests.tables import (
    LABELLED,
    PLAIN,
    ROWS,
    X,
    Y,
    ignore_losses,
    left_out,
    lines,
    numbers,
    read,
    workbook,
)

pytestmark = ignore_losses

SPACED = PLAIN.replace(",", " ")
NAMES = ["Chad", "Peru", "Fiji", "Laos", "Oman", "Togo", "Cuba", "Mali"]
NAMED = "name,x,y\n" + "".join(f"{n},{x},{y}\n" for n, (x, y) in zip(NAMES, ROWS, strict=True))
GROUPS = "g,x,y\n" + lines("a,{x},{y}", ROWS[:4]) + "{}\n" + lines("b,{x},{y}", ROWS[4:]) + "{}\n"


@pytest.fixture
def load(tmp_path):
    return partial(read, tmp_path / "table.csv")


def inserted(text, line, new):
    parts = text.split("\n")
    return "\n".join([*parts[: line - 1], new, *parts[line - 1 :]])


READ = {
    "all labels start with #": ("id,x,y\n" + lines("#{x},{x},{y}"), {}),
    "the same, with a total": (
        "id,x,y\n" + lines("#{x},{x},{y}") + "Total,36,40\n",
        {"statistics": [10]},
    ),
    "the same, with spaces": ("# id x y\n" + lines("#{x} {x} {y}"), {}),
    "a quoted label with #": (LABELLED.replace("S3", '"#3"'), {}),
    "a column headed #": ("# x y\n" + lines("{x} {x} {y}"), {}),
    "a row commented out": (inserted(PLAIN, 4, "#9,9.5"), {"commented": [4]}),
    "the same, spaced": (inserted(SPACED, 4, "% 9 9.5"), {"commented": [4]}),
    "the same, labelled": (inserted(LABELLED, 4, "# S9,9,9.5"), {"commented": [4]}),
    "the same, numbered": (inserted(LABELLED.replace("S", ""), 4, "#9,9,9"), {"commented": [4]}),
    "many comments": ("# gain, 2\n" * 600 + PLAIN, {"title": list(range(1, 601))}),
    "a comment under the header": (
        "# x y err\n# y against x\n" + lines("{x} {y} 0.1"),
        {"comment": [2]},
    ),
    "a comment above it": ("# y against x\n# x y err\n" + lines("{x} {y} 0.1"), {"title": [1]}),
    "ditto marks": ("x,y,note\n" + lines('{x},{y},"'), {}),
    "ditto marks first": ("note,x,y\n" + lines('",{x},{y}'), {}),
    "two ditto marks": ("a,x,y,b\n" + lines('",{x},{y},"'), {}),
    "a stray quote": (LABELLED.replace("S3", '"S3').replace("S6", 'S6"'), {}),
    "a wrapped note": ("x,y,note\n" + lines('{x},{y},"one,\ntwo, 3"'), {}),
    "labels with spaces": ("star  x  y  mag err\n" + lines("HD 100{x}  {x}  {y}  0.1"), {}),
    "only some": ("star   x   y\nVega   1   1.5\n" + lines("HD {x}   {x}   {y}", ROWS[1:]), {}),
    "words at the end": ("x y note\n" + lines("{x} {y} a clear night"), {}),
    "commas at the end": ("x,y,note\n" + lines("{x},{y},cold, clear"), {}),
    "a number in the header": (
        "id,x,y,450\n" + lines("blank,{x},{y},1", ROWS[:2]) + lines("{x},{x},{y},1", ROWS[2:]),
        {},
    ),
    "an unused column starts late": (
        "x,y,z\ns,,\n" + lines("{x},{y},pending", ROWS[:3]) + lines("{x},{y},1.5", ROWS[3:]),
        {"units": [2]},
    ),
    "settings beside the units": (
        "x,y,Start,Increment,\nVolt,Volt,-3e-03,1e-04\n" + lines("{x},{y},"),
        {"units": [2]},
    ),
    "prose below": (
        SPACED + "\nNotes\n\nIt was 12 inches long, and\nwas read 3 times.\n\n1 Taken in winter.\n",
        {"note": [11, 13, 14, 16]},
    ),
    "a source below": (PLAIN + "\nSource: a log book, 2020\n", {"note": [11]}),
    "statistics": (LABELLED + "Mean,4.5,5\nSD,2.4,2.5\n%RSD,54,50\n", {"statistics": [10, 11, 12]}),
    "and others": (LABELLED + "Mean,4.5,5\nSD,2.4,2.5\nLOD,7,7\n", {"statistics": [10, 11, 12]}),
    "extremes": (NAMED + "\nMin,1,1.5\nMax,8,8.75\n", {"statistics": [11, 12]}),
    "standards": (NAMED.replace("Cuba", "Std 1").replace("Mali", "Standard B"), {}),
    "a sample called Average": (NAMED.replace("Fiji", "Average"), {}),
    "NUL before a row": (PLAIN.replace("4,4", "\0\0\0" + "4,4"), {}),
    "a subtotal with a gap": (inserted(LABELLED, 6, "Sub,,12"), {"gap": [6]}),
    "a title with the names": ("y against x\n# x y z\n" + lines("{x} {y} 7"), {"title": [1]}),
    "long prose": (
        SPACED + "\n" + "In 1662 it was 12 inches, or 30 cm, long\n" * 20,
        {"note": [*range(11, 31)]},
    ),
    "settings below": (PLAIN + "\nOperator,A\nRate,100\n", {"note": [11, 12]}),
    "a note in some rows": (
        "x y note\n" + lines("{x} {y} ok", ROWS[:2]) + lines("{x} {y}", ROWS[2:]),
        {},
    ),
    "spaced labels and a title": (
        "Run 7  2024\nstar  x  y  mag err\n" + lines("HD {x}0  {x}  {y}  0.1"),
        {"title": [1]},
    ),
    "stars for gaps": (PLAIN + "9,***\n", {"gap": [10]}),
}


@pytest.mark.parametrize("case", READ)
def test_lines_are_data_or_are_left_out_by_cause(load, case):
    content, causes = READ[case]
    study = load(content)
    assert numbers(study) == (X, Y)
    assert left_out(study) == causes


DOUBTFUL = {
    "some labels start with #": (LABELLED.replace("S3", "#3"), 4, {"comments": False}),
    "or with %": (NAMED.replace("Fiji", "% yield"), 4, {"comments": False}),
    "or are commented out": (inserted(NAMED, 4, "# Iran,9,9.5"), 4, {"comments": True}),
    "a mean in German": (LABELLED + "Mittelwert,4.5,5\n", 10, {"skip_footer": 1}),
    "a mean in Finnish": (NAMED + "Keskiarvo,4.5,5\n", 10, {"skip_footer": 1}),
    "a mean with no label": (PLAIN + "4.5,5\n", 10, {"skip_footer": 1}),
    "a mean on top": (inserted(LABELLED, 2, "Moyenne,4.5,5"), 2, {"skip_lines": [2]}),
    "a mean among others": (
        LABELLED + "Anzahl,8,8\nMittel,4.5,5\nStreuung,2.4,2.5\n",
        11,
        {"skip_lines": ["10..12"]},
    ),
    "a total on top": (inserted(LABELLED, 2, "Total,36,40"), 2, {"skip_lines": [2]}),
    "a total in between": (inserted(NAMED, 5, "World,36,40"), 5, {"skip_lines": [5]}),
    "a total of one column": (LABELLED + "Yhteensä,9,40\n", 10, {"skip_footer": 1}),
    "subtotals": (GROUPS.format("Subtotal,10,12", "Subtotal,26,28"), 6, {"skip_lines": [6, 11]}),
    "group means": (GROUPS.format("Ka,2.5,3", "Ka,6.5,7"), 6, {"skip_lines": [6, 11]}),
    "a state or a statistic": (
        NAMED.replace("Mali", "SD") + "Total,36,40\n",
        9,
        {"keep_lines": [9]},
    ),
    "a second table": (PLAIN + "\n\nx,y,z\n" + lines("{x}00,{y},1"), 12, {"skip_lines": "12..20"}),
    "with rows shorter than their header": (
        PLAIN.replace("x,y", "x,y,note") + "\nx,y,note\n" + lines("{x}00,{y}"),
        11,
        {"skip_lines": "11..19"},
    ),
    "with other names": (PLAIN + "\nt,v\n" + lines("{x}0,{y}"), 11, {"skip_lines": "11..19"}),
    "with a commented header": (
        "# " + SPACED + "# y x\n" + lines("{y} {x}"),
        10,
        {"skip_lines": "10..18"},
    ),
    "a repeated header": (inserted(PLAIN, 5, "x,y"), 5, {"skip_lines": [5]}),
    "rows above the header": ("11,1\n12,2\n" + PLAIN, 3, {"skip_rows": 2}),
    "a code": (PLAIN + "9,-999\n10,-999.0\n", 10, {"missing": [-999]}),
    "a small code": (PLAIN + "9,-1\n10,-1\n11,-1\n", 10, {"missing": [-1]}),
    "a total of unrounded rows": (LABELLED + "Somme,36,40.01\n", 10, {"skip_footer": 1}),
    "a second table with no header": (
        PLAIN + "\n" + lines("{x}00,{y},1"),
        11,
        {"skip_lines": "11..18"},
    ),
    "doses or extremes": (
        NAMED.replace("Cuba", "Min").replace("Mali", "Max"),
        8,
        {"keep_lines": [8]},
    ),
    "one code": (PLAIN + "9,-9999\n", 10, {"missing": -9999}),
    "two codes": (PLAIN + "9,-999\n10,-999\n11,99.9\n12,99.9\n", 10, {"missing": [-999, 99.9]}),
    "a fill value": (PLAIN + "9,9.96921e36\n", 10, {"missing": [9.96921e36]}),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_doubt_is_refused_with_its_row_and_the_key_that_settles_it(load, case):
    content, row, keys = DOUBTFUL[case]
    with pytest.raises(occamflow.StudyError, match=rf"row {row}\b.*\b{next(iter(keys))}: "):
        load(content)
    assert numbers(load(content, **keys)) == (X, Y)


@pytest.mark.parametrize(
    ("content", "keys", "last"),
    [
        (PLAIN + "4.5,5\n", {"skip_footer": 0}, 5),
        (LABELLED + "Total,36,40\n", {"keep_lines": [10]}, 40),
        (PLAIN + "9,-999\n10,-999\n", {"missing": []}, -999),
        (PLAIN + "9,lost\n", {"missing": ["lost"]}, 8.75),
        (PLAIN + "9,1\n# the end\n", {"skip_footer": 2}, 8.75),
        (PLAIN + "\n9,1\n10,2\n\n\n", {"skip_footer": 3}, 8.75),
        (PLAIN + "\n9,1\n10,2\n", {"skip_footer": 2}, 8.75),
    ],
)
def test_what_the_study_says_wins(load, content, keys, last):
    assert numbers(load(content, **keys))[1][-1] == last


def test_unquoted_decimal_commas(load):
    content = "x,y,note\n" + lines("{x},{y}").replace(".", ",")
    with pytest.raises(occamflow.StudyError, match=r"row 2.*decimal: '\.'"):
        load(content)
    with pytest.raises(occamflow.StudyError, match="cannot also mark decimals"):
        load(content, decimal=",")
    assert numbers(load(content, decimal="."))[1] == X
    assert numbers(load(content.replace("note", "z")))[1] == X


@pytest.mark.parametrize("cell", ["<0.05", "> 12", "BDL", "n.d."])
@pytest.mark.parametrize("line", [2, 5, 10])
def test_no_message_advises_losing_a_limit(load, cell, line):
    with pytest.raises(occamflow.StudyError, match=f"row {line} holds '{cell}'") as refusal:
        load(inserted(PLAIN, line, f"9,{cell}"))
    assert not re.search("drop|empty|missing|skip", str(refusal.value))


def test_the_sheet_is_a_visible_one_that_holds_the_columns(tmp_path):
    path = workbook(
        tmp_path / "book.xlsx",
        hidden=["old"],
        old=[["x", "y"], *([x, 100 * y] for x, y in ROWS)],
        about=[["About"], ["Version", 2]],
        run=[["id", "x", "y"], *([f"#{x}" if x % 3 else "S", x, y] for x, y in ROWS)],
    )
    assert numbers(read(path)) == (X, Y)
    assert "sheet 'run'" in str(*read(path).readings.values())
    assert numbers(read(path, sheet="old"))[1][0] == 150
    with pytest.raises(occamflow.StudyError, match="no visible sheet"):
        read(path, sheet=1)


def test_a_formula_that_was_never_computed_is_no_gap(tmp_path):
    path = workbook(tmp_path / "book.xlsx", run=[["x", "y"], *ROWS, [9, "=A10+0.5"]])
    with pytest.raises(occamflow.StudyError, match=r"row 10 holds '=A10.*never computed"):
        read(path)


HOURS = [0.5, 12, 23.5, 24, 36.25, 49, 120, 2000]


@pytest.mark.parametrize("form", ["%H:%M:%S", "%H:%M", "%M:%S"])
def test_elapsed_times_in_text(load, form):
    times = [f"{int(h)}:{h % 1 * 60:02.0f}" + ":00" * (form == "%H:%M:%S") for h in HOURS]
    unit = "minutes" if form == "%M:%S" else "hours"
    content = "x\ty\n" + lines("{x}\t{y}", zip(times, Y, strict=True))
    assert numbers(load(content, dates=f"{unit} since 1900-01-01", date_format=form))[0] == HOURS


@pytest.mark.parametrize("shown", ["h:mm:ss", "[h]:mm:ss"])
def test_elapsed_times_in_a_workbook(tmp_path, shown):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    for line, (hours, y) in enumerate(zip(HOURS, Y, strict=True), start=2):
        book.active.append([hours / 24, y])
        book.active.cell(line, 1).number_format = shown
    book.save(tmp_path / "book.xlsx")
    assert numbers(read(tmp_path / "book.xlsx", dates="hours since 1900-01-01"))[0] == HOURS


@pytest.mark.parametrize("form", ["%m.%Y", "%Y.%m", "%Y%m", "%d%m%y", "%Y-%j", "%b%y", "%Y/%m"])
def test_date_format_wins_over_the_look_of_a_number(load, form):
    days = [datetime.date(2020, month, 1) for month in range(5, 13)]
    content = "y,x\n" + lines("{y:.4f},{x:" + form + "}", zip(days, Y, strict=True))
    study = load(content, dates="days since 2020-05-01", date_format=form)
    assert numbers(study) == ([(day - days[0]).days for day in days], Y)


def test_a_date_format_that_fits_nothing_is_refused(load):
    with pytest.raises(occamflow.StudyError, match="date_format"):
        load(PLAIN, dates="years", date_format="%m.%Y")


def test_digits_and_dates_that_older_libraries_misread(load):
    small = load("x,y\n1,0.00000000000000019999\n2,0.1234567890123456789\n")
    assert numbers(small)[1] == [1.9999e-16, 0.1234567890123456789]
    content = "x,y\n2024-01-01T12:00+02:00,1\n2024-01-01T12:00,2\n"
    assert numbers(load(content, dates="hours since 2024-01-01"))[0] == [10, 12]
    days = (datetime.date(2024, 1, 1) - datetime.date(1700, 1, 1)).days
    assert numbers(load(content, dates="days since 1700-01-01"))[0][1] == days + 0.5


def test_the_result_says_what_was_read_and_python_warns(tmp_path):
    (tmp_path / "t.csv").write_text(f"Run 7\n{LABELLED}S9,9,\nTotal,45,40\n")
    study = {"data": tmp_path / "t.csv", "models": {"m": {"likelihood": "y ~ normal(x, 1)"}}}
    with pytest.warns(occamflow.DataWarning, match=r"missing value \(line 11\)") as caught:
        about = occamflow.compare(study).attrs
    assert [warning.filename for warning in caught] == [__file__]
    assert about["data_read"].startswith(
        "Read 8 rows of y, x from t.csv, with the header in line 2"
    )
    assert about["rows_used"] == 8
    assert json.loads(about["rows_left_out"]) == {
        cause: {"count": 1, "lines": [line]}
        for cause, line in {"title": 1, "gap": 11, "statistics": 12}.items()
    }
    (tmp_path / "t.csv").write_text(f"Run 7\n{LABELLED}\nMeasured by hand\n")
    with warnings.catch_warnings(action="error"):
        occamflow.load(study)


DESIGNS = [
    [1, 2, 3, 4, 5],
    [1, 2, 3, 6, 12, 24],
    [1, 2, 4, 8, 16, 32, 64],
    [0, 10, 20, 30, 40, 100],
    [-1, 1, -1, 1, 0],
    [1, 1, 2, 2, 3, 3],
    [0.25, 0.125, 0.375, 0.5, 0.625, 0.75, 0.875],
    list(range(1990, 2011)),
]


@pytest.mark.parametrize("x", DESIGNS, ids=str)
def test_honest_tables_are_not_refused_by_chance(load, random, x):
    x = np.array(x)
    for y in (
        x,
        np.full(len(x), 5),
        *random.poisson(3, (8, len(x))),
        *random.normal(2 * x, 0.3, (8, len(x))).round(1),
    ):
        content = "id,x,y\n" + lines("S1,{x},{y}", zip(x, y, strict=True))
        assert numbers(load(content)) == (x.tolist(), y.tolist())


@pytest.mark.parametrize("y", [[97, 99, 99, 95], [99.5, 99.9, 99.9, 99.6], [-99, -99, -80, 40]])
def test_nines_among_their_neighbours_are_data(load, y):
    assert numbers(load("x,y\n" + lines("{x},{y}", enumerate(y))))[1] == y


@pytest.mark.parametrize("code", [-99, -99.9, 99.99])
def test_one_code_far_from_the_rest_is_refused(load, code):
    y = [14.2, 11.5, 19.1, code, 16.3, 12.8, 15.5]
    with pytest.raises(occamflow.StudyError, match="row 5 could be a code"):
        load("x,y\n" + lines("{x},{y}", enumerate(y)))


def test_results_below_a_blank_line_are_not_taken_for_data(load):
    content = "id,x,y\n" + lines("S{x},{x},{y}", ROWS) + "\nslope,1.31,0.08\nintercept,20.1,0.6\n"
    with pytest.raises(occamflow.StudyError, match=r"skip_lines: \[11\.\.12\]"):
        load(content)
    assert numbers(load(content, skip_lines=["11..12"])) == (X, Y)
    assert numbers(load(content, keep_lines=[11]))[1] == [*Y, 0.08, 0.6]


def test_the_advice_on_a_mean_covers_the_statistics_below_it(load):
    below = f"Mittelwert,{np.mean(X):.3f},{np.mean(Y):.3f}\nStabw,2.45,4.74\n"
    with pytest.raises(occamflow.StudyError, match=r"skip_lines: \[10\.\.11\]"):
        load("id,x,y\n" + lines("S{x},{x},{y}", ROWS) + below)


LABELS = st.sampled_from(
    ["a", "S12", "#3", "% yield", "HD 1001", "é", "Max", "mean", '"', '5"', "1", "2.5", "-", "x"]
)
NOTES = ["", "Run 7, 2024", "# y against x", "Température 21.5", "Measured by hand", "-----"]


@settings(max_examples=300)
@given(
    seed=st.integers(0, 2**32),
    labels=st.lists(LABELS, min_size=5, max_size=12),
    order=st.permutations(["id", "x", "y"]),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", " .", "   .", "   ,"]),
    notes=st.tuples(*[st.sampled_from(NOTES)] * 2),
    summary=st.sampled_from([None, None, None, None, "Total", "Mean", "Summe", "Keskiarvo"]),
    place=st.sampled_from([0, 3, None, None]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_a_known_table_gives_its_numbers_or_a_refusal(
    tmp_path_factory, seed, labels, order, marks, notes, summary, place, encoding
):
    delimiter, decimal = marks[:-1], marks[-1]
    values = np.random.default_rng(seed).uniform(1, 500, (len(labels), 2)).round(2)
    # A last row that is labelled as a mean is one.
    rows = list(zip([*labels[:-2], "b", "c"], *values.T, strict=True))
    if summary:
        result = values.sum(0) if summary in ("Total", "Summe") else values.mean(0)
        rows.insert(len(rows) if place is None else place, (summary, *result))
    written = [
        {"id": label, "x": f"{x:.2f}".replace(".", decimal), "y": f"{y:.2f}".replace(".", decimal)}
        for label, x, y in rows
    ]
    body = [delimiter.join(row[name] for name in order) for row in written]
    content = "\n".join([notes[0], delimiter.join(order), *body, "", notes[1]]).encode(encoding)
    try:
        study = read(tmp_path_factory.getbasetemp() / "known.txt", content)
    except occamflow.StudyError as refusal:
        event("refused")
        has_marks = order[0] == "id" and any(label[0] in "#%" for label in labels)
        has_spaces = " " in delimiter and any(" " in label or '"' in label for label in labels)
        assert summary or has_marks or has_spaces or re.search(r"\d", notes[1])
        assert re.search(r"rows? \d+|no header names", str(refusal))
    else:
        assert numbers(study) == tuple(values.T.tolist())


def test_a_kind_of_gap_that_first_shows_deep_in_a_table_is_a_gap(load):
    rows = [f"{x},{'NA' if x == 900 else x % 7 + 0.5}" for x in range(2000)]
    with pytest.warns(occamflow.DataWarning, match=r"1 with a missing value \(line 902\)"):
        study = load("\n".join(["x,y", *rows]))
    assert study.data.columns["x"].tolist() == [x for x in range(2000) if x != 900]
