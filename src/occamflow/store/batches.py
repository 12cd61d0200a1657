"""A batch holds the results of some of a sweep's points, in memory or in an .npz file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.store.files import replacing

MODEL_TEXTS = ("method", "warnings")
FAILURE = "failure"
_SINGLE_PRECISION = ("parameter_count", "is_reliable", "effective_sample_size", "pareto_k")
TEXTS = (*MODEL_TEXTS, FAILURE)

# Arrays by name. The numbers and MODEL_TEXTS are (points, models), and FAILURE (points,).
# A text is stored as a code: its index among the distinct texts in "phrases". Each row of "draws"
# holds what is kept of one parameter's posterior, and the same row of "drawn" holds its point, its
# model and the code of the parameter's name.
Batch = Mapping[str, Array]


class BatchBuilder:
    """Collects results point by point into a batch.

    A point that is never filled in has NaN for its numbers, and empty texts.
    """

    def __init__(self, points: int, models: int, numbers: Iterable[str]) -> None:
        shape: tuple[int, ...] = (points, models)
        self.numbers = {name: np.full(shape, np.nan, type_of(name)) for name in numbers}
        self.texts = {name: np.zeros(shape, np.int32) for name in MODEL_TEXTS}
        self.texts[FAILURE] = np.zeros(points, np.int32)
        self._codes = {"": 0}
        self._drawn: list[tuple[int, int, int]] = []
        self._draws: list[Array] = []

    def code(self, phrase: str) -> int:
        """Return the code that stands for a text, and add the text if it is new."""
        return self._codes.setdefault(phrase, len(self._codes))

    def keep(self, point: int, model: int, posterior: Mapping[str, Array]) -> None:
        """Keep the posterior draws or summaries of one model at one point, by parameter name."""
        self._drawn += [(point, model, self.code(name)) for name in posterior]
        self._draws += posterior.values()

    def place(self, batch: Batch, places: Array) -> None:
        """Copy in another batch, whose point i goes to `places[i]`.

        Places outside this batch are skipped.
        """
        is_inside = (places >= 0) & (places < len(self.texts[FAILURE]))
        source, target = _as_slice(np.flatnonzero(is_inside)), _as_slice(places[is_inside])
        for name in self.numbers.keys() & batch.keys():
            self.numbers[name][target] = batch[name][source]
        phrases = phrases_of(batch)
        codes = np.array([self.code(phrase) for phrase in phrases], np.int32)
        for name in TEXTS:
            self.texts[name][target] = codes[batch[name][source]]
        for (point, model, name), draws in zip(batch["drawn"], batch["draws"], strict=True):
            if is_inside[point]:
                self.keep(places[point], model, {phrases[name]: draws})

    def batch(self) -> dict[str, Array]:
        """Return the finished batch, with its text codes in the smallest integer type that fits."""
        code_type = np.min_scalar_type(len(self._codes))
        # As one text, because an array of texts gives each the room of the longest.
        phrases = "\0".join(phrase.replace("\0", "") for phrase in self._codes)
        return {
            **self.numbers,
            **{name: codes.astype(code_type) for name, codes in self.texts.items()},
            "phrases": np.frombuffer(phrases.encode(errors="replace"), np.uint8),
            "drawn": np.array(self._drawn, dtype=int).reshape(-1, 3),
            "draws": np.array(self._draws),
        }


def type_of(number: str) -> np.dtype[Any]:
    """Return the type in which a numeric variable is stored. Diagnostics need few digits."""
    return np.dtype(np.float32 if number in _SINGLE_PRECISION else np.float64)


def phrases_of(batch: Batch) -> Sequence[str]:
    """Return the distinct texts of a batch, in the order of their codes."""
    return batch["phrases"].tobytes().decode().split("\0")


def write_arrays(arrays: Mapping[str, Array], path: Path) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path, names: Iterable[str] | None = None) -> dict[str, Array]:
    """Read the named arrays from an .npz file, or by default all of them."""
    with np.load(path) as file:
        return {name: file[name] for name in (file if names is None else names)}


def _as_slice(index: Array) -> Array | slice:
    """Return consecutive indices as a slice, which copies several times faster than an array."""
    is_run = len(index) and (np.diff(index) == 1).all()
    return slice(index[0], index[-1] + 1) if is_run else index
