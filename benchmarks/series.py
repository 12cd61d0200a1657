"""Simulated time series, each as a study and as a likelihood written out for other samplers."""

from collections.abc import Callable
from typing import NamedTuple

import celerite2
import numpy as np
from scipy import linalg, special


class Series(NamedTuple):
    columns: dict
    study: dict  # without its data
    size: int
    transform: Callable  # from one point of the unit cube to the parameters
    log_likelihood: Callable


def log_uniform(level, low, high):
    return low * (high / low) ** level


CELERITE_TERMS = {
    "matern12": lambda amplitude, length: celerite2.terms.RealTerm(a=amplitude**2, c=1 / length),
    "matern32": lambda amplitude, length: celerite2.terms.Matern32Term(sigma=amplitude, rho=length),
}


def long_series(rows=5000, kernel="matern12"):
    """A slow wave under correlated noise, at uneven times."""
    random = np.random.default_rng(1)
    t = np.cumsum(random.exponential(1.0, rows))
    process = celerite2.GaussianProcess(CELERITE_TERMS[kernel](1.0, 12.0), t=t, yerr=0.5)
    y = 10 + 0.4 * np.sin(t / 40) + process.dot_tril(random.standard_normal(rows))
    wave = np.sin(t / 40)

    def transform(levels):
        level, height, amplitude, length = levels
        normals = 10 + 3 * special.ndtri(level), special.ndtri(height)
        return np.array([*normals, log_uniform(amplitude, 0.1, 10), log_uniform(length, 0.5, 200)])

    def log_likelihood(parameters):
        level, height, amplitude, length = parameters
        process.kernel = CELERITE_TERMS[kernel](amplitude, length)
        process.compute(t, yerr=0.5, check_sorted=False)
        return process.log_likelihood(y - level - height * wave)

    study = {
        "priors": {
            "c": "normal(10, 3)",
            "a": "normal(0, 1)",
            "amplitude": "loguniform(0.1, 10)",
            "length": "loguniform(0.5, 200)",
        },
        "models": {
            "wave": {
                "likelihood": "y ~ normal(c + a * sin(t / 40)"
                f" + gp(t, {kernel}(amplitude, length)), 0.5)"
            }
        },
    }
    return Series({"t": t, "y": y}, study, 4, transform, log_likelihood)


def orbit(t, period, amplitude, eccentricity, omega, phase):
    """A star's radial velocity, with Kepler's equation solved by Newton's method."""
    mean = np.mod(2 * np.pi * t / period + phase, 2 * np.pi)
    eccentric = mean + 0.85 * eccentricity * np.sign(np.pi - mean)
    for _ in range(50):
        miss = eccentric - eccentricity * np.sin(eccentric) - mean
        if np.abs(miss).max() < 1e-9:
            break
        eccentric -= miss / (1 - eccentricity * np.cos(eccentric))
    ratio = np.sqrt((1 + eccentricity) / (1 - eccentricity))
    anomaly = 2 * np.arctan(ratio * np.tan(eccentric / 2))
    return amplitude * (np.cos(anomaly + omega) + eccentricity * np.cos(omega))


def activity(t):
    """The covariance of a spotted star that turns once in 20 days."""
    lags = t[:, None] - t
    return 3 * np.exp(-0.5 * (lags / 50) ** 2 - 2 * np.sin(np.pi * lags / 20) ** 2)


def two_planets(periods=((39.8107, 44.6684), (11.4815, 12.8825))):
    """Velocities like those of the EPRV3 evidence challenge, under its priors.

    `periods` has the range of each planet's period.
    """
    random = np.random.default_rng(2)
    t, error = np.sort(random.uniform(0, 600, 200)), random.uniform(0.8, 1.1, 200)
    known = activity(t) + np.diag(error**2)
    v = orbit(t, 42.4, 2.4, 0.11, 2.0, 3.0) + orbit(t, 12.1, 2.0, 0.08, 0.4, 1.0) + 1.5
    v += np.linalg.cholesky(known + 0.6**2 * np.eye(200)) @ random.standard_normal(200)

    def transform(levels):
        parameters = [2000 * levels[0] - 1000, 100 ** levels[1] - 1]
        for limits, own in zip(periods, levels[2:].reshape(-1, 5), strict=True):
            eccentricity = 0.2 * np.sqrt(-2 * np.log1p(own[2] * np.expm1(-12.5)))
            parameters += [log_uniform(own[0], *limits), 1000 ** own[1] - 1, eccentricity]
            parameters += list(2 * np.pi * own[3:])
        return np.array(parameters)

    def log_likelihood(parameters):
        offset, jitter = parameters[:2]
        residuals = v - offset - sum(orbit(t, *own) for own in parameters[2:].reshape(-1, 5))
        root = linalg.cholesky(known + jitter**2 * np.eye(len(t)), lower=True, check_finite=False)
        whitened = linalg.solve_triangular(root, residuals, lower=True, check_finite=False)
        return -0.5 * whitened @ whitened - np.log(np.sqrt(2 * np.pi) * root.diagonal()).sum()

    priors = {"offset": "uniform(-1000, 1000)", "jitter": "modified_jeffreys(1, 99)"}
    terms = ["offset", "gp(t, quasi_periodic(sqrt(3), 50, 20, 0.5))"]
    for n, (low, high) in enumerate(periods):
        priors |= {
            f"P{n}": f"loguniform({low}, {high})",
            f"K{n}": "modified_jeffreys(1, 999)",
            f"e{n}": "truncated(rayleigh(0.2), 0, 1)",
            f"omega{n}": "uniform(0, 2 * pi)",
            f"phase{n}": "uniform(0, 2 * pi)",
        }
        anomaly = f"true_anomaly(2 * pi * t / P{n} + phase{n}, e{n})"
        terms.append(f"K{n} * (cos({anomaly} + omega{n}) + e{n} * cos(omega{n}))")
    likelihood = f"v ~ normal({' + '.join(terms)}, hypot(error, jitter))"
    study = {"priors": priors, "models": {"planets": {"likelihood": likelihood}}}
    columns = {"t": t, "v": v, "error": error}
    return Series(columns, study, 2 + 5 * len(periods), transform, log_likelihood)
