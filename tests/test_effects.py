"""Indexed parameters, taken out of a model by each reduction, against independent answers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import occamflow
from benchmarks.groups import FOLDER, LARGE, large_study
from occamflow.evidence import reductions
from occamflow.evidence.effects import choice
from occamflow.evidence.effects.by_group import ByGroup
from occamflow.evidence.effects.laplace import LaplaceSampled
from occamflow.evidence.effects.linear_mixed import LinearMixedModel
from occamflow.evidence.effects.skew import SkewCorrection
from occamflow.evidence.engine import Task, evidence_of, numerics
from tests.helpers import assert_evidence, log_gaussian, log_mean, midpoints, only, study

EXPECTED = pd.read_csv(FOLDER / "expected.csv")


def model_of(likelihood, data, priors, **settings):
    return occamflow.load(study(likelihood, data, priors, **settings)).model("m")


def evidence(model, seed=0):
    return evidence_of(Task(model, seed), lambda _: None)


def route(model):
    with numerics():
        return type(choice.without_effects(model))


def assert_right(found, truth):
    assert found.diagnostics.is_reliable
    assert abs(found.log_evidence - truth) <= min(0.03, 4 * found.error + 0.004)


def listed(**columns):
    return {name: np.asarray(column).tolist() for name, column in columns.items()}


def same(codes):
    return 1.0 * np.equal.outer(codes, codes)


@pytest.mark.parametrize("name", EXPECTED.study.unique())
def test_the_example_hierarchies_are_right_over_five_seeds(name):
    truths = EXPECTED[EXPECTED.study == name]
    for seed in range(5):
        table = occamflow.compare(FOLDER / f"{name}.yaml", seed=seed)
        for model, truth in zip(truths.model, truths.log_evidence, strict=True):
            assert_evidence(table.sel(model=model), truth, slack=0.004)


# Normal effects in normal means

RANDOM = np.random.default_rng(1)
CLASS = RANDOM.permutation(np.arange(48) % 12)
SCHOOL, ITEM, OTHER = CLASS // 3, RANDOM.integers(5, size=48), RANDOM.integers(5, size=48)
X, ERROR, SIZE = RANDOM.normal(size=48), RANDOM.uniform(0.5, 1, 48), np.cos(CLASS)
Y = 1 + X + RANDOM.normal(size=12)[CLASS] + RANDOM.normal(size=5)[ITEM] + RANDOM.normal(size=48)
PUPILS = listed(c=CLASS, school=SCHOOL, item=ITEM, other=OTHER, x=X, e=ERROR, size=SIZE, y=Y)
ONES, UNIT, XX = np.ones((48, 48)), np.eye(48), np.outer(X, X)
MATCHES = np.eye(5)[ITEM] - np.eye(5)[OTHER]

# Each with its priors, and the mean and covariance of y given s.
LINEAR = {
    "centred": (
        "normal(u[c], 0.8)",
        {"u": "normal(m, s)", "m": "normal(1, 2)"},
        lambda s: (1, 4 * ONES + s**2 * same(CLASS) + 0.64 * UNIT),
    ),
    "not centred": (
        "normal(m + s * u[c], 0.8)",
        {"u": "normal(0, 1)", "m": "normal(1, 2)"},
        lambda s: (1, 4 * ONES + s**2 * same(CLASS) + 0.64 * UNIT),
    ),
    "nested, with a covariate of the group": (
        "normal(u[c] + b * x, e)",
        {"u": "normal(w[school] + b * size, s)", "w": "normal(1, 2)", "b": "normal(0, 1)"},
        lambda s: (
            1,
            4 * same(SCHOOL)
            + s**2 * same(CLASS)
            + np.outer(X + SIZE, X + SIZE)
            + np.diag(ERROR**2),
        ),
    ),
    "crossed": (
        "normal(u[c] + v[item] * (1 + x), s)",
        {"u": "normal(0, 1)", "v": "normal(0, s)"},
        lambda s: (0, same(CLASS) + s**2 * (same(ITEM) * np.outer(1 + X, 1 + X) + UNIT)),
    ),
    "correlated": (
        "normal(u[c] + v[c] * x, 1)",
        {"u": "normal(0, s)", "v": "normal(0.5 * u[c], 0.3)"},
        lambda s: (0, same(CLASS) * (s**2 * np.outer(1 + X / 2, 1 + X / 2) + 0.09 * XX) + UNIT),
    ),
    "in two roles": (
        "normal(v[item] - v[other] + u[c], 1)",
        {"v": "normal(0, s)", "u": "normal(0, 1)"},
        lambda s: (0, s**2 * MATCHES @ MATCHES.T + same(CLASS) + UNIT),
    ),
    "with shapes and noise that move": (
        "normal(u[c] * exp(x * s / 9) + v[item] + tanh(s * x), hypot(e, s))",
        {"u": "normal(0, 1)", "v": "normal(0, 1)"},
        lambda s: (
            np.tanh(s * X),
            same(CLASS) * np.exp(np.add.outer(X, X) * s / 9)
            + same(ITEM)
            + np.diag(ERROR**2 + s**2),
        ),
    ),
}


def linear_model(name):
    law, priors, _ = LINEAR[name]
    return model_of(f"y ~ {law}", PUPILS, priors | {"s": "uniform(0, 3)"})


def linear_truth(name):
    moments = map(LINEAR[name][2], midpoints(0, 3, 300))
    return log_mean([log_gaussian(Y - mean, covariance) for mean, covariance in moments])


@pytest.mark.parametrize("name", LINEAR)
def test_linear_effects_give_the_dense_gaussian(name):
    scales = np.array([0.4, 2.0] + [1e-12] * (name != "crossed"))
    with numerics():
        likelihood = choice.without_effects(linear_model(name))
        logs = likelihood({"s": scales[:, None]})
    assert isinstance(likelihood, LinearMixedModel)
    moments = map(LINEAR[name][2], scales)
    assert logs == pytest.approx([log_gaussian(Y - m, c) for m, c in moments], abs=1e-8)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("centred", ByGroup),
        ("correlated", ByGroup),
        ("crossed", LaplaceSampled),
        ("in two roles", LaplaceSampled),
        ("with shapes and noise that move", LaplaceSampled),
    ],
)
def test_the_estimates_agree_where_the_integral_is_exact(name, kind, monkeypatch):
    monkeypatch.setattr(choice, "linear_effects", lambda _: [])
    monkeypatch.setattr(choice, "conjugate_pair", lambda *_: None)
    model = linear_model(name)
    assert route(model) is kind
    assert_right(evidence(model), linear_truth(name))


@pytest.mark.parametrize("name", ["centred", "correlated", "crossed"])
def test_closed_forms_within_the_estimates_agree_too(name, monkeypatch):
    monkeypatch.setattr(choice, "linear_effects", lambda _: [])
    assert_right(evidence(linear_model(name)), linear_truth(name))


@pytest.mark.parametrize("is_exact", [True, False])
@pytest.mark.parametrize("crossed", [0, 1])
def test_draws_of_the_effects_and_the_best_fit_are_those_of_least_squares(
    is_exact, crossed, monkeypatch
):
    if not is_exact:
        monkeypatch.setattr(choice, "linear_effects", lambda _: [])
    mean = "b * x + u[c]" + " + v[item]" * crossed
    found = evidence(
        model_of(
            f"y ~ normal({mean}, 1)", PUPILS, dict.fromkeys("buv"[: 2 + crossed], "normal(0, 1)")
        )
    )
    design = np.column_stack([X, np.eye(12)[CLASS], np.eye(5)[ITEM][:, : 5 * crossed]])
    covariance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    values, logs = found.draw(2000)
    draws = np.hstack([values[name] for name in "buv"[: 2 + crossed]])
    sds = np.sqrt(np.diag(covariance))
    assert np.abs((draws.mean(0) - covariance @ design.T @ Y) / sds).max() < 0.1
    assert np.abs((np.cov(draws.T) - covariance) / np.outer(sds, sds)).max() < 0.12
    assert logs == pytest.approx(stats.norm.logpdf(Y - draws @ design.T).sum(1))
    best = stats.norm.logpdf(Y - design @ np.linalg.lstsq(design, Y)[0]).sum()
    assert found.max_log_likelihood == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize(
    "law",
    [
        "normal(basis(1, x) + u[g], s)",
        "normal(basis(x, x**2) + u[g] * e, 1)",
        "normal(basis(1, x, range=2) + u[g], s * e)",
        "normal(basis(1, exp(s * x / 3)) + u[g], 1)",
        "multinormal(u[g] + basis(1, x), s**2 * C)",
    ],
)
def test_effects_beside_basis_terms_agree_with_the_plain_route(law, monkeypatch, tmp_path):
    np.savetxt(tmp_path / "C.txt", 0.5 ** np.abs(np.subtract.outer(range(48), range(48))))
    data, priors = PUPILS | listed(g=CLASS % 2), {"u": "normal(0, s)", "s": "uniform(0.3, 3)"}
    matrices = {"matrices": {"C": str(tmp_path / "C.txt")}} if "C" in law else {}
    model = model_of(f"y ~ {law}", data, priors, **matrices)
    assert route(model) is LinearMixedModel
    reduced = evidence(model)
    monkeypatch.setattr(reductions, "without_effects", lambda _: None)
    plain = evidence(model)
    assert abs(reduced.log_evidence - plain.log_evidence) < 0.03
    assert reduced.max_log_likelihood == pytest.approx(plain.max_log_likelihood, abs=0.02)
    ours, theirs = (own.draw(2000).values["basis coefficients"] for own in (reduced, plain))
    assert np.abs((ours.mean(0) - theirs.mean(0)) / theirs.std(0)).max() < 0.15


def test_statements_on_different_tables_share_their_effects():
    tables = {"a": {"values": PUPILS}, "b": {"values": listed(school=range(4), z=[1, 0, 2, -1])}}
    priors = {"u": "normal(w[school], s)", "w": "normal(0, 1)", "s": "uniform(0, 3)"}
    likelihood = ["a.y ~ normal(u[c], 1)", "b.z ~ normal(w[school], 0.5)"]
    table = occamflow.compare(
        {"tables": tables, "models": {"m": {"likelihood": likelihood, "priors": priors}}}
    )
    schools, classes = same(np.r_[SCHOOL, range(4)]), np.pad(same(CLASS), (0, 4))
    noise, y = np.diag([1] * 48 + [0.25] * 4), np.r_[Y, 1, 0, 2, -1]
    truth = log_mean(
        [log_gaussian(y, schools + s**2 * classes + noise) for s in midpoints(0, 3, 300)]
    )
    assert_evidence(table.isel(model=0), truth, 0.002)


# Group by group

GROUP = np.arange(60) // 4
SCORES = special.ndtri(midpoints(0, 1, 4000))


def by_group(logs):
    """Sums over each four rows, which are the last axis."""
    return logs.reshape(*logs.shape[:-1], -1, 4).sum(-1)


def test_gamma_effects_on_counts_give_the_negative_binomial():
    counts = np.random.default_rng(2).negative_binomial(2, 0.3, 40)
    priors = {"rate": "gamma(2, r)", "r": "loguniform(0.05, 5)"}
    rates = np.exp(midpoints(np.log(0.05), np.log(5), 500))[:, None]
    truth = log_mean(stats.nbinom.logpmf(counts, 2, rates / (1 + rates)).sum(1))
    assert_evidence(only("n ~ poisson(rate[row])", listed(n=counts), priors), truth)


# Each with a way to simulate it from the predictor, and its ln L given that and p.
RESPONSES = {
    "bernoulli(0.5 + 0.5 * erf((1 + p) * ({}) / sqrt(2)))": (
        lambda eta, random: 1 * (random.normal(eta) > 0),
        lambda y, eta, p: stats.norm.logcdf((2 * y - 1) * (1 + p) * eta),
    ),
    "bernoulli(1 - exp(-(1 + p) * exp({})))": (
        lambda eta, random: 1 * (random.poisson(np.exp(eta)) > 0),
        lambda y, eta, p: stats.bernoulli.logpmf(y, -np.expm1(-(1 + p) * np.exp(eta))),
    ),
    "mixture(p * point(0) + (1 - p) * poisson(3 * exp({})))": (
        lambda eta, random: random.poisson(3 * np.exp(eta)) * (random.random(60) > 0.3),
        lambda y, eta, p: np.log(p * (y == 0) + (1 - p) * stats.poisson.pmf(y, 3 * np.exp(eta))),
    ),
    "laplace({}, 0.2 + p)": (
        lambda eta, random: random.laplace(eta, 0.5),
        lambda y, eta, p: -np.abs(y - eta) / (0.2 + p) - np.log(0.4 + 2 * p),
    ),
    "censored(weibull(1 + p, exp({})), right=y >= 2)": (
        lambda eta, random: np.minimum(np.exp(eta) * random.weibull(1.5, 60), 2),
        lambda y, eta, p: (
            (y < 2) * (np.log((1 + p) / y) + (1 + p) * (np.log(y) - eta))
            - (y / np.exp(eta)) ** (1 + p)
        ),
    ),
}


@pytest.mark.parametrize("law", RESPONSES)
def test_other_links_and_distributions_agree_with_a_grid(law):
    simulate, log_density = RESPONSES[law]
    random = np.random.default_rng(14)
    x = random.normal(size=60)
    y = simulate(0.5 * x + 0.7 * random.normal(size=15)[GROUP], random)
    priors = {"u": "normal(0, s)", "s": "uniform(0.2, 2)", "b": "uniform(-1, 2)"}
    data = listed(y=y, x=x, g=GROUP)
    model = model_of(f"y ~ {law.format('b * x + u[g]')}", data, priors | {"p": "uniform(0, 1)"})
    u = midpoints(-8, 8, 320)
    masses = stats.norm.pdf(u, 0, midpoints(0.2, 2, 24)[:, None]) * (u[1] - u[0])
    eta = midpoints(-1, 2, 48)[:, None, None] * x + u[:, None]
    with np.errstate(divide="ignore"):
        logs = [
            np.log(masses @ np.exp(by_group(log_density(y, eta, p)))).sum(-1)
            for p in midpoints(0, 1, 24)
        ]
    for seed in range(3):
        assert_right(evidence(model, seed), log_mean(np.ravel(logs)))


def test_groups_without_a_count_under_a_wide_population():
    counts = np.random.default_rng(3).poisson(np.exp(4 * np.linspace(-2, 1.2, 15))[GROUP])
    priors = {"u": "normal(0, s)", "s": "uniform(0, 12)"}
    u, s = midpoints(-70, 8, 8000), midpoints(0, 12, 200)[:, None]
    likelihoods = np.exp(by_group(stats.poisson.logpmf(counts, np.exp(u)[:, None])))
    truth = log_mean(np.log(stats.norm.pdf(u, 0, s) @ likelihoods * (u[1] - u[0]) + 1e-300).sum(1))
    assert_evidence(only("n ~ poisson(exp(u[g]))", listed(n=counts, g=GROUP), priors), truth)


def test_vague_priors_on_a_log_scale_cost_little_more_than_sharp_ones():
    counts = np.random.default_rng(4).poisson(np.exp(1.5 + 0.7 * np.sin(GROUP)))
    u, a, s = midpoints(-3, 6, 900), midpoints(-0.5, 3.5, 80), midpoints(0, 3, 150)
    likelihoods = np.exp(by_group(stats.poisson.logpmf(counts, np.exp(u)[:, None])))
    logs = np.log(stats.norm.pdf(u, a[:, None, None], s[:, None]) @ likelihoods / 100 + 1e-300)
    points = []
    for sd in (3, 1000):
        priors = {"a": f"normal(0, {sd})", "u": "normal(0, s)", "s": f"halfnormal({sd})"}
        model = model_of("n ~ poisson(exp(a + u[g]))", listed(n=counts, g=GROUP), priors)
        log_prior = stats.norm.logpdf(a, 0, sd)[:, None] + stats.halfnorm.logpdf(s, 0, sd)
        points.append(calls := [])
        truth = log_mean(logs.sum(-1) + log_prior) + np.log(4 * 3)
        assert_right(evidence_of(Task(model), calls.append), truth)
    assert sum(points[1]) < 4 * sum(points[0])


@pytest.mark.parametrize(
    ("formula", "curve", "prior", "grid"),
    [
        ("u[g]**2 + t", lambda u, t: u**2 + t, "normal(0.5, 1.5)", 0.5 + 1.5 * SCORES),
        ("sin(u[g] * t)", lambda u, t: np.sin(u * t), "uniform(1, 30)", midpoints(1, 30, 20000)),
        ("t > u[g]", lambda u, t: 1.0 * (t > u), "uniform(0, 4)", midpoints(0, 4, 20000)),
    ],
    ids=["two modes", "many modes", "steps"],
)
def test_groups_with_several_modes_count_them_all(formula, curve, prior, grid):
    random = np.random.default_rng(4)
    t = random.uniform(0, 4, 60)
    y = curve(random.choice(grid, 15)[GROUP], t) + 0.15 * random.normal(size=60)
    squares = by_group((y - curve(grid[:, None], t)) ** 2)
    logs = [
        log_mean(-0.5 * squares / s**2, 0).sum() - 60 * np.log(s * np.sqrt(2 * np.pi))
        for s in midpoints(0.05, 0.5, 60)
    ]
    priors = {"u": prior, "s": "uniform(0.05, 0.5)"}
    assert_evidence(
        only(f"y ~ normal({formula}, s)", listed(y=y, t=t, g=GROUP), priors), log_mean(logs)
    )


def test_draws_visit_both_modes_of_a_group():
    data = listed(y=4 + 0.1 * np.cos(np.arange(60)), g=GROUP)
    draws = evidence(model_of("y ~ normal(u[g]**2, 0.1)", data, {"u": "normal(0.25, 1)"})).draw(
        1000
    )
    assert np.mean(draws.values["u"] > 0) == pytest.approx(special.expit(1), abs=0.015)


def test_a_switch_for_each_row_is_a_mixture():
    y = np.random.default_rng(5).normal(size=50) * np.where(np.arange(50) % 8, 1, 6)
    priors = {"z": "bernoulli(p)", "p": "uniform(0, 1)", "m": "uniform(-2, 2)"}
    model = model_of("y ~ normal(m, where(z[row], 6, 1))", listed(y=y), priors)
    p, m = midpoints(0, 1, 200)[:, None, None], midpoints(-2, 2, 200)[:, None]
    wild, tame = p * stats.norm.pdf(y, m, 6), (1 - p) * stats.norm.pdf(y, m, 1)
    logs = np.log(wild + tame).sum(-1)
    found = evidence(model)
    assert_right(found, log_mean(logs))
    expected = np.einsum("pm,pmr->r", special.softmax(logs), wild / (wild + tame))
    assert found.draw(2000).values["z"].mean(0) == pytest.approx(expected, abs=0.04)


def test_an_unknown_count_for_each_site_is_summed():
    random = np.random.default_rng(6)
    seen = random.binomial(random.poisson(9, 15)[GROUP], 0.6)
    priors = {"N": "poisson(mean)", "mean": "uniform(1, 25)"}
    total = np.arange(150)
    likelihoods = np.exp(by_group(stats.binom.logpmf(seen, total[:, None], 0.6)))
    masses = stats.poisson.pmf(total, midpoints(1, 25, 400)[:, None])
    truth = log_mean(np.log(masses @ likelihoods).sum(1))
    assert_evidence(only("seen ~ binomial(N[g], 0.6)", listed(seen=seen, g=GROUP), priors), truth)


def test_a_switch_and_a_size_for_each_group():
    y = np.random.default_rng(7).normal(np.where(GROUP % 3, 0, GROUP / 4))
    priors = {"z": "bernoulli(p)", "p": "uniform(0, 1)", "u": "normal(0, 2)"}
    off, on = (
        np.exp([log_gaussian(own, np.eye(4) + v) for own in y.reshape(-1, 4)]) for v in (0, 4)
    )
    p = midpoints(0, 1, 400)[:, None]
    truth = log_mean(np.log(p * on + (1 - p) * off).sum(1))
    assert_evidence(only("y ~ normal(z[g] * u[g], 1)", listed(y=y, g=GROUP), priors), truth)


def test_a_switch_for_each_row_within_groups_that_differ():
    random = np.random.default_rng(8)
    y = random.normal(size=15)[GROUP] + random.normal(size=60) * np.where(np.arange(60) % 7, 0.5, 4)
    priors = {"z": "bernoulli(0.15)", "u": "normal(0, s)", "s": "uniform(0.2, 3)"}
    u, s = midpoints(-15, 15, 2000), midpoints(0.2, 3, 100)[:, None]
    rows = 0.15 * stats.norm.pdf(y, u[:, None], 4) + 0.85 * stats.norm.pdf(y, u[:, None], 0.5)
    integrals = stats.norm.pdf(u, 0, s) @ np.exp(by_group(np.log(rows))) * (u[1] - u[0])
    row = only("y ~ normal(u[g], where(z[row], 4, 0.5))", listed(y=y, g=GROUP), priors)
    assert_evidence(row, log_mean(np.log(integrals).sum(1)))


@pytest.mark.parametrize(("body", "kind"), [("u", ByGroup), ("np.roll(u, 2, -1)", type(None))])
def test_a_function_that_mixes_rows_is_not_taken_group_by_group(body, kind, tmp_path):
    (tmp_path / "own.py").write_text(f"import numpy as np\ndef seen(u):\n    return {body}\n")
    y = np.random.default_rng(9).normal(size=60)
    priors = {"u": "normal(0, 0.3)"}
    model = model_of(
        "y ~ normal(seen(u[g]), 1)",
        listed(y=y, g=GROUP),
        priors,
        functions=str(tmp_path / "own.py"),
    )
    assert route(model) is kind
    groups = GROUP if kind is ByGroup else np.roll(GROUP, 2)
    assert_right(evidence(model), log_gaussian(y, 0.09 * same(groups) + np.eye(60)))


def test_the_best_fit_of_a_logistic_model_has_a_free_level_for_each_group():
    random = np.random.default_rng(10)
    x = random.normal(size=60)
    k = random.binomial(6, special.expit(x + random.normal(size=15)[GROUP]))
    k[:4] = 0  # whose best level is infinite

    def cost(p):
        return -stats.binom.logpmf(k, 6, special.expit(p[0] * x + p[1:][GROUP])).sum()

    priors = {"a": "normal(0, 2)", "b": "normal(0, 2)", "u": "normal(0, s)", "s": "halfnormal(1)"}
    row = only("k ~ binomial(6, logistic(a + b * x + u[g]))", listed(k=k, x=x, g=GROUP), priors)
    assert row.max_log_likelihood == pytest.approx(
        -optimize.minimize(cost, np.zeros(16)).fun, abs=0.02
    )


def test_the_best_fit_does_not_lose_groups_that_their_effects_fit_perfectly():
    """With four answers, a level and a slope, most groups have their maximum at infinity."""
    random = np.random.default_rng(15)
    x = random.normal(size=60)
    y = 1 * (random.logistic(2 * x + random.normal(size=15)[GROUP]) > 0)

    def least_cost(rows):
        def cost(p):
            return -special.log_expit((2 * y[rows] - 1) * (p[0] + p[1] * x[rows])).sum()

        return optimize.minimize(cost, np.zeros(2)).fun

    highest = -sum(least_cost(group == GROUP) for group in range(15))
    priors = {"a": "normal(0, 2)", "b": "normal(0, 2)", "s": "halfnormal(1)", "t": "halfnormal(1)"}
    model = model_of(
        "y ~ bernoulli(logistic(a + u[g] + (b + v[g]) * x))",
        listed(y=y, x=x, g=GROUP),
        priors | {"u": "normal(0, s)", "v": "normal(0, t)"},
    )
    for seed in range(6):
        assert evidence(model, seed).max_log_likelihood == pytest.approx(highest, abs=0.1)


@pytest.mark.parametrize("intercept", ["normal(0, 1000)", "normal(0, 2)"])
def test_the_best_fit_does_not_need_a_centred_column(intercept):
    random = np.random.default_rng(17)
    years = random.integers(-10, 10, 60)
    t = random.exponential(np.exp(-0.05 * years - 0.5 * random.normal(size=15)[GROUP]))

    def cost(slope):
        exposures = by_group(t * np.exp(slope * years))
        return -(slope * years.sum() + np.sum(4 * np.log(4 / exposures) - 4))

    priors = {"a": intercept, "b": "normal(0, 1)", "u": "normal(0, s)", "s": "halfnormal(1)"}
    data = listed(t=t, year=2010 + years, g=GROUP)
    model = model_of("t ~ exponential(exp(a + b * year + u[g]))", data, priors)
    highest = -optimize.minimize_scalar(cost, bounds=(-1, 1)).fun
    for seed in range(8):
        assert evidence(model, seed).max_log_likelihood == pytest.approx(highest, abs=0.02)


def test_a_row_without_exposure_changes_nothing_under_a_vague_prior():
    counts, exposures = np.arange(60) % 4, 1.0 * (np.arange(60) % 4 > 0)
    priors = {"a": "normal(0, 1000)", "u": "normal(0, 0.5)"}
    row = only("n ~ poisson(e * exp(a + u[g]))", listed(n=counts, e=exposures, g=GROUP), priors)
    a, u = midpoints(-1, 2.5, 700), 0.5 * SCORES
    group = stats.poisson.pmf([1, 2, 3], np.exp(a[:, None] + u)[..., None]).prod(-1).mean(1)
    assert_evidence(row, np.log(group**15 @ stats.norm.pdf(a, 0, 1000) * (a[1] - a[0])))


def test_the_best_fit_of_thousands_of_groups_is_that_of_newtons_method():
    """A group whose answers are all alike adds nothing at its maximum, and is left out."""
    settings, data = large_study("logistic", 2000)
    order = np.argsort(data["group"], kind="stable")
    x, yes = (data[name][order].reshape(-1, 10) for name in ("x", "yes"))
    x, yes = (array[np.ptp(yes, axis=1) > 0] for array in (x, yes))

    def cost(slope):
        levels = np.zeros((len(x), 1))
        for _ in range(30):
            chances = special.expit(levels + slope * x)
            levels += ((yes - chances).sum(1) / (chances * (1 - chances)).sum(1))[:, None]
        return -special.log_expit((2 * yes - 1) * (levels + slope * x)).sum()

    highest = -optimize.minimize_scalar(cost, bounds=(0.5, 1.5)).fun
    found = occamflow.compare(settings, data).max_log_likelihood.item()
    assert found == pytest.approx(highest, abs=0.02)


# From a Laplace fit


def test_crossed_effects_on_counts():
    """Given the items the classes are independent, so a grid in each leaves six dimensions."""
    counts = np.random.default_rng(11).poisson(np.exp(0.7 * np.sin(CLASS) + 0.5 * np.cos(2 * ITEM)))
    priors = {"u": "normal(0, 0.7)", "v": "normal(0, s)", "s": "uniform(0.2, 1)"}
    model = model_of(
        "n ~ poisson(exp(u[c] + v[item]))", listed(n=counts, c=CLASS, item=ITEM), priors
    )
    cube = stats.qmc.Sobol(6, rng=0).random(2**16)
    v = ((0.2 + 0.8 * cube[:, :1]) * special.ndtri(cube[:, 1:]))[:, ITEM]
    nodes, weights = special.roots_hermitenorm(30)
    totals, exposures = counts @ np.eye(12)[CLASS], np.exp(v) @ np.eye(12)[CLASS]
    integrals = sum(
        w * np.exp(totals * u - exposures * np.exp(u))
        for u, w in zip(0.7 * nodes, weights / weights.sum(), strict=True)
    )
    truth = log_mean(v @ counts + np.log(integrals).sum(1)) - special.gammaln(counts + 1).sum()
    assert route(model) is LaplaceSampled
    assert_right(evidence(model), truth)


def test_crossed_effects_and_a_fixed_one_on_gamma_times():
    """Given the rest, each class is one integral, so seven dimensions are left for Sobol points."""
    times = np.random.default_rng(13).gamma(3, np.exp(0.3 * np.sin(CLASS) + 0.2 * X) / 3)
    priors = {"u": "normal(0, 0.4)", "v": "normal(0, s)", "s": "uniform(0.05, 0.4)"}
    model = model_of(
        "t ~ gamma(3, 3 * exp(-(b * x + u[c] + v[item])))",
        listed(t=times, c=CLASS, item=ITEM, x=X),
        priors | {"b": "normal(0, 0.3)"},
    )
    cube = stats.qmc.Sobol(7, rng=0).random(2**16)
    v = ((0.05 + 0.35 * cube[:, :1]) * special.ndtri(cube[:, 2:]))[:, ITEM]
    rest = 0.3 * special.ndtri(cube[:, 1:2]) * X + v
    scaled = (3 * times * np.exp(-rest)) @ np.eye(12)[CLASS]
    nodes, weights = special.roots_hermitenorm(30)
    integrals = sum(
        w * np.exp(-12 * u - scaled * np.exp(-u))
        for u, w in zip(0.4 * nodes, weights / weights.sum(), strict=True)
    )
    constant = np.sum(3 * np.log(3) + 2 * np.log(times) - special.gammaln(3))
    assert_right(evidence(model), log_mean(np.log(integrals).sum(1) - 3 * rest.sum(1)) + constant)


@pytest.mark.parametrize("is_censored", [False, True])
def test_crossed_effects_where_many_groups_show_only_a_bound(is_censored):
    """The posteriors of such groups are one-sided, and far from what the curvature suggests."""
    level = np.random.default_rng(16).normal(3 * np.sin(CLASS) - 1 + 0.5 * np.cos(2 * ITEM))
    y = np.maximum(level, 0) if is_censored else 1 * (level > 0)
    law = "censored(normal({}, 1), left=y <= 0)" if is_censored else "bernoulli(logistic({}))"
    priors = {"u": "normal(0, t)", "t": "uniform(1, 6)", "v": "normal(0, 0.5)"}
    model = model_of(f"y ~ {law.format('u[c] + v[item]')}", listed(y=y, c=CLASS, item=ITEM), priors)
    v = 0.5 * special.ndtri(stats.qmc.Sobol(5, rng=0).random(2**11))[:, None, ITEM]
    u = midpoints(-30, 30, 150)
    eta = u[:, None] + v
    if is_censored:
        rows = np.where(y > 0, -0.5 * ((y - eta) ** 2 + np.log(2 * np.pi)), special.log_ndtr(-eta))
    else:
        rows = special.log_expit((2 * y - 1) * eta)
    masses = stats.norm.pdf(u, 0, midpoints(1, 6, 40)[:, None]) * (u[1] - u[0])
    truth = log_mean(np.log(masses @ np.exp(rows @ np.eye(12)[CLASS])).sum(-1).ravel())
    assert route(model) is LaplaceSampled
    for seed in range(3):
        assert_right(evidence(model, seed), truth)


def test_a_precision_whose_prior_spans_hundreds_of_decades(monkeypatch):
    """Nearly all of gamma(0.001, 0.001) lies where the crossed effects' sd is over 1e50."""
    monkeypatch.setattr(choice, "linear_effects", lambda _: [])
    priors = {"u": "normal(0, 1)", "v": "normal(0, 1 / sqrt(p))", "p": "gamma(0.001, 0.001)"}
    model = model_of("y ~ normal(u[c] + v[item], 1)", PUPILS, priors)
    precisions = np.exp(midpoints(-12, 10, 220))
    logs = [log_gaussian(Y, same(CLASS) + same(ITEM) / p + UNIT) for p in precisions]
    logs += stats.gamma.logpdf(precisions, 0.001, scale=1000) + np.log(precisions)
    assert_right(evidence(model), log_mean(logs) + np.log(22))


def test_the_skew_correction_evens_the_weights_and_leaves_them_unbiased():
    def log_density(x):
        """Of twenty logarithms of gamma variables, about their mode and in its sds."""
        return (stats.loggamma.logpdf(np.log(20) + x / np.sqrt(20), 20) - np.log(20) / 2).sum(-1)

    normals = np.random.default_rng(0).standard_normal((20_000, 20))
    plain = log_density(normals) - stats.norm.logpdf(normals).sum(1)
    images, log_jacobians = SkewCorrection.fitted(log_density, 20)(normals)
    corrected = log_density(images) + log_jacobians - stats.norm.logpdf(normals).sum(1)
    assert log_mean(corrected) == pytest.approx(0, abs=0.01)
    assert corrected.var() < plain.var() / 5


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_beside_effects_find_both_slopes(seed):
    """Half the rows follow each of two slopes, and either half can be the outliers."""
    random, group = np.random.default_rng(seed), np.arange(48) // 6
    x = random.uniform(1, 3, 48)
    y = np.where(np.arange(48) % 2, 1.5, -0.7) * x + random.normal(0, 0.1, 8)[group]
    y += random.normal(0, 0.1, 48)
    priors = {"b": "normal(0, 2)", "u": "normal(0, s)", "s": "uniform(0, 0.2)"}
    model = model_of("y ~ cauchy(b * x + u[g], 0.1)", listed(y=y, x=x, g=group), priors)
    b, u = midpoints(-1.2, 2, 640), midpoints(-1.2, 1.2, 480)
    rows = stats.cauchy.pdf(y, b[:, None, None] * x + u[:, None], 0.1).reshape(640, 480, 8, 6)
    populations = np.diff(
        stats.norm.cdf(np.linspace(-1.2, 1.2, 481), 0, midpoints(0, 0.2, 40)[:, None])
    )
    logs = np.log(populations @ rows.prod(-1)).sum(-1) + stats.norm.logpdf(b, 0, 2)[:, None]
    assert_right(evidence(model), log_mean(logs) + np.log(3.2))


def test_nested_effects_on_yes_and_no():
    random = np.random.default_rng(12)
    classes = np.arange(240) // 4
    y = 1 * (
        random.logistic(size=240)
        < random.normal(size=20)[classes // 3] + random.normal(size=60)[classes]
    )
    priors = {"u": "normal(w[school], 1)", "w": "normal(0, s)", "s": "uniform(0, 3)"}
    model = model_of(
        "y ~ bernoulli(logistic(u[c]))", listed(y=y, c=classes, school=classes // 3), priors
    )
    nodes, weights = special.roots_hermitenorm(60)
    weights, yes = weights / weights.sum(), by_group(y)
    logs = []
    for s in midpoints(0, 3, 60):
        p = special.expit(s * nodes[:, None] + nodes)[..., None]
        of_classes = weights @ (p**yes * (1 - p) ** (4 - yes))
        logs.append(np.log(weights @ of_classes.reshape(60, 20, 3).prod(2)).sum())
    assert route(model) is LaplaceSampled
    assert_right(evidence(model), log_mean(logs))


# Many groups


@pytest.mark.slow
@pytest.mark.parametrize("kind", LARGE)
def test_ten_times_the_groups_take_about_ten_times_the_memory(kind):
    peaks = []
    for groups in (1000, 10_000):
        model = occamflow.load(*large_study(kind, groups)).model("m")
        tracemalloc.start()
        found = evidence(model)
        draws = found.draw(400).values
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found.diagnostics.is_reliable
        assert found.error <= 0.01
        for name, truth in {"a": 0.3, "b": 0.8, "tau": 1.0}.items():
            assert abs(draws[name].mean() - truth) < 4 * draws[name].std() < 7 / np.sqrt(groups)
    assert peaks[1] < min(12 * peaks[0], 300e6)


def test_the_errors_of_ten_thousand_groups_do_not_add_up():
    """Without a covariate there are only eleven kinds of group, which one grid serves."""
    random = np.random.default_rng(13)
    yes = random.binomial(10, special.expit(1.5 * random.normal(size=10_000)))
    u, s = midpoints(-12, 12, 1000), midpoints(1.3, 1.7, 200)[:, None]
    kinds = stats.norm.pdf(u, 0, s) @ stats.binom.pmf(range(11), 10, special.expit(u)[:, None])
    truth = log_mean(np.log(kinds * (u[1] - u[0])) @ np.bincount(yes)) + np.log(0.4 / 5)
    priors = {"u": "normal(0, s)", "s": "uniform(0, 5)"}
    assert_evidence(only("k ~ binomial(10, logistic(u[row]))", listed(k=yes), priors), truth)


# What is left


def test_a_prior_in_conflict_with_the_groups_leaves_a_mode_near_each():
    """Either the groups agree on a mean far out in its prior, or they scatter widely round zero."""
    y = 8 + 0.4 * np.cos(np.arange(12))
    priors = {"u": "normal(m, s)", "m": "student_t(100, 0, 1)", "s": "loguniform(0.05, 30)"}
    m, s = midpoints(-6, 10, 3200), np.exp(midpoints(np.log(0.05), np.log(30), 400))[:, None]
    logs = sum(stats.norm.logpdf(own, m, np.hypot(s, 0.1)) for own in y) + stats.t.logpdf(m, 100)
    assert_evidence(
        only("y ~ normal(u[row], 0.1)", listed(y=y), priors), log_mean(logs) + np.log(16)
    )


def test_a_scale_of_either_sign_has_twin_modes():
    data = listed(
        k=np.random.default_rng(14).binomial(8, special.expit(2 * np.cos(GROUP))), g=GROUP
    )
    law = "k ~ binomial(8, logistic(a + s * z[g]))"
    both, one = (
        only(law, data, {"a": "normal(0, 1)", "z": "normal(0, 1)", "s": prior}).log_evidence
        for prior in ("normal(0, 2)", "halfnormal(2)")
    )
    assert abs(both - one) < 0.03


def test_a_period_that_groups_share_is_found_among_hundreds():
    random = np.random.default_rng(15)
    t = random.uniform(0, 50, 60)
    y = random.normal(random.normal(size=15)[GROUP] * np.sin(7.3 * t), 0.5)
    # Each group's amplitude is integrated by the formula for one unknown.
    waves = np.sin(midpoints(1, 20, 40_000)[:, None] * t)
    precisions = 1 + by_group(waves**2) / 0.25
    logs = (0.5 * (by_group(waves * y) / 0.25) ** 2 / precisions - 0.5 * np.log(precisions)).sum(1)
    truth = log_mean(logs) + stats.norm.logpdf(y, 0, 0.5).sum()
    priors = {"A": "normal(0, 1)", "w": "uniform(1, 20)"}
    assert_evidence(
        only("y ~ normal(A[g] * sin(w * t), 0.5)", listed(y=y, t=t, g=GROUP), priors), truth
    )


# With other constructs


def test_effects_beside_a_gaussian_process():
    priors = {"u": "normal(0, 1)", "s": "uniform(0, 3)"}
    model = model_of("y ~ normal(u[c] + gp(x, matern12(s, 1)), 1)", PUPILS, priors)
    kernel = np.exp(-np.abs(np.subtract.outer(X, X)))
    logs = [log_gaussian(Y, same(CLASS) + s**2 * kernel + UNIT) for s in midpoints(0, 3, 200)]
    assert route(model) is LinearMixedModel
    assert_right(evidence(model), log_mean(logs))


def test_effects_in_a_differential_equation_agree_with_its_solution():
    t = np.tile([0.5, 1, 2, 4], 15)
    y = np.random.default_rng(16).normal(5 * np.exp(-np.exp(0.4 * np.sin(GROUP) - 1) * t), 0.3)
    data, priors = listed(y=y, t=t, g=GROUP), {"k": "lognormal(-1, s)", "s": "halfnormal(1)"}
    solved = study("y ~ normal(A, 0.3)", data, priors)
    solved["models"]["m"]["ode"] = {
        "time": "t",
        "by": "g",
        "initial": {"A": 5},
        "rates": {"A": "-k[g] * A"},
    }
    model = occamflow.load(solved).model("m")
    assert route(model) is ByGroup
    assert_right(
        evidence(model), only("y ~ normal(5 * exp(-k[g] * t), 0.3)", data, priors).log_evidence
    )


def test_subsets_beside_effects_average_their_members():
    priors = {"u": "normal(0, s)", "s": "uniform(0, 3)"}
    members = [
        only(f"y ~ normal(basis({own}) + u[c], 1)", PUPILS, priors).log_evidence
        for own in ("1", "1, x", "1, e", "1, x, e")
    ]
    row = only("y ~ normal(subsets(x, e, inclusion=0.5) + u[c], 1)", PUPILS, priors)
    assert_evidence(row, log_mean(members))
