"""The exact and the sampled sum over subsets, against sums that are written out."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from occamflow.evidence.numerics import numerics
from occamflow.evidence.subsets import enumeration
from occamflow.evidence.subsets.enumeration import by_enumeration, every_subset
from occamflow.evidence.subsets.least_squares import SubsetLeastSquares
from occamflow.evidence.subsets.sampler import by_sampling_subsets
from occamflow.evidence.subsets.space import SubsetSpace, likeness_of
from occamflow.evidence.subsets.table import EvidenceTable
from occamflow.evidence.subsets.whitening import Whitening
from occamflow.inference.budget import Budget


@pytest.fixture(autouse=True)
def _numerics():
    with numerics():
        yield


def regression(kind, rows, terms):
    random = np.random.default_rng([rows, terms])
    x = random.standard_normal((rows, terms))
    if kind == "clusters":
        x = x[:, np.arange(terms) % 4] + 0.1 * random.standard_normal((rows, terms))
    if kind == "duplicates":
        x[:, -1], x[:, -2], x[:, -3] = 3 * x[:, 0], x[:, 1] - x[:, 2], 0
    if kind == "only together":
        x[:, 1] = x[:, 0] + 0.03 * x[:, 1]
        return x, 30 * (x[:, 0] - x[:, 1]) + random.standard_normal(rows)
    noise = 1e-7 if kind == "precise" else 1
    return x, x[:, :3] @ [1, 0.5, 0.3] + noise * random.standard_normal(rows)


def spans_of(x, y, widths=None):
    both = np.column_stack([x, y])
    triangle = np.linalg.qr(np.vstack([both, np.zeros((both.shape[1],) * 2)]), mode="r")
    widths = np.ones(x.shape[1], dtype=int) if widths is None else np.array(widths)
    return SubsetLeastSquares(triangle, widths, 1e-12 * np.linalg.norm(x, axis=0))


def g_prior(y, g):
    """Zellner's Bayes factor against no terms."""
    rows, total = len(y), y @ y
    return lambda rank, residual: (
        (rows - rank) / 2 * np.log1p(g) - rows / 2 * np.log1p(g * residual / total)
    )


def flat_in_size(terms):
    sizes = np.arange(terms + 1)
    return special.betaln(sizes + 1, terms - sizes + 1)


def all_subsets(terms):
    return np.array(list(product([False, True], repeat=terms)))


def least_squares(x, y, subsets):
    """By the singular value decomposition."""
    fits = [np.linalg.lstsq(x[:, own], y, rcond=1e-11) for own in subsets]
    residuals = [
        np.sum((y - x[:, own] @ fit[0]) ** 2) for own, fit in zip(subsets, fits, strict=True)
    ]
    return np.array([fit[2] for fit in fits]), np.array(residuals)


def enumerated(spans, marginal):
    return by_enumeration(lambda: every_subset(spans, marginal, flat_in_size(len(spans.widths))))


def sampled(spans, marginal, seed, accuracy=0.01):
    budget = Budget.usual(0, accuracy)

    def log_likelihood(subsets, _):
        budget.spend(spans.work(subsets))
        return marginal(*spans.fit(subsets))

    likeness = likeness_of(spans.products, spans.widths)
    space = SubsetSpace(log_likelihood, flat_in_size(len(likeness)), likeness)
    return by_sampling_subsets(space, accuracy, budget, np.random.default_rng(seed))


def probabilities(average):
    return special.expit(average.inclusion.log_odds)


SMALL = [
    ("plain", 40, [1] * 8),
    ("clusters", 40, [1] * 8),
    ("duplicates", 40, [1] * 8),
    ("duplicates", 40, [2, 1, 3, 1, 2]),
    ("duplicates", 5, [1] * 9),
    ("precise", 40, [1] * 7),
    ("plain", 4, [1] * 8),
]


@pytest.mark.parametrize(("kind", "rows", "widths"), SMALL)
def test_ranks_and_residuals_are_those_of_least_squares(kind, rows, widths):
    x, y = regression(kind, rows, sum(widths))
    subsets = all_subsets(len(widths))
    ranks, residuals = spans_of(x, y, widths).fit(subsets)
    expected = least_squares(x, y, subsets.repeat(widths, axis=1))
    assert ranks.tolist() == expected[0].tolist()
    assert residuals == pytest.approx(expected[1], rel=1e-6, abs=1e-22)


@pytest.mark.parametrize("stack", [2**17, 100])
@pytest.mark.parametrize(("kind", "rows", "widths"), SMALL)
def test_enumeration_is_the_sum_written_out(kind, rows, widths, stack, monkeypatch):
    monkeypatch.setattr(enumeration, "_NUMBERS_PER_STACK", stack)
    x, y = regression(kind, rows, sum(widths))
    marginal, subsets = g_prior(y, rows), all_subsets(len(widths))
    logs = marginal(*least_squares(x, y, subsets.repeat(widths, axis=1)))
    logs += flat_in_size(len(widths))[subsets.sum(1)]
    weights = special.softmax(logs)

    found = enumerated(spans_of(x, y, widths), marginal)
    assert found.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-8)
    assert probabilities(found) == pytest.approx(weights @ subsets, abs=1e-9)
    assert found.inclusion.size_probability == pytest.approx(np.bincount(subsets.sum(1), weights))
    assert found.inclusion.best_probability == pytest.approx(np.sort(weights)[::-1][:100])
    places = found.inclusion.best @ (1 << np.arange(len(widths)))[::-1]
    assert found.inclusion.best_probability == pytest.approx(weights[places])
    drawn = found.draw(20_000, np.random.default_rng(0))[0]
    assert drawn.mean(0) == pytest.approx(weights @ subsets, abs=0.01)


def test_the_odds_of_a_term_that_the_data_demand_stay_finite():
    x, y = regression("plain", 20_000, 5)
    marginal, subsets = g_prior(y, len(y)), all_subsets(5)
    logs = marginal(*least_squares(x, y, subsets)) + flat_in_size(5)[subsets.sum(1)]
    expected = [special.logsumexp(logs[own]) - special.logsumexp(logs[~own]) for own in subsets.T]
    assert max(expected) > 5000
    assert enumerated(spans_of(x, y), marginal).inclusion.log_odds == pytest.approx(expected)


def test_memory_does_not_grow_with_the_subsets():
    x, y = regression("plain", 60, 22)
    tracemalloc.start()
    found = enumerated(spans_of(x, y), g_prior(y, 60))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.inclusion.size_probability.sum() == pytest.approx(1)
    assert peak < 8 * 2**22  # less than one number for each subset


@pytest.mark.parametrize(("total", "least", "chance"), [(1, 0.3, 1), (1, 0, 1), (1e9, 150, 200)])
def test_the_table_follows_its_function(total, least, chance):
    def marginal(rank, residual):
        if chance < total:  # as with known errors
            return -residual / 2 - (rank + 1) / 2 * np.log(total - residual + chance)
        return (200 - rank) * 2.0 - 100 * np.log1p(200 * residual)

    residuals = np.geomspace(max(least, 1e-20), total, 999)
    ranks = np.arange(999) % 6
    found = EvidenceTable(marginal, 6, least, total, chance)(ranks, residuals)
    assert found == pytest.approx(marginal(ranks, residuals), abs=2e-5, rel=1e-7)


@pytest.mark.parametrize(
    ("kind", "rows", "terms"),
    [("clusters", 100, 20), ("duplicates", 60, 14), ("plain", 9, 16), ("only together", 80, 18)],
)
def test_sampling_agrees_with_enumeration(kind, rows, terms):
    x, y = regression(kind, rows, terms)
    spans, marginal = spans_of(x, y), g_prior(y, rows)
    exact, found = enumerated(spans, marginal), sampled(spans, marginal, seed=0)
    assert found.diagnostics.is_reliable
    assert found.log_evidence == pytest.approx(exact.log_evidence, abs=0.02)
    assert probabilities(found) == pytest.approx(probabilities(exact), abs=0.01)
    assert found.inclusion.best_probability[:5] == pytest.approx(
        exact.inclusion.best_probability[:5], rel=0.02
    )
    assert found.inclusion.log_odds == pytest.approx(exact.inclusion.log_odds, abs=0.15, rel=0.2)


@pytest.mark.slow
def test_the_errors_are_the_scatter_about_the_truth():
    x, y = regression("clusters", 100, 20)
    spans, marginal = spans_of(x, y), g_prior(y, 100)
    exact = enumerated(spans, marginal)
    runs = [sampled(spans, marginal, seed) for seed in range(30)]
    evidences = [(run.log_evidence - exact.log_evidence) / run.error for run in runs]
    terms = [(probabilities(run) - probabilities(exact)) / run.inclusion.error for run in runs]
    assert 0.6 < np.sqrt(np.mean(np.square(evidences))) < 1.5
    assert 0.8 < np.sqrt(np.mean(np.square(terms))) < 1.25


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_two_hundred_correlated_terms(seed):
    """Forty orthogonal blocks and known noise make the evidence a product, at each size."""
    random, rows, blocks, each, g = np.random.default_rng(7), 300, 40, 5, 300
    x = np.linalg.qr(random.standard_normal((rows, blocks * each)))[0].reshape(rows, blocks, each)
    x[..., 1:] = x[..., :1] + 0.15 * x[..., 1:]
    y = x[:, :12, 1] @ np.linspace(3, 9, 12) + random.standard_normal(rows)

    def marginal(rank, residual):
        return -rank / 2 * np.log1p(g) + (y @ y - residual) / 2 * g / (1 + g)

    subsets = all_subsets(each)
    factors = [np.exp(marginal(*least_squares(x[:, at], y, subsets))) for at in range(blocks)]

    def total(factors):
        by_size = [1.0]
        for own in factors:
            by_size = np.convolve(by_size, np.bincount(subsets.sum(1), own))
        return by_size @ np.exp(flat_in_size(blocks * each))

    expected = [
        total([*factors[:at], factors[at] * is_in, *factors[at + 1 :]]) / total(factors)
        for at in range(blocks)
        for is_in in subsets.T
    ]
    found = sampled(spans_of(x.reshape(rows, -1), y), marginal, seed)
    assert found.diagnostics.is_reliable
    assert found.log_evidence == pytest.approx(np.log(total(factors)), abs=0.02)
    assert probabilities(found) == pytest.approx(expected, abs=0.01)


def test_chains_that_cannot_meet_are_called_unreliable():
    """Subsets of even parity under 40 random checks: needles that no move or proposal links."""
    checks = np.random.default_rng(1).random((40, 80)) < 0.06
    budget = Budget(1e9)

    def log_likelihood(subsets, _):
        return -8.0 * (subsets.astype(np.float32) @ checks.T % 2).sum(1)

    space = SubsetSpace(log_likelihood, np.full(81, -80 * np.log(2)), np.eye(80))
    assert not by_sampling_subsets(
        space, 0.01, budget, np.random.default_rng(0)
    ).diagnostics.is_reliable


@pytest.mark.slow
def test_a_poor_whitening_costs_only_time():
    """Coefficients normal(0.5, 1) and an intercept, guided by the wrong curvature."""
    x, y = regression("clusters", 30, 5)
    design, absent = np.column_stack([np.ones(30), x]), np.array([0, *[-0.5] * 5])
    subsets = all_subsets(5)
    logs = flat_in_size(5)[subsets.sum(1)] + [
        stats.multivariate_normal(0.5 * x @ own, np.eye(30) + 1 + x[:, own] @ x[:, own].T).logpdf(y)
        for own in subsets
    ]
    curvature = 0.8 * design.T @ design
    whitening = Whitening(absent, 0.8 * y @ design, curvature, np.ones(5, dtype=int), absent)
    budget = Budget(2e10)

    def log_likelihood(subsets, deviates):
        budget.spend(whitening.work(subsets))
        points, log_factors = whitening(subsets, deviates)
        squares = ((y - (points - absent) @ design.T) ** 2).sum(1)
        return log_factors - squares / 2 - 15 * np.log(2 * np.pi)

    space = SubsetSpace(log_likelihood, flat_in_size(5), np.eye(5), np.zeros((1, 6)), learnt=1)
    found = by_sampling_subsets(space, 0.01, budget, np.random.default_rng(0))
    assert found.log_evidence == pytest.approx(special.logsumexp(logs), abs=0.02)
    assert probabilities(found) == pytest.approx(special.softmax(logs) @ subsets, abs=0.01)
