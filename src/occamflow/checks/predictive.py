"""The posterior predictive check: could a model have produced data like these?

If a model is true, its residual scores at any one posterior draw are independent and standard
normal, as are those of data replicated from that draw. So each test's tail probability is known
without simulating. The median over draws is below p with probability 2p at most.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from occamflow.arrays import Array, Random, Values, random_stream
from occamflow.checks import misfits
from occamflow.checks.posterior import Posterior, with_coefficients
from occamflow.checks.residuals import scores_and_curves
from occamflow.evidence.posterior.prediction import curve_columns
from occamflow.model.expression import columns_in
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program
from occamflow.store.checks import FAILING, TOO_LITTLE_SCATTER, described_check, texts
from occamflow.study.study import Study

_ALWAYS_CHECKED, _MOST_CHECKED = 3, 20
_MOST_COLUMNS = 8
_SCORES_IN_ALL = 2e5  # draws times rows
_FEWEST_DRAWS, MOST_DRAWS = 3, 51
_FITTED = "the fitted value"

_ON_ALL = {
    "too much scatter": misfits.too_much_scatter,
    TOO_LITTLE_SCATTER: misfits.too_little_scatter,
    "outlier": misfits.outlier,
    "offset": misfits.offset,
    "shape": misfits.shape,
}
_ALONG = {"trend": misfits.trend, "changing spread": misfits.changing_spread}
_TESTS = (*_ON_ALL, *_ALONG, "number of events")


class _Check(NamedTuple):
    """The check of one statement. Its numbers are NaN if the model fits to rounding error."""

    p_value: float  # that of the worst test that counts
    scatter: float  # the root mean square of the scores
    outlier_row: int
    test_p_value: Array  # for each of _TESTS
    along: list[str]  # for each of _TESTS, the column along which it did worst

    @property
    def fits(self) -> bool:
        return not self.p_value < FAILING


def predictive_check(
    study: Study, ranked: Sequence[str], posterior_of: Callable[[str], Posterior]
) -> xr.Dataset:
    """Check the leading models, and further ones until one passes.

    The details that are stored for a model are those of its worst statement.
    """
    orders = _all_orders(study)
    checks: dict[str, dict[str, _Check]] = {}
    ranked = [name for name in ranked if orders.keys() <= study.models[name].described.keys()]
    for name in ranked[:_MOST_CHECKED] if orders else ():
        if len(checks) >= _ALWAYS_CHECKED and any(
            _worst(by_column)[1].fits for by_column in checks.values()
        ):
            break
        checks[name] = _checks(study.models[name], posterior_of(name).values, orders, study.seed)
    worst = [_worst(by_column) for by_column in checks.values()]

    def stacked(key: str, kind: type, *dimensions: str) -> tuple[tuple[str, ...], Array]:
        values: Array = np.array([getattr(check, key) for _, check in worst], dtype=kind)
        return ("model", *dimensions), values.reshape(len(worst), *[len(_TESTS)] * len(dimensions))

    p_values = np.array(
        [[by_column[column].p_value for column in orders] for by_column in checks.values()]
    )
    variables = {
        "fits": stacked("fits", bool),
        "p_value": stacked("p_value", float),
        "scatter": stacked("scatter", float),
        "outlier_row": stacked("outlier_row", int),
        "test_p_value": stacked("test_p_value", float, "test"),
        "along": stacked("along", str, "test"),
        "worst_observed": ("model", texts(column for column, _ in worst)),
        "observed_p_value": (("model", "observed"), p_values.reshape(len(worst), len(orders))),
    }
    return described_check(
        variables, model=texts(checks), test=texts(_TESTS), observed=texts(orders)
    )


def predictive_p_value(study: Study, name: str, draws: Values) -> float:
    """Return the p-value of one model's check, or NaN if it cannot be checked.

    At most the first MOST_DRAWS of the draws are used.
    """
    model, orders = study.models[name], _all_orders(study)
    if not (orders and orders.keys() <= model.described.keys()):
        return np.nan
    return _worst(_checks(model, draws, orders, study.seed))[1].p_value


def _worst(checks: Mapping[str, _Check]) -> tuple[str, _Check]:
    """Return the observed column with the least p-value, and its check."""
    return min(checks.items(), key=lambda item: np.nan_to_num(item[1].p_value, nan=2))


def _all_orders(study: Study) -> dict[str, dict[str, Array]]:
    """Return the orders of the rows in which to look for trends, for each observed column."""
    return {column: _orders(study, column) for column, data in study.datasets.items() if data.rows}


def _orders(study: Study, column: str) -> dict[str, Array]:
    """Return the rows of an observed column, sorted by each column that a curve or process uses.

    The file's own order is never used, even for ties: it may be that of the observed column.
    """
    observations = filter(None, (model.described.get(column) for model in study.models.values()))
    distinct = {
        (observation.distribution, observation.block, observation.covariance): observation
        for observation in observations
    }.values()
    times = columns_in(
        *(process.time for observation in distinct for process in observation.processes)
    )
    names = dict.fromkeys(
        [*times, *(name for observation in distinct for name in curve_columns(observation))]
    )
    data = study.datasets[column]
    shuffled = random_stream(study.seed, "ties").permutation(data.rows)
    return {
        study.labels[name]: shuffled[np.argsort(data.columns[name][shuffled], kind="stable")]
        for name in [name for name in names if name in data.columns][:_MOST_COLUMNS]
    }


def _checks(
    model: Model, values: Values, orders: Mapping[str, Mapping[str, Array]], seed: int
) -> dict[str, _Check]:
    """Check each of a model's statements, with fewer draws if it has many rows."""
    random = random_stream(seed, model.name, "check")
    count = int(np.clip(_SCORES_IN_ALL / model.rows, _FEWEST_DRAWS, MOST_DRAWS))
    draws = with_coefficients(model, values, count, random)
    return {
        column: _check(model.observation(column), draws, row_orders, len(orders), random)
        for column, row_orders in orders.items()
    }


def _check(
    observation: Observation,
    draws: Values,
    orders: Mapping[str, Array],
    statements: int,
    random: Random,
) -> _Check:
    """Apply every test to one statement, with Bonferroni's correction over tests and statements."""
    residuals = scores_and_curves(observation, draws, random)
    if residuals is None:
        return _Check(np.nan, np.nan, 0, np.full(len(_TESTS), np.nan), [""] * len(_TESTS))
    scores, curves = residuals
    tested = [(np.median(test(scores)), "") for test in _ON_ALL.values()]
    tested += _along_columns(dict(_ordered(scores, curves, orders, random)))
    test_count = statements * (len(tested) + observation.has_random_rows)
    tested.append((np.median(_number_of_rows(observation, draws)), ""))
    chances = np.minimum(test_count * np.array([chance for chance, _ in tested]), 1)
    scatter = np.median(np.sqrt((scores**2).mean(1)))
    row = observation.data.number_of(np.median(np.abs(scores), axis=0).argmax())
    counts = [test != TOO_LITTLE_SCATTER or scatter < misfits.GROSSLY_SMALL for test in _TESTS]
    return _Check(chances[counts].min(), scatter, row, chances, [column for _, column in tested])


def _number_of_rows(observation: Observation, draws: Values) -> Array:
    """Return the two-sided Poisson p-value of the number of events, or 1 if rows are not events."""
    distribution, data = observation.distribution, observation.data
    if distribution.family.expected_rows is None:
        return np.ones(1)
    (mean,) = Program([distribution.formula(distribution.family.expected_rows)], data)(draws)
    return 2 * np.minimum(special.pdtr(data.rows, mean), special.pdtrc(data.rows - 1, mean))


def _ordered(
    scores: Array, curves: Array, orders: Mapping[str, Array], random: Random
) -> Iterator[tuple[str, Array]]:
    """Yield the scores in each order. With several columns, the fitted value gives one more."""
    for label, order in orders.items():
        yield label, scores[:, order]
    if len(orders) > 1:
        shuffled = random.permutation(scores.shape[1])
        by_curve = np.argsort(curves[:, shuffled], axis=1, kind="stable")
        yield _FITTED, np.take_along_axis(scores[:, shuffled], by_curve, axis=1)


def _along_columns(ordered: Mapping[str, Array]) -> Iterator[tuple[np.floating, str]]:
    """Yield each test's p-value in its worst order, corrected for their number, and that order."""
    for test in _ALONG.values():
        candidates = (
            (len(ordered) * np.median(test(scores)), label) for label, scores in ordered.items()
        )
        yield min(candidates, default=(np.float64(1), ""))
