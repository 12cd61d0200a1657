"""A known table of eight rows, and ways to write it and read it back."""

import openpyxl
import pytest

import occamflow

X = [1, 2, 3, 4, 5, 6, 7, 8]
Y = [1.5, 2.25, 3.5, 4.75, 5.5, 6.25, 7.5, 8.75]
ROWS = [[x, y] for x, y in zip(X, Y, strict=True)]

ignore_losses = pytest.mark.filterwarnings("ignore::occamflow.DataWarning")


def lines(pattern, rows=ROWS):
    """A line for each row, such as 'S{x},{x},{y}'."""
    return "".join(pattern.format(x=x, y=y) + "\n" for x, y in rows)


PLAIN = "x,y\n" + lines("{x},{y}")
LABELLED = "id,x,y\n" + lines("S{x},{x},{y}")


def read(path, content=None, likelihood="y ~ normal(x, 1)", **keys):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    models = {"m": {"likelihood": likelihood}}
    return occamflow.load({"data": {"file": path, **keys}, "models": models})


def numbers(study):
    columns = {name.lower(): column.tolist() for name, column in study.data.columns.items()}
    return columns["x"], columns["y"]


def left_out(study):
    return {cause.name.lower(): sorted(own) for cause, own in reading(study).left_out.items()}


def workbook(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def reading(study):
    (only,) = study.readings.values()
    return only
