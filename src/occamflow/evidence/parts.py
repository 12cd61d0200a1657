"""Splitting a model whose parameters fall on disjoint rows. Its evidence is then a product."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from occamflow.arrays import random_stream
from occamflow.evidence.reach import Reach, linked_groups
from occamflow.model.expression import Number, names_in, substitute
from occamflow.model.law import Law
from occamflow.model.model import Model
from occamflow.model.prior import Prior


def shared_parameters(model: Model) -> list[str]:
    """Those that reach every row, and those on which other priors depend."""
    rows = Reach(model.data).rows_of(*model.law.arguments)
    prior = model.prior
    return [name for name in prior.names if name in prior.parents or np.all(rows.get(name, True))]


def independent_parts(model: Model, shared: Collection[str] = ()) -> list[Model]:
    """Models of separate rows, with no parameter in common but `shared`, that make up this one."""
    data, laws = model.data, model.prior.laws
    formulas = [*model.law.arguments, *(part for law in laws.values() for part in law.arguments)]
    free = [name for name in laws if name not in shared]
    if model.block or model.covariance or len(free) < 2 or data.couples_rows(*formulas):
        return [model]
    reach = Reach(data)
    reached = reach.rows_of(*model.law.arguments)
    rows = {name: reached.get(name, np.zeros((), dtype=bool)) for name in free}
    links = [(name, parent) for name in free for parent in laws[name].parameters if parent in rows]
    groups = linked_groups(rows, links)
    if len(groups) < 2:
        return [model]

    owner = np.zeros(data.rows, dtype=int)  # rows that no parameter reaches go with the first part
    for place, names in enumerate(groups):
        for name in names:
            owner[np.broadcast_to(rows[name], data.rows)] = place
    sample = model.prior.spread(len(laws), random_stream(0))
    anywhere = {name: Number(value[0].item()) for name, value in sample.items()}
    parts = []
    for place, names in enumerate(groups):
        index = np.flatnonzero(owner == place)
        arguments = tuple(reach.within(argument, index) for argument in model.law.arguments)
        # Any other part's parameter that is still there has no effect, so any value will do.
        others = {
            name: anywhere[name] for name in names_in(*arguments) if name in set(free) - set(names)
        }
        arguments = tuple(substitute(argument, others) for argument in arguments)
        own = data.at_rows(index)
        part = replace(
            model,
            name=f"{model.name}, part {place}",
            data=own,
            law=Law(model.law.distribution, arguments),
            prior=Prior({name: laws[name] for name in (*shared, *names)}, own),
        )
        parts.append(part)
    return parts
