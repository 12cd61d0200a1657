"""Models with `subsets` and `prior=`, against each subset's evidence written out."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import occamflow
from occamflow.evidence.engine import Task, evidence_of
from occamflow.evidence.subsets import conjugate, routes
from occamflow.model.distribution import Distribution
from occamflow.model.expression import Number
from occamflow.model.families import HALFNORMAL
from tests.helpers import (
    CASES,
    assert_evidence,
    default_prior_evidence,
    log_gaussian,
    log_mean,
    midpoints,
    only,
    projector,
    study,
)

REGRESSION = CASES / "regression"
ROWS = 30
RANDOM = np.random.default_rng(18)
X = RANDOM.standard_normal((ROWS, 4)) + RANDOM.standard_normal((ROWS, 1))
Z, ERROR = RANDOM.standard_normal(ROWS) + X[:, 1] / 2, RANDOM.uniform(0.6, 1.4, ROWS)
SITE = np.array(["north", "east", "south"])[np.arange(ROWS) % 3]
Y = (
    2
    + X[:, 0]
    + 0.4 * X[:, 1]
    + 0.5 * Z
    + 0.9 * (SITE == "south")
    + ERROR * RANDOM.normal(size=ROWS)
)
DATA = {f"x{at + 1}": X[:, at] for at in range(4)} | {"z": Z, "error": ERROR, "y": Y}
DATA |= {"site": SITE.tolist(), "copy": -2 * X[:, 0], "total": X[:, 0] + X[:, 1]}
DATA |= {"count": RANDOM.poisson(np.exp(0.5 + 0.3 * X[:, 0] + 0.15 * X[:, 2]))}
DATA |= {"positive": np.exp(Y / 3), "flag": 1 * (Y > 2.5)}
CONTRASTS = np.column_stack([SITE == "north", SITE == "south"]) * 1.0
NOISE = np.diag(ERROR**2)


def averaged(of_subset, terms, log_prior=None):
    """ln Z and the inclusion probabilities. Each term is a matrix of its functions."""
    subsets = np.array(list(product([False, True], repeat=len(terms))))
    sizes, rows = subsets.sum(1), len(terms[0])
    log_prior = log_prior or (lambda size: special.betaln(size + 1, len(terms) - size + 1))
    chosen = ([term for term, is_in in zip(terms, own, strict=True) if is_in] for own in subsets)
    logs = [of_subset(np.column_stack([np.empty((rows, 0)), *own])) for own in chosen]
    logs = np.array(logs) + log_prior(sizes)
    return special.logsumexp(logs), special.softmax(logs) @ subsets


def assert_average(fit, truth, tolerance, inclusion_tolerance):
    assert_evidence(fit, truth[0], tolerance)
    assert fit["subsets/inclusion_probability"].values == pytest.approx(
        truth[1], abs=inclusion_tolerance
    )


def fitted(likelihood, priors=None, data=DATA, **settings):
    return occamflow.fit(study(likelihood, data, priors, **settings), "m")


def with_known_errors(functions):
    return default_prior_evidence(Y, functions, NOISE)


def zellner_siow(y, functions, width=1.0):
    """The Bayes factor against a constant, where the noise is unknown (Liang and others 2008)."""
    rows, centred = len(y), functions - functions.mean(0)
    rank = np.linalg.matrix_rank(centred, tol=1e-9) if centred.size else 0
    left = 1 - y @ projector(centred) @ y / (rows * y.var()) if rank < rows - 1 else 0.0
    log_g = midpoints(-20, 40, 1200)
    g = np.exp(log_g)
    logs = (rows - 1 - rank) / 2 * np.log1p(g) - (rows - 1) / 2 * np.log1p(g * left)
    logs += stats.invgamma.logpdf(g, 0.5, scale=width**2 * rows / 2) + log_g
    return log_mean(logs) + np.log(60)


def with_unknown_noise(y, functions):
    """All three default priors, on a grid over the noise and g."""
    rows, centred = len(y), functions - functions.mean(0)
    rank, total = np.linalg.matrix_rank(centred, tol=1e-9) if centred.size else 0, rows * y.var()
    left = total - y @ projector(centred) @ y if rank < rows - 1 else 0.0
    low, high = np.log([1e-15 * np.abs(y).max(), 100 * y.std()])
    log_sd, log_g = midpoints(low, high, 500)[:, None], midpoints(-4, 36, 200)
    variance, g = np.exp(2 * log_sd), np.exp(log_g)
    logs = -rows / 2 * np.log(2 * np.pi * variance) - rank / 2 * np.log1p(g)
    logs -= (
        0.5 * np.log1p(100 * total / variance) + (left + (total - left) / (1 + g)) / variance / 2
    )
    return log_mean(logs + stats.invgamma.logpdf(g, 0.5, scale=rows / 2) + log_g) + np.log(40)


@pytest.fixture
def sampled(monkeypatch):
    """No sum is made term by term, however few terms there are."""
    monkeypatch.setattr(conjugate, "MOST_ENUMERATED", 0)
    monkeypatch.setattr(routes, "_MEMBERS_SHARE", 0)


@pytest.mark.parametrize(
    ("name", "model", "evidence", "tolerance"),
    [("predictors", "any", -107.231, 0.002), ("risk_factors", "any", -131.338, 0.01)],
)
def test_studies_with_independent_answers(name, model, evidence, tolerance):
    fit = occamflow.fit(REGRESSION / f"{name}.yaml", model)
    inclusion = pd.read_csv(REGRESSION / f"{name}_inclusion.csv")
    assert fit["subsets/term"].values.tolist() == inclusion["term"].tolist()
    assert_average(fit, (evidence, inclusion["inclusion_probability"].values), 0.02, tolerance)


def test_the_digits_are_those_of_bas():
    """BAS 1.7.5 with prior = "JZS", by benchmarks/subsets.R."""
    theirs = [1, 0.99246, 0.83484, 0.09228, 0.09364, 0.13908, 0.13761, 0.11379, 0.09259, 0.31969]
    ours = occamflow.fit(REGRESSION / "predictors.yaml", "any")["subsets/inclusion_probability"]
    assert ours.values[:10] == pytest.approx(theirs, abs=5e-5)
    logs = occamflow.compare(REGRESSION / "predictors.yaml")["log_evidence"].values
    assert logs[1] - logs[0] == pytest.approx(27.08618, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_logistic_regression_on_fifty_coefficients(seed):
    row = occamflow.compare(REGRESSION / "logistic50.yaml", seed=seed).isel(model=0)
    assert_evidence(row, -573.8932, 0.02)


@pytest.mark.parametrize(
    ("terms", "functions", "always", "text"),
    [
        ("columns(x1, x4)", list(X.T), [], ""),
        ("x1, site, x2 * x3", [X[:, 0], CONTRASTS, X[:, 1] * X[:, 2]], [], ""),
        ("x1, x2, x3", list(X.T[:3]), [Z, CONTRASTS], " + basis(z, site)"),
        ("x1, x2, x3", list(X.T[:3]), [Z, Z**2], " + polynomial(z, 3)"),
        ("x1, copy, x2, total", [X[:, 0], X[:, 0], X[:, 1], DATA["total"]], [], ""),
        ("x1, z, 1, 0 * x2", [X[:, 0], Z, 0 * Z, 0 * Z], [Z], " + basis(z)"),
    ],
)
def test_known_errors_and_terms_that_are_always_in(terms, functions, always, text):
    fit = fitted(f"y ~ normal(subsets({terms}){text}, error)")
    truth = averaged(lambda own: with_known_errors(np.column_stack([own, *always])), functions)
    assert fit["method"] == "exact"
    assert_average(fit, truth, 0.001, 1e-4)


@pytest.mark.parametrize(
    ("inclusion", "odds", "log_prior"),
    [
        ("0.2", 0.25, lambda size: size * np.log(0.2) + (4 - size) * np.log(0.8)),
        ("beta(2, 6)", 1 / 3, lambda k: special.betaln(k + 2, 10 - k) - special.betaln(2, 6)),
    ],
)
def test_the_prior_of_inclusion(inclusion, odds, log_prior):
    fit = fitted(f"y ~ normal(subsets(columns(x1, x4), inclusion={inclusion}), error)")
    truth = averaged(with_known_errors, list(X.T), log_prior)
    assert_average(fit, truth, 0.001, 1e-4)
    factors = fit["subsets/log_inclusion_bayes_factor"].values
    assert factors == pytest.approx(special.logit(truth[1]) - np.log(odds), abs=1e-3)


@pytest.mark.parametrize("rows", [4, 6, ROWS])
def test_unknown_noise_and_more_terms_than_rows(rows):
    data = {name: own[:rows] for name, own in DATA.items()}
    names = ["x1", "x2", "x3", "x4", "z", "copy", "error"]
    fit = fitted(f"y ~ normal(subsets({', '.join(names)}))", data=data)
    truth = averaged(lambda own: with_unknown_noise(Y[:rows], own), [data[own] for own in names])
    assert_average(fit, truth, 0.001, 1e-4)
    saturated = fit["subsets/size_probability"][rows - 1 :].sum()
    assert ("can fit any" in fit["warnings"].item()) == (saturated > 0.1) == (rows == 4)


@pytest.mark.parametrize(
    "likelihood", ["log(positive) ~ normal({})", "positive ~ lognormal({}, s)"]
)
def test_the_default_prior_serves_logarithms(likelihood):
    priors = {"s": "loguniform(0.01, 100)"} if ", s)" in likelihood else {}
    fit = fitted(likelihood.format("subsets(x1, x2, z)"), priors)
    plain = only("y ~ normal(basis(1))", {"y": Y / 3}, {"sigma": priors["s"]} if priors else {})
    factor, inclusion = averaged(lambda own: zellner_siow(Y, own), [X[:, 0], X[:, 1], Z])
    assert_average(fit, (plain.log_evidence.item() + factor - Y.sum() / 3, inclusion), 0.002, 1e-3)


def test_ill_conditioned_terms_keep_their_digits():
    year = np.linspace(1990, 2020, ROWS)
    y = ((year - 2004) / 10) ** 3 + 1e-3 * Z
    fit = fitted("y ~ normal(subsets(t, t**2, t**3, x1))", data=DATA | {"t": year, "y": y})
    cubic = np.vander((year - 2005) / 15, 4)[:, :3]
    odds = zellner_siow(y, np.column_stack([cubic, X[:, 0]])) - zellner_siow(y, cubic) + np.log(4)
    assert fit["subsets/log_inclusion_bayes_factor"][3] == pytest.approx(odds, abs=1e-3)


def test_coefficients_and_predictions_are_averaged_over_subsets():
    """Under a normal prior and known errors, each subset's posterior mean is a ridge fit."""
    likelihood = "y ~ normal(2 + subsets(x1, x2, x3, prior=normal(0, 0.5)), error)"
    subsets = np.array(list(product([0, 1], repeat=3)))
    covariances = [NOISE + 0.25 * (X[:, :3] * own) @ X[:, :3].T for own in subsets]
    logs = [log_gaussian(Y - 2, own) for own in covariances]
    weights = special.softmax(logs + special.betaln(subsets.sum(1) + 1, 4 - subsets.sum(1)))
    means = weights @ (0.25 * subsets * (np.linalg.solve(covariances, Y - 2) @ X[:, :3]))
    assert fitted(likelihood)["coefficients/mean"].values == pytest.approx(means, abs=0.015)
    at = {"x1": [1.0], "x2": [-2.0], "x3": [0.5]}
    predicted = occamflow.predict(study(likelihood, DATA), at)["mean"].item()
    assert predicted == pytest.approx(2 + means @ [1, -2, 0.5], abs=0.03)


def test_default_coefficients_are_averaged_and_duplicates_share_theirs():
    fit = fitted("y ~ normal(subsets(x1, x1, x2))")
    each = [fitted(f"y ~ normal(basis(1, {own}))") for own in ("x1", "x1, x2")]
    probability, means = fit["subsets/inclusion_probability"].values, fit["coefficients/mean"]
    assert probability[0] == pytest.approx(probability[1], abs=1e-9)
    slopes = [own["coefficients/mean"].sel(term="x1").item() for own in each]
    slope = np.dot(slopes, [1 - probability[2], probability[2]])
    assert means.sel(term=["x1", "x1 (2)"]).values == pytest.approx([slope / 2] * 2, abs=0.04)
    noises = [own["parameters/mean"].item() for own in (fit, *each)]
    assert noises[0] == pytest.approx(
        np.dot(noises[1:], [1 - probability[2], probability[2]]), 0.01
    )


def with_a_slope(functions):
    slopes = midpoints(-1, 2, 30)
    logs = [default_prior_evidence(Y, functions, NOISE, offset=slope * Z) for slope in slopes]
    return log_mean(logs + stats.norm.logpdf(slopes)) + np.log(3)


def with_jitter(functions):
    """The level's prior ignores errors that hold a parameter."""
    logs, log_g = [], midpoints(-4, 20, 60)
    for jitter in midpoints(0, 2, 24):
        sd = np.hypot(ERROR, jitter)
        centring = np.eye(ROWS) - projector(1 / sd[:, None])
        spanned = projector(centring @ (functions / sd[:, None]))
        level = np.eye(ROWS) + 100 * Y.var() * np.outer(1 / sd, 1 / sd)
        own = [log_gaussian(centring @ (Y / sd), level + g * spanned) for g in np.exp(log_g)]
        own += stats.invgamma.logpdf(np.exp(log_g), 0.5, scale=ROWS / 2) + log_g
        logs.append(log_mean(own) + np.log(24) - np.log(sd).sum())
    return log_mean(logs)


def with_a_population(functions):
    logs = [
        log_gaussian(Y, NOISE + 9 + scale**2 * functions @ functions.T)
        for scale in midpoints(0.1, 2, 100)
    ]
    return log_mean(logs)


def by_prior_draws(log_likelihood, prior):
    """For few rows and mild priors, where 2**16 even draws are plenty."""

    def evidence(functions):
        cube = stats.qmc.Sobol(functions.shape[1] + 1, rng=0).random_base2(16)
        predictor = stats.norm.ppf(cube[:, :1]) + prior.ppf(cube[:, 1:]) @ functions.T
        return log_mean(log_likelihood(predictor).sum(1))

    return evidence


OTHER_PARAMETERS = {
    "a slope of its own": (
        "y ~ normal(b * z + subsets(x1, x2, x3), error)",
        {"b": "normal(0, 1)"},
        with_a_slope,
    ),
    "jitter": (
        "y ~ normal(subsets(x1, x2, x3), hypot(error, jitter))",
        {"jitter": "uniform(0, 2)"},
        with_jitter,
    ),
    "a scale that is learnt": (
        "y ~ normal(a + subsets(x1, x2, x3, prior=normal(0, scale)), error)",
        {"a": "normal(0, 3)", "scale": "uniform(0.1, 2)"},
        with_a_population,
    ),
    "counts under a heavy-tailed prior": (
        "count ~ poisson(exp(a + subsets(x1, x2, x3, prior=student_t(3, 0, 0.2))))",
        {"a": "normal(0, 1)"},
        by_prior_draws(
            lambda x: stats.poisson.logpmf(DATA["count"], np.exp(x)), stats.t(3, 0, 0.2)
        ),
    ),
    "a prior that excludes zero": (
        "flag ~ bernoulli(logistic(a + subsets(x1, x2, x3, prior=uniform(0.2, 2))))",
        {"a": "normal(0, 1)"},
        by_prior_draws(
            lambda x: special.log_expit((2 * DATA["flag"] - 1) * x), stats.uniform(0.2, 1.8)
        ),
    ),
}


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize("case", OTHER_PARAMETERS)
def test_other_parameters_and_other_likelihoods(case, is_sampled, request):
    likelihood, priors, of_subset = OTHER_PARAMETERS[case]
    if is_sampled:
        request.getfixturevalue("sampled")
    fit = fitted(likelihood, priors)
    with np.errstate(over="ignore", invalid="ignore"):
        assert_average(fit, averaged(of_subset, list(X.T[:3])), 0.02, 0.01)
    drawn = fit["included"].values
    assert drawn.mean(0) == pytest.approx(fit["subsets/inclusion_probability"].values, abs=0.03)
    assert np.array_equal(fit["posterior/coefficient"].values[0, :, -3:] != 0, drawn)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_a_parameter_with_two_modes_is_right_or_called_unreliable(is_sampled, request):
    likelihood = "y ~ normal(abs(c) * z + subsets(x1, x2, x3), error)"
    data = DATA | {"y": Y + 2 * Z}
    truth = fitted(likelihood, {"c": "uniform(0, 5)"}, data)
    if is_sampled:
        request.getfixturevalue("sampled")
    fit = fitted(likelihood, {"c": "uniform(-5, 5)"}, data)
    if fit["is_reliable"] or not is_sampled:
        inclusion = truth["subsets/inclusion_probability"].values
        assert_average(fit, (truth["log_evidence"].item(), inclusion), 0.02, 0.01)


@pytest.mark.slow
def test_large_subsets_that_chains_cannot_reach_are_reported():
    """With 150 coefficients of sd 1, any 100 coin tosses are about as likely as under no terms."""
    random = np.random.default_rng(3)
    data = {f"x{at + 1}": own for at, own in enumerate(random.standard_normal((150, 100)))}
    data["y"] = 1 * (random.random(100) < 0.5)
    likelihood = "y ~ bernoulli(logistic(subsets(columns(x1, x150), prior=normal(0, 1){})))"
    assert not only(likelihood.format(""), data)["is_reliable"]
    assert only(likelihood.format(", inclusion=0.005"), data)["is_reliable"]


def test_chains_that_miss_a_mode_are_caught(sampled, monkeypatch):
    guided = routes.joint_target

    def one_sided(model, selection, guide, *others):
        return guided(model, selection, guide | {"c": abs(guide["c"])}, *others)

    monkeypatch.setattr(routes, "joint_target", one_sided)
    likelihood = "y ~ normal(abs(c) * z + subsets(x1, x2, x3), error)"
    row = only(likelihood, DATA | {"y": Y + 2 * Z}, {"c": "uniform(-5, 5)"})
    assert not row["is_reliable"]
    assert "missed a mode" in row["warnings"].item()


@pytest.mark.parametrize("width", [0.001, 0.02, 100])
@pytest.mark.parametrize("signal", [0, 0.4, 1])
def test_the_default_prior_at_any_width(width, signal):
    y = signal * X[:, 0] + Z - X[:, 1] / 2
    model = occamflow.load(study("y ~ normal(subsets(x1, x2, x3))", DATA | {"y": y})).models["m"]
    laws = {"basis precision": Distribution(HALFNORMAL, (Number(1 / width),))}
    changed = replace(model, prior=model.prior.with_distributions(model.prior.distributions | laws))
    factor, _ = averaged(lambda own: zellner_siow(y, own, width), list(X.T[:3]))
    constant = only("y ~ normal(basis(1))", {"y": y}).log_evidence.item()
    found = evidence_of(Task(changed), lambda _: None)
    assert found.log_evidence == pytest.approx(constant + factor, abs=1e-3)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_beside_correlated_noise(is_sampled, request):
    if is_sampled:
        request.getfixturevalue("sampled")
    likelihood = "y ~ normal(2 + {} + gp(z, matern12(0.5, 2)), error)"
    noise = NOISE + 0.25 * np.exp(-np.abs(Z - Z[:, None]) / 2)
    truth = averaged(lambda own: log_gaussian(Y - 2, noise + own @ own.T), list(X.T[:3]))
    fit = fitted(likelihood.format("subsets(x1, x2, x3, prior=normal(0, 1))"))
    assert_average(fit, truth, 0.02, 0.01)

    each = [
        only(likelihood.format(f"basis(1{own})"), DATA).log_evidence.item()
        for own in ("", ", x2", ", x3", ", x2, x3")
    ]
    logs = np.log([1 / 3, 1 / 6, 1 / 6, 1 / 3]) + each
    truth = special.logsumexp(logs), special.softmax(logs) @ [[0, 0], [1, 0], [0, 1], [1, 1]]
    assert_average(fitted(likelihood.format("subsets(x2, x3)")), truth, 0.02, 0.01)


def test_a_text_column_under_a_prior_is_one_term():
    fit = fitted(
        "y ~ normal(a + subsets(x1, site, prior=normal(0, 1)), error)", {"a": "normal(0, 3)"}
    )
    truth = averaged(lambda own: log_gaussian(Y, NOISE + 9 + own @ own.T), [X[:, 0], CONTRASTS])
    assert_average(fit, truth, 0.02, 0.01)
    assert fit["coefficients/term"].values.tolist() == ["x1", "site[north]", "site[south]"]


def test_sampling_agrees_with_enumeration_through_the_study(request):
    exact = occamflow.fit(REGRESSION / "predictors.yaml", "any")
    request.getfixturevalue("sampled")
    fit = occamflow.fit(REGRESSION / "predictors.yaml", "any")
    assert fit["method"] == "subset sampling"
    truth = exact["log_evidence"].item(), exact["subsets/inclusion_probability"].values
    assert_average(fit, truth, 0.02, 0.01)
    assert 0 < fit["subsets/inclusion_probability_error"].max() < 0.003


def test_a_basis_with_a_prior_is_its_terms_written_out():
    row = only("y ~ normal(basis(1, x1, site, prior=normal(0, 2)), error)", DATA)
    functions = np.column_stack([np.ones(ROWS), X[:, 0], CONTRASTS])
    assert_evidence(row, log_gaussian(Y, NOISE + 4 * functions @ functions.T), 1e-6)
    assert row["parameter_count"] == 4


def test_separable_classes_fall_back_to_the_general_sampler():
    x = np.linspace(-1, 1, 20)
    data = {"x": x, "z": Z[:20], "y": 1 * (x > 0)}
    row = only("y ~ bernoulli(logistic(basis(1, x, z, prior=normal(0, 10))))", data)
    draws = 10 * stats.norm.ppf(stats.qmc.Sobol(3, rng=0).random_base2(20))
    logs = special.log_expit(np.sign(x) * (draws @ [np.ones(20), x, Z[:20]])).sum(1)
    assert_evidence(row, log_mean(logs), 0.03, slack=0.005)


def test_each_written_prior_has_its_own_coefficients():
    term = "basis(x1, prior=normal(0, 1))"
    twice = only(f"y ~ normal({term} + {term}, error)", DATA)
    defined = only("y ~ normal(slope + slope, error)", DATA, define={"slope": term})
    repeated = only(f"y ~ normal(repeat(3, {term}), error)", DATA)
    for row, variance in ((twice, 2), (defined, 4), (repeated, 3)):
        assert_evidence(row, log_gaussian(Y, NOISE + variance * np.outer(X[:, 0], X[:, 0])), 1e-6)


def test_a_statement_beside_the_subsets_is_integrated_apart():
    both = ["y ~ normal(subsets(x1, x2), error)", "z ~ normal(b * x2, 1)"]
    fit = fitted(both, {"b": "normal(0, 1)"})
    evidence, inclusion = averaged(with_known_errors, list(X.T[:2]))
    evidence += log_gaussian(Z, np.eye(ROWS) + np.outer(X[:, 1], X[:, 1]))
    assert_average(fit, (evidence, inclusion), 0.001, 1e-4)


def test_sensitivity_covers_the_scale_and_the_prior_of_inclusion():
    checks = occamflow.check(study("y ~ normal(subsets(columns(x1, x4)))", DATA))
    constant = only("y ~ normal(basis(1))", DATA).log_evidence.item()
    shapes = {0.1: (1, 10), 10.0: (10, 1)}
    for width, (a, b) in shapes.items():
        scaled = averaged(lambda own, width=width: zellner_siow(Y, own, width), list(X.T))
        tilted = averaged(
            lambda own: zellner_siow(Y, own),
            list(X.T),
            lambda k, a=a, b=b: special.betaln(k + a, 4 - k + b) - special.betaln(a, b),
        )
        changes = ("coefficients (g)", "coefficients", scaled), (*["inclusion odds"] * 2, tilted)
        for prior, short, (factor, inclusion) in changes:
            curve = checks["sensitivity"].sel(prior=prior, width=width, model="m")
            assert curve["is_confirmed"]
            assert curve["log_evidence"].item() == pytest.approx(constant + factor, abs=0.15)
            found = checks["inclusion/inclusion_probability"].sel(prior=short, width=width)
            assert found.values == pytest.approx(inclusion, abs=1e-3)
    assert checks["predictive/fits"].all()


def test_sensitivity_to_a_prior_on_the_coefficients():
    likelihood = "y ~ normal(2 + subsets(columns(x1, x4), prior=normal(0, 1)), error)"
    checks = occamflow.check(study(likelihood, DATA))
    for width in (0.5, 2.0, 10.0):
        truth = averaged(
            lambda own, width=width: log_gaussian(Y - 2, NOISE + width**2 * own @ own.T),
            list(X.T),
        )
        curve = checks["sensitivity"].sel(prior="basis coefficient", width=width, model="m")
        assert curve["log_evidence"].item() == pytest.approx(truth[0], abs=0.15)
    found = checks["inclusion/inclusion_probability"].sel(prior="coefficients", width=10)
    assert found.values == pytest.approx(truth[1], abs=0.04)


@pytest.mark.parametrize(
    ("likelihood", "words"),
    [
        ("y ~ normal(subsets())", "at least one term"),
        ("y ~ normal(subsets(x1) + subsets(x2))", "only once"),
        ("y ~ normal(repeat(2, subsets(x1, prior=normal(0, 1))))", "only once"),
        ("count ~ poisson(exp(subsets(x1, x2)))", "prior=normal"),
        ("y ~ normal(2 * subsets(x1, x2))", "prior=normal"),
        ("y ~ normal(subsets(x1) + basis(z, range=3))", "cannot have range="),
        ("y ~ normal(basis(z, range=3, prior=normal(0, 1)))", "Keep one"),
        ("y ~ normal(subsets(x1, inclusion=1))", "between 0 and 1"),
        ("y ~ normal(subsets(x1, inclusion=uniform(0, 1)))", "beta"),
        ("y ~ normal(basis(x1, inclusion=0.5))", "takes no 'inclusion='"),
        ("y ~ normal(subsets(x1, prior=3))", "not a distribution"),
        ("y ~ normal(subsets(x1, prior=normal(0, -1)))", "sd"),
        ("y ~ normal(subsets(x1, prior=normal(0, z)))", "row by row"),
        ("y ~ normal(subsets(columns(x4, x1)))", "comes after"),
        ("y ~ normal(subsets(columns(x1)))", "first and the last"),
        ("y ~ normal(subsets(columns(x1, y)))", "observed column"),
        ("y ~ normal(subsets(2 * columns(x1, x3)))", "directly"),
        ("y ~ normal(subsets(2 * site))", "not a number"),
        (f"y ~ normal(subsets({', '.join(['x1'] * 201)}))", "at most 200"),
    ],
)
def test_refusals_name_the_cause(likelihood, words):
    with pytest.raises(occamflow.StudyError, match=words):
        occamflow.load(study(likelihood, DATA))
