"""The claims as CSV, and reading it back."""

import csv
import io
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from papers.catalogue import TOPICS

_NUMBERS = ("printed", "computed", "tolerance")


def topic_rows(name: str, results: Sequence[Any]) -> list[dict[str, Any]]:
    """Check one topic's claims against its sources' results, and return a row for each."""
    topic = TOPICS[name]
    return [
        {"paper": topic.paper, "topic": topic.title, "agrees": claim.agrees}
        | claim._asdict()
        | {column: float(getattr(claim, column)) for column in _NUMBERS}
        for claim in import_module(f"papers.claims.{name}").claims(*results)
    ]


def claims_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    text.write("\N{BYTE ORDER MARK}")  # or Excel garbles the Greek
    columns = ["paper", "topic", "statement", "quantity", *_NUMBERS, "agrees", "note"]
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read_claims(path: Path) -> list[dict[str, Any]]:
    """Read claims.csv back, with its numbers and truth values converted."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            row
            | {name: float(row[name]) for name in _NUMBERS}
            | {"agrees": row["agrees"] == "True"}
            for row in csv.DictReader(file)
        ]
