"""Parameters of a few groups, written out as one plain parameter for each group.

Every reduction and every search for features then applies to each, as when a peak's place or a
wave's period differs between two treatments.
"""

from dataclasses import dataclass, replace

import numpy as np

from occamflow.evidence.likelihood.base import Draws
from occamflow.model.distribution import Distribution
from occamflow.model.expression import INDEX, Call, Expression, Name, Number, call
from occamflow.model.model import Model

_MOST_GROUPS, _MOST_ELEMENTS = 6, 18  # past these, integrating group by group is quicker


@dataclass(frozen=True)
class WrittenOut:
    model: Model
    elements: dict[str, list[str]]  # the plain parameters that stand for each indexed one

    @classmethod
    def of(cls, model: Model) -> "WrittenOut | None":
        """Unless the groups are many, or are drawn from a population."""
        prior = model.prior
        sizes = [prior.size(name) for name in prior.groupings]
        if not (
            sizes and 0 < min(sizes) <= max(sizes) <= _MOST_GROUPS and sum(sizes) <= _MOST_ELEMENTS
        ):
            return None
        if any(
            name in prior.parents or prior.distributions[name].parameters
            for name in prior.groupings
        ):
            return None
        elements = {name: model.elements(name) for name in prior.groupings}
        distributions = {
            name: distribution
            for name, distribution in prior.distributions.items()
            if name not in elements
        }
        for name, names in elements.items():
            table = np.broadcast_arrays(
                *map(np.ravel, prior[name].arguments({})), np.zeros(len(names))
            )
            for element, numbers in zip(names, np.transpose(table[:-1]).tolist(), strict=True):
                distributions[element] = Distribution(
                    prior.distributions[name].family, tuple(map(Number, numbers))
                )

        def chosen(node: Expression) -> Expression:
            match node:
                case Call(function, (Name(name), places)) if function == INDEX:
                    *others, node = map(Name, elements[name])
                    for place, element in reversed(list(enumerate(others))):
                        node = call(
                            "where", call("==", places, Number(float(place))), element, node
                        )
            return node

        observations = tuple(own.rewritten(chosen) for own in model.observations)
        defaults = {own for name in model.defaults for own in elements.get(name, [name])}
        plain = replace(
            model,
            observations=observations,
            prior=prior.with_distributions(distributions),
            defaults=frozenset(defaults),
        )
        return cls(plain, elements)

    def stacked(self, draws: Draws) -> Draws:
        """Draws of the plain parameters, as those of the indexed ones."""
        values = dict(draws.values)
        for name, names in self.elements.items():
            values[name] = np.hstack([values.pop(element) for element in names])
        return draws._replace(values=values)
