"""What the figures show, read back from their artists."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy import stats

import occamflow
from occamflow.report.corner import corner_figure
from occamflow.report.curves import fit_figure
from occamflow.report.effects import effects_figure
from occamflow.report.kaplan_meier import survival_steps
from occamflow.report.models import parameter_section
from occamflow.report.ranking import misfit_figure
from occamflow.report.style import PanelStack, titled
from tests.helpers import ROOT, midpoints, study
from tests.stored import stored

LANGUAGE = ROOT / "tests" / "language"


def test_a_sentence_in_place_of_a_figure_lies_below_the_title():
    figure = titled(PanelStack.of_text("There are no data."), "A title", is_simulated=False)
    FigureCanvasAgg(figure).draw()
    sentence, title = (own.texts[0].get_window_extent() for own in (figure.panels[0], figure))
    assert 0 < sentence.y0 < sentence.y1 < title.y0


def drawn(source, draw=fit_figure):
    """The results, and their figure. Every text must lie on the page, and keys clear of titles."""
    results = stored(source)
    figure = titled(draw(results), "A title", is_simulated=False)
    FigureCanvasAgg(figure).draw()
    for axes in figure.panels:
        if legend := axes.get_legend():
            box = legend.get_window_extent()
            assert 0 <= box.x0 < box.x1 <= figure.bbox.x1
            assert box.y1 <= figure.texts[0].get_window_extent().y0 + 3
    return results, figure


def keys(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def line_of(axes, label):
    return next(line for line in axes.lines if line.get_label() == label)


def test_each_statement_has_a_panel():
    _, figure = drawn(LANGUAGE / "two_instruments.yaml")
    labels = [axes.get_ylabel() for axes in figure.panels]
    assert labels == ["optical: flux", "residual", "xray: counts", "residual\nin sd"]
    counts = pd.read_csv(LANGUAGE / "two_instruments_xray.csv")
    np.testing.assert_array_equal(line_of(figure.panels[2], "data").get_xydata(), counts)


@pytest.mark.parametrize(
    ("likelihood", "peer"),
    [
        ("y ~ gamma(3, 2)", stats.gamma(3, scale=0.5)),
        ("log(y) ~ normal(0.2, 0.5)", stats.lognorm(0.5, scale=np.exp(0.2))),
        ("y ~ poisson(4)", stats.poisson(4)),
    ],
)
def test_a_sample_is_a_histogram_under_its_density(likelihood, peer, random):
    y = peer.rvs(200, random_state=random)
    results, figure = drawn(study(likelihood, {"y": y}))
    top, lower = figure.panels
    x, heights = line_of(top, "m").get_data()
    if hasattr(peer, "pmf"):
        assert sum(bar.get_height() for bar in top.patches) == 200
        np.testing.assert_allclose(heights, 200 * peer.pmf(x), atol=1e-9)
    else:
        counts, edges, _ = top.patches[0].get_data()
        assert counts.sum() == 200
        np.testing.assert_allclose(heights, 200 * np.diff(edges)[0] * peer.pdf(x), atol=1e-9)
    np.testing.assert_allclose(results.fit("m", "distribution")["survival"][0], peer.sf(x))
    assert 0.4 < np.std(lower.lines[1].get_ydata()) < 1.6


def test_events_are_drawn_with_their_rate_and_its_components():
    results, figure = drawn(LANGUAGE / "bump.yaml")
    assert "its components" in keys(figure.panels[0])
    assert figure.panels[0].get_xlim() == (100, 160)
    own, posterior = (results.fit("signal", group) for group in ("distribution", "posterior"))
    areas = np.trapezoid(own["component_density"][0], own["grid"])
    np.testing.assert_allclose(areas, [posterior["b"].mean(), posterior["s"].mean()], atol=2)


def test_membership_against_a_grid():
    results, figure = drawn(LANGUAGE / "bad_points.yaml")
    x, y, error = pd.read_csv(LANGUAGE / "bad_points.csv").to_numpy().T
    grids = midpoints(0.6, 1.3, 30), midpoints(0.6, 1.05, 30), midpoints(0, 0.5, 25)
    a, b, bad = np.reshape(np.meshgrid(*grids), (3, -1, 1))
    stray = bad * stats.norm.pdf(y, 0, 6)
    whole = stray + (1 - bad) * stats.norm.pdf(y, a + b * x, error)
    truth = np.average(stray / whole, 0, whole.prod(1))
    membership = results.fit("mixed", "components")["membership"]
    np.testing.assert_allclose(membership, np.column_stack([1 - truth, truth]), atol=0.02)
    top = figure.panels[0]
    np.testing.assert_array_equal(line_of(top, "probably background").get_xdata(), x[truth > 0.5])
    # The line is that of the good rows, and is not pulled towards the background's mean of 0.
    slope = np.polyfit(*line_of(top, "mixed").get_data(), 1)[0]
    assert slope == pytest.approx(np.average(b[:, 0], 0, whole.prod(1)), abs=0.01)


def test_a_limit_belongs_to_a_component_by_its_tail():
    law = "y ~ censored(mixture(exponential(1) + 3 * exponential(0.1)), right=alive)"
    fit = occamflow.fit(study(law, {"y": [2.0, 2.0], "alive": [0, 1]}), "m")
    odds = np.exp(-2) / np.array([0.3 * np.exp(-0.2), 3 * np.exp(-0.2)])
    np.testing.assert_allclose(fit["components"]["membership"][:, 0], odds / (1 + odds))


def test_limits_are_arrows():
    _, figure = drawn(LANGUAGE / "detection_limit.yaml")
    table = pd.read_csv(LANGUAGE / "detection_limit.csv")
    arrows = line_of(figure.panels[0], "upper limit")
    np.testing.assert_array_equal(arrows.get_xdata(), table.x[table.is_limit == 1])
    assert arrows.get_marker().vertices[:, 1].max() == 0
    assert len(line_of(figure.panels[0], "data").get_xdata()) == (table.is_limit == 0).sum()


@pytest.mark.parametrize("side", [1, -1])
def test_kaplan_and_meier_against_scipy(side, random):
    truth, ends = random.exponential(1, (2, 60)).round(1)
    is_limit = side * truth > side * ends
    values = np.where(is_limit, ends, truth)
    distinct, found = survival_steps(values, side * is_limit)
    peer = stats.ecdf(stats.CensoredData.right_censored(side * values, is_limit))
    expected = peer.sf.evaluate(distinct) if side > 0 else peer.cdf.evaluate(-distinct - 1e-9)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_censored_times_give_a_survival_curve_for_each_arm(random):
    arm = np.repeat(["drug", "placebo"], 30)
    life = random.exponential(np.where(arm == "drug", 4, 2))
    data = {"time": np.minimum(life, 3), "alive": 1 * (life > 3), "arm": arm}
    law = 'time ~ censored(exponential(where(arm == "drug", 0.25, 0.5)), right=alive)'
    results, figure = drawn(study(law, data))
    (axes,) = figure.panels
    assert line_of(axes, "arm = drug").get_ydata()[-1] == pytest.approx(np.mean(life[:30] > 3))
    own = results.fit("m", "distribution")
    np.testing.assert_allclose(own["survival"], np.exp(-np.outer([0.25, 0.5], own["grid"])))


def by_subject(count, random, rows=4):
    subject, t = np.repeat(np.arange(count), rows), np.tile(np.arange(rows), count)
    data = {"subject": [f"S{own + 1}" for own in subject], "t": t + subject % 2}
    data["y"] = random.normal(subject + 0.5 * data["t"], 0.1)
    return study("y ~ normal(u[subject] + 0.5 * t, 0.1)", data, {"u": "normal(0, 20)"})


def test_each_group_has_a_curve_over_its_own_range(random):
    results, figure = drawn(by_subject(2, random))
    assert keys(figure.panels[0])[:2] == ["subject = S1", "subject = S2"]
    for place, (_, own) in enumerate(results.prediction.groupby("group")):
        assert (own["at"].min(), own["at"].max()) == (place, 3 + place)
        np.testing.assert_allclose(own["mean"] - 0.5 * own["at"][0], place, atol=0.15)


def test_many_groups_have_small_panels_and_a_plot_of_effects(random):
    results, figure = drawn(by_subject(11, random))
    assert [axes.get_title() for axes in figure.panels[:11]] == [f"S{k}" for k in range(1, 12)]
    (axes,) = effects_figure(results).panels
    assert [own.get_text() for own in axes.get_yticklabels()] == [f"S{k}" for k in range(1, 12)]
    np.testing.assert_allclose(axes.lines[-1].get_xdata(), np.arange(11), atol=0.2)


@pytest.mark.parametrize("mean", ["m[code]", "where(code == 2, m, 0)", "m * flag"])
def test_nothing_is_predicted_between_codes(mean):
    data = {"code": [1, 1, 2, 2], "flag": [0, 0, 1, 1], "y": [0.1, -0.1, 3.1, 2.9]}
    results, figure = drawn(study(f"y ~ normal({mean}, 0.1)", data, {"m": "normal(0, 9)"}))
    np.testing.assert_allclose(results.prediction["mean"], [0, 3], atol=0.02)
    assert all(line.get_linestyle() == "None" for line in figure.panels[0].lines)


def test_successes_are_drawn_as_shares():
    data = {"dose": [1, 2, 3, 4], "n": [10, 20, 10, 40], "y": [1, 6, 4, 30]}
    _, figure = drawn(study("y ~ binomial(n, dose / 5)", data))
    np.testing.assert_allclose(line_of(figure.panels[0], "data").get_ydata(), [0.1, 0.3, 0.4, 0.75])
    x, shares = line_of(figure.panels[0], "m").get_data()
    np.testing.assert_allclose(shares, x / 5)


def test_a_summary_of_many_groups_stays_short(random):
    results = stored(by_subject(14, random, rows=2))
    section = parameter_section(results)
    (table,) = [own for own in section.tables if own.rows]
    assert [row[0] for row in table.rows] == [f"u[S{k}]" for k in (1, 2, 3, 12, 13, 14)]
    assert table.unlisted == 8
    assert "effects" in section.figures


def regression(random, predictors):
    data = {name: random.normal(size=40) for name in predictors}
    return data | {"y": 1 + 2 * data[predictors[0]] - 3 * data[predictors[1]] + random.random(40)}


@pytest.mark.parametrize("count", [3, 4, 8])
def test_a_corner_plot_has_legible_names_that_lie_on_the_page_and_apart(count, random):
    names = [f"temperature_{place}" for place in range(count)]
    likelihood = f"y ~ normal(basis(1, {', '.join(names)}))"
    _, figure = drawn(study(likelihood, regression(random, names)), corner_figure)
    texts = figure.panels[0].texts
    assert min(text.get_size() for text in texts) >= 7
    boxes = [text.get_window_extent() for text in texts if "coef." in text.get_text()]
    assert len(boxes) >= count
    for place, box in enumerate(boxes):
        assert figure.bbox.contains(*box.min)
        assert figure.bbox.contains(*box.max)
        assert not box.count_overlaps(boxes[:place])


def test_the_misfits_of_a_few_models_are_bars_on_a_scale_of_at_least_a_nat():
    models = {name: {"likelihood": f"y ~ normal({mean}, 1)"} for name, mean in (("a", 0), ("b", 1))}
    y = np.array([0.5, 0.5001])
    _, figure = drawn({"data": {"values": {"y": y}}, "models": models}, misfit_figure)
    (axes,) = figure.panels
    gap = stats.norm(1).logpdf(y).sum() - stats.norm(0).logpdf(y).sum()
    np.testing.assert_allclose([bar.get_width() for bar in axes.patches], [gap, 0], atol=1e-12)
    assert axes.get_xlim()[1] >= 1


def test_one_of_several_predictors_gets_a_partial_residual_plot(random):
    data = regression(random, ["u", "v"])
    _, figure = drawn(study("y ~ normal(1 + 2 * u - 3 * v, 1)", data, plot={"x": "u"}))
    top, held = figure.panels[0], np.sort(data["v"])[19]
    adjusted = data["y"] + 3 * (data["v"] - held)
    np.testing.assert_allclose(line_of(top, "data, adjusted").get_data(), [data["u"], adjusted])
    grid, curve = top.lines[1].get_data()
    np.testing.assert_allclose(curve, 1 + 2 * grid - 3 * held)


def test_a_share_of_trials_has_wilsons_interval():
    data = {"k": [0, 3, 40, 5], "n": [10, 9, 50, 5], "x": [1, 3, 7, 9]}
    _, figure = drawn(study("k ~ binomial(n, x / 10)", data))
    bars = np.array(figure.panels[0].collections[0].get_segments())[..., 1]
    one_sd = 2 * stats.norm.cdf(1) - 1
    tests = map(stats.binomtest, data["k"], data["n"])
    np.testing.assert_allclose(bars, [t.proportion_ci(one_sd, "wilson") for t in tests], atol=1e-12)
