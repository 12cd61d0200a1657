"""The posterior predictive check: could a model have produced data like these?

If a model is true, its residual scores at any one posterior draw are independent and standard
normal, as are those of data replicated from that draw. So each test's tail probability is known
without simulating. The median over draws is below p with probability 2p at most.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import xarray as xr

from occamflow.arrays import Array, Random, random_stream
from occamflow.checks import misfits
from occamflow.checks.posterior import Posterior, with_coefficients
from occamflow.checks.residuals import scores_and_curves
from occamflow.evidence.prediction import curve_columns
from occamflow.store.checks import FAILING, TOO_LITTLE_SCATTER, described_check, texts
from occamflow.study.study import Study

_ALWAYS_CHECKED, _MOST_CHECKED = 3, 20
_MOST_COLUMNS = 8
_SCORES, _FEWEST_DRAWS, _MOST_DRAWS = 2e5, 3, 51
_FITTED = "the fitted value"

_ON_ALL = {
    "too much scatter": misfits.too_much_scatter,
    TOO_LITTLE_SCATTER: misfits.too_little_scatter,
    "outlier": misfits.outlier,
    "offset": misfits.offset,
    "shape": misfits.shape,
}
_ALONG = {"trend": misfits.trend, "changing spread": misfits.changing_spread}
_TESTS = (*_ON_ALL, *_ALONG)


def predictive_check(
    study: Study, ranked: Sequence[str], posterior_of: Callable[[str], Posterior]
) -> xr.Dataset:
    """The leading models, and the next ones until one passes."""
    orders = _orders(study)
    rows: dict[str, dict[str, Array]] = {}
    for name in ranked[:_MOST_CHECKED] if study.data.rows else ():
        if len(rows) >= _ALWAYS_CHECKED and any(row["fits"] for row in rows.values()):
            break
        rows[name] = _check(posterior_of(name), orders, random_stream(study.seed, name, "check"))

    def stacked(key: str, kind: type, *dimensions: str) -> tuple[tuple[str, ...], Array]:
        values: Array = np.array([row[key] for row in rows.values()], dtype=kind)
        return ("model", *dimensions), values.reshape(len(rows), *[len(_TESTS)] * len(dimensions))

    variables = {
        "fits": stacked("fits", bool),
        "p_value": stacked("p_value", float),
        "scatter": stacked("scatter", float),
        "outlier_row": stacked("outlier_row", int),
        "test_p_value": stacked("test_p_value", float, "test"),
        "along": stacked("along", str, "test"),
    }
    return described_check(variables, model=texts(rows), test=texts(_TESTS))


def _orders(study: Study) -> dict[str, Array]:
    """The rows in the order of each column that some model's curve uses.

    The file's own order is never used, even for ties: it may be that of the observed column.
    """
    distinct = {(model.law, model.block): model for model in study.models.values()}
    names = dict.fromkeys(name for model in distinct.values() for name in curve_columns(model))
    shuffled = random_stream(study.seed, "ties").permutation(study.data.rows)
    return {
        study.labels[name]: shuffled[np.argsort(study.data.columns[name][shuffled], kind="stable")]
        for name in list(names)[:_MOST_COLUMNS]
    }


def _check(posterior: Posterior, orders: Mapping[str, Array], random: Random) -> dict[str, Array]:
    model = posterior.model
    count = int(np.clip(_SCORES / model.data.rows, _FEWEST_DRAWS, _MOST_DRAWS))
    draws = with_coefficients(model, posterior.values, count, random)
    chances, along = np.full(len(_TESTS), np.nan), [""] * len(_TESTS)
    scatter, row = np.nan, 0
    if found := scores_and_curves(model, draws, random):
        scores, curves = found
        tested = [(np.median(test(scores)), "") for test in _ON_ALL.values()]
        tested += _along_columns(dict(_ordered(scores, curves, orders, random)))
        # Each is allowed for being the worst of several.
        chances = np.minimum(len(tested) * np.array([chance for chance, _ in tested]), 1)
        along = [column for _, column in tested]
        scatter = np.median(np.sqrt((scores**2).mean(1)))
        row = model.data.number_of(np.median(np.abs(scores), axis=0).argmax())
    counts = np.array(
        [test != TOO_LITTLE_SCATTER or scatter < misfits.GROSSLY_SMALL for test in _TESTS]
    )
    p_value = chances[counts].min()
    values = (not p_value < FAILING, p_value, scatter, row, chances, along)
    keys = ("fits", "p_value", "scatter", "outlier_row", "test_p_value", "along")
    return dict(zip(keys, map(np.asarray, values), strict=True))


def _ordered(
    scores: Array, curves: Array, orders: Mapping[str, Array], random: Random
) -> Iterator[tuple[str, Array]]:
    for label, order in orders.items():
        yield label, scores[:, order]
    if len(orders) > 1:
        shuffled = random.permutation(scores.shape[1])
        by_curve = np.argsort(curves[:, shuffled], axis=1, kind="stable")
        yield _FITTED, np.take_along_axis(scores[:, shuffled], by_curve, axis=1)


def _along_columns(ordered: Mapping[str, Array]) -> Iterator[tuple[np.floating, str]]:
    """For each test, its chance in the worst order, allowing for the number of orders."""
    for test in _ALONG.values():
        found = ((len(ordered) * np.median(test(own)), label) for label, own in ordered.items())
        yield min(found, default=(np.float64(1), ""))
