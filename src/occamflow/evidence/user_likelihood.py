"""The evidence of a model whose `log_likelihood` calls the user's code.

Such a call may take milliseconds or minutes, and no formula shows what it does. So all the calls go
through one `Caller`, which counts and remembers them, and the integrators are told that the problem
is `BlackBox`, so that they spend as few as they can.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from functools import partial

import numpy as np

from occamflow.arrays import Array, Random, Values, random_stream
from occamflow.errors import StudyError
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.likelihood.gaussian import with_normal_reductions
from occamflow.evidence.likelihood.integrable import linear_candidates
from occamflow.evidence.posterior.best_fit import best_fit
from occamflow.evidence.posterior.edges import edge_warnings
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.reductions import AUTOMATIC, integrate
from occamflow.evidence.result import Evidence
from occamflow.evidence.structure.discrete import discrete_grid
from occamflow.inference import settings
from occamflow.inference.black_box import BlackBox
from occamflow.inference.budget import Budget
from occamflow.inference.caller import Caller, UserFunction
from occamflow.inference.integral import Integral
from occamflow.inference.sampling import by_sampling
from occamflow.model.distribution import Distribution
from occamflow.model.expression import Call, Name, Routine
from occamflow.model.families.user_likelihood import USER_LIKELIHOOD
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program

# Entered with a model's name and its caller, for as long as that is at work. The workflow sets it
# to share out the calls and to keep them on file.
Arrangement = Callable[[str, Caller], AbstractContextManager[object]]
arrangement: ContextVar[Arrangement] = ContextVar("arrangement", default=lambda *_: nullcontext())
_counts: ContextVar[list[int]] = ContextVar("counts")


@contextmanager
def counted_calls() -> Iterator[list[int]]:
    """Yield a list, to which each use of the user's code in the block adds its number of calls."""
    token = _counts.set([])
    try:
        yield _counts.get()
    finally:
        _counts.reset(token)


def is_defined_at(model: Model, values: Values) -> bool:
    """Return whether the user's log likelihood has a value at one point. -inf counts as one."""
    assert model.user_likelihood is not None
    point = np.hstack([values[name] for name in model.user_likelihood.parameters])
    _counts.get([]).append(int(model.calls_user_likelihood))
    try:
        return not np.isnan(_as_function(model.user_likelihood)(point)).any()
    except StudyError:
        return False


def user_likelihood_evidence(
    model: Model, seed: int, accuracy: float, method: str, outer: Budget
) -> Evidence:
    """Return the evidence of a model that calls the user's code, within what is left of `outer`."""
    assert model.user_likelihood is not None
    caller = Caller(_as_function(model.user_likelihood))
    caller.progress = partial(outer.spend, 0)
    with arrangement.get()(model.name, caller):
        try:
            evidence = evidence_by_calls(model, caller, seed, accuracy, method, outer)
        finally:
            _counts.get([]).append(caller.count)
    return replace(evidence, warnings=(*evidence.warnings, *caller.warnings))


def evidence_by_calls(
    model: Model,
    log_likelihood: Callable[[Array], Array],
    seed: int,
    accuracy: float,
    method: str,
    outer: Budget,
) -> Evidence:
    """Return the model's evidence, with `log_likelihood` in place of its own log likelihood.

    That function takes an array of shape (points, parameters), and gives ln L at each point. It
    should remember its calls, because the posterior draws then need no new ones.
    """
    problem = _problem(_calling(model, log_likelihood), method)
    random = random_stream(seed, model.name, "evidence")
    budget = Budget.for_calls(problem.dimensions, accuracy, outer)
    # Terms may be permuted only if nothing is integrated out, since that would have to move too.
    opaque = BlackBox(problem, budget, not (problem.likelihood.integrated or model.with_blocks))
    if is_sampled := method == AUTOMATIC and problem.dimensions > 0:
        integral = by_sampling(opaque, accuracy, random)
    else:
        _, integral = integrate(problem, accuracy, random, method)
    if integral.log_value == -np.inf:
        return Evidence.ruled_out(integral.method, diagnostics=integral.diagnostics)
    if is_sampled:
        sketch = opaque.as_called(integral.sketch)
        integral = replace(integral, sketch=sketch, maxima=opaque.best_point[None])
    best = best_fit(problem, integral, random, budget)
    evidence = Evidence(
        integral.log_value,
        integral.error,
        best.log_likelihood,
        integral.method,
        tuple(edge_warnings(model, best.sketch.values, model.angles)),
        lambda count: _draws(problem, opaque, integral, count, random_stream(seed, "posterior")),
        integral.diagnostics,
    )
    return evidence.with_cautions(accuracy, method == AUTOMATIC)


def _as_function(statement: Observation) -> UserFunction:
    """Compile a `log_likelihood` statement to a function of one vector of its parameters."""
    program = Program(statement.distribution.arguments, statement.data)

    def at(point: Array) -> Array:
        return program(dict(zip(statement.parameters, point[:, None, None], strict=True)))[0]

    return UserFunction(at, statement.parameters)


def _calling(model: Model, log_likelihood: Callable[[Array], Array]) -> Model:
    """Return the model with its `log_likelihood` statement replaced by a call of this function."""

    def compute(*columns: Array) -> Array:
        return log_likelihood(np.hstack(np.broadcast_arrays(*columns)))[:, None]

    assert model.user_likelihood is not None
    formula = Call(
        Routine(USER_LIKELIHOOD.name, compute), tuple(map(Name, model.user_likelihood.parameters))
    )
    return model.replacing(
        replace(model.user_likelihood, distribution=Distribution(USER_LIKELIHOOD, (formula,)))
    )


def _problem(model: Model, method: str) -> ModelProblem:
    """Take out the linear parameters of any normal statements, and perhaps the discrete ones.

    A sum over discrete values multiplies the calls, so it is done only if nothing else is left.
    """
    linear = linear_candidates(model, only_normal=True) if method == AUTOMATIC else ()
    is_all_discrete = all(
        distribution.family.is_discrete for distribution in model.prior.distributions.values()
    )
    grid = discrete_grid(model.prior, settings.SUMMED_CALLS if is_all_discrete else 0)
    return ModelProblem(with_normal_reductions(model, linear), grid)


def _draws(
    problem: ModelProblem, opaque: BlackBox, integral: Integral, count: int, random: Random
) -> Draws:
    """Draw from the posterior, at points where the user's code has already been called."""
    with np.errstate(all="ignore"):
        points = opaque.as_called(integral.draw(count, random))
        draws = problem.complete(points, random)
        if opaque.symmetries:
            return draws._replace(values=problem.values(opaque.in_any_order(points, random)))
        return draws
