"""Studies that would run, and mean something else than they say."""

import numpy as np
import pytest

import occamflow
from tests.helpers import study
from tests.tables import ignore_losses

pytestmark = ignore_losses

DECAY = {"t": [1, 2, 3, 4], "y": [4, 2.1, 1, 0.4]}


def load(priors=None, **models):
    return occamflow.load({"data": {"values": DECAY}, "models": models, "priors": priors or {}})


def test_a_forgotten_prior_is_not_taken_for_a_column_in_another_case():
    with pytest.raises(occamflow.StudyError, match="'T' has no prior"):
        load(m={"likelihood": "y ~ normal(exp(-t / T), 1)"})
    with pytest.raises(occamflow.StudyError, match=r"models\.b: 'T' has no prior"):
        load(
            a={"likelihood": "y ~ normal(T, 1)", "priors": {"T": "uniform(0, 9)"}},
            b={"likelihood": "y ~ normal(2 * T, 1)"},
        )
    assert list(load(m={"likelihood": "Y ~ normal(T, 1)"}).data.columns) == ["y", "t"]


def test_sigma_is_not_both_a_width_and_the_default_noise():
    peak, priors = "exp(-(t / sigma)**2)", {"sigma": "uniform(1, 2)"}
    with pytest.raises(occamflow.StudyError, match="'sigma' also stands in the mean of m"):
        occamflow.load(study(f"y ~ normal({peak})", DECAY, priors))
    with pytest.raises(occamflow.StudyError, match=r"models\.flat.* the mean of peak"):
        load(
            priors,
            peak={"likelihood": f"y ~ normal({peak}, 1)"},
            flat={"likelihood": "y ~ normal(2)"},
        )
    both = load(priors, m={"likelihood": f"y ~ normal({peak}, sigma)"})
    assert list(both.model("m").parameters) == ["sigma"]


def counts(values, width=1, dates=None, **keys):
    data = {"values": values, "dates": dates, "bin": {"column": "t", "width": width, **keys}}
    read = occamflow.load({"data": data, "models": {"m": {"likelihood": "count ~ poisson(5)"}}})
    return read.data.columns["count"].tolist()


@pytest.mark.parametrize(("key", "low", "high"), [("start", 0.75, 5), ("end", 0, 4.25)])
def test_an_end_bin_that_was_partly_observed(key, low, high):
    events = {"t": np.arange(low + 0.005, high, 0.01)}
    with pytest.raises(occamflow.StudyError, match=f"partly observed.* {key}: "):
        counts(events)
    assert counts(events, **{key: {"start": 1, "end": high}[key]}) == [100] * 4


def test_the_ends_may_be_dates():
    days = np.arange("2021-01-01", "2023-03-31", dtype="datetime64[D]")
    assert counts({"t": days}, dates="years", end="2023-03-31") == [365, 365]
    bins = {"column": "t", "width": "w", "end": "2023-03-31"}
    swept = {
        "data": {"values": {"t": days}, "dates": "years", "bin": bins},
        "constants": {"w": 1},
        "sweep": {"w": [0.5, 1]},
        "models": {"m": {"likelihood": "count ~ poisson(365 * w)"}},
    }
    assert np.isfinite(occamflow.sweep(swept).log_evidence).all()


@pytest.mark.parametrize("rate", [2, 30, 3000])
@pytest.mark.parametrize("rounding", [1, 1 / 12, 1e-9])
def test_fully_observed_events_are_binned(random, rate, rounding):
    for _ in range(10):
        events = np.floor(random.uniform(0, 6, 6 * rate) / rounding) * rounding
        assert sum(counts({"t": events})) == len(events)


@pytest.mark.parametrize("name", ["count", "Counts", "cases"])
def test_a_column_of_counts_is_not_replaced(name):
    table = {"t": range(2000, 2020), name: [3] * 10 + [30] * 10}
    with pytest.raises(occamflow.StudyError, match="Add counts: "):
        counts(table, 5)
    assert counts(table, 5, counts=name) == [15, 15, 150, 150]
    assert counts(table, 5, counts=1) == [5] * 4
