"""CPU times and tables."""

import signal
import statistics
import time
from contextlib import contextmanager
from itertools import chain


class OutOfTime(BaseException):
    """Not an Exception, so that the code being timed does not catch it."""


@contextmanager
def cpu_limit(seconds):
    """Raises OutOfTime once the process has spent this much CPU time in the block."""

    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def median_seconds(work, repeats):
    """The median CPU time of `work(repeat)`, after one call that pays for imports."""
    work(repeats)
    times = []
    for repeat in range(repeats):
        start = time.process_time()
        work(repeat)
        times.append(time.process_time() - start)
    return statistics.median(times)


def print_table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
