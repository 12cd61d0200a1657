"""Splitting a model whose parameters fall on disjoint rows. Its evidence is then a product."""

from dataclasses import replace

import numpy as np

from occamflow.evidence.reach import Reach, linked_groups
from occamflow.model.expression import names_in
from occamflow.model.law import Law
from occamflow.model.model import Model
from occamflow.model.prior import Prior


def independent_parts(model: Model) -> list[Model]:
    """Models of separate rows and separate parameters, which together make this one."""
    data, laws = model.data, model.prior.laws
    formulas = [*model.law.arguments, *(part for law in laws.values() for part in law.arguments)]
    if model.block or model.covariance or len(laws) < 2 or data.couples_rows(*formulas):
        return [model]
    reach = Reach(data)
    rows = dict.fromkeys(laws, np.zeros((), dtype=bool)) | reach.rows_of(*model.law.arguments)
    links = [(name, parent) for name, law in laws.items() for parent in law.parameters]
    groups = linked_groups(rows, links)
    if len(groups) < 2:
        return [model]

    owner = np.full(data.rows, -1)
    for place, names in enumerate(groups):
        for name in names:
            owner[np.broadcast_to(rows[name], data.rows)] = place
    parts = []
    for place, names in enumerate([[], *groups], start=-1):
        index = np.flatnonzero(owner == place)
        if not (names or len(index)):
            continue
        arguments = tuple(reach.within(argument, index) for argument in model.law.arguments)
        if not set(names_in(*arguments)) <= set(names):
            return [model]
        own = data.at_rows(index)
        part = replace(
            model,
            name=f"{model.name}, part {place}",
            data=own,
            law=Law(model.law.distribution, arguments),
            prior=Prior({name: laws[name] for name in names}, own),
        )
        parts.append(part)
    return parts
