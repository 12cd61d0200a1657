"""CPU times and tables."""

import statistics
import time
from itertools import chain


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
