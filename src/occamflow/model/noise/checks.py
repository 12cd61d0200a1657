"""Checks for the faults of a covariance that show only when it meets its data and its prior."""

import numpy as np

from occamflow.arrays import Values, take
from occamflow.errors import StudyError, listing
from occamflow.model import checks
from occamflow.model.expression import ZERO, show
from occamflow.model.noise.covariance import Covariance
from occamflow.model.noise.solvers import Arguments, suitable
from occamflow.model.noise.terms import Process
from occamflow.model.program import Data
from occamflow.model.settling import require_plain

_PROBING_COST = 2e7  # nanoseconds
_FEWEST_PROBES = 16


@np.errstate(all="ignore")
def check_covariance(covariance: Covariance, sample: Values) -> None:
    """Refuse a covariance that is undefined, too large or not positive definite.

    `sample` holds draws from the prior.
    """
    for formula in covariance.formulas:
        require_plain(formula)
    checks.check_formulas(covariance.formulas, covariance.requirements, covariance.data, sample)
    for process in covariance.processes:
        _check_shape(process, covariance.data, take(sample, slice(2)))
    suitable(covariance.terms, covariance.data)
    # A process plus the square of an sd is a covariance whatever the parameters.
    if covariance.sd == ZERO or not covariance.parameters:
        _check_definite(covariance, sample)


def _check_shape(process: Process, data: Data, sample: Values) -> None:
    """Refuse a kernel whose arguments differ between rows that share a draw of the process."""
    ((_, _, group, *shape),) = Arguments([process], data)(sample)
    _, first, groups = np.unique(np.broadcast_to(group[0], data.rows), True, True)
    for name, formula, values in zip(process.kernel.arguments, process.shape, shape, strict=True):
        if values.shape[1] > 1 and not np.array_equal(values, values[:, first[groups]], True):
            raise StudyError(
                f"the {name} of {process.name}, {show(formula)}, differs between rows that share "
                "one draw of the process. Make it one number, or one for each group of by=."
            )


def _check_definite(covariance: Covariance, sample: Values) -> None:
    """Refuse a covariance that is not positive definite, if fixed, or on too much of the prior."""
    count = max(int(_PROBING_COST / (covariance.cost(0) + 1)), _FEWEST_PROBES)
    share = np.isnan(covariance.log_root_determinant(take(sample, slice(count)))).mean()
    subject = f"the covariance {show(covariance.as_formula)} is not positive definite"
    # Rounding can hide that a known matrix is singular. A smooth process may well come as close.
    is_known = not (covariance.parameters or covariance.processes)
    if (share and not covariance.parameters) or (is_known and not covariance.is_resolved({})):
        raise StudyError(f"{subject}. Correct it, or add each row's own noise as diagonal(...).")
    if share > checks.UNDEFINED_SHARE:
        raise StudyError(
            f"{subject} over {share:.0%} of the prior. Narrow the prior of "
            f"{listing(covariance.parameters)}, or add each row's own noise as diagonal(...)."
        )
