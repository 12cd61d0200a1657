"""Distributions found numerically by maximum entropy, drawn over their known forms."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats

from occamflow.report.style import BAND, COLOURS, WIDTH, titled
from papers.panels import legend_below, lettered


def draw(solutions: xr.Dataset) -> Figure:
    mean, mu, sigma, face = (
        solutions.attrs[key] for key in ("mean_count", "mu", "sigma", "mean_face")
    )
    figure = Figure(figsize=(WIDTH, 3.0), layout="constrained")
    left, middle, right = panels = figure.subplots(1, 3)
    titles = [
        rf"Poisson, $\langle N \rangle = {mean:g}$",
        rf"Gaussian, $\sigma = {sigma:g}$",
        rf"Jaynes' die, $\langle i \rangle = {face:g}$",
    ]
    lettered(panels, titles)
    known = {"color": BAND, "alpha": 0.55, "lw": 0, "label": "known form"}
    solved = {"color": COLOURS[0], "marker": "o", "ms": 3.5, "ls": "", "clip_on": False}
    solved["label"] = "maximum entropy, solved numerically"

    poisson = solutions["poisson"].sel(count=slice(0, 3 * mean))
    left.bar(poisson["count"], stats.poisson.pmf(poisson["count"], mean), **known)
    left.plot(poisson["count"], poisson, **solved)
    left.set(xlabel="count $N$", ylabel="probability")

    gaussian = solutions["gaussian"].sel(x=slice(mu - 3.5 * sigma, mu + 3.5 * sigma))
    x = np.linspace(gaussian["x"].values[0], gaussian["x"].values[-1], 200)
    middle.fill_between(x, stats.norm.pdf(x, mu, sigma), **known)
    middle.plot(gaussian["x"], gaussian, **solved)
    middle.set(xlabel="$x$", ylabel="probability density", ylim=(0, None))

    # Geometric, with the one positive ratio that gives the mean.
    faces = solutions["face"].values
    roots = np.polynomial.polynomial.polyroots(faces - face)
    weights = roots[np.isreal(roots)].real.max() ** faces
    right.bar(faces, weights / weights.sum(), **known)
    right.plot(faces, solutions["die"], **solved)
    right.set(xlabel="face $i$", ylabel="probability", xticks=faces)
    legend_below(figure)
    return titled(figure, "Three laws from maximum entropy", is_simulated=False)
