"""Columns that hold labels, such as a treatment or a subject's code."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.model.parser import canonical_name
from occamflow.study.tables import cells

_EXACT_WHOLE = 2.0**53  # past this, two codes can be the same floating-point number
_WORD = 4  # letters. Shorter labels, such as the genotypes AA and Aa, may well differ only in case


class Labels(NamedTuple):
    """A column of labels, coded as numbers."""

    values: Array  # NaN at a gap. The labels themselves if all are numbers, or else their places
    levels: Array | None = None  # the texts, in order


def labels_of(column: Array, missing: set[str], decimal: str) -> Labels:
    """Code a column as labels. `missing` holds the study's own codes for gaps, tidied."""
    places, distinct = pd.factorize(column)
    texts = [_text(cell, decimal) for cell in distinct]
    # A treatment may well be 'none', and a result '-' if another is '+'.
    gaps = missing | cells.GAPS - {"none", "-" if "+" in texts else "none"}
    known = sorted({text for text in texts if cells.tidy(text) not in gaps})
    numbers = {text: cells.to_number(cells.tidy(text), decimal) for text in known}
    levels = None
    if all(number is not None and abs(number) < _EXACT_WHOLE for number in numbers.values()):
        _refuse_twins(numbers, "the same number")
    else:
        words = {
            text: canonical_name(text).casefold().rstrip(".")
            for text in known
            if len(text) >= _WORD
        }
        _refuse_twins(words, "one word")
        numbers, levels = {text: place for place, text in enumerate(known)}, np.array(known, str)
    # A gap has the place -1, which is the last.
    return Labels(
        np.array([*(numbers.get(text, np.nan) for text in texts), np.nan], float)[places], levels
    )


def _text(cell: object, decimal: str) -> str:
    """Return a cell as a label: whole numbers without decimals, and text with single spaces."""
    if isinstance(cell, float | np.floating):
        return f"{cell:.0f}" if float(cell).is_integer() else str(cell).replace(".", decimal)
    return " ".join((cell.decode() if isinstance(cell, bytes) else str(cell)).split())


def _refuse_twins(meanings: Mapping[str, object], kind: str) -> None:
    """Refuse two spellings that have one meaning, such as 'Control' and 'control'."""
    spellings = defaultdict(list)
    for text, meaning in meanings.items():
        spellings[meaning].append(text)
    for first, second, *_ in (texts for texts in spellings.values() if texts[1:]):
        raise StudyError(
            f"the labels '{first}' and '{second}' are {kind}. Write them alike if they are one "
            "label, or make them differ more if they are two."
        )
