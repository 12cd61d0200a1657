"""What the two figures of the lighthouse share."""

import numpy as np
from matplotlib.axes import Axes

from occamflow.arrays import Array
from occamflow.report.style import INK

FLASHES_SHOWN = (1, 2, 3, 10, 30, 100)
REACHES = (6, 6, 6, 3, 3, 3)  # miles shown on each side of the lighthouse


def mark_flashes(axes: Axes, flashes: Array) -> None:
    """Mark the flashes along the foot of the panel, which is the coast."""
    foot = axes.get_xaxis_transform()
    heights = np.full(len(flashes), 0.025)
    axes.plot(flashes, heights, "|", color=INK, ms=6, mew=0.7, transform=foot, label="flashes")
