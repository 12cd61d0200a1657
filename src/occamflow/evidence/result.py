"""What is known of one model after the data."""

from collections.abc import Callable
from dataclasses import dataclass

from occamflow.evidence.likelihood.base import Draws

EXACT = "exact"


@dataclass(frozen=True)
class Evidence:
    log_evidence: float
    error: float
    max_log_likelihood: float
    method: str
    warnings: tuple[str, ...] = ()
    draw: Callable[[int], Draws] | None = None  # equally weighted; none if the model is ruled out

    @classmethod
    def ruled_out(cls, method: str, *warnings: str) -> "Evidence":
        return cls(float("-inf"), 0.0, float("-inf"), method, warnings)

    @classmethod
    def too_many_functions(cls, functions: int, rows: int) -> "Evidence":
        reason = f"Its {functions} basis functions leave no degree of freedom in {rows} rows"
        return cls.ruled_out("excluded", f"{reason}, so it has probability 0. Use fewer.")

    @classmethod
    def dependent_functions(cls) -> "Evidence":
        reason = "Its basis functions are not independent on these data"
        return cls.ruled_out("excluded", f"{reason}, so it has probability 0. Use fewer.")
