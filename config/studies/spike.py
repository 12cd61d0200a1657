"""Data for the spike, which depends on them only through two sums of squares."""

import numpy as np


def with_sums(x, drawn, terms, explained, left):
    """`drawn`, rescaled so that a polynomial of so many terms explains one sum and leaves one."""
    curve = np.polynomial.Chebyshev.fit(x, drawn, int(terms) - 1)(x)
    rest = drawn - curve
    return curve * np.sqrt(explained / np.sum(curve**2)) + rest * np.sqrt(left / np.sum(rest**2))
