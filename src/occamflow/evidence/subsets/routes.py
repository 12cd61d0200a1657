"""The evidence of a model with `subsets`, by the best route that its structure allows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Random, random_stream
from occamflow.errors import StudyError
from occamflow.evidence.concavity import is_log_concave
from occamflow.evidence.edges import edge_warnings
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.numerics import numerics
from occamflow.evidence.reductions import AUTOMATIC
from occamflow.evidence.result import Evidence
from occamflow.evidence.subsets.average import SUBSET_SAMPLING, Average, Solution
from occamflow.evidence.subsets.conjugate import Conjugate
from occamflow.evidence.subsets.joint import joint
from occamflow.evidence.subsets.members import as_of_whole, member, one_by_one
from occamflow.evidence.subsets.sampler import by_sampling_subsets
from occamflow.inference import settings
from occamflow.inference.budget import Budget
from occamflow.model.model import Model
from occamflow.model.selection import Selection

# The evidence of a model without subsets, to an accuracy and within a budget.
Engine = Callable[[Model, float, Budget], Evidence]

_MOST_FOR_A_SECOND_OPINION = 6
_ROUGH = 0.3  # the accuracy of the fits that only guide the chains
_CHECKING = 0.03  # that of the fit that checks them
_GUIDING_SHARE = 0.15  # of the budget, for each of those
_GUIDING_DRAWS = 512
_WORK_PER_MEMBER = 1e7  # besides what its integration counts
_MEMBERS_SHARE = 0.25  # of the budget, that rough fits of all the subsets might take


def averaged_evidence(
    model: Model, seed: int, accuracy: float, method: str, outer: Budget, engine: Engine
) -> Evidence:
    selection = model.selection
    assert selection is not None
    random = random_stream(seed, model.name, "evidence")
    budget = Budget.usual(model.rows * len(selection.labels), accuracy, outer)
    if method != AUTOMATIC:
        if len(selection.labels) > _MOST_FOR_A_SECOND_OPINION:
            raise StudyError(
                f"{method} would have to run on each subset of {model.name}, so it takes at most "
                f"{_MOST_FOR_A_SECOND_OPINION} terms in subsets(). Remove 'method', or some terms."
            )
        solution = one_by_one(model, selection, lambda own: engine(own, accuracy, outer))
    elif conjugate := Conjugate.of(model, selection):
        solution = conjugate.solve(accuracy, budget, random)
    else:
        solution = _with_other_parameters(model, selection, accuracy, budget, random, engine)
    average = solution.average
    if not average.log_evidence > IMPOSSIBLE:
        return replace(Evidence.ruled_out(solution.method), diagnostics=average.diagnostics)

    def draw(count: int) -> Draws:
        random = random_stream(seed, model.name, "posterior")
        with numerics():
            subsets, points = average.draw(count, random)
            draws = solution.complete(subsets, points, random)
        return draws._replace(values=draws.values | selection.draws_given(subsets, random))

    return Evidence(
        average.log_evidence,
        average.error,
        solution.max_log_likelihood,
        solution.method,
        solution.warnings,
        draw,
        average.diagnostics,
        average.inclusion,
    )


def _with_other_parameters(
    model: Model,
    selection: Selection,
    accuracy: float,
    budget: Budget,
    random: Random,
    engine: Engine,
) -> Solution:
    """A rough fit of one subset shows what each would cost, and where chains should start."""
    terms = len(selection.labels)
    empty, full = (member(model, selection, np.full(terms, is_in)) for is_in in (False, True))
    # With all its terms, a model may fit mere noise, which would mislead the chains.
    is_full = 2 * full.parameter_count <= model.rows
    rough = engine(full if is_full else empty, _ROUGH, budget.part(_GUIDING_SHARE))
    # Chains are quicker, but are sure to find all the mass only if each subset has one mode.
    is_affordable = 2**terms * (budget.spent + _WORK_PER_MEMBER) < _MEMBERS_SHARE * budget.left
    has_one_mode = is_log_concave(full)
    if is_affordable and not has_one_mode:
        return one_by_one(model, selection, lambda own: engine(own, accuracy, budget.part(0.5)))

    guide = model.prior.spread(_GUIDING_DRAWS, random)
    if rough.draw:
        drawn = rough.draw(_GUIDING_DRAWS)
        guide = as_of_whole(model, selection, np.full(terms, is_full), drawn, random).values
    # The terms that are out move everything else, so a first run guides the one that counts.
    for goal, share in ((max(accuracy, _ROUGH), _GUIDING_SHARE), (accuracy, 1 - _GUIDING_SHARE)):
        own = budget.part(share)
        space, complete = joint(model, selection, guide, own, random)
        average = by_sampling_subsets(space, goal, own, random)
        guide, logs = complete(*average.draw(_GUIDING_DRAWS, random), random)
    if not has_one_mode:
        leader = member(model, selection, average.inclusion.best[0])
        average = _checked(average, selection, engine(leader, _CHECKING, budget))
    warnings = tuple(edge_warnings(empty, guide, empty.angles))
    best = max(rough.max_log_likelihood, float(logs.max()))
    return Solution(average, SUBSET_SAMPLING, best, warnings, complete)


def _checked(average: Average, selection: Selection, leader: Evidence) -> Average:
    """With a fault if the engine's own search finds more in the best subset than the chains did."""
    log_prior = selection.log_prior[average.inclusion.best[0].sum()]
    least = np.exp(leader.log_evidence - 3 * leader.error + log_prior - average.log_evidence)
    if least < average.inclusion.best_probability[0] + settings.DOUBT:
        return average
    faults = (*average.diagnostics.faults, "the chains missed a mode of the other parameters")
    return average._replace(diagnostics=average.diagnostics._replace(faults=faults))
