"""Comparing an archived NetCDF file with its recomputation.

Throughout, `old` is from the archive and `new` is recomputed.
"""

import json
import math
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from occamflow.archive.report import contrast
from occamflow.archive.tolerances import Tolerances, is_rounding
from occamflow.store.files import ENGINE, write_result

# These describe the environment. The last may be a hash of simulated values, to their last bit.
_FREE_ATTRIBUTES = {"versions", "code_sha256", "data_sha256"}
# Every release gives these, and the same for the same study. Others may be added, or reworded.
_FIRM_ATTRIBUTES = {"study", "seed", "title", "model", "observed", "rows_with_gaps", "true_model"}
_FIRM_VARIABLES = {"log_evidence", "log_evidence_error", "probability", "mean", "sd", "quantiles"}
# Release 0.1.0 stored none of these, so an archive without them claims nothing of them.
_LATER = {
    *("is_reliable", "effective_sample_size", "pareto_k", "period", "log_bayes_factor"),
    *("data_read", "rows_used", "rows_left_out"),
    *("family", "views", "role", "group", "trials"),
}
_LATER_GROUPS = {"/distribution"}
_WHOLE_DIMENSIONS = {"model", "draw", "level", "replicate"}
_SLAB_BYTES = 2**26


@dataclass
class Differences:
    """What differs between two files: faults, and differences that are merely unconfirmed."""

    faults: list[str] = field(default_factory=list)
    unconfirmed: dict[str, str] = field(default_factory=dict)  # by what differs, but plausibly
    is_resampled: bool = False  # some numbers agree only within their errors

    def add(self, name: str, detail: str, is_plausible: bool) -> None:
        if is_plausible:
            self.unconfirmed.setdefault(name, detail)
        else:
            self.faults.append(detail)


def differences(archived: Path, fresh: Path) -> Differences:
    """Compare the two files group by group. An archived file that is unreadable is a fault."""
    outcome = Differences()
    with ExitStack() as stack, np.errstate(all="ignore"):
        new = stack.enter_context(_opened(fresh))
        try:
            if _stored_bytes(archived) > 4 * _stored_bytes(fresh) + 2**20:
                return Differences(["it holds far more than its recomputation"])
            old = stack.enter_context(_opened(archived))
            later = _LATER_GROUPS - set(old.groups)
            groups = [group for group in new.groups if group not in later]
            if unmatched := set(old.groups) ^ set(groups):
                return Differences([f"only one of the two has the group {min(unmatched)}"])
            for group in groups:
                pair = old[group].to_dataset(), new[group].to_dataset()
                _GroupComparison(f"{group}/".lstrip("/"), fresh.name, new, outcome).compare(*pair)
        except Exception as error:  # HDF5 and xarray raise many kinds on a damaged file
            return Differences([f"it cannot be read as a result ({error})"])
    return outcome


def copy_completed(archived: Path, fresh: Path) -> None:
    """Replace a recomputed file by the archived one, which has passed.

    Variables that only the recomputation has are kept, since today's figures may need them.
    """
    with _opened(archived) as old, _opened(fresh) as new:
        if new.nbytes > _SLAB_BYTES:
            completed = None
        else:
            groups = {
                name: _completed(old[name].to_dataset(), new[name].to_dataset())
                if name in old.groups
                else new[name].to_dataset()
                for name in new.groups
            }
            completed = xr.DataTree.from_dict(groups).load()
    if completed is None:
        shutil.copyfile(archived, fresh)
    else:
        write_result(completed, fresh)


def _is_at_other_points(old: xr.Dataset, new: xr.Dataset) -> bool:
    """Return whether this is a prediction of release 0.1.0 that cannot be compared.

    That release knew no groups, and predicted between their codes or at rows of the data.
    """
    return "role" in new and "role" not in old and "mean" in old


def _completed(old: xr.Dataset, new: xr.Dataset) -> xr.Dataset:
    """Return the archived group, with any variables and attributes that it lacks."""
    if _is_at_other_points(old, new):
        return new
    added = {name: variable for name, variable in new.data_vars.items() if name not in old}
    return old.assign(added).assign_attrs(new.attrs | old.attrs).drop_encoding()


def _opened(path: Path) -> xr.DataTree:
    return xr.open_datatree(path, engine=ENGINE, cache=False, decode_times=False)


def _stored_bytes(path: Path) -> int:
    """Return the size of the file's arrays once decompressed.

    HDF5 has three ways to point at other files, and each raises ValueError.
    """
    with h5py.File(path, "r") as file:
        if file.userblock_size:  # which NetCDF could take for a file of another format
            raise ValueError("it does not start as HDF5")
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        if not all(isinstance(link, h5py.HardLink) for link in links.values()):
            raise ValueError("it holds links")
        arrays = [item for name in links if isinstance(item := file[name], h5py.Dataset)]
        if any(array.external or array.is_virtual for array in arrays):
            raise ValueError("it refers to other files")
        sizes = (
            max(array.size or 0, math.prod(array.chunks or ())) * array.dtype.itemsize
            for array in arrays
        )
        return sum(sizes)


@dataclass(frozen=True)
class _GroupComparison:
    """The comparison of one NetCDF group, which adds what it finds to `outcome`."""

    prefix: str
    file: str
    recomputed: xr.DataTree
    outcome: Differences

    @property
    def _is_data(self) -> bool:
        return self.file == "data.nc"

    def compare(self, old: xr.Dataset, new: xr.Dataset) -> None:
        """Compare the names, attributes, layout and values, stopping where the rest is moot."""
        if _is_at_other_points(old, new):
            self.outcome.add("prediction", "the curve is now predicted for each group", True)
            return
        later = _LATER - {*old.variables, *old.attrs}
        new = new.drop_vars(later, errors="ignore")
        new.attrs = {key: value for key, value in new.attrs.items() if key not in later}
        for name in sorted(set(map(str, old.variables)) ^ set(map(str, new.variables))):
            is_firm = self._is_data or name in _FIRM_VARIABLES or self.prefix == "posterior/"
            detail = f"only one of the two has {self.prefix}{name}"
            self.outcome.add(name, detail, is_plausible=not is_firm)
            if is_firm:
                return
        self._compare_attributes(old, new)
        if self.file == "checks.nc":
            old, new = self._in_common(old, new)
        if not self._has_same_layout(old, new):
            return
        # With labels, any slab can say where it is.
        labels = {name: new[name] for name in new.coords}
        rows = {name: 1 + np.arange(size) for name, size in new.sizes.items() if name not in labels}
        for slabs in _slabs(old.assign_coords(labels | rows), new.assign_coords(rows)):
            self._compare_values(*slabs)

    def _compare_attributes(self, old: xr.Dataset, new: xr.Dataset) -> None:
        """Note each attribute that differs. Only a firm one, or a changed input, is a fault."""
        for key in sorted({*old.attrs, *new.attrs} - _FREE_ATTRIBUTES):
            values = [_meaning(group.attrs.get(key)) for group in (old, new)]
            if values[0] != values[1]:
                is_firm = key in _FIRM_ATTRIBUTES or (
                    key == "files_sha256" and _has_changed_file(old, new)
                )
                self.outcome.add(key, f"its attribute '{key}' {contrast(*values)}", not is_firm)

    def _in_common(self, old: xr.Dataset, new: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
        """Return both groups of checks.nc, cut down to the labels that they share.

        Which models and priors are checked, and in what order, follows from sampled numbers.
        """
        for name in new.indexes.keys() & old.indexes.keys():
            if not old.indexes[name].equals(new.indexes[name]):
                lists = (list(group.indexes[name]) for group in (old, new))
                detail = f"{self.prefix}{name} {contrast(*lists)}"
                self.outcome.add(f"the list of {name}s", detail, is_plausible=True)
                shared = new.indexes[name].intersection(old.indexes[name], sort=False)
                if name == "model" and old["model"][:1].values != new["model"][:1].values:
                    new = new.drop_vars("log_bayes_factor", errors="ignore")  # of another leader
                old, new = old.sel({name: shared}), new.sel({name: shared})
        return old, new

    def _has_same_layout(self, old: xr.Dataset, new: xr.Dataset) -> bool:
        """Return whether the dimensions and coordinates agree, and note a fault if not."""
        for name in (name for name in new.variables if name in old.variables):
            if (old[name].dims, old[name].shape) != (new[name].dims, new[name].shape):
                was, now = (dict(group[name].sizes) for group in (old, new))
                detail = f"{self.prefix}{name} has sizes {was} in the archive, but {now} recomputed"
                self.outcome.faults.append(detail)
                return False
        for name in (name for name in new.coords if name in old.coords):
            bare = old[name].drop_vars(list(old[name].coords))
            if not (agrees := is_rounding(bare, new[name], self._is_data)).all():
                self.outcome.faults.append(
                    _where(f"{self.prefix}{name}", old[name], new[name], agrees)
                )
                return False
        return True

    def _compare_values(self, old: xr.Dataset, new: xr.Dataset) -> None:
        """Compare each variable to within rounding, and failing that, within its tolerance."""
        tolerances = Tolerances(old, new, self.recomputed, self.prefix)
        for name in (str(name) for name in new.data_vars if name in old):
            agrees = is_rounding(old[name], new[name], self._is_data)
            if agrees.all():
                continue
            is_confirmed, is_plausible = (False, False) if self._is_data else tolerances.judge(name)
            if (agrees := agrees | is_confirmed).all():
                self.outcome.is_resampled = True
                continue
            is_excused = bool((agrees | is_plausible).all())
            shown = agrees if is_excused else agrees | is_plausible
            self.outcome.add(
                name, _where(self.prefix + name, old[name], new[name], shown), is_excused
            )


def _has_changed_file(old: xr.Dataset, new: xr.Dataset) -> bool:
    """Return whether an input file's checksum differs. A later release may know of more files."""
    was, now = (json.loads(group.attrs["files_sha256"]) for group in (old, new))
    return not was or not was.items() <= now.items()


def _meaning(attribute: Any) -> str:
    """Return an attribute as text, without the last digits of a number or the order of keys."""
    if isinstance(attribute, float):
        return f"{attribute:.6g}"
    if isinstance(attribute, str) and attribute.startswith('{"'):
        with suppress(ValueError):
            return json.dumps(json.loads(attribute), sort_keys=True)
    return str(attribute)


def _slabs(old: xr.Dataset, new: xr.Dataset) -> Iterator[tuple[xr.Dataset, xr.Dataset]]:
    """Yield matching parts of both groups, loaded, as a sweep may not fit in memory whole."""
    sizes = {name: size for name, size in new.sizes.items() if name not in _WHOLE_DIMENSIONS}
    if new.nbytes <= _SLAB_BYTES or max(sizes.values(), default=1) == 1:
        yield old.compute(), new.compute()
        return
    name = next(
        name
        for variable in new.data_vars.values()
        for name in variable.dims
        if sizes.get(name, 1) > 1
    )
    for half in (slice(sizes[name] // 2), slice(sizes[name] // 2, None)):
        yield from _slabs(old.isel({name: half}), new.isel({name: half}))


def _where(name: str, old: xr.DataArray, new: xr.DataArray, agrees: xr.DataArray) -> str:
    """Describe the first element that disagrees, and count the others."""
    is_wrong = ~agrees.transpose(*new.dims).values
    index = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
    place = ", ".join(
        f"{key} {new[key].values[at]}" for key, at in zip(new.dims, index, strict=True)
    )
    others = f", and {is_wrong.sum() - 1:,} more differ" if is_wrong.sum() > 1 else ""
    values = (array.values[index] for array in (old, new))
    return f"{name}{' at ' * bool(place)}{place} {contrast(*values)}{others}"
