"""A file of every call made so far, from which a run that was killed goes on.

An integration depends only on its seed and on the values of its calls. So it resumes by starting
again, and taking each value from the file until it comes to a point that is not there.

The file has one line of text, which names the parameters. Then each call has a record of
little-endian doubles: the parameters, and ln L.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array
from occamflow.errors import StudyError
from occamflow.inference.caller import Caller, UserFunction

_MARK = b"occamflow calls 1 "
_DOUBLE = np.dtype("<f8")


@contextmanager
def checkpointed(caller: Caller, path: Path, may_discard: bool = False) -> Iterator[None]:
    """Within this context, the caller reuses the calls in the file and appends each new one.

    One call is made again, to see that the function is still the same. If it is not, the file is
    refused with a StudyError, or emptied if `may_discard`.
    """
    header = _MARK + json.dumps(list(caller.function.names)).encode() + b"\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    except OSError as error:
        raise StudyError(f"checkpoint: cannot write {path}: {error.strerror}.") from None

    def record(points: Array, logs: Array) -> None:
        file.write(np.column_stack([points, logs]).astype(_DOUBLE).tobytes())
        file.flush()

    with file:
        file.seek(0)
        records = _records(file.read(), header, len(caller.function.names) + 1, path)
        if not _is_unchanged(caller.function, records):
            if not may_discard:
                raise _stale(path)
            records = records[:0]
        file.truncate(len(header) + records.nbytes if len(records) else 0)
        file.write(b"" if len(records) else header)
        caller.on_file = {row[:-1].tobytes(): float(row[-1]) for row in records}
        before, caller.record = caller.record, record
        try:
            yield
        finally:
            caller.record, caller.on_file = before, {}


def _records(contents: bytes, header: bytes, width: int, path: Path) -> Array:
    """Check the header, and return the whole records. A kill may have cut the last one short."""
    if not header.startswith(contents[: len(header)]):
        if contents.startswith(_MARK):
            raise _stale(path)
        raise StudyError(f"checkpoint: {path} is not one of occamflow's. Name another file.")
    body = contents[len(header) :]
    count = len(body) // (width * _DOUBLE.itemsize)
    return np.frombuffer(body, _DOUBLE, count * width).reshape(count, width).astype(float)


def _is_unchanged(function: UserFunction, records: Array) -> bool:
    """Return whether the function still gives the recorded value at one point.

    The point is near the best fit but not at it, which is where a change of the data or the noise
    shows.
    """
    if not len(records):
        return True
    possible = records[records[:, -1] > IMPOSSIBLE]
    tried = possible[possible[:, -1].argsort()[len(possible) * 4 // 5]] if len(possible) else None
    *point, old = records[0] if tried is None else tried
    (new,) = function(np.array([point]))
    if tried is None:
        return not new > IMPOSSIBLE
    return bool(abs(new - old) <= min(1e-6 * (1 + abs(old)), 0.01))


def _stale(path: Path) -> StudyError:
    return StudyError(
        f"checkpoint: {path} holds the calls of another likelihood, or of this one before it or "
        "its data changed. Delete it, or name another file."
    )
