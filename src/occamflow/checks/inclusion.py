"""Checks whether each term's inclusion probability survives other priors."""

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
    """Return the inclusion probabilities of a model with `subsets`, along (prior, width, term).

    The model is fitted again with the scale of its coefficients, and then the prior odds of
    inclusion, multiplied by each of a few widths. A result is NaN where a prior cannot take the
    width, or where the fit is unreliable.
    """
    model, selection = posterior.model, posterior.model.selection
    assert selection is not None
    if scales := list(selection.switch_of):
        extent = PosteriorRange.of(np.concatenate([posterior.values[name] for name in scales]))
        distributions = dict.fromkeys(scales, at_each_width(model, scales[0], extent))
    else:
        scales = [
            observation.precision
            for observation in model.with_blocks
            if observation.block and observation.block.switches
        ]
        distributions = {name: at_each_width(model, name, None) for name in scales}
    priors = {"coefficients": scales, INCLUSION: [INCLUSION]}
    rescaled = RescaledPriors(
        model, distributions | {INCLUSION: at_each_width(model, INCLUSION, None)}, posterior.values
    )

    shape = len(priors), len(_WIDTHS), len(selection.labels)
    probabilities, errors = np.full((2, *shape), np.nan)
    for row, names in enumerate(priors.values()):
        for column, place in enumerate(np.searchsorted(WIDTHS, _WIDTHS).tolist()):
            choice = dict.fromkeys(names, place)
            if not (rescaled.reach(names)[place] and rescaled.is_valid(choice)):
                continue
            with meter(f"{model.name}, other priors") as progress:
                task = Task(rescaled.model_at(choice), seed, _ACCURACY)
                evidence = evidence_within(task, Budget(_WORK, progress))
            if evidence.inclusion and evidence.diagnostics.is_reliable:
                probabilities[row, column] = special.expit(evidence.inclusion.log_odds)
                errors[row, column] = evidence.inclusion.error
    grid = ("prior", "width", "term")
    variables = {
        "inclusion_probability": (grid, probabilities),
        "inclusion_probability_error": (grid, errors),
    }
    coordinates = {"prior": texts(priors), "width": list(_WIDTHS), "term": texts(selection.labels)}
    return described_check(variables, **coordinates)
