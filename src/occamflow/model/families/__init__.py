"""The distributions of the study language. Each serves as prior, likelihood and simulator."""

import copyreg

from occamflow.model.families import (
    circular,
    continuous,
    discrete,
    hazards,
    overdispersed,
    scales,
    two_sided,
)
from occamflow.model.families.base import Family
from occamflow.model.families.user_likelihood import USER_LIKELIHOOD

NORMAL = continuous.Normal()
HALFNORMAL = continuous.HalfNormal()
UNIFORM = continuous.Uniform()
LOGUNIFORM = continuous.LogUniform()

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        NORMAL,
        continuous.StudentT(),
        continuous.Cauchy(),
        continuous.LogNormal(),
        HALFNORMAL,
        UNIFORM,
        LOGUNIFORM,
        continuous.Exponential(),
        continuous.Gamma(),
        continuous.Beta(),
        hazards.Weibull(),
        hazards.Rayleigh(),
        hazards.Gumbel(),
        two_sided.Laplace(),
        two_sided.SplitNormal(),
        scales.HalfCauchy(),
        scales.InverseGamma(),
        scales.PowerLaw(),
        scales.ModifiedJeffreys(),
        circular.VonMises(),
        discrete.Poisson(),
        discrete.Bernoulli(),
        discrete.Binomial(),
        discrete.DiscreteUniform(),
        discrete.Categorical(),
        discrete.Point(),
        overdispersed.NegativeBinomial(),
        overdispersed.BetaBinomial(),
    )
}


def _shared(name: str, argument_count: int) -> Family:
    return FAMILIES.get(name, USER_LIKELIHOOD).for_count(argument_count)


# Families are told apart by identity, which a pickled or copied study must keep.
for _family in (*FAMILIES.values(), USER_LIKELIHOOD):
    copyreg.pickle(type(_family), lambda family: (_shared, (family.name, len(family.arguments))))

# The families that are built from others, each with the form in which a study writes it.
WRAPPERS = {
    "truncated": "truncated(D, low, high)",
    "censored": "censored(D, left=F, right=G)",
    "mixture": "mixture(w1 * D1 + w2 * D2)",
    "events": "events(n1 * D1 + n2 * D2, low, high)",
}

__all__ = [
    "FAMILIES",
    "HALFNORMAL",
    "LOGUNIFORM",
    "NORMAL",
    "UNIFORM",
    "WRAPPERS",
    "Family",
]
