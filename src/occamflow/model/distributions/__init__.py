"""The distributions of the study language. Each serves as prior, likelihood and simulator."""

import copyreg

from occamflow.model.distributions import (
    circular,
    continuous,
    discrete,
    hazards,
    overdispersed,
    scales,
    two_sided,
)
from occamflow.model.distributions.base import Distribution
from occamflow.model.distributions.own import OWN

NORMAL = continuous.Normal()
HALFNORMAL = continuous.HalfNormal()
UNIFORM = continuous.Uniform()
LOGUNIFORM = continuous.LogUniform()

DISTRIBUTIONS: dict[str, Distribution] = {
    distribution.name: distribution
    for distribution in (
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


def _shared(name: str) -> Distribution:
    return DISTRIBUTIONS.get(name, OWN)


# They are told apart by identity, which a pickled or copied study must keep.
for _family in (*DISTRIBUTIONS.values(), OWN):
    copyreg.pickle(type(_family), lambda family: (_shared, (family.name,)))

# Those that are built from others, each as it is written.
WRAPPERS = {
    "truncated": "truncated(D, low, high)",
    "censored": "censored(D, left=F, right=G)",
    "mixture": "mixture(w1 * D1 + w2 * D2)",
    "events": "events(n1 * D1 + n2 * D2, low, high)",
}

__all__ = [
    "DISTRIBUTIONS",
    "HALFNORMAL",
    "LOGUNIFORM",
    "NORMAL",
    "UNIFORM",
    "WRAPPERS",
    "Distribution",
]
