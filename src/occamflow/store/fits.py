"""One model's posterior, as a tree of datasets."""

from typing import Any

import numpy as np
import xarray as xr

from occamflow.evidence.approximations import approximations
from occamflow.evidence.coefficients import Coefficients, coefficients_of, plain_curve
from occamflow.evidence.engine import numerics
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.result import Evidence
from occamflow.model.angles import unwrapped
from occamflow.model.model import BASIS_PRECISION, Model
from occamflow.store.bands import Places, band, fitted_values
from occamflow.store.comparison import evidence_row
from occamflow.store.variables import described

DRAWS = 4000
_SUMMARY_LEVELS = [0.025, 0.16, 0.5, 0.84, 0.975]
_POSTERIOR_NAMES = {"term": "coefficient", "power": "power_coefficient"}
_DRAW_NAMES = {
    "term": "posterior draws of the basis coefficients",
    "power": "posterior draws of the basis coefficients, with polynomials in powers",
}
_GROUP_NAMES = {"term": "coefficients", "power": "powers"}


def fit_tree(
    model: Model, evidence: Evidence, evaluations: int, places: Places, attributes: dict[str, Any]
) -> xr.DataTree:
    scalars = evidence_row(evidence) | {"evaluations": evaluations}
    hidden = {}
    groups = {"posterior": xr.Dataset()}
    if evidence.draw:
        draws = evidence.draw(DRAWS)
        if BASIS_PRECISION in draws.values:
            hidden["basis_precision"] = ("draw", draws.values[BASIS_PRECISION][:, 0])
        with numerics():
            scalars["information"] = max(draws.log_likelihood.mean() - evidence.log_evidence, 0.0)
            curve = plain_curve(model)
            scalars |= _curve_scalars(curve, draws) if curve else {}
            groups = {
                **posterior_groups(model, draws, curve),
                "prediction": band(model, draws, places),
                "fitted": fitted_values(model, draws),
            }
    root = described({name: ((), value) for name, value in scalars.items()} | hidden)
    return xr.DataTree.from_dict({"/": root.assign_attrs(attributes), **groups})


def posterior_groups(model: Model, draws: Draws, curve: Gaussian | None) -> dict[str, xr.Dataset]:
    """The draws and their summaries. With `curve`, the moments of its coefficients are exact."""
    with numerics():
        coefficients = coefficients_of(model, draws, curve) if model.block else {}
        return {
            "posterior": _posterior(model, draws, coefficients),
            "parameters": _parameters(model, draws),
            **{_GROUP_NAMES[form]: _moments(form, own) for form, own in coefficients.items()},
        }


def _posterior(model: Model, draws: Draws, coefficients: dict[str, Coefficients]) -> xr.Dataset:
    sample = ("chain", "draw")
    variables: dict[str, Any] = {
        name: (sample, draws.values[name].T, f"posterior draws of {name}")
        for name in model.parameters
    }
    coordinates: dict[str, Any] = {"chain": [0], "draw": np.arange(len(draws.log_likelihood))}
    for form, own in coefficients.items():
        variables[_POSTERIOR_NAMES[form]] = ((*sample, form), own.draws[None], _DRAW_NAMES[form])
        coordinates[form] = own.labels
    return described(variables, **coordinates)


def _parameters(model: Model, draws: Draws) -> xr.Dataset:
    names = model.parameters
    values = np.array([draws.values[name][:, 0] for name in names]).reshape(len(names), DRAWS)
    periods = [_period(model, name) for name in names]
    for place in np.flatnonzero(periods):
        values[place] = unwrapped(values[place], periods[place])
    priors = [
        f"{model.prior.laws[name]}{' (default)' * (name in model.defaults)}" for name in names
    ]
    return described(
        {
            "mean": ("parameter", values.mean(1)),
            "sd": ("parameter", values.std(1, ddof=1)),
            "quantiles": (("level", "parameter"), np.quantile(values, _SUMMARY_LEVELS, axis=1)),
            "period": ("parameter", np.array(periods, dtype=float)),
            "prior": ("parameter", np.array(priors, dtype=str)),
        },
        parameter=np.array(names, dtype=str),
        level=_SUMMARY_LEVELS,
    )


def _period(model: Model, name: str) -> float:
    """The width of an angle's prior, where that is a number; otherwise 0."""
    law = model.prior[name]
    return (
        float(np.ptp(law.support({}))) if name in model.angles and not law.law.parameters else 0.0
    )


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


def _curve_scalars(curve: Gaussian, draws: Draws) -> dict[str, float]:
    projection = curve.project(curve.design.fixed)
    squares = float(projection.outside[0, 0, 0] ** 2)
    scalars = {
        "residual_sum_of_squares": squares,
        "residual_sd": np.sqrt(squares / (curve.model.data.rows - curve.block.size)),
    }
    if projection.directions:
        signal = curve.scales(projection, draws.values).signal
        scalars["shrinkage"] = float(np.mean(1 / (1 + 1 / signal)))
    return scalars | {
        f"log_evidence_{name}": value for name, value in approximations(curve).items()
    }
