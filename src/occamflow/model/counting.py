"""The work in a user's function. It is counted, as timing it would vary with the machine."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.model.vocabulary import RELATIVE_COSTS, Function

# Outside a formula, NumPy's slower routines are called as they are.
_COSTS = RELATIVE_COSTS | {"sin": 40, "cos": 40, "remainder": 20, "arctan2": 15}


@dataclass(frozen=True)
class Counted:
    """A user's function, with the work that one call was seen to take."""

    function: Function
    operations: int  # for each point and row, as in `Data.operations`

    def __call__(self, *arguments: Array) -> Array:
        return self.function(*arguments)


def operations_in(function: Function, arguments: Sequence[Array]) -> int:
    """Count the operations of NumPy's ufuncs in one call, on the arguments and their results."""
    total = 0

    class Counting(np.ndarray[Any, Any]):
        def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
            nonlocal total
            if "out" in options:
                options["out"] = tuple(map(np.asarray, options["out"]))
            result = getattr(ufunc, method)(*map(np.asarray, inputs), **options)
            total += max(map(np.size, (result, *inputs))) * _COSTS.get(ufunc.__name__, 1)
            return result.view(Counting) if isinstance(result, np.ndarray) else result

    # Code that cannot take such arrays is counted as far as it got.
    with suppress(Exception):
        function(*(np.array(argument).view(Counting) for argument in arguments))
    return total
