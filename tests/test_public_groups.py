"""Two classic hierarchies, against integrals that share no code with occamflow.

The sleep study is that of Belenky and others (2003), and the theophylline data are Upton's, both as
R's packages have them.
"""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import occamflow
from tests.helpers import assert_evidence, log_mean

pytestmark = pytest.mark.public_data


def by_importance(log_posterior, centre, sds):
    """The integral, from a Student-t that is fitted to its own weighted draws twice."""
    random, covariance = np.random.default_rng(0), np.diag(np.square(sds))
    for count in (2000, 2000, 12_000):
        proposal = stats.multivariate_t(centre, covariance, df=6, seed=random)
        points = proposal.rvs(count)
        logs = np.concatenate([log_posterior(*some.T) for some in np.split(points, count // 250)])
        logs -= proposal.logpdf(points)
        weights = special.softmax(logs)
        centre, covariance = weights @ points, np.cov(points.T, aweights=weights)
    assert weights @ weights - 1 / count < 0.012**2
    return log_mean(logs)


def in_five_seeds(path, likelihood, priors, truth):
    study = {"data": str(path), "models": {"m": {"likelihood": likelihood, "priors": priors}}}
    for seed in range(5):
        assert_evidence(occamflow.compare(study, seed=seed).isel(model=0), truth, slack=0.02)


def test_the_sleep_study_with_correlated_levels_and_slopes(public_data):
    path = public_data / "groups" / "sleepstudy.csv"
    y = pd.read_csv(path).pivot(index="Subject", columns="Days", values="Reaction").to_numpy()
    design = np.column_stack([np.ones(10), np.arange(10)])

    def log_posterior(a, b, *others):
        sigma, tau_u, tau_v, rho = *np.exp(others[:3]), np.tanh(others[3])
        effects = np.array([[tau_u**2, rho * tau_u * tau_v], [rho * tau_u * tau_v, tau_v**2]]).T
        covariance = design @ effects @ design.T + sigma[:, None, None] ** 2 * np.eye(10)
        residuals = y - (np.column_stack([a, b]) @ design.T)[:, None]
        logs = -0.5 * np.einsum("psi,pij,psj->p", residuals, np.linalg.inv(covariance), residuals)
        logs -= len(y) / 2 * np.linalg.slogdet(2 * np.pi * covariance)[1]
        logs += (
            stats.norm.logpdf(a, 250, 100) + stats.norm.logpdf(b, 0, 20) + np.log((1 - rho**2) / 2)
        )
        scales = stats.halfnorm.logpdf([sigma, tau_u, tau_v], scale=[[50], [50], [10]])
        return logs + scales.sum(0) + np.sum(others[:3], axis=0)

    truth = by_importance(log_posterior, [251, 10, 3.25, 3.2, 1.8, 0], [7, 2, 0.06, 0.3, 0.2, 0.3])
    priors = {
        "a": "normal(250, 100)",
        "b": "normal(0, 20)",
        "sigma": "halfnormal(50)",
        "tau_u": "halfnormal(50)",
        "tau_v": "halfnormal(10)",
        "rho": "uniform(-1, 1)",
        "u": "normal(0, tau_u)",
        "v": "normal(rho * tau_v * u[Subject] / tau_u, tau_v * sqrt(1 - rho**2))",
    }
    likelihood = "Reaction ~ normal(a + u[Subject] + (b + v[Subject]) * Days, sigma)"
    in_five_seeds(path, likelihood, priors, truth)


@pytest.mark.parametrize("effects", [2, 3])
def test_theophylline_with_effects_in_a_nonlinear_curve(public_data, effects):
    """Each subject has its own absorption and volume, and as a third its own elimination."""
    path = public_data / "groups" / "Theoph.csv"
    table = pd.read_csv(path)
    t, dose, y = (table[name].to_numpy().reshape(12, 11) for name in ("Time", "Dose", "conc"))
    nodes, weights = special.roots_hermitenorm(5)
    grid = np.array(list(itertools.product(nodes, repeat=effects)))
    log_weights = (
        np.log(list(itertools.product(weights, repeat=effects))).sum(1) + (grid**2).sum(1) / 2
    )

    def log_posterior(*point):
        """Gauss and Newton's method for each subject, and then Gauss and Hermite's rule."""
        means, scales = np.transpose(point[:3]), np.abs(np.transpose(point[3:]))
        sigma, taus = (
            scales[:, 0, None, None, None],
            np.pad(scales[:, 1:], ((0, 0), (0, 3 - effects))),
        )

        def residuals(z):  # (points, subjects, nodes, effects) to (points, subjects, nodes, times)
            z = np.pad(z, [(0, 0)] * 3 + [(0, 3 - effects)])
            ka, volume, ke = np.moveaxis(
                np.exp(means[:, None, None] + taus[:, None, None] * z), -1, 0
            )[..., None]
            shape = np.exp(-ke * t[:, None]) - np.exp(-ka * t[:, None])
            return (y[:, None] - dose[:, None] * ka / (volume * (ka - ke)) * shape) / sigma

        z, unit = np.zeros((len(means), 12, 1, effects)), np.eye(effects)
        for _ in range(15):
            here = residuals(z)
            slopes = (residuals(z + 1e-6 * unit) - here) / 1e-6
            covariance = np.linalg.inv(slopes @ slopes.mT + unit)
            z = z - np.clip((here @ slopes.mT + z) @ covariance, -0.5, 0.5)
        root = np.linalg.cholesky(covariance)
        z = z + grid @ root.mT
        logs = stats.norm.logpdf(z).sum(-1) - 0.5 * (residuals(z) ** 2).sum(-1) + log_weights
        logs = (special.logsumexp(logs, -1) + np.linalg.slogdet(root)[1]).sum(1)
        logs -= y.size * np.log(np.sqrt(2 * np.pi) * scales[:, 0])
        is_allowed = (np.array(point[3:]) > 0).all(0)
        logs += stats.norm.logpdf(means, [0, -1, -2.5]).sum(1) + stats.halfnorm.logpdf(scales).sum(
            1
        )
        return np.where(is_allowed, logs, -np.inf)

    start = [0.45, -0.78, -2.45, 0.7, 0.75, 0.17, 0.17][: 4 + effects]
    truth = by_importance(
        log_posterior, start, [0.25, 0.06, 0.07, 0.05, 0.2, 0.05, 0.08][: 4 + effects]
    )
    priors = {
        "ka": "lognormal(mu_ka, tau_ka)",
        "V": "lognormal(mu_V, tau_V)",
        "ke": "lognormal(-2.5, 1)",
    }
    priors |= {"mu_ka": "normal(0, 1)", "mu_V": "normal(-1, 1)"}
    priors |= dict.fromkeys(["sigma", "tau_ka", "tau_V"], "halfnormal(1)")
    curve = "Dose * ka[Subject] / (V[Subject] * (ka[Subject] - ke))"
    curve += " * (exp(-ke * Time) - exp(-ka[Subject] * Time))"
    if effects == 3:
        curve = curve.replace("ke", "ke[Subject]")
        priors |= {
            "ke": "lognormal(mu_ke, tau_ke)",
            "mu_ke": "normal(-2.5, 1)",
            "tau_ke": "halfnormal(1)",
        }
    in_five_seeds(path, f"conc ~ normal({curve}, sigma)", priors, truth)
