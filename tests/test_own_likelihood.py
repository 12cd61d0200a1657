"""`occamflow.integrate`, against evidences that are known in closed form or from grids."""

import math
import multiprocessing
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import occamflow
from occamflow import StudyError
from occamflow.inference.problem import Problem
from occamflow.inference.scans import Scan, fineness
from tests.helpers import ROOT, assert_evidence, log_mean, midpoints

PRIORS = {"a": "uniform(0, 5)", "b": stats.norm(0, 2)}
TRUTH = -math.log(5) + stats.norm.logpdf(1, 0, math.hypot(2, 0.3))
ROOT_TWO_PI = math.sqrt(2 * math.pi)


def normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * ROOT_TWO_PI)


def bump(a, b):
    return normal(a, 2, 0.1) + normal(b, 1, 0.3)


def of_vector(point):
    return bump(*point.T)


def transform(cube):
    return np.array([5 * cube.T[0], 2 * special.ndtri(cube.T[1])]).T


class Counted:
    def __init__(self, function):
        self.function, self.points = function, []

    def __call__(self, **values):
        self.points.append(tuple(values.values()))
        return self.function(**values)


def quick(function, priors=PRIORS, **options):
    return occamflow.integrate(function, priors, **{"accuracy": 0.1} | options)


def in_the_cube(function, size, **options):
    options = {"accuracy": 0.1, "vectorized": True} | options
    return occamflow.integrate(function, prior_transform=np.copy, ndim=size, **options)


def assert_near(fit, truth):
    assert_evidence(fit, truth, tolerance=0.2, slack=0.01)


@pytest.fixture(scope="module")
def plain():
    return quick(bump)


def test_named_priors_give_the_evidence_the_posterior_and_the_best_fit(plain):
    assert_evidence(plain, TRUTH, tolerance=0.05, slack=0.01)
    summary, precision = plain["parameters"], 1 / 0.3**2 + 1 / 4
    assert summary["parameter"].values.tolist() == ["a", "b"]
    assert summary["prior"].values.tolist() == ["uniform(0, 5)", "scipy.stats.norm(0, 2)"]
    np.testing.assert_allclose(summary["mean"], [2, 1 / 0.3**2 / precision], atol=0.03)
    np.testing.assert_allclose(summary["sd"], [0.1, precision**-0.5], rtol=0.12)
    assert plain["max_log_likelihood"] == pytest.approx(bump(2, 1), abs=0.01)


def test_it_returns_what_fit_does(plain):
    models = {"m": {"log_likelihood": "-a**2 - b**2"}}
    fit = occamflow.fit({"models": models, "priors": dict.fromkeys("ab", "normal(0, 1)")}, "m")
    assert fit.groups == plain.groups
    assert set(fit.data_vars) == set(plain.data_vars)
    assert fit.attrs.keys() == plain.attrs.keys()
    assert fit["posterior"].sizes == plain["posterior"].sizes


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_prior_transform_takes_one_vector_or_many(vectorized):
    fit = occamflow.integrate(
        of_vector, prior_transform=transform, ndim=2, accuracy=0.1, vectorized=vectorized
    )
    assert_near(fit, TRUTH)
    assert fit["posterior"]["x0"].mean() == pytest.approx(2, abs=0.03)


def test_a_transform_may_edit_its_argument_and_add_derived_values():
    def edited(cube):
        cube[0] *= 5
        cube[1] = 2 * special.ndtri(cube[1])
        return [*cube, cube[0] + cube[1]]

    fit = occamflow.integrate(
        lambda x: bump(*x[:2]), prior_transform=edited, ndim=2, names=["a", "b", "s"], accuracy=0.1
    )
    assert_near(fit, TRUTH)
    draws = fit["posterior"]
    np.testing.assert_allclose(draws["s"], draws["a"] + draws["b"])


def test_a_written_prior_may_depend_on_one_of_scipys():
    priors = {"a": "normal(mu, 1)", "mu": stats.norm(0, 2)}
    fit = quick(lambda a, mu: normal(a, 3, 0.5), priors, vectorized=True)
    assert_near(fit, normal(3, 0, math.sqrt(5.25)))


def test_discrete_parameters_are_integers_and_are_summed_if_alone():
    table = np.log([0.1, 0.5, 0.2, 0.05])
    fit = quick(lambda k: table[k], {"k": "discrete_uniform(0, 3)"})
    assert fit["log_evidence"] == pytest.approx(log_mean(table), abs=1e-9)
    assert fit["evaluations"] == 4
    mixed = quick(
        lambda k, b: table[k] + normal(b, k, 0.3), {"k": stats.randint(0, 4), "b": PRIORS["b"]}
    )
    assert_near(mixed, log_mean(table + normal(np.arange(4), 0, math.hypot(2, 0.3))))


def test_every_call_is_counted_and_none_is_repeated():
    counted = Counted(bump)
    fit = quick(counted)
    assert fit["evaluations"] == len(counted.points) == len(set(counted.points))
    assert len(counted.points) < 1500


def test_the_work_follows_the_accuracy():
    def skewed(a, b):
        return 3 * np.log(a) - 4 * a + normal(b, a, 0.3)

    grid = midpoints(0, 5, 4000)
    truth = log_mean(3 * np.log(grid) - 4 * grid + normal(grid, 0, math.hypot(2, 0.3)))
    fits = [quick(skewed, accuracy=own, vectorized=True) for own in (0.3, 0.1, 0.01)]
    calls = [fit["evaluations"].item() for fit in fits]
    assert calls[0] < calls[1] < calls[2] / 2
    assert fits[2]["log_evidence_error"] <= 0.01
    assert_evidence(fits[2], truth)


@pytest.mark.parametrize("outside", [-np.inf, np.nan, -1e300, np.nan_to_num(-np.inf)])
def test_a_wall_through_the_peak_halves_the_evidence(outside):
    fit = quick(lambda a, b: bump(a, b) if a > 2 else outside)
    assert_near(fit, TRUTH - math.log(2))
    assert fit["posterior"]["a"].min() > 2
    assert ("NaN" in fit["warnings"].item()) == np.isnan(outside)


def test_a_small_allowed_region_is_found():
    fit = in_the_cube(lambda x: np.where(np.abs(x - 0.3).max(1) < 0.02, 0.0, -np.inf), 2)
    assert_near(fit, 2 * math.log(0.04))


def test_a_likelihood_that_is_zero_wherever_it_was_tried_is_not_trusted():
    fit = in_the_cube(lambda x: np.full(len(x), -np.inf), 1)
    assert fit["log_evidence"] == -np.inf
    assert not fit["is_reliable"]


def test_a_constant_likelihood_is_its_own_evidence():
    assert_near(in_the_cube(lambda x: np.full(len(x), -3.0), 2), -3)


@pytest.mark.parametrize("vectorized", [False, True])
def test_an_exception_names_its_point(vectorized):
    def fragile(a, b):
        if np.any(a > 4):
            raise RuntimeError("no solution")
        return bump(a, b)

    with pytest.raises(StudyError, match=r"at a=4\.\d+, b=\S+: RuntimeError: no solution") as found:
        quick(fragile, vectorized=vectorized)
    assert isinstance(found.value.__cause__, RuntimeError)


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (lambda a, b: None, {}, "returned None at a="),
        (lambda a, b: (1.0, "blob"), {}, "returned 2 values"),
        (lambda a, b: np.inf, {}, r"is \+inf at a="),
        (lambda a, b: 0.0, {"vectorized": True}, "one real number for each point"),
        (lambda a: 0.0, {}, "unexpected keyword argument 'b'"),
        (bump, {"accuracy": 0}, "accuracy: "),
        (bump, {"seed": -1}, "seed: "),
        (bump, {"pool": "many"}, "pool: "),
        (bump, {"priors": {"a": "unifrom(0, 1)"}}, "priors.a: .*Did you mean 'uniform'"),
        (bump, {"priors": {"a": "uniform(1, 0)"}}, "priors.a: "),
        (bump, {"priors": {"a": (0, 1)}}, "priors.a: a prior is"),
        (bump, {"priors": {"a": stats.norm(0, -1)}}, "priors.a: .*Check its arguments"),
        (bump, {"priors": transform}, "write prior_transform="),
        (bump, {"priors": None}, "give either priors"),
        (bump, {"priors": None, "prior_transform": transform}, "ndim: "),
        (bump, {"priors": None, "prior_transform": transform, "ndim": 1}, "prior_transform failed"),
        (bump, {"priors": None, "prior_transform": transform, "ndim": 3}, "returns 2 values"),
    ],
)
def test_a_mistake_gets_one_clear_error(function, arguments, words):
    with pytest.raises(StudyError, match=words):
        quick(function, **arguments)


def mixture(centres, sds, weights):
    def log_likelihood(x):
        parts = zip(centres, sds, np.log(weights), strict=True)
        return special.logsumexp([w + normal(x, c, s).sum(1) for c, s, w in parts], axis=0)

    return log_likelihood


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_second_hill_is_found(size, seed):
    centres = np.random.default_rng(seed).uniform(0.15, 0.4, (2, size))
    centres[1] += 0.45
    fit = in_the_cube(mixture(centres, [0.02, 0.013], [0.4, 0.6]), size, seed=seed)
    assert_near(fit, 0)
    assert (fit["posterior"]["x0"] > 0.5).mean() == pytest.approx(0.6, abs=0.08)


def test_mirror_images_all_count_and_are_all_drawn():
    places = np.array([[0.2, 0.7], [0.5, 0.3], [0.8, 0.5]])

    def three_terms(x):
        terms = x.reshape(-1, 3, 1, 2)
        return special.logsumexp(normal(terms, places, 0.01).sum(-1), axis=1).sum(1)

    fit = in_the_cube(three_terms, 6)
    assert_near(fit, math.log(6))
    shares = np.histogram(fit["posterior"]["x0"], [0, 0.35, 0.65, 1])[0] / 4000
    np.testing.assert_allclose(shares, 1 / 3, atol=0.04)


def test_a_slope_beside_a_plateau_is_not_taken_for_countless_steps():
    class Ramp(Problem):
        dimensions, rough_axes = 1, (0,)

        def log_likelihood(self, points, random=None):
            return 50 * np.maximum(points[:, 0] - 1, 0)

    (scan,) = Scan.many(Ramp(), [(np.zeros(1), 0, np.linspace(-3, 3, 13))])
    assert fineness(Ramp(), scan, 2.0) == 1


def wave(cycles, random):
    """Of a sinusoid with unit noise, and its evidence: amplitudes by formula, on a grid."""
    t = np.sort(random.uniform(0, cycles, 60))
    y = 1.6 * np.cos(2 * np.pi * 0.6137 * t + 1) + random.standard_normal(60)

    def log_likelihood(f, a, b):
        phase = 2 * np.pi * f[:, None] * t
        return normal(y, a[:, None] * np.cos(phase) + b[:, None] * np.sin(phase), 1).sum(1)

    def truth():
        phase = 2 * np.pi * midpoints(0, 1, 100 * cycles)[:, None] * t
        basis = 2 * np.stack([np.cos(phase), np.sin(phase)], axis=1)
        precision, pull = np.eye(2) + basis @ basis.mT, basis @ y
        gain = np.vecdot(pull, np.linalg.solve(precision, pull[..., None])[..., 0])
        return normal(y, 0, 1).sum() + log_mean((gain - np.linalg.slogdet(precision)[1]) / 2)

    return log_likelihood, truth


WAVE_PRIORS = {"f": "uniform(0, 1)", "a": "normal(0, 2)", "b": "normal(0, 2)"}


def test_a_period_is_found_among_hundreds(random):
    log_likelihood, truth = wave(300, random)
    assert_near(quick(log_likelihood, WAVE_PRIORS, vectorized=True), truth())


def test_too_many_periods_to_try_make_the_evidence_unreliable(random):
    fit = quick(wave(100_000, random)[0], WAVE_PRIORS, vectorized=True)
    assert not fit["is_reliable"]
    assert "too many to try" in fit["warnings"].item()


def test_a_step_is_integrated(random):
    t = np.arange(60)
    y = np.where(t < 37, 0, 1.5) + random.standard_normal(60)
    jumps, switches = midpoints(0, 4, 400), np.arange(60) + 0.5

    def log_likelihood(jump, switch):
        return normal(y, jump[..., None] * (t > switch[..., None]), 1).sum(-1)

    fit = quick(
        log_likelihood, {"jump": "uniform(0, 4)", "switch": "uniform(0, 60)"}, vectorized=True
    )
    assert_near(fit, log_mean(log_likelihood(jumps[:, None], switches)))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: normal(x.astype(np.float32), 0.4, 0.01).sum(1, dtype=np.float32) - 1000,
        lambda x: normal(x, 0.4, 0.01).sum(1) - 1000 + 1e-3 * np.sin(1e9 * x.sum(1)),
    ],
    ids=["single precision", "a solver's errors"],
)
def test_small_errors_in_the_likelihood_do_no_harm(spoil):
    fit = in_the_cube(lambda x: spoil(x).astype(np.float32), 4)
    assert_near(fit, -1000)
    assert fit["evaluations"] < 5000


def test_a_pool_changes_nothing(plain):
    with ThreadPoolExecutor(2) as threads, multiprocessing.get_context("fork").Pool(2) as processes:
        for pool in (threads, processes, 2):
            xr.testing.assert_identical(quick(bump, pool=pool), plain)


def test_our_own_processes_do_the_calls_and_report_their_errors():
    parent = os.getpid()
    with pytest.raises(StudyError, match=r"at a=.*ZeroDivisionError"):
        quick(lambda a, b: 1 / (os.getpid() == parent), pool=2)
    with pytest.raises(StudyError, match="a process died"):
        quick(lambda a, b: 0.0 if os.getpid() == parent else os._exit(1), pool=2)


KILLED = """
import os, signal, sys
from tests.test_own_likelihood import bump, quick
calls = 0
def dying(a, b):
    global calls
    if (calls := calls + 1) > 700:
        os.kill(os.getpid(), signal.SIGKILL)
    return bump(a, b)
quick(dying, checkpoint=sys.argv[1])
"""


def test_a_killed_run_resumes_where_it_was(plain, tmp_path):
    path = tmp_path / "runs" / "bump.calls"
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, path], cwd=ROOT, check=False, timeout=120
    )
    assert killed.returncode == -signal.SIGKILL
    with path.open("ab") as file:
        file.write(b"half a call")
    for calls_left in (plain["evaluations"].item() - 700, 0):
        counted = Counted(bump)
        xr.testing.assert_equal(quick(counted, checkpoint=path), plain)
        assert len(counted.points) == calls_left + 1  # which shows that it is the same function


def test_a_checkpoint_of_something_else_is_refused_and_kept(tmp_path):
    path, other = tmp_path / "bump.calls", tmp_path / "dynesty.save"
    quick(bump, checkpoint=path)
    other.write_bytes(b"precious")
    before = path.read_bytes()
    with pytest.raises(StudyError, match="another likelihood"):
        quick(lambda a, b: normal(a, 2, 0.1) + normal(b, 1, 0.31), checkpoint=path)
    with pytest.raises(StudyError, match="another likelihood"):
        quick(lambda a: 0.0, {"a": "normal(0, 1)"}, checkpoint=path)
    with pytest.raises(StudyError, match="not one of occamflow's"):
        quick(bump, checkpoint=other)
    assert (path.read_bytes(), other.read_bytes()) == (before, b"precious")


def test_the_manuals_scripts_agree_with_a_grid():
    page = (ROOT / "docs" / "own-likelihood.md").read_text()
    named, for_dynesty, moved = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(named, names)
    a, tau = midpoints(2, 4, 200)[:, None], np.exp(midpoints(0, 2, 200))
    logs = normal(names["y"], a[..., None] * np.exp(-names["t"] / tau[:, None]), 0.2).sum(-1)
    window = math.log(2 * 2 / math.log(1000))
    assert_near(names["fit"], log_mean(logs + normal(a, 0, 5)) + window)

    assert len(moved.splitlines()) == 3
    exec("\n".join(for_dynesty.splitlines()[:-3]) + "\n" + moved, names)
    assert names["log_z"] == pytest.approx(log_mean(logs) + window - math.log(10), abs=0.1)
    np.testing.assert_allclose(names["samples"].mean(0), [3, 2.5], atol=0.3)
