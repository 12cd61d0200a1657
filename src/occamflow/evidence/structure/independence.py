"""Split a model into parts with no parameter in common, whose evidences then multiply.

If L(a, b) = L1(a) L2(b) and the priors of a and b are independent, then Z = Z1 Z2. That holds where
parameters occur in separate statements, and where they affect separate rows of one statement.
Several small integrals are far easier than one whose modes are all the combinations of theirs.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from occamflow.arrays import random_stream
from occamflow.evidence.structure.sparsity import RowSparsity, linked_groups
from occamflow.model.distribution import Distribution
from occamflow.model.expression import Number, names_in, substitute
from occamflow.model.model import Model


def independent_statements(model: Model) -> list[Model]:
    """Split the model between statements that share no parameter, not even through their priors."""
    if model.lone:
        return [model]
    # Each set of linked statements, as its parameters and the places of its statements.
    sets: list[tuple[set[str], list[int]]] = []
    for place, observation in enumerate(model.observations):
        names, places = set(model.prior.with_ancestors(observation.parameters)), [place]
        for linked_names, linked_places in [pair for pair in sets if names & pair[0]]:
            sets.remove((linked_names, linked_places))
            names, places = names | linked_names, places + linked_places
        sets.append((names, sorted(places)))
    if len(sets) == 1:
        return [model]
    parts = (model.of_observations(model.observations[at] for at in places) for _, places in sets)
    return [replace(part, name=f"{model.name}, {part.observations[0].column}") for part in parts]


def shared_parameters(model: Model) -> list[str]:
    """Return the parameters that affect every row, and those on which other priors depend."""
    (observation,) = model.observations
    rows = RowSparsity(observation.data).rows_of(*observation.distribution.arguments)
    prior = model.prior
    return [name for name in prior.names if name in prior.parents or np.all(rows.get(name, True))]


def independent_parts(model: Model, shared: Collection[str] = ()) -> list[Model]:
    """Split a model of one statement between sets of rows that share no parameter but `shared`.

    Each part is a model of its own rows. The result is the model alone if it does not split, or if
    anything ties its rows together, such as a basis or correlated noise.
    """
    observation, distributions = model.lone, model.prior.distributions
    if (
        not observation
        or observation.block
        or observation.covariance
        or observation.has_random_rows
    ):
        return [model]
    data, distribution = observation.data, observation.distribution
    formulas = [
        *distribution.arguments,
        *(part for prior_of_one in distributions.values() for part in prior_of_one.arguments),
    ]
    free = [name for name in distributions if name not in shared]
    if model.prior.groupings or len(free) < 2 or data.couples_rows(*formulas):
        return [model]
    sparsity = RowSparsity(data)
    reached = sparsity.rows_of(*distribution.arguments)
    rows = {name: reached.get(name, np.zeros((), dtype=bool)) for name in free}
    links = [
        (name, parent)
        for name in free
        for parent in distributions[name].parameters
        if parent in rows
    ]
    groups = linked_groups(rows, links)
    if len(groups) < 2:
        return [model]

    owner = np.zeros(data.rows, dtype=int)  # rows that no parameter reaches go with the first part
    for place, names in enumerate(groups):
        for name in names:
            owner[np.broadcast_to(rows[name], data.rows)] = place
    sample = model.prior.spread(len(distributions), random_stream(0))
    anywhere = {name: Number(value[0].item()) for name, value in sample.items()}
    parts = []
    for place, names in enumerate(groups):
        index = np.flatnonzero(owner == place)
        arguments = tuple(sparsity.within(argument, index) for argument in distribution.arguments)
        # Any other part's parameter that is still there has no effect, so any value will do.
        others = {
            name: anywhere[name] for name in names_in(*arguments) if name in set(free) - set(names)
        }
        arguments = tuple(substitute(argument, others) for argument in arguments)
        restricted = replace(
            observation,
            data=data.at_rows(index),
            distribution=Distribution(distribution.family, arguments),
        )
        part = replace(
            model,
            name=f"{model.name}, part {place}",
            observations=(restricted,),
            prior=model.prior.with_distributions(
                {name: distributions[name] for name in (*shared, *names)}
            ),
        )
        parts.append(part)
    return parts
