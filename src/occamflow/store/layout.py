"""Names the files in a study's folder of results, and reads them back."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.store.files import open_grid, read_result, scalars_in

FIGURE_FORMATS = ("png", "pdf")


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """Return a file stem for each name that is safe, and distinct, on any file system."""
    stems = {name: re.sub(r"[^A-Za-z0-9_.=+-]+", "_", name).strip("_.-")[:80] for name in names}
    uses = Counter(stem.lower() for stem in stems.values())
    return {
        name: stem if stem and uses[stem.lower()] == 1 else f"{stem}_{_short_hash(name)}"
        for name, stem in stems.items()
    }


def _short_hash(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def group_path(name: str, column: str, is_joint: bool) -> str:
    """Return the path in a file of a group that is about one observed column.

    If the study observes several columns (`is_joint`), each has a subgroup of its own.
    """
    return f"{name}/{column}" if is_joint else name or "/"


def figure_files(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}.{suffix}" for suffix in FIGURE_FORMATS]


def draws_by_element(posterior: xr.Dataset) -> dict[str, Array]:
    """Split a fit's `posterior` group into one array of draws for each scalar, such as u[A]."""
    elements = {}
    for name, draws in posterior.items():
        if draws.ndim == 2:
            elements[str(name)] = draws.values[0]
        else:
            labels = posterior[draws.dims[-1]].values.tolist()
            elements |= {
                f"{name}[{label}]": column
                for label, column in zip(labels, draws.values[0].T, strict=True)
            }
    return elements


@dataclass(frozen=True)
class Layout:
    """The path of each file in a study's folder of results."""

    folder: Path

    @property
    def data(self) -> Path:
        return self.folder / "data.nc"

    @property
    def evidence(self) -> Path:
        return self.folder / "evidence.nc"

    @property
    def evidence_csv(self) -> Path:
        return self.folder / "evidence.csv"

    @property
    def evidence_latex(self) -> Path:
        return self.folder / "evidence.tex"

    @property
    def parameters_latex(self) -> Path:
        return self.folder / "parameters.tex"

    @property
    def prediction(self) -> Path:
        return self.folder / "prediction.nc"

    @property
    def checks(self) -> Path:
        return self.folder / "checks.nc"

    @property
    def sweep(self) -> Path:
        return self.folder / "sweep.nc"

    @property
    def winners(self) -> Path:
        return self.folder / "winners.csv"

    @property
    def recovery(self) -> Path:
        return self.folder / "recovery.nc"

    @property
    def entropy(self) -> Path:
        return self.folder / "entropy.nc"

    @property
    def figures(self) -> Path:
        return self.folder / "figures"

    @property
    def summaries(self) -> list[Path]:
        return [self.folder / "summary.md", self.folder / "summary.html"]

    def fits(self, models: Iterable[str]) -> dict[str, Path]:
        """Return the path of each model's fit.

        Give all the models, since their stems must differ.
        """
        stems = file_stems(models)
        return {name: self.folder / "fits" / f"{stem}.nc" for name, stem in stems.items()}

    def weights(self, models: Iterable[str]) -> dict[str, Path]:
        """Return the path of each model's entropic weight."""
        return {
            name: self.folder / "entropy" / path.name for name, path in self.fits(models).items()
        }

    def log(self, step: str) -> Path:
        return self.folder / "logs" / f"{step}.log"


class Results:
    """A finished study's stored results, each read when first needed."""

    def __init__(self, folder: Path) -> None:
        self.layout = Layout(folder)
        self._groups: dict[tuple[Path, str | None], xr.Dataset] = {}
        self._scalars: dict[str, dict[str, Any]] = {}

    def read(self, path: Path, group: str | None = None) -> xr.Dataset:
        """Return one group of one of the layout's files. It is loaded only once."""
        if (path, group) not in self._groups:
            self._groups[path, group] = self._load(path, group)
        return self._groups[path, group]

    def _load(self, path: Path, group: str | None) -> xr.Dataset:
        return read_result(path, group)

    def scalars(self, model: str) -> dict[str, Any]:
        """Return the scalar variables of a model's fit."""
        if model not in self._scalars:
            self._scalars[model] = scalars_in(self.fit_paths[model])
        return self._scalars[model]

    @contextmanager
    def grid(self, path: Path) -> Iterator[xr.Dataset | None]:
        """Open the sweep or the recovery lazily. Yield None if the study has none."""
        with open_grid(path) if path.exists() else nullcontext() as grid:
            yield grid

    @property
    def table(self) -> xr.Dataset:
        """The evidence and the probability of each model."""
        return self.read(self.layout.evidence)

    @cached_property
    def models(self) -> list[str]:
        return self.table["model"].values.tolist()

    @cached_property
    def fit_paths(self) -> dict[str, Path]:
        return self.layout.fits(self.models)

    @property
    def data(self) -> xr.Dataset:
        return self.read(self.layout.data)

    @property
    def prediction(self) -> xr.Dataset:
        """The prediction band, averaged over models."""
        return self.read(self.layout.prediction)

    @cached_property
    def observed(self) -> list[str]:
        """The names of the observed columns."""
        return self.data.attrs["observed"].splitlines()

    def data_of(self, column: str) -> xr.Dataset:
        """Return the rows of one observed column, with the columns that its statements use."""
        return self._of_column(self.layout.data, "", column)

    def prediction_of(self, column: str) -> xr.Dataset:
        """Return the prediction band of one observed column, averaged over models."""
        return self._of_column(self.layout.prediction, "", column)

    def fit_of(self, model: str, group: str, column: str) -> xr.Dataset:
        """Return a group of a fit that is about one observed column, such as `fitted`."""
        return self._of_column(self.fit_paths[model], group, column)

    @cached_property
    def study(self) -> dict[str, Any]:
        """The study's settings as they were used, with its constants as numbers."""
        return json.loads(self.table.attrs["study"])

    @property
    def own_families(self) -> list[str]:
        """The entries under `models` whose log likelihood is the user's own."""
        return [
            name for name, settings in self.study["models"].items() if "log_likelihood" in settings
        ]

    @property
    def labels(self) -> dict[str, str]:
        return self.study.get("labels", {})

    @property
    def plot(self) -> dict[str, Any]:
        """The keys that the study gives under `plot`."""
        return self.study.get("plot", {})

    @property
    def constants(self) -> dict[str, float]:
        return self.study.get("constants", {})

    @property
    def shown_group(self) -> str | None:
        """With `by`, the group that all results but the sweep are of, such as 'well A1'."""
        by = self.study.get("by")
        return f"{', '.join(by['column'])} {by['show']}" if by else None

    @property
    def sweep(self) -> xr.Dataset:
        return self.read(self.layout.sweep)

    def fit(self, model: str, group: str | None = None) -> xr.Dataset:
        """Return one group of a model's fit, by default its root."""
        return self.read(self.fit_paths[model], group)

    def _of_column(self, path: Path, group: str, column: str) -> xr.Dataset:
        return self.read(path, group_path(group, column, len(self.observed) > 1))

    def fit_scalars(self, models: Sequence[str], variables: Sequence[str]) -> Array:
        """Return scalars of several fits, of shape (models, variables). Missing ones are NaN."""
        rows = [[self.scalars(model).get(name, np.nan) for name in variables] for model in models]
        return np.array(rows, dtype=float).reshape(len(models), len(variables))

    @cached_property
    def log_odds(self) -> Array:
        """The logarithm of each model's evidence times its prior probability."""
        with np.errstate(divide="ignore"):
            return self.table["log_evidence"].values + np.log(
                self.table["prior_probability"].values
            )

    def ranked(self) -> list[str]:
        """Return the models, the most probable first.

        Log odds decide, as probabilities underflow.
        """
        return [self.models[index] for index in np.argsort(-self.log_odds, kind="stable")]

    def has_curves(self, model: str) -> bool:
        """Return whether a model has a curve for every observed column.

        It has none for a column that only the user's own log likelihood covers.
        """
        described = self.fit(model).attrs.get("described")
        return described is None or set(described.splitlines()) >= set(self.observed)

    def possible(self) -> list[str]:
        """Return the models that the data do not rule out, in the study's order."""
        is_possible = np.isfinite(self.table["log_evidence"].values)
        return [name for name, is_kept in zip(self.models, is_possible, strict=True) if is_kept]
