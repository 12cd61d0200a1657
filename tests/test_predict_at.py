"""What `at` may leave unsaid: the statement, and a binomial's trials."""

import pytest

import occamflow
from tests.helpers import study


def test_the_columns_given_choose_the_statement():
    tables = {name: {"values": {"t": [1, 2], name[0]: [1, 2]}} for name in ("heat", "cubes")}
    statements = ["heat.h ~ normal(2 * t, 1)", "cubes.c ~ normal(3 * t, 1)"]
    joint = occamflow.load({"tables": tables, "models": {"m": {"likelihood": statements}}})
    for at, observed, column, mean in [
        ("t", None, "heat.h", 10),
        ("cubes.t", None, "cubes.c", 15),
        ("t", "cubes.c", "cubes.c", 15),
    ]:
        found = occamflow.predict(joint, {at: [5]}, observed=observed)
        assert (found.attrs["observed"], found["mean"].item()) == (column, pytest.approx(mean))


def test_a_binomial_is_predicted_for_one_trial_unless_they_are_given():
    counts = study("k ~ binomial(n, x / 10)", {"k": [1, 4], "n": [9, 12], "x": [1, 3]})
    assert occamflow.predict(counts, {"x": [2]})["mean"].item() == pytest.approx(0.2)
    assert occamflow.predict(counts, {"x": [2], "n": [20]})["mean"].item() == pytest.approx(4)
    with pytest.raises(occamflow.StudyError, match="give values for n"):
        occamflow.predict(counts, {"x": [2]}, noise=True)


def test_headers_are_matched_as_those_of_the_data_are():
    table = {"T (K)": [1.0, 2, 3], "Signal / V": [2.1, 3.9, 6], "err": [0.1, 0.1, 0.2]}
    settings = {"values": table, "columns": {"y": "Signal / V"}}
    line = occamflow.load(
        {"data": settings, "models": {"m": {"likelihood": "y ~ normal(2 * T, err)"}}}
    )
    assert occamflow.predict(line, table)["mean"].values == pytest.approx([2, 4, 6])
    new = occamflow.predict(line, {"T": [5, 6], "err": 0.5}, noise=True)
    assert new["sd"].values == pytest.approx([0.5, 0.5], rel=0.1)
    with pytest.raises(occamflow.StudyError, match=r"at: row 2 is not valid, as .* needs sd > 0"):
        occamflow.predict(line, {"T": [5, 6], "err": [1, -1]}, noise=True)
