"""Computes a curve along one of its columns with the others held, for a partial residual plot."""

import numpy as np
import xarray as xr

from occamflow.arrays import Values, take
from occamflow.datasets.bands import band
from occamflow.datasets.points import MOST_COLOURED, OTHER, PredictionPoints, grids_by_group
from occamflow.evidence.posterior.prediction import can_extend
from occamflow.model.observation import Observation

_DRAWS = 1000


def partial_band(
    observation: Observation, draws: Values, points: PredictionPoints
) -> xr.Dataset | None:
    """Return the band along the study's `plot.x`, with each other column at its group's median.

    Return None unless the curves follow several columns, and the noise is normal. Only then do
    residuals still make sense when they are added to another curve than their own.
    """
    data, axis, groups = observation.data, points.axis, points.groups
    if OTHER not in points.roles.values() or axis is None or axis not in data.columns:
        return None
    if not (observation.is_gaussian and can_extend(observation)) or observation.processes:
        return None
    if groups and len(groups.names) > MOST_COLOURED:
        return None
    of_rows = groups.of_rows if groups else np.zeros(data.rows, int)
    shown, first_rows = np.unique(of_rows, return_index=True)
    grids = grids_by_group(data.columns[axis], of_rows, shown, points.is_logarithmic)
    columns = {}
    for name in points.columns:
        # An actual value of the column, so that a label written as a number stays exact.
        by_group = (data.columns[name][of_rows == group] for group in shown)
        medians = [np.quantile(values, 0.5, method="lower") for values in by_group]
        columns[name] = np.repeat(medians, grids.shape[1])
    columns[axis] = grids.ravel()
    on_grid = points._replace(columns=columns, rows=None, like=first_rows.repeat(grids.shape[1]))
    return band(observation, take(draws, slice(_DRAWS)), on_grid)
