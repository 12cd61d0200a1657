"""The keys of a study. The JSON Schema for editors is made from these classes."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.json_schema import GenerateJsonSchema

from occamflow import limits
from occamflow.errors import StudyError, listing
from occamflow.study import fields
from occamflow.study.fields import Accuracy, Choice, File, Formulas, Name, Text
from occamflow.study.fields import Seed as Seed
from occamflow.study.mistakes import Places, mistake

# The keys that say how a table is laid out in lines.
LAYOUT_KEYS = ("skip_rows", "skip_footer", "skip_lines", "keep_lines", "comments", "delimiter")
# The keys that change how results are shown, and none of their numbers.
PRESENTATION_KEYS = ("title", "plot", "labels", "pointwise")
_FILE_KEYS = (*LAYOUT_KEYS, "sheet", "decimal", "encoding")
_Count = Annotated[int, Field(ge=0, lt=2**31)]


class SettingsSection(BaseModel):
    """A group of keys. It refuses unknown ones, and cannot be changed once it is read."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


SectionType = TypeVar("SectionType", bound=SettingsSection)


def _key(default: Any, description: str) -> Any:
    """Declare a key with its default, or ... if it is required, and its help for editors."""
    return Field(default, description=description)


def _or_shorthand(schema: dict[str, Any]) -> None:
    """Tell editors that the section may be written as the text of its first key alone."""
    schema["type"] = ["object", "string"]


# Editors would show a docstring of any class below, so each has a comment instead.


# The keys under `bin`.
class Binning(SettingsSection):
    column: Text = _key(..., "The column of events. It comes to hold the bins' centres.")
    width: Text = _key(..., "The width of a bin.")
    start: Text | None = _key(None, "When watching began, which is the lowest edge.")
    end: Text | None = _key(None, "When watching stopped. No bin reaches past this.")
    counts: Text | None = _key(None, "The column that gives the events in each row, or 1.")

    @property
    def formulas(self) -> list[str]:
        """The values that may use constants. Dates are left out: 2024-3-31 would give 1990."""
        texts = filter(None, (self.width, self.start, self.end))
        return [text for text in texts if not re.match(r"\d{4}-\d\d?-\d", text)]


# The keys under `wide`.
class Widening(SettingsSection):
    id: Name = _key(..., "The column that says whose measurement each row is.")
    by: Name = _key(..., "The column that says which of their measurements it is.")
    value: Name = _key(..., "The column that holds the measurement.")
    into: Annotated[dict[Name, Text], Field(min_length=1)] = _key(
        ..., "The name of each new column, and its label under 'by'."
    )


# The keys under `data`, or under a name in `tables`.
class DataSettings(SettingsSection):
    model_config = ConfigDict(json_schema_extra=_or_shorthand)

    file: File | None = _key(
        None, "The table's file, relative to the study; or a pattern such as plate/*.csv."
    )
    values: dict[Text, Any] | None = _key(None, "Inline columns, each a list of numbers.")
    simulate: Formulas | None = _key(
        None, "'rows', then columns in order, each a formula or a distribution over earlier ones."
    )
    columns: dict[Name, Choice] = _key({}, "Names for columns, by header or by position from 1.")
    skip_rows: _Count = _key(0, "How many lines at the top to ignore.")
    skip_footer: _Count | None = _key(
        None, "How many lines at the bottom to ignore. 0 says that the table has no totals."
    )
    skip_lines: fields.Lines = _key([], "Lines that are not data, such as [6, 11..12].")
    keep_lines: fields.Lines = _key([], "Lines that are data, whatever they look like.")
    comments: bool | None = _key(None, "Whether rows that start with # or % are commented out.")
    missing: fields.Codes | None = _key(None, "Codes for gaps, such as [-999]; [] if none is.")
    sheet: Choice = _key(None, "A sheet's name or position. By default, the one with the columns.")
    delimiter: fields.Delimiter | None = _key(None, "The mark between cells, or tab or space.")
    decimal: Literal[".", ","] | None = _key(None, "The decimal mark, where the file leaves doubt.")
    encoding: fields.Encoding | None = _key(
        None, "Such as cp1251. By default, that of a byte-order mark, else UTF-8, else cp1252."
    )
    dates: fields.DateScale | None = _key(
        None, "The number that a date stands for: 'years', or such as 'days since 2024-01-01'."
    )
    date_format: str | None = _key(None, "Such as '%d/%m/%Y'. By default, ISO 8601.")
    where: Text | None = _key(None, "Keep only the rows in which this formula holds.")
    wide: Widening | None = _key(None, "Put each subject's measurements side by side in one row.")
    first: Text | None = _key(None, "Keep only this many rows, after any binning.")
    bin: Binning | None = _key(None, "Turn a list of events into the column 'count'.")

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | os.PathLike) else value

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = [key for key in ("file", "values", "simulate") if getattr(self, key) is not None]
        if len(sources) > 1:
            raise ValueError(f"give only one of {listing(sources)}")
        for key in _FILE_KEYS:
            if key in self.model_fields_set and self.file is None:
                raise ValueError(f"'{key}' goes with 'file'")
        return self


# The keys under a model's `ode`.
class OdeSettings(SettingsSection):
    time: Text = _key(..., "The column that gives each row's time.")
    start: Text = _key("0", "The time at which 'initial' holds.")
    initial: Formulas = _key(..., "A formula for each state's value at the start.")
    rates: Annotated[Formulas, Field(min_length=1, max_length=limits.STATES)] = _key(
        ..., "A formula for each state's rate of change."
    )
    by: fields.Codes = _key([], "A column, or several, whose groups each have their own solution.")


# The keys under a name in `models`.
class ModelSettings(SettingsSection):
    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [{"required": ["likelihood"]}, {"required": ["log_likelihood"]}]
        }
    )

    likelihood: fields.Statements | None = _key(
        None, "column ~ distribution(...), such as y ~ normal(a * x, error); or a list of such."
    )
    log_likelihood: Text | None = _key(
        None, "A formula without columns, such as mine(a, b), instead of likelihood or beside it."
    )
    ode: OdeSettings | None = _key(None, "Differential equations, whose states formulas can use.")
    define: Formulas = _key({}, "Named formulas. These win over the study's.")
    priors: Formulas = _key({}, "A distribution for each parameter. These win over the study's.")
    each: dict[Name, fields.Values] = _key(
        {}, "Make a model for each value of these names: a range such as 1..12, or a list."
    )
    vary: dict[Text, fields.Names] = _key(
        {}, "For a column of labels, the parameters that may have one value for each label."
    )
    probability: Annotated[float, Field(ge=0)] = _key(1.0, "The prior weight, to be normalised.")
    accuracy: Accuracy | None = _key(None, "The standard error to reach in this model's ln Z.")
    method: Literal["auto", "nautilus", "dynesty"] = _key(
        "auto", "Another package's sampler, for a second opinion."
    )

    @model_validator(mode="after")
    def _has_a_likelihood(self) -> Self:
        if self.likelihood is None and self.log_likelihood is None:
            raise ValueError(
                "it needs 'likelihood: column ~ distribution(...)', or 'log_likelihood'"
            )
        return self

    @property
    def states(self) -> list[str]:
        """The names of the states of its differential equations."""
        return list(self.ode.rates) if self.ode else []

    @property
    def likelihood_text(self) -> str:
        """The likelihood as written, with one statement to a line."""
        lines = [self.likelihood] if isinstance(self.likelihood, str) else self.likelihood or []
        custom = [f"log_likelihood: {self.log_likelihood}"] if self.log_likelihood else []
        return "\n".join(" ".join(line.splitlines()) for line in (*lines, *custom))


# The keys under `reference`, which may be written as its distribution alone.
class ReferenceSettings(SettingsSection):
    model_config = ConfigDict(json_schema_extra={"type": ["object", "string", "array"]})

    distribution: fields.Statements = _key(
        ...,
        "The observed column's distribution, or a statement for each; or flat, mixture or none.",
    )
    level: Literal["model", "parameter"] = _key(
        "model", "Whether only the models are weighted, or the priors inside them too."
    )
    method: Literal["auto", "simulation"] = _key(
        "auto", "Simulate even where there is a closed form, for a second opinion."
    )
    accuracy: Annotated[float, Field(ge=1e-3, le=1)] = _key(
        0.05, "The standard error to reach in the log of each entropic weight."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | cls) else {"distribution": value}

    @property
    def statements(self) -> list[str]:
        """The distribution as a list, even if only one was written."""
        return [self.distribution] if isinstance(self.distribution, str) else self.distribution


# The keys under `by`, which may be written as its column alone.
class BySettings(SettingsSection):
    model_config = ConfigDict(json_schema_extra={"type": ["object", "string", "array"]})

    column: Annotated[fields.Codes, Field(min_length=1)] = _key(
        ..., "The column, or several, for each of whose values the models are compared apart."
    )
    show: Text | None = _key(None, "The value whose fits and checks are stored and drawn in full.")

    @model_validator(mode="before")
    @classmethod
    def _from_column(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | cls) else {"column": value}

    @property
    def dimension(self) -> str:
        """The name of the groups' dimension in the results."""
        return "_".join(re.sub(r"\W+", "_", column).strip("_") for column in self.column)


# The keys under `plot`.
class PlotSettings(SettingsSection):
    x: Text | None = _key(None, "The column along the bottom of the fit figure.")
    by: Text | None = _key(None, "The column whose groups each get a colour and a curve.")
    log_x: bool | None = _key(None, "A logarithmic x axis. By default, if the values span decades.")
    log_y: bool | None = _key(None, "A logarithmic y axis. By default, if log(y) is modelled.")
    fold: Text | None = _key(None, "A period at which to fold the x axis: a parameter or a number.")


class StudySettings(SettingsSection):
    """Which of these models do these data support?"""

    model_config = ConfigDict(title="occamflow study")

    title: Text | None = _key(None, "Heads the figures and the summary.")
    seed: Seed | None = _key(None, "For simulated data and for sampling.")
    data: DataSettings = Field(
        default_factory=DataSettings, description="A table's file, or keys that say more."
    )
    tables: dict[Name, DataSettings] = _key({}, "Named tables, each in any form that data takes.")
    matrices: fields.Files = _key({}, "A name and a file for each covariance of multinormal.")
    functions: File | None = _key(
        None, "A Python file, which is run, whose functions formulas use."
    )
    constants: Formulas = _key({}, "Named numbers, or formulas of earlier ones.")
    define: Formulas = _key({}, "Named formulas, which are put in wherever they are used.")
    priors: Formulas = _key({}, "A distribution for each parameter, in every model that uses it.")
    accuracy: Accuracy = _key(0.01, "The standard error to reach in ln Z.")
    models: Annotated[dict[Text, ModelSettings], Field(min_length=1)] = _key(
        ..., "The models to compare, each under its name."
    )
    reference: ReferenceSettings | None = _key(
        None, "What was expected of the data before any model, for entropic priors."
    )
    by: BySettings | None = _key(None, "Compare the models for each value of this column apart.")
    sweep: fields.Axes = _key({}, "A list or range of values for seed, reference or any constant.")
    keep_posteriors: bool = _key(False, "Store the posteriors at every point of the sweep.")
    true_model: Text | None = _key(None, "The model that simulated data come from, in a sweep.")
    recovery: Annotated[int, Field(ge=1)] | None = _key(
        None, "Simulate this many data sets from each model, and count which model wins."
    )

    plot: PlotSettings = Field(default_factory=PlotSettings, description="How the fit is drawn.")
    labels: dict[Text, fields.Label] = _key(
        {}, "How figures and LaTeX show a parameter, column, group or model. It may hold $...$."
    )
    pointwise: bool = _key(False, "Store each row's log likelihood in the fits, for arviz.loo.")

    @property
    def has_sweep(self) -> bool:
        """Whether the study runs at many points, because of `sweep` or `by`."""
        return bool(self.sweep or self.by)

    @property
    def sources(self) -> dict[str, DataSettings]:
        """Every table's settings by its name. The table under `data` has an empty name."""
        needs_data = any(model.likelihood for model in self.models.values())
        has_data = (needs_data and not self.tables) or self.data != DataSettings()
        return {"": self.data, **self.tables} if has_data else dict(self.tables)


def table_key(table: str) -> str:
    """Return the key under which a table stands in the study, for messages."""
    return f"tables.{table}" if table else "data"


_SECTIONS: Places = {
    StudySettings: "at the top level",
    DataSettings: "under 'data', as in data: {file: FILE, KEY: ...}",
    ModelSettings: "under a model",
    OdeSettings: "under a model's 'ode'",
    PlotSettings: "under 'plot'",
    Binning: "under 'bin'",
    BySettings: "under 'by', as in by: {column: COLUMN, KEY: ...}",
    ReferenceSettings: "under 'reference', as in reference: {distribution: flat, KEY: ...}",
}


def validated(raw: Mapping[str, Any], root: type[SectionType]) -> SectionType:
    """Validate raw keys as this section, or raise StudyError for the most telling mistake."""
    try:
        return root.model_validate(raw)
    except ValidationError as error:
        raise StudyError(mistake(error, root, _SECTIONS)) from None


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of a study."""
    dialect = GenerateJsonSchema.schema_dialect
    return {"$schema": dialect, **StudySettings.model_json_schema(schema_generator=_Untitled)}


class _Untitled(GenerateJsonSchema):
    """A generator of JSON Schema that gives keys no titles."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # a title would only repeat the key
