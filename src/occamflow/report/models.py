"""Builds the summary's sections on the models: their evidences, fit and parameters."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from occamflow.errors import listing
from occamflow.report import formats
from occamflow.report.adequacy import adequacies
from occamflow.report.catalogue import captions
from occamflow.report.estimates import (
    grouped_parameters,
    leaders_with_parameters,
    leading_models,
    model_with_groups,
)
from occamflow.report.mixtures import component_tables
from occamflow.report.section import Section, Table
from occamflow.store.checks import FAILING, checks_in
from occamflow.store.layout import Results

_MOST_MODELS, _MOST_CURVES, _MOST_COEFFICIENTS = 200, 30, 60
_NOTABLE = 0.1  # the probability from which a rival's parameters stand on the page
_MOST_ELEMENTS, _MOST_GROUPED, _EXTREMES = 12, 6, 3  # of parameters with groups
UNRELIABLE = "unreliable"  # in place of an error, which would not bound the miss

COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "model": ("model", str),
    "probability": ("probability", formats.probability),
    "log_bayes_factor": ("Bayes factor", formats.odds),
    "log_evidence": ("ln Z", formats.logarithm),
    "log_evidence_error": ("error", formats.logarithm),
    "max_log_likelihood": ("best fit", formats.logarithm),
    "log_occam_factor": ("Occam factor", formats.logarithm),
    "prior_probability": ("prior", formats.probability),
    "log_entropic_weight": ("entropic weight", formats.logarithm),
    "log_entropic_weight_error": ("its error", formats.logarithm),
    "entropic_probability": ("entropic probability", formats.probability),
    "bic": ("BIC", lambda value: "" if np.isnan(value) else formats.logarithm(value, 1)),
    "method": ("method", str),
}
_CURVE_COLUMNS = {
    "residual_sum_of_squares": ("V", ".6g"),
    "residual_sd": ("residual sd", ".4g"),
    "shrinkage": ("shrinkage k", ".6f"),
    "log_evidence": ("ln Z", ".3f"),
    "log_evidence_steepest_descents": ("steepest descents", ".3f"),
    "log_evidence_closed_form": ("closed form", ".3f"),
}


def ranking(results: Results, variables: list[str], most: int | None = None) -> Table:
    """Tabulate the models, the most probable first, with those variables that the study has."""
    table = results.table.sel(model=results.ranked()[:most])
    names = [name for name in variables if name in table.variables]
    columns = {name: [*map(COLUMNS[name][1], table[name].values.tolist())] for name in names}
    if "log_bayes_factor" in columns:
        errors = table["log_evidence_error"].values
        errors = np.hypot(errors, errors[table["log_evidence"].values.argmax()])
        factors = table["log_bayes_factor"].values.tolist()
        columns["log_bayes_factor"] = [*map(formats.bayes_factor, factors, errors)]
    for row in np.flatnonzero(~table["is_reliable"].values):
        columns["log_evidence_error"][row] = UNRELIABLE
    rows = list(zip(*columns.values(), strict=True))
    words = [place for place, name in enumerate(names) if COLUMNS[name][1] is str]
    header = [COLUMNS[name][0] for name in names]
    return Table(header, rows, words, unlisted=len(results.models) - len(rows))


def evidence_section(results: Results) -> Section:
    """Return the section that ranks the models."""
    sentences = [
        "Each Bayes factor is against the model of highest evidence. "
        "In natural logarithms, ln Z = best fit + Occam factor, fully normalised, with its "
        "numerical error. BIC, which is lowest for its choice, is for comparison only. "
        "evidence.csv has every model and digit."
    ]
    if results.own_families:
        sentences.append(
            "A log_likelihood is taken as it is given. It must be of the same data as the other "
            "models, with all its constants."
        )
    table = ranking(results, list(COLUMNS), _MOST_MODELS)
    return Section("Evidence", sentences, [table], _if_rivals(results, "probability"))


def fit_section(results: Results) -> Section:
    """Return the section with the predictive check and the figures of the fit."""
    rows = [
        (
            name,
            "" if np.isnan(adequacy.p_value) else "passes" if adequacy.fits else "fails",
            ""
            if np.isnan(adequacy.p_value)
            else f"{adequacy.p_value:.2g}"
            if adequacy.p_value
            else "0",
            adequacy.finding,
        )
        for name, adequacy in adequacies(checks_in(results).predictive).items()
    ]
    note = (
        "The posterior predictive check asks whether a model could have produced data like these. "
        f"Its p allows for the several tests made. It fails below {FAILING}, as a true model does "
        "in under 1% of data sets."
    )
    failed = [place for place, row in enumerate(rows) if row[1] == "fails"]
    table = Table(("model", "check", "p", "finding"), rows, (0, 1, 3), note, failed)
    left_out = (
        "The predictive check and the curves leave out the log_likelihood of "
        f"{listing(results.own_families)}, since it gives no way to simulate data."
    )
    figures = {"fit": _fit_caption(results)}
    figures |= captions("process") if leader_with_processes(results) else {}
    sentences = [left_out] if results.own_families else []
    return Section("Fit", sentences, [table], figures if results.observed else {})


def leader_with_processes(results: Results) -> str | None:
    """Return the most probable of the leading models that has a Gaussian process, if any."""
    possible = set(results.possible())
    leading = [name for name in results.ranked() if name in possible][:_MOST_CURVES]
    return next((name for name in leading if "with_processes" in results.fit(name).attrs), None)


def parameter_section(results: Results) -> Section:
    """Return the section on the parameters of the leader and of any close rivals."""
    shares = results.table["probability"]
    models = [
        name
        for rank, name in enumerate(leaders_with_parameters(results))
        if rank == 0 or shares.sel(model=name) >= _NOTABLE
    ]
    corners = ["posterior", "posterior_2", "posterior_3"][: max(len(models), 1)]
    tables = [table for name in models for table in _estimates(results, name)]
    figures = captions(*corners) | (captions("effects") if model_with_groups(results) else {})
    return Section("Parameters", (), tables, figures)


def misfit_section(results: Results) -> Section:
    """Return the section on the best fits, with Gull's table for any plain curves."""
    leading = set(results.ranked()[:_MOST_CURVES])
    names = [name for name in results.possible() if name in leading]
    styles = [style for _, style in _CURVE_COLUMNS.values()]
    rows = [
        (
            name,
            *(
                "" if np.isnan(value) else format(value, style)
                for value, style in zip(values, styles, strict=True)
            ),
        )
        for name, values in zip(
            names, results.fit_scalars(names, list(_CURVE_COLUMNS)), strict=True
        )
        if not np.isnan(values[0])
    ]
    header = ("model", *(label for label, _ in _CURVE_COLUMNS.values()))
    note = "V is the least sum of squares. The last two columns are Gull's approximations to ln Z."
    return Section("Best fits", (), [Table(header, rows, note=note)], _if_rivals(results, "misfit"))


def _if_rivals(results: Results, kind: str) -> dict[str, str]:
    """Return the caption of a figure that compares models, unless only one is possible."""
    return captions(kind) if results.possible()[1:] else {}


def _fit_caption(results: Results) -> str:
    """Return the caption of the figure `fit`, with a word on any marks that need one."""
    leaders = [name for name in leading_models(results) if results.has_curves(name)][:1]
    fitted = [
        results.fit_of(name, "fitted", column) for name in leaders for column in results.observed
    ]
    caption = captions("fit")["fit"]
    if any("limit" in dataset for dataset in fitted):
        caption += " Arrows and ticks mark values that are only limits, and a number counts equal"
        caption += " ones."
    if any("trials" in dataset for dataset in fitted):
        caption += " A bar on a share is its 68% interval for that number of trials."
    if any("has_partial" in dataset.attrs for dataset in fitted):
        caption += " Adjusted data are the first model's residuals, added to its curve."
    return caption


def _estimates(results: Results, model: str) -> Iterator[Table]:
    """Yield a model's tables: of its parameters, extreme groups, components and coefficients."""
    parameters = results.fit(model, "parameters")
    large = {
        name: estimates
        for name, estimates in grouped_parameters(results, model).items()
        if estimates.sizes["parameter"] > _MOST_ELEMENTS
    }
    apart = [element for estimates in large.values() for element in estimates["parameter"].values]
    yield _estimate_table(parameters.drop_sel(parameter=apart), f"Parameters of {model}:")
    for name, estimates in list(large.items())[:_MOST_GROUPED]:
        order, count = (
            np.argsort(estimates["mean"].values, kind="stable"),
            estimates.sizes["parameter"],
        )
        ends = estimates.isel(parameter=np.r_[order[:_EXTREMES], order[-_EXTREMES:]])
        note = f"The lowest and the highest of the {count:,} values of {name} in {model}:"
        yield replace(_estimate_table(ends, note), unlisted=count - 2 * _EXTREMES)
    yield from component_tables(results, model)
    if "term" in results.fit(model, "posterior").dims:
        yield _coefficient_table(results, model)


def _estimate_table(parameters: xr.Dataset, note: str) -> Table:
    """Tabulate the mean, sd and quantiles of some parameters."""
    ends = parameters["quantiles"].sel(level=[0.025, 0.5, 0.975]).values.T
    columns = (parameters[name].values.tolist() for name in ("parameter", "mean", "sd"))
    rows = [
        (
            name,
            *formats.estimate(mean, sd),
            *(
                formats.estimate(quantile, quantiles[2] / 4 - quantiles[0] / 4)[0]
                for quantile in quantiles
            ),
        )
        for name, mean, sd, quantiles in zip(*columns, ends, strict=True)
    ]
    header = ("parameter", "mean", "sd", "2.5%", "median", "97.5%")
    return Table(header, rows, note=note)


def _coefficient_table(results: Results, model: str) -> Table:
    """Tabulate the mean and sd of each basis coefficient, with polynomials in powers."""
    form = "power" if "power" in results.fit(model, "posterior").dims else "term"
    moments = results.fit(model, "powers" if form == "power" else "coefficients")
    columns = (moments[name].values.tolist() for name in (form, "mean", "sd"))
    terms = [(term, *formats.estimate(*numbers)) for term, *numbers in zip(*columns, strict=True)]
    note = (
        f"Coefficients of {model}. They are correlated: to evaluate the curve, take their "
        "full digits and covariance from the fit's file."
    )
    shown = terms[:_MOST_COEFFICIENTS]
    return Table(("term", "mean", "sd"), shown, note=note, unlisted=len(terms) - len(shown))
