"""Rows in groups, each with parameters of its own, which are independent or share a hierarchy."""

import numpy as np
from scipy import special, stats

from benchmarks.generated.gaussian import Noise, bell
from benchmarks.generated.grids import answer_of, cells, integrate, spaced
from benchmarks.generated.priors import Prior
from benchmarks.generated.problems import between, pick, total


def by_group(term, groups):
    """A formula that takes `term`, with the group's number in its braces, on each group's rows."""
    return total(f"(g == {k}) * {term.format(k)}" for k in range(groups))


def disjoint_groups(random):
    """Each group has a few modes of its own, so the whole has their product."""
    groups, each = random.integers(3, 11), random.integers(10, 30)
    x, sd = np.sort(random.uniform(0, 10, each)), between(random, 0.3, 0.8)
    term, prior, curve = pick(
        random,
        ("sin(p{0} * x)", Prior("uniform", 0, between(random, 4, 20)), lambda p: np.sin(p * x)),
        ("p{0}**2 * x / 10", Prior("normal", 0.5, between(random, 1, 3)), lambda p: p**2 * x / 10),
        ("2 * exp(-2 * (x - p{0})**2)", Prior("uniform", 0, 10), lambda p: 2 * bell(x - p, 0.5)),
    )
    truth = prior.distribution.ppf(random.uniform(0.1, 0.9, (groups, 1)))
    y = curve(truth) + random.normal(0, sd, (groups, each))
    noise = Noise(random, y.size, sd, np.sqrt(np.mean(y**2)), known=random.uniform() < 0.6)

    def answer(fineness=1):
        def log_evidence(points):
            edges = np.linspace(*prior.distribution.ppf([1e-9, 1 - 1e-9]), points + 1)
            curves = curve((edges[1:, None] + edges[:-1, None]) / 2)
            chance = np.diff(prior.distribution.cdf(edges))[:, None]
            squares = (((row - curves) ** 2).sum(1) for row in y)
            logs = (special.logsumexp(noise.log_likelihoods(s, each), 0, chance) for s in squares)
            return noise.log_average(sum(logs))

        coarse, fine = log_evidence(4000 * fineness), log_evidence(8000 * fineness)
        return answer_of(fine, abs(fine - coarse))

    inside = term.replace("p{0}", f"({by_group('p{0}', groups)})")
    mean = pick(random, by_group(term, groups), inside)
    priors = {f"p{k}": prior for k in range(groups)} | noise.priors
    data = {"g": np.repeat(np.arange(groups), each), "x": np.tile(x, groups), "y": y.ravel()}
    return f"y ~ normal({mean}, {noise.text})", priors, data, answer


def hierarchy(random):
    """Group effects drawn from a population whose spread may be near zero, which makes a funnel."""
    make = pick(random, normal_effects, normal_effects, gamma_rates, beta_chances)
    return make(random, random.integers(5, 31))


def normal_effects(random, groups):
    error = random.uniform(0.5, 2, groups)
    y = random.normal(random.normal(0, 3), np.hypot(error, between(random, 0.05, 10)))
    centre = Prior("normal", 0, between(random, 3, 30))
    spread = Prior(
        *pick(
            random,
            ("loguniform", 0.001, 100),
            ("halfnormal", 5),
            ("exponential", 0.2),
            ("uniform", 0, 50),
        )
    )

    def log_integrand(log_tau):
        variance = error**2 + np.exp(2 * log_tau)[:, None]
        at_zero = stats.norm.logpdf(y, 0, np.sqrt(variance)).sum(1)
        gain = centre.log_average((y / variance).sum(1), (1 / variance).sum(1))
        return at_zero + gain + spread.log_density_of_log(log_tau)

    def answer(fineness=1):
        limits = np.log(spread.distribution.ppf([1e-9, 1 - 1e-12]))
        return integrate(log_integrand, cells(spaced(*limits, 0.02 / fineness)))

    mean, effect = pick(
        random,
        (by_group("e{0}", groups), "normal(mu, tau)"),
        (f"mu + {by_group('e{0}', groups)}", "normal(0, tau)"),
        (f"mu + tau * ({by_group('e{0}', groups)})", "normal(0, 1)"),
    )
    priors = {"mu": centre, "tau": spread} | {f"e{k}": effect for k in range(groups)}
    return (
        f"y ~ normal({mean}, error)",
        priors,
        {"g": np.arange(groups), "error": error, "y": y},
        answer,
    )


def population(log_likelihood, concentration, mean):
    """The answer for a likelihood of a population's concentration and mean, on a grid in logs."""

    def log_integrand(log_k, log_m):
        log_prior = concentration.log_density_of_log(log_k) + mean.log_density_of_log(log_m)
        return log_likelihood(np.exp(log_k)[:, None], np.exp(log_m)[:, None]).sum(1) + log_prior

    def answer(fineness=1):
        axes = (
            spaced(*np.log(prior.arguments), 0.08 / fineness) for prior in (concentration, mean)
        )
        return integrate(log_integrand, cells(*axes))

    return answer


def gamma_rates(random, groups):
    shape, level = between(random, 1, 50), between(random, 2, 300)
    y = random.poisson(random.gamma(shape, level / shape, groups))
    k, m = Prior("loguniform", 0.2, between(random, 30, 300)), Prior("loguniform", 0.1, 10000)
    answer = population(lambda k, m: stats.nbinom.logpmf(y, k, k / (k + m)), k, m)
    priors = {"k": k, "m": m} | {f"r{group}": "gamma(k, k / m)" for group in range(groups)}
    return (
        f"y ~ poisson({by_group('r{0}', groups)})",
        priors,
        {"g": np.arange(groups), "y": y},
        answer,
    )


def beta_chances(random, groups):
    weight, level = between(random, 4, 100), random.uniform(0.15, 0.85)
    n = random.integers(10, int(between(random, 20, 300)), groups)
    y = random.binomial(n, random.beta(weight * level, weight * (1 - level), groups))
    k, m = Prior("loguniform", 2, between(random, 50, 500)), Prior("uniform", 0.05, 0.95)
    answer = population(lambda k, m: stats.betabinom.logpmf(y, n, k * m, k * (1 - m)), k, m)
    priors = {"k": k, "m": m} | {f"p{group}": "beta(k * m, k * (1 - m))" for group in range(groups)}
    data = {"g": np.arange(groups), "n": n, "y": y}
    return f"y ~ binomial(n, {by_group('p{0}', groups)})", priors, data, answer
