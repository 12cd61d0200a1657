"""The models of eight studies in tests/language, written as a peer's user would write them.

Each function takes the study's tables, and gives a prior transform and a log likelihood for each
model. Both work on one point or, along the first axis, on many.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.problems import NUMPY, Box, gaussian, poisson, split

FOLDER = Path(__file__).parents[1] / "tests" / "language"


def columns(name):
    return {key: own.to_numpy() for key, own in pd.read_csv(FOLDER / f"{name}.csv").items()}


def log_normal(y, mean, sd):
    return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def model(log_likelihood, *priors):
    return Box(NUMPY, *priors), lambda point: log_likelihood(*split(point))


def two_instruments():
    t, flux, error = columns("two_instruments_optical").values()
    x_time, counts = columns("two_instruments_xray").values()
    counted = poisson(np, counts)

    def joint(a, b, h, tau, tau_x=None):
        fading = np.exp(-x_time / (tau if tau_x is None else tau_x))
        return gaussian(np, flux, a * np.exp(-t / tau), error) + counted(b + h * fading)

    priors = [("normal", 0, 5), ("uniform", 0, 10), ("log", 1, 300), ("log", 0.5, 50)]
    return {"one_rate": model(joint, *priors), "two_rates": model(joint, *priors, priors[-1])}


def log_or_not():
    x, y = columns("log_or_not").values()

    def line(values, log_jacobian):
        return model(
            lambda a, b, sigma: log_normal(values, a + b * x, sigma).sum(-1) + log_jacobian,
            *[("normal", 0, 5), ("normal", 0, 3), ("log", 0.01, 10)],
        )

    return {
        "plain": line(y, 0),
        "logs": line(np.log(y), -np.log(y).sum()),
        "roots": line(np.sqrt(y), -np.log(2 * np.sqrt(y)).sum()),
    }


def bad_points():
    x, y, error = columns("bad_points").values()
    stray = np.exp(log_normal(y, 0, 6))

    def mixed(a, b, bad):
        return np.log((1 - bad) * np.exp(log_normal(y, a + b * x, error)) + bad * stray).sum(-1)

    return {"mixed": model(mixed, ("uniform", -10, 10), ("uniform", -5, 5), ("uniform", 0, 0.5))}


def clusters():
    y = columns("clusters")["y"]

    def mixture(count):
        def log_likelihood(*point):
            # Breaking a stick gives flat Dirichlet weights from one parameter fewer.
            left, density = 1.0, 1e-300
            for place, centre in enumerate(point[:count]):
                later = count - 1 - place
                kept = point[count + place] ** (1 / later) if later else 0.0
                density = density + left * (1 - kept) * np.exp(log_normal(y, centre, 0.6))
                left = left * kept
            return np.log(density).sum(-1)

        priors = [("normal", 0, 5)] * count + [("uniform", 0, 1)] * (count - 1)
        return model(log_likelihood, *priors)

    return {f"mix[K={count}]": mixture(count) for count in range(1, 5)}


def survival():
    time, status = columns("survival").values()
    log_time, is_dead = np.log(time), status == "dead"
    died, alive = log_time[is_dead], log_time[~is_dead]

    def weibull(scale, shape=1.0):
        log_hazard = np.log(shape) - died + shape * (died - np.log(scale))
        return log_hazard.sum(-1) - np.exp(shape * (log_time - np.log(scale))).sum(-1)

    def lognormal(scale, shape):
        surviving = special.log_ndtr((np.log(scale) - alive) * shape).sum(-1)
        return (log_normal(died, np.log(scale), 1 / shape) - died).sum(-1) + surviving

    priors = ("log", 0.5, 100), ("log", 0.2, 10)
    return {
        "exponential": model(weibull, priors[0]),
        "weibull": model(weibull, *priors),
        "lognormal": model(lognormal, *priors),
    }


def detection_limit():
    x, y, flag = columns("detection_limit").values()
    (seen_x, seen), (limit_x, limit) = ((x[flag == own], y[flag == own]) for own in (0, 1))

    def line(a, b, sigma):
        below = special.log_ndtr((limit - a - b * limit_x) / sigma).sum(-1)
        return log_normal(seen, a + b * seen_x, sigma).sum(-1) + below

    return {"line": model(line, ("uniform", -5, 5), ("uniform", -2, 2), ("log", 0.05, 5))}


def extra_zeros():
    y = columns("extra_zeros")["y"]
    log_factorial = special.gammaln(y + 1)

    def overdispersed(rate, shape):
        ways = special.gammaln(y + shape) - special.gammaln(shape) - log_factorial
        return (ways - shape * np.log1p(rate / shape) - y * np.log1p(shape / rate)).sum(-1)

    def inflated(rate, empty):
        mass = np.exp(y * np.log(rate) - rate - log_factorial)
        return np.log(empty * (y == 0) + (1 - empty) * mass).sum(-1)

    return {
        "overdispersed": model(overdispersed, ("log", 0.1, 30), ("log", 0.1, 100)),
        "inflated": model(inflated, ("log", 0.1, 30), ("uniform", 0, 1)),
    }


def bump():
    mass = columns("bump")["mass"]
    falling = np.exp(-(mass - 100) / 30) / (30 * -np.expm1(-2))

    def signal(b, s, m):
        inside = special.ndtr((160 - m) / 1.5) - special.ndtr((100 - m) / 1.5)
        rate = b * falling + s / inside * np.exp(log_normal(mass, m, 1.5))
        return (np.log(rate) - (b + s) / len(mass)).sum(-1)

    priors = ("uniform", 50, 500), ("uniform", 0, 60), ("uniform", 102, 158)
    return {
        "background": model(lambda b: (np.log(b * falling) - b / len(mass)).sum(-1), priors[0]),
        "signal": model(signal, *priors),
    }


STUDIES = {
    study.__name__: study
    for study in (
        two_instruments,
        log_or_not,
        bad_points,
        clusters,
        survival,
        detection_limit,
        extra_zeros,
        bump,
    )
}
