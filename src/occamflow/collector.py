"""Python's garbage collector, in a process that is ours to tune."""

import atexit
import gc


def spare_the_collector() -> None:
    """Left alone, it walks all that the libraries import again and again, and once more at exit."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
