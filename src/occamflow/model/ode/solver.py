"""Many initial value problems of one form, solved side by side.

Each system chooses its own steps, so none loses accuracy or fails because of another. All start
with the explicit method, and those that prove stiff go on with the implicit one.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Array
from occamflow.model.ode.implicit import Radau
from occamflow.model.ode.method import DEGREE, Method, Rates, Step
from occamflow.model.ode.readings import Readings
from occamflow.model.ode.stability import MANY_STATES, stable_length

_SAFETY = 0.85  # the share of the longest step that the last error would allow
_SHRINKAGE, _GROWTH = 0.1, 6.0  # the most from one step to the next
_RESOLUTION = 1e-13  # of the time. A step this short is taken whatever its error, as over a jump
_MOST_FORCED = 20  # such steps in a row. A solution that needs more has no continuation
_NEAR_A_POLE = 1e3  # of those. No sound step this short changes a state by one part in this many
_STIFFNESS_CHECKS = 6  # steps apart
_STEADY = 0.02  # a stable step that changes by less from check to check will stay as short
# Explicit steps still to go: the least, the number for each pair of states, and the most. An
# implicit step inverts matrices, so it grows dearer with the states than an explicit one does.
_WORTH_SWITCHING, _STEPS_PER_PAIR, _ALWAYS_WORTH_SWITCHING = 60, 1, 2000


class Systems(NamedTuple):
    """Problems that start at time 0. The last axis of each array runs over them."""

    rates: Rates
    initial: Array  # (states, systems)
    coefficients: Array  # (coefficients, systems)
    stops: Array | None = None  # times that no step may cross, (stops, systems)
    is_logarithm: Array | bool = False  # by state. Such a one has its error in absolute terms
    most_steps: int = limits.SOLVER_STEPS  # with each method, besides one for each stop


class Solution(NamedTuple):
    """The states at the readings that were asked for."""

    states: Array  # (states, readings), and NaN from where a solution could not be continued
    is_abandoned: Array  # by system: whether it had not blown up, but had taken too many steps
    steps: int  # that were tried, in all systems together
    implicit_steps: int  # among those
    longest: int  # the steps that were tried one after another, which the slowest systems set


@dataclass
class _Front:
    """The systems that are still under way."""

    index: Array
    time: Array
    end: Array
    stops: Array
    length: Array  # of the next step
    stable: Array  # the longest that the method can take, as last estimated
    states: Array
    coefficients: Array
    peak: Array  # the largest size that each state has had
    last_zero: Array  # the last time at which each state was exactly zero, or else 0
    forced: Array  # how many steps in a row were as short as can be
    memory: Array

    def select(self, chosen: Array) -> "_Front":
        """Return the systems for which `chosen` is true."""
        return _Front(*(getattr(self, part.name).compress(chosen, -1) for part in fields(self)))

    def next_step(self, tolerance: float) -> tuple[Step, Array]:
        """Return the step to try, and the time at which it ends, which is exact at a stop."""
        stop = self.end
        if len(self.stops):
            stop = np.minimum(stop, np.where(self.stops > self.time, self.stops, np.inf).min(0))
        reached = np.minimum(self.time + self.length, stop)
        # A state is followed in relative terms until it is far below its peak.
        floor = np.sqrt(tolerance) * self.peak
        return Step(self.time, reached - self.time, self.states, self.coefficients, floor), reached

    def meets_a_pole(self, states: Array, shortest: Array, is_logarithm: Array | bool) -> Array:
        """Return whether a state races on even in the shortest steps, which could jump a pole.

        That is no fault in a state that has only just left zero.
        """
        is_close = self.length < _NEAR_A_POLE * shortest
        if not is_close.any():
            return is_close
        sizes = np.where(np.reshape(is_logarithm, (-1, 1)), 1, self.peak)
        is_racing = np.abs(states - self.states) > sizes / _NEAR_A_POLE
        is_young = self.time - self.last_zero < _NEAR_A_POLE**2 * shortest
        return is_close & (is_racing & ~is_young).any(0)


@np.errstate(all="ignore")
def solve(systems: Systems, system: Array, times: Array, tolerance: float) -> Solution:
    """Return the states at some readings, each of one `system` at one of the `times`.

    The readings are sorted by system and then by time, every system has one, and no time is
    negative. The `tolerance` bounds the relative error of each step.
    """
    # Imported late, so that models without equations do not wait for scipy.integrate.
    from occamflow.model.ode.explicit import DormandPrince

    slack = np.where(np.reshape(systems.is_logarithm, (-1, 1)), 0, np.sqrt(tolerance))
    readings = Readings(systems.rates, systems.initial, system, times, slack)
    front = _start(systems, readings.ends, tolerance)
    is_abandoned = np.zeros(len(readings.ends), dtype=bool)
    explicit: list[int] = []
    implicit: list[int] = []
    for method, active in ((DormandPrince(), explicit), (Radau(), implicit)):
        if len(front.index):
            front, counts = _advance(method, systems, front, readings, tolerance, is_abandoned)
            active += counts
    both = explicit + implicit
    return Solution(readings.states, is_abandoned, sum(both), sum(implicit), len(both))


def _start(systems: Systems, ends: Array, tolerance: float) -> _Front:
    """Return the systems that have anything to solve, each with a first step to suit its rates."""
    rates, initial, coefficients, stops, is_logarithm, _ = systems
    is_logarithm = np.reshape(is_logarithm, (-1, 1))
    count, sizes = len(ends), np.maximum(np.abs(initial), is_logarithm)
    zeros = np.zeros(count)
    speeds = np.abs(rates(zeros, initial, coefficients))
    time_scale = np.where(sizes * speeds > 0, sizes / speeds, ends).min(0)
    length = np.minimum(time_scale, ends) * tolerance ** (1 / (DEGREE + 1))
    # A state that starts at zero has no size of its own yet.
    least = tolerance**2 * np.maximum(sizes, speeds * length).max(0)
    peak = np.where(sizes > 0, sizes, np.maximum(least, 1 / limits.MAGNITUDE))
    peak = np.where(is_logarithm, tolerance**-0.5, peak)  # which puts the floor at 1
    stops = np.empty((0, count)) if stops is None else stops
    front = _Front(
        index=np.arange(count),
        time=zeros,
        end=ends,
        stops=stops,
        length=length,
        stable=np.full(count, np.inf),
        states=initial,
        coefficients=coefficients,
        peak=peak,
        last_zero=np.zeros(initial.shape),
        forced=zeros,
        memory=zeros,
    )
    return front.select((ends > 0) & np.isfinite(sizes + speeds).all(0))


def _advance(
    method: Method,
    systems: Systems,
    front: _Front,
    readings: Readings,
    tolerance: float,
    is_abandoned: Array,
) -> tuple[_Front, list[int]]:
    """Take each system to its end, or until it proves too stiff for the method.

    Returns the stiff systems and how many systems took part in each step. Those that run out of
    steps are marked in `is_abandoned`.
    """
    rates = systems.rates
    front.memory = method.first_memory(rates, front.next_step(tolerance)[0])
    stiff, counts = [front.select(np.zeros(len(front.index), dtype=bool))], []
    is_watched = method.is_explicit and len(front.states) >= MANY_STATES
    pairs = len(front.states) ** 2
    worth_switching = np.clip(_STEPS_PER_PAIR * pairs, _WORTH_SWITCHING, _ALWAYS_WORTH_SWITCHING)
    for number in range(1, systems.most_steps + len(front.stops)):
        step, reached = front.next_step(tolerance)
        # No step need be more exact than its own length is, next to the rounding of the time.
        shortest = _RESOLUTION * (front.time + tolerance**2 * front.end)
        attempt = method.attempt(rates, step, front.memory, tolerance + shortest / step.length)
        counts.append(len(reached))

        is_forced = front.length <= shortest
        is_accepted = attempt.error <= np.where(is_forced, limits.MAGNITUDE, 1)
        is_lost = is_accepted & front.meets_a_pole(attempt.states, shortest, systems.is_logarithm)
        is_accepted &= ~is_lost
        readings.note(method, front.index, step, attempt.stages, reached, is_accepted)

        factor = _SAFETY * attempt.error ** (-1 / (DEGREE + 1))
        length = step.length * np.minimum(np.fmax(factor, _SHRINKAGE), _GROWTH)
        if len(front.stops):  # a step that a stop cut short says little about the next
            length = np.where(factor > 1, np.maximum(length, front.length), length)
        is_check = number % _STIFFNESS_CHECKS == 0
        is_held: Array | bool = False
        if is_watched:
            if is_check:
                before, front.stable = front.stable, stable_length(rates, step)
                # While states rise from zero, the estimate is too short, but it keeps growing.
                is_held = (length >= front.stable) & (np.abs(front.stable / before - 1) < _STEADY)
            # By degrees, since a jump in a rate looks like a very fast mode.
            length = np.minimum(length, np.maximum(front.stable, step.length / 2))
        front.last_zero = np.where(front.states == 0, front.time, front.last_zero)
        front.time = np.where(is_accepted, reached, front.time)
        front.length = np.maximum(length, 0.5 * shortest)
        front.states = np.where(is_accepted, attempt.states, front.states)
        front.memory = np.where(is_accepted, method.memory(step, attempt), front.memory)
        front.peak = np.maximum(front.peak, np.abs(front.states))
        front.forced = (front.forced + 1) * is_forced

        goes_on = (front.time < front.end) & (front.forced < _MOST_FORCED) & ~is_lost
        if is_check:
            goes_on &= front.peak.max(0) < limits.MAGNITUDE
            is_far = front.end - front.time > worth_switching * front.length
            if (is_far := is_far & goes_on & is_accepted).any():
                is_stiff = is_far & (is_held | method.is_outmatched(step, attempt, tolerance))
                stiff.append(front.select(is_stiff))
                goes_on &= ~is_stiff
        if not goes_on.all():
            front = front.select(goes_on)
            if not len(front.index):
                break
    is_abandoned[front.index] = True
    readings.take(method)
    parts = {
        part.name: [getattr(switched, part.name) for switched in stiff] for part in fields(front)
    }
    joined = {name: np.concatenate(pieces, -1) for name, pieces in parts.items()}
    return replace(front, **joined), counts
