"""Every tuning choice of the integrators, each with its reason.

Work is in nanoseconds as `Problem.cost` estimates them. It is counted and never timed, so that
a result does not depend on the machine's speed or load.
"""

from typing import NamedTuple


class Spacings(NamedTuple):
    """The steps of finite differences."""

    first: float  # as a score, before anything is known of the widths
    relative: float  # then, as a share of the posterior's width with the other axes held
    widest: float  # as a score


# The budget

WORK = 2.2e10  # for one model: about as long as anyone waits for one number
LEAST_EVALUATIONS = 60_000  # a costly likelihood still gets what a hard posterior needs
USUAL_ACCURACY = 0.01  # a finer one raises the budget as 1 / accuracy**2,
MOST_EXTRA_WORK = 100.0  # up to this factor
CALL_WORK = 1.5e5  # NumPy's overhead on a batch of points, however small
QUADRATURE_SHARE = 0.4  # of the budget. What quadrature cannot finish, sampling must still afford
SEARCH_SHARE = 0.7  # of what is left: a mode that is never found costs more than a wide error
ADAPTATION_SHARE = 0.45  # of what is left after the search; the estimate needs the rest

# Quadrature

QUADRATURE_MARGIN = 10  # it is cheap to work to a tenth of the accuracy, and its errors are bounds
CELLS_PER_PANEL = 4  # a panel's 17 nodes then show every peak that a feature can make
PLANE_WORK = 2e8  # in two dimensions, sampling is quicker past this

# The matched filter for a feature

PILOT_POINTS = 48  # two or more between neighbouring landmarks
MOST_PILOT_POINTS = 4096
PILOT_SHARE = 0.1  # of the filter's evaluations may go into planning it
RIDGE_CELLS = 10  # along a slanting ridge, so that a piece of a tenth of its length is found
POINTS_PER_CELL = 2.5  # leaves under 1% of places with no template that keeps half their signal
LEAST_COVERAGE = 0.4  # of those points; with fewer, the filter has not looked everywhere
THIN_MASS = 1e-3  # a stretch of an axis with less prior mass than this
THIN_CELLS = 1024  # is resolved to this many cells only, as a period near zero has no end of them
KEPT_SIGNAL = 0.3  # the least share of a feature's signal that the nearest template shows
STRONG_MERIT = 700.0  # a seventh of this still stands far above the noise in any number of cells
COARSER = 1.7  # so templates for such a signal can lie this much further apart,
COSTLY_BANK = 1e9  # which is made use of only to come down to this work
SAME_CELL = 2.0  # squared distance in cells, within which one climb serves two templates
SAME_BASIN = 100.0  # squared distance in cells, within which a dozen steps show any valley
FEW_CELLS = 30  # a feature with no more is also looked for along its axes, like any parameter
SHORTLIST = 4096  # templates that are polished, of which the distinct ones are climbed

# Local optimisation

SPACINGS = Spacings(1e-6, 3e-3, 1e-3)
PRIOR_DRAWS = 128  # from which the first starts are chosen
STARTS = 18  # enough to show whether the landscape has traps; matched filters do the rest
RESTARTS = 5  # each has twice the starts of the one before
TRAP_FREE = 0.15  # if this share of the first climbs reach the best mode, there are no restarts
CLIMB_ROUNDS = 60
CLIMB_TOLERANCE = 0.02  # in ln posterior: the proposal is refitted anyway
HELD_ROUNDS = 3  # a template stays in place while its amplitude finds its size
HOPELESS_DEPTH = 30.0  # a climber this far below the best must be gaining fast to go on
BOWL_DEPTH = 12.0  # one this near below the best, and on its parabola, is bound for it
HASTY_ROUNDS = 2  # where matched filters will follow, slow climbers get no more than this
JUMPS = 6  # random trials for each axis with steps, which has no slope to follow

# Modes

KEPT_DEPTH = 40.0  # in ln posterior: no mode this far below the highest is broad enough to matter
MATTERS = 8.0  # in ln mass below the total: that much changes ln Z by under 0.0004
NO_GAIN = 0.002  # a share of the mass that is not worth another round of search
SAME_MODE = 4.0  # squared distance in sds
ISOLATED = 60.0  # squared distance in sds, beyond which chains would not find a mode unaided
MOST_MODES = 1000  # that are kept
MANY_MODES = 500  # if more than these matter, a list of them cannot be trusted to be whole
FEW_MODES = 40  # past these the search gives up, where there is another way to the integral
ANCHORS = 6  # modes from which the search sets out at once
BENT = 0.5  # of the width that a mode's curvature gives; a bent ridge shows less
THIN_RIDGE = 4.0  # how many times wider an axis's posterior is with the others free than held
SURPRISE = 3.0  # a point this far above every mode shows that the search missed one

# Sampling

MOST_ORDERED = 6  # more symmetric terms than this are ordered only if they lie apart, as it is slow
VARIATIONAL_DIMENSIONS = 12  # from here on, a mode is a poor guide to where its mass lies
VARIATIONAL_DRAWS = 64  # for the variational fit that then moves its Gaussian
VARIATIONAL_ROUNDS = 5
FAINT_SHARE = 2e-3  # a crowd of modes each lighter than this is the tip of countless more
CROWD_SHARE = 0.4  # of the draws then go at random among them
CROWD_CHANCE = 0.01  # that such a draw meets one, above which they are no longer hard to find
COPIES = 16  # of the Sobol sequence: fewer are more even, more tell their error better
SOBOL_GAIN = 4  # the most by which Sobol points are trusted to cut the number of draws,
REFITTED_SOBOL_GAIN = 2  # and the gain that is usual when they are spread over many components
FIRST_PILOT = 1024  # draws; later pilots double
LARGEST_PILOT = 2**15
ROUNDS = 12  # of adaptation. Past these it has stopped improving
PATIENCE = 10  # refitting costs a few pilots, so it pays only if more than this many are needed
GOAL = 0.8  # of the accuracy, so that results lie within it and not around it
UNCOVERED = 0.6  # of the accuracy: the share of the posterior that the draws need not reach
WORK_PER_DRAW = 1e5  # up to which posterior draws are made nearly independent, not just enough
MOST_NOISE = 10.0  # the relative variance of a noisy likelihood, past which chains stick
TAIL_SHARE = 0.12  # of each component is a Student-t, which keeps the weights bounded
CAUTIOUS_TAIL_SHARE = 0.5  # where refitting has not made the proposal efficient
MODE_SHARE = 0.04  # stays on the modes as they were found, so that no fit can drop one
PRIOR_SHARE = 0.01  # bounds every weight by the best fit
PATCH_SHARE = 0.002  # for each place where the weights have been highest
MOST_PATCHES = 48
MOST_COMPONENTS = 80  # past this, the mixture's density costs more than it saves
TRACED_MODES, TRACED_AXES = 3, 3  # whose ridges are followed, if the first proposal is poor
TRACED_STEPS = 16
LONGEST_TRACED_STEP = 0.35  # as a score; a ridge bends too much over more
ANNEALING_ROUND = 2  # a proposal that is still poor by then gets particles annealed from the prior

# Diagnosis

CHAINS_PER_DRAW = 1 / 8  # of the pilot
CHAIN_STEPS = 4  # and one more for every two dimensions
FRINGE = 3.0  # in ln weight above the usual
HITS = 2  # draws expected in the worst-covered part of the posterior that could matter
PARETO_LIMIT = 0.7  # past this the weights have no useful mean (Vehtari and others 2024)
DOUBT = 0.03  # in ln Z. A failed check that could hide more makes the evidence unreliable

# The search of a black-box likelihood

CALL_COST = 1e7  # the work charged for one call: so high that nothing else counts beside calls
CALLS_PER_DIMENSION = 40_000  # the budget, which only a rugged or thinly curved posterior nears
SUMMED_CALLS = 5000  # if its parameters are all discrete, so many combinations are all tried
COARSE_ACCURACY = 0.1  # at which the search makes its least effort
MOST_EFFORT = 4  # the factor by which a finer accuracy can raise that effort
FARTHEST_CALL = 7.0  # as a score. Further out, a prior's quantile rounds to its very edge
WIDE_SPACINGS = Spacings(1e-3, 0.1, 0.02)  # which see past the errors of a solver or a table
RESOLUTION = 1e-5  # a relative change of ln L that stands well clear of single precision
AXES_PER_STALE_ROUND = 3  # a climber reuses measured correlations for one round per so many axes
RIPPLE = 0.02  # in ln L: a smaller change along a line is no change
DIP = 0.1  # in ln posterior: a smaller one on the way to a mode is no valley
BLACK_BOX_DRAWS = 128  # from the prior, to begin with
POSSIBLE_DRAWS = 4  # draws must have a likelihood above zero, for lines to be scanned through
LINE_NODES = 13  # to begin with: the fewest that nearly always show noise to be noise
SHORT_LINE = 200  # nodes, which any line may take. Only the finest along an axis gets more,
LINE_SHARE = 0.25  # up to this share of what the search has left
BLANK_NODES = 1024  # a level line gets about as many as a nested sampler would give it
FEW_PEAKS = 3  # a line with more than this counts as wiggly
POINTS_PER_PEAK = 4  # along each axis of a plane
UNSCANNED_MASS = 0.02  # of the prior along a line, which may be left wiggling
FIRST_CLIMBS = 2  # go all the way, from the best draws
RANDOM_STARTS = 12  # more are climbed until they are seen to be in a known basin,
RANDOM_START_ROUNDS = (
    1,
    2,
    1,
    4,
    1,
    7,
)  # but for so many rounds in turn, as a higher view shows more

# The sampling of a black-box likelihood

BLACK_BOX_PILOT = 256  # draws
BLACK_BOX_VARIATIONAL = 16  # draws, as the curvature at each takes calls for every pair of axes
MANY_DIMENSIONS = 7  # from which a pilot is twice as large
BLACK_BOX_PATIENCE = 4  # pilots, since refitting takes no calls
LEAST_EFFICIENCY = 0.03  # below it, estimates have proved too low by more than their errors
EFFECTIVE_DRAWS = 2000  # at most, are sought for the posterior's sake

# Annealing

SURVIVING_SHARE = 0.6  # of the particles stay effective at each step in temperature
MOST_STAGES = 300
EXPLORING_PARTICLES = 1024
REPLICATES = 10  # independent runs, whose scatter is the error
LARGEST_ERROR = 0.15  # past this, a mean of replicates is ruled by its luckiest
