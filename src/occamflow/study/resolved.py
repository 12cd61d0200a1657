"""A study, or the part of it on which some models depend, as it was used."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from occamflow.model.expression import Expression, Matrix, walk
from occamflow.model.ode.system import calls_user_code
from occamflow.model.parser import canonical_name, parse
from occamflow.study.files import portable_names
from occamflow.study.functions import Functions
from occamflow.study.names import definitions_of
from occamflow.study.numbers import constants_of
from occamflow.study.question import Question
from occamflow.study.schema import StudySettings
from occamflow.study.sources import given_tables
from occamflow.study.study import Study
from occamflow.study.user_code import UserCode

# The keys of sweeps change no single run. Long inline columns stand in data.nc.
_ELSEWHERE: dict[str, Any] = {
    "data": {"values"},
    "tables": {"__all__": {"values"}},
    **dict.fromkeys(("sweep", "keep_posteriors", "recovery", "true_model"), True),
}
# A model's keys that count whole.
_OF_A_FIT = ("likelihood", "log_likelihood", "ode", "vary", "accuracy", "method")
# The keys of a table that still apply when the caller gives its data.
_OF_GIVEN_DATA = {"where", "wide", "first", "bin"}
_MOST_VALUES = 1000  # in an inline column that is recorded with the settings
# The package that reads each kind of table, beyond those that every result names.
_READERS = {
    **dict.fromkeys((".xlsx", ".xlsm"), "openpyxl"),
    **dict.fromkeys((".fits", ".fit", ".fts", ".ecsv", ".tbl", ".ipac"), "astropy"),
    **dict.fromkeys((".parquet", ".pq"), "pyarrow"),
}


class Resolved(NamedTuple):
    """What the provenance of a result records of the study."""

    settings: dict[str, Any]  # in the study format
    data_sha256: str  # of the data file, or else of the values used
    files: dict[str, str]  # the SHA-256 of each file that counts
    packages: list[str]  # the samplers and readers used, and what the functions import


def resolved(
    study: Study, names: Sequence[str] | None = None, with_reference: bool = False
) -> Resolved:
    """Return the study as it was used, for the provenance of a result.

    With `names`, it has only what those models' fits depend on, so that no other change to the
    study makes them look out of date. `with_reference` adds the reference to that.
    """
    question = study.question
    given = frozenset(given_tables(question, study.other_data))
    written = json.loads(question.once(_as_json, given))
    # These come first, whether they were written or are defaults.
    always = {"title": study.title, "seed": int(study.seed), "accuracy": question.settings.accuracy}
    written = always | written | always
    if by := question.settings.by:
        written["by"] = {"column": list(by.column), "show": str(study.shown)}
    if names is not None:
        written = _part(study, written, names, with_reference)
    lone_file = written["data"].get("file") if len(question.sources) == 1 else None
    files = _make_files_portable(written, question)
    packages = {_READERS.get(suffix.lower()) for name in files for suffix in Path(name).suffixes}
    packages |= {model.get("method") for model in written.get("models", {}).values()}
    if "functions" in written and (code := user_code(study)):
        packages |= set(code.uses.imports)
        files |= _used_files(study, code)
    columns = [name for model in names or () for name in study.members[model].specification.columns]
    digest = question.digests[lone_file] if lone_file else values_digest(study, columns)
    settings = {key: value for key, value in written.items() if value != {}}
    return Resolved(settings, digest, files, sorted(filter(None, packages)))


def _as_json(settings: StudySettings, given: Collection[str]) -> str:
    """Return the settings that differ from the defaults. `given` tables come from the caller."""
    written = settings.model_dump(exclude_defaults=True, exclude=_ELSEWHERE)
    tables = {"": written.setdefault("data", {}), **written.get("tables", {})}
    for name, source in settings.sources.items():
        if name in given:
            for key in tables[name].keys() - _OF_GIVEN_DATA:
                del tables[name][key]
        elif source.values and max(map(np.size, source.values.values())) <= _MOST_VALUES:
            tables[name]["values"] = source.values
    written["constants"] = constants_of(settings.constants)
    return json.dumps(written, default=_plain)


def _make_files_portable(written: dict[str, Any], question: Question) -> dict[str, str]:
    """Give each file in `written` a name that holds on any machine. Return their SHA-256."""
    digests = {}

    def portable(file: str) -> str:
        name = portable_names(question.file_names)[file]
        digests[name] = question.digests[file]
        return name

    for table in (written["data"], *written.get("tables", {}).values()):
        if "file" in table:
            table["file"] = portable(table["file"])
    matrices = written.get("matrices", {})
    written["matrices"] = {name: portable(file) for name, file in matrices.items()}
    if "functions" in written:
        written["functions"] = portable(written["functions"])
    return digests


def user_code(study: Study) -> UserCode | None:
    """Return the study's file of functions, as it was run, if it has one."""
    functions = study.data.functions
    return functions.code if isinstance(functions, Functions) else None


def _used_files(study: Study, code: UserCode) -> dict[str, str]:
    """Return the SHA-256 of what the functions import and open, by names that
    hold on any machine.
    """
    question = study.question
    digests = {
        os.path.relpath(path, code.path.parent): digest for path, digest in code.uses.files.items()
    }
    beside = Path(portable_names(question.file_names)[question.settings.functions or ""]).parent
    return {
        (beside / name).as_posix(): digests[relative]
        for relative, name in portable_names(digests).items()
    }


def values_digest(study: Study, columns: Collection[str] = ()) -> str:
    """Return the SHA-256 of the values in use: of these columns, or by default of all."""
    digest = hashlib.sha256()
    for data in study.datasets.values():
        for name in sorted(data.columns.keys() & (columns or data.columns)):
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(data.as_written(name)).tobytes())
    return digest.hexdigest()


def _part(
    study: Study, whole: dict[str, Any], names: Sequence[str], with_reference: bool
) -> dict[str, Any]:
    """Return the part of the settings on which these models' fits depend."""
    models: dict[str, Any] = {}
    formulas: list[Expression] = []
    for member in (study.members[name] for name in names):
        of_family = whole["models"][member.family]
        model = models.setdefault(
            member.family,
            {key: of_family[key] for key in _OF_A_FIT if key in of_family},
        )
        priors = whole.get("priors", {}) | of_family.get("priors", {})
        if member.specification.priors:
            model["priors"] = {
                name: priors[name] for name in member.specification.keys if name in priors
            }
        if member.specification.definitions:
            definitions = whole.get("define", {}) | of_family.get("define", {})
            model["define"] = {name: definitions[name] for name in member.specification.definitions}
        for key, value in member.each.items():
            values = model.setdefault("each", {}).setdefault(key, [])
            values += [value] * (value not in values)
        formulas += member.specification.formulas

    part = {"seed": whole["seed"], "data": whole["data"], "tables": whole.get("tables", {})}
    part["by"] = whole.get("by", {})
    wheres = [
        parse(source.where) for source in study.question.settings.sources.values() if source.where
    ]
    chosen_by = definitions_of(None, study.question.settings).used_by(*wheres)
    part["define"] = {name: whole["define"][name] for name in chosen_by}
    part |= {"accuracy": whole["accuracy"], "models": models} if models else {}
    part |= {"reference": whole["reference"]} if with_reference else {}
    used = {node.name for node in walk(*formulas) if isinstance(node, Matrix)}
    # A reference or simulated data may use any matrix or function, and data.nc holds every matrix.
    takes_matrices = with_reference or not names
    takes_functions = with_reference or (study.is_simulated and not names) or bool(wheres)
    matrices = whole.get("matrices", {})
    part["matrices"] = {name: matrices[name] for name in matrices if name in used or takes_matrices}
    if "functions" in whole and (takes_functions or calls_user_code(study.data, *formulas)):
        part["functions"] = whole["functions"]
    words = set(re.findall(r"\w+", canonical_name(str(part).replace(r"\n", " "))))
    return part | {"constants": {k: v for k, v in whole["constants"].items() if k in words}}


def _plain(value: Any) -> Any:
    """Convert for JSON the arrays and ranges that a study given as a dict may hold."""
    return np.asarray(value).tolist() if isinstance(value, np.generic | Iterable) else str(value)
