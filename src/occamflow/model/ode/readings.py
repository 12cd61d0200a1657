"""The states at the times that were asked for, read off the polynomials of the solver's steps."""

import numpy as np

from occamflow.arrays import Array
from occamflow.model.ode.method import Method, Rates, Step

_STATES_AT_ONCE = 2**13  # steps wait until they hold this many, since each pass has a fixed cost


class Readings:
    """The solver's dense output. A reading is of one `system` at one of the `times`.

    The readings are sorted by system and then by time. `slack` is, for each state, the share of its
    floor by which the solver may miss zero.
    """

    def __init__(
        self, rates: Rates, initial: Array, system: Array, times: Array, slack: Array
    ) -> None:
        self._rates, self._times, self._slack = rates, times, slack
        # NumPy orders complex numbers by their real parts, and then by their imaginary ones.
        self._keys = system + 1j * times
        self._waiting: list[tuple[Array, ...]] = []
        self._size = 0
        self.ends = times[np.bincount(system).cumsum() - 1]
        self.states = np.full((len(initial), len(times)), np.nan)
        at_start = np.flatnonzero(times == 0)
        self.states[:, at_start] = initial[:, system[at_start]]

    def note(
        self,
        method: Method,
        system: Array,
        step: Step,
        stages: Array,
        reached: Array,
        is_accepted: Array,
    ) -> None:
        """Keep one step of these systems, to be read later."""
        self._waiting.append((system, reached, is_accepted, stages, *step))
        self._size += step.states.size
        if self._size >= _STATES_AT_ONCE:
            self.take(method)

    def take(self, method: Method) -> None:
        """Fill in the readings that fall within the steps noted so far."""
        if not self._waiting:
            return
        parts = zip(*self._waiting, strict=True)
        system, reached, is_accepted, stages, *rest = (np.concatenate(part, -1) for part in parts)
        self._waiting, self._size = [], 0
        first, last = self._keys.searchsorted(system + 1j * np.array([rest[0], reached]), "right")
        used = np.flatnonzero(is_accepted & (last > first))
        if not len(used):
            return
        step = Step(*(part.take(used, -1) for part in rest))
        polynomials = method.polynomials(self._rates, step, stages.take(used, -1))

        counts = (last - first)[used]
        owner = np.arange(len(used)).repeat(counts)
        places = np.arange(len(owner)) + (last[used] - counts.cumsum())[owner]
        shares = (self._times[places] - step.time[owner]) / step.length[owner]
        states = np.zeros((len(step.states), len(owner)))
        for term in (*polynomials[::-1], step.states):
            states *= shares
            states += term.take(owner, -1)
        # What decays to nothing must not end below zero by the solver's error, since its logarithm
        # or a count of it would then have no value.
        slack = (self._slack * step.floor).take(owner, -1)
        self.states[:, places] = np.where(states > -slack, np.abs(states), states)
