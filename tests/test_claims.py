"""The computed side of claims.csv, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.legendre import legvander
from scipy import integrate, optimize, special, stats

from occamflow.store.layout import Results
from papers.catalogue import TOPICS
from tests.helpers import log_mean, midpoints
from tests.papers import make

SLIPS = [
    "⟨α²⟩ at N = 5, T = 5",
    "the exponent at the best fit to 5 samples",
    "the power of 1/σ, from ⟨V/σ²⟩ − (N − 1)",
    "entries in the vector to which f·a is fitted",
    "⟨1/β⟩",
    "the share for each unit of ln βmax, at Bᵀâ/σ² = 60 and M = 10",
    "ln ln(σ²βmax), with σ integrated out",
    "log₁₀ of the share times Γ(M/2) exp(V₀/2σ²)",
]


@pytest.fixture(scope="module", params=[0, pytest.param(1, marks=pytest.mark.slow)])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    names = {name for topic in TOPICS.values() for name in topic.sources}
    return make(folder, names, "claims", seed=request.param).folder


@pytest.fixture(scope="module")
def table(folder):
    return pd.read_csv(folder / "claims.csv")


@pytest.fixture(scope="module")
def computed(table):
    """By the start of the quantity's description."""

    def value(start):
        found = table.computed[table.quantity.str.startswith(start)].values
        assert found == pytest.approx(found[0])
        return found[0]

    return value


def test_only_the_slips_disagree(table, folder):
    assert len(table) >= 20
    assert table.agrees.equals(abs(table.printed - table.computed) <= table.tolerance)
    slips = table[~table.agrees]
    assert slips.quantity.tolist() == SLIPS
    assert slips.note.notna().all()
    page = (folder / "claims.html").read_text()
    assert (page.count("<td>yes"), page.count("<td>no")) == (table.agrees.sum(), len(slips))


def test_maximum_entropy(computed):
    assert computed("the probability of a die") == pytest.approx(1 / 6)
    assert computed("pr(N = 0)") == pytest.approx(stats.poisson.pmf(0, 5))
    assert computed("the density 3σ") == pytest.approx(stats.norm.pdf(6, 0, 2))


def test_the_decay_rate(computed, folder):
    assert computed("the likelihood's integral") == pytest.approx(24 / 120, rel=1e-4)
    moments = [computed(name) for name in ("⟨α⟩", "⟨α²⟩", "δα²")]
    assert moments == pytest.approx([1, 5 * 6 / 25, 5 / 25], abs=1e-3)
    assert computed("the variance of ln α") == pytest.approx(np.log(1e6) ** 2 / 12, rel=1e-3)
    count = Results(folder / "decay_watch").data["decays"].values.sum()
    assert computed("the sd of ln α") == pytest.approx(special.polygamma(1, count) ** 0.5, rel=1e-3)


def test_the_lighthouse(computed, folder):
    flashes = Results(folder / "lighthouse").data["x"].values
    assert computed("modes") == 1 + (abs(flashes[0] - flashes[1]) > 2)
    x0, y = np.meshgrid(midpoints(0.6, 1.4, 40), midpoints(0.6, 1.4, 40))
    weights = special.softmax(stats.cauchy.logpdf(flashes[:, None, None], x0, y).sum(0))
    assert computed("⟨x₀⟩") == pytest.approx(np.sum(weights * x0), abs=0.004)
    assert computed("⟨y⟩") == pytest.approx(np.sum(weights * y), abs=0.004)
    # The logarithm of a Cauchy variable's size has mean 0 and sd pi / 2.
    assert computed("the mean of ln(miss") == pytest.approx(0, abs=4 * np.pi / 2 / 10)


def test_the_gaussian(computed):
    assert computed("the exponent") == pytest.approx(-5 / 2, abs=1e-3)
    assert computed("the posterior's share") == pytest.approx(0.9, abs=0.02)
    assert computed("⟨V/σ²⟩") == pytest.approx(4, abs=0.2)
    assert computed("the power of 1/σ") == pytest.approx(1, abs=0.2)


def test_mr_a_and_mr_b(computed, folder):
    results = Results(folder / "prior_range")
    y, widths = results.data["y"].item(), results.sweep["width"].values
    mr_b = (stats.norm.cdf(widths / 2 - y) - stats.norm.cdf(-widths / 2 - y)) / widths
    logs = results.sweep["log_evidence"].sel(model="Mr B")
    np.testing.assert_allclose(logs, np.log(mr_b), atol=1e-3)
    assert computed("Mr A's odds") == pytest.approx(stats.norm.pdf(y) / mr_b[-1], rel=1e-3)
    assert computed("the slope") == pytest.approx(1, abs=1e-3)


def test_curve_fitting(computed, folder):
    x, y = (Results(folder / "blind_test").data[name].values for name in "xy")
    nine, ten = (np.linalg.lstsq(legvander(x, degree), y)[1][0] for degree in (8, 9))
    assert computed("V(10)") == pytest.approx(ten, rel=1e-6)
    assert computed("⟨V(M)/σ²⟩") == pytest.approx(90, abs=1)
    assert computed("⟨σ²⟩") == pytest.approx(ten / 88, rel=0.01)
    assert computed("⟨βV₀⟩") == pytest.approx(10, abs=0.3)
    assert computed("⟨1/β⟩") == pytest.approx(y @ y / 8, rel=0.04)
    leverage = np.sum(np.linalg.qr(legvander(x, 9)).Q[-1] ** 2)
    assert computed("that variance") == pytest.approx(ten / 88 * leverage, rel=0.1)
    gammas = special.gammaln([5, 45]).sum() - special.gammaln([4.5, 45.5]).sum()
    log_odds = gammas + 45 * np.log(y @ y / ten) - 45.5 * np.log(y @ y / nine)
    assert computed("ln(odds) of M = 10") == pytest.approx(log_odds, abs=1e-3)
    assert computed("the most probable M") == 10


def test_the_spike(computed):
    assert computed("⟨a⟩/â") == pytest.approx(6 / 7)
    main, _ = integrate.quad(lambda t: t**4 * np.exp(-30 * t) / (1 - t), 0, 0.5, epsabs=0)
    assert computed("the share for each") == pytest.approx(np.exp(-30) / main, rel=1e-3)
    factor = 5 * np.log(2e11)
    fixed = 2e11 - factor + special.gammaln(5)
    assert computed("ln ln(σ²βmax), with σ fixed") == pytest.approx(fixed, abs=0.01, rel=0)
    assert computed("log₁₀") == pytest.approx(factor / np.log(10), abs=0.01)
    integrated = 45 * np.log(4e11 / 90) + special.betaln(5, 45)
    assert computed("ln ln(σ²βmax), with σ integrated") == pytest.approx(integrated, abs=0.01)


def test_the_spikes_integrand_with_unknown_noise(folder):
    logs = Results(folder / "spike").sweep["log_evidence"].sel(model="unknown noise", signal=60)
    sigma = np.exp(midpoints(np.log(1e-6), np.log(100), 2000))[:, None]
    g = 6 * np.exp(-logs["excess"].values) * (1e-4 / sigma) ** 2
    exponent = -(90 + 60 / (1 + g)) / 2 * (1e-4 / sigma) ** 2
    likelihood = -50 * np.log(2 * np.pi * sigma**2) - 5 * np.log1p(g) + exponent
    np.testing.assert_allclose(logs, log_mean(likelihood, axis=0), atol=1e-3, rtol=0)


def test_the_lottery(computed):
    assert computed("P(D | fair)") == pytest.approx(1e-6)
    assert computed("the Bayes factor") == pytest.approx(1e6)
    assert computed("the prior of one") == pytest.approx(0.5e-6)
    assert computed("S(fair)") == pytest.approx(0, abs=1e-9)
    assert computed("S(rigged)") == pytest.approx(np.log(1e-6))
    assert computed("the posterior odds") == pytest.approx(1)


def test_updating(computed):
    ratio = optimize.brentq(lambda r: (np.arange(1, 7) - 4.5) @ r ** np.arange(6), 1, 2)
    loaded = special.softmax(np.log(ratio) * np.arange(6))
    odds = np.exp(stats.entropy(loaded)) / 6
    assert computed("odds of a loaded die") == pytest.approx(odds)
    assert computed("those odds") == pytest.approx(odds * loaded[-1] * 6)
