"""A loaded study's results in memory. Each is computed when it is first needed, and then kept."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import xarray as xr

from occamflow import solve
from occamflow.checks.diagnose import diagnose
from occamflow.checks.posterior import Posterior
from occamflow.datasets.entropic import entropic_table
from occamflow.datasets.fits import draw_count
from occamflow.datasets.points import PredictionPoints
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.result import Evidence
from occamflow.progress import Tally
from occamflow.store.layout import Results
from occamflow.study.study import Study
from occamflow.sweeps.run import recover_study, sweep_study


class LiveResults(Results):
    """It answers for each file that a run would have written, and writes none."""

    def __init__(self, study: Study) -> None:
        super().__init__(Path())
        self._study, self._lock = study, threading.RLock()
        self._table: xr.Dataset | None = None
        self._evaluations: dict[str, int] = {}
        self._evidences: dict[str, Evidence] = {}
        self._trees: dict[Path, xr.DataTree] = {}

    def evidences(self, names: Sequence[str]) -> dict[str, Evidence]:
        with self._lock:
            missing, tally = [name for name in names if name not in self._evidences], Tally()
            for name, own in solve.evidences_of(self._study, missing, tally.meter).items():
                self._evaluations[name] = tally.points[name]
                self._evidences[name] = replace(own, draw=own.draw and self._once(own.draw))
        return {name: self._evidences[name] for name in names}

    def fit_tree(self, name: str, pointwise: bool | None = None) -> xr.DataTree:
        found = self.evidences([name])
        evaluations = self._evaluations[name]
        return solve.fit_of(self._study, name, found[name], evaluations, self.places, pointwise)

    def tree(self, path: Path) -> xr.DataTree:
        if path not in self._trees:
            made = self._makers[path]()
            self._trees[path] = xr.DataTree(made) if isinstance(made, xr.Dataset) else made
        return self._trees[path]

    @cached_property
    def places(self) -> dict[str, PredictionPoints]:
        return solve.places_of(self._study)

    @cached_property
    def models(self) -> list[str]:
        return list(self._study.models)

    @property
    def table(self) -> xr.Dataset:
        if self._table is None:
            table = solve.table_of(self._study, self.evidences(self.models))
            table.attrs = solve.attributes(self._study)
            self._table = table
        return self._table

    def _load(self, path: Path, group: str | None) -> xr.Dataset:
        return self.tree(path)[group or "/"].to_dataset()

    def scalars(self, model: str) -> dict[str, Any]:
        return {str(name): own.item() for name, own in self.fit(model).items() if not own.ndim}

    @contextmanager
    def grid(self, path: Path) -> Iterator[xr.Dataset | None]:
        settings = self._study.question.settings
        has_it = settings.has_sweep if path == self.layout.sweep else settings.recovery
        yield self.read(path) if has_it else None

    @cached_property
    def _makers(self) -> dict[Path, Callable[[], xr.Dataset | xr.DataTree]]:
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

    def _once(self, draw: Callable[[int], Draws]) -> Callable[[int], Draws]:
        """Draws are kept, so that no result depends on which was asked for first."""
        kept = cache(draw)

        def in_turn(count: int) -> Draws:
            with self._lock:
                return kept(count)

        return in_turn

    def _posterior(self, name: str) -> Posterior:
        model, own = self._study.models[name], self.evidences([name])[name]
        assert own.draw is not None
        numbers = own.log_evidence, own.error, own.diagnostics.is_reliable, self._evaluations[name]
        return Posterior(model, *numbers, dict(own.draw(draw_count(model)).values))

    def _entropy(self) -> xr.Dataset:
        weights = {name: solve.weight_fit(self._study, name).to_dataset() for name in self.models}
        with self._study.question.blamed():
            return entropic_table(self.table, weights)
