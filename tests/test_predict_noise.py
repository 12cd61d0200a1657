"""Predictions of counts, mixtures and Gaussian processes, against answers found by formula."""

import numpy as np
import pytest
from scipy import stats

import occamflow
from occamflow import StudyError, solve
from tests.helpers import midpoints, study

ERRORS = 4.5 / np.sqrt(4000)  # how far a mean of the draws may miss, in their sd


@pytest.mark.parametrize(
    ("likelihood", "parts"),
    [
        ("poisson(3 * x)", lambda x: [(1, stats.poisson(3 * x))]),
        ("binomial(9, x / 5)", lambda x: [(1, stats.binom(9, x / 5))]),
        ("negative_binomial(3 * x, 5)", lambda x: [(1, stats.nbinom(5, 5 / (5 + 3 * x)))]),
        ("beta_binomial(9, x, 2)", lambda x: [(1, stats.betabinom(9, x, 2))]),
        (
            "mixture(x * point(0) + 3 * poisson(7) + 2 * binomial(4, 0.5))",
            lambda x: [(x, stats.bernoulli(0)), (3, stats.poisson(7)), (2, stats.binom(4, 0.5))],
        ),
        (
            "mixture(0.3 * normal(x, 1) + 0.7 * normal(9, 2))",
            lambda x: [(0.3, stats.norm(x, 1)), (0.7, stats.norm(9, 2))],
        ),
    ],
)
@pytest.mark.parametrize("at", [None, {"x": [2, 3]}])
def test_counts_and_mixtures_have_their_moments(likelihood, parts, at):
    data = {"x": [1, 4], "y": [2, 3]}
    band = occamflow.predict(study(f"y ~ {likelihood}", data), at, noise=True)
    for point, x in enumerate((at or data)["x"]):
        weights, peers = zip(*parts(x), strict=True)
        mean, square = (np.average([p.moment(n) for p in peers], weights=weights) for n in (1, 2))
        sd = np.sqrt(square - mean**2)
        assert band["mean"][point] == pytest.approx(mean, abs=ERRORS * sd)
        assert band["sd"][point] == pytest.approx(sd, rel=ERRORS)


def matern32(first, second, amplitude, length):
    lag = np.sqrt(3) * np.abs(np.subtract.outer(first, second)) / length
    return amplitude**2 * (1 + lag) * np.exp(-lag)


def kriged(covariance, cross, variances, y):
    """The mean and the variance at new points, by a dense solve."""
    gain = np.linalg.solve(covariance, cross.T).T
    return gain @ y, variances - (gain * cross).sum(1)


def assert_band(band, mean, variance, errors=ERRORS):
    np.testing.assert_array_less(np.abs(band["mean"] - mean), errors * np.sqrt(variance))
    np.testing.assert_allclose(band["sd"], np.sqrt(variance), rtol=errors)


T = np.array([0.0, 0.7, 1.1, 2.5, 4.0, 4.4, 6.0, 7.5])
SERIES = {"t": T, "y": 3 + 2 * np.sin(T), "error": np.linspace(0.2, 0.6, 8)}


@pytest.mark.parametrize("noise", [False, True])
@pytest.mark.parametrize("at", [None, {"t": [0.7, 3.2, 30.0], "error": [0.1, 1.0, 2.0]}])
def test_a_process_and_a_free_level_are_conditioned_on_the_data(at, noise):
    likelihood = "y ~ normal(a + gp(t, matern32(2, 1.5) + matern32(0.5, 9)), error)"
    band = occamflow.predict(study(likelihood, SERIES, {"a": "normal(0, 4)"}), at, noise=noise)
    times = band["at"].sel(column="t").values

    def kernel(first, second):
        return 16 + matern32(first, second, 2, 1.5) + matern32(first, second, 0.5, 9)

    variances = 20.25 + (np.square((at or SERIES)["error"]) if noise else 0)
    covariance = kernel(T, T) + np.diag(SERIES["error"] ** 2)
    # The level is drawn a quarter as often as the process.
    assert_band(band, *kriged(covariance, kernel(times, T), variances, SERIES["y"]), 2 * ERRORS)


def test_a_prediction_averages_over_the_kernels_parameters():
    likelihood = "y ~ normal(gp(t, matern32(3, length)), error)"
    times, lengths = np.array([3.2, 9.0]), midpoints(0.3, 6, 200)
    band = occamflow.predict(study(likelihood, SERIES, {"length": "uniform(0.3, 6)"}), {"t": times})
    weights, moments = [], []
    for length in lengths:
        covariance = matern32(T, T, 3, length) + np.diag(SERIES["error"] ** 2)
        weights.append(stats.multivariate_normal(cov=covariance).pdf(SERIES["y"]))
        mean, variance = kriged(covariance, matern32(times, T, 3, length), 9, SERIES["y"])
        moments.append([mean, variance + mean**2])
    mean, square = np.average(moments, 0, weights)
    assert_band(band, mean, square - mean**2)


def test_each_group_has_its_own_process_on_the_modelled_scale():
    data = SERIES | {"site": np.array(list("aaaabbbb"))}
    settings = study("log(y) ~ normal(gp(t, matern32(1, 2), by=site), 0.1)", data)
    band = occamflow.predict(settings, {"t": [3, 3], "site": ["a", "b"]})
    for point, rows in enumerate((slice(4), slice(4, 8))):
        covariance = matern32(T[rows], T[rows], 1, 2) + 0.01 * np.eye(4)
        mean, variance = kriged(
            covariance, matern32([3], T[rows], 1, 2), 1, np.log(data["y"][rows])
        )
        median = band["quantiles"].sel(level=0.5)[point].item()
        assert np.log(median) == pytest.approx(mean[0], abs=1.25 * ERRORS * np.sqrt(variance[0]))
    assert occamflow.predict(settings).sizes["point"] == len(T)
    with pytest.raises(StudyError, match="give values for site"):
        occamflow.predict(settings, {"t": [3]})


def test_a_known_covariance_gives_the_noise_only_at_its_rows(tmp_path):
    matrix = matern32(T, T, 1, 2) + np.diag(T)
    np.savetxt(tmp_path / "C.txt", matrix)
    settings = study("y ~ multinormal(t, 4 * C)", SERIES, matrices={"C": str(tmp_path / "C.txt")})
    assert_band(occamflow.predict(settings, noise=True), T, 4 * np.diag(matrix))
    with pytest.raises(StudyError, match="says nothing of new rows"):
        occamflow.predict(settings, {"t": [1]}, noise=True)


def test_each_group_of_by_is_fitted_once(monkeypatch):
    data = {"well": [1, 1, 2, 2], "y": [1, 2, 5, 6]}
    loaded = occamflow.load(study("y ~ normal(a, 1)", data, {"a": "normal(0, 1)"}, by="well"))
    fitted, evidences_of = [], solve.evidences_of

    def counting(study, names, meter):
        fitted.extend([study.shown] * len(names))
        return evidences_of(study, names, meter)

    monkeypatch.setattr(solve, "evidences_of", counting)
    for _ in range(2):
        band = occamflow.predict(loaded, {"well": [2, 1]})
        assert_band(band, np.array([11 / 3, 1]), 1 / 3)
    assert sorted(fitted) == [1, 2]
