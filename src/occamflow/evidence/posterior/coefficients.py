"""The coefficients of the basis functions, in terms that a user can apply."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from occamflow.arrays import Array, Values, slices, take
from occamflow.evidence.likelihood.design import Design
from occamflow.evidence.likelihood.integrable import free_noise
from occamflow.evidence.likelihood.normal_statement import NormalStatement
from occamflow.model.basis import Block, Polynomial, distinct
from occamflow.model.expression import show
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program


@dataclass(frozen=True)
class Coefficients:
    labels: list[str]
    draws: Array  # (draws, functions)
    mean: Array
    covariance: Array
    least_squares: Array | None  # only where the basis is the whole model
    least_squares_covariance: Array | None


def plain_curve(model: Model) -> NormalStatement | None:
    """The one statement, if it is a basis that no parameter shapes, as in Gull's curve fitting."""
    if not ((own := model.lone) and own.block) or own.block.has_subsets:
        return None
    if (design := Design(own, ())).parameters:
        return None
    return NormalStatement(design, free_noise(model, own))


def all_coefficients(
    model: Model, values: Values, curve: NormalStatement | None
) -> dict[str, Coefficients]:
    """As `coefficients_of`. Those of several statements stand together, each after its column.

    Those of terms with `prior=` come last.
    """
    found = {own.column: coefficients_of(own, values, curve) for own in model.with_blocks}
    if not model.coefficients and (model.lone or not found):
        return next(iter(found.values()), {})
    results = {}
    for form in max(found.values(), key=len, default=["term"]):
        parts = {column: own.get(form, own["term"]) for column, own in found.items()}
        labels = [
            f"{column}: " * (not model.lone) + label
            for column, own in parts.items()
            for label in own.labels
        ]
        labels = distinct([*labels, *model.coefficients.values()])
        draws = np.hstack([*(own.draws for own in parts.values()), *_with_priors(model, values)])
        results[form] = Coefficients(
            labels, draws, draws.mean(0), np.atleast_2d(np.cov(draws.T)), None, None
        )
    return results


def _with_priors(model: Model, values: Values) -> list[Array]:
    """The coefficients that are parameters, with zero where their term is out."""
    switches = model.selection.switch_of if model.selection else {}
    return [
        values[name] * values[switches[name]] if name in switches else values[name]
        for name in model.coefficients
    ]


def coefficients_of(
    observation: Observation, values: Values, curve: NormalStatement | None
) -> dict[str, Coefficients]:
    """Under 'term' with polynomials in Chebyshev's form, and under 'power' in powers of x."""
    block, internal = observation.block, values[observation.coefficients]
    assert block is not None
    has_polynomial = any(isinstance(term, Polynomial) for term in block.terms)
    results = {}
    for form in ("term", "power")[: 1 + has_polynomial]:
        if observation.basis_parameters and has_polynomial:
            blocks = slices(len(internal), 2**18 // (observation.data.rows + block.size**2))
            converted = np.concatenate(
                [
                    np.matvec(_conversion(observation, take(values, s), form), internal[s])
                    for s in blocks
                ]
            )
        else:
            matrix = _conversion(observation, {}, form)[0]
            converted = internal @ matrix.T
        moments: tuple[Array, Array, Array | None, Array | None]
        moments = (converted.mean(0), np.atleast_2d(np.cov(converted.T)), None, None)
        if curve:
            moments = _exact_moments(curve, values, matrix)
        results[form] = Coefficients(_labels(block, form), converted, *moments)
    return results


def _exact_moments(
    curve: NormalStatement, values: Values, matrix: Array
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
        variance = projection.outside[0, 0, 0] ** 2 / (curve.observation.data.rows - size)
    return (
        to_user @ means.mean(1) + shift,
        to_user @ spread @ to_user.T,
        to_user @ projection.basis_data(weights[:, :1])[:, 0] + shift,
        variance * to_user @ to_user.T,
    )


def _conversion(observation: Observation, values: Values, form: str) -> Array:
    """(points, user's functions, ours): Newton's polynomials multiplied out."""
    block = observation.block
    assert block is not None
    matrix = np.eye(block.size)[None].repeat(len(next(iter(values.values()), [0])), axis=0)
    for term, place, _ in block.spans():
        if not isinstance(term, Polynomial):
            continue
        arguments = Program(term.formulas, observation.data)(values)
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
