"""Find the parameters of a model's normal statements that can be integrated without a search."""

from collections.abc import Collection

from occamflow.evidence.likelihood.noise import NoiseIntegral
from occamflow.evidence.likelihood.waves import Waves
from occamflow.model.expression import Name, Number, add, names_in
from occamflow.model.families import LOGUNIFORM, NORMAL
from occamflow.model.linearity import linear_parameters
from occamflow.model.model import Model
from occamflow.model.observation import Observation


def linear_candidates(model: Model, only_normal: bool = False) -> tuple[str, ...]:
    """Return parameters in which the normal means are jointly linear, and that enter nothing else.

    Those with normal priors are chosen first, and with `only_normal` no others are.
    """
    normal = [observation for observation in model.observations if observation.is_gaussian]
    means = add(*(observation.distribution.arguments[0] for observation in normal))
    return linear_parameters(means, _only_in_the_means(model, only_normal))


def linear_with_waves(model: Model) -> tuple[tuple[str, ...], Waves]:
    """Return `linear_candidates` with the amplitudes and phases of any waves, and those waves."""
    free = _only_in_the_means(model)
    waves = Waves.of(model, free)
    candidates = dict.fromkeys([*waves.names, *free])
    return linear_parameters(add(*waves.means.values()), candidates), waves


def _only_in_the_means(model: Model, only_normal: bool = False) -> list[str]:
    """Return the continuous parameters that occur only in normal means, normal priors first."""
    distributions, elsewhere = model.prior.distributions, set(model.prior.parents)
    for observation in model.observations:
        # The first formula of a normal statement is its mean.
        first = 1 if observation.is_gaussian else 0
        elsewhere.update(names_in(*observation.all_formulas[first:]))
    free = [
        name
        for name in distributions
        if name not in elsewhere and not distributions[name].family.is_discrete
    ]
    normal = [name for name in free if distributions[name].family is NORMAL]
    return normal + ([] if only_normal else [name for name in free if name not in normal])


def free_noise(
    model: Model, observation: Observation, linear: Collection[str] = (), best_fit: bool = False
) -> tuple[str, NoiseIntegral] | None:
    """Return the name and the integral of a statement's noise scale, or None if it has to stay.

    It can be integrated if it is log-uniform, occurs nowhere else, and scales the prior of all that
    is integrated before it. The priors of `linear` parameters and of `range=` do not scale so.
    """
    scale, shape = observation.noise
    block = observation.block
    if not isinstance(scale, Name) or linear or (block and block.range):
        return None
    distribution = model.prior.distributions[scale.name]
    elsewhere = {
        *names_in(observation.distribution.arguments[0], shape),
        *observation.basis_parameters,
    }
    for statement in model.observations:
        elsewhere.update(statement.parameters if statement.column != observation.column else ())
    freedom = observation.data.rows - bool(block and block.has_level and not best_fit)
    match distribution.arguments:
        case (Number(low), Number(high)) if distribution.family is LOGUNIFORM and freedom > 0:
            if scale.name not in (*elsewhere, *model.prior.parents):
                return scale.name, NoiseIntegral(low, high, freedom)
    return None
