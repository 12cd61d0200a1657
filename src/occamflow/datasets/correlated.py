"""Predicts with correlated noise, by conditioning Gaussian processes on the data's residuals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.errors import StudyError
from occamflow.evidence.likelihood.base import count_points
from occamflow.evidence.posterior import prediction
from occamflow.evidence.posterior.new_rows import NewRows, Reader
from occamflow.model.distribution import Distribution
from occamflow.model.expression import ONE, Expression, add
from occamflow.model.families import NORMAL
from occamflow.model.model import Model
from occamflow.model.noise.terms import Diagonal
from occamflow.model.observation import Observation
from occamflow.model.program import Data, Program
from occamflow.store.variables import DRAWS

# From a formula, its value for each draw at each new point. It broadcasts to (draws, points).
Evaluator = Callable[[Expression], Array]

_PAIRS_AT_ONCE = 2**20
_PAIRS = 2e8  # of a new point with a row of the data, over all the draws that are conditioned
_FEWEST_CONDITIONED, _MOST_CONDITIONED = 20, 1000


def process_formulas(*observations: Observation) -> list[Expression]:
    """Return the amplitude, time, group and kernel arguments of every Gaussian process."""
    processes = (process for observation in observations for process in observation.processes)
    return [formula for process in processes for formula in process.formulas]


def affordable_draws(observation: Observation, draws: Values, points: int) -> Values:
    """Return as many of the draws as `with_correlated_noise` can condition at so many points."""
    assert observation.covariance is not None
    pairs = len(observation.processes) * observation.data.rows * points
    pairs += int(observation.covariance.cost(points) / 3) if pairs else 1
    count = np.clip(_PAIRS // pairs, _FEWEST_CONDITIONED, _MOST_CONDITIONED)
    return take(draws, slice(int(count)))


def evaluator_on(data: Data, draws: Values, rows: Array | slice = slice(None)) -> Evaluator:
    """Return the evaluator of formulas at some rows of a table."""

    def evaluate(formula: Expression) -> Array:
        (values,) = Program([formula], data)(draws)
        return np.broadcast_to(values, (count_points(draws), data.rows))[:, rows]

    return evaluate


def with_correlated_noise(
    observation: Observation,
    draws: Values,
    curves: Array,
    evaluate: Evaluator,
    noise_variances: Array | float,
    random: Random,
) -> Array:
    """Add to draws of the mean any Gaussian processes, given the data, and independent noise.

    `curves` and `noise_variances` are (draws, points), on the modelled scale. Each draw is used
    several times, so that the result has about DRAWS rows. Each point is drawn from its own
    marginal distribution, which is all that a band shows.
    """
    means, variances = _process_moments(observation, draws, evaluate, curves.shape)
    scores = random.standard_normal((max(DRAWS // len(curves), 1), *curves.shape))
    return np.vstack(curves + means + np.sqrt(variances + noise_variances) * scores)


def _process_moments(
    observation: Observation, draws: Values, evaluate: Evaluator, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """Return the mean and variance of the sum of the processes at new points, for each draw.

    With K the covariance of the data, k that of a new point with them, and r their residuals, the
    mean is k' K⁻¹ r, and the variance falls from the prior's by k' K⁻¹ k.
    """
    covariance, processes, data = observation.covariance, observation.processes, observation.data
    assert covariance is not None
    means, variances = np.zeros(shape), np.zeros(shape)
    if not processes:
        return means, variances
    at_points, at_rows = (
        [[evaluator(formula) for formula in process.formulas] for process in processes]
        for evaluator in (evaluate, evaluator_on(data, draws))
    )
    for process, arguments in zip(processes, at_points, strict=True):
        variances += process.variances(arguments)
    if not data.rows:
        return means, variances
    residuals = observation.y - prediction.curves_at_rows(observation, draws, np.arange(data.rows))
    for draw, residual in enumerate(residuals):
        root = covariance.at(take(draws, slice(draw, draw + 1)))
        for block in slices(shape[1], _PAIRS_AT_ONCE // data.rows):
            cross = sum(
                process.between([part[draw, block] for part in new], [part[draw] for part in old])
                for process, new, old in zip(processes, at_points, at_rows, strict=True)
            )
            whitened = root.whiten(np.vstack([residual, cross])[:, None])[:, 0]
            means[draw, block] = whitened[1:] @ whitened[0]
            variances[draw, block] -= np.vecdot(whitened[1:], whitened[1:])
    return means, np.maximum(variances, 0)


class CorrelatedRows:
    """New rows of a statement with a Gaussian process. It can stand in for a `NewRows`."""

    def __init__(
        self, model: Model, observation: Observation, read: Reader, count: int, noise: bool
    ) -> None:
        self._observation, self._count = observation, count
        self._mean = NewRows(model, replace(observation, transform=None), read, count)
        self.is_new, self.new_labels = self._mean.is_new, self._mean.new_labels
        self._variance = _noise_variance(model, observation) if noise else None
        formulas = [*process_formulas(observation), *filter(None, [self._variance])]
        self._formulas = {
            formula: NewRows(model, with_curve(formula, observation), read, count)
            for formula in formulas
        }
        if labels := [label for rows in self._formulas.values() for label in rows.new_labels]:
            raise StudyError(
                f"the data have no {labels[0]}. The correlated noise of {model.name} has a "
                "parameter for each group, so it can be predicted only for groups in the data."
            )

    def curves(self, draws: Values, random: Random) -> Array:
        """Return draws of shape (draws, rows), in the column's own units."""
        draws = affordable_draws(self._observation, draws, self._count)

        def evaluate(formula: Expression) -> Array:
            return self._formulas[formula].curves(draws, random)

        variances = 0 if self._variance is None else evaluate(self._variance)
        values = with_correlated_noise(
            self._observation, draws, self._mean.curves(draws, random), evaluate, variances, random
        )
        return self._observation.in_own_units(values)


def with_curve(formula: Expression, observation: Observation) -> Observation:
    """Return a statement on the same data whose curve is the formula, to evaluate at new rows."""
    return Observation(observation.column, observation.data, Distribution(NORMAL, (formula, ONE)))


def _noise_variance(model: Model, observation: Observation) -> Expression:
    """Return the formula for the variance of a new row's noise, apart from any processes."""
    assert observation.covariance is not None
    terms = observation.covariance.without_processes.terms
    if not all(isinstance(term, Diagonal) for term in terms):
        raise StudyError(
            f"the noise of {model.name} is correlated by a matrix, which says nothing of new rows. "
            "Leave out 'at' to predict it at the rows of the data."
        )
    return add(*(term.formulas[0] for term in terms))
