"""Writing results so that none is ever half there, and reading them back."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr

from occamflow.errors import StudyError
from occamflow.store.variables import FORMAT_VERSION


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_result(result: xr.Dataset | xr.DataTree, path: Path) -> None:
    with replacing(path) as scratch:
        result.to_netcdf(scratch, engine="h5netcdf")


def read_result(path: Path, group: str | None = None) -> xr.Dataset:
    """One group of a result, in memory."""
    result = xr.load_dataset(path, engine="h5netcdf", group=group)
    if result.attrs.get("format_version", 0) > FORMAT_VERSION:
        raise StudyError(f"{path} was written by a newer occamflow. Upgrade to read it.")
    return result
