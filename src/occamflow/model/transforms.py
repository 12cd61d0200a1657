"""The functions of a column that may stand on the left of ~, with their inverses and Jacobians."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from occamflow.arrays import Array


class Transform(NamedTuple):
    """A rising function, from the column's own units to the scale on which it is modelled."""

    name: str
    domain: str  # a formula in x
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    log_slope: Callable[[Array], Array]  # of `forward`
    lowest: float = -np.inf  # below this, no value of the column answers to a modelled one


TRANSFORMS = {
    transform.name: transform
    for transform in (
        Transform("log", "x > 0", np.log, np.exp, lambda x: -np.log(x)),
        Transform("log10", "x > 0", np.log10, lambda y: 10.0**y, lambda x: -np.log(x * np.log(10))),
        Transform("log1p", "x > -1", np.log1p, np.expm1, lambda x: -np.log1p(x)),
        Transform(
            "sqrt",
            "x > 0",
            np.sqrt,
            lambda y: np.maximum(y, 0) ** 2,
            lambda x: -np.log(4 * x) / 2,
            0,
        ),
        Transform(
            "logit", "0 < x < 1", special.logit, special.expit, lambda x: -np.log(x * (1 - x))
        ),
    )
}
