"""Another path of the sampler passes as equal, and a changed number does not."""

import numpy as np
import pytest
import xarray as xr

import occamflow
from occamflow.archive import netcdf
from occamflow.store.files import write_result
from tests.helpers import ROOT, study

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
        assert found == netcdf.Differences(is_resampled=True)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("two_instruments", "one_rate"),
        ("bad_points", "mixed"),
        ("bump", "signal"),
        ("survival", "weibull"),
        ("schools", "partial"),
        ("which_differ", None),
    ],
)
def test_so_does_that_of_a_joint_mixed_censored_or_grouped_model(differences, name, model):
    path = ROOT / "tests" / "language" / f"{name}.yaml"
    old, new = (
        occamflow.fit(path, model, seed=seed) if model else occamflow.compare(path, seed=seed)
        for seed in (1, 0)
    )
    old.attrs = new.attrs
    found = differences(old, new)
    # These describe the path that the sampler took, and another seed may take another.
    for name in ("pareto_k", "effective_sample_size", "evaluations"):
        found.unconfirmed.pop(name, None)
    assert found == netcdf.Differences(is_resampled=True)


def test_a_changed_membership_is_found(differences):
    fit = occamflow.fit(ROOT / "tests" / "language" / "bad_points.yaml", "mixed")
    changed = fit.copy(deep=True)
    changed["components"]["membership"].values[0] = 0.5
    assert "membership" in differences(changed, fit).faults[0]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("log_evidence", 0.2),
        ("max_log_likelihood", 2),
        ("log_evidence", np.nan),
        ("posterior/a", 0.1),
        ("parameters/mean", 0.1),
        ("parameters/quantiles", 0.1),
        ("prediction/quantiles", 0.2),
        ("fitted/fitted", 0.1),
        ("information", 1),
    ],
)
def test_a_changed_number_is_named(differences, fit, name, change):
    old = fit.copy(deep=True)
    old[name].values += change
    assert differences(old, fit).faults[0].startswith(f"{name} ")


def test_a_longer_search_for_the_same_answer_is_no_difference(differences, fit):
    old = fit.copy(deep=True)
    old["evaluations"].values += 40
    assert differences(old, fit) == netcdf.Differences(is_resampled=True)


@pytest.mark.parametrize(
    ("name", "change"), [("log_evidence_error", 1), ("max_log_likelihood", 0.5)]
)
def test_what_only_another_engine_explains_is_not_confirmed(differences, fit, name, change):
    old = fit.copy(deep=True)
    old[name].values += change
    assert list(differences(old, fit).unconfirmed) == [name]


def test_an_archives_own_error_excuses_no_more_than_the_study_asked_for(differences, fit):
    old = fit.copy(deep=True)
    old["log_evidence"].values += 0.5
    old["log_evidence_error"].values += 100
    assert differences(old, fit).faults[0].startswith("log_evidence is")


@pytest.mark.slow
def test_no_number_hides_behind_a_nudged_evidence(differences):
    source = dict(STUDY)
    source["models"] = source["models"] | {"p": {"likelihood": "y ~ normal(polynomial(x, 3))"}}
    trees = [occamflow.fit(source, name) for name in ("m[k=1]", "p")] + [occamflow.check(source)]
    trees += [xr.DataTree(function(source)) for function in (occamflow.compare, occamflow.predict)]
    for tree in trees:
        for group in tree.subtree:
            for name, variable in group.data_vars.items():
                if (
                    variable.dtype.kind not in "fi"
                    or not (np.isfinite(variable) & (abs(variable) > 1e-3)).any()
                ):
                    continue
                old = tree.copy(deep=True)
                if "log_evidence" in old:
                    old["log_evidence"].values += 5e-5
                old[group.path][name].values *= 100
                found = differences(old, tree)
                assert found.faults or name in found.unconfirmed, (group.path, name)


def test_a_few_wild_draws_are_seen(differences, fit):
    old = fit.copy(deep=True)
    old["posterior/a"].values[0, :3] *= 100
    assert differences(old, fit).faults[0].startswith("posterior/a")


def test_a_later_release_may_store_more_but_an_archive_no_less(differences, fit):
    later = fit.copy(deep=True)
    later["novelty"], later.attrs["lines_read"] = xr.DataArray(1.0), 12
    found = differences(fit, later)
    assert (found.faults, set(found.unconfirmed)) == ([], {"novelty", "lines_read"})
    del later["log_evidence"]
    assert "only one of the two has log_evidence" in differences(later, fit).faults


def test_a_large_grid_is_compared_in_slabs(differences, monkeypatch):
    monkeypatch.setattr(netcdf, "_SLAB_BYTES", 400)
    logs = xr.DataArray(np.zeros((6, 5, 2)), {"seed": range(6), "n": range(5), "model": ["a", "b"]})
    new = xr.Dataset({"log_evidence": logs, "log_evidence_error": logs + 0.01})
    old = new.copy(deep=True)
    old.log_evidence[4, 3, 1] = 0.5
    assert differences(old, new).faults == [
        "log_evidence at seed 4, n 3, model b is 0.5 in the archive, but 0.0 recomputed"
    ]
