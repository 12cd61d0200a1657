"""From a study to its results: evidences, fits and the table of models."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import xarray as xr

from occamflow.datasets.bands import averaged_band, predicting_shares
from occamflow.datasets.entropic import (
    entropic_table,
    weight_row,
    weight_tree,
    with_entropic_columns,
)
from occamflow.datasets.fits import fit_tree
from occamflow.datasets.points import PredictionPoints, default_points
from occamflow.entropy.result import Weight
from occamflow.entropy.weights import entropic_weight
from occamflow.errors import located
from occamflow.evidence.engine import Meter, Task, evidences
from occamflow.evidence.result import Evidence
from occamflow.progress import meter
from occamflow.store.comparison import Varying, comparison, evidence_row, with_varying
from occamflow.store.layout import group_path
from occamflow.store.provenance import provenance
from occamflow.store.tables import by_column, data_table
from occamflow.study.reading import attributes_of
from occamflow.study.resolved import resolved
from occamflow.study.study import Study
from occamflow.study.vary import switches


def task_of(study: Study, name: str) -> Task:
    settings, model = study.question.settings, study.model(name)
    own = settings.models[study.members[name].family]
    return Task(model, study.seed, own.accuracy or settings.accuracy, own.method)


def evidences_of(study: Study, names: Sequence[str], meter: Meter = meter) -> dict[str, Evidence]:
    with study.question.blamed():
        tasks = [task_of(study, name) for name in names]
        return dict(zip(names, evidences(tasks, meter), strict=True))


def table_of(study: Study, found: Mapping[str, Evidence] | None = None) -> xr.Dataset:
    """The variables of evidence.nc. `found` gives the evidence of every model, where known."""
    found = found or evidences_of(study, list(study.models))
    table = tabulate(study, {name: evidence_row(evidence) for name, evidence in found.items()})
    if study.entropic_prior is None:
        return table
    rows = {name: weight_row(weight_of(study, name, (1.0,)), (1.0,)) for name in study.models}
    with study.question.blamed():
        return with_entropic_columns(table, entropic_table(table, rows))


def weight_of(study: Study, name: str, widths: tuple[float, ...]) -> Weight:
    prior = study.entropic_prior
    assert prior is not None
    names = study.models if prior.reference is None else [name]
    tasks = {own: task_of(study, own) for own in names}
    shares = {own: study.members[own].prior_probability for own in names}
    with study.question.blamed(), located("reference"), meter(f"{name} (entropy)") as progress:
        return entropic_weight(name, tasks, shares, prior, widths, progress)


def weight_fit(study: Study, name: str) -> xr.DataTree:
    """One model's weight as the reference narrows and widens, and any tilted posterior."""
    assert study.entropic_prior is not None
    widths = tuple(dict.fromkeys((1.0, *study.entropic_prior.widths)))
    own = weight_attributes(study, [name]) | {"model": name}
    return weight_tree(study.model(name), weight_of(study, name, widths), widths, own)


def weight_attributes(study: Study, names: Sequence[str]) -> dict[str, Any]:
    assert study.entropic_prior is not None
    is_mixture = study.entropic_prior.reference is None
    part = resolved(study, None if is_mixture else names, with_reference=True)
    return provenance(*part) | _about_reference(study)


def tabulate(study: Study, rows: Mapping[str, Mapping[str, Any]]) -> xr.Dataset:
    prior = [study.members[name].prior_probability for name in rows]
    with study.question.blamed():
        table = comparison(rows, [study.models[name] for name in rows], prior)
    return with_varying(table, _varying(study))


def _varying(study: Study) -> dict[str, Varying]:
    """For each parameter that may differ between groups, the models in which it does or not."""
    families = {name: own.vary for name, own in study.question.settings.models.items() if own.vary}
    found = {}
    for family, vary in families.items():
        members = [own for own in study.members.values() if own.family == family]
        for switch in switches(vary):
            found[f"{switch}{f' in {family}' * (len(families) > 1)}"] = Varying(
                [own.name for own in members if switch in own.varied],
                [own.name for own in members if switch not in own.varied],
            )
    return found


def places_of(study: Study) -> dict[str, PredictionPoints]:
    """Where each observed column is predicted."""
    return default_points(study.models.values(), study.views)


def fit_of(
    study: Study,
    name: str,
    evidence: Evidence,
    evaluations: int,
    places: Mapping[str, PredictionPoints],
    pointwise: bool | None = None,
) -> xr.DataTree:
    """What the model's file in fits/ holds. `pointwise` replaces the study's key of that name."""
    member, model, settings = study.members[name], study.model(name), study.question.settings
    own = attributes(study, [name]) | {"model": name, "family": member.family}
    own |= {"likelihood": settings.models[member.family].likelihood_text}
    own |= {"described": "\n".join(model.described)} if model.user_likelihood else {}
    if priors := "\n".join(filter(None, (part.basis_prior for part in model.observations))):
        own["basis_prior"] = priors
    if columns := [part.column for part in model.observations if part.processes]:
        own["with_processes"] = "\n".join(columns)
    own |= {f"each_{key}": value for key, value in member.each.items()}
    pointwise = settings.pointwise if pointwise is None else pointwise
    with study.question.blamed(), located(f"models.{member.family}"):
        return fit_tree(model, evidence, evaluations, places, own, pointwise)


def data_tree(study: Study) -> xr.DataTree:
    """What data.nc holds."""
    tables = {
        column: data_table(data, study.labels, study.views[column])
        for column, data in study.datasets.items()
    }
    return by_column(tables, data_attributes(study))


def data_attributes(study: Study) -> dict[str, object]:
    return attributes(study, ()) | {
        "observed": "\n".join(study.datasets),
        "simulated": int(study.is_simulated),
        "rows_with_gaps": study.rows_with_gaps,
    }


def prediction_tree(
    study: Study, table: xr.Dataset, read_fit: Callable[[str, str], xr.Dataset]
) -> xr.DataTree:
    """What prediction.nc holds. `read_fit` takes a model's name and a group of its fit."""
    bands = {}
    for column in study.datasets:
        group = group_path("prediction", column, len(study.datasets) > 1)
        weights = predicting_shares(table, study.models, column)
        if each := [read_fit(name, group) for name in weights["model"].values.tolist()]:
            bands[column] = averaged_band(each, weights.values)
    return by_column(bands, table.attrs)


def attributes(study: Study, names: Sequence[str] | None = None) -> dict[str, Any]:
    """The provenance of a result of the whole study, or of these models alone."""
    path = study.question.path
    own = {"study_file": path.name} if path and names is None else {}
    own |= attributes_of(study.readings) if names is None else {}
    return (
        provenance(*resolved(study, names))
        | own
        | (_about_reference(study) if names is None else {})
    )


def _about_reference(study: Study) -> dict[str, str]:
    prior = study.entropic_prior
    return {"reference": prior.text, "reference_level": prior.level} if prior else {}
