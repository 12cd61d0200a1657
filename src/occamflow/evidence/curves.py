"""Gull's scan over orders under the default prior: one factorisation serves every order."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.evidence.edges import edge_warning
from occamflow.evidence.likelihood.gaussian import Gaussian, Scales
from occamflow.evidence.likelihood.projection import Projection
from occamflow.evidence.likelihood.structure import free_noise
from occamflow.evidence.panels import integrate
from occamflow.evidence.result import EXACT, Evidence
from occamflow.model.model import Model

_TOLERANCE = 1e-4  # on a cautious bound; the true error is nearer its square
_DEPTH = 22.0


def scan_key(model: Model) -> Hashable | None:
    """Equal for models whose bases nest. None if a model needs more than the scan offers."""
    block = model.block
    if block is None or block.range or block.size >= model.data.rows:
        return None
    if len(model.parameters) > 1 or (model.parameters and not free_noise(model, ())):
        return None
    noise_law = tuple(model.prior.laws[name] for name in model.parameters)
    last = block.terms[-1].stem if block.terms else None
    return model.law, noise_law, model.covariance, block.has_constant, block.terms[:-1], last


def scan(models: Sequence[Model]) -> list[Evidence]:
    """The evidences of models with equal keys, without their posterior draws."""
    sizes = np.array([model.block.size for model in models if model.block])
    largest = models[int(sizes.argmax())]
    likelihood = Gaussian(largest, ())
    design, first = likelihood.design, int(likelihood.block.has_level)
    is_independent = np.logical_and.accumulate(design.independent(design.fixed.triangles)[0])

    # The last column of the triangle holds what each further function explains.
    squares = design.fixed.triangles[0, :, -1] ** 2
    residual = squares[::-1].cumsum()[::-1][sizes]
    squares[:first] = 0
    explained = squares.cumsum()[sizes - 1]
    whole = likelihood.project(design.fixed)

    def projection(index: Array) -> Projection:
        outside, inside = (np.sqrt(part)[None, None, index] for part in (residual, explained))
        return replace(whole, outside=outside, inside=inside, directions=sizes[index] - first)

    noise = likelihood.scales(whole, {}).noise
    rows = largest.data.rows

    def integrand(model: Array, log_g: Array) -> Array:
        g = np.exp(log_g)
        scales = Scales(noise.repeat(g.size), g.reshape(1, -1))
        marginal = likelihood.marginal(projection(model.repeat(g.shape[1])), scales, {})[0]
        log_prior = 0.5 * (np.log(rows) - log_g - rows / g) - LOG_ROOT_TWO_PI
        return marginal.reshape(g.shape) + log_prior

    sigma = noise
    if integral := likelihood.noise_integral:
        sigma = np.sqrt(residual / np.maximum(rows - sizes - 1, 1))
        sigma = np.clip(sigma, integral.low, integral.high)
    edges = _edges(rows, sizes - first, explained / sigma**2)
    integrals = integrate(integrand, edges, _TOLERANCE, over_scores=False)

    at_best = Gaussian(largest, (), best_fit=True, design=design)
    scales = Scales(noise.repeat(len(sizes)), np.full((1, 1), np.inf))
    best = at_best.marginal(projection(np.arange(len(sizes))), scales, {})[0]
    warnings = _noise_warnings(likelihood, residual, rows - sizes)
    columns = (integrals.log_value.tolist(), integrals.error.tolist(), best.tolist(), warnings)
    return [
        Evidence(value, error, top, EXACT, warning) if is_kept else Evidence.dependent_functions()
        for is_kept, value, error, top, warning in zip(
            is_independent[sizes - 1], *columns, strict=True
        )
    ]


def _edges(rows: int, directions: Array, signal: Array) -> Array:
    """Panels in ln g around its peak, where the integrand is close to a gamma density."""
    shape = (directions + 1) / 2
    peak = np.log((rows + signal) / (2 * shape))
    above = _DEPTH / shape + np.sqrt(2 * _DEPTH / shape)
    below = np.log1p(above)
    lowest = np.minimum(np.log(rows / (2 * shape)), peak - below) - 4
    inner = (-below, -0.3 * below, 0.2 * below, 0.2 * below + 0.25 * above, above)
    return np.column_stack([lowest, *(peak + offset for offset in inner)])


def _noise_warnings(likelihood: Gaussian, residual: Array, freedom: Array) -> list[tuple[str, ...]]:
    name, integral = likelihood.noise_name, likelihood.noise_integral
    if name is None or integral is None:
        return [()] * len(residual)
    sigma, margin = np.sqrt(residual / freedom), np.exp(1.5 / np.sqrt(2 * freedom))
    sides = np.where(sigma / margin < integral.low, "lower", "")
    sides = np.where(sigma * margin > integral.high, "upper", sides)
    return [
        (edge_warning(likelihood.model, name, side),) if side else () for side in sides.tolist()
    ]
