"""The syntax of a study's formulas, which can be checked before NumPy or the data are loaded."""

from collections.abc import Mapping

from occamflow.errors import located
from occamflow.model.parser import parse, parse_likelihood
from occamflow.study.schema import StudySettings


def check_syntax(settings: StudySettings) -> None:
    data = settings.data
    sections: dict[str, Mapping[str, str | None]] = {
        "constants": settings.constants,
        "data": {"first": data.first},
        "data.simulate": data.simulate or {},
        "data.bin": data.bin.model_dump(exclude={"column"}) if data.bin else {},
        "priors": settings.priors,
    }
    if settings.reference:
        with located("reference"):
            parse(settings.reference.distribution.rpartition("~")[2])
    for name, model in settings.models.items():
        with located(f"models.{name}.likelihood"):
            parse_likelihood(model.likelihood)
        sections[f"models.{name}.priors"] = model.priors
    for section, formulas in sections.items():
        for key, text in formulas.items():
            if text is not None:
                with located(f"{section}.{key}"):
                    parse(text)
