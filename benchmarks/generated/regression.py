"""Logistic and Poisson regression. The posterior is log-concave, so it has one mode and no more."""

import numpy as np
from scipy import special, stats

from benchmarks.generated.grids import answer_of, in_chunks
from benchmarks.generated.priors import Prior
from benchmarks.generated.problems import between, pick, total

DRAWS = 120_000


def regression(random):
    """From 10 to 100 coefficients, on predictors that are correlated and of unlike scales."""
    size = int(between(random, 10, 100))
    rows = int(size * random.uniform(3, 6)) + 60
    shared = random.uniform(0, 0.8)
    x = np.sqrt(1 - shared) * random.normal(size=(rows, size))
    x += np.sqrt(shared) * random.normal(size=(rows, 1))
    x[:, 0] = 1
    predictor = x @ random.normal(0, random.uniform(0.5, 1.2) / np.sqrt(size), size)
    scales = np.exp(random.normal(0, pick(random, 0, 0.7), size))
    x, sd = x * scales, between(random, 0.3, 3)
    terms = total(f"b{k} * x{k}" for k in range(size))
    if pick(random, True, False):
        y = random.binomial(1, special.expit(predictor))
        likelihood, family = f"y ~ bernoulli(logistic({terms}))", logistic
    else:
        y = random.poisson(np.exp(predictor + 0.5))
        likelihood, family = f"y ~ poisson(exp({terms}))", poisson

    def answer(fineness=1):
        return sampled_evidence(x, y, sd, family, DRAWS * fineness)

    priors = {f"b{k}": Prior("normal", 0, sd) for k in range(size)}
    return likelihood, priors, {f"x{k}": x[:, k] for k in range(size)} | {"y": y}, answer


def logistic(predictor, derivative):
    """The cumulant function of a row, or its first or second derivative."""
    if derivative == 0:
        return np.maximum(predictor, 0) + np.log1p(np.exp(-np.abs(predictor)))
    return special.expit(predictor) * (1 if derivative == 1 else special.expit(-predictor))


def poisson(predictor, derivative):
    return np.exp(predictor)


def gaussian_fit(x, y, sd, cumulant):
    """Newton's method, on derivatives averaged over the fit so far.

    That centres the fit near the posterior's mean, which in 100 dimensions is far from its mode.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    weights /= weights.sum()
    mean, spread = np.zeros(x.shape[1]), np.zeros(len(x))
    for _ in range(60):
        predictors = (x @ mean)[:, None] + spread[:, None] * nodes
        precision = x.T * (cumulant(predictors, 2) @ weights) @ x + np.eye(len(mean)) / sd**2
        covariance = np.linalg.inv(precision)
        step = covariance @ (x.T @ (y - cumulant(predictors, 1) @ weights) - mean / sd**2)
        mean += step / max(1, np.abs(x @ step).max())
        spread = (spread + np.sqrt((x @ covariance * x).sum(1))) / 2
    return mean, covariance


def sampled_evidence(x, y, sd, cumulant, count):
    """Importance sampling from the fit, with Student's tails so that the weights are bounded."""
    proposal = stats.multivariate_t(
        *gaussian_fit(x, y, sd, cumulant), df=10 + 3 * x.shape[1], seed=count
    )

    def log_weight(draws):
        predictors = draws @ x.T
        log_likelihood = predictors @ y - cumulant(predictors, 0).sum(1)
        return log_likelihood + stats.norm.logpdf(draws, 0, sd).sum(1) - proposal.logpdf(draws)

    log_weights = in_chunks(log_weight, proposal.rvs(count)) - special.gammaln(y + 1).sum()
    weights = np.exp(log_weights - log_weights.max())
    error = weights.std() / weights.mean() / np.sqrt(count)
    return answer_of(log_weights.max() + np.log(weights.mean()), error)
