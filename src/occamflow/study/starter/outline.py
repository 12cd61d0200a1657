"""A study as a template states it, and its text as commented YAML.

Users' text enters only as a value, which is quoted, or in a comment, which stays on its lines.
"""

import json
import math
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from occamflow.errors import printable
from occamflow.model.parser import plain_text
from occamflow.study.starter.table_profile import ColumnProfile

_WIDTH = 100
_INLINE_KEYS = {"columns", "missing", "bin", "into", "each", "vary", "plot"}
_PLAIN = re.compile(r"[\w(/][^:#]*(?<! )")
_NOT_TEXT = re.compile(r"(?i:null|true|false)|\d[\w.+-]*")


class Commented(NamedTuple):
    """A value, and the comment that stands above its key."""

    value: Any
    reason: str


class Verbatim(str):
    """Text of our own, such as the range 1..8, which needs no quotes."""


@dataclass
class Outline:
    """The sections of a study. Any value may be `Commented`."""

    title: str
    models: dict[str, Any]
    priors: dict[str, Any] = field(default_factory=dict)
    define: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)  # beside the keys that read the file
    settings: dict[str, Any] = field(default_factory=dict)  # any other keys of the study
    spare_models: dict[str, Any] = field(default_factory=dict)  # printed as comments


def up_to(least: int, most: int) -> Verbatim:
    """Return the range from `least` to `most`, or just to `least` if that is greater."""
    return Verbatim(f"{least}..{max(least, most)}")


def has_label(column: ColumnProfile, value: float) -> str:
    """Return the formula that holds in the rows where the column has this value."""
    label = column.label(value)
    if isinstance(label, str):
        return f"{column.name} == {json.dumps(plain_text(label), ensure_ascii=False)}"
    return f"{column.name} == {label:.17g}"


def study_text(outline: Outline, remarks: list[str], reading: Mapping[str, Any]) -> str:
    """Return the study as YAML, under the remarks as comments.

    `reading` holds the data's file, and the keys that are needed to read it.
    """
    data = {**reading, **outline.data}
    head = {"title": outline.title, "data": data if len(data) > 1 else data["file"]}
    sections = {"define": outline.define, "priors": outline.priors, "models": outline.models}
    lines = [line for remark in remarks for line in _comment(remark)]
    lines += _block(head | outline.settings)
    for key, section in sections.items():
        lines += ["", *_block({key: section})] if section else []
    if outline.spare_models:
        advice = "Any other model is a likelihood and its priors. Remove the # to try this one."
        lines += [
            "",
            *_comment(advice),
            *(f"#{line}" for line in _block(outline.spare_models, "  ")),
        ]
    return "\n".join(lines) + "\n"


def _block(entries: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    """Yield the lines of a mapping in YAML's block style, with its comments."""
    for key, value in entries.items():
        if isinstance(value, Commented):
            yield from _comment(value.reason, indent)
            value = value.value
        if not isinstance(value, Mapping | list):
            yield f"{indent}{key}: {_scalar(value)}"
        elif key in _INLINE_KEYS:
            yield f"{indent}{key}: {_inline(value)}"
        elif isinstance(value, list):
            yield f"{indent}{key}:"
            yield from (f"{indent}  - {_scalar(item)}" for item in value)
        elif value:
            yield f"{indent}{key}:"
            yield from _block(value, indent + "  ")


def _inline(value: Any) -> str:
    """Return a value in YAML's flow style, on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return _quoted(value) if re.search(r"[][{},?]", str(value)) else _scalar(value)


def _scalar(value: Any) -> str:
    """Return a value as YAML, in quotes only if it would otherwise be misread."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, Verbatim) or not isinstance(value, str):
        return str(value)
    is_plain = value.isprintable() and _PLAIN.fullmatch(value) and not _NOT_TEXT.fullmatch(value)
    return value if is_plain else _quoted(value)


def _quoted(text: str) -> str:
    is_printable = text.isprintable()
    return yaml.dump(text, default_style='"', allow_unicode=is_printable, width=math.inf).strip()


def _comment(text: str, indent: str = "") -> list[str]:
    """Return the text as wrapped lines of comment, free of control characters."""
    mark = f"{indent}# "
    words = " ".join(printable(text).split())
    return textwrap.wrap(
        words, _WIDTH, initial_indent=mark, subsequent_indent=mark, break_on_hyphens=False
    )
