"""The Python interface."""

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from occamflow.errors import StudyError, listing, located
from occamflow.evidence import prediction
from occamflow.evidence.engine import Task, evidences, numerics
from occamflow.evidence.result import Evidence
from occamflow.model.scope import Scope
from occamflow.progress import meter
from occamflow.store.bands import NEGLIGIBLE, Places, averaged_band, band, default_places
from occamflow.store.comparison import comparison, evidence_row
from occamflow.store.fits import DRAWS, fit_tree
from occamflow.store.variables import FORMAT_VERSION
from occamflow.study.study import Question, Source, Study, bind
from occamflow.study.tables.table import Table


def load(study: Study | Source, data: Any = None, seed: int | None = None) -> Study:
    """Read and check a study, from a YAML file or a dict. Raises StudyError.

    `data` (a DataFrame, a Dataset or a dict of arrays) and `seed` replace the study's own.
    """
    if seed is not None and not (isinstance(seed, numbers.Integral) and 0 <= seed < 2**63):
        raise StudyError(f"seed: this must be a whole number from 0, not {seed!r}.")
    if isinstance(study, Study):
        return study.changed(data, seed)
    question = Question.read(study)
    return bind(question, data, (question.settings.seed or 0) if seed is None else seed)


def compare(study: Study | Source, data: Any = None, seed: int | None = None) -> xr.Dataset:
    """The evidence and probability of each model, along `model`."""
    study = load(study, data, seed)
    return _compare(study, _evidences(study, list(study.models)))


def fit(
    study: Study | Source, model: str, data: Any = None, seed: int | None = None
) -> xr.DataTree:
    """One model's evidence, posterior draws, parameter summaries and prediction band."""
    return next(fits(load(study, data, seed), [model]))


def predict(
    study: Study | Source,
    at: Any = None,
    model: str | None = None,
    data: Any = None,
    seed: int | None = None,
) -> xr.Dataset:
    """The curve and its uncertainty: that of `model`, or else averaged over all models.

    `at` gives values for the columns that the curve uses, in any form that `data` takes.
    """
    study = load(study, data, seed)
    names = list(study.models) if model is None else [model]
    places = default_places(study.models.values()) if at is None else _places(study, names, at)
    found = _evidences(study, names)
    weights = _compare(study, found)["probability"].values if model is None else np.ones(1)
    bands = []
    for (name, evidence), weight in zip(found.items(), weights, strict=True):
        if weight >= NEGLIGIBLE:
            if evidence.draw is None:
                raise StudyError(f"{name} is ruled out by the data, so it predicts nothing.")
            with numerics():
                bands.append(band(study.model(name), evidence.draw(DRAWS), places))
    return averaged_band(bands, weights[weights >= NEGLIGIBLE]).assign_attrs(attributes(study))


def fits(study: Study, names: Sequence[str]) -> Iterator[xr.DataTree]:
    """The fits of several models, which share what work they can."""
    places = default_places(study.models.values())
    for name, evidence in _evidences(study, names).items():
        member = study.members[name]
        own = {"model": name, "family": member.family}
        own |= {"likelihood": study.question.settings.models[member.family].likelihood}
        own |= (
            {"basis_prior": basis_prior} if (basis_prior := study.model(name).basis_prior) else {}
        )
        each = {f"each_{key}": value for key, value in member.each.items()}
        with study.question.blamed(), located(f"models.{member.family}"):
            tree = fit_tree(study.model(name), evidence, places, attributes(study) | own | each)
        yield tree


def tabulate(study: Study, rows: dict[str, dict[str, Any]]) -> xr.Dataset:
    prior = [member.prior_probability for member in study.members.values()]
    with study.question.blamed():
        table = comparison(rows, prior)
    table.attrs = attributes(study)
    return table


def attributes(study: Study) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "title": study.title, "seed": study.seed}


def _compare(study: Study, found: dict[str, Evidence]) -> xr.Dataset:
    return tabulate(study, {name: evidence_row(evidence) for name, evidence in found.items()})


def _evidences(study: Study, names: Sequence[str]) -> dict[str, Evidence]:
    settings = study.question.settings
    tasks = []
    with study.question.blamed():
        for name in names:
            model = study.model(name)
            own = settings.models[study.members[name].family]
            tasks.append(Task(model, study.seed, own.accuracy or settings.accuracy, own.method))
        return dict(zip(names, evidences(tasks, meter), strict=True))


def _places(study: Study, names: Sequence[str], at: Any) -> Places:
    with located("at"):
        table = Table.of(at).named({}, ())
        scope = Scope(table.names.keys())
        needed = [
            column for name in names for column in prediction.curve_columns(study.model(name))
        ]
        if missing := [column for column in needed if not scope.column(column)]:
            raise StudyError(f"give values for {listing(dict.fromkeys(missing))} too.")
        return Places(
            {name: table.numbers(scope.column(name) or name) for name in needed or table.names}
        )
