"""CPU times and tables."""

import statistics
import time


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
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
