"""What keeps the entropic weight of a hierarchical model from needing an axis for each effect.

The mean of S is a sum over rows, so it needs only each row's own effects. The mutual information
follows the chain rule: with hyperparameters h and effects u,

    I(h, u; D) = E[ln p(D | h, u) - ln p(D | h)] + I(h; D),

and the marginal likelihood p(D | h) comes from the same reductions as for an evidence.
"""

from dataclasses import fields, replace

import numpy as np

from occamflow.arrays import Array, Random, Values
from occamflow.entropy.reference import Reference
from occamflow.evidence.batch import Batch
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.effects.by_group import ByGroup
from occamflow.evidence.effects.choice import without_effects
from occamflow.evidence.effects.conjugate import Conjugate
from occamflow.evidence.effects.linear_mixed import LinearMixedModel
from occamflow.model.expression import Expression
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program
from occamflow.model.simulation import DataSets


def can_share_scores(model: Model, reference: Reference) -> bool:
    """Return whether the mean of S stays the same if all elements of a parameter share a score.

    It does if S is a sum over rows of which each uses one element of each indexed parameter,
    because the mean of a sum does not depend on how its terms are correlated.
    """
    prior = model.prior
    arguments = [formula for each in prior.distributions.values() for formula in each.arguments]
    rows_interact = any(
        observation.covariance
        or reference.columns[observation.column].covariance
        or observation.has_random_rows
        or model.causes(observation)
        or observation.data.couples_rows(*observation.all_formulas, *arguments)
        for observation in model.observations
    )
    return not rows_interact and all(len(each.indices) == 1 for each in prior.groupings.values())


class MarginalBatch:
    """ln p(D | hyperparameters) for each of many data sets, with the methods of a `Batch`."""

    def __init__(self, model: Model, sets: DataSets, effects: Effects) -> None:
        self.likelihood, self._prior, self._count = effects, model.prior, len(sets)
        # The batch's model has one more parameter, which is the number of the data set.
        (self._set_number,) = set(effects.model.prior.names) - set(model.prior.names)
        self.parameters = [name for name in model.prior.names if name not in effects.integrated]
        self.names = model.prior.axes(self.parameters)
        jacobians = [each.log_jacobians(sets.columns[each.column]) for each in model.observations]
        self._log_jacobians = np.sum(jacobians, axis=0)

    @classmethod
    def of(cls, model: Model, sets: DataSets) -> "MarginalBatch | None":
        """Return the batch, or None if the effects cannot be integrated for many sets at once.

        The model must be in its explicit form, without basis terms.
        """
        # The reductions try a model at draws from its prior, which look up the first few sets.
        padded = sets[np.arange(max(len(sets), 8)) % len(sets)]
        on_sets = Batch(model, padded, (), integrate_noise=False).likelihood.model
        observations = tuple(map(_ObservationOfSets.of, on_sets.observations))
        effects = without_effects(replace(on_sets, observations=observations))
        return (
            cls(model, sets, effects)
            if isinstance(effects, LinearMixedModel | ByGroup | Conjugate)
            else None
        )

    def log_likelihood(self, index: Array, scores: Array, random: Random | None = None) -> Array:
        """Return ln p(D | hyperparameters) of the sets `index`, each at its row of `scores`."""
        return self._at(index, self._prior.values(self._prior.split(self.parameters, scores)))

    def at_values(self, values: Values) -> Array:
        """Return ln p(D | hyperparameters) of each set at its own values."""
        return self._at(np.arange(self._count), {name: values[name] for name in self.parameters})

    def _at(self, index: Array, values: Values) -> Array:
        logs = self.likelihood({**values, self._set_number: index[:, None] * 1.0})
        return logs + self._log_jacobians[index]


class Hierarchy:
    """A model whose effects can be integrated out of many simulated data sets at once."""

    def __init__(self, model: Model, trial: MarginalBatch) -> None:
        self.model, self.hyperparameters = model, trial.parameters
        self.effects = trial.likelihood.integrated  # with any other parameters that go with them
        self.cost = trial.likelihood.cost  # of one marginal likelihood
        is_chained = any(map(model.causes, model.observations))
        self._is_gaussian = isinstance(trial.likelihood, LinearMixedModel) and not is_chained

    @classmethod
    def of(cls, model: Model) -> "Hierarchy | None":
        """Return the hierarchy of a model in explicit form, if it has one that a batch can take."""
        if not model.prior.groupings or any(each.has_random_rows for each in model.observations):
            return None
        observed = DataSets({each.column: each.raw[None] for each in model.observations})
        trial = MarginalBatch.of(model, observed)
        return cls(model, trial) if trial else None

    def batch(self, sets: DataSets) -> MarginalBatch:
        batch = MarginalBatch.of(self.model, sets)
        assert batch is not None
        return batch

    def information_on_effects(self, sets: DataSets, truth: Values, random: Random) -> Array:
        """Return, for each set, an unbiased estimate of I(effects; D | hyperparameters).

        In a linear mixed model that information is half a log determinant, which is the ratio of
        the two likelihoods for data without any misfit. So there it has no scatter at all.
        """
        if self._is_gaussian:
            sets, truth = self._without_misfit(sets, truth)
        conditional = Batch(self.model, sets, (), integrate_noise=False).at_values(truth)
        return conditional - self.batch(sets).at_values(truth)

    def _without_misfit(self, sets: DataSets, truth: Values) -> tuple[DataSets, Values]:
        """Return the truth with each effect at its prior's mean, and normal data at their means."""
        centred = self.model.prior.values(
            dict.fromkeys(self.effects, np.zeros((len(sets), 1))), truth
        )
        columns = dict(sets.columns)
        for observation in self.model.observations:
            if observation.is_gaussian:
                (mean,) = Program(observation.distribution.arguments[:1], observation.data)(centred)
                shape = columns[observation.column].shape
                columns[observation.column] = observation.as_recorded(mean + np.zeros(shape))
        return DataSets(columns), centred


class _ObservationOfSets(Observation):
    """A batch's statement, whose value is that of the data set that a point names.

    Reductions that read the value, and not the density, would otherwise see a blank column.
    """

    @classmethod
    def of(cls, observation: Observation) -> "_ObservationOfSets":
        return cls(
            **{field.name: getattr(observation, field.name) for field in fields(observation)}
        )

    @property
    def value(self) -> Expression:
        return self.distribution.formula("x", super().value)
