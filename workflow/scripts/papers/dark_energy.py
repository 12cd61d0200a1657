"""Three models of dark energy, judged with and without the entropic prior."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from occamflow.report.style import BAND, COLOURS, INK, LINES, WIDTH, titled
from occamflow.store.files import read_result
from occamflow.store.layout import Results
from papers.panels import legend_below, lettered
from papers.regions import credible_regions

_LABELS = {"lambda": r"$\Lambda$", "constant_w": "constant $w$", "w0_wa": "$w_0$–$w_a$"}
_STYLES = dict(zip(_LABELS, zip(COLOURS, LINES, strict=True), strict=False))
_BAR = 0.38


def draw(results: Results) -> Figure:
    figure = Figure(figsize=(WIDTH, 5.4), layout="constrained")
    panels = figure.subplots(2, 2).ravel()
    for axes, fill in zip(panels, (_distances, _parameters, _verdicts, _widths), strict=True):
        fill(axes, results)
    lettered(panels, ["Hubble diagram", "posteriors", "verdicts", "other references"])
    legend_below(figure)
    figure.align_labels()
    return titled(figure, results.table.attrs["title"], bool(results.data.attrs["simulated"]))


def _distances(axes: Axes, results: Results) -> None:
    """Draw the data and each model's 68% band, less the cosmological constant's curve."""
    data, fitted = results.data_of("mu"), results.fit_of("lambda", "fitted", "mu")
    z = data["z"].values
    baseline = fitted["fitted"].values
    for name, (colour, line) in _STYLES.items():
        band = results.fit_of(name, "prediction", "mu")["quantiles"].sel(level=[0.16, 0.84])
        band = band - baseline
        axes.plot(z, band.T, line, color=colour, lw=1)
        if name == "lambda":
            axes.fill_between(z, *band, color=colour, alpha=0.2, lw=0)
    residuals = data["mu"].values - baseline
    axes.errorbar(z, residuals, fitted["error"].values, fmt="o", color=INK, ms=3, elinewidth=0.6)
    axes.set(xscale="log", xlabel="redshift", ylabel=r"$\mu - \mu_\Lambda$ (magnitudes)")
    axes.xaxis.set_major_formatter("{x:g}")


def _parameters(axes: Axes, results: Results) -> None:
    """Draw each model's credible region of the matter density and the equation of state."""
    for name, (colour, line) in _STYLES.items():
        posterior = results.fit(name, "posterior")
        if "w0" in posterior:
            credible_regions(axes, posterior["omega_m"], posterior["w0"], colour, line)
        else:
            for tail, width in ((0.025, 1.2), (0.16, 4)):
                ends = np.quantile(posterior["omega_m"], [tail, 1 - tail])
                axes.hlines(-1, *ends, color=colour, lw=width, zorder=3)
    if results.data.attrs["simulated"]:
        truth = results.constants["true_omega_m"], -1
        axes.plot(*truth, "*", color=INK, ms=9, mec="white", mew=0.5, zorder=4, label="truth")
    axes.set(xlabel=r"matter density, $\Omega_\mathrm{m}$", ylabel="equation of state, $w_0$")
    axes.set_xlim(left=0)


def _verdicts(axes: Axes, results: Results) -> None:
    """Draw each model's probability, under equal priors and under the entropic prior."""
    table, places = results.table.sel(model=list(_LABELS)), np.arange(len(_LABELS))
    colours = COLOURS[: len(places)]
    usual = axes.bar(places - _BAR / 2, table["probability"], _BAR, fc="white", ec=colours)
    entropic = axes.bar(places + _BAR / 2, table["entropic_probability"], _BAR, color=colours)
    for bars in (usual, entropic):
        axes.bar_label(bars, fmt="%.2f", fontsize=8, padding=1)
    keys = [Patch(fc="white", ec=INK, label="equal priors"), Patch(fc=BAND, label="entropic prior")]
    axes.legend(handles=keys, loc="upper center", ncols=2, handlelength=1, columnspacing=1)
    axes.set_xticks(places, _LABELS.values())
    axes.set(xlabel="model", ylabel="posterior probability", ylim=(0, 1.2))
    axes.set_yticks(np.linspace(0, 1, 6))


def _widths(axes: Axes, results: Results) -> None:
    """Draw each model's entropic probability as the reference narrows and widens."""
    probabilities = read_result(results.layout.entropy)["entropic_probability"]
    widths = probabilities["width"].values
    for name, (colour, line) in _STYLES.items():
        curve = probabilities.sel(model=name)
        axes.plot(widths, curve, line, color=colour, marker="o", ms=3, label=_LABELS[name])
    axes.axvline(1, color=BAND, lw=0.7, zorder=0)
    axes.set(xscale="log", xlabel="relative width of the reference", ylim=(-0.03, 1.03))
    axes.set_ylabel("probability, entropic prior")
    axes.set_xticks(widths, [f"{width:g}" for width in widths])
    axes.xaxis.set_minor_locator(NullLocator())
