"""Average over subsets under the default prior, where nothing else is unknown but the noise.

Under Zellner and Siow's prior, a subset's evidence depends only on its rank and its residual sum of
squares. So the data are reduced once to a triangle, each subset needs only a small least-squares
fit, and the evidence of that fit comes from the same code as that of a polynomial (`curves`).
"""

from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.evidence.curves import Fits, OrderScan, remarked, scan_key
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
_NOTABLE = 0.1  # a share of the posterior that deserves a warning


class ConjugateSubsets:
    """The sum over the subsets of one such model."""

    @classmethod
    def of(cls, model: Model, selection: Selection) -> "ConjugateSubsets | None":
        """Return the sum, if the model with every term in is a curve that `curves` can solve."""
        if selection.coefficients or not model.lone:
            return None
        full = member(model, selection, np.ones(len(selection.labels), dtype=bool))
        (observation,) = full.observations
        assert observation.block is not None
        terms = tuple(replace(term, switch=None) for term in observation.block.terms)
        prior = full.prior.with_distributions(
            full.prior.distributions | {observation.precision: Distribution(HALFNORMAL, (ONE,))}
        )
        plain = replace(full, prior=prior).replacing(
            replace(observation, block=replace(observation.block, terms=terms))
        )
        return cls(model, selection, plain) if scan_key(plain) else None

    def __init__(self, model: Model, selection: Selection, plain: Model) -> None:
        """Reduce the data. `plain` is the model with every term in, and the default prior on g."""
        self._model, self._selection, self._plain = model, selection, plain
        (observation,) = model.observations
        assert observation.block is not None
        self._precision, self._always = observation.precision, observation.block.always.size
        # Sensitivity widens the prior on the coefficients by narrowing that on their precision.
        precision_scale = model.prior.distributions[self._precision].arguments[0]
        self._width = 1 / evaluate(precision_scale, observation.data).item()
        self._scan = OrderScan([plain])
        self._summary = self._scan.of_model(plain)
        triangles = self._scan.design.fixed.triangles
        self._explained = float(np.sum(triangles[0, 1 : self._always, -1] ** 2))
        self.least_squares = SubsetLeastSquares(
            triangles[0, self._always :, self._always :],
            np.array([term.size for term in observation.block.terms if term.switch]),
            self._scan.design.least_new(triangles)[0, self._always :],
        )

    def solve(self, accuracy: float, budget: Budget, random: Random) -> SubsetFit:
        """Sum over every subset if there are few enough, and otherwise sample them."""
        terms = len(self._selection.labels)
        if terms <= MOST_ENUMERATED:
            average, method = self.enumerated(budget), EXACT
        else:
            average, method = self.sampled(accuracy, budget, random), SUBSET_SAMPLING
        best_and_full = np.array([average.inclusion.best[0], np.ones(terms, dtype=bool)])
        ranks, residuals = self.least_squares.fit(best_and_full)
        fits, (best, full) = self._fits(ranks, residuals)
        _, _, heights, remarks = self._scan.of_fits(fits)
        warnings = remarked(self._plain, remarks[best])[1] + self._saturation(average, ranks[1])
        return SubsetFit(average, method, float(heights[full]), warnings, self._complete)

    def enumerated(self, budget: Budget) -> SubsetSum:
        """Sum over every subset, reading each one's evidence from a table."""
        least_squares, rows = self.least_squares, self._model.rows
        limits = self._summary.low[0] ** 2, self._summary.high[0] ** 2
        # The sum of squares that noise alone would give.
        chance = rows * float(np.clip(least_squares.total / rows, *limits))
        free, log_prior = rows - self._always, self._selection.log_prior
        least = least_squares.triangle[-1, -1] ** 2
        if len(least_squares.least) >= free:
            # Some subsets fit any data. The table need only reach down to the best of the others.
            blocks = every_subset(
                least_squares,
                lambda rank, residual: np.where(rank < free, residual, np.inf),
                0 * log_prior,
            )
            least = min(block.logs.min() for block in blocks)

        def marginal(ranks: Array, residuals: Array) -> Array:
            return self._marginal(ranks, residuals * (ranks < free))

        table = EvidenceTable(
            marginal, min(len(least_squares.least), free) + 1, least, least_squares.total, chance
        )
        budget.spend(_WORK_PER_LISTED * 2 ** len(least_squares.widths))
        return by_enumeration(lambda: every_subset(least_squares, table, log_prior), table.error)

    def sampled(self, accuracy: float, budget: Budget, random: Random) -> SubsetSum:
        """Estimate the sum by sampling subsets, each with its exact evidence."""

        def log_likelihood(subsets: Array, _: Array) -> Array:
            budget.spend(
                self.least_squares.work(subsets) + _WORK_PER_MARGINAL * len(subsets), len(subsets)
            )
            return self._marginal(*self.least_squares.fit(subsets))

        likeness = likeness_of(self.least_squares.products, self.least_squares.widths)
        space = SubsetSpace(log_likelihood, self._selection.log_prior, likeness)
        return by_sampling_subsets(space, accuracy, budget, random)

    def _fits(self, ranks: Array, residuals: Array) -> tuple[Fits, Array]:
        """Return the distinct fits among these, and the place of each given fit among them.

        Chains often meet the same fit, and all the subsets that can fit any data have the same one.
        """
        distinct, places = np.unique(ranks + 1j * residuals, return_inverse=True)
        sizes, residuals = self._always + distinct.real.astype(int), distinct.imag
        explained = self._explained + np.maximum(self.least_squares.total - residuals, 0)
        return Fits(self._summary, 0 * sizes, sizes, residuals, explained, self._width), places

    def _marginal(self, ranks: Array, residuals: Array) -> Array:
        """Return ln Z of subsets with these ranks and residual sums of squares."""
        fits, places = self._fits(ranks, residuals)
        return self._scan.of_fits(fits)[0][places]

    def _complete(self, subsets: Array, _: Array, random: Random) -> Draws:
        """Draw g for each subset, and given that the noise and the coefficients."""
        signals = self._scan.draw_signals(*self._fits(*self.least_squares.fit(subsets)), random)
        values = self._selection.switched(subsets)
        values[self._precision] = np.sqrt(self._model.rows / signals)[:, None]
        return Gaussian(self._model, ()).complete(values, random)

    def _saturation(self, average: SubsetSum, full_rank: int) -> tuple[str, ...]:
        """Warn if much of the posterior lies on subsets with as many functions as rows."""
        if full_rank < (free := self._model.rows - self._always):
            return ()
        widths = self.least_squares.widths
        fewest = int(np.searchsorted(np.sort(widths)[::-1].cumsum(), free)) + 1
        share = average.inclusion.size_probability[fewest:].sum()
        warning = (
            f"Subsets of {fewest} terms or more, which can fit any {self._model.rows} rows, hold "
            f"{share:.0%} of its probability, so the inclusion probabilities mostly repeat their "
            f"prior. If few terms should matter, write inclusion=beta(1, {len(widths)})."
        )
        return (warning,) if share > _NOTABLE else ()
