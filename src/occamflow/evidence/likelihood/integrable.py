"""Which parameters of a model's normal statements can be integrated without a search."""

from collections.abc import Collection

from occamflow.evidence.likelihood.noise import NoiseIntegral
from occamflow.evidence.likelihood.waves import Waves
from occamflow.model.expression import Name, Number, add, names_in
from occamflow.model.families import LOGUNIFORM, NORMAL
from occamflow.model.linearity import linear_parameters
from occamflow.model.model import Model
from occamflow.model.observation import Observation


def linear_candidates(model: Model, only_normal: bool = False) -> tuple[str, ...]:
    """Parameters that enter normal means linearly and nothing else, normal priors first."""
    means = add(*(own.distribution.arguments[0] for own in model.observations if own.is_gaussian))
    return linear_parameters(means, _only_in_the_means(model, only_normal))


def linear_with_waves(model: Model) -> tuple[tuple[str, ...], Waves]:
    """As `linear_candidates`, with the amplitudes and phases of any waves."""
    free = _only_in_the_means(model)
    waves = Waves.of(model, free)
    return linear_parameters(
        add(*waves.means.values()), dict.fromkeys([*waves.names, *free])
    ), waves


def _only_in_the_means(model: Model, only_normal: bool = False) -> list[str]:
    distributions, elsewhere = model.prior.distributions, set(model.prior.parents)
    for own in model.observations:
        elsewhere.update(names_in(*own.all_formulas[own.is_gaussian :]))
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
    """A statement's noise scale, if it is log-uniform and all integrated priors scale with it."""
    scale, shape = observation.noise
    block = observation.block
    if not isinstance(scale, Name) or linear or (block and block.range):
        return None
    distribution = model.prior.distributions[scale.name]
    elsewhere = {
        *names_in(observation.distribution.arguments[0], shape),
        *observation.basis_parameters,
    }
    for other in model.observations:
        elsewhere.update(other.parameters if other.column != observation.column else ())
    freedom = observation.data.rows - bool(block and block.has_level and not best_fit)
    match distribution.arguments:
        case (Number(low), Number(high)) if distribution.family is LOGUNIFORM and freedom > 0:
            if scale.name not in (*elsewhere, *model.prior.parents):
                return scale.name, NoiseIntegral(low, high, freedom)
    return None
