"""The parts of the search for modes, where a fault would show in an evidence only now and then."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import occamflow
from occamflow.evidence.engine import numerics
from occamflow.evidence.reductions import exact_problem
from occamflow.inference import sampling, search, settings
from occamflow.inference.cells import Cells
from occamflow.inference.climb import climb
from occamflow.inference.modes import Modes
from tests.helpers import assert_evidence, log_mean, midpoints, only, study


def problem_of(likelihood, data, priors):
    return exact_problem(occamflow.load(study(likelihood, data, priors)).model("m"))


def test_climbers_on_a_ledge_reach_its_top_and_see_its_width(random):
    """The prior pulls the step towards the upper end of a gap in x."""
    x = np.concatenate([np.linspace(0, 7.1, 30), np.linspace(7.4, 10, 20)])
    y = 2 * (x > 7.2) + special.expit((x - 4) / 0.5) + 0.1 * random.standard_normal(50)
    likelihood = "y ~ normal(2 * (x > c) + logistic((x - m) / w), 0.1)"
    priors = {"c": "uniform(-20, 50)", "m": "uniform(0, 10)", "w": "uniform(0, 2)"}
    problem = problem_of(likelihood, {"x": x, "y": y}, priors)
    starts = random.uniform([7.39, 2, 0.3], [7.4, 6, 1], (20, 3)).T[..., None]
    with numerics():
        summits = climb(problem, problem.points_of(dict(zip("cmw", starts, strict=True))), random)
        widths = np.linalg.norm(Modes.at_maxima(problem, summits).roots, axis=2)

    curve = optimize.curve_fit(lambda x, m, w: special.expit((x - m) / w), x, y - 2 * (x > 7.2))[0]
    top = problem.points_of(dict(zip("cmw", np.reshape([7.3, *curve], (3, 1, 1)), strict=True)))
    assert summits.heights.min() > problem.log_posterior(top) - 0.1
    ledge = np.diff(special.ndtri((np.array([7.1, 7.4]) + 20) / 70))
    assert widths[:, problem.names.index("c")].min() > ledge / 10


def test_the_best_fit_leads_back_to_a_mode_that_the_search_missed(monkeypatch):
    """Nearly all the mass is a needle in the prior's tail, to which only a gentle slope points."""

    def blind_search(self, hints):
        self._climb(np.zeros((1, 3)) if hints is None else hints)

    monkeypatch.setattr(search.Search, "run", blind_search)
    monkeypatch.setattr(sampling, "_above_all_modes", lambda *_: [])
    place = "where(k == 0, a, where(k == 1, b, c))"
    needle = "exp(-((a - 3)**2 + (b - 3)**2 + (c - 3)**2) / 0.02)"
    likelihood = f"y ~ normal(where(k < 3, ({place} - 3) / 10, 10 * ({needle} - 1)), 1)"
    row = only(likelihood, {"k": range(4), "y": [0] * 4}, dict.fromkeys("abc", "normal(0, 1)"))

    r = np.linspace(1e-6, 0.3, 10_000)
    shells = stats.ncx2.pdf(r**2, 3, 27) * 2 * r
    heights = np.exp(-0.5 * (r / 10) ** 2 - 50 * np.expm1(-(r**2) / 0.02) ** 2) / (2 * np.pi) ** 2
    assert_evidence(row, np.log(np.trapezoid(shells * heights, r)))
    assert row.max_log_likelihood == pytest.approx(-2 * np.log(2 * np.pi), abs=0.01)


@pytest.mark.parametrize("origin", [0, 59_000])
@pytest.mark.parametrize("highest", [0.1, 100])
def test_a_wave_has_a_cell_for_each_frequency_that_the_data_resolve(highest, origin, random):
    """A change df turns the phases apart by 2 pi df times the sd of the times."""
    t = origin + random.uniform(0, 500, 200)
    likelihood = "y ~ normal(a * cos(2 * pi * f * t) + b * sin(2 * pi * f * t), 1)"
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)", "f": f"uniform(0.02, {highest})"}
    problem = problem_of(likelihood, {"t": t, "y": random.standard_normal(200)}, priors)
    with numerics():
        (feature,) = problem.features(np.zeros(1))
        count = Cells.measure(problem, feature, random).count
    assert count == pytest.approx(2 * np.pi * (highest - 0.02) * t.std(), rel=0.3)


def test_more_places_than_the_budget_can_try_make_the_evidence_unreliable(monkeypatch, random):
    monkeypatch.setattr(settings, "WORK", 5e8)
    t = random.uniform(0, 1e4, 50)
    priors = {"a": "uniform(0, 5)", "f": "uniform(0, 1000)", "p": "uniform(0, 2 * pi)"}
    row = only("y ~ normal(a * sin(2 * pi * f * t + p), 1)", {"t": t, "y": 3 * np.sin(t)}, priors)
    assert not row.is_reliable
    assert "places, too many to try" in row.warnings.item()


def test_a_strong_wave_in_many_rows_beats_its_alias(random):
    """Nightly times make an alias nearly as strong, and so many rows are searched in a sample."""
    t = random.integers(0, 200, 6000) + random.uniform(0, 0.1, 6000)
    y = 2 * np.sin(2 * np.pi * 1.37 * t) + random.standard_normal(len(t))
    priors = {"A": "normal(0, 3)", "f": "uniform(0.1, 3)"}
    source = study("y ~ normal(A * sin(2 * pi * f * t), 1)", {"t": t, "y": y}, priors)

    # The true peak outweighs every other by tens of nats, and A has a closed form.
    shapes = np.sin(2 * np.pi * midpoints(1.3699, 1.3701, 400)[:, None] * t)
    precision = (shapes**2).sum(1) + 1 / 9
    logs = 0.5 * (shapes @ y) ** 2 / precision - 0.5 * np.log(9 * precision)
    truth = log_mean(logs) + np.log(0.0002 / 2.9) + stats.norm.logpdf(y).sum()
    assert_evidence(occamflow.compare(source), truth)
