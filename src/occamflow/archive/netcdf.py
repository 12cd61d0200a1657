"""An archived NetCDF file beside its recomputation."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from occamflow.archive.report import contrast
from occamflow.archive.tolerances import EFFORT, EXACT, is_rounding, is_within_error
from occamflow.store.files import ENGINE

# These describe the environment. The last may be a hash of simulated values, to their last bit.
_FREE_ATTRIBUTES = {"versions", "code_sha256", "data_sha256"}
# The rows themselves are compared in data.nc, and release 0.1.0 gave no account of them.
_FREE_ATTRIBUTES |= {"data_read", "rows_used", "rows_left_out"}
_WHOLE_DIMENSIONS = {"model", "draw", "level"}
_SLAB_BYTES = 2**26


@dataclass
class Differences:
    faults: list[str] = field(default_factory=list)
    unbounded: dict[str, str] = field(default_factory=dict)  # in variables that have no error
    is_resampled: bool = False  # some numbers agree only within their errors


def differences(archived: Path, fresh: Path) -> Differences:
    found = Differences()
    with ExitStack() as stack, np.errstate(all="ignore"):
        new = stack.enter_context(_opened(fresh))
        try:
            if _stored_bytes(archived) > 4 * _stored_bytes(fresh) + 2**20:
                return Differences(["it holds far more than its recomputation"])
            old = stack.enter_context(_opened(archived))
            if other := set(old.groups) ^ set(new.groups):
                return Differences([f"only one of the two has the group {min(other)}"])
            for group in new.groups:
                prefix, is_data = f"{group}/".lstrip("/"), fresh.name == "data.nc"
                _compare(old[group].to_dataset(), new[group].to_dataset(), prefix, is_data, found)
        except Exception as error:  # HDF5 and xarray raise many kinds on a damaged file
            return Differences([f"it cannot be read as a result ({error})"])
    return found


def _opened(path: Path) -> xr.DataTree:
    return xr.open_datatree(path, engine=ENGINE, cache=False, decode_times=False)


def _stored_bytes(path: Path) -> int:
    """Once decompressed. HDF5 has three ways to point at other files, and each is refused."""
    with h5py.File(path, "r") as file:
        if file.userblock_size:  # which NetCDF could take for a file of another format
            raise ValueError("it does not start as HDF5")
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        if not all(isinstance(link, h5py.HardLink) for link in links.values()):
            raise ValueError("it holds links")
        arrays = [own for name in links if isinstance(own := file[name], h5py.Dataset)]
        if any(array.external or array.is_virtual for array in arrays):
            raise ValueError("it refers to other files")
        sizes = (
            max(own.size or 0, math.prod(own.chunks or ())) * own.dtype.itemsize for own in arrays
        )
        return sum(sizes)


def _compare(
    old: xr.Dataset, new: xr.Dataset, group: str, is_data: bool, found: Differences
) -> None:
    if other := set(map(str, old.variables)) ^ set(map(str, new.variables)):
        found.faults.append(f"only one of the two has {group}{min(other)}")
        return
    for name, variable in new.variables.items():
        if (old[name].dims, old[name].shape) != (variable.dims, variable.shape):
            sizes = (dict(own[name].sizes) for own in (old, new))
            found.faults.append(
                "{}{} has sizes {} in the archive, but {} recomputed".format(group, name, *sizes)
            )
            return
    labels = {name: new[name] for name in new.coords}
    for name, own in labels.items():
        if not (
            agrees := is_rounding(old[name].drop_vars(list(old[name].coords)), own, is_data)
        ).all():
            found.faults.append(_where(f"{group}{name}", old[name], own, agrees))
            return
    # With labels, any slab can say where it is.
    rows = {name: 1 + np.arange(size) for name, size in new.sizes.items() if name not in labels}
    for slabs in _slabs(old.assign_coords(labels | rows), new.assign_coords(rows)):
        _compare_values(*slabs, group, is_data, found)
    for key in sorted({*old.attrs, *new.attrs} - _FREE_ATTRIBUTES):
        values = [_meaning(own.attrs.get(key)) for own in (old, new)]
        if values[0] != values[1]:
            found.faults.append(f"its attribute '{key}' {contrast(*values)}")


def _meaning(attribute: Any) -> str:
    """Without the last digits of a number, or the order of keys."""
    if isinstance(attribute, float):
        return f"{attribute:.6g}"
    if isinstance(attribute, str) and attribute.startswith('{"'):
        with suppress(ValueError):
            return json.dumps(json.loads(attribute), sort_keys=True)
    return str(attribute)


def _slabs(old: xr.Dataset, new: xr.Dataset) -> Iterator[tuple[xr.Dataset, xr.Dataset]]:
    """In memory, since a sweep can be larger than that."""
    sizes = {name: size for name, size in new.sizes.items() if name not in _WHOLE_DIMENSIONS}
    if new.nbytes <= _SLAB_BYTES or max(sizes.values(), default=1) == 1:
        yield old.compute(), new.compute()
        return
    name = next(
        name for own in new.data_vars.values() for name in own.dims if sizes.get(name, 1) > 1
    )
    for half in (slice(sizes[name] // 2), slice(sizes[name] // 2, None)):
        yield from _slabs(old.isel({name: half}), new.isel({name: half}))


def _compare_values(
    old: xr.Dataset, new: xr.Dataset, group: str, is_data: bool, found: Differences
) -> None:
    for name in map(str, new.data_vars):
        agrees = is_rounding(old[name], new[name], is_data)
        if agrees.all() or (name in EFFORT and not is_data):
            continue
        is_exact = is_data or (name in EXACT and "draw" not in new[name].dims)
        within = None if is_exact else is_within_error(name, old, new)
        agrees = agrees if within is None else agrees | within
        if agrees.all():
            found.is_resampled = True
        elif within is None and not is_exact:
            found.unbounded.setdefault(name, _where(group + name, old[name], new[name], agrees))
        else:
            found.faults.append(_where(group + name, old[name], new[name], agrees))


def _where(name: str, old: xr.DataArray, new: xr.DataArray, agrees: xr.DataArray) -> str:
    is_wrong = ~agrees.transpose(*new.dims).values
    index = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
    place = ", ".join(
        f"{key} {new[key].values[at]}" for key, at in zip(new.dims, index, strict=True)
    )
    others = f", and {is_wrong.sum() - 1:,} more differ" if is_wrong.sum() > 1 else ""
    values = (own.values[index] for own in (old, new))
    return f"{name}{' at ' * bool(place)}{place} {contrast(*values)}{others}"
