"""The leading models' evidences as each prior is narrowed and widened."""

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
    """`log_odds` holds the models that are possible, the most probable first."""
    names = contenders(study, log_odds)
    posteriors = [posterior_of(name) for name in names]
    knobs, ladders = prior_groups_of(study, posteriors)
    by_urgency = sorted(knobs, key=lambda knob: _can_wait(knob, names[:2]))

    shape = (len(knobs), len(names), len(WIDTHS))
    logs, errors, is_sound = np.empty(shape), np.empty(shape), np.ones(shape, dtype=bool)
    for place, (name, posterior, ladder) in enumerate(zip(names, posteriors, ladders, strict=True)):
        own = {knob.label: knob.names[name] for knob in by_urgency if name in knob.names}
        rivals = [abs(log_odds[name] - log_odds[other]) for other in names if other != name]
        close = _NEAR + _FOR_EACH_COPY * max(map(len, own.values()), default=0)
        is_close = place < 2 and min(rivals, default=np.inf) < close
        curves = {}
        if own:
            curves = evidence_curves(
                posterior, Refits(posterior, ladder, study.seed, is_close), own
            )
        for row, knob in enumerate(knobs):
            unchanged = (posterior.log_evidence, posterior.error, True)
            at = row, place
            logs[at], errors[at], is_sound[at] = curves.get(knob.label, unchanged)
        is_sound[:, place] &= posterior.is_reliable

    head_starts = np.array([log_odds[name] for name in names]) - [
        p.log_evidence for p in posteriors
    ]
    changed = (knob.text(width) for knob in knobs for width in WIDTHS.tolist())
    grid = ("prior", "model", "width")
    variables = {
        "log_evidence": (grid, logs),
        "log_evidence_error": (grid, errors),
        "is_confirmed": (grid, is_sound),
        "log_bayes_factor": (grid, logs[:, :1] - logs),
        "changed_prior": (("prior", "width"), texts(changed).reshape(shape[::2])),
        "is_default": ("prior", np.array([knob.is_default for knob in knobs], dtype=bool)),
        "covering_width": ("prior", np.array([knob.covering_width for knob in knobs])),
        "plausible_factor": ("prior", np.array([knob.plausible for knob in knobs])),
    }
    return described_check(
        variables | _flips(names, knobs, logs + head_starts[:, None], errors, is_sound),
        prior=texts(knob.label for knob in knobs),
        model=texts(names),
        width=WIDTHS,
        direction=texts(DIRECTIONS),
    )


def _can_wait(knob: PriorGroup, best_two: Sequence[str]) -> bool:
    """A prior that both use alike is likely to cancel."""
    return knob.covering_width == 1 or len({len(knob.names.get(n, ())) for n in best_two}) < 2


def _flips(
    names: Sequence[str],
    knobs: Sequence[PriorGroup],
    log_odds: Array,
    errors: Array,
    is_sound: Array,
) -> dict[str, tuple[tuple[str, ...], Array]]:
    against = log_odds[:, :1] - log_odds[:, 1:], np.hypot(errors[:, :1], errors[:, 1:])
    both_sound = is_sound[:, :1] & is_sound[:, 1:]
    flips = [
        nearest_crossing(*own, direction)
        for own in zip(*against, both_sound, strict=True)
        for direction in DIRECTIONS
    ]
    columns = {
        "flip_width": np.array([flip.width for flip in flips]),
        "flip_model": texts(names[flip.rival + 1] if flip.status else "" for flip in flips),
        "flip_prior": texts(
            knobs[place // len(DIRECTIONS)].text(float(f"{flip.width:.2g}")) if flip.status else ""
            for place, flip in enumerate(flips)
        ),
        "flip_status": texts(flip.status for flip in flips),
    }
    shape = len(knobs), len(DIRECTIONS)
    return {name: (("prior", "direction"), own.reshape(shape)) for name, own in columns.items()}
