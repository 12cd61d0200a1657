"""The Python interface."""

import numbers
import threading
import warnings
from typing import Any

import numpy as np
import xarray as xr

from occamflow import solve
from occamflow.checks.diagnose import checks_of
from occamflow.errors import DataWarning, StudyError
from occamflow.evidence.engine import numerics
from occamflow.predictions import BandMaker, bands_at
from occamflow.store.bands import NEGLIGIBLE, averaged_band, band
from occamflow.store.comparison import evidence_row
from occamflow.store.fits import draw_count
from occamflow.store.places import default_places
from occamflow.study.question import Question, Source
from occamflow.study.study import Study, bind
from occamflow.sweeps.run import compare_groups, recover_study, sweep_study

# Reading silences some warnings, and two threads that did so at once would leave them silenced.
_READING = threading.RLock()


def load(study: Study | Source, data: Any = None, seed: int | None = None) -> Study:
    """Read and check a study, from a YAML file or a dict. Raises StudyError.

    `data` (a DataFrame, a Dataset or a dict of arrays) and `seed` replace the study's own.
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
    """The evidence and probability of each model, along `model` and along any groups of `by`."""
    study = load(study, data, seed)
    if study.dimension:
        return compare_groups(study)
    table = solve.table_of(study)
    table.attrs = solve.attributes(study)
    return table


def fit(
    study: Study | Source, model: str, data: Any = None, seed: int | None = None
) -> xr.DataTree:
    """One model's evidence, posterior draws, parameter summaries and prediction band."""
    return next(solve.fits(_of_one_group(study, data, seed), [model]))


def predict(
    study: Study | Source,
    at: Any = None,
    model: str | None = None,
    data: Any = None,
    seed: int | None = None,
    observed: str | None = None,
) -> xr.Dataset:
    """The curve and its uncertainty: that of `model`, or else averaged over all models.

    `at` gives values for the columns that the curve uses, in any form that `data` takes. If the
    models have several statements, `observed` names the column to predict; by default the first.
    A label that the data lack stands for a new group.
    """
    study = _of_one_group(study, data, seed)
    column = study.observed_column(observed)
    asked = list(study.models) if model is None else [model]
    if not (names := [name for name in asked if column in study.model(name).described]):
        raise StudyError(f"{model} has no statement of '{column}', so it does not predict that.")
    band_from = _default_bands(study, column) if at is None else bands_at(study, names, column, at)
    found = solve.evidences_of(study, names)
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
        solve.attributes(study)
    )


def check(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.DataTree:
    """The priors as used, how the verdict moves with them, and whether the leading models fit."""
    return checks_of(_of_one_group(study, data, seed))


def sweep(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """The table of `compare`, with one more dimension for each swept key."""
    return sweep_study(load(study, data, seed))


def recover(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """How often each model is recognised in data simulated from it."""
    return recover_study(_of_one_group(study, data, seed))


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


def _default_bands(study: Study, column: str) -> BandMaker:
    places = default_places(study.models.values())[column]
    return lambda name, draws: band(study.model(name).observation(column), draws, places)
