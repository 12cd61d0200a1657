"""Which reduction suits a model's indexed parameters."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from occamflow.evidence.concavity import is_concave
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.effects.by_group import ByGroup
from occamflow.evidence.effects.groups import Groups
from occamflow.evidence.effects.joint import Joint
from occamflow.evidence.effects.laplace import Laplace
from occamflow.evidence.effects.mixed import Mixed, linear_effects
from occamflow.evidence.effects.slots import in_scores
from occamflow.evidence.effects.sums import GroupSums
from occamflow.evidence.likelihood.base import Likelihood
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.likelihood.product import Product
from occamflow.model.expression import INDEX, Column, Name, calls_in
from occamflow.model.model import Model
from occamflow.model.observation import Observation

_FEW_ELEMENTS = 4  # are quicker as axes of the problem than by an estimate


def without_effects(model: Model) -> Effects | None:
    """The likelihood with as many of the indexed parameters taken out as can be, if any can."""
    prior = model.prior
    if not prior.groupings:
        return None
    linear = linear_effects(model)
    if not _are_few(model, prior.groupings.keys() - linear) and (estimated := _estimated(model)):
        return estimated
    return None if prior.groupings.keys().isdisjoint(linear) else Mixed(model, linear)


def _are_few(model: Model, names: Collection[str]) -> bool:
    is_discrete = any(model.prior[name].distribution.is_discrete for name in names)
    return sum(map(model.prior.size, names)) <= _FEW_ELEMENTS and not is_discrete


def _estimated(model: Model) -> Effects | None:
    """The finest grouping group by group, and the others from a Laplace fit, where each can be."""
    prior = model.prior
    indexed = [name for name in prior.names if name in prior.groupings]
    finest = prior.groupings[max(indexed, key=prior.size)].dimension
    inner = _by_group(
        model, [name for name in indexed if prior.groupings[name].dimension == finest]
    )
    integrated = inner.integrated if inner else ()
    others = [name for name in indexed if name not in integrated]
    holding = _holding(model, indexed)
    is_smooth = not any(prior[name].distribution.is_discrete for name in indexed)
    is_a_parent = any(
        set(prior.laws[name].parameters) & {*indexed} for name in prior.laws.keys() - indexed
    )
    if (
        _are_few(model, others)
        or not is_smooth
        or is_a_parent
        or not all(map(_is_pointwise, holding))
    ):
        return inner
    joint = Joint(model, holding, [*integrated, *others])
    if tuple(slot.name for slot in joint.layout.nested[: len(integrated)]) != integrated:
        inner, others = None, indexed
    return Laplace(joint, others, inner or _apart_from(model, ()), _apart_from(model, holding))


def _by_group(model: Model, names: Sequence[str]) -> ByGroup | None:
    """Of these effects of one grouping, if each acts on the rows of its own group alone."""
    prior, holding, parts = model.prior, _holding(model, names), []
    if any(set(prior.laws[other].parameters) & {*names} for other in prior.laws.keys() - names):
        return None
    for own in holding:
        indexings = (node.arguments for node in calls_in(*own.formulas) if node.function == INDEX)
        places = {column for name, column in indexings if name in map(Name, names)}
        match list(places):
            case [Column(column)] if _is_pointwise(own):
                parts.append(GroupSums(model, own, column, prior.size(names[0])))
            case _:
                return None
    groups = Groups(prior, names, parts, model.rows)
    if not groups.are_independent():
        return None
    scored, slots = in_scores(holding, prior, names, is_indexed=False)
    return ByGroup(
        groups, _apart_from(model, holding), all(is_concave(own, slots) for own in scored)
    )


def _holding(model: Model, names: Collection[str]) -> list[Observation]:
    return [own for own in model.observations if not set(names).isdisjoint(own.parameters)]


def _is_pointwise(observation: Observation) -> bool:
    return not (observation.block or observation.covariance or observation.has_random_rows)


def _apart_from(model: Model, observations: Collection[Observation]) -> Likelihood:
    """The likelihood of the other statements, with only basis coefficients integrated."""
    others = [own for own in model.observations if own not in observations]
    factors: list[Likelihood] = [
        Pointwise(model, own) for own in others if not (own.block or own.covariance)
    ]
    if joined := tuple(own for own in others if own.block or own.covariance):
        factors.append(Gaussian(replace(model, observations=joined), (), integrate_noise=False))
    return Product(model, factors)
