"""Kepler's equation, which places a body on its elliptical orbit."""

import numpy as np

from occamflow.arrays import Array

_TURN = 2 * np.pi


def true_anomaly(mean_anomaly: Array, eccentricity: Array) -> Array:
    """Return the angle from periastron, from -pi to pi. It is NaN unless 0 <= eccentricity < 1."""
    e = np.where((eccentricity >= 0) & (eccentricity < 1), eccentricity, np.nan)
    mean = mean_anomaly - _TURN * np.rint(mean_anomaly / _TURN)
    eccentric = _eccentric_anomaly(np.abs(mean), e)
    return np.copysign(2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(0.5 * eccentric)), mean)


def by_mean_anomaly(anomaly: Array, _: Array, e: Array) -> Array:
    """Return the derivative of the true anomaly by the mean anomaly."""
    return (1 + e * np.cos(anomaly)) ** 2 / (1 - e**2) ** 1.5


def by_eccentricity(anomaly: Array, _: Array, e: Array) -> Array:
    """Return the derivative of the true anomaly by the eccentricity."""
    return np.sin(anomaly) * (2 + e * np.cos(anomaly)) / (1 - e**2)


def _eccentric_anomaly(mean: Array, e: Array) -> Array:
    """Solve E - e sin(E) = mean for E, for a mean anomaly from 0 to pi.

    Markley's (1995) method needs no iteration, so every element takes the same steps: the root of a
    cubic that approximates the equation, and then one correction of fifth order.
    """
    alpha = (3 * np.pi**2 + (1.6 * np.pi / (1 + e)) * (np.pi - mean)) / (np.pi**2 - 6)
    d = 3 * (1 - e) + alpha * e
    alpha_d, square = alpha * d, mean * mean
    q = (2 * (1 - e)) * alpha_d - square
    r = (3 * alpha_d * (d - (1 - e)) + square) * mean
    w = np.cbrt(r + np.sqrt(q * q * q + r * r)) ** 2
    guess = (2 * r * w / (w * (w + q) + q * q) + mean) / d

    # One tangent gives both the sine and the cosine, and is far quicker than either.
    tangent = np.tan(0.5 * guess)
    scale = (2 * e) / (1 + tangent * tangent)
    e_sin, e_cos = scale * tangent, scale - e
    miss, slope, second, third = mean + e_sin - guess, 1 - e_cos, 0.5 * e_sin, e_cos / 6
    step = miss / (slope + second * miss / slope)
    step = miss / (slope + step * (second + step * third))
    return guess + miss / (slope + step * (second + step * (third - step * second / 12)))
