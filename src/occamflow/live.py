"""A loaded study's results in memory. Each is computed when it is first needed, and then kept."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from occamflow import solve
from occamflow.datasets.entropic import entropic_table
from occamflow.datasets.fits import draw_count
from occamflow.datasets.points import PredictionPoints
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.result import Evidence
from occamflow.progress import Tally
from occamflow.store.layout import Results
from occamflow.study.study import Study

if TYPE_CHECKING:
    from occamflow.checks.posterior import Posterior


class LiveResults(Results):
    """Stands in for a folder of results: it gives what each file would hold, and writes none.

    What it returns is shared between calls, so copy it before handing it to a user.
    """

    def __init__(self, study: Study) -> None:
        super().__init__(Path())
        self._study, self._lock = study, threading.RLock()
        self._table: xr.Dataset | None = None
        self._evaluations: dict[str, int] = {}
        self._evidences: dict[str, Evidence] = {}
        self._draws: dict[tuple[str, int], Draws] = {}  # by model and number of draws
        self._fits: dict[tuple[str, bool], xr.DataTree] = {}  # by model and `pointwise`
        self._trees: dict[Path, xr.DataTree] = {}

    def evidences(self, names: Sequence[str]) -> dict[str, Evidence]:
        """Return the evidences of these models. Each gives the same draws whenever it is asked."""
        return {
            name: replace(evidence, draw=evidence.draw and partial(self._kept_draws, name))
            for name, evidence in self._solved(names).items()
        }

    def fit_tree(self, name: str, pointwise: bool | None = None) -> xr.DataTree:
        """Return one model's fit. `pointwise` replaces the study's setting of that name."""
        study = self._study
        key = name, bool(study.question.settings.pointwise if pointwise is None else pointwise)
        if key not in self._fits:
            evidence, evaluations = self.evidences([name])[name], self._evaluations[name]
            self._fits[key] = solve.fit_of(study, name, evidence, evaluations, self.places, key[1])
        return self._fits[key]

    def tree(self, path: Path) -> xr.DataTree:
        """Return all that the file at this path of the layout would hold."""
        if path not in self._trees:
            made = self._makers[path]()
            self._trees[path] = xr.DataTree(made) if isinstance(made, xr.Dataset) else made
        return self._trees[path]

    @cached_property
    def places(self) -> dict[str, PredictionPoints]:
        """The points at which each observed column is predicted."""
        return solve.places_of(self._study)

    @cached_property
    def models(self) -> list[str]:
        return list(self._study.models)

    @property
    def table(self) -> xr.Dataset:
        if self._table is None:
            table = solve.table_of(self._study, self._solved(self.models))
            table.attrs = solve.attributes(self._study)
            self._table = table
        return self._table

    def _load(self, path: Path, group: str | None) -> xr.Dataset:
        return self.tree(path)[group or "/"].to_dataset()

    def scalars(self, model: str) -> dict[str, Any]:
        variables = self.fit(model).items()
        return {str(name): variable.item() for name, variable in variables if not variable.ndim}

    @contextmanager
    def grid(self, path: Path) -> Iterator[xr.Dataset | None]:
        settings = self._study.question.settings
        exists = settings.has_sweep if path == self.layout.sweep else settings.recovery
        yield self.read(path) if exists else None

    @cached_property
    def _makers(self) -> dict[Path, Callable[[], xr.Dataset | xr.DataTree]]:
        """For each file of a run, the function that computes its contents."""
        # A comparison alone needs neither of these, and starts sooner without them.
        from occamflow.checks.diagnose import diagnose
        from occamflow.sweeps.run import recover_study, sweep_study

        study, layout = self._study, self.layout
        return {
            layout.data: partial(solve.data_tree, study),
            layout.prediction: lambda: solve.prediction_tree(study, self.table, self.fit),
            layout.checks: lambda: diagnose(study, self.table, self._posterior),
            layout.entropy: self._entropy,
            layout.sweep: partial(study.once, sweep_study),
            layout.recovery: partial(study.once, recover_study),
            **{path: partial(self.fit_tree, name) for name, path in self.fit_paths.items()},
        }

    def _solved(self, names: Sequence[str]) -> dict[str, Evidence]:
        """Return these models' evidences, computing together those that are not yet known."""
        with self._lock:
            if missing := [name for name in names if name not in self._evidences]:
                tally = Tally()
                self._evidences |= solve.evidences_of(self._study, missing, tally.meter)
                self._evaluations |= {name: tally.points.get(name, 0) for name in missing}
        return {name: self._evidences[name] for name in names}

    def _kept_draws(self, name: str, count: int) -> Draws:
        """Draw once and keep the draws, so that no result depends on which was asked for first."""
        with self._lock:
            if (name, count) not in self._draws:
                draw = self._evidences[name].draw
                assert draw is not None
                self._draws[name, count] = draw(count)
            return self._draws[name, count]

    def _posterior(self, name: str) -> "Posterior":
        """Return what the checks need of one model: its evidence and its kept draws."""
        from occamflow.checks.posterior import Posterior

        model, evidence = self._study.models[name], self._solved([name])[name]
        return Posterior(
            model,
            evidence.log_evidence,
            evidence.error,
            evidence.diagnostics.is_reliable,
            self._evaluations[name],
            dict(self._kept_draws(name, draw_count(model)).values),
        )

    def _entropy(self) -> xr.Dataset:
        weights = {name: solve.weight_fit(self._study, name).to_dataset() for name in self.models}
        with self._study.question.blamed():
            return entropic_table(self.table, weights)
