"""Calls of a user's log likelihood, each of which is made once, counted and checked."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, slices
from occamflow.errors import StudyError

# Batches have one size whoever computes them, since a result's last digits can depend on it.
_BATCH = 128


@dataclass(frozen=True)
class UserFunction:
    """A user's log likelihood, whose failures become a StudyError that names the point at fault.

    It is called with rows of parameter values, and with just one row unless it is vectorized.
    """

    function: Callable[[Array], object]  # of one point, or of them all if it is vectorized
    names: Sequence[str]
    is_vectorized: bool = False

    def __call__(self, points: Array) -> Array:
        try:
            result = self.function(points.copy() if self.is_vectorized else points[0].copy())
        except Exception as error:
            if len(points) > 1:  # halving finds the point at fault, if one is
                self(points[: len(points) // 2])
                self(points[len(points) // 2 :])
            what = error if isinstance(error, StudyError) else f"{type(error).__name__}: {error}"
            cause = error.__cause__ if isinstance(error, StudyError) else error
            raise StudyError(f"the log likelihood failed {self.place(points)}: {what}") from cause
        return self._as_numbers(result, points)

    def place(self, points: Array) -> str:
        """Describe these points for a message, as in "at a=1.0, b=2.0"."""
        if len(points) > 1:
            return f"on {len(points)} points at once"
        values = zip(self.names, points[0].tolist(), strict=True)
        return "at " + ", ".join(f"{name}={value!r}" for name, value in values)

    def _as_numbers(self, result: object, points: Array) -> Array:
        """Return the function's result as one float for each point, or raise a StudyError."""
        logs = np.asarray(result, dtype=object if isinstance(result, tuple) else None)
        if logs.dtype.kind not in "fiu" or logs.size != len(points):
            returned = f"{logs.size} values" if logs.ndim else repr(result)
            raise StudyError(
                f"the log likelihood returned {returned} {self.place(points)}. It must return one "
                "real number for each point."
            )
        logs = logs.astype(float).ravel()
        if np.isposinf(logs).any():
            raise StudyError(
                f"the log likelihood is +inf {self.place(points[np.isposinf(logs)][:1])}. "
                "Return -inf where the parameters are impossible."
            )
        return logs


class Caller:
    """A memoised user function, so that asking again for a point costs nothing.

    `spread`, `on_file` and `record` may be replaced to share out the calls among processes and to
    keep them on disk. None of them changes a result or the count.
    """

    def __init__(self, function: UserFunction) -> None:
        self.function = function
        # From batches of points to the function's results, in order and as they come.
        self.spread: Callable[[list[Array]], Iterable[Array]] = self.in_turn
        self.on_file: dict[bytes, float] = {}  # ln L by the bytes of a point, from an earlier run
        self.record: Callable[[Array, Array], object] = lambda points, logs: None
        self.progress: Callable[[int], object] = lambda calls: None
        self._logs: dict[bytes, float] = {}

    @property
    def count(self) -> int:
        """The number of distinct points evaluated, in this run or in one that it resumes."""
        return len(self._logs)

    @property
    def warnings(self) -> list[str]:
        """A warning if the function has returned NaN anywhere."""
        undefined = [key for key, value in self._logs.items() if np.isnan(value)]
        if not undefined:
            return []
        place = self.function.place(np.frombuffer(min(undefined))[None])
        return [
            f"Its log likelihood was NaN at {len(undefined):,} of {self.count:,} points, such as "
            f"{place}. That counts as zero likelihood; return -inf if that is meant."
        ]

    def in_turn(self, batches: list[Array]) -> Iterable[Array]:
        """Evaluate the batches one after another in this process."""
        return map(self.function, batches)

    def __call__(self, points: Array) -> Array:
        """Return ln L at each point, with -inf in place of NaN and of huge negative numbers."""
        points = np.ascontiguousarray(points, dtype=float)
        keys = [point.tobytes() for point in points]
        fresh = {key: place for place, key in enumerate(keys) if key not in self._logs}
        resumed = {key: self.on_file.pop(key) for key in fresh if key in self.on_file}
        self._logs |= resumed
        self.progress(len(resumed))
        if len(due := points[[place for key, place in fresh.items() if key not in resumed]]):
            size = _BATCH if self.function.is_vectorized else 1
            batches = [due[block] for block in slices(len(due), size)]
            for batch, logs in zip(batches, self.spread(batches), strict=True):
                self.record(batch, logs)
                self._logs.update(zip(map(np.ndarray.tobytes, batch), logs.tolist(), strict=True))
                self.progress(len(batch))
        logs = np.array([self._logs[key] for key in keys])
        return np.where(logs > IMPOSSIBLE, logs, -np.inf)
