"""The members of an average, each a model with one subset of the terms, and the sum over them.

That is the slowest way to the average, but it takes any model, and each subset gets all of the
engine's reductions and its search for modes.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, normalised, take
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.result import Evidence
from occamflow.evidence.subsets.average import SubsetFit
from occamflow.evidence.subsets.enumeration import SubsetBlock, by_enumeration
from occamflow.model.expression import ONE, ZERO, Call, Expression, Name, multiply
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.selection import Selection


def member(model: Model, selection: Selection, subset: Array) -> Model:
    """Return the model in which just the terms of `subset` are in."""
    states: dict[Expression, bool] = dict(
        zip(map(Name, selection.switches), subset.tolist(), strict=True)
    )

    def settled(node: Expression) -> Expression:
        """Replace a switch by its value, and drop the products that this makes zero."""
        match node:
            case Name() if node in states:
                return ONE if states[node] else ZERO
            case Call("*", (factor, rest)):
                return ZERO if factor == ZERO else multiply(factor, rest)
        return node

    def statement(observation: Observation) -> Observation:
        observation = observation.rewritten(settled)
        if not observation.block:
            return observation
        terms = tuple(
            replace(term, switch=term.switch and ONE)
            for term in observation.block.terms
            if term.switch is None or states[term.switch]
        )
        return replace(observation, block=replace(observation.block, terms=terms))

    # Its own name gives it its own random numbers, so that the errors of members are independent.
    name = f"{model.name} {np.flatnonzero(subset).tolist()}"
    return replace(model, name=name).of_observations(map(statement, model.observations))


def one_by_one(
    model: Model, selection: Selection, evidence_of: Callable[[Model], Evidence]
) -> SubsetFit:
    """Sum over the subsets by calling `evidence_of` on each member, and combine their errors."""
    terms = len(selection.labels)
    sizes = np.bitwise_count(np.arange(2**terms))
    block = SubsetBlock(np.zeros(terms, dtype=bool), list(range(terms)), sizes, np.empty(0))
    subsets = block.subsets(np.arange(2**terms))
    evidences = [evidence_of(member(model, selection, subset)) for subset in subsets]
    logs = selection.log_prior[sizes] + [evidence.log_evidence for evidence in evidences]
    average = by_enumeration(lambda: [block._replace(logs=logs)])

    weights = normalised(logs)
    errors = weights * [evidence.error for evidence in evidences]
    inclusion_errors = np.sqrt(errors**2 @ (subsets - weights @ subsets) ** 2)
    together = Evidence.product(evidences)  # for the loosest method and the weakest diagnostics
    average = average._replace(
        error=float(np.linalg.norm(errors)),
        inclusion=average.inclusion._replace(error=inclusion_errors),
        diagnostics=together.diagnostics,
    )

    def complete(drawn: Array, _: Array, random: Random) -> Draws:
        """Draw from each member as often as its subset was drawn, and keep the draws' order."""
        numbers = drawn @ (1 << np.arange(terms))
        parts = []
        for number, count in zip(*np.unique(numbers, return_counts=True), strict=True):
            draw = evidences[number].draw
            assert draw is not None
            parts.append(as_of_whole(model, selection, subsets[number], draw(count), random))
        order = np.argsort(np.argsort(numbers, kind="stable"))
        joined = Draws.joined(parts)
        return Draws(take(joined.values, order), joined.log_likelihood[order])

    best = max(evidence.max_log_likelihood for evidence in evidences)
    leader = evidences[logs.argmax()]
    warnings = leader.warnings if leader.diagnostics.is_reliable else ()
    return SubsetFit(average, together.method, best, warnings, complete)


def as_of_whole(
    model: Model, selection: Selection, subset: Array, draws: Draws, random: Random
) -> Draws:
    """Extend a member's draws to the whole model.

    The coefficients that it lacks are zero, and any other parameters come from their prior.
    """
    count, prior = len(draws.log_likelihood), model.prior
    values = dict.fromkeys(selection.switch_of, np.zeros((count, 1))) | draws.values
    values |= selection.switched(np.tile(subset, (count, 1)))
    lacking = (name for name in prior.names if name not in values)
    values = prior.values(
        {name: random.standard_normal((count, prior.size(name))) for name in lacking}, values
    )
    for observation in model.with_blocks:
        assert observation.block is not None
        is_on = observation.block.switched_on(values)[0]
        whole = np.zeros((count, len(is_on)))
        whole[:, is_on] = values[observation.coefficients]
        values[observation.coefficients] = whole
    return draws._replace(values=values)
