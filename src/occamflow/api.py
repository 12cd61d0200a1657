"""The Python interface.

Every function takes a study as a path, a dict or a loaded `Study`, and writes no file. Sweeps and
reports are imported only by the functions that need them, so that a first comparison starts sooner.
"""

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
from occamflow.study.reading import warn_of_data
from occamflow.study.study import Study, bind
from occamflow.study.tables.table import DataTable
from occamflow.study.unused_labels import unused_labels_warning

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from occamflow.report.page import Summary

# Reading silences some warnings, and two threads that did so at once would leave them silenced.
_READING = threading.RLock()


def load(study: Study | Source, data: Any = None, seed: int | None = None) -> Study:
    """Read and check a study, and return it as a `Study`.

    Every other function takes the result in place of the study, and then fits each model only once.
    Giving them a loaded study with new `data` is also the quickest way to analyse many tables
    alike.

    Args:
        study: The path of a YAML file, a dict of the same keys, or a loaded study.
        data: A DataFrame, a Dataset or a dict of arrays, to replace the study's data. For a study
            with several `tables`, a dict of those by table.
        seed: A whole number from 0, to replace the study's seed.

    Raises:
        StudyError: The study or its data have a fault. The message names the place and the cure.

    Warns:
        DataWarning: Rows were left out, as when a value is missing, or an entry of `labels`
            matches no name.

    Example:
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
        if warning := unused_labels_warning(loaded):
            warn_of_data(warning)
    return loaded


def compare(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """Compute the evidence and the posterior probability of each model.

    Args:
        study, data, seed: As for `load`.

    Returns:
        A Dataset along `model`, and along the groups if the study has `by`. Its variables are
        those of evidence.nc, such as `log_evidence` (a natural logarithm), `log_evidence_error`,
        `log_bayes_factor`, `probability`, `is_reliable` and `warnings`.

    Example:
        curve = {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": "1..5"}}
        table = occamflow.compare({"models": {"curve": curve}}, data={"x": x, "y": y})
        print(table["probability"].to_series())
    """
    loaded = load(study, data, seed)
    if loaded.dimension:
        from occamflow.sweeps.run import compare_groups

        return _kept(loaded, compare_groups)
    if loaded is study:
        return loaded.once(LiveResults).table.copy(deep=True)
    return LiveResults(loaded).table  # nobody else holds this study, so nothing is kept


def fit(
    study: Study | Source,
    model: str,
    data: Any = None,
    seed: int | None = None,
    pointwise: bool | None = None,
) -> xr.DataTree:
    """Fit one model, and return its evidence, posterior draws, summaries and prediction band.

    Args:
        study, data, seed: As for `load`.
        model: The model's name, such as "line" or "curve[M=3]".
        pointwise: Whether to add each row's log likelihood and the observed data, which ArviZ
            needs for cross-validation. By default, as the study says.

    Returns:
        A DataTree with the groups of the model's file in fits/. The evidence is at its root, the
        draws are in `posterior`, and their summaries are in `parameters`.

    Example:
        fit = occamflow.fit("study.yaml", "line", pointwise=True)
        print(fit["parameters"]["mean"].to_series())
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
    *,
    observed: str | None = None,
    noise: bool = False,
) -> xr.Dataset:
    """Predict the curve, with its uncertainty, from one model or averaged over all of them.

    Args:
        study, data, seed: As for `load`.
        at: Values of the columns that the curve uses, in any form that `data` takes. By default
            the points are chosen to span the data. In an index, a label that the data lack stands
            for a new group. With `by`, each row may name its group.
        model: The name of one model. By default the models are weighted by their probabilities.
        observed: The column to predict, if the models have several statements. By default it is
            the first whose columns `at` gives.
        noise: Whether to predict a new measurement, and not the curve alone. Then `at` must also
            give any column that the noise uses.

    Returns:
        A Dataset with the posterior `mean`, `sd` and `quantiles` at each point.

    Example:
        occamflow.predict("study.yaml", {"x": [1.5, 2.5]}, noise=True)["quantiles"]
    """
    study = load(study, data, seed)
    table = table_at(study, at)
    if table is None or (rows := groups_asked(study, table)) is None:
        study = _of_one_group(study, None, None)
        return _predicted(study, table, model, observed, noise)
    bands = [
        _predicted(study_of_group(study, label), table.at_rows(indices), model, observed, noise)
        for label, indices in rows.items()
    ]
    return joined_groups(study, rows, bands)


def _predicted(
    study: Study, at: DataTable | None, model: str | None, observed: str | None, noise: bool
) -> xr.Dataset:
    """Return the band of one model, or the average of all whose probability is not negligible."""
    asked = list(study.models) if model is None else [model]
    column = column_asked(study, asked, observed, at, noise)
    if not (names := [name for name in asked if column in study.model(name).described]):
        raise StudyError(f"{model} has no statement of '{column}', so it does not predict that.")
    band_from = band_maker(study, names, column, at, noise)
    evidences = study.once(LiveResults).evidences(names)
    rows = {name: evidence_row(evidence) for name, evidence in evidences.items()}
    weights = solve.tabulate(study, rows)["probability"].values if model is None else np.ones(1)
    bands = []
    for (name, evidence), weight in zip(evidences.items(), weights, strict=True):
        if weight >= NEGLIGIBLE:
            if evidence.draw is None:
                raise StudyError(f"{name} is ruled out by the data, so it predicts nothing.")
            values, log_likelihoods = evidence.draw(draw_count(study.model(name)))
            with numerics():
                bands.append(band_from(name, values or {"": log_likelihoods[:, None]}))
    return averaged_band(bands, weights[weights >= NEGLIGIBLE]).assign_attrs(
        solve.attributes(study), observed=column
    )


def check(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.DataTree:
    """Check how far the verdict depends on the priors, and whether the leading models fit the data.

    Args:
        study, data, seed: As for `load`.

    Returns:
        A DataTree with the groups of checks.nc. They hold the priors as they were used, the
        evidences as those are narrowed and widened, and posterior predictive checks.

    Example:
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
    """Draw one of the figures that a run saves, and return it as a Matplotlib figure.

    Args:
        study: As for `load`, or a folder of finished results.
        kind: The name that the figure has in figures/.
        data, seed: As for `load`. They cannot go with finished results.
        **options: The kind "posterior" takes `model`. The kind "fit" takes `curves` and
            `residuals`, which are lists of up to three models.

    Example:
        occamflow.plot("study.yaml", "posterior", model="line").savefig("corner.pdf")
    """
    from occamflow.report import catalogue

    return catalogue.figure(_results(study, data, seed), kind, options)


def summary(study: Study | Source, data: Any = None, seed: int | None = None) -> "Summary":
    """Return the verdict and its checks, which print as text, and which a notebook shows as a page.

    Args:
        study: As for `load`, or a folder of finished results.
        data, seed: As for `load`. They cannot go with finished results.

    Example:
        print(occamflow.summary("study.yaml"))
    """
    from occamflow.report.page import Summary

    return Summary(_results(study, data, seed))


def sweep(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """Compare the models at every combination of the values under the study's key `sweep`.

    Args:
        study, data, seed: As for `load`.

    Returns:
        The table of `compare`, with one more dimension for each key that is swept.

    Example:
        With `sweep: {seed: 1..100}` on simulated data, this is how often each model wins:

        (occamflow.sweep("study.yaml")["probability"] > 0.5).mean("seed")
    """
    from occamflow.sweeps.run import sweep_study

    return _kept(load(study, data, seed), sweep_study)


def recover(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """Find how often each model is recognised in data that are simulated from it.

    The study's key `recovery` says how many data sets to simulate from each model.

    Args:
        study, data, seed: As for `load`.

    Returns:
        A Dataset with the variables of recovery.nc, among them the `confusion` matrix.

    Example:
        occamflow.recover("study.yaml")["confusion"]
    """
    from occamflow.sweeps.run import recover_study

    return _kept(_of_one_group(study, data, seed), recover_study)


def _kept(study: Study, solve_grid: Callable[[Study], xr.Dataset]) -> xr.Dataset:
    """Return a copy of a result that the study keeps, so that the caller is free to change it."""
    return study.once(solve_grid).copy(deep=True)


def _results(study: Study | Source, data: Any, seed: int | None) -> Results:
    """Return the results in a folder, or else a study's, which are computed on demand."""
    if not (isinstance(study, str | os.PathLike) and Layout(Path(study)).evidence.exists()):
        return load(study, data, seed).once(LiveResults)
    if data is not None or seed is not None:
        raise StudyError(
            f"{study} holds finished results. For other data or seeds, give the study."
        )
    return Results(Path(study))


def _of_one_group(study: Study | Source, data: Any, seed: int | None) -> Study:
    """Load a study, and warn if the result will be that of a group of `by` which nobody chose."""
    study = load(study, data, seed)
    if (by := study.question.settings.by) and by.show is None:
        message = (
            f"This is for {by.dimension} {study.shown} alone. Choose the group with 'show', as in "
            f"by: {{column: {by.column}, show: '{study.shown}'}}."
        )
        warnings.warn(message, DataWarning, stacklevel=3)
    return study
