"""Solving points of a sweep, with nothing read or computed twice that they can share."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from occamflow import solve
from occamflow.arrays import Array, Values, slices
from occamflow.checks.predictive import MOST_DRAWS, predictive_p_value
from occamflow.datasets.fits import period_of
from occamflow.evidence.posterior.coefficients import all_coefficients
from occamflow.evidence.result import Evidence
from occamflow.model.angles import unwrapped
from occamflow.model.model import Model
from occamflow.store.batches import BatchBuilder
from occamflow.store.checks import FAILING
from occamflow.store.variables import DRAWS
from occamflow.study.numbers import constants_of
from occamflow.study.question import Question
from occamflow.study.simulate import simulate_seeds
from occamflow.study.sources import blamed, read_sources
from occamflow.study.study import Study, bind
from occamflow.study.sweep import REFERENCE, ROWS, SEED, posterior_names, reference_of
from occamflow.sweeps.dependencies import Dependencies
from occamflow.sweeps.experiment import Points, count_of, enter, failure_noted, grouped
from occamflow.sweeps.scans import ScanSolver, is_all_scans, is_scan

# The keys that belong to the whole experiment, with the values that they take at a single point.
OF_THE_WHOLE: dict[str, Any] = {"by": None, "sweep": {}, "recovery": None, "true_model": None}


class _Fit(NamedTuple):
    """What is kept of one model's fit, for the points that share it."""

    evidence: Evidence
    kept: Mapping[str, Array]  # what the sweep stores of each parameter
    first_draws: Values  # enough for the predictive check


# By a model's name and its formulas with their constants put in.
_Known = dict[Hashable, _Fit]


class PointSolver:
    """Solves the points of one batch of a sweep, and stores their results.

    Points are named by their indices in the batch. Call `together` and then `one_by_one` on what it
    leaves, or else `one_by_one` on all.
    """

    def __init__(
        self, study: Study, dependencies: Dependencies, points: Points, sheet: BatchBuilder
    ) -> None:
        self._base, self._dependencies, self._points, self._sheet = (
            study,
            dependencies,
            points,
            sheet,
        )
        self._seeds = points.get(SEED, np.full(count_of(points), study.seed))
        self._sources = study.sources or read_sources(study.question, study.other_data, study.seed)
        self._table_values: list[Any] | None = None if dependencies.table else []

    def together(self) -> Array:
        """Solve at once the points whose models are all scans, and return the other points."""
        groups = grouped(self._points, np.arange(len(self._seeds)), self._dependencies.structure)
        return np.concatenate([self._scan_group(group) for group in groups])

    def one_by_one(self, indices: Array) -> None:
        """Solve these points singly. Those with the same data share their unchanged fits."""
        keys = [key for key in self._points if key == SEED or key in self._dependencies.data]
        for group in grouped(self._points, indices, keys):
            known: _Known = {}
            for point in group:
                with failure_noted(self._sheet, point):
                    self._solve(point, known)

    def _solve(self, point: int, known: _Known) -> None:
        """Compare the models at one point. `known` holds the fits of earlier ones on its data."""
        study = self._study(point)
        keys = {
            name: (name, member.specification.meaning) for name, member in study.members.items()
        }
        # The members of a scan share their rounding, and cost next to nothing.
        new = [name for name in keys if keys[name] not in known or is_scan(study, name)]
        for name, evidence in solve.evidences_of(study, new).items():
            known[keys[name]] = self._fit(study.models[name], evidence)
        fits = {name: known[key] for name, key in keys.items()}
        table = solve.table_of(study, {name: fit.evidence for name, fit in fits.items()})
        if self._base.dimension:
            winner = int(table.variables["probability"].values.argmax())
            name, numbers = list(fits)[winner], self._sheet.numbers
            p_value = predictive_p_value(study, name, fits[name].first_draws)
            numbers["p_value"][point, winner] = p_value
            numbers["fits"][point, winner] = np.nan if np.isnan(p_value) else p_value >= FAILING
            numbers[ROWS][point] = study.rows
        enter(self._sheet, point, table)
        for model, fit in enumerate(fits.values()):
            self._sheet.keep(point, model, fit.kept)

    def _fit(self, model: Model, evidence: Evidence) -> _Fit:
        """Draw from the posterior, if the sweep stores estimates or draws."""
        settings = self._base.question.settings
        if not (evidence.draw and (settings.by or settings.keep_posteriors)):
            return _Fit(evidence, {}, {})
        values = evidence.draw(DRAWS).values
        first = {name: draws[:MOST_DRAWS].copy() for name, draws in values.items()}
        return _Fit(evidence, self._kept(model, _draws_by_name(model, values)), first)

    def _kept(self, model: Model, draws: dict[str, Array]) -> dict[str, Array]:
        """Return what is stored of each parameter: its estimates under `by`, then any draws."""
        settings = self._base.question.settings
        if not settings.by:
            return draws
        if settings.keep_posteriors:
            return {
                name: np.append(_estimates(model, name, values), values)
                for name, values in draws.items()
            }
        # Indexed parameters may have other labels in every group, which would have no end.
        names = (name for name in posterior_names(self._base.models[model.name]) if name in draws)
        return {name: _estimates(model, name, draws[name]) for name in names}

    def _scan_group(self, group: Array) -> Array:
        """Solve points that share their models' structure, and return any that are left.

        Any point of the group that can be bound serves as the pattern for all.
        """
        study = None
        for point in group if len(group) > 1 else ():
            with suppress(Exception):  # which is recorded when the point is solved alone
                study = self._study(point)
                break
        if study is None or not is_all_scans(study):
            return group
        scans = ScanSolver(study)
        step = scans.sets_at_once(len(self._sources.tables[""].row_numbers))
        alike = grouped(
            self._points, group, (key for key in self._dependencies.data if key != SEED)
        )
        return np.concatenate(
            [
                self._scan(scans, same_data[part])
                for same_data in alike
                for part in slices(len(same_data), step)
            ]
        )

    def _scan(self, scans: ScanSolver, indices: Array) -> Array:
        """Solve points that differ only in their seeds, and return any that are left.

        If that fails, the points are halved until the one at fault is found.
        """
        settings = self._question(indices[0]).settings
        try:
            constants, seeds = constants_of(settings.constants), self._seeds[indices].tolist()
            recipe, context = settings.data.simulate or {}, self._sources.context
            return scans.enter(
                self._sheet, indices, simulate_seeds(recipe, constants, context, seeds)
            )
        except Exception:
            if len(indices) == 1:
                return indices
            return np.concatenate([self._scan(scans, half) for half in np.array_split(indices, 2)])

    def _study(self, point: int) -> Study:
        """Return the study at one point. Its tables are read again only if they have changed."""
        question, seed = self._question(point), int(self._seeds[point])
        other_data, context = self._base.other_data, self._sources.context
        values = [self._points[key][point] for key in self._dependencies.table]
        if values != self._table_values:
            self._sources = read_sources(
                self._question(point, has_by=True), other_data, seed, context
            )
            self._table_values = values
        sources = self._sources
        if split := sources.split:
            with blamed(question):
                sources = sources.of_group(self._points[split.dimension][point].item())
        return bind(question, other_data, seed, sources)

    def _question(self, point: int, has_by: bool = False) -> Question:
        """Return the study's settings with one point's values put in.

        The file's path is left out, as it has no place in the stored reason for a failure.
        """
        question = self._base.question
        swept = question.settings.sweep.keys() - {SEED}
        values = {key: column[point].item() for key, column in self._points.items() if key in swept}
        changes = OF_THE_WHOLE | ({"by": question.settings.by} if has_by else {})
        if REFERENCE in values:
            changes[REFERENCE] = reference_of(values.pop(REFERENCE))
        changes["constants"] = question.settings.constants | {
            key: repr(value) for key, value in values.items()
        }
        return question.with_settings(question.settings.model_copy(update=changes))


def _estimates(model: Model, name: str, draws: Array) -> Array:
    """Summarise draws in the order of ESTIMATES. An angle is summarised round the circle."""
    period = period_of(model, name)
    draws = unwrapped(draws, period) if period else draws
    return np.array([draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.5, 0.025, 0.975])])


def _draws_by_name(model: Model, drawn: Values) -> dict[str, Array]:
    """Return the draws of each reported number, under the names of `posterior_names`."""
    values = model.with_derived(drawn)
    columns = [column for name in model.reported for column in values[name].T]
    if model.with_blocks:
        columns.extend(all_coefficients(model, values, None)["term"].draws.T)
    return dict(zip(posterior_names(model), columns, strict=True))
