"""The settings of NumPy and BLAS under which the numerics run."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


class _OneThread:
    """Holds BLAS to one thread while any of the user's threads is inside.

    That limit belongs to the whole process. So the first to enter sets it, and the last to leave
    puts back what the user had.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


_ONE_THREAD = _OneThread()


@contextmanager
def numerics() -> Iterator[None]:
    """Silence floating-point warnings and hold BLAS to one thread, until the block is left.

    Overflow is routine far out in a prior, and threads only slow down matrices as small as ours.
    """
    with np.errstate(all="ignore"), _ONE_THREAD:
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
