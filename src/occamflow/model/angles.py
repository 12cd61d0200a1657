"""Parameters whose uniform prior spans whole periods of the model, so that it has no edge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array, Values, slices, take
from occamflow.errors import StudyError
from occamflow.model.expression import Expression, calls_in, names_in
from occamflow.model.families import UNIFORM
from occamflow.model.prior import Prior
from occamflow.model.program import Data, Program

PERIODIC_FUNCTIONS = ("sin", "cos", "tan", "mod", "%", "floor", "round", "true_anomaly")

_DRAWS = 8
_CELLS = 2**16  # (draw, row) at a time
_PART_TURN = 0.37  # a shift that should change the formulas, unlike a whole turn
_EXACT = 1e-7  # of the change that a part of a turn makes
_ROUNDED = 1e-3  # how far a typed multiple of pi may be from the true one, as 6.28 is


class Angle(NamedTuple):
    """A parameter whose two ends meet, so that its posterior may wrap round."""

    is_exact: bool  # false if the prior's width is only a rounded multiple of pi


def angles_of(formulas: Sequence[Expression], prior: Prior, data: Data) -> dict[str, Angle]:
    """Return the parameters that can be moved by their prior's width with no change to the
    formulas.

    They are found by trial, so that it does not matter how the formulas are written.
    """
    periodic = (*PERIODIC_FUNCTIONS, *data.functions)
    inside = names_in(*(node for node in calls_in(*formulas) if node.function in periodic))
    names = [name for name in inside if prior.distributions[name].family is UNIFORM]
    names = [name for name in names if name not in (*prior.parents, *prior.groupings)]
    if not (names and data.rows):
        return {}
    program, sample = Program(formulas, data), prior.fixed_spread(_DRAWS)
    angles = {}
    for name in names:
        low, high = prior[name].support(sample)
        width = np.asarray(high - low)
        rounded = np.pi * np.round(width / np.pi)
        if _is_period(program, data, sample, name, width):
            angles[name] = Angle(is_exact=True)
        elif np.allclose(rounded, width, _ROUNDED, 0) and _is_period(
            program, data, sample, name, rounded
        ):
            angles[name] = Angle(is_exact=False)
    return angles


def unwrapped(draws: Array, period: float) -> Array:
    """Return draws of an angle, moved by whole periods to lie round their circular mean.

    That mean stays within the range of the draws as they were given.
    """
    turns = draws / period
    centre = np.angle(np.exp(2j * np.pi * turns).mean()) / (2 * np.pi)
    centre += np.round(np.median(turns) - centre)
    return period * (turns - np.round(turns - centre))


def _is_period(program: Program, data: Data, sample: Values, name: str, width: Array) -> bool:
    """Return whether moving a parameter by `width` changes nothing, while a part of that does."""
    whole = part = 0.0
    for batch in slices(_DRAWS, _CELLS // data.rows):
        values = take(sample, batch)
        shift = width[batch] if width.ndim else width
        turned = {key: np.tile(value, (4, 1)) for key, value in values.items()}
        turns = (0, 1, _PART_TURN, 1 + _PART_TURN)
        turned[name] = np.concatenate([values[name] + turn * shift for turn in turns])
        try:
            results = program(turned)
        except StudyError:  # a user's function need not work beyond the prior
            return False
        for result in results:
            if result.ndim > 1:
                at = np.array(np.split(result, 4, axis=-2))
                whole = np.maximum(whole, np.abs(at[::2] - at[1::2]).max())
                part = np.maximum(part, np.abs(at[0] - at[2]).max())
    return bool(whole < _EXACT * part)
