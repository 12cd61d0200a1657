"""What the terminal and the summary say of the data."""

from occamflow.store.layout import Results


def data_read(results: Results) -> str:
    """The file, sheet, header and rows that were read, and the lines left out, by cause."""
    if account := results.table.attrs.get("data_read"):
        return account
    # Results of release 0.1.0 hold only the counts.
    rows, gaps = results.data.sizes["row"], results.data.attrs["rows_with_gaps"]
    return f"Read {rows:,} row(s), and left out {gaps:,} with a missing value."
