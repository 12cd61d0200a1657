"""The highest likelihood of a model with effects, without an axis for each of them."""

import numpy as np

from occamflow.arrays import Array, Random, take
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.problem import ModelProblem
from occamflow.inference.integral import Integral
from occamflow.inference.lattice.peaks import Peaks, climbed
from occamflow.model.expression import names_in

_SLACK = 1e-4  # a pull towards the start, which keeps the climb from running along a flat ridge
_COMPLETED = 16  # of the sketch's draws get effects of their own, as that costs as much as a point


def highest_fit(
    posterior: ModelProblem, integral: Integral, random: Random
) -> tuple[float, dict[str, Array], Draws]:
    """ln L at its highest, the parameters there, and the sketch of the posterior."""
    likelihood, model, points = posterior.likelihood, posterior.model, integral.sketch
    assert isinstance(likelihood, Effects)
    drawn = posterior.complete(points[:_COMPLETED], random)
    repeated = np.arange(len(points)) % _COMPLETED
    sketch = Draws(
        posterior.values(points, take(drawn.values, repeated)), drawn.log_likelihood[repeated]
    )

    best = int(drawn.log_likelihood.argmax())
    summed = take({name: drawn.values[name] for name in posterior.grid}, slice(best, best + 1))
    profile = likelihood.at_best(posterior.values(points[[best]], summed))
    # Parameters that only set the priors of effects have no part in the likelihood.
    used = {name for own in model.observations for name in names_in(*own.formulas)}
    axes = [axis for axis, name in enumerate(posterior.names) if name in used]

    def values_at(steps: Array) -> dict[str, Array]:
        """`steps` are from the best draw, in posterior sds."""
        moved = points[[best]].repeat(steps.shape[1], axis=0)
        moved[:, axes] += steps[..., 0].T * points[:, axes].std(0)
        return posterior.values(moved, take(summed, np.zeros(len(moved), dtype=int)))

    def integrand(_: Array, steps: Array) -> Array:
        return profile(values_at(steps))[:, None]

    start = Peaks.round(np.zeros((len(axes), 1, 1, 1)))
    values = values_at(climbed(integrand, start, 0.2, 0.3, _SLACK, widest=2.0).centres[:, 0])
    return float(max(profile(values)[0], drawn.log_likelihood.max())), values, sketch
