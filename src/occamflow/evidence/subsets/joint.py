"""Present subsets to the sampler together with the parameters that cannot be integrated out.

Every state has the same dimensions, whatever its subset: a parameter that is out simply follows its
prior. So no reversible jumps are needed.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from occamflow.arrays import LOG_ROOT_TWO_PI, Array, Random, Values, take
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.likelihood.gaussian import with_normal_reductions
from occamflow.evidence.problem import ModelProblem
from occamflow.evidence.reductions import exact_problem
from occamflow.evidence.subsets.members import member
from occamflow.evidence.subsets.space import SubsetSpace, likeness_of
from occamflow.evidence.subsets.whitening import Whitening
from occamflow.inference.budget import Budget
from occamflow.model.distribution import Distribution
from occamflow.model.expression import ONE, Number
from occamflow.model.families import FAMILIES, NORMAL
from occamflow.model.model import Model
from occamflow.model.selection import INCLUSION_RATE, Selection
from occamflow.model.simulation import basis_functions

_WORK_PER_PRODUCT = 25.0  # of two functions in a subset
_EXPANSIONS = 16  # of ln L at guiding draws, whose mean sets the whitening
_SPACING = 3e-3  # of an sd, for finite differences


class JointTarget(NamedTuple):
    """What to sample, and the way from its states to draws of the model's parameters."""

    space: SubsetSpace
    complete: Callable[[Array, Array, Random], Draws]  # from subsets and points of the space


def joint_target(
    model: Model, selection: Selection, guide: Values, budget: Budget, random: Random
) -> JointTarget:
    """Build the sampler's target. `guide` holds draws of every parameter, near the posterior."""
    if selection.coefficients:
        return _WithCoefficients(model, selection, guide, budget).joint(guide, random)
    return _with_basis(model, selection, guide, budget, random)


def _with_basis(
    model: Model, selection: Selection, guide: Values, budget: Budget, random: Random
) -> JointTarget:
    """Build the target under the default prior, whose coefficients the likelihood integrates."""
    distributions = {
        name: distribution
        for name, distribution in model.prior.distributions.items()
        if name != INCLUSION_RATE
    }
    distributions |= dict.fromkeys(selection.switches, Distribution(FAMILIES["point"], (ONE,)))
    all_in = replace(model, prior=model.prior.with_distributions(distributions))
    likelihood = exact_problem(all_in).likelihood
    # The switches are no axes of this problem. They are set for each point.
    problem = ModelProblem(likelihood, dict.fromkeys(selection.switches, np.ones((1, 1))), budget)
    observation = next(
        observation
        for observation in model.with_blocks
        if observation.block and observation.block.switches
    )
    assert observation.block is not None
    widths = np.array([term.size for term in observation.block.terms if term.switch])

    def log_likelihood(subsets: Array, points: Array) -> Array:
        factorising = _WORK_PER_PRODUCT * np.sum((subsets @ widths) ** 2)
        problem.spend(len(points), len(points) * problem.cost + factorising)
        return likelihood(problem.values(points, selection.switched(subsets)), random)

    def complete(subsets: Array, points: Array, random: Random) -> Draws:
        return likelihood.complete(problem.values(points, selection.switched(subsets)), random)

    functions = basis_functions(observation, take(guide, slice(1)))[
        0, observation.block.always.size :
    ]
    functions = functions - functions.mean(1, keepdims=True)
    likeness = likeness_of(functions @ functions.T, widths)
    starts = problem.points_of(guide)
    return JointTarget(
        SubsetSpace(log_likelihood, selection.log_prior, likeness, starts, starts.shape[1]),
        complete,
    )


class _WithCoefficients:
    """The target under `prior=`, where coefficients are parameters and are zero if a term is out.

    Whitening needs their prior to be normal. So each gets a normal stand-in, which pulls on it as
    its true prior does near the posterior, and the likelihood takes the ratio of the two.
    """

    def __init__(self, model: Model, selection: Selection, guide: Values, budget: Budget) -> None:
        self._selection, self._budget = selection, budget
        self._names = names = list(selection.switch_of)
        self._prior = distribution = model.prior[names[0]]
        low, centre, high = (
            np.median(distribution.from_score(np.full(1, z), guide)) for z in (-1, 0, 1)
        )
        drawn = np.hstack([guide[name] for name in names])
        is_in = drawn != 0
        scores = np.nan_to_num(distribution.to_score(drawn, guide), posinf=0, neginf=0)
        # A stand-in's sd is the typical ratio of a draw's offset to its score under the true prior.
        squares = np.sum(is_in * (drawn - centre) ** 2, 0) + ((high - low) / 2 or 1.0) ** 2
        self._centre, self._sds = centre, np.sqrt(squares / (np.sum(is_in * scores**2, 0) + 1))

        full = member(model, selection, np.ones(len(selection.labels), dtype=bool))
        stand_ins = (
            Distribution(NORMAL, (Number(float(centre)), Number(sd))) for sd in self._sds.tolist()
        )
        prior = full.prior.with_distributions(
            full.prior.distributions | dict(zip(names, stand_ins, strict=True))
        )
        self._problem = ModelProblem(with_normal_reductions(replace(full, prior=prior)), {}, budget)

        # The problem's axes in the order of the whitening: the others, and then the coefficients.
        places = {name: place for place, name in enumerate(names)}
        self._order = np.argsort(
            [places.get(name, -1) for name in self._problem.names], kind="stable"
        )
        self._always = len(self._order) - len(names)

    def joint(self, guide: Values, random: Random) -> JointTarget:
        """Fit the whitening to expansions of ln L at the guiding draws, and return the target."""
        selection, order, always = self._selection, self._order, self._always
        points = self._problem.points_of(guide)
        centre, spacings = points.mean(0), _SPACING * np.maximum(points.std(0), 1e-6)
        # The mean of the expansions at some draws suits typical subsets better than that at
        # the centre does, where every doubtful coefficient is shrunk.
        sample = points[:_EXPANSIONS]
        _, gradients, curvatures = self._problem.expansion(
            sample, np.tile(spacings, (len(sample), 1))
        )
        gradient = np.mean(gradients + np.matvec(curvatures, sample - centre), axis=0)
        curvature = curvatures.mean(0)[order][:, order]
        widths = np.array([len(names) for names in selection.coefficients])
        absent = np.concatenate([np.zeros(always), -self._centre / self._sds])
        self._whitening = Whitening(centre[order], gradient[order], curvature, widths, absent)

        starts = random.standard_normal(points.shape)
        starts[:, :always] = self._whitening.of_other_axes(points[:, order[:always]])
        cross = curvature[:always, always:]
        explained = cross.T @ np.linalg.solve(curvature[:always, :always] + np.eye(always), cross)
        likeness = likeness_of(curvature[always:, always:] - explained, widths)
        space = SubsetSpace(self._log_likelihood, selection.log_prior, likeness, starts, always)
        return JointTarget(space, self._complete)

    def _values(self, subsets: Array, deviates: Array) -> tuple[dict[str, Array], Array]:
        """Return the parameters, and ln of the factor that makes their prior a standard normal."""
        points, log_factors = self._whitening(subsets, deviates)
        others = self._problem.values(points[:, np.argsort(self._order)])
        is_in = self._whitening.active(subsets)[:, self._always :]
        scores = points[:, self._always :]
        coefficients = np.where(is_in, self._centre + self._sds * scores, 0.0)
        values = others | dict(zip(self._names, coefficients.T[..., None], strict=True))
        log_stand_ins = -0.5 * scores**2 - np.log(self._sds) - LOG_ROOT_TWO_PI
        log_ratios = self._prior.log_density(coefficients, values) - log_stand_ins
        return values, log_factors + np.sum(log_ratios, axis=1, where=is_in)

    def _log_likelihood(self, subsets: Array, deviates: Array) -> Array:
        values, log_factors = self._values(subsets, deviates)
        work = len(subsets) * self._problem.cost + self._whitening.work(subsets)
        self._problem.spend(len(subsets), work)
        return self._problem.likelihood(values) + log_factors

    def _complete(self, subsets: Array, deviates: Array, random: Random) -> Draws:
        return self._problem.likelihood.complete(self._values(subsets, deviates)[0], random)
