"""A fit's parameters, parted into single ones and those with a value for each group."""

import numpy as np
import xarray as xr

from occamflow.store.layout import Results

MOST_MODELS_TRIED = 5  # in search of one that has parameters to show
_BASIS_DIMENSIONS = ("term", "power")


def grouped_parameters(results: Results, model: str) -> dict[str, xr.Dataset]:
    """For each, its rows of `parameters`, with each group's `label` and their `dimension`."""
    posterior, found = results.fit(model, "posterior"), {}
    for name, draws in posterior.items():
        dimension = draws.dims[-1]
        if draws.ndim == 3 and dimension not in _BASIS_DIMENSIONS:
            labels = posterior[dimension].values.tolist()
            own = results.fit(model, "parameters").sel(parameter=[f"{name}[{x}]" for x in labels])
            own = own.assign(label=("parameter", np.array(labels).astype(str)))
            found[str(name)] = own.assign_attrs(dimension=dimension)
    return found


def leading_models(results: Results) -> list[str]:
    possible = set(results.possible())
    return [name for name in results.ranked() if name in possible][:MOST_MODELS_TRIED]


def model_with_groups(results: Results) -> str | None:
    """The most probable model that has a parameter with groups, among the leading ones."""
    return next((own for own in leading_models(results) if grouped_parameters(results, own)), None)
