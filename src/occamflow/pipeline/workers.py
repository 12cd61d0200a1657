"""The processes that do a local run's jobs, so that none pays for a start-up of its own."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from occamflow.errors import StudyError


class Workers:
    def __init__(self, count: int, prepare: Callable[[], None]) -> None:
        """Each calls `prepare` first. Make them while no other thread is at work."""
        # Forked workers need no second start-up, but only Linux forks safely.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._pool = ProcessPoolExecutor(count, context, _join, (prepare,))
        self._pool.submit(int).result()  # which is when they fork

    def do(self, perform: Callable[[str], None], job: str) -> None:
        try:
            self._pool.submit(perform, job).result()
        except BrokenExecutor:
            raise StudyError(
                f"a process died during {job}, as happens when memory runs out or a function of "
                "yours crashes. Run again, with fewer cores: finished work is kept."
            ) from None

    def kill(self) -> None:
        for worker in multiprocessing.active_children():
            worker.kill()

    def stop(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _join(prepare: Callable[[], None]) -> None:
    def watch() -> None:
        """A worker must not outlive its leader."""
        leader = multiprocessing.parent_process()
        assert leader is not None
        leader.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A broken pool ends its workers by SIGTERM, which the handler forked from Snakemake swallows.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
    prepare()
