"""Where a study's sweep and recovery are stored, and reading them back."""

from pathlib import Path

import xarray as xr

from occamflow.store.layout import Layout


def sweep_file(layout: Layout) -> Path:
    return layout.folder / "sweep.nc"


def recovery_file(layout: Layout) -> Path:
    return layout.folder / "recovery.nc"


def open_grid(path: Path) -> xr.Dataset:
    """Only what is selected from it is read. Close it afterwards, as by `with`."""
    return xr.open_dataset(path, engine="h5netcdf", cache=False)
