"""Credible regions of two parameters, from posterior draws."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import stats

_SHARES = (0.95, 0.68)
_GRID = 60


def credible_regions(axes: Axes, x: ArrayLike, y: ArrayLike, colour: str, line: str) -> None:
    """Draw the contours of the smoothed density that enclose 68% and 95% of the draws."""
    draws = np.array([np.ravel(x), np.ravel(y)])
    density = stats.gaussian_kde(draws)
    low, high = np.quantile(draws, [0.003, 0.997], axis=1)
    margins = 0.12 * (high - low)
    grid = np.meshgrid(*np.linspace(low - margins, high + margins, _GRID).T)
    heights = density(np.reshape(grid, (2, -1))).reshape(_GRID, _GRID)
    levels = np.quantile(density(draws), 1 - np.array(_SHARES))
    axes.contourf(*grid, heights, [levels[-1], np.inf], colors=colour, alpha=0.2)
    axes.contour(*grid, heights, levels, colors=colour, linestyles=line, linewidths=1)
