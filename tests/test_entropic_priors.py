"""Entropic weights of models with parameters, against answers worked out without occamflow."""

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import occamflow
from occamflow import solve
from tests.helpers import log_gaussian, log_mean, midpoints, only, projector, study

X = np.linspace(-1, 1, 12)
ERRORS = 0.2 + 0.1 * np.arange(12) % 0.35
Y = 0.5 + X + 0.2 * np.sin(40 * X)
DATA = {"x": X, "y": Y, "e": ERRORS}
CORRELATED = 0.3 * np.exp(-np.abs(X[:, None] - X)) + 0.05 * np.eye(12)
LINE = {"a": "normal(1, 2)", "b": "normal(0, 3)"}
LINE_SPREAD = 4 + 9 * np.outer(X, X)
CUBIC_SPREAD = 12 * 2**2 / 4 * projector(np.vander(X, 4))

# Each with its priors, and the mean, the prior covariance of the curve and that of the noise.
LINEAR = {
    "normal(a + b * x, 0.3)": (LINE, 1 + 0 * X, LINE_SPREAD, 0.09 * np.eye(12)),
    "multinormal(a + b * x, 2 * C)": (LINE, 1 + 0 * X, LINE_SPREAD, 2 * CORRELATED),
    "normal(x + polynomial(x, 4, range=2), e)": ({}, X, CUBIC_SPREAD, np.diag(ERRORS**2)),
}
GAUSSIAN = {
    "normal(0.5, 4)": (0.5 + 0 * X, 16 * np.eye(12)),
    "y ~ normal(x, 10 * e)": (X, np.diag(100 * ERRORS**2)),
    "multinormal(1, 30 * C)": (1 + 0 * X, 30 * CORRELATED),
}


@pytest.fixture
def matrices(tmp_path):
    np.savetxt(tmp_path / "C.txt", CORRELATED)
    return {"C": str(tmp_path / "C.txt")}


def minus_divergence(mean, covariance, other_mean, other):
    cross = (
        log_gaussian(mean - other_mean, other) - np.trace(np.linalg.solve(other, covariance)) / 2
    )
    return cross + np.linalg.slogdet(2 * np.pi * np.e * covariance)[1] / 2


def assert_weight(row, truth, slack=0.005):
    assert row.log_entropic_weight_error <= 0.05
    assert abs(row.log_entropic_weight - truth) <= 4 * row.log_entropic_weight_error + slack
    assert "entropic" not in row.warnings.item()


@pytest.mark.parametrize("reference", GAUSSIAN)
@pytest.mark.parametrize("likelihood", LINEAR)
def test_linear_gaussian_models_have_closed_forms_at_both_levels(likelihood, reference, matrices):
    priors, mean, spread, noise = LINEAR[likelihood]
    centre, covariance = GAUSSIAN[reference]
    row = only(f"y ~ {likelihood}", DATA, priors, matrices=matrices, reference=reference)
    truth = minus_divergence(mean, spread + noise, centre, covariance)
    assert (row.log_entropic_weight, row.log_entropic_weight_error) == (pytest.approx(truth), 0)

    settings = {"distribution": reference, "level": "parameter"}
    tilted = only(f"y ~ {likelihood}", DATA, priors, matrices=matrices, reference=settings)
    constant = minus_divergence(centre, noise, centre, covariance) - log_gaussian(0 * X, covariance)
    weight = constant + log_gaussian(centre - mean, covariance + spread)
    both = np.block([[covariance + spread, spread], [spread, noise + spread]])
    joint = constant + log_gaussian(np.concatenate([centre - mean, Y - mean]), both)
    assert tilted.log_entropic_weight == pytest.approx(weight, abs=1e-8)
    assert tilted.log_tilted_evidence == pytest.approx(joint - weight, abs=1e-8)
    assert tilted.log_evidence == row.log_evidence


@pytest.mark.parametrize("likelihood", LINEAR)
def test_simulation_agrees_with_the_closed_form(likelihood, matrices):
    priors, mean, spread, noise = LINEAR[likelihood]
    settings = {"distribution": "normal(0.5, 4)", "method": "simulation"}
    row = only(f"y ~ {likelihood}", DATA, priors, matrices=matrices, reference=settings)
    assert row.log_entropic_weight_error > 0.001
    assert_weight(row, minus_divergence(mean, spread + noise, *GAUSSIAN["normal(0.5, 4)"]))


# A line in disguise, whose parameters no rule can see to be linear.
DISGUISED = "y ~ normal(log(a) + arcsinh(sinh(b)) * x, 0.3)"
DISGUISED_PRIORS = {"a": "lognormal(1, 2)", "b": "normal(0, 3)"}
DISGUISED_ENTROPY = np.linalg.slogdet(2 * np.pi * np.e * (LINE_SPREAD + 0.09 * np.eye(12)))[1] / 2


def test_a_nonlinear_model_reaches_the_default_accuracy():
    assert_weight(only(DISGUISED, DATA, DISGUISED_PRIORS, reference="flat"), DISGUISED_ENTROPY)


@pytest.mark.slow
def test_the_reported_error_matches_the_scatter():
    rows = [
        only(DISGUISED, DATA, DISGUISED_PRIORS, reference="flat", seed=seed) for seed in range(24)
    ]
    pulls = [
        (row.log_entropic_weight - DISGUISED_ENTROPY) / row.log_entropic_weight_error
        for row in rows
    ]
    assert np.sqrt(np.mean(np.square(pulls))) < 1.3


def test_a_huge_divergence_keeps_its_last_digits():
    priors = {"a": "uniform(0, 3000)", "b": "loguniform(1, 1000)"}
    flat, normal = (
        only("y ~ normal(a + b * x, 1)", DATA, priors, reference=own)
        for own in ("flat", "normal(0, 2)")
    )
    squares = 12 * (1 + 3000**2 / 3) + X @ X * (1000**2 - 1) / (2 * np.log(1000))
    assert_weight(normal, flat.log_entropic_weight - 6 * np.log(8 * np.pi) - squares / 8, slack=0)


def test_mirror_modes_count_once():
    """Only the size of c shows in the data, so its sign must add no information."""
    data = {"x": X, "y": Y}
    priors = {"c": "uniform(-3, 3)"}
    mirrored = only("y ~ normal(abs(c) + 0 * x, 0.1)", data, priors, reference="flat")
    grid, sd = midpoints(-1, 4, 5000), 0.1 / np.sqrt(12)
    of_mean = (
        special.entr((special.ndtr(grid / sd) - special.ndtr((grid - 3) / sd)) / 3).sum() / 1000
    )
    assert_weight(mirrored, of_mean + np.log(12) / 2 + 11 * stats.norm(0, 0.1).entropy())


def test_a_basis_with_unknown_noise_and_range(random):
    priors = {"sigma": "loguniform(0.05, 2)", "R": "loguniform(0.5, 5)"}
    row = only("y ~ normal(polynomial(x, 3, range=R))", DATA, priors, reference="normal(0, 4)")

    # The predictive density depends only on the sums of squares inside and outside the basis.
    def variances(log_sigma, log_range):
        return np.exp(2 * log_sigma) + 4 * np.exp(2 * log_range), np.exp(2 * log_sigma)

    ends = np.log([[0.05, 2], [0.5, 5]])
    inside, outside = variances(
        *(part.ravel() for part in np.meshgrid(*(midpoints(*own, 30) for own in ends)))
    )
    drawn = variances(
        *(
            np.interp(u, [0, 1], own)
            for u, own in zip(stats.qmc.Sobol(2, rng=1).random(2**13).T, ends, strict=True)
        )
    )
    squares = [
        variance * random.chisquare(size, (2**13,))
        for variance, size in zip(drawn, (3, 9), strict=True)
    ]
    logs = -0.5 * (squares[0][:, None] / inside + squares[1][:, None] / outside)
    logs -= 1.5 * np.log(2 * np.pi * inside) + 4.5 * np.log(2 * np.pi * outside)
    cross = 6 * np.log(32 * np.pi) + (3 * inside + 9 * outside).mean() / 32
    assert_weight(row, -log_mean(logs, 1).mean() - cross, slack=0.06)


def test_a_coin_by_sum_and_by_simulation():
    def truth(rows):
        heads = np.arange(rows + 1)
        logs = special.betaln(heads + 2, rows - heads + 3) - special.betaln(2, 3)
        return -stats.betabinom.pmf(heads, rows, 2, 3) @ logs - rows * np.log(2)

    for rows, is_summed in ((6, True), (60, False)):
        row = only(
            "y ~ bernoulli(p)", {"y": [1] * rows}, {"p": "beta(2, 3)"}, reference="bernoulli(0.5)"
        )
        assert (row.log_entropic_weight_error < 0.002) == is_summed
        assert_weight(row, truth(rows))


def test_a_discrete_parameter():
    """Change points that the data always tell apart add the logarithm of their number."""
    row = only(
        "y ~ normal(5 * (x > k / 5.5 - 1.05), 0.1)",
        DATA,
        {"k": "discrete_uniform(1, 8)"},
        reference="flat",
    )
    assert_weight(row, 12 * stats.norm(0, 0.1).entropy() + np.log(8))


def test_all_the_rigged_lotteries_together_are_a_fair_one():
    row = only(
        "y ~ discrete_uniform(k, k)",
        {"y": [7]},
        {"k": "discrete_uniform(1, 1000)"},
        reference="discrete_uniform(1, 1000)",
    )
    assert row.log_entropic_weight == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("likelihood", "peer", "reference", "other"),
    [
        ("normal(a**2, s)", lambda a, s: stats.norm(a**2, s), "normal(1, 2)", stats.norm(1, 2)),
        ("normal(3 * a, s)", lambda a, s: stats.norm(3 * a, s), "cauchy(1, 2)", stats.cauchy(1, 2)),
        ("student_t(6, a, s)", lambda a, s: stats.t(6, a, s), "normal(1, 2)", stats.norm(1, 2)),
    ],
)
def test_both_levels_against_a_grid(likelihood, peer, reference, other):
    priors = {"a": "uniform(0, 2)", "s": "uniform(0.2, 1)"}
    a, s = (part.reshape(-1, 1) for part in np.meshgrid(midpoints(0, 2, 50), midpoints(0.2, 1, 40)))
    grid = midpoints(-30, 30, 1200)
    densities, step = peer(a, s).pdf(grid), 0.05
    predictive = densities.mean(0)
    row = only(f"y ~ {likelihood}", {"y": [1.3]}, priors, reference=reference)
    assert_weight(row, step * (special.entr(predictive) + predictive * other.logpdf(grid)).sum())

    y = np.array([1.3, 0.4, 2.0])
    tilt = 3 * step * (special.entr(densities) + densities * other.logpdf(grid)).sum(1)
    row = only(
        f"y ~ {likelihood}",
        {"y": y},
        priors,
        reference={"distribution": reference, "level": "parameter"},
    )
    assert_weight(row, log_mean(tilt))
    tilted = log_mean(tilt + peer(a, s).logpdf(y).sum(1)) - log_mean(tilt)
    assert row.log_tilted_evidence == pytest.approx(tilted, abs=0.005)


def test_the_tilted_posterior_of_a_sampled_model():
    priors = {"a": "uniform(0, 3)", "b": "uniform(-2, 2)", "sigma": "loguniform(0.05, 3)"}
    settings = {"distribution": "normal(0, 1.5)", "level": "parameter"}
    loaded = occamflow.load(study("y ~ normal(a * exp(b * x))", DATA, priors, reference=settings))
    tree = solve.weight_fit(loaded, "m")

    a, b = midpoints(0, 3, 120)[:, None, None], midpoints(-2, 2, 120)[:, None]
    sigma = np.exp(midpoints(np.log(0.05), np.log(3), 120))
    curves = (a * np.exp(b * X))[..., None, :]
    likelihood = -((curves - Y) ** 2).sum(-1) / (2 * sigma**2) - 12 * np.log(
        np.sqrt(2 * np.pi) * sigma
    )
    for width in (0.3, 1, 3):
        sd = 1.5 * width
        tilt = 12 * (np.log(sigma / sd) + 0.5) - ((curves**2).sum(-1) + 12 * sigma**2) / (2 * sd**2)
        own, tolerance = tree.to_dataset().sel(width=width), 0.03 if width == 1 else 0.3
        assert own.log_entropic_weight == pytest.approx(log_mean(tilt), abs=tolerance)
        assert own.log_tilted_evidence == pytest.approx(
            log_mean(tilt + likelihood) - log_mean(tilt), abs=tolerance
        )
        if width == 1:
            shares = special.softmax(tilt + likelihood)
            for name, values in (("a", a), ("sigma", sigma)):
                assert tree.posterior[name].mean() == pytest.approx(
                    (shares * values).sum(), rel=0.03
                )


@pytest.mark.parametrize("reference", ["normal(0, 2)", "student_t(1e6, 0, 2)"])
def test_the_tilted_coefficients_of_a_basis(reference):
    settings = {"distribution": reference, "level": "parameter"}
    loaded = occamflow.load(
        study("y ~ normal(polynomial(x, 2, range=1), 1)", DATA, reference=settings)
    )
    best = np.polynomial.polynomial.polyfit(X, Y, 1)
    shrinkage = 1 / (1 + 1 / 4 + 2 / 12)
    assert solve.weight_fit(loaded, "m").powers["mean"].values == pytest.approx(
        shrinkage * best, abs=0.03
    )


def test_a_basis_that_moves_with_a_parameter():
    """With one function, the paper's prior is a normal prior on its scaled amplitude."""
    priors = {"w": "uniform(0.5, 3)"}
    written = "y ~ normal(h * where(x > 0, w, 1) / sqrt((w**2 + 1) / 2), 0.3)"
    for level in ("model", "parameter"):
        settings = {"distribution": "normal(0.5, 2)", "level": level}
        block = only(
            "y ~ normal(basis(where(x > 0, w, 1), range=2), 0.3)", DATA, priors, reference=settings
        )
        plain = only(written, DATA, priors | {"h": "normal(0, 2)"}, reference=settings)
        assert_weight(
            block, plain.log_entropic_weight, slack=4 * plain.log_entropic_weight_error + 0.005
        )


def test_flat_at_parameter_level_tilts_only_where_the_entropy_varies():
    settings = {"distribution": "flat", "level": "parameter"}
    row = only("y ~ normal(a + b * x, 0.3)", DATA, LINE, reference=settings)
    assert row.log_entropic_weight == pytest.approx(12 * stats.norm(0, 0.3).entropy())
    assert row.log_tilted_evidence == row.log_evidence

    row = only("y ~ poisson(rate)", {"y": [3, 5]}, {"rate": "uniform(0, 9)"}, reference=settings)
    logs = stats.poisson.logpmf(np.arange(60), midpoints(0, 9, 2000)[:, None])
    assert_weight(row, log_mean(-2 * (np.exp(logs) * logs).sum(1)))


def test_a_tilt_that_outgrows_the_prior_is_refused():
    settings = {"distribution": "flat", "level": "parameter"}
    with pytest.raises(occamflow.StudyError, match=r"reference: .*drags a"):
        only("y ~ poisson(abs(a))", {"y": [3, 5, 4]}, {"a": "cauchy(0, 1)"}, reference=settings)


def test_the_mixture_of_a_studys_models():
    lottery = {
        "data": {"values": {"y": [7]}},
        "models": {
            "fair": {"likelihood": "y ~ discrete_uniform(1, 100)", "probability": 3},
            "rigged": {"likelihood": "y ~ discrete_uniform(7, 7)"},
        },
        "reference": "mixture",
    }
    fair, rigged = np.full(100, 0.01), np.eye(100)[6]
    truth = [-stats.entropy(own, 0.75 * fair + 0.25 * rigged) for own in (fair, rigged)]
    assert occamflow.compare(lottery).log_entropic_weight.values == pytest.approx(truth)

    models = {
        "sharp": {"likelihood": "y ~ normal(0, 1)"},
        "broad": {"likelihood": "y ~ normal(a, 1)", "priors": {"a": "uniform(-2, 8)"}},
    }
    table = occamflow.compare(
        {"data": {"values": {"y": [1]}}, "models": models, "reference": "mixture"}
    )
    grid = midpoints(-10, 16, 2600)
    sharp, broad = stats.norm.pdf(grid), (special.ndtr(grid + 2) - special.ndtr(grid - 8)) / 10
    for name, own in (("sharp", sharp), ("broad", broad)):
        assert_weight(table.sel(model=name), -stats.entropy(own, sharp + broad))


def test_the_ordinary_verdict_does_not_depend_on_the_reference():
    data = DATA | {"gappy": np.where(X > 2, np.nan, 3.0)}
    plain = study("y ~ normal(polynomial(x, M, range=2), 0.3)", data, each={"M": "1..13"})
    ordinary = occamflow.compare(plain)
    table = occamflow.compare(plain | {"reference": "normal(0, gappy)"})
    xr.testing.assert_equal(table[list(ordinary)], ordinary)
    odds = table.prior_probability * np.exp(table.log_entropic_weight + table.log_evidence)
    assert table.entropic_probability.values == pytest.approx((odds / odds.sum()).values)
    assert table.attrs["reference"] == "y ~ normal(0, gappy)"
    xr.testing.assert_equal(occamflow.compare(plain | {"reference": "none"}), ordinary)


def test_no_rows_give_no_weight():
    settings = study(
        "y ~ normal(a, 1)", {"y": [1.0]}, {"a": "uniform(0, 1)"}, reference="normal(0, 1)"
    )
    settings["data"]["first"] = 0
    assert occamflow.compare(settings).log_entropic_weight == 0


NORMAL = "normal(0, 5)"
BY_PARAMETER = {"distribution": "flat", "level": "parameter"}


@pytest.mark.parametrize(
    ("likelihood", "priors", "reference", "words"),
    [
        ("normal(polynomial(x, 2))", {}, "flat", r"range=10 .*'sigma: loguniform\(0.001, 10\)'"),
        ("normal(polynomial(x, 2, range=max(y)), 1)", {}, "flat", "set from 'y'.*range=10"),
        ("normal(a, 1)", {"a": "normal(mean(y), 1)"}, "mixture", "set from 'y'.*'a: normal"),
        (
            "normal(0, s)",
            {"s": "uniform(0.1, 2)"},
            BY_PARAMETER,
            "noise scale depends on s.*level: model",
        ),
        ("uniform(-w, w)", {"w": "uniform(2, 3)"}, BY_PARAMETER, "noise scale depends on w"),
        ("normal(a, 1)", {"a": "cauchy(0, 1)"}, NORMAL, "prior of a.*too heavy"),
        ("normal(a, 1)", {"a": "student_t(2, 0, 1)"}, NORMAL, "prior of a"),
        ("normal(x / a, 1)", {"a": "uniform(0, 1)"}, NORMAL, "prior of a"),
        ("normal(x / a, 1)", {"a": "normal(1, 1)"}, NORMAL, "prior of a"),
        ("normal(0, s)", {"s": "lognormal(0, 9)"}, NORMAL, "prior of s"),
        ("student_t(df, 0, 1)", {"df": "uniform(1, 30)"}, NORMAL, "too heavy"),
        ("student_t(df, 0, 1)", {"df": "uniform(2, 30)"}, NORMAL, "prior of df"),
        ("uniform(a - 9, a + 9)", {"a": "normal(0, 1)"}, "uniform(-99, 99)", "rules out"),
        ("normal(0, 1)", {}, {"distribution": "uniform(-9, 9)", "level": "parameter"}, "rules out"),
        ("normal(0, 1)", {}, {"distribution": "mixture", "level": "parameter"}, "level: model"),
        ("normal(0, 1)", {}, "normal(mean(y), 1)", "cannot use that column"),
        ("normal(a, 1)", {"a": "normal(0, 1)"}, "normal(a, 1)", "no parameters"),
        ("normal(0, 1)", {}, "x ~ normal(0, 1)", "describes 'x'"),
        ("normal(0, 1)", {}, "normal(0, -1)", "sd > 0"),
        ("normal(0, 1)", {}, "normal(0)", r"normal\(mean, sd\)"),
        ("normal(0, 1)", {}, "falt", "Did you mean 'flat'"),
        ("normal(0, 1)", {}, "gaussian(0, 1)", "not a distribution"),
    ],
)
def test_meaningless_combinations_are_refused_with_the_cure(likelihood, priors, reference, words):
    with pytest.raises(occamflow.StudyError, match=f"reference: .*{words}"):
        only(f"y ~ {likelihood}", DATA, priors, reference=reference)


@pytest.mark.parametrize(
    ("prior", "variance"), [("student_t(3, 0, 1)", 3), ("lognormal(0, 1.5)", np.exp(4.5))]
)
def test_heavy_priors_with_a_finite_average_are_averaged(prior, variance):
    """Against flat, only the cross-entropy is missing, and the information is the same."""
    flat, normal = (
        only("y ~ normal(a, 1)", {"y": [1]}, {"a": prior}, reference=own)
        for own in ("flat", NORMAL)
    )
    cross = np.log(50 * np.pi) / 2 + (variance + 1) / 50
    assert flat.log_entropic_weight - normal.log_entropic_weight == pytest.approx(cross, abs=0.03)
