"""Words the short form of the summary, for a terminal."""

from occamflow.errors import printable
from occamflow.report import subsets, sweeps
from occamflow.report.advice import warnings
from occamflow.report.data import data_read
from occamflow.report.entropic import entropic_verdict, has_reference
from occamflow.report.models import ranking
from occamflow.report.section import Table
from occamflow.report.verdict import robustness, shown_verdict
from occamflow.store.layout import Results

_MOST_ROWS, _MOST_WARNINGS = 20, 8
_VARIABLES = [
    "model",
    "probability",
    "log_bayes_factor",
    "log_evidence",
    "log_evidence_error",
    "entropic_probability",
    "method",
]


def for_terminal(results: Results) -> str:
    """Return the verdict, the table of models, the checks and the warnings as plain text."""
    all_warnings = warnings(results)
    notes = [f"Warning for {names}: {warning}" for names, warning in all_warnings[:_MOST_WARNINGS]]
    if len(all_warnings) > _MOST_WARNINGS:
        notes.append(f"There are {len(all_warnings) - _MOST_WARNINGS:,} more warnings.")
    tally, of_groups = sweeps.of_groups(results)
    verdict = shown_verdict(results)
    paragraphs = [
        [*tally, *(sentence for section in of_groups for sentence in section.sentences)],
        [verdict],
        _aligned(ranking(results, _VARIABLES, _MOST_ROWS)),
        list(filter(None, [robustness(results)])),
        [sentence for sentence in subsets.sentences(results) if sentence not in verdict],
        entropic_verdict(results) if has_reference(results) else [],
        *(section.sentences for section in sweeps.sections(results)),
        [data_read(results)],
        notes,
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _aligned(table: Table) -> list[str]:
    """Return a table's lines, with its first and last columns to the left and the rest right."""
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:-1], widths[1:]), row[-1]])
        for row in rows
    ]
    return lines + ([f"and {table.unlisted:,} more"] if table.unlisted else [])
