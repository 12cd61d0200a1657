"""Choose the tolerance of the ODE solver, so that its error stays well below that of ln Z.

A small change in ln L moves ln Z by its posterior mean. So the evidence is computed at a loose
tolerance, and ln L is computed again at a tighter one on a few posterior draws. Only if the two
differ is the whole evidence computed again.
"""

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

# Tolerances for the solver, loosest first.
# The first is enough for most data. Each is checked by the next, and the last is only a check.
_TOLERANCES = (1e-6, 1e-8, 1e-10, 1e-12)
_DRAWS = 64  # from the posterior, at which two tolerances are compared
_MARGIN = 10  # the solver's error must be this many times smaller than the accuracy


def with_checked_solver(
    model: Model, accuracy: float, evidence_of: Callable[[Model], Evidence]
) -> Evidence:
    """Return `evidence_of` the model at the loosest tolerance that a tighter one confirms.

    If none is confirmed, the solver's error is added to that of the evidence. A model without
    differential equations is passed on as it is.
    """
    system = system_of(model)
    if system is None:
        return evidence_of(model)
    models = (solved_to(model, tolerance) for tolerance in _TOLERANCES)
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
    """Bound how far ln Z moves between two tolerances, by the posterior mean change in ln L."""
    models = (model.of_observations(model.described.values()) for model in (rough, fine))
    before, after = (
        with_normal_reductions(model, integrate_noise=False)(draws) for model in models
    )
    # A draw on the very brink of a blow-up may fall on either side of it.
    changes = (after - before)[np.isfinite(after - before)]
    if len(changes) < _DRAWS / 2:
        return np.inf
    return float(abs(changes.mean()) + changes.std() / np.sqrt(len(changes)))


def _blow_ups(system: System) -> list[str]:
    """Warn if the equations have no solution over a noticeable share of the prior."""
    share = system.lost_share
    warning = (
        f"Over {share:.0%} of its prior, the solution blows up or meets a rate that has no value. "
        f"That counts as zero likelihood, and lowers ln Z by {-np.log1p(-share):.2g}. If you never "
        "expected such solutions, narrow the priors."
    )
    return [warning] * bool(share > UNDEFINED_SHARE)
