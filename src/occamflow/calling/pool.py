"""Calls shared among processes: our own, or those of a pool that the user brings."""

import multiprocessing
import numbers
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.inference.caller import Caller, UserFunction
from occamflow.study.user_code import UserCode


class Pool(Protocol):
    """Anything with a `map` that keeps the order, such as a `multiprocessing.Pool`."""

    def map(self, function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterable[Any]: ...


# The state of a worker process, which `_start` sets.
_function: UserFunction
_code: UserCode | None
_reported: set[Path] = set()


@contextmanager
def pooled(caller: Caller, pool: Pool | int, code: UserCode | None = None) -> Iterator[None]:
    """Within this context, the caller hands its calls to this pool, or to so many processes.

    The files that a study's `code` opens in those processes are noted in this one too.
    """
    with ExitStack() as stack:
        stack.callback(setattr, caller, "spread", caller.spread)
        if hasattr(pool, "map"):
            # `imap` gives each result as it comes, so that a checkpoint can keep it at once.
            each = getattr(pool, "imap", pool.map)
            caller.spread = partial(each, partial(_call, caller.function))
        elif not (isinstance(pool, numbers.Integral) and pool > 0):
            raise StudyError(f"pool: give a number of processes or a pool, not {pool!r}.")
        elif pool > 1:
            executor = stack.enter_context(_processes(int(pool), caller.function, code))
            caller.spread = partial(_in_processes, executor, code)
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
def _processes(count: int, function: UserFunction, code: UserCode | None) -> Iterator[Executor]:
    """Start worker processes, and give each the function once.

    Where they are forked, the function can be a closure or belong to a notebook.
    """
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(count, context, _start, (function, code))
    try:
        yield executor
    except BrokenProcessPool:
        raise StudyError(
            "a process died while it called the log likelihood, as happens when memory runs out "
            "or compiled code crashes."
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)


def _in_processes(
    executor: Executor, code: UserCode | None, batches: list[Array]
) -> Iterator[Array]:
    """Yield ln L for each batch in order, and note the files that the workers opened."""
    for logs, opened in executor.map(_in_process, batches):
        if code:
            for path in opened:
                code.note(path)
        yield logs


def _start(function: UserFunction, code: UserCode | None) -> None:
    """Set up a worker process."""
    global _function, _code
    _function, _code = function, code
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the parent to act on
    end_with_parent()


def _in_process(points: Array) -> tuple[Array, set[Path]]:
    """In a worker, return ln L at the points, and the files opened since it last reported."""
    logs = _call(_function, points)
    opened = _code.files.keys() - _reported if _code else set()
    _reported.update(opened)
    return logs, opened


def _call(function: UserFunction, points: Array) -> Array:
    with np.errstate(all="ignore"):  # as in the parent
        return function(points)
