"""The weight at level `parameter`, where the prior inside a model is tilted by exp S too."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from occamflow.arrays import Random, random_stream
from occamflow.entropy.divergence import Divergence
from occamflow.entropy.explicit import basis_coefficients, explicit
from occamflow.entropy.reference import Reference
from occamflow.entropy.result import CLOSED_FORM, Weight
from occamflow.entropy.tilted import Tilted, TiltedGaussian, plain_likelihood
from occamflow.evidence.engine import Task, evidence_of, numerics
from occamflow.evidence.likelihood.base import Draws, Likelihood
from occamflow.evidence.likelihood.integrable import linear_candidates
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.reductions import integrate, summed
from occamflow.evidence.result import Evidence, unreliability
from occamflow.inference.budget import Budget, Progress
from occamflow.inference.integral import EXACT, Integral
from occamflow.inference.ordering import Ordering
from occamflow.model.model import Model

_SIDE_ACCURACY = 0.1  # for the narrower and wider references


def parameter_weight(
    task: Task, references: Sequence[Reference], accuracy: float, progress: Progress
) -> Weight:
    """Compute ln E[exp S] against each reference, and the evidence under each tilted prior."""
    explicit_model = explicit(task.model)
    weights: list[tuple[float, float, str, tuple[str, ...]]] = []
    tilted: list[Evidence] = []
    for place, reference in enumerate(references):
        random = random_stream(task.seed, task.model.name, "tilted", str(place))
        goal = _SIDE_ACCURACY if place else min(accuracy / 2, task.accuracy)
        divergence = Divergence(explicit_model, [reference]).refine()
        spread = divergence(explicit_model.prior.spread(64, random_stream(0)))[:, 0]
        if reference.is_flat and np.ptp(spread) == 0:  # which tilts nothing
            weights.append((spread[0], divergence.error, CLOSED_FORM, ()))
            tilted.append(evidence_of(task, progress))
            continue
        _, weight = _integrate(divergence, False, goal, random, progress)
        method = CLOSED_FORM if weight.method == EXACT else weight.method
        error = np.hypot(weight.error, divergence.error)
        weights.append((weight.log_value, error, method, unreliability(weight.diagnostics)))
        if weight.log_value == -np.inf:
            tilted.append(Evidence.ruled_out(weight.method))
            continue
        problem, joint = _integrate(divergence, True, goal, random, progress)
        value, error = joint.log_value - weight.log_value, np.hypot(joint.error, weight.error)
        draw = partial(_draw, task, problem, joint) if value > -np.inf else None
        tilted.append(
            Evidence(value, float(error), np.nan, joint.method, (), draw, joint.diagnostics)
        )
    values, errors, methods, warnings = zip(*weights, strict=True)
    notes = [
        f"Under the entropic prior: {note}"
        for note in dict.fromkeys((*warnings[0], *unreliability(tilted[0].diagnostics)))
    ]
    return Weight(np.array(values), np.array(errors), methods[0], tuple(notes), tilted)


def _integrate(
    divergence: Divergence, with_data: bool, accuracy: float, random: Random, progress: Progress
) -> tuple[ModelProblem, Integral]:
    """Integrate exp S over the prior, alone or times the likelihood of the data."""
    model = divergence.model
    lone, reference = model.lone, divergence.statements[0].references[0]
    is_conjugate = lone and lone.is_gaussian and not lone.transform and reference.is_gaussian

    def likelihood(part: Model, only_normal: bool = False) -> Likelihood:
        if is_conjugate:
            return TiltedGaussian(part, divergence, with_data, linear_candidates(part, only_normal))
        return Tilted(part, divergence, with_data)

    exact = likelihood(model, only_normal=True)
    budget = Budget.usual(exact.cost, accuracy, Budget(np.inf, progress))
    return integrate(summed(exact, budget), accuracy, random, reduce=likelihood)


def _draw(task: Task, problem: ModelProblem, integral: Integral, count: int) -> Draws:
    """Draw from the tilted posterior, with ln L of the data alone at each draw."""
    random = random_stream(task.seed, task.model.name, "tilted posterior")
    with numerics():
        points = Ordering.of(problem).tidy(integral.draw(count, random))
        values = problem.complete(points, random).values
        logs = plain_likelihood(problem.model)(values | {"": np.zeros((count, 1))})
        bases = task.model.with_blocks
        return Draws(
            values
            | {
                observation.coefficients: basis_coefficients(observation, values)
                for observation in bases
            },
            logs,
        )
