"""A straight line under heavy-tailed noise, through points that suggest two."""

import numpy as np
from scipy import stats

from benchmarks.generated.grids import cells, integrate, spaced
from benchmarks.generated.priors import Prior
from benchmarks.generated.problems import between, pick


def band_and_track(random):
    """Most points fill a loose band, and fewer lie on a tight track that fits far better."""
    scale, df = between(random, 0.04, 0.12), pick(random, 1, 1, 2)
    tight = random.integers(15, 30)
    loose = int(tight * random.uniform(1.05, 1.5))
    x = random.uniform(-1, 1, tight + loose)
    intercepts = random.permutation([random.uniform(-3, -1), random.uniform(1, 3)])
    slopes, scatters = random.uniform(-3, 3, 2), np.array([1, random.uniform(8, 20)]) * scale
    which = np.repeat([0, 1], [tight, loose])
    y = random.normal(intercepts[which] + slopes[which] * x, scatters[which])
    width = between(random, 10, 300)
    prior = Prior(
        *pick(random, ("normal", 0, width), ("uniform", -width, width), ("cauchy", 0, width / 5))
    )
    at_zero = len(x) * stats.t.logpdf(0, df, scale=scale)

    def log_integrand(a, b):
        residuals = (y - a[:, None] - b[:, None] * x) / scale
        log_likelihood = at_zero - (df + 1) / 2 * np.log1p(residuals**2 / df).sum(1)
        return log_likelihood + prior.log_density(a) + prior.log_density(b)

    def answer(fineness=1):
        # A line outside the even part passes near few points, so wide cells are enough there.
        outer = np.geomspace(8, width, 30 * fineness)[1:]
        edges = np.concatenate([-outer[::-1], spaced(-8, 8, scale / fineness), outer])
        return integrate(log_integrand, cells(edges, edges))

    noise = f"cauchy(a + b * x, {scale})" if df == 1 else f"student_t({df}, a + b * x, {scale})"
    return f"y ~ {noise}", {"a": prior, "b": prior}, {"x": x, "y": y}, answer
