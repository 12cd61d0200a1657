"""Builds the tree of datasets that holds one model's fit."""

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
from occamflow.datasets.partial import partial_band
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
    """Return how many draws to store: DRAWS, or fewer if the model has very many parameters."""
    elements = sum(map(model.prior.size, model.parameters))
    return int(np.clip(_MOST_NUMBERS // max(elements, 1), _FEWEST_DRAWS, DRAWS))


def fit_tree(
    model: Model,
    evidence: Evidence,
    evaluations: int,
    points: Mapping[str, PredictionPoints],
    attributes: dict[str, Any],
    pointwise: bool,
) -> xr.DataTree:
    """Draw from a model's posterior, and return all that its file in fits/ holds.

    `points` says where to predict each observed column, and `evaluations` counts the likelihood
    calls that the evidence took. With `pointwise`, the tree also has each row's log likelihood. A
    model that the data rule out has only its scalars.
    """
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
            for observation in model.described.values():
                column_groups = statement_groups(observation, draws, points[observation.column])
                if (
                    folded := folded_curves(model, observation, draws, points[observation.column])
                ) is not None:
                    column_groups["folded"] = folded
                    column_groups["fitted"].attrs["is_folded"] = 1
                groups |= {
                    group_path(name, observation.column, len(points) > 1): column_groups[name]
                    for name in column_groups
                }
            groups |= pointwise_groups(model, draws) if pointwise else {}
        if model.selection and evidence.inclusion:
            hidden |= subsets.hidden_draws(model.selection, values)
            groups[subsets.GROUP] = subsets.subsets_group(model, evidence.inclusion, values)
    root = described({name: ((), value) for name, value in scalars.items()} | hidden)
    return xr.DataTree.from_dict({"/": root.assign_attrs(attributes), **groups})


def statement_groups(
    observation: Observation, draws: Values, points: PredictionPoints
) -> dict[str, xr.Dataset]:
    """Return the groups of a fit that are about one observed column, by name."""
    groups = {
        "prediction": band(observation, draws, points),
        "fitted": fitted_values(observation, draws, points),
        **process_groups(observation, draws),
    }
    if points.views != (CURVE,):
        groups["distribution"] = marginal_table(observation, draws, points)
    if (partial := partial_band(observation, draws, points)) is not None:
        groups["partial"] = partial
        groups["fitted"].attrs["has_partial"] = 1
    if components := components_of(observation):
        groups["components"] = components_table(observation, draws, points)
        groups["fitted"].attrs["components"] = len(components)
    return groups


def posterior_groups(
    model: Model, values: Values, curve: NormalStatement | None
) -> dict[str, xr.Dataset]:
    """Return the groups that hold the posterior draws and their summaries.

    If the model is a plain `curve`, the moments of its coefficients are exact and not sampled.
    """
    with numerics():
        coefficients, values = all_coefficients(model, values, curve), model.with_derived(values)
        return {
            "posterior": _posterior(model, values, coefficients),
            "parameters": _parameters(model, values),
            **{
                _GROUP_NAMES[form]: _moments(form, in_form)
                for form, in_form in coefficients.items()
            },
        }


def stored_values(model: Model, root: xr.Dataset, posterior: xr.Dataset) -> dict[str, Array]:
    """Recover the draws of all the prior's parameters from a fit's root and `posterior` group."""
    count = posterior.sizes["draw"]
    names = (name for name in model.parameters if name in model.reported)
    values = {name: posterior[name].values.reshape(count, -1) for name in names}
    if model.coefficients:
        draws = posterior["coefficient"].values[0, :, -len(model.coefficients) :]
        values |= zip(model.coefficients, draws.T[..., None], strict=True)
    if model.selection:
        values |= subsets.stored_switches(model.selection, root)
    return values | {
        name: root[stored].values[:, None] for name, stored in _precisions(model).items()
    }


def _precisions(model: Model) -> dict[str, str]:
    """Map the hidden precision of each default prior on basis terms to the name that stores it."""
    return {
        observation.precision: "basis_precision"
        + (f"_{observation.column}" if observation.tag else "")
        for observation in model.with_blocks
        if observation.precision in model.prior.distributions
    }


def _posterior(model: Model, values: Values, coefficients: dict[str, Coefficients]) -> xr.Dataset:
    """Return the draws in ArviZ's layout, as a single chain."""
    sample = ("chain", "draw")
    variables: dict[str, Any] = {}
    coordinates: dict[str, Any] = {"chain": [0], "draw": np.arange(draw_count(model))}
    for name, grouping in model.reported.items():
        about = f"posterior draws of {name}"
        variables[name] = (sample, values[name].T, about)
        if grouping:
            variables[name] = ((*sample, grouping.dimension), values[name][None], about)
            coordinates[grouping.dimension] = grouping.labels
    for form, in_form in coefficients.items():
        variables[_POSTERIOR_NAMES[form]] = (
            (*sample, form),
            in_form.draws[None],
            _DRAW_NAMES[form],
        )
        coordinates[form] = in_form.labels
    return described(variables, **coordinates)


def _parameters(model: Model, draws: Values) -> xr.Dataset:
    """Return the mean, sd, quantiles and prior of each scalar that the model reports."""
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
    """Return the width of an angle's prior if that is a number, and 0 for any other parameter."""
    is_fixed = name in model.angles and not model.prior.distributions[name].parameters
    return float(np.ptp(model.prior[name].support({}))) if is_fixed else 0.0


def _moments(form: str, coefficients: Coefficients) -> xr.Dataset:
    """Return the mean and covariance of the coefficients, along the dimension that `form` names."""
    square = (form, f"other_{form}")
    variables = {
        "mean": (form, coefficients.mean),
        "sd": (form, np.sqrt(np.diagonal(coefficients.covariance))),
        "covariance": (square, coefficients.covariance),
    }
    if coefficients.least_squares is not None and coefficients.least_squares_covariance is not None:
        variables["least_squares"] = (form, coefficients.least_squares)
        variables["least_squares_covariance"] = (square, coefficients.least_squares_covariance)
    return described(variables, **dict.fromkeys(square, coefficients.labels))


def _curve_scalars(model: Model, curve: NormalStatement, values: Values) -> dict[str, float]:
    """Return a plain curve's least-squares misfit, shrinkage, and Gull's approximations to ln Z."""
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
