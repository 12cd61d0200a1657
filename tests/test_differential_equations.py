"""Models with an `ode`, against closed forms and against grids solved by LSODA."""

import numpy as np
import pytest
import xarray as xr
import yaml
from scipy import stats
from scipy.integrate import solve_ivp

import occamflow
from benchmarks import problems
from occamflow import StudyError
from occamflow.model.ode import equations
from occamflow.store.layout import Results
from tests.helpers import ROOT, assert_evidence, log_mean, midpoints
from tests.test_project import blocks
from tests.workflows import make_study

RANDOM = np.random.default_rng(5)
T = RANDOM.permutation(np.linspace(0, 6, 13))
DECAY = {"t": T, "y": 2 * np.exp(-0.6 * T) + 0.05 * RANDOM.normal(size=13)}
ODE = {"time": "t", "initial": {"A": 2}, "rates": {"A": "-k * A"}}
K = midpoints(0.1, 2, 4000)[:, None]


def study(likelihood="y ~ normal(A, 0.05)", data=DECAY, priors=None, ode=None, **settings):
    priors = {"k": "uniform(0.1, 2)"} if priors is None else priors
    model = {"likelihood": likelihood, "priors": priors, "ode": ODE | (ode or {})}
    return {"data": {"values": data}, "models": {"m": model}, **settings}


def evidence(*arguments, **keys):
    return occamflow.compare(study(*arguments, **keys)).isel(model=0)


def on_grid(curves, y=DECAY["y"], sd=0.05):
    return log_mean(stats.norm.logpdf(y, curves, sd).sum(-1))


@pytest.mark.parametrize(
    "name",
    [
        "epidemic",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("reaction", "robertson")),
    ],
)
def test_the_benchmarks_have_their_independent_answers_over_five_seeds(name):
    runs = [occamflow.compare(problems.FOLDER / f"{name}.yaml", seed=seed) for seed in range(5)]
    table = xr.concat(runs, "seed")
    misses = table["log_evidence"] - problems.expected()[name]
    assert abs(misses).max() < 0.03
    assert abs(misses.mean()) < 4 * np.linalg.norm(table["log_evidence_error"]) / 5
    assert (table["warnings"] == "").all()


@pytest.mark.slow
def test_the_stiff_answer_is_that_of_a_grid_solved_by_lsoda():
    t, product = np.loadtxt(problems.FOLDER / "robertson.csv", delimiter=",", skiprows=1).T

    def log_likelihood(slow, back):
        def rates(_, y):
            first, second, third = slow * y[0], 3e7 * y[1] ** 2, back * y[1] * y[2]
            return third - first, first - second - third, second

        curve = solve_ivp(rates, (0, t[-1]), [1, 0, 0], "LSODA", t, rtol=1e-9, atol=1e-14).y[2]
        return stats.norm.logpdf(product, curve, 0.01).sum()

    # The data fix the ratio far better than the scale, so the grid lies along those.
    scales, ratios = midpoints(-0.9, 0.9, 24), midpoints(-0.15, 0.15, 20)
    logs = np.array(
        [[log_likelihood(0.04 * np.exp(u), 1e4 * np.exp(u + v)) for v in ratios] for u in scales]
    )
    assert max(logs[[0, -1]].max(), logs[:, [0, -1]].max()) < logs.max() - 10
    truth = log_mean(logs) + np.log(1.8 * 0.3 / np.log(100) ** 2)
    assert truth == pytest.approx(problems.expected()["robertson"], abs=2e-4)


def predators_and_prey(points, t):
    """ln of both populations for each row of `points`, solved by SciPy as one system."""
    birth, death, loss, gain = points.T[:4]

    def rates(_, logs):
        prey, predators = np.exp(logs.reshape(2, -1))
        return np.concatenate([birth - loss * predators, gain * prey - death])

    initial = np.log(points.T[4:6]).ravel()
    logs = solve_ivp(rates, (0, t[-1]), initial, "DOP853", t, rtol=1e-9, atol=1e-9).y
    return logs.reshape(2, len(points), -1)


def test_predators_and_prey_with_seven_parameters():
    t, random = np.arange(21.0), np.random.default_rng(0)
    made = np.array([0.55, 0.8, 0.028, 0.024, 34, 6, 0.25])
    logs = predators_and_prey(made[None], t) + 0.25 * random.normal(size=(2, 1, 21))
    centres, widths = np.array([0, 0, -3, -3, 2.3, 2.3, -1]), np.array([0.5, 0.5, 1, 1, 1, 1, 1])

    # Importance sampling from the values that made the data, refitted a few times.
    mean, covariance = np.log(made), 0.01 * np.eye(7)
    for count in (4000, 4000, 4000, 4000, 40_000):
        proposal = stats.multivariate_t(mean, covariance, df=8, seed=random)
        x = proposal.rvs(count)
        fit = stats.norm.logpdf(logs, predators_and_prey(np.exp(x), t), np.exp(x[:, 6:])).sum(
            (0, 2)
        )
        weights = fit + stats.norm.logpdf(x, centres, widths).sum(1) - proposal.logpdf(x)
        shares = np.exp(weights - weights.max())
        mean, covariance = shares @ x / shares.sum(), np.cov(x.T, aweights=shares)

    names = ["birth", "death", "loss", "gain", "h0", "l0", "s"]
    row = evidence(
        ["hares ~ lognormal(log(H), s)", "lynx ~ lognormal(log(L), s)"],
        {"t": t, "hares": np.exp(logs[0, 0]), "lynx": np.exp(logs[1, 0])},
        {name: f"lognormal({c}, {w})" for name, c, w in zip(names, centres, widths, strict=True)},
        {
            "initial": {"H": "h0", "L": "l0"},
            "rates": {"H": "(birth - loss * L) * H", "L": "(gain * H - death) * L"},
        },
    )
    assert_evidence(row, log_mean(weights) - logs.sum(), slack=0.01)


def test_a_fast_oscillation_is_found_among_its_aliases():
    random = np.random.default_rng(4)
    t = random.uniform(0, 10, 25)
    y = np.cos(7.7 * t) + 0.3 * random.normal(size=25)
    ode = {"initial": {"A": "a", "B": 0}, "rates": {"A": "B", "B": "-w**2 * A"}}
    priors = {"w": "uniform(0.1, 10)", "a": "uniform(0, 2)"}
    row = evidence("y ~ normal(A, 0.3)", {"t": t, "y": y}, priors, ode)
    curves = midpoints(0, 2, 50)[:, None, None] * np.cos(midpoints(0.1, 10, 2000)[:, None] * t)
    assert_evidence(row, on_grid(curves, y, 0.3))


def test_rows_may_come_in_any_order_and_at_the_start():
    assert_evidence(evidence(), on_grid(2 * np.exp(-K * T)))


def test_rows_before_the_start_are_solved_backwards():
    ode = {"start": 2.25, "initial": {"A": 0.5}, "rates": {"A": "-k * A + 0.01 * t"}}
    forced = 0.01 * (T / K - 1 / K**2)
    curves = forced + (0.5 - 0.01 * (2.25 / K - 1 / K**2)) * np.exp(-K * (T - 2.25))
    assert_evidence(evidence(ode=ode), on_grid(curves))


def test_the_start_may_be_a_parameter():
    ode = {"start": "onset", "initial": {"A": 1}, "rates": {"A": "-0.6 * A"}}
    row = evidence(priors={"onset": "uniform(0.1, 2)"}, ode=ode)
    assert_evidence(row, on_grid(np.exp(-0.6 * (T - K))))


def test_the_origin_of_time_does_not_matter():
    row = evidence(data=DECAY | {"t": T + 1.7e9}, ode={"start": "min(t)"})
    assert_evidence(row, on_grid(2 * np.exp(-K * T)))


def test_a_switch_at_an_unknown_time():
    ode = {"rates": {"A": "where(t > lag, -0.7 * A, 0)"}}
    row = evidence(priors={"lag": "uniform(0.1, 2)"}, ode=ode)
    assert_evidence(row, on_grid(2 * np.exp(-0.7 * np.maximum(T - K, 0))))


def test_definitions_and_families_reach_into_the_equations():
    settings = study(
        "y ~ normal(total, 0.05)",
        ode={"initial": {"A": 1.5, "B": 0.5}, "rates": {"A": "-loss", "B": "-k * B**n"}},
        define={"loss": "k * A", "total": "A + B", "half_life": "log(2) / k"},
    )
    settings["models"]["m"]["each"] = {"n": [1, 2]}
    table = occamflow.compare(settings)
    assert_evidence(table.isel(model=0), on_grid(2 * np.exp(-K * T)))
    assert_evidence(table.isel(model=1), on_grid(1.5 * np.exp(-K * T) + 1 / (2 + K * T)))
    assert "half_life" in occamflow.fit(settings, "m[n=1]")["posterior"]


def test_linear_parameters_beside_a_state_are_still_integrated_exactly():
    priors = {"k": "uniform(0.1, 2)", "a": "normal(1, 0.5)"}
    row = evidence("y ~ normal(a * A, 0.05)", priors=priors)
    logs = [
        stats.multivariate_normal.logpdf(
            DECAY["y"], own, 0.25 * np.outer(own, own) + np.eye(13) / 400
        )
        for own in 2 * np.exp(-midpoints(0.1, 2, 400)[:, None] * T)
    ]
    assert_evidence(row, log_mean(logs))
    assert row.method == "quadrature"


def test_tables_each_have_their_own_times():
    later = {"t": [0.7, 9.0], "z": [0.7, 2.1]}
    settings = study(
        ["early.y ~ normal(A, 0.05)", "later.z ~ normal(2 - A, 0.05)"],
        tables={"early": {"values": DECAY}, "later": {"values": later}},
    )
    del settings["data"]
    curves = np.hstack([2 * np.exp(-K * T), 2 - 2 * np.exp(-K * later["t"])])
    truth = on_grid(curves, [*DECAY["y"], *later["z"]])
    assert_evidence(occamflow.compare(settings).isel(model=0), truth)


SUBJECT = np.arange(13) % 3
DOSES = np.array([1.0, 2, 2])[SUBJECT]
GROUPS = {
    "t": T,
    "subject": np.array(["ann", "bob", "cy"])[SUBJECT],
    "dose": DOSES,
    "y": DOSES * np.exp(-np.array([0.4, 0.6, 0.9])[SUBJECT] * T) + 0.05 * RANDOM.normal(size=13),
}
BY_SUBJECT = {"by": "subject", "initial": {"A": "dose"}}


def test_each_group_starts_from_its_own_column():
    row = evidence(data=GROUPS, ode=BY_SUBJECT)
    assert_evidence(row, on_grid(DOSES * np.exp(-K * T), GROUPS["y"]))


def test_each_solution_gets_a_smooth_curve():
    settings = study(data=GROUPS, priors={}, ode=BY_SUBJECT | {"rates": {"A": "-0.6 * A"}})
    band = occamflow.predict(settings)
    t, dose = (band["at"].sel(column=name) for name in ("t", "dose"))
    assert np.unique_counts(dose).counts.min() > 100
    np.testing.assert_allclose(band["mean"], dose * np.exp(-0.6 * t), rtol=1e-6)
    found = occamflow.predict(settings, at={"t": [1, 1], "dose": [3, 5]})["mean"]
    np.testing.assert_allclose(found, np.array([3, 5]) * np.exp(-0.6), rtol=1e-6)


def test_a_population_of_rates():
    priors = {"mu": "uniform(-2, 1)", "u": "normal(mu, 0.4)"}
    ode = BY_SUBJECT | {"rates": {"A": "-exp(u[subject]) * A"}}
    mu, u = midpoints(-2, 1, 300)[:, None], midpoints(-4, 2, 1200)
    fits = stats.norm.logpdf(GROUPS["y"], DOSES * np.exp(-np.exp(u)[:, None] * T), 0.05)
    each = (fits[:, own == SUBJECT].sum(1) + stats.norm.logpdf(u, mu, 0.4) for own in range(3))
    truth = log_mean(sum(log_mean(own, 1) + np.log(6) for own in each))
    assert_evidence(evidence(data=GROUPS, priors=priors, ode=ode), truth)


def test_correlated_noise_about_a_solution():
    lags = np.abs(T[:, None] - T)
    noise = stats.multivariate_normal(cov=0.01 * np.exp(-lags / 2) + np.eye(13) / 400)
    row = evidence("y ~ normal(A + gp(t, matern12(0.1, 2)), 0.05)")
    assert_evidence(row, log_mean(noise.logpdf(DECAY["y"] - 2 * np.exp(-K * T))))


def test_each_group_has_its_own_parameters():
    row = evidence(data=GROUPS, ode=BY_SUBJECT | {"rates": {"A": "-k[subject] * A"}})
    curves = DOSES * np.exp(-K * T)
    masks = (own == SUBJECT for own in range(3))
    assert_evidence(row, sum(on_grid(curves[:, own], GROUPS["y"][own]) for own in masks))


def test_precise_data_get_a_tighter_solver():
    t = np.linspace(1, 40, 30)
    y = np.cos(1.3 * t) + 1e-6 * np.random.default_rng(1).normal(size=30)
    ode = {"initial": {"A": 1, "B": 0}, "rates": {"A": "B", "B": "-w**2 * A"}}
    row = evidence("y ~ normal(A, 1e-6)", {"t": t, "y": y}, {"w": "uniform(1.2999, 1.3001)"}, ode)
    w = midpoints(1.3 - 1e-6, 1.3 + 1e-6, 2000)[:, None]
    assert_evidence(row, on_grid(np.cos(w * t), y, 1e-6) + np.log(0.01), tolerance=0.005)


def test_data_too_precise_for_any_solver_are_not_called_reliable():
    t = np.linspace(1, 40, 30)
    ode = {"initial": {"A": 1, "B": 0}, "rates": {"A": "B", "B": "-A"}}
    row = evidence("y ~ normal(A, 1e-12)", {"t": t, "y": np.cos(t)}, {}, ode)
    assert not row.is_reliable
    assert "more precise than the equations" in row.warnings.item()


def test_the_logarithm_of_a_state_that_has_decayed_by_many_decades():
    t = np.linspace(1, 30, 10)
    y = 2 * np.exp(-0.9 * t + 0.1 * np.random.default_rng(2).normal(size=10))
    row = evidence("y ~ lognormal(log(A), 0.1)", {"t": t, "y": y})
    assert_evidence(row, on_grid(np.log(2) - K * t, np.log(y), 0.1) - np.log(y).sum())


def test_a_blow_up_has_zero_likelihood_and_is_reported():
    t = np.linspace(0.1, 1, 10)
    y = 1 / (1 - 0.5 * t) + 0.05 * np.random.default_rng(3).normal(size=10)
    ode = {"initial": {"A": 1}, "rates": {"A": "k * A**2"}}
    row = evidence(data={"t": t, "y": y}, ode=ode)
    assert_evidence(row, on_grid(np.where(K < 1, 1 / (1 - K * t), 1e9), y))
    assert "Over 53% of its prior, the solution blows up" in row.warnings.item()

    # It is zero even where the formula would make a number of it.
    row = evidence("y ~ normal(where(A < 9, 1.4, 1.5), 0.5)", {"t": t, "y": y}, ode=ode)
    curves = np.where(K < 1, np.where(1 / (1 - K * t) < 9, 1.4, 1.5), 1e9)
    assert_evidence(row, on_grid(curves, y, 0.5))


def test_predictions_lie_on_the_curve_between_and_beyond_the_rows():
    settings = study(priors={}, ode={"rates": {"A": "-0.6 * A"}})
    band = occamflow.predict(settings)
    assert band.sizes["point"] > 100
    np.testing.assert_allclose(band["mean"], 2 * np.exp(-0.6 * band["at"][0]), rtol=1e-6)
    at = np.array([7.5, -1, 0.123])
    found = occamflow.predict(settings, at={"t": at})["mean"]
    np.testing.assert_allclose(found, 2 * np.exp(-0.6 * at), rtol=1e-6)


@pytest.mark.parametrize(
    "body", ["return k * a", pytest.param("return k * a if a > 0 else 0.0", marks=pytest.mark.slow)]
)
def test_rates_may_call_the_users_functions(tmp_path, body):
    (tmp_path / "own.py").write_text(f"def loss(a, k):\n    {body}\n")
    settings = study(ode={"rates": {"A": "-loss(A, k)"}}, functions=tmp_path / "own.py")
    assert_evidence(occamflow.compare(settings).isel(model=0), on_grid(2 * np.exp(-K * T)))
    assert "own.py" in occamflow.fit(settings, "m").attrs["files_sha256"]


@pytest.mark.parametrize(("index", "best"), [(0, "decay[order=2]"), (1, "absorption[vary=ke]")])
def test_the_studies_in_the_docs(index, best):
    text = blocks(ROOT / "docs" / "differential-equations.md", "yaml")[index]
    table = occamflow.compare(yaml.safe_load(text))
    assert table["probability"].sel(model=best) > 0.99
    assert table["is_reliable"].all()


def beside_its_closed_form(**keys):
    settings = study(**keys)
    closed = {"likelihood": "y ~ normal(2 * exp(-k * t), 0.05)", "priors": {"k": "uniform(0.1, 2)"}}
    settings["models"]["closed"] = closed
    return settings


@pytest.mark.parametrize("level", ["model", "parameter"])
def test_entropic_weights_are_those_of_the_closed_form(level):
    reference = {"distribution": "normal(2 * exp(-0.5 * t), 0.1)", "level": level}
    table = occamflow.compare(beside_its_closed_form(reference=reference))
    error = np.hypot(*table["log_entropic_weight_error"].values)
    assert abs(np.diff(table["log_entropic_weight"]).item()) < 4 * error + 0.002


def test_priors_too_wide_to_solve_leave_a_lower_bound_after_few_steps(monkeypatch):
    steps, solve = [], equations.solve

    def counted(*arguments):
        solution = solve(*arguments)
        steps.append(solution.longest)
        return solution

    t = np.linspace(0, 6, 25)
    y = np.cos(2 * t) + 0.1 * np.random.default_rng(0).normal(size=25)
    ode = {"initial": {"A": 1, "v": 0}, "rates": {"A": "v", "v": "-w**2 * A"}}
    swing = study("y ~ normal(A, 0.1)", {"t": t, "y": y}, {"w": "uniform(0, 4)"}, ode)
    monkeypatch.setattr(equations, "solve", counted)
    curve = occamflow.check(swing)["sensitivity"].dataset.sel(prior="w", model="m")
    assert max(steps) < 1000  # the widest prior would take the solver's limit of 5,000
    for width, is_confirmed in ((2, True), (5, True), (1000, False)):
        point = curve.sel(width=width)
        # Only the frequencies that the rows can resolve are counted. Their aliases add more.
        w = midpoints(0, 8, 8000)[:, None]
        resolved = on_grid(np.cos(w * t), y, 0.1) - np.log(width / 2)
        assert point.is_confirmed == is_confirmed
        assert point.log_evidence.item() == pytest.approx(resolved, abs=0.2)


def test_sensitivity_and_the_predictive_check_are_those_of_the_closed_form():
    checks = occamflow.check(beside_its_closed_form())
    assert np.ptp(checks["predictive"]["p_value"].values, axis=0).max() < 0.1
    curves = checks["sensitivity"]["log_evidence"].sel(width=1, method="nearest")
    assert np.nanmax(np.abs(curves - on_grid(2 * np.exp(-K * T)))) < 0.03


def test_recovery_simulates_from_the_equations():
    found = occamflow.recover(beside_its_closed_form(recovery=2))
    assert np.abs(found["log_evidence"].diff("model")).max() < 0.01
    assert found["log_evidence"].min() > 5


def test_a_swept_constant_in_the_rates_changes_the_evidence():
    ode = {"rates": {"A": "-k * A**n"}}
    grid = occamflow.sweep(study(ode=ode, constants={"n": 1}, sweep={"n": [1, 2]}))
    truths = [on_grid(2 * np.exp(-K * T)), on_grid(1 / (0.5 + K * T))]
    np.testing.assert_allclose(grid["log_evidence"][:, 0], truths, atol=0.01)


@pytest.mark.slow
def test_a_changed_rate_is_fitted_again(tmp_path):
    data, path = {name: own.tolist() for name, own in DECAY.items()}, tmp_path / "study.yaml"
    for rate, curves in (("-k * A**2", 1 / (0.5 + K * T)), ("-k * A", 2 * np.exp(-K * T))):
        path.write_text(yaml.safe_dump(study(data=data, ode={"rates": {"A": rate}})))
        make_study(path, tmp_path / "out")
        assert_evidence(Results(tmp_path / "out").table.isel(model=0), on_grid(curves))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ode": {"time": "tt"}}, r"ode.time: 'tt' is not a column"),
        ({"ode": {"initial": {"A": 2, "AA": 1}}}, r"initial.AA: 'AA' has no rate"),
        ({"ode": {"rates": {"A": "-k", "B": 1}}}, r"rates.B: 'B' also needs its first value"),
        ({"ode": {"rates": {"A": "-kk * A"}}}, r"rates.A: 'kk' is not a column"),
        ({"ode": {"initial": {"A": "k * A"}}}, r"cannot use the state 'A'"),
        ({"ode": {"initial": {"y": 1}, "rates": {"y": "-k"}}}, r"both a column and a state"),
        ({"ode": {"rates": {"A": "-k * y"}}}, r"cannot use 'y' row by row, as it is observed"),
        ({"ode": {"initial": {"A": "t"}}}, r"'t' differs between rows 1 and 2"),
        ({"ode": {"start": "t"}}, r"'t' differs between rows 1 and 2"),
        ({"ode": {"initial": {"A": "dose"}}, "data": GROUPS}, r"as in by: dose"),
        ({"ode": {"rates": {"A": "-k[subject]"}}, "data": GROUPS}, r"as in by: subject"),
        (
            {"ode": {"rates": {"A": "-k[subject]"}, "by": "dose"}, "data": GROUPS},
            r"'subject' differs between rows 2 and 3 of one dose",
        ),
        ({"ode": {"rates": {"A": "-log(k - 1) * A"}}}, r"undefined over 47% of the prior"),
        ({"ode": {"rates": {"A": "k * A**2"}}}, r"all over the prior, the solution blows up"),
        ({"ode": {"rates": {"A": "-repeat(2, k * A)"}}}, r"rates.A: repeat\(\) can only"),
        ({"likelihood": "y ~ normal(k, 1)"}, r"uses none of the states"),
        ({"likelihood": "y ~ normal(sqrt(A - 1), 1)"}, r"sqrt\(A - 1\) has no finite value"),
        ({"ode": {"rate": {}}}, r"unknown key. Did you mean 'rates'"),
    ],
)
def test_mistakes_are_refused_with_their_cause(keys, message):
    with pytest.raises(StudyError, match=message):
        occamflow.load(study(**keys))


def test_a_solution_of_endless_steps_is_refused_and_not_taken_for_zero():
    ode = {"initial": {"A": 1, "B": 0}, "rates": {"A": "B", "B": "-1e12 * A"}}
    with pytest.raises(StudyError, match="needs more than 5,000 steps"):
        occamflow.load(study(priors={}, ode=ode))
