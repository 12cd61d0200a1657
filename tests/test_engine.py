"""Each route of the engine, against an answer worked out another way."""

import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats

import occamflow
from benchmarks import problems
from occamflow import progress
from occamflow.evidence.likelihood.pointwise import pointwise
from tests.helpers import (
    assert_evidence,
    default_prior_evidence,
    log_gaussian,
    log_mean,
    midpoints,
    only,
    study,
)


@pytest.mark.parametrize("name", sorted(set(problems.expected()) - {"radiata"}))
def test_benchmark(name):
    row = occamflow.compare(problems.settings(name)).isel(model=0)
    assert_evidence(row, problems.expected()[name], slack=0.004)


@pytest.mark.parametrize("name", [name for name in problems.PROBLEMS if name != "radiata"])
def test_the_peers_are_given_the_same_likelihood(name, random):
    transform, log_likelihood = problems.by_hand(name)
    settings = problems.settings(name)
    points = transform(random.uniform(0.25, 0.75, (5, transform.size)))
    values = dict(zip(settings["models"][name]["priors"], points.T[..., None], strict=True))
    ours = pointwise(occamflow.load(settings).model(name))(values)
    np.testing.assert_allclose(log_likelihood(points), ours, rtol=1e-9)
    assert log_likelihood(points[0]) == pytest.approx(ours[0], rel=1e-9)


@pytest.mark.parametrize("size", [30, 50])
def test_linear_parameters_are_exact(size, random):
    columns = random.standard_normal((60, size))
    y = columns @ random.standard_normal(size) + random.standard_normal(60)
    mean = " + ".join(f"a{i} * x{i}" for i in range(size))
    data = {"y": y} | {f"x{i}": column for i, column in enumerate(columns.T)}
    priors = {f"a{i}": "normal(0.5, 2)" for i in range(size)}
    fit = occamflow.fit(study(f"y ~ normal({mean}, 1)", data, priors), "m")
    truth = log_gaussian(y - 0.5 * columns.sum(1), np.eye(60) + 4 * columns @ columns.T)
    assert fit["method"] == "exact"
    assert fit["log_evidence"] == pytest.approx(truth, abs=1e-8)
    best = -np.linalg.lstsq(columns, y)[1][0] / 2 - 30 * np.log(2 * np.pi)
    assert fit["max_log_likelihood"] == pytest.approx(best, abs=1e-6)
    covariance = np.linalg.inv(columns.T @ columns + np.eye(size) / 4)
    sds, means = np.sqrt(np.diag(covariance)), covariance @ (y @ columns + 0.5 / 4)
    np.testing.assert_allclose((fit.parameters["mean"] - means) / sds, 0, atol=0.07)
    np.testing.assert_allclose(fit.parameters["sd"], sds, rtol=0.05)


def test_a_users_function_can_take_anothers_many_components(tmp_path, random):
    (tmp_path / "own.py").write_text(
        "import numpy as np\n"
        "def waves(x, w): return np.stack([np.sin(w * x), np.cos(w * x), w * x], axis=-1)\n"
        "def first_two(parts): return parts[..., :2]\n"
    )
    x = np.linspace(0, 6, 20)
    data, priors = {"x": x, "y": np.sin(2 * x) + random.normal(0, 0.3, 20)}, {"w": "uniform(1, 3)"}
    nested = "y ~ normal(basis(first_two(waves(x, w)), range=1), 0.3)"
    truth = only("y ~ normal(basis(sin(w * x), cos(w * x), range=1), 0.3)", data, priors)
    row = only(nested, data, priors, functions=tmp_path / "own.py")
    assert row.log_evidence == pytest.approx(truth.log_evidence.item(), abs=1e-4)


def test_thirty_parameters_that_must_be_sampled(random):
    """One rate for each group, so the evidence is a product of negative binomials."""
    counts = random.poisson(random.gamma(3, 4, 30))
    # The weights are all but 0 and 1, which hides that the groups are independent.
    mean = " + ".join(f"r{i} * exp(-50 * (group - {i})**2)" for i in range(30))
    data = {"group": np.arange(30), "n": counts}
    row = only(f"n ~ poisson({mean})", data, {f"r{i}": "gamma(3, 0.25)" for i in range(30)})
    assert row.method == "importance sampling"
    assert_evidence(row, stats.nbinom.logpmf(counts, 3, 0.2).sum())


def test_priors_that_depend_on_other_parameters(random):
    y = random.normal(2, 0.5, 12)
    priors = {"precision": "gamma(2, 1)", "m": "normal(1, 3 / sqrt(precision))"}
    truth = stats.multivariate_t(np.ones(12), (np.eye(12) + 9) / 2, df=4).logpdf(y)
    assert_evidence(only("y ~ normal(m, 1 / sqrt(precision))", {"y": y}, priors), truth, 1e-3)
    # The same model in a form whose linearity is hidden.
    hidden = "y ~ normal(sinh(arcsinh(m)) + 0 * sin(u), precision**-0.5)"
    assert_evidence(only(hidden, {"y": y}, priors | {"u": "uniform(0, 1)"}), truth)


@pytest.mark.parametrize(
    ("prior", "peer"),
    [
        ("uniform(0, 1)", stats.uniform()),
        ("loguniform(1e-8, 10)", stats.loguniform(1e-8, 10)),
        ("exponential(5)", stats.expon(scale=0.2)),
        ("cauchy(0, 0.01)", stats.cauchy(0, 0.01)),
        ("gamma(0.3, 1)", stats.gamma(0.3)),
    ],
)
def test_linear_parameters_with_other_priors(prior, peer):
    """Three amplitudes, each seen by its own row, with one near zero and one beyond an edge."""
    y = np.array([0.03, 0.5, 1.1])
    amplitudes = peer.ppf(midpoints(0, 1, 400_000))
    truth = log_mean(stats.norm.logpdf(y[:, None], amplitudes, 0.1), 1).sum()
    likelihood = "y ~ normal(a * (k == 0) + b * (k == 1) + c * (k == 2), 0.1)"
    assert_evidence(only(likelihood, {"k": [0, 1, 2], "y": y}, dict.fromkeys("abc", prior)), truth)


def test_discrete_change_point_is_summed(random):
    counts = random.poisson(np.where(np.arange(30) < 12, 5, 2))

    def segment(part):
        return special.gammaln(part.sum() + 1) - (part.sum() + 1) * np.log(len(part) + 1)

    logs = [segment(counts[:k]) + segment(counts[k:]) for k in range(31)]
    truth = log_mean(logs) - special.gammaln(counts + 1).sum()
    priors = {"k": "discrete_uniform(0, 30)", "a": "exponential(1)", "b": "exponential(1)"}
    row = only("n ~ poisson(where(t < k, a, b))", {"t": np.arange(30), "n": counts}, priors)
    assert_evidence(row, truth)


def test_discrete_parameter_with_a_continuous_parent():
    priors = {"rate": "gamma(4, 0.5)", "n": "poisson(rate)"}
    row = only("y ~ binomial(n, 0.25)", {"y": [3]}, priors)
    assert_evidence(row, stats.nbinom.logpmf(3, 4, 2 / 3), 1e-3)


def test_continuous_parameter_with_a_discrete_parent():
    priors = {"k": "categorical(0.2, 0.8)", "m": "normal(5 * k, 1 + k)"}
    truth = np.log(0.2 * stats.norm.pdf(2, 0, np.sqrt(2)) + 0.8 * stats.norm.pdf(2, 5, np.sqrt(5)))
    row = only("y ~ normal(m, 1)", {"y": [2]}, priors)
    assert row.method == "exact"
    assert row.log_evidence == pytest.approx(truth, abs=1e-10)


def test_too_many_discrete_values_to_sum():
    row = only("y ~ normal(k, 1000)", {"y": [5e8]}, {"k": "discrete_uniform(1, 1e9)"})
    assert_evidence(row, -np.log(1e9))


def test_multinormal_follows_the_rows_kept(tmp_path, random):
    x = np.arange(8.0)
    covariance = np.exp(-np.abs(x[:, None] - x) / 2)
    np.savetxt(tmp_path / "c.dat", np.append(8, covariance))
    y = np.exp(-x / 3) + random.multivariate_normal(0 * x, covariance) / 10
    y[2] = np.nan
    priors = {"tau": "uniform(1, 6)", "s": "loguniform(0.01, 1)"}
    settings = study("y ~ multinormal(exp(-x / tau), s**2 * C)", {"x": x, "y": y}, priors)
    settings["data"]["first"] = 6
    row = occamflow.compare(settings | {"matrices": {"C": tmp_path / "c.dat"}}).isel(model=0)
    kept = [0, 1, 3, 4, 5]
    grid = itertools.product(midpoints(1, 6, 80), np.exp(midpoints(np.log(0.01), 0, 80)))
    logs = [
        log_gaussian((y - np.exp(-x / tau))[kept], s**2 * covariance[np.ix_(kept, kept)])
        for tau, s in grid
    ]
    assert_evidence(row, log_mean(logs), 2e-3)


@pytest.mark.parametrize("likelihood", ["y ~ normal(a + b * x, s)", "y ~ cauchy(a * b, s)"])
def test_no_rows_leave_the_prior(likelihood):
    priors = {"a": "uniform(0, 1)", "b": "normal(0, 1)", "s": "loguniform(1, 2)"}
    settings = study(likelihood, {"x": [1.0], "y": [2.0]}, priors)
    settings["data"]["first"] = 0
    fit = occamflow.fit(settings, "m")
    assert fit["log_evidence"] == pytest.approx(0, abs=0.01)
    assert stats.kstest(fit.posterior["a"].values[0], "uniform").statistic < 0.04


def test_undefined_on_a_sliver_counts_as_zero():
    truth = np.log(integrate.quad(lambda a: stats.norm.pdf(0.1, np.sqrt(a), 0.1), 0, 1)[0] / 1.005)
    assert_evidence(
        only("y ~ normal(sqrt(a), 0.1)", {"y": [0.1]}, {"a": "uniform(-0.005, 1)"}), truth
    )


def test_data_far_outside_an_unbounded_prior():
    row = only("y ~ normal(sinh(arcsinh(m)), 1)", {"y": [100.0]}, {"m": "normal(0, 1)"})
    assert_evidence(row, stats.norm.logpdf(100, 0, np.sqrt(2)), 1e-3)


def test_accuracy_can_be_asked_for():
    settings, truth = problems.settings("outliers"), problems.expected()["outliers"]
    errors = []
    for accuracy in (0.1, 0.001):
        row = occamflow.compare(settings | {"accuracy": accuracy}).isel(model=0)
        assert_evidence(row, truth, 4 * accuracy)
        errors.append(row.log_evidence_error.item())
    assert errors[1] <= 0.001 < errors[0] <= 0.1


def test_a_result_depends_on_the_seed_and_on_no_other_model():
    settings = problems.settings("outliers")
    alone = occamflow.compare(settings).log_evidence.item()
    settings["models"] = {"other": {"likelihood": "y ~ normal(0, 9)"}, **settings["models"]}
    assert occamflow.compare(settings).log_evidence.sel(model="outliers") == alone
    assert occamflow.fit(settings, "outliers")["log_evidence"] == alone
    assert occamflow.compare(settings, seed=2).log_evidence.sel(model="outliers") != alone


def test_progress_is_shown_only_on_long_work(capsys, monkeypatch):
    occamflow.compare(study("y ~ cauchy(m, 1)", {"y": [0]}, {"m": "normal(0, 1)"}))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    occamflow.compare(problems.settings("outliers"))
    assert "outliers: " in capsys.readouterr().err


@pytest.mark.parametrize("method", ["dynesty", pytest.param("nautilus", marks=pytest.mark.slow)])
def test_second_opinion(method):
    settings = study("y ~ normal(m, 1)", {"y": [1.0]}, {"m": "normal(0, 2)"}, method=method)
    fit = occamflow.fit(settings | {"accuracy": 0.03}, "m")
    assert fit["method"] == method
    assert_evidence(fit.dataset, stats.norm.logpdf(1, 0, np.sqrt(5)), 0.15)
    assert fit.parameters["mean"].item() == pytest.approx(0.8, abs=0.1)


def test_huge_counts_lose_no_digits():
    counts = 1e12 + np.array([0.0, 1e6, -2e6])
    row = only("n ~ poisson(rate)", {"n": counts}, {"rate": "uniform(0, 1e13)"})
    # Counts this large are Gaussian.
    best = stats.norm.logpdf(counts, counts.mean(), 1e6).sum()
    assert_evidence(row, best + np.log(np.sqrt(2 * np.pi / 3) * 1e6 / 1e13))


def test_noise_prior_that_reaches_zero_stays_exact(random):
    data = {"x": np.arange(30.0), "y": np.arange(30) + random.standard_normal(30)}
    row = only("y ~ normal(polynomial(x, 2))", data, {"sigma": "halfnormal(1)"})
    sigmas = midpoints(0.4, 2.4, 20)
    logs = [
        default_prior_evidence(data["y"], data["x"][:, None], s**2 * np.eye(30)) for s in sigmas
    ]
    assert row.method == "exact"
    assert_evidence(row, log_mean(logs + stats.halfnorm.logpdf(sigmas)) + np.log(2), 1e-3)
