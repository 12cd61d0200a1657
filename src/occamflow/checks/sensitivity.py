"""Computes the leading models' evidences as each prior is narrowed and widened."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.checks.contenders import contenders
from occamflow.checks.crossings import DIRECTIONS, nearest_crossing
from occamflow.checks.curves import evidence_curves
from occamflow.checks.posterior import Posterior
from occamflow.checks.prior_groups import PriorGroup, prior_groups_of
from occamflow.checks.refits import Refits
from occamflow.checks.widths import WIDTHS
from occamflow.store.checks import described_check, texts
from occamflow.study.study import Study

# A lead is close, in ln odds, if widening a prior ten times could bring it near to nothing.
_NEAR, _FOR_EACH_COPY = 5.0, 2.3


def sensitivity(
    study: Study, log_odds: dict[str, float], posterior_of: Callable[[str], Posterior]
) -> xr.Dataset:
    """Return the group `sensitivity`: evidences along (prior, model, width), and any reversals.

    `log_odds` holds the models that the data leave possible, the most probable first.
    """
    names = contenders(study, log_odds)
    posteriors = [posterior_of(name) for name in names]
    groups, rescaled_priors = prior_groups_of(study, posteriors)
    by_urgency = sorted(groups, key=lambda group: _can_wait(group, names[:2]))

    shape = (len(groups), len(names), len(WIDTHS))
    logs, errors, is_sound = np.empty(shape), np.empty(shape), np.ones(shape, dtype=bool)
    for place, (name, posterior, rescaled) in enumerate(
        zip(names, posteriors, rescaled_priors, strict=True)
    ):
        prior_names = {
            group.label: group.names[name] for group in by_urgency if name in group.names
        }
        rivals = [abs(log_odds[name] - log_odds[other]) for other in names if other != name]
        close = _NEAR + _FOR_EACH_COPY * max(map(len, prior_names.values()), default=0)
        is_close = place < 2 and min(rivals, default=np.inf) < close
        curves = {}
        if prior_names:
            curves = evidence_curves(
                posterior, Refits(posterior, rescaled, study.seed, is_close), prior_names
            )
        for row, group in enumerate(groups):
            unchanged = (posterior.log_evidence, posterior.error, True)
            at = row, place
            logs[at], errors[at], is_sound[at] = curves.get(group.label, unchanged)
        is_sound[:, place] &= posterior.is_reliable

    log_priors = np.array([log_odds[fit.model.name] - fit.log_evidence for fit in posteriors])
    changed = (group.text(width) for group in groups for width in WIDTHS.tolist())
    grid = ("prior", "model", "width")
    variables = {
        "log_evidence": (grid, logs),
        "log_evidence_error": (grid, errors),
        "is_confirmed": (grid, is_sound),
        "log_bayes_factor": (grid, logs[:, :1] - logs),
        "changed_prior": (("prior", "width"), texts(changed).reshape(shape[::2])),
        "is_default": ("prior", np.array([group.is_default for group in groups], dtype=bool)),
        "covering_width": ("prior", np.array([group.covering_width for group in groups])),
        "plausible_factor": ("prior", np.array([group.plausible for group in groups])),
    }
    return described_check(
        variables
        | _crossing_variables(names, groups, logs + log_priors[:, None], errors, is_sound),
        prior=texts(group.label for group in groups),
        model=texts(names),
        width=WIDTHS,
        direction=texts(DIRECTIONS),
    )


def _can_wait(group: PriorGroup, best_two: Sequence[str]) -> bool:
    """Return whether a group is unlikely to turn the verdict, and so may be refitted last.

    A prior that the best two models use alike is likely to cancel between them.
    """
    return (
        group.covering_width == 1
        or len({len(group.names.get(model, ())) for model in best_two}) < 2
    )


def _crossing_variables(
    names: Sequence[str],
    groups: Sequence[PriorGroup],
    log_odds: Array,
    errors: Array,
    is_sound: Array,
) -> dict[str, tuple[tuple[str, ...], Array]]:
    """Return the variables that say where another model takes the lead, along (prior, direction).

    The arrays have the shape (groups, models, widths), with the leader first.
    """
    against = log_odds[:, :1] - log_odds[:, 1:], np.hypot(errors[:, :1], errors[:, 1:])
    both_sound = is_sound[:, :1] & is_sound[:, 1:]
    crossings = [
        nearest_crossing(*arrays, direction)
        for arrays in zip(*against, both_sound, strict=True)
        for direction in DIRECTIONS
    ]
    columns = {
        "flip_width": np.array([crossing.width for crossing in crossings]),
        "flip_model": texts(
            names[crossing.rival + 1] if crossing.status else "" for crossing in crossings
        ),
        "flip_prior": texts(
            groups[place // len(DIRECTIONS)].text(float(f"{crossing.width:.2g}"))
            if crossing.status
            else ""
            for place, crossing in enumerate(crossings)
        ),
        "flip_status": texts(crossing.status for crossing in crossings),
    }
    shape = len(groups), len(DIRECTIONS)
    return {
        name: (("prior", "direction"), values.reshape(shape)) for name, values in columns.items()
    }
