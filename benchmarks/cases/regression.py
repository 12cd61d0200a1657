"""Basis terms with priors, and averages over subsets of predictors."""

from functools import partial

import numpy as np
from scipy import special

from benchmarks.cases.case import labels, models, tenfold, write_csv


def survey(rows, terms, folder):
    """Write correlated predictors `x1`, `x2`, ..., of which two matter to each outcome."""
    random = np.random.default_rng(0)
    x = random.normal(0, 0.85, (terms, rows)) + random.normal(0, 0.5, rows)
    signal = 0.9 * x[0] - 0.5 * x[-1]
    t = np.linspace(0, 10, rows)
    return write_csv(
        folder / "survey.csv",
        **dict(zip(labels("x", range(1, terms + 1)), x, strict=True)),
        t=t,
        y=random.normal(1 + signal, 1),
        drifting=random.normal(signal + 3 * np.exp(-t / 2), 1),
        outcome=random.binomial(1, special.expit(signal)),
        visits=random.poisson(np.exp(0.5 * signal)),
    )


def regression(likelihood, priors, rows, terms, folder):
    """Fit one model, in which `{}` stands for the run of all the predictors."""
    model = {"likelihood": likelihood.format(f"columns(x1, x{terms})"), "priors": priors}
    return {"data": survey(rows, terms, folder), "models": {"regression": model}}


def by_terms(likelihood, small, **priors):
    """Return the case of a regression on 400 rows, whose size is its number of terms."""
    return tenfold(partial(regression, likelihood, priors, 400), "terms", small)


def by_rows(likelihood, small, **priors):
    """Return the case of a regression on ten terms, whose size is its number of rows."""
    return tenfold(
        lambda rows, folder: regression(likelihood, priors, rows, 10, folder), "rows", small
    )


def contrasts(varieties, folder):
    """Ask whether a crop's yield depends on its variety, which is a column of text."""
    random = np.random.default_rng(0)
    variety = np.arange(2000) % varieties
    rain = random.normal(0, 1, len(variety))
    crop = random.normal(5 + rain + random.normal(0, 0.5, varieties)[variety], 1)
    return {
        "data": write_csv(folder / "plots.csv", variety=labels("V", variety), rain=rain, y=crop),
        "models": models(
            rain="y ~ normal(basis(1, rain))", both="y ~ normal(basis(1, rain, variety))"
        ),
    }


LOGISTIC_SUBSETS = "outcome ~ bernoulli(logistic(a + subsets({}, prior=normal(0, 1))))"
CASES = {
    "contrasts": tenfold(contrasts, "labels", 10),
    "basis_logistic": by_terms(
        "outcome ~ bernoulli(logistic(basis(1, {}, prior=normal(0, 1))))", 5
    ),
    "basis_shrunk": by_terms(
        "y ~ normal(basis(1, {}, prior=normal(0, scale)))", 8, scale="halfcauchy(1)"
    ),
    "basis_lasso": by_terms("y ~ normal(basis(1, {}, prior=laplace(0, 0.5)))", 3),
    "subsets_exact": by_terms("y ~ normal(subsets({}))", 2),
    "subsets_sampled": by_terms("y ~ normal(subsets({}, inclusion=beta(1, 10)))", 10),
    "subsets_rows": by_rows("y ~ normal(subsets({}))", 5000),
    "subsets_nonlinear": by_terms(
        "drifting ~ normal(h * exp(-t / tau) + subsets({}))",
        2,
        h="uniform(0, 10)",
        tau="loguniform(0.3, 10)",
    ),
    "subsets_logistic": by_terms(LOGISTIC_SUBSETS, 3, a="normal(0, 2)"),
    "subsets_logistic_rows": by_rows(LOGISTIC_SUBSETS, 300, a="normal(0, 2)"),
    "subsets_poisson": by_terms(
        "visits ~ poisson(exp(a + subsets({}, prior=normal(0, 0.5), inclusion=0.2)))",
        2,
        a="normal(0, 2)",
    ),
}
