"""Ways to read and reshape a table, under models so cheap that the reading is what is timed."""

from functools import partial

import numpy as np

from benchmarks.cases.basics import order_scan
from benchmarks.cases.case import grouped_rows, labels, models, tenfold, write_csv


def parabola(rows, random):
    """Return the columns `x` and `y` of a noisy parabola."""
    x = np.linspace(0, 10, rows)
    return {"x": x, "y": random.normal(x - 0.1 * x**2, 0.3)}


def table(suffix, rows, folder):
    """Scan orders on a table in the format of that suffix."""
    import pandas as pd  # kept out of the parent of the measured processes

    frame = pd.DataFrame(parabola(rows, np.random.default_rng(0)))
    path = folder / f"table.{suffix}"
    match suffix:
        case "csv":
            frame.to_csv(path, index=False)
        case "xlsx":
            frame.to_excel(path, index=False)
        case "json":
            frame.to_json(path, orient="records")
        case "nc":
            frame.to_xarray().to_netcdf(path)
    return order_scan(path.name)


def stacked(files, folder):
    """Scan orders on many files of 50 rows."""
    random = np.random.default_rng(0)
    (folder / "runs").mkdir()
    for number in range(files):
        write_csv(folder / "runs" / f"run{number}.csv", **parabola(50, random))
    return order_scan("runs/*.csv")


def filtered(rows, folder):
    """Scan orders on the rows that pass a test of text and hold no code for a gap."""
    random = np.random.default_rng(0)
    columns = parabola(rows, random)
    columns["y"][random.random(rows) < 0.02] = -999
    flag = random.choice(["good", "cloud", "moon"], rows, p=[0.8, 0.1, 0.1])
    file = write_csv(folder / "nights.csv", **columns, flag=flag)
    return order_scan({"file": file, "where": 'flag == "good"', "missing": [-999]})


def wide(trees, folder):
    """Ask whether a tree's growth depends on its size, from a row for each tree and survey."""
    random = np.random.default_rng(0)
    tree, survey = grouped_rows(trees, 2)
    girth = random.normal(80, 10, trees)[tree] * (1 + 0.05 * survey) + random.normal(
        0, 1, len(tree)
    )
    season = np.array(["spring", "autumn"])[survey]
    file = write_csv(folder / "trees.csv", tree=labels("T", tree), season=season, girth=girth)
    into = {"before": "spring", "after": "autumn"}
    return {
        "data": {
            "file": file,
            "wide": {"id": "tree", "by": "season", "value": "girth", "into": into},
        },
        "define": {"growth": "after - before"},
        "models": models(
            even="growth ~ normal(basis(1))", by_size="growth ~ normal(basis(1, before))"
        ),
    }


def dated_bins(events, folder):
    """Ask whether faults become more frequent, from their time stamps counted by the week."""
    days = np.sort(700 * np.random.default_rng(0).beta(1.1, 1, events))
    stamps = np.datetime64("2021-01-01") + (86400 * days).astype("timedelta64[s]")
    return {
        "data": {
            "file": write_csv(folder / "faults.csv", day=stamps),
            "dates": "days since 2021-01-01",
            "bin": {"column": "day", "width": 7, "start": 0, "end": 700},
        },
        "priors": {"rate": "loguniform(1, 1e5)", "index": "normal(0, 1)"},
        "models": models(
            steady="count ~ poisson(rate)", ageing="count ~ poisson(rate * (day / 350)**index)"
        ),
    }


CASES = {
    "csv": tenfold(partial(table, "csv"), "rows", 100_000),
    "xlsx": tenfold(partial(table, "xlsx"), "rows", 1000),
    "json": tenfold(partial(table, "json"), "rows", 10_000),
    "netcdf": tenfold(partial(table, "nc"), "rows", 10_000),
    "stacked": tenfold(stacked, "files", 30),
    "where": tenfold(filtered, "rows", 10_000),
    "wide": tenfold(wide, "subjects", 3000),
    "dated_bins": tenfold(dated_bins, "events", 10_000),
}
