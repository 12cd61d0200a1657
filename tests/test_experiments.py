"""Joint fits, transforms, mixtures, limits and events, against answers found without occamflow."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import occamflow
from tests.helpers import ROOT, assert_evidence, log_gaussian, log_mean, midpoints, only, study

LANGUAGE = ROOT / "tests" / "language"
EXPECTED = pd.read_csv(LANGUAGE / "expected.csv", index_col=["study", "model"]).log_evidence
STUDIES = [
    *("two_instruments", "log_or_not", "bad_points", "clusters", "survival"),
    *("detection_limit", "extra_zeros", "bump", "which_differ"),
]
X = np.linspace(0, 5, 12)
Y = 1 + 0.5 * X + 0.3 * np.cos(7 * X)
Z = 2 + 0.5 * X + 0.4 * np.sin(5 * X)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(own, marks=pytest.mark.slow) for own in range(1, 5))]
)
@pytest.mark.parametrize("name", STUDIES)
def test_the_studies_of_the_language(name, seed):
    table = occamflow.compare(LANGUAGE / f"{name}.yaml", seed=seed)
    assert table.log_evidence.to_series().to_dict() == pytest.approx(
        EXPECTED[name].to_dict(), abs=0.03
    )
    assert table.is_reliable.all()


def test_a_slope_that_two_tables_share_is_integrated_exactly():
    settings = {
        "tables": {
            "one": {"values": {"x": X, "y": Y}},
            "two": {"values": {"x": X[:7], "y": Z[:7]}},
        },
        "priors": {"a": "normal(0, 3)", "c": "normal(1, 2)", "b": "normal(0, 1)"},
        "models": {
            "m": {
                "likelihood": ["one.y ~ normal(a + b * x, 0.3)", "two.y ~ normal(c + b * x, 0.5)"]
            }
        },
    }
    is_first = np.arange(19) < 12
    design = np.column_stack([is_first, ~is_first, np.append(X, X[:7])])
    noise = np.diag(np.where(is_first, 0.3, 0.5) ** 2)
    residual = np.append(Y, Z[:7] - 1)
    prior = np.diag([9.0, 4, 1])
    fit = occamflow.fit(settings, "m")
    assert fit["method"] == "exact"
    assert fit["log_evidence"].item() == pytest.approx(
        log_gaussian(residual, noise + design @ prior @ design.T), abs=1e-9
    )
    covariance = np.linalg.inv(np.linalg.inv(prior) + design.T @ np.linalg.solve(noise, design))
    mean = covariance @ design.T @ np.linalg.solve(noise, residual)
    assert fit["posterior/b"].mean().item() == pytest.approx(
        mean[2], abs=0.1 * covariance[2, 2] ** 0.5
    )
    assert fit["posterior/b"].std().item() == pytest.approx(covariance[2, 2] ** 0.5, rel=0.05)
    assert fit["fitted/two.y"].sizes["row"] == 7


def test_statements_with_nothing_in_common_keep_their_own_exact_evidences():
    data, statements = (
        {"x": X, "y": Y, "z": Z},
        ["y ~ normal(polynomial(x, 2))", "z ~ normal(polynomial(x, 3))"],
    )
    both = only(statements, data)
    assert both.method == "exact"
    assert both.log_evidence.item() == pytest.approx(
        sum(only(own, data).log_evidence.item() for own in statements), abs=1e-6
    )
    fit = occamflow.fit(study(statements, data), "m")
    assert fit["parameters"].parameter.values.tolist() == ["sigma[y]", "sigma[z]"]
    assert fit["powers"].power.values.tolist() == ["y: 1", "y: x", "z: 1", "z: x", "z: x**2"]


def test_two_bases_that_share_a_noise():
    statements = [
        "y ~ normal(polynomial(x, 2, range=3), s)",
        "z ~ normal(polynomial(x, 2, range=3), s)",
    ]
    functions = np.linalg.qr(np.vander(X, 2))[0]
    signal = 9 * len(X) / 2 * functions @ functions.T
    logs = [
        sum(log_gaussian(own, signal + s**2 * np.eye(len(X))) for own in (Y, Z))
        for s in midpoints(0.05, 2, 400)
    ]
    row = only(statements, {"x": X, "y": Y, "z": Z}, {"s": "uniform(0.05, 2)"})
    assert_evidence(row, log_mean(logs), tolerance=0.002)


def test_a_gap_costs_only_the_statements_that_use_it_in_all_models():
    data = {"y": [1, 2, np.nan, 4], "z": [1, 2, 3, 4], "x": [1, np.nan, 3, 4]}
    plain = {"likelihood": ["y ~ normal(0, 3)", "z ~ normal(0, 3)"]}
    sloped = {"likelihood": ["z ~ normal(0, 3)", "y ~ normal(x, 3)"]}
    with pytest.warns(occamflow.DataWarning):
        table = occamflow.compare({"data": {"values": data}, "models": {"a": plain, "b": sloped}})
    rows = [[1, 4, 1, 2, 3, 4], [0, 0, 1, 2, 3, 4]]
    assert table.log_evidence.values == pytest.approx(stats.norm(0, 3).logpdf(rows).sum(1))


def test_a_column_can_be_observed_and_explain_another():
    row = only(
        ["z ~ normal(b * y, 0.5)", "y ~ normal(2, 1)"], {"y": Y, "z": Z}, {"b": "normal(0, 2)"}
    )
    truth = stats.norm(2, 1).logpdf(Y).sum() + log_gaussian(
        Z, 0.25 * np.eye(12) + 4 * np.outer(Y, Y)
    )
    assert row.log_evidence.item() == pytest.approx(truth, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "forward", "slope"),
    [
        ("log", np.log, lambda y: 1 / y),
        ("log10", np.log10, lambda y: 1 / (y * np.log(10))),
        ("log1p", np.log1p, lambda y: 1 / (1 + y)),
        ("sqrt", np.sqrt, lambda y: 0.5 / np.sqrt(y)),
        ("logit", special.logit, lambda y: 1 / (y * (1 - y))),
    ],
)
@pytest.mark.parametrize("law", ["normal(polynomial(x, 2))", "student_t(4, 0.1 * x, 1)"])
def test_a_transform_brings_its_jacobian(name, forward, slope, law):
    y = Y / 5
    plain = only(f"y ~ {law}", {"x": X, "y": forward(y)}).log_evidence.item()
    found = only(f"{name}(y) ~ {law}", {"x": X, "y": y}).log_evidence.item()
    assert found == pytest.approx(plain + np.log(slope(y)).sum(), abs=1e-8)


def test_a_limit_has_no_jacobian():
    data = {"y": Y, "is_limit": Y < 1.5}
    logs = only("log(y) ~ censored(normal(m, 0.5), left=is_limit)", data, {"m": "uniform(-2, 3)"})
    peer = stats.lognorm(0.5, 0, np.exp(midpoints(-2, 3, 2000))[:, None])
    assert_evidence(logs, log_mean(np.where(Y < 1.5, peer.logcdf(Y), peer.logpdf(Y)).sum(1)), 0.002)


def test_cells_mark_their_own_limits(tmp_path):
    (tmp_path / "d.csv").write_text("y\n<0.5\n1.2\n2.5\n≥ 3\n0.9\n< 0.5\n>3\n")
    row = occamflow.compare(
        study("y ~ censored(normal(1.5, 1))", {}) | {"data": tmp_path / "d.csv"}
    )
    peer = stats.norm(1.5, 1)
    truth = 2 * peer.logcdf(0.5) + 2 * peer.logsf(3) + peer.logpdf([1.2, 2.5, 0.9]).sum()
    assert row.log_evidence.item() == pytest.approx(truth)


def test_a_count_that_is_a_limit_includes_that_count():
    row = only("n ~ censored(poisson(3), right=n >= 5, left=n <= 1)", {"n": [1, 2, 5, 4]})
    peer = stats.poisson(3)
    assert row.log_evidence.item() == pytest.approx(
        peer.logcdf(1) + peer.logsf(4) + peer.logpmf([2, 4]).sum()
    )


@pytest.mark.parametrize(
    ("prior", "peer"),
    [
        ("truncated(normal(1, 2), 0, inf)", stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("truncated(normal(-30, 1), 0, 4)", stats.truncnorm(30, 34, -30, 1)),
        ("truncated(exponential(2), 1, 3)", stats.truncexpon(4, 1, 0.5)),
        (
            "mixture(3 * normal(0, 0.2) + normal(2, 1))",
            stats.Mixture([stats.Normal(sigma=0.2), stats.Normal(mu=2)], weights=[0.75, 0.25]),
        ),
    ],
)
@pytest.mark.parametrize("law", ["normal(m, 1)", "cauchy(m, 1)"])
def test_built_distributions_as_priors(prior, peer, law):
    noise = getattr(stats, {"normal": "norm", "cauchy": "cauchy"}[law.partition("(")[0]])
    truth, _ = integrate.quad(
        lambda m: peer.pdf(m) * noise.pdf([0.8, 1.6], m).prod(),
        -8,
        14,
        points=[0, 0.1, 1, 3, 4],
        limit=200,
    )
    assert_evidence(only(f"y ~ {law}", {"y": [0.8, 1.6]}, {"m": prior}), np.log(truth))


def test_no_events_are_data_too():
    row = only("t ~ events(n * uniform(0, 10), 0, 10)", {"t": []}, {"n": "uniform(0, 4)"})
    assert_evidence(row, np.log((1 - np.exp(-4)) / 4), tolerance=0.002)


def test_two_narrow_lines_among_many_events_are_found(random):
    lines = [random.normal(centre, 0.3, 25) for centre in (213.3, 613.3)]
    y = np.concatenate([random.uniform(0, 1000, 1500), *lines])
    law = "y ~ events(1500 * uniform(0, 1000) + repeat(2, s * normal(m, 0.3)), 0, 1000)"
    row = only(law, {"y": y}, {"s": "uniform(0, 60)", "m": "uniform(0, 1000)"})
    # Lines that lie apart are independent, and either term can be either line.
    truth = np.log(2) + len(y) * np.log(1.5) - 1500
    s = midpoints(0, 60, 120)[:, None]
    for centre in (213.3, 613.3):
        shapes = stats.norm.pdf(
            y[abs(y - centre) < 5], centre + midpoints(-1, 1, 200)[:, None], 0.3
        )
        truth += log_mean(np.log1p(s[..., None] * shapes / 1.5).sum(-1) - s) + np.log(2 / 1000)
    assert_evidence(row, truth)


@pytest.mark.parametrize(
    ("component", "priors", "shared"),
    [
        ("normal(m, s)", {"m": "uniform(-4, 9)", "s": "loguniform(0.3, 3)"}, ""),
        ("normal(m, sqrt(s))", {"m": "normal(2, 4)", "s": "inverse_gamma(2, 1)"}, ", shared=[s]"),
        ("poisson(m)", {"m": "gamma(1, 0.2)"}, ""),
    ],
)
def test_a_sum_over_allocations_agrees_with_plain_draws_from_the_prior(
    component, priors, shared, random
):
    y = np.array([0, 1, 1, 4, 5, 7.0])
    settings = study(
        f"y ~ mixture(repeat(3, w * {component}{shared}))", {"y": y}, priors | {"w": "gamma(2, 3)"}
    )
    shape = (1_000_000, 3)
    w = random.gamma(2, 1 / 3, shape)
    if component == "poisson(m)":
        m = random.gamma(1, 5, shape)
        density = lambda value: stats.poisson.pmf(value, m)  # noqa: E731
    else:
        m = random.normal(2, 4, shape) if shared else random.uniform(-4, 9, shape)
        s = random.gamma(2, 1, (len(m), 1)) ** -0.5 if shared else 0.3 * 10 ** random.random(shape)
        density = lambda value: stats.norm.pdf(value, m, s)  # noqa: E731
    weights = np.prod([(w * density(value)).sum(1) / w.sum(1) for value in y], axis=0)
    fit = occamflow.fit(settings, "m")
    assert fit["method"] == "sum over allocations"
    assert fit["log_evidence"].item() == pytest.approx(np.log(weights.mean()), abs=0.03)
    drawn = {name: np.stack([fit[f"posterior/{name}[{k}]"] for k in (1, 2, 3)]) for name in "wm"}
    assert drawn["m"].max(0).mean() == pytest.approx(np.average(m.max(1), weights=weights), abs=0.2)
    assert drawn["w"].max(0).mean() == pytest.approx(
        np.average(w.max(1), weights=weights), abs=0.04
    )


def test_definitions_are_put_in_and_reported_for_each_copy():
    settings = study(
        "y ~ normal(repeat(2, term), 0.3)",
        {"x": X, "y": 3 * np.exp(-X / 0.3) + np.exp(-X / 4)},
        {"a": "uniform(0, 5)", "tau": "loguniform(0.1, 10)"},
        define={"term": "a * fading", "fading": "exp(-x / tau)", "half_life": "tau * log(2)"},
    )
    posterior = occamflow.fit(settings, "m")["posterior"]
    assert {*posterior.data_vars} == {
        f"{name}[{k}]" for name in ("a", "tau", "half_life") for k in (1, 2)
    }
    assert posterior["half_life[2]"].values == pytest.approx(posterior["tau[2]"].values * np.log(2))


def test_copies_are_the_same_in_every_statement():
    statements = [f"{y} ~ normal(repeat(2, {a} * sin(w * x)), 0.3)" for y, a in ("ya", "zb")]
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)", "w": "uniform(1, 9)"}
    model = occamflow.load(study(statements, {"x": X, "y": Y, "z": Z}, priors)).model("m")
    assert [sorted(map(sorted, own)) for own in model.exchangeable] == [
        [["a[1]", "b[1]", "w[1]"], ["a[2]", "b[2]", "w[2]"]]
    ]


def test_text_is_compared_chosen_and_observed(tmp_path):
    rows = [
        "none,ill,1",
        "drug,well,1",
        " drug ,ill,1",
        "NA,ill,1",
        "none,ill,broken",
        "drug,well,1",
    ]
    (tmp_path / "d.csv").write_text("\n".join(["arm,state,run", *rows]))
    settings = study(
        'is_ill ~ bernoulli(where(arm == "none", 0.7, 0.2))',
        {},
        define={"is_ill": 'state == "ill"'},
    )
    settings["data"] = {"file": tmp_path / "d.csv", "where": 'run != "broken"'}
    with pytest.warns(occamflow.DataWarning, match="1 with a missing value .line 5.; 1 for which"):
        row = occamflow.compare(settings)
    assert row.log_evidence.item() == pytest.approx(np.log(0.7 * 0.8 * 0.2 * 0.8))


def test_a_matrix_loses_the_rows_that_where_leaves_out(tmp_path):
    covariance = 0.1 * np.exp(-abs(X[:, None] - X))
    np.savetxt(tmp_path / "C.txt", covariance)
    settings = study("y ~ multinormal(2, C)", {"x": X, "y": Y}, matrices={"C": tmp_path / "C.txt"})
    settings["data"]["where"] = "x < 1 or x > 3"
    kept = (X < 1) | (X > 3)
    truth = log_gaussian(Y[kept] - 2, covariance[kept][:, kept])
    assert occamflow.compare(settings).log_evidence.item() == pytest.approx(truth)


def test_other_data_replace_a_table_by_its_name():
    settings = {
        "tables": {"one": {"values": {"y": [1.0]}}, "two": {"values": {"y": [2.0]}}},
        "models": {"m": {"likelihood": ["one.y ~ normal(0, 1)", "two.y ~ normal(0, 1)"]}},
    }
    row = occamflow.compare(settings, data={"two": pd.DataFrame({"y": [0.5, 3]})})
    assert row.log_evidence.item() == pytest.approx(stats.norm.logpdf([1, 0.5, 3]).sum())


DATA = {"x": [1, 2, 3], "y": [0.5, 1.5, 2.5], "n": [0, 1, 3], "s": ["a", "b", "a"]}


@pytest.mark.parametrize(
    ("likelihoods", "cause"),
    [
        ([["y ~ normal(x, 1)", "x ~ normal(y, 1)"]], "in a circle"),
        ([["y ~ normal(0, 1)", "log(y) ~ normal(0, 1)"]], "count it twice"),
        ([["y ~ normal(0, 1)", "x ~ normal(0, 1)"], "y ~ normal(x, 1)"], "describes 'y', but m0"),
        (["y ~ censored(normal(0, 1), left=n == 0)", "y ~ normal(0, 1)"], "is a limit.* row 1"),
        (
            ["y ~ censored(normal(0, 1), left=n == 0)", "y ~ censored(normal(0, 1), right=n == 0)"],
            "which side",
        ),
        (["y ~ censored(normal(0, 1), left=n, right=n)"], "both sides"),
        (["y ~ events(3 * normal(0, 1), 0, 3)", "y ~ normal(0, 1)"], "how many rows"),
        (
            ["y ~ events(3 * normal(0, 1), 0, 3)", "y ~ events(3 * normal(0, 1), 0, 4)"],
            "windows differ",
        ),
        (["y ~ events(3 * normal(0, 1), 1, 3)"], "0.5 in row 1.*Widen the window"),
        (["y ~ events(x * normal(0, 1), 0, 3)"], "use no column"),
        (["n ~ mixture(point(0) + normal(1, 1))"], "discrete distribution to a continuous"),
        (["y ~ mixture(normal(0, 1) + 2)"], "'2' is not a weight times"),
        (["y ~ mixture(-1 * normal(0, 1) + 2 * normal(1, 1))"], "cannot be negative"),
        (["y ~ mixture(censored(normal(0, 1)))"], "cannot stand inside"),
        (["y ~ truncated(normal(0, 1), 3, 0)"], "low < high"),
        (["log(n) ~ normal(0, 1)"], "0 in row 1, but log.n. needs n > 0"),
        (["log(x) ~ poisson(1)"], "gives probabilities"),
        (['y ~ normal(s == "c", 1)'], 'never "c".*holds a, b'),
        (['y ~ normal(x == "a", 1)'], "holds numbers"),
        (['y ~ normal(x + "a", 1)'], "can only be compared"),
        (["y ~ normal(s, 1)"], "not a number.*state =="),
        (["y ~ normal(other.x, 1)"], "no table 'other'"),
    ],
)
def test_what_has_no_meaning_is_refused_with_its_cause(likelihoods, cause):
    models = {f"m{place}": {"likelihood": own} for place, own in enumerate(likelihoods)}
    with pytest.raises(occamflow.StudyError, match=cause):
        occamflow.load({"data": {"values": DATA}, "models": models})


@pytest.mark.parametrize(
    ("define", "likelihood", "cause"),
    [
        ({"a": "b", "b": "a + 1"}, "y ~ normal(a, 1)", "in a circle"),
        ({"a": "tua * 2"}, "y ~ normal(0, 1)", "no model here uses 'a'"),
        ({"x": "2"}, "y ~ normal(x, 1)", "both a column and"),
        ({"d": "2 * y"}, "d ~ normal(y, 1)", "'y' is the observed column"),
        ({"d": "2 * y"}, ["d ~ normal(0, 1)", "y ~ normal(0, 1)"], "count the data twice"),
        ({"d": "log(n)"}, "d ~ normal(0, 1)", "no finite value in row 1"),
        (
            {"a0": "x"} | {f"a{k + 1}": f"a{k} * a{k}" for k in range(60)},
            "y ~ normal(a60, 1)",
            "at most",
        ),
    ],
)
def test_faulty_definitions_are_refused(define, likelihood, cause):
    with pytest.raises(occamflow.StudyError, match=cause):
        occamflow.load(study(likelihood, DATA, define=define))


def test_the_account_of_the_data_lists_the_labels_that_count_as_zero():
    def account(results):
        settings = {
            "data": {"values": {"result": results}},
            "define": {"bad": 'result == "reject"'},
            "models": {"m": {"likelihood": "bad ~ bernoulli(0.3)"}},
        }
        return occamflow.compare(settings).attrs["data_read"]

    two = ["accept"] * 3 + ["reject"] * 2
    assert "is 0 for" not in account(two)
    assert account([*two, "rejected", "not tested", "not tested"]).endswith(
        'bad is 0 for "accept" (3), "not tested" (2), "rejected" (1), and 1 for "reject" (2).'
    )


@pytest.mark.parametrize(
    ("likelihood", "message"),
    [
        ("t ~ censored(exponential(p), right=cut)", "'t' is -1 in row 2, but exponential needs"),
        ("n ~ censored(exponential(p), right=status)", "'status' is 2 in row 3.*status == 1"),
        ("n ~ binomial(status, p)", "'n' is 3 in row 3, but binomial needs n <= status"),
        ("cut ~ bernoulli(probit(p))", r"write erfc\(-z / sqrt\(2\)\) / 2"),
    ],
)
def test_a_likely_slip_in_limits_trials_or_links_is_named(likelihood, message):
    data = {"t": [2, -1, 3], "cut": [0, 1, 0], "status": [1, 1, 2], "n": [1, 1, 3]}
    with pytest.raises(occamflow.StudyError, match=message):
        only(likelihood, data, {"p": "uniform(0, 1)"})
