"""The processes that do the jobs, so that no job pays for a start-up of its own.

Snakemake runs jobs from threads, and forking beside a busy thread is unsafe. So one process, the
nursery, is forked while the workflow is read, and forks a worker whenever all are busy.
"""

import multiprocessing
import pickle
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from occamflow.calling.pool import end_with_parent
from occamflow.errors import StudyError

Result = TypeVar("Result")


class Stopped(Exception):
    """The job was given up, because the run was stopped."""


class Workers:
    """A pool of processes that grows on demand, and that can be killed in mid-job."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        """`prepare` is called before a process's first job.

        This forks, so no other thread may be at work.
        """
        self._prepare = prepare
        self._lock = threading.Lock()
        self._idle: list[Connection] = []
        self._is_stopped = False
        self._spawned: list[BaseProcess] = []
        self._nursery: BaseProcess | None = None
        if sys.platform == "linux":  # elsewhere forking is never safe, and each starts afresh
            self._requests, theirs = socket.socketpair()
            context = multiprocessing.get_context("fork")
            self._nursery = context.Process(target=_nurse, args=(theirs, self._requests, prepare))
            self._nursery.start()
            theirs.close()

    def call(self, job: str, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call the function in a worker, and return its result or raise its exception.

        Any thread may ask. `job` names the work in messages.
        """
        try:
            worker = self._take()
            worker.send((function, arguments))
            result, error = worker.recv()
        except (EOFError, OSError):
            if self._is_stopped:
                raise Stopped(job) from None
            self.stop()  # memory may have run out, and the others could run for hours
            raise StudyError(
                f"a process died during {job}, as happens when memory runs out or a function of "
                "yours crashes. Run again, with fewer cores: finished work is kept."
            ) from None
        self._idle.append(worker)
        if error:
            raise error
        return result

    def stop(self) -> None:
        """Kill the pool's workers, whatever they are doing."""
        with self._lock:
            if self._is_stopped:
                return
            self._is_stopped = True
            if self._nursery:
                self._requests.shutdown(socket.SHUT_RDWR)
                self._nursery.join()
                self._requests.close()
            _kill(self._spawned)

    def _take(self) -> Connection:
        """Return the connection to an idle worker, starting one if there is none."""
        with self._lock:
            if self._is_stopped:
                raise EOFError
            if self._idle:
                return self._idle.pop()
            ours, theirs = multiprocessing.Pipe()
            if self._nursery:
                socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
            else:
                context = multiprocessing.get_context("spawn")
                self._spawned.append(context.Process(target=_serve, args=(theirs, self._prepare)))
                self._spawned[-1].start()
            theirs.close()
            return ours


def _nurse(
    requests: socket.socket, leaders_end: socket.socket, prepare: Callable[[], None]
) -> None:
    """Fork a worker for each connection that comes, and kill them all when the leader is gone."""
    _leave_signals_to_the_leader()
    leaders_end.close()
    workers: list[BaseProcess] = []
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        if not workers:
            prepare()
        with Connection(descriptors[0]) as connection:
            context = multiprocessing.get_context("fork")
            workers.append(context.Process(target=_serve, args=(connection, None)))
            workers[-1].start()
    _kill(workers)


def _serve(connection: Connection, prepare: Callable[[], None] | None) -> None:
    """Answer calls on the connection until it closes. This is a worker's whole life."""
    _leave_signals_to_the_leader()
    end_with_parent()
    if prepare:
        prepare()
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            answer: tuple[Any, Exception | None]
            try:
                answer = function(*arguments), None
            except Exception as error:
                answer = None, _sendable(error)
            sys.stdout.flush()  # what a study's functions print; the worker will be killed
            connection.send(answer)


def _sendable(error: Exception) -> Exception:
    """Return the exception, or a RuntimeError with its text if it cannot be pickled."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError("".join(traceback.format_exception_only(error)))


def _leave_signals_to_the_leader() -> None:
    """Make this process survive Ctrl-C and SIGTERM to the whole run.

    If it died first, the leader would take that for a crash.
    """
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # ignoring it would pass on to a function's programs


def _kill(workers: list[BaseProcess]) -> None:
    for worker in workers:
        worker.kill()
        worker.join()
