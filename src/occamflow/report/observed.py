"""Gathers what is stored of one observed column, for drawing."""

from functools import cached_property

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.datasets.points import AXIS, CURVE, OTHER, has_logarithmic_axis
from occamflow.model.transforms import TRANSFORMS, Transform
from occamflow.report.estimates import grouped_parameters, leading_models
from occamflow.report.style import has_label, literal, natural_order
from occamflow.store.layout import Results

BAND_LEVELS = [0.025, 0.975]
_POINTS_IN_A_PERIOD = 6
_IDENTITY = Transform("", "1", np.asarray, np.asarray, np.zeros_like)


def column_label(data: xr.Dataset, column: str) -> str:
    """Return the axis label of a column or a formula.

    That is the study's label for it, or else its header after any table's name.
    """
    if has_label(column) or column not in data:
        return literal(column)
    table, header = column.rpartition(".")[0], data[column].attrs["long_name"]
    return literal(f"{table}: {header}" if table and not header.startswith(table) else header, 50)


class ObservedColumn:
    """The data of one observed column, with the models' fits to it.

    `y`, `errors`, `limits`, `groups` and `trials` have a value for each of `rows`, which are the
    rows that are drawn. Of a long table, those are only some. `leader` is the most probable model
    with a curve.
    """

    def __init__(self, results: Results, column: str, leader: str) -> None:
        self.results, self.column, self.leader = results, column, leader
        self.data, self.average = results.data_of(column), results.prediction_of(column)
        self.fitted = self.of(leader, "fitted")
        self.rows: Array = self.fitted["row"].values
        self.views: list[str] = self.fitted.attrs.get("views", CURVE).split()
        # Successes are drawn as shares of their trials.
        self.trials = self.at_rows("trials", 1.0).clip(1)
        self.y: Array = self.data[column].values[self.rows] / self.trials
        self.limits = self.at_rows("limit", 0)
        self.errors = self.fitted["error"].values if "error" in self.fitted else None
        self.groups = self.at_rows("group", "")
        self.is_binary = self.fitted.attrs.get("family") == "bernoulli"

    def of(self, model: str, group: str) -> xr.Dataset:
        """Return the group of a model's fit that is about this column."""
        return self.results.fit_of(model, group, self.column)

    def at_rows(self, name: str, default: object) -> Array:
        """Return a variable of the leader's group `fitted`, or the default for every row."""
        return self.fitted[name].values if name in self.fitted else np.full(len(self.rows), default)

    def label(self, column: str) -> str:
        return column_label(self.data, column)

    @cached_property
    def error_bars(self) -> Array | None:
        """How far each row's bar reaches below and above it, of shape (2, rows), if it has one.

        A share of trials has Wilson's 68% interval, which has a length even at 0 and at 1.
        """
        if "trials" not in self.fitted:
            return None if self.errors is None else np.array([self.errors, self.errors])
        share, trials = self.y, self.trials
        centre = (share * trials + 0.5) / (trials + 1)
        reach = np.sqrt(trials * share * (1 - share) + 0.25) / (trials + 1)
        return np.array([share - (centre - reach), centre + reach - share])

    @property
    def y_label(self) -> str:
        return self.label(self.column) + (" per trial" if "trials" in self.fitted else "")

    @property
    def thinning(self) -> str:
        """A note for an axis label if only some rows are drawn, and otherwise empty."""
        whole = self.data.sizes["row"]
        return f" ({len(self.rows):,} of {whole:,} rows shown)" if len(self.rows) < whole else ""

    @cached_property
    def axis(self) -> str | None:
        """The one column along which the curves run, if there is one."""
        columns = self.average["column"].values
        if "role" in self.average:
            columns = columns[self.average["role"].values == AXIS]
        return str(columns[0]) if len(columns) == 1 and columns[0] in self.data else None

    @property
    def is_only_at_rows(self) -> bool:
        """Whether the curve also follows other columns than the axis, so that it is no line."""
        return "role" in self.average and OTHER in self.average["role"].values

    @property
    def has_logarithmic_axis(self) -> bool:
        asked = self.results.plot.get("log_x")
        return self.axis is not None and has_logarithmic_axis(self.data[self.axis].values, asked)

    @cached_property
    def transform(self) -> Transform | None:
        """The transform of the column in the most probable model that has one, if any."""
        if self.errors is not None:  # which are in the column's own units
            return None
        names = filter(self.results.has_curves, leading_models(self.results))
        return next(filter(None, map(self._transform_of, names)), None)

    @property
    def has_logarithmic_y(self) -> bool:
        is_modelled_so = self.transform is not None and self.transform.name in ("log", "log10")
        return self.results.plot.get("log_y", is_modelled_so)

    def residuals(self, model: str) -> tuple[Array, str]:
        """Return a model's residuals on a scale where their scatter should be even, and its name.

        The name is empty if that is the column's own scale.
        """
        expected, scale = self.expected(model), self._transform_of(model) or self.transform
        with np.errstate(all="ignore"):
            if self.of(model, "fitted").attrs.get("family") == "poisson":
                scaled, name = (self.y - expected) / np.sqrt(expected), "sd"
            elif scale:
                scaled, name = scale.forward(self.y) - scale.forward(expected), scale.name
            else:
                return self.y - expected, ""
        return (scaled, name) if np.isfinite(scaled).all() else (self.y - expected, "")

    def processes(self, model: str) -> xr.Dataset | None:
        """Return the posteriors of a model's Gaussian processes, if it has any for this column."""
        columns = self.results.fit(model).attrs.get("with_processes", "").splitlines()
        return self.of(model, "processes") if self.column in columns else None

    def with_processes(self, model: str, curve: Array) -> Array:
        """Add a model's processes to a curve of its mean, given at the processes' times."""
        processes, scale = self.of(model, "processes"), self._stated_scale(model)
        # The processes come from fewer draws than the curve does, and suit the mean of those.
        fitted = self.of(model, "fitted")["fitted"].values
        residuals = processes["residual"].reindex(row=self.rows).values
        shift = np.nanmean(scale.forward(self.y) - residuals - scale.forward(fitted))
        added = processes["point_mean"].sum("process").values
        return scale.inverse(scale.forward(curve) + shift + added)

    def outruns_grid(self, model: str) -> bool:
        """Return whether a model's curve has a period too short for the stored points to follow."""
        if (folded := self.folded(model)) is None:
            return False
        step = np.median(abs(np.diff(self.average["at"].sel(column=self.axis).values)))
        return bool(folded["folding_period"].min() < _POINTS_IN_A_PERIOD * step)

    def folded(self, model: str) -> xr.Dataset | None:
        """Return a model's curves over one period, if `plot` asks for that and the model has it."""
        is_folded = "is_folded" in self.of(model, "fitted").attrs
        return self.of(model, "folded") if is_folded else None

    def partial(self, model: str) -> xr.Dataset | None:
        """Return a model's band along the axis with its other columns held, if it has one."""
        has_partial = "has_partial" in self.of(model, "fitted").attrs
        return self.of(model, "partial") if has_partial else None

    def moved_onto(self, curve: Array, model: str) -> Array:
        """Return another curve at the rows, plus the model's residuals on the modelled scale."""
        scale = self._stated_scale(model)
        residuals = scale.forward(self.y) - scale.forward(self.expected(model))
        return scale.inverse(scale.forward(curve) + residuals)

    @property
    def latent_axis(self) -> tuple[str, Array] | None:
        """The name and estimates of a parameter of each row, if the leader follows only that."""
        if self.average.sizes["column"] or len(set(self.groups.tolist())) < len(self.rows):
            return None
        match list(grouped_parameters(self.results, self.leader).items()):
            case [(name, estimates)] if (
                estimates.attrs["dimension"] == "row"
                and np.isin(self.groups, estimates["label"]).all()
            ):
                means = estimates.set_index(parameter="label")["mean"]
                return literal(name), means.sel(parameter=self.groups).values
        return None

    @cached_property
    def point_groups(self) -> Array:
        """The group of each point of the predictions."""
        if "group" in self.average:
            return self.average["group"].values
        return np.full(self.average.sizes["point"], "")

    @cached_property
    def group_names(self) -> list[str]:
        """The groups that have a prediction, in natural order."""
        return sorted(dict.fromkeys(self.point_groups.tolist()), key=natural_order)

    @property
    def group_title(self) -> str:
        return literal(self.average["group"].attrs["long_name"])

    def components(self, model: str) -> xr.Dataset | None:
        """Return the components of a model's mixture, if it describes this column as one."""
        is_mixture = "components" in self.of(model, "fitted").attrs
        return self.of(model, "components") if is_mixture else None

    def curves(self, model: str) -> list[xr.Dataset]:
        """Return a model's prediction or, for a mixture, that of each component that is a curve."""
        parts = self.components(model)
        if parts is None or "is_curve" not in parts:
            return [self.of(model, "prediction")]
        return [parts.isel(component=place) for place in np.flatnonzero(parts["is_curve"])]

    def bands(self) -> tuple[list[Array], str]:
        """Return the lower and upper ends of each band to draw, and their entry in the legend."""
        if self.outruns_grid(self.leader):
            return [], ""
        if self._has_component_curves(self.leader):
            sources, label = self.curves(self.leader), "95% band"
        else:
            is_average = len(self.results.possible()) > 1
            sources, label = [self.average], "95% band" + (", all models" if is_average else "")
        label = label if self.processes(self.leader) is None else "95% band of the mean"
        return [source["quantiles"].sel(level=BAND_LEVELS).values for source in sources], label

    def expected(self, model: str) -> Array:
        """Return a model's value at each row, from which the residual is measured."""
        if self._has_component_curves(model):
            return self.of(model, "components")["nearest_curve"].values
        if (processes := self.processes(model)) is None:
            return self.of(model, "fitted")["fitted"].values / self.trials
        # Of a long table, a row at which the process was not stored has no residual.
        remainder = (processes["residual"] - processes["row_mean"].sum("process")).reindex(
            row=self.rows
        )
        scale = self._stated_scale(model)
        return scale.inverse(scale.forward(self.y) - remainder.values)

    @cached_property
    def is_stray(self) -> Array:
        """A mask of the rows that the leader's mixture most probably allots to no curve."""
        if not self._has_component_curves(self.leader):
            return np.zeros(len(self.rows), bool)
        parts = self.of(self.leader, "components")
        return parts["membership"].values[self.rows] @ parts["is_curve"].values < 0.5

    def _stated_scale(self, model: str) -> Transform:
        return self._transform_of(model) or _IDENTITY

    def _transform_of(self, model: str) -> Transform | None:
        """Return the transform under which a model describes the column. A lognormal's is log."""
        attributes = self.of(model, "fitted").attrs
        is_lognormal = attributes.get("family") == "lognormal"
        return TRANSFORMS.get(attributes.get("transform", ("log" if is_lognormal else "")))

    def _has_component_curves(self, model: str) -> bool:
        parts = self.components(model)
        return parts is not None and "is_curve" in parts
