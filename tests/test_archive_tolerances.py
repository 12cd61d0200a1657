"""Another path of the sampler passes as equal, and a changed number does not."""

import numpy as np
import pytest
import xarray as xr

import occamflow
from occamflow.archive import netcdf
from occamflow.store.files import write_result
from tests.helpers import study

X = np.linspace(0, 4, 12)
STUDY = study(
    "y ~ student_t(4, a * exp(-x / tau) + k * b, 0.1)",
    {"x": X, "y": 2 * np.exp(-X) + 0.1 * np.cos(7 * X)},
    {"a": "uniform(0, 5)", "tau": "loguniform(0.1, 10)", "b": "normal(0, 0.1)"},
    each={"k": [1, 2]},
)


@pytest.fixture(scope="module")
def fit():
    return occamflow.fit(STUDY, "m[k=1]")


@pytest.fixture
def differences(tmp_path):
    def differences(old, new):
        write_result(old, tmp_path / "old.nc")
        write_result(new, tmp_path / "new.nc")
        return netcdf.differences(tmp_path / "old.nc", tmp_path / "new.nc")

    return differences


def test_another_seed_agrees_within_the_errors(differences, fit):
    pairs = [
        (occamflow.fit(STUDY, "m[k=1]", seed=1), fit),
        (occamflow.compare(STUDY, seed=1), occamflow.compare(STUDY)),
    ]
    for old, new in pairs:
        assert "attribute 'seed'" in differences(old, new).faults[0]
        old.attrs = new.attrs
        found = differences(old, new)
        assert (found.faults, found.is_resampled) == ([], True)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("log_evidence", 0.2),
        ("log_evidence_error", 1),
        ("max_log_likelihood", 0.5),
        ("log_evidence", np.nan),
        ("posterior/a", 0.1),
        ("parameters/mean", 0.1),
    ],
)
def test_a_changed_number_is_named(differences, fit, name, change):
    old = fit.copy(deep=True)
    old[name].values += change
    assert differences(old, fit).faults[0].startswith(f"{name} ")


def test_a_longer_search_for_the_same_answer_is_no_difference(differences, fit):
    old = fit.copy(deep=True)
    old["evaluations"].values += 40
    assert differences(old, fit) == netcdf.Differences()


def test_a_large_grid_is_compared_in_slabs(differences, monkeypatch):
    monkeypatch.setattr(netcdf, "_SLAB_BYTES", 400)
    logs = xr.DataArray(np.zeros((6, 5, 2)), {"seed": range(6), "n": range(5), "model": ["a", "b"]})
    new = xr.Dataset({"log_evidence": logs, "log_evidence_error": logs + 0.01})
    old = new.copy(deep=True)
    old.log_evidence[4, 3, 1] = 0.5
    assert differences(old, new).faults == [
        "log_evidence at seed 4, n 3, model b is 0.5 in the archive, but 0.0 recomputed"
    ]
