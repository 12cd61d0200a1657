"""Reading YAML as a study needs it: keys are text, numbers follow YAML 1.2, and no key repeats.

PyYAML parses the syntax, and this module gives the values their types. ruamel.yaml would need the
same treatment, as it reads dates, `1_2` and keys such as `01` otherwise, and it parses several
times more slowly. benchmarks/libraries_yaml.py measures both.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from occamflow import limits
from occamflow.errors import StudyError
from occamflow.study.files import read_text, reading

_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_OTHER_BASE = re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_TOO_DEEP = f"the file nests more than {limits.STUDY_DEPTH} deep."
_SAFE_DEPTH = 300  # each level of nesting needs a bracket, a dash or a colon
_READ_DIFFERENTLY = re.compile(r"[\t?!\ufeff]|[|>][-+\d]*#")  # by libyaml, which allows more
_CURES = {
    r"'\\t'": "Use spaces, not tabs.",
    r"^```": "Remove the lines of ``` round the study.",
    r"escape": "Write / between folders, and use single quotes round a backslash.",
    r"another document": "Give each study a file of its own.",
    r"^ *\w+:[^\s]": "Put a space after each key's colon.",
    r"": "Check the indentation, and put quotes round text that holds ': ', '#', '%' or brackets.",
}


def study_text(path: Path) -> str:
    """Return a study's text, with ordinary spaces for any that were pasted as no-break ones."""
    with reading(path):
        if path.stat().st_size > limits.STUDY_BYTES:
            raise StudyError(
                f"a study may have at most {limits.STUDY_BYTES:,} bytes. Put data in a table."
            )
    return read_text(path).replace("\N{NO-BREAK SPACE}", " ")


def read_yaml(path: Path) -> Any:
    """Return the file's contents as dicts, lists and scalars, or None if it is empty."""
    text = study_text(path)
    try:
        root = _compose(text)
    except yaml.YAMLError as error:
        raise StudyError(_syntax_message(error, text)) from None
    except RecursionError:
        raise StudyError(_TOO_DEEP) from None
    return None if root is None else _Converter().convert(root, depth=0)


def _compose(text: str) -> yaml.Node | None:
    """Parse the text to a tree of nodes that have no types yet.

    libyaml is tried first, as it is much faster. But it crashes on deep nesting and says less about
    faults, so those cases go to the parser in Python.
    """
    is_shallow = sum(map(text.count, "[{-:")) < _SAFE_DEPTH
    if yaml.__with_libyaml__ and is_shallow and not _READ_DIFFERENTLY.search(text):
        with suppress(yaml.YAMLError):
            return yaml.compose(text, Loader=yaml.CBaseLoader)
    return yaml.compose(text, Loader=yaml.BaseLoader)


def _syntax_message(error: yaml.YAMLError, text: str) -> str:
    """Word a syntax error, with its line and the likeliest cure."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"this is not valid YAML: {' '.join(str(error).split())}"
    line = error.problem_mark.line
    # YAML often notices a fault only on the line after it.
    clues = "\n".join([str(error.problem), *text.split("\n")[max(line - 1, 0) : line + 1]])
    cure = next(cure for clue, cure in _CURES.items() if re.search(clue, clues, re.MULTILINE))
    return f"line {line + 1}: this is not valid YAML ({error.problem}). {cure}"


class _Converter:
    """Turns nodes into Python values, within the limits on depth and on their number."""

    def __init__(self) -> None:
        self._count = 0  # aliases can multiply a small file without bound

    def convert(self, node: yaml.Node, depth: int) -> Any:
        """Return the Python value of a node that lies `depth` levels down."""
        self._count += 1
        if depth > limits.STUDY_DEPTH:
            raise StudyError(_TOO_DEEP)
        if self._count > limits.STUDY_VALUES:
            raise StudyError(f"the file expands to more than {limits.STUDY_VALUES:,} values.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                _refuse_split_formula(item, node)
            return [self.convert(item, depth + 1) for item in node.value]
        assert isinstance(node, yaml.ScalarNode)
        return node.value if node.style else _plain(node.value)

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        """Convert a mapping, refusing repeated keys, and merge in any mappings under `<<`."""
        entries: dict[str, Any] = {}
        for key, value in node.value:
            line = f"line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise StudyError(f"{line}: a key must be plain text.")
            if key.value in entries:
                raise StudyError(
                    f"{line}: the key '{key.value}' is repeated. Remove or rename one."
                )
            if node.flow_style and re.match(r"\w+:\S", key.value) and not value.value:
                raise StudyError(f"{line}: put a space after the colon in '{key.value}'.")
            _refuse_split_formula(value, node)
            entries[key.value] = self.convert(value, depth + 1)
        merged = entries["<<"] if isinstance(entries.get("<<"), list) else [entries.get("<<")]
        if all(isinstance(part, dict) for part in merged):
            del entries["<<"]
            return {
                key: value for part in (*reversed(merged), entries) for key, value in part.items()
            }
        return entries


def _refuse_split_formula(item: yaml.Node, parent: yaml.CollectionNode) -> None:
    """Refuse a formula that YAML has cut at a comma, as in {a: normal(0, 1)}."""
    is_bare = parent.flow_style and isinstance(item, yaml.ScalarNode) and not item.style
    if is_bare and item.value.count("(") > item.value.count(")"):
        brackets = "{...}" if isinstance(parent, yaml.MappingNode) else "[...]"
        raise StudyError(
            f"line {item.start_mark.line + 1}: inside {brackets}, YAML splits '{item.value}, ...' "
            "at its comma. Put quotes round the formula, or give each entry its own line."
        )


def _plain(text: str) -> Any:
    """Return the value of an unquoted scalar, by the core schema of YAML 1.2."""
    if quoted := re.fullmatch("[“„‘]([^“”„‘’]*)[”“’]", text):  # as word processors change them
        return quoted[1]
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text
