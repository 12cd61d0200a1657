"""The posterior of the basis coefficients, converted to functions that a user can apply.

Polynomials are fitted in Newton's form, which stays well conditioned. They are reported in two
forms: 'term' has Chebyshev polynomials over the range of the data, and 'power' has powers of x.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from occamflow.arrays import Array, Values, slices, take
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.likelihood.design import Design
from occamflow.evidence.likelihood.integrable import free_noise
from occamflow.evidence.likelihood.normal_statement import NormalStatement
from occamflow.model.basis import Block, Polynomial, distinct
from occamflow.model.expression import show
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program

_NUMBERS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Coefficients:
    """The posterior of some coefficients in one form, with their least-squares estimates."""

    labels: list[str]
    draws: Array  # (draws, functions)
    mean: Array
    covariance: Array
    least_squares: Array | None  # only where the basis is the whole model
    least_squares_covariance: Array | None


def plain_curve(model: Model) -> NormalStatement | None:
    """Return the model's one statement if no parameter shapes it, as in Gull's curve fitting."""
    if not ((observation := model.lone) and observation.block) or observation.block.has_subsets:
        return None
    if (design := Design(observation, ())).parameters:
        return None
    return NormalStatement(design, free_noise(model, observation))


def all_coefficients(
    model: Model, values: Values, curve: NormalStatement | None
) -> dict[str, Coefficients]:
    """Return the coefficients of the whole model in each form, given the posterior draws `values`.

    Those of several statements stand together, each labelled with its column. Those of terms with
    `prior=` come last. `curve` is the model's `plain_curve`.
    """
    by_column = {
        observation.column: coefficients_of(observation, values, curve)
        for observation in model.with_blocks
    }
    if not model.coefficients and (model.lone or not by_column):
        return next(iter(by_column.values()), {})
    results = {}
    for form in max(by_column.values(), key=len, default=["term"]):
        parts = {column: forms.get(form, forms["term"]) for column, forms in by_column.items()}
        labels = [
            label if model.lone else f"{column}: {label}"
            for column, part in parts.items()
            for label in part.labels
        ]
        labels = distinct([*labels, *model.coefficients.values()])
        draws = np.hstack([*(part.draws for part in parts.values()), *_with_priors(model, values)])
        results[form] = Coefficients(
            labels, draws, draws.mean(0), np.atleast_2d(np.cov(draws.T)), None, None
        )
    return results


def _with_priors(model: Model, values: Values) -> list[Array]:
    """Return the draws of the coefficients that are parameters, with zero where a term is out."""
    switches = model.selection.switch_of if model.selection else {}
    return [
        values[name] * values[switches[name]] if name in switches else values[name]
        for name in model.coefficients
    ]


def coefficients_of(
    observation: Observation, values: Values, curve: NormalStatement | None
) -> dict[str, Coefficients]:
    """Return one statement's coefficients under 'term', and under 'power' if it has polynomials."""
    block, internal = observation.block, values[observation.coefficients]
    assert block is not None
    has_polynomial = any(isinstance(term, Polynomial) for term in block.terms)
    results = {}
    for form in ("term", "power") if has_polynomial else ("term",):
        if observation.basis_parameters and has_polynomial:
            blocks = slices(
                len(internal), _NUMBERS_AT_ONCE // (observation.data.rows + block.size**2)
            )
            converted = np.concatenate(
                [
                    np.matvec(_conversion(observation, take(values, at), form), internal[at])
                    for at in blocks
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
    """Return the posterior mean and covariance, and then those of least squares.

    The first two are exact given the noise and the range, and averaged over the draws of those.
    """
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
    """Return the matrix from our coefficients to those of a form, as (points, theirs, ours).

    Each of Newton's polynomials is the one before times gain * (x - node). With x written as middle
    + half * u, `times_u` multiplies a series in the wanted form by u.
    """
    block = observation.block
    assert block is not None
    matrix = np.eye(block.size)[None].repeat(count_points(values), axis=0)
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
