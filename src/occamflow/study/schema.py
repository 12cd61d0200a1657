"""The keys of a study, and the messages for getting them wrong."""

import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from occamflow import limits
from occamflow.errors import StudyError, listing, suggestion
from occamflow.model.parser import canonical_name


def _as_text(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else value


def _as_name(text: str) -> str:
    name = canonical_name(text.strip())
    if not name.isidentifier():
        raise ValueError(f"'{text}' cannot stand in a formula. Use letters, digits and _")
    return name


def _as_values(value: Any) -> list[float]:
    """A number, a range with both ends, or a list of either."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    values: list[float] = []
    for item in value if is_list else [value]:
        ends = re.fullmatch(r"\s*(-?\d{1,15})\s*\.\.\s*(-?\d{1,15})\s*", str(item))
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


def _empty_if_null(value: Any) -> Any:
    return {} if value is None else value


Text = Annotated[str, BeforeValidator(_as_text)]
Name = Annotated[str, AfterValidator(_as_name)]
Formulas = Annotated[dict[Name, Text], BeforeValidator(_empty_if_null)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Accuracy = Annotated[float, Field(ge=1e-4, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


SectionType = TypeVar("SectionType", bound=Section)


class Binning(Section):
    column: Text
    width: Text
    start: Text | None = None
    end: Text | None = None


class DataSettings(Section):
    file: Text | None = None
    values: dict[Text, Any] | None = None
    simulate: Formulas | None = None
    columns: dict[Name, Any] = {}
    skip_rows: Annotated[int, Field(ge=0)] = 0
    sheet: Any = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    first: Text | None = None
    bin: Binning | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | os.PathLike) else value

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = [key for key in ("file", "values", "simulate") if getattr(self, key) is not None]
        if len(sources) > 1:
            raise ValueError(f"give only one of {listing(sources)}")
        for key in ("skip_rows", "sheet", "delimiter", "decimal"):
            if key in self.model_fields_set and self.file is None:
                raise ValueError(f"'{key}' goes with 'file'")
        return self


class ModelSettings(Section):
    likelihood: str
    priors: Formulas = {}
    each: dict[Name, Annotated[list[float], BeforeValidator(_as_values)]] = {}
    probability: Annotated[float, Field(ge=0)] = 1.0
    accuracy: Accuracy | None = None
    method: Literal["auto", "nautilus", "dynesty"] = "auto"


class ReferenceSettings(Section):
    distribution: Text
    level: Literal["model", "parameter"] = "model"
    weights: dict[Text, Annotated[float, Field(ge=0)]] = {}
    accuracy: Annotated[float, Field(ge=1e-3, le=1)] = 0.05

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | cls) else {"distribution": value}


class StudySettings(Section):
    title: Text | None = None
    seed: Seed | None = None
    data: DataSettings = DataSettings()
    matrices: Formulas = {}
    functions: Text | None = None
    constants: Formulas = {}
    priors: Formulas = {}
    accuracy: Accuracy = 0.01
    models: Annotated[dict[Text, ModelSettings], Field(min_length=1)]
    reference: ReferenceSettings | None = None
    sweep: Annotated[dict[Name, Any], BeforeValidator(_empty_if_null)] = {}
    keep_posteriors: bool = False
    true_model: Text | None = None
    recovery: Annotated[int, Field(ge=1)] | None = None


_SECTIONS: dict[type[Section], str] = {
    StudySettings: "at the top level",
    DataSettings: "under 'data', as in data: {file: FILE, KEY: ...}",
    ModelSettings: "under a model",
    Binning: "under 'bin'",
    ReferenceSettings: "under 'reference', as in reference: {distribution: flat, KEY: ...}",
}


def validated(raw: Mapping[str, Any], root: type[SectionType]) -> SectionType:
    try:
        return root.model_validate(raw)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the first is the better clue.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place = ".".join(str(part) for part in first["loc"] if part != "[key]")
        raise StudyError(f"{place}: {_explain(first, root)}") from None


def _explain(fault: ErrorDetails, root: type[Section]) -> str:
    *path, key = map(str, fault["loc"])
    match fault["type"]:
        case "extra_forbidden":
            return _unknown_key(key, path, root)
        case "missing":
            return "this key is missing. Add it."
        case "model_type" if path == ["models"]:
            return "a model needs a name, and under it 'likelihood: column ~ distribution(...)'."
        case "model_type" | "dict_type":
            return "this needs 'name: value' entries, indented beneath it."
        case "string_type" if "priors" in path:
            return "a prior is a distribution, such as uniform(0, 10)."
        case "value_error":
            return fault["msg"].removeprefix("Value error, ") + "."
        case "too_short":
            return "this is empty. Add at least one entry."
    message = fault["msg"].removeprefix("Input ")
    return f"{message[0].lower()}{message[1:]}, not {repr(fault['input'])[:80]}."


def _unknown_key(key: str, path: list[str], root: type[Section]) -> str:
    for other, place in _SECTIONS.items():
        if root is StudySettings and key in other.model_fields:
            return f"this key belongs {place.replace('KEY', key)}."
    section = root
    for part in filter(lambda part: part in section.model_fields, path):
        kind = section.model_fields[part].annotation
        inner = (kind, *get_args(kind))
        section = next(
            (k for k in inner if isinstance(k, type) and issubclass(k, Section)), section
        )
    keys = section.model_fields
    return f"unknown key.{suggestion(key, keys)} The keys here are {listing(keys)}."
