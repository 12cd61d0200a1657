"""A line of progress, shown only once a model has taken a while."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from occamflow.evidence.target import Progress

_QUIET_SECONDS = 2.0


@contextmanager
def meter(model: str) -> Iterator[Progress]:
    start, done, bar = time.monotonic(), 0, None

    def advance(points: int) -> None:
        nonlocal done, bar
        done += points
        if bar is not None:
            bar.update(points)
        elif time.monotonic() - start > _QUIET_SECONDS:
            from tqdm import tqdm  # most work ends before it is needed

            bar = stack.enter_context(
                tqdm(
                    desc=model,
                    initial=done,
                    unit=" points",
                    unit_scale=True,
                    mininterval=1,
                    leave=False,
                )
            )

    with ExitStack() as stack:
        yield advance
