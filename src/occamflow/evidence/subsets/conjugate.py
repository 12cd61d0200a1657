"""Subsets under the default prior, where nothing but the noise is unknown besides.

A subset's evidence then depends only on its rank and on its residual sum of squares.
"""

from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.evidence.curves import Fits, Scan, remarked, scan_key
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.subsets.average import SUBSET_SAMPLING, SubsetFit, SubsetSum
from occamflow.evidence.subsets.enumeration import by_enumeration, every_subset
from occamflow.evidence.subsets.least_squares import SubsetLeastSquares
from occamflow.evidence.subsets.members import member
from occamflow.evidence.subsets.sampler import by_sampling_subsets
from occamflow.evidence.subsets.space import SubsetSpace, likeness_of
from occamflow.evidence.subsets.table import EvidenceTable
from occamflow.inference.budget import Budget
from occamflow.inference.integral import EXACT
from occamflow.model.distribution import Distribution
from occamflow.model.expression import ONE
from occamflow.model.families import HALFNORMAL
from occamflow.model.model import Model
from occamflow.model.program import evaluate
from occamflow.model.selection import Selection

MOST_ENUMERATED = 25  # terms, which take about a second
_WORK_PER_LISTED, _WORK_PER_MARGINAL = 40.0, 1500.0  # of one subset
_NOTABLE = 0.1  # a share of the posterior


class ConjugateSubsets:
    @classmethod
    def of(cls, model: Model, selection: Selection) -> "ConjugateSubsets | None":
        """If the model with all its terms is one that a scan over orders could take."""
        if selection.coefficients or not model.lone:
            return None
        full = member(model, selection, np.ones(len(selection.labels), dtype=bool))
        (own,) = full.observations
        assert own.block is not None
        terms = tuple(replace(term, switch=None) for term in own.block.terms)
        prior = full.prior.with_distributions(
            full.prior.distributions | {own.precision: Distribution(HALFNORMAL, (ONE,))}
        )
        plain = replace(full, prior=prior).replacing(
            replace(own, block=replace(own.block, terms=terms))
        )
        return cls(model, selection, plain) if scan_key(plain) else None

    def __init__(self, model: Model, selection: Selection, plain: Model) -> None:
        """`plain` has every term in for good, and the prior on g as it is by default."""
        self._model, self._selection, self._plain = model, selection, plain
        (own,) = model.observations
        assert own.block is not None
        self._precision, self._always = own.precision, own.block.always.size
        # Sensitivity widens the prior on the coefficients by narrowing that on their precision.
        self._width = (
            1 / evaluate(model.prior.distributions[own.precision].arguments[0], own.data).item()
        )
        self._scan = Scan([plain])
        self._summary = self._scan.of_model(plain)
        triangles = self._scan.design.fixed.triangles
        self._explained = float(np.sum(triangles[0, 1 : self._always, -1] ** 2))
        self.spans = SubsetLeastSquares(
            triangles[0, self._always :, self._always :],
            np.array([term.size for term in own.block.terms if term.switch]),
            self._scan.design.least_new(triangles)[0, self._always :],
        )

    def solve(self, accuracy: float, budget: Budget, random: Random) -> SubsetFit:
        terms = len(self._selection.labels)
        if terms <= MOST_ENUMERATED:
            average, method = self.enumerated(budget), EXACT
        else:
            average, method = self.sampled(accuracy, budget, random), SUBSET_SAMPLING
        best_and_full = np.array([average.inclusion.best[0], np.ones(terms, dtype=bool)])
        ranks, residuals = self.spans.fit(best_and_full)
        fits, (best, full) = self._fits(ranks, residuals)
        _, _, heights, remarks = self._scan.of_fits(fits)
        warnings = remarked(self._plain, remarks[best])[1] + self._saturation(average, ranks[1])
        return SubsetFit(average, method, float(heights[full]), warnings, self._complete)

    def enumerated(self, budget: Budget) -> SubsetSum:
        spans, rows = self.spans, self._model.rows
        limits = self._summary.low[0] ** 2, self._summary.high[0] ** 2
        chance = rows * float(np.clip(spans.total / rows, *limits))
        free, log_prior = rows - self._always, self._selection.log_prior
        least = spans.triangle[-1, -1] ** 2
        if len(spans.least) >= free:
            # Some subsets fit any data. The table need only reach down to the best of the others.
            blocks = every_subset(
                spans, lambda rank, own: np.where(rank < free, own, np.inf), 0 * log_prior
            )
            least = min(block.logs.min() for block in blocks)

        def marginal(ranks: Array, residuals: Array) -> Array:
            return self._marginal(ranks, residuals * (ranks < free))

        table = EvidenceTable(marginal, min(len(spans.least), free) + 1, least, spans.total, chance)
        budget.spend(_WORK_PER_LISTED * 2 ** len(spans.widths))
        return by_enumeration(lambda: every_subset(spans, table, log_prior), table.error)

    def sampled(self, accuracy: float, budget: Budget, random: Random) -> SubsetSum:
        def log_likelihood(subsets: Array, _: Array) -> Array:
            budget.spend(self.spans.work(subsets) + _WORK_PER_MARGINAL * len(subsets), len(subsets))
            return self._marginal(*self.spans.fit(subsets))

        likeness = likeness_of(self.spans.products, self.spans.widths)
        space = SubsetSpace(log_likelihood, self._selection.log_prior, likeness)
        return by_sampling_subsets(space, accuracy, budget, random)

    def _fits(self, ranks: Array, residuals: Array) -> tuple[Fits, Array]:
        """The distinct ones among these, and the place of each among them.

        Chains often meet the same fit, and all the subsets that fit any data have the same one.
        """
        distinct, places = np.unique(ranks + 1j * residuals, return_inverse=True)
        sizes, residuals = self._always + distinct.real.astype(int), distinct.imag
        explained = self._explained + np.maximum(self.spans.total - residuals, 0)
        return Fits(self._summary, 0 * sizes, sizes, residuals, explained, self._width), places

    def _marginal(self, ranks: Array, residuals: Array) -> Array:
        fits, places = self._fits(ranks, residuals)
        return self._scan.of_fits(fits)[0][places]

    def _complete(self, subsets: Array, _: Array, random: Random) -> Draws:
        signals = self._scan.draw_signals(*self._fits(*self.spans.fit(subsets)), random)
        values = self._selection.switched(subsets)
        values[self._precision] = np.sqrt(self._model.rows / signals)[:, None]
        return Gaussian(self._model, ()).complete(values, random)

    def _saturation(self, average: SubsetSum, full_rank: int) -> tuple[str, ...]:
        """The warning for a posterior that lies on subsets of as many functions as rows."""
        if full_rank < (free := self._model.rows - self._always):
            return ()
        fewest = int(np.searchsorted(np.sort(self.spans.widths)[::-1].cumsum(), free)) + 1
        share = average.inclusion.size_probability[fewest:].sum()
        warning = (
            f"Subsets of {fewest} terms or more, which can fit any {self._model.rows} rows, hold "
            f"{share:.0%} of its probability, so the inclusion probabilities mostly repeat their "
            f"prior. If few terms should matter, write inclusion=beta(1, {len(self.spans.widths)})."
        )
        return (warning,) if share > _NOTABLE else ()
