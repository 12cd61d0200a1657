"""Each solver against a covariance that is written out here from the kernels' definitions."""

import mpmath
import numpy as np
import pytest
from scipy import integrate

from occamflow.errors import StudyError
from occamflow.model.kepler import true_anomaly
from occamflow.model.noise.kernels import KERNELS
from occamflow.model.noise.matrix import KnownMatrix
from occamflow.model.noise.solvers import Dense, Factorised, StateSpace
from occamflow.model.noise.statement import as_normal
from occamflow.model.parser import parse
from occamflow.model.program import Data
from occamflow.model.scope import Scope
from occamflow.model.settling import settle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def matern12(r, length):
    return np.exp(-r / length)


def matern32(r, length):
    s = np.sqrt(3) * r / length
    return (1 + s) * np.exp(-s)


def matern52(r, length):
    s = np.sqrt(5) * r / length
    return (1 + s + s**2 / 3) * np.exp(-s)


def squared_exponential(r, length):
    return np.exp(-(r**2) / (2 * length**2))


def quasi_periodic(r, length, period, width):
    return squared_exponential(r, length) * np.exp(
        -(np.sin(np.pi * r / period) ** 2) / 2 / width**2
    )


def oscillator(r, period, quality):
    roots = np.roots([1, 1 / quality, 1]).astype(complex) * 2 * np.pi / period
    mixed = roots[1] * np.exp(roots[0] * r) - roots[0] * np.exp(roots[1] * r)
    return (mixed / (roots[1] - roots[0])).real


class Rows:
    """Unsorted times, one of them repeated, in three groups of unequal size."""

    def __init__(self, count, groups=3):
        random = np.random.default_rng(count)
        self.t = random.uniform(0, 30, count)
        self.t[-1] = self.t[0]
        self.x, self.error = random.normal(size=count), random.uniform(0.2, 1, count)
        self.g = 1.0 * random.integers(groups, size=count)
        self.r, self.same = np.abs(self.t[:, None] - self.t), self.g[:, None] == self.g
        self.one = np.eye(count)
        self.C = np.outer(self.x, self.x)  # which alone is singular
        self.B = matern32(self.r, 4.0) + self.one

    def covariance(self, law):
        columns = {name: getattr(self, name) for name in ("t", "x", "error", "g")}
        matrices = {"C": KnownMatrix(self.C), "B": KnownMatrix(self.B)}
        data = Data(len(self.t), columns, matrices)
        scope = Scope(columns, {}, ("a", "l", "s"), matrices)
        return as_normal(settle(scope.resolve_distribution(parse(law)), data), data)[1]


def white(d, s):
    return s**2 * d.one


CASES = {
    "normal(gp(t, matern12(a, l)), s)": (
        StateSpace,
        lambda d, a, w, s: a**2 * matern12(d.r, w) + white(d, s),
    ),
    "normal(gp(t, matern12(a, l * (1 + g)), by=g), s * error)": (
        StateSpace,
        lambda d, a, w, s: a**2 * matern12(d.r, w * (1 + d.g)) * d.same + white(d, s * d.error),
    ),
    "normal(-x * gp(t, matern12(a, l)), s)": (
        StateSpace,
        lambda d, a, w, s: a**2 * d.C * matern12(d.r, w) + white(d, s),
    ),
    "normal(gp(t, matern32(a, l)), hypot(error, s))": (
        StateSpace,
        lambda d, a, w, s: a**2 * matern32(d.r, w) + white(d, np.hypot(d.error, s)),
    ),
    "normal(gp(t, matern52(a, l), by=g), s)": (
        StateSpace,
        lambda d, a, w, s: a**2 * matern52(d.r, w) * d.same + white(d, s),
    ),
    "normal(gp(t, oscillator(a, 7, l / 3) + matern52(s, 2)), error)": (
        StateSpace,
        lambda d, a, w, s: (
            a**2 * oscillator(d.r, 7, w / 3) + s**2 * matern52(d.r, 2) + white(d, d.error)
        ),
    ),
    "normal(gp(t, matern32(a, l)) + gp(t, matern12(s, 3), by=g), error)": (
        StateSpace,
        lambda d, a, w, s: (
            a**2 * matern32(d.r, w) + s**2 * matern12(d.r, 3) * d.same + white(d, d.error)
        ),
    ),
    "normal(gp(t, quasi_periodic(2, 20, 6, 0.5)), hypot(error, s))": (
        Factorised,
        lambda d, a, w, s: 4 * quasi_periodic(d.r, 20, 6, 0.5) + white(d, np.hypot(d.error, s)),
    ),
    "normal(gp(t, squared_exponential(a, 5)), sqrt(0.25 + s**2))": (
        Factorised,
        lambda d, a, w, s: a**2 * squared_exponential(d.r, 5) + white(d, np.hypot(0.5, s)),
    ),
    "multinormal(0, s**2 * C + diagonal(error**2))": (
        Factorised,
        lambda d, a, w, s: s**2 * d.C + white(d, d.error),
    ),
    "multinormal(0, a * (B + 2 * C) + s * diagonal(1))": (
        Factorised,
        lambda d, a, w, s: a * (d.B + 2 * d.C) + s * d.one,
    ),
    "multinormal(0, B + diagonal(s * (g == 1)))": (
        Factorised,
        lambda d, a, w, s: d.B + s * np.diag(d.g == 1),
    ),
    "multinormal(gp(t, matern32(1, 2)), B)": (
        Factorised,
        lambda d, a, w, s: matern32(d.r, 2) + d.B,
    ),
    "multinormal(0, a**2 * C + diagonal(error**2 + s**2))": (
        Dense,
        lambda d, a, w, s: a**2 * d.C + white(d, np.hypot(d.error, s)),
    ),
    "normal(gp(t, squared_exponential(a, l), by=g), s)": (
        Dense,
        lambda d, a, w, s: a**2 * squared_exponential(d.r, w) * d.same + white(d, s),
    ),
    "normal(gp(t - s * g, matern32(a, l)) + gp(x, matern12(1, l)), error)": (
        Dense,
        lambda d, a, w, s: (
            a**2 * matern32(np.abs(np.subtract.outer(d.t - s * d.g, d.t - s * d.g)), w)
            + matern12(np.abs(d.x[:, None] - d.x), w)
            + white(d, d.error)
        ),
    ),
}
POINTS = np.array([[1.3, 4.0, 0.5], [0.02, 0.05, 2.0], [30.0, 200.0, 0.1], [1.0, 1.0, 1.0]])
VALUES = dict(zip("als", POINTS.T[..., None], strict=True))


def assert_factorises(factor, matrices):
    count, rows, _ = matrices.shape
    columns = np.random.default_rng(0).normal(size=(2, count, rows))
    solved = np.linalg.solve(matrices, columns[..., None])[..., 0]
    whitened = factor.whiten(columns)
    expected = np.linalg.slogdet(matrices)[1] / 2
    assert np.abs(factor.log_root_determinant - expected).max() < 1e-7
    for found in (whitened, factor.standardise(columns)):
        assert np.vecdot(*found) == pytest.approx(np.vecdot(columns[0], solved[1]), 1e-7, 1e-7)
    assert factor.colour(whitened) == pytest.approx(columns, abs=1e-7)
    assert factor.solve(columns) == pytest.approx(solved, abs=1e-7 * np.abs(solved).max())


@pytest.mark.parametrize("rows", [1, 2, 9, 131])
@pytest.mark.parametrize("law", CASES)
def test_every_solver_that_suits_gives_the_covariance(law, rows):
    kind, written_out = CASES[law]
    data = Rows(rows)
    covariance = data.covariance(law)
    matrices = np.array([written_out(data, *point) for point in POINTS])
    own = (covariance.terms, covariance.data)
    for solver in (Dense(*own), kind.of(*own) if kind is not Dense else covariance.solver):
        assert_factorises(solver.factor(VALUES), matrices)
    diagonals = np.broadcast_to(covariance.variances(VALUES), matrices.shape[:2])
    assert diagonals == pytest.approx(np.einsum("pii->pi", matrices))


def test_many_small_groups_are_solved_side_by_side():
    law = "normal(gp(t, squared_exponential(a, l), by=g), s)"
    data = Rows(150, groups=50)
    covariance = data.covariance(law)
    assert covariance.solver.numbers < 1000
    assert_factorises(covariance.at(VALUES), np.array([CASES[law][1](data, *p) for p in POINTS]))


@pytest.mark.parametrize(
    "law",
    [
        "normal(gp(t, matern12(a, l)), error)",
        "normal(gp(t, matern32(a, l)), error)",
        "normal(gp(t, matern32(1, 3)), hypot(error, s))",
    ],
)
def test_a_row_with_a_huge_error_bar_costs_the_others_no_digits(law):
    data = Rows(40)
    data.error[7] = 1e10
    covariance = data.covariance(law)
    dense = Dense(covariance.terms, covariance.data).factor(VALUES)
    found = covariance.at(VALUES)
    assert found.log_root_determinant == pytest.approx(dense.log_root_determinant, abs=1e-7)
    squares = [np.square(own.whiten(data.x[None])).sum(1) for own in (found, dense)]
    assert squares[0] == pytest.approx(squares[1], abs=1e-6)


@pytest.mark.parametrize("kernel", ["matern12(a, l)", "matern32(a, l)", "oscillator(a, l, 2)"])
def test_a_process_needs_no_other_noise(kernel):
    data = Rows(40)
    data.t = np.arange(40.0)
    covariance = data.covariance(f"normal(gp(t, {kernel}), 0)")
    own, values = (covariance.terms, covariance.data), {"a": np.c_[[2.0]], "l": np.c_[[3.0]]}
    found, dense = StateSpace.of(*own).factor(values), Dense(*own).factor(values)
    assert found.whiten(data.x[None]) == pytest.approx(dense.whiten(data.x[None]), abs=1e-8)


@pytest.mark.parametrize(
    "law", [law for law in CASES if law.startswith("normal") and "s)" in law[-2:]]
)
def test_an_undefined_point_spoils_no_other(law):
    covariance = Rows(30).covariance(law)
    for name in "ls":
        broken = VALUES | {name: VALUES[name] * np.c_[[1, -1, 1, 1]]}
        found = covariance.log_root_determinant(broken)
        assert np.isnan(found[1])
        assert found[[0, 2, 3]] == pytest.approx(covariance.log_root_determinant(VALUES)[[0, 2, 3]])


def test_a_long_series_needs_no_matrix():
    columns = {"t": np.arange(20_000.0)}
    data, scope = Data(20_000, columns), Scope(columns, {}, ("a", "l", "s"))

    def solver(kernel):
        return as_normal(scope.resolve_distribution(parse(f"normal(gp(t, {kernel}), s)")), data)[
            1
        ].solver

    assert solver("matern52(a, l)").numbers < 100 * data.rows
    with pytest.raises(StudyError, match=r"at most 10,000 rows.*matern32"):
        solver("squared_exponential(a, l)")


@pytest.mark.parametrize("quality", [0.05, 0.5 - 1e-9, 0.5, 0.5 + 1e-9, 4.0])
def test_the_oscillator_has_the_spectrum_of_a_driven_damped_one(quality):
    def power(frequency):
        return 2 / np.pi / quality / ((frequency**2 - 1) ** 2 + (frequency / quality) ** 2)

    lags = np.array([0.3, 1.0, 5.0])
    expected = [integrate.quad(power, 0, 500, weight="cos", wvar=lag, limit=500)[0] for lag in lags]
    found = KERNELS["oscillator"].correlation(lags, 2 * np.pi, np.array(quality))
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("e", [0, 1e-9, 0.3, 0.9, 0.9999])
def test_true_anomaly_solves_keplers_equation(e):
    means = np.array([-40.0, -3.1, -1e-3, 0, 1e-5, 0.5, 2, 3.14159, 6.2, 1000])
    with mpmath.workdps(40):
        roots = [
            mpmath.findroot(lambda E, M=M: E - e * mpmath.sin(E) - M, (M - 1, M + 1.1), "bisect")
            for M in means
        ]
    expected = 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(np.array(roots, float) / 2))
    assert true_anomaly(means, np.array(e)) == pytest.approx(expected, abs=1e-9)


def test_an_open_orbit_has_no_true_anomaly():
    assert np.isnan(true_anomaly(np.ones(3), np.array([-0.1, 1, 2]))).all()
