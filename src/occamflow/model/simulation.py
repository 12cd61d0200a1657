"""Data sets simulated from a model: before the data from its prior, or after from a posterior."""

from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.model.model import Model
from occamflow.model.program import Program

_CELLS = 2**18  # (draw, row, function) at a time


def prior_values(model: Model, count: int, random: Random) -> dict[str, Array]:
    """Independent draws of the parameters, less the few at which the likelihood is undefined."""
    names = sorted(model.prior.names)
    values = model.prior.values({name: random.standard_normal((count, 1)) for name in names})
    while names and (redrawn := np.flatnonzero(~is_defined(model, values, count))).size:
        fresh = model.prior.values(
            {name: random.standard_normal((len(redrawn), 1)) for name in names}
        )
        for name in names:
            values[name][redrawn] = fresh[name]
    return values


def is_defined(model: Model, values: Values, count: int) -> Array:
    law = model.law
    formulas = [law.formula(law.distribution.requires), *law.arguments]
    program = Program([*formulas, *(model.block.formulas if model.block else ())], model.data)
    found = np.ones(count, dtype=bool)
    for some in slices(count, _CELLS // _cells(model)):
        is_allowed, *arguments = program(take(values, some))
        for test in (is_allowed > 0, *(argument == argument for argument in arguments)):
            found[some] &= np.atleast_2d(test.all(0) if test.ndim == 3 else test).all(1)
    return found


def replicates(
    model: Model, values: Values, count: int, random: Random, coefficients: Array | None = None
) -> Array:
    """One data set for each of `count` draws of the parameters: (count, rows).

    `coefficients` are posterior draws for any basis. Without them, those are drawn from their
    prior, which must then be the paper's.
    """
    law, block, rows = model.law, model.block, model.data.rows
    program = Program(law.arguments, model.data)
    sets = np.empty((count, rows))
    for some in slices(count, _CELLS // _cells(model)):
        own = take(values, some)
        scores = random.standard_normal((some.stop - some.start, rows))
        if model.covariance:
            scores = scores @ model.covariance.root.T
        sets[some] = law.distribution.from_score(scores, program(own))
        if block and coefficients is not None:
            sets[some] += np.vecmat(coefficients[some], basis_functions(model, own))
        elif block:
            assert block.range is not None
            sd = Program([block.range], model.data)(own)[0] * np.sqrt(rows / block.size)
            weights = sd * random.standard_normal((len(scores), block.size))
            sets[some] += np.vecmat(weights, basis_directions(model, own)[0])
    return sets


def basis_functions(model: Model, values: Values) -> Array:
    """(draws or 1, functions, rows)"""
    block = model.block
    assert block is not None
    arguments = Program(block.formulas, model.data)(values)
    count = len(values[model.basis_parameters[0]]) if model.basis_parameters else 1
    functions = np.empty((block.size, count, model.data.rows))
    block.fill(functions, arguments, block.anchors(arguments))
    return functions.transpose(1, 0, 2)


def basis_directions(model: Model, values: Values) -> tuple[Array, Array]:
    """Orthonormal curves that span the functions, and the triangle that leads back to those."""
    directions, triangles = np.linalg.qr(basis_functions(model, values).mT)
    # Signs are fixed, so that the curves move smoothly with any parameters.
    signs = np.where(np.einsum("pii->pi", triangles) < 0, -1.0, 1.0)[..., None]
    return signs * directions.mT, signs * triangles


def with_observed(model: Model, y: Array) -> Model:
    """The same model, with its priors as they are, on other values of the observed column."""
    return replace(
        model, data=replace(model.data, columns={**model.data.columns, model.observed: y})
    )


def _cells(model: Model) -> int:
    return max(model.data.rows, 1) * (
        model.block.size if model.block and model.basis_parameters else 1
    )
