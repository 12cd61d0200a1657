"""A line of progress, shown only once a model has taken a while."""

import math
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from occamflow.errors import printable
from occamflow.inference.budget import Progress

_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN_UPDATES = 0.5
_SECONDS_BETWEEN_LOG_LINES = 15.0

# Set by the workflow, whose log may have a plain line of progress now and then. The Python
# interface shows progress only where someone is watching.
stream: TextIO | None = None


@contextmanager
def meter(model: str) -> Iterator[Progress]:
    """Yield a function that counts a model's evaluated points and shows their total.

    The line is redrawn in place on a terminal, and cleared at the end.
    """
    next_time, done, shown = time.monotonic() + _QUIET_SECONDS, 0, ""
    file = stream or sys.stderr

    def advance(points: int) -> None:
        nonlocal next_time, done, shown
        done += points
        if (now := time.monotonic()) < next_time:
            return
        line = f"{printable(model)}: {done:,} points"
        if _is_watched(file):
            next_time, shown = now + _SECONDS_BETWEEN_UPDATES, line
            print(line, end="\r", file=file, flush=True)
        else:
            next_time = now + _SECONDS_BETWEEN_LOG_LINES
            if stream:
                print(line, file=file, flush=True)

    try:
        yield advance
    finally:
        next_time = math.inf  # posterior draws may report later, and must show nothing
        if shown:
            print(" " * len(shown), end="\r", file=file, flush=True)


def _is_watched(file: TextIO | None) -> bool:
    """Return whether the file is a terminal or a notebook's cell."""
    return file is not None and (file.isatty() or type(file).__module__.startswith("ipykernel"))


class Tally:
    """A source of meters that also keeps each model's count of points."""

    def __init__(self) -> None:
        self.points: Counter[str] = Counter()

    @contextmanager
    def meter(self, model: str) -> Iterator[Progress]:
        def advance(points: int) -> None:
            self.points[model] += points
            show(points)

        with meter(model) as show:
            yield advance
