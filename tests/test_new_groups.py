"""Predictions at labels: for groups that the data have, and for new ones."""

import numpy as np
import pytest

import occamflow
from occamflow.errors import DataWarning
from tests.helpers import study

DATA = {"site": ["a", "a", "b", "b"], "plot": [1, 2, 3, 4], "x": [0, 1, 0, 1], "y": [1, 2, 4, 5]}


def conditioned(prior_covariance, cross, own_variance):
    """The mean and sd of a quantity that is jointly normal with y - x, whose noise is 1."""
    gain = np.linalg.solve(prior_covariance + np.eye(4), cross)
    return gain @ np.subtract(DATA["y"], DATA["x"]), np.sqrt(own_variance - gain @ cross)


def test_a_new_group_follows_the_hierarchy():
    priors = {"mu": "normal(0, 3)", "school": "normal(mu, 2)", "u": "normal(school[site], 0.5)"}
    at = {"site": ["b", "b", "c", "c"], "plot": [3, 3.5, 9, 9], "x": [0, 0, 0, 2]}
    with pytest.warns(DataWarning, match="no plot 3.5, plot 9, site 'c'"):
        found = occamflow.predict(study("y ~ normal(u[plot] + x, 1)", DATA, priors), at)
    same_site = np.kron(np.eye(2), np.ones((2, 2)))
    covariance = 9 + 4 * same_site + 0.25 * np.eye(4)
    crosses = covariance[2], 9 + 4 * same_site[2], np.full(4, 9.0)
    means, sds = np.transpose([conditioned(covariance, cross, 13.25) for cross in crosses])
    np.testing.assert_allclose(found["mean"][:3], means, atol=0.15)
    np.testing.assert_allclose(found["sd"][:3], sds, rtol=0.06)
    assert found["is_new_group"].values.tolist() == [False, True, True, True]
    # Rows of one new group share its draws.
    assert found["mean"][3] - found["mean"][2] == pytest.approx(2)


def test_a_new_group_needs_the_columns_of_its_prior():
    priors = {"school": "normal(0, 2)", "u": "normal(school[site], 0.5)"}
    settings = study("y ~ normal(u[plot], 1)", DATA, priors)
    assert occamflow.predict(settings, {"plot": [2]})["is_new_group"].values.tolist() == [False]
    with pytest.raises(occamflow.StudyError, match="give values for site too"):
        occamflow.predict(settings, {"plot": [7]})


def test_text_is_given_as_text():
    settings = study('y ~ normal(x + 3 * (site == "b"), 1)', DATA)
    found = occamflow.predict(settings, {"site": ["b", "a"], "x": [1, 1]})
    assert found["mean"].values.tolist() == [4, 1]
    assert found["group"].values.tolist() == ["b", "a"]
    with pytest.raises(occamflow.StudyError, match=r"no site 'c'\. Choose from a, b"):
        occamflow.predict(settings, {"site": ["c"], "x": [1]})
