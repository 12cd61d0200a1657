"""The evidences of a study's models."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from occamflow.arrays import random_stream
from occamflow.evidence.best_fit import max_log_likelihood
from occamflow.evidence.curves import scan, scan_key
from occamflow.evidence.edges import edge_warnings
from occamflow.evidence.integral import Integral
from occamflow.evidence.labels import Labels
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.methods import exact_target, integrate_model
from occamflow.evidence.result import Evidence
from occamflow.evidence.target import Progress, Target
from occamflow.model.model import Model

AUTOMATIC = "auto"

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
    if model.block and model.block.size >= model.data.rows:
        return Evidence.too_many_functions(model.block.size, model.data.rows)
    target = exact_target(model, task.method, progress)
    if model.block and not _has_independent_basis(target):
        return Evidence.dependent_functions()
    random = random_stream(task.seed, model.name, "evidence")
    target, integral = integrate_model(target, task.method, task.accuracy, random)
    if integral.log_value == -np.inf:
        return Evidence.ruled_out(integral.method, *integral.warnings)

    sketch = target.complete(integral.sketch, random)
    summits = None if integral.summits is None else target.complete(integral.summits, random)
    return Evidence(
        integral.log_value,
        integral.error,
        max_log_likelihood(target, sketch, summits, random),
        integral.method,
        (*integral.warnings, *edge_warnings(model, sketch.values)),
        partial(_draw, task, target, integral),
    )


def _has_independent_basis(target: Target) -> bool:
    """Where the functions hold parameters, at any of a few draws from the prior."""
    assert isinstance(target.likelihood, Gaussian)
    design = target.likelihood.design
    triangles = design.reduce(target.model.prior.spread(16, random_stream(0))).triangles
    return bool(design.independent(triangles).all(1).any())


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
