"""The parts of the search for modes, where a fault would show in an evidence only now and then."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import occamflow
from occamflow.evidence.climb import climb
from occamflow.evidence.engine import numerics
from occamflow.evidence.methods import exact_target
from occamflow.evidence.sampling import importance, reduction, search
from occamflow.evidence.sampling.modes import Modes
from tests.helpers import assert_evidence, only, study


def test_climbers_on_a_ledge_reach_its_top_and_see_its_width(random):
    """The prior pulls the step towards the upper end of a gap in x."""
    x = np.concatenate([np.linspace(0, 7.1, 30), np.linspace(7.4, 10, 20)])
    y = 2 * (x > 7.2) + special.expit((x - 4) / 0.5) + 0.1 * random.standard_normal(50)
    likelihood = "y ~ normal(2 * (x > c) + logistic((x - m) / w), 0.1)"
    priors = {"c": "uniform(-20, 50)", "m": "uniform(0, 10)", "w": "uniform(0, 2)"}
    model = occamflow.load(study(likelihood, {"x": x, "y": y}, priors)).model("m")
    target = exact_target(model, "auto", lambda _: None)
    starts = random.uniform([7.39, 2, 0.3], [7.4, 6, 1], (20, 3)).T[..., None]
    scores = target.scores_of(dict(zip("cmw", starts, strict=True)))
    with numerics():
        summits = climb(target, scores, 0.02, 80, random)
        widths = np.linalg.norm(Modes.measure(target, summits).shapes.roots, axis=2)

    curve = optimize.curve_fit(lambda x, m, w: special.expit((x - m) / w), x, y - 2 * (x > 7.2))[0]
    top = target.scores_of(dict(zip("cmw", np.reshape([7.3, *curve], (3, 1, 1)), strict=True)))
    assert summits.heights.min() > target.log_posterior(top) - 0.1
    ledge = np.diff(special.ndtri((np.array([7.1, 7.4]) + 20) / 70))
    assert widths[:, target.names.index("c")].min() > ledge / 10


def test_the_best_fit_leads_back_to_a_mode_that_the_search_missed(monkeypatch):
    """Nearly all the mass is a needle in the prior's tail, to which only a gentle slope points."""

    def blind_search(target, random):
        modes = search.modes_above(target, np.zeros((1, 3)), random)
        return search.Findings(modes, is_confirmed=True, is_simple=True)

    monkeypatch.setattr(reduction, "find_modes", blind_search)
    monkeypatch.setattr(importance._Sampler, "_check_heights", lambda *_: None)
    place = "where(k == 0, a, where(k == 1, b, c))"
    needle = "exp(-((a - 3)**2 + (b - 3)**2 + (c - 3)**2) / 0.02)"
    likelihood = f"y ~ normal(where(k < 3, ({place} - 3) / 10, 10 * ({needle} - 1)), 1)"
    row = only(likelihood, {"k": range(4), "y": [0] * 4}, dict.fromkeys("abc", "normal(0, 1)"))

    r = np.linspace(1e-6, 0.3, 10_000)
    shells = stats.ncx2.pdf(r**2, 3, 27) * 2 * r
    heights = np.exp(-0.5 * (r / 10) ** 2 - 50 * np.expm1(-(r**2) / 0.02) ** 2) / (2 * np.pi) ** 2
    assert_evidence(row, np.log(np.trapezoid(shells * heights, r)))
    assert row.max_log_likelihood == pytest.approx(-2 * np.log(2 * np.pi), abs=0.01)
