"""Chooses the models that a change of prior could bring into the lead."""

from collections.abc import Mapping

from occamflow.checks.priors import written_prior
from occamflow.checks.rescaled import variable_priors
from occamflow.model.expression import stem
from occamflow.study.study import Study

_MOST_MODELS = 6
_REACH = 7.0  # in ln odds, for each parameter: about ln of the widest factor


def contenders(study: Study, log_odds: Mapping[str, float]) -> list[str]:
    """Return the models whose sensitivity is worth computing, the most probable first.

    `log_odds` is in order of rank. The best two are always chosen. So are some of those that are
    within reach and would gain on the leader if one prior changed.
    """

    def size(name: str) -> int:
        model = study.models[name]
        return sum(map(model.prior.size, model.parameters)) + model.basis_size

    def priors(name: str) -> set[tuple[str, str]]:
        names = set(map(stem, variable_priors(study.models[name])))
        return {(parameter, written_prior(study, name, parameter)) for parameter in names}

    best, *others = log_odds
    # One prior can govern all the copies of a term, or all the coefficients.
    near = [
        name
        for name in others
        if log_odds[best] - log_odds[name] < _REACH * max(size(best), size(name))
    ]
    chosen = {best, *others[:1], *near[:2], *[name for name in near if size(name) < size(best)][:1]}

    # The best that lacks each of the leader's priors, and the best with each other default.
    leader_priors = priors(best)
    seen: set[tuple[str, str]] = set()
    for name in near:
        its_priors = priors(name)
        defaults = {
            (label, written) for label, written in its_priors - leader_priors if not written
        }
        differences = (leader_priors - its_priors) | defaults
        if differences - seen and len(chosen) < _MOST_MODELS:
            chosen.add(name)
        seen |= differences
    return [name for name in log_odds if name in chosen]
