"""Prove from its formulas that a posterior is log-concave, and so has a single mode.

The tests are sufficient but not necessary: False means only that nothing was proved.
"""

from collections.abc import Collection

from occamflow.model.expression import Call, names_in
from occamflow.model.linearity import factorise, linear_form
from occamflow.model.model import Model
from occamflow.model.observation import Observation


def is_log_concave(model: Model) -> bool:
    """Return whether the model is a generalised linear one, with independent log-concave priors."""
    prior = model.prior
    if model.with_blocks or prior.parents:
        return False
    if not all(prior[name].family.is_log_concave for name in prior.names):
        return False
    return all(
        is_concave(observation, observation.distribution.parameters)
        for observation in model.observations
    )


def is_concave(observation: Observation, names: Collection[str]) -> bool:
    """Return whether the statement's ln L is jointly concave in these parameters.

    It is if they enter only one argument of the distribution, and linearly, either directly or
    inside a link function under which the family is known to be log-concave.
    """
    distribution = observation.distribution
    pairs = zip(distribution.family.arguments, distribution.arguments, strict=True)
    free = [(argument, formula) for argument, formula in pairs if {*names} & {*names_in(formula)}]
    if len(free) != 1:
        return not free
    (argument, formula), links = free[0], distribution.family.concave_links
    link = ""
    # A factor in front of an exponential only shifts its operand.
    varying = factorise(formula, lambda node: not set(names).isdisjoint(names_in(node)))[1]
    if isinstance(varying, Call) and varying.function == "exp":
        formula = varying
    if isinstance(formula, Call) and (argument, formula.function) in links:
        link, formula = formula.function, formula.arguments[0]
    return (argument, link) in links and linear_form(formula, names) is not None
