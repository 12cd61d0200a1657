"""A Gaussian variational fit, for when the mass lies far from the mode, as in many dimensions."""

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.inference import settings
from occamflow.inference.problem import Problem

_CLOSE_FIT = 0.5  # a sd of the log weights at which about 80% of the draws are effective


def variational_gaussian(
    problem: Problem, centre: Array, root: Array, random: Random
) -> tuple[Array, Array]:
    """Move a Gaussian nearer to the posterior, and return its new centre and covariance root.

    Each round is a Newton step with the gradient and the curvature averaged over the Gaussian, and
    is kept if it raises the evidence lower bound. Gradients say far more than weights do, so a few
    antithetic draws are enough. They also cost far more, so none are taken once the fit is close.
    """
    draws = settings.BLACK_BOX_VARIATIONAL if problem.is_black_box else settings.VARIATIONAL_DRAWS
    shocks = random.standard_normal((draws // 2, problem.dimensions))
    shocks = np.concatenate([shocks, -shocks])
    best = (-np.inf, centre, root)
    for rounds_left in reversed(range(settings.VARIATIONAL_ROUNDS)):
        points = centre + shocks @ root.T
        log_weights = problem.log_posterior(points) + 0.5 * np.vecdot(shocks, shocks)
        elbo = log_weights.mean() + np.linalg.slogdet(root)[1]
        if not elbo > best[0]:
            break
        best = (elbo, centre, root)
        if not rounds_left or log_weights.std() < _CLOSE_FIT:
            break
        spacings = np.broadcast_to(3e-3 / np.linalg.norm(np.linalg.inv(root), axis=0), points.shape)
        _, gradients, curvatures = problem.expansion(points, spacings)
        values, vectors = np.linalg.eigh(curvatures.mean(0))
        root = vectors / np.sqrt(1 + np.maximum(values, 0))
        centre = centre + root @ (root.T @ (gradients.mean(0) - centre))
    return best[1:]
