"""Markov chains over subsets, all moved at once, and the climbs that give them their starts."""

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.evidence.subsets.proposal import SubsetProposal, subsets_of_sizes
from occamflow.evidence.subsets.space import States, SubsetSpace
from occamflow.inference.budget import Budget
from occamflow.inference.problem import log_standard_normal

_CLIMBS = 7
_BLIND_SHARE = 0.2  # of the partners are chosen without regard to likeness
_SHORTEST_STEP = 0.05  # of a point, as a share of the proposal's width


def summits(space: SubsetSpace, budget: Budget, random: Random) -> States:
    """Return subsets that no small change improves, from starts of sizes from none to all.

    Terms that help only together are missed on the way up from none, but kept on the way down. The
    largest starts cost most, and are left out once half of the budget is gone.
    """
    sizes = np.rint(space.terms * np.linspace(0, 1, _CLIMBS) ** 2)
    points = np.resize(space.starts, (_CLIMBS, space.dimensions))
    starts = space.states(subsets_of_sizes(sizes, space.terms, random), points)
    work_left = budget.allowance(0.5)
    tops = [
        _climb(space, starts.select(np.array([at])))
        for at in range(_CLIMBS)
        if not at or work_left()
    ]
    return States.joined(tops)


def scattered(space: SubsetSpace, tops: States, count: int, random: Random) -> Array:
    """Draw `count` subsets about the summits, flipping each term with its conditional odds."""
    single = np.eye(space.terms, dtype=bool)
    gains = [
        space.states(subset ^ single, np.tile(point, (space.terms, 1))).heights - height
        for subset, point, height in zip(*tops, strict=True)
    ]
    top = np.arange(count) % len(gains)
    return tops.subsets[top] ^ (random.logistic(size=(count, space.terms)) < np.array(gains)[top])


def _climb(space: SubsetSpace, state: States) -> States:
    """Climb greedily from one state, until no move raises the posterior.

    A move flips one term, or a term with the one most like it, or the 2, 4, 8, ... most promising.
    """
    single = np.eye(space.terms, dtype=bool)
    double = single | single[np.where(single, -1, space.likeness).argmax(1)]

    def flipped(flips: Array) -> States:
        return space.states(state.subsets ^ flips, state.points.repeat(len(flips), axis=0))

    for _ in range(space.terms):
        near = flipped(np.concatenate([single, double]))
        ranked = np.argsort(-near.heights[: space.terms])
        runs = [
            single[side[: 1 << power]].any(0)
            for side in (ranked[state.subsets[0, ranked]], ranked[~state.subsets[0, ranked]])
            for power in range(len(side).bit_length())
        ]
        candidates = States.joined([near, flipped(np.array(runs))])
        best = candidates.select(candidates.heights.argmax(0, keepdims=True))
        if best.heights[0] <= state.heights[0] + 1e-6:
            break
        state = best
    return state


class Moves:
    """Metropolis-Hastings moves that preserve the posterior. They change the states in place."""

    def __init__(self, proposal: SubsetProposal, random: Random) -> None:
        self.proposal, self.space, self.random = proposal, proposal.space, random
        terms = self.space.terms
        # A term is flipped at the rate that would suit it if it were independent of the others.
        probability = np.clip(proposal.inclusion, 0.5 / (terms + 1), 1 - 0.5 / (terms + 1))
        odds = probability / (1 - probability)
        self._rates = np.minimum([odds, 1 / odds], 1).astype(np.float32)
        likeness = np.where(np.eye(terms, dtype=bool), 0, self.space.likeness**4 + 1e-12)
        blind = (1 - np.eye(terms)) / max(terms - 1, 1)
        self._partners = _BLIND_SHARE * blind
        self._partners += (1 - _BLIND_SHARE) * likeness / (likeness.sum(1, keepdims=True) + 1e-300)
        self._partner_sums = self._partners.cumsum(1).astype(np.float32)

    def flip(self, states: States) -> None:
        """Add or drop a term, and half the time a similar one with it, which is often a swap."""
        chains, terms = np.arange(len(states.heights)), self.space.terms
        sums = self._rates_at(states.subsets).cumsum(1)
        first = self._choose(sums)
        is_pair = self.random.random(len(chains)) < 0.5 * (terms > 1)
        second = np.where(is_pair, self._choose(self._partner_sums[first]), first)
        subsets = states.subsets.copy()
        subsets[chains, first] = ~states.subsets[chains, first]
        subsets[chains, second] = ~states.subsets[chains, second]

        # The way back takes the same two terms in the other order.
        rates = self._rates_at(subsets)
        forth = self._rates[states.subsets[chains, first].astype(int), first] / sums[:, -1]
        back = rates[chains, second] / rates.sum(1)
        forth = forth * np.where(is_pair, self._partners[first, second], 1)
        back = back * np.where(is_pair, self._partners[second, first], 1)
        points = self.proposal.points(
            subsets, self.proposal.deviates(states.subsets, states.points)
        )
        self._consider(states, self.space.states(subsets, points), np.log(back / forth))

    def shift(self, states: States) -> None:
        """Move the point part of the way to a new draw from the proposal (Crank-Nicolson)."""
        here = self.proposal.deviates(states.subsets, states.points)
        step = _SHORTEST_STEP ** (self.random.random((len(here), 1)) ** 2)
        there = np.sqrt(1 - step**2) * here + step * self.random.standard_normal(here.shape)
        proposed = self.space.states(states.subsets, self.proposal.points(states.subsets, there))
        self._consider(states, proposed, log_standard_normal(here) - log_standard_normal(there))

    def jump(self, states: States, count: int) -> tuple[Array, Array, Array]:
        """Make `count` independence moves, each to a fresh draw from the proposal.

        Returns ln(posterior / proposal) at the chains after each move and at the draws, both as
        (moves, chains), and how often each chain held each term.
        """
        chains = len(states.heights)
        drawn = self.space.states(*self.proposal.draw(count * chains, self.random))
        both = States.joined([states, drawn])
        ratios = both.heights - self.proposal.log_density(both.subsets, both.points)
        places = np.empty((count + 1, chains), dtype=int)
        places[0] = np.arange(chains)
        for move in range(count):
            offered = places[0] + (move + 1) * chains
            gain = ratios[offered] - ratios[places[move]]
            places[move + 1] = np.where(self._accepts(gain), offered, places[move])
        states.move(places[-1] >= chains, both.select(places[-1]))
        held = both.subsets[places[1:]].sum(0, dtype=np.int16)
        return ratios[places[1:]], ratios[chains:].reshape(count, chains), held

    def _rates_at(self, subsets: Array) -> Array:
        return np.where(subsets, self._rates[1], self._rates[0])

    def _choose(self, sums: Array) -> Array:
        """Draw an index from each row of cumulative weights."""
        levels = self.random.random((len(sums), 1), dtype=np.float32) * sums[:, -1:]
        return (sums > levels).argmax(1)

    def _accepts(self, log_ratios: Array) -> Array:
        return log_ratios > -self.random.standard_exponential(len(log_ratios))

    def _consider(self, states: States, proposed: States, log_hastings: Array) -> None:
        states.move(self._accepts(proposed.heights - states.heights + log_hastings), proposed)
