"""The Python interface."""

import numbers
import os
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from occamflow import solve
from occamflow.datasets.bands import NEGLIGIBLE, averaged_band
from occamflow.datasets.fits import draw_count
from occamflow.errors import DataWarning, StudyError
from occamflow.evidence.engine import numerics
from occamflow.evidence.posterior.row_likelihoods import check_pointwise
from occamflow.live import LiveResults
from occamflow.predictions import (
    band_maker,
    column_asked,
    groups_asked,
    joined_groups,
    study_of_group,
    table_at,
)
from occamflow.store.comparison import evidence_row
from occamflow.store.layout import Layout, Results
from occamflow.study.question import Question, Source
from occamflow.study.study import Study, bind
from occamflow.study.tables.table import Table
from occamflow.sweeps.run import compare_groups, recover_study, sweep_study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from occamflow.report.page import Summary

# Reading silences some warnings, and two threads that did so at once would leave them silenced.
_READING = threading.RLock()


def load(study: Study | Source, data: Any = None, seed: int | None = None) -> Study:
    """Read and check a study, from a YAML file or a dict. Raises StudyError.

    `data` (a DataFrame, a Dataset or a dict of arrays) and `seed` replace the study's own. Every
    other function takes the result in place of the study, and then fits each model only once.

        study = occamflow.load("study.yaml", data=frame)
        table = occamflow.compare(study)
        figure = occamflow.plot(study, "fit")  # from the same fits
    """
    if seed is not None and not (isinstance(seed, numbers.Integral) and 0 <= seed < 2**63):
        raise StudyError(f"seed: this must be a whole number from 0, not {seed!r}.")
    with _READING:
        if isinstance(study, Study):
            loaded = study.changed(data, seed)
        else:
            question = Question.read(study)
            loaded = bind(question, data, (question.settings.seed or 0) if seed is None else seed)
    if data is not None or not isinstance(study, Study):
        for reading in loaded.readings.values():
            reading.warn_of_losses()
    return loaded


def compare(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """The evidence and probability of each model, along `model` and along any groups of `by`.

    The variables are those of evidence.nc, such as `log_evidence`, `probability` and `is_reliable`.

        occamflow.compare("study.yaml").to_dataframe()
    """
    study = load(study, data, seed)
    if study.dimension:
        return _kept(study, compare_groups)
    return study.once(LiveResults).table.copy(deep=True)


def fit(
    study: Study | Source,
    model: str,
    data: Any = None,
    seed: int | None = None,
    pointwise: bool | None = None,
) -> xr.DataTree:
    """One model's evidence, posterior draws, parameter summaries and prediction band.

    With `pointwise`, it also has each row's log likelihood and the observed data, for ArviZ.

        fit = occamflow.fit("study.yaml", "line", pointwise=True)
        arviz.loo(arviz.from_datatree(fit))
    """
    study = _of_one_group(study, data, seed)
    if pointwise:
        check_pointwise(study.model(model))
    return study.once(LiveResults).fit_tree(model, pointwise).copy(deep=True)


def predict(
    study: Study | Source,
    at: Any = None,
    model: str | None = None,
    data: Any = None,
    seed: int | None = None,
    observed: str | None = None,
    noise: bool = False,
) -> xr.Dataset:
    """The curve and its uncertainty: that of `model`, or else averaged over all models.

    `at` gives values for the columns that the curve uses, in any form that `data` takes. If the
    models have several statements, `observed` names the column to predict; by default the first
    whose columns `at` gives. In an index, a label that the data lack stands for a new group. With
    `by`, each row of `at` may name its own group. With `noise`, the prediction is of a new
    measurement, and `at` also gives any column that the noise uses.

        occamflow.predict("study.yaml", {"x": [1.5, 2.5]}, noise=True)["quantiles"]
    """
    study, table = load(study, data, seed), table_at(at)
    if table is None or (rows := groups_asked(study, table)) is None:
        study = _of_one_group(study, None, None)
        return _predicted(study, table, model, observed, noise)
    bands = [
        _predicted(study_of_group(study, label), table.at_rows(own), model, observed, noise)
        for label, own in rows.items()
    ]
    return joined_groups(study, rows, bands)


def _predicted(
    study: Study, at: Table | None, model: str | None, observed: str | None, noise: bool
) -> xr.Dataset:
    asked = list(study.models) if model is None else [model]
    column = column_asked(study, asked, observed, at, noise)
    if not (names := [name for name in asked if column in study.model(name).described]):
        raise StudyError(f"{model} has no statement of '{column}', so it does not predict that.")
    band_from = band_maker(study, names, column, at, noise)
    found = study.once(LiveResults).evidences(names)
    rows = {name: evidence_row(evidence) for name, evidence in found.items()}
    weights = solve.tabulate(study, rows)["probability"].values if model is None else np.ones(1)
    bands = []
    for (name, evidence), weight in zip(found.items(), weights, strict=True):
        if weight >= NEGLIGIBLE:
            if evidence.draw is None:
                raise StudyError(f"{name} is ruled out by the data, so it predicts nothing.")
            values, logs = evidence.draw(draw_count(study.model(name)))
            with numerics():
                bands.append(band_from(name, values or {"": logs[:, None]}))
    return averaged_band(bands, weights[weights >= NEGLIGIBLE]).assign_attrs(
        solve.attributes(study), observed=column
    )


def check(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.DataTree:
    """The priors as used, how the verdict moves with them, and whether the leading models fit.

    The groups are those of checks.nc.

        occamflow.check("study.yaml")["predictive"]["fits"]
    """
    results = _of_one_group(study, data, seed).once(LiveResults)
    return results.tree(results.layout.checks).copy(deep=True)


def plot(
    study: Study | Source,
    kind: str = "fit",
    data: Any = None,
    seed: int | None = None,
    **options: Any,
) -> "Figure":
    """One of the figures that a run draws, by the name that it has in figures/.

    `study` may also be a folder of results. The kind `posterior` takes `model`, and `fit` takes
    `curves` and `residuals`, which are lists of up to three models.

        occamflow.plot("study.yaml", "posterior", model="line").savefig("corner.pdf")
    """
    from occamflow.report import catalogue

    return catalogue.figure(_results(study, data, seed), kind, options)


def summary(study: Study | Source, data: Any = None, seed: int | None = None) -> "Summary":
    """The verdict and its checks. It prints as text, and a notebook shows it as the page.

    `study` may also be a folder of results.

        print(occamflow.summary("study.yaml"))
    """
    from occamflow.report.page import Summary

    return Summary(_results(study, data, seed))


def sweep(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """The table of `compare`, with one more dimension for each key under the study's `sweep`.

    With `sweep: {seed: 1..100}` on simulated data, this is how often each model wins:

        (occamflow.sweep("study.yaml")["probability"] > 0.5).mean("seed")
    """
    return _kept(load(study, data, seed), sweep_study)


def recover(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """How often each model is recognised in data simulated from it.

    The study's key `recovery` says how many data sets to simulate from each.

        occamflow.recover("study.yaml")["confusion"]
    """
    return _kept(_of_one_group(study, data, seed), recover_study)


def _kept(study: Study, solve_grid: Callable[[Study], xr.Dataset]) -> xr.Dataset:
    return study.once(solve_grid).copy(deep=True)


def _results(study: Study | Source, data: Any, seed: int | None) -> Results:
    if not (isinstance(study, str | os.PathLike) and Layout(Path(study)).evidence.exists()):
        return load(study, data, seed).once(LiveResults)
    if data is not None or seed is not None:
        raise StudyError(
            f"{study} holds finished results. For other data or seeds, give the study."
        )
    return Results(Path(study))


def _of_one_group(study: Study | Source, data: Any, seed: int | None) -> Study:
    """As `load`, with a warning if the result will be that of a group which nobody chose."""
    study = load(study, data, seed)
    if (by := study.question.settings.by) and by.show is None:
        message = (
            f"This is for {by.dimension} {study.shown} alone. Choose the group with 'show', as in "
            f"by: {{column: {by.column}, show: '{study.shown}'}}."
        )
        warnings.warn(message, DataWarning, stacklevel=3)
    return study
