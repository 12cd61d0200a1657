"""Starts for the groups' climbs at new points, from their peaks at one point."""

from collections.abc import Sequence

import numpy as np

from occamflow.arrays import Values
from occamflow.evidence.likelihood.base import count_points
from occamflow.inference.lattice.peaks import Peaks
from occamflow.model.prior import Prior


class KnownPeaks:
    """Each group's peak in the scores of the effects `names`, at the one point `values`.

    Where the data fix an effect well, its value stays put when its prior moves, but its score does
    not. So each peak is split into the prior and a Gaussian likelihood, and at another point that
    likelihood is joined with the prior there.
    """

    def __init__(self, prior: Prior, names: Sequence[str], peaks: Peaks, values: Values) -> None:
        self._prior, self._names, self._peaks = prior, names, peaks
        self._centres = peaks.centres[:, 0]
        self._sds = np.linalg.norm(peaks.roots[:, :, 0], axis=1)
        effects = prior.values(dict(zip(names, self._centres, strict=True)), values)
        self._effects = {name: effects[name] for name in names}
        self._one_sd_higher = {
            name: prior[name].from_score(centre + sd, effects)
            for name, centre, sd in zip(names, self._centres, self._sds, strict=True)
            if prior[name].distribution.parameters
        }

    def starts_at(self, values: Values) -> Peaks:
        """Return the peaks that are to be expected at these points."""
        starts = self._peaks.of_cases(np.zeros(count_points(values), dtype=int))
        values = {**values, **self._effects}
        for name, higher in self._one_sd_higher.items():
            axis, prior = self._names.index(name), self._prior[name]
            centre, sd = self._centres[axis], self._sds[axis]
            kept = prior.to_score(values[name], values)  # the score that now gives the old value
            stretch = sd / (prior.to_score(higher, values) - kept)  # of old scores over new ones
            precision = 1 + np.maximum(sd**-2 - 1, 0) * stretch**2
            # At the old peak, the likelihood's slope just balanced the old prior's pull.
            moved = kept + (stretch * centre - kept) / precision
            is_sound = np.isfinite(moved * precision)
            starts.centres[axis] = np.where(is_sound, moved, centre)
            starts.roots[axis] /= np.where(is_sound, np.minimum(sd, 1) * np.sqrt(precision), 1)
        return starts
