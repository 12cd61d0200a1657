"""gp terms and sums of covariances in whole studies, against dense algebra on grids."""

import json
import re

import numpy as np
import pytest

import occamflow
from occamflow.model.simulation import prior_values, replicates, with_observed
from tests import helpers
from tests.archives import command
from tests.helpers import (
    CASES,
    assert_evidence,
    default_prior_evidence,
    log_gaussian,
    log_mean,
    midpoints,
)
from tests.test_entropic_priors import assert_weight, minus_divergence
from tests.test_noise_solvers import (
    matern12,
    matern32,
    oscillator,
    quasi_periodic,
    squared_exponential,
)
from tests.test_predictive import check
from tests.workflows import make_study

_random = np.random.default_rng(5)
T = _random.uniform(0, 30, 36)
LAGS, ONE = np.abs(T[:, None] - T), np.eye(36)
SUBJECT = np.array(["a", "b", "c"])[np.arange(36) % 3]
SAME = SUBJECT[:, None] == SUBJECT
ERROR = _random.uniform(0.3, 0.6, 36)
Y = 3 + np.linalg.cholesky(matern32(LAGS, 4) + np.diag(ERROR**2)) @ _random.normal(size=36)
DATA = {"t": T, "y": Y, "error": ERROR, "subject": SUBJECT.tolist()}
PRIORS = {"c": "normal(2, 3)", "a": "loguniform(0.3, 3)", "w": "loguniform(1, 20)"}
WHITE = np.diag(ERROR**2)
SINGULAR = np.outer(T, T) / 900

COVARIANCES = {
    "normal(c + gp(t, matern32(a, w)), error)": lambda a, w: a**2 * matern32(LAGS, w) + WHITE,
    "normal(c + gp(t, matern12(a, w)), 0)": lambda a, w: a**2 * matern12(LAGS, w),
    "normal(c + gp(t, oscillator(1, w, a)), error)": lambda a, w: oscillator(LAGS, w, a) + WHITE,
    "normal(c + gp(t, squared_exponential(a, w), by=subject), error)": (
        lambda a, w: a**2 * squared_exponential(LAGS, w) * SAME + WHITE
    ),
    "normal(c + gp(t, matern32(1, w)) - a * gp(t, matern12(0.2, 5), by=subject), error)": (
        lambda a, w: matern32(LAGS, w) + 0.04 * a**2 * matern12(LAGS, 5) * SAME + WHITE
    ),
    "multinormal(c, w**2 * C + diagonal(error**2 + a**2))": (
        lambda a, w: w**2 * SINGULAR + WHITE + a**2 * ONE
    ),
    "multinormal(c + gp(t, matern32(a, 4)), w * C + diagonal(error**2))": (
        lambda a, w: a**2 * matern32(LAGS, 4) + w * SINGULAR + WHITE
    ),
}
MATERN = next(iter(COVARIANCES))


def study(likelihood, data=DATA, **settings):
    used = re.findall(r"\w+", str([likelihood, settings.get("define")]))
    priors = {name: prior for name, prior in PRIORS.items() if name in used}
    return helpers.study(likelihood, data, priors, **settings)


def only(*arguments, **settings):
    return occamflow.compare(study(*arguments, **settings)).isel(model=0)


@pytest.fixture
def matrices(tmp_path):
    np.savetxt(tmp_path / "C.txt", SINGULAR)
    return {"C": str(tmp_path / "C.txt")}


def on_a_grid(function, count=40):
    """Over the priors of a and w."""
    amplitudes, widths = (np.exp(midpoints(*np.log(own), count)) for own in ((0.3, 3), (1, 20)))
    return np.array([function(a, w) for a in amplitudes for w in widths])


def log_likelihoods(law, y=Y):
    return on_a_grid(lambda a, w: log_gaussian(y - 2, COVARIANCES[law](a, w) + 9))


@pytest.mark.parametrize("law", COVARIANCES)
def test_evidence_with_free_hyperparameters(law, matrices):
    row = only(f"y ~ {law}", matrices=matrices)
    assert_evidence(row, log_mean(log_likelihoods(law)), slack=0.01)


@pytest.mark.parametrize(
    ("name", "answers"),
    [("red_noise", [-55.4437, -57.6854]), ("long_series", [-5705.8806, -5701.9016])],
)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))]
)
def test_studies_with_independent_answers(name, answers, seed):
    table = occamflow.compare(CASES / f"{name}.yaml", seed=seed)
    for place, answer in enumerate(answers):
        assert_evidence(table.isel(model=place), answer)


def test_a_period_among_fifty_thousand_is_found():
    random = np.random.default_rng(4)
    t = random.uniform(0, 50_000, 50)
    y, lags = 3 * np.sin(2 * np.pi * t / 6.14) + random.normal(size=50), np.abs(t[:, None] - t)
    frequencies = 1 / 6.14 + midpoints(-3e-5, 3e-5, 200)
    noises = (4 * quasi_periodic(lags, 2e5, 1 / own, 1) + np.eye(50) for own in frequencies)
    expected = log_mean([log_gaussian(y, own) for own in noises]) + np.log(6e-5 * 6.14 / np.log(20))
    row = only("y ~ normal(gp(t, quasi_periodic(2, 2e5, w, 1)), 1)", {"t": t, "y": y})
    assert_evidence(row, expected, slack=0.01)


def test_a_known_process_with_linear_parameters_is_exact():
    row = only("y ~ normal(c + gp(t, matern32(1, 4)), error)")
    assert row.method == "exact"
    expected = log_gaussian(Y - 2, matern32(LAGS, 4) + WHITE + 9)
    assert row.log_evidence == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "law", [MATERN, "normal(c + gp(t, quasi_periodic(a, 9, w, 1), by=t), error)"]
)
def test_one_row(law):
    logs = on_a_grid(lambda a, _: log_gaussian(np.ones(1), np.full((1, 1), a**2 + 1 + 9)))
    assert_evidence(only(f"y ~ {law}", {"t": [5.0], "y": [3.0], "error": [1.0]}), log_mean(logs))


def test_basis_terms_beside_a_process():
    functions, noise = np.vander(T, 3), matern32(LAGS, 4) + WHITE
    row = only("y ~ normal(polynomial(t, 3) + gp(t, matern32(1, 4)), error)")
    assert row.log_evidence == pytest.approx(default_prior_evidence(Y, functions, noise), abs=1e-3)

    spread = 36 * 2**2 / 3 * functions @ np.linalg.pinv(functions)
    logs = on_a_grid(lambda a, w: log_gaussian(Y, COVARIANCES[MATERN](a, w) + spread))
    law = "y ~ normal(polynomial(t, 3, range=2) + gp(t, matern32(a, w)), error)"
    assert_evidence(only(law), log_mean(logs))


def test_a_process_in_the_logarithm():
    row = only(f"y ~ log{MATERN}", DATA | {"y": np.exp(Y)})
    assert_evidence(row, log_mean(log_likelihoods(MATERN)) - Y.sum())


def test_each_group_with_its_own_length():
    law = "y ~ normal(3 + gp(t, matern32(1, w[subject]), by=subject), error)"
    expected = 0.0
    for rows in (np.flatnonzero(label == SUBJECT) for label in "abc"):
        widths, block = np.exp(midpoints(0, np.log(20), 100)), np.ix_(rows, rows)
        logs = [log_gaussian(Y[rows] - 3, (matern32(LAGS, w) + WHITE)[block]) for w in widths]
        expected += log_mean(logs)
    assert_evidence(only(law), expected)


def test_two_statements_share_a_kernel():
    statements = [f"{column} ~ normal(3 + gp(t, kernel), error)" for column in "yz"]
    settings = study(statements, DATA | {"z": Y[::-1]}, define={"kernel": "matern32(a, w)"})
    logs = on_a_grid(
        lambda a, w: sum(log_gaussian(y - 3, COVARIANCES[MATERN](a, w)) for y in (Y, Y[::-1]))
    )
    fit = occamflow.fit(settings, "m")
    assert_evidence(fit, log_mean(logs))
    assert set(fit.posterior.data_vars) == {"a", "w"}
    assert set(fit["processes"].children) == {"y", "z"}


def test_repeated_processes_can_trade_places():
    settings = study("y ~ normal(c + repeat(2, gp(t, matern32(a, w))), error)")
    (copies,) = occamflow.load(settings).models["m"].exchangeable
    assert sorted(map(sorted, copies)) == [["a[1]", "w[1]"], ["a[2]", "w[2]"]]


def test_the_stored_process_is_its_posterior():
    settings = study("y ~ normal(c + gp(t, matern32(1, 4), by=subject), error)")
    found = occamflow.fit(settings, "m")["processes"].isel(process=0)
    time, group = found["point_time"].values, found["point_group"].values
    inverse = np.linalg.inv(matern32(LAGS, 4) * SAME + WHITE + 9)
    between = matern32(np.abs(time[:, None] - T), 4) * (group[:, None] == SUBJECT)
    assert found["point_mean"].values == pytest.approx(between @ inverse @ (Y - 2), abs=0.05)
    sd = np.sqrt(1 - np.vecdot(between, between @ inverse))
    assert found["point_sd"].values == pytest.approx(sd, abs=0.03)
    at_rows = (matern32(LAGS, 4) * SAME) @ inverse @ (Y - 2)
    assert found["row_mean"].values == pytest.approx(at_rows, abs=0.05)


@pytest.mark.parametrize("law", COVARIANCES)
def test_simulated_data_have_the_covariance(law, matrices, random):
    model = occamflow.load(study(f"y ~ {law}", matrices=matrices)).models["m"]
    values = prior_values(model, 300, random)
    sets = replicates(model, values, 300, random).columns["y"] - values["c"]
    pairs = zip(values["a"][:, 0], values["w"][:, 0], sets, strict=True)
    scores = np.array(
        [np.linalg.solve(np.linalg.cholesky(COVARIANCES[law](a, w)), y) for a, w, y in pairs]
    )
    assert np.abs(scores.T @ scores / 300 - ONE).max() < 0.4
    assert np.mean(scores**2) == pytest.approx(1, abs=0.06)


def test_a_process_follows_a_column_that_is_itself_simulated(random):
    settings = study(["t ~ uniform(0, 30)", "y ~ normal(gp(t, matern32(1, 20)), 0.01)"])
    model = occamflow.load(settings).models["m"]
    columns = replicates(model, {}, 2, random).one(1)
    covariance = matern32(np.abs(columns["t"][:, None] - columns["t"]), 20) + 1e-4 * ONE
    square = columns["y"] @ np.linalg.solve(covariance, columns["y"])
    assert 12 < square < 80
    whitened, _ = (
        with_observed(model, columns).observation("y").covariance.whiten(columns["y"][None], {})
    )
    assert np.sum(whitened**2) == pytest.approx(square, abs=1e-4)


def test_a_study_simulates_a_smooth_process_without_noise():
    recipe = {
        "rows": 400,
        "t": "linspace(0, 400)",
        "y": "normal(gp(t, squared_exponential(2, 4)), 0)",
    }
    settings = study("y ~ normal(0, 2)", {}) | {"data": {"simulate": recipe}}
    y = occamflow.load(settings).data.columns["y"]
    assert 1.3 < y.std() < 2.7
    assert 0.35 < np.diff(y).std() < 0.65  # the slope has sd amplitude / length


@pytest.mark.parametrize(
    ("reference", "spread"),
    [
        ("normal(2, 5)", 25 * ONE),
        ("normal(2 + gp(t, matern12(4, 9)), 2)", 16 * matern12(LAGS, 9) + 4 * ONE),
    ],
)
def test_entropic_priors(reference, spread):
    law = MATERN.replace("matern32(a, w)", "matern32(a, 4)")
    amplitudes = np.exp(midpoints(np.log(0.3), np.log(3), 60))
    levels = midpoints(-10, 14, 240)
    noises = [COVARIANCES[MATERN](a, 4) for a in amplitudes]
    # S and ln L are both quadratic in the level.
    at_two = np.array([minus_divergence(0 * Y, own, 0 * Y, spread) for own in noises])
    entropy = at_two[:, None] - 0.5 * np.linalg.inv(spread).sum() * (levels - 2) ** 2
    fits = np.array(
        [np.polyfit([0, 2, 4], [log_gaussian(Y - c, own) for c in (0, 2, 4)], 2) for own in noises]
    )
    prior = -0.5 * ((levels - 2) / 3) ** 2
    expected = log_mean(entropy + fits @ np.vander(levels, 3).T + prior) - log_mean(entropy + prior)
    row = only(f"y ~ {law}", reference={"distribution": reference, "level": "parameter"})
    assert row.log_tilted_evidence == pytest.approx(expected, abs=0.05)

    known = only("y ~ normal(c + gp(t, matern32(1, 4)), error)", reference=reference)
    assert_weight(known, minus_divergence(0 * Y, COVARIANCES[MATERN](1, 4) + 9, 0 * Y, spread))


def test_the_entropic_weight_of_a_free_process_agrees_with_a_mixture(random):
    row = only("y ~ normal(2 + gp(t, matern32(a, 4)), error)", reference="normal(2, 5)")
    noises = np.array([COVARIANCES[MATERN](a, 4) for a in np.exp(midpoints(*np.log([0.3, 3]), 40))])
    roots = np.linalg.cholesky(noises)
    sets = (random.standard_normal((40, 200, 36)) @ roots.mT).reshape(-1, 36)
    logs = -0.5 * np.vecdot(sets @ np.linalg.inv(noises), sets)
    logs -= 0.5 * np.linalg.slogdet(noises)[1][:, None]
    reference = -0.5 * np.sum(sets**2, 1) / 25 - 36 * np.log(5)
    assert_weight(row, np.mean(reference - log_mean(logs, 0)), slack=0.15)


@pytest.mark.parametrize(
    ("law", "fits"),
    [
        ("normal(c + gp(t, matern12(a, w)), 0.3)", True),
        ("normal(c + gp(t, squared_exponential(1, 30)), a)", False),
        ("normal(c + w * t / 1000, a)", False),
    ],
)
def test_correlated_residuals_are_seen_and_a_process_is_offered(law, fits):
    recipe = {"rows": 200, "t": "uniform(0, 200)", "y": "normal(2 + gp(t, matern12(1, 4)), 0.3)"}
    found = check(study(f"y ~ {law}") | {"data": {"simulate": recipe}})
    assert found.fits == fits
    assert fits or ("along t" in found.finding and "gp(" in found.advice("normal"))


@pytest.mark.slow
def test_the_sensitivity_to_a_hyperparameters_prior():
    curve = occamflow.check(study(f"y ~ {MATERN}"))["sensitivity"].dataset.isel(model=0)
    point = curve.sel(prior="w").sel(width=10, method="nearest")
    low, high = map(float, point.changed_prior.item().removeprefix("loguniform(")[:-1].split(","))
    amplitudes, widths = (np.exp(midpoints(*np.log(own), 60)) for own in ((0.3, 3), (low, high)))
    logs = [log_gaussian(Y - 2, COVARIANCES[MATERN](a, w) + 9) for a in amplitudes for w in widths]
    assert point.is_confirmed
    assert point.log_evidence == pytest.approx(log_mean(logs), abs=0.15)


def test_a_sweep_over_a_kernels_length():
    law = "y ~ normal(c + gp(t, matern32(1, length)), error)"
    found = occamflow.sweep(study(law, constants={"length": 4}, sweep={"length": [1, 4, 9]}))
    expected = [log_gaussian(Y - 2, COVARIANCES[MATERN](1, w) + 9) for w in (1, 4, 9)]
    assert found.log_evidence.values.ravel() == pytest.approx(expected, abs=1e-9)


def test_recovery_tells_red_noise_from_white():
    settings = study("y ~ normal(c + gp(t, matern32(a, 4)), 0.3)", recovery=20)
    settings["models"]["white"] = {"likelihood": "y ~ normal(2, 1)"}
    assert (occamflow.recover(settings).recognised > 0.8).all()


@pytest.mark.slow
def test_a_run_draws_the_process_and_its_archive_verifies(tmp_path):
    data = {name: np.asarray(column).tolist() for name, column in DATA.items()}
    law = "y ~ normal(c + gp(t, matern32(a, 4)) + gp(t, matern12(0.2, 5), by=subject), error)"
    (path := tmp_path / "study.yaml").write_text(json.dumps(study(law, data)))
    make_study(path, out := tmp_path / "out")
    assert "figures/process.png" in (out / "summary.md").read_text()
    assert (out / "figures" / "process.pdf").exists()
    assert command("archive", out, "--out", tmp_path / "pack.zip")[0] == 0
    status, printed = command("verify", tmp_path / "pack.zip")
    assert status == 0, printed


def test_noise_below_rounding_is_marked_unreliable():
    data = {"t": T, "y": np.sin(T / 5)}
    row = only("y ~ normal(gp(t, squared_exponential(1, 5)), 1e-9)", data)
    assert not row.is_reliable
    assert "lost in the rounding" in row.warnings.item()


def test_a_users_function_may_have_a_kernels_name(tmp_path):
    (tmp_path / "own.py").write_text("def oscillator(t):\n    return 0 * t + 3\n")
    row = only("y ~ normal(oscillator(t), error)", functions=str(tmp_path / "own.py"))
    assert row.log_evidence == pytest.approx(log_gaussian(Y - 3, WHITE), abs=1e-9)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("student_t(4, gp(t, matern12(a, w)), 1)", r"gp\(\) can only be added"),
        ("normal(exp(gp(t, matern12(a, w))), 1)", r"gp\(\) can only be added"),
        ("normal(0, gp(t, matern12(a, w)))", r"gp\(\) can only be added"),
        ("normal(basis(1, gp(t, matern12(a, w))), 1)", r"gp\(\) can only be added"),
        ("normal(gp(gp(t, matern12(a, w)), matern12(a, w)), 1)", r"gp\(\) can only be added"),
        ("truncated(normal(gp(t, matern12(a, w)), 1), 0, inf)", r"gp\(\) can only be added"),
        ("normal(matern12(a, w), 1)", "is a kernel"),
        ("normal(gp(matern12(a, w)), 1)", r"Write gp\(t, matern32"),
        ("normal(gp(t, a * matern12(1, w)), 1)", "not a kernel"),
        ("normal(gp(t, matern23(a, w)), 1)", "Did you mean .matern"),
        ("normal(gp(t, oscillator(a, w)), 1)", r"oscillator\(amplitude, period, quality\)"),
        (
            "normal(gp(t, matern12(a, c)), 1)",
            "25% of the prior.*length of matern12 must be positive",
        ),
        ("normal(gp(t, matern12(a, w)), c)", "sd cannot be negative"),
        ("normal(gp(t, matern12(a, w * error)), 1)", "differs between rows"),
        ("normal(gp(t, matern12(a, w), by=a), 1)", "must name a column"),
        ("normal(diagonal(error), 1)", "C of multinormal"),
        ("multinormal(0, C + a)", r"diagonal\(error\*\*2\)"),
        ("multinormal(0, error * C)", "same for all rows"),
        ("multinormal(0, a * C)", "C is not positive definite"),
        (
            "multinormal(0, diagonal(1) - a * C / 10)",
            r"not positive definite over \d+% of the prior",
        ),
    ],
)
def test_refusals(law, message, matrices):
    with pytest.raises(occamflow.StudyError, match=message):
        occamflow.load(study(f"y ~ {law}", matrices=matrices))
