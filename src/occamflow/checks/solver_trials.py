"""Tries a model's differential equations under wider priors, within a budget of steps.

A wider prior can make the solutions stiff or fast, and so cost hundreds of times as much. A trial
shows that before a refit meets it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow import limits
from occamflow.arrays import Values, take
from occamflow.model import checks
from occamflow.model.model import Model
from occamflow.model.ode.binding import DRAWS, outcome_on, with_system
from occamflow.model.ode.system import System

_MOST_GROWTH = 8  # of a solution's steps, over the most that any took under the written priors
_FEWEST_STEPS = 20  # that the written priors are taken to need
_STEPS_IN_ALL = 3000  # of the slowest solution in each trial. After that, no growth is allowed


class Trial(NamedTuple):
    """What became of the equations on draws from some priors."""

    model: Model  # with the solver that was tried
    solved: Values  # the draws that had a solution within the steps allowed
    is_valid: bool  # whether solutions were lost hardly more often than under the written priors
    for_refit: System | None  # with its cost and a limit on its steps; None if it costs too much


class SolverTrials:
    """The trials of one model's `system`, which are counted against one budget."""

    def __init__(self, system: System) -> None:
        self._written = system
        self._spent = 0

    def tried(self, model: Model) -> Trial:
        """Solve the equations on draws from the prior of `model`, which has been rescaled."""
        written = self._written
        usual = max(written.longest, _FEWEST_STEPS)
        growth = _MOST_GROWTH if self._spent < _STEPS_IN_ALL else 1
        limited = replace(written, most_steps=min(growth * usual, limits.SOLVER_STEPS))
        model = with_system(model, replace(limited, tolerance=System.tolerance))
        sample = checks.probes(model.prior, DRAWS)
        outcome = outcome_on(model, sample)
        self._spent += outcome.longest

        # A solution that ran out of steps may well exist, so it counts against the refit alone.
        lost_share = (outcome.is_lost & ~outcome.is_abandoned).mean()
        for_refit = None
        if outcome.is_abandoned.mean() <= checks.UNDEFINED_SHARE:
            # A batch takes as long as its slowest solution. The factor is a power of two, so that
            # the processor's rounding is unlikely to change the work that is counted.
            factor = 2 ** round(np.log2(max(outcome.longest / usual, 1)))
            for_refit = replace(limited, operations=factor * written.operations)
        return Trial(
            model,
            take(sample, np.flatnonzero(~outcome.is_lost)),
            bool(lost_share <= written.lost_share + checks.UNDEFINED_SHARE),
            for_refit,
        )
