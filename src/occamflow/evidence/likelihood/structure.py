"""Which parameters of a normal likelihood can be integrated without a search."""

from collections.abc import Collection

from occamflow.evidence.likelihood.noise import NoiseIntegral
from occamflow.evidence.likelihood.waves import Waves
from occamflow.model.distributions import LOGUNIFORM, NORMAL
from occamflow.model.expression import Name, Number, names_in
from occamflow.model.linearity import linear_parameters
from occamflow.model.model import Model


def linear_candidates(model: Model, only_normal: bool = False) -> tuple[str, ...]:
    """Parameters that enter the mean linearly and nothing else, normal priors first."""
    if not model.is_gaussian:
        return ()
    return linear_parameters(model.law.arguments[0], _only_in_the_mean(model, only_normal))


def linear_with_waves(model: Model) -> tuple[tuple[str, ...], Waves]:
    """As `linear_candidates`, with the amplitudes and phases of any waves."""
    free = _only_in_the_mean(model)
    waves = Waves.of(model, free)
    return linear_parameters(waves.mean, dict.fromkeys([*waves.names, *free])), waves


def _only_in_the_mean(model: Model, only_normal: bool = False) -> list[str]:
    block, laws = model.block, model.prior.laws
    elsewhere = {*names_in(model.law.arguments[1]), *model.basis_parameters, *model.prior.parents}
    elsewhere.update(names_in(block.range) if block and block.range else ())
    free = [
        name for name in laws if name not in elsewhere and not laws[name].distribution.is_discrete
    ]
    normal = [name for name in free if laws[name].distribution is NORMAL]
    return normal + ([] if only_normal else [name for name in free if name not in normal])


def free_noise(
    model: Model, linear: Collection[str], best_fit: bool = False
) -> tuple[str, NoiseIntegral] | None:
    """The noise scale, if it is log-uniform and every integrated prior scales with it."""
    scale, shape = model.noise
    block = model.block
    if not isinstance(scale, Name) or linear or (block and block.range):
        return None
    law = model.prior.laws[scale.name]
    elsewhere = (*names_in(model.law.arguments[0], shape), *model.basis_parameters)
    freedom = model.data.rows - bool(block and block.has_level and not best_fit)
    match law.arguments:
        case (Number(low), Number(high)) if law.distribution is LOGUNIFORM and freedom > 0:
            if scale.name not in (*elsewhere, *model.prior.parents):
                return scale.name, NoiseIntegral(low, high, freedom)
    return None
