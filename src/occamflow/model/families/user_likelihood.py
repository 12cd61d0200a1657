"""The family of a statement without a column: a log likelihood that the user gives whole."""

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.model.families.base import Arguments, Family

NOT_SIMULATED = "a model with a log_likelihood of its own cannot simulate data"


class UserLikelihood(Family):
    """A model's `log_likelihood`. It has no rows, so all of ln L is its one argument."""

    name = "log_likelihood"
    arguments = ("value",)
    log_density = centre = "0"
    requires = "1"
    log_factor = "value"

    def from_score(self, score: Array, arguments: Arguments) -> Array:
        raise StudyError(f"{NOT_SIMULATED}.")

    def tails(self, x: Array, arguments: Arguments) -> tuple[Array, Array]:
        raise StudyError(f"{NOT_SIMULATED}.")

    def fisher_steps(self, arguments: Arguments, steps: Arguments) -> list[Array]:
        return []


USER_LIKELIHOOD = UserLikelihood()
