"""A study's fits as stored results, without the workflow or the checks."""

import occamflow
from occamflow import solve
from occamflow.pipeline.jobs import about_data
from occamflow.store.bands import averaged_band
from occamflow.store.files import write_result
from occamflow.store.layout import Layout, Results, group_path
from occamflow.store.tables import by_column, data_table


def stored(source, folder):
    study, layout = occamflow.load(source), Layout(folder)
    names = list(study.models)
    found = solve.evidences_of(study, names)
    table = solve.table_of(study, found).assign_attrs(solve.attributes(study))
    fits = list(solve.fits(study, names, found))
    for fit, path in zip(fits, layout.fits(names).values(), strict=True):
        write_result(fit, path)
    write_result(table, layout.evidence)
    data, bands = {}, {}
    for column, own in study.datasets.items():
        group = group_path("prediction", column, len(study.datasets) > 1)
        data[column] = data_table(own, study.labels)
        bands[column] = averaged_band(
            [fit[group].dataset for fit in fits], table.probability.values
        )
    write_result(by_column(data, about_data(study)), layout.data)
    write_result(by_column(bands, table.attrs), layout.prediction)
    return Results(folder)
