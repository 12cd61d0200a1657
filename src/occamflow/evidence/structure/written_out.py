"""Rewrite a parameter that is indexed by a few groups as one plain parameter for each group.

`a[g]` becomes `where(g == 0, a0, where(g == 1, a1, a2))`, which is the same model. Every reduction
and every search for features then applies to each group, as when a peak's place or a wave's period
differs between two treatments.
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
    """A model with its indexed parameters written out, and the way back to them."""

    model: Model
    elements: dict[str, list[str]]  # the plain parameters that stand for each indexed one

    @classmethod
    def of(cls, model: Model) -> "WrittenOut | None":
        """Write the model out, unless its groups are many or share a prior with parameters."""
        prior = model.prior
        sizes = [prior.size(name) for name in prior.groupings]
        if not sizes or min(sizes) == 0:
            return None
        if max(sizes) > _MOST_GROUPS or sum(sizes) > _MOST_ELEMENTS:
            return None
        has_parents = any(prior.distributions[name].parameters for name in prior.groupings)
        if has_parents or any(name in prior.parents for name in prior.groupings):
            return None
        elements = {name: model.elements(name) for name in prior.groupings}
        distributions = {
            name: distribution
            for name, distribution in prior.distributions.items()
            if name not in elements
        }
        for name, names in elements.items():
            # The prior's arguments may differ by group. The zeros give them all the full length.
            table = np.broadcast_arrays(
                *map(np.ravel, prior[name].arguments({})), np.zeros(len(names))
            )
            for element, numbers in zip(names, np.transpose(table[:-1]).tolist(), strict=True):
                distributions[element] = Distribution(
                    prior.distributions[name].family, tuple(map(Number, numbers))
                )

        def chosen(node: Expression) -> Expression:
            """Replace an indexed parameter by a chain of `where`, to pick each row's element."""
            match node:
                case Call(function, (Name(name), places)) if function == INDEX:
                    *others, node = map(Name, elements[name])
                    for place, element in reversed(list(enumerate(others))):
                        node = call(
                            "where", call("==", places, Number(float(place))), element, node
                        )
            return node

        observations = tuple(observation.rewritten(chosen) for observation in model.observations)
        defaults = {element for name in model.defaults for element in elements.get(name, [name])}
        plain = replace(
            model,
            observations=observations,
            prior=prior.with_distributions(distributions),
            defaults=frozenset(defaults),
        )
        return cls(plain, elements)

    def stacked(self, draws: Draws) -> Draws:
        """Gather draws of the plain parameters into draws of the indexed ones."""
        values = dict(draws.values)
        for name, names in self.elements.items():
            values[name] = np.hstack([values.pop(element) for element in names])
        return draws._replace(values=values)
