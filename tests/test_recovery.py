"""Recovery of simulated models, and the check of calibration."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import occamflow
from occamflow.sweeps.calibration import calibration
from occamflow.sweeps.recovery import Recovery

WIDTH = 3.0


def a_against_b(count, **weights):
    models = {
        "A": {"likelihood": "y ~ normal(0, 1)"},
        "B": {"likelihood": "y ~ normal(m, 1)", "priors": {"m": f"normal(0, {WIDTH})"}},
    }
    for name, weight in weights.items():
        models[name]["probability"] = weight
    return {"data": {"values": {"y": [0.3]}}, "models": models, "recovery": count}


def curves(count, most=3, **other_models):
    recipe = {"rows": 20, "x": "linspace(-1, 1)", "y": "normal(1 + x + 3 * x**2, 0.1)"}
    family = {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": [1, 2, most]}}
    return {
        "data": {"simulate": recipe},
        "models": {"p": family, **other_models},
        "recovery": count,
    }


@pytest.mark.parametrize("odds", [1, 0.2])
def test_recognition_rates_and_calibration_under_explicit_priors(odds):
    found = occamflow.recover(a_against_b(3000, B=odds))
    spread = np.hypot(1, WIDTH)
    border = np.sqrt(2 * np.log(spread / odds) / (1 - spread**-2))
    truth = [1 - 2 * stats.norm.sf(border), 2 * stats.norm.sf(border / spread)]
    assert (abs(found.recognised - truth) < 4 * found.recognised_error).all()
    assert found.confusion.sum("model").values == pytest.approx(1)
    assert (found.simulated_from, found.calibrated) == ("prior", 1)
    assert not (abs(found.observed - found.stated) > 4 * found.observed_error).any()


def test_probabilities_that_are_too_sure_are_found_out():
    right = occamflow.recover(a_against_b(1000)).probability.values
    wrong = right**2 / (right**2).sum(-1, keepdims=True)
    assert calibration(wrong, np.full(2, 0.5)).calibrated == 0
    assert calibration(right, np.array([0.9, 0.1])).calibrated == 0


def test_few_data_sets_raise_no_false_alarm(random):
    for _ in range(100):
        y = random.standard_normal((2, 10)) * [[1], [3]]
        densities = stats.norm.pdf(y[..., None], scale=[1, 3])
        assert calibration(densities / densities.sum(-1, keepdims=True), np.full(2, 0.5)).calibrated


def test_default_priors_are_simulated_from_the_posterior_with_no_claim_of_calibration():
    found = occamflow.recover(curves(100))
    assert found.simulated_from == "posterior"
    assert "calibrated" not in found.attrs
    assert "stated" not in found
    assert found.recognised.sel(true_model="p[M=3]") == 1
    assert found.recognised.sel(true_model="p[M=1]") > 0.6


def test_a_model_that_the_rows_cannot_support_is_reported_and_costs_no_other():
    with pytest.warns(UserWarning, match="5 of 15 points|more basis functions"):
        found = occamflow.recover(curves(5, most=25))
    assert np.isnan(found.recognised.values).tolist() == [False, False, True]


ROBUST = {"likelihood": "y ~ cauchy(a, 1)", "priors": {"a": "uniform(0, 5)"}}


@pytest.mark.parametrize("settings", [a_against_b(70), curves(70), curves(2, robust=ROBUST)])
def test_replicates_do_not_depend_on_the_batches_or_on_their_number(settings, random):
    whole = occamflow.recover(settings)
    recovery = Recovery(occamflow.load(settings))
    places = random.permutation(recovery.size)[:5]
    part = recovery.solve(recovery.points(places))["log_evidence"]
    assert (part == whole.log_evidence.values.reshape(recovery.size, -1)[places]).all()
    fewer = occamflow.recover(settings | {"recovery": 1})
    xr.testing.assert_equal(fewer.probability, whole.probability.isel(replicate=[0]))


def test_scans_give_the_evidences_of_the_general_way():
    quick = occamflow.recover(curves(3)).log_evidence
    general = occamflow.recover(curves(3, robust=ROBUST)).log_evidence
    xr.testing.assert_equal(general.sel(model=quick.model, true_model=quick.true_model), quick)


def test_too_large_a_recovery_is_refused():
    with pytest.raises(occamflow.StudyError, match="400,000,000 evidences; the limit"):
        occamflow.load(a_against_b(10**8))
