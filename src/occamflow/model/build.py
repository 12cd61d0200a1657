"""Binding a draft to its data."""

from collections.abc import Mapping

import numpy as np

from occamflow import limits
from occamflow.arrays import random_stream, take
from occamflow.errors import StudyError, located
from occamflow.model import checks, defaults
from occamflow.model.blocks import split_mean
from occamflow.model.distributions import HALFNORMAL, NORMAL
from occamflow.model.draft import Draft
from occamflow.model.expression import ONE, Call, Expression, columns_in, names_in
from occamflow.model.law import Law, as_normal
from occamflow.model.model import BASIS_PRECISION, NOISE, RANGE, Model
from occamflow.model.one_point import with_batchable_functions
from occamflow.model.prior import Prior
from occamflow.model.program import Data, evaluate
from occamflow.model.repeat import expand_repeats
from occamflow.model.scope import require_plain, settle

_PROBES = 1024


@np.errstate(all="ignore")
def build_model(name: str, draft: Draft, data: Data) -> Model:
    y = data.columns[draft.observed]
    with located(draft.keys[None]):
        checks.check_scale(draft.observed, y)
    priors: dict[str, Expression] = {}
    for parameter, written in draft.priors.items():
        with located(draft.keys[parameter]):
            priors[parameter] = settle(written, data)
            require_plain(priors[parameter])
            Law.from_call(priors[parameter])
    unstated = {NOISE} & set(names_in(draft.likelihood)) - set(priors)
    if unstated:
        priors[NOISE] = defaults.noise_prior(y).as_call()

    with located(draft.keys[None]):
        formula, priors = expand_repeats(settle(draft.likelihood, data), priors)
        assert isinstance(formula, Call)
        formula, matrix = as_normal(formula, data)
        law = Law.from_call(formula)
        laws = _laws_in_use(law, priors)
        data = with_batchable_functions(data, formula, laws)
        prior = Prior(laws, data)

    # The seed is fixed because whether a study is valid must not depend on its own.
    sample = prior.spread(_PROBES if laws.keys() - unstated else 2, random_stream(0))
    for parameter in (name for name in prior.names if name not in unstated):
        with located(draft.keys[parameter.partition("[")[0]]):
            checks.check_prior(parameter, laws[parameter], data, sample)

    with located(draft.keys[None]):
        block = None
        if law.distribution is NORMAL:
            mean, block = split_mean(law.arguments[0], data, take(sample, slice(3)))
            law = Law(NORMAL, (mean, law.arguments[1]))
        for argument in law.arguments:
            require_plain(argument)
        checks.check_observed(draft.observed, law, data)
        checks.check_likelihood(law, block, data, sample)
        checks.check_names(laws, block)

    covariance = data.matrices[matrix] if matrix else None
    level = None
    if block and block.range is None:
        if block.size > block.has_constant:
            prior = Prior(laws | {BASIS_PRECISION: Law(HALFNORMAL, (ONE,))}, data)
        if block.has_constant:
            sd = law.arguments[1]
            level = defaults.level_prior(
                y, None if names_in(sd) else evaluate(sd, data), covariance
            )
    from_data = {name for name in laws if name in unstated or _is_set_from_data(draft, name)}
    if block and (block.range is None or draft.observed in columns_in(draft.likelihood)):
        from_data.add(RANGE)
    stated = (frozenset(unstated), frozenset(from_data))
    return Model(name, data, draft.observed, law, prior, block, covariance, level, *stated)


def _is_set_from_data(draft: Draft, parameter: str) -> bool:
    return draft.observed in columns_in(draft.priors[parameter.partition("[")[0]])


def _laws_in_use(likelihood: Law, priors: Mapping[str, Expression]) -> dict[str, Law]:
    needed = list(likelihood.parameters)
    for name in needed:  # grows with the parameters that priors use
        needed.extend(parent for parent in names_in(priors[name]) if parent not in needed)
    if len(needed) > limits.PARAMETERS:
        raise StudyError(
            f"a model may have at most {limits.PARAMETERS} parameters; this has {len(needed)}. "
            "Coefficients inside basis() do not count."
        )
    return {name: Law.from_call(priors[name]) for name in needed}
