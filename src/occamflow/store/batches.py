"""The results of some points of a sweep, in memory and in a file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.store.files import replacing

MODEL_TEXTS = ("method", "warnings")
FAILURE = "failure"
_SHORT_NUMBERS = ("parameter_count", "is_reliable", "effective_sample_size", "pareto_k")
TEXTS = (*MODEL_TEXTS, FAILURE)

# Arrays by name. Along (point, model): the numbers, and MODEL_TEXTS. Along point: FAILURE.
# Texts are indices into "phrases". Each row of "draws" is what is kept of one posterior, and that
# row of "drawn" gives its point, its model and the phrase that names it.
Batch = Mapping[str, Array]


class BatchBuilder:
    """A batch as it is filled in. The points left out have NaN and empty text."""

    def __init__(self, points: int, models: int, numbers: Iterable[str]) -> None:
        shape: tuple[int, ...] = (points, models)
        self.numbers = {name: np.full(shape, np.nan, type_of(name)) for name in numbers}
        self.texts = {name: np.zeros(shape, np.int32) for name in MODEL_TEXTS}
        self.texts[FAILURE] = np.zeros(points, np.int32)
        self._codes = {"": 0}
        self._drawn: list[tuple[int, int, int]] = []
        self._draws: list[Array] = []

    def code(self, phrase: str) -> int:
        return self._codes.setdefault(phrase, len(self._codes))

    def keep(self, point: int, model: int, posterior: Mapping[str, Array]) -> None:
        self._drawn += [(point, model, self.code(name)) for name in posterior]
        self._draws += posterior.values()

    def place(self, batch: Batch, places: Array) -> None:
        """Copy in another batch's points, each to its place unless that lies outside."""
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
        small = np.min_scalar_type(len(self._codes))
        # As one text, because an array of texts gives each the room of the longest.
        phrases = "\0".join(phrase.replace("\0", "") for phrase in self._codes)
        return {
            **self.numbers,
            **{name: codes.astype(small) for name, codes in self.texts.items()},
            "phrases": np.frombuffer(phrases.encode(errors="replace"), np.uint8),
            "drawn": np.array(self._drawn, dtype=int).reshape(-1, 3),
            "draws": np.array(self._draws),
        }


def type_of(number: str) -> np.dtype[Any]:
    return np.dtype(np.float32 if number in _SHORT_NUMBERS else np.float64)


def phrases_of(batch: Batch) -> Sequence[str]:
    return batch["phrases"].tobytes().decode().split("\0")


def write_arrays(arrays: Mapping[str, Array], path: Path) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path, names: Iterable[str] | None = None) -> dict[str, Array]:
    with np.load(path) as file:
        return {name: file[name] for name in (file if names is None else names)}


def _as_slice(index: Array) -> Array | slice:
    """Copying by a slice is several times quicker."""
    is_run = len(index) and (np.diff(index) == 1).all()
    return slice(index[0], index[-1] + 1) if is_run else index
