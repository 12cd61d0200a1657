"""Nested models, which share one build, and new data for a loaded study, which share its plan."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
import xarray as xr

import occamflow
from occamflow import StudyError, solve
from occamflow.evidence.engine import evidence_of
from occamflow.model import nesting
from occamflow.model.build import build_model

ORDERS = {"M": "1..6"}
FAMILIES = {
    "plain": {"likelihood": "y ~ normal(polynomial(x, M))"},
    "known errors": {"likelihood": "y ~ normal(polynomial(x, 2 * M - 1), e)"},
    "transformed": {"likelihood": "log(y) ~ normal(polynomial(log(x), M))"},
    "summary": {"likelihood": "y ~ normal(fourier(x, M - 1, 2 * max(x)))"},
    "two series": {"likelihood": "y ~ normal(fourier(x, 1, 7) + polynomial(x, M))"},
    "earlier series": {"likelihood": "y ~ normal(polynomial(x, M) + fourier(x, 1, 7))"},
    "then a term": {"likelihood": "y ~ normal(polynomial(x, M) + basis(e))"},
    "range": {"likelihood": "y ~ normal(polynomial(x, M, range=5), 0.2)"},
    "order in a prior": {
        "likelihood": "y ~ normal(polynomial(x, M))",
        "priors": {"sigma": "loguniform(0.01, M)"},
    },
    "two statements": {
        "likelihood": ["e ~ normal(polynomial(x, 1))", "y ~ normal(polynomial(x, M))"]
    },
}


def table(seed, rows=30):
    random = np.random.default_rng(seed)
    x, e = random.uniform(1, 9, rows), random.uniform(0.1, 0.3, rows)
    return {"x": x, "e": e, "y": 4 + np.sin(x / 2) + e * random.standard_normal(rows)}


def altered(column, row, value):
    data = table(1)
    data[column][row] = value
    return data


NEW_DATA = {
    "other values": table(1),
    "too few rows for some orders": table(1, rows=4),
    "too few distinct x": table(1) | {"x": np.tile([1.0, 2.0, 3.0], 10)},
    "a gap": altered("x", 3, np.nan),
    "no rows left": altered("y", slice(None), np.nan),
    "infinite": altered("y", 3, np.inf),
    "a code for a gap": altered("y", 3, -999),
    "outside a function's domain": altered("x", 3, -1),
    "outside the transform's domain": altered("y", 3, -1),
    "an error bar of zero": altered("e", 3, 0),
    "too large": table(1) | {"y": 1e120 * table(1)["y"]},
    "constant": altered("y", slice(None), 2),
    "other names": {name.upper(): column for name, column in table(1).items()},
    "a column named like a parameter": table(1) | {"sigma": np.ones(30)},
    "a missing column": {"y": table(1)["y"]},
}


def study_of(family):
    return {"models": {"m": FAMILIES[family] | {"each": ORDERS}}}


def outcome(study, data):
    """Return the table or the refusal, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = occamflow.compare(study, data=data)
        except StudyError as error:
            result = str(error)
    return result, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_nested_model_is_the_one_that_would_be_built_alone(family):
    study = occamflow.load(study_of(family), data=table(0))
    for name, model in study.models.items():
        alone = build_model(name, study.members[name].specification, study.datasets, study.context)
        assert list(model.prior.distributions.items()) == list(alone.prior.distributions.items())
        for field in ("name", "defaults", "data_priors", "parameter_count", "basis_labels"):
            assert getattr(model, field) == getattr(alone, field)
        for ours, theirs in zip(model.observations, alone.observations, strict=True):
            for field in ("distribution", "block", "level", "transform", "tag"):
                assert getattr(ours, field) == getattr(theirs, field)


@pytest.mark.parametrize("family", ["plain", "known errors", "summary", "then a term"])
@pytest.mark.parametrize("rows", [4, 30])
def test_a_scan_agrees_with_the_engine_on_each_model_alone(family, rows):
    study = occamflow.load(study_of(family), data=table(0, rows))
    compared = occamflow.compare(study)
    for name, model in study.models.items():
        alone, row = evidence_of(solve.task_of(study, name), print), compared.sel(model=name)
        assert row["log_evidence"].item() == pytest.approx(alone.log_evidence, abs=1e-9)
        assert row["warnings"].item() == "\n".join(alone.warnings)
        assert row["parameter_count"].item() == model.parameter_count


@pytest.mark.parametrize("family", ["plain", "known errors", "transformed", "summary"])
def test_new_data_give_what_a_fresh_load_does(family, monkeypatch):
    loaded = occamflow.load(study_of(family), data=table(0))
    occamflow.compare(loaded)
    again = {case: outcome(loaded, data) for case, data in NEW_DATA.items()}
    # The fresh loads build and check every model by itself.
    monkeypatch.setattr(nesting, "_last_series", lambda _: None)
    for case, data in NEW_DATA.items():
        (ours, our_warnings), (theirs, their_warnings) = (
            again[case],
            outcome(study_of(family), data),
        )
        assert our_warnings == their_warnings, case
        assert type(ours) is type(theirs), case
        assert ours == theirs if isinstance(ours, str) else ours.identical(theirs), case
    assert {type(result) for result, _ in again.values()} == {str, xr.Dataset}


def test_a_scan_builds_one_model_and_makes_no_other(monkeypatch):
    loaded, built = occamflow.load(study_of("plain"), data=table(0)), []
    monkeypatch.setattr(nesting, "build_model", lambda *a: built.append(a[0]) or build_model(*a))
    monkeypatch.setattr(nesting, "_cut", None)
    occamflow.compare(loaded, data=table(1))
    assert built == ["m[M=6]"]


def test_a_fault_is_blamed_on_the_first_model_that_has_it():
    models = {f"order{m}": {"likelihood": f"y ~ normal(polynomial(log(x), {m}))"} for m in (2, 3)}
    with pytest.raises(StudyError, match=r"^models\.order2\.likelihood: .* row 4"):
        occamflow.load({"models": models}, data=altered("x", 3, -1))


@pytest.mark.parametrize("orders", [[0, 2], [2.5, 3], [2, 1001]])
def test_every_order_is_checked(orders):
    study = {"models": {"m": FAMILIES["plain"] | {"each": {"M": orders}}}}
    with pytest.raises(StudyError, match="must be a whole number from 1 to 1000"):
        occamflow.load(study, data=table(0))


def test_results_share_nothing_that_a_caller_can_change():
    study = pickle.loads(pickle.dumps(occamflow.load(study_of("plain"), data=table(0))))
    first = occamflow.compare(study, data=table(1))
    expected = first.copy(deep=True)
    first["probability"].values[:] = 0
    first["probability"].attrs.clear()
    first["model"].attrs["changed"] = 1
    xr.testing.assert_identical(occamflow.compare(study, data=table(1)), expected)


def test_a_fit_is_made_once(monkeypatch):
    study = occamflow.load(study_of("plain"), data=table(0))
    first = occamflow.fit(study, "m[M=2]")
    expected = first.copy(deep=True)
    first["posterior"]["sigma"].values[:] = 0
    monkeypatch.setattr(solve, "fit_of", None)
    xr.testing.assert_identical(occamflow.fit(study, "m[M=2]"), expected)


FIRST_COMPARISON = """
import sys
import occamflow
decay = {"likelihood": "y ~ normal(a * exp(-k * x))", "priors": {"a": "normal(0, 5)"}}
study = {"data": sys.argv[1], "priors": {"k": "uniform(0, 5)"}, "models": {"decay": decay}}
assert occamflow.compare(study)["probability"].item() == 1
print(*sys.modules)
"""
NOT_NEEDED = {
    *(
        "arviz",
        "astropy",
        "bs4",
        "h5py",
        "jinja2",
        "matplotlib",
        "netCDF4",
        "openpyxl",
        "snakemake",
    ),
    *(f"scipy.{name}" for name in ("integrate", "interpolate", "linalg", "optimize", "stats")),
    *(f"occamflow.{name}" for name in ("archive", "checks", "pipeline", "report", "sweeps")),
}


def test_a_first_comparison_imports_nothing_heavy_that_it_does_not_need(tmp_path):
    path = tmp_path / "decay.csv"
    path.write_text("x,y\n0,3.1\n0.5,1.7\n1,1.2\n1.5,0.6\n2,0.45\n3,0.1\n")
    command = [sys.executable, "-c", FIRST_COMPARISON, path]
    imported = set(subprocess.check_output(command, text=True).split())
    assert "occamflow.solve" in imported
    assert imported & NOT_NEEDED == set()


def test_a_pickled_study_keeps_the_number_of_its_categories():
    study = {"models": {"die": {"likelihood": "y ~ categorical(1, 2, 5)"}}}
    copied = pickle.loads(pickle.dumps(occamflow.load(study, data={"y": [0, 2, 2, 1]})))
    expected = np.log(np.array([1, 5, 5, 2]) / 8).sum()
    assert occamflow.compare(copied)["log_evidence"].item() == pytest.approx(expected)
