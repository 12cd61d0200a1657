"""The dark-energy study: its distances, its evidences, and the published matter density."""

import numpy as np
import pytest
import yaml
from scipy import integrate, stats

import occamflow
from occamflow.study.functions import load_functions
from tests.helpers import ROOT, assert_evidence, log_mean, midpoints

STUDY = ROOT / "config" / "studies" / "dark_energy.yaml"
COVARIANCE = np.loadtxt(STUDY.with_name("dark_energy_covariance.txt"))
NOISE = stats.multivariate_normal(cov=COVARIANCE + 0.3**2)  # with the offset's prior
MODELS = ("lambda", "constant_w", "w0_wa")
distance_modulus = load_functions(STUDY.with_suffix(".py"))["distance_modulus"]


def by_continuity(redshifts, omega_m, w0, wa):
    """The dark energy's density and the distance, both as differential equations in z."""

    def slopes(z, state):
        density = state[0]
        expansion = np.sqrt(omega_m * (1 + z) ** 3 + density)
        return 3 * (1 + w0 + wa * z / (1 + z)) * density / (1 + z), 1 / expansion

    span = (0, redshifts[-1])
    solution = integrate.solve_ivp(
        slopes, span, [1 - omega_m, 0], t_eval=redshifts, rtol=1e-10, atol=1e-13
    )
    parsecs = (1 + redshifts) * solution.y[1] * 299_792.458 / 70 * 1e6
    return 5 * np.log10(parsecs / 10)


def test_distances_over_the_whole_prior(random):
    z = np.geomspace(0.01, 1.4, 12)
    universes = random.uniform([0, -2, -3], [1, 0, 3], (30, 3))
    universes = np.vstack([universes, [0.3, -1, 0], [0, -2, -3], [1, 0, 0], [0.01, -2, 3]])
    truth = [by_continuity(z, *universe) for universe in universes]
    np.testing.assert_allclose(distance_modulus(z, *universes.T[..., None]), truth, atol=1e-4)


def test_the_covariance_is_what_its_header_says():
    z = np.geomspace(0.02, 1.4, 20)
    velocities = 5 / np.log(10) * 300 / (299_792.458 * z)
    calibration = 0.02**2 * np.exp(-np.abs(np.log(z[:, None] / z)))
    truth = np.diag((0.15**2 + velocities**2) / 20) + calibration
    np.testing.assert_allclose(COVARIANCE, truth, atol=1e-6)


def predictions(model, z, densities=80):
    """On a grid whose cells have equal prior mass."""
    w0 = [-1] if model == "lambda" else midpoints(-2, 0, 50)
    wa = stats.norm.ppf(midpoints(0, 1, 24)) if model == "w0_wa" else [0]
    return distance_modulus(
        z, *np.reshape(np.meshgrid(midpoints(0, 1, densities), w0, wa), (3, -1, 1))
    )


@pytest.mark.parametrize("model", MODELS)
def test_evidence_on_a_grid(model):
    study = occamflow.load(STUDY)
    z, mu = (study.data.columns[name] for name in ("z", "mu"))
    truth = log_mean(NOISE.logpdf(mu - predictions(model, z)))
    assert_evidence(occamflow.fit(study, model).dataset, truth)


@pytest.mark.parametrize("model", MODELS[:2])
def test_a_second_probe_joins_from_its_own_table(model):
    study = occamflow.load(ROOT / "docs" / "example" / "dark_energy_two_probes.yaml")
    z, mu = (study.datasets["mu"].columns[name] for name in ("z", "mu"))
    bao = {
        name: study.datasets["bao.ratio"].columns[f"bao.{name}"] for name in ("z", "ratio", "error")
    }
    distances = 10 ** (predictions(model, bao["z"], 200) / 5 - 5) / (1 + bao["z"])
    rulers = midpoints(120, 170, 100)[:, None, None]
    of_ruler = log_mean(stats.norm.logpdf(bao["ratio"], distances / rulers, bao["error"]).sum(2), 0)
    truth = log_mean(NOISE.logpdf(mu - predictions(model, z, 200)) + of_ruler)
    fit = occamflow.fit(study, model)
    assert_evidence(fit.dataset, truth)
    alone = occamflow.fit(STUDY, model)
    assert fit.posterior["omega_m"].std() < 0.8 * alone.posterior["omega_m"].std()


@pytest.mark.slow
def test_entropic_weights_on_a_grid(random):
    """The reference's expected logarithm, the noise's entropy, and the information in the data."""
    table, z = occamflow.compare(STUDY), np.geomspace(0.02, 1.4, 20)
    whitening = np.linalg.inv(np.linalg.cholesky(NOISE.cov)).T
    for model in MODELS:
        means = predictions(model, z)
        reference = stats.norm.logpdf(means, distance_modulus(z, 0, -1 / 3, 0)).sum(1).mean()
        white = (means - means.mean(0)) @ whitening
        halves, gains = np.vecdot(white, white) / 2, []
        for index in random.integers(len(white), size=1500):
            logs = white @ (white[index] + random.standard_normal(20)) - halves
            gains.append(logs[index] - log_mean(logs))
        truth = reference - np.trace(NOISE.cov) / 2 + NOISE.entropy() + np.mean(gains)
        row = table.sel(model=model)
        error = np.hypot(row.log_entropic_weight_error.item(), stats.sem(gains))
        assert abs(row.log_entropic_weight.item() - truth) < min(4 * error, 0.2)


@pytest.mark.public_data
def test_the_published_matter_density(public_data):
    """Betoule et al. (2014) give 0.295 +- 0.034 for the JLA sample."""
    folder = public_data / "supernovae"
    settings = yaml.safe_load(STUDY.read_text()) | {
        "functions": STUDY.with_suffix(".py"),
        "data": folder / "jla_mub.txt",
        "matrices": {"C": folder / "jla_mub_covmatrix.dat"},
    }
    omega_m = occamflow.fit(settings, "lambda").parameters.sel(parameter="omega_m")
    assert omega_m["mean"].item() == pytest.approx(0.295, abs=0.003)
    assert omega_m["sd"].item() == pytest.approx(0.034, abs=0.001)
    assert occamflow.compare(settings).probability.idxmax() == "lambda"
