"""Builds the summary's section on which parameters differ between groups."""

from occamflow.report import formats
from occamflow.report.section import Section, Table
from occamflow.store.layout import Results


def varying_section(results: Results) -> Section:
    """Return the table of each parameter's probability of differing, for a study with `vary`."""
    names = ("varying", "vary_probability", "log_vary_bayes_factor")
    rows = [
        (label, formats.probability(probability), formats.logarithm(log_factor))
        for label, probability, log_factor in zip(
            *(results.table[name].values.tolist() for name in names), strict=True
        )
    ]
    note = (
        "Each probability is that the parameter has its own value in each group, averaged over "
        "what the other parameters do. Before the data it was one half."
    )
    header = ("parameter", "probability of differing", "ln Bayes factor")
    return Section("Which parameters differ", (), [Table(header, rows, (0,), note)], {})
