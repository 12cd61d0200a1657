"""Chooses where a study's curves are predicted: along which column, and for which groups."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from occamflow.arrays import Array
from occamflow.evidence.posterior import prediction
from occamflow.evidence.posterior.prediction import View
from occamflow.model.expression import Call, Column, Number, columns_in, walk
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.ode.system import states_in

_GRID_POINTS, _POINTS_IN_GROUPS = 400, 1200
_MOST_ROWS = 2000  # stored and drawn; evidences always use every row
_MOST_CURVES = 24  # groups that get a grid of their own
MOST_COLOURED = 5  # groups that one panel can tell apart, as by their survival curves
_EVEN_STEP = 0.6180339887498949  # the golden ratio's steps beat against no period in a table

# The part that a column plays in a curve.
AXIS, GROUP, TRIALS, OTHER = "axis", "group", "trials", "other"
# The ways to show a statement.
CURVE, HISTOGRAM, SURVIVAL = "curve", "histogram", "survival"


class Groups(NamedTuple):
    """The combinations of labels that occur in a table."""

    title: str  # the columns that hold the labels
    names: Array
    of_rows: Array  # each row's place among the names


class PredictionPoints(NamedTuple):
    """The points at which to predict one observed column.

    If `rows` is given they are those rows of the data. Otherwise they have the values of
    `columns`, and take any other column from the rows `like`.
    """

    columns: Mapping[str, Array]
    rows: Array | None = None
    like: Array | None = None
    roles: Mapping[str, str] = {}  # of the columns, if there are groups or trials
    groups: Groups | None = None
    views: tuple[str, ...] = (CURVE,)
    is_logarithmic: bool | None = None  # as the study asks
    period: str | float | None = None  # at which the study asks to fold the axis

    @property
    def axis(self) -> str | None:
        """The one column along which the curves run, if there is one."""
        axes = [name for name in self.columns if self.roles.get(name, AXIS) == AXIS]
        return axes[0] if len(axes) == 1 else None

    @property
    def outline(self) -> tuple[object, ...]:
        """What a fit takes from the study's other models. If it changes, the fit is out of date."""
        title = self.groups and self.groups.title
        asked = self.is_logarithmic, self.period
        return list(self.columns), self.rows is None, dict(self.roles), title, self.views, asked

    @property
    def strata(self) -> Groups | None:
        """The groups that each get a survival curve."""
        is_few = self.groups and len(self.groups.names) <= MOST_COLOURED
        return self.groups if is_few and SURVIVAL in self.views else None

    def fitted_rows(self, count: int) -> Array:
        """Return the rows, out of `count`, at which fitted values are stored.

        A long table is thinned, keeping to the groups that have a curve.
        """
        if count <= _MOST_ROWS or self.groups is None or self.like is None:
            return spread_over(count)
        rows = np.flatnonzero(np.isin(self.groups.of_rows, self.groups.of_rows[self.like]))
        return rows[spread_over(len(rows))]


def spread_over(count: int, most: int = _MOST_ROWS) -> Array:
    """Return all the indices below `count`, or about `most` that cover them evenly."""
    if count <= most:
        return np.arange(count)
    return np.unique((np.arange(most) * _EVEN_STEP % 1 * count).astype(int))


def is_logarithmic(column: Array) -> bool:
    """Return whether the values are positive and crowd near zero, as when they span decades."""
    return bool(len(column) and column.min() > 0 and np.median(column) < 0.1 * column.max())


def has_logarithmic_axis(column: Array, asked: bool | None) -> bool:
    """Return `asked` if it is given, or else whether the values other than zero span decades."""
    return is_logarithmic(column[column != 0]) if asked is None else asked


def linear_reach(values: Array) -> float:
    """Return how far from zero a logarithmic axis must be linear to show values of zero or less.

    It is 0 if all the values are positive.
    """
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return 0.0 if np.nanmin(values, initial=1) > 0 else float(sizes.min()) if sizes.size else 1.0


def default_points(
    models: Collection[Model], views: Mapping[str, View]
) -> dict[str, PredictionPoints]:
    """Return the points at which to predict each observed column, and the ways to draw it."""
    by_column = {}
    for column in dict.fromkeys(column for model in models for column in model.described):
        describing = [model for model in models if column in model.described]
        observations = [model.observation(column) for model in describing]
        labels = {
            name: grouping.labels[observation.data.columns[name].astype(int)]
            for model, observation in zip(describing, observations, strict=True)
            for grouping in model.prior.groupings.values()
            for name in grouping.indices.keys() & prediction.curve_columns(observation)
        }
        view = views[column]
        points = _points_for(observations, labels, view)
        shown = _views(observations, points)
        by_column[column] = points._replace(
            views=(CURVE, *shown)
            if view.axis and CURVE not in shown and not observations[0].has_random_rows
            else shown,
            is_logarithmic=view.is_logarithmic,
            period=view.period,
        )
    return by_column


def _points_for(
    observations: Sequence[Observation], indices: Mapping[str, Array], view: View
) -> PredictionPoints:
    """Return a grid for each group if the curves follow just one numeric column, or else the rows.

    `observations` are all the models' statements of one column. `indices` gives each row's label
    under each index, such as [subject].
    """
    data = observations[0].data
    used = {
        name: indices[name] if name in indices else observation.data.as_written(name)
        for observation in observations
        for name in prediction.curve_columns(observation)
    }
    if not used:
        # A level with a Gaussian process about it runs along the time of that.
        times = (process.time for observation in observations for process in observation.processes)
        used = {name: data.columns[name] for name in columns_in(*times) if name in data.columns}
    numbers = {
        name: values
        for name, values in used.items()
        if name not in indices and values.dtype.kind != "U"
    }
    rows = spread_over(data.rows)
    at_rows = PredictionPoints({name: column[rows] for name, column in numbers.items()}, rows)
    if not (data.rows and (used or view.axis or view.groups)):
        return at_rows
    codes = _label_columns(observations, numbers)
    labels = {name: used[name] for name in used if name in codes or name not in numbers}
    groups = _groups({**view.groups, **labels})
    can_extend = all(map(prediction.can_extend, observations))
    trials = trials_column(observations) if can_extend and len(used) > 1 else None
    roles = {
        name: TRIALS if name == trials else GROUP if _is_constant(column, groups) else AXIS
        for name, column in numbers.items()
    }
    axes = [name for name, role in roles.items() if role == AXIS]
    if view.axis and axes != [view.axis] and roles.get(view.axis) != GROUP:
        # The curve depends on more than the axis, so it is known only at the rows.
        along = {**data.columns, **view.other_columns}[view.axis]
        columns = {**at_rows.columns, view.axis: along[rows]}
        roles = {name: AXIS if name == view.axis else OTHER for name in columns}
        return PredictionPoints(columns, rows, roles=roles, groups=groups)
    if axes[1:]:
        return at_rows
    roles = roles if groups or trials else {}
    if not can_extend:
        return at_rows._replace(roles=roles, groups=groups)

    of_rows = groups.of_rows if groups else np.zeros(data.rows, int)
    like = np.unique(of_rows, return_index=True)[1]
    like = like[spread_over(len(like), _MOST_CURVES if axes else _MOST_ROWS)]
    grids = {
        name: grids_by_group(numbers[name], of_rows, of_rows[like], view.is_logarithmic)
        for name in axes
    }
    like = like.repeat(grids[axes[0]].shape[1] if axes else 1)
    columns = {name: column[like] for name, column in numbers.items()}
    columns |= {name: grid.ravel() for name, grid in grids.items()}
    columns |= {trials: np.ones(len(like))} if trials else {}
    return PredictionPoints(columns, None, like, roles, groups)


def grids_by_group(column: Array, of_rows: Array, groups: Array, log_x: bool | None) -> Array:
    """Return a grid across the range of `column` within each group, of shape (groups, points)."""
    spacing: Callable[[float, float, int], Array] = np.linspace
    if has_logarithmic_axis(column, log_x):
        reach = linear_reach(column)
        spacing = partial(_spaced_through_zero, reach) if reach else np.geomspace
    count = min(_GRID_POINTS, _POINTS_IN_GROUPS // len(groups))
    parts = (column[of_rows == group] for group in groups)
    return np.array([spacing(values.min(), values.max(), count) for values in parts])


def _spaced_through_zero(reach: float, low: float, high: float, count: int) -> Array:
    """Return points spaced evenly within `reach` of zero, and by equal ratios far from it."""
    steps = np.linspace(np.arcsinh(low / reach), np.arcsinh(high / reach), count)
    return (reach * np.sinh(steps)).clip(low, high)


def _label_columns(observations: Sequence[Observation], numbers: Mapping[str, Array]) -> set[str]:
    """Return the numeric columns that are really labels: flags, and those only tested with ==."""
    formulas = {
        formula
        for observation in observations
        for formula in prediction.curve_formulas(observation)
    }
    formulas |= {process.time for observation in observations for process in observation.processes}
    as_quantities = {part.name for part in formulas if isinstance(part, Column)}
    for node in walk(*formulas):
        if isinstance(node, Call) and not _tests_a_code(node):
            as_quantities |= {part.name for part in node.arguments if isinstance(part, Column)}
    # What is constant through a solution, such as a dose, tells its curve from the others.
    as_quantities -= set(
        columns_in(
            *(argument for state in states_in(*formulas) for argument in state.arguments[1:])
        )
    )
    return {
        name
        for name, column in numbers.items()
        if name not in as_quantities or (np.isin(column, (0, 1)).all() and np.ptp(column))
    }


def _tests_a_code(node: Call) -> bool:
    return node.function in ("==", "!=") and any(
        isinstance(argument, Number) for argument in node.arguments
    )


def _groups(labels: Mapping[str, Array]) -> Groups | None:
    """Return the groups that some columns of labels make, or None if there are no such columns.

    A column counts only if it divides the groups further, which a subject's treatment does not.
    """
    coded = {name: np.unique(values, return_inverse=True)[1] for name, values in labels.items()}
    kept: list[str] = []
    first, of_rows = np.zeros(0, int), np.zeros(1, int)
    # Of columns that divide alike, an index names the groups best.
    for name in sorted(coded, key=lambda name: (-coded[name].max(), not name.startswith("["))):
        combined = of_rows * len(coded[name]) + coded[name]
        _, starts, members = np.unique(combined, return_index=True, return_inverse=True)
        if len(starts) > len(first):
            kept, first, of_rows = [*kept, name], starts, members
    if not kept:
        return None
    texts = ([_text(label) for label in labels[name][first].tolist()] for name in kept)
    names = np.array([", ".join(parts) for parts in zip(*texts, strict=True)], dtype=str)
    return Groups(", ".join(name.strip("[]") for name in kept), names, of_rows)


def _text(label: str | float) -> str:
    return label if isinstance(label, str) else f"{label:.15g}"


def _is_constant(column: Array, groups: Groups | None) -> bool:
    """Return whether a column has a single value within each group."""
    if groups is None:
        return False
    last = np.empty(len(groups.names))
    last[groups.of_rows] = column
    return bool((last[groups.of_rows] == column).all())


def trials_column(observations: Sequence[Observation]) -> str | None:
    """Return the column that is every model's number of trials and has no other use, if any."""
    candidates = set()
    for observation in observations:
        trials, *others = observation.distribution.arguments
        is_trials = observation.distribution.family.arguments[0] == "n" and isinstance(
            trials, Column
        )
        candidates.add(columns_in(trials) if is_trials and trials not in walk(*others) else ())
    return next(iter(candidates.pop()), None) if len(candidates) == 1 else None


def _views(observations: Sequence[Observation], points: PredictionPoints) -> tuple[str, ...]:
    """Return the ways to draw an observed column: any of CURVE, HISTOGRAM and SURVIVAL."""
    first = observations[0]
    if any(
        observation.covariance or observation.data.couples_rows(*observation.formulas)
        for observation in observations
    ):
        return (CURVE,)
    if first.has_random_rows:
        return (HISTOGRAM,)
    if not first.data.rows:
        return (CURVE,)
    sides = first.limit_sides
    is_sample = not any(observation.uncensored.columns for observation in observations)
    if is_sample:
        return (SURVIVAL,) if sides.any() else (HISTOGRAM,)
    if not (sides.max() > 0 <= sides.min() and first.raw.min() >= 0):  # not times to an event
        return (CURVE,)
    is_all_told = points.groups and len(points.groups.names) <= MOST_COLOURED
    return (SURVIVAL,) if is_all_told and AXIS not in points.roles.values() else (CURVE, SURVIVAL)
