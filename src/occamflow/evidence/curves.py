"""Gull's scan over orders under the default prior.

One factorisation serves every order, and every data set that differs only in y. A single
data set takes the same steps as each of many, and so gives the same digits.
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

_ZELLNER_SIOW = Distribution(HALFNORMAL, (ONE,))

# What there is to say of one model on one data set.
PLAIN, AT_LOWER_EDGE, AT_UPPER_EDGE, DEPENDENT, TOO_MANY = range(5)


class Summary(NamedTuple):
    """All that a scan needs of its data sets, which run along the first axis."""

    squares: Array  # that each further function explains, and lastly what all of them leave
    is_independent: Array  # whether the functions are, up to each
    log_noise: Array
    level_variance: Array
    low: Array  # the limits of the noise, which are equal where it is known
    high: Array


class Fits(NamedTuple):
    """Least-squares fits of some of a scan's functions. The arrays run along the fits."""

    summary: Summary
    data_set: Array
    size: Array  # the number of functions
    residual: Array
    explained: Array  # by the functions other than the mean level
    width: float = 1.0  # of the prior on their coefficients, as a multiple of the default


class Scanned(NamedTuple):
    """Each is by data set and model."""

    log_evidence: Array
    error: Array
    max_log_likelihood: Array
    remark: Array


def scan_key(model: Model) -> Hashable | None:
    """Equal for models whose bases nest. None if a model needs more than the scan offers."""
    own = model.lone
    if not (own and (block := own.block)) or block.range or own.data.rows < 2:
        return None
    if own.log_jacobian == -np.inf or block.has_subsets:
        return None
    if len(model.parameters) > 1 or (model.parameters and not free_noise(model, own)):
        return None
    if model.prior.distributions.get(own.precision, _ZELLNER_SIOW) != _ZELLNER_SIOW:
        return None
    priors = (own.level, *(model.prior.distributions[name] for name in model.parameters))
    last = block.terms[-1].stem if block.terms else None
    statement = own.column, own.transform, own.distribution, own.covariance
    return statement, priors, block.has_constant, block.terms[:-1], last


def scan(models: Sequence[Model]) -> list[Evidence]:
    """The evidences of models with equal keys, without their posterior draws."""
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
    solver = Scan([models[_largest(sizes, models)]], list(sizes.values()))
    columns = (part[0].tolist() for part in solver.solve(solver.of_model(solver.largest)))
    evidences = {}
    for key, log_evidence, error, best, remark in zip(sizes, *columns, strict=True):
        method, warnings = (EXACT, ()) if remark == PLAIN else remarked(models[key], remark)
        draws = partial(draw, key) if draw and log_evidence > -np.inf else None
        evidences[key] = Evidence(log_evidence, error, best, method, warnings, draws)
    return evidences


def _largest(sizes: Mapping[Key, int], models: Mapping[Key, Model]) -> Key:
    """Return the largest model with fewer functions than rows, or the first if there is none."""
    rows = models[max(sizes, key=sizes.__getitem__)].rows
    return max(sizes, key=lambda key: sizes[key] if sizes[key] < rows else 0)


def remarked(model: Model, remark: int) -> tuple[str, tuple[str, ...]]:
    """The method and warnings that go with a remark."""
    if remark == PLAIN:
        return EXACT, ()
    if remark in (AT_LOWER_EDGE, AT_UPPER_EDGE):
        side = "lower" if remark == AT_LOWER_EDGE else "upper"
        return EXACT, (edge_warning(model, model.parameters[0], side),)
    excluded = Evidence.dependent_functions()
    if remark == TOO_MANY:
        excluded = Evidence.too_many_functions(model.basis_size, model.rows)
    return excluded.method, excluded.warnings


class Scan:
    """Models with equal keys, ready for any number of data sets of as many rows as their own."""

    def __init__(self, models: Sequence[Model], sizes: Sequence[int] | None = None) -> None:
        """If `sizes` gives every model's basis size, `models` need only hold the largest."""
        given = {index: model.basis_size for index, model in enumerate(models)}
        self.largest = models[_largest(given, dict(enumerate(models)))]
        self._rows = self.largest.rows
        all_sizes = np.array(sizes or list(given.values()))
        self._fits = all_sizes < self._rows  # the models that leave a degree of freedom
        self._sizes = all_sizes[self._fits]
        own = _statement(self.largest)
        self.design = Design(own, ())
        self._likelihood = NormalStatement(self.design, free_noise(self.largest, own))
        noise = free_noise(self.largest, own, best_fit=True)
        self._at_best = NormalStatement(self.design, noise, best_fit=True)
        self.is_stackable = self.design.is_stackable and bool(self._fits.any())

    def of_model(self, model: Model) -> Summary:
        """For `largest`, or the same model bound to other data."""
        own = _statement(model)
        design = self.design if model is self.largest else Design(own, ())
        if self.is_stackable:
            reduced, columns = design.reduce_stack(own.data)
        else:
            reduced = design.fixed
            columns = reduced.triangles[:, :, -1]
        level_sd = own.level.sd if own.level else np.inf
        return _summary(design, reduced, columns, level_sd, _noise_limits(model))

    def of_stack(self, data: Data) -> Summary:
        """If stackable: for data sets, as in `Design.reduce_stack`, that leave the model as it is.

        Only the default priors are set anew. y must have the axis of data sets.
        """
        model, level_sd = self.largest, np.inf
        own = _statement(model)
        ys = data.columns[own.column]
        if own.level:
            sd = own.distribution.arguments[1]
            errors = None if names_in(sd) else evaluate(sd, data)
            level_sd = defaults.level_prior(ys, errors, None).sd
        limits = defaults.noise_limits(ys) if model.defaults else _noise_limits(model)
        return _summary(self.design, *self.design.reduce_stack(data), level_sd, limits)

    def solve(self, summary: Summary) -> Scanned:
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

    def _solve(self, summary: Summary, data_set: Array, size: Array) -> tuple[Array, ...]:
        """The fields of Scanned, for each pair of a data set and a number of functions."""
        squares = summary.squares.copy()
        residual = squares[:, ::-1].cumsum(1)[:, ::-1][data_set, size]
        squares[:, : int(self.design.block.has_level)] = 0
        explained = squares.cumsum(1)[data_set, size - 1]
        return self.of_fits(Fits(summary, data_set, size, residual, explained))

    def of_fits(self, fits: Fits) -> tuple[Array, ...]:
        """The fields of Scanned, for each fit."""
        rows, size, residual = self._rows, fits.size, fits.residual
        problems, signal = self._over_signal(fits)
        low, high = problems[-2:, :, 0]
        values, errors = over_signal(*signal)
        best = _marginal(self._at_best, problems, np.full((len(size), 1), np.inf))[:, 0]

        remark = np.full(len(size), PLAIN)
        if self._likelihood.noise_integral:
            freedom = rows - size
            sigma, margin = np.sqrt(residual / freedom), np.exp(1.5 / np.sqrt(2 * freedom))
            remark[sigma / margin < low] = AT_LOWER_EDGE
            remark[sigma * margin > high] = AT_UPPER_EDGE
        return values, errors, best, remark

    def draw_signals(self, fits: Fits, of: Array, random: Random) -> Array:
        """A posterior draw of g for each of these indices into the fits."""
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
    own = _statement(model)
    if found := free_noise(model, own):
        return found[1].low, found[1].high
    noise = evaluate(own.noise[0], own.data)
    return noise, noise


def _summary(
    design: Design,
    reduced: ReducedDesign,
    columns: Array,
    level_sd: Array | float,
    limits: Sequence[Array],
) -> Summary:
    count = len(columns)
    is_independent = np.logical_and.accumulate(design.independent(reduced.triangles), axis=1)
    level_variance = np.square(level_sd * reduced.triangles[:, 0, 0])
    numbers = (np.full(count, part) for part in (reduced.log_noise, level_variance, *limits))
    return Summary(
        columns**2, is_independent.repeat(count // len(is_independent), axis=0), *numbers
    )


def _marginal(likelihood: NormalStatement, problems: Array, g: Array) -> Array:
    """ln L at `g`, of shape (problems, nodes), with the coefficients and any free noise gone."""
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
        np.broadcast_to(log_noise, g.shape),
        directions,
    )
    return likelihood.marginal(projection, Scales(noise, g[None]))
