"""Posteriors built to make a sampler miss mass. Each gives a study and an independent ln Z."""

import itertools

import numpy as np
import pytest
from scipy import integrate, optimize, spatial, special, stats

import occamflow
from tests.helpers import assert_evidence, log_mean, midpoints, study


def log_normal(y, mean, sd):
    return (-0.5 * ((y - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))).sum(-1)


def log_linear(y, functions, prior_sd, sd):
    """For coefficients with normal priors. `functions` is (..., functions, rows)."""
    precision = functions @ functions.mT / sd**2 + np.eye(functions.shape[-2]) / prior_sd**2
    pull = functions @ y / sd**2
    gain = np.vecdot(pull, np.linalg.solve(precision, pull[..., None])[..., 0])
    return log_normal(y, 0, sd) + 0.5 * (gain - np.linalg.slogdet(precision * prior_sd**2)[1])


def aliases_with_a_phase_that_wraps(random):
    """Whole-number times repeat each frequency ten times over, and mirror it."""
    t = np.arange(40.0)
    y = np.sin(2 * np.pi * 0.21 * t + 0.05) + 0.3 * random.standard_normal(40)
    f, phase = midpoints(0.2, 0.22, 100)[:, None, None], midpoints(0, 2 * np.pi, 400)[:, None]
    logs = [
        log_normal(y, a * np.sin(2 * np.pi * f * t + phase), 0.3) for a in midpoints(0.5, 1.5, 25)
    ]
    priors = {"a": "uniform(0, 3)", "f": "uniform(0, 10)", "p": "uniform(0, 2 * pi)"}
    settings = study("y ~ normal(a * sin(2 * pi * f * t + p), 0.3)", {"t": t, "y": y}, priors)
    return settings, log_mean(logs) + np.log(20 * 0.02 / 10 / 3)


def three_frequencies(random):
    t, truths = random.uniform(0, 50, 80), (0.31, 0.83, 1.27)
    y = sum(
        np.sin(2 * np.pi * f * t + k) for k, f in enumerate(truths)
    ) + 0.4 * random.standard_normal(80)
    near = np.array(list(itertools.product(*(midpoints(f - 0.006, f + 0.006, 24) for f in truths))))
    angles = 2 * np.pi * near[..., None] * t
    logs = log_linear(y, np.concatenate([np.cos(angles), np.sin(angles)], axis=1), 1, 0.4)
    likelihood = "y ~ normal(repeat(3, a * cos(2 * pi * f * t) + b * sin(2 * pi * f * t)), 0.4)"
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)", "f": "uniform(0, 2)"}
    return study(likelihood, {"t": t, "y": y}, priors), log_mean(logs) + np.log(6 * 0.006**3)


def one_frequency_in_thousands(random):
    t = random.uniform(0, 1000, 60)
    y = np.sin(2 * np.pi * 7.31 * t) + 0.5 * random.standard_normal(60)
    angles = 2 * np.pi * midpoints(7.309, 7.311, 400)[:, None, None] * t
    logs = log_linear(y, np.concatenate([np.cos(angles), np.sin(angles)], axis=1), 1, 0.5)
    likelihood = "y ~ normal(a * cos(2 * pi * f * t) + b * sin(2 * pi * f * t), 0.5)"
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)", "f": "uniform(0, 10)"}
    return study(likelihood, {"t": t, "y": y}, priors), log_mean(logs) + np.log(0.002 / 10)


def mirror_modes_under_unequal_priors(random):
    """The terms are not exchangeable, yet either can take either peak."""
    x = np.linspace(0, 100, 150)
    y = 5 * np.exp(-0.5 * ((x - 40) / 3) ** 2) + 4 * np.exp(-0.5 * ((x - 52) / 1.5) ** 2)
    y += 0.1 * random.standard_normal(150)
    axes = [midpoints(middle - 0.25, middle + 0.25, 21) for middle in (40, 52, 3, 1.5)]
    near = np.array(list(itertools.product(*axes)))[..., None]
    logs = [
        log_linear(y, np.exp(-0.5 * ((x - some[:, :2]) / some[:, 2:]) ** 2), 5, 0.1)
        for some in np.array_split(near, 200)
    ]
    mean = " + ".join(f"h{i} * exp(-0.5 * ((x - c{i}) / w{i})**2)" for i in (1, 2))
    priors = {"c1": "uniform(0, 53)", "c2": "uniform(39, 1000)", "w1": "uniform(0, 4)"}
    priors |= {"w2": "uniform(0, 300)", "h1": "normal(0, 5)", "h2": "normal(0, 5)"}
    settings = study(f"y ~ normal({mean}, 0.1)", {"x": x, "y": y}, priors)
    return settings, log_mean(np.concatenate(logs)) + np.log(2 * 0.5**4 / (53 * 961 * 4 * 300))


def two_spare_peaks(random):
    x = np.linspace(0, 20, 40)
    y = 2 * np.exp(-0.5 * ((x - 8) / 1.5) ** 2) + 0.3 * random.standard_normal(40)
    peaks = np.exp(-0.5 * ((x - midpoints(0, 20, 110)[:, None]) / 1.5) ** 2)
    pairs = np.array(list(itertools.product(range(110), repeat=2)))
    logs = [
        log_linear(y, peaks[np.insert(pairs, 0, third, axis=1)], 2, 0.3) for third in range(110)
    ]
    likelihood = "y ~ normal(repeat(3, h * exp(-0.5 * ((x - c) / 1.5)**2)), 0.3)"
    priors = {"h": "normal(0, 2)", "c": "uniform(0, 20)"}
    return study(likelihood, {"x": x, "y": y}, priors), log_mean(logs)


def spare_peak_in_counts(random):
    """The spare can hide, or split the real peak along a thin ridge."""
    x = np.linspace(0, 10, 20)
    counts = random.poisson(3 + 25 * np.exp(-0.5 * (x - 4) ** 2))
    heights = np.exp(midpoints(0, np.log(50), 70))[:, None, None]
    peaks = (heights * np.exp(-0.5 * (x - midpoints(0, 10, 110)[:, None]) ** 2)).reshape(-1, 20)
    logs = [log_mean(np.log(mean := 3 + peak + peaks) @ counts - mean.sum(1)) for peak in peaks]
    likelihood = "n ~ poisson(3 + repeat(2, h * exp(-0.5 * (x - c)**2)))"
    settings = study(
        likelihood, {"x": x, "n": counts}, {"h": "loguniform(1, 50)", "c": "uniform(0, 10)"}
    )
    return settings, log_mean(logs) - special.gammaln(counts + 1).sum()


def heavy_tails_and_few_rows(random):
    """Each row can be an outlier, so an amplitude has modes that no Gaussian would draw."""
    x, y = np.array([1.0, 4, 6, 9]), random.normal(0, 4, 4)
    heights = stats.cauchy.ppf(midpoints(0, 1, 800))[:, None, None]
    steps = (heights * (x > np.array([0, 2, 5, 7, 10])[:, None])).reshape(-1, 4)
    weights = np.log(np.tile([0.1, 0.3, 0.2, 0.3, 0.1], 800) / 800)
    logs = [
        special.logsumexp(weights - np.log1p(((y - step - steps) / 0.5) ** 2).sum(1))
        for step in steps
    ]
    priors = {"h": "cauchy(0, 1)", "c": "uniform(0, 10)"}
    settings = study("y ~ cauchy(repeat(2, h * (x > c)), 0.5)", {"x": x, "y": y}, priors)
    return settings, special.logsumexp(logs + weights) - 4 * np.log(np.pi * 0.5)


def thin_ring(random):
    priors = dict.fromkeys("ab", "uniform(-3, 3)")
    return study("y ~ normal(hypot(a, b), 0.001)", {"y": [1]}, priors), np.log(2 * np.pi / 36)


def small_island(random):
    """Nothing outside the island points to it, and its tips are thinner still."""
    likelihood = "y ~ bernoulli(where(hypot(a - 0.377, b - 0.6) < 0.01, 0.9, 1e-12))"
    priors = dict.fromkeys("ab", "uniform(0, 1)")
    return study(likelihood, {"y": [1]}, priors), np.log(0.9 * np.pi * 1e-4)


def thin_shell(random):
    priors = dict.fromkeys("abc", "uniform(-3, 3)")
    settings = study("y ~ normal(sqrt(a**2 + b**2 + c**2), 0.01)", {"y": [1]}, priors)
    return settings, np.log(4 * np.pi * (1 + 0.01**2) / 216)


def curved_ridge(random):
    """Only the product is measured, and a product of uniforms has a known density."""
    value = integrate.quad(
        lambda v: np.log(125 / v) ** 2 / 250 * stats.t.pdf(2, 9, v, 0.02),
        0,
        125,
        points=[1.8, 2, 2.2],
        limit=200,
    )[0]
    priors = dict.fromkeys("abc", "uniform(0, 5)")
    return study("y ~ student_t(9, a * b * c, 0.02)", {"y": [2]}, priors), np.log(value)


def egg_box(random):
    """With 172 whole or partial peaks. Each cosine has the same law as on half a period."""
    cosines = np.cos(midpoints(0, np.pi, 240))
    products = cosines[:, None, None] * cosines[:, None] * cosines
    priors = dict.fromkeys("abc", "uniform(0, 6 * pi)")
    settings = study("y ~ normal(cos(a) * cos(b) * cos(c), 0.02)", {"y": [1]}, priors)
    return settings, log_mean(log_normal(1, products[..., None], 0.02))


def narrow_second_mode(random):
    side = "a + b + c < 0"
    mean = f"where(k == 0, a, where(k == 1, b, c)) - where({side}, -4, 4)"
    likelihood = f"y ~ normal({mean}, where({side}, 1, 0.01))"
    priors = dict.fromkeys("abc", "uniform(-10, 10)")
    return study(likelihood, {"k": [0, 1, 2], "y": [0, 0, 0]}, priors), np.log(2 / 8000)


def hard_edges(random):
    """The likelihood is flat on a tiny polytope, and zero elsewhere."""
    x = np.linspace(0, 1, 30)
    y = 1 + 2 * x + random.uniform(-0.3, 0.3, 30)
    powers = np.vander(x, 3, increasing=True)
    faces = np.vstack([np.column_stack([powers, -y - 0.3]), np.column_stack([-powers, y - 0.3])])
    corners = spatial.HalfspaceIntersection(faces, np.array([1.0, 2, 0])).intersections
    likelihood = "y ~ uniform(a + b * x + c * x**2 - 0.3, a + b * x + c * x**2 + 0.3)"
    settings = study(likelihood, {"x": x, "y": y}, dict.fromkeys("abc", "uniform(-100, 100)"))
    return settings, np.log(spatial.ConvexHull(corners).volume / 200**3) - 30 * np.log(0.6)


def three_steps(random):
    x = np.arange(1.0, 40)
    y = 1.5 * (x > 10) - 2 * (x > 27) + 0.5 * random.standard_normal(39)
    steps = (x > np.arange(40)[:, None] + 0.5).astype(float)
    logs = log_linear(y, steps[np.array(list(itertools.product(range(40), repeat=3)))], 2, 0.5)
    priors = {"h": "normal(0, 2)", "c": "uniform(0, 40)"}
    return study("y ~ normal(repeat(3, h * (x > c)), 0.5)", {"x": x, "y": y}, priors), log_mean(
        logs
    )


def a_term_that_can_leave_the_data(random):
    """Outside the data the step costs nothing, and its prior height is far too great to return."""
    x = np.linspace(0.05, 9.95, 100)
    counts = random.poisson(10 + 40 * (x > 5) + 50 * special.expit((x - 8) / 0.15))
    axes = [midpoints(30, 50, 30), midpoints(32, 68, 30), midpoints(7.7, 8.3, 30)]
    height, rise, middle = np.array(list(itertools.product(*axes))).T[..., None]
    ramp = 10 + rise * special.expit((x - middle) / 0.15)
    logs = [stats.poisson.logpmf(counts, ramp + height * (x > c)).sum(1) for c in (4.9, 5, 5.1)]
    likelihood = "n ~ poisson(10 + h * (x > c) + r * logistic((x - m) / 0.15))"
    priors = {"h": "uniform(0, 2e4)", "r": "uniform(0, 2e4)"}
    priors |= {"c": "uniform(-20, 50)", "m": "uniform(0, 10)"}
    volume = 20 * 36 * 0.6 * 0.3 / (2e4**2 * 70 * 10)
    return study(likelihood, {"x": x, "n": counts}, priors), log_mean(logs) + np.log(volume)


def very_wide_priors(random):
    """Most of this prior is a straight line, which is a broad and tempting false mode."""
    x = np.linspace(0, 10, 50)
    y = 3 * np.exp(-x / 2) + 1 + 0.01 * random.standard_normal(50)

    def log_likelihood(point):
        a, tau, b = np.moveaxis(point, -1, 0)[..., None]
        return stats.t.logpdf(y, 4, a * np.exp(-x / tau) + b, 0.01).sum(-1)

    best, covariance = optimize.curve_fit(
        lambda x, a, tau, b: a * np.exp(-x / tau) + b, x, y, [3, 2, 1]
    )
    root = np.linalg.cholesky(covariance)
    offsets = np.array(list(itertools.product(midpoints(-9, 9, 45), repeat=3)))
    volume = 18**3 * np.linalg.det(root) / 4e18
    priors = {"a": "uniform(-1e6, 1e6)", "b": "uniform(-1e6, 1e6)", "tau": "uniform(0, 1e6)"}
    settings = study("y ~ student_t(4, a * exp(-x / tau) + b, 0.01)", {"x": x, "y": y}, priors)
    return settings, log_mean(log_likelihood(best + offsets @ root.T)) + np.log(volume)


def funnel(random):
    y = random.normal(0, 1.2, 8)
    spreads = np.exp(midpoints(np.log(1e-3), np.log(30), 4000))[:, None]
    mean = " + ".join(f"(k == {i}) * sinh(arcsinh(m{i}))" for i in range(8))
    priors = {"spread": "loguniform(1e-3, 30)"} | {f"m{i}": "normal(0, spread)" for i in range(8)}
    settings = study(f"y ~ normal({mean}, 1)", {"k": np.arange(8), "y": y}, priors)
    return settings, log_mean(log_normal(y, 0, np.hypot(1, spreads)))


PROBLEMS = [
    aliases_with_a_phase_that_wraps,
    three_frequencies,
    one_frequency_in_thousands,
    mirror_modes_under_unequal_priors,
    two_spare_peaks,
    spare_peak_in_counts,
    heavy_tails_and_few_rows,
    thin_ring,
    small_island,
    thin_shell,
    curved_ridge,
    egg_box,
    narrow_second_mode,
    hard_edges,
    three_steps,
    a_term_that_can_leave_the_data,
    very_wide_priors,
    funnel,
]


@pytest.mark.parametrize(
    "problem",
    [
        pytest.param(problem, marks=[pytest.mark.slow] if problem is egg_box else [])
        for problem in PROBLEMS
    ],
)
def test_one_seed(problem, random):
    settings, truth = problem(random)
    assert_evidence(occamflow.compare(settings).isel(model=0), truth)


def test_heavy_tails_do_not_hide_the_shape_of_a_strong_signal(random):
    """Whether the first climbs all end on the false mode is a matter of chance."""
    settings, truth = very_wide_priors(random)
    study = occamflow.load(settings)
    found = [occamflow.compare(study, seed=seed).log_evidence.item() for seed in range(30)]
    assert found == pytest.approx([truth] * 30, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("data_seed", [1, 2])
def test_no_silent_miss_over_seeds(problem, data_seed):
    settings, truth = problem(np.random.default_rng(data_seed))
    study = occamflow.load(settings)
    for seed in range(10):
        row = occamflow.compare(study, seed=seed + 10 * data_seed).isel(model=0)
        assert abs(row.log_evidence - truth) <= min(5 * row.log_evidence_error + 0.001, 0.05)
