"""A fit's parameters, parted into single ones and those with a value for each group."""

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.model.angles import unwrapped
from occamflow.store.layout import Results, draws_by_element

MOST_MODELS_TRIED = 5  # in search of one that has parameters to show
_MOST_ESTIMATED = 3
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


def leaders_with_parameters(results: Results) -> list[str]:
    """The most probable first. Each gets a corner plot and a table."""
    counts = dict(zip(results.models, results.table["parameter_count"].values, strict=True))
    possible = set(results.possible())
    return [own for own in results.ranked() if own in possible and counts[own]][:_MOST_ESTIMATED]


def model_with_groups(results: Results) -> str | None:
    """The most probable model that has a parameter with groups, among the leading ones."""
    return next((own for own in leading_models(results) if grouped_parameters(results, own)), None)


def estimated_draws(results: Results, model: str, most_elements: int) -> dict[str, Array]:
    """Those of the parameters and then of any terms' coefficients, whose names are in brackets.

    A parameter with more groups than `most_elements` is left out, unless there are only such.
    """
    posterior, grouped = results.fit(model, "posterior"), grouped_parameters(results, model)
    periods = results.fit(model, "parameters")["period"].to_series()
    large = (own for own in grouped.values() if own.sizes["parameter"] > most_elements)
    few = periods.drop([name for own in large for name in own["parameter"].values])
    elements = draws_by_element(posterior)
    draws = {
        str(name): unwrapped(elements[str(name)], period) if period else elements[str(name)]
        for name, period in (few if len(few) else periods).items()
    }
    form = "power" if "power" in posterior.dims else "term"
    if form in posterior.dims:
        own = posterior["power_coefficient" if form == "power" else "coefficient"].values[0].T
        terms = zip(posterior[form].values, own, strict=True)
        # A term that is mostly out of the subsets would show only a spike at zero.
        draws |= {f"[{term}]": part for term, part in terms if np.mean(part != 0) > 0.5}
    return {name: part for name, part in draws.items() if np.isfinite(part).all()}
