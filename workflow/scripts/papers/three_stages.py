"""Brewer's three stages of knowledge, on the joint space of one parameter and one datum."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, normalised
from occamflow.report.style import COLOURS, INK, WIDTH, titled
from occamflow.store.layout import Results
from papers.panels import lettered, shade_posterior

_SHADES = LinearSegmentedColormap.from_list("density", ["white", COLOURS[0], "#06283D"])
_TITLES = ("$p_0$: nothing known", r"$p_1$: $p(D\,|\,\theta)$ known", "$p_2$: $D$ known")


def draw(results: Results) -> Figure:
    sweep, constants = results.sweep.isel(model=0), results.constants
    theta, width, observed = (
        sweep["theta"].values,
        constants["reference_width"],
        constants["observed"],
    )
    entropy, likelihood = sweep["log_entropic_weight"].values, sweep["log_evidence"].values
    marginals = normalised(np.array([0 * theta, entropy, entropy + likelihood])) / np.gradient(
        theta
    )

    data = np.linspace(-2.7 * width, 2.7 * width, 181)[:, None]
    noise = constants["noise"] * np.exp(constants["growth"] * theta)
    # The last stage lies on a line, which is drawn as a strip.
    strip = np.abs(data - observed) < 0.06 * width
    conditionals = (_normal(data, 0, width), _normal(data, theta, noise), strip)

    figure = Figure(figsize=(WIDTH, 3.9), layout="constrained")
    joint, lower = figure.subplots(2, 3, sharex=True, sharey="row", height_ratios=[2, 1])
    for upper, axes, marginal, conditional in zip(
        joint, lower, marginals, conditionals, strict=True
    ):
        extent = (theta[0], theta[-1], data[0, 0], data[-1, 0])
        upper.imshow(
            marginal * conditional, _SHADES, vmin=0, extent=extent, origin="lower", aspect="auto"
        )
        shade_posterior(axes, theta, marginal)
        axes.set(xlabel=r"parameter $\theta$", ylim=(0, 1.08 * marginals.max()))
    joint[2].annotate("observed", (theta[0], observed), (4, 6), textcoords="offset points")
    joint[1].axhline(observed, color=INK, ls=":", lw=0.9)
    joint[0].set_ylabel("datum $D$")
    lower[0].set_ylabel(r"density of $\theta$")
    figure.align_ylabels()
    lettered(joint, _TITLES)
    return titled(figure, results.table.attrs["title"], is_simulated=False)


def _normal(x: Array, mean: Array | float, sd: Array | float) -> Array:
    return np.exp(-0.5 * ((x - mean) / sd) ** 2 - LOG_ROOT_TWO_PI) / sd
