"""The generated problems' answers, against closed forms and plain averages of their formulas."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import occamflow
from benchmarks import generated, reliability, trials
from benchmarks.generated import changes, grids, groups, regression, ridges, user_functions
from benchmarks.generated.gaussian import Measurement
from benchmarks.generated.priors import FAMILIES, Prior

KINDS = list(generated.KINDS)
WORDS = (
    {name: getattr(np, name) for name in ("pi", "sin", "cos", "exp", "mod", "where", "heaviside")}
    | vars(user_functions)
    | FAMILIES
    | {
        "beta": stats.beta,
        "binomial": stats.binom,
        "poisson": stats.poisson,
        "discrete_uniform": lambda low, high: stats.randint(low, high + 1),
    }
)


def evaluated(formula, values):
    """The formula as Python reads it, so that the text of a study is checked with its answer."""
    return eval(str(formula).replace(" and ", " & "), WORDS | values)


def prior_draws(priors, count, random):
    values = {}
    for name, prior in priors.items():
        values[name] = evaluated(prior, values).rvs(size=(count, 1), random_state=random)
    return values


def log_likelihoods(likelihood, values, data):
    observed, formula = likelihood.split(" ~ ")
    distribution = evaluated(formula, values | data)
    log_density = getattr(distribution, "logpmf", None) or distribution.logpdf
    return log_density(data[observed]).sum(-1)


def assert_is_average(log_evidence, log_weights):
    weights = np.exp(log_weights - log_weights.max())
    error = weights.std() / weights.mean() / np.sqrt(len(weights))
    assert error < 0.1  # or the average could hide a lost factor of two
    average = np.log(weights.mean()) + log_weights.max()
    assert log_evidence == pytest.approx(average, abs=4 * error + 0.002)


def test_a_grid_finds_a_narrow_peak_beside_a_broad_one():
    def log_integrand(x, y):
        broad = stats.norm.logpdf(x, -3, 1) + stats.norm.logpdf(y, 0, 1)
        narrow = stats.norm.logpdf(x, 4.01, 0.02) + stats.norm.logpdf(y, 1.03, 0.02)
        return np.logaddexp(broad, narrow + np.log(3))

    answer = grids.integrate(log_integrand, grids.cells(*[grids.spaced(-10, 10, 0.15)] * 2))
    assert answer.log_evidence == pytest.approx(np.log(4), abs=0.002)


@pytest.mark.parametrize(("slope", "curvature"), [(0, 0), (30, 20), (-8, 4), (50, 5), (0.1, 0.01)])
@pytest.mark.parametrize(
    "prior",
    [
        Prior("normal", 0, 2),
        Prior("halfnormal", 2),
        Prior("uniform", -1, 4),
        Prior("exponential", 0.7),
        Prior("loguniform", 0.01, 6),
    ],
    ids=str,
)
def test_amplitudes_are_integrated_exactly(prior, slope, curvature):
    low, high = np.clip(prior.distribution.support(), -40, 40)
    h = np.linspace(low, high, 100_001)
    plain = integrate.simpson(np.exp(slope * h - curvature * h**2 / 2 + prior.log_density(h)), x=h)
    ours = prior.log_average(np.array([slope]), np.array([curvature]))
    assert ours == pytest.approx(np.log(plain), abs=1e-4)


def test_two_amplitudes_and_the_noise_are_integrated_exactly(random):
    shapes = random.normal(1, 1, (2, 40))
    measured = Measurement(random, shapes.sum(0), known=False)
    sd, prior = 2 * measured.unit, measured.priors["s"]
    shared = measured.background_sd**2 + sd**2 * shapes.T @ shapes
    log_s = np.log(measured.unit) + np.linspace(-1.5, 1.5, 101)
    normals = (stats.multivariate_normal(cov=shared + s**2 * np.eye(40)) for s in np.exp(log_s))
    logs = [normal.logpdf(measured.y) for normal in normals] + prior.log_density_of_log(log_s)
    plain = special.logsumexp(logs) + np.log(log_s[1] - log_s[0])
    assert measured.two_shapes(sd, *shapes) == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_sum_over_change_points_is_that_of_the_formula(seed):
    random = np.random.default_rng(seed)
    y, rate = np.array([0, 1, 0, 3, 4, 1, 0]), Prior("gamma", 2, 1)
    t, positions, moves = changes.change_priors(random, len(y), 3)
    priors = {f"c{k}": prior for k, prior in enumerate(positions)}
    values = prior_draws(priors | {f"m{k}": rate for k in range(4)}, 50_000, random)
    likelihood = f"y ~ poisson({changes.levels_formula(random, 3)})"
    segments = changes.log_gamma_average(rate, *map(changes.over_segments, (y, np.ones(len(y)))))
    exact = changes.sum_over_changes(segments, moves) - special.gammaln(y + 1).sum()
    assert_is_average(exact, log_likelihoods(likelihood, values, {"t": t, "y": y}))


@pytest.mark.parametrize("seed", range(4))
def test_episodes_have_the_probabilities_of_their_priors(seed):
    random, t = np.random.default_rng(seed), np.arange(9.0)
    end, priors, (first, after, chance) = changes.episode_priors(random, t)
    inside = evaluated(
        changes.INSIDE[seed].format(end=end), prior_draws(priors, 50_000, random) | {"t": t}
    )
    scores = random.normal(size=len(t))
    sums = changes.running_sum(scores)
    assert_is_average(special.logsumexp(sums[after] - sums[first], b=chance), inside @ scores)


@pytest.mark.parametrize("make", [groups.normal_effects, groups.gamma_rates, groups.beta_chances])
def test_a_hierarchy_of_two_groups_is_the_average_of_its_formula(make, random):
    likelihood, priors, data, answer = make(random, 2)
    values = prior_draws(priors, 200_000, random)
    assert_is_average(answer().log_evidence, log_likelihoods(likelihood, values, data))


@pytest.mark.parametrize("make", [ridges.product, ridges.shell, ridges.plane, ridges.ratio])
def test_a_ridge_has_the_density_of_its_formula(make, random):
    names = list("abcde")
    formula, prior, log_density, truth = make(random, names)
    slopes = evaluated(formula, prior_draws(dict.fromkeys(names, prior), 100_000, random))
    share = integrate.quad(lambda slope: np.exp(log_density(slope)), truth / 2, truth)[0]
    assert np.mean((truth / 2 < slopes) & (slopes < truth)) == pytest.approx(share, abs=0.007)


@pytest.mark.parametrize(
    ("cumulant", "distribution"),
    [
        (regression.logistic, lambda predictor: stats.bernoulli(special.expit(predictor))),
        (regression.poisson, lambda predictor: stats.poisson(np.exp(predictor))),
    ],
)
def test_a_small_regression_is_the_average_of_its_likelihood(cumulant, distribution, random):
    x = random.normal(size=(8, 2))
    y = distribution(x @ [0.5, -0.5]).rvs(random_state=random)
    answer = regression.sampled_evidence(x, y, 0.8, cumulant, 20_000)
    predictors = random.normal(0, 0.8, (100_000, 2)) @ x.T
    assert_is_average(answer.log_evidence, distribution(predictors).logpmf(y).sum(1))


@pytest.mark.parametrize("kind", KINDS)
def test_a_problem_is_a_study_that_depends_on_its_index_alone(kind):
    problem, again = (generated.problem(KINDS.index(kind)) for _ in range(2))
    assert (problem.kind, problem.study) == (kind, again.study)
    np.testing.assert_equal(problem.data, again.data)
    assert list(occamflow.load(problem.study, data=problem.data).models) == ["m"]


@pytest.mark.slow
@pytest.mark.parametrize("index", range(2 * len(KINDS)))
def test_a_finer_grid_gives_the_same_answer(index):
    problem = generated.problem(index)
    usual, finer = problem.answer(), problem.answer(fineness=2)
    assert usual.uncertainty < 0.01
    assert usual.log_evidence == pytest.approx(finer.log_evidence, abs=5 * usual.uncertainty)


def test_a_kept_answer_is_not_given_for_other_data(tmp_path, monkeypatch):
    index = KINDS.index("ridge")
    first, other = generated.problem(index), generated.problem(index + len(KINDS))
    assert reliability.answer_to(index, tmp_path) == first.answer()
    monkeypatch.setattr(generated, "problem", lambda _: other)
    assert reliability.answer_to(index, tmp_path) == other.answer()


@pytest.mark.parametrize(
    ("miss", "error", "is_reliable", "outcome"),
    [
        (-0.09, 0.001, True, trials.RIGHT),
        (-0.4, 0.1, True, trials.RIGHT),
        (-0.11, 0.01, True, trials.SILENT_MISS),
        (0.11, 0.01, True, trials.SILENT_MISS),
        (np.nan, np.nan, True, trials.SILENT_MISS),
        (-np.inf, np.inf, True, trials.SILENT_MISS),
        (-30, 0.01, False, trials.UNRELIABLE),
    ],
)
def test_a_miss_is_silent_unless_it_is_marked(miss, error, is_reliable, outcome):
    assert trials.judge(miss, error, 0.001, is_reliable) == outcome
