"""Basis terms: sums of functions whose coefficients share Gull's maximum-entropy prior."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from occamflow.arrays import Array, Values
from occamflow.model.expression import Expression, Name, names_in, show


@dataclass(frozen=True)
class BasisTerm(ABC):
    """A series or other term with `size` functions, none of which is the constant.

    The same term with a smaller size has the first of those functions.
    """

    formulas: tuple[Expression, ...]
    size: int
    # Of a term of `subsets`: the parameter that says whether it is in, or 1 once that is settled.
    switch: Expression | None = field(default=None, kw_only=True)

    # A function is dependent if less than this share of it is new.
    resolution: ClassVar[float] = 1e-12
    # The size against which that share is measured, where rounding could fake a small function.
    amplitude: ClassVar[float] = 0.0

    @cached_property
    def stem(self) -> Self:
        """The term with size 0, which is equal for terms that differ only in size."""
        return replace(self, size=0)

    def anchors(self, arguments: Sequence[Array]) -> Array | None:
        """Return the numbers that fix the functions, given the formulas' values on the fitted rows.

        A prediction at other rows uses the same anchors, and so the same functions.
        """
        return None

    @abstractmethod
    def fill(self, out: Array, arguments: Sequence[Array], anchors: Array | None) -> None:
        """Write the functions into `out`, of shape (size, points, rows)."""

    @abstractmethod
    def labels(self) -> list[str]:
        """Return a label for each function."""


@dataclass(frozen=True)
class Polynomial(BasisTerm):
    """Newton's polynomials on Leja points of the data.

    They stay well conditioned however x is shifted or clustered, and are exactly zero once the
    distinct values of x run out.
    """

    def anchors(self, arguments: Sequence[Array]) -> Array:
        """Return each polynomial's new root, and the gain that scales it to a peak of 1.

        The shape is (2, size, points, 1). Each root is the x where the last polynomial peaks.
        """
        x = np.atleast_2d(arguments[0])
        if len(x) == 1:
            return self._anchors_of_one(x[0])
        points = np.arange(len(x))
        nodes, gains = anchors = np.empty((2, self.size, len(x), 1))
        product, factor = np.ones_like(x), np.empty_like(x)
        farthest = x.argmin(-1)
        for node, gain in zip(nodes, gains, strict=True):
            node[:, 0] = x[points, farthest]
            product *= np.subtract(x, node, out=factor)
            farthest = np.abs(product, out=factor).argmax(-1)
            largest = factor[points, farthest]
            gain[:, 0] = 1 / (largest + (largest == 0))
            product *= gain
        return anchors

    def _anchors_of_one(self, x: Array) -> Array:
        """Take the same steps for a single x, in a third of the calls to NumPy."""
        nodes, gains = [], []
        product, factor = np.ones_like(x), np.empty_like(x)
        farthest = x.argmin()
        for _ in range(self.size):
            nodes.append(x[farthest])
            product *= np.subtract(x, nodes[-1], out=factor)
            farthest = np.abs(product, out=factor).argmax()
            gains.append(1 / (factor[farthest] or 1.0))
            product *= gains[-1]
        return np.array([nodes, gains], dtype=float).reshape(2, self.size, 1, 1)

    def fill(self, out: Array, arguments: Sequence[Array], anchors: Array | None) -> None:
        assert anchors is not None
        np.subtract(arguments[0], anchors[0], out=out)
        out *= anchors[1]
        for lower, higher in pairwise(out):
            higher *= lower

    def labels(self) -> list[str]:
        return [f"T{degree}({show(self.formulas[0])})" for degree in range(1, self.size + 1)]


@dataclass(frozen=True)
class Fourier(BasisTerm):
    """The cosine and the sine of each harmonic in turn."""

    resolution = 1e-9
    amplitude = 1.0

    def fill(self, out: Array, arguments: Sequence[Array], anchors: Array | None) -> None:
        x, period = arguments
        first = np.exp(2j * np.pi * (np.fmod(x, period) / period))
        harmonic = first
        for index in range(0, self.size, 2):
            out[index], out[index + 1] = harmonic.real, harmonic.imag
            harmonic = harmonic * first

    def labels(self) -> list[str]:
        x, period = (show(formula, inside=6) for formula in self.formulas)
        return [
            f"{wave}({2 * harmonic} * pi * {x} / {period})"
            for harmonic in range(1, self.size // 2 + 1)
            for wave in ("cos", "sin")
        ]


@dataclass(frozen=True)
class Custom(BasisTerm):
    """One argument of `basis()`. If it gives several functions, `components` says which count."""

    components: tuple[int, ...] | None = None

    def fill(self, out: Array, arguments: Sequence[Array], anchors: Array | None) -> None:
        out[:] = arguments[0] if self.components is None else arguments[0][list(self.components)]

    def labels(self) -> list[str]:
        text = show(self.formulas[0])
        if self.components is None:
            return [text] * self.size
        return [f"{text}[{component + 1}]" for component in self.components]


@dataclass(frozen=True)
class Contrasts(BasisTerm):
    """A column of text: for each of its labels but the first, whether a row has that label."""

    codes: tuple[float, ...]
    texts: tuple[str, ...]

    def fill(self, out: Array, arguments: Sequence[Array], anchors: Array | None) -> None:
        out[:] = arguments[0] == np.reshape(self.codes, (-1, 1, 1))

    def labels(self) -> list[str]:
        return [f"{show(self.formulas[0])}[{text}]" for text in self.texts]


@dataclass(frozen=True)
class Block:
    """All the basis terms of one statement, whose coefficients share one prior.

    The constant, if there is one, is the first function, and terms with a switch come last.
    """

    terms: tuple[BasisTerm, ...]
    has_constant: bool
    range: Expression | None = None  # Gull's R; None asks for the default prior

    @cached_property
    def size(self) -> int:
        """The number of basis functions, with any constant."""
        return self.has_constant + sum(term.size for term in self.terms)

    @cached_property
    def formulas(self) -> tuple[Expression, ...]:
        """The formulas of all the terms, in order."""
        return tuple(formula for term in self.terms for formula in term.formulas)

    @property
    def has_level(self) -> bool:
        """Whether the constant stands outside the maximum-entropy prior."""
        return self.has_constant and self.range is None

    @cached_property
    def always(self) -> "Block":
        """The block without the optional terms of `subsets`."""
        return replace(self, terms=tuple(term for term in self.terms if term.switch is None))

    @cached_property
    def has_subsets(self) -> bool:
        """Whether any term is optional."""
        return any(term.switch for term in self.terms)

    @cached_property
    def switches(self) -> tuple[str, ...]:
        """The parameters that say whether the optional terms are in."""
        return names_in(*(term.switch for term in self.terms if term.switch))

    def switched_on(self, values: Values) -> Array:
        """Return whether each function is in the model at each point: (points, functions)."""
        is_on = np.ones((len(values[self.switches[0]]) if self.switches else 1, self.size), bool)
        for term, place, _ in self.spans():
            if isinstance(term.switch, Name):
                is_on[:, place] = values[term.switch.name]
        return is_on

    def labels(self) -> list[str]:
        """Return a distinct label for each function."""
        constant = ["1"] if self.has_constant else []
        return distinct([*constant, *(label for term in self.terms for label in term.labels())])

    def spans(self) -> Iterator[tuple[BasisTerm, slice, slice]]:
        """Yield each term, with its slice of the functions and its slice of the formulas."""
        function, formula = int(self.has_constant), 0
        for term in self.terms:
            count = len(term.formulas)
            yield term, slice(function, function + term.size), slice(formula, formula + count)
            function, formula = function + term.size, formula + count

    def anchors(self, arguments: Sequence[Array]) -> list[Array | None]:
        """Return the anchors of each term, given the values of `formulas` on the fitted rows."""
        return [term.anchors(arguments[formulas]) for term, _, formulas in self.spans()]

    def fill(self, out: Array, arguments: Sequence[Array], anchors: Sequence[Array | None]) -> None:
        """Write the functions into `out`, given the values of `formulas`."""
        out[: self.has_constant] = 1
        for (term, place, formulas), anchor in zip(self.spans(), anchors, strict=True):
            term.fill(out[place], arguments[formulas], anchor)


def distinct(labels: Iterable[str]) -> list[str]:
    """Return the labels, with a number after each that has occurred before."""
    seen = Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} ({seen[label]})" if seen[label] > 1 else label)
    return numbered
