"""Which files a study's results take, and reading them back."""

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
    """A stem for each name that is safe, and distinct, on any file system."""
    stems = {name: re.sub(r"[^A-Za-z0-9_.=+-]+", "_", name).strip("_.-")[:80] for name in names}
    uses = Counter(stem.lower() for stem in stems.values())
    return {
        name: stem if stem and uses[stem.lower()] == 1 else f"{stem}_{_tag(name)}"
        for name, stem in stems.items()
    }


def _tag(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def group_path(name: str, column: str, is_joint: bool) -> str:
    """Where a group about one observed column lies. With several, each has a subgroup."""
    return f"{name}/{column}" if is_joint else name or "/"


def figure_files(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}.{suffix}" for suffix in FIGURE_FORMATS]


def draws_by_element(posterior: xr.Dataset) -> dict[str, Array]:
    """The draws of a fit, under the names that `parameters` has, such as u[A]."""
    found = {}
    for name, draws in posterior.items():
        if draws.ndim == 2:
            found[str(name)] = draws.values[0]
        else:
            labels = posterior[draws.dims[-1]].values.tolist()
            found |= {f"{name}[{x}]": own for x, own in zip(labels, draws.values[0].T, strict=True)}
    return found


@dataclass(frozen=True)
class Layout:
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
        """Give every model of the study, since the stems must differ from each other."""
        stems = file_stems(models)
        return {name: self.folder / "fits" / f"{stem}.nc" for name, stem in stems.items()}

    def weights(self, models: Iterable[str]) -> dict[str, Path]:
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
        """One group of one of the layout's files."""
        if (path, group) not in self._groups:
            self._groups[path, group] = self._load(path, group)
        return self._groups[path, group]

    def _load(self, path: Path, group: str | None) -> xr.Dataset:
        return read_result(path, group)

    def scalars(self, model: str) -> dict[str, Any]:
        """The single values of a fit."""
        if model not in self._scalars:
            self._scalars[model] = scalars_in(self.fit_paths[model])
        return self._scalars[model]

    @contextmanager
    def grid(self, path: Path) -> Iterator[xr.Dataset | None]:
        """The sweep or the recovery, if there is one. Only what is selected from it is read."""
        with open_grid(path) if path.exists() else nullcontext() as grid:
            yield grid

    @property
    def table(self) -> xr.Dataset:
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
        return self.read(self.layout.prediction)

    @cached_property
    def observed(self) -> list[str]:
        """The observed columns."""
        return self.data.attrs["observed"].splitlines()

    def data_of(self, column: str) -> xr.Dataset:
        """The rows of one observed column, with the other columns that its statements use."""
        return self._of_column(self.layout.data, "", column)

    def prediction_of(self, column: str) -> xr.Dataset:
        return self._of_column(self.layout.prediction, "", column)

    def fit_of(self, model: str, group: str, column: str) -> xr.Dataset:
        """A group of a fit that is about one observed column, such as `fitted`."""
        return self._of_column(self.fit_paths[model], group, column)

    @cached_property
    def study(self) -> dict[str, Any]:
        """As it was used, with its constants as numbers."""
        return json.loads(self.table.attrs["study"])

    @property
    def own_families(self) -> list[str]:
        """The models, as the study names them, that have a log likelihood of their own."""
        return [name for name, own in self.study["models"].items() if "log_likelihood" in own]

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
        """Such as 'well A1', if the study has `by`. All but its sweep are that group's results."""
        by = self.study.get("by")
        return f"{', '.join(by['column'])} {by['show']}" if by else None

    @property
    def sweep(self) -> xr.Dataset:
        return self.read(self.layout.sweep)

    def fit(self, model: str, group: str | None = None) -> xr.Dataset:
        return self.read(self.fit_paths[model], group)

    def _of_column(self, path: Path, group: str, column: str) -> xr.Dataset:
        return self.read(path, group_path(group, column, len(self.observed) > 1))

    def fit_scalars(self, models: Sequence[str], variables: Sequence[str]) -> Array:
        """(models, variables), NaN where a fit has none."""
        rows = [[self.scalars(model).get(name, np.nan) for name in variables] for model in models]
        return np.array(rows, dtype=float).reshape(len(models), len(variables))

    @cached_property
    def log_odds(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.table["log_evidence"].values + np.log(
                self.table["prior_probability"].values
            )

    def ranked(self) -> list[str]:
        """The most probable first. By log odds, since probabilities underflow."""
        return [self.models[index] for index in np.argsort(-self.log_odds, kind="stable")]

    def has_curves(self, model: str) -> bool:
        """Whether it has one for every observed column, or its own log likelihood covers some."""
        described = self.fit(model).attrs.get("described")
        return described is None or set(described.splitlines()) >= set(self.observed)

    def possible(self) -> list[str]:
        """The models that the data do not rule out, in the study's order."""
        is_possible = np.isfinite(self.table["log_evidence"].values)
        return [name for name, is_kept in zip(self.models, is_possible, strict=True) if is_kept]
