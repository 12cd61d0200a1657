"""One model's priors at every width: their densities, and the model that they make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.checks.widths import AS_WRITTEN, WIDTHS, PosteriorRange, at_width
from occamflow.errors import StudyError
from occamflow.evidence.user_likelihood import is_defined_at
from occamflow.model import checks
from occamflow.model.distribution import Distribution, log_density
from occamflow.model.expression import Number, multiply, names_in, stem
from occamflow.model.families import FAMILIES, HALFNORMAL, Family
from occamflow.model.model import Model
from occamflow.model.observation import BASIS_PRECISION, Observation
from occamflow.model.program import Program
from occamflow.model.settling import settle

# The mean level, and coefficients under `range=`, are not parameters. Their normal prior sees only
# their sum of squares, which stands in for them under these names, with any statement's tag.
# No formula can spell either.
LEVEL, RANGE = "mean level", "basis range"
# The prior on subsets sees only how many terms are in. Its width multiplies the odds of each.
INCLUSION = "inclusion odds"

# Which priors are changed, each to a place in WIDTHS.
WidthChoice = Mapping[str, int]

_WIDEST_G = 100  # on the coefficients, so 10,000 on g
_PROBES_PER_WIDTH = 16
_NUMBERS_AT_ONCE = 2**18


def prior_names(model: Model) -> list[str]:
    levels = (LEVEL + own.tag for own in model.observations if own.level)
    ranges = (RANGE + own.tag for own in model.observations if own.block and own.block.range)
    switches = model.selection.priors if model.selection else {}
    own = (name for name in model.prior.distributions if name not in switches)
    return [*own, *levels, *ranges, *[INCLUSION] * bool(switches)]


def statement_of(model: Model, name: str) -> Observation:
    """That to whose basis terms this prior belongs."""
    return next(own for own in model.observations if stem(name) + own.tag == name)


def variable_priors(model: Model) -> list[str]:
    """A range or a population with parameters of its own is varied through their priors.

    An angle's prior is left alone: it has no edge to move, and more turns would change nothing.
    """
    prior = model.prior
    populations = (*prior.groupings, *model.coefficients)
    fixed = [*model.angles, *(name for name in populations if prior.distributions[name].parameters)]
    for own in model.observations:
        if set(names_in(*own.all_formulas)) - set(names_in(*own.formulas)):
            fixed.append(RANGE + own.tag)
    return [name for name in prior_names(model) if name not in fixed]


def at_each_width(
    model: Model, name: str, bulk: PosteriorRange | None
) -> list[Distribution | None]:
    """A prior at each of WIDTHS. `bulk` is needed for the parameters that the study names."""
    if bulk is not None:
        return [at_width(model.prior.distributions[name], width, bulk) for width in WIDTHS.tolist()]
    if name == INCLUSION and model.selection:
        return [
            model.selection.with_odds_times(width).size_distribution for width in WIDTHS.tolist()
        ]
    if stem(name) == BASIS_PRECISION:
        return [
            Distribution(HALFNORMAL, (Number(1 / w),)) if w <= _WIDEST_G else None
            for w in WIDTHS.tolist()
        ]
    block = statement_of(model, name).block
    half = Number(block.size / 2 if stem(name) == RANGE and block else 0.5)
    return [Distribution(FAMILIES["gamma"], (half, Number(0.5 / w**2))) for w in WIDTHS.tolist()]


def widened(observation: Observation, width: float) -> Observation:
    """With the width multiplied of the prior on its basis's range, or else on its mean level."""
    level, block = observation.level, observation.block
    if block and block.range:
        extent = settle(multiply(Number(width), block.range), observation.data)
        return replace(observation, block=replace(block, range=extent))
    return replace(observation, level=level and level._replace(sd=width * level.sd))


class RescaledPriors:
    def __init__(
        self,
        model: Model,
        distributions: Mapping[str, Sequence[Distribution | None]],
        draws: Values,
    ) -> None:
        """`draws` are from the posterior under the priors as written."""
        self.model = model
        self.distributions = distributions
        self._typical = take(draws, slice(1))
        self._arguments: dict[str, Program] = {}
        self._is_own_defined: dict[tuple[str, int], bool] = {}

    def reach(self, names: Iterable[str]) -> Array:
        """At which widths all these priors exist."""
        return np.all(
            [
                [distribution is not None for distribution in self.distributions[name]]
                for name in names
            ],
            axis=0,
        )

    def log_densities(self, name: str, values: Values) -> Array:
        """(draws, widths), and as written at any width that the prior lacks."""
        count, size = values[name].shape
        blocks = (
            take(values, some) for some in slices(count, _NUMBERS_AT_ONCE // (size * len(WIDTHS)))
        )
        family = self._family(name)
        logs = np.concatenate(
            [
                log_density(family, own[name][..., None], self._arguments_at(name, own)).sum(1)
                for own in blocks
            ]
        )
        # The prior of a coefficient does not matter while its term is out.
        switch = self.model.selection and self.model.selection.switch_of.get(name)
        return np.where(values[switch] != 0, logs, 0) if switch else logs

    def probes(self, names: Iterable[str], others: Values, random: Random) -> dict[str, Array]:
        """Draws of these parameters from their priors at every width, beside draws of others."""
        count = _PROBES_PER_WIDTH * len(WIDTHS)
        values = {name: np.resize(value, (count, value.shape[1])) for name, value in others.items()}
        scores = special.ndtri((np.arange(_PROBES_PER_WIDTH) + 0.5) / _PROBES_PER_WIDTH)
        draw = np.arange(count)
        for name in names:
            size = self.model.prior.size(name)
            arguments = [
                np.broadcast_to(argument, (count, size, len(WIDTHS)))[draw, :, draw % len(WIDTHS)]
                for argument in self._arguments_at(name, values)
            ]
            mixed = random.permuted(scores[:, None].repeat(size, axis=1), axis=0)
            values[name] = self._family(name).from_score(mixed.repeat(len(WIDTHS), 0), arguments)
        return values

    def model_at(self, setting: WidthChoice) -> Model:
        model, distributions = self.model, dict(self.model.prior.distributions)
        for name, place in setting.items():
            if name in distributions:
                distributions[name] = self.distributions[name][place] or distributions[name]
            elif name == INCLUSION and model.selection:
                selection = model.selection.with_odds_times(float(WIDTHS[place]))
                distributions |= {
                    own: Distribution.from_call(distribution)
                    for own, distribution in selection.priors.items()
                }
                model = replace(model, selection=selection)
            else:
                model = model.replacing(widened(statement_of(model, name), float(WIDTHS[place])))
        return replace(model, prior=model.prior.with_distributions(distributions))

    def is_valid(self, setting: WidthChoice) -> bool:
        """Whether a study could have these priors: a probability must stay below 1, say."""
        written = set(self.model.parameters) - self.model.defaults
        if written.isdisjoint(setting):
            return True
        model = self.model_at(setting)
        sample = checks.probes(model.prior)
        try:
            for name, distribution in model.prior.distributions.items():
                if distribution.parameters:
                    checks.check_prior(name, model.prior, sample)
            for own in model.observations:
                checks.check_likelihood(own.distribution, own.block, own.data, sample)
        except StudyError:
            return False
        return all(self._leaves_own_defined(name, place) for name, place in setting.items())

    def _leaves_own_defined(self, name: str, place: int) -> bool:
        """Whether any log likelihood of the user's own has a value near both ends of this prior.

        Its calls are dear, so the other parameters stay at one draw from the posterior.
        """
        own = self.model.user_likelihood
        if not (own and name in own.parameters and place > AS_WRITTEN):
            return True
        if (name, place) not in self._is_own_defined:
            model, score = self.model_at({name: place}), special.ndtri(checks.UNDEFINED_SHARE)
            ends = (
                model.prior[name].from_score(np.full((1, 1), end), self._typical)
                for end in (-score, score)
            )
            self._is_own_defined[name, place] = all(
                is_defined_at(model, {**self._typical, name: end}) for end in ends
            )
        return self._is_own_defined[name, place]

    def _family(self, name: str) -> Family:
        distribution = self.distributions[name][AS_WRITTEN]
        assert distribution is not None
        return distribution.family

    def _arguments_at(self, name: str, values: Values) -> list[Array]:
        """Each broadcasts to (draws, elements, widths)."""
        if name not in self._arguments:
            distributions = filter(
                None,
                (
                    distribution or self.distributions[name][AS_WRITTEN]
                    for distribution in self.distributions[name]
                ),
            )
            formulas = [
                argument for distribution in distributions for argument in distribution.arguments
            ]
            self._arguments[name] = Program(formulas, self.model.prior.data_of(name))
        flat, count = self._arguments[name](values), len(self._family(name).arguments)
        return [np.stack(np.broadcast_arrays(*flat[first::count]), -1) for first in range(count)]
