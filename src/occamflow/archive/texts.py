"""Finding where a page that another release worded contradicts the numbers behind it.

Wording changes between releases, so only like is compared with like: a sentence, or a row under
the same heading, that has the same words as ours but for its numbers and its models' names.
"""

import html
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

_TAG = re.compile(r"<[^<>]*>")
_TOKEN = re.compile(r"(?P<number>(?:(?<![\w-])-)?\d+(?:\.\d+)?(?:e[-+]?\d{1,3}\b)?)|[^\W\d_]+")
_SENTENCE_END = re.compile(r"(?<=\.) (?=\D)")
_SENTENCE_WORDS = 5  # with fewer, it is known by the heading above it


class PageStatement(NamedTuple):
    """A sentence or a table's row that states some facts."""

    line: int
    text: str
    facts: list[Decimal | str]  # its numbers, and the words of models' names


def contradiction(
    archived: Sequence[str], ours: Sequence[str], models: Collection[str]
) -> tuple[PageStatement, PageStatement] | None:
    """Return the first archived statement that ours contradicts, and ours; or else None.

    `archived` and `ours` are the lines of the two pages.
    """
    names = {token[0] for name in models for token in _TOKEN.finditer(name)}
    theirs, recomputed = _statements(archived, names), _statements(ours, names)
    pairs = (
        pair
        for form, statements in theirs.items()
        if len(statements) == len(recomputed.get(form, ()))
        for pair in zip(statements, recomputed[form], strict=True)
    )
    wrong = (pair for pair in pairs if not _agree(pair[0].facts, pair[1].facts))
    return min(wrong, default=None, key=lambda pair: pair[0].line)


def _statements(
    lines: Sequence[str], names: Collection[str]
) -> dict[Hashable, list[PageStatement]]:
    """Group a page's statements by their form, which is their words without their facts."""
    by_form: dict[Hashable, list[PageStatement]] = defaultdict(list)
    heading: tuple[str, ...] = ()
    for number, text in _sentences(lines):
        facts: list[Decimal | str] = []
        words: list[str] = []
        for token in _TOKEN.finditer(text):
            if token["number"]:
                facts.append(Decimal(token[0]))
            elif token[0] in names:
                facts.append(token[0])
            else:
                words.append(token[0])
        if not facts:
            heading = tuple(words) or heading
        elif len(words) >= _SENTENCE_WORDS:
            by_form[tuple(words)].append(PageStatement(number, text, facts))
        else:
            count = sum(isinstance(fact, Decimal) for fact in facts)
            by_form[heading, tuple(words), count].append(PageStatement(number, text, facts))
    return by_form


def _sentences(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield each sentence with its line's number, without any HTML."""
    for number, line in enumerate(lines, start=1):
        text = html.unescape(_TAG.sub(" ", line)).replace("\N{MINUS SIGN}", "-")
        for sentence in _SENTENCE_END.split(" ".join(text.split())):
            yield number, sentence


def _agree(archived: Sequence[Decimal | str], ours: Sequence[Decimal | str]) -> bool:
    """Return whether the facts are the same, allowing for numbers shown to fewer digits."""

    def is_same(first: Decimal | str, second: Decimal | str) -> bool:
        if isinstance(first, str) or isinstance(second, str):
            return first == second
        last_digit = max(int(number.as_tuple().exponent) for number in (first, second))
        return abs(first - second) <= Decimal("0.5").scaleb(last_digit)  # as fewer digits round

    return len(archived) == len(ours) and all(map(is_same, archived, ours))
