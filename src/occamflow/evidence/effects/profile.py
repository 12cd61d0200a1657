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
_FURTHER = Manner(tolerance=0.1, spacing=0.3, prior_weight=_SLACK**2, widest=1e3)
_REACHES = (-8, -2, 2, 8)  # of probes, in the widths that the first climb has found
_NOTICEABLE = 0.01  # in ln L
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

    # Steps follow the posterior's own axes. A slope of a column that is not centred then moves with
    # its intercept, and does not throw every effect far from its best value.
    deviations = (points - points.mean(0))[:, axes] / np.sqrt(len(points))
    _, sds, directions = np.linalg.svd(deviations, full_matrices=False)

    def values_at(steps: Array) -> dict[str, Array]:
        """Return the parameters at these steps from the best draw, which are in posterior sds."""
        moved = points[[best]].repeat(steps.shape[1], axis=0)
        moved[:, axes] += steps[..., 0].T * sds @ directions
        return posterior.values(moved, take(summed, np.zeros(len(moved), dtype=int)))

    seen = [drawn.log_likelihood]  # the last step of a climb may go down

    def integrand(_: Array, steps: Array) -> Array:
        seen.append(profile(values_at(steps)))
        return seen[-1][:, None]

    start = Peaks.spherical(np.zeros((len(sds), 1, 1, 1)))
    top = climb_to_peaks(integrand, start, _TO_THE_TOP)
    # A narrow prior can make the posterior far narrower than the profile. The climb may then stop
    # on a long, gentle rise, so it looks further along its widest axes.
    centre, root = top.centres[:, 0, 0], top.roots[:, :, 0, 0, 0]
    wide = root[:, np.linalg.norm(root, axis=0) > _TO_THE_TOP.widest / 2]
    probes = np.hstack([centre, *(centre + reach * wide for reach in _REACHES)])[..., None]
    heights = integrand(np.zeros(0), probes).ravel()
    if heights.max() > heights[0] + _NOTICEABLE:
        further = top._replace(centres=probes[:, None, [heights.argmax()]])
        top = climb_to_peaks(integrand, further, _FURTHER)
        integrand(np.zeros(0), top.centres[:, 0])
    return float(np.concatenate(seen).max()), values_at(top.centres[:, 0]), sketch
