"""What a study takes from its files or from the caller: tables, matrices and functions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from occamflow.errors import StudyError, listing, located
from occamflow.model.parser import loose_name
from occamflow.model.program import Data
from occamflow.study.data import Context, chosen_rows, finished_table, read_matrices, whole_table
from occamflow.study.functions import given_functions, load_functions
from occamflow.study.names import definitions_of, wanted_columns
from occamflow.study.numbers import constants_of
from occamflow.study.patterns import naming_files
from occamflow.study.question import Question
from occamflow.study.schema import StudySettings
from occamflow.study.split import Label, Split, split_tables
from occamflow.study.tables.stack import FILE, StackedFiles
from occamflow.study.tables.table import Table


class Sources(NamedTuple):
    """What a study takes from its files, which a sweep need not read again."""

    context: Data  # the matrices, whole, and the functions
    tables: Mapping[str, Table]
    split: Split | None = None  # which holds the tables instead, if the study has `by`

    @property
    def names(self) -> tuple[object, ...]:
        """Those of the columns, matrices and functions, which is all that drafts depend on."""
        columns = [(name, *table.names) for name, table in self.tables.items()]
        return columns, list(self.context.matrices), list(self.context.functions)

    def of_group(self, label: Label) -> "Sources":
        assert self.split is not None
        return Sources(self.context, self.split.tables_of(label))


def given_tables(question: Question, other_data: Any) -> dict[str, Any]:
    """The data given in Python, by the table that each replaces."""
    return {**question.tables, **_by_table(question.settings, other_data)}


def _by_table(settings: StudySettings, other_data: Any) -> dict[str, Any]:
    if other_data is None:
        return {}
    names = {table or "data": table for table in settings.sources}
    if not names:
        raise StudyError("data: no model has a statement under 'likelihood' to describe them.")
    if settings.tables and isinstance(other_data, Mapping) and other_data.keys() <= names.keys():
        return {names[name]: own for name, own in other_data.items()}
    if len(names) > 1 and "data" not in names:
        raise StudyError(
            f"data: the study has the tables {listing(names)}. Give a dict with any of those keys."
        )
    return {next(iter(names.values())): other_data}


def read_sources(
    question: Question, other_data: Any, seed: int, context: Data | None = None
) -> Sources:
    settings, folder = question.settings, question.folder
    if context is None:
        _ = question.digests  # before the files are read, so that an edit meanwhile shows next time
    with blamed(question):
        constants, wanted = constants_of(settings.constants), wanted_columns(settings)
        if context is None:
            with located("functions"):
                functions = (
                    load_functions(folder / settings.functions)
                    if settings.functions
                    else given_functions(question.functions)
                )
            context = Data(matrices=read_matrices(settings.matrices, folder), functions=functions)
        own = Context(context, constants, definitions_of(None, settings), seed)
        given = given_tables(question, other_data)
        tables, sources = {}, {}
        for name, stack in _stacks(question).items():
            tables[name], sources[name] = whole_table(
                name, settings.sources[name], folder, given.get(name), own, wanted[name], stack
            )
        if settings.by:
            return Sources(context, {}, split_tables(settings.by, tables, sources, own))
        for name, source in sources.items():
            tables[name] = finished_table(chosen_rows(tables[name], source, own), source, own)
    return Sources(context, tables)


def _stacks(question: Question) -> dict[str, StackedFiles | None]:
    """For each table, its files if it has a pattern for them."""
    by, found, numbered = question.settings.by, dict[str, StackedFiles | None](), list[str]()
    for name, source in question.settings.sources.items():
        found[name] = None
        if (paths := question.stacks.get(source.file or "")) is not None:
            numbered = [*numbered, *paths]
            found[name] = StackedFiles(
                paths, numbered, bool(by and FILE in map(loose_name, by.column))
            )
    return found


@contextmanager
def blamed(question: Question) -> Iterator[None]:
    """Name the study's file in any StudyError, and the file of any row of a stack."""
    stacks = [own for own in _stacks(question).values() if own]
    with question.blamed(), naming_files(stacks[-1].numbered if stacks else ()):
        yield
