"""The work that one model may take, so that every integration ends."""

from collections.abc import Callable

from occamflow.inference import settings

# Told the number of points evaluated, as work goes on.
Progress = Callable[[int], object]


class Budget:
    """Work spent against a limit. Spending never fails: each loop asks what is left."""

    def __init__(
        self, limit: float, progress: Progress | None = None, parent: "Budget | None" = None
    ) -> None:
        self.limit = limit
        self.spent = 0.0
        self._progress = progress
        self._parent = parent

    @classmethod
    def usual(cls, cost: float, accuracy: float, parent: "Budget | None" = None) -> "Budget":
        """For a likelihood with this cost at one point, unless less is left of `parent`."""
        return cls._at(accuracy, max(settings.WORK, settings.LEAST_EVALUATIONS * cost), parent)

    @classmethod
    def for_calls(cls, dimensions: int, accuracy: float, parent: "Budget | None") -> "Budget":
        """The same for an opaque likelihood."""
        calls = settings.CALLS_PER_DIMENSION * max(dimensions, 2)
        return cls._at(accuracy, calls * settings.CALL_COST, parent)

    @classmethod
    def _at(cls, accuracy: float, work: float, parent: "Budget | None") -> "Budget":
        extra = min(max((settings.USUAL_ACCURACY / accuracy) ** 2, 1), settings.MOST_EXTRA_WORK)
        limit = extra * work
        return cls(min(limit, parent.left) if parent else limit, parent=parent)

    @property
    def left(self) -> float:
        return max(self.limit - self.spent, 0.0)

    def spend(self, work: float, evaluations: int = 0) -> None:
        self.spent += work
        if self._progress and evaluations:
            self._progress(evaluations)
        if self._parent:
            self._parent.spend(work, evaluations)

    def part(self, share: float) -> "Budget":
        """A budget of this share of what is left, whose spending counts here too."""
        return Budget(share * self.left, parent=self)

    def allowance(self, share: float) -> Callable[[], float]:
        """A function that tells what remains of this share of what is left now."""
        end = self.spent + share * self.left
        return lambda: max(end - self.spent, 0.0)
