"""Limits on the work that one model may take, so that every integration ends."""

from collections.abc import Callable

from occamflow.inference import settings

# Told the number of points evaluated, as work goes on.
Progress = Callable[[int], object]


class Budget:
    """Work that is spent against a limit. What a budget spends is charged to its parent too.

    Spending never fails. Instead, each loop asks how much is left.
    """

    def __init__(
        self, limit: float, progress: Progress | None = None, parent: "Budget | None" = None
    ) -> None:
        self.limit = limit
        self.spent = 0.0
        self._progress = progress
        self._parent = parent

    @classmethod
    def usual(cls, cost: float, accuracy: float, parent: "Budget | None" = None) -> "Budget":
        """Return the budget for a likelihood with this cost per point, within that of `parent`."""
        return cls._at(accuracy, max(settings.WORK, settings.LEAST_EVALUATIONS * cost), parent)

    @classmethod
    def for_calls(cls, dimensions: int, accuracy: float, parent: "Budget | None") -> "Budget":
        """Return the budget for a black-box likelihood, of which only the calls count."""
        calls = settings.CALLS_PER_DIMENSION * max(dimensions, 2)
        return cls._at(accuracy, calls * settings.CALL_COST, parent)

    @classmethod
    def _at(cls, accuracy: float, work: float, parent: "Budget | None") -> "Budget":
        """Return a budget of `work`, raised for an accuracy finer than the usual one."""
        extra = min(max((settings.USUAL_ACCURACY / accuracy) ** 2, 1), settings.MOST_EXTRA_WORK)
        limit = extra * work
        return cls(min(limit, parent.left) if parent else limit, parent=parent)

    @property
    def left(self) -> float:
        return max(self.limit - self.spent, 0.0)

    def spend(self, work: float, evaluations: int = 0) -> None:
        """Charge this work, and report the number of likelihoods evaluated as progress."""
        self.spent += work
        if self._progress and evaluations:
            self._progress(evaluations)
        if self._parent:
            self._parent.spend(work, evaluations)

    def part(self, share: float) -> "Budget":
        """Return a budget of this share of what is left, whose spending counts here too."""
        return Budget(share * self.left, parent=self)

    def allowance(self, share: float) -> Callable[[], float]:
        """Set aside a share of what is left, and return a function that tells how much remains."""
        end = self.spent + share * self.left
        return lambda: max(end - self.spent, 0.0)
