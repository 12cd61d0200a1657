"""exp S(parameters) as a `Likelihood`, alone or times that of the data, for the engine."""

from collections.abc import Sequence

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, Values
from occamflow.entropy.divergence import Divergence
from occamflow.entropy.statement import split_mean
from occamflow.evidence.likelihood.base import (
    BLOCK,
    Draws,
    Likelihood,
    count_points,
    in_blocks,
    over_rows,
)
from occamflow.evidence.likelihood.gaussian import with_normal_reductions
from occamflow.evidence.likelihood.linear import Conditional, LinearParameters
from occamflow.evidence.likelihood.triangles import stacked_triangles
from occamflow.model.model import Model
from occamflow.model.program import Program


def plain_likelihood(model: Model) -> Likelihood:
    """Return the likelihood of the data with no parameter integrated out."""
    return with_normal_reductions(model, integrate_noise=False)


class Tilted(Likelihood):
    """exp S for any model and reference, with nothing integrated out."""

    def __init__(self, model: Model, divergence: Divergence, with_data: bool) -> None:
        self.model, self._divergence = model, divergence
        self.is_of_the_data, self.is_plain = with_data, False
        self._data = plain_likelihood(model) if with_data else None
        self._centres = []
        for observation in model.observations:
            centre = observation.distribution.formula(observation.distribution.family.centre)
            self._centres.append((Program([centre], observation.data), observation))
        self._widths = [statement.references[0].width for statement in divergence.statements]
        self.row_parameters = model.prior.names
        self.cost = self.completion_cost = divergence.cost + (self._data.cost if self._data else 0)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        total = self._divergence(values)[:, 0] + (self._data(values) if self._data else 0)
        return np.where(total < np.inf, total, -np.inf)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        """Return ln L and the data's arguments, then each centre over the reference's width."""
        arguments = self._data.probe(values)[1] if self._data else []
        centres = (
            observation.in_own_units(centre(values)[0]) / width
            for (centre, observation), width in zip(self._centres, self._widths, strict=True)
        )
        return self(values), [*arguments, *centres]

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        first = -len(self._centres)
        fisher_steps = (
            self._data.fisher_steps(arguments[:first], steps[:first]) if self._data else []
        )
        for step, observation in zip(steps[first:], self.model.observations, strict=True):
            fisher_steps += over_rows([step], observation.data.rows)
        return fisher_steps

    def complete(self, values: Values, random: Random) -> Draws:
        return Draws(dict(values), self(values))


class TiltedGaussian(Likelihood):
    """exp S for one normal statement against a Gaussian reference.

    It then acts on the mean like a second set of data, so the parameters in `linear` can be
    integrated out just as they are for the evidence.
    """

    def __init__(
        self, model: Model, divergence: Divergence, with_data: bool, linear: Sequence[str]
    ) -> None:
        self.model, self._divergence, self._with_data = model, divergence, with_data
        self.is_of_the_data, self.is_plain = with_data, False
        (self._observation,), (self._statement,) = model.observations, divergence.statements
        self._reference, data = self._statement.references[0], self._observation.data
        self._linear = LinearParameters(model.prior, linear)
        self.integrated, self.is_noisy = self._linear.names, self._linear.is_noisy
        sd = self._observation.distribution.arguments[1]
        formulas = [sd, *split_mean(self._observation, self.integrated)]
        self._program = Program(formulas, data)
        self.row_parameters = model.prior.names
        size, rows = len(linear) + 1, model.rows
        self._at_once = 8 * BLOCK // (rows * max(size, 8))
        per_row = 0.3 * data.operations(*formulas) + 3 * size * (1 + size / 16)
        self.cost = self.completion_cost = 200 * size + size**3 + rows * per_row
        if covariance := self._observation.covariance:
            self.cost = self.completion_cost = self.cost + 2 * covariance.cost(size)

    def __call__(self, values: Values, random: Random | None = None) -> Array:
        parts = []
        for count, block in in_blocks(values, self._at_once):
            total, conditional, _ = self._condition(count, block)
            if self.is_noisy:
                total += self._linear.corrections(conditional, block, random)
            parts.append(np.where(total < np.inf, total, -np.inf))
        return np.concatenate(parts)

    def probe(self, values: Values) -> tuple[Array, list[Array]]:
        count = count_points(values)
        _, conditional, (sd, mean, *factors) = self._condition(count, values)
        mean, in_prior_units = mean + np.zeros((count, self.model.rows)), np.zeros((1, 1))
        if factors:
            best = self._linear.draws(conditional, values, None, 1)[0]
            mean = mean + sum(value * factor for value, factor in zip(best, factors, strict=True))
            in_prior_units = (best[..., 0] / conditional.widths).T
        residuals, scales = self._whiten(self._observation.y - mean, sd, values)
        if covariance := self._observation.covariance:
            sd = sd * np.sqrt(covariance.variances(values))
        arguments = [mean, sd + 0 * mean, in_prior_units, residuals * scales, scales + 0 * mean]
        return self(values), arguments

    def fisher_steps(self, arguments: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
        fisher_steps = [
            self._reference.whiten(steps[0]),
            np.sqrt(2) * self._reference.whiten(steps[1]),
            steps[2],
        ]
        if self._with_data:
            residuals, scales = arguments[3:]
            fisher_steps += [steps[3] / scales, np.sqrt(2) * residuals * steps[4] / scales**2]
        return fisher_steps

    def complete(self, values: Values, random: Random) -> Draws:
        parts = []
        for count, block in in_blocks(values, self._at_once) if self.integrated else ():
            conditional = self._condition(count, block)[1]
            parts.append(self._linear.posterior_draw(conditional, block, random)[..., None])
        drawn = dict(zip(self.integrated, np.concatenate(parts, 1), strict=True)) if parts else {}
        return Draws({**values, **drawn}, self(values))

    def _whiten(self, columns: Array, sd: Array, values: Values) -> tuple[Array, Array]:
        """Return the columns whitened by the data's noise, and the sd of each whitened row."""
        if covariance := self._observation.covariance:
            whitened, scales = covariance.whiten(columns / sd, values)
            return whitened, sd * scales
        return columns / sd, sd

    def _condition(self, count: int, values: Values) -> tuple[Array, Conditional, list[Array]]:
        """Integrate out the linear parameters at `count` points.

        Returns the log integral, their conditional posterior, and the evaluated sd, offset and
        factors.
        """
        sd, offset, *factors = parts = self._program(values)
        rows, centre = self.model.rows, self._reference.arguments[0]
        columns = np.empty((len(factors) + 1, count, rows))
        for column, part in zip(columns, [*factors, centre - offset], strict=True):
            column[:] = part
        whitened = self._reference.whiten(columns)
        total = np.zeros(count) + np.reshape(
            self._statement.at_arguments([centre, sd], values, self._divergence.nodes)[0], -1
        )
        if self._with_data:
            columns[-1] = self._observation.y - offset
            by_noise, scales = self._whiten(columns, sd, values)
            whitened = np.concatenate([whitened, by_noise], axis=-1)
            total -= rows * (np.atleast_2d(np.log(scales)).mean(1) + LOG_ROOT_TWO_PI)
        triangles = np.ascontiguousarray(stacked_triangles(whitened).T)
        if not factors:
            unused = Conditional(triangles, triangles, triangles)
            return total - 0.5 * triangles[0, 0] ** 2, unused, parts
        conditional = self._linear.condition(triangles, values)
        return total + conditional.log_integral, conditional, parts
