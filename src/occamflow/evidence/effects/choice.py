"""Which reduction suits a model's indexed parameters."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from occamflow.evidence.effects.base import Effects
from occamflow.evidence.effects.by_group import ByGroup, Subgroups
from occamflow.evidence.effects.canonical import Canonical
from occamflow.evidence.effects.count_sums import count_sums
from occamflow.evidence.effects.groups import Groups, Part
from occamflow.evidence.effects.joint import Joint
from occamflow.evidence.effects.laplace import Laplace
from occamflow.evidence.effects.layout import Membership
from occamflow.evidence.effects.mixed import Mixed, linear_effects
from occamflow.evidence.effects.slots import in_scores
from occamflow.evidence.effects.sums import GroupSums
from occamflow.evidence.likelihood.base import Likelihood, block_for
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.likelihood.product import Product
from occamflow.evidence.structure.concavity import is_concave
from occamflow.model.model import Model
from occamflow.model.observation import Observation

_FEW_ELEMENTS = 4  # are quicker as axes of the problem than by an estimate


def without_effects(model: Model) -> Effects | None:
    """The likelihood with as many of the indexed parameters taken out as can be, if any can."""
    indexed = [name for name in model.prior.names if name in model.prior.groupings]
    linear = linear_effects(model) if indexed else []
    if not _are_few(model, {*indexed} - {*linear}) and (estimated := _estimated(model, indexed)):
        return estimated
    return None if {*indexed}.isdisjoint(linear) else Mixed(model, linear)


def _are_few(model: Model, names: Collection[str]) -> bool:
    return sum(map(model.prior.size, names)) <= _FEW_ELEMENTS and not _any_discrete(model, names)


def _any_discrete(model: Model, names: Collection[str]) -> bool:
    return any(model.prior[name].family.is_discrete for name in names)


def _estimated(model: Model, indexed: Sequence[str]) -> Effects | None:
    """The finest grouping group by group, and the others from a Laplace fit, where each can be."""
    inner = _by_group(model, _finest(model, indexed))
    others = [name for name in indexed if not inner or name not in inner.integrated]
    if _are_few(model, others):
        return inner
    if inner and not inner.is_noisy:  # exact sums can in turn be gathered into larger groups
        return _by_group(model, _finest(model, others), inner) or inner
    holding = _holding(model, indexed)
    # Where a user's function is to blame for the lack of groups, a row may depend on any effect.
    is_mixing = not inner and any(own.data.couples_rows(*own.formulas) for own in holding)
    is_sparse = all(map(_is_pointwise, holding)) and not is_mixing
    if not is_sparse or _any_discrete(model, indexed) or _are_parents(model, indexed):
        return inner
    finest = inner.integrated if inner else ()
    joint = Joint(model, holding, [*finest, *others])
    if tuple(slot.name for slot in joint.layout.nested[: len(finest)]) != finest:
        inner, others = None, list(indexed)
    return Laplace(joint, others, inner or _apart_from(model, ()), _apart_from(model, holding))


def _finest(model: Model, names: Sequence[str]) -> list[str]:
    """Those that share the grouping with most groups."""
    groupings = model.prior.groupings
    dimension = groupings[max(names, key=model.prior.size)].dimension
    return [name for name in names if groupings[name].dimension == dimension]


def _by_group(model: Model, names: Sequence[str], finer: ByGroup | None = None) -> ByGroup | None:
    """Of these effects of one grouping, if each acts on the rows of its own group alone.

    `finer` sums the discrete effects of smaller groups, which must then lie within these.
    """
    prior, summed = model.prior, finer.integrated if finer else ()
    holding, within = _holding(model, [*names, *summed]), _holding(model, summed)
    columns = [_places(model, own, names[0]) for own in holding]
    if (
        _are_parents(model, [*names, *summed])
        or not all(map(_is_pointwise, holding))
        or not all(columns)
    ):
        return None
    pairs = zip(holding, columns, strict=True)
    parts = [_part(model, own, column, names) for own, column in pairs if own not in within]
    if finer:
        small, large = (_members(model, within, name) for name in (summed[0], names[0]))
        if not (membership := small.within(large)):
            return None
        parts.append(Subgroups(finer, membership))
    block = block_for([formula for own in holding for formula in own.formulas])
    groups = Groups(prior, names, parts, 2 * block)
    if not groups.are_independent():
        return None
    scored, slots = in_scores(holding, prior, names, is_indexed=False)
    has_one_peak = not finer and all(is_concave(own, slots) for own in scored)
    return ByGroup(groups, _apart_from(model, holding), has_one_peak, finer)


def _part(model: Model, observation: Observation, column: str, names: Sequence[str]) -> Part:
    size, statement = model.prior.size(names[0]), Canonical.of(observation)
    quick = count_sums(statement, column, size, names) if statement else None
    return quick or GroupSums(model, observation, column, size, names)


def _places(model: Model, observation: Observation, name: str) -> str:
    """The column with each row's place among this parameter's groups, if there is only one."""
    found = model.prior.groupings[name].indices.keys() & observation.data.columns.keys()
    return found.pop() if len(found) == 1 else ""


def _members(model: Model, observations: Sequence[Observation], name: str) -> Membership:
    codes = [own.data.columns[_places(model, own, name)] for own in observations]
    return Membership(np.concatenate(codes), model.prior.size(name))


def _are_parents(model: Model, names: Collection[str]) -> bool:
    """Whether the prior of any other parameter depends on these."""
    others = (
        distribution
        for name, distribution in model.prior.distributions.items()
        if name not in names
    )
    return any(not {*names}.isdisjoint(distribution.parameters) for distribution in others)


def _holding(model: Model, names: Collection[str]) -> list[Observation]:
    return [own for own in model.observations if not {*names}.isdisjoint(own.parameters)]


def _is_pointwise(observation: Observation) -> bool:
    return not (observation.block or observation.covariance or observation.has_random_rows)


def _apart_from(model: Model, observations: Collection[Observation]) -> Likelihood:
    """The likelihood of the other statements, with only basis coefficients integrated."""
    others = [own for own in model.observations if own not in observations]
    joined = tuple(own for own in others if own.block or own.covariance)
    factors: list[Likelihood] = [Pointwise(model, own) for own in others if own not in joined]
    if joined:
        factors.append(Gaussian(replace(model, observations=joined), (), integrate_noise=False))
    return Product(model, factors)
