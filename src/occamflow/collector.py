"""Python's garbage collector, in a process that is ours to tune.

Left alone, it walks all that the libraries import again and again, and once more at exit.
"""

import atexit
import gc

_WHILE_IMPORTING, _WHILE_WORKING = 1_000_000, 10_000  # new objects between collections


def spare_the_collector() -> None:
    gc.set_threshold(_WHILE_IMPORTING)
    atexit.register(gc.freeze)


def resume_collecting() -> None:
    """Of what is made from now on, which may hold large arrays."""
    gc.freeze()
    gc.set_threshold(_WHILE_WORKING)
