"""The kernels of Gaussian processes, at unit amplitude."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array

# Decays stop at exp(-this). That is as good as zero, and spares the processor its slow underflow.
_DEEPEST = 80.0


class Kernel(NamedTuple):
    """The correlation between two times, as a function of their distance and of `arguments`.

    Some processes are the first component of a state that moves by a linear stochastic
    differential equation. The state is scaled so that its covariance is the identity, and
    `transition` gives the matrix that carries it over a step, with shape (states, states, ...).
    """

    arguments: tuple[str, ...]  # after the amplitude. All must be positive
    correlation: Callable[..., Array]
    states: int = 0
    transition: Callable[..., Array] | None = None
    envelope: str = ""  # if it has a period: a formula for how its swings die away with the lag


def _decay(exponent: Array) -> Array:
    return np.exp(-np.minimum(exponent, _DEEPEST))


def _matern12(lag: Array, length: Array) -> Array:
    return _decay(lag * (1 / length))


def _matern32(lag: Array, length: Array) -> Array:
    s = np.minimum(lag * (np.sqrt(3) / length), _DEEPEST)
    return (1 + s) * np.exp(-s)


def _matern52(lag: Array, length: Array) -> Array:
    s = np.minimum(lag * (np.sqrt(5) / length), _DEEPEST)
    return (1 + s + s * s / 3) * np.exp(-s)


def _squared_exponential(lag: Array, length: Array) -> Array:
    return _decay(lag * lag * (0.5 / length**2))


def _quasi_periodic(lag: Array, length: Array, period: Array, width: Array) -> Array:
    tangent = np.tan(lag * (np.pi / period)) ** 2  # far quicker than the sine
    return _decay(lag * lag * (0.5 / length**2) + tangent / (1 + tangent) * (0.5 / width**2))


def _oscillator(lag: Array, period: Array, quality: Array) -> Array:
    """Return the correlation of a damped harmonic oscillator that is driven by white noise."""
    cosine, sine = _damped_waves(lag, period, quality)
    return cosine + sine * (0.5 / quality)


def _damped_waves(lag: Array, period: Array, quality: Array) -> tuple[Array, Array]:
    """Return exp(-damping * angle) times cos(rate * angle), and times sin(rate * angle) / rate.

    Below a quality of 1/2 the rate is imaginary, and the waves are hyperbolic.
    """
    angle, damping = lag * (2 * np.pi / period), 0.5 / quality
    rate = np.sqrt(np.abs(1 - damping**2)) + 1e-50  # so that critical damping is the limit
    tangent = np.tan(angle * (0.5 * rate))
    envelope = _decay(angle * damping) / (1 + tangent * tangent)
    cosine, sine = envelope * (1 - tangent * tangent), envelope * tangent * (2 / rate)
    if np.any(is_overdamped := damping > 1):
        slow, gap = _decay(angle / (damping + rate)), -0.5 * np.expm1(angle * (-2 * rate))
        cosine = np.where(is_overdamped, slow * (1 - gap), cosine)
        sine = np.where(is_overdamped, slow * gap / rate, sine)
    return cosine, sine


def _oscillator_transition(step: Array, period: Array, quality: Array) -> Array:
    cosine, sine = _damped_waves(step, period, quality)
    damped = sine * (0.5 / quality)
    return np.array([[cosine + damped, sine], [-sine, cosine - damped]])


def _matern_transition(drift: Array, step: Array, length: Array) -> Array:
    """Return exp((drift - 1) * s) by its series, which ends because `drift` is nilpotent."""
    states = len(drift)
    s = np.minimum(step * (np.sqrt(2 * states - 1) / length), _DEEPEST)
    terms = [np.exp(-s)]
    if states == 1:
        return terms[0][None, None]
    for order in range(1, states):
        terms.append(terms[-1] * s / order)
    powers = np.stack([np.linalg.matrix_power(drift, order) for order in range(states)], axis=-1)
    return np.tensordot(powers, np.array(terms), 1)


def _matern(correlation: Callable[..., Array], drift: list[list[float]]) -> Kernel:
    return Kernel(
        ("length",), correlation, len(drift), partial(_matern_transition, np.array(drift))
    )


_A, _B = np.sqrt(1 / 3), np.sqrt(8 / 3)

KERNELS = {
    "matern12": _matern(_matern12, [[0]]),
    "matern32": _matern(_matern32, [[1, 1], [-1, -1]]),
    "matern52": _matern(_matern52, [[1, _A, 0], [-_A, 1, _B], [0, -_B, -2]]),
    "squared_exponential": Kernel(("length",), _squared_exponential),
    "quasi_periodic": Kernel(
        ("length", "period", "width"), _quasi_periodic, envelope="exp(-0.5 * (lag / length)**2)"
    ),
    "oscillator": Kernel(
        ("period", "quality"),
        _oscillator,
        2,
        _oscillator_transition,
        "exp(-pi * abs(lag) / period / quality)",
    ),
}
