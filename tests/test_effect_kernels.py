"""The array kernels behind indexed parameters, against dense algebra and closed forms."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import occamflow
from occamflow.evidence.effects.elimination import PrecisionFactor
from occamflow.evidence.effects.layout import ABSENT, EliminationOrder, Membership, Slot
from occamflow.evidence.effects.starts import KnownPeaks
from occamflow.inference.lattice.control import controlled
from occamflow.inference.lattice.peaks import Manner, Peaks, climb_to_peaks, scan_for_starts
from occamflow.inference.lattice.rule import LatticeRule
from tests.helpers import study

ROWS = 90


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def sparse_design():
    """Two effects for each class, classes in schools, a crossed rater in two roles, a constant."""
    random = np.random.default_rng(0)
    classes = random.permutation(np.arange(ROWS) % 12)
    codes = [
        ("level", np.where(np.arange(ROWS) < 5, ABSENT, classes), 12),
        ("slope", classes, 12),
        ("school", classes // 3, 4),
        ("rater", random.integers(5, size=ROWS), 5),
        ("rater", random.integers(5, size=ROWS), 5),
        ("constant", np.zeros(ROWS, int), 1),
    ]
    slots = [Slot(name, Membership(own, size)) for name, own, size in codes]
    factors = [random.normal(size=ROWS) * (slot.rows.codes != ABSENT) for slot in slots]
    dense = {}
    for (name, rows), factor in zip(slots, factors, strict=True):
        dense[name] = dense.get(name, 0) + np.eye(rows.size)[rows.codes] * factor[:, None]
    return slots, factors, dense, random.normal(size=ROWS)


@pytest.mark.parametrize("route", ["columns", "slopes"])
def test_sparse_elimination_matches_dense_algebra(route):
    slots, factors, dense, y = sparse_design()
    layout = EliminationOrder.of(slots)
    assert [slot.name for slot in layout.nested] == ["level", "slope", "school"]
    design = np.hstack(list(dense.values()))
    precision = np.eye(design.shape[1]) + design.T @ design
    if route == "columns":
        rows = [*factors[:3], *np.hstack([dense[name] for name in layout.border]).T, y]
        factor = PrecisionFactor.of_columns(layout, np.array(rows)[:, None], np.ones(6))
        expected = y @ np.linalg.solve(np.eye(ROWS) + design @ design.T, y)
        assert factor.misfit == pytest.approx(expected)
    else:
        slopes = [(slot, own[None, None]) for slot, own in zip(slots, factors, strict=True)]
        factor = PrecisionFactor.of_slopes(
            layout, slopes, {name: y[None] @ dense[name] for name in dense}
        )

    def solved(shocks=None):
        found = factor.solve(shocks)
        return np.concatenate([found[name][0] for name in dense])

    assert factor.log_volume() == pytest.approx(-0.5 * np.linalg.slogdet(precision)[1])
    assert solved() == pytest.approx(np.linalg.solve(precision, y @ design), abs=1e-8)
    units = [{name: unit[None]} for name, own in dense.items() for unit in np.eye(own.shape[1])]
    root = np.array([solved(unit) - solved() for unit in units])
    assert root.T @ root == pytest.approx(np.linalg.inv(precision), abs=1e-8)


def test_groups_that_differ_by_a_billion_errors_keep_their_digits():
    scale, within = 1e9, np.array([-1.0, 1.0, -2.0, 2.0])
    y = within + scale * np.array([1, 1, -2, -2])
    layout = EliminationOrder.of([Slot("u", Membership(np.array([0, 0, 1, 1]), 2))])
    factor = PrecisionFactor.of_columns(
        layout, np.array([np.full(4, scale), y])[:, None], np.ones(0)
    )
    assert factor.misfit == pytest.approx(within @ within + 1 + 4, abs=1e-4)


def estimates(integrand, peaks, size, repeats=200):
    rule = LatticeRule(peaks.of_cases(np.zeros(repeats, int)), size)
    return np.exp(rule.nodes(integrand, np.random.default_rng(0)).log_integrals)


@pytest.mark.parametrize(("size", "nodes"), [(1, 8), (2, 34), (3, 128)])
@pytest.mark.parametrize("sharpness", [1e-6, 1.0, 1e4])
def test_a_lattice_integrates_correlated_normal_peaks_of_any_width(size, nodes, sharpness):
    random = np.random.default_rng(size)
    matrix = sharpness * random.normal(size=(size, size))
    y = matrix @ random.normal(size=(size, 3))

    def integrand(_, scores):
        return -0.5 * ((np.einsum("ij,jcg->icg", matrix, scores) - y[:, None]) ** 2).sum(0)

    peaks = climb_to_peaks(integrand, Peaks.spherical(np.zeros((size, 1, 1, 3))), Manner(1.0))
    normal = stats.multivariate_normal(cov=np.eye(size) + matrix @ matrix.T)
    expected = normal.logpdf(y.T) + size / 2 * np.log(2 * np.pi)
    assert np.abs(np.log(estimates(integrand, peaks, nodes, 5)) - expected).max() < 0.002


@pytest.mark.parametrize(
    "log_likelihood",
    [
        lambda z: 40 * 5 * z - np.exp(5 * z),
        lambda z: -np.exp(30 * z),
        lambda z: -20 * np.abs(z - 1),
        lambda z: np.where(z > 0.5, -3 * z, -np.inf),
    ],
    ids=["steep", "cliff", "kink", "wall"],
)
def test_a_lattice_has_no_bias_on_awkward_shapes(log_likelihood):
    def integrand(_, scores):
        return log_likelihood(scores[0])

    grid = np.linspace(-8, 8, 400_001)
    expected = integrate.trapezoid(np.exp(log_likelihood(grid)) * stats.norm.pdf(grid), grid)
    peaks = climb_to_peaks(integrand, Peaks.spherical(np.zeros((1, 1, 1, 1))), Manner(1.0))
    assert estimates(integrand, peaks, 16, 4000).mean() / expected == pytest.approx(1, abs=0.01)


def test_a_second_peak_is_counted_after_a_scan_and_missed_openly_without():
    def integrand(_, scores):
        return -0.5 * ((scores[0] - 1.5) * (scores[0] + 0.5) / 0.02) ** 2

    masses = stats.norm.pdf([1.5, -0.5]) * np.sqrt(2 * np.pi) * 0.01
    both = climb_to_peaks(integrand, scan_for_starts(integrand, (1, 1, 1), 64, 3), Manner(1.0))
    assert estimates(integrand, both, 8).mean() == pytest.approx(masses.sum(), rel=0.005)

    reference = LatticeRule(both, 32).nodes(integrand, np.random.default_rng(0))
    one = climb_to_peaks(integrand, Peaks.spherical(np.zeros((1, 1, 1, 1))), Manner(1.0))
    assert LatticeRule(one, 8).unseen_shares(reference) == pytest.approx(
        masses[0] / masses.sum(), abs=0.01
    )
    assert LatticeRule(both, 8).unseen_shares(reference) < 1e-4


def test_control_variates_cut_the_scatter_of_a_small_lattice_and_add_no_bias():
    """The integrand is a product of three log-gamma densities, so its integral is 1."""
    shapes = np.array([8.0, 20, 50])[:, None, None]

    def integrand(_, scores):
        logs = shapes * scores - np.exp(scores) - special.gammaln(shapes)
        return (logs - stats.norm.logpdf(scores)).sum(0)

    centres, roots = np.log(shapes)[..., None], np.diag(shapes.ravel() ** -0.5)
    peak = Peaks(centres, roots[..., None, None, None], np.zeros((1, 1, 1)))
    rule, random = LatticeRule(peak.of_cases(np.zeros(8, dtype=int)), 16), np.random.default_rng(0)
    plain, better = [], []
    for _ in range(200):
        scores, log_integrand, log_weights = (
            array[..., 0] for array in rule.nodes(integrand, random)
        )
        plain.append(np.exp(log_weights).sum(0).mean())
        better.append(
            controlled(np.exp(log_weights), scores, log_weights - log_integrand, peak).mean()
        )
    assert np.std(better) < np.std(plain) / 4
    assert np.mean(better) == pytest.approx(1, abs=4 * np.std(better) / np.sqrt(200))


def test_known_peaks_move_as_the_posteriors_of_normal_groups_do():
    y, errors = np.array([-3.0, 0.5, 8]), np.array([0.01, 1, 20])
    priors = {"u": "normal(m, s)", "m": "normal(0, 1)", "s": "halfnormal(1)"}
    model = occamflow.load(study("y ~ normal(u[row], e)", {"y": y, "e": errors}, priors)).model("m")

    def posterior(m, s):
        precisions = 1 + (s / errors) ** 2
        return (y - m) * s / errors**2 / precisions, precisions**-0.5

    old = {"m": np.array([[0.2]]), "s": np.array([[1.5]])}
    new = {"m": np.array([[-1.0], [4]]), "s": np.array([[0.1], [9]])}
    centres, sds = posterior(**old)
    peaks = Peaks(centres[None, None], sds[None, None, None], np.zeros((1, 1, 3)))
    moved = KnownPeaks(model.prior, ["u"], peaks, old).starts_at(new)
    assert moved.centres[0, 0] == pytest.approx(posterior(**new)[0], rel=1e-6)
    assert moved.roots[0, 0, 0] == pytest.approx(posterior(**new)[1], rel=1e-6)
