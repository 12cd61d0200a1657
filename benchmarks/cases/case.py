"""What a case of the feature benchmark is, and the pieces from which the cases are written."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    """A study that can be made at any size, and the two sizes at which it is timed.

    `make(size, folder)` writes any files into the folder, and returns the study as a dict.
    `unit` says what the size counts.
    """

    make: Callable[[int, Path], dict]
    unit: str
    small: int
    large: int


def tenfold(make, unit, small):
    """Return the case whose large size is ten times its small one."""
    return Case(make, unit, small, 10 * small)


def simulated(rows, y, **columns):
    """Return the `data` of a study in which `x` runs from 0 to 10 and `y` is drawn last."""
    return {"simulate": {"rows": rows, "x": "linspace(0, 10)", **columns, "y": y}}


def write_csv(path, **columns):
    """Write the columns as a table, and return the file's name."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
    return path.name


def labels(prefix, numbers):
    """Return a text label for each number, such as `site7`."""
    return [f"{prefix}{number}" for number in numbers]


def grouped_rows(groups, rows_each):
    """Return each row's group and its place within that group, both counted from 0."""
    return np.divmod(np.arange(groups * rows_each), rows_each)


def models(**likelihoods):
    """Return the `models` of a study, for models that are nothing but a likelihood."""
    return {name: {"likelihood": likelihood} for name, likelihood in likelihoods.items()}
