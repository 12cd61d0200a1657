"""A model with one subset of its terms, and the sum over such models one by one.

That is the slowest way to the average, but it takes any model, and each subset gets all of the
engine's reductions and its search for modes.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, normalised
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.result import Evidence
from occamflow.evidence.subsets.average import SubsetFit
from occamflow.evidence.subsets.enumeration import SubsetBlock, by_enumeration
from occamflow.model.expression import ONE, ZERO, Call, Expression, Name, multiply
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.selection import Selection


def member(model: Model, selection: Selection, subset: Array) -> Model:
    """The model in which just these terms are in."""
    states: dict[Expression, bool] = dict(
        zip(map(Name, selection.switches), subset.tolist(), strict=True)
    )

    def settled(node: Expression) -> Expression:
        match node:
            case Name() if node in states:
                return ONE if states[node] else ZERO
            case Call("*", (factor, rest)):
                return ZERO if factor == ZERO else multiply(factor, rest)
        return node

    def statement(own: Observation) -> Observation:
        own = own.rewritten(settled)
        if not own.block:
            return own
        terms = tuple(
            replace(term, switch=term.switch and ONE)
            for term in own.block.terms
            if term.switch is None or states[term.switch]
        )
        return replace(own, block=replace(own.block, terms=terms))

    # Its own name gives it its own random numbers, so that the errors of members are independent.
    name = f"{model.name} {np.flatnonzero(subset).tolist()}"
    return replace(model, name=name).of_observations(map(statement, model.observations))


def one_by_one(
    model: Model, selection: Selection, evidence_of: Callable[[Model], Evidence]
) -> SubsetFit:
    terms = len(selection.labels)
    sizes = np.bitwise_count(np.arange(2**terms))
    block = SubsetBlock(np.zeros(terms, dtype=bool), list(range(terms)), sizes, np.empty(0))
    subsets = block.subsets(np.arange(2**terms))
    found = [evidence_of(member(model, selection, subset)) for subset in subsets]
    logs = selection.log_prior[sizes] + [own.log_evidence for own in found]
    average = by_enumeration(lambda: [block._replace(logs=logs)])

    weights = normalised(logs)
    errors = weights * [own.error for own in found]
    inclusion_errors = np.sqrt(errors**2 @ (subsets - weights @ subsets) ** 2)
    together = Evidence.product(found)  # for the loosest method and the weakest diagnostics
    average = average._replace(
        error=float(np.linalg.norm(errors)),
        inclusion=average.inclusion._replace(error=inclusion_errors),
        diagnostics=together.diagnostics,
    )

    def complete(drawn: Array, _: Array, random: Random) -> Draws:
        numbers = drawn @ (1 << np.arange(terms))
        parts = []
        for number, count in zip(*np.unique(numbers, return_counts=True), strict=True):
            draw = found[number].draw
            assert draw is not None
            parts.append(as_of_whole(model, selection, subsets[number], draw(count), random))
        order = np.argsort(np.argsort(numbers, kind="stable"))
        values = {
            name: np.concatenate([own.values[name] for own in parts])[order]
            for name in parts[0].values
        }
        return Draws(values, np.concatenate([own.log_likelihood for own in parts])[order])

    best, leader = max(own.max_log_likelihood for own in found), found[logs.argmax()]
    warnings = leader.warnings if leader.diagnostics.is_reliable else ()
    return SubsetFit(average, together.method, best, warnings, complete)


def as_of_whole(
    model: Model, selection: Selection, subset: Array, draws: Draws, random: Random
) -> Draws:
    """A member's draws, with zero for the coefficients that it lacks and the prior for the rest."""
    count, prior = len(draws.log_likelihood), model.prior
    values = dict.fromkeys(selection.switch_of, np.zeros((count, 1))) | draws.values
    values |= selection.switched(np.tile(subset, (count, 1)))
    lacking = (name for name in prior.names if name not in values)
    values = prior.values(
        {name: random.standard_normal((count, prior.size(name))) for name in lacking}, values
    )
    for own in model.with_blocks:
        assert own.block is not None
        is_on = own.block.switched_on(values)[0]
        whole = np.zeros((count, len(is_on)))
        whole[:, is_on] = values[own.coefficients]
        values[own.coefficients] = whole
    return draws._replace(values=values)
