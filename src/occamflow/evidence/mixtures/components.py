"""Recognise a mixture whose components can be integrated once their rows are known.

The components must be exchangeable. Each has a weight with a gamma prior, so that the shares are
Dirichlet, and a level (a mean or a rate) with a conjugate prior. Normal components may also have an
unknown width, shared or not, which is integrated on a fixed grid.
"""

from dataclasses import dataclass, replace

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, choose, log_sum_exp
from occamflow.evidence.likelihood.levels import ConjugateLevel, level_of
from occamflow.model.distribution import Distribution
from occamflow.model.expression import ONE, Expression, Name, Number, names_in
from occamflow.model.families import FAMILIES
from occamflow.model.families.mixture import Mixture
from occamflow.model.model import Model
from occamflow.model.prior import Prior
from occamflow.model.program import Program

_SCORES = np.linspace(-6, 6, 2401)  # a fine grid, on which the nodes are laid out
_SCORE_STEP = 0.6  # between nodes, where the prior and not the data limits it
_WIDTH_STEP = 1.2  # in sds of ln width, as all the rows together would fix it


@dataclass(frozen=True)
class Widths:
    """The nodes of a trapezoid rule over the prior of a component's width."""

    names: tuple[str, ...]  # of its parameter in each component; empty if the width is known
    edges: Array  # the scores between the nodes
    values: Array
    log_weights: Array

    @classmethod
    def of(cls, formulas: list[Expression], prior: Prior, rows: int) -> "Widths":
        """Lay out the nodes, given the formula for each component's width."""
        names, program = names_in(*formulas), Program(formulas[:1], prior.data)
        if not names:
            return cls((), np.zeros(2), np.ravel(program({})[0]), np.zeros(1))

        def at(scores: Array) -> Array:
            return program(prior.values({names[0]: scores[:, None]}))[0][:, 0]

        # Nodes are even in a smooth mixture of the score and of ln width.
        slopes = np.gradient(np.log(at(_SCORES)), _SCORES)
        density = np.hypot(1 / _SCORE_STEP, slopes * np.sqrt(2 * rows) / _WIDTH_STEP)
        places = np.append(0, np.cumsum((density[1:] + density[:-1]) / 2 * np.diff(_SCORES)))
        steps = np.linspace(0, places[-1], 2 * int(np.nan_to_num(places[-1], posinf=0)) + 3)
        scores = np.interp(steps, places, _SCORES)
        nodes = scores[1::2]
        logs = -0.5 * nodes**2 - LOG_ROOT_TWO_PI - np.log(np.interp(nodes, _SCORES, density))
        return cls(names, scores[::2], at(nodes), logs - log_sum_exp(logs))

    @property
    def is_shared(self) -> bool:
        """Whether all the components have the same width, known or not."""
        return len(self.names) < 2


@dataclass(frozen=True)
class Components:
    """The priors of a mixture's components, and the evidence of any set of rows under one of them.

    A set of rows is given by the sums of its level's statistics, as in `ConjugateLevel`.
    """

    prior: Prior
    weights: tuple[str, ...]
    shape: float  # of the gamma prior on each weight
    rate: float
    levels: tuple[ConjugateLevel, ...]
    widths: Widths

    @classmethod
    def of(cls, model: Model) -> "Components | None":
        """Return the model's components, or None if it is not such a mixture and nothing more."""
        observation, prior = model.lone, model.prior
        if not observation or type(family := observation.distribution.family) is not Mixture:
            return None
        parts = list(family.split(observation.distribution.arguments))
        if prior.parents or [len(copies) for copies in model.exchangeable] != [len(parts)]:
            return None
        # Each component as a statement of its own, as if every row came from it.
        alone = [
            replace(observation, distribution=Distribution(component, tuple(arguments)))
            for _, component, arguments in parts
        ]
        weights = tuple(weight.name for weight, _, _ in parts if isinstance(weight, Name))
        candidates = (level_of(one, prior, one.distribution.arguments[0]) for one in alone)
        levels = tuple(level for level in candidates if level is not None)
        widths = [statement.noise[0] if statement.is_gaussian else ONE for statement in alone]
        names = [*weights, *(level.name for level in levels), *names_in(*widths)]
        is_whole = len(weights) == len(levels) == len(parts)
        is_plain = is_whole and sorted(names) == sorted(prior.names)
        if not is_plain or (alone[0].is_gaussian and names_in(alone[0].noise[1])):
            return None
        if len(names_in(widths[0])) > 1 or any(prior[name].family.is_discrete for name in names):
            return None
        match prior.distributions[weights[0]]:
            case Distribution(kind, (Number(rate),)) if kind is FAMILIES["exponential"]:
                shape = 1.0
            case Distribution(kind, (Number(shape), Number(rate))) if kind is FAMILIES["gamma"]:
                pass
            case _:
                return None
        return cls(prior, weights, shape, rate, levels, Widths.of(widths, prior, model.rows))

    def __len__(self) -> int:
        return len(self.levels)

    def log_evidences(self, sums: Array) -> Array:
        """Return ln Z of each set of rows, as (sets, nodes of a shared width).

        If each component has its own width, that is integrated here, and there is one node.
        """
        logs = self._at_nodes(sums)
        if self.widths.is_shared:
            return logs
        return log_sum_exp(logs + self.widths.log_weights)[:, None]

    @property
    def log_shared_weights(self) -> Array:
        """The log prior weight of each node of `log_evidences`."""
        return self.widths.log_weights if self.widths.is_shared else np.zeros(1)

    def draw(self, sums: Array, counts: Array, random: Random) -> dict[str, Array]:
        """Draw all the parameters from their posterior, given one allocation for each draw.

        `sums` has shape (statistics, draws, components), and `counts` (draws, components).
        """
        widths = self.widths
        logs = self._at_nodes(sums)
        logs = logs.sum(1, keepdims=True) if widths.is_shared else logs
        node = choose(logs + widths.log_weights, random)
        scores = random.uniform(widths.edges[node], widths.edges[node + 1])
        values = self.prior.values(self.prior.split(widths.names, scores))
        levels = self.levels[0].draw(
            sums, np.broadcast_to(widths.values[node], counts.shape), random
        )
        shares = random.standard_gamma(self.shape + counts) + np.finfo(float).tiny
        # The likelihood does not see the weights' total, which so keeps its prior.
        totals = random.standard_gamma(self.shape * len(self), (len(counts), 1)) / self.rate
        weights = totals * shares / shares.sum(1, keepdims=True)
        names = [level.name for level in self.levels]
        return values | self.prior.split(names, levels) | self.prior.split(self.weights, weights)

    def _at_nodes(self, sums: Array) -> Array:
        return self.levels[0].log_evidence(sums[..., None], self.widths.values)
