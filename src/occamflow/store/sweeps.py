"""Where a study's recovery is stored, and reading a sweep or a recovery in parts."""

from pathlib import Path

import xarray as xr

from occamflow.store.files import ENGINE
from occamflow.store.layout import Layout


def recovery_file(layout: Layout) -> Path:
    return layout.folder / "recovery.nc"


def open_grid(path: Path) -> xr.Dataset:
    """Only what is selected from it is read. Close it afterwards, as by `with`."""
    return xr.open_dataset(path, engine=ENGINE, cache=False)
