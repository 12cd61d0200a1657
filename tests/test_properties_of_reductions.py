"""On generated small models and data, each reduction agrees with the plain integral.

The plain answers are dense Gaussians, grids and enumerations, which share no code with the
package. Hypothesis chooses each model's structure, and a seed from which its numbers are drawn.
Each test also asserts that the reduction was the route taken.
"""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import occamflow
from occamflow.evidence.conditional_parts import ConditionalParts
from occamflow.evidence.effects.by_group import ByGroup
from occamflow.evidence.effects.choice import without_effects
from occamflow.evidence.effects.linear_mixed import LinearMixedModel
from occamflow.evidence.engine import Task, evidence_of, numerics
from occamflow.evidence.likelihood.levels import level_of
from occamflow.evidence.mixtures.allocations import by_allocation
from occamflow.evidence.reductions import exact_problem, integrate, with_every_linear_parameter
from occamflow.evidence.structure.independence import independent_parts, independent_statements
from occamflow.evidence.structure.phases import CentredPhases
from occamflow.evidence.structure.written_out import WrittenOut
from occamflow.inference.budget import Budget
from occamflow.inference.integral import EXACT
from tests.helpers import default_prior_evidence, log_gaussian, log_mean, midpoints, study

GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)

# Each prior as a study writes it, with the same distribution in SciPy.
PRIORS = {
    "normal(1, 2)": stats.norm(1, 2),
    "uniform(-2, 3)": stats.uniform(-2, 5),
    "uniform(0, 0.5)": stats.uniform(0, 0.5),
    "uniform(0, 6)": stats.uniform(0, 6),
    "loguniform(0.01, 10)": stats.loguniform(0.01, 10),
    "halfnormal(2)": stats.halfnorm(0, 2),
    "exponential(0.5)": stats.expon(0, 2),
    "gamma(2, 0.5)": stats.gamma(2, scale=2),
    "student_t(4, 0, 1)": stats.t(4),
}
NOT_NORMAL = st.sampled_from(list(PRIORS)[1:])
CONJUGATE = [
    ("normal", "normal(1, 2)"),
    ("normal", "uniform(-2, 3)"),
    ("poisson", "gamma(2, 0.5)"),
    ("poisson", "exponential(0.5)"),
    ("poisson", "uniform(0, 6)"),
    ("poisson", "loguniform(0.01, 10)"),
]
STATEMENTS = {"normal": "normal({}, 0.8)", "poisson": "poisson({})"}


def model_of(likelihood, data, priors):
    return occamflow.load(study(likelihood, data, priors)).model("m")


def evidence(model):
    return evidence_of(Task(model), lambda _: None)


def assert_exact(model, truth, tolerance=1e-6):
    result = evidence(model)
    assert result.method == EXACT
    assert result.log_evidence == pytest.approx(truth, abs=tolerance)


def assert_close(model, truth):
    """For a route that ends in quadrature, which must do far better than it was asked to."""
    result = evidence(model)
    assert result.diagnostics.is_reliable
    assert result.log_evidence == pytest.approx(truth, abs=0.003)


def mean_estimate(likelihood, values, count, random):
    """The log of the mean of many unbiased estimates of L, at one point."""
    assert likelihood.is_noisy
    repeated = {name: np.full((count, 1), value) for name, value in (values or {"": 0}).items()}
    with numerics():
        return log_mean(likelihood(repeated, random))


def nodes_of(prior, count=400):
    """Nodes and log weights of the midpoint rule in a prior's scores, which reaches its tails."""
    scores = midpoints(-7, 7, count)
    return PRIORS[prior].ppf(special.ndtr(scores)), special.log_softmax(-0.5 * scores**2)


def log_density(family, y, mean):
    return stats.norm.logpdf(y, mean, 0.8) if family == "normal" else stats.poisson.logpmf(y, mean)


def log_mass_or_density(distribution, y):
    is_discrete = isinstance(distribution.dist, stats.rv_discrete)
    return distribution.logpmf(y) if is_discrete else distribution.logpdf(y)


def simulated(family, mean, random):
    return random.normal(mean, 0.8) if family == "normal" else 1.0 * random.poisson(mean)


def same(codes):
    return 1.0 * np.equal.outer(codes, codes)


def numbered(stem, columns):
    return {f"{stem}{place}": column for place, column in enumerate(columns)}


@settings(max_examples=25)
@given(GENERATORS, st.integers(1, 5), st.integers(2, 9), st.booleans(), st.booleans())
def test_linear_parameters_with_normal_priors(random, size, rows, has_duplicate, is_shared):
    """There may be fewer rows than parameters, and a second statement may hold the first one."""
    x = random.normal(size=(size, rows)) * 10.0 ** random.integers(-2, 3, (size, 1))
    x[-1] = x[0] if has_duplicate else x[-1]
    means, sds = random.normal(size=size), random.uniform(0.1, 3, size)
    errors, offset = random.uniform(0.3, 2, rows), random.normal(size=rows)
    y, z = random.normal(random.normal(means, sds) @ x + offset, errors), random.normal(size=rows)
    data = numbered("x", x) | {"error": errors, "offset": offset, "y": y, "z": z}
    terms = " + ".join(f"a{i} * x{i}" for i in range(size))
    statements = [f"y ~ normal({terms} + offset, error)"]
    if is_shared:
        statements.append("z ~ normal(a0, 1)")
        x = np.hstack([x, np.eye(size, 1) * np.ones(rows)])
        y, offset, errors = np.r_[y, z], np.r_[offset, 0 * z], np.r_[errors, np.ones(rows)]
    priors = numbered("a", map("normal({}, {})".format, means, sds))
    truth = log_gaussian(y - offset - means @ x, x.T * sds**2 @ x + np.diag(errors**2))
    assert_exact(model_of(statements, data, priors), truth)


@settings(max_examples=15)
@given(GENERATORS, NOT_NORMAL, st.sampled_from(list(PRIORS)), st.integers(2, 6))
def test_linear_parameters_with_any_priors(random, first, second, rows):
    x = random.normal(size=rows)
    line = PRIORS[first].rvs(random_state=random) + PRIORS[second].rvs(random_state=random) * x
    y = random.normal(line, 2)
    (a, log_a), (b, log_b) = nodes_of(first, 200), nodes_of(second, 200)
    logs = stats.norm.logpdf(y, a[:, None, None] + b[:, None] * x, 2).sum(-1)
    truth = special.logsumexp(logs + log_a[:, None] + log_b)
    model = model_of("y ~ normal(a + b * x, 2)", {"x": x, "y": y}, {"a": first, "b": second})
    likelihood = with_every_linear_parameter(model)
    assert set(likelihood.integrated) == {"a", "b"}
    assert mean_estimate(likelihood, {}, 20_000, random) == pytest.approx(truth, abs=0.03)


@settings(max_examples=30)
@given(GENERATORS, st.integers(2, 40), st.floats(-4, 1), st.floats(0.1, 8))
def test_a_log_uniform_noise(random, rows, log_low, log_width):
    """The limits may lie far from the peak, cut into it, or leave it outside."""
    errors = random.uniform(0.5, 2, rows)
    y = random.normal(3, errors)
    nodes, weights = special.roots_sh_legendre(300)
    sds = np.exp(log_low + log_width * nodes)[:, None] * errors
    truth = special.logsumexp(stats.norm.logpdf(y, 3, sds).sum(1), b=weights)
    prior = f"loguniform({np.exp(log_low)}, {np.exp(log_low + log_width)})"
    model = model_of("y ~ normal(3, s * error)", {"error": errors, "y": y}, {"s": prior})
    assert_exact(model, truth, 1e-4)


@settings(max_examples=15)
@given(
    GENERATORS, st.integers(1, 3), st.integers(6, 12), st.sampled_from([0, 1, 20]), st.booleans()
)
def test_basis_terms(random, size, rows, signal, is_polynomial):
    """Both the scan and the general route, which a model with other parameters would take."""
    x, errors = random.normal(size=(size, rows)), random.uniform(0.5, 2, rows)
    functions = x[0] ** np.arange(1, size + 1)[:, None] if is_polynomial else x
    y = random.normal(5 + signal * random.normal(size=size) @ functions, errors)
    columns = numbered("x", x)
    mean = f"polynomial(x0, {size + 1})" if is_polynomial else f"basis(1, {', '.join(columns)})"
    model = model_of(f"y ~ normal({mean}, error)", columns | {"error": errors, "y": y}, {})
    truth = default_prior_evidence(y, functions.T, np.diag(errors**2))
    assert_exact(model, truth, 1e-3)
    with numerics():
        _, integral = integrate(exact_problem(model), 0.01, random)
    assert integral.log_value == pytest.approx(truth, abs=0.003)


@settings(max_examples=15)
@given(
    GENERATORS,
    st.sampled_from(list(PRIORS)),
    st.sampled_from(["sin", "cos"]),
    st.sampled_from([1, -1, 2]),
    st.floats(-7, 7),
    st.floats(3.2, 15),
)
def test_the_amplitude_and_phase_of_a_wave(random, prior, wave, slope, low, width):
    t, function = random.uniform(0, 6, 5), getattr(np, wave)
    height, phase = PRIORS[prior].rvs(random_state=random), random.uniform(low, low + width)
    y = random.normal(height * function(t + slope * phase), 1.5)
    heights, log_weights = nodes_of(prior, 200)
    shapes = function(t + slope * midpoints(low, low + width, 300)[:, None])
    logs = stats.norm.logpdf(y, heights[:, None, None] * shapes, 1.5).sum(-1)
    truth = special.logsumexp(log_mean(logs, 1) + log_weights)
    priors = {"A": prior, "p": f"uniform({low}, {low + width})"}
    model = model_of(f"y ~ normal(A * {wave}(t + {slope} * p), 1.5)", {"t": t, "y": y}, priors)
    likelihood = with_every_linear_parameter(model)
    assert set(likelihood.integrated) == {"A", "p"}
    assert mean_estimate(likelihood, {}, 30_000, random) == pytest.approx(truth, abs=0.03)


@settings(max_examples=4)
@given(GENERATORS, st.sampled_from([20, 300]), st.sampled_from(["+", "-"]))
def test_a_phase_measured_from_the_middle_of_the_data(random, start, sign):
    t = start + random.uniform(0, 10, 8)
    y = 1.0 * random.poisson(np.exp(1 + np.sin(t)))
    angles = midpoints(0.9, 1.1, 60)[:, None, None] * t + midpoints(0, 2 * np.pi, 60)[:, None]
    truth = log_mean(stats.poisson.logpmf(y, np.exp(1 + np.sin(angles))).sum(-1))
    priors = {"w": "uniform(0.9, 1.1)", "p": "uniform(0, 2 * pi)"}
    model = model_of(f"y ~ poisson(exp(1 + sin(w * t {sign} p)))", {"t": t, "y": y}, priors)
    assert CentredPhases.of(model).shifts
    assert_close(model, truth)


@settings(max_examples=20)
@given(GENERATORS, st.sampled_from(CONJUGATE), st.integers(2, 8))
def test_the_level_of_any_set_of_rows(random, pair, rows):
    family, prior = pair
    x = random.uniform(0.3, 2, rows)
    y = simulated(family, PRIORS[prior].rvs(random_state=random) * x, random)
    model = model_of(f"y ~ {STATEMENTS[family].format('m * x')}", {"x": x, "y": y}, {"m": prior})
    (observation,) = model.observations
    sets = np.vstack([np.zeros(rows), np.ones(rows), random.random((4, rows)) < 0.5])
    nodes, log_weights = nodes_of(prior)
    truth = special.logsumexp(sets @ log_density(family, y, nodes[:, None] * x).T + log_weights, 1)
    with numerics():
        level = level_of(observation, model.prior, observation.distribution.arguments[0])
        logs = level.log_evidence(level.statistics @ sets.T, 0.8)
    assert logs == pytest.approx(truth, abs=1e-5)


@settings(max_examples=20)
@given(
    GENERATORS,
    st.sampled_from(CONJUGATE),
    st.integers(1, 3),
    st.sampled_from(["<", "<=", ">", ">="]),
    st.booleans(),
)
def test_change_points(random, pair, count, comparison, is_discrete):
    """The rows are unsorted and tied, and the priors may overlap or reach beyond the data."""
    family, prior = pair
    t = 1.0 * random.integers(0, 8, 9)
    y = simulated(family, PRIORS[prior].rvs(2, random_state=random)[1 * (t > 3)], random)
    lows = random.integers(-1, 5, count)
    highs = lows + random.integers(2, 6, count)
    mean = f"m{count}"
    for place in reversed(range(count)):
        mean = f"where(t {comparison} c{place}, m{place}, {mean})"
    kind = "discrete_uniform" if is_discrete else "uniform"
    priors = numbered("c", map(f"{kind}({{}}, {{}})".format, lows, highs))
    priors |= numbered("m", [prior] * (count + 1))

    # A continuous change point matters only by which two whole numbers it lies between.
    places = [
        np.arange(low, high + 1) if is_discrete else np.arange(low, high) + 0.5
        for low, high in zip(lows, highs, strict=True)
    ]
    compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
    holds = compare[comparison](t, np.array(list(itertools.product(*places)))[..., None])
    segments = np.where(holds.any(1), holds.argmax(1), count)
    nodes, log_weights = nodes_of(prior)
    by_row = log_density(family, y, nodes[:, None]).T
    logs = sum(
        special.logsumexp((segments == segment) @ by_row + log_weights, 1)
        for segment in range(count + 1)
    )
    model = model_of(f"y ~ {STATEMENTS[family].format(mean)}", {"t": t, "y": y}, priors)
    assert_exact(model, log_mean(logs), 1e-4)


@settings(max_examples=20)
@given(GENERATORS, st.integers(1, 4), st.integers(0, 5), st.floats(0.05, 0.95), st.booleans())
def test_sums_over_discrete_parameters(random, low, width, chance, is_binomial):
    """The range of one depends on the other, and a linear parameter is integrated at each pair."""
    x = random.uniform(0.5, 1.5, 5)
    y = random.normal(x**low + 1, 1)
    logs = []
    for k in range(low, low + width + 1):
        masses = (
            stats.binom.pmf(range(k + 1), k, chance) if is_binomial else [1 / (k + 1)] * (k + 1)
        )
        covariance = np.eye(5) + np.outer(x**k, x**k)
        logs.append(
            special.logsumexp([log_gaussian(y - j, covariance) for j in range(k + 1)], b=masses)
        )
    priors = {"a": "normal(0, 1)", "k": f"discrete_uniform({low}, {low + width})"}
    priors["j"] = f"binomial(k, {chance})" if is_binomial else "discrete_uniform(0, k)"
    model = model_of("y ~ normal(a * x**k + j, 1)", {"x": x, "y": y}, priors)
    assert_exact(model, log_mean(logs))


def squares_in_groups(random, count):
    """Data whose mean is a**2 in each group, so that each has two modes, and ln Z given the sd."""
    g = random.permutation(np.arange(count).repeat(2))
    y = random.normal(random.uniform(0, 3, count)[g], 0.5)
    nodes, log_weights = nodes_of("normal(1, 2)", 2000)

    def truth(sd):
        by_group = np.eye(count)[g].T @ stats.norm.logpdf(y, nodes[:, None] ** 2, sd).T
        return special.logsumexp(by_group + log_weights, 1).sum()

    return {"g": g, "y": y}, truth


MASKED = st.sampled_from(["(g == {0}) * a{0}**2", "where(g == {0}, a{0}**2, 0)"])


@settings(max_examples=6)
@given(GENERATORS, st.integers(2, 4), MASKED)
def test_parts_on_separate_rows(random, count, term):
    data, truth = squares_in_groups(random, count)
    mean = " + ".join(map(term.format, range(count)))
    model = model_of(f"y ~ normal({mean}, 0.5)", data, numbered("a", ["normal(1, 2)"] * count))
    assert len(independent_parts(model)) == count
    assert_close(model, truth(0.5))


@settings(max_examples=8)
@given(GENERATORS, st.integers(2, 5), MASKED, st.floats(0.2, 1))
def test_parts_that_share_their_noise(random, count, term, sd):
    data, truth = squares_in_groups(random, count)
    priors = numbered("a", ["normal(1, 2)"] * count) | {"s": "uniform(0.1, 2)"}
    model = model_of(f"y ~ normal({' + '.join(map(term.format, range(count)))}, s)", data, priors)
    with numerics():
        likelihood = ConditionalParts.of(model).problem(Budget(np.inf)).likelihood
        assert likelihood({"s": np.array([[sd]])})[0] == pytest.approx(truth(sd), abs=1e-3)


@settings(max_examples=5)
@given(GENERATORS, st.integers(2, 4))
def test_a_few_groups_written_out(random, count):
    data, truth = squares_in_groups(random, count)
    model = model_of("y ~ normal(a[g]**2, 0.5)", data, {"a": "normal(1, 2)"})
    assert len(WrittenOut.of(model).elements["a"]) == count
    assert_close(model, truth(0.5))


@settings(max_examples=15)
@given(GENERATORS, st.lists(st.sampled_from("abc"), min_size=2, max_size=4))
def test_statements_with_no_parameter_in_common(random, means):
    y = random.normal(1, 2, (len(means), 3))
    statements = [f"y{place} ~ normal({mean}, 1)" for place, mean in enumerate(means)]
    model = model_of(statements, numbered("y", y), dict.fromkeys(means, "normal(0, 2)"))
    assert len(independent_statements(model)) == len(set(means))
    assert_exact(model, log_gaussian(y.ravel(), 4 * same(np.repeat(means, 3)) + np.eye(y.size)))


@settings(max_examples=12)
@given(
    GENERATORS,
    st.sampled_from(["known", "shared", "separate", "poisson"]),
    st.integers(2, 8),
    st.sampled_from([0.5, 1, 3]),
)
def test_allocations_to_three_components(random, widths, rows, shape):
    """Against all 3**rows allocations. From seven rows on, the sum has to thin them."""
    family, prior = CONJUGATE[2 if widths == "poisson" else 0]
    y = simulated(family, random.choice(PRIORS[prior].rvs(3, random_state=random), rows), random)
    sets = np.arange(2**rows)[:, None] >> np.arange(rows) & 1
    nodes, log_weights = nodes_of(prior, 300)
    fractions, weights = special.roots_sh_legendre(12)
    if widths in ("shared", "separate"):
        by_row = stats.norm.logpdf(y, nodes[:, None], 0.5 + fractions[:, None, None])
    else:
        by_row, weights = log_density(family, y, nodes[:, None])[None], np.ones(1)
    by_set = special.logsumexp(by_row @ sets.T + log_weights[:, None], 1)
    if widths == "separate":
        by_set, weights = special.logsumexp(by_set, 0, weights[:, None])[None], np.ones(1)
    members = np.array(list(itertools.product(range(3), repeat=rows)))[:, None] == np.c_[:3]
    log_priors = np.log(special.poch(shape, members.sum(2)).prod(1) / special.poch(3 * shape, rows))
    logs = by_set[:, members @ 2 ** np.arange(rows)].sum(2) + log_priors
    truth = special.logsumexp(logs, b=weights[:, None])

    component = {
        "known": "normal(m{0}, 0.8)",
        "shared": "normal(m{0}, s0)",
        "separate": "normal(m{0}, s{0})",
        "poisson": "poisson(m{0})",
    }[widths]
    terms = " + ".join(map(f"w{{0}} * {component}".format, range(3)))
    priors = numbered("m", [prior] * 3) | numbered("w", [f"gamma({shape}, 2)"] * 3)
    priors |= {name: "uniform(0.5, 1.5)" for name in ("s0", "s1", "s2") if name in terms}
    model = model_of(f"y ~ mixture({terms})", {"y": y}, priors)
    with numerics():
        integral = by_allocation(exact_problem(model, budget=Budget(1e10)), 0.01, random)
    assert integral.log_value == pytest.approx(truth, abs=0.01)


@settings(max_examples=8)
@given(GENERATORS, st.integers(2, 3), st.floats(0.1, 0.9), st.sampled_from([0, 1, 10]))
def test_subsets_under_the_default_prior(random, size, chance, signal):
    x, errors = random.normal(size=(size, 8)), random.uniform(0.5, 2, 8)
    x[-1] += x[0]
    y = random.normal(2 + signal * x[0], errors)
    subsets = np.array(list(itertools.product([False, True], repeat=size)))
    logs = stats.bernoulli.logpmf(1 * subsets, chance).sum(1)
    logs += [default_prior_evidence(y, x[subset].T, np.diag(errors**2)) for subset in subsets]
    columns = numbered("x", x)
    likelihood = f"y ~ normal(subsets({', '.join(columns)}, inclusion={chance}), error)"
    result = evidence(model_of(likelihood, columns | {"error": errors, "y": y}, {}))
    assert result.method == EXACT
    assert result.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-3)
    inclusion = special.expit(result.inclusion.log_odds)
    assert inclusion == pytest.approx(special.softmax(logs) @ subsets, abs=1e-3)


@settings(max_examples=2)
@given(GENERATORS, st.floats(0.2, 0.8))
def test_subsets_sampled_with_their_coefficients(random, chance):
    x = random.normal(size=(3, 12))
    y = random.normal(0.7 * x[0], 1)
    subsets = np.array(list(itertools.product([False, True], repeat=3)))
    logs = stats.bernoulli.logpmf(1 * subsets, chance).sum(1)
    logs += [log_gaussian(y - 2, x[subset].T @ x[subset] + np.eye(12)) for subset in subsets]
    mean = f"2 + subsets(x0, x1, x2, prior=normal(0, 1), inclusion={chance})"
    result = evidence(model_of(f"y ~ normal({mean}, 1)", numbered("x", x) | {"y": y}, {}))
    assert result.method == "subset sampling"
    assert result.log_evidence == pytest.approx(special.logsumexp(logs), abs=0.03)


KERNELS = {
    "matern12": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    "squared_exponential": lambda r: np.exp(-(r**2) / 2),
}


@settings(max_examples=20)
@given(
    GENERATORS,
    st.lists(st.tuples(st.sampled_from(list(KERNELS)), st.booleans()), min_size=1, max_size=2),
    st.sampled_from([3, 12, 150]),
)
def test_correlated_noise(random, processes, rows):
    """The times are unsorted and tied, and each process is shared or drawn anew for each group."""
    t, g = random.uniform(0, 10, rows).round(1), np.arange(rows) % 2
    errors, terms = random.uniform(0.2, 1, rows), []
    covariance = np.diag(errors**2) + 4 * np.outer(t, t)
    for kernel, is_grouped in processes:
        sd, length = random.uniform(0.3, 3, 2)
        terms.append(f"gp(t, {kernel}({sd}, {length}){', by=g' * is_grouped})")
        covariance += sd**2 * KERNELS[kernel](abs(t[:, None] - t) / length) * same(g * is_grouped)
    y = np.linalg.cholesky(covariance) @ random.normal(size=rows)
    data = {"t": t, "g": g, "error": errors, "y": y}
    model = model_of(f"y ~ normal(b * t + {' + '.join(terms)}, error)", data, {"b": "normal(0, 2)"})
    assert_exact(model, log_gaussian(y, covariance))


@settings(max_examples=20)
@given(GENERATORS, st.integers(2, 9), st.sets(st.sampled_from(["slope", "crossed", "nested"])))
def test_normal_effects_are_integrated_exactly(random, count, extras):
    g = np.r_[:count, random.integers(count, size=15)]
    item, x = random.integers(4, size=len(g)), random.normal(size=len(g))
    sd, errors = random.uniform(0.1, 3), random.uniform(0.3, 2, len(g))
    mean, priors = "u[g]", {"u": "normal(0, s)", "s": "halfnormal(2)"}
    covariance = np.diag(errors**2) + sd**2 * same(g)
    if "slope" in extras:
        mean, priors["b"] = f"{mean} + b[g] * x", "normal(0, 0.5)"
        covariance += 0.25 * same(g) * np.outer(x, x)
    if "crossed" in extras:
        mean, priors["v"] = f"{mean} + v[item]", "normal(0, 2 * s)"
        covariance += 4 * sd**2 * same(item)
    if "nested" in extras:
        priors |= {"u": "normal(w[school], s)", "w": "normal(0, 1)"}
        covariance += same(g // 3)
    y = np.linalg.cholesky(covariance) @ random.normal(size=len(g))
    data = {"g": g, "item": item, "school": g // 3, "x": x, "error": errors, "y": y}
    model = model_of(f"y ~ normal({mean}, error)", data, priors)
    with numerics():
        likelihood = without_effects(model)
        log_likelihood = likelihood({"s": np.array([[sd]])})[0]
    assert isinstance(likelihood, LinearMixedModel)
    assert log_likelihood == pytest.approx(log_gaussian(y, covariance), abs=1e-6)


# Each with the distribution of the data, given the predictor.
RESPONSES = {
    "poisson(exp({}))": lambda eta: stats.poisson(np.exp(eta)),
    "binomial(6, logistic({}))": lambda eta: stats.binom(6, special.expit(eta)),
    "bernoulli(logistic({}))": lambda eta: stats.bernoulli(special.expit(eta)),
    "exponential(exp({}))": lambda eta: stats.expon(0, np.exp(-eta)),
}


@settings(max_examples=15)
@given(GENERATORS, st.sampled_from(list(RESPONSES)), st.integers(5, 9), st.booleans())
def test_other_effects_are_integrated_group_by_group(random, response, count, is_centred):
    g = np.r_[:count, random.integers(count, size=12)]
    x, sd = random.uniform(-1, 1, len(g)), random.uniform(0.2, 1.5)
    y = RESPONSES[response](random.normal(0, sd, count)[g] + x).rvs(random_state=random)
    scores = midpoints(-7, 7, 600)
    by_group = (
        np.eye(count)[g].T @ log_mass_or_density(RESPONSES[response](sd * scores[:, None] + x), y).T
    )
    truth = special.logsumexp(by_group + special.log_softmax(-0.5 * scores**2), 1).sum()
    effect, prior = ("u[g]", "normal(0, s)") if is_centred else ("s * u[g]", "normal(0, 1)")
    priors = {"u": prior, "s": "halfnormal(2)"}
    model = model_of(f"y ~ {response.format(f'{effect} + x')}", {"g": g, "x": x, "y": y}, priors)
    with numerics():
        likelihood = without_effects(model)
    assert isinstance(likelihood, ByGroup)
    assert mean_estimate(likelihood, {"s": sd}, 1000, random) == pytest.approx(truth, abs=0.02)
