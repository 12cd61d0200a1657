"""Stopping at once on Ctrl-C or SIGTERM, where Snakemake would let the running jobs finish."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_STOPPING = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def watching(stop: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Call `stop` from another thread when either comes, and then interrupt Snakemake.

    Snakemake puts its own handler on SIGTERM later, so we listen on Python's wakeup descriptor.
    """
    main = threading.main_thread()
    if threading.current_thread() is not main:  # no other may handle signals
        yield
        return
    handlers = {number: signal.getsignal(number) for number in _STOPPING}
    # A shell has its background jobs ignore Ctrl-C.
    heeded = [own for own in _STOPPING if own == signal.SIGTERM or handlers[own] != signal.SIG_IGN]
    has_stopped = threading.Event()
    reader, writer = socket.socketpair()

    def watch() -> None:
        with reader:
            while received := reader.recv(1):
                if received[0] in heeded and not has_stopped.is_set():
                    stop(signal.Signals(received[0]))
                    has_stopped.set()
                    os.kill(os.getpid(), signal.SIGINT)

    def interrupt(*_: object) -> None:
        """On this, Snakemake also cancels a cluster's jobs."""
        if has_stopped.is_set() and main.is_alive():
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
