"""Stopping at once on Ctrl-C or SIGTERM, where Snakemake would let the running jobs finish."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_STOPPING = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def watching(
    announce: Callable[[signal.Signals], None], stop: Callable[[], None]
) -> Iterator[None]:
    """On either signal, `announce` it, interrupt Snakemake, and `stop` the running jobs.

    Snakemake puts its own handler on SIGTERM later, so a thread listens on Python's wakeup
    descriptor instead, which hears of every signal whatever its handler.
    """
    main = threading.main_thread()
    if threading.current_thread() is not main:  # no other may handle signals
        yield
        return
    handlers = {number: signal.getsignal(number) for number in _STOPPING}
    # A shell has its background jobs ignore Ctrl-C.
    heeded = [
        number
        for number in _STOPPING
        if number == signal.SIGTERM or handlers[number] != signal.SIG_IGN
    ]
    is_due = threading.Event()
    reader, writer = socket.socketpair()

    def watch() -> None:
        """Wait for signals on the wakeup descriptor, which gives each as one byte."""
        with reader:
            while received := reader.recv(1):
                if received[0] in heeded:
                    announce(signal.Signals(received[0]))
                    is_due.set()
                    os.kill(os.getpid(), signal.SIGINT)
                    stop()
                    reader.recv(1)  # our own signal

    def interrupt(*_: object) -> None:
        """Raise KeyboardInterrupt, on which Snakemake also cancels a cluster's jobs."""
        if is_due.is_set():
            is_due.clear()
            raise KeyboardInterrupt

    writer.setblocking(False)
    earlier = signal.set_wakeup_fd(writer.fileno())
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, lambda *_: None)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        if threading.current_thread() is main:  # or else the process is ending
            signal.set_wakeup_fd(earlier)
            for number, handler in handlers.items():
                signal.signal(number, handler)
            writer.close()
