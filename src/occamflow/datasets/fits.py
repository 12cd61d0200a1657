"""One model's posterior, as a tree of datasets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Values
from occamflow.datasets import subsets
from occamflow.datasets.bands import band, fitted_values
from occamflow.datasets.components import components_table
from occamflow.datasets.folded import folded_curves
from occamflow.datasets.marginals import marginal_table
from occamflow.datasets.points import CURVE, PredictionPoints
from occamflow.datasets.pointwise import pointwise_groups
from occamflow.datasets.processes import process_groups
from occamflow.evidence.engine import numerics
from occamflow.evidence.likelihood.normal_statement import NormalStatement
from occamflow.evidence.mixtures.membership import components_of
from occamflow.evidence.posterior.approximations import approximations
from occamflow.evidence.posterior.coefficients import Coefficients, all_coefficients, plain_curve
from occamflow.evidence.result import Evidence
from occamflow.model.angles import unwrapped
from occamflow.model.expression import show
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.store.comparison import evidence_row
from occamflow.store.layout import group_path
from occamflow.store.variables import DRAWS, LONG_NAMES, described

_FEWEST_DRAWS, _MOST_NUMBERS = 400, 2**22
_SUMMARY_LEVELS = [0.025, 0.16, 0.5, 0.84, 0.975]
_POSTERIOR_NAMES = {"term": "coefficient", "power": "power_coefficient"}
_DRAW_NAMES = {
    "term": "posterior draws of the basis coefficients",
    "power": "posterior draws of the basis coefficients, with polynomials in powers",
}
_GROUP_NAMES = {"term": "coefficients", "power": "powers"}


def draw_count(model: Model) -> int:
    """DRAWS, unless the model has so many groups that they would fill the disk."""
    elements = sum(map(model.prior.size, model.parameters))
    return int(np.clip(_MOST_NUMBERS // max(elements, 1), _FEWEST_DRAWS, DRAWS))


def fit_tree(
    model: Model,
    evidence: Evidence,
    evaluations: int,
    places: Mapping[str, PredictionPoints],
    attributes: dict[str, Any],
    pointwise: bool,
) -> xr.DataTree:
    """`places` says where to predict each observed column."""
    scalars = evidence_row(evidence) | {"evaluations": evaluations}
    hidden: dict[str, tuple[Any, ...]] = {}
    groups = {"posterior": xr.Dataset()}
    if evidence.draw:
        values, log_likelihood = evidence.draw(draw_count(model))
        for name, stored in _precisions(model).items():
            hidden[stored] = ("draw", values[name][:, 0], LONG_NAMES["basis_precision"])
        with numerics():
            scalars["information"] = max(log_likelihood.mean() - evidence.log_evidence, 0.0)
            curve = plain_curve(model)
            scalars |= _curve_scalars(model, curve, values) if curve else {}
            groups = posterior_groups(model, values, curve)
            draws = values or {"": log_likelihood[:, None]}
            for own in model.described.values():
                found = statement_groups(own, draws, places[own.column])
                if (folded := folded_curves(model, own, draws, places[own.column])) is not None:
                    found["folded"] = folded
                    found["fitted"].attrs["is_folded"] = 1
                groups |= {
                    group_path(name, own.column, len(places) > 1): found[name] for name in found
                }
            groups |= pointwise_groups(model, draws) if pointwise else {}
        if model.selection and evidence.inclusion:
            hidden |= subsets.hidden_draws(model.selection, values)
            groups[subsets.GROUP] = subsets.subsets_group(model, evidence.inclusion, values)
    root = described({name: ((), value) for name, value in scalars.items()} | hidden)
    return xr.DataTree.from_dict({"/": root.assign_attrs(attributes), **groups})


def statement_groups(
    observation: Observation, draws: Values, places: PredictionPoints
) -> dict[str, xr.Dataset]:
    """What a fit holds of each statement."""
    groups = {
        "prediction": band(observation, draws, places),
        "fitted": fitted_values(observation, draws, places),
        **process_groups(observation, draws),
    }
    if places.views != (CURVE,):
        groups["distribution"] = marginal_table(observation, draws, places)
    if components := components_of(observation):
        groups["components"] = components_table(observation, draws, places)
        groups["fitted"].attrs["components"] = len(components)
    return groups


def posterior_groups(
    model: Model, values: Values, curve: NormalStatement | None
) -> dict[str, xr.Dataset]:
    """The draws and their summaries. With `curve`, the moments of its coefficients are exact."""
    with numerics():
        coefficients, values = all_coefficients(model, values, curve), model.with_derived(values)
        return {
            "posterior": _posterior(model, values, coefficients),
            "parameters": _parameters(model, values),
            **{_GROUP_NAMES[form]: _moments(form, own) for form, own in coefficients.items()},
        }


def stored_values(model: Model, root: xr.Dataset, posterior: xr.Dataset) -> dict[str, Array]:
    """The draws of all the prior's parameters, from those two groups of a fit."""
    count = posterior.sizes["draw"]
    names = (name for name in model.parameters if name in model.reported)
    values = {name: posterior[name].values.reshape(count, -1) for name in names}
    if model.coefficients:
        draws = posterior["coefficient"].values[0, :, -len(model.coefficients) :]
        values |= zip(model.coefficients, draws.T[..., None], strict=True)
    if model.selection:
        values |= subsets.stored_switches(model.selection, root)
    return values | {name: root[own].values[:, None] for name, own in _precisions(model).items()}


def _precisions(model: Model) -> dict[str, str]:
    """The hidden parameter of each default prior on basis terms, and the name that stores it."""
    return {
        own.precision: "basis_precision" + f"_{own.column}" * bool(own.tag)
        for own in model.with_blocks
        if own.precision in model.prior.distributions
    }


def _posterior(model: Model, values: Values, coefficients: dict[str, Coefficients]) -> xr.Dataset:
    sample = ("chain", "draw")
    variables: dict[str, Any] = {}
    coordinates: dict[str, Any] = {"chain": [0], "draw": np.arange(draw_count(model))}
    for name, grouping in model.reported.items():
        about = f"posterior draws of {name}"
        variables[name] = (sample, values[name].T, about)
        if grouping:
            variables[name] = ((*sample, grouping.dimension), values[name][None], about)
            coordinates[grouping.dimension] = grouping.labels
    for form, own in coefficients.items():
        variables[_POSTERIOR_NAMES[form]] = ((*sample, form), own.draws[None], _DRAW_NAMES[form])
        coordinates[form] = own.labels
    return described(variables, **coordinates)


def _parameters(model: Model, draws: Values) -> xr.Dataset:
    owners = {element: name for name in model.reported for element in model.elements(name)}
    values = np.vstack(
        [np.empty((0, draw_count(model))), *(draws[name].T for name in model.reported)]
    )
    periods = [period_of(model, name) for name in owners.values()]
    for place in np.flatnonzero(periods):
        values[place] = unwrapped(values[place], periods[place])
    priors = {name: _prior_text(model, name) for name in model.reported}
    return described(
        {
            "mean": ("parameter", values.mean(1)),
            "sd": ("parameter", values.std(1, ddof=1)),
            "quantiles": (("level", "parameter"), np.quantile(values, _SUMMARY_LEVELS, axis=1)),
            "period": ("parameter", np.array(periods, dtype=float)),
            "prior": ("parameter", np.array([priors[name] for name in owners.values()], dtype=str)),
        },
        parameter=np.array(list(owners), dtype=str),
        level=_SUMMARY_LEVELS,
    )


def _prior_text(model: Model, name: str) -> str:
    if name in model.derived:
        return f"defined as {show(model.derived[name].formula)}"
    return f"{model.prior.distributions[name]}{' (default)' * (name in model.defaults)}"


def period_of(model: Model, name: str) -> float:
    """The width of an angle's prior, where that is a number; otherwise 0."""
    is_fixed = name in model.angles and not model.prior.distributions[name].parameters
    return float(np.ptp(model.prior[name].support({}))) if is_fixed else 0.0


def _moments(form: str, own: Coefficients) -> xr.Dataset:
    square = (form, f"other_{form}")
    variables = {
        "mean": (form, own.mean),
        "sd": (form, np.sqrt(np.diagonal(own.covariance))),
        "covariance": (square, own.covariance),
    }
    if own.least_squares is not None and own.least_squares_covariance is not None:
        variables["least_squares"] = (form, own.least_squares)
        variables["least_squares_covariance"] = (square, own.least_squares_covariance)
    return described(variables, **dict.fromkeys(square, own.labels))


def _curve_scalars(model: Model, curve: NormalStatement, values: Values) -> dict[str, float]:
    projection = curve.project(curve.design.fixed)
    squares = float(projection.outside[0, 0, 0] ** 2)
    scalars = {
        "residual_sum_of_squares": squares,
        "residual_sd": np.sqrt(squares / (model.rows - curve.block.size)),
    }
    if projection.directions:
        signal = curve.scales(projection, values).signal
        scalars["shrinkage"] = float(np.mean(1 / (1 + 1 / signal)))
    return scalars | {
        f"log_evidence_{name}": value for name, value in approximations(model, curve).items()
    }
