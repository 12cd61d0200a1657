"""Selects the models and the parameters whose estimates the figures and tables show."""

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.model.angles import unwrapped
from occamflow.store.layout import Results, draws_by_element

MOST_MODELS_TRIED = 5  # in search of one that has parameters to show
_MOST_ESTIMATED = 3
_BASIS_DIMENSIONS = ("term", "power")


def grouped_parameters(results: Results, model: str) -> dict[str, xr.Dataset]:
    """Return the summaries of each parameter that has a value for each group.

    Each dataset holds its rows of the fit's `parameters`, with each group's `label`, and the name
    of the groups in the attribute `dimension`.
    """
    posterior, by_name = results.fit(model, "posterior"), {}
    for name, draws in posterior.items():
        dimension = draws.dims[-1]
        if draws.ndim == 3 and dimension not in _BASIS_DIMENSIONS:
            labels = posterior[dimension].values.tolist()
            estimates = results.fit(model, "parameters").sel(
                parameter=[f"{name}[{label}]" for label in labels]
            )
            estimates = estimates.assign(label=("parameter", np.array(labels).astype(str)))
            by_name[str(name)] = estimates.assign_attrs(dimension=dimension)
    return by_name


def leading_models(results: Results) -> list[str]:
    """Return the first few models that the data leave possible, the most probable first."""
    possible = set(results.possible())
    return [name for name in results.ranked() if name in possible][:MOST_MODELS_TRIED]


def leaders_with_parameters(results: Results) -> list[str]:
    """Return the most probable models that have parameters. Each gets a corner plot and a table."""
    counts = dict(zip(results.models, results.table["parameter_count"].values, strict=True))
    possible = set(results.possible())
    return [name for name in results.ranked() if name in possible and counts[name]][
        :_MOST_ESTIMATED
    ]


def model_with_groups(results: Results) -> str | None:
    """Return the most probable of the leading models that has a parameter with groups, if any."""
    return next(
        (name for name in leading_models(results) if grouped_parameters(results, name)), None
    )


def estimated_draws(results: Results, model: str, most_elements: int) -> dict[str, Array]:
    """Return the draws of each parameter, and then of each coefficient under its term in brackets.

    A parameter with more groups than `most_elements` is left out, unless there are only such.
    """
    posterior, grouped = results.fit(model, "posterior"), grouped_parameters(results, model)
    periods = results.fit(model, "parameters")["period"].to_series()
    large = (
        estimates for estimates in grouped.values() if estimates.sizes["parameter"] > most_elements
    )
    few = periods.drop([name for estimates in large for name in estimates["parameter"].values])
    elements = draws_by_element(posterior)
    draws = {
        str(name): unwrapped(elements[str(name)], period) if period else elements[str(name)]
        for name, period in (few if len(few) else periods).items()
    }
    form = "power" if "power" in posterior.dims else "term"
    if form in posterior.dims:
        coefficients = (
            posterior["power_coefficient" if form == "power" else "coefficient"].values[0].T
        )
        terms = zip(posterior[form].values, coefficients, strict=True)
        # A term that is mostly out of the subsets would show only a spike at zero.
        draws |= {f"[{term}]": part for term, part in terms if np.mean(part != 0) > 0.5}
    return {name: part for name, part in draws.items() if np.isfinite(part).all()}
