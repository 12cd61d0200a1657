"""Rescales one model's priors to every width, with their densities and their models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, slices, take
from occamflow.checks.solver_trials import SolverTrials, Trial
from occamflow.checks.widths import AS_WRITTEN, WIDTHS, PosteriorRange, at_width
from occamflow.errors import StudyError
from occamflow.evidence.user_likelihood import is_defined_at
from occamflow.model import checks
from occamflow.model.distribution import Distribution, log_density
from occamflow.model.expression import Number, multiply, names_in, stem
from occamflow.model.families import FAMILIES, HALFNORMAL
from occamflow.model.model import Model
from occamflow.model.observation import BASIS_PRECISION, Observation
from occamflow.model.ode.binding import system_of, with_system
from occamflow.model.program import Program
from occamflow.model.settling import settle

# The mean level, and coefficients under `range=`, are not parameters. Their normal prior sees only
# their sum of squares, which stands in for them under these names, with any statement's tag.
# No formula can spell either.
LEVEL, RANGE = "mean level", "basis range"
# The prior on subsets sees only how many terms are in. Its width multiplies the odds of each.
INCLUSION = "inclusion odds"

# The names of the priors that are changed, each with the index of its width in WIDTHS.
WidthChoice = Mapping[str, int]

_WIDEST_G = 100  # on the coefficients, so 10,000 on g
_PROBES_PER_WIDTH = 16
_NUMBERS_AT_ONCE = 2**18


def prior_names(model: Model) -> list[str]:
    """Return the names of all a model's priors, including those on its basis terms and subsets."""
    levels = (LEVEL + observation.tag for observation in model.observations if observation.level)
    ranges = (
        RANGE + observation.tag
        for observation in model.observations
        if observation.block and observation.block.range
    )
    switches = model.selection.priors if model.selection else {}
    parameters = (name for name in model.prior.distributions if name not in switches)
    return [*parameters, *levels, *ranges, *([INCLUSION] if switches else [])]


def statement_of(model: Model, name: str) -> Observation:
    """Return the statement to whose basis terms a prior belongs."""
    return next(
        observation for observation in model.observations if stem(name) + observation.tag == name
    )


def variable_priors(model: Model) -> list[str]:
    """Return the names of the priors whose width can be varied.

    A range or a population that has parameters is varied through the priors of those. An angle's
    prior is left alone: it has no edge to move, and more turns would change nothing.
    """
    prior = model.prior
    populations = (*prior.groupings, *model.coefficients)
    fixed = [*model.angles, *(name for name in populations if prior.distributions[name].parameters)]
    for observation in model.observations:
        if set(names_in(*observation.all_formulas)) - set(names_in(*observation.formulas)):
            fixed.append(RANGE + observation.tag)
    return [name for name in prior_names(model) if name not in fixed]


def at_each_width(
    model: Model, name: str, extent: PosteriorRange | None
) -> list[Distribution | None]:
    """Return a prior at each of WIDTHS, with None where it cannot take the width.

    `extent` is needed for the parameters that the study names, and is None for the others.
    """
    if extent is not None:
        return [
            at_width(model.prior.distributions[name], width, extent) for width in WIDTHS.tolist()
        ]
    if name == INCLUSION and model.selection:
        return [
            model.selection.with_odds_times(width).size_distribution for width in WIDTHS.tolist()
        ]
    if stem(name) == BASIS_PRECISION:
        return [
            Distribution(HALFNORMAL, (Number(1 / width),)) if width <= _WIDEST_G else None
            for width in WIDTHS.tolist()
        ]
    block = statement_of(model, name).block
    half = Number(block.size / 2 if stem(name) == RANGE and block else 0.5)
    return [
        Distribution(FAMILIES["gamma"], (half, Number(0.5 / width**2))) for width in WIDTHS.tolist()
    ]


def widened(observation: Observation, width: float) -> Observation:
    """Return the statement with a rescaled prior on its basis's range, or else on its level."""
    level, block = observation.level, observation.block
    if block and block.range:
        new_range = settle(multiply(Number(width), block.range), observation.data)
        return replace(observation, block=replace(block, range=new_range))
    return replace(observation, level=level and level._replace(sd=width * level.sd))


class RescaledPriors:
    """One model's priors at each of WIDTHS.

    `distributions` maps a prior's name to the result of `at_each_width`. `draws` are from the
    posterior under the priors as written.
    """

    def __init__(
        self,
        model: Model,
        distributions: Mapping[str, Sequence[Distribution | None]],
        draws: Values,
    ) -> None:
        self.model = model
        self.distributions = distributions
        self._typical = take(draws, slice(1))
        self._arguments: dict[str, Program] = {}
        self._is_defined: dict[tuple[str, int], bool] = {}
        system = system_of(model)
        self._solver_trials = SolverTrials(system) if system else None
        self._trials: dict[frozenset[tuple[str, int]], Trial] = {}

    def reach(self, names: Iterable[str]) -> Array:
        """Return a mask of the widths at which all the named priors exist."""
        return np.all(
            [[prior is not None for prior in self.distributions[name]] for name in names],
            axis=0,
        )

    def log_densities(self, name: str, values: Values) -> Array:
        """Return the log density of a prior at each draw and width, of shape (draws, widths).

        At a width that the prior cannot take, it is the density as written.
        """
        count, size = values[name].shape
        blocks = (
            take(values, chunk) for chunk in slices(count, _NUMBERS_AT_ONCE // (size * len(WIDTHS)))
        )
        family = self._as_written(name).family
        logs = np.concatenate(
            [
                log_density(family, block[name][..., None], self._arguments_at(name, block)).sum(1)
                for block in blocks
            ]
        )
        # The prior of a coefficient does not matter while its term is out.
        switch = self.model.selection and self.model.selection.switch_of.get(name)
        return np.where(values[switch] != 0, logs, 0) if switch else logs

    def probes(self, names: Iterable[str], others: Values, random: Random) -> dict[str, Array]:
        """Return stratified draws of the named parameters from their priors at every width.

        The other parameters take the values in `others`, repeated as needed. These points show
        where a rescaled prior has weight that no posterior draw has seen.
        """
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
            family = self._as_written(name).family
            values[name] = family.from_score(mixed.repeat(len(WIDTHS), 0), arguments)
        return values

    def model_at(self, choice: WidthChoice) -> Model:
        """Return the model with the chosen priors rescaled, and any solver set to suit them."""
        model, trial = self._with_priors(choice), self._trial(choice)
        return with_system(model, trial.for_refit) if trial and trial.for_refit else model

    def is_affordable(self, choice: WidthChoice) -> bool:
        """Return whether any differential equations stay quick enough for a refit to be tried."""
        try:
            trial = self._trial(choice)
        except StudyError:  # from a user's function, which was not written for these priors
            return False
        return trial is None or trial.for_refit is not None

    def _trial(self, choice: WidthChoice) -> Trial | None:
        """Return a trial of the differential equations, if there are any and a prior is wider."""
        if not self._solver_trials or all(place <= AS_WRITTEN for place in choice.values()):
            return None
        if (key := frozenset(choice.items())) not in self._trials:
            self._trials[key] = self._solver_trials.tried(self._with_priors(choice))
        return self._trials[key]

    def _with_priors(self, choice: WidthChoice) -> Model:
        """Return the model with the chosen priors rescaled."""
        model, distributions = self.model, dict(self.model.prior.distributions)
        for name, place in choice.items():
            if name in distributions:
                distributions[name] = self.distributions[name][place] or distributions[name]
            elif name == INCLUSION and model.selection:
                selection = model.selection.with_odds_times(float(WIDTHS[place]))
                distributions |= {
                    switch: Distribution.from_call(prior)
                    for switch, prior in selection.priors.items()
                }
                model = replace(model, selection=selection)
            else:
                model = model.replacing(widened(statement_of(model, name), float(WIDTHS[place])))
        return replace(model, prior=model.prior.with_distributions(distributions))

    def is_valid(self, choice: WidthChoice) -> bool:
        """Return whether a study could have these priors. A probability must stay below 1, say."""
        written = set(self.model.parameters) - self.model.defaults
        if written.isdisjoint(choice):
            return True
        model = self._with_priors(choice)
        sample = checks.probes(model.prior)
        try:
            for name, prior in model.prior.distributions.items():
                if prior.parameters:
                    checks.check_prior(name, model.prior, sample)
            if trial := self._trial(choice):
                if not trial.is_valid or not any(map(len, trial.solved.values())):
                    return trial.is_valid
                model, sample = trial.model, trial.solved
            for observation in model.observations:
                checks.check_likelihood(
                    observation.distribution, observation.block, observation.data, sample
                )
        except StudyError:
            return False
        return all(
            self._keeps_user_likelihood_defined(name, place) for name, place in choice.items()
        )

    def _keeps_user_likelihood_defined(self, name: str, place: int) -> bool:
        """Return whether any log likelihood of the user's has a value near both ends of a prior.

        Its calls are expensive, so the other parameters stay at one draw from the posterior.
        """
        statement = self.model.user_likelihood
        if not (statement and name in statement.parameters and place > AS_WRITTEN):
            return True
        if (name, place) not in self._is_defined:
            model, score = self._with_priors({name: place}), special.ndtri(checks.UNDEFINED_SHARE)
            ends = (
                model.prior[name].from_score(np.full((1, 1), end), self._typical)
                for end in (-score, score)
            )
            self._is_defined[name, place] = all(
                is_defined_at(model, {**self._typical, name: end}) for end in ends
            )
        return self._is_defined[name, place]

    def _as_written(self, name: str) -> Distribution:
        prior = self.distributions[name][AS_WRITTEN]
        assert prior is not None
        return prior

    def _arguments_at(self, name: str, values: Values) -> list[Array]:
        """Return a prior's arguments, each of which broadcasts to (draws, elements, widths)."""
        if name not in self._arguments:
            written = self._as_written(name)
            priors = (prior or written for prior in self.distributions[name])
            formulas = [argument for prior in priors for argument in prior.arguments]
            self._arguments[name] = Program(formulas, self.model.prior.data_of(name))
        flat, count = self._arguments[name](values), len(self._as_written(name).arguments)
        return [np.stack(np.broadcast_arrays(*flat[first::count]), -1) for first in range(count)]
