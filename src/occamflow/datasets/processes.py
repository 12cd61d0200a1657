"""Arranges the posteriors of a statement's Gaussian processes as a group of a fit."""

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Values
from occamflow.datasets.points import spread_over
from occamflow.evidence.posterior.processes import process_posteriors
from occamflow.model.expression import ZERO, Column, show
from occamflow.model.noise.terms import Process
from occamflow.model.observation import Observation
from occamflow.model.program import Data
from occamflow.store.variables import described

_BY_ROW, _BY_POINT = ("process", "row"), ("process", "point")


def process_groups(observation: Observation, draws: Values) -> dict[str, xr.Dataset]:
    """Return the group `processes`, or no group if the statement has no process.

    Values are on the scale on which the column is modelled.
    """
    processes, data = observation.processes, observation.data
    if not processes:
        return {}
    rows = spread_over(data.rows)
    residuals, posteriors = process_posteriors(observation, draws, rows)
    row_time, row_group, row_mean, time, group, mean, sd = map(
        np.array, zip(*posteriors, strict=True)
    )

    def labelled(codes: Array) -> Array:
        return np.array([_labels(*pair, data) for pair in zip(processes, codes, strict=True)])

    variables = {
        "formula": (
            "process",
            [show(process.as_formula()) for process in processes],
            "the gp term",
        ),
        "along": (
            "process",
            [show(process.time) for process in processes],
            "the formula of its time",
        ),
        "residual": ("row", residuals, "the data less the posterior mean of the curve"),
        "row_time": (_BY_ROW, row_time, "time of each row"),
        "row_group": (_BY_ROW, labelled(row_group), "group of each row; empty without by="),
        "row_mean": (_BY_ROW, row_mean, "posterior mean of the process at rows of the data"),
        "point_time": (_BY_POINT, time, "times at which the process is predicted"),
        "point_group": (_BY_POINT, labelled(group), "group of each point; empty without by="),
        "point_mean": (_BY_POINT, mean, "posterior mean of the process"),
        "point_sd": (_BY_POINT, sd, "posterior standard deviation of the process"),
    }
    return {"processes": described(variables, row=rows).assign_attrs(of=show(observation.value))}


def _labels(process: Process, codes: Array, data: Data) -> list[str]:
    """Return the labels of a process's groups from their codes. They are empty without `by=`."""
    if isinstance(process.group, Column) and process.group.name in data.levels:
        return data.levels[process.group.name][codes.astype(int)].tolist()
    return ["" if process.group == ZERO else f"{code:.15g}" for code in codes.tolist()]
