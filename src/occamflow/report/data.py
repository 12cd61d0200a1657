"""Describes the data for the terminal and the summary."""

from occamflow.store.layout import Results


def data_read(results: Results) -> str:
    """Say which file, sheet, header and rows were read, and why any lines were left out."""
    if account := results.table.attrs.get("data_read"):
        return account
    # Results of release 0.1.0 hold only the counts.
    rows, gaps = results.data.sizes["row"], results.data.attrs["rows_with_gaps"]
    return f"Read {rows:,} row(s), and left out {gaps:,} with a missing value."
