"""Refusals of the combinations of a model and a reference that mean nothing, each with its cure."""

import math
from collections.abc import Sequence

import numpy as np

from occamflow.arrays import random_stream
from occamflow.entropy import closed_forms
from occamflow.entropy.averages import tail_stretch
from occamflow.entropy.divergence import Divergence, part_of_the_noise
from occamflow.entropy.explicit import explicit
from occamflow.entropy.reference import ColumnReference, EntropicPrior, Reference
from occamflow.entropy.statement import StatementDivergence
from occamflow.errors import StudyError, listing
from occamflow.evidence.engine import is_surely_possible, numerics
from occamflow.model.expression import columns_in, names_in, show
from occamflow.model.model import RANGE, Model
from occamflow.model.observation import Observation
from occamflow.model.program import Program

_SCALES = ("sd", "sigma", "scale", "rate")
_CORNERS = [-1e6, -8.0, 0.0, 8.0, 1e6]  # scores
_PROBES = 64


def has_predictions(model: Model) -> bool:
    """Return whether the model predicts any data.

    One without rows does not. Nor does a basis that its rows cannot support, whose probability is
    0.
    """
    has_rows = all(observation.data.rows for observation in model.observations)
    return has_rows and (not model.with_blocks or is_surely_possible(model))


def check_model(model: Model, prior: EntropicPrior) -> None:
    """Raise StudyError if the model has no meaningful weight under this entropic prior."""
    if model.data_priors:
        raise StudyError(_needs_explicit_priors(model))
    for observation in model.observations:
        _check_distribution(model, observation)
    if prior.reference is None or not has_predictions(model):
        return
    for observation in model.observations:
        _check_pair(model, observation, prior.reference.columns[observation.column])
    with numerics():
        if prior.level == "parameter":
            _check_tilt(explicit(model), prior.reference)
        else:
            _check_predictive(explicit(model), prior.reference)


def unbounded(model: Model, names: Sequence[str]) -> StudyError:
    """Return the error for priors, of these parameters, under which S has no finite mean."""
    culprits = listing(name for name in names if name in model.parameters)
    return StudyError(
        f"under the prior of {culprits}, the predictions of {model.name} have no bound, or tails "
        "too heavy for this reference, so its entropic weight is not finite. Cut that prior off "
        "where the formula runs away, or write a reference with heavier tails, such as cauchy."
    )


def _check_distribution(model: Model, observation: Observation) -> None:
    """Refuse a statement that is no distribution of the data, as S is about the data it gives."""
    transform, column = observation.transform, observation.column
    family = observation.distribution.family
    if transform and transform.lowest > -np.inf:
        values = model.prior.spread(_probes(model), random_stream(0))
        lowest = family.support(
            Program(observation.distribution.arguments, observation.data)(values)
        )[0]
        if np.any(lowest < transform.lowest):
            raise StudyError(
                f"{model.name} gives probability to {transform.name}({column}) below "
                f"{transform.lowest:g}, where '{column}' has no value, so its predictions have no "
                f"entropy. Write truncated({family.name}(...), {transform.lowest:g}, inf)."
            )
    in_the_noise = columns_in(*observation.covariance.formulas) if observation.covariance else ()
    for cause in (each for each in model.causes(observation) if each.column in in_the_noise):
        raise StudyError(
            f"the covariance in {model.name} depends on '{cause.column}', which is observed, so "
            "its entropy cannot be averaged row by row. Write reference: none."
        )
    inside = columns_in(*observation.block.formulas) if observation.block else ()
    for cause in (each for each in model.causes(observation) if each.column in inside):
        raise StudyError(
            f"the prior on the basis terms of {model.name} is set from '{cause.column}', which is "
            "observed, so it predicts nothing before the data. Write the terms out with priors."
        )


def _check_pair(model: Model, observation: Observation, reference: ColumnReference) -> None:
    """Refuse a statement and a reference whose densities cannot be compared."""
    family, theirs = observation.distribution.family, reference.family
    if theirs and theirs.is_discrete != family.is_discrete:
        example = "poisson(...) or discrete_uniform(...)" if family.is_discrete else "normal(...)"
        raise StudyError(
            f"{theirs.name} cannot be compared with the {family.name} of {model.name}: one gives "
            f"probabilities and the other densities. Write flat, or a reference such as {example}."
        )
    if theirs and (theirs.expected_rows is not None) != observation.has_random_rows:
        raise StudyError(
            f"{theirs.name} cannot be compared with the {family.name} of {model.name}: only "
            "events() says how many rows there are. Write flat, or use events() in both "
            "or in neither."
        )
    is_plain = family.name in closed_forms.MOMENTS and not observation.transform
    if reference.covariance and (not is_plain or model.causes(observation)):
        raise StudyError(
            f"a multinormal reference needs the mean and variance of '{observation.column}', for "
            f"which {model.name} has no formula. Write a reference with independent rows."
        )


def _check_predictive(model: Model, reference: Reference) -> None:
    """Refuse, at level `model`, if S is -inf at some parameters or has no finite mean."""
    divergence = Divergence(model, [reference], part_of_the_noise(model))
    random, prior = random_stream(0), model.prior
    probes = prior.spread(_probes(model), random)
    corners = prior.values(
        {name: random.choice(_CORNERS, (_probes(model), 1)) for name in prior.names}
    )
    if statement := divergence.forbidden(probes) or divergence.forbidden(corners):
        raise _infinite(model, statement, is_forbidden=True)
    if np.any(divergence(probes) == -np.inf):
        statement = divergence.infinite(probes)
        is_noise = statement.family.has_heavy_tails or statement.family.is_discrete
        if statement.references[0].family and (is_noise or not divergence.names):
            raise _infinite(model, statement, statement.family.is_discrete)
        raise unbounded(model, divergence.names)
    stretch = tail_stretch(divergence, prior, divergence.names, random_stream(0))
    if culprits := [name for name, factor in stretch.items() if factor == np.inf]:
        raise unbounded(model, culprits)


def _check_tilt(model: Model, reference: Reference) -> None:
    """Refuse, at level `parameter`, if exp S cancels the likelihood or is zero everywhere."""
    divergence = Divergence(model, [reference])
    probes = model.prior.spread(4 * _probes(model), random_stream(0))
    entropies = divergence(probes)
    flat = [
        statement for statement in divergence.statements if statement.references[0].family is None
    ]
    for statement in flat:
        family, distribution = statement.family, statement.observation.distribution
        arguments = zip(family.arguments, distribution.arguments, strict=True)
        scales = [formula for name, formula in arguments if name.partition("_")[0] in _SCALES]
        if family.has_chosen_edges and np.nanstd(entropies) > 1e-9 * model.rows:
            scales = list(distribution.arguments)
        if (free := names_in(*scales)) and not family.is_discrete:
            raise StudyError(
                f"flat at level 'parameter' means nothing for {model.name}, whose noise scale "
                f"depends on {listing(free)}: exp S grows with the scale as fast as the likelihood "
                "falls. Write level: model, or a proper reference such as normal(mean, sd), or fix "
                "the noise."
            )
    if flat and (dragged := _dragged(divergence)):
        raise StudyError(
            f"flat at level 'parameter' drags {listing(dragged)} past any range that its prior in "
            f"{model.name} could mean. Write level: model, or bound that prior."
        )
    if not np.any(entropies > -np.inf):
        statement = divergence.infinite(probes)
        family = statement.family
        # Where only some parameters give S = -inf, the tilted prior leaves them out.
        if not (family.has_chosen_edges and statement.observation.distribution.parameters):
            raise _infinite(
                model, statement, bool(divergence.forbidden(probes)) or family.is_discrete
            )


def _dragged(divergence: Divergence) -> list[str]:
    """Return the parameters along which exp S still outgrows the prior far out in its tails."""
    scores, prior = np.array([[-35.0], [-30.0], [30.0], [35.0]]), divergence.model.prior
    centre = dict.fromkeys(prior.names, 0 * scores)
    dragged = []
    for name in divergence.model.parameters:
        logs = divergence(prior.values(centre | {name: scores}))[:, 0] - scores[:, 0] ** 2 / 2
        if logs[0] > logs[1] > -np.inf or logs[3] > logs[2] > -np.inf:
            dragged.append(name)
    return dragged


def _probes(model: Model) -> int:
    """Return how many draws from the prior the checks can afford."""
    return int(np.clip(2**20 / model.rows, 4, _PROBES))


def _infinite(model: Model, statement: StatementDivergence, is_forbidden: bool) -> StudyError:
    """Return the error for S = -inf, which comes from forbidden data or from heavy tails."""
    family, reference = statement.family, statement.references[0].family
    reference_name = reference.name if reference else "flat reference"
    if is_forbidden:
        wider = (
            "poisson(mean)" if family.is_discrete else "normal(mean, sd) or cauchy(location, scale)"
        )
        return StudyError(
            f"{model.name} predicts data ({family.name}) that this {reference_name} rules out, so "
            "S = -inf. Write flat, or a reference that allows all that the models do, such as "
            f"{wider}."
        )
    return StudyError(
        f"the {family.name} of {model.name} has tails too heavy for this {reference_name}, so "
        "S = -inf. Write flat, cauchy(location, scale) or student_t(df, location, scale); or keep "
        "a student_t's df above 2."
    )


def _needs_explicit_priors(model: Model) -> str:
    """Return the message for priors that are set from the data, with a suggestion for each."""
    size = 10.0 ** math.ceil(math.log10(np.abs(model.observations[0].y).max(initial=0) or 1))
    cures, observed = [], listing(f"'{each.column}'" for each in model.observations)
    if any(each.block and each.block.has_subsets for each in model.observations):
        cures.append(f"prior=normal(0, {size:g}) as the last argument of subsets()")
    elif RANGE in model.data_priors:
        cures.append(f"range={size:g} as the last argument of the basis term")
    for name in (name for name in model.parameters if name in model.data_priors):
        distribution = (
            f"loguniform({size / 1e4:g}, {size:g})"
            if name in model.defaults
            else show(model.prior.distributions[name].as_call())
        )
        cures.append(f"'{name.partition('[')[0]}: {distribution}' under priors")
    return (
        f"an entropic weight is about predictions made before the data, but {model.name} has a "
        f"prior that is a default or is set from {observed}. State it from what you knew "
        f"beforehand, as with {' and '.join(dict.fromkeys(cures))}. Or write reference: none."
    )
