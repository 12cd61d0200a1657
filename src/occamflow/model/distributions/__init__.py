"""The distributions of the study language. Each serves as prior, likelihood and simulator."""

from occamflow.model.distributions import continuous, discrete
from occamflow.model.distributions.base import Distribution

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
        discrete.Poisson(),
        discrete.Bernoulli(),
        discrete.Binomial(),
        discrete.DiscreteUniform(),
        discrete.Categorical(),
    )
}

__all__ = ["DISTRIBUTIONS", "HALFNORMAL", "LOGUNIFORM", "NORMAL", "UNIFORM", "Distribution"]
