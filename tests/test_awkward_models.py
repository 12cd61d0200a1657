"""Functions for one point, angles, and models that are undefined where the data press."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import occamflow
from occamflow import StudyError
from occamflow.model.expression import Call, Column, Name
from occamflow.model.one_point import PointByPoint
from occamflow.model.program import Data, Program
from tests.helpers import assert_evidence, log_mean, midpoints, only, study

FAULTS = Path(__file__).with_name("faults")

# Each is the body of f(x, a), and means what it does for one number a.
FOR_ONE_POINT = [
    "p = 1 / (1 + (x - a)**2); return p / p.max()",
    "p = np.exp(-x / a); return p - p.mean()",
    "p = np.exp(-x / a); return p / p[0]",
    "return np.cumsum(np.exp(-a * x)) / 10",
    "return np.convolve(np.exp(-a * x), [0.5, 0.5], 'same')",
    "return np.sin(a * x) if a > 2 else 0 * x",
    "return math.exp(-a) * x",
    "p = np.exp(-(x - a)**2); return p if a.max() < 2.9 else 0 * p",
    "x -= 1; return np.exp(-a * x**2) / np.sum(np.exp(-a * x**2))",
]


@pytest.mark.parametrize("body", FOR_ONE_POINT)
def test_a_function_written_for_one_point(body, tmp_path, random):
    source = f"import math\nimport numpy as np\ndef f(x, a):\n    {body}\n"
    (tmp_path / "own.py").write_text(source)
    exec(source, own := {})
    x = np.linspace(0, 4, 15)
    y = own["f"](x.copy(), np.float64(2.5)) + 0.2 * random.standard_normal(15)
    logs = [stats.norm.logpdf(y, own["f"](x.copy(), a), 0.2).sum() for a in midpoints(1, 3, 2000)]
    likelihood, priors = "y ~ normal(f(x, a), 0.2)", {"a": "uniform(1, 3)"}
    row = only(likelihood, {"x": x, "y": y}, priors, functions=tmp_path / "own.py")
    assert_evidence(row, log_mean(logs), 0.003)


def test_a_function_that_takes_batches_is_given_them(tmp_path):
    (tmp_path / "own.py").write_text(
        "calls = []\ndef f(x, a):\n    calls.append(1)\n    return a * x\n"
    )
    settings = study("y ~ normal(f(x, a), 1)", {"x": [1, 2], "y": [1, 2]}, {"a": "uniform(0, 3)"})
    loaded = occamflow.load(settings | {"functions": tmp_path / "own.py"})
    evaluations = occamflow.fit(loaded, "m")["evaluations"]
    assert len(loaded.data.functions["f"].__globals__["calls"]) < evaluations / 5


def test_a_function_that_fails_for_one_point_too_is_reported(tmp_path):
    (tmp_path / "own.py").write_text("def f(x, a): return a * undefined\n")
    with pytest.raises(StudyError, match=r"f\(\) failed with NameError"):
        only(
            "y ~ normal(f(1, a), 1)",
            {"y": [1]},
            {"a": "uniform(0, 1)"},
            functions=tmp_path / "own.py",
        )


@pytest.mark.parametrize(
    ("angle", "prior", "period"),
    [
        ("phase", "uniform(0, 2 * pi)", 2 * np.pi),
        pytest.param("phase", "uniform(0, 6.283)", 2 * np.pi, marks=pytest.mark.slow),
        pytest.param("2 * pi * phase", "uniform(0, 1)", 1, marks=pytest.mark.slow),
        ("radians(phase)", "uniform(-360, 0)", 360),
    ],
)
def test_an_angle_is_summarised_round_the_circle(angle, prior, period):
    likelihood = f"v ~ normal(K * cos(2 * pi * t / 7 + {angle}), 2)"
    settings = study(likelihood, {}, {"K": "uniform(0, 20)", "phase": prior})
    settings["data"] = str(FAULTS / "phase_at_the_seam/velocity.csv")
    fit = occamflow.fit(settings, "m")
    assert_evidence(fit.dataset, -85.9374)
    assert fit["warnings"] == ""
    phase, turn = fit.parameters.sel(parameter="phase"), 2 * np.pi / period
    assert phase["mean"] % period * turn == pytest.approx(0.1295, abs=0.01)
    assert phase["sd"] * turn == pytest.approx(0.0921, abs=0.005)
    assert occamflow.check(settings).sensitivity["prior"].values.tolist() == ["K"]


@pytest.mark.parametrize("mean", ["cos(t + p / 2)", "cos(t + p) + 0.01 * p", "sin(p) * (t > p)"])
def test_what_is_not_periodic_is_no_angle(mean):
    settings = study(
        f"y ~ normal({mean}, 1)", {"t": [0, 3], "y": [0, 1]}, {"p": "uniform(0, 2 * pi)"}
    )
    assert not occamflow.load(settings).model("m").angles


@pytest.mark.parametrize("extra", ["", " + b * c"])
def test_data_that_press_against_an_undefined_region_are_named(extra):
    likelihood = f"y ~ normal(a + 0 * sqrt(a){extra}, 0.3)"
    priors = {"a": "uniform(-0.9, 100)"}
    priors |= dict.fromkeys("bc", "uniform(0, 0.1)") if extra else {}
    assert "press a against" in only(likelihood, {"y": [-0.5, -0.52]}, priors).warnings.item()
    assert "press" not in only(likelihood, {"y": [1.5, 1.52]}, priors).warnings.item()


def test_a_wider_prior_finds_a_wave_behind_a_drift():
    sensitivity = occamflow.check(FAULTS / "decoy_turns_sensitivity/study.yaml").sensitivity
    at_500 = sensitivity.sel(prior="f", model="free", width=500)
    assert at_500["is_confirmed"]
    assert at_500["log_bayes_factor"] == pytest.approx(-19, abs=0.5)


def test_a_broad_decoy_does_not_turn_the_verdict():
    table = occamflow.compare(FAULTS / "decoy_turns_verdict/study.yaml")
    assert_evidence(table.sel(model="wave"), -149.681, slack=0.01)
    assert table.probability.idxmax() == "wave"


def test_calls_from_threads_leave_the_users_blas_as_it_was():
    settings = study("y ~ cauchy(a * b, c)", {"y": [1, 2]}, dict.fromkeys("abc", "uniform(1, 2)"))
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            logs = {own.log_evidence.item() for own in pool.map(occamflow.compare, [settings] * 8)}
        assert threadpool_info()[: len(before)] == before
    assert len(logs) == 1


def test_a_function_is_never_called_without_points():
    def wave(t, period):
        return np.sin(t / float(period))

    data = Data(3, {"t": np.arange(3.0)}, functions={"wave": PointByPoint(wave, keeps_axes=False)})
    program = Program([Call("wave", (Column("t"), Name("period")))], data)
    assert program({"period": np.empty((0, 1))})[0].shape == (0, 3)
