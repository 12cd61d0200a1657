"""Parameters of which the data fix only one combination, whose prior has a closed form."""

import numpy as np
from scipy import special, stats

from benchmarks.generated.gaussian import Noise
from benchmarks.generated.grids import cells, integrate, spaced
from benchmarks.generated.priors import Prior
from benchmarks.generated.problems import between, pick


def product(random, names):
    top, count = between(random, 2, 20), len(names)

    def log_density(value):
        depth = count * np.log(top) - np.log(value)
        return (count - 1) * np.log(depth) - special.gammaln(count) - count * np.log(top)

    truth = random.uniform(0.1 * top, 0.8 * top, count).prod()
    return " * ".join(names), Prior("uniform", 0, top), log_density, truth


def shell(random, names):
    sd = between(random, 0.3, 3)
    combined = stats.chi2(len(names), scale=sd**2)
    formula = " + ".join(f"{name}**2" for name in names)
    return formula, Prior("normal", 0, sd), combined.logpdf, combined.ppf(random.uniform(0.1, 0.99))


def plane(random, names):
    rate = between(random, 0.1, 10)
    combined = stats.gamma(len(names), scale=1 / rate)
    truth = combined.ppf(random.uniform(0.02, 0.99))
    return " + ".join(names), Prior("exponential", rate), combined.logpdf, truth


def ratio(random, names):
    above = len(names) // 2
    combined = stats.betaprime(above, len(names) - above)
    formula = f"({' + '.join(names[:above])}) / ({' + '.join(names[above:])})"
    return formula, Prior("exponential", 1), combined.logpdf, combined.ppf(random.uniform(0.1, 0.9))


def ridge(random):
    """A slope that is a product, a sum, a sum of squares or a ratio of two to six parameters."""
    names = [f"p{k}" for k in range(random.integers(2, 7))]
    formula, prior, log_density, truth = pick(random, product, shell, plane, ratio)(random, names)
    rows = random.integers(20, 60)
    x, sd = random.uniform(0.2, 2, rows), float(f"{truth * between(random, 3e-4, 0.05):.3g}")
    y = random.normal(truth * x, sd)
    noise = Noise(random, rows, sd, sd, known=pick(random, True, False))

    def log_integrand(slope):
        squares = ((y - slope[:, None] * x) ** 2).sum(1)
        return noise.log_average(noise.log_likelihoods(squares, rows)) + log_density(slope)

    def answer(fineness=1):
        best, error = x @ y / (x @ x), sd / np.sqrt(x @ x)
        return integrate(
            log_integrand, cells(spaced(best - 15 * error, best + 15 * error, error / 2 / fineness))
        )

    priors = dict.fromkeys(names, prior) | noise.priors
    return f"y ~ normal(({formula}) * x, {noise.text})", priors, {"x": x, "y": y}, answer
