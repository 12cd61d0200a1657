"""A sweep's batches put together as one labelled grid: in memory, or slab by slab in a file."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from occamflow.arrays import Array, slices
from occamflow.store.batches import (
    FAILURE,
    TEXTS,
    Batch,
    BatchBuilder,
    phrases_of,
    read_arrays,
    type_of,
)
from occamflow.store.files import ENGINE, replacing_netcdf
from occamflow.store.overview import OVERVIEW_ARRAYS, Overview, overview_of
from occamflow.store.variables import DRAWS, LONG_NAMES

PRIOR, POSTERIOR = "prior_probability", "posterior"
_LONG_NAMES = {
    FAILURE: "why the point has no result; empty if it has one",
    POSTERIOR: "equally weighted posterior draws; NaN where a model lacks the parameter",
    "rows_used": "rows that the models describe",
    "fits": "1 if the most probable model passes the predictive check, 0 if it fails; else NaN",
    "p_value": "that of the predictive check of the most probable model",
    "mean": "posterior mean",
    "sd": "posterior standard deviation",
    "median": "posterior median",
    "lower_95": "2.5% point of the posterior",
    "upper_95": "97.5% point of the posterior",
}
_SLAB_BYTES = 2**24
_WIDEST_PLAIN_TEXT = 16  # wider ones are mostly padding, and so are compressed


@dataclass(frozen=True)
class GridSchema:
    """What a grid holds. Its points are counted with the last axis running fastest."""

    axes: Mapping[str, Array]
    priors: Mapping[str, float]  # of each model
    numbers: Sequence[str]
    has_posteriors: bool = False
    estimates: Sequence[str] = ()  # that summarise each parameter's posterior

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def variables(self) -> list[str]:
        return [*self.numbers, *TEXTS, *self.estimates, *[POSTERIOR] * self.has_posteriors]

    @property
    def kept_numbers(self) -> int:
        """For each parameter of a model at a point: the estimates, and then the draws."""
        return len(self.estimates) + DRAWS * self.has_posteriors

    def sheet(self, points: int) -> BatchBuilder:
        return BatchBuilder(
            points, len(self.priors), (name for name in self.numbers if name != PRIOR)
        )

    def dimensions(self, name: str) -> tuple[str, ...]:
        own = {FAILURE: (), POSTERIOR: ("model", "parameter", "draw")}
        own |= dict.fromkeys(self.estimates, ("model", "parameter"))
        return (*self.axes, *own.get(name, ("model",)))

    def labelled(self, found: Overview, attributes: Mapping[str, Any]) -> xr.Dataset:
        coordinates = {**self.axes, "model": np.array(list(self.priors))}
        if self.kept_numbers:
            coordinates["parameter"] = np.array(found.parameters, str)
        if self.has_posteriors:
            coordinates["draw"] = np.arange(DRAWS)
        return xr.Dataset(coords=coordinates, attrs={**attributes, **found.attributes})


def gathered(
    frame: GridSchema, batches: Iterable[tuple[Array, Batch]], attributes: Mapping[str, Any]
) -> xr.Dataset:
    """`batches` gives the places of each one's points on the grid, and the batch."""
    sheet = frame.sheet(math.prod(frame.shape))
    for places, batch in batches:
        sheet.place(batch, places)
    whole = sheet.batch()
    del sheet
    phrases = np.array(phrases_of(whole), dtype=object)
    found = overview_of([(np.arange(math.prod(frame.shape)), whole)])
    parameters = found.parameters
    grid = frame.labelled(found, attributes)
    for name in frame.variables:
        values = phrases[whole[name]] if name in TEXTS else _numbers(frame, whole, name, parameters)
        values = values.reshape(*frame.shape, *values.shape[1:])
        grid[name] = (frame.dimensions(name), values, _attributes(name))
    return grid


def write_grid(
    frame: GridSchema, files: Mapping[Path, Array], attributes: Mapping[str, Any], path: Path
) -> None:
    """`files` gives the places of each batch's points, which are -1 for those not wanted.

    The bytes do not depend on how the points were batched.
    """
    found = overview_of((own, read_arrays(file, OVERVIEW_ARRAYS)) for file, own in files.items())
    widths, parameters = found.widths, found.parameters
    model_bytes = 8 * len(frame.numbers) + max(widths.values())
    model_bytes += 8 * frame.kept_numbers * len(parameters)
    slabs = list(_slabs(frame.shape, _SLAB_BYTES // (len(frame.priors) * model_bytes)))
    spans = {file: (own[own >= 0].min(), own.max()) for file, own in files.items()}
    read = lru_cache(maxsize=4)(read_arrays)
    with replacing_netcdf(path) as scratch:
        frame.labelled(found, attributes).to_netcdf(scratch, engine=ENGINE)
        with netCDF4.Dataset(scratch, "a") as file:
            _declare(frame, widths, slabs[0][1], file)
            start = 0
            for index, shape in slabs:
                sheet, end = frame.sheet(math.prod(shape)), start + math.prod(shape)
                for source, (first, last) in spans.items():
                    if first < end and last >= start:
                        sheet.place(read(source), files[source] - start)
                for name, values in _stored(frame, sheet.batch(), widths, parameters):
                    file[name][index] = values.reshape(*shape, *values.shape[1:])
                start = end


def _attributes(name: str) -> dict[str, str]:
    return {"long_name": _LONG_NAMES.get(name) or LONG_NAMES[name]}


def _numbers(frame: GridSchema, batch: Batch, name: str, parameters: Sequence[str]) -> Array:
    shape = batch["method"].shape
    if name == PRIOR:
        return np.broadcast_to(list(frame.priors.values()), shape)
    if name not in (POSTERIOR, *frame.estimates):
        return batch[name]
    kept = batch["draws"].reshape(-1, frame.kept_numbers)
    kept = kept[:, -DRAWS:] if name == POSTERIOR else kept[:, frame.estimates.index(name)]
    values, phrases = np.full((*shape, len(parameters), *kept.shape[1:]), np.nan), phrases_of(batch)
    places = {parameter: place for place, parameter in enumerate(parameters)}
    for (point, model, code), own in zip(batch["drawn"], kept, strict=True):
        values[point, model, places[phrases[code]]] = own
    return values


def _slabs(shape: Sequence[int], most: int) -> Iterator[tuple[tuple[slice, ...], tuple[int, ...]]]:
    """The index and shape of boxes of consecutive points, at most `most` to each."""
    cut = next(i for i in range(len(shape)) if math.prod(shape[i + 1 :]) <= max(most, 1))
    inner = shape[cut + 1 :]
    for outer in np.ndindex(*shape[:cut]):
        for some in slices(shape[cut], most // math.prod(inner)):
            index = (*(slice(place, place + 1) for place in outer), some)
            yield index, (*[1] * cut, some.stop - some.start, *inner)


def _declare(
    frame: GridSchema, widths: Mapping[str, int], slab: tuple[int, ...], file: netCDF4.Dataset
) -> None:
    """Texts are arrays of characters, since xarray would read all of any other kind on opening."""
    for name in frame.variables:
        dimensions, kind = frame.dimensions(name), type_of(name)
        if name in TEXTS:
            length = f"string{widths[name]}"
            if length not in file.dimensions:
                file.createDimension(length, widths[name])
            dimensions, kind = (*dimensions, length), np.dtype("S1")
        own = [file.dimensions[dimension].size for dimension in dimensions[len(slab) :]]
        chunks = None
        if widths.get(name, 0) > _WIDEST_PLAIN_TEXT:
            chunks = (*slab, *own)
        elif name == POSTERIOR and all(own):
            chunks = (*[1] * (len(dimensions) - 1), DRAWS)
        packing: dict[str, Any] = {
            "chunksizes": chunks,
            "compression": "zlib",
            "complevel": 1,
            "shuffle": False,
        }
        # Every number is written, so filling first would only double the work.
        filling: dict[str, Any] = {} if name in TEXTS else {"fill_value": False}
        variable = file.createVariable(
            name, kind, dimensions, **filling, **packing if chunks else {}
        )
        variable.setncatts(_attributes(name) | ({"_Encoding": "utf-8"} if name in TEXTS else {}))
        variable.set_auto_chartostring(False)


def _stored(
    frame: GridSchema, batch: Batch, widths: Mapping[str, int], parameters: Sequence[str]
) -> Iterator[tuple[str, Array]]:
    phrases = [phrase.encode() for phrase in phrases_of(batch)]
    for name in frame.variables:
        if name not in TEXTS:
            yield name, _numbers(frame, batch, name, parameters)
        elif batch[name].any():  # what is not written is empty
            yield name, np.array(phrases, f"S{widths[name]}")[batch[name]][..., None].view("S1")
