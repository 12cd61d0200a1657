"""Entropic weights of hierarchical models, against answers worked out without occamflow."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import occamflow
from occamflow.entropy.hierarchy import can_share_scores
from occamflow.entropy.reference import ColumnReference, Reference
from occamflow.study.yaml_file import read_yaml
from tests.helpers import midpoints, only, study

LANGUAGE = Path(__file__).parent / "language"


def assert_weight(row, terms):
    """The mean of `terms` is the answer, and their scatter gives its error."""
    error = terms.std() / np.sqrt(len(terms))
    assert max(error, row.log_entropic_weight_error) <= 0.05
    both = np.hypot(error, row.log_entropic_weight_error.item())
    assert row.log_entropic_weight.item() == pytest.approx(terms.mean(), abs=4 * both)


def gaussian_terms(covariances, reference_sd, random, each=250):
    """Draws of ln p0(D) - ln Z(D), where D is normal with any one of these covariances.

    The means of ln p0(D) and of ln p(D | covariance) are known, and stand in for their draws.
    """
    count, rows, _ = covariances.shape
    roots = np.linalg.cholesky(covariances)
    data = (random.standard_normal((count, each, rows)) @ roots.mT).reshape(-1, rows)
    logs = np.array([stats.multivariate_normal.logpdf(data, cov=one) for one in covariances])
    at_truth = logs[np.arange(count).repeat(each), np.arange(len(data))]
    information = at_truth - special.logsumexp(logs, 0) + np.log(count)
    entropy = np.linalg.slogdet(2 * np.pi * np.e * covariances)[1] / 2
    variance = np.trace(covariances, axis1=1, axis2=2)
    log_reference = rows * stats.norm.logpdf(0, 0, reference_sd) - variance / (2 * reference_sd**2)
    return np.mean(entropy + log_reference) + information


@pytest.mark.parametrize("method", ["auto", "simulation"])
def test_a_meta_analysis(method, random):
    settings = read_yaml(LANGUAGE / "meta_analysis.yaml") | {
        "data": LANGUAGE / "meta_analysis.csv",
        "reference": {"distribution": "normal(0, 1)", "method": method},
    }
    errors = pd.read_csv(settings["data"])["error"].to_numpy()
    taus = np.exp(midpoints(np.log(0.001), np.log(3), 200))
    covariances = np.array([1 + np.diag(errors**2 + tau**2) for tau in taus])
    row = occamflow.compare(settings).sel(model="random")
    assert_weight(row, gaussian_terms(covariances, 1, random, each=50))


def test_effects_that_meet_in_one_row(random):
    home, away = np.triu_indices(7, 1)
    data = {"home": home, "away": away, "y": np.sin(home + 2.0 * away)}
    likelihood = "y ~ normal(skill[home] - skill[away], 0.5)"
    priors = {"skill": "normal(0, tau)", "tau": "uniform(0, 1.5)"}
    (model,) = occamflow.load(study(likelihood, data, priors)).models.values()
    assert not can_share_scores(model, Reference({"y": ColumnReference()}))

    design = np.eye(7)[home] - np.eye(7)[away]
    covariances = np.array(
        [tau**2 * design @ design.T + 0.25 * np.eye(21) for tau in midpoints(0, 1.5, 60)]
    )
    row = only(likelihood, data, priors, reference="normal(0, 2)")
    assert_weight(row, gaussian_terms(covariances, 2, random))


@pytest.mark.parametrize("groups", [2, 8])
def test_effects_without_hyperparameters(groups, random):
    places = np.arange(16) % groups
    data = {"g": places, "y": np.sin(np.arange(16))}
    row = only("y ~ normal(u[g], 0.5)", data, {"u": "normal(0, 1)"}, reference="normal(0, 2)")
    covariance = (places[:, None] == places) + 0.25 * np.eye(16)
    assert_weight(row, gaussian_terms(covariance[None], 2, random))


def test_counts_whose_effects_have_no_hyperparameters():
    data = {"g": np.arange(24), "y": np.arange(24) % 5}
    row = only("y ~ poisson(rate[g])", data, {"rate": "gamma(3, 1)"}, reference="poisson(3)")
    counts = np.arange(100)
    predictive = stats.nbinom.pmf(counts, 3, 0.5)
    ratios = stats.poisson.logpmf(counts, 3) - np.log(predictive)
    assert_weight(row, np.array([24 * predictive @ ratios]))


def test_counts_with_an_effect_for_each_group(random):
    groups, trials = 12, 20
    data = {"g": np.arange(groups), "y": np.arange(groups) + 3}
    row = only(
        f"y ~ binomial({trials}, logistic(u[g]))",
        data,
        {"u": "normal(0.5, tau)", "tau": "uniform(0.2, 2)"},
        reference=f"binomial({trials}, 0.5)",
    )
    # Given tau the groups are independent, and each count's probability is one integral.
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    chances = special.expit(0.5 + midpoints(0.2, 2, 60)[:, None] * nodes)
    counts = np.arange(trials + 1)
    table = stats.binom.pmf(counts[:, None, None], trials, chances) @ (weights / weights.sum())
    tallies = np.concatenate([random.multinomial(groups, shares, 300) for shares in table.T])
    logs = tallies @ np.log(table)
    at_truth = logs[np.arange(len(logs)), np.arange(60).repeat(300)]
    information = at_truth - special.logsumexp(logs, 1) + np.log(60)
    ratios = stats.binom.logpmf(counts, trials, 0.5)[:, None] - np.log(table)
    assert_weight(row, groups * (table * ratios).sum(0).mean() + information)
