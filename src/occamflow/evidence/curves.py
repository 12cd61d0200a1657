"""Gull's scan over the orders of a series, under the default prior.

One QR factorisation of the largest basis gives the least-squares fit of every smaller one, and
serves every data set that differs only in y. The coefficients and any unknown noise are integrated
by formula, which leaves one integral over g, the prior variance of the coefficients in units of the
noise. A single data set takes the same steps as each of many, and so gives the same digits.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from occamflow.arrays import Array, Random
from occamflow.evidence.g_prior import draw_signals, over_signal
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.likelihood.design import Design, ReducedDesign
from occamflow.evidence.likelihood.integrable import free_noise
from occamflow.evidence.likelihood.normal_statement import NormalStatement, Scales
from occamflow.evidence.likelihood.projection import Projection
from occamflow.evidence.posterior.edges import edge_warning
from occamflow.evidence.result import Evidence
from occamflow.inference.integral import EXACT
from occamflow.inference.panels import Integrand
from occamflow.model import defaults
from occamflow.model.distribution import Distribution
from occamflow.model.expression import ONE, names_in
from occamflow.model.families import HALFNORMAL
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Data, evaluate

Key = TypeVar("Key")

_ZELLNER_SIOW = Distribution(HALFNORMAL, (ONE,))  # the default prior on the basis precision
_EDGE_SDS = 1.5  # of ln sigma, within which a limit of its prior earns a warning

# The remark on one model and one data set: nothing; its noise lies at an edge of the prior; or it
# is excluded, since its functions are dependent or too many.
PLAIN, AT_LOWER_EDGE, AT_UPPER_EDGE, DEPENDENT, TOO_MANY = range(5)


class ScanSummary(NamedTuple):
    """The sufficient statistics of a scan's data sets, which run along the first axis."""

    squares: Array  # that each further function explains, and lastly what all of them leave
    is_independent: Array  # whether the functions are, up to each
    log_noise: Array
    level_variance: Array
    low: Array  # the limits of the noise, which are equal where it is known
    high: Array


class Fits(NamedTuple):
    """Least-squares fits of some of a scan's functions. The arrays run along the fits."""

    summary: ScanSummary
    data_set: Array
    size: Array  # the number of functions
    residual: Array
    explained: Array  # by the functions other than the mean level
    width: float = 1.0  # of the prior on their coefficients, as a multiple of the default


class Scanned(NamedTuple):
    """The results of a scan, each with shape (data sets, models)."""

    log_evidence: Array
    error: Array
    max_log_likelihood: Array
    remark: Array


def scan_key(model: Model) -> Hashable | None:
    """Return a key that is equal for models whose bases nest, or None if no scan can take it.

    A scan needs one normal statement with a basis under the default prior, and no parameter but a
    log-uniform noise.
    """
    observation = model.lone
    if (
        not (observation and (block := observation.block))
        or block.range
        or observation.data.rows < 2
    ):
        return None
    if observation.log_jacobian == -np.inf or block.has_subsets:
        return None
    if len(model.parameters) > 1 or (model.parameters and not free_noise(model, observation)):
        return None
    if model.prior.distributions.get(observation.precision, _ZELLNER_SIOW) != _ZELLNER_SIOW:
        return None
    priors = (observation.level, *(model.prior.distributions[name] for name in model.parameters))
    last = block.terms[-1].stem if block.terms else None
    statement = (
        observation.column,
        observation.transform,
        observation.distribution,
        observation.covariance,
    )
    return statement, priors, block.has_constant, block.terms[:-1], last


def scan(models: Sequence[Model]) -> list[Evidence]:
    """Return the evidences of models with equal `scan_key`, without their posterior draws."""
    sizes = {index: model.basis_size for index, model in enumerate(models)}
    return list(scan_orders(sizes, dict(enumerate(models))).values())


def scan_orders(
    sizes: Mapping[Key, int],
    models: Mapping[Key, Model],
    draw: Callable[[Key, int], Draws] | None = None,
) -> dict[Key, Evidence]:
    """Return the evidences of models with equal `scan_key`, given the size of each one's basis.

    Only the largest models are looked up, and any that need a warning. `draw`, if given, makes a
    number of posterior draws of one model.
    """
    largest = models[max(sizes, key=sizes.__getitem__)]
    if largest.basis_size >= (rows := largest.rows):
        largest = models[max(sizes, key=lambda key: _usable(sizes[key], rows))]
    solver = OrderScan([largest], list(sizes.values()))
    columns = (part[0].tolist() for part in solver.solve(solver.of_model(solver.largest)))
    evidences = {}
    for key, log_evidence, error, best, remark in zip(sizes, *columns, strict=True):
        method, warnings = (EXACT, ()) if remark == PLAIN else remarked(models[key], remark)
        draws = partial(draw, key) if draw and log_evidence > -np.inf else None
        evidences[key] = Evidence(log_evidence, error, best, method, warnings, draws)
    return evidences


def _usable(size: int, rows: int) -> int:
    """Return the size of a basis, or 0 if it leaves no degree of freedom."""
    return size if size < rows else 0


def remarked(model: Model, remark: int) -> tuple[str, tuple[str, ...]]:
    """Return the method and the warnings that go with a remark."""
    if remark == PLAIN:
        return EXACT, ()
    if remark in (AT_LOWER_EDGE, AT_UPPER_EDGE):
        side = "lower" if remark == AT_LOWER_EDGE else "upper"
        return EXACT, (edge_warning(model, model.parameters[0], side),)
    excluded = Evidence.dependent_functions()
    if remark == TOO_MANY:
        excluded = Evidence.too_many_functions(model.basis_size, model.rows)
    return excluded.method, excluded.warnings


class OrderScan:
    """Models with equal `scan_key`, ready for any number of data sets with as
    many rows as theirs.
    """

    def __init__(self, models: Sequence[Model], sizes: Sequence[int] | None = None) -> None:
        """If `sizes` gives every model's basis size, `models` need only hold the largest."""
        self._rows = rows = models[0].rows
        self.largest = max(models, key=lambda model: _usable(model.basis_size, rows))
        all_sizes = np.array(sizes or [model.basis_size for model in models])
        self._fits = all_sizes < self._rows  # the models that leave a degree of freedom
        self._sizes = all_sizes[self._fits]
        observation = _statement(self.largest)
        self.design = Design(observation, ())
        self._likelihood = NormalStatement(self.design, free_noise(self.largest, observation))
        noise = free_noise(self.largest, observation, best_fit=True)
        self._at_best = NormalStatement(self.design, noise, best_fit=True)
        self.is_stackable = self.design.is_stackable and bool(self._fits.any())

    def of_model(self, model: Model) -> ScanSummary:
        """Summarise the data of `largest`, or of the same model built on other data."""
        observation = _statement(model)
        design = self.design if model is self.largest else Design(observation, ())
        if self.is_stackable:
            reduced, columns = design.reduce_stack(observation.data)
        else:
            reduced = design.fixed
            columns = reduced.triangles[:, :, -1]
        level_sd = observation.level.sd if observation.level else np.inf
        return _summary(design, reduced, columns, level_sd, _noise_limits(model))

    def of_stack(self, data: Data) -> ScanSummary:
        """Summarise a stack of data sets, as `Design.reduce_stack` takes them, if `is_stackable`.

        They must leave the model as it is, apart from its default priors, which are set anew. y
        must have the axis of data sets.
        """
        model, level_sd = self.largest, np.inf
        observation = _statement(model)
        ys = data.columns[observation.column]
        if observation.level:
            sd = observation.distribution.arguments[1]
            errors = None if names_in(sd) else evaluate(sd, data)
            level_sd = defaults.level_prior(ys, errors, None).sd
        limits = defaults.noise_limits(ys) if model.defaults else _noise_limits(model)
        return _summary(self.design, *self.design.reduce_stack(data), level_sd, limits)

    def solve(self, summary: ScanSummary) -> Scanned:
        """Return the results of every model on every data set of the summary."""
        shape = (len(summary.squares), len(self._fits))
        remark = np.full(shape, TOO_MANY)
        remark[:, self._fits] = np.where(
            summary.is_independent[:, self._sizes - 1], PLAIN, DEPENDENT
        )
        result = Scanned(np.full(shape, -np.inf), np.zeros(shape), np.full(shape, -np.inf), remark)
        is_kept = remark == PLAIN
        data_set, member = is_kept[:, self._fits].nonzero()
        if len(data_set):
            parts = self._solve(summary, data_set, self._sizes[member])
            for whole, part in zip(result, parts, strict=True):
                whole[is_kept] = part
        result.log_evidence[~np.isfinite(summary.log_noise)] = np.nan
        return result

    def _solve(self, summary: ScanSummary, data_set: Array, size: Array) -> tuple[Array, ...]:
        """Return the fields of `Scanned` for each pair of a data set and a number of functions."""
        squares = summary.squares.copy()
        residual = squares[:, ::-1].cumsum(1)[:, ::-1][data_set, size]
        squares[:, : int(self.design.block.has_level)] = 0
        explained = squares.cumsum(1)[data_set, size - 1]
        return self.of_fits(Fits(summary, data_set, size, residual, explained))

    def of_fits(self, fits: Fits) -> tuple[Array, ...]:
        """Return the fields of `Scanned` for each least-squares fit."""
        rows, size, residual = self._rows, fits.size, fits.residual
        problems, signal = self._over_signal(fits)
        low, high = problems[-2:, :, 0]
        values, errors = over_signal(*signal)
        best = _marginal(self._at_best, problems, np.full((len(size), 1), np.inf))[:, 0]

        remark = np.full(len(size), PLAIN)
        if self._likelihood.noise_integral:
            freedom = rows - size
            sigma, margin = np.sqrt(residual / freedom), np.exp(_EDGE_SDS / np.sqrt(2 * freedom))
            remark[sigma / margin < low] = AT_LOWER_EDGE
            remark[sigma * margin > high] = AT_UPPER_EDGE
        return values, errors, best, remark

    def draw_signals(self, fits: Fits, of: Array, random: Random) -> Array:
        """Draw g from its posterior, once for each of these indices into the fits."""
        return draw_signals(*self._over_signal(fits)[1], of, random)

    def _over_signal(self, fits: Fits) -> tuple[Array, tuple[Integrand, float, Array, Array]]:
        """The fits as `_marginal` takes them, and the arguments of their integral over g."""
        summary, data_set, size, residual, explained, width = fits
        rows, directions = self._rows, size - int(self.design.block.has_level)
        log_noise, level_variance, low, high = (part[data_set] for part in summary[2:])
        parts = [np.sqrt(residual), np.sqrt(explained), level_variance, log_noise, directions]
        problems = np.stack([*parts, low, high])[..., None]

        def marginal(index: Array, g: Array) -> Array:
            return _marginal(self._likelihood, problems[:, index], g)

        sigma = np.clip(np.sqrt(residual / np.maximum(rows - size - 1, 1)), low, high)
        return problems, (marginal, rows * width**2, directions, explained / sigma**2)


def _statement(model: Model) -> Observation:
    (observation,) = model.observations
    return observation


def _noise_limits(model: Model) -> tuple[Array, Array]:
    """Return the limits of the noise's prior, or the noise twice if it is known."""
    observation = _statement(model)
    if free := free_noise(model, observation):
        _, integral = free
        return integral.low, integral.high
    noise = evaluate(observation.noise[0], observation.data)
    return noise, noise


def _summary(
    design: Design,
    reduced: ReducedDesign,
    columns: Array,
    level_sd: Array | float,
    limits: Sequence[Array],
) -> ScanSummary:
    """Return the summary of data sets, given their coordinates on the orthonormalised basis."""
    count = len(columns)
    is_independent = np.logical_and.accumulate(design.independent(reduced.triangles), axis=1)
    level_variance = np.square(level_sd * reduced.triangles[:, 0, 0])
    numbers = (np.full(count, part) for part in (reduced.log_noise, level_variance, *limits))
    return ScanSummary(
        columns**2, is_independent.repeat(count // len(is_independent), axis=0), *numbers
    )


def _marginal(likelihood: NormalStatement, problems: Array, g: Array) -> Array:
    """Return ln L at `g`, (problems, nodes), with the coefficients and any free
    noise integrated.
    """
    outside, inside, level_variance, log_noise, directions, low, high = problems
    noise = low
    if likelihood.noise_integral:
        integral = replace(likelihood.noise_integral, low=low, high=high)
        likelihood, noise = copy(likelihood), np.ones(1)
        likelihood.noise_integral = integral
    projection = Projection(
        outside[None, None],
        inside[None, None],
        np.ones(1),
        level_variance,
        np.full(g.shape, log_noise),
        directions,
    )
    return likelihood.marginal(projection, Scales(noise, g[None]))
