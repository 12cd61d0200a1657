"""Letting one run at a time use a folder, by a lock that cannot outlive a killed run.

The lock is `flock` where the file system has it. Elsewhere each run keeps a lease: a file that
names its process, and whose date it renews as a heartbeat.
"""

import json
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from occamflow.store.files import write_text, writing
from occamflow.store.ownership import OWN_FOLDER, read_json

_SECONDS_BETWEEN_BEATS = 2.0
_SECONDS_UNTIL_DEAD = 60.0  # without a beat; a network file system can hide one for half as long


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold the folder's lock. `on_wait` is called once if another run has to be waited for."""
    path = folder / OWN_FOLDER / "lock"
    with ExitStack() as stack:
        with writing(path):
            file = stack.enter_context(path.open("a"))
        try:
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(file, fcntl.LOCK_EX)
        except (ImportError, OSError):  # Windows and some cluster file systems have no flock
            stack.enter_context(_leased(path.with_name("leases"), on_wait))
        yield


@contextmanager
def _leased(folder: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold a lease in this folder.

    Each run writes its lease, and goes ahead if it then finds none of another live run. Otherwise
    it withdraws its own and tries again.
    """
    lease = folder / f"{uuid.uuid4().hex}.json"
    holder = {"host": _host(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    first_seen: dict[tuple[Path, int], float] = {}
    has_waited = False
    while True:
        write_text(json.dumps(holder), lease)
        if not [
            path for path in folder.glob("*.json") if path != lease and _holds(path, first_seen)
        ]:
            break
        lease.unlink()
        if not has_waited:
            on_wait()
        has_waited = True
        time.sleep(random.uniform(0.1, 0.5))  # so that two which came together do not again

    released = threading.Event()

    def beat() -> None:
        while not released.wait(_SECONDS_BETWEEN_BEATS):
            with suppress(OSError):
                os.utime(lease)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        released.set()
        lease.unlink(missing_ok=True)


def _holds(lease: Path, first_seen: dict[tuple[Path, int], float]) -> bool:
    """Return whether the lease's run is alive, and remove the lease if it is not.

    `first_seen` remembers when each heartbeat from another machine was first noticed.
    """
    holder, is_alive = read_json(lease, dict), False
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        if holder.get("host") == _host():
            process = psutil.Process(holder["pid"])
            is_same = abs(process.create_time() - holder["started"]) < _SECONDS_BETWEEN_BEATS
            is_alive = is_same and process.status() != psutil.STATUS_ZOMBIE
        else:  # by our clock alone, since the other machine's may differ
            since = first_seen.setdefault((lease, lease.stat().st_mtime_ns), time.monotonic())
            is_alive = time.monotonic() - since < _SECONDS_UNTIL_DEAD
    if not is_alive:
        lease.unlink(missing_ok=True)
    return is_alive


def _host() -> str:
    """Identify the machine and its process namespace.

    Containers can share a host name and yet not see each other's processes.
    """
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"
