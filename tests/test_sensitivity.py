"""Prior sensitivity, against evidences worked out anew under each changed prior."""

import numpy as np
import pytest
from scipy import optimize, stats

import occamflow
from occamflow.checks import refits
from occamflow.checks.widths import WIDTHS, PosteriorRange, at_width
from occamflow.model.distribution import Distribution
from occamflow.model.parser import parse
from occamflow.model.program import Data
from occamflow.model.settling import settle
from tests.helpers import log_gaussian, log_mean, midpoints, projector, study

X = np.linspace(0, 1, 20)
NOISE = np.random.default_rng(0).standard_normal(20)


def sensitivity(source):
    return occamflow.check(source)["sensitivity"].dataset


def assert_matches(curve, truth, widths):
    """Each of these widths is confirmed, and right."""
    for point in (curve.sel(width=width) for width in widths):
        assert point.is_confirmed
        miss = abs(point.log_evidence.item() - truth(point))
        assert miss < min(0.03 + 4 * point.log_evidence_error.item(), 0.25), point


def recomputed(likelihood, data, priors, name, **settings):
    def truth(point):
        changed = priors | {name: point.changed_prior.item()}
        return occamflow.compare(study(likelihood, data, changed, **settings)).log_evidence.item()

    return truth


@pytest.mark.parametrize(
    "prior",
    [
        "normal(0, 1)",
        "cauchy(0, 1)",
        "student_t(3, 0, 1)",
        "halfnormal(1)",
        "exponential(1)",
        "gamma(3, 5)",
        "lognormal(-1, 1)",
        "uniform(0, 2)",
        "uniform(-1, 2)",
        "loguniform(0.1, 10)",
        "beta(3, 3)",
    ],
)
def test_every_prior_agrees_with_a_refit(prior):
    arguments = "y ~ cauchy(a, 1)", {"y": 0.5 + NOISE}, {"a": prior}
    curve = sensitivity(study(*arguments)).sel(prior="a", model="m")
    widest = 10 if prior.startswith("log") else 1000
    assert_matches(curve, recomputed(*arguments, "a"), [0.5, 2, widest])


@pytest.mark.parametrize("prior", ["normal(3, 2)", "gamma(4, 2)", "gamma(0.5, 2)", "uniform(5, 7)"])
@pytest.mark.parametrize("width", [0.1, 10])
def test_width_means_spread(prior, width):
    def sd(law):
        first, second = (argument.value for argument in law.arguments)
        forms = {"normal": second, "gamma": first**0.5 / second, "uniform": second - first}
        return forms[law.family.name]

    law = Distribution.from_call(settle(parse(prior), Data()))
    assert sd(at_width(law, width, PosteriorRange(6, 6, 6))) == pytest.approx(
        width * sd(law), rel=1e-3
    )


def test_the_flip_of_mr_a_and_mr_b():
    def log_bayes_factor(sd):
        return stats.norm.logpdf(3, 0, np.hypot(1, sd)) - stats.norm.logpdf(3)

    models = {
        "A": {"likelihood": "y ~ normal(0, 1)", "probability": 2},
        "B": {"likelihood": "y ~ normal(m, 1)", "priors": {"m": "normal(0, 4)"}},
    }
    found = sensitivity({"data": {"values": {"y": [3]}}, "models": models}).sel(prior="m")
    known = found.log_bayes_factor.sel(model="A", width=slice(0.1, None))
    assert known.values == pytest.approx(log_bayes_factor(4 * known.width.values), abs=0.05)
    for direction, bracket in (("narrower", (0.01, 1)), ("wider", (1, 100))):
        width = optimize.brentq(lambda w: log_bayes_factor(4 * w) - np.log(2), *bracket)
        flip = found.sel(direction=direction)
        assert flip.flip_width.item() == pytest.approx(width, rel=0.05)
        assert (flip.flip_model, flip.flip_status) == ("A", "confirmed")


def test_the_lead_can_pass_to_a_model_far_down_the_ranking():
    shifted = {"likelihood": "y ~ normal(m, 1 + k / 100)", "each": {"k": "1..5"}}
    other = {"likelihood": "y ~ normal(q, 1)", "priors": {"q": "normal(0, 1000)"}}
    models = {"shifted": shifted | {"priors": {"m": "normal(0, 4)"}}, "other": other}
    found = sensitivity({"data": {"values": {"y": [3]}}, "models": models})
    assert found.flip_model.sel(prior="m", direction="wider") == "other"


def test_a_flip_past_the_widest_prior_is_extrapolated():
    models = {
        "A": {"likelihood": "y ~ normal(0, 1)"},
        "B": {"likelihood": "y ~ normal(m, 1)", "priors": {"m": "normal(0, 10)"}},
    }
    flip = sensitivity({"data": {"values": {"y": [5]}}, "models": models}).sel(direction="wider")
    assert flip.flip_status.item() == "extrapolated"
    assert flip.flip_width.item() == pytest.approx(np.exp(12.5) / 10, rel=0.05)


def hidden_mode():
    """The prior holds a poor peak of the likelihood, well inside it, and leaves out a good one."""
    x = np.linspace(0, 10, 60)
    y = np.exp(-((x - 1) ** 2) * 8) + 2 * np.exp(-((x - 7) ** 2) * 8)
    return "y ~ normal(exp(-8 * (x - c)**2), 0.2)", {"x": x, "y": y}, {"c": "uniform(0, 2)"}


def test_a_wider_prior_uncovers_a_mode():
    curve = sensitivity(study(*hidden_mode())).sel(prior="c", model="m")
    assert curve.log_evidence.sel(width=5) > curve.log_evidence.sel(width=1) + 20
    assert_matches(curve, recomputed(*hidden_mode(), "c"), [0.5, 2, 5, 100])


def test_without_a_refit_a_wider_prior_is_only_bounded(monkeypatch):
    monkeypatch.setattr(refits, "_budget", lambda *_: 0)
    curve = sensitivity(study(*hidden_mode())).sel(prior="c", model="m")
    assert curve.is_confirmed.sel(width=0.5)
    assert not curve.is_confirmed.sel(width=slice(2, None)).any()
    point = curve.sel(width=5)
    assert point.log_evidence < recomputed(*hidden_mode(), "c")(point)


def test_a_wider_prior_frees_a_posterior_from_its_edge():
    arguments = "k ~ poisson(r)", {"k": [9, 12, 10]}, {"r": "uniform(0, 3)"}
    curve = sensitivity(study(*arguments)).sel(prior="r", model="m")

    def truth(point):
        high = 3 * point.width.item()
        rates = midpoints(0, min(high, 40), 4000)
        return log_mean(stats.poisson.logpmf([[9], [12], [10]], rates).sum(0)) + np.log(
            min(high, 40) / high
        )

    assert_matches(curve, truth, [2, 5, 50, 1000])


def test_a_prior_is_not_widened_past_what_the_model_allows():
    found = sensitivity(study("k ~ binomial(20, p)", {"k": [3]}, {"p": "uniform(0, 0.2)"}))
    assert WIDTHS[np.isfinite(found.log_evidence.values[0, 0])].max() == 5


def test_priors_that_depend_on_parameters():
    priors = {"m": "uniform(-k, k)", "k": "lognormal(0, 0.5)"}
    arguments = "y ~ normal(m, 1)", {"y": [1.2, 0.4]}, priors
    found = sensitivity(study(*arguments)).sel(model="m")
    for name in priors:
        assert_matches(found.sel(prior=name), recomputed(*arguments, name), [0.5, 5])


def test_the_default_priors():
    y = 3 + X + 0.2 * NOISE
    found = sensitivity(study("y ~ normal(polynomial(x, 3))", {"x": X, "y": y})).sel(model="m")
    assert found.is_default.all()
    spanned = projector(np.vander(X, 3)) - 1 / 20
    inside = y @ spanned @ y
    outside = 20 * y.var() - inside
    default_noise = 1e-15 * y.max(), 100 * y.std()

    def evidence(level=1.0, g=1.0, noise=default_noise):
        """Summed over a grid, from the three eigenvalues of the data's covariance."""
        ends = np.log(np.clip(noise, 0.02, 2))
        variance = np.exp(2 * midpoints(*ends, 400))[:, None]
        gains = np.exp(log_g := midpoints(-8, 30, 400))
        logs = -0.5 * (
            np.log(2 * np.pi * (variance + 20 * (10 * level * y.std()) ** 2))
            + 19 * np.log(2 * np.pi * variance)
            + 2 * np.log1p(gains)
            + (outside + inside / (1 + gains)) / variance
        )
        logs += stats.invgamma.logpdf(gains, 0.5, scale=10 * g**2) + log_g
        return log_mean(logs) + np.log(38 * np.ptp(ends) / np.ptp(np.log(noise)))

    def of_noise(point):
        return evidence(noise=[part.value for part in parse(point.changed_prior.item()).arguments])

    level, gain = (found.sel(prior=name) for name in ("mean level", "coefficients (g)"))
    assert_matches(level, lambda point: evidence(level=point.width.item()), [0.01, 0.1, 1000])
    assert_matches(gain, lambda point: evidence(g=point.width.item()), [0.1, 2, 10, 100])
    assert_matches(found.sel(prior="sigma"), of_noise, [0.01, 0.1, 10])


def test_gulls_range():
    y, errors = 1 + X + 0.2 * NOISE, 0.1 + 0.2 * X
    source = study("y ~ normal(polynomial(x, 3, range=2), e)", {"x": X, "y": y, "e": errors})
    curve = sensitivity(source).sel(prior="coefficients (range)", model="m")

    def truth(point):
        signal = 20 / 3 * (2 * point.width.item()) ** 2 * projector(np.vander(X, 3))
        return log_gaussian(y, np.diag(errors**2) + signal)

    assert_matches(curve, truth, [0.5, 2, 100, 1000])


def test_a_shared_prior_moves_in_every_model_and_others_do_not():
    models = {
        "p": {"likelihood": "y ~ normal(a + b * x, 1)", "priors": {"b": "normal(0, 1)"}},
        "q": {"likelihood": "y ~ normal(a + b * x**2, 1)", "priors": {"b": "normal(0, 2)"}},
    }
    data = {"values": {"x": X, "y": NOISE}}
    found = sensitivity({"data": data, "priors": {"a": "normal(0, 1)"}, "models": models})
    change = found.log_evidence.sel(width=1000) - found.log_evidence.sel(width=1)
    assert (change.sel(prior="a") < -5).all()
    assert change.sel(prior="b of p", model="p") < -5
    assert change.sel(prior="b of p", model="q") == 0


def test_exchangeable_terms_move_together():
    priors = {"a": "uniform(0, 4)", "b": "uniform(0, 4)"}
    data = {"x": 3 * X, "y": np.exp(-0.9 * X) + np.exp(-9 * X) + 0.05 * NOISE}
    likelihood = "y ~ normal(exp(-a * x) + exp(-b * x), 0.05)"
    found = sensitivity(study(likelihood, data, priors))
    assert found.prior.values.tolist() == ["a, b"]

    def truth(point):
        both = dict.fromkeys(priors, point.changed_prior.item())
        return occamflow.compare(study(likelihood, data, both)).log_evidence.item()

    assert_matches(found.isel(prior=0, model=0), truth, [2, 10])


def test_a_discrete_prior():
    arguments = "k ~ binomial(n, 0.5)", {"k": [6, 9]}, {"n": "discrete_uniform(1, 20)"}
    curve = sensitivity(study(*arguments)).sel(prior="n", model="m")
    assert_matches(curve, recomputed(*arguments, "n"), [0.5, 2, 100])


def test_no_data_and_no_parameters():
    empty = study("y ~ normal(a, 1)", {"y": []}, {"a": "uniform(0, 1)"})
    assert np.nanmax(np.abs(sensitivity(empty).log_evidence)) < 0.15
    assert sensitivity(study("y ~ normal(0, 1)", {"y": [1]})).sizes["prior"] == 0


@pytest.mark.slow
def test_a_count_of_peaks_agrees_with_refits():
    x = np.linspace(0, 100, 80)
    counts = np.random.default_rng(1).poisson(20 + 40 * np.exp(-0.5 * ((x - 30) / 3) ** 2))
    priors = {"b": "uniform(0, 50)", "h": "uniform(0, 80)", "c": "uniform(0, 100)"}
    likelihood = "n ~ poisson(b + repeat(K, h * exp(-0.5 * ((x - c) / 3)**2)))"
    arguments = likelihood, {"x": x, "n": counts}, priors
    found = sensitivity(study(*arguments, each={"K": [1, 2]}))
    for name in priors:
        for count in (1, 2):
            truth = recomputed(*arguments, name, each={"K": [count]}, accuracy=0.02)
            assert_matches(found.sel(prior=name, model=f"m[K={count}]"), truth, [2, 10])
