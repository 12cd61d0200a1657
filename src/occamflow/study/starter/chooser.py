"""The columns that a template asks for: those that the options name, or else a guess."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from occamflow.errors import StudyError, listing, located
from occamflow.model.model import NOISE
from occamflow.study.starter import roles
from occamflow.study.starter.table_profile import ColumnProfile, TableProfile

# Formulas or the results have other uses for these.
_TAKEN = {"and", "or", "not", "if", "else", "pi", "inf", NOISE}
_TAKEN |= {"chain", "draw", "model", "row", "point", "parameter", "term", "coefficient"}

Cells = Literal["numbers", "labels", "limits"]  # what a column may hold, beside numbers


class Chooser:
    """Hands a template its columns, and remembers which were guessed, used and renamed.

    Every column that it hands out has a name that is safe in a formula, a key or a comment.
    """

    def __init__(self, profile: TableProfile, options: Mapping[str, Sequence[str]]) -> None:
        """`options` holds what followed each of --y, --x and the others."""
        self.profile = profile
        self.notes: list[str] = []
        self._options = {option: texts for option, texts in options.items() if texts}
        self._named: dict[str, list[ColumnProfile]] = {}
        for option in (name for name in self._options if name != "against"):
            with located(f"--{option}"):
                self._named[option] = [self._find(option, text) for text in options[option]]
        self._claimed = [column for columns in self._named.values() for column in columns]
        for column in (claimed for claimed in self._claimed if self._claimed.count(claimed) > 1):
            raise StudyError(f"the column '{column.title}' is named twice. Give it one part.")
        self._asked: set[str] = set()
        self._used: list[ColumnProfile] = []
        self._guesses: list[str] = []
        self._renamed: dict[str, int] = {}
        self._taken = {*profile.names, *_TAKEN}

    def count(self, option: str) -> int:
        """Return how many values the option was given."""
        return len(self._options.get(option, ()))

    def named(self, option: str) -> list[ColumnProfile]:
        """Return the option's columns for a look, without putting them to use."""
        return self._named.get(option, [])

    def text(self, option: str) -> str | None:
        """Return the option's first value as it was typed, and count the option as used."""
        self._asked.add(option)
        return self._options[option][0] if option in self._options else None

    def rename_option(self, old: str, new: str) -> None:
        """Treat the option `old` as `new`, unless both were given."""
        if old in self._named and new not in self._named:
            self._named[new], self._options[new] = self._named.pop(old), self._options.pop(old)

    @property
    def spare(self) -> list[ColumnProfile]:
        """The columns that have no part yet."""
        return [column for column in self.profile.columns if column not in self._claimed]

    @property
    def spare_measurements(self) -> list[ColumnProfile]:
        """The spare columns that look like measured numbers."""
        return [
            column for column in roles.measurements(self.profile.numeric) if column in self.spare
        ]

    def several(
        self, option: str, guesses: Sequence[ColumnProfile] = (), cells: Cells = "numbers"
    ) -> list[ColumnProfile]:
        """Return the columns that the option names, or else the guesses, and put them to use."""
        self._asked.add(option)
        columns = self._named.get(option, guesses)
        if columns and option not in self._named:
            self._claimed += columns
            shown = (column.name or str(column.position) for column in columns)
            self._guesses.append(f"--{option} {' '.join(shown)}")
        for column in columns:
            is_allowed = cells == ("limits" if column.has_limits else "labels")
            if not (column.is_numeric or (is_allowed and len(column.known))):
                reason = column.fault or f"the column '{column.title}' holds text, not numbers."
                raise StudyError(f"--{option}: {reason}")
        return [self._use(column, option) for column in columns]

    def optional(
        self, option: str, guess: ColumnProfile | None = None, cells: Cells = "numbers"
    ) -> ColumnProfile | None:
        """Return the option's one column, or else the guess, which may be None."""
        if self.count(option) > 1:
            raise StudyError(f"--{option} takes one column here, not {self.count(option)}.")
        return next(iter(self.several(option, [guess] if guess else [], cells)), None)

    def required(
        self, option: str, meaning: str, guess: ColumnProfile | None, cells: Cells = "numbers"
    ) -> ColumnProfile:
        """Return the option's one column, or else the guess; with neither, ask for it."""
        if column := self.optional(option, guess, cells):
            return column
        titles = listing(column.title for column in self.profile.columns)
        raise StudyError(f"give --{option}, the column of {meaning}. The columns are {titles}.")

    def y(self, cells: Cells = "numbers") -> ColumnProfile:
        """Return the observed column."""
        spare = self.spare_measurements
        guess = roles.response(spare) if spare else None
        return self.required("y", "observed values", guess, cells)

    def x_and_y(
        self, meaning: str, cells: Cells = "numbers"
    ) -> tuple[ColumnProfile, ColumnProfile]:
        """Return x and y on the rows that have both.

        `meaning` says in a message what x should hold, and `cells` is what y may hold.
        """
        spare = self.spare_measurements
        is_any_left = len(spare) > (not self.count("y"))
        x = self.required("x", meaning, roles.abscissa(spare) if is_any_left else None)
        x, y = complete_rows(x, self.y(cells))
        if not roles.varies(x):
            raise StudyError(f"--x: the column '{x.title}' has only one value.")
        return x, y

    def error_bars(self, y: ColumnProfile) -> ColumnProfile | None:
        """Return the column of y's error bars, if one is named or can be guessed."""
        original = next(column for column in self.profile.columns if column.position == y.position)
        guess = roles.error_bars(original, self.profile.numeric)
        return self.optional("error", guess if guess in self.spare else None)

    def groups(self, guess: ColumnProfile | None = None) -> ColumnProfile | None:
        """Return the column of --by, which must have more than one label."""
        by = self.optional("by", guess, cells="labels")
        if by and not roles.varies(by):
            raise StudyError(f"--by: the column '{by.title}' has only one label.")
        return by

    def free(self, wish: str) -> str:
        """Claim a name for a parameter or definition, changed if a column has it already."""
        while wish in self._taken:
            wish += "0"
        self._taken.add(wish)
        return wish

    def names(self, wishes: str) -> list[str]:
        """Claim each of these names, which are parted by spaces."""
        return [self.free(wish) for wish in wishes.split()]

    def reserve(self, name: str) -> None:
        """Rename any column that has this name, which the study will need."""
        for position, column_name in enumerate(self.profile.names, start=1):
            if column_name == name and position not in self._renamed.values():
                self._renamed[self.free(f"{name}_column")] = position

    @property
    def unasked(self) -> list[str]:
        """The options that were given, and that the template has not used."""
        return [option for option in self._options if option not in self._asked]

    def refuse_unasked(self) -> None:
        for option in self.unasked:
            taken = listing(f"--{name}" for name in sorted({*self._asked, "by"}))
            raise StudyError(f"it has no use for --{option} here. It takes {taken}.")

    @property
    def data_keys(self) -> dict[str, Any]:
        """The keys that `data` needs in order to read the columns in use."""
        self.reserve(NOISE)
        keys = self.profile.keys | ({"columns": self._renamed} if self._renamed else {})
        return keys | {key: value for column in self._used for key, value in column.keys.items()}

    @property
    def remarks(self) -> list[str]:
        """The comments on what was guessed, and on what is in doubt."""
        guesses = [f"Guessed from the table: {' '.join(self._guesses)}."] * bool(self._guesses)
        doubts = [*self.profile.doubts, *(column.doubt for column in self._used), *self.notes]
        used = {column.position for column in self._used}
        faults = [column.fault for column in self.profile.columns if column.position not in used]
        return [
            *guesses,
            *(f"CHECK: {doubt}" for doubt in doubts if doubt),
            *[f"Not usable yet: {fault}" for fault in faults if fault][:5],
        ]

    def _find(self, option: str, text: str) -> ColumnProfile:
        """Find an option's column. --event may add the event's label, as in status=dead."""
        is_header = text in self.profile.table.headers
        return self.profile.find(text if is_header or option != "event" else text.split("=")[0])

    def _use(self, column: ColumnProfile, option: str) -> ColumnProfile:
        """Note the column as used, and return it under a name that is safe in formulas."""
        self._used.append(column)
        renamed = {position: name for name, position in self._renamed.items()}
        name = renamed.get(column.position, column.name)
        is_twin = self.profile.names.count(name) > 1
        if not name.isidentifier() or name in _TAKEN or is_twin:
            name = self.free("group" if option == "by" else option)
            self._renamed[name] = column.position
        return replace(column, name=name)


def complete_rows(*columns: ColumnProfile) -> list[ColumnProfile]:
    """Return the columns with a gap in each wherever any of them has one."""
    is_whole = np.logical_and.reduce([np.isfinite(column.values) for column in columns])
    if not is_whole.any():
        raise StudyError(f"no row has all of {listing(column.title for column in columns)}.")
    return [replace(column, values=np.where(is_whole, column.values, np.nan)) for column in columns]
