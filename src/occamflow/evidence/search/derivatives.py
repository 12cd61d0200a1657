"""The gradient and Fisher information of a model's likelihood, with respect to the scores."""

from collections.abc import Callable, Sequence

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.evidence.likelihood.base import Likelihood
from occamflow.inference.expansion import Expansion

_SCORE_STEP = 1e-5  # for the derivatives of the parameters by their scores


def from_the_formula(
    likelihood: Likelihood,
    names: Sequence[str],
    values_at: Callable[[Array], Values],
    points: Array,
) -> Expansion:
    """Expand ln L by the formula's own derivatives, carried to the scores by the chain rule.

    `values_at` turns points into parameters. Its Jacobian is taken by finite differences.
    """
    prior, size = likelihood.model.prior, len(names)
    # Where no prior depends on another parameter, all the scores can be moved at once.
    steps = np.eye(size) if prior.parents else np.ones((1, size))
    moved = points[:, None] + _SCORE_STEP * np.vstack([np.zeros(size), steps])
    values = values_at(moved.reshape(-1, size))
    table = np.hstack([values[name] for name in names]).reshape(moved.shape)
    jacobians = (table[:, 1:] - table[:, :1]) / _SCORE_STEP
    jacobians = jacobians if prior.parents else jacobians * np.eye(size)
    jacobians[..., [prior[name].family.is_discrete for name in names]] = 0
    here = dict(zip(names, table[:, 0].T[..., None], strict=True))
    logs, gradient, information = likelihood.expansion(here, names)
    information = jacobians @ information @ jacobians.mT
    return Expansion(logs, np.matvec(jacobians, gradient), information).finite()


def information_by_differences(
    likelihood: Likelihood, arguments: Sequence[Array], spacings: Array
) -> Array:
    """Return the Fisher information, (points, dimensions, dimensions), by central differences.

    `arguments` are those of the data's distribution, on a `stencil` with these spacings.
    """
    count, size = spacings.shape
    centres, steps = [], []
    for argument in arguments:
        if argument.ndim == 2 and len(argument) > 1:
            grouped = argument.reshape(count, 2 * size + 1, -1)
            centres.append(grouped[:, :1])
            steps.append(grouped[:, 1 : size + 1] - grouped[:, size + 1 :])
        else:
            centres.append(argument)
            steps.append(np.zeros((1, 1, 1)))
    information = np.zeros((count, size, size))
    for step in likelihood.fisher_steps(centres, steps):
        information += step @ step.mT
    return information / (4 * spacings[:, None] * spacings[..., None])
