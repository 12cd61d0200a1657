"""From a study to its results: evidences, fits and the table of models."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import xarray as xr

from occamflow.errors import located
from occamflow.evidence.engine import Meter, Task, evidences
from occamflow.evidence.result import Evidence
from occamflow.progress import Tally, meter
from occamflow.store.bands import default_places
from occamflow.store.comparison import comparison, evidence_row
from occamflow.store.fits import fit_tree
from occamflow.store.provenance import provenance
from occamflow.study.resolved import resolved
from occamflow.study.study import Study


def task_of(study: Study, name: str) -> Task:
    settings, model = study.question.settings, study.model(name)
    own = settings.models[study.members[name].family]
    return Task(model, study.seed, own.accuracy or settings.accuracy, own.method)


def evidences_of(study: Study, names: Sequence[str], meter: Meter = meter) -> dict[str, Evidence]:
    with study.question.blamed():
        tasks = [task_of(study, name) for name in names]
        return dict(zip(names, evidences(tasks, meter), strict=True))


def table_of(study: Study, found: Mapping[str, Evidence] | None = None) -> xr.Dataset:
    """What evidence.nc holds. `found` gives the evidence of every model, where it is known."""
    found = found or evidences_of(study, list(study.models))
    return tabulate(study, {name: evidence_row(evidence) for name, evidence in found.items()})


def tabulate(study: Study, rows: Mapping[str, Mapping[str, Any]]) -> xr.Dataset:
    prior = [member.prior_probability for member in study.members.values()]
    with study.question.blamed():
        table = comparison(rows, list(study.models.values()), prior)
    table.attrs = attributes(study)
    return table


def fits(study: Study, names: Sequence[str]) -> Iterator[xr.DataTree]:
    """The fits of several models, which share what work they can."""
    places = default_places(study.models.values())
    tally = Tally()
    for name, evidence in evidences_of(study, names, tally.meter).items():
        member, model = study.members[name], study.model(name)
        own = attributes(study, [name]) | {"model": name, "family": member.family}
        own |= {"likelihood": study.question.settings.models[member.family].likelihood}
        own |= {"basis_prior": model.basis_prior} if model.basis_prior else {}
        own |= {f"each_{key}": value for key, value in member.each.items()}
        with study.question.blamed(), located(f"models.{member.family}"):
            tree = fit_tree(model, evidence, tally.points[name], places, own)
        yield tree


def attributes(study: Study, names: Sequence[str] | None = None) -> dict[str, Any]:
    """The provenance of a result of the whole study, or of these models alone."""
    path = study.question.path
    own = {"study_file": path.name} if path and names is None else {}
    return provenance(*resolved(study, names)) | own
