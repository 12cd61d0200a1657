"""Independent, randomised copies of a Sobol sequence."""

from functools import lru_cache

import numpy as np

from occamflow.arrays import Array, Random

_BITS = 30


class ShiftedSobol:
    """Each copy has its own random digital shift, so their scatter measures the error."""

    def __init__(self, dimensions: int, copies: int, random: Random) -> None:
        self.copies = copies
        self._shifts = random.integers(2**_BITS, size=(copies, dimensions), dtype=np.uint32)

    def take(self, start: int, stop: int) -> Array:
        """Those points of every copy, inside the open unit cube. Copies alternate."""
        dimensions = self._shifts.shape[1]
        base = _base(dimensions, max((stop - 1).bit_length(), 10))[start:stop]
        return ((base[:, None] ^ self._shifts).reshape(-1, dimensions) + 0.5) / 2**_BITS


@lru_cache(maxsize=16)
def _base(dimensions: int, log_count: int) -> Array:
    # Imported here because scipy.stats takes longer to load than most evidences take.
    from scipy.stats import qmc

    points = qmc.Sobol(dimensions, bits=_BITS, rng=0).random_base2(log_count)
    return (points * 2**_BITS).astype(np.uint32)
