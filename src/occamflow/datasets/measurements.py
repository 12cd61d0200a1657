"""Draws new measurements at the rows of the data."""

import numpy as np

from occamflow.arrays import Array, Random, Values
from occamflow.evidence.posterior import prediction
from occamflow.model.observation import Observation


def measurements_at_rows(
    observation: Observation, draws: Values, rows: Array, random: Random
) -> Array:
    """Draw a new measurement at some rows of the data for each draw, on the modelled scale.

    The noise must be independent from row to row.
    """
    data = observation.data
    # A user's function may need all the rows.
    given = np.arange(data.rows) if data.couples_rows(*observation.formulas) else rows
    curves = prediction.curves_at_rows(observation, draws, given)
    values = prediction.with_noise(observation, draws, curves, data.at_rows(given), random)
    return values[:, np.searchsorted(given, rows)]
