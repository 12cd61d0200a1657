"""Priors that can be written into a study and integrated against."""

import numpy as np
from scipy import special, stats

from benchmarks.generated.problems import between, pick

FAMILIES = {
    "normal": stats.norm,
    "halfnormal": lambda sd: stats.halfnorm(0, sd),
    "uniform": lambda low, high: stats.uniform(low, high - low),
    "loguniform": stats.loguniform,
    "exponential": lambda rate: stats.expon(0, 1 / rate),
    "gamma": lambda shape, rate: stats.gamma(shape, 0, 1 / rate),
    "cauchy": stats.cauchy,
}


class Prior:
    def __init__(self, family, *arguments):
        self.family, self.arguments = family, tuple(map(float, arguments))
        self.distribution = FAMILIES[family](*arguments)

    def __str__(self):
        return f"{self.family}({', '.join(map(repr, self.arguments))})"

    def log_density(self, value):
        return self.distribution.logpdf(value)

    def log_density_of_log(self, log_value):
        return self.log_density(np.exp(log_value)) + log_value

    def log_average(self, slope, curvature):
        """ln of the prior's average of exp(slope h - curvature h² / 2), over an amplitude h.

        A shape that vanishes has no curvature, and is lent too little to change the result.
        """
        match self.family, self.arguments:
            case "normal", (0, sd):
                precision = curvature + sd**-2
                return (slope**2 / precision - np.log(precision * sd**2)) / 2
            case "halfnormal", (sd,):
                constant = np.log(2 / np.pi / sd**2) / 2
                return constant + log_gaussian_integral(slope, curvature + sd**-2, 0, np.inf)
            case "uniform", (low, high):
                curvature = np.maximum(curvature, 1e-8 / (high - low) ** 2)
                return log_gaussian_integral(slope, curvature, low, high) - np.log(high - low)
            case "exponential", (rate,):
                curvature = np.maximum(curvature, 1e-8 * rate**2)
                return log_gaussian_integral(slope - rate, curvature, 0, np.inf) + np.log(rate)
            case "loguniform", (low, high):
                return log_uniform_average(slope, np.maximum(curvature, 1e-8 / high**2), low, high)
        raise ValueError(f"{self} cannot be the prior of an amplitude.")


def log_gaussian_integral(slope, curvature, low, high):
    """ln of the integral of exp(slope h - curvature h² / 2) from `low` to `high`."""
    root = np.sqrt(curvature)
    peak = slope / root
    start, end = low * root - peak, high * root - peak
    # Mirrored into the lower tail, where the cumulative probability keeps its digits.
    near, far = (
        special.log_ndtr(limit) for limit in (np.minimum(end, -start), np.minimum(start, -end))
    )
    return peak**2 / 2 + np.log(np.sqrt(2 * np.pi) / root) + near + np.log(-np.expm1(far - near))


NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)


def log_uniform_average(slope, curvature, low, high):
    """A Gauss rule in ln h, over the part of the range that is within 15 nats of its best."""
    peak = slope / curvature
    reach = np.sqrt((np.clip(peak, low, high) - peak) ** 2 + 30 / curvature)
    start, end = np.log(np.maximum(peak - reach, low)), np.log(np.minimum(peak + reach, high))
    h = np.exp(start[..., None] + (end - start)[..., None] * (NODES + 1) / 2)
    exponent = slope[..., None] * h - curvature[..., None] * h**2 / 2
    share = (end - start) / np.log(high / low)
    return log_sum(exponent + np.log(WEIGHTS / 2)) + np.log(share)


def log_sum(logs):
    """ln of the sum along the last axis. SciPy's logsumexp takes several times as long."""
    top = logs.max(-1)
    return top + np.log(np.exp(logs - top[..., None]).sum(-1))


def amplitude_prior(random, size, *, signed, quadrature):
    """A prior for an amplitude of about `size`. `quadrature` allows one with no closed form."""
    width = size * between(random, 1.5, 30)
    options = [("uniform", 0, width), ("halfnormal", width / 2), ("exponential", 2 / width)]
    if signed:
        options += [("normal", 0, width / 2), ("normal", 0, width / 2), ("uniform", -width, width)]
    if quadrature:
        options += [("loguniform", size / between(random, 20, 300), width)] * 2
    return Prior(*pick(random, *options))
