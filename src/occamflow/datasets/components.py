"""Computes which rows belong to each component of a mixture, and each component's curve."""

from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Values, take
from occamflow.datasets.bands import curves_at
from occamflow.datasets.points import CURVE, PredictionPoints
from occamflow.evidence.mixtures.membership import components_of, membership
from occamflow.evidence.posterior import prediction
from occamflow.model.expression import show
from occamflow.model.observation import Observation
from occamflow.store.variables import described

_DRAWS = 1000  # of each component's curve


def components_table(
    observation: Observation, draws: Values, points: PredictionPoints
) -> xr.Dataset:
    """Return the group `components` of a fit.

    It holds each row's probability of belonging to each component. If any component depends on a
    column, it also holds their bands, and at each row the curve to which that row most probably
    belongs.
    """
    parts = [component.observation for component in components_of(observation)]
    probability = membership(observation, draws)
    distributions = [part.distribution.as_call() for part in parts]
    # Those of events are truncated to the window, which the study does not write.
    texts = [
        show(distribution.arguments[0] if observation.has_random_rows else distribution)
        for distribution in distributions
    ]
    variables: dict[str, Any] = {
        "law": ("component", np.array(texts, dtype=str)),
        "membership": (("row", "component"), probability),
        "row_number": ("row", observation.data.number_of(np.arange(len(probability)))),
    }
    coordinates: dict[str, Any] = {"component": 1 + np.arange(len(parts))}
    # A background of outliers, or of extra zeros, follows no column and is no curve.
    is_curve = np.array([bool(prediction.curve_columns(part)) for part in parts])
    if CURVE in points.views and is_curve.any():
        draws, rows = take(draws, slice(_DRAWS)), points.fitted_rows(len(probability))
        curves = [curves_at(part, draws, points) for part in parts]
        fitted = np.array(
            [curves_at(part, draws, PredictionPoints({}, rows)).mean(0) for part in parts]
        )
        nearest = np.where(is_curve, probability[rows], -1).argmax(1)
        variables |= {
            "is_curve": ("component", is_curve),
            "mean": (("component", "point"), [curve.mean(0) for curve in curves]),
            "sd": (("component", "point"), [curve.std(0) for curve in curves]),
            "quantiles": (("component", "level", "point"), [*map(prediction.quantiles, curves)]),
            "nearest_curve": ("fitted_row", fitted[nearest, np.arange(len(rows))]),
        }
        coordinates |= {"level": prediction.LEVELS, "fitted_row": rows}
    return described(variables, **coordinates)
