"""From a study to its results: evidences, fits and the table of models.

The Python interface and the workflow's steps both call these functions, and so give the same
numbers. Nothing here writes a file or keeps a result.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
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
from occamflow.evidence.curves import scan_key, scan_orders
from occamflow.evidence.engine import AUTOMATIC, Meter, Task, evidence_of, evidences, numerics
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.result import Evidence
from occamflow.model.model import Model
from occamflow.model.nesting import enclosing
from occamflow.progress import meter
from occamflow.store.comparison import (
    ModelFacts,
    Varying,
    comparison,
    evidence_row,
    with_varying,
)
from occamflow.store.layout import group_path
from occamflow.store.provenance import provenance
from occamflow.store.tables import by_column, data_table
from occamflow.study.reading import attributes_of
from occamflow.study.resolved import resolved
from occamflow.study.study import Study
from occamflow.study.vary import switches


def task_of(study: Study, name: str) -> Task:
    """Return one model with the seed, accuracy and method that the study asks for."""
    settings, model = study.question.settings, study.model(name)
    family = settings.models[study.members[name].family]
    return Task(model, study.seed, family.accuracy or settings.accuracy, family.method)


def evidences_of(study: Study, names: Sequence[str], meter: Meter = meter) -> dict[str, Evidence]:
    """Compute the evidence of each of these models. `meter` shows the progress of slow ones."""
    with study.question.blamed():
        solved = _scanned(study, names)
        if others := [name for name in names if name not in solved]:
            tasks = [task_of(study, name) for name in others]
            solved |= zip(others, evidences(tasks, meter), strict=True)
    return {name: solved[name] for name in names}


def _scanned(study: Study, names: Sequence[str]) -> dict[str, Evidence]:
    """Return the evidences of those models that a scan over orders can take.

    The engine would give the same numbers, but it needs every model to be made, which on small
    data takes longer than the scan.
    """
    families, members, models = study.question.settings.models, study.members, study.models
    scans: dict[Hashable, dict[str, int]] = {}  # each model's number of basis functions
    scan_of: dict[Model, dict[str, int]] = {}
    automatic = {family for family, settings in families.items() if settings.method == AUTOMATIC}
    candidates = (name for name in names if name in members and members[name].family in automatic)
    for name, (largest, surplus) in enclosing(models, candidates).items():
        if largest not in scan_of:
            scan_of[largest] = scans.setdefault(scan_key(largest), {})
        scan_of[largest][name] = largest.basis_size - surplus
    scans.pop(None, None)  # the models that no scan can take
    solved: dict[str, Evidence] = {}
    for sizes in scans.values():
        with numerics():
            solved |= scan_orders(sizes, models, partial(_draw_alone, study))
    return solved


def _draw_alone(study: Study, name: str, count: int) -> Draws:
    """Draw from the posterior of a member of a scan, whose evidence did not need any draws."""
    draw = evidence_of(task_of(study, name), lambda _: None).draw
    assert draw is not None
    return draw(count)


def table_of(study: Study, solved: Mapping[str, Evidence] | None = None) -> xr.Dataset:
    """Return the variables of evidence.nc. `solved` gives every model's evidence, if known."""
    solved = solved or evidences_of(study, list(study.models))
    table = tabulate(study, {name: evidence_row(evidence) for name, evidence in solved.items()})
    if study.entropic_prior is None:
        return table
    widths = (1.0,)  # the reference as it was written
    rows = {name: weight_row(weight_of(study, name, widths), widths) for name in study.models}
    with study.question.blamed():
        return with_entropic_columns(table, entropic_table(table, rows))


def weight_of(study: Study, name: str, widths: tuple[float, ...]) -> Weight:
    """Compute a model's entropic weight, with the reference widened by each of these factors."""
    prior = study.entropic_prior
    assert prior is not None
    involved = study.models if prior.reference is None else [name]  # a mixture needs them all
    tasks = {model: task_of(study, model) for model in involved}
    shares = {model: study.members[model].prior_probability for model in involved}
    with study.question.blamed(), located("reference"), meter(f"{name} (entropy)") as progress:
        return entropic_weight(name, tasks, shares, prior, widths, progress)


def weight_fit(study: Study, name: str) -> xr.DataTree:
    """Return one model's weight as the reference narrows and widens, and any tilted posterior."""
    assert study.entropic_prior is not None
    widths = tuple(dict.fromkeys((1.0, *study.entropic_prior.widths)))
    about = weight_attributes(study, [name]) | {"model": name}
    return weight_tree(study.model(name), weight_of(study, name, widths), widths, about)


def weight_attributes(study: Study, names: Sequence[str]) -> dict[str, Any]:
    """Return the provenance of these models' entropic weights."""
    assert study.entropic_prior is not None
    is_mixture = study.entropic_prior.reference is None
    part = resolved(study, None if is_mixture else names, with_reference=True)
    return provenance(*part) | _about_reference(study)


def tabulate(study: Study, rows: Mapping[str, Mapping[str, Any]]) -> xr.Dataset:
    """Return the table that compares some models, given the `evidence_row` of each."""
    facts, members = [], study.members
    for name, (model, surplus) in enclosing(study.models, rows).items():
        # A log likelihood of the user's does not say how many data it has.
        data_count = None if model.user_likelihood else model.rows
        probability = members[name].prior_probability
        facts.append(ModelFacts(probability, model.parameter_count - surplus, data_count))
    with study.question.blamed():
        table = comparison(rows, facts)
    return with_varying(table, _varying(study))


def _varying(study: Study) -> dict[str, Varying]:
    """Return, for each parameter under `vary`, the models in which it differs and the others."""
    models = study.question.settings.models
    families = {family: settings.vary for family, settings in models.items() if settings.vary}
    varying = {}
    for family, vary in families.items():
        members = [member for member in study.members.values() if member.family == family]
        for switch in switches(vary):
            label = f"{switch} in {family}" if len(families) > 1 else str(switch)
            varying[label] = Varying(
                [member.name for member in members if switch in member.varied],
                [member.name for member in members if switch not in member.varied],
            )
    return varying


def places_of(study: Study) -> dict[str, PredictionPoints]:
    """Return the points at which each observed column is predicted by default."""
    return default_points(study.models.values(), study.views)


def fit_of(
    study: Study,
    name: str,
    evidence: Evidence,
    evaluations: int,
    places: Mapping[str, PredictionPoints],
    pointwise: bool | None = None,
) -> xr.DataTree:
    """Return what the model's file in fits/ holds. `pointwise` replaces the study's setting."""
    member, model, settings = study.members[name], study.model(name), study.question.settings
    about = attributes(study, [name]) | {"model": name, "family": member.family}
    about["likelihood"] = settings.models[member.family].likelihood_text
    if model.user_likelihood:
        about["described"] = "\n".join(model.described)
    if priors := "\n".join(filter(None, (part.basis_prior for part in model.observations))):
        about["basis_prior"] = priors
    if columns := [part.column for part in model.observations if part.processes]:
        about["with_processes"] = "\n".join(columns)
    about |= {f"each_{key}": value for key, value in member.each.items()}
    pointwise = settings.pointwise if pointwise is None else pointwise
    with study.question.blamed(), located(f"models.{member.family}"):
        return fit_tree(model, evidence, evaluations, places, about, pointwise)


def data_tree(study: Study) -> xr.DataTree:
    """Return what data.nc holds."""
    tables = {
        column: data_table(data, study.labels, study.views[column])
        for column, data in study.datasets.items()
    }
    return by_column(tables, data_attributes(study))


def data_attributes(study: Study) -> dict[str, object]:
    """Return the attributes of data.nc, which depend on no model."""
    return attributes(study, ()) | {
        "observed": "\n".join(study.datasets),
        "simulated": int(study.is_simulated),
        "rows_with_gaps": study.rows_with_gaps,
    }


def prediction_tree(
    study: Study, table: xr.Dataset, read_fit: Callable[[str, str], xr.Dataset]
) -> xr.DataTree:
    """Return what prediction.nc holds. `read_fit` takes a model's name and a group of its fit."""
    bands = {}
    for column in study.datasets:
        group = group_path("prediction", column, len(study.datasets) > 1)
        weights = predicting_shares(table, study.models, column)
        if each := [read_fit(name, group) for name in weights["model"].values.tolist()]:
            bands[column] = averaged_band(each, weights.values)
    return by_column(bands, table.attrs)


def attributes(study: Study, names: Sequence[str] | None = None) -> dict[str, Any]:
    """Return the provenance of a result of the whole study, or of these models alone."""
    about = provenance(*resolved(study, names))
    if names is not None:
        return about
    if path := study.question.path:
        about["study_file"] = path.name
    return about | attributes_of(study.readings) | _about_reference(study)


def _about_reference(study: Study) -> dict[str, str]:
    prior = study.entropic_prior
    return {"reference": prior.text, "reference_level": prior.level} if prior else {}
