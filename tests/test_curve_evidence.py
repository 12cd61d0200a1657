"""Evidences of basis terms, against dense Gaussians and high-precision least squares."""

import tracemalloc

import mpmath
import numpy as np
import pytest
from scipy import stats

import occamflow
from occamflow.study.yaml_file import read_yaml
from tests.helpers import (
    CASES,
    default_prior_evidence,
    log_gaussian,
    log_mean,
    midpoints,
    only,
    projector,
    study,
)

SCAN = "y ~ normal(polynomial(x, M))"


def scan(x, y, most=8, likelihood=SCAN, **columns):
    data = {"x": x, "y": y, **columns}
    return occamflow.compare(study(likelihood, data, each={"M": f"1..{most}"}))


@pytest.fixture
def curve(random):
    x, error = np.sort(random.uniform(0, 3, 25)), random.uniform(0.1, 0.6, 25)
    return {"x": x, "error": error, "y": 4 + x - 0.5 * x**2 + error * random.standard_normal(25)}


def test_blind_test_under_the_papers_prior(monkeypatch):
    monkeypatch.chdir(CASES)
    case = read_yaml(CASES / "curve-fitting.yaml")["blind_test"]
    table = occamflow.compare(case["study"])
    assert table.log_evidence.values == pytest.approx(case["expect"]["log_evidence"], abs=1e-3)
    assert set(table.method.values) == {"exact"}


@pytest.mark.parametrize("noise", ["0.3", "error"])
@pytest.mark.parametrize(
    ("mean", "functions", "has_constant"),
    [
        ("polynomial(x, 3)", lambda x: [x, x**2], True),
        ("fourier(x, 1, 4)", lambda x: [np.cos(np.pi * x / 2), np.sin(np.pi * x / 2)], True),
        ("basis(1, exp(x)) + polynomial(x, 2)", lambda x: [x, np.exp(x)], True),
        ("basis(x, sqrt(x))", lambda x: [x, np.sqrt(x)], False),
    ],
)
def test_default_prior_with_known_noise(curve, noise, mean, functions, has_constant):
    sd = curve["error"] if noise == "error" else np.full(25, 0.3)
    matrix = np.transpose(functions(curve["x"]))
    truth = default_prior_evidence(curve["y"], matrix, np.diag(sd**2), has_constant)
    row = only(f"y ~ normal({mean}, {noise})", curve)
    assert row.log_evidence == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("rows", [3, 4, 9, 25])
def test_default_prior_with_unknown_noise(curve, rows):
    x, y = curve["x"][:rows], curve["y"][:rows]
    spread, centred = y.std(), y - y.mean()
    explained = centred @ projector((x - x.mean())[:, None]) @ centred
    low, high = np.log(1e-15 * np.abs(y).max()), np.log(100 * spread)
    variance = np.exp(2 * midpoints(low, high, 6000))[:, None]
    g = np.exp(midpoints(-6, 80, 900))
    logs = -0.5 * (
        rows * np.log(2 * np.pi * variance)
        + np.log1p(100 * rows * spread**2 / variance)
        + np.log1p(g)
        + (centred @ centred - explained + explained / (1 + g)) / variance
    )
    truth = log_mean(logs + stats.invgamma.logpdf(g, 0.5, scale=rows / 2) + np.log(86 * g))
    assert scan(x, y, 2).log_evidence[1] == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("noise", ["0.3", "error"])
def test_papers_prior_with_known_noise(curve, noise):
    sd = curve["error"] if noise == "error" else np.full(25, 0.3)
    signal = 25 * 5.0**2 / 3 * projector(np.vander(curve["x"], 3))
    row = only(f"y ~ normal(polynomial(x, 3, range=5), {noise})", curve)
    assert row.log_evidence == pytest.approx(
        log_gaussian(curve["y"], np.diag(sd**2) + signal), abs=1e-8
    )


def test_basis_with_a_covariance(curve, tmp_path):
    x = curve["x"]
    noise = 0.1 * np.exp(-np.abs(x[:, None] - x)) + np.diag(curve["error"] ** 2)
    np.savetxt(tmp_path / "c.txt", noise)
    matrices = {"C": tmp_path / "c.txt"}
    default = only("y ~ multinormal(polynomial(x, 2), C)", curve, matrices=matrices)
    truth = default_prior_evidence(curve["y"], x[:, None], noise)
    assert default.log_evidence == pytest.approx(truth, abs=1e-4)
    papers = only("y ~ multinormal(polynomial(x, 2, range=3), 4 * C)", curve, matrices=matrices)
    truth = log_gaussian(curve["y"], 4 * noise + 25 * 9 / 2 * projector(np.vander(x, 2)))
    assert papers.log_evidence == pytest.approx(truth, abs=1e-8)


def test_basis_that_holds_a_parameter(curve):
    x, noise = curve["x"], np.diag(curve["error"] ** 2)
    logs = [
        default_prior_evidence(curve["y"], np.transpose([np.cos(w * x), np.sin(w * x)]), noise)
        for w in midpoints(0.5, 3, 100)
    ]
    likelihood = "y ~ normal(basis(1, cos(w * x), sin(w * x)), error)"
    row = only(likelihood, curve, {"w": "uniform(0.5, 3)"})
    assert row.log_evidence == pytest.approx(log_mean(logs), abs=2e-3)


@pytest.mark.parametrize("prior", ["normal(0, 1)", "uniform(-2, 2)"])
def test_basis_beside_another_term(curve, prior):
    x, noise = curve["x"], np.diag(curve["error"] ** 2)
    levels = midpoints(0, 1, 400)
    heights = stats.norm.ppf(levels) if "normal" in prior else 4 * levels - 2
    logs = [default_prior_evidence(curve["y"], x[:, None], noise, True, h * x**2) for h in heights]
    row = only("y ~ normal(polynomial(x, 2) + h * x**2, error)", curve, {"h": prior})
    assert row.log_evidence == pytest.approx(log_mean(logs), abs=1e-3)


@pytest.mark.parametrize("noise", ["", ", error"])
@pytest.mark.parametrize(
    ("x_shift", "x_scale", "y_shift", "y_scale"),
    [(2000, 1, 0, 1), (0, 1e-9, 0, 1), (0, 1, 273.15, 1), (0, 1, 0, 1e-9), (1e4, -7, -1e6, 1e3)],
)
def test_units_move_no_probability(curve, noise, x_shift, x_scale, y_shift, y_scale):
    likelihood = f"y ~ normal(polynomial(x, M){noise})"
    x, y, error = curve["x"], curve["y"], curve["error"]
    plain = scan(x, y, 8, likelihood, error=error)
    moved = scan(x_shift + x_scale * x, y_shift + y_scale * y, 8, likelihood, error=error * y_scale)
    assert moved.probability.values == pytest.approx(plain.probability.values, abs=1e-6)


@pytest.mark.parametrize("rows", [6, 100, 50_000])
@pytest.mark.parametrize(
    ("terms", "function"),
    [
        (1, lambda x: 0 * x),
        (1, lambda x: 0 * x + 0.1),
        (2, lambda x: 273.15 + x / 3),
        (4, lambda x: 1e-9 * (x**3 - x)),
    ],
)
def test_perfect_fits_find_their_order(rows, terms, function):
    x = np.linspace(-1, 2, rows)
    table = scan(x, function(x), 5)
    assert table.probability.idxmax() == f"m[M={terms}]"
    assert np.isfinite(table.log_evidence).all()
    assert "rounding" in table.warnings[terms - 1].item()


@pytest.mark.parametrize(
    "x", [np.append(np.linspace(0, 1, 29), 1e6), np.geomspace(1e-3, 1e6, 30), 4e9 + np.arange(30.0)]
)
def test_clustered_x_loses_no_digits(x, random):
    y = random.standard_normal(30)
    with mpmath.workdps(300):
        powers = mpmath.matrix([[mpmath.mpf(value) ** k for k in range(12)] for value in x])
        solution = mpmath.lu_solve(powers.T * powers, powers.T * mpmath.matrix(y))
        squares = float(mpmath.norm(powers * solution - mpmath.matrix(y)) ** 2)
    truth = -15 * (np.log(2 * np.pi * squares / 30) + 1)
    assert scan(x, y, 12).max_log_likelihood[-1] == pytest.approx(truth, abs=1e-8)


@pytest.mark.parametrize(
    "mean",
    ["fourier(x, 2, 4)", "basis(x, 2 * x)", "polynomial(x, 2) + basis(x)"],
)
@pytest.mark.parametrize("noise", ["", ", range=1"])
def test_dependent_functions_are_excluded(mean, noise, random):
    settings = study("y ~ normal(polynomial(x, 1))", {"x": np.arange(20.0), "y": random.random(20)})
    settings["models"]["dependent"] = {"likelihood": f"y ~ normal({mean[:-1]}{noise}))"}
    row = occamflow.compare(settings).sel(model="dependent")
    assert row.probability == 0
    assert "not independent" in row.warnings.item()


def test_scan_agrees_with_the_general_route(curve):
    # A parameter without effect forces the general route.
    data = {"x": curve["x"], "y": curve["y"]}
    general = only("y ~ normal(polynomial(x, 3) + 0 * sin(u))", data, {"u": "uniform(0, 1)"})
    fast = scan(**data).isel(model=2)
    assert general.log_evidence == pytest.approx(fast.log_evidence.item(), abs=1e-4)
    assert general.max_log_likelihood == pytest.approx(fast.max_log_likelihood.item(), abs=1e-8)


def test_a_million_rows_fit_in_little_memory(random):
    x = random.random(1_000_000)
    data = {"x": x, "y": x**3 + random.standard_normal(len(x)) / 10}
    tracemalloc.start()
    table = occamflow.compare(study(SCAN, data, each={"M": "1..20"}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.probability.idxmax() == "m[M=4]"
    assert peak < 300e6


@pytest.mark.parametrize("noise", [1.0, 1e-9])
@pytest.mark.parametrize("outlier", [1.0, 50.0])
def test_many_rows_lose_no_digits(random, noise, outlier):
    """Blocks of rows take a quicker way, which the outlier's column must turn down."""
    x = random.uniform(-1, 1, 40_000)
    scatter = noise * random.standard_normal(len(x))
    x[1] = outlier
    line = np.polynomial.Polynomial.fit(x, scatter, 1, full=True)[1][0][0]
    truth = -len(x) / 2 * (np.log(2 * np.pi * line / len(x)) + 1)
    table = scan(x, 1 + 2 * x + scatter, 12)
    # Adding the line rounds the scatter, by a part in 1e7 where it is small.
    assert table.max_log_likelihood[1].item() == pytest.approx(
        truth, abs=1e-8 if noise == 1 else 1e-3
    )
    assert table.probability.idxmax() == "m[M=2]"
