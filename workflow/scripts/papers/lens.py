"""Brewer's gravitational lens: the evidence for two sources, and what the prior odds make of it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure, SubFigure
from scipy import special

from occamflow.arrays import Array
from occamflow.report.style import BAND, COLOURS, INK, LINES, WIDTH, titled
from occamflow.store.layout import Results
from papers.panels import lettered
from papers.regions import credible_regions

_SOURCES = {"sersic": "Sérsic", "blobs": "blobs"}
_LARGEST_RESIDUAL = 4.0  # in sds of the noise


def draw(results: Results) -> Figure:
    figure = Figure(figsize=(WIDTH, 6.9), layout="constrained")
    upper, lower = figure.subfigures(2, height_ratios=[4.1, 2.5], squeeze=False)[:, 0]
    pictures = _pictures(upper, results)
    evidence, verdict = lower.subplots(1, 2, width_ratios=[1, 1.15])
    _evidences(evidence, results)
    _verdict(verdict, results)
    titles = [
        "image",
        *(f"fit, {label}" for label in _SOURCES.values()),
        "the lens",
        *(f"residuals, {label}" for label in _SOURCES.values()),
        "evidence",
        "verdict",
    ]
    lettered([*pictures, evidence, verdict], titles)
    return titled(figure, results.table.attrs["title"], bool(results.data.attrs["simulated"]))


def _pictures(figure: SubFigure, results: Results) -> list[Axes]:
    """The image and each fit above; the lens's posterior and each fit's residuals below."""
    above, below = figure.subplots(2, 3)
    image = results.data["image"].values
    fits = [results.fit(name, "fitted") for name in _SOURCES]
    noise = fits[0]["error"].values
    images = [image, *(fit["fitted"].values for fit in fits)]
    brightness = Normalize(0, image.max())
    _image_row(above, results, images, brightness, "magma", "surface brightness")
    residuals = [(image - fitted) / noise for fitted in images[1:]]
    deviation = CenteredNorm(halfrange=_LARGEST_RESIDUAL)
    _image_row(below[1:], results, residuals, deviation, "RdBu_r", "residual / noise")
    for axes, residual in zip(below[1:], residuals, strict=True):
        axes.text(
            0.04,
            0.04,
            rf"$\chi^2$ = {residual @ residual:.0f}",
            transform=axes.transAxes,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1.5},
        )
    _lens(below[0], results)
    return [*above, *below]


def _image_row(
    panels: Array, results: Results, images: list[Array], norm: Normalize, colours: str, label: str
) -> None:
    x, y = (np.unique(results.data[name].values) for name in "xy")
    for axes, image in zip(panels, images, strict=True):
        mesh = axes.pcolormesh(
            x, y, image.reshape(len(y), len(x)), norm=norm, cmap=colours, rasterized=True
        )
        axes.set(xlabel="$x$ (arcsec)", xticks=[-1, 0, 1], yticks=[-1, 0, 1], box_aspect=1)
        axes.spines[:].set_visible(True)
    panels[0].set_ylabel("$y$ (arcsec)", labelpad=0)
    panels[-1].figure.colorbar(mesh, cax=panels[-1].inset_axes([1.05, 0, 0.06, 1]), label=label)


def _lens(axes: Axes, results: Results) -> None:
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
    """Each model falls from its best fit to its evidence by its Occam factor."""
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
