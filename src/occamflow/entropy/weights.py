"""The entropic weight of one of a study's models."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from occamflow.entropy.mixture import mixture_weight
from occamflow.entropy.model_level import model_weight
from occamflow.entropy.parameter_level import parameter_weight
from occamflow.entropy.reference import EntropicPrior
from occamflow.entropy.refusals import has_predictions
from occamflow.entropy.result import CLOSED_FORM, Weight
from occamflow.evidence.engine import Task, evidence_of, numerics
from occamflow.inference.budget import Progress


def entropic_weight(
    name: str,
    tasks: Mapping[str, Task],
    shares: Mapping[str, float],
    prior: EntropicPrior,
    widths: tuple[float, ...],
    progress: Progress,
) -> Weight:
    """Compute the entropic weight of the named model, with a warning if it is too uncertain.

    `tasks` and `shares`, which are the prior probabilities, cover all the study's models. `widths`
    holds the factors by which the reference is widened, and starts with 1.
    """
    task = replace(tasks[name], method="auto")
    options = (prior.accuracy, prior.must_simulate, progress)
    with numerics():
        if not has_predictions(task.model):
            tilted = [evidence_of(task, progress)] if prior.level == "parameter" else []
            zeros = np.zeros(len(widths))
            return Weight(zeros, zeros, CLOSED_FORM, tilted=tilted * len(widths))
        if prior.reference is None:
            names = sorted(rival for rival in tasks if has_predictions(tasks[rival].model))
            rivals = [replace(tasks[rival], method="auto") for rival in names]
            weight = mixture_weight(
                names.index(name), rivals, np.array([shares[rival] for rival in names]), *options
            )
        else:
            references = [prior.reference.widened(width) for width in widths]
            if prior.level == "parameter":
                return parameter_weight(task, references, prior.accuracy, progress)
            weight = model_weight(task, references, *options)
    if weight.error[0] <= prior.accuracy:
        return weight
    warning = (
        f"Its entropic weight is known only to ±{weight.error[0]:.2g}. Narrow the priors, or allow "
        "more work with a smaller 'accuracy' under 'reference'."
    )
    return replace(weight, warnings=(*weight.warnings, warning))
