"""A line of progress, shown only once a model has taken a while."""

import math
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

from occamflow.inference.budget import Progress

_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN_LOG_LINES = 15.0

# Where progress goes if not to sys.stderr, which the command line holds back.
stream: TextIO | None = None


@contextmanager
def meter(model: str) -> Iterator[Progress]:
    start, done, bar = time.monotonic(), 0, None

    def advance(points: int) -> None:
        nonlocal done, bar
        done += points
        if bar is not None:
            bar.update(points)
        elif time.monotonic() - start > _QUIET_SECONDS:
            bar = stack.enter_context(_bar(model, done))

    with ExitStack() as stack:
        yield advance
    start, bar = math.inf, None  # posterior draws may report later, and must open no bar


class Tally:
    """Meters that also count the points of each model."""

    def __init__(self) -> None:
        self.points: Counter[str] = Counter()

    @contextmanager
    def meter(self, model: str) -> Iterator[Progress]:
        def advance(points: int) -> None:
            self.points[model] += points
            show(points)

        with meter(model) as show:
            yield advance


def _bar(model: str, done: int) -> Any:
    from tqdm import tqdm  # most work ends before it is needed

    file = stream or sys.stderr
    return tqdm(
        file=file,
        desc="".join(filter(str.isprintable, model)),
        initial=done,
        unit=" points",
        unit_scale=True,
        mininterval=0.5 if file.isatty() else _SECONDS_BETWEEN_LOG_LINES,
        maxinterval=_SECONDS_BETWEEN_LOG_LINES,
        leave=False,
    )
