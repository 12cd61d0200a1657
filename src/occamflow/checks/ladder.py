"""One model's priors at every width: their densities, and the model that they make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from occamflow.arrays import Array, Random, Values, random_stream
from occamflow.checks.widths import AS_WRITTEN, WIDTHS, Bulk, at_width
from occamflow.errors import StudyError
from occamflow.model import checks
from occamflow.model.distributions import DISTRIBUTIONS, HALFNORMAL, Distribution
from occamflow.model.expression import Number, multiply, names_in
from occamflow.model.law import Law, log_density
from occamflow.model.model import BASIS_PRECISION, Model
from occamflow.model.prior import Prior
from occamflow.model.program import Program
from occamflow.model.scope import settle

# The mean level, and coefficients under `range=`, are not parameters. Their normal prior sees only
# their sum of squares, which stands in for them under these names. No formula can spell either.
LEVEL, RANGE = "mean level", "basis range"

# Which priors are changed, each to a place in WIDTHS.
Setting = Mapping[str, int]

_WIDEST_G = 100  # on the coefficients, so 10,000 on g
_PROBES_PER_WIDTH = 16
_VALIDITY_DRAWS = 1024


def prior_names(model: Model) -> list[str]:
    has_range = bool(model.block and model.block.range)
    return [*model.prior.laws, *[LEVEL] * bool(model.level), *[RANGE] * has_range]


def variable_priors(model: Model) -> list[str]:
    """A range with a parameter of its own is varied through that parameter's prior.

    An angle's prior is left alone: it has no edge to move, and more turns would change nothing.
    """
    extent = names_in(model.block.range) if model.block and model.block.range else ()
    is_free = bool(set(extent) - {*model.law.parameters, *model.basis_parameters})
    fixed = [*model.angles, *[RANGE] * is_free]
    return [name for name in prior_names(model) if name not in fixed]


def rungs(model: Model, name: str, bulk: Bulk | None) -> list[Law | None]:
    """A prior at each of WIDTHS. `bulk` is needed for the parameters that the study names."""
    if bulk is not None:
        return [at_width(model.prior.laws[name], width, bulk) for width in WIDTHS.tolist()]
    if name == BASIS_PRECISION:
        return [
            Law(HALFNORMAL, (Number(1 / w),)) if w <= _WIDEST_G else None for w in WIDTHS.tolist()
        ]
    half = Number(model.block.size / 2 if name == RANGE and model.block else 0.5)
    return [Law(DISTRIBUTIONS["gamma"], (half, Number(0.5 / w**2))) for w in WIDTHS.tolist()]


class Ladder:
    def __init__(self, model: Model, laws: Mapping[str, Sequence[Law | None]]) -> None:
        self.model = model
        self.laws = laws
        self._arguments: dict[str, Program] = {}

    def reach(self, names: Iterable[str]) -> Array:
        """At which widths all these priors exist."""
        return np.all([[law is not None for law in self.laws[name]] for name in names], axis=0)

    def log_densities(self, name: str, values: Values) -> Array:
        """(draws, widths), and as written at any width that the prior lacks."""
        return log_density(self._family(name), values[name], self._arguments_at(name, values))

    def probes(self, names: Iterable[str], others: Values, random: Random) -> dict[str, Array]:
        """Draws of these parameters from their priors at every width, beside draws of others."""
        count = _PROBES_PER_WIDTH * len(WIDTHS)
        values = {name: np.resize(value, (count, 1)) for name, value in others.items()}
        scores = special.ndtri((np.arange(_PROBES_PER_WIDTH) + 0.5) / _PROBES_PER_WIDTH)
        own_width = np.arange(count), np.arange(count) % len(WIDTHS)
        for name in names:
            arguments = [
                np.broadcast_to(argument, (count, len(WIDTHS)))[own_width]
                for argument in self._arguments_at(name, values)
            ]
            mixed = random.permutation(scores).repeat(len(WIDTHS))
            values[name] = self._family(name).from_score(mixed, arguments)[:, None]
        return values

    def model_at(self, setting: Setting) -> Model:
        model, laws = self.model, dict(self.model.prior.laws)
        for name, place in setting.items():
            width = float(WIDTHS[place])
            if name == LEVEL and model.level:
                model = replace(model, level=model.level._replace(sd=width * model.level.sd))
            elif name == RANGE and model.block and model.block.range:
                extent = settle(multiply(Number(width), model.block.range), model.data)
                model = replace(model, block=replace(model.block, range=extent))
            else:
                laws[name] = self.laws[name][place] or laws[name]
        return replace(model, prior=Prior(laws, model.data))

    def is_valid(self, setting: Setting) -> bool:
        """Whether a study could have these priors: a probability must stay below 1, say."""
        written = set(self.model.parameters) - self.model.defaults
        if written.isdisjoint(setting):
            return True
        model = self.model_at(setting)
        sample = model.prior.spread(_VALIDITY_DRAWS, random_stream(0))
        try:
            for name, law in model.prior.laws.items():
                if law.parameters:
                    checks.check_prior(name, law, model.data, sample)
            checks.check_likelihood(model.law, model.block, model.data, sample)
        except StudyError:
            return False
        return True

    def _family(self, name: str) -> Distribution:
        law = self.laws[name][AS_WRITTEN]
        assert law is not None
        return law.distribution

    def _arguments_at(self, name: str, values: Values) -> list[Array]:
        """Each of shape (widths,), or (draws, widths) where it depends on other parameters."""
        if name not in self._arguments:
            laws = filter(None, (law or self.laws[name][AS_WRITTEN] for law in self.laws[name]))
            formulas = [argument for law in laws for argument in law.arguments]
            self._arguments[name] = Program(formulas, self.model.data)
        flat, count = self._arguments[name](values), len(self._family(name).arguments)
        return [np.hstack(np.broadcast_arrays(*flat[first::count])) for first in range(count)]
