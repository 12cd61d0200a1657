"""What a fit holds besides its evidence: draws, coefficients, bands and warnings."""

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from occamflow.store.files import write_result
from tests.helpers import CASES, only, study


@pytest.fixture
def quadratic(random):
    x = np.linspace(10, 14, 30)
    return {"x": x, "y": 1 + 0.1 * (x - 12) ** 2 + 0.5 * random.standard_normal(30)}


def test_coefficients_at_known_noise_are_gulls(quadratic):
    fit = occamflow.fit(study("y ~ normal(polynomial(x, 3, range=0.4), 0.5)", quadratic), "m")
    powers = np.vander(quadratic["x"], 3, increasing=True)
    best, squares = np.linalg.lstsq(powers, quadratic["y"])[:2]
    covariance = 0.25 * np.linalg.inv(powers.T @ powers)
    shrinkage = 1 / (1 + 0.25 * 3 / (30 * 0.4**2))
    assert fit["shrinkage"] == pytest.approx(shrinkage)
    assert fit["residual_sum_of_squares"] == pytest.approx(squares[0])
    assert fit.powers["power"].values.tolist() == ["1", "x", "x**2"]
    np.testing.assert_allclose(fit.powers["least_squares"], best, rtol=1e-8)
    np.testing.assert_allclose(fit.powers["least_squares_covariance"], covariance, rtol=1e-7)
    np.testing.assert_allclose(fit.powers["mean"], shrinkage * best, rtol=1e-8)
    np.testing.assert_allclose(fit.powers["covariance"], shrinkage * covariance, rtol=1e-7)
    chebyshev = np.polynomial.Chebyshev.fit(quadratic["x"], quadratic["y"], 2).coef
    np.testing.assert_allclose(fit.coefficients["least_squares"], chebyshev, rtol=1e-8)

    places = np.vander(fit.prediction["at"].values[0], 3, increasing=True)
    sd = np.sqrt(shrinkage * np.einsum("pi,ij,pj->p", places, covariance, places))
    assert np.all(np.abs(fit.prediction["mean"] - places @ (shrinkage * best)) < 0.1 * sd)
    np.testing.assert_allclose(fit.prediction["sd"], sd, rtol=0.05)


@pytest.mark.parametrize("noise", ["", ", error"])
def test_draws_of_coefficients_match_their_moments(quadratic, noise):
    data = quadratic | {"error": np.linspace(0.2, 1, 30)}
    fit = occamflow.fit(study(f"y ~ normal(polynomial(x, 3){noise})", data), "m")
    draws, moments = fit.posterior["coefficient"].values[0], fit.coefficients
    assert np.all(np.abs(draws.mean(0) - moments["mean"]) < 0.08 * moments["sd"])
    np.testing.assert_allclose(draws.std(0), moments["sd"], rtol=0.05)


def test_noise_follows_chi_squared(random):
    x = np.linspace(0, 1, 20)
    y = 1e4 * x + random.standard_normal(20)
    likelihood = "y ~ normal(polynomial(x, 2, range=R), sigma)"
    priors = {"R": "loguniform(1, 1e7)", "sigma": "loguniform(1e-3, 1e3)"}
    fit = occamflow.fit(study(likelihood, {"x": x, "y": y}, priors), "m")
    squares = np.polyfit(x, y, 1, full=True)[1][0]
    assert (
        stats.kstest(squares / fit.posterior["sigma"].values[0] ** 2, "chi2", (18,)).statistic
        < 0.01
    )
    # Under the default prior, integrating out g costs one more degree of freedom.
    fit = occamflow.fit(study("y ~ normal(polynomial(x, 2))", {"x": x, "y": y}), "m")
    assert (
        stats.kstest(squares / fit.posterior["sigma"].values[0] ** 2, "chi2", (17,)).pvalue > 1e-3
    )


def test_gulls_approximations():
    x, y = np.loadtxt(CASES / "blind_test.csv", delimiter=",", skiprows=1).T
    priors = {"sigma": "loguniform(1e-6, 100)", "R": "loguniform(0.01, 1000)"}
    settings = study("y ~ normal(polynomial(x, 10, range=R), sigma)", {"x": x, "y": y}, priors)
    fit = occamflow.fit(settings, "m")
    squares = np.polynomial.Chebyshev.fit(x, y, 9, full=True)[1][0][0]
    printed = special.gammaln(5) + special.gammaln(45) + 45 * np.log(y @ y / squares)
    constant = -50 * np.log(np.pi * (y @ y)) - np.log(4 * np.log(1e8) * np.log(1e5))
    assert fit["log_evidence_closed_form"] == pytest.approx(printed + constant, abs=1e-5)
    # A Gaussian at the peak of a gamma density is Stirling's formula.
    stirling = 1 / (12 * 5) + 1 / (12 * 45)
    shortfall = fit["log_evidence"] - fit["log_evidence_steepest_descents"]
    assert shortfall == pytest.approx(stirling, abs=1e-3)


def test_band_is_averaged_over_models():
    settings = {
        "data": {"values": {"y": [0.0]}},
        "models": {
            name: {"likelihood": "y ~ normal(m, 1)", "priors": {"m": prior}, "probability": weight}
            for name, prior, weight in (("low", "normal(-4, 1)", 3), ("high", "normal(4, 1)", 1))
        },
    }
    band = occamflow.predict(settings).isel(point=0)
    assert band["mean"] == pytest.approx(-1, abs=0.04)
    assert band["sd"] == pytest.approx(np.sqrt(0.5 + 3), abs=0.04)
    below = [stats.norm.cdf(band["quantiles"], centre, np.sqrt(0.5)) for centre in (-2, 2)]
    assert 0.75 * below[0] + 0.25 * below[1] == pytest.approx(band["level"].values, abs=0.02)


def test_prediction_at_new_places(quadratic):
    settings = study("y ~ normal(polynomial(x, M))", quadratic, each={"M": "1..4"})
    band = occamflow.predict(settings, at={"X": [9, 20]}, model="m[M=3]")
    truth = np.polyval(occamflow.fit(settings, "m[M=3]").powers["mean"].values[::-1], [9, 20])
    assert np.all(np.abs(band["mean"] - truth) < 0.1 * band["sd"])
    with pytest.raises(occamflow.StudyError, match="give values for x"):
        occamflow.predict(settings, at={"t": [1]})


def test_polynomial_of_a_parameter_has_coefficients_for_each_draw(quadratic):
    settings = study(
        "y ~ normal(polynomial((x - c)**2, 2), 0.5)", quadratic, {"c": "uniform(10, 14)"}
    )
    fit = occamflow.fit(settings, "m")
    c, (level, slope) = fit.posterior["c"].values[0], fit.posterior["power_coefficient"].values[0].T
    assert np.mean(level + slope * (10 - c) ** 2) == pytest.approx(
        fit.prediction["mean"][0].item(), abs=1e-9
    )


def test_information_and_best_fit_of_a_gaussian():
    fit = occamflow.fit(study("y ~ normal(m, 1)", {"y": [3.0]}, {"m": "normal(0, 10)"}), "m")
    variance, mean = 100 / 101, 300 / 101
    divergence = 0.5 * (np.log(100 / variance) + (variance + mean**2) / 100 - 1)
    assert fit["information"] == pytest.approx(divergence, abs=0.05)
    assert fit["max_log_likelihood"] == pytest.approx(stats.norm.logpdf(0), abs=1e-9)
    assert fit.parameters["mean"].item() == pytest.approx(mean, abs=0.06)


def test_draws_respect_a_prior_that_cuts_linear_parameters(random):
    x = np.linspace(-1, 1, 10)
    data = {"x": x, "y": -0.2 + x + 0.3 * random.standard_normal(10)}
    priors = {"a": "uniform(0, 5)", "b": "uniform(-9, 9)", "u": "uniform(0, 1)"}
    fit = occamflow.fit(study("y ~ normal(a + b * x + 0 * sin(u), 0.3)", data, priors), "m")
    sd, centre = 0.3 / np.sqrt(10), data["y"].mean()
    truth = stats.truncnorm(-centre / sd, np.inf, centre, sd)
    assert fit["method"] == "importance sampling"
    assert stats.kstest(fit.posterior["a"].values[0], truth.cdf).statistic < 0.03
    assert "a lies against the lower edge" in fit["warnings"].item()
    at_edge = data["y"] - x * (x @ data["y"]) / (x @ x)
    assert fit["max_log_likelihood"] == pytest.approx(
        stats.norm.logpdf(at_edge, 0, 0.3).sum(), abs=1e-4
    )


def test_exchangeable_terms_are_numbered_in_order(random):
    t = np.linspace(0, 10, 80)
    y = 3 * np.exp(-t / 0.5) + 2 * np.exp(-t / 4) + 0.01 * random.standard_normal(80)
    priors = {"a": "uniform(0, 10)", "tau": "loguniform(0.05, 50)"}
    fit = occamflow.fit(
        study("y ~ normal(repeat(2, a * exp(-t / tau)))", {"t": t, "y": y}, priors), "m"
    )
    means = fit.parameters["mean"].sel(parameter=["a[1]", "tau[1]", "a[2]", "tau[2]"])
    assert means.values == pytest.approx([3, 0.5, 2, 4], rel=0.03)


def test_discrete_draws_follow_their_posterior():
    settings = study("y ~ binomial(n, 0.5)", {"y": [4]}, {"n": "poisson(6)"})
    draws = occamflow.fit(settings, "m").posterior["n"].values[0]
    # Thinning leaves the unseen part Poisson.
    assert np.bincount(draws.astype(int) - 4)[:6] / 4000 == pytest.approx(
        stats.poisson.pmf(np.arange(6), 3), abs=0.03
    )


@pytest.mark.parametrize(
    ("y", "prior", "warning"),
    [
        (3, "uniform(0, 1e6)", ""),
        (3, "uniform(2.99, 3.01)", ""),
        (3, "halfnormal(1e6)", ""),
        (0, "uniform(0, 10)", "lower edge"),
        (9, "loguniform(1, 8)", "upper edge"),
        (9, "normal(0, 1)", "upper tail"),
        (9, "discrete_uniform(1, 8)", "upper edge"),
    ],
)
def test_edge_warnings(y, prior, warning):
    text = only("y ~ normal(m, 0.3)", {"y": [y]}, {"m": prior}).warnings.item()
    assert warning in text
    assert bool(text) == bool(warning)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_a_fit(quadratic, tmp_path):
    import arviz

    fit = occamflow.fit(study("y ~ normal(polynomial(x, 2))", quadratic), "m")
    write_result(fit, tmp_path / "fit.nc")
    for source in (fit.posterior.to_dataset(), arviz.from_netcdf(tmp_path / "fit.nc")):
        summary = arviz.summary(source, var_names=["sigma"], kind="stats", round_to=6)
        assert summary["mean"].item() == pytest.approx(fit.parameters["mean"].item(), abs=1e-5)
