"""The one rule among models: they describe the same observations, in the same measure."""

from collections.abc import Mapping, Sequence

from occamflow.errors import StudyError, listing, located
from occamflow.model.expression import show
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.specification import Specification


def check_same_observations(specifications: Mapping[str, Specification]) -> None:
    """Refuse families that describe different columns, given one specification of each.

    A user's log likelihood can stand for any column.
    """
    name, first = max(specifications.items(), key=lambda item: len(item[1].described))
    for family, specification in specifications.items():
        with located(f"models.{family}"):
            ours, theirs = set(_observed(specification)), set(_observed(first))
            has_log_likelihood = len(specification.statements) > len(ours)
            if not (ours <= theirs if has_log_likelihood else ours == theirs):
                raise StudyError(
                    f"it describes {listing(_observed(specification))}, but {name} describes "
                    f"{listing(_observed(first))}. Evidences can be compared only on the same "
                    "data: give every model a statement for each of these columns."
                )
            for column, formula in specification.new_columns.items():
                if formula != first.new_columns.get(column):
                    raise StudyError(
                        f"it defines the observed '{column}' as {show(formula)}, unlike {name}. "
                        "Evidences can be compared only on the same data: define it once, for "
                        "the whole study."
                    )


def check_same_measure(models: Sequence[Model], families: Sequence[str]) -> None:
    """Refuse models whose likelihoods of a column are not in the same measure.

    A density cannot be compared with a probability, nor an exact value with a censored one.
    `families` gives each model's family, for the message.
    """
    firsts: dict[str, tuple[Observation, str]] = {}
    for model, family in zip(models, families, strict=True):
        with located(f"models.{family}"):
            for column, observation in model.described.items():
                if column in firsts:
                    _check_measure(observation, *firsts[column])
                firsts.setdefault(column, (observation, family))


def _observed(specification: Specification) -> list[str]:
    return [f"'{statement.column}'" for statement in specification.described]


def _check_measure(observation: Observation, other: Observation, name: str) -> None:
    """Refuse an observation whose measure is not that of `other`, from the family `name`."""
    ours, theirs = observation.distribution.family, other.distribution.family
    opening = f"its {ours.name} cannot be compared with the {theirs.name} of {name}"
    if ours.is_discrete != theirs.is_discrete:
        raise StudyError(
            f"{opening}: one gives probabilities and the other densities. Make all discrete or "
            "all continuous."
        )
    if observation.has_random_rows != other.has_random_rows:
        raise StudyError(
            f"{opening}: only events() describes how many rows there are. Use it in every model "
            "or in none."
        )
    if observation.has_random_rows and observation.window != other.window:
        raise StudyError(
            f"{opening}: their windows differ, so they differ on where nothing was seen. Give "
            "every model the same window."
        )
    if (is_unlike := observation.limit_sides != other.limit_sides).any():
        raise StudyError(
            f"{opening}: they disagree on whether '{observation.column}' is a limit, and on which "
            f"side, in row {observation.data.number_of(is_unlike.argmax())}. Use censored() with "
            "the same flags in every model."
        )
