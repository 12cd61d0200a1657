"""A sweep gives what single runs would, however its points are batched."""

import itertools
from copy import deepcopy

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import occamflow
from occamflow import StudyError, solve
from occamflow.store.batches import write_arrays
from occamflow.store.grids import write_grid
from occamflow.study import sources
from occamflow.sweeps import points
from occamflow.sweeps.sweep import Sweep
from tests.helpers import ROOT, study
from tests.test_project import blocks

CURVE = {"x": "linspace(-1, 1)", "y": "normal(1 + slope * x**3, noise)"}


def scans(likelihood="polynomial(x, M)", columns=CURVE, priors=None, **sweep):
    model = {"likelihood": f"y ~ normal({likelihood})", "each": {"M": "1..6"}}
    return {
        "constants": {"n": 30, "noise": 0.2, "slope": "10 * noise", "known": 0.3},
        "data": {"simulate": {"rows": "n", **columns}},
        "models": {"m": model | {"priors": priors or {}}},
        "sweep": sweep,
    }


def single(settings, point):
    at_point = {key: deepcopy(value) for key, value in settings.items() if key != "sweep"}
    for key, value in point.items():
        (at_point if key in ("seed", "reference") else at_point["constants"])[key] = value
    return at_point


def assert_as_single_runs(settings):
    grid = occamflow.sweep(settings)
    for values in itertools.product(*(grid[key].values.tolist() for key in settings["sweep"])):
        point = dict(zip(settings["sweep"], values, strict=True))
        found = grid.sel(point, drop=True)
        if reason := found.failure.item():
            with pytest.raises(StudyError) as fault:
                occamflow.compare(single(settings, point))
            assert str(fault.value) == reason
            assert found.log_evidence.isnull().all()
        else:
            table = occamflow.compare(single(settings, point))
            xr.testing.assert_equal(found[list(table)], table)
            assert all(found[name].isnull().all() for name in {*found} - {*table, "failure"})
    return grid


@pytest.mark.parametrize(
    "settings",
    [
        scans(seed="1..2", n=[4, 11, 60], noise=[1e-3, 5]),
        scans("polynomial(x, M), known", seed="1..2", known=[0.1, 1]),
        scans("fourier(x, M, 3) + x, 0.1 + x**2", seed=[5, 2]),
        scans("polynomial(x, M), s", priors={"s": "loguniform(0.2, 0.25)"}, seed="1..4"),
        scans("polynomial(x, M), s", priors={"s": "loguniform(1e-3, std(y) / 4)"}, seed="1..3"),
        scans("polynomial(x, M) + 1e5 * sin(99 * x)", seed="1..3"),
        scans(columns=CURVE | {"x": "uniform(0, 2)"}, seed="1..3", n=[5, 20]),
        scans(columns=CURVE | {"x": "bernoulli(0.9)"}, seed="1..4", n=[8]),
        scans(columns={"x": "normal(0, 1)", "y": "x - mean(x)"}, seed="1..3"),
        scans(columns={"x": "slope * linspace(0, 1)", "y": "cauchy(x, 1)"}, noise=[1, 2, 3]),
        scans("polynomial(x - mean(x), M)", CURVE | {"x": "normal(0, 1)"}, seed="1..3"),
        scans("fourier(x, M, 3) + x, 0.1 + x**2", CURVE | {"x": "normal(0, 1)"}, seed="1..3"),
        scans("basis(1, exp(x), x**M)", CURVE | {"x": "normal(0, 1)"}, seed="1..3"),
        scans(seed="1..2", n=[12_000]),
    ],
)
def test_scans_solved_together_have_the_digits_of_single_runs(settings, monkeypatch):
    monkeypatch.setattr(points.PointSolver, "_solve", None)  # so any point left over would fail
    assert assert_as_single_runs(settings).failed_points == 0


def test_sampled_and_exact_models_match_single_runs():
    settings = scans(seed=[3, 1], known=[2, 5])
    priors = {"a": "uniform(0, known)", "b": "uniform(0, 3)", "c": "uniform(0.5, 2)"}
    settings["models"]["other"] = {"likelihood": "y ~ student_t(4, a + b * x, c)", "priors": priors}
    assert "sampling" in assert_as_single_runs(settings).method.sel(model="other")[0, 0].item()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "settings",
    [
        scans(seed="1..2", noise=[-1, 0.1], n=[0, 1, 2.5, 9]),
        scans("polynomial(log(x), M)", {"x": "normal(2, 1)", "y": "normal(x, 1)"}, seed="1..8"),
        scans("polynomial(x, M), x", {"x": "normal(2, 1)", "y": "normal(x, 1)"}, seed="1..8"),
        scans(columns={"x": "normal(2, 1)", "y": "normal(0, x)"}, seed="1..8"),
    ],
)
def test_a_point_that_fails_has_its_reason_and_costs_no_other(settings):
    grid = assert_as_single_runs(settings | {"seed": 2})
    assert 0 < grid.failed_points == (grid.failure != "").sum() < grid.failure.size


def test_references_and_their_constants_match_single_runs():
    settings = study("y ~ normal(a, 1)", {"y": [1.0, 2.5]}, {"a": "normal(0, 2)"})
    settings["models"]["sharp"] = {"likelihood": "y ~ normal(0, 1)"}
    settings["constants"] = {"width": 1}
    settings["sweep"] = {"reference": ["none", "flat", "y ~ normal(0, width)"], "width": [1, 4]}
    assert_as_single_runs(settings)
    tilted = {"distribution": "normal(0, 3)", "level": "parameter"}
    grid = occamflow.sweep(settings | {"sweep": {"reference": ["flat", tilted]}})
    table = occamflow.compare(single(settings, {"reference": tilted}))
    found = grid.sel(reference="normal(0, 3), level: parameter", drop=True)
    xr.testing.assert_equal(found.drop_vars("failure"), table)


def test_a_failure_in_the_users_code_is_reported(tmp_path):
    (tmp_path / "own.py").write_text("def shift(k):\n    return 1 // int(k)\n")
    settings = study("y ~ normal(shift(k), 1)", {"y": [1.0]}, constants={"k": 1})
    settings |= {"functions": tmp_path / "own.py", "sweep": {"k": "0..2"}}
    with pytest.warns(UserWarning, match="1 of 3 points|At k = 0: .*ZeroDivisionError") as caught:
        grid = occamflow.sweep(settings)
    assert len(caught) == 2
    assert grid.log_evidence[1:, 0].values == pytest.approx(stats.norm.logpdf(1, [1, 0]), abs=1e-12)


def test_the_occam_factor_against_the_prior_range():
    grid = occamflow.sweep(ROOT / "config" / "studies" / "prior_range.yaml").sel(model="Mr B")
    half = grid.width.values / 2
    truth = np.log((stats.norm.cdf(half - 3) - stats.norm.cdf(-half - 3)) / (2 * half))
    assert grid.log_evidence.values == pytest.approx(truth, abs=1e-4)


def test_files_are_read_once_and_untouched_models_solved_once(tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text("y\n1\n2\n4\n")
    models = {
        "fixed": {"likelihood": "y ~ cauchy(a, 1)", "priors": {"a": "uniform(0, 5)"}},
        "swept": {"likelihood": "y ~ normal(a, 1)", "priors": {"a": "normal(0, 2 * width)"}},
    }
    settings = {"data": tmp_path / "data.csv", "constants": {"width": 1}, "models": models}
    sweep = Sweep(occamflow.load(settings | {"sweep": {"width": "1..5"}}))
    calls = []

    def count(module, name, label):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a: calls.extend(label(*a)) or function(*a))

    count(sources, "whole_table", lambda *_: ["read"])
    count(solve, "evidences_of", lambda _, names: names)
    sweep.solve(sweep.axes)
    assert sorted(calls) == ["fixed", "read", *["swept"] * 5]


def test_kept_posteriors_are_those_of_a_fit():
    settings = study("k ~ poisson(a)", {"k": [3, 5, 4]}, {"a": "gamma(2, 1)"}, constants={"N": 3})
    settings["data"]["first"] = "N"
    settings |= {"sweep": {"N": "0..3"}, "keep_posteriors": True}
    assert_as_single_runs(settings | {"keep_posteriors": False})
    draws = occamflow.sweep(settings).posterior
    means = draws.sel(model="m", parameter="a").mean("draw")
    assert means.values == pytest.approx([2, 5 / 2, 10 / 3, 14 / 4], abs=0.01)
    fit = occamflow.fit(single(settings, {"N": 2}), "m")
    assert (draws.sel(N=2).values.ravel() == fit["posterior"]["a"].values.ravel()).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("keep_posteriors", [False, True])
def test_the_file_does_not_depend_on_the_batches(keep_posteriors, tmp_path, random, monkeypatch):
    monkeypatch.setattr("occamflow.store.grids._SLAB_BYTES", 5000)
    settings = scans(n=[3, 40], noise=[-1, 0.5], seed="1..2" if keep_posteriors else "1..30")
    settings["models"]["m"]["each"]["M"] = [1, 3]
    settings["keep_posteriors"] = keep_posteriors
    sweep = Sweep(occamflow.load(settings))
    for count in (1, 7):
        files = {}
        for index, places in enumerate(np.array_split(random.permutation(sweep.size), count)):
            files[path := tmp_path / f"{index}.npz"] = places
            write_arrays(sweep.solve(sweep.points(places)), path)
        write_grid(sweep.frame, files, sweep.attributes, tmp_path / f"{count}.nc")
    assert (tmp_path / "1.nc").read_bytes() == (tmp_path / "7.nc").read_bytes()
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "7.nc"), occamflow.sweep(settings))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (3, [3]),
        ("-1..1", [-1, 0, 1]),
        ([0.5, "2..3", "1e2", "1 / 4"], [0.5, 2, 3, 100, 0.25]),
        ("linspace(0, 0.4, 5)", [0, 0.1, 0.2, 0.3, 0.4]),
        ("geomspace(1, 1000, 4)", [1, 10, 100, 1000]),
        (range(6, 0, -2), [6, 4, 2]),
        (np.array([2.5, 1]), [2.5, 1]),
    ],
)
def test_ways_to_write_values(written, values):
    assert Sweep(occamflow.load(scans(known=written))).axes["known"].tolist() == values


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"nosie": [1]}, "sweep.nosie: only seed, reference and constants.*'noise'"),
        ({"M": [1]}, "name it under 'constants'"),
        ({"noise": []}, "at least one value"),
        ({"noise": None}, "write a list"),
        ({"noise": "5..1"}, "rising range"),
        ({"noise": "0.1..0.5"}, "linspace"),
        ({"noise": [True]}, "write a list"),
        ({"noise": [1, 1.0]}, "twice"),
        ({"noise": [float("nan")]}, "finite"),
        ({"noise": [10**400]}, "finite"),
        ({"noise": "geomspace(0, 1, 5)"}, "cannot be 0"),
        ({"seed": [-1]}, "whole numbers"),
        ({"seed": [0.5]}, "whole numbers"),
        ({"seed": [2**70]}, "whole numbers"),
        ({"reference": [3]}, "list references"),
        ({"reference": ["flatt"]}, "sweep.reference: flatt.*'flat'"),
        ({"probability": [1]}, "the results use the name"),
        ({"seed": "1..1000000", "n": "1..1000000"}, "1,000,000,000,000 points.*10,000,000"),
        ({"seed": range(10**30)}, "the limit is 10,000,000"),
        ({"seed": "1..99999999999999999999999"}, "the limit is 10,000,000"),
        ({"noise": "linspace(0, 1, 1e15)"}, "the limit is 10,000,000"),
    ],
)
def test_a_bad_sweep_is_refused_on_loading(sweep, message):
    settings = scans(**sweep)
    settings["constants"]["probability"] = 1
    with pytest.raises(StudyError, match=message):
        occamflow.load(settings)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"keep_posteriors": True}, "by 6 models by 7 parameters make 420,000 posteriors"),
        ({"true_model": "m[M=7]"}, "true_model: there is no model"),
    ],
)
def test_the_keys_that_go_with_a_sweep_are_checked_too(keys, message):
    with pytest.raises(StudyError, match=message):
        occamflow.load(scans(seed="1..10000") | keys)


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    page, names = ROOT / "docs" / "sweeps.md", {}
    (tmp_path / "study.yaml").write_text(blocks(page, "yaml")[0])
    monkeypatch.chdir(tmp_path)
    exec(blocks(page, "python")[0], names)
    assert names["share"].sel(noise=0.1) > 0.9 > 0.2 > names["share"].sel(noise=10)
