"""The quick forms of counts and lifetimes with effects, against SciPy's densities."""

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from occamflow.evidence.effects.choice import without_effects
from occamflow.evidence.effects.count_sums import PooledCounts, StackedCounts
from occamflow.evidence.effects.group_sums import GroupSums
from occamflow.evidence.effects.joint import JointMode

RANDOM = np.random.default_rng(0)
GROUP = RANDOM.permutation(np.arange(7).repeat([1, 2, 3, 9, 20, 55, 130]))
X, DOSE = RANDOM.uniform(0.2, 2, len(GROUP)), RANDOM.integers(3, size=len(GROUP))
N, YES = RANDOM.integers(9, size=len(GROUP)), RANDOM.integers(2, size=len(GROUP))
K = RANDOM.binomial(N, 0.6)
DATA = {"g": GROUP, "x": X, "dose": DOSE, "n": N, "k": K, "yes": YES}

LAWS = {
    "yes ~ bernoulli(logistic({}))": lambda eta, a: special.log_expit((2 * YES - 1) * eta),
    "k ~ binomial(n, logistic({}))": lambda eta, a: (
        np.log(special.comb(N, K)) + K * special.log_expit(eta) + (N - K) * special.log_expit(-eta)
    ),
    "k ~ poisson(exp({}))": lambda eta, a: stats.poisson.logpmf(K, np.exp(eta)),
    "k ~ negative_binomial(exp({}), exp(a))": lambda eta, a: stats.nbinom.logpmf(
        K, np.exp(a), special.expit(a - eta)
    ),
}
PREDICTORS = {
    "a + u[g]": lambda a, u: a + u,
    "u[g] - a * dose": lambda a, u: u - a * DOSE,
    "a - (1 + u[g]) * x / 2": lambda a, u: a - (1 + u) * X / 2,
    "u[g] + x**a + log(x)": lambda a, u: u + X**a + np.log(X),
    "tanh(a + u[g] * x)": lambda a, u: np.tanh(a + u * X),
}


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def model_of(likelihood, data=DATA, **priors):
    priors = {"a": "normal(0, 1)", "u": "normal(0, 1)"} | priors
    study = {"priors": priors, "models": {"m": {"likelihood": likelihood}}}
    return occamflow.load(study, data).model("m")


@pytest.mark.parametrize("predictor", PREDICTORS)
@pytest.mark.parametrize("law", LAWS)
def test_groups_of_any_sizes_have_the_sums_of_their_rows(law, predictor):
    model = model_of(law.format(predictor))
    groups, values = without_effects(model).groups, model.prior.draw(5, np.random.default_rng(1))
    is_pooled = "poisson" in law and predictor.startswith(("a + u", "u[g]"))
    assert type(groups.terms[0]) is (
        GroupSums if "negative" in law else PooledCounts if is_pooled else StackedCounts
    )
    rows = LAWS[law](PREDICTORS[predictor](values["a"], values["u"][:, GROUP]), values["a"])
    assert groups.log_likelihoods(values) == pytest.approx(rows @ np.eye(7)[GROUP], abs=1e-8)


TIME, IS_CUT = RANDOM.gamma(2, 1, len(GROUP)), RANDOM.integers(2, size=len(GROUP))
LIFETIMES = DATA | {"t": TIME, "cut": IS_CUT}


def cut(law, tail="logsf"):
    return np.where(IS_CUT, getattr(law, tail)(TIME), law.logpdf(TIME))


# Each with whether it can be pooled, and its rows' ln L given the predictor and the shape s.
RATES = {
    "k ~ poisson(x * exp({}) * s)": (
        True,
        lambda eta, s: stats.poisson.logpmf(K, X * np.exp(eta) * s),
    ),
    "k ~ poisson((-x) * (-s) / exp({}))": (
        True,
        lambda eta, s: stats.poisson.logpmf(K, X * s / np.exp(eta)),
    ),
    "t ~ exponential(s * exp({}))": (
        True,
        lambda eta, s: stats.expon.logpdf(TIME, scale=np.exp(-eta) / s),
    ),
    "t ~ censored(exponential(exp({}) / s), right=cut)": (
        True,
        lambda eta, s: cut(stats.expon(scale=s * np.exp(-eta))),
    ),
    "t ~ gamma(s, s / exp({}))": (
        True,
        lambda eta, s: stats.gamma.logpdf(TIME, s, scale=np.exp(eta) / s),
    ),
    "log1p(t) ~ gamma(s, exp({}))": (
        True,
        lambda eta, s: stats.gamma.logpdf(np.log1p(TIME), s, scale=np.exp(-eta)) - np.log1p(TIME),
    ),
    "t ~ censored(weibull(s, 2 * exp({})), right=cut)": (
        True,
        lambda eta, s: cut(stats.weibull_min(s, scale=2 * np.exp(eta))),
    ),
    "t ~ censored(weibull(s, exp({})), left=cut)": (
        False,
        lambda eta, s: cut(stats.weibull_min(s, scale=np.exp(eta)), "logcdf"),
    ),
    "t ~ censored(gamma(s, exp({})), right=cut)": (
        False,
        lambda eta, s: cut(stats.gamma(s, scale=np.exp(-eta))),
    ),
    "t ~ gamma(s * x, exp({}))": (
        False,
        lambda eta, s: stats.gamma.logpdf(TIME, s * X, scale=np.exp(-eta)),
    ),
}


@pytest.mark.parametrize("predictor", [*PREDICTORS][:3])
@pytest.mark.parametrize("law", RATES)
def test_rates_and_lifetimes_have_the_sums_of_their_rows(law, predictor):
    model = model_of(law.format(predictor), LIFETIMES, s="uniform(0.5, 2)")
    groups, values = without_effects(model).groups, model.prior.draw(5, np.random.default_rng(1))
    can_pool, log_density = RATES[law]
    is_pooled = isinstance(groups.terms[0], PooledCounts)
    assert is_pooled == (can_pool and predictor.startswith(("a + u", "u[g]")))
    rows = log_density(PREDICTORS[predictor](values["a"], values["u"][:, GROUP]), values["s"])
    # A transform's Jacobian is a constant, which any one of the groups may carry.
    misses = groups.log_likelihoods(values) - rows @ np.eye(7)[GROUP]
    assert np.ptp(misses, axis=0) == pytest.approx(0, abs=1e-8)
    assert misses.sum(1) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("family", ["gamma", "weibull"])
def test_a_shape_below_zero_is_impossible(family):
    model = model_of(f"t ~ {family}(s, exp(a + u[g]))", LIFETIMES, s="uniform(0.5, 2)")
    values = {"a": np.zeros((1, 1)), "u": np.zeros((1, 7)), "s": np.array([[-1.5]])}
    assert (without_effects(model).groups.log_likelihoods(values) == -np.inf).all()


@pytest.mark.parametrize("law", RATES)
def test_crossed_effects_on_rates_and_lifetimes_have_the_right_gradient(law):
    priors = {"v": "normal(0, 1)", "s": "uniform(0.5, 2)"}
    model = model_of(law.format("a + u[g] + v[dose] * x"), LIFETIMES, **priors)
    values = {"a": np.array([[0.3]]), "s": np.array([[1.4]])}
    scores, steps = np.linspace(-0.5, 0.5, 10)[None], 1e-5 * np.eye(10)
    start = {"u": scores[:, :7], "v": scores[:, 7:]}
    fit = JointMode(model, model.observations, ["u", "v"]).fit(values, start, np.inf)

    def log_likelihood(scores):
        return RATES[law][1](0.3 + scores[:, GROUP] + scores[:, 7 + DOSE] * X, 1.4).sum(1)

    assert fit.log_likelihood == pytest.approx(log_likelihood(scores), abs=1e-8)
    slopes = (log_likelihood(scores + steps) - log_likelihood(scores - steps)) / 2e-5
    assert np.hstack([fit.gradient["u"], fit.gradient["v"]])[0] == pytest.approx(slopes, abs=2e-3)


@pytest.mark.parametrize("law", [*LAWS][:3])
def test_predictors_far_from_zero_do_not_overflow(law):
    values = {"a": np.array([[-100.0], [100.0]]), "u": np.zeros((2, 7))}
    found = without_effects(model_of(law.format("u[g] + a * x"))).groups.log_likelihoods(values)
    assert found == pytest.approx(LAWS[law](values["a"] * X, None) @ np.eye(7)[GROUP], rel=1e-9)


def test_counts_too_large_for_the_quick_form_keep_their_digits():
    data = {"g": np.arange(7), "k": np.full(7, 1e15)}
    groups = without_effects(model_of("k ~ poisson(exp(a + u[g]))", data)).groups
    found = groups.log_likelihoods({"a": np.log([[1e15]]), "u": np.zeros((1, 7))})
    assert found == pytest.approx(-0.5 * np.log(2 * np.pi * 1e15), abs=0.2)


@pytest.mark.parametrize("law", LAWS)
def test_a_joint_fit_finds_the_mode_of_crossed_effects(law):
    model = model_of(law.format("a + u[g] + 2 * v[dose] * x"), v="normal(0, 1)")
    joint, a = JointMode(model, model.observations, ["u", "v"]), np.array([[0.3]])
    fit = joint.fit({"a": a}, {"u": np.zeros((1, 7)), "v": np.zeros((1, 3))}, 1e-10)

    def log_likelihood(scores):
        return LAWS[law](a + scores[:, GROUP] + 2 * scores[:, 7 + DOSE] * X, a).sum(1)

    mode, steps = np.hstack([fit.scores["u"], fit.scores["v"]]), 1e-5 * np.eye(10)
    assert fit.log_likelihood == pytest.approx(log_likelihood(mode), abs=1e-8)
    slopes = (log_likelihood(mode + steps) - log_likelihood(mode - steps)) / 2e-5
    assert slopes == pytest.approx(mode[0], abs=1e-3)  # where the prior pulls back as hard
