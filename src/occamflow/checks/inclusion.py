"""Whether each term's probability of being in survives other priors."""

import numpy as np
import xarray as xr
from scipy import special

from occamflow.checks.posterior import Posterior
from occamflow.checks.rescaled import INCLUSION, RescaledPriors, at_each_width
from occamflow.checks.widths import WIDTHS, PosteriorRange
from occamflow.evidence.engine import Task, evidence_within
from occamflow.inference import settings
from occamflow.inference.budget import Budget
from occamflow.progress import meter
from occamflow.store.checks import described_check, texts

_ACCURACY = 0.05  # which gives each probability to about 0.01
_WORK = settings.WORK / 2  # for each fit
_WIDTHS = (0.1, 10.0)


def inclusion_sensitivity(posterior: Posterior, seed: int) -> xr.Dataset:
    """Of a model with `subsets`, by fitting it again under each change.

    It is NaN where a prior cannot take the width, or where the fit is unreliable.
    """
    model, selection = posterior.model, posterior.model.selection
    assert selection is not None
    if scales := list(selection.switch_of):
        bulk = PosteriorRange.of(np.concatenate([posterior.values[name] for name in scales]))
        distributions = dict.fromkeys(scales, at_each_width(model, scales[0], bulk))
    else:
        scales = [own.precision for own in model.with_blocks if own.block and own.block.switches]
        distributions = {name: at_each_width(model, name, None) for name in scales}
    priors = {"coefficients": scales, INCLUSION: [INCLUSION]}
    ladder = RescaledPriors(
        model, distributions | {INCLUSION: at_each_width(model, INCLUSION, None)}, posterior.values
    )

    shape = len(priors), len(_WIDTHS), len(selection.labels)
    probabilities, errors = np.full((2, *shape), np.nan)
    for row, names in enumerate(priors.values()):
        for column, place in enumerate(np.searchsorted(WIDTHS, _WIDTHS).tolist()):
            setting = dict.fromkeys(names, place)
            if not (ladder.reach(names)[place] and ladder.is_valid(setting)):
                continue
            with meter(f"{model.name}, other priors") as shown:
                task = Task(ladder.model_at(setting), seed, _ACCURACY)
                found = evidence_within(task, Budget(_WORK, shown))
            if found.inclusion and found.diagnostics.is_reliable:
                probabilities[row, column] = special.expit(found.inclusion.log_odds)
                errors[row, column] = found.inclusion.error
    grid = ("prior", "width", "term")
    variables = {
        "inclusion_probability": (grid, probabilities),
        "inclusion_probability_error": (grid, errors),
    }
    coordinates = {"prior": texts(priors), "width": list(_WIDTHS), "term": texts(selection.labels)}
    return described_check(variables, **coordinates)
