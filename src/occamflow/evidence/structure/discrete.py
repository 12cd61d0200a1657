"""List the values of discrete parameters, so that the evidence can be summed over them exactly."""

import math

import numpy as np

from occamflow.arrays import Array, random_stream
from occamflow.model.prior import Prior

# Where parents move a range, it is followed this far into their tails.
_PARENT_SCORE = 7.0
_PARENT_DRAWS = 256


def discrete_grid(prior: Prior, most: float) -> dict[str, Array]:
    """Return every combination of the discrete parameters, each as a column (combinations, 1).

    The result is empty if there are more than `most`. Indexed parameters are left out. Where a
    range depends on other parameters, the grid covers all that it can be, so some combinations may
    have no prior probability.
    """
    names = [name for name in prior.names if prior[name].family.is_discrete]
    names = [name for name in names if name not in prior.groupings]
    if not names:
        return {}
    random = random_stream(0)
    extremes = prior.values(
        {
            name: random.choice([-_PARENT_SCORE, 0, _PARENT_SCORE], (_PARENT_DRAWS, 1))
            for name in prior.names
            if name in prior.parents
        }
    )
    ranges = []
    for name in names:
        low, high = prior[name].support(extremes)
        ranges.append((np.nanmin(low), np.nanmax(high) + 1))
    if not math.prod(end - start for start, end in ranges) <= most:
        return {}
    # Not by meshgrid, which takes at most 64 parameters even if each has only one value.
    grid, rest = {}, np.arange(math.prod(end - start for start, end in ranges))[:, None]
    for name, (start, end) in zip(names[::-1], ranges[::-1], strict=True):
        rest, place = np.divmod(rest, end - start)
        grid[name] = start + place.astype(float)
    return {name: grid[name] for name in names}
