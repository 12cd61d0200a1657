"""Priors over many decades, open ranges, far tails, and names or text in unexpected places."""

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from occamflow.checks.widths import PosteriorRange, at_width
from occamflow.model import checks
from occamflow.model.distribution import Distribution
from occamflow.model.families import FAMILIES
from occamflow.model.parser import parse
from occamflow.model.program import Data, Program
from tests.helpers import assert_evidence, log_mean, midpoints, only, study

TABLE = {"y": [0.1, 0.4, 0.3, 0.9], "kind": [*"rsrs"]}
STANDARD = {"a": "normal(0, 1)"}


def test_a_mixed_prior_keeps_a_component_that_is_many_decades_below_another():
    y, prior = [0.9, 1.1, 1.0], "mixture(loguniform(1e-24, 1e-20) + loguniform(0.01, 100))"
    row = only("y ~ normal(log10(rate) + 23, 0.3)", {"y": y}, {"rate": prior})
    means = np.concatenate([midpoints(-1, 3, 2000), midpoints(21, 25, 2000)])
    assert_evidence(row, log_mean(stats.norm.logpdf(y, means[:, None], 0.3).sum(1)))


def test_a_mixture_has_exact_quantiles_on_both_sides_of_zero():
    text = "mixture(uniform(-2e200, -1e200) + uniform(-2e-200, 2e-200) + 2 * uniform(1, 2))"
    mixed = Distribution.from_call(parse(text))
    scores = special.ndtri([0.125, 0.3125, 0.4375, 0.75, np.nan])
    quantiles = mixed.family.from_score(scores, Program(mixed.arguments, Data())({}))
    np.testing.assert_allclose(quantiles, [-1.5e200, -1e-200, 1e-200, 1.5, np.nan], rtol=1e-12)


@pytest.mark.parametrize(
    "keys",
    [
        {"by": "kind"},
        {"data": {"values": TABLE, "where": 'kind == "r"'}},
        {"data": {"values": TABLE, "where": "is_r"}, "define": {"is_r": 'kind == "r"'}},
    ],
)
def test_a_prior_cannot_have_the_name_of_a_column_that_chooses_rows(keys):
    settings = study("y ~ normal(a + kind, 1)", TABLE, STANDARD | {"kind": "normal(0, 1)"})
    with pytest.raises(occamflow.StudyError, match="'kind' is both a column and a parameter"):
        occamflow.load(settings | keys)


@pytest.mark.parametrize(
    ("likelihood", "message"),
    [
        ('y ~ censored(normal(a, 1), right="p")', 'the text "p" can only be compared'),
        ('y ~ censored(normal(a, 1), left=y < "p")', 'the text "p" can only be compared'),
        ("log(y) ~ gamma(exp(a), 4)", r"'y' is 0.1 in row 1, but gamma needs log\(y\) > 0"),
        ("log(y) ~ truncated(gamma(exp(a), 4), 0, 9)", r"truncated needs log\(y\) > 0"),
        ("y ~ truncated(normal(a, 1), -1 / 0, 3)", "-1 / 0 has no finite value"),
        ("y ~ normal(a, -inf)", "-inf has no finite value"),
    ],
)
def test_a_refusal_names_the_fault(likelihood, message):
    with pytest.raises(occamflow.StudyError, match=message):
        occamflow.load(study(likelihood, TABLE, STANDARD))


def test_a_range_may_be_open_below_in_a_prior_and_in_a_likelihood():
    prior = {"a": "truncated(normal(0, 1), -inf, 0.5)"}
    row = only("y ~ truncated(normal(a, 1), -inf, 1)", TABLE, prior)
    a = stats.truncnorm.ppf(midpoints(0, 1, 20000), -np.inf, 0.5)[:, None]
    logs = stats.norm.logpdf(TABLE["y"], a) - stats.norm.logcdf(1, a)
    assert_evidence(row, log_mean(logs.sum(1)))


@pytest.mark.parametrize(
    ("name", "arguments", "peer"),
    [
        ("normal", (1, 2), stats.norm(1, 2)),
        ("student_t", (4, 1, 2), stats.t(4, 1, 2)),
        ("gamma", (3, 2), stats.gamma(3, scale=0.5)),
        ("gamma", (1e-9, 2), stats.gamma(1e-9, scale=0.5)),
        ("beta", (2, 300), stats.beta(2, 300)),
        ("poisson", (30,), stats.poisson(30)),
        ("binomial", (90, 0.4), stats.binom(90, 0.4)),
    ],
)
def test_both_tails_keep_their_digits_however_small(name, arguments, peer):
    x = np.concatenate([-np.geomspace(1e-3, 60, 50), np.geomspace(1e-30, 200, 999)])
    family = FAMILIES[name]
    x = np.floor(x) if family.is_discrete else x
    with np.errstate(all="ignore"):
        tails = np.exp(family.log_tails(x, arguments))
    np.testing.assert_allclose(tails, [peer.cdf(x), peer.sf(x)], rtol=1e-10, atol=1e-290)


def test_alike_groups_share_their_probes_and_keep_the_extremes(monkeypatch):
    table = {"y": np.linspace(0, 1, 70), "g": np.arange(70)}
    priors = {"p": "beta(size, 2)", "size": "uniform(1, 5)"}
    (model,) = occamflow.load(study("y ~ normal(p[g], 1)", table, priors)).models.values()
    shared = checks.probes(model.prior)["p"]
    monkeypatch.setattr(FAMILIES["beta"], "quantile_cost", 0.0)
    exact = checks.probes(model.prior)["p"]
    assert max(len(np.unique(draw)) for draw in shared) <= 14
    assert all(np.isin(*draws).all() for draws in zip(shared, exact, strict=True))
    np.testing.assert_array_equal(np.ptp(shared, axis=1), np.ptp(exact, axis=1))
    middle = np.median(exact, axis=1, keepdims=True)
    assert (np.abs(shared - middle) <= np.abs(exact - middle)).all()


def test_an_exponential_that_overflows_under_a_vague_prior_is_still_defined():
    times = np.array([0.7, 1.9, 3.2, 1.1, 2.6, 0.4])
    levels = midpoints(-3, 5, 2000)
    logs = stats.weibull_min.logpdf(times, 2, scale=np.exp(levels[:, None])).sum(1)
    truth = log_mean(logs + stats.norm.logpdf(levels, 0, 1000)) + np.log(8)
    row = only("t ~ weibull(2, exp(a))", {"t": times.tolist()}, {"a": "normal(0, 1000)"})
    assert_evidence(row, truth)


def test_narrowing_a_gamma_that_spans_many_decades_raises_its_shape():
    prior = Distribution.from_call(parse("gamma(0.001, 0.001)"))
    assert str(at_width(prior, 0.1, PosteriorRange(0.5, 1, 2))) == "gamma(0.1, 0.1)"
