"""The components of a mixture as a dataset: which rows belong to each, and each one's curve."""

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
    observation: Observation, draws: Values, places: PredictionPoints
) -> xr.Dataset:
    parts = [own.observation for own in components_of(observation)]
    probability = membership(observation, draws)
    distributions = [own.distribution.as_call() for own in parts]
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
    follows = np.array([bool(prediction.curve_columns(own)) for own in parts])
    if CURVE in places.views and follows.any():
        draws, rows = take(draws, slice(_DRAWS)), places.fitted_rows(len(probability))
        curves = [curves_at(own, draws, places) for own in parts]
        fitted = np.array(
            [curves_at(own, draws, PredictionPoints({}, rows)).mean(0) for own in parts]
        )
        nearest = np.where(follows, probability[rows], -1).argmax(1)
        variables |= {
            "is_curve": ("component", follows),
            "mean": (("component", "point"), [own.mean(0) for own in curves]),
            "sd": (("component", "point"), [own.std(0) for own in curves]),
            "quantiles": (("component", "level", "point"), [*map(prediction.quantiles, curves)]),
            "nearest_curve": ("fitted_row", fitted[nearest, np.arange(len(rows))]),
        }
        coordinates |= {"level": prediction.LEVELS, "fitted_row": rows}
    return described(variables, **coordinates)
