"""Whether a posterior is log-concave, and so has a single mode."""

from occamflow.model.expression import Call, names_in
from occamflow.model.linearity import linear_form
from occamflow.model.model import Model


def is_log_concave(model: Model) -> bool:
    """True of generalised linear models under independent priors such as normal and uniform."""
    law, prior = model.law, model.prior
    if model.block or prior.parents:
        return False
    if not all(prior[name].distribution.is_log_concave for name in prior.names):
        return False
    free = [
        pair
        for pair in zip(law.distribution.arguments, law.arguments, strict=True)
        if names_in(pair[1])
    ]
    if len(free) != 1:
        return False
    (argument, formula), links = free[0], law.distribution.concave_links
    link = ""
    if isinstance(formula, Call) and (argument, formula.function) in links:
        link, formula = formula.function, formula.arguments[0]
    return (argument, link) in links and linear_form(formula, prior.names) is not None
