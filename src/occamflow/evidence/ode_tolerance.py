"""Holding the error of a model's differential equations well below that of its evidence."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from occamflow.arrays import Values
from occamflow.evidence.likelihood.gaussian import with_normal_reductions
from occamflow.evidence.result import Evidence
from occamflow.model.checks import UNDEFINED_SHARE
from occamflow.model.model import Model
from occamflow.model.ode.binding import solved_to, system_of
from occamflow.model.ode.system import System

# The first is enough for most data. Each is checked by the next, and the last is only a check.
_TOLERANCES = (1e-6, 1e-8, 1e-10, 1e-12)
_DRAWS = 64
_MARGIN = 10  # the solver may have one part in this many of the error in ln Z


def with_checked_solver(
    model: Model, accuracy: float, evidence_of: Callable[[Model], Evidence]
) -> Evidence:
    """The evidence at the loosest tolerance that a tighter one confirms, over the posterior."""
    system = system_of(model)
    if system is None:
        return evidence_of(model)
    models = (solved_to(model, own) for own in _TOLERANCES)
    rough = next(models)
    for fine in models:
        evidence = evidence_of(rough)
        error = _shift(rough, fine, evidence.draw(_DRAWS).values) if evidence.draw else 0.0
        if error <= accuracy / _MARGIN:
            break
        rough = fine
    else:
        evidence = replace(evidence, error=float(np.hypot(evidence.error, error)))
        if error > accuracy:
            fault = "the data are more precise than the equations can be solved"
            faults = (*evidence.diagnostics.faults, fault)
            warning = f"The evidence is unreliable: {fault}. Give the noise that they really have."
            evidence = replace(
                evidence,
                warnings=(warning, *evidence.warnings),
                diagnostics=evidence.diagnostics._replace(faults=faults),
            )
    return replace(evidence, warnings=(*evidence.warnings, *_blow_ups(system)))


def _shift(rough: Model, fine: Model, draws: Values) -> float:
    """A bound on how far ln Z moves between them: the posterior mean of the change in ln L."""
    models = (own.of_observations(own.described.values()) for own in (rough, fine))
    before, after = (with_normal_reductions(own, integrate_noise=False)(draws) for own in models)
    # A draw on the very brink of a blow-up may fall on either side of it.
    changes = (after - before)[np.isfinite(after - before)]
    if len(changes) < _DRAWS / 2:
        return np.inf
    return float(abs(changes.mean()) + changes.std() / np.sqrt(len(changes)))


def _blow_ups(system: System) -> list[str]:
    share = system.lost_share
    warning = (
        f"Over {share:.0%} of its prior, the solution blows up or meets a rate that has no value. "
        f"That counts as zero likelihood, and lowers ln Z by {-np.log1p(-share):.2g}. If you never "
        "expected such solutions, narrow the priors."
    )
    return [warning] * bool(share > UNDEFINED_SHARE)
