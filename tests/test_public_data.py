"""Published answers. The data lie in the folder that OCCAMFLOW_DATA names."""

import re

import numpy as np
import pytest

import occamflow
from benchmarks import problems
from occamflow.study.yaml_file import read_yaml
from tests.helpers import CASES

pytestmark = pytest.mark.public_data

TWO_PEAKS = "b1 * exp(-b2 * x) + b3 * exp(-(x - b4)**2 / b5**2) + b6 * exp(-(x - b7)**2 / b8**2)"
NONLINEAR = {
    "BoxBOD": "b1 * (1 - exp(-b2 * x))",
    "Chwirut2": "exp(-b1 * x) / (b2 + b3 * x)",
    "DanWood": "b1 * x**b2",
    "ENSO": "b1 + "
    + " + ".join(
        f"{a} * cos(2 * pi * x / {period}) + {b} * sin(2 * pi * x / {period})"
        for a, b, period in (("b2", "b3", 12), ("b5", "b6", "b4"), ("b8", "b9", "b7"))
    ),
    "Eckerle4": "b1 / b2 * exp(-0.5 * ((x - b3) / b2)**2)",
    "Gauss1": TWO_PEAKS,
    "Gauss3": TWO_PEAKS,
    "Kirby2": "(b1 + b2 * x + b3 * x**2) / (1 + b4 * x + b5 * x**2)",
    "Lanczos3": "b1 * exp(-b2 * x) + b3 * exp(-b4 * x) + b5 * exp(-b6 * x)",
    "MGH09": "b1 * (x**2 + x * b2) / (x**2 + x * b3 + b4)",
    "MGH17": "b1 + b2 * exp(-x * b4) + b3 * exp(-x * b5)",
    "Misra1a": "b1 * (1 - exp(-b2 * x))",
    "Rat43": "b1 / (1 + exp(b2 - b3 * x))**(1 / b4)",
    "Thurber": "(b1 + b2 * x + b3 * x**2 + b4 * x**3) / (1 + b5 * x + b6 * x**2 + b7 * x**3)",
}


def nist(path, likelihood, priors=None, columns=("y", "x")):
    data = {
        "file": path,
        "skip_rows": 60,
        "columns": {name: i + 1 for i, name in enumerate(columns)},
    }
    return {"data": data, "models": {"m": {"likelihood": likelihood, "priors": priors or {}}}}


def nonlinear_study(folder, name, shape):
    """Priors reach a factor of 10 beyond both starts, across zero where the fit lies there."""
    path = folder / "nist_nonlinear" / f"{name}.dat"
    text, priors = path.read_text(), {}
    for parameter, *numbers in re.findall(r"(b\d) = +(\S+) +(\S+) +(\S+)", text):
        *starts, certified = map(float, numbers)
        ends = [start * factor for start in starts for factor in (0.1, 10)]
        if not min(ends) < certified < max(ends):
            ends += [-end for end in ends]
        priors[parameter] = f"{shape if min(ends) > 0 else 'uniform'}({min(ends)}, {max(ends)})"
    rows = int(re.search(r"Number of Observations: +(\d+)", text)[1])
    squares = float(re.search(r"Residual Sum of Squares: +(\S+)", text)[1])
    best = -rows / 2 * (np.log(2 * np.pi * squares / rows) + 1)
    return nist(path, f"y ~ normal({NONLINEAR[name]})", priors), best


@pytest.mark.parametrize("name", ["filip", "norris", "wampler3"])
def test_order_scans(name, public_data, monkeypatch):
    case = read_yaml(CASES / "curve-fitting.yaml")[name]
    monkeypatch.chdir(public_data)
    logs = occamflow.compare(case["study"]).log_evidence.values
    assert logs - logs[0] == pytest.approx(case["expect"]["log_bayes_factor_to_first"], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "mean"),
    [
        ("Filip", "polynomial(x, 11)"),
        ("Norris", "polynomial(x, 2)"),
        ("Wampler3", "polynomial(x, 6)"),
        ("NoInt1", "basis(x)"),
        ("Longley", "basis(1, x, x2, x3, x4, x5, x6)"),
    ],
)
def test_certified_linear_fits(name, mean, public_data):
    path = public_data / "nist_linear" / f"{name}.dat"
    columns = ("y", "x", *re.findall(r"x\d", mean))
    fit = occamflow.fit(nist(path, f"y ~ normal({mean})", columns=columns), "m")
    text = path.read_text()
    estimates, sds = np.array(re.findall(r"^ +B\d+ +(\S+) +(\S+)", text, re.M), dtype=float).T
    squares = float(re.search(r"^Residual +\d+ +(\S+)", text, re.M)[1])
    moments = fit["powers" if "polynomial" in mean else "coefficients"]
    assert fit["residual_sum_of_squares"].item() == pytest.approx(squares, rel=1e-9, abs=0)
    np.testing.assert_allclose(moments["least_squares"], estimates, rtol=1e-7)
    np.testing.assert_allclose(
        np.sqrt(np.diag(moments["least_squares_covariance"])), sds, rtol=1e-7
    )


@pytest.mark.parametrize("shape", ["uniform", "loguniform"])
@pytest.mark.parametrize("name", NONLINEAR)
def test_certified_nonlinear_fits(name, shape, public_data):
    study, best = nonlinear_study(public_data, name, shape)
    table = occamflow.compare(study)
    assert table.max_log_likelihood.item() == pytest.approx(best, abs=1e-4)
    assert table.is_reliable.all()


@pytest.mark.parametrize(("predictor", "truth"), [("x", -310.1283), ("z", -301.7046)])
def test_radiata_pine(predictor, truth, public_data):
    study = problems.settings("radiata")
    model = study["models"]["radiata"]
    model["likelihood"] = model["likelihood"].replace("x", predictor)
    assert occamflow.compare(study).log_evidence.item() == pytest.approx(truth, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "columns", "rows", "first"),
    [
        ("Excel_output.csv", {}, 13, (0.05, 0.35)),
        ("PicoScopeData.txt", {"x": "Frequenz", "y": "Kanal A"}, 50, (-52.95434967, 2.986236)),
        ("avimeca_data_1.txt", {}, 30, (0.418, 0.754)),
        ("zeespiegel.csv", {"x": "Jaar", "y": 2}, 125, (1890, -18.9)),
    ],
)
def test_files_as_saved(name, columns, rows, first, public_data):
    data = {"file": public_data / "as_saved" / name, "columns": columns}
    read = occamflow.load({"data": data, "models": {"m": {"likelihood": "y ~ normal(x)"}}}).data
    assert read.rows == rows
    assert (read.columns["x"][0], read.columns["y"][0]) == first


@pytest.mark.parametrize("name", ["ENSO", "Gauss1", "Gauss3"])
def test_fits_with_mirror_modes_agree_over_seeds(name, public_data):
    study = occamflow.load(nonlinear_study(public_data, name, "uniform")[0])
    logs = [occamflow.compare(study, seed=seed).log_evidence.item() for seed in range(8)]
    assert np.ptp(logs) < 0.05
