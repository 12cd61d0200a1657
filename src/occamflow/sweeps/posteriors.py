"""The posterior draws that a sweep keeps: those of a fit, under one flat list of names."""

from collections.abc import Collection

from occamflow import limits
from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.evidence.coefficients import coefficients_of
from occamflow.evidence.result import Evidence
from occamflow.model.model import Model
from occamflow.store.fits import DRAWS


def draws_by_name(model: Model, evidence: Evidence) -> dict[str, Array]:
    if evidence.draw is None:
        return {}
    draws = evidence.draw(DRAWS)
    named = {name: draws.values[name][:, 0] for name in model.parameters}
    if model.block:
        own = coefficients_of(model, draws, None)["term"]
        for label, values in zip(own.labels, own.draws.T, strict=True):
            named[f"coefficient[{label}]"] = values
    return named


def parameters_kept(model: Model) -> int:
    return len(model.parameters) + (model.block.size if model.block else 0)


def check_kept(models: Collection[Model], points: int) -> None:
    """Every model has a place for every parameter."""
    names = {name for model in models for name in model.parameters}
    names |= {f"[{label}]" for model in models if model.block for label in model.block.labels()}
    if (total := points * len(models) * len(names) * DRAWS) > limits.KEPT_DRAWS:
        raise StudyError(
            f"keep_posteriors: {DRAWS:,} draws of {len(names):,} parameters in {len(models):,} "
            f"models at {points:,} points are {total:,} numbers; the limit is "
            f"{limits.KEPT_DRAWS:,}. Sweep fewer values, or leave this key out."
        )
