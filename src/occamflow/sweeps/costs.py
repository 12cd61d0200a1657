"""Rough running times of a sweep's points, which size its batches. No result depends on them."""

from occamflow import limits, solve
from occamflow.arrays import Array
from occamflow.evidence.engine import AUTOMATIC
from occamflow.model.model import Model
from occamflow.model.ode.binding import system_of
from occamflow.study.study import Study
from occamflow.sweeps.scans import is_scan

# For one evidence on few rows, by the number of parameters. Beyond these it is sampled.
_SECONDS = (1e-3, 4e-3, 2e-2)
_SAMPLING_SECONDS = 1.5e-2  # for each parameter

# How many times slower an evidence is with each of these.
_SECOND_OPINION = 300  # another package's sampler
_USER_CODE = 8  # its cost is unknown, and batches that are too small do less harm
_EQUATIONS = 15
WITH_REFERENCE = 10

CALL_SECONDS = 1e-3  # for one call of `ScanSolver`, however many data sets it takes
DRAWING_SECONDS = 0.02  # to draw from one posterior


def seconds_alone(study: Study, rows: Array) -> Array:
    """Estimate the time to bind and solve one point by itself, for each number of rows."""
    fixed, per_row = 2e-3, 0.0
    for name, model in study.models.items():
        if is_scan(study, name):
            fixed, per_row = fixed + 3e-4, per_row + 1e-8
        else:
            seconds = _evidence_seconds(model)
            seconds *= 1 if solve.task_of(study, name).method == AUTOMATIC else _SECOND_OPINION
            fixed, per_row = fixed + seconds, per_row + seconds / 500
    return fixed + per_row * rows


def seconds_together(study: Study, rows: Array, shares_design: bool) -> Array:
    """Estimate the time for one of many points that `ScanSolver` solves at once."""
    fixed = 1.5e-5 if shares_design else 4e-5 + 4e-7 * rows
    return fixed + len(study.models) * (8e-7 + 2e-9 * rows) + 3e-8 * rows


def _evidence_seconds(model: Model) -> float:
    """Estimate the time for one evidence of this model on few rows."""
    count = len(model.prior.axes(model.prior.names))
    seconds = (
        _SECONDS[count]
        if count < len(_SECONDS)
        else _SAMPLING_SECONDS * min(count, limits.PARAMETERS)
    )
    calls_users = any(
        observation.data.couples_rows(*observation.formulas) for observation in model.observations
    )
    return seconds * (_USER_CODE if calls_users else 1) * (_EQUATIONS if system_of(model) else 1)
