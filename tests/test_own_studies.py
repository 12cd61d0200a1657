"""`log_likelihood` in a study: in Python, and through the workflow."""

import json
import math
import os

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import occamflow
from occamflow import StudyError
from occamflow.store.files import read_result
from tests.helpers import assert_evidence, log_gaussian, log_mean, midpoints
from tests.workflows import run

FUNCTIONS = """
import math, os
import numpy as np

calls = []

def one(a, b):
    calls.append((a, b))
    if a > float(os.environ.get("FAIL_ABOVE", "inf")):
        raise ValueError("out of range")
    return -0.5 * ((a - 2) / 0.1)**2 - 0.5 * ((b - 1) / 0.3)**2 - math.log(2 * math.pi * 0.03)

def many(a, b):
    scores = np.hstack([(a - 2) / 0.1, (b - 1) / 0.3])
    return -0.5 * np.sum(scores**2, axis=1, keepdims=True) - math.log(2 * math.pi * 0.03)

def logged(a, b):
    with open(os.environ["CALL_LOG"], "a") as file:
        print(os.getpid(), a, b, file=file)
    if os.path.getsize(os.environ["CALL_LOG"]) > float(os.environ["LOG_LIMIT"]):
        raise ValueError("the node went down")
    with open(os.path.join(os.path.dirname(__file__), "offset.txt")) as file:
        return one(a, b) + float(file.read())

def count():
    return len(calls)
"""
PRIORS = {"a": "uniform(0, 5)", "b": "normal(0, 2)"}
OF_B = stats.norm.logpdf(1, 0, math.hypot(2, 0.3))
TRUTH = OF_B - math.log(5)
X, Y = np.arange(4.0), np.array([0.1, 2.2, 3.9, 6.1])
DATA = {"values": {"x": X.tolist(), "y": Y.tolist()}}


@pytest.fixture
def make(tmp_path):
    (tmp_path / "mine.py").write_text(FUNCTIONS)

    def make(models, **keys):
        own = {"functions": "mine.py", "priors": PRIORS, "accuracy": 0.1, "models": models}
        (tmp_path / "study.yaml").write_text(json.dumps(own | keys))
        return tmp_path / "study.yaml"

    return make


def only(path):
    return occamflow.compare(path).isel(model=0)


@pytest.mark.parametrize(
    "formula",
    [
        "one(a, b)",
        "many(a, b)",
        "one(a, 1) + one(2, b) - one(2, 1)",
        "-((a - 2) / 0.1)**2 / 2 - ((b - 1) / 0.3)**2 / 2 - log(2 * pi * 0.03)",
    ],
)
def test_a_study_of_such_models_needs_no_data(make, formula):
    row = only(make({"m": {"log_likelihood": formula}}))
    assert_evidence(row, TRUTH, tolerance=0.1)
    assert row.parameter_count == 2
    assert np.isnan(row.bic)


def test_a_plain_formula_is_not_split_between_its_parameters():
    models = {"m": {"log_likelihood": "-(a + b + c + d - 3)**2 / 2"}}
    row = only({"models": models, "priors": dict.fromkeys("abcd", "normal(0, 1)")})
    assert_evidence(row, stats.norm.logpdf(3, 0, math.sqrt(5)) + math.log(2 * math.pi) / 2)


def test_loading_makes_no_call_and_the_fit_counts_each(make):
    study = occamflow.load(make({"m": {"log_likelihood": "one(a, b)"}}))
    count = study.context.functions["count"]
    assert count() == 0
    assert occamflow.fit(study, "m")["evaluations"] == count() < 1500


def test_families_definitions_and_constants_reach_it(make):
    models = {
        "m": {"log_likelihood": "one(a, shifted)", "each": {"k": [0, 3]}},
        "fixed": {"log_likelihood": "one(2, centre)"},
    }
    models["m"]["define"] = {"shifted": "b + k"}
    table = occamflow.compare(make(models, constants={"centre": 1}))
    far = stats.norm.logpdf(-2, 0, math.hypot(2, 0.3)) - math.log(5)
    truths = [TRUTH, far, -math.log(2 * math.pi * 0.03)]
    np.testing.assert_allclose(table.log_evidence, truths, atol=0.1)


@pytest.mark.parametrize(
    "own", ["one(a, 1) - one(2, 1)", "-((a - 2) / 0.1)**2 / 2"], ids=["a function", "a formula"]
)
@pytest.mark.parametrize("slope", ["a", "2"])
def test_it_multiplies_the_statements_beside_it(make, own, slope):
    model = {"likelihood": f"y ~ normal({slope} * x + b, 0.2)", "log_likelihood": own}
    fit = occamflow.fit(make({"m": model}, data=DATA), "m")
    grid = midpoints(0, 5, 2000)
    slopes = grid if slope == "a" else np.full(len(grid), 2)
    logs = np.array([log_gaussian(Y - own * X, 0.04 * np.eye(4) + 4) for own in slopes])
    assert_evidence(fit, log_mean(logs - 0.5 * ((grid - 2) / 0.1) ** 2), tolerance=0.1)
    assert fit["prediction"]["mean"][-1] == pytest.approx(6.05, abs=0.1)


@pytest.mark.parametrize("own", ["one(2, b) - one(2, 1)", "-((b - 1) / 0.3)**2 / 2"])
def test_it_counts_beside_effects_that_are_integrated_out(make, own):
    model = {"likelihood": "y ~ normal(a[x], 1)", "log_likelihood": own}
    priors = {"a": "normal(b, 2)", "b": PRIORS["b"]}
    row = only(make({"m": model}, data=DATA, priors=priors))
    covariance = np.diag([5, 5, 5, 5, 0.09]) + 4
    truth = log_gaussian(np.append(Y, 1), covariance) + math.log(0.3 * math.sqrt(2 * math.pi))
    assert_evidence(row, truth, tolerance=0.1)


def test_a_linear_parameter_that_it_holds_is_not_integrated_without_it(make):
    model = {"likelihood": "y ~ normal(2 * x + b, 0.2)", "log_likelihood": "-(b - 1)**2 / 0.02"}
    row = only(make({"m": model}, data=DATA, priors={"b": PRIORS["b"]}))
    grid = midpoints(-2, 2, 4000)
    logs = stats.norm.logpdf(Y, 2 * X + grid[:, None], 0.2).sum(1) - (grid - 1) ** 2 / 0.02
    assert_evidence(row, log_mean(logs + stats.norm.logpdf(grid, 0, 2)) + math.log(4))


def test_the_sensitivity_check_follows_the_prior_with_few_more_calls(make):
    models = {"free": {"log_likelihood": "one(a, b)"}, "fixed": {"log_likelihood": "one(2.25, b)"}}
    study = occamflow.load(make(models))
    count = study.context.functions["count"]
    occamflow.compare(study)
    for_the_fits = count()
    curves = occamflow.check(study)["sensitivity"].to_dataset().sel(model="free")
    wider = curves.sel(prior=next(own for own in curves.prior.values if own[0] == "a"), width=10)
    assert wider.log_evidence == pytest.approx(TRUTH - math.log(10), abs=0.15)
    assert wider.is_confirmed
    assert count() - 2 * for_the_fits < 3 * for_the_fits


def test_a_sweep_takes_such_models(make):
    models = {"m": {"log_likelihood": "one(a, b + k)"}}
    grid = occamflow.sweep(make(models, constants={"k": 0}, sweep={"k": [0, 3]}))
    truths = stats.norm.logpdf([1, -2], 0, math.hypot(2, 0.3)) - math.log(5)
    np.testing.assert_allclose(grid.log_evidence.values.ravel(), truths, atol=0.1)


def test_an_exception_names_the_function_and_the_point(make, monkeypatch):
    monkeypatch.setenv("FAIL_ABOVE", "4")
    with pytest.raises(StudyError, match=r"at a=4\.\d+, b=\S+: one\(\) failed with ValueError"):
        only(make({"m": {"log_likelihood": "one(a, b)"}}))


@pytest.mark.parametrize(
    ("model", "keys", "words"),
    [
        ({"probability": 1}, {}, "models.m: it needs 'likelihood.*or 'log_likelihood'"),
        ({"log_likelihood": "one(a, c)"}, {}, "log_likelihood: 'c' is not a column"),
        ({"log_likelihood": "one(a, b) * x"}, {"data": DATA}, "cannot use the column 'x'"),
        ({"log_likelihood": "one(a, b)"}, {"data": DATA}, "data: no statement describes"),
        ({"log_likelihood": "one(a, b)"}, {"recovery": 5}, "recovery: .*cannot simulate data"),
        ({"log_likelihood": "one(a, b)"}, {"reference": "flat"}, "reference: .*cannot simulate"),
        (
            {"likelihood": "y ~ normal(subsets(x), 1)", "log_likelihood": "one(a, b)"},
            {"data": DATA},
            "cannot stand beside a log_likelihood",
        ),
        ({"log_likelihood": "basis(a, b)"}, {}, "log_likelihood: "),
    ],
)
def test_a_mistake_gets_one_clear_error(make, model, keys, words):
    with pytest.raises(StudyError, match=words):
        occamflow.load(make({"m": model}, **keys))


MIXED = {"own": {"log_likelihood": "one(a, b)"}, "line": {"likelihood": "y ~ normal(a * x, 0.2)"}}


def test_only_the_models_that_describe_a_column_predict_it(make):
    path = make(MIXED, data=DATA)
    xr.testing.assert_allclose(occamflow.predict(path), occamflow.predict(path, model="line"))
    with pytest.raises(StudyError, match="own has no statement of 'y'"):
        occamflow.predict(path, model="own")


def test_the_summary_of_a_mixed_study_says_what_it_leaves_out(make, tmp_path):
    result = run(tmp_path, make(MIXED, data=DATA), "--cores=1", "--out=out")
    assert result.returncode == 0, result.stderr
    summary = (tmp_path / "out" / "summary.md").read_text()
    assert "leave out the log_likelihood of own, since it gives no way to simulate" in summary
    assert "| line | passes |" in " ".join(summary.split())


@pytest.mark.slow
def test_the_workflow_shares_the_calls_resumes_and_sees_the_files_they_read(make, tmp_path):
    path, log = make({"m": {"log_likelihood": "logged(a, b)"}}), tmp_path.parent / "calls.log"
    (tmp_path / "offset.txt").write_text("0")

    def attempt(limit):
        log.write_text("")
        environment = os.environ | {"CALL_LOG": str(log), "LOG_LIMIT": limit}
        result = run(tmp_path, path, "--cores=2", "--out=out", env=environment)
        return result, [line.split(" ", 1) for line in log.read_text().splitlines()]

    failed, before = attempt("30000")
    assert "the node went down" in failed.stderr
    assert len({process for process, _ in before}) == min(2, os.cpu_count())
    finished, after = attempt("inf")
    assert finished.returncode == 0, finished.stderr
    assert "m has ln Z" in finished.stdout
    fit = read_result(tmp_path / "out" / "fits" / "m.nc")
    done = np.sum(np.cumsum([len(" ".join(own)) + 1 for own in before]) <= 30000)
    assert done > 500
    assert 0 < done + len(after) - fit["evaluations"] < 30  # the check, and those under way
    assert not list((tmp_path / "out").glob(".occamflow/calls/*"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CALL_LOG", str(log))
        patch.setenv("LOG_LIMIT", "inf")
        assert fit["log_evidence"] == pytest.approx(only(path).log_evidence.item(), abs=1e-9)

    (tmp_path / "offset.txt").write_text("5")
    attempt("inf")
    changed = read_result(tmp_path / "out" / "evidence.nc")["log_evidence"].item()
    assert changed == pytest.approx(TRUTH + 5, abs=0.1)


@pytest.mark.parametrize("log", ["np.log", "math.log"])
def test_widths_at_which_it_is_undefined_are_blank_and_the_checks_calls_are_counted(make, log):
    models = {"one": {"log_likelihood": "coins(p, p)"}, "two": {"log_likelihood": "coins(p, q)"}}
    path = make(models, priors={"p": "uniform(0, 1)", "q": "uniform(0, 0.2)"})
    coins = f"""
def coins(p, q):
    calls.append((p, q))
    return 9 * {log}(p) + 9 * {log}(1 - p) + {log}(q) + 15 * {log}(1 - q)
"""
    path.with_name("mine.py").write_text(FUNCTIONS + coins)
    study = occamflow.load(path)
    count = study.context.functions["count"]
    occamflow.compare(study)
    for_the_fits = count()
    checks = occamflow.check(study)
    assert checks["evaluations"].item() == count() - for_the_fits > 0
    logs = checks["sensitivity"]["log_evidence"].sel(model="two")
    assert logs.sel(prior="p", width=slice(2, None)).isnull().all()
    assert logs.sel(prior="q", width=[2, 5, 10]).isnull().values.tolist() == [False, False, True]
    assert f"The checks made {count() - for_the_fits:,} further" in occamflow.summary(study).html
