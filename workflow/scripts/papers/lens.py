"""Brewer's gravitational lens: the evidence for two sources, and what the prior odds make of it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure
from scipy import special

from occamflow.arrays import Array
from occamflow.report.style import BAND, COLOURS, INK, LINES, WIDTH, titled
from occamflow.store.layout import Results
from occamflow.study.study import Study
from papers.lens_sources import SourcePlane, source_plane
from papers.panels import lettered
from papers.regions import credible_regions

_SOURCES = {"sersic": "Sérsic", "blobs": "blobs"}
_LARGEST_RESIDUAL = 4.0  # in sds of the noise


def draw(results: Results, study: Study) -> Figure:
    figure = Figure(figsize=(WIDTH, 8.6), layout="constrained")
    upper, lower = figure.subfigures(2, height_ratios=[6.1, 2.2], squeeze=False)[:, 0]
    sources, images, residuals = upper.subplots(3, 3)
    evidence, verdict = lower.subplots(1, 2, width_ratios=[1, 1.15])
    _sources(sources, source_plane(results, study))
    _images(images, residuals[1:], results)
    _lens(residuals[0], results)
    _evidences(evidence, results)
    _verdict(verdict, results)
    titles = [
        *("true source", *(f"source, {label}" for label in _SOURCES.values())),
        *("image", *(f"fit, {label}" for label in _SOURCES.values())),
        *("the lens", *(f"residuals, {label}" for label in _SOURCES.values())),
        *("evidence", "verdict"),
    ]
    lettered([*sources, *images, *residuals, evidence, verdict], titles)
    return titled(figure, results.table.attrs["title"], bool(results.data.attrs["simulated"]))


def _sources(panels: Array, plane: SourcePlane) -> None:
    """Draw the true source beside each model's."""
    pictures = [plane.truth, plane.sersic, plane.blobs]
    brightness = Normalize(0, plane.truth.max())
    _picture_row(panels, plane.x, plane.y, pictures, brightness, "magma", "surface brightness")


def _images(above: Array, below: Array, results: Results) -> None:
    """Draw the image and each fit above, and each fit's residuals below."""
    x, y, image = (results.data[name].values for name in ("x", "y", "image"))
    fits = [results.fit(name, "fitted") for name in _SOURCES]
    noise = fits[0]["error"].values
    images = [image, *(fit["fitted"].values for fit in fits)]
    _picture_row(above, x, y, images, Normalize(0, image.max()), "magma", "surface brightness")
    residuals = [(image - fitted) / noise for fitted in images[1:]]
    deviation = CenteredNorm(halfrange=_LARGEST_RESIDUAL)
    _picture_row(below, x, y, residuals, deviation, "RdBu_r", "residual / noise")
    for axes, residual in zip(below, residuals, strict=True):
        axes.text(
            0.04,
            0.04,
            rf"$\chi^2$ = {residual @ residual:.0f}",
            transform=axes.transAxes,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1.5},
        )


def _picture_row(
    panels: Array,
    x: Array,
    y: Array,
    pictures: list[Array],
    norm: Normalize,
    colours: str,
    label: str,
) -> None:
    """Draw pictures on one colour scale. `x` and `y` are those of each pixel, row by row."""
    x, y = np.unique(x), np.unique(y)
    for axes, picture in zip(panels, pictures, strict=True):
        mesh = axes.pcolormesh(
            x, y, picture.reshape(len(y), len(x)), norm=norm, cmap=colours, rasterized=True
        )
        axes.set(xlabel="$x$ (arcsec)", box_aspect=1)
        axes.locator_params(nbins=4, steps=[1, 5, 10])
        axes.spines[:].set_visible(True)
    panels[0].set_ylabel("$y$ (arcsec)", labelpad=0)
    panels[-1].figure.colorbar(mesh, cax=panels[-1].inset_axes([1.05, 0, 0.06, 1]), label=label)


def _lens(axes: Axes, results: Results) -> None:
    """Draw each model's credible region of the lens's radius and shape."""
    for (name, label), colour, line in zip(_SOURCES.items(), COLOURS, LINES, strict=False):
        posterior = results.fit(name, "posterior")
        credible_regions(axes, posterior["einstein_radius"], posterior["axis_ratio"], colour, line)
        axes.plot([], [], line, color=colour, label=label)
    truth = [results.constants[f"true_{name}"] for name in ("einstein_radius", "axis_ratio")]
    axes.plot(*truth, "*", color=INK, ms=7, mew=0, label="truth")
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.3 * (high - low))
    axes.set(xlabel="Einstein radius (arcsec)", ylabel="axis ratio", box_aspect=1)
    axes.locator_params(nbins=4)
    axes.legend(
        loc="upper left",
        ncols=2,
        fontsize=8,
        handlelength=1.3,
        columnspacing=0.7,
        borderpad=0,
        labelspacing=0.2,
    )


def _evidences(axes: Axes, results: Results) -> None:
    """Draw each model's fall from its best fit to its evidence, which is its Occam factor."""
    table = results.table.sel(model=list(_SOURCES))
    best_fits, evidences = table["max_log_likelihood"].values, table["log_evidence"].values
    for place, (best_fit, evidence) in enumerate(zip(best_fits, evidences, strict=True)):
        colour = COLOURS[place]
        axes.plot([place, place], [best_fit, evidence], color=colour)
        axes.plot(place, best_fit, "o", color=colour, mfc="white", ms=5)
        axes.plot(place, evidence, "o", color=colour, ms=5)
        notes = [
            (best_fit, "best fit"),
            (evidence, f"$\\ln Z = {evidence:.1f}$"),
        ]
        for height, note in notes:
            axes.annotate(
                note, (place, height), (6, 0), textcoords="offset points", va="center", fontsize=8
            )
    axes.text(
        0.95,
        (best_fit + evidence) / 2,
        "Occam factor",
        rotation=90,
        ha="right",
        va="center",
        fontsize=8,
    )
    axes.set_xticks(range(len(_SOURCES)), _SOURCES.values())
    axes.set(xlim=(-0.15, 1.95), xlabel="source", ylabel="log likelihood", ymargin=0.12)


def _verdict(axes: Axes, results: Results) -> None:
    """Draw the probability of the Sérsic source against the prior odds."""
    table = results.table.sel(model=list(_SOURCES))
    # Both are prior odds, in decades.
    stated = np.log10(np.divide(*table["prior_probability"].values))
    balance = table["log_evidence"].diff("model").item() / np.log(10)
    decades = np.linspace(min(stated, balance, 0) - 3, max(stated, balance, 0) + 3, 400)

    def probability(decade: Array | float) -> Array:
        return special.expit(np.log(10) * (decade - balance))

    axes.axhline(0.5, color=BAND, lw=0.7)
    axes.plot(decades, probability(decades), color=INK)
    marks = {
        "even odds": (0.0, "o", COLOURS[2]),
        "Brewer's bet": (stated, "s", COLOURS[3]),
        "turning point": (balance, "D", BAND),
    }
    for label, (decade, marker, colour) in marks.items():
        axes.plot(decade, probability(decade), marker, color=colour, ms=6, label=label)
    axes.xaxis.set_major_formatter(lambda decade, _: f"$10^{{{decade:.0f}}}$" if decade else "1")
    axes.locator_params(axis="x", integer=True, nbins=7)
    axes.set(xlabel="prior odds, Sérsic to blobs", ylabel="probability of Sérsic", xmargin=0)
    axes.legend(
        loc="upper left" if balance > decades.mean() else "lower right",
        fontsize=8,
        handletextpad=0.1,
        borderpad=0,
    )
