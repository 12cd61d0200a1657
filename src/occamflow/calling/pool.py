"""Calls shared among processes: our own, or those of a pool that the user brings."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.inference.caller import Caller, UserFunction


class Pool(Protocol):
    def map(self, function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterable[Any]: ...


_function: UserFunction  # in one of our own processes


@contextmanager
def pooled(caller: Caller, pool: Pool | int) -> Iterator[None]:
    """The caller hands its calls to this pool, or to so many processes."""
    with ExitStack() as stack:
        stack.callback(setattr, caller, "spread", caller.spread)
        if not isinstance(pool, int):
            # `imap` gives each result as it comes, so that a checkpoint can keep it at once.
            caller.spread = partial(getattr(pool, "imap", pool.map), partial(_call, caller.function))
        elif pool > 1:
            caller.spread = partial(stack.enter_context(_processes(caller.function, pool)).map, _own)
        yield


def end_with_parent() -> None:
    """Make this process end when its parent does, even if that is killed."""

    def wait() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def _processes(function: UserFunction, count: int) -> Iterator[ProcessPoolExecutor]:
    """Each is given the function once. By forking, that can be a closure or a notebook's."""
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(count, context, _start, (function,))
    try:
        yield executor
    except BrokenProcessPool:
        raise StudyError(
            "a process died while it called the log likelihood, as happens when memory runs out "
            "or compiled code crashes."
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)


def _start(function: UserFunction) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the parent to act on
    end_with_parent()


def _own(points: Array) -> Array:
    return _call(_function, points)


def _call(function: UserFunction, points: Array) -> Array:
    with np.errstate(all="ignore"):  # as in the parent
        return function(points)
