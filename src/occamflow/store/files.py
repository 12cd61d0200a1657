"""Writes files atomically, so that none is ever half written, and reads results back."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Final

import numpy as np
import xarray as xr

from occamflow.errors import StudyError
from occamflow.store.migrations import with_additions
from occamflow.store.variables import FORMAT_VERSION

ENGINE: Final = "netcdf4"  # it writes many small variables four times as fast as h5netcdf
NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]

_MOST_OPEN_FILES = 8
_OPEN_FILES = ContextVar[dict[Path, Any] | None]("open_files", default=None)  # the oldest first


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Create the folder of `path`, and turn any OSError inside the block into a StudyError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise cannot_write(path, str(error.strerror)) from None


def cannot_write(path: Path, reason: str) -> StudyError:
    """Return the error for a file that cannot be written, with advice that suits the reason."""
    is_full = any(phrase in reason for phrase in (*NO_ROOM, "full"))
    cure = "Make room or choose" if is_full else "Choose"
    return StudyError(
        f"cannot write {path}: {reason}. {cure} another folder, and run again: "
        "finished work is kept."
    )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to, which replaces `path` if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.occamflow-part")
    with writing(path):
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def remove_scraps(folder: Path) -> None:
    """Remove the scratch files that a killed run left in a folder."""
    for scrap in folder.glob(".*.occamflow-part"):
        scrap.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


@contextmanager
def replacing_netcdf(path: Path) -> Iterator[Path]:
    """Act as `replacing`, and also report the NetCDF library's failures as failures to write."""
    with replacing(path) as scratch:
        scratch.touch()  # or some builds of HDF5 print a trace as they look for it
        try:
            yield scratch
        except RuntimeError as error:  # all that the library says of a full disk
            raise OSError(errno.EIO, f"the disk may be full ({error})") from error


def write_result(result: xr.Dataset | xr.DataTree, path: Path) -> None:
    with replacing_netcdf(path) as scratch:
        result.to_netcdf(scratch, engine=ENGINE)


def open_grid(path: Path) -> xr.Dataset:
    """Open a sweep or a recovery lazily, so that only selected parts are read.

    The caller closes it.
    """
    return xr.open_dataset(path, engine=ENGINE, cache=False)


@contextmanager
def keeping_files_open() -> Iterator[None]:
    """Let the reads inside the block share open files. No file may change once it has been read.

    Opening a NetCDF file parses all its groups, so opening it for each group takes quadratic time.
    """
    files: dict[Path, Any] = {}
    earlier = _OPEN_FILES.set(files)
    try:
        yield
    finally:
        _OPEN_FILES.reset(earlier)
        for file in files.values():
            file.close()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Yield the file as a netCDF4.Dataset, which `keeping_files_open` may keep for later reads."""
    import netCDF4  # which results in memory do without

    if (files := _OPEN_FILES.get()) is None:
        with netCDF4.Dataset(path) as file:
            yield file
        return
    files[path] = files.pop(path) if path in files else netCDF4.Dataset(path)
    if len(files) > _MOST_OPEN_FILES:
        files.pop(next(iter(files))).close()
    yield files[path]


def read_result(path: Path, group: str | None = None) -> xr.Dataset:
    """Load one group of a result into memory, with any variables that its release lacked."""
    if _OPEN_FILES.get() is None:
        result = xr.load_dataset(path, engine=ENGINE, group=group)
    else:
        with _opened(path) as file:
            store = xr.backends.NetCDF4DataStore(file, group)  # type: ignore[no-untyped-call]
            result = xr.open_dataset(store).load()
        result.set_close(None)  # the file is not this group's to close
    if result.attrs.get("format_version", 0) > FORMAT_VERSION:
        raise StudyError(f"{path} was written by a newer occamflow. Upgrade to read it.")
    return with_additions(result)


def scalars_in(path: Path) -> dict[str, Any]:
    """Return the scalar variables in the root of a result.

    This bypasses xarray, which would take several times as long to open the file.
    """
    with _opened(path) as file:
        file.set_auto_mask(False)
        return {
            name: np.asarray(variable[...]).item()
            for name, variable in file.variables.items()
            if not variable.ndim
        }
