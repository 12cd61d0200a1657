"""Checking the syntax of a study's formulas, before NumPy or the data are loaded."""

from collections.abc import Mapping

from occamflow.errors import located
from occamflow.model.parser import parse
from occamflow.study.names import model_formulas, reference_formulas
from occamflow.study.schema import StudySettings, table_key


def check_syntax(settings: StudySettings) -> None:
    """Parse every formula, and raise StudyError at the first that is malformed."""
    sections: dict[str, Mapping[str, str | None]] = {"constants": settings.constants}
    for table, data in settings.sources.items():
        key = table_key(table)
        sections[key] = {"first": data.first, "where": data.where}
        sections[f"{key}.simulate"] = data.simulate or {}
        sections[f"{key}.bin"] = data.bin.model_dump(exclude={"column"}) if data.bin else {}
    reference_formulas(settings)
    for family in settings.models:
        model_formulas(family, settings)
    for section, formulas in sections.items():
        for key, text in formulas.items():
            if text is not None:
                with located(f"{section}.{key}"):
                    parse(text)
