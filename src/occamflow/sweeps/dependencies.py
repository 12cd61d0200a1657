"""Finding what each swept key can change, which decides the work that points can share."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.model.expression import names_in
from occamflow.model.parser import parse
from occamflow.model.program import Data, evaluate
from occamflow.model.scope import Scope
from occamflow.study.names import model_formulas
from occamflow.study.study import Study
from occamflow.study.sweep import REFERENCE, SEED


class Dependencies(NamedTuple):
    """The swept keys on which each part of a study depends."""

    table: list[str]  # the table, before `first`
    data: list[str]  # the rows in use
    structure: list[str]  # the models, or the number of rows


def dependencies_of(study: Study) -> Dependencies:
    """Trace the swept keys through the constants to the tables and the models."""
    settings = study.question.settings
    table, first, structure = set[str](), set[str](), set[str]()
    for name, data in settings.sources.items():
        recipe = dict(data.simulate or {}) if name in study.simulated_tables else {}
        shaping = _names([*(data.bin.formulas if data.bin else []), data.where])
        shaping |= _names(settings.define.values()) if data.where else set()
        table |= _names(recipe.values()) | shaping | ({SEED} if recipe else set())
        first |= _names([data.first])
        structure |= _names([recipe.get("rows"), data.first]) | shaping
    for family in settings.models:
        structure.update(names_in(*model_formulas(family, settings)))

    def swept(names: set[str]) -> list[str]:
        """Return the swept keys that these names depend on, directly or through constants."""
        for name, formula in reversed(settings.constants.items()):
            if name in names and name not in settings.sweep:
                names |= _names([formula])
        return [key for key in settings.sweep if key in names]

    groups = [study.dimension] if study.dimension else []
    return Dependencies(swept(table), swept(table | first) + groups, swept(structure - {SEED}))


def in_working_order(keys: Iterable[str], dependencies: Dependencies) -> list[str]:
    """Sort the grid's keys from slowest to fastest, so that neighbouring points share most.

    Points with the same design then lie together, and within those, points with the same data.
    """

    def rank(key: str) -> int:
        if key == REFERENCE:
            return 4
        if key == SEED:
            return 2
        if key not in dependencies.data:
            return 3
        return 0 if key in dependencies.structure else 1

    return sorted(keys, key=rank)


@np.errstate(all="ignore")
def rows_at(study: Study, axes: Mapping[str, Array]) -> Array:
    """Estimate the number of rows at each point, as an array that broadcasts to the grid."""
    settings = study.question.settings
    recipe = (settings.data.simulate or {}) if "" in study.simulated_tables else {}
    text = settings.data.first or recipe.get("rows")
    if text is None:
        return np.array(float(study.rows))
    grids = dict(zip(axes, np.ix_(*axes.values()), strict=True))
    values: dict[str, Array] = {}

    def value(formula: str) -> Array:
        return evaluate(Scope(values.keys()).resolve(parse(formula)), Data(columns=values))

    for name, formula in settings.constants.items():
        values[name] = grids[name].astype(float) if name in grids else value(formula)
    return np.nan_to_num(value(text)).clip(0, limits.ROWS)


def _names(formulas: Iterable[str | None]) -> set[str]:
    """Return every name that these formulas use."""
    return {name for text in formulas if text for name in names_in(parse(text))}
