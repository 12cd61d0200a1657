"""Whether what is left of a model with effects is so simple that a brief search will do.

A narrow mode can hide from a brief search only behind a step, a moving edge or a mixture, or in a
term that can take many shapes.
"""

from occamflow.arrays import Array, Random
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.search.terms import terms_of, within_links
from occamflow.inference.cells import Cells
from occamflow.model.expression import names_in
from occamflow.model.families import Family
from occamflow.model.families.mixture import Mixture
from occamflow.model.linearity import factorise
from occamflow.model.observation import Observation

_FEW_CELLS = 8  # shapes that the terms can take, as a decay's can. A brief search tries them all
_OF_SHARES = ("bernoulli", "binomial", "beta")
# The functions from which links are made.
_LOG_LINK: tuple[str, ...] = ("exp", "negative", "*", "/")
_LINKS_OF_SHARES = (*_LOG_LINK, "+", "logistic", "erf", "erfc", "tanh", "arctan", "expm1")


def favours_one_mode(problem: ModelProblem) -> bool:
    """Whether what is left is smooth, under distributions that have one peak and no moving edge."""
    assert isinstance(problem.likelihood, Effects)
    return all(map(_has_one_peak, problem.model.observations)) and not (
        problem.model.prior.groupings.keys() & problem.parameters
        or problem.likelihood.may_have_modes
        or problem.grid
        or problem.rough_axes
        or problem.periodic_axes
        or problem.symmetries
    )


def has_few_shapes(problem: ModelProblem, mode: Array, random: Random) -> bool:
    """Whether the parameters can give the model's terms only a few distinct shapes."""
    if all(_is_regression(statement, problem) for statement in problem.model.observations):
        return True
    features = problem.features(mode)
    return sum(Cells.measure(problem, feature, random).count for feature in features) <= _FEW_CELLS


def _has_one_peak(observation: Observation) -> bool:
    """Whether it is one smooth distribution, or that and fixed values, as with surplus zeros."""
    distribution = observation.uncensored.distribution
    families = [distribution.family]
    if isinstance(distribution.family, Mixture):
        components = distribution.family.split(distribution.arguments)
        families = [
            family
            for _, family, arguments in components
            if family.name != "point" or names_in(*arguments)
        ]
    match families:
        case [family] if not isinstance(family, Mixture):
            return not family.period and family.trespass == Family.trespass
    return False


def _is_regression(observation: Observation, problem: ModelProblem) -> bool:
    """Whether it is a generalised linear model: a link, on a sum of fixed functions of the columns.

    A steep link could make a step anywhere, which counts as many shapes. But the height of a step
    in shares is not free, so the best gentle slope leads on to any step that fits better.
    """
    data, distribution = observation.data, observation.uncensored.distribution
    if distribution.family.name in _OF_SHARES:
        links = _LINKS_OF_SHARES
    elif any(link == "exp" for _, link in distribution.family.concave_links):
        links = _LOG_LINK
    else:
        return False
    shapes = (
        factorise(term, data.varies_by_row)[1]
        for argument in distribution.arguments
        for term in terms_of(within_links(argument, data, links), data)
    )
    return set(problem.parameters).isdisjoint(names_in(*shapes))
