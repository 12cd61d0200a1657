"""The longest explicit step that is stable, for systems with many states.

In a small system, a step that is too long excites one mode, which the error estimate soon sees.
Along a chain of many states a disturbance can grow a hundredfold and leave at the far end unseen.
That also makes the solution rough in its parameters, which defeats an optimiser.
"""

import numpy as np

from occamflow.arrays import Array
from occamflow.model.ode.method import Rates, Step

MANY_STATES = 8

_STABLE = 4.0  # time scales of the fastest mode in one step. The explicit method fails from 6
_ITERATIONS = 4
_NUDGE = 1e-7  # of a state's size
_IRREGULAR = 2.4  # radians from state to state in the first direction, which then holds every mode


def stable_length(rates: Rates, step: Step) -> Array:
    """Return each system's longest stable step, or infinity where that cannot be told.

    The Jacobian's largest rate comes from a few power iterations, by finite differences.
    """
    nudges = _NUDGE * np.maximum(np.abs(step.states), step.floor)
    here = rates(step.time, step.states, step.coefficients)
    direction = np.cos(_IRREGULAR * np.arange(len(nudges)))[:, None]
    growths = []
    for _ in range(_ITERATIONS):
        moved = rates(step.time, step.states + nudges * direction, step.coefficients)
        change = (moved - here) / nudges
        growths.append(np.abs(change).max(0))
        direction = change / growths[-1]
    # Two are averaged, since an oscillation passes a disturbance to and fro between its states.
    fastest = np.sqrt(growths[-1] * growths[-2])
    return np.where(np.isfinite(fastest), _STABLE / fastest, np.inf)
