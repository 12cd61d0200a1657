"""Moving a Gaussian from a mode to the mass, which in many dimensions lies well away from it."""

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.inference import settings
from occamflow.inference.problem import Problem


def relaxed(problem: Problem, centre: Array, root: Array, random: Random) -> tuple[Array, Array]:
    """The centre and the root of a Gaussian nearer to the posterior than this one.

    Each round is a Newton step with the gradient and the curvature averaged over the Gaussian, as
    in variational inference. Gradients say far more than weights do, so a few draws are enough.
    """
    shocks = random.standard_normal((settings.RELAXING_DRAWS // 2, problem.dimensions))
    shocks = np.concatenate([shocks, -shocks])
    best = (-np.inf, centre, root)
    for _ in range(settings.RELAXING_ROUNDS):
        points = centre + shocks @ root.T
        spacings = np.broadcast_to(3e-3 / np.linalg.norm(np.linalg.inv(root), axis=0), points.shape)
        logs, gradients, curvatures = problem.expansion(points, spacings)
        bound = np.mean(logs - 0.5 * np.vecdot(points, points)) + np.linalg.slogdet(root)[1]
        if not bound > best[0]:
            break
        best = (bound, centre, root)
        values, vectors = np.linalg.eigh(curvatures.mean(0))
        root = vectors / np.sqrt(1 + np.maximum(values, 0))
        centre = centre + root @ (root.T @ (gradients.mean(0) - centre))
    return best[1:]
