"""Hard problems made from a number alone, each with an answer that owes nothing to occamflow.

Every answer covers the whole prior, so none is merely a lower bound. The kinds take turns, and
half of them are decoys: a broad, weak feature draws the searches while a narrow one holds the mass.
"""

import numpy as np

from benchmarks.generated import changes, groups, heavy_tails, peaks, regression, ridges, waves
from benchmarks.generated.problems import Problem

DECOYS = (
    waves.drift_and_wave,
    waves.aliases,
    waves.tone_and_chirp,
    waves.spots_and_transit,
    peaks.hump_and_line,
    peaks.galaxy_and_star,
    changes.two_episodes,
    heavy_tails.band_and_track,
)
OTHERS = (
    waves.lone_wave,
    peaks.blended_peaks,
    peaks.faint_line,
    changes.change_points,
    groups.disjoint_groups,
    groups.hierarchy,
    regression.regression,
    ridges.ridge,
)
KINDS = {make.__name__: make for make in (*DECOYS, *OTHERS)}


def kind_of(index):
    return list(KINDS)[index % len(KINDS)]


def problem(index):
    """The problem with this number. Its answer is computed only when it is asked for."""
    kind = kind_of(index)
    return Problem(kind, *KINDS[kind](np.random.default_rng(index)))
