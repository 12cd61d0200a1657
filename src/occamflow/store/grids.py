"""Joins a sweep's batches into one labelled grid: in memory, or slab by slab in a file."""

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
    """The axes, models and variables of a grid.

    Points are numbered in C order, with the last axis running fastest.
    """

    axes: Mapping[str, Array]
    priors: Mapping[str, float]  # the prior probability of each model
    numbers: Sequence[str]  # the names of the variables with a number for each point and model
    has_posteriors: bool = False
    estimates: Sequence[str] = ()  # the names of the summaries of each parameter's posterior

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def variables(self) -> list[str]:
        return [
            *self.numbers,
            *TEXTS,
            *self.estimates,
            *([POSTERIOR] if self.has_posteriors else []),
        ]

    @property
    def kept_numbers(self) -> int:
        """How many numbers are kept of one parameter's posterior: the estimates, then the draws."""
        return len(self.estimates) + DRAWS * self.has_posteriors

    def sheet(self, points: int) -> BatchBuilder:
        """Return an empty builder for a batch of this many points."""
        return BatchBuilder(
            points, len(self.priors), (name for name in self.numbers if name != PRIOR)
        )

    def dimensions(self, name: str) -> tuple[str, ...]:
        """Return the dimensions of one of the grid's variables."""
        trailing = {FAILURE: (), POSTERIOR: ("model", "parameter", "draw")}
        trailing |= dict.fromkeys(self.estimates, ("model", "parameter"))
        return (*self.axes, *trailing.get(name, ("model",)))

    def labelled(self, overview: Overview, attributes: Mapping[str, Any]) -> xr.Dataset:
        """Return a dataset with the grid's coordinates and attributes, but no variables yet."""
        coordinates = {**self.axes, "model": np.array(list(self.priors))}
        if self.kept_numbers:
            coordinates["parameter"] = np.array(overview.parameters, str)
        if self.has_posteriors:
            coordinates["draw"] = np.arange(DRAWS)
        return xr.Dataset(coords=coordinates, attrs={**attributes, **overview.attributes})


def gathered(
    schema: GridSchema, batches: Iterable[tuple[Array, Batch]], attributes: Mapping[str, Any]
) -> xr.Dataset:
    """Join batches into a grid in memory.

    Each batch comes after the places of its points on the grid.
    """
    builder = schema.sheet(math.prod(schema.shape))
    for places, batch in batches:
        builder.place(batch, places)
    whole = builder.batch()
    del builder
    phrases = np.array(phrases_of(whole), dtype=object)
    overview = overview_of([(np.arange(math.prod(schema.shape)), whole)])
    parameters = overview.parameters
    grid = schema.labelled(overview, attributes)
    for name in schema.variables:
        values = (
            phrases[whole[name]] if name in TEXTS else _numbers(schema, whole, name, parameters)
        )
        values = values.reshape(*schema.shape, *values.shape[1:])
        grid[name] = (schema.dimensions(name), values, _attributes(name))
    return grid


def write_grid(
    schema: GridSchema, files: Mapping[Path, Array], attributes: Mapping[str, Any], path: Path
) -> None:
    """Join the batches in some files into a NetCDF file, holding only one slab in memory at a time.

    `files` gives the place on the grid of each point of each batch, or -1 for a point that is not
    wanted. The bytes written do not depend on how the points were batched.
    """
    overview = overview_of(
        (places, read_arrays(file, OVERVIEW_ARRAYS)) for file, places in files.items()
    )
    widths, parameters = overview.widths, overview.parameters
    model_bytes = 8 * len(schema.numbers) + max(widths.values())
    model_bytes += 8 * schema.kept_numbers * len(parameters)
    slabs = list(_slabs(schema.shape, _SLAB_BYTES // (len(schema.priors) * model_bytes)))
    spans = {file: (places[places >= 0].min(), places.max()) for file, places in files.items()}
    read = lru_cache(maxsize=4)(read_arrays)
    with replacing_netcdf(path) as scratch:
        schema.labelled(overview, attributes).to_netcdf(scratch, engine=ENGINE)
        with netCDF4.Dataset(scratch, "a") as file:
            _declare(schema, widths, slabs[0][1], file)
            start = 0
            for index, shape in slabs:
                builder, end = schema.sheet(math.prod(shape)), start + math.prod(shape)
                for source, (first, last) in spans.items():
                    if first < end and last >= start:
                        builder.place(read(source), files[source] - start)
                for name, values in _values_to_write(schema, builder.batch(), widths, parameters):
                    file[name][index] = values.reshape(*shape, *values.shape[1:])
                start = end


def _attributes(name: str) -> dict[str, str]:
    return {"long_name": _LONG_NAMES.get(name) or LONG_NAMES[name]}


def _numbers(schema: GridSchema, batch: Batch, name: str, parameters: Sequence[str]) -> Array:
    """Return a numeric variable of a batch, of shape (points, models, ...)."""
    shape = batch["method"].shape
    if name == PRIOR:
        return np.broadcast_to(list(schema.priors.values()), shape)
    if name not in (POSTERIOR, *schema.estimates):
        return batch[name]
    kept = batch["draws"].reshape(-1, schema.kept_numbers)
    kept = kept[:, -DRAWS:] if name == POSTERIOR else kept[:, schema.estimates.index(name)]
    values, phrases = np.full((*shape, len(parameters), *kept.shape[1:]), np.nan), phrases_of(batch)
    places = {parameter: place for place, parameter in enumerate(parameters)}
    for (point, model, code), numbers in zip(batch["drawn"], kept, strict=True):
        values[point, model, places[phrases[code]]] = numbers
    return values


def _slabs(shape: Sequence[int], most: int) -> Iterator[tuple[tuple[slice, ...], tuple[int, ...]]]:
    """Divide a grid into boxes of up to `most` consecutive points. Yield each index and shape."""
    cut = next(i for i in range(len(shape)) if math.prod(shape[i + 1 :]) <= max(most, 1))
    inner = shape[cut + 1 :]
    for outer in np.ndindex(*shape[:cut]):
        for rows in slices(shape[cut], most // math.prod(inner)):
            index = (*(slice(place, place + 1) for place in outer), rows)
            yield index, (*[1] * cut, rows.stop - rows.start, *inner)


def _declare(
    schema: GridSchema, widths: Mapping[str, int], slab: tuple[int, ...], file: netCDF4.Dataset
) -> None:
    """Create the grid's variables in an open file, without writing their values.

    Texts are arrays of characters, since xarray would read all of any other kind on opening.
    """
    for name in schema.variables:
        dimensions, kind = schema.dimensions(name), type_of(name)
        if name in TEXTS:
            length = f"string{widths[name]}"
            if length not in file.dimensions:
                file.createDimension(length, widths[name])
            dimensions, kind = (*dimensions, length), np.dtype("S1")
        trailing_sizes = [file.dimensions[dimension].size for dimension in dimensions[len(slab) :]]
        chunks = None
        if widths.get(name, 0) > _WIDEST_PLAIN_TEXT:
            chunks = (*slab, *trailing_sizes)
        elif name == POSTERIOR and all(trailing_sizes):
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


def _values_to_write(
    schema: GridSchema, batch: Batch, widths: Mapping[str, int], parameters: Sequence[str]
) -> Iterator[tuple[str, Array]]:
    """Yield each variable of a batch in the form that `_declare` expects."""
    phrases = [phrase.encode() for phrase in phrases_of(batch)]
    for name in schema.variables:
        if name not in TEXTS:
            yield name, _numbers(schema, batch, name, parameters)
        elif batch[name].any():  # what is not written is empty
            yield name, np.array(phrases, f"S{widths[name]}")[batch[name]][..., None].view("S1")
