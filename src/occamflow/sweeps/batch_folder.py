"""Which points each stored batch holds, so that a changed sweep computes only what is new.

Beside each batch lies the list of its points, written when its job starts. A plan takes over
those lists and cuts the rest of the grid. It is therefore the same before, during and after a
run, as it must be, since every job on a cluster makes it again.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from occamflow.arrays import Array
from occamflow.store.batches import read_arrays, write_arrays
from occamflow.sweeps.experiment import Experiment, Points

_POINTS = ".points"


@dataclass(frozen=True, eq=False)
class PlannedBatch:
    """A batch of points, whose results may or may not be on file yet."""

    path: Path  # of the results
    points: Points
    places: Array  # on today's grid; -1 for points that it no longer has


@dataclass(frozen=True)
class BatchFolder:
    """The folder in which an experiment's batches are stored."""

    experiment: Experiment
    folder: Path

    def batches(self, was_finished: Callable[[Path], bool]) -> list[PlannedBatch]:
        """Return batches that hold each point of the grid once, in the grid's order.

        Stored batches are taken over where they are of use. `was_finished` says whether a batch's
        file was ever completed, and must stay true while that file is being made again.
        """
        experiment, planned = self.experiment, []
        is_covered = np.zeros(experiment.size, bool)
        for listed in sorted(self.folder.glob(f"{self.key[:8]}*{_POINTS}")):
            try:
                points, path = self._read(listed), listed.with_suffix(".npz")
            except (BadZipFile, EOFError, ValueError):  # damaged, so its points are cut afresh
                continue
            places = experiment.places(points)
            wanted = places[places >= 0]
            # An unfinished batch of a wider sweep would do work that nobody wants.
            is_of_use = len(wanted) == len(places) or (len(wanted) > 0 and was_finished(path))
            if is_of_use and not is_covered[wanted].any():
                is_covered[wanted] = True
                planned.append(PlannedBatch(path, points, places))
        for batch in experiment.batches():
            if len(places := batch[~is_covered[batch]]):
                points = experiment.points(places)
                planned.append(PlannedBatch(self._path(points), points, places))
        return sorted(planned, key=lambda batch: batch.places.max())

    def solve(self, batch: PlannedBatch) -> dict[str, Array]:
        """Store the batch's list of points, solve them, and store and return the results."""
        # By position, since a key could take the name of an argument of NumPy's.
        columns = {f"key_{i}": batch.points[key] for i, key in enumerate(sorted(batch.points))}
        write_arrays(columns, batch.path.with_suffix(_POINTS))
        results = dict(self.experiment.solve(batch.points))
        write_arrays(results, batch.path)
        return results

    def forget_other_settings(self) -> None:
        """Remove the batches of other data, models or swept keys."""
        for path in self.folder.glob("*.*"):
            if path.suffix in (_POINTS, ".npz") and not path.name.startswith(self.key[:8]):
                path.unlink()

    def _read(self, listed: Path) -> Points:
        """Read a batch's list of points."""
        return dict(zip(sorted(self.experiment.axes), read_arrays(listed).values(), strict=True))

    @cached_property
    def key(self) -> str:
        """A hash of the experiment's settings. Its batches' file names start with part of it."""
        return hashlib.sha256(repr(self.experiment.settings).encode()).hexdigest()

    def _path(self, points: Points) -> Path:
        return self.folder / f"{self.key[:8]}{points_digest(points)[:10]}.npz"


def points_digest(values: Points) -> str:
    """Return a hash of the points' values, whatever the order of the keys."""
    return hashlib.sha256(b"".join(values[key].tobytes() for key in sorted(values))).hexdigest()
