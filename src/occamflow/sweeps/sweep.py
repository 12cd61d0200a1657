"""A study at every combination of the values under its `sweep` key."""

import math
from typing import Any

import numpy as np

from occamflow import solve
from occamflow.evidence.engine import numerics
from occamflow.store.batches import Batch
from occamflow.store.grids import GridSchema
from occamflow.study.reading import attributes_of
from occamflow.study.schema import PRESENTATION_KEYS
from occamflow.study.simulate import is_random
from occamflow.study.study import Study
from occamflow.study.sweep import (
    CHECKED,
    ENTROPIC,
    ESTIMATES,
    NUMBERS,
    REFERENCE,
    ROWS,
    SEED,
    TILTED,
    axes_of,
    posterior_names,
    reference_label,
    reference_of,
)
from occamflow.sweeps import costs
from occamflow.sweeps.dependencies import dependencies_of, in_working_order, rows_at
from occamflow.sweeps.experiment import (
    Costs,
    Experiment,
    Points,
    count_of,
)
from occamflow.sweeps.points import OF_THE_WHOLE, PointSolver
from occamflow.sweeps.scans import is_all_scans


class Sweep(Experiment):
    """A grid with an axis for each swept key, and one for the groups of `by`."""

    name = "sweep"

    def __init__(self, study: Study) -> None:
        settings = study.question.settings
        self.study = study
        self._dependencies = dependencies_of(study)
        self._split = study.sources.split if study.sources else None
        written = axes_of(settings)
        if self._split:
            written[self._split.dimension] = self._split.labels
        self.axes = {key: written[key] for key in in_working_order(written, self._dependencies)}

        labels = dict(self.axes)
        references = [settings.reference] if study.entropic_prior else []
        if REFERENCE in labels:
            references = list(map(reference_of, labels[REFERENCE].tolist()))
            labels[REFERENCE] = np.array(list(map(reference_label, labels[REFERENCE])))
        self._has_reference = bool(references)

        numbers: tuple[str, ...] = NUMBERS
        if references:
            numbers += ENTROPIC
        if any(reference and reference.level == "parameter" for reference in references):
            numbers += TILTED
        if self._split:
            numbers += (ROWS, *CHECKED)
        priors = {name: member.prior_probability for name, member in study.members.items()}
        estimates = ESTIMATES if self._split else ()
        self.frame = GridSchema(labels, priors, numbers, settings.keep_posteriors, estimates)

    @property
    def settings(self) -> object:
        question = self.study.question
        fixed = question.settings.model_dump(exclude={*PRESENTATION_KEYS, *OF_THE_WHOLE})
        fixed[SEED] = self.study.seed
        if by := question.settings.by:
            fixed["by"] = by.column  # which group is shown changes no point
        for key in question.settings.sweep:
            (fixed if key in (SEED, REFERENCE) else fixed["constants"])[key] = "swept"
        return fixed, question.digests

    @property
    def attributes(self) -> dict[str, Any]:
        truth = self.study.question.settings.true_model
        attributes = solve.attributes(self.study) | ({} if truth is None else {"true_model": truth})
        if not self._split:
            return attributes
        of_shown_group = attributes_of(self.study.readings)
        attributes = {key: value for key, value in attributes.items() if key not in of_shown_group}
        return attributes | {"by": self._split.dimension}

    def costs(self) -> Costs:
        """Estimate each point's cost from its rows, and from the work that points share."""
        study, rows = self.study, rows_at(self.study, self.axes)
        if split := self._split:
            sizes = split.sizes.reshape([-1 if key == split.dimension else 1 for key in self.axes])
            rows = rows * sizes / split.sizes[split.labels == study.shown].item()
        seconds, size = costs.seconds_alone(study, rows), 8 * len(self.frame.numbers)
        if self._has_reference:
            seconds = costs.WITH_REFERENCE * seconds
        elif self._may_scan and is_all_scans(study):
            random_columns = sum(
                map(is_random, (study.question.settings.data.simulate or {}).values())
            )
            keys = {*self._dependencies.structure, *self._dependencies.data} - {SEED}
            points_per_call = self.size / math.prod(len(self.axes[key]) for key in keys)
            points_per_design = self.size / math.prod(
                len(self.axes[key]) for key in self._dependencies.structure
            )
            together = costs.seconds_together(study, rows, shares_design=random_columns < 2)
            seconds = together + costs.CALL_SECONDS / points_per_call + seconds / points_per_design
        size *= len(study.models)
        if kept := self.frame.kept_numbers:
            seconds = seconds + costs.DRAWING_SECONDS * len(study.models)
            size += 8 * kept * sum(len(posterior_names(model)) for model in study.models.values())
        return Costs(seconds, rows, size)

    def solve(self, points: Points) -> Batch:
        sheet = self.frame.sheet(count_of(points))
        solver = PointSolver(self.study, self._dependencies, points, sheet)
        with numerics():
            left = solver.together() if self._may_scan else np.arange(count_of(points))
            solver.one_by_one(left)
        return sheet.batch()

    @property
    def _may_scan(self) -> bool:
        """Whether the data are plainly simulated, and no more is stored than `ScanSolver` gives."""
        data = self.study.question.settings.data
        is_plain = self.study.simulated_tables == [""] and not (
            data.bin or data.columns or data.where or data.wide
        )
        return is_plain and not (self._has_reference or self.frame.kept_numbers)
