"""The evidence of a model with `subsets`, by the best route that its structure allows."""

from collections.abc import Callable

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Random, random_stream
from occamflow.errors import StudyError
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.numerics import numerics
from occamflow.evidence.posterior.edges import edge_warnings
from occamflow.evidence.reductions import AUTOMATIC
from occamflow.evidence.result import Evidence
from occamflow.evidence.structure.concavity import is_log_concave
from occamflow.evidence.subsets.average import SUBSET_SAMPLING, SubsetFit, SubsetSum
from occamflow.evidence.subsets.conjugate import ConjugateSubsets
from occamflow.evidence.subsets.joint import joint_target
from occamflow.evidence.subsets.members import as_of_whole, member, one_by_one
from occamflow.evidence.subsets.sampler import by_sampling_subsets
from occamflow.evidence.subsets.space import SubsetSpace
from occamflow.inference import settings
from occamflow.inference.budget import Budget
from occamflow.model.model import Model
from occamflow.model.selection import Selection

# The evidence of a model without subsets, to an accuracy and within a budget.
Engine = Callable[[Model, float, Budget], Evidence]

_MOST_FOR_A_SECOND_OPINION = 6
# The accuracy of each stage but the last, and its share of what is left of the budget.
_ROUGH, _ROUGH_SHARE = 0.3, 0.15  # the fit that gives the chains their starts
_PILOT, _PILOT_SHARE = 0.3, 0.3  # the run that guides the one that counts
_FINAL_SHARE = 0.9
_CHECKING = 0.03  # the fit that checks it
_GUIDING_DRAWS = 512
_WORK_PER_MEMBER = 1e7  # besides what its integration counts
_MEMBERS_SHARE = 0.25  # of the budget, that rough fits of all the subsets might take


def averaged_evidence(
    model: Model, seed: int, accuracy: float, method: str, outer: Budget, engine: Engine
) -> Evidence:
    """Return the evidence averaged over subsets. `engine` solves any one subset's model."""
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
        fit = one_by_one(model, selection, lambda one: engine(one, accuracy, outer))
    elif conjugate := ConjugateSubsets.of(model, selection):
        fit = conjugate.solve(accuracy, budget, random)
    else:
        fit = _with_other_parameters(model, selection, accuracy, budget, random, engine)
    average = fit.average
    if not average.log_evidence > IMPOSSIBLE:
        return Evidence.ruled_out(fit.method, diagnostics=average.diagnostics)

    def draw(count: int) -> Draws:
        random = random_stream(seed, model.name, "posterior")
        with numerics():
            subsets, points = average.draw(count, random)
            draws = fit.complete(subsets, points, random)
        return draws._replace(values=draws.values | selection.draws_given(subsets, random))

    return Evidence(
        average.log_evidence,
        average.error,
        fit.max_log_likelihood,
        fit.method,
        fit.warnings,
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
) -> SubsetFit:
    """Average over subsets whose evidences have no closed form.

    A rough fit with every term in shows what each subset would cost. If they cannot all be
    afforded, or each has one mode, that fit guides chains over the subsets and the other parameters
    together.
    """
    terms = len(selection.labels)
    empty, full = (member(model, selection, np.full(terms, is_in)) for is_in in (False, True))
    with_all = engine(full, _ROUGH, budget.part(_ROUGH_SHARE))
    # Chains are quicker, but are sure to find all the mass only if each subset has one mode.
    is_affordable = 2**terms * (budget.spent + _WORK_PER_MEMBER) < _MEMBERS_SHARE * budget.left
    has_one_mode = is_log_concave(full)
    if is_affordable and not has_one_mode:
        return one_by_one(model, selection, lambda one: engine(one, accuracy, budget.part(0.5)))

    # With many terms for its rows, that fit is mostly of noise, and the empty one guides better.
    is_crowded = 2 * full.parameter_count > model.rows
    rough = engine(empty, _ROUGH, budget.part(_ROUGH_SHARE)) if is_crowded else with_all
    guide, starts = model.prior.spread(_GUIDING_DRAWS, random), None
    if rough.draw:
        drawn = rough.draw(_GUIDING_DRAWS)
        guide = as_of_whole(model, selection, np.full(terms, not is_crowded), drawn, random).values
    # The terms that are out move everything else, so a first run guides the one that counts.
    for goal, share in ((max(accuracy, _PILOT), _PILOT_SHARE), (accuracy, _FINAL_SHARE)):
        allowed = budget.part(share)
        space, complete = joint_target(model, selection, guide, allowed, random)
        average = by_sampling_subsets(space, goal, allowed, random, starts)
        starts, points = average.draw(_GUIDING_DRAWS, random)
        guide, logs = complete(starts, points, random)

    faults = list(average.diagnostics.faults)
    if is_crowded and _lacks_large_subsets(average, space, with_all):
        faults.append(
            "the chains did not reach the large subsets, which fit noise about as well (a prior "
            f"such as inclusion=beta(1, {terms}) would rule those out)"
        )
    if not has_one_mode:
        leader = engine(member(model, selection, average.inclusion.best[0]), _CHECKING, budget)
        if _lacks_a_mode(average, space, leader):
            faults.append("the chains missed a mode of the other parameters")
    average = average._replace(diagnostics=average.diagnostics._replace(faults=tuple(faults)))
    warnings = tuple(edge_warnings(empty, guide, empty.angles))
    best = max(with_all.max_log_likelihood, float(logs.max()))
    return SubsetFit(average, SUBSET_SAMPLING, best, warnings, complete)


def _lacks_large_subsets(average: SubsetSum, space: SubsetSpace, with_all: Evidence) -> bool:
    """Return whether subsets of over half the terms hold far less than the full fit suggests.

    That fit is rough. If it is unreliable, it may be several nats too low, and is allowed for that.
    """
    large = slice(space.terms // 2 + 1, None)
    margin = 0 if with_all.diagnostics.is_reliable else settings.MATTERS
    expected = np.exp(with_all.log_evidence + margin - average.log_evidence)
    expected *= space.size_probability[large].sum()
    sampled = average.inclusion.size_probability[large].sum()
    return bool(min(expected, 1) > 2 * sampled + settings.DOUBT)


def _lacks_a_mode(average: SubsetSum, space: SubsetSpace, leader: Evidence) -> bool:
    """Return whether the engine's search finds more mass in the best subset than the chains did."""
    log_prior = space.log_prior[average.inclusion.best[0].sum()]
    least = np.exp(leader.log_evidence - 3 * leader.error + log_prior - average.log_evidence)
    return bool(least > average.inclusion.best_probability[0] + settings.DOUBT)
