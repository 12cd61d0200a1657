"""Whether a posterior is log-concave, and so has a single mode."""

from collections.abc import Collection

from occamflow.model.expression import Call, names_in
from occamflow.model.linearity import linear_form
from occamflow.model.model import Model
from occamflow.model.observation import Observation


def is_log_concave(model: Model) -> bool:
    """True of generalised linear models under independent priors such as normal and uniform."""
    prior = model.prior
    if model.with_blocks or prior.parents:
        return False
    if not all(prior[name].family.is_log_concave for name in prior.names):
        return False
    return all(is_concave(own, own.distribution.parameters) for own in model.observations)


def is_concave(observation: Observation, names: Collection[str]) -> bool:
    """Whether its ln L is concave in these parameters together, whatever the others are."""
    distribution = observation.distribution
    free = [
        pair
        for pair in zip(distribution.family.arguments, distribution.arguments, strict=True)
        if not set(names).isdisjoint(names_in(pair[1]))
    ]
    if len(free) != 1:
        return not free
    (argument, formula), links = free[0], distribution.family.concave_links
    link = ""
    if isinstance(formula, Call) and (argument, formula.function) in links:
        link, formula = formula.function, formula.arguments[0]
    return (argument, link) in links and linear_form(formula, names) is not None
