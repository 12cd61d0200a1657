"""Where the data start among titles, headers and units, and which row names the columns."""

from collections import Counter
from collections.abc import Collection, Sequence

from occamflow.errors import StudyError
from occamflow.model.scope import loose_name
from occamflow.study.tables import cells
from occamflow.study.tables.table import name_for

Row = Sequence[str]

# The layout is judged from this many rows at the top.
SAMPLE_ROWS = 500


def _body_of(rows: Sequence[Row]) -> list[Row]:
    """Rows that are surely data: the later half of those that hold a number."""
    with_numbers = [row for row in rows if any(map(cells.is_number, row))]
    return with_numbers[len(with_numbers) // 2 :][-50:]


def first_data_row(rows: Sequence[Row]) -> int:
    body = _body_of(rows)
    if not body:
        raise StudyError("it holds no rows of numbers. Check the file, 'skip_rows' and 'sheet'.")
    width = Counter(map(len, body)).most_common(1)[0][0]
    counts = Counter(
        place for row in body for place, cell in enumerate(row) if cells.is_number(cell)
    )
    numeric = [place for place, count in counts.items() if 2 * count >= max(counts.values())]

    def numbers(row: Row) -> int:
        return sum(cells.is_number(row[place]) for place in numeric if place < len(row))

    def texts(row: Row) -> int:
        filled = (
            cells.tidy(row[place]) not in cells.MISSING for place in numeric if place < len(row)
        )
        return sum(filled) - numbers(row)

    def is_clean(row: Row) -> bool:
        return len(row) == width and numbers(row) > 0 and texts(row) == 0

    def is_heading(row: Row) -> bool:
        return numbers(row) == 0 and 2 * texts(row) > len(numeric)

    filled = [index for index, row in enumerate(rows) if any(cell.strip() for cell in row)]
    clean = [index for index in filled if is_clean(rows[index])]
    # A lone number above a heading, such as a count or a year, is part of the title.
    headings = [index for index in filled if is_heading(rows[index])]
    if len(clean) > 1 and numbers(rows[clean[0]]) < len(numeric):
        clean = clean[1:] if any(clean[0] < index < clean[1] for index in headings) else clean
    start = clean[0] if clean else rows.index(body[0])

    # Faulty rows straight under a heading are data, to be reported rather than skipped.
    above = [index for index in filled if index < start]
    while above and numbers(rows[above[-1]]) > 0:
        above.pop()
    if above and is_heading(rows[above[-1]]) and len(rows[above[-1]]) == width:
        return min(index for index in filled if index > above[-1])
    return start


def choose_header(candidates: Sequence[Row], width: int, wanted: Collection[str]) -> list[str]:
    """Of the rows above the data, the one with most of the names that the study uses."""

    def merit(row: Row) -> tuple[int, int, bool]:
        names = {loose_name(name_for(cell, wanted)) for cell in row}
        is_units = all(cell.strip()[:1] in "([" for cell in row)
        return len(names & set(wanted)), len(names - {""}), not is_units

    fitting = [row for row in candidates if len(row) >= width and not any(row[width:])]
    best = max(reversed(fitting), key=merit, default=[""] * width)
    return [cell.strip() for cell in best[:width]]
