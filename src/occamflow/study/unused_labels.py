"""Finding the entries of a study's `labels` that match no name, and so would never be shown."""

from collections.abc import Iterator

import numpy as np

from occamflow.errors import listing, printable, suggestion
from occamflow.study.study import Study


def unused_labels_warning(study: Study) -> str | None:
    """Return one message about all the labels that match no name, or None if there are none.

    This is no error, because a study may be run on other data that lack one of its groups.
    """
    labels = study.question.settings.labels
    known = set(_names(study)) if labels else set()
    unused = [name for name in labels if name not in known]
    if not unused:
        return None
    first, *others = unused
    message = (
        f"labels: no parameter, column, group or model is called '{first}', so its label is not "
        f"used.{suggestion(first, sorted(known))}"
    )
    if others:
        message += f" These match no name either: {listing(others)}."
    return printable(message)


def _names(study: Study) -> Iterator[str]:
    """Yield every name that a figure or a LaTeX table of the study could show."""
    yield from study.question.settings.sweep
    yield from _names_in_models(study)
    yield from _names_in_data(study)
    if study.sources and (split := study.sources.split):
        yield split.dimension
        yield from map(str, split.labels.tolist())


def _names_in_models(study: Study) -> Iterator[str]:
    for model_name, model in study.models.items():
        member = study.members[model_name]
        yield from (model_name, member.family, *member.each)
        yield from (*model.basis_labels, *model.coefficients.values())
        yield from model.selection.labels if model.selection else ()
        for name, grouping in model.reported.items():
            # The label of P also serves P[1], the copy that `repeat` makes of it.
            yield from (name, name.partition("[")[0], *model.elements(name))
            if grouping:
                yield grouping.dimension
                yield from map(str, grouping.labels.tolist())


def _names_in_data(study: Study) -> Iterator[str]:
    yield from (*study.datasets, *study.labels, *study.labels.values())
    for data in study.datasets.values():
        yield from data.columns
        for levels in data.levels.values():
            yield from levels.tolist()
    for view in study.views.values():
        yield from (*view.headers, *view.headers.values())
        for groups in view.groups.values():
            for group in np.unique(groups).tolist():
                yield group if isinstance(group, str) else f"{group:g}"
