"""The coefficients of the basis functions, in terms that a user can apply."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from occamflow.arrays import Array, Values, slices, take
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.model.basis import Block, Polynomial
from occamflow.model.expression import show
from occamflow.model.model import Model
from occamflow.model.program import Program


@dataclass(frozen=True)
class Coefficients:
    labels: list[str]
    draws: Array  # (draws, functions)
    mean: Array
    covariance: Array
    least_squares: Array | None  # only where the basis is the whole model
    least_squares_covariance: Array | None


def plain_curve(model: Model) -> Gaussian | None:
    """The likelihood, if no parameter shapes the mean, as in Gull's curve fitting."""
    likelihood = Gaussian(model, ()) if model.block else None
    return likelihood if likelihood and not likelihood.design.parameters else None


def coefficients_of(model: Model, draws: Draws, curve: Gaussian | None) -> dict[str, Coefficients]:
    """Under 'term' with polynomials in Chebyshev's form, and under 'power' in powers of x."""
    block, internal = model.block, draws.coefficients
    assert block is not None and internal is not None
    has_polynomial = any(isinstance(term, Polynomial) for term in block.terms)
    results = {}
    for form in ("term", "power")[: 1 + has_polynomial]:
        if model.basis_parameters and has_polynomial:
            blocks = slices(len(internal), 2**18 // (model.data.rows + block.size**2))
            converted = np.concatenate(
                [
                    np.matvec(_conversion(model, take(draws.values, s), form), internal[s])
                    for s in blocks
                ]
            )
        else:
            matrix = _conversion(model, {}, form)[0]
            converted = internal @ matrix.T
        moments: tuple[Array, Array, Array | None, Array | None]
        moments = (converted.mean(0), np.atleast_2d(np.cov(converted.T)), None, None)
        if curve:
            moments = _exact_moments(curve, draws.values, matrix)
        results[form] = Coefficients(_labels(block, form), converted, *moments)
    return results


def _exact_moments(
    curve: Gaussian, values: Values, matrix: Array
) -> tuple[Array, Array, Array, Array]:
    """The Gaussian moments given noise and range, averaged over draws of those two."""
    projection = curve.project(curve.design.fixed)
    scales = curve.scales(projection, values)
    weights = np.ones((1, len(scales.noise)))
    means, sds = projection.basis_posterior(weights, *scales)
    size = curve.block.size
    to_user = matrix @ projection.coefficients(np.eye(size)).T
    shift = matrix[:, 0] * projection.origin
    spread = np.atleast_2d(np.cov(means, bias=True)) + np.diag((sds**2).mean(1))
    variance = scales.noise[0] ** 2
    if np.ptp(scales.noise) > 0:
        variance = projection.outside[0, 0, 0] ** 2 / (curve.model.data.rows - size)
    return (
        to_user @ means.mean(1) + shift,
        to_user @ spread @ to_user.T,
        to_user @ projection.basis_data(weights[:, :1])[:, 0] + shift,
        variance * to_user @ to_user.T,
    )


def _conversion(model: Model, values: Values, form: str) -> Array:
    """(points, user's functions, ours): Newton's polynomials multiplied out."""
    block = model.block
    assert block is not None
    matrix = np.eye(block.size)[None].repeat(len(next(iter(values.values()), [0])), axis=0)
    for term, place, _ in block.spans():
        if not isinstance(term, Polynomial):
            continue
        arguments = Program(term.formulas, model.data)(values)
        x, size = np.atleast_2d(arguments[0]), term.size + 1
        middle, half, times_u = np.zeros((1, 1)), np.ones((1, 1)), np.eye(size, k=1)
        if form == "term":
            low, high = x.min(1, keepdims=True), x.max(1, keepdims=True)
            middle, half = (low + high) / 2, (high - low) / 2
            times_u = np.array(
                [np.pad(chebyshev.chebmulx(row), (0, size))[:size] for row in np.eye(size)]
            )
        series = np.eye(1, size)
        rows = [0, *range(place.start, place.stop)]
        for column, node, gain in zip(rows[1:], *term.anchors(arguments), strict=True):
            series = gain * ((middle - node) * series + half * (series @ times_u))
            matrix[:, rows, column] = series
    return matrix


def _labels(block: Block, form: str) -> list[str]:
    labels = block.labels()
    for term, place, _ in block.spans():
        if form == "power" and isinstance(term, Polynomial):
            x = show(term.formulas[0], inside=8)
            labels[place] = [
                x if power == 1 else f"{x}**{power}" for power in range(1, term.size + 1)
            ]
    return labels
