"""The evidences of a study's models."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from occamflow.arrays import Values, random_stream
from occamflow.evidence.best_fit import best_fit
from occamflow.evidence.curves import scan, scan_key
from occamflow.evidence.edges import edge_warnings
from occamflow.evidence.integral import Integral
from occamflow.evidence.labels import Labels
from occamflow.evidence.likelihood.base import IMPOSSIBLE, Draws
from occamflow.evidence.likelihood.design import Design
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.methods import exact_target, integrate_model
from occamflow.evidence.result import Evidence
from occamflow.evidence.target import Progress, Target
from occamflow.model.model import Model

AUTOMATIC = "auto"
_REVISIONS = 3
_SUSPECT_LEAD = 2.0  # in ln L

# Opens a display of progress for the named model.
Meter = Callable[[str], AbstractContextManager[Progress]]


@dataclass(frozen=True)
class Task:
    model: Model
    seed: int = 0
    accuracy: float = 0.01
    method: str = AUTOMATIC


def evidences(tasks: Sequence[Task], meter: Meter) -> list[Evidence]:
    """One for each task. None depends on which other tasks there are."""
    results: dict[int, Evidence] = {}
    scans: dict[Hashable, list[int]] = defaultdict(list)
    with numerics():
        for index, task in enumerate(tasks):
            if task.method == AUTOMATIC and (key := scan_key(task.model)):
                scans[key].append(index)
            else:
                with meter(task.model.name) as progress:
                    results[index] = _evidence(task, progress)
        for members in scans.values():
            for index, result in zip(members, scan([tasks[i].model for i in members]), strict=True):
                is_possible = result.log_evidence > -np.inf
                draw = partial(_draw_afresh, tasks[index])
                results[index] = replace(result, draw=draw) if is_possible else result
    return [results[index] for index in range(len(tasks))]


def evidence_of(task: Task, progress: Progress) -> Evidence:
    """One evidence, as part of some larger work that shows its own progress."""
    return evidences([task], lambda _: nullcontext(progress))[0]


def is_surely_possible(model: Model) -> bool:
    """Whether a few draws from the prior already show that the evidence is above zero."""
    with numerics():
        if model.block is None:
            return bool(np.any(Pointwise(model)(_few_draws(model)) > IMPOSSIBLE))
        return _exclusion(model, Design(model, ())) is None


@contextmanager
def numerics() -> Iterator[None]:
    """Overflow is routine far out in a prior. Threads would only slow matrices this small."""
    with np.errstate(all="ignore"), _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    # Freeing one large block makes glibc keep smaller ones, not fetch each from the system anew.
    np.empty(2**21)
    return ThreadpoolController()


def _evidence(task: Task, progress: Progress) -> Evidence:
    model = task.model
    target = exact_target(model, task.method, progress)
    likelihood = target.likelihood
    if isinstance(likelihood, Gaussian) and (excluded := _exclusion(model, likelihood.design)):
        return excluded
    random = random_stream(task.seed, model.name, "evidence")
    target, integral = integrate_model(target, task.method, task.accuracy, random)
    if integral.log_value == -np.inf:
        return Evidence.ruled_out(integral.method, *integral.warnings)

    best = best_fit(target, integral, random)
    # The best fit can lie far above the posterior for good reason, but also because the search
    # stopped short of a mode.
    for _ in range(_REVISIONS):
        if best.lead < _SUSPECT_LEAD or not (revised := integral.revised(best.scores)):
            break
        integral, best = revised, best_fit(target, revised, random)
    warnings = (*integral.warnings, *edge_warnings(model, best.sketch.values))
    draw = partial(_draw, task, target, integral)
    return Evidence(
        integral.log_value, integral.error, best.log_likelihood, integral.method, warnings, draw
    )


def _exclusion(model: Model, design: Design) -> Evidence | None:
    """The result for a basis that these data cannot support at any of a few draws."""
    if model.block is None:
        return None
    if model.block.size >= model.data.rows:
        return Evidence.too_many_functions(model.block.size, model.data.rows)
    triangles = design.reduce(_few_draws(model)).triangles
    return None if design.independent(triangles).all(1).any() else Evidence.dependent_functions()


def _few_draws(model: Model) -> Values:
    return model.prior.spread(16, random_stream(0))


def _draw(task: Task, target: Target, integral: Integral, count: int) -> Draws:
    random = random_stream(task.seed, task.model.name, "posterior")
    with numerics():
        return target.complete(Labels.of(target).tidy(integral.draw(count, random)), random)


def _draw_afresh(task: Task, count: int) -> Draws:
    """For a member of a scan, whose evidence did not need its posterior."""
    with numerics():
        target = exact_target(task.model, task.method, lambda _: None)
        random = random_stream(task.seed, task.model.name, "evidence")
        return _draw(task, *integrate_model(target, task.method, task.accuracy, random), count)
