"""Solving many data sets at once, for a study whose models are all scans over orders.

A scan is a set of nested linear models, such as polynomials of rising degree, whose evidences all
follow from one factorisation.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from occamflow import limits, solve
from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.evidence.curves import (
    AT_LOWER_EDGE,
    AT_UPPER_EDGE,
    PLAIN,
    OrderScan,
    Scanned,
    ScanSummary,
    remarked,
    scan_key,
)
from occamflow.evidence.engine import AUTOMATIC
from occamflow.inference.integral import SOUND
from occamflow.model.basis import Custom
from occamflow.model.build import build_model
from occamflow.model.expression import calls_in, columns_in
from occamflow.model.model import Model
from occamflow.model.vocabulary import SUMMARIES
from occamflow.store.batches import MODEL_TEXTS, BatchBuilder
from occamflow.store.comparison import diagnostic_row
from occamflow.study.simulate import data_set
from occamflow.study.study import Study

# Columns by name: of shape (data sets, rows), or (rows,) where all data sets share them.
StackedColumns = Mapping[str, Array]

_EXACT_DIAGNOSTICS = diagnostic_row(SOUND)


def is_scan(study: Study, name: str) -> bool:
    """Return whether the named model's evidence comes from a scan over orders."""
    return solve.task_of(study, name).method == AUTOMATIC and bool(scan_key(study.models[name]))


def is_all_scans(study: Study) -> bool:
    """Return whether `ScanSolver` can take the study.

    Every model must be a scan, and the data must be numeric columns straight from the table.
    """
    specifications = (member.specification for member in study.members.values())
    is_plain = (
        not any(specification.new_columns for specification in specifications)
        and not study.data.levels
    )
    return is_plain and all(is_scan(study, name) for name in study.models)


def probabilities(study: Study, log_evidences: Array) -> Array:
    """Return the models' posterior probabilities, of shape (data sets, models).

    `normalised` is not used, since its rounding of tiny values depends on the other data sets.
    """
    log_odds = log_evidences + np.log(
        [member.prior_probability for member in study.members.values()]
    )
    odds = np.exp(log_odds - log_odds.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def _outline(model: Model) -> object:
    """Return the form of the model's basis, without the numbers that the data put into it."""
    block = model.observations[0].block
    assert block is not None
    return block.has_constant, [replace(term, formulas=()) for term in block.terms]


class ScanSolver:
    """Gives what `compare` would, to the last digit, on data that differ only in values."""

    def __init__(self, study: Study) -> None:
        self._study = study
        (self._observed,) = study.datasets
        self._models = list(study.models.values())
        members: dict[Hashable, list[int]] = defaultdict(list)
        for index, model in enumerate(self._models):
            members[scan_key(model)].append(index)
        self._scans = [
            (indices, OrderScan([self._models[i] for i in indices])) for indices in members.values()
        ]

    def sets_at_once(self, rows: int) -> int:
        """Return how many data sets to solve in a call: enough to hide its cost, yet in cache."""
        size = max(scan.design.size for _, scan in self._scans)
        return max(2**20 // (max(rows, 64) * max(size, 16)), 1)

    def enter(self, sheet: BatchBuilder, points: Array, stack: StackedColumns) -> Array:
        """Store the results of these points, whose data sets are in `stack`.

        Return the points with extreme data or results, which must be solved by the ordinary route.
        """
        count, study = len(points), self._study
        stack = {name: stack[name][..., : study.data.rows] for name in study.data.columns}
        ys = np.broadcast_to(stack[self._observed], (count, study.data.rows))
        shape = (count, len(self._models))
        scanned = Scanned._make([*np.full((3, *shape), np.nan), np.zeros(shape, int)])
        for members, scan in self._scans:
            if summaries := self._summaries(scan, stack, ys):
                sets = np.concatenate(list(summaries.keys()))
                summary = ScanSummary(*map(np.concatenate, zip(*summaries.values(), strict=True)))
                for whole, part in zip(scanned, scan.solve(summary), strict=True):
                    whole[sets[:, None], members] = part

        numbers = self._numbers(scanned)
        size = np.abs(ys).max(1)
        is_done = (size > 1 / limits.MAGNITUDE) & (size < limits.MAGNITUDE)
        is_done &= np.isfinite(numbers["probability"] + numbers["log_evidence_error"]).all(1)
        done = slice(None) if is_done.all() else is_done
        for name in sheet.numbers.keys() & numbers.keys():
            sheet.numbers[name][points[done]] = numbers[name][done]
        texts = self._texts(sheet, np.where(is_done[:, None], scanned.remark, PLAIN), stack)
        for name, codes in zip(MODEL_TEXTS, texts, strict=True):
            sheet.texts[name][points[done]] = codes[done]
        return points[~is_done]

    def _summaries(
        self, scan: OrderScan, stack: StackedColumns, ys: Array
    ) -> dict[range, ScanSummary]:
        """Return the scan's sufficient statistics for the data sets that it can take.

        The keys are ranges of indices of data sets. `ys` has the shape (data sets, rows).
        """
        largest = scan.largest
        if scan.is_stackable and self._stays_as_it_is(largest, stack):
            columns = {**stack, self._observed: np.ascontiguousarray(ys)}
            return {
                range(len(ys)): scan.of_stack(
                    replace(largest.observations[0].data, columns=columns)
                )
            }
        summaries = {}
        for index in range(len(ys)):
            with suppress(StudyError):
                model = self._rebound(largest, stack, index)
                if _outline(model) == _outline(largest):
                    summaries[range(index, index + 1)] = scan.of_model(model)
        return summaries

    def _stays_as_it_is(self, model: Model, stack: StackedColumns) -> bool:
        """Return whether the model has the same formulas and terms on all these data sets."""
        specification = self._study.members[model.name].specification
        (observation,) = model.observations
        block, data = observation.block, observation.data
        assert block is not None
        nodes = calls_in(*specification.formulas)
        column_calls = [node for node in nodes if node.function in (*SUMMARIES, *data.functions)]
        # A function of the user's own becomes the constant where it is level and none other is.
        custom_terms = [term for term in block.terms if isinstance(term, Custom)]
        is_open = not block.has_constant or any(term.size != 1 for term in custom_terms)
        deciding_columns = columns_in(
            *column_calls, *(term.formulas[0] for term in custom_terms if is_open)
        )
        return all(np.array_equal(stack[name], data.columns[name]) for name in deciding_columns)

    def _rebound(self, model: Model, stack: StackedColumns, index: int) -> Model:
        """Build the model afresh on one data set of the stack."""
        data = replace(self._study.data, columns=data_set(stack, index))
        return build_model(
            model.name, self._study.members[model.name].specification, {self._observed: data}
        )

    def _numbers(self, scanned: Scanned) -> dict[str, Array]:
        """Return the variables of the table of models, each of shape (data sets, models)."""
        logs, errors, best, _ = scanned
        counts = np.array([model.parameter_count for model in self._models])
        return {
            "log_evidence": logs,
            "log_evidence_error": errors,
            "max_log_likelihood": best,
            "log_occam_factor": np.where(logs > -np.inf, logs - best, 0.0),
            **{
                name: np.broadcast_to(value, logs.shape)
                for name, value in _EXACT_DIAGNOSTICS.items()
            },
            "log_bayes_factor": logs - logs.max(1, keepdims=True),
            "probability": probabilities(self._study, logs),
            "parameter_count": np.broadcast_to(counts, logs.shape),
            "bic": counts * np.log(self._study.data.rows) - 2 * best,
        }

    def _texts(self, sheet: BatchBuilder, remarks: Array, stack: StackedColumns) -> Array:
        """Return the codes of MODEL_TEXTS, of shape (texts, data sets, models)."""

        def codes(model: Model, remark: int) -> tuple[int, int]:
            method, warnings = remarked(model, remark)
            return sheet.code(method), sheet.code("\n".join(warnings))

        texts = np.empty((*remarks.shape, 2), np.int32)
        texts[:] = codes(self._models[0], PLAIN)
        for member in np.flatnonzero((remarks != PLAIN).any(0)):
            model = self._models[member]
            priors = self._study.members[model.name].specification.priors
            # These warnings quote the prior on the noise, which the data may have set.
            quoting = [AT_UPPER_EDGE] * bool(model.defaults)
            quoting += [AT_LOWER_EDGE, AT_UPPER_EDGE] * bool(columns_in(*priors.values()))
            for remark in np.unique(remarks[:, member]).tolist():
                sets = np.flatnonzero(remarks[:, member] == remark).tolist()
                texts[sets, member] = (
                    [codes(self._rebound(model, stack, index), remark) for index in sets]
                    if remark in quoting
                    else codes(model, remark)
                )
        return np.moveaxis(texts, -1, 0)
