"""Level `parameter`: the prior inside a model is tilted by exp S too."""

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
from occamflow.evidence.integral import Integral
from occamflow.evidence.labels import Labels
from occamflow.evidence.likelihood.base import Draws, Likelihood
from occamflow.evidence.likelihood.structure import linear_candidates
from occamflow.evidence.methods import exactly, target_of
from occamflow.evidence.quadrature import by_quadrature
from occamflow.evidence.result import EXACT, Evidence
from occamflow.evidence.sampling.importance import by_sampling
from occamflow.evidence.sampling.reduction import search_reduced, with_a_dimension
from occamflow.evidence.sampling.search import find_modes
from occamflow.evidence.target import Progress, Target
from occamflow.model.model import Model

_SIDE_ACCURACY = 0.1  # for the narrower and wider references


def parameter_weight(
    task: Task, references: Sequence[Reference], accuracy: float, progress: Progress
) -> Weight:
    """ln E[exp S] against each reference, with the evidence of the prior that it tilts."""
    full = explicit(task.model)
    weights: list[tuple[float, float, str, tuple[str, ...]]] = []
    tilted: list[Evidence] = []
    for place, reference in enumerate(references):
        random = random_stream(task.seed, task.model.name, "tilted", str(place))
        goal = _SIDE_ACCURACY if place else min(accuracy / 2, task.accuracy)
        divergence = Divergence(full, [reference]).refine()
        spread = divergence(full.prior.spread(64, random_stream(0)))[:, 0]
        if reference.family is None and np.ptp(spread) == 0:  # which tilts nothing
            weights.append((spread[0], divergence.error, CLOSED_FORM, ()))
            tilted.append(evidence_of(task, progress))
            continue
        _, weight = _integrate(divergence, False, goal, random, progress)
        method = CLOSED_FORM if weight.method == EXACT else weight.method
        weights.append(
            (weight.log_value, np.hypot(weight.error, divergence.error), method, weight.warnings)
        )
        if weight.log_value == -np.inf:
            tilted.append(Evidence.ruled_out(weight.method))
            continue
        target, joint = _integrate(divergence, True, goal, random, progress)
        value, error = joint.log_value - weight.log_value, np.hypot(joint.error, weight.error)
        draw = partial(_draw, task, target, joint) if value > -np.inf else None
        tilted.append(Evidence(value, float(error), np.nan, joint.method, joint.warnings, draw))
    values, errors, methods, warnings = zip(*weights, strict=True)
    notes = [
        f"Under the entropic prior: {note}"
        for note in dict.fromkeys((*warnings[0], *tilted[0].warnings))
        if "widened" in note
    ]
    return Weight(np.array(values), np.array(errors), methods[0], tuple(notes), tilted)


def _integrate(
    divergence: Divergence, with_data: bool, accuracy: float, random: Random, progress: Progress
) -> tuple[Target, Integral]:
    """By the engine's own order of methods: exact, else quadrature, else sampling."""
    model = divergence.model
    is_conjugate = model.is_gaussian and divergence.references[0].is_gaussian

    def likelihood(own: Model, linear: Sequence[str]) -> Likelihood:
        if is_conjugate:
            return TiltedGaussian(own, divergence, with_data, linear)
        return Tilted(own, divergence, with_data)

    target = target_of(likelihood(model, linear_candidates(model, only_normal=True)), progress)
    if target.dimensions == 0:
        return target, exactly(target)
    if integral := by_quadrature(target, accuracy):
        return target, integral
    linear, searched = linear_candidates(model), None
    if is_conjugate and not set(linear).isdisjoint(target.names):
        searched = search_reduced(
            target, likelihood(with_a_dimension(model, linear, target), linear), random
        )
    target, findings = searched or (target, find_modes(target, random))
    return target, by_sampling(target, findings, accuracy, random)


def _draw(task: Task, target: Target, integral: Integral, count: int) -> Draws:
    random = random_stream(task.seed, task.model.name, "tilted posterior")
    with numerics():
        values = target.complete(
            Labels.of(target).tidy(integral.draw(count, random)), random
        ).values
        logs = plain_likelihood(target.model)(values | {"": np.zeros((count, 1))})
        return Draws(values, basis_coefficients(task.model, values), logs)
