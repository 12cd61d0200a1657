"""The EPRV3 evidence challenge (Nelson et al. 2020), and orbits as waves."""

import re

import numpy as np
import pytest
from scipy import special

import occamflow
from occamflow.evidence.likelihood.integrable import linear_with_waves
from tests.helpers import assert_evidence, log_mean, midpoints, only, study

PLANET = "K * (cos(true_anomaly(2 * pi * t / P + phase, e) + omega) + e * cos(omega))"
ACTIVITY = "gp(t, quasi_periodic(sqrt(3), 50, 20, 0.5))"
ORBIT = {
    "K": "modified_jeffreys(1, 999)",
    "P": "loguniform(1.25, 10000)",
    "e": "truncated(rayleigh(0.2), 0, 1)",
    "omega": "uniform(0, 2 * pi)",
    "phase": "uniform(0, 2 * pi)",
}
STAR = {"offset": "uniform(-1000, 1000)", "jitter": "modified_jeffreys(1, 99)"}
NARROW = ((39.8107, 44.6684), (11.4815, 12.8825))
NARROW_ANSWERS = (-191.79, -169.71)  # of set 1, as log10 Z


def anomaly(mean, e):
    """By Newton's method, which shares nothing with the engine's."""
    mean = np.mod(mean, 2 * np.pi)
    eccentric = mean + 0.85 * e * np.sign(np.pi - mean)
    for _ in range(6):
        eccentric = eccentric - (eccentric - e * np.sin(eccentric) - mean) / (
            1 - e * np.cos(eccentric)
        )
    return 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(eccentric / 2))


def velocity(t, K, P, e, omega, phase):
    return K * (np.cos(anomaly(2 * np.pi * t / P + phase, e) + omega) + e * np.cos(omega))


def challenge(folder, number, planets, **settings):
    path = folder / "planets" / f"rvs_{number:04}.txt"
    mean = f"offset + repeat({planets}, {PLANET}) + {ACTIVITY}"
    return {
        "data": {"file": str(path), "columns": {"t": 1, "v": 2, "error": 3}},
        "priors": STAR | ORBIT,
        "models": {"m": {"likelihood": f"v ~ normal({mean}, hypot(error, jitter))"}},
        **settings,
    }


def log10_evidence(settings):
    row = occamflow.compare(settings).isel(model=0)
    assert row.is_reliable
    return row.log_evidence.item() / np.log(10)


def log_gain_of_one_more(path, posterior, count, random, orbits=200_000):
    """ln of the mean, over the posterior of `count` planets and the prior of another, of L'/L.

    The offset is integrated by formula, and the new amplitude and omega on a shifted grid.
    """
    t, v, error = np.loadtxt(path).T
    lags = t[:, None] - t
    known = 3 * np.exp(-0.5 * (lags / 50) ** 2 - 2 * np.sin(np.pi * lags / 20) ** 2)
    variances, basis = np.linalg.eigh(known + np.diag(error**2))
    draws = {name: posterior[name].values.reshape(-1, 1) for name in posterior.data_vars}
    orbit = [{name: draws[f"{name}[{n + 1}]"] for name in ORBIT} for n in range(count)]
    residuals = (v - sum(velocity(t, **own) for own in orbit)) @ basis
    logs = []
    for _ in range(orbits // 200):
        chosen, (period, e, phase) = (
            random.integers(len(residuals), size=200),
            random.random((3, 200, 1)),
        )
        e = 0.2 * np.sqrt(-2 * np.log1p(e * np.expm1(-12.5)))
        angle = anomaly(2 * np.pi * (t / (1.25 * 8000**period) + phase), e)
        columns = [(np.cos(angle) + e) @ basis, -np.sin(angle) @ basis, residuals[chosen]]
        weights = (variances + draws["jitter"][chosen] ** 2) ** -0.5
        columns, level = np.stack(columns, 1) * weights[:, None], basis.sum(0) * weights
        level /= np.linalg.norm(level, axis=1, keepdims=True)
        columns -= np.matvec(columns, level)[..., None] * level[:, None]
        products = columns @ columns.mT
        omega = 2 * np.pi * (np.arange(16) + random.random()) / 16
        unit = np.array([np.cos(omega), np.sin(omega)])
        pull, square = products[:, 2, :2] @ unit, ((products[:, :2, :2] @ unit) * unit).sum(1)
        K = 1000 ** ((np.arange(100) + random.random()) / 100)[:, None, None] - 1
        gains = K * pull - 0.5 * K**2 * square
        logs.append(gains.max() + np.log(np.exp(np.maximum(gains - gains.max(), -50)).mean()))
    return log_mean(logs)


def test_an_orbits_amplitude_and_omega_are_one_wave():
    data = {"t": [1.0, 2, 4], "v": [0.0, 1, 0]}
    model = occamflow.load(study(f"v ~ normal(repeat(2, {PLANET}), 1)", data, ORBIT)).models["m"]
    assert set(linear_with_waves(model)[0]) == {"K[1]", "omega[1]", "K[2]", "omega[2]"}


@pytest.mark.parametrize(
    "mean",
    [
        "K * cos(t + omega) + cos(omega)",
        "K * (cos(t + omega) + cos(2 * omega))",
        "K * cos(t + omega) + K",
    ],
)
def test_what_only_looks_like_a_wave_is_none(mean):
    data = {"t": [1.0, 2, 4], "v": [0.0, 1, 0]}
    priors = {name: ORBIT[name] for name in ("K", "omega")}
    model = occamflow.load(study(f"v ~ normal({mean}, 1)", data, priors)).models["m"]
    assert not linear_with_waves(model)[1].each


def test_one_orbit_far_from_the_origin_of_time_agrees_with_a_grid(random):
    t = 2_450_000 + np.sort(random.uniform(0, 60, 25))
    v = velocity(t, 2.0, 17.0, 0.4, 1.0, 2.0) + random.normal(size=25)
    priors = {**ORBIT, "K": "rayleigh(2)", "P": "uniform(12, 24)", "e": "uniform(0, 0.6)"}
    # A Rayleigh amplitude with a uniform angle is two normal coefficients.
    P, e, phase = np.ix_(midpoints(12, 24, 100), midpoints(0, 0.6, 12), midpoints(0, 2 * np.pi, 32))
    angle = anomaly((t - t.mean()) * (2 * np.pi / P)[..., None] + phase[..., None], e[..., None])
    functions = 2 * np.stack([np.cos(angle) + e[..., None], np.sin(angle)], axis=-2)
    precision, pull = functions @ functions.mT + np.eye(2), functions @ v
    explained = np.vecdot(pull, np.linalg.solve(precision, pull[..., None])[..., 0])
    logs = 0.5 * (explained - v @ v - np.linalg.slogdet(precision)[1] - 25 * np.log(2 * np.pi))
    settings = study(f"v ~ normal({PLANET}, 1)", {"t": t, "v": v}, priors)
    assert_evidence(occamflow.compare(settings).isel(model=0), log_mean(logs))

    # The angles are reported as the study means them, so its own formula fits at every draw.
    posterior = occamflow.fit(settings, "m").posterior
    curves = velocity(t, **{name: posterior[name].values.reshape(-1, 1) for name in ORBIT})
    assert np.mean(((v - curves) ** 2).sum(1)) < special.chdtri(25, 1e-3)


def test_sensitivity_leaves_the_angles_of_repeated_terms_alone():
    priors = {"K": "uniform(0, 2)", "phase": "uniform(0, 2 * pi)"}
    data = {"t": [1.0, 2, 4], "v": [0.0, 1, 0]}
    checks = occamflow.check(study("v ~ normal(repeat(2, K * sin(t + phase)), 1)", data, priors))
    assert checks["sensitivity"]["prior"].values.tolist() == ["K"]


def test_a_users_own_true_anomaly_takes_the_place_of_ours(tmp_path):
    (tmp_path / "own.py").write_text("def true_anomaly(t):\n    return 2 * t\n")
    data, functions = {"t": [1.0, 2], "v": [2.0, 4]}, str(tmp_path / "own.py")
    row = only("v ~ normal(true_anomaly(t), 1)", data, functions=functions)
    assert row.log_evidence == pytest.approx(-np.log(2 * np.pi), abs=1e-9)


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("number", "planets", "published"),
    [(1, 0, -211.977), (2, 0, -197.110), (1, 1, -193.679), (2, 1, -167.673)],
)
def test_published_evidences(public_data, number, planets, published):
    assert abs(log10_evidence(challenge(public_data, number, planets)) - published) < 0.02


@pytest.mark.public_data
@pytest.mark.parametrize("planets", [1, 2])
def test_published_evidences_with_narrow_periods(public_data, planets):
    settings, terms = challenge(public_data, 1, 0, priors=dict(STAR)), ["offset", ACTIVITY]
    for mark, limits in zip("ab", NARROW[:planets], strict=False):
        own = ORBIT | {"P": f"loguniform{limits}"}
        settings["priors"] |= {name + mark: prior for name, prior in own.items()}
        terms.append(re.sub(rf"\b({'|'.join(ORBIT)})\b", rf"\1{mark}", PLANET))
    settings["models"]["m"]["likelihood"] = f"v ~ normal({' + '.join(terms)}, hypot(error, jitter))"
    assert abs(log10_evidence(settings) - NARROW_ANSWERS[planets - 1]) < 0.02


@pytest.mark.public_data
def test_two_and_three_planets_of_any_period(public_data, random):
    # Nearly all the mass lies in the narrow ranges, with the planets in either order.
    shares = np.log10([np.log(high / low) / np.log(8000) for low, high in NARROW])
    two = NARROW_ANSWERS[1] + np.log10(2) + shares.sum()
    fit = occamflow.fit(settings := challenge(public_data, 1, 2), "m")
    assert fit["is_reliable"]
    assert abs(fit["log_evidence"] / np.log(10) - two) < 0.03

    # Any of three planets can be the spare one.
    gain = np.log(3) + log_gain_of_one_more(settings["data"]["file"], fit.posterior, 2, random)
    row = occamflow.compare(challenge(public_data, 1, 3)).isel(model=0)
    assert not row.is_reliable or abs(row.log_evidence - fit["log_evidence"] - gain) < 0.1
