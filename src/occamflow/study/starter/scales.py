"""Priors on the scale of the data, in round numbers that a reader can replace."""

import math

import numpy as np

from occamflow.arrays import Array


def rounded(size: float) -> float:
    """Return the nearest of 1, 2 and 5 times a power of ten."""
    power = math.floor(math.log10(size))
    choices = (float(f"{digit}e{power}") for digit in (1, 2, 5, 10))
    return min(choices, key=lambda choice: abs(math.log(choice / size)))


def text(number: float) -> str:
    """Write a number in full, with an exponent only if that is shorter."""
    return min(f"{number:z.15g}", np.format_float_scientific(number, trim="-"), key=len)


def near(centre: float, width: float) -> str:
    """Write the centre without the digits that are small beside the width."""
    return text(round(float(centre), 1 - math.floor(math.log10(width))))


def spread(values: Array) -> float:
    """Return the standard deviation, or some positive size if all the values are equal."""
    return float(np.std(values - values[0]) or abs(values[0]) or 1)


def extent(values: Array) -> float:
    """Return the range, or some positive size if all the values are equal."""
    return float(np.ptp(values) or spread(values))


def step(values: Array, quantile: float = 0.5) -> float:
    """Return a quantile of the distances between neighbouring values."""
    return float(np.quantile(np.diff(np.unique(values)), quantile))


def normal(centre: float, width: float) -> str:
    return f"normal({near(centre, width)}, {text(rounded(width))})"


def loguniform(low: float, high: float) -> str:
    return f"loguniform({text(rounded(low))}, {text(rounded(high))})"


def offset(name: str, centre: float, width: float) -> str:
    """Return the formula of a column less a round number near this centre."""
    shift = near(centre, width)
    return name if shift == "0" else f"({name} - {shift})".replace("- -", "+ ")
