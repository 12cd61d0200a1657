"""Figures, tables and summaries from Python, and the keys that steer them."""

import html
import pickle
import re
import shutil
import subprocess

import arviz
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser
from scipy import stats

import occamflow
from occamflow import StudyError
from occamflow.report import formats
from occamflow.study import mathematics
from occamflow.study.mathematics import pieces_of

LINE = "y ~ normal(a + b * x, error)"
NORMALS = {"a": "normal(0, 3)", "b": "normal(0, 3)", "c": "normal(0, 3)"}


def frame(rows=24):
    random = np.random.default_rng(5)
    x, error = np.linspace(0.5, 4, rows), random.uniform(0.4, 0.7, rows)
    columns = {"x": x, "z": random.normal(size=rows), "error": error}
    site = np.resize(["north", "south"], rows)
    return pd.DataFrame(columns | {"site": site, "y": random.normal(1 + 0.4 * x, error)})


def lines(**keys):
    models = {"flat": {"likelihood": "y ~ normal(a, error)"}, "line": {"likelihood": LINE}}
    return {
        "data": frame(),
        "priors": {"a": NORMALS["a"], "b": NORMALS["b"]},
        "models": models,
    } | keys


def log_evidence(data, *columns):
    """Of a linear model with the priors NORMALS."""
    design = np.column_stack([np.ones(len(data)), *(data[own] for own in columns)])
    covariance = 9 * design @ design.T + np.diag(data.error**2)
    return stats.multivariate_normal(cov=covariance).logpdf(data.y)


def texts_of(figure):
    return {own.get_text() for own in figure.findobj(mpl.text.Text)}


def test_the_bayes_factor_stands_in_the_table_the_verdict_and_the_latex():
    study, data = occamflow.load(lines()), frame()
    log_factor = log_evidence(data, "x") - log_evidence(data)
    table, summary = occamflow.compare(study), occamflow.summary(study)
    np.testing.assert_allclose(table.log_bayes_factor, [-log_factor, 0], atol=1e-8)
    factor = f"{np.exp(log_factor):.4g}"
    assert f"(Bayes factor {factor})" in summary.verdict
    for text in (str(summary), summary.html, summary.evidence_latex):
        assert f"1/{factor}" in text


def test_a_loaded_study_is_fitted_once_and_its_results_cannot_be_spoilt():
    calls = []

    def rise(x, k):
        calls.append(k)
        return 1 + np.tanh(k * x)

    models = {
        "m": {"likelihood": "y ~ normal(rise(x, k), error)", "priors": {"k": "uniform(0, 2)"}}
    }
    source = {"data": frame(), "functions": [rise], "models": models}
    study = occamflow.load(source)
    first, count = occamflow.compare(study), len(calls)
    first["log_evidence"] += 1
    assert occamflow.compare(study).log_evidence == first.log_evidence - 1
    assert len(calls) == count

    occamflow.predict(study)
    occamflow.fit(study, "m")["posterior"]["k"].values[:] = 0
    assert occamflow.fit(study, "m").equals(occamflow.fit(source, "m"))
    other = occamflow.compare(study, data=frame().assign(y=1.0))
    assert other.log_evidence != first.log_evidence - 1


def test_a_study_can_be_sent_to_another_process_after_it_was_fitted():
    study = occamflow.load(lines())
    table = occamflow.compare(study)
    assert occamflow.compare(pickle.loads(pickle.dumps(study))).equals(table)


def test_frames_stand_for_tables_and_survive_a_change_of_another():
    data = frame()
    statements = ["one.y ~ normal(a, one.error)", "two.y ~ normal(c, two.error)"]
    tables = {"one": data, "two": {"values": data, "where": "x > 2"}}
    priors = {name: NORMALS[name] for name in "ac"}
    study = occamflow.load(
        {"tables": tables, "models": {"m": {"likelihood": statements, "priors": priors}}}
    )
    late = log_evidence(data[data.x > 2])
    assert occamflow.compare(study).log_evidence.item() == pytest.approx(log_evidence(data) + late)
    changed = occamflow.load(occamflow.load(study, {"one": data[:5]}), {"two": data[:-2]})
    expected = log_evidence(data[:5]) + log_evidence(data[:-2].query("x > 2"))
    assert occamflow.compare(changed).log_evidence.item() == pytest.approx(expected)


@pytest.mark.parametrize("functions", [[lambda x: x], {"f": 3}, {"exp": np.exp}])
def test_functions_need_free_names(functions):
    with pytest.raises(StudyError, match="functions: "):
        occamflow.load(lines(functions=functions))


@pytest.mark.parametrize("likelihood", [LINE, "y ~ normal(polynomial(x, 2), error)"])
def test_a_prediction_with_noise_adds_its_variance(likelihood):
    priors = {name: NORMALS[name] for name in "ab" if likelihood == LINE}
    study = occamflow.load(lines(models={"m": {"likelihood": likelihood}}, priors=priors))
    at = {"x": [1.0, 9.0], "error": [0.1, 2.0]}
    curve, new = (occamflow.predict(study, at, noise=own) for own in (False, True))
    np.testing.assert_allclose(new.sd, np.hypot(curve.sd.values, at["error"]), rtol=0.05)
    np.testing.assert_allclose(new["mean"], curve["mean"], atol=0.15)
    rows = occamflow.predict(study, frame())
    expected = np.hypot(rows.sd.values, frame().error)
    np.testing.assert_allclose(occamflow.predict(study, noise=True).sd, expected, rtol=0.06)
    with pytest.raises(StudyError, match="give values for error"):
        occamflow.predict(study, {"x": [1.0]}, noise=True)


def test_new_counts_are_negative_binomial():
    model = {"likelihood": "n ~ poisson(rate * t)", "priors": {"rate": "exponential(1)"}}
    study = {"data": {"values": {"n": [2, 5], "t": [1, 2]}}, "models": {"m": model}}
    found, exact = occamflow.predict(study, {"t": [4]}, noise=True), stats.nbinom(8, 0.5)
    assert found["mean"].item() == pytest.approx(exact.mean(), abs=0.25)
    assert found["sd"].item() == pytest.approx(exact.std(), rel=0.06)


def test_arviz_cross_validates_a_fit():
    study, data = occamflow.load(lines(pointwise=True)), frame()
    fits = {name: arviz.from_datatree(occamflow.fit(study, name)) for name in study.models}
    rest = (log_evidence(data.drop(row), "x") for row in data.index)
    exact = sum(log_evidence(data, "x") - own for own in rest)
    assert arviz.loo(fits["line"]).elpd_loo == pytest.approx(exact, abs=0.15)
    assert arviz.compare(fits).index[0] == "line"
    np.testing.assert_array_equal(fits["line"].observed_data["y"], data.y)
    assert "log_likelihood" not in occamflow.fit(lines(), "line")


def test_pointwise_log_likelihoods_are_of_the_column_in_its_own_units():
    data = frame().assign(y=lambda own: np.exp(own.y))
    model = {"likelihood": "log(y) ~ normal(polynomial(x, 2), error)"}
    fit = occamflow.fit({"data": data, "models": {"m": model}}, "m", pointwise=True)
    level, slope = fit["posterior"]["power_coefficient"].values[0, 7]
    exact = stats.lognorm.logpdf(data.y, data.error, scale=np.exp(level + slope * data.x))
    np.testing.assert_allclose(fit["log_likelihood"]["y"][0, 7], exact, atol=1e-8)


def test_correlated_noise_has_no_pointwise_likelihood():
    model = {"likelihood": "y ~ normal(a + gp(x, matern32(1, 1)), error)"}
    with pytest.raises(StudyError, match=r"pointwise: m can have no .* correlated"):
        occamflow.load(lines(models={"m": model}, priors={"a": NORMALS["a"]}, pointwise=True))


def test_plot_chooses_an_axis_and_groups_that_no_model_uses():
    data = frame()
    data.loc[3, "z"], data.loc[4, "site"] = np.nan, None
    study = occamflow.load(lines(data=data, plot={"x": "z", "by": "site"}))
    assert study.rows == len(data)
    top, *_, last = occamflow.plot(study).axes
    north = next(own for own in top.lines if own.get_label() == "site = north")
    np.testing.assert_array_equal(north.get_xydata(), data[data.site == "north"][["z", "y"]])
    assert last.get_xlabel() == "z"
    assert all(own.get_linestyle() == "None" for own in top.lines if len(own.get_xdata()))


def test_a_curve_that_the_groups_share_is_drawn_once_across_them_all():
    data = frame()
    figure = occamflow.plot(lines(plot={"x": "x", "by": "site"}), "fit")
    for style in ("-", "--"):
        curves = (line for line in figure.axes[0].lines if line.get_linestyle() == style)
        (x,) = [line.get_xdata() for line in curves if len(line.get_xdata())]
        assert np.all(np.diff(x) >= 0)
        assert x[0] <= data.x.min() and x[-1] >= data.x.max()


def test_doses_with_a_control_get_a_logarithmic_axis():
    data = frame().assign(x=np.repeat([0, 0.01, 0.1, 1, 10, 100], 4))
    assert occamflow.plot(lines(data=data)).axes[0].get_xscale() == "symlog"
    top = occamflow.plot(lines(data=data, plot={"log_x": False, "log_y": True})).axes[0]
    assert (top.get_xscale(), top.get_yscale()) == ("linear", "log")


@pytest.mark.parametrize(
    "mean", ["a + b * t + c * sin(2 * pi * t / P)", "polynomial(t, 2) + fourier(t, 1, P)"]
)
def test_a_folded_curve_leaves_out_the_trend(mean):
    random = np.random.default_rng(2)
    t = np.sort(random.uniform(0, 200, 80))
    wave = 2 * np.sin(2 * np.pi * t / 3.3)
    data = pd.DataFrame({"t": t, "y": random.normal(0.05 * t + wave, 0.1)})
    priors = {"P": "uniform(3.2, 3.4)"} | (NORMALS if mean.startswith("a") else {})
    model = {"likelihood": f"y ~ normal({mean}, 0.1)", "priors": priors}
    axes = occamflow.plot({"data": data, "models": {"m": model}, "plot": {"fold": "P"}}).axes[-1]
    rows, curve = axes.lines
    assert np.std(rows.get_ydata() - wave) < 0.13
    assert np.ptp(curve.get_ydata()) == pytest.approx(4, abs=0.15)
    assert np.std(rows.get_ydata() - np.interp(rows.get_xdata(), *curve.get_data())) < 0.13


@pytest.mark.parametrize(("fold", "count"), [("P", 2), ("P[2]", 1)])
def test_each_copy_of_a_period_is_folded_without_the_others(fold, count):
    random = np.random.default_rng(3)
    t, error = np.sort(random.uniform(0, 40, 60)), random.uniform(0.05, 0.15, 60)
    sizes = {3: 2, 5: 1}
    mean = sum(size * np.sin(2 * np.pi * t / period) for period, size in sizes.items())
    data = pd.DataFrame({"t": t, "error": error, "y": random.normal(mean, error)})
    model = {
        "likelihood": "y ~ normal(repeat(2, a * sin(2 * pi * t / P)), hypot(error, jitter))",
        "priors": {"a": "normal(0, 3)", "P": "uniform(2.8, 5.2)", "jitter": "halfnormal(0.1)"},
    }
    study = {"data": data, "models": {"m": model}, "plot": {"fold": fold}, "accuracy": 0.2}
    top, _, *folded = occamflow.plot(study).axes
    assert len({axes.get_xlabel() for axes in folded}) == len(folded) == count
    for axes in folded:
        period = round(float(axes.get_xlabel().rpartition("= ")[2]))
        wave = sizes[period] * np.sin(2 * np.pi * t / period)
        assert np.std(axes.lines[0].get_ydata() - wave) < 0.15
    bars = np.array(top.collections[0].get_segments())
    np.testing.assert_allclose(np.ptp(bars[..., 1], axis=1), 2 * error)


def test_a_period_too_short_to_trace_is_marked_at_the_rows():
    t = np.sort(np.random.default_rng(3).uniform(0, 900, 40))
    data = pd.DataFrame({"t": t, "y": np.sin(2 * np.pi * t / 1.3)})
    model = {"likelihood": "y ~ normal(fourier(t, 1, 1.3), 0.1)"}
    top = occamflow.plot({"data": data, "models": {"m": model}, "plot": {"fold": 1.3}}).axes[0]
    np.testing.assert_allclose(top.lines[1].get_xydata(), data, atol=0.05)


def test_a_modelled_logarithm_sets_the_axis_and_the_residuals():
    x = np.repeat([1.0, 2, 3, 4], 4)
    noise = np.tile([-0.1, 0.1], 8)
    cells = [f"{own:.8g}" if own < 1e3 else ">1000" for own in 10 ** (x - 0.5 + noise)]
    model = {"likelihood": "log10(y) ~ censored(normal(a + x, 0.1))", "priors": {"a": NORMALS["a"]}}
    study = {"data": pd.DataFrame({"x": x, "y": cells}), "models": {"m": model}}
    top, lower, *_ = occamflow.plot(study).axes
    assert top.get_yscale() == "log"
    np.testing.assert_allclose(lower.lines[1].get_ydata(), noise[:12], atol=0.01)
    assert [own.get_text() for own in top.texts] == ["×4"]
    assert occamflow.plot(study | {"plot": {"log_y": False}}).axes[0].get_yscale() == "linear"


def test_residuals_are_from_the_mean_plus_the_process_along_dates(tmp_path):
    days = np.arange(0, 120, 3)
    y = np.random.default_rng(1).normal(5 + np.sin(days / 12), 0.05)
    dates = (np.datetime64("2021-01-01") + days).astype(str)
    pd.DataFrame({"t": dates, "y": y}).to_csv(tmp_path / "well.csv", index=False)
    data = {"file": str(tmp_path / "well.csv"), "dates": "days since 2021-01-01"}
    model = {"likelihood": "y ~ normal(a + gp(t, matern52(1, 30)), 0.05)"}
    study = occamflow.load({"data": data, "models": {"m": model}, "priors": {"a": "normal(5, 3)"}})
    top, lower = occamflow.plot(study).axes
    times, curve = next(own for own in top.lines if own.get_label() == "m + process").get_data()
    assert abs(curve - 5 - np.sin(times / 12)).max() < 0.1
    left = y - np.interp(days, times, curve)
    np.testing.assert_allclose(lower.lines[1].get_ydata(), left, atol=0.002)
    labels = {lower.get_xlabel(), occamflow.plot(study, "process").axes[0].get_xlabel()}
    assert labels == {"t (days since 2021-01-01)"}


@pytest.mark.parametrize("prior", ["", ", prior=normal(0, 1)"])
def test_effects_of_terms_are_for_one_standard_deviation(prior):
    data = frame(60).assign(x=lambda own: 1000 * own.x)
    data["y"] = data.x / 1000 + 2 * (data.site == "south") + 0.05 * data.z
    model = {"likelihood": f"y ~ normal(subsets(x, site{prior}), 0.1)"}
    study = occamflow.load({"data": data, "models": {"m": model}})
    left, right = occamflow.plot(study, "inclusion").axes[:2]
    names = [own.get_text() for own in left.get_yticklabels()]
    points = (own.get_xydata()[0] for own in right.lines if own.get_marker() == "o")
    effects = {names[round(row)]: effect for effect, row in points}
    assert effects == pytest.approx({"x": np.std(data.x) / 1000, "south − north": 2}, abs=0.06)


def test_a_corner_plot_leaves_out_what_rescales_a_parameter_and_one_model_is_not_ranked():
    define = {"twice": "-2 * b", "total": "a + b"}
    study = occamflow.load(lines(models={"line": {"likelihood": LINE}}, define=define))
    assert texts_of(occamflow.plot(study, "posterior")) & {"b", *define} == {"b", "total"}
    page = occamflow.summary(study).html
    assert not any(words in page for words in ("best fit of each", "of each model.", "Arrows"))


def test_a_null_curve_is_drawn_beyond_data_that_are_all_positive():
    data = pd.DataFrame({"y": np.linspace(0, 4, 12)})
    models = {
        "null": {"likelihood": "y ~ normal(0, 1.5)"},
        "free": {"likelihood": "y ~ normal(a, 1.5)", "priors": {"a": NORMALS["a"]}},
    }
    assert occamflow.plot({"data": data, "models": models}).axes[0].get_xlim()[0] < -3.5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"plot": {"x": "eror"}}, "plot.x: there is no column 'eror'. Did you mean 'error'"),
        ({"plot": {"fold": "P"}}, "plot.fold: no model has one parameter called 'P'"),
        ({"labels": {"a": r"$\input{secret}$"}}, r"labels.a: \\input is not among"),
        ({"plot": {"x": "site"}}, "plot.x: site holds text"),
        ({"labels": {"a": "$\tau$"}}, "single quotes"),
        ({"labels": {"a": r"$a_b_c$"}}, "has _ twice"),
        ({"labels": {"a": r"$a^^5cinput$"}}, r"\^ needs something"),
        ({"labels": {"a": r"$\frac{a$"}}, "has no }"),
    ],
)
def test_slips_in_the_keys(keys, message):
    with pytest.raises(StudyError, match=message):
        occamflow.load(lines(**keys))


def test_slips_in_asking_for_a_figure():
    study = occamflow.load(lines())
    with pytest.raises(StudyError, match="Did you mean 'posterior'"):
        occamflow.plot(study, "posteror")
    with pytest.raises(StudyError, match="'lin' is not a model"):
        occamflow.plot(study, "posterior", model="lin")
    with pytest.raises(StudyError, match="has no option 'model'"):
        occamflow.plot(study, "misfit", model="line")


def test_labels_reach_figures_and_latex_and_other_text_stays_text(tmp_path):
    labels = {"b": r"$\beta_1$ & 100%", "line": r"$\Lambda$CDM", "x": r"cost, in \$ or $"}
    study = occamflow.load(lines(labels=labels, title="<b>$x$</b>"))
    corner, summary = occamflow.plot(study, "posterior"), occamflow.summary(study)
    assert r"$\beta _{1}$ & 100%" in texts_of(corner)
    assert {r"cost, in \$ or \$", r"<b>\$x\$</b>"} <= texts_of(occamflow.plot(study))
    assert r"{$\beta _{1}$ \& 100\%}" in summary.parameters_latex
    assert r"{$\Lambda $CDM}" in summary.evidence_latex
    assert "<b>" not in html.unescape(summary._repr_html_())
    assert "model flat" in texts_of(occamflow.plot(study, "posterior_2"))
    with mpl.rc_context({"pdf.fonttype": 3}):
        corner.savefig(tmp_path / "corner.pdf")
    saved = (tmp_path / "corner.pdf").read_bytes()
    assert b"/FontFile2" in saved
    assert b"/Type3" not in saved


def test_the_table_of_parameters_has_the_posterior_s_intervals():
    data = frame()
    design = np.column_stack([np.ones(len(data)), data.x]) / data.error.values[:, None]
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 9)
    slope, sd = (covariance @ design.T @ (data.y / data.error))[1], covariance[1, 1] ** 0.5
    row = next(
        own for own in occamflow.summary(lines()).parameters_latex.splitlines() if "{b}" in own
    )
    median, *gaps, low, high = map(float, re.findall(r"\d\.\d+", row))
    np.testing.assert_allclose(
        [median, low, high], slope + sd * np.array([0, -1.96, 1.96]), atol=0.02
    )
    np.testing.assert_allclose(gaps, sd, atol=0.012)


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ((0.2871, 0.30149, 0.3212), ("0.301", "0.014", "0.020", 0)),
        ((11800, 12345, 14000), ("12340", "540", "1660", 0)),
        ((2.9e-9, 3.1234e-9, 3.4e-9), ("3.12", "0.22", "0.28", -9)),
        ((2459000.1, 2459000.12, 2459000.14), ("2.459000120", "0.000000020", "0.000000020", 6)),
        ((1.0, 1.0, 1.0), ("1", "0", "0", 0)),
    ],
)
def test_intervals_are_rounded_to_their_size(ends, expected):
    assert formats.interval(*ends) == expected


COMMANDS = [f"\\{name}" + "{x}" * count for name, count in mathematics._COMMANDS.items()]
SCRAPS = [*"ab1 ^_{}'$+(|<,!", r"\alpha", r"\frac", r"\hat", r"\rm", r"\sqrt", r"\mathrm", "\\"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SCRAPS), max_size=7).map("".join))
def test_any_label_is_refused_or_can_be_drawn(formula):
    try:
        pieces = pieces_of(f"${formula}$")
    except StudyError:
        return
    for piece in (own for own in pieces if own.is_mathematics):
        assert MathTextParser("path").parse(f"${piece.text}$").width >= 0


def test_every_command_can_be_drawn():
    for command in COMMANDS:
        (piece,) = pieces_of(f"$a{command} b$")
        assert MathTextParser("path").parse(f"${piece.text}$").width > 0


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_tables_and_every_command_compile(tmp_path):
    labels = {"a": r"\end{tabular} $\hat\sigma_{\rm int} V_\text{max}'$", "line": "[x] #1"}
    summary = occamflow.summary(lines(labels=labels, data=frame().assign(x=lambda d: d.x * 1e7)))
    every = " ".join(f"${pieces_of(f'$a{own} b$')[0].text}$" for own in COMMANDS)
    body = "\n\n".join([summary.evidence_latex, summary.parameters_latex, every])
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stdout[-2000:]
    log = (tmp_path / "a.log").read_text()
    assert "Missing character" not in log
