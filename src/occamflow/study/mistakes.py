"""Rewording pydantic's errors, so that they name the cure."""

import re
from collections.abc import Mapping
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from occamflow.errors import listing, suggestion

Places = Mapping[type[BaseModel], str]  # where each section's keys are written


def mistake(error: ValidationError, root: type[BaseModel], places: Places) -> str:
    """Return one message, which starts with the key at fault, for a failed validation."""
    # A misspelt key also shows as a missing one, and the first is the better clue.
    first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = ".".join(str(part) for part in first["loc"] if part != "[key]")
    return f"{place}: {_explain(first, root, places)}"


def _explain(fault: ErrorDetails, root: type[BaseModel], places: Places) -> str:
    """Return the sentence for one of pydantic's errors."""
    *path, key = map(str, fault["loc"])
    match fault["type"]:
        case "extra_forbidden":
            return _unknown_key(key, path, root, places)
        case "missing":
            return "this key is missing. Add it."
        case "model_type" | "dict_type" if re.match(r"\w+:\S", str(fault["input"])):
            return "put a space after each key's colon."
        case "model_type" if path == ["models"]:
            return "a model needs a name, and under it 'likelihood: column ~ distribution(...)'."
        case "model_type" | "dict_type":
            return "this needs 'name: value' entries, indented beneath it."
        case "string_type" if "priors" in path:
            return "a prior is a distribution, such as uniform(0, 10)."
        case "string_type" if "define" in path:
            return "a definition is a formula, such as exp(-t / tau)."
        case "value_error":
            return fault["msg"].removeprefix("Value error, ") + "."
        case "too_short":
            return "this is empty. Add at least one entry."
    message = fault["msg"].removeprefix("Input ")
    return f"{message[0].lower()}{message[1:]}, not {repr(fault['input'])[:80]}."


def _unknown_key(key: str, path: list[str], root: type[BaseModel], places: Places) -> str:
    """Say where a misplaced key belongs, or else which keys its section takes."""
    for other_section, place in places.items():
        if root in places and key in other_section.model_fields:
            return f"this key belongs {place.replace('KEY', key)}."
    section = root
    for part in filter(lambda part: part in section.model_fields, path):
        kind = section.model_fields[part].annotation
        inner = (kind, *get_args(kind))
        section = next(
            (
                candidate
                for candidate in inner
                if isinstance(candidate, type) and issubclass(candidate, BaseModel)
            ),
            section,
        )
    keys = section.model_fields
    return f"unknown key.{suggestion(key, keys)} The keys here are {listing(keys)}."
