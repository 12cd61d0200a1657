"""Choosing the reduction that suits a model's indexed parameters."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from occamflow.evidence.effects.base import Effects
from occamflow.evidence.effects.by_group import ByGroup, Subgroups
from occamflow.evidence.effects.canonical import CanonicalCounts
from occamflow.evidence.effects.conjugate import Conjugate, conjugate_pair
from occamflow.evidence.effects.count_sums import count_sums
from occamflow.evidence.effects.group_sums import GroupSums
from occamflow.evidence.effects.groups import GroupTerms, IndependentGroups
from occamflow.evidence.effects.joint import JointMode
from occamflow.evidence.effects.laplace import LaplaceSampled
from occamflow.evidence.effects.layout import Membership
from occamflow.evidence.effects.linear_mixed import LinearMixedModel, linear_effects
from occamflow.evidence.effects.scores import in_scores
from occamflow.evidence.likelihood.base import Likelihood, block_for
from occamflow.evidence.likelihood.gaussian import Gaussian
from occamflow.evidence.likelihood.pointwise import Pointwise
from occamflow.evidence.likelihood.product import Product
from occamflow.evidence.structure.concavity import is_concave
from occamflow.model.families import NORMAL
from occamflow.model.model import Model
from occamflow.model.observation import Observation

_FEW_ELEMENTS = 4  # so few are quicker as axes of the problem than by an estimate


def without_effects(model: Model) -> Effects | None:
    """Return the likelihood with as many indexed parameters integrated out as can be, if any."""
    indexed = [name for name in model.prior.names if name in model.prior.groupings]
    linear = linear_effects(model) if indexed else []
    nonlinear = set(indexed) - set(linear)
    if not _are_few(model, nonlinear) and (likelihood := _nonlinear_effects(model, indexed)):
        return likelihood
    return None if set(indexed).isdisjoint(linear) else LinearMixedModel(model, linear)


def _nonlinear_effects(model: Model, indexed: Sequence[str]) -> Effects | None:
    """Integrate the finest grouping group by group, and sample the others, where each can be."""
    inner = _one_grouping(model, _finest(model, indexed))
    others = [name for name in indexed if not inner or name not in inner.integrated]
    if inner and not inner.is_noisy and not _are_few(model, others):
        # Exact results can in turn be gathered into larger groups.
        inner = _by_group(model, _finest(model, others), inner) or inner
        others = [name for name in others if name not in inner.integrated]
    if _are_few(model, others):
        return inner

    holding = _holding(model, indexed)
    # Where a user's function is to blame for the lack of groups, a row may depend on any effect.
    mixes_rows = not inner and any(
        statement.data.couples_rows(*statement.formulas) for statement in holding
    )
    is_sparse = all(map(_is_pointwise, holding)) and not mixes_rows
    if not is_sparse or _any_discrete(model, indexed) or _are_parents(model, indexed):
        return inner
    finest, fixed = inner.integrated if inner else (), _fixed_effects(model, indexed)
    joint = JointMode(model, holding, [*finest, *others, *fixed])
    if tuple(slot.name for slot in joint.order.nested[: len(finest)]) != finest:
        inner, others = None, list(indexed)
    given = inner or _apart_from(model, ())
    return LaplaceSampled(joint, [*others, *fixed], given, _apart_from(model, holding))


def _fixed_effects(model: Model, indexed: Sequence[str]) -> list[str]:
    """Return the single parameters that can be drawn with the effects, as regression coefficients.

    Each takes an axis off the remaining integral. Its modes are then no longer searched for, so it
    must have a normal prior and leave the posterior log-concave.
    """
    prior, holding, fixed = model.prior, _holding(model, indexed), list[str]()
    for name in prior.names:
        if name in indexed or prior[name].family is not NORMAL:
            continue
        names = [*indexed, *fixed, name]
        is_confined = _holding(model, names) == holding and not _are_parents(model, names)
        if is_confined and _is_concave(model, holding, names):
            fixed.append(name)
    return fixed


def _one_grouping(model: Model, names: Sequence[str]) -> ByGroup | Conjugate | None:
    """Integrate the effects of one grouping, with one of them in closed form if possible."""
    for name in names:
        if exact := _conjugate(model, name):
            rest = [other for other in names if other != name]
            if likelihood := _by_group(model, rest, exact) if rest else exact:
                return likelihood
    return _by_group(model, names)


def _conjugate(model: Model, name: str) -> Conjugate | None:
    holding = _holding(model, [name])
    if len(holding) != 1 or not _is_pointwise(holding[0]) or _are_parents(model, [name]):
        return None
    column = _index_column(model, holding[0], name)
    if not (column and (pair := conjugate_pair(model, name, holding[0], column))):
        return None
    kind, formulas = pair
    return kind(name, holding[0], column, formulas, _apart_from(model, holding))


def _by_group(
    model: Model, names: Sequence[str], finer: ByGroup | Conjugate | None = None
) -> ByGroup | None:
    """Integrate these effects of one grouping, if each acts on the rows of its own group alone.

    `finer` exactly integrates other effects, whose groups must then lie within these.
    """
    finer_names = finer.integrated if finer else ()
    holding, in_finer = _holding(model, [*names, *finer_names]), _holding(model, finer_names)
    columns = [_index_column(model, statement, names[0]) for statement in holding]
    if (
        _are_parents(model, [*names, *finer_names])
        or not all(map(_is_pointwise, holding))
        or not all(columns)
    ):
        return None
    terms = [
        _terms_of(model, statement, column, names)
        for statement, column in zip(holding, columns, strict=True)
        if statement not in in_finer
    ]
    if finer:
        small, large = (_members(model, in_finer, name) for name in (finer_names[0], names[0]))
        if not (membership := small.within(large)):
            return None
        terms.append(Subgroups(finer, membership))
    block = block_for([formula for statement in holding for formula in statement.formulas])
    groups = IndependentGroups(model.prior, names, terms, 2 * block)
    if not groups.are_independent():
        return None
    has_one_peak = not finer and _is_concave(model, holding, names)
    return ByGroup(groups, _apart_from(model, holding), has_one_peak, finer)


def _terms_of(
    model: Model, observation: Observation, column: str, names: Sequence[str]
) -> GroupTerms:
    """Return the quickest way to sum a statement's ln L over each group."""
    size, counts = model.prior.size(names[0]), CanonicalCounts.of(observation)
    quick = count_sums(counts, column, size, names) if counts else None
    return quick or GroupSums(model, observation, column, size, names)


def _apart_from(model: Model, observations: Collection[Observation]) -> Likelihood:
    """Return the likelihood of the other statements, with only basis coefficients integrated."""
    others = [statement for statement in model.observations if statement not in observations]
    joined = tuple(statement for statement in others if statement.block or statement.covariance)
    factors: list[Likelihood] = [
        Pointwise(model, statement) for statement in others if statement not in joined
    ]
    if joined:
        factors.append(Gaussian(replace(model, observations=joined), (), integrate_noise=False))
    return Product(model, factors)


def _finest(model: Model, names: Sequence[str]) -> list[str]:
    """Return those of these effects that share the grouping with the most groups."""
    groupings = model.prior.groupings
    dimension = groupings[max(names, key=model.prior.size)].dimension
    return [name for name in names if groupings[name].dimension == dimension]


def _index_column(model: Model, observation: Observation, name: str) -> str:
    """Return the column with each row's group of this effect, or "" if there is not just one."""
    columns = model.prior.groupings[name].indices.keys() & observation.data.columns.keys()
    return columns.pop() if len(columns) == 1 else ""


def _members(model: Model, observations: Sequence[Observation], name: str) -> Membership:
    codes = [
        statement.data.columns[_index_column(model, statement, name)] for statement in observations
    ]
    return Membership(np.concatenate(codes), model.prior.size(name))


def _holding(model: Model, names: Collection[str]) -> list[Observation]:
    """Return the statements that hold any of these parameters."""
    statements = model.observations
    return [statement for statement in statements if set(names) & set(statement.parameters)]


def _are_few(model: Model, names: Collection[str]) -> bool:
    return sum(map(model.prior.size, names)) <= _FEW_ELEMENTS and not _any_discrete(model, names)


def _any_discrete(model: Model, names: Collection[str]) -> bool:
    return any(model.prior[name].family.is_discrete for name in names)


def _are_parents(model: Model, names: Collection[str]) -> bool:
    """Whether the prior of any other parameter depends on these."""
    others = (prior for name, prior in model.prior.distributions.items() if name not in names)
    return any(set(names) & set(prior.parameters) for prior in others)


def _is_concave(model: Model, observations: Sequence[Observation], names: Collection[str]) -> bool:
    """Whether these statements' ln L is concave in the scores of these parameters together."""
    scored, slots = in_scores(observations, model.prior, names, is_indexed=False)
    return all(is_concave(statement, slots) for statement in scored)


def _is_pointwise(observation: Observation) -> bool:
    return not (observation.block or observation.covariance or observation.has_random_rows)
