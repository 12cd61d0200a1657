"""The jobs that store a study's data, its fits and its table of models."""

import hashlib
from collections.abc import Sequence
from functools import partial

from occamflow import solve
from occamflow.evidence.curves import scan_key
from occamflow.pipeline.job import Job, log
from occamflow.pipeline.run import Run
from occamflow.store.bands import NEGLIGIBLE, averaged_band, default_places
from occamflow.store.entropic import entropic_table, with_entropic_columns
from occamflow.store.files import read_result, write_result, write_text
from occamflow.store.layout import file_stems
from occamflow.store.scalars import scalars_in
from occamflow.store.tables import data_table, evidence_csv
from occamflow.study.resolved import resolved, values_digest
from occamflow.study.study import Study

# Each job costs Snakemake some milliseconds, so a larger family is fitted in one.
_MOST_SEPARATE_MEMBERS = 12


def study_jobs(run: Run) -> list[Job]:
    study, layout = run.study, run.layout
    numerical = partial(run.job, is_numerical=True)
    contents = (resolved(study, ()), values_digest(study, study.data.columns), study.labels)
    data = numerical(
        "data", partial(store_data, run), [layout.data], settings=(contents, _about_data(study))
    )
    places = default_places(study.models.values())
    fits = [
        numerical(
            f"fit_{stem}",
            partial(fit, run, names),
            [run.fits[name] for name in names],
            settings=(model_settings(study, names), list(places.columns), places.rows is None),
        )
        for stem, names in groups(study).items()
    ]
    tables = [layout.evidence, layout.evidence_csv, layout.prediction]
    tables += [layout.entropy] if study.entropic_prior else []
    earlier = [*fits, *_weight_jobs(run)]
    table = numerical(
        "compare", partial(compare, run), tables, after=earlier, settings=solve.attributes(study)
    )
    return [data, *earlier, table]


def _weight_jobs(run: Run) -> list[Job]:
    study, paths = run.study, run.layout.weights(run.study.models)
    if study.entropic_prior is None:
        return []
    reference = study.entropic_prior.reference
    # The reference may rest on columns that no model uses, and the mixture on all the models.
    arguments = [own.tobytes() for own in reference.arguments] if reference else []
    digest = hashlib.sha256(b"".join(arguments)).hexdigest()
    return [
        run.job(
            f"entropy_{stem}",
            partial(weigh, run, names),
            [paths[name] for name in names],
            settings=(
                model_settings(study, names if reference else list(study.models)),
                solve.weight_attributes(study, names),
                digest,
            ),
            is_numerical=True,
            minutes=60,
        )
        for stem, names in groups(study).items()
    ]


def groups(study: Study) -> dict[str, list[str]]:
    """The models that one job takes, under a name that can stand in a rule's."""
    families: dict[str, list[str]] = {}
    for name, member in study.members.items():
        families.setdefault(member.family, []).append(name)
    found: dict[str, list[str]] = {}
    for family, names in families.items():
        shares_work = any(scan_key(study.models[name]) for name in names)
        if shares_work or len(names) > _MOST_SEPARATE_MEMBERS:
            found.setdefault(family, []).extend(names)
        else:
            for name in names:
                found.setdefault(name, []).append(name)
    stems = file_stems(found)
    return {stems[label]: names for label, names in found.items()}


def model_settings(study: Study, names: Sequence[str]) -> object:
    """All that these models' own results depend on."""
    drafts = [study.members[name].draft for name in names]
    values = values_digest(study, (column for draft in drafts for column in draft.columns))
    formulas = [(draft.likelihood, draft.priors) for draft in drafts]
    return names, resolved(study, names), formulas, values


def store_data(run: Run) -> None:
    study = run.study
    table = data_table(study.data, study.labels)
    table.attrs = solve.attributes(study, ()) | _about_data(study)
    write_result(table, run.layout.data)
    log.info("%d rows kept, %d with gaps", study.data.rows, study.rows_with_gaps)


def fit(run: Run, names: Sequence[str]) -> None:
    for name, tree in zip(names, solve.fits(run.study, names), strict=True):
        write_result(tree, run.fits[name])
        log.info("%s: ln Z = %.4f (%s)", name, tree["log_evidence"], tree["method"].item())


def weigh(run: Run, names: Sequence[str]) -> None:
    paths = run.layout.weights(run.study.models)
    for name in names:
        tree = solve.weight_fit(run.study, name)
        write_result(tree, paths[name])
        weight = tree["log_entropic_weight"].sel(width=1).item()
        log.info("%s: ln weight = %.4f (%s)", name, weight, tree["method"].item())


def compare(run: Run) -> None:
    rows = {name: scalars_in(path) for name, path in run.fits.items()}
    table = solve.tabulate(run.study, rows).assign_attrs(solve.attributes(run.study))
    if run.study.entropic_prior:
        weighed = {name: read_result(path) for name, path in run.layout.weights(rows).items()}
        with run.study.question.blamed():
            entropic = entropic_table(table, weighed).assign_attrs(table.attrs)
        write_result(entropic, run.layout.entropy)
        table = with_entropic_columns(table, entropic)
    write_result(table, run.layout.evidence)
    write_text(evidence_csv(table), run.layout.evidence_csv)

    weights = table["probability"][table["probability"] >= NEGLIGIBLE]
    bands = [read_result(run.fits[name], "prediction") for name in weights["model"].values]
    band = averaged_band(bands, weights.values).assign_attrs(table.attrs)
    write_result(band, run.layout.prediction)
    log.info("compared %d models; %d count in the average", len(rows), len(bands))


def _about_data(study: Study) -> dict[str, object]:
    return {
        "observed": study.observed,
        "simulated": int(study.is_simulated),
        "rows_with_gaps": study.rows_with_gaps,
    }
