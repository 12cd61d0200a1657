"""Interpolated conditional draws, against each draw's exact quantile."""

import numpy as np
import pytest
from scipy import special, stats

import occamflow
from occamflow.evidence.conditional_parts import ConditionalParts
from occamflow.evidence.engine import numerics
from occamflow.inference.budget import Budget
from occamflow.inference.conditionals import conditional_draws
from tests.helpers import study


def bent_ridge(x, levels):
    return x**2 + 0.05 * np.exp(x / 2) * special.ndtri(levels)


def trading_modes(x, levels):
    share = special.expit(2 * x)
    is_low = levels < share
    within = np.where(is_low, levels / share, (levels - share) / (1 - share))
    return np.where(is_low, -50, 50) + special.ndtri(within)


def step(x, levels):
    return 10 * (x > 0.3) + special.ndtri(levels)


def curved_wall(x, levels):
    return levels * np.exp(x)


def drawn(quantile, given):
    """Return the draws, their levels, and the number of conditionals that they needed."""
    levels, counts = np.random.default_rng(0).random(len(given)), []

    def quantiles(index, wanted):
        counts.append(len(index))
        return quantile(given[index, None], wanted)

    return conditional_draws(quantiles, given, levels), levels, sum(counts)


def assert_near_their_levels(draws, quantile, given, levels):
    low, high = (quantile(given, special.ndtr(special.ndtri(levels) + by)) for by in (-0.05, 0.05))
    assert np.all((low <= draws) & (draws <= high))


@pytest.mark.parametrize("quantile", [bent_ridge, trading_modes, step, curved_wall])
def test_every_draw_is_near_its_exact_quantile_for_a_fraction_of_the_work(quantile):
    given = np.random.default_rng(1).standard_normal(4000)
    draws, levels, count = drawn(quantile, given)
    assert_near_their_levels(draws, quantile, given, levels)
    assert count < 1000


def test_no_draw_falls_in_the_valley_between_modes():
    draws, _, _ = drawn(trading_modes, np.random.default_rng(1).standard_normal(4000))
    assert np.abs(draws).min() > 44


def test_a_faint_mode_between_two_knots_keeps_its_own_conditional():
    def quantile(x, levels):
        return 20 * (np.abs(x) < 1) + special.ndtri(levels)

    given = np.concatenate([np.linspace(-6, -5, 515), [-0.1, 0, 0.1], np.linspace(5, 6, 502)])
    draws, levels, _ = drawn(quantile, given)
    assert_near_their_levels(draws, quantile, given, levels)


@pytest.mark.parametrize("given", [np.arange(3.0), np.zeros(200), np.arange(4.0).repeat(70)])
def test_few_or_repeated_values_are_exact(given):
    draws, levels, _ = drawn(bent_ridge, given)
    np.testing.assert_allclose(draws, bent_ridge(given, levels))


def test_parts_that_share_their_noise_are_drawn_given_that_noise(random):
    data = {"g": [0, 0, 1, 1], "y": [1.2, 0.8, 3.0, 3.4]}
    priors = {"a": "normal(1, 2)", "b": "normal(1, 2)", "s": "uniform(0.1, 2)"}
    formula = "y ~ normal(a**2 * (g == 0) + b**2 * (g == 1), s)"
    model = occamflow.load(study(formula, data, priors)).model("m")
    sds = random.uniform(0.1, 2, (2000, 1))
    with numerics():
        likelihood = ConditionalParts.of(model).problem(Budget(np.inf)).likelihood
        draws = likelihood.complete({"s": sds}, random).values["a"]

    grid = np.linspace(-4, 4, 2001)
    density = stats.norm.pdf(grid, 1, 2) * stats.norm.pdf(1.0, grid**2, sds / np.sqrt(2))
    levels = (density * (grid < draws)).sum(1) / density.sum(1)
    assert stats.kstest(levels, "uniform").pvalue > 1e-4
