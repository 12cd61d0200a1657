"""The result for one model: its evidence, how far to trust it, and a way to draw its posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from occamflow.evidence.likelihood.base import Draws
from occamflow.evidence.subsets.average import Inclusion
from occamflow.inference.integral import (
    ANNEALING,
    EXACT,
    IMPORTANCE_SAMPLING,
    QUADRATURE,
    SOUND,
    Diagnostics,
)

_BY_RIGOUR = (EXACT, QUADRATURE, IMPORTANCE_SAMPLING, ANNEALING)  # the most rigorous first

EXCLUDED = "excluded"  # the method of a model that these data cannot test


@dataclass(frozen=True)
class Evidence:
    """A model's ln Z with its standard error, and what else its integration has found.

    `method` names the least rigorous method that was needed. `draw` takes a number of draws.
    """

    log_evidence: float
    error: float
    max_log_likelihood: float
    method: str
    warnings: tuple[str, ...] = ()  # about the model; `diagnostics` is about the integration
    draw: Callable[[int], Draws] | None = None  # equally weighted; none if the model is ruled out
    diagnostics: Diagnostics = SOUND
    inclusion: Inclusion | None = None  # the posterior over any subsets

    def with_cautions(self, accuracy: float, is_ours: bool) -> "Evidence":
        """Add a warning if a check failed, or if the error is far above `accuracy`.

        The second applies only if our own integrators did the work (`is_ours`).
        """
        warnings = (*unreliability(self.diagnostics), *self.warnings)
        if is_ours and not warnings and self.error > 2 * accuracy:
            warnings = ("Its budget ran out before the evidence reached the accuracy asked for.",)
        return replace(self, warnings=warnings)

    @classmethod
    def ruled_out(cls, method: str, *warnings: str, diagnostics: Diagnostics = SOUND) -> "Evidence":
        """Return the result for a model whose evidence is zero."""
        return cls(float("-inf"), 0.0, float("-inf"), method, warnings, diagnostics=diagnostics)

    @classmethod
    def too_many_functions(cls, functions: int, rows: int) -> "Evidence":
        """Rule out a model that has as many basis functions as rows, or more."""
        reason = f"It needs at least {functions + 1} rows, and the data have {rows}"
        cure = "Use more rows, or fewer basis functions."
        return cls.ruled_out(EXCLUDED, f"{reason}, so it has probability 0. {cure}")

    @classmethod
    def dependent_functions(cls) -> "Evidence":
        """Rule out a model whose basis functions are linearly dependent on these data."""
        reason = "Its basis functions are not independent on these data"
        return cls.ruled_out(EXCLUDED, f"{reason}, so it has probability 0. Use fewer.")

    @classmethod
    def product(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """Combine the evidences of independent parts. Each diagnostic is that of the weakest."""
        if len(parts) == 1:
            return parts[0]

        def draw(count: int) -> Draws:
            return Draws.product([part.draw(count) for part in parts if part.draw])

        checks = [part.diagnostics for part in parts]
        return cls(
            sum(part.log_evidence for part in parts),
            float(np.linalg.norm([part.error for part in parts])),
            sum(part.max_log_likelihood for part in parts),
            max((part.method for part in parts), key=_looseness),
            tuple(warning for part in parts for warning in part.warnings),
            draw if all(part.draw for part in parts) else None,
            Diagnostics(
                tuple(dict.fromkeys(fault for check in checks for fault in check.faults)),
                min(check.effective_sample_size for check in checks),
                max(check.pareto_k for check in checks),
            ),
            next((part.inclusion for part in parts if part.inclusion), None),
        )


def _looseness(method: str) -> int:
    return _BY_RIGOUR.index(method) if method in _BY_RIGOUR else len(_BY_RIGOUR)


def unreliability(diagnostics: Diagnostics) -> tuple[str, ...]:
    """Return the warning that lists the failed checks, or nothing if all of them passed."""
    warning = (
        f"The evidence is unreliable, and may be far too low: {'; '.join(diagnostics.faults)}. "
        "Narrow the priors, or remove parameters that the data do not need."
    )
    return () if diagnostics.is_reliable else (warning,)
