"""The types of the values that a study's keys take, and the ways in which each may be written.

The functions are pydantic validators. They raise ValueError with a sentence that lacks its full
stop, which `mistakes` completes.
"""

import math
import numbers
import os
import re
import string
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from occamflow import limits
from occamflow.errors import StudyError
from occamflow.model.parser import canonical_name
from occamflow.study.mathematics import pieces_of

_RANGE = r"^\s*(-?\d{1,15})\s*\.\.\s*(-?\d{1,15})\s*$"
_DATE_SCALE = r"^(?:years|(?:days|hours|minutes|seconds) since (\d{4}-\d\d-\d\d.*))$"
_NAMED_DELIMITERS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _as_text(value: Any) -> Any:
    """Accept a number or a path where text is expected."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else value


def _as_name(text: str) -> str:
    """Return the name in its canonical form, if it can stand in a formula."""
    name = canonical_name(text.strip())
    if not name.isidentifier():
        raise ValueError(f"'{text}' cannot stand in a formula. Use letters, digits and _")
    return name


def _as_values(value: Any) -> list[float]:
    """Expand a number, a range that includes both ends, or a list of either."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    values: list[float] = []
    for item in value if is_list else [value]:
        ends = re.fullmatch(_RANGE, str(item))
        if ends and int(ends[1]) <= int(ends[2]):
            values += range(int(ends[1]), int(ends[2]) + 1)[: limits.MODELS + 1]
        elif isinstance(item, numbers.Real) and not isinstance(item, bool) and math.isfinite(item):
            values.append(float(item))
        else:
            raise ValueError(
                f"write a rising range like 1..12 or a list like [1, 2, 5], not {item}"
            )
        if len(values) > limits.MODELS:
            raise ValueError(f"a study may have at most {limits.MODELS:,} models")
    if not values or len(set(values)) < len(values):
        raise ValueError("give at least one value, and each only once")
    return values


def _as_statements(value: Any) -> Any:
    """Return one statement as text, or several as a list."""
    items = value if isinstance(value, list | tuple) else [_as_text(value)]
    if not (items and all(isinstance(item, str) for item in items)):
        raise ValueError("write 'column ~ distribution(...)', or a list with one on each line")
    return list(items) if items[1:] else items[0]


def _as_list(value: Any) -> Any:
    """Accept a single item where a list is expected."""
    return [value] if isinstance(value, str | numbers.Real) else value


def _each_once(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("give each name only once")
    return names


def _as_lines(text: str) -> str:
    """Check the number of a line, or a range of lines."""
    first, last = line_range(text)
    if not 0 < first <= last:
        raise ValueError(f"write a line's number from 1, or a range like 10..14, not {text}")
    return text


def line_range(text: str) -> tuple[int, int]:
    """Return the first and last line of '7' or of '10..14', or (0, 0) for any other text."""
    ends = re.fullmatch(_RANGE, text) or re.fullmatch(r"((\d{1,15}))", text)
    return (int(ends[1]), int(ends[2])) if ends else (0, 0)


def _as_path(text: str) -> str:
    if not text.strip() or re.search("[\0\ud800-\udc7f]", text):
        raise ValueError("give the name of a file")
    return text


def _as_delimiter(text: str) -> str:
    """Return the mark between cells, which may be given by its name."""
    mark = _NAMED_DELIMITERS.get(text.lower(), text)
    if mark not in set(f"{string.punctuation} \t") - set('"+-.'):
        raise ValueError("give one mark, such as ',' or ';', or else tab or space")
    return mark


def _as_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is no encoding. Give one such as cp1251 or shift_jis") from None
    return name


def _as_date_scale(text: str) -> str:
    """Check 'years', or a unit and an origin such as 'days since 2024-01-01'."""
    if not (scale := re.match(_DATE_SCALE, text)):
        raise ValueError(
            "write 'years', or such as 'days since 2024-01-01' (hours, minutes, seconds)"
        )
    if scale[1]:
        datetime.fromisoformat(scale[1])
    return text


def _as_label(text: str) -> str:
    """Check that any mathematics in a label is of the kind that is allowed."""
    try:
        pieces_of(text)
    except StudyError as error:
        raise ValueError(str(error).removesuffix(".")) from None
    return text


def _empty_if_null(value: Any) -> Any:
    """Accept a key with nothing under it as an empty mapping."""
    return {} if value is None else value


_Step = float | Annotated[str, Field(pattern=_RANGE)]
_NUMBER_OR_TEXT = WithJsonSchema({"type": ["string", "number"]})

Text = Annotated[str, BeforeValidator(_as_text), _NUMBER_OR_TEXT]
Label = Annotated[Text, AfterValidator(_as_label)]
Name = Annotated[str, AfterValidator(_as_name)]
File = Annotated[Text, AfterValidator(_as_path)]
Choice = Annotated[Any, _NUMBER_OR_TEXT]  # a name, or a position from 1
Values = Annotated[
    list[float], BeforeValidator(_as_values, json_schema_input_type=_Step | list[_Step])
]
Formulas = Annotated[
    dict[Name, Text], BeforeValidator(_empty_if_null, json_schema_input_type=dict[str, Text] | None)
]
Files = Annotated[
    dict[Name, File], BeforeValidator(_empty_if_null, json_schema_input_type=dict[str, str] | None)
]
Axes = Annotated[
    dict[Name, Any], BeforeValidator(_empty_if_null, json_schema_input_type=dict[str, Any] | None)
]
Codes = Annotated[list[Text], BeforeValidator(_as_list, json_schema_input_type=Text | list[Text])]
Lines = Annotated[
    list[Annotated[Text, AfterValidator(_as_lines)]],
    BeforeValidator(_as_list, json_schema_input_type=_Step | list[_Step]),
]
Statements = Annotated[str | list[str], BeforeValidator(_as_statements)]
Names = Annotated[
    list[Name],
    Field(min_length=1),
    BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
    AfterValidator(_each_once),
]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Accuracy = Annotated[float, Field(ge=1e-4, le=1)]
Delimiter = Annotated[str, AfterValidator(_as_delimiter)]
Encoding = Annotated[str, AfterValidator(_as_encoding)]
DateScale = Annotated[
    str, AfterValidator(_as_date_scale), WithJsonSchema({"type": "string", "pattern": _DATE_SCALE})
]
