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
from occamflow.study.split import Label, Split, split_tables
from occamflow.study.tables.stack import FILE, StackedFiles
from occamflow.study.tables.table import DataTable


class Sources(NamedTuple):
    """A study's tables, matrices and functions, once read. A sweep need not read them again."""

    context: Data  # the matrices, whole, and the functions
    tables: Mapping[str, DataTable]
    split: Split | None = None  # which holds the tables instead, if the study has `by`

    @property
    def names(self) -> tuple[object, ...]:
        """The names of the columns, matrices and functions: all that specifications depend on."""
        columns = [(name, *table.names) for name, table in self.tables.items()]
        return columns, list(self.context.matrices), list(self.context.functions)

    def of_group(self, label: Label) -> "Sources":
        """Return the sources of one group of `by`."""
        assert self.split is not None
        return Sources(self.context, self.split.tables_of(label))


def given_tables(question: Question, other_data: Any) -> dict[str, Any]:
    """Return all the data given in Python, by the name of the table that each replaces."""
    return {**question.tables, **by_table(question, other_data)}


def by_table(question: Question, other_data: Any) -> dict[str, Any]:
    """Return the argument `data` of a public function, by the tables that it replaces."""
    if other_data is None:
        return {}
    names = {table or "data": table for table in question.sources}
    if not names:
        raise StudyError("data: no model has a statement under 'likelihood' to describe them.")
    has_tables = bool(question.settings.tables)
    if has_tables and isinstance(other_data, Mapping) and other_data.keys() <= names.keys():
        return {names[name]: table for name, table in other_data.items()}
    if len(names) > 1 and "data" not in names:
        raise StudyError(
            f"data: the study has the tables {listing(names)}. Give a dict with any of those keys."
        )
    return {next(iter(names.values())): other_data}


def read_sources(
    question: Question, other_data: Any, seed: int, context: Data | None = None
) -> Sources:
    """Read or simulate each table, choose its rows by `where`, and reshape or bin it.

    `context` holds the matrices and functions, if they have been read already.
    """
    settings = question.settings
    if context is None:
        _ = question.digests  # before the files are read, so that an edit meanwhile shows next time
    with blamed(question):
        constants, wanted = constants_of(settings.constants), question.once(wanted_columns)
        context = context or _read_context(question)
        usable = Context(context, constants, definitions_of(None, settings), seed)
        given = given_tables(question, other_data)
        tables, sources = {}, {}
        for name, stack in _stacks(question).items():
            tables[name], sources[name] = whole_table(
                name,
                question.sources[name],
                question.folder,
                given.get(name),
                usable,
                wanted[name],
                stack,
            )
        if settings.by:
            return Sources(context, {}, split_tables(settings.by, tables, sources, usable))
        for name, source in sources.items():
            tables[name] = finished_table(chosen_rows(tables[name], source, usable), source, usable)
    return Sources(context, tables)


def _read_context(question: Question) -> Data:
    settings, folder = question.settings, question.folder
    with located("functions"):
        functions = (
            load_functions(folder / settings.functions)
            if settings.functions
            else given_functions(question.functions)
        )
    return Data(matrices=read_matrices(settings.matrices, folder), functions=functions)


def _stacks(question: Question) -> dict[str, StackedFiles | None]:
    """Return, for each table, its stack of files if its `file` is a pattern, and otherwise None."""
    by = question.settings.by
    stacks: dict[str, StackedFiles | None] = {}
    numbered: list[str] = []  # the files of all the stacks so far
    for name, source in question.sources.items():
        stacks[name] = None
        if (paths := question.stacks.get(source.file or "")) is not None:
            numbered = [*numbered, *paths]
            is_by_file = bool(by and FILE in map(loose_name, by.column))
            stacks[name] = StackedFiles(paths, numbered, is_by_file)
    return stacks


@contextmanager
def blamed(question: Question) -> Iterator[None]:
    """Name the study's file in any StudyError, and the file of any row of a stack."""
    stacks = [stack for stack in _stacks(question).values() if stack]
    with question.blamed(), naming_files(stacks[-1].numbered if stacks else ()):
        yield
