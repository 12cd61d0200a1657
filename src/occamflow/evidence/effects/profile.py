"""The maximum likelihood of a model with effects, found through its profile likelihood."""

import numpy as np

from occamflow.arrays import Array, Random, take
from occamflow.evidence.effects.base import Effects
from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.problem import ModelProblem
from occamflow.inference.integral import Integral
from occamflow.inference.lattice.peaks import Manner, Peaks, climb_to_peaks
from occamflow.model.expression import names_in

_SLACK = 1e-4  # a pull towards the start, which keeps the climb from running along a flat ridge
_TO_THE_TOP = Manner(tolerance=0.2, spacing=0.3, prior_weight=_SLACK, widest=2.0)
_COMPLETED = 8  # only so many draws get effects of their own, as each costs as much as a point


def highest_fit(
    posterior: ModelProblem, integral: Integral, random: Random
) -> tuple[float, dict[str, Array], Draws]:
    """Return the highest ln L, the parameters there, and the integral's sketch with its effects."""
    likelihood, model, points = posterior.likelihood, posterior.model, integral.sketch
    assert isinstance(likelihood, Effects)
    drawn = posterior.complete(points[:_COMPLETED], random)
    repeated = np.arange(len(points)) % _COMPLETED
    sketch = Draws(
        posterior.values(points, take(drawn.values, repeated)), drawn.log_likelihood[repeated]
    )

    best = int(drawn.log_likelihood.argmax())
    summed = take({name: drawn.values[name] for name in posterior.grid}, slice(best, best + 1))
    profile = likelihood.profile(posterior.values(points[[best]], summed))
    # Parameters that only set the priors of effects have no part in the likelihood.
    used = {name for statement in model.observations for name in names_in(*statement.formulas)}
    axes = [axis for axis, name in enumerate(posterior.names) if name in used]

    def values_at(steps: Array) -> dict[str, Array]:
        """Return the parameters at these steps from the best draw, which are in posterior sds."""
        moved = points[[best]].repeat(steps.shape[1], axis=0)
        moved[:, axes] += steps[..., 0].T * points[:, axes].std(0)
        return posterior.values(moved, take(summed, np.zeros(len(moved), dtype=int)))

    seen = [drawn.log_likelihood]  # the last step of a climb may go down

    def integrand(_: Array, steps: Array) -> Array:
        seen.append(profile(values_at(steps)))
        return seen[-1][:, None]

    start = Peaks.spherical(np.zeros((len(axes), 1, 1, 1)))
    top = climb_to_peaks(integrand, start, _TO_THE_TOP)
    values = values_at(top.centres[:, 0])
    return float(np.concatenate([profile(values), *seen]).max()), values, sketch
