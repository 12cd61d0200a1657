"""Compute the evidences of a study's models, each by the best route that its structure allows.

The first of these that applies is taken:

1. A curve of fixed basis functions under the default prior has an exact evidence (`curves`).
2. Statements with no parameter in common are solved apart, and their evidences multiplied.
3. A model with `subsets` is averaged over them (`subsets.routes`).
4. A log likelihood in the user's code is integrated by calling it (`user_likelihood`).
5. Parameters indexed by a few groups become plain ones (`structure.written_out`).
6. Any other model is split into independent parts, if it has any. Each is reduced and integrated
   (`reductions`), and its posterior is then checked against the edges of its prior.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Values, random_stream
from occamflow.evidence.curves import scan, scan_key
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.likelihood.design import Design
from occamflow.evidence.likelihood.pointwise import pointwise
from occamflow.evidence.numerics import numerics
from occamflow.evidence.ode_tolerance import with_checked_solver
from occamflow.evidence.posterior.best_fit import best_fit
from occamflow.evidence.posterior.edges import edge_warnings, rounding_faults, undefined_warnings
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.reductions import (
    AUTOMATIC,
    exact_problem,
    integrate,
    smallest_exact_problem,
)
from occamflow.evidence.result import Evidence
from occamflow.evidence.structure.independence import independent_parts, independent_statements
from occamflow.evidence.structure.phases import CentredPhases
from occamflow.evidence.structure.written_out import WrittenOut
from occamflow.evidence.subsets.routes import averaged_evidence
from occamflow.evidence.user_likelihood import user_likelihood_evidence
from occamflow.inference import settings
from occamflow.inference.budget import Budget, Progress
from occamflow.inference.integral import EXACT, Integral
from occamflow.inference.ordering import Ordering
from occamflow.model.model import Model

__all__ = [
    "AUTOMATIC",
    "Meter",
    "Task",
    "evidence_of",
    "evidence_within",
    "evidences",
    "is_surely_possible",
    "numerics",
]

_TRIAL_DRAWS = 16  # from the prior, for quick checks of whether a model is possible

# Opens a display of progress for the named model.
Meter = Callable[[str], AbstractContextManager[Progress]]


@dataclass(frozen=True)
class Task:
    """A request for one model's evidence. `accuracy` is the standard error wanted in ln Z."""

    model: Model
    seed: int = 0
    accuracy: float = 0.01
    method: str = AUTOMATIC


def evidences(tasks: Sequence[Task], meter: Meter) -> list[Evidence]:
    """Return the evidence for each task, in order.

    Curves whose bases nest are solved together. Even so, no result depends on which other tasks
    there are, beyond rounding.
    """
    results: dict[int, Evidence] = {}
    scans: dict[Hashable, list[int]] = defaultdict(list)
    with numerics():
        for index, task in enumerate(tasks):
            if task.method == AUTOMATIC and (key := scan_key(task.model)):
                scans[key].append(index)
            else:
                with meter(task.model.name) as progress:
                    results[index] = evidence_within(task, Budget(np.inf, progress))
        for members in scans.values():
            results |= zip(members, _scanned([tasks[index] for index in members]), strict=True)
    return [results[index] for index in range(len(tasks))]


def evidence_of(task: Task, progress: Progress) -> Evidence:
    """Return one evidence, as part of some larger work that shows its own progress."""
    return evidences([task], lambda _: nullcontext(progress))[0]


def evidence_within(task: Task, outer: Budget) -> Evidence:
    """Return one evidence, within its usual budget and within what is left of `outer`."""
    return with_checked_solver(
        task.model, task.accuracy, lambda model: _by_best_route(replace(task, model=model), outer)
    )


def _by_best_route(task: Task, outer: Budget) -> Evidence:
    """Take the first route that applies, in the order that the module's docstring lists."""
    model = task.model
    if task.method == AUTOMATIC and scan_key(model):
        return _scanned([task])[0]
    if excluded := _exclusion(model):
        return excluded
    if task.method == AUTOMATIC and len(apart := independent_statements(model)) > 1:
        accuracy = task.accuracy / np.sqrt(len(apart))
        tasks = (replace(task, model=part, accuracy=accuracy) for part in apart)
        return Evidence.product([_by_best_route(part, outer) for part in tasks])
    if model.selection:

        def of_member(member: Model, accuracy: float, budget: Budget) -> Evidence:
            return _by_best_route(replace(task, model=member, accuracy=accuracy), budget)

        averaged = averaged_evidence(model, task.seed, task.accuracy, task.method, outer, of_member)
        return averaged.with_cautions(task.accuracy, task.method == AUTOMATIC)
    if model.calls_user_likelihood:
        return user_likelihood_evidence(model, task.seed, task.accuracy, task.method, outer)
    if written := WrittenOut.of(model):
        plain = _by_best_route(replace(task, model=written.model), outer)
        draw = plain.draw
        return replace(plain, draw=draw and (lambda count: written.stacked(draw(count))))
    return _product_over_parts(task, outer)


def _product_over_parts(task: Task, outer: Budget) -> Evidence:
    """Split the model into parts on separate rows, if it has any, and multiply their evidences."""
    centred = CentredPhases.of(task.model)
    whole = smallest_exact_problem(centred.model, task.method)
    budget = Budget.usual(whole.likelihood.row_cost, task.accuracy, outer)

    is_worth_splitting = task.method == AUTOMATIC and (whole.dimensions > 1 or whole.grid)
    parts = independent_parts(centred.model) if is_worth_splitting else [centred.model]
    factors = []
    for place, part in enumerate(parts):
        problem = whole if len(parts) == 1 else smallest_exact_problem(part, AUTOMATIC)
        # Each part may spend twice its even share of what is left.
        problem.budget = budget.part(min(2 / (len(parts) - place), 1))
        part_task = replace(task, model=part, accuracy=task.accuracy / np.sqrt(len(parts)))
        factors.append(_evidence_of_part(part_task, problem, centred))
    return Evidence.product(factors).with_cautions(task.accuracy, task.method == AUTOMATIC)


def is_surely_possible(model: Model) -> bool:
    """Return whether a few draws from the prior already show that the evidence is above zero.

    A log likelihood in the user's code is taken on trust, because its calls may be slow.
    """
    if model.calls_user_likelihood:
        return True
    with numerics():
        if not model.with_blocks:
            return bool(np.any(pointwise(model)(_few_draws(model)) > IMPOSSIBLE))
        return _exclusion(model) is None


def _scanned(tasks: Sequence[Task]) -> list[Evidence]:
    """Return the evidences of curves whose bases nest, from one shared factorisation."""
    return [
        replace(evidence, draw=partial(_draw_afresh, task))
        if evidence.log_evidence > -np.inf
        else evidence
        for task, evidence in zip(tasks, scan([task.model for task in tasks]), strict=True)
    ]


def _evidence_of_part(task: Task, exact: ModelProblem, centred: CentredPhases) -> Evidence:
    """Integrate a model that does not split any further, find its best fit, and check both."""
    random = random_stream(task.seed, task.model.name, "evidence")
    problem, integral = integrate(exact, task.accuracy, random, task.method)
    if integral.log_value == -np.inf:
        return Evidence.ruled_out(integral.method, diagnostics=integral.diagnostics)
    best = best_fit(problem, integral, random)

    # The best fit ignores the prior, so it can climb to a mode that the search has missed.
    if integral.peak < np.inf:
        heights = problem.log_posterior(problem.points_of(best.values))
        if heights.max() > integral.peak + settings.SURPRISE:
            problem, integral = integrate(exact, task.accuracy, random, hints=best.values)
            best = best_fit(problem, integral, random)

    sketch = best.sketch.values
    warnings = edge_warnings(task.model, sketch, centred.angles)
    warnings += undefined_warnings(task.model, sketch) if problem.has_met_zero else []
    faults = (*integral.diagnostics.faults, *rounding_faults(task.model, sketch))
    return Evidence(
        integral.log_value,
        integral.error,
        best.log_likelihood,
        integral.method,
        tuple(warnings),
        partial(_draw, task, problem, integral, centred),
        integral.diagnostics._replace(faults=faults),
    )


def _exclusion(model: Model) -> Evidence | None:
    """Return a zero evidence if no parameters could make the model describe the data, else None."""
    for observation in model.observations:
        if observation.log_jacobian == -np.inf:  # as simulated data may be
            return Evidence.ruled_out(EXACT)
        if observation.block and observation.block.always.size >= observation.data.rows:
            return Evidence.too_many_functions(observation.block.always.size, observation.data.rows)
        if observation.block and Design(observation, ()).has_dependent_functions(_few_draws(model)):
            return Evidence.dependent_functions()
    return None


def _few_draws(model: Model) -> Values:
    return model.prior.spread(_TRIAL_DRAWS, random_stream(0))


def _draw(
    task: Task, problem: ModelProblem, integral: Integral, centred: CentredPhases, count: int
) -> Draws:
    """Draw `count` points from the posterior, with every parameter as the study defines it."""
    random = random_stream(task.seed, task.model.name, "posterior")
    with numerics():
        draws = problem.complete(Ordering.of(problem).tidy(integral.draw(count, random)), random)
        return draws._replace(values=centred.restored(draws.values))


def _draw_afresh(task: Task, count: int) -> Draws:
    """Draw from the posterior of a scanned curve, which its evidence did not need to find."""
    with numerics():
        exact = exact_problem(task.model)
        exact.budget = Budget.usual(exact.cost, task.accuracy)
        random = random_stream(task.seed, task.model.name, "evidence")
        problem, integral = integrate(exact, task.accuracy, random)
        return _draw(task, problem, integral, CentredPhases.of(task.model), count)
