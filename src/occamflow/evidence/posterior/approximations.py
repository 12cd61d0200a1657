"""Gull's two approximations to the evidence of a curve, to set beside the exact value."""

from collections.abc import Callable

import numpy as np
from scipy import special

from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.normal_statement import NormalStatement
from occamflow.model.expression import Name, Number
from occamflow.model.model import Model

_STEP = 1e-3  # of finite differences, in the logarithms
_NEWTON_ROUNDS = 30


def approximations(model: Model, curve: NormalStatement) -> dict[str, float]:
    """Return ln Z by steepest descents, and by the closed form for good data, where defined.

    Both work in the logarithms of the noise and of the range. So these must be the only parameters,
    and the peak must lie inside their priors.
    """
    observation, block = curve.observation, curve.block
    noise, extent = observation.noise[0], block.range or Name(observation.precision)
    projection = curve.project(curve.design.fixed)
    rows, directions = model.rows, projection.directions
    names = [part.name for part in (noise, extent) if isinstance(part, Name)]
    names = [name for name in names if name in model.prior.names]
    if sorted(names) != sorted(model.prior.names) or not isinstance(noise, Name | Number):
        return {}
    has_unknown_range = isinstance(extent, Name)
    if curve.design.fixed.plain is not None or not names or (directions and not has_unknown_range):
        return {}

    # For good data the likelihood is one gamma density in the noise times one in the signal.
    residual = float(projection.outside[0, 0, 0] ** 2)
    total = residual + float((projection.inside**2).sum())
    freedom = rows - block.size
    closed = -rows * LOG_ROOT_TWO_PI - float(projection.log_noise[0])
    peak = {}
    if isinstance(noise, Name):
        sigma = peak[noise.name] = np.sqrt(residual / freedom)
        closed += _log_gamma_integral(residual, freedom)
    else:
        sigma = noise.value
        closed -= freedom * np.log(sigma) + residual / (2 * sigma**2)
    if block.has_level:
        closed -= 0.5 * np.log(projection.level_variance[0] + sigma**2)
    if directions and isinstance(extent, Name):
        closed += _log_gamma_integral(total, directions)
        is_gulls_prior = block.range is not None
        peak[extent.name] = np.sqrt(
            total / rows if is_gulls_prior else rows * directions * sigma**2 / total
        )
    start = np.log([peak[name] for name in names])

    given_noise = Gaussian(model, (), designs=[curve.design], integrate_noise=False)

    def values_at(logs: Array) -> dict[str, Array]:
        return dict(zip(names, np.exp(logs).T[..., None], strict=True))

    def log_prior(logs: Array) -> Array:
        values = values_at(logs)
        densities = sum(model.prior[name].log_density(values[name], values) for name in names)
        return np.reshape(densities, -1) + logs.sum(1)

    def log_integrand(logs: Array) -> Array:
        return given_noise(values_at(logs)) + log_prior(logs)

    estimates = {
        "steepest_descents": _steepest_descents(log_integrand, start),
        "closed_form": closed + log_prior(start[None])[0],
    }
    return {name: float(value) for name, value in estimates.items() if np.isfinite(value)}


def _log_gamma_integral(squares: float, freedom: int) -> float:
    """Return ln of the integral of s**-freedom * exp(-squares / (2 * s**2)) over ln s."""
    return float(special.gammaln(freedom / 2) - np.log(2) - freedom / 2 * np.log(squares / 2))


def _steepest_descents(log_integrand: Callable[[Array], Array], start: Array) -> float:
    """Return the Laplace approximation to the log integral, or NaN if Newton's method fails."""
    size = len(start)
    unit = _STEP * np.eye(size)
    corners = np.array([a * unit[:, None] + b * unit for a in (1, -1) for b in (1, -1)])
    point = start
    for _ in range(_NEWTON_ROUNDS):
        logs = log_integrand(point + corners.reshape(-1, size))
        both_up, up_down, down_up, both_down = logs.reshape(4, size, size)
        curvature = (up_down + down_up - both_up - both_down) / (2 * _STEP) ** 2
        if not np.isfinite(curvature).all() or np.linalg.eigvalsh(curvature)[0] <= 0:
            break
        step = np.linalg.solve(curvature, np.diagonal(both_up - both_down) / (4 * _STEP))
        point = point + np.clip(step, -1, 1)
        if np.abs(step).max() < 1e-6:
            height = log_integrand(point[None])[0]
            return float(height + size * LOG_ROOT_TWO_PI - 0.5 * np.linalg.slogdet(curvature)[1])
    return np.nan
