"""Each pass that makes a model smaller, against a plain sum or grid."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from tests.helpers import assert_evidence, log_gaussian, log_mean, midpoints, only, study


def log_normal(y, mean, sd):
    return stats.norm.logpdf(y, mean, sd).sum(-1)


def mean_of(fit, name):
    return fit.parameters["mean"].sel(parameter=name).item()


@pytest.mark.parametrize(
    ("prior", "peer"),
    [
        ("uniform(0, 4)", stats.uniform(0, 4)),
        ("uniform(0, 0.5)", stats.uniform(0, 0.5)),
        ("uniform(-3, 1)", stats.uniform(-3, 4)),
        ("normal(0, 2)", stats.norm(0, 2)),
        ("normal(1, 0.05)", stats.norm(1, 0.05)),
        ("loguniform(0.001, 10)", stats.loguniform(0.001, 10)),
    ],
)
@pytest.mark.parametrize("height", [0, 1])
@pytest.mark.parametrize(("wave", "low", "high"), [("sin", 0, 2 * np.pi), ("cos", -1, 9)])
def test_amplitude_and_phase(wave, low, high, height, prior, peer, random):
    t = random.uniform(0, 10, 20)
    y = height * np.sin(2 * t + 1) + 0.7 * random.standard_normal(20)
    amplitude, phase, w = (
        peer.ppf(midpoints(0, 1, 300)),
        midpoints(low, high, 120),
        midpoints(1.9, 2.1, 12),
    )
    shapes = getattr(np, wave)(w[:, None, None] * t + phase[:, None])
    squares = y @ y - 2 * np.multiply.outer(amplitude, shapes @ y)
    squares += np.multiply.outer(amplitude**2, (shapes**2).sum(-1))
    logs = -0.5 * squares / 0.7**2 - 20 * np.log(0.7 * np.sqrt(2 * np.pi))
    weights = special.softmax(logs)

    # The parameter u does nothing but keep the model from quadrature.
    likelihood = f"y ~ normal(A * {wave}(w * t + p), 0.7 + 0 * u)"
    priors = {
        "A": prior,
        "p": f"uniform({low}, {high})",
        "w": "uniform(1.9, 2.1)",
        "u": "uniform(0, 1)",
    }
    fit = occamflow.fit(study(likelihood, {"t": t, "y": y}, priors), "m")
    assert_evidence(fit.dataset, log_mean(logs))
    draws = fit.posterior
    truth = weights.sum((1, 2)) @ amplitude
    assert draws["A"].mean() == pytest.approx(truth, abs=0.1 * draws["A"].std().item())
    assert np.sin(draws["p"]).mean() == pytest.approx(weights.sum((0, 1)) @ np.sin(phase), abs=0.06)
    assert (draws["p"] < 3).mean() == pytest.approx(weights.sum((0, 1)) @ (phase < 3), abs=0.05)


@pytest.mark.parametrize(
    "mean",
    [
        "3 * exp(2 * cos(2 * pi * t / P - p))",
        "3 * exp(2 * cos(2 * pi * mod(t / P - p / (2 * pi), 1)))",
        "pulse(t, P, p)",
    ],
)
def test_the_origin_of_time_does_not_matter(mean, tmp_path, random):
    (tmp_path / "own.py").write_text(
        "import numpy as np\n"
        "def pulse(t, P, p): return 3 * np.exp(2 * np.cos(2 * np.pi * t / P - p))\n"
    )
    t = random.uniform(-20, 20, 30)
    counts = random.poisson(3 * np.exp(2 * np.cos(2 * np.pi * t / 7 - 1)))
    period, phase = midpoints(6.8, 7.2, 200)[:, None, None], midpoints(0, 2 * np.pi, 500)[:, None]
    logs = stats.poisson.logpmf(counts, 3 * np.exp(2 * np.cos(2 * np.pi * t / period - phase)))
    t = t + 2_459_000
    priors = {"P": "uniform(2, 12)", "p": "uniform(0, 2 * pi)"}
    settings = study(f"n ~ poisson({mean})", {"t": t, "n": counts}, priors)
    fit = occamflow.fit(settings | {"functions": tmp_path / "own.py"}, "m")
    assert_evidence(fit.dataset, log_mean(logs.sum(-1)) + np.log(0.4 / 10))
    # The draws hold the phase as it was written, so each fits the data.
    P, p = (fit.posterior[name].values.T for name in "Pp")
    drawn = stats.poisson.logpmf(counts, 3 * np.exp(2 * np.cos(2 * np.pi * t / P - p))).sum(1)
    assert drawn.mean() == pytest.approx(logs.sum(-1).max() - 1, abs=0.2)


def test_an_epoch_within_one_period_of_a_date_is_a_phase(random):
    t = random.uniform(0, 40, 60)
    counts = random.poisson(3 * np.exp(2 * np.cos(2 * np.pi * (t - 1) / 7)))
    period, turn = midpoints(6.8, 7.2, 200)[:, None, None], midpoints(0, 1, 500)[:, None]
    logs = stats.poisson.logpmf(counts, 3 * np.exp(2 * np.cos(2 * np.pi * (t / period - turn))))
    likelihood = "n ~ poisson(3 * exp(2 * cos(2 * pi * mod((t - t0) / P, 1))))"
    priors = {"P": "uniform(2, 12)", "t0": "uniform(2459000, 2459000 + P)"}
    fit = occamflow.fit(study(likelihood, {"t": t + 2_459_000, "n": counts}, priors), "m")
    assert_evidence(fit.dataset, log_mean(logs.sum(-1)) + np.log(0.4 / 10))
    assert fit.posterior["t0"].median() == pytest.approx(2_459_001, abs=0.3)


@pytest.mark.parametrize(
    "form", ["(g == {0}) * a{0}**2", "where(g == {0}, a{0}**2, 0)", "a{0}**2 * is{0}"]
)
@pytest.mark.parametrize("noise", ["0.2", "s"])
def test_groups_on_disjoint_rows_with_a_thousand_modes(form, noise, random):
    g = np.arange(10).repeat(3)
    y = random.uniform(1, 4, 10)[g] + 0.2 * random.standard_normal(30)
    a, sds = midpoints(-3, 3, 3000), midpoints(0.1, 0.5, 60) if noise == "s" else np.full(1, 0.2)
    logs = log_normal(y.reshape(10, 1, 1, 3), a[:, None] ** 2, sds[:, None, None])
    each = special.logsumexp(logs + stats.norm.logpdf(a, 0.5, 2), axis=-1) + np.log(6 / 3000)
    priors = {f"a{i}": "normal(0.5, 2)" for i in range(10)}
    priors |= {"s": "uniform(0.1, 0.5)"} if noise == "s" else {}
    data = {"g": g, "y": y} | {f"is{i}": 1.0 * (g == i) for i in range(10)}
    likelihood = f"y ~ normal({' + '.join(map(form.format, range(10)))}, {noise})"
    fit = occamflow.fit(study(likelihood, data, priors), "m")
    assert fit["method"] == "quadrature"
    assert_evidence(fit.dataset, log_mean(each.sum(0)), 0.005)
    root = np.sqrt(y[:3].mean())
    assert (fit.posterior["a0"] > 0).mean() == pytest.approx(special.expit(root / 4), abs=0.03)


SEGMENTS = [
    ("where(t < c1, m0, where(t < c2, m1, m2))", lambda t, a, b: np.where(t < a, 0, 2 - (t < b))),
    ("where(t > c2, m2, where(t >= c1, m1, m0))", lambda t, a, b: np.where(t > b, 2, t >= a)),
    (
        "(t <= c1) * m0 + heaviside(t - c1, 0) * ((c2 > t) * m1 + (1 - (c2 > t)) * m2)",
        lambda t, a, b: np.where(t <= a, 0, 2 - (t < b)),
    ),
]
CUTS = [
    (
        "uniform(-1, 13)",
        "uniform(2, 12)",
        itertools.product(midpoints(-1, 13, 14), midpoints(2, 12, 10)),
    ),
    (
        "discrete_uniform(0, 12)",
        "discrete_uniform(3, 9)",
        itertools.product(range(13), range(3, 10)),
    ),
    ("uniform(0, 5)", "uniform(5, 12)", itertools.product(midpoints(0, 5, 5), midpoints(5, 12, 7))),
]
CUTS = [(first, second, list(pairs)) for first, second, pairs in CUTS]
LEVELS = [
    ("normal({}, 0.8)", "normal(3, 2)", stats.norm(3, 2)),
    ("normal({}, 0.8)", "uniform(2, 6)", stats.uniform(2, 4)),
    ("poisson({})", "gamma(2, 0.5)", stats.gamma(2, scale=2)),
    ("poisson({})", "uniform(0, 6)", stats.uniform(0, 6)),
    ("poisson({})", "loguniform(0.01, 30)", stats.loguniform(0.01, 30)),
]


@pytest.mark.parametrize(("law", "prior", "peer"), LEVELS)
@pytest.mark.parametrize(("first", "second", "pairs"), CUTS)
@pytest.mark.parametrize(("mean", "segment"), SEGMENTS)
def test_change_points_are_summed_exactly(mean, segment, first, second, pairs, law, prior, peer):
    t = np.array([7, 0, 1, 2, 3, 3, 5, 6, 8, 9, 11, 12.0])
    y = np.array([5, 0, 0, 1, 2, 4, 6, 7, 3, 2, 3, 2.0])
    levels = peer.ppf(midpoints(0, 1, 4000))[:, None]
    by_row = (
        stats.poisson.logpmf(y, levels) if "poisson" in law else stats.norm.logpdf(y, levels, 0.8)
    )
    runs = np.array([[by_row @ (segment(t, *pair) == k) for k in range(3)] for pair in pairs])
    logs = log_mean(runs, -1).sum(1)
    priors = {"c1": first, "c2": second} | dict.fromkeys(["m0", "m1", "m2"], prior)
    fit = occamflow.fit(study(f"y ~ {law.format(mean)}", {"t": t, "y": y}, priors), "m")
    assert_evidence(fit.dataset, log_mean(logs), 0.002 if fit["method"] == "exact" else 0.03)
    shares = special.softmax(logs)
    for name, truth in zip(("c1", "c2"), shares @ np.array(pairs), strict=True):
        assert mean_of(fit, name) == pytest.approx(truth, abs=0.2)
    middle = special.softmax(runs[:, 1], axis=-1) @ levels[:, 0]
    assert mean_of(fit, "m1") == pytest.approx(shares @ middle, abs=0.25)


def test_ordered_change_points_with_an_unknown_noise(random):
    t = np.arange(14.0)
    y = np.repeat([0, 2, -1], [4, 6, 4]) + 0.5 * random.standard_normal(14)
    sds, logs = midpoints(0.1, 2, 150), []
    for first, second in itertools.combinations(range(1, 14), 2):
        same = np.equal.outer(*2 * [(t >= first) * 1 + (t >= second)])
        own = [log_gaussian(y, 9 * same + sd**2 * np.eye(14)) for sd in sds]
        logs.append(log_mean(own) - np.log(12 * (13 - first)))
    priors = {"c1": "discrete_uniform(1, 12)", "c2": "discrete_uniform(c1 + 1, 13)"}
    priors |= {"s": "uniform(0.1, 2)"} | dict.fromkeys(["m0", "m1", "m2"], "normal(0, 3)")
    row = only(f"y ~ normal({SEGMENTS[0][0]}, s)", {"t": t, "y": y}, priors)
    assert row.method == "quadrature"
    assert_evidence(row, special.logsumexp(logs), 0.002)


LINE = {
    "x": np.arange(1.0, 11),
    "z": [3, -1, 4, 1, -5, 9, 2, -6, 5, 3],
    "y": [1.1, 1.9, 3.2, 3.9, 5.1, 5.8, 7.2, 8.1, 8.8, 10.1],
}


@pytest.mark.parametrize(
    "ending", ["))", "), 0.2)", ", range=5), 0.2)", ", range=5), 0.1 + 0.02 * x)"]
)
@pytest.mark.parametrize("switched", ["g * z", "g * z + (1 - g) * 3 * x"])
def test_a_basis_function_that_vanishes_or_becomes_dependent_drops_out(switched, ending):
    without, with_z, never = (
        only(f"y ~ normal(basis({terms}{ending}", LINE).log_evidence.item()
        for terms in ("1, x", "1, x, z", "1, 0 * z, x")
    )
    assert never == pytest.approx(without, abs=1e-6)
    for terms in (f"1, x, {switched}", f"1, {switched}, x"):
        row = only(f"y ~ normal(basis({terms}{ending}", LINE, {"g": "bernoulli(0.3)"})
        assert_evidence(row, np.logaddexp(np.log(0.7) + without, np.log(0.3) + with_z), 0.002)


def test_a_hinge_that_can_leave_the_data():
    def fixed(terms):
        return only(f"y ~ normal(basis({terms}))", LINE).log_evidence.item()

    inside = [fixed(f"1, x, maximum(x - {c}, 0)") for c in midpoints(1, 10, 45)]
    truth = np.logaddexp(np.log(9 / 12) + log_mean(inside), np.log(3 / 12) + fixed("1, x"))
    settings = study("y ~ normal(basis(1, x, maximum(x - c, 0)))", LINE, {"c": "uniform(0, 12)"})
    fit = occamflow.fit(settings, "m")
    assert_evidence(fit.dataset, truth, 0.003)
    assert np.abs(fit.posterior["coefficient"]).max() < 1e6


def test_terms_switched_by_a_family():
    """Against the Bayes factor of Zellner and Siow's prior, as an integral over g."""
    path = __file__.replace("test_reductions.py", "faults/switched_terms/study.yaml")
    table, columns = occamflow.compare(path), occamflow.load(path).data.columns
    y, g = columns["y"], np.exp(midpoints(-5, 25, 600))
    for flags, found in zip(itertools.product((0, 1), repeat=3), table.log_evidence, strict=True):
        used = [columns[f"x{i + 1}"] for i in np.flatnonzero(flags)]
        left = np.linalg.lstsq(np.column_stack([np.ones(30), *used]), y)[1][0] / (30 * y.var())
        logs = -sum(flags) / 2 * np.log1p(g) - 29 / 2 * np.log(left + (1 - left) / (1 + g))
        truth = log_mean(logs + stats.invgamma.logpdf(g, 0.5, scale=15) + np.log(30 * g))
        assert found - table.log_evidence[0] == pytest.approx(truth, abs=0.002)
