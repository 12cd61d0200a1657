"""A bilby script that changes only its `sampler=`."""

import tomllib
from importlib.metadata import EntryPoint

import bilby
import numpy as np
import pytest
from bilby.core.prior import Constraint, Gaussian, PriorDict, Uniform

from tests.helpers import ROOT, log_gaussian

X = np.linspace(0, 5, 20)
Y = 1.5 * X - 0.7 + 0.4 * np.random.default_rng(0).standard_normal(len(X))
DESIGN = np.column_stack([X, np.ones(len(X))])


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """As the package's metadata would register it, however old the installation is."""
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    for name, value in points["bilby.samplers"].items():
        samplers = bilby.core.sampler.IMPLEMENTED_SAMPLERS._samplers
        monkeypatch.setitem(samplers, name, EntryPoint(name, value, "bilby.samplers"))
    # Only to spare the seconds in which bilby lists every installed package.
    monkeypatch.setattr(bilby.core.sampler, "env_package_list", lambda **_: {})


def line(x, slope, offset):
    return slope * x + offset


def fit_a_line(folder, likelihood=None, **options):
    priors = {"slope": Gaussian(0, 3), "offset": Gaussian(0, 3), "sigma": 0.4}
    likelihood = likelihood or bilby.core.likelihood.GaussianLikelihood(X, Y, line)
    return bilby.run_sampler(likelihood, priors, sampler="occamflow", outdir=folder, **options)


def test_the_evidence_the_posterior_and_the_corner_plot_are_right(tmp_path):
    result = fit_a_line(tmp_path, nlive=500, plot=True)
    truth = log_gaussian(Y, 0.16 * np.eye(len(X)) + 9 * DESIGN @ DESIGN.T)
    assert abs(result.log_evidence - truth) < min(4 * result.log_evidence_err + 0.002, 0.05)
    covariance = np.linalg.inv(DESIGN.T @ DESIGN / 0.16 + np.eye(2) / 9)
    draws = result.posterior[["slope", "offset"]]
    np.testing.assert_allclose(draws.mean(), covariance @ DESIGN.T @ Y / 0.16, atol=0.02)
    np.testing.assert_allclose(draws.cov(), covariance, rtol=0.12)
    residuals = (Y - draws.values @ DESIGN.T) / 0.4
    logs = -0.5 * (residuals**2).sum(1) - len(X) * np.log(0.4 * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(result.posterior["log_likelihood"], logs)
    assert (result.posterior["sigma"] == 0.4).all()
    assert (tmp_path / "label_corner.png").stat().st_size > 10_000
    saved = bilby.read_in_result(outdir=tmp_path, label="label")
    assert (saved.log_evidence, saved.sampler) == (result.log_evidence, "occamflow")
    assert saved.meta_data["occamflow"]["is_reliable"]
    assert not list(tmp_path.glob("*.calls"))


def test_processes_and_a_likelihood_ratio_change_nothing(tmp_path):
    class WithNoise(bilby.core.likelihood.GaussianLikelihood):
        def noise_log_likelihood(self):
            return -100.0

    options = {"accuracy": 0.2, "save": False}
    alone = fit_a_line(tmp_path, **options)
    assert fit_a_line(tmp_path, npool=2, **options).log_evidence == alone.log_evidence
    ratio = fit_a_line(tmp_path, WithNoise(X, Y, line), **options)
    assert ratio.log_evidence == pytest.approx(alone.log_evidence, abs=0.05)
    assert ratio.log_bayes_factor == pytest.approx(alone.log_evidence + 100, abs=0.05)


def test_a_constraint_cuts_the_prior_as_it_does_for_bilbys_own_samplers(tmp_path):
    class Flat(bilby.Likelihood):
        def log_likelihood(self, parameters=None):
            return 0.0

    priors = PriorDict(
        {"a": Uniform(0, 1), "b": Uniform(0, 1), "gap": Constraint(0, 1)},
        conversion_function=lambda own: own | {"gap": own["a"] - own["b"]},
    )
    result = bilby.run_sampler(
        Flat(), priors, sampler="occamflow", outdir=tmp_path, accuracy=0.1, save=False
    )
    assert result.log_evidence == pytest.approx(np.log(0.5), abs=0.15)
    assert (result.posterior["a"] > result.posterior["b"]).all()
