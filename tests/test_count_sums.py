"""The quick forms of counts with effects, against SciPy's densities."""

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
