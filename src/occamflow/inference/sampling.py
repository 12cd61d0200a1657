"""The evidence by sampling: find the modes, adapt a proposal, estimate, and diagnose."""

import logging
from dataclasses import replace

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random, log_sum_exp, normalised, resample
from occamflow.inference import settings
from occamflow.inference.adaptation import Adaptation
from occamflow.inference.annealing import Annealed, anneal, moves_per_stage
from occamflow.inference.diagnosis import Diagnosis
from occamflow.inference.integral import (
    ANNEALING,
    IMPORTANCE_SAMPLING,
    SKETCH,
    Diagnostics,
    Integral,
)
from occamflow.inference.modes import Modes
from occamflow.inference.moves import Particles
from occamflow.inference.ordering import Ordering
from occamflow.inference.problem import Problem, log_standard_normal
from occamflow.inference.search import Search
from occamflow.inference.weights import WeightedSample, relative_error

_log = logging.getLogger(__name__)


class TooNoisy(Exception):
    """A noisy likelihood scatters too much where it matters. Integrate less of it beforehand."""


class CountlessModes(Exception):
    """The search has met more modes than it can list."""


def by_sampling(
    problem: Problem,
    accuracy: float,
    random: Random,
    hints: Array | None = None,
    gives_up: bool = False,
) -> Integral:
    """The integral to this standard error, or as nearly as the problem's budget allows.

    `hints` are points from which to search, besides the usual ones. Raises TooNoisy, and with
    `gives_up` also CountlessModes.
    """
    search = Search(problem, random, settings.FEW_MODES if gives_up else settings.MANY_MODES)
    search.run(hints)
    if search.modes is None or search.modes.heights.max() < IMPOSSIBLE:
        # Climbs that all end outside a wall have shown that there is no way in.
        faults = ("the data were impossible at every point tried",) * (search.modes is None)
        return Integral.at_a_point(-np.inf, problem.dimensions, IMPORTANCE_SAMPLING, *faults)
    if problem.is_noisy and not _noise(problem, search.modes, random) < settings.MOST_NOISE:
        raise TooNoisy
    if gives_up and search.is_overwhelmed:
        raise CountlessModes

    adaptation = Adaptation(problem, search.modes, random)
    # With countless modes, most of the budget is kept for annealing.
    share = settings.ADAPTATION_SHARE / (4 if search.is_overwhelmed else 1)
    adaptation_left = problem.budget.allowance(share)
    annealed: Annealed | None = None
    for number in range(settings.ROUNDS):
        pilot = _pilot_size(problem, number, accuracy)
        sample = WeightedSample(adaptation.proposal(), random).extend_to(pilot)
        is_last = number == settings.ROUNDS - 1 or not adaptation_left()
        diagnosis = _estimate(sample, accuracy, is_last, annealed, random)
        _log.info(
            "round %d: %d components, %d draws, %.0f effective, ln Z = %.3f +- %.3f",
            *(number, len(sample.proposal.mixture), sample.count, sample.effective_size),
            *(sample.log_value, diagnosis.error),
        )
        higher = _above_all_modes(problem, search.modes, diagnosis.visited)
        if len(higher) and not is_last:
            search.resume(higher)
            adaptation = Adaptation(problem, search.modes, random)
        elif is_last or (diagnosis.error <= accuracy and not diagnosis.faults(0.7 * accuracy)):
            break
        else:
            adaptation.learn(diagnosis)
        if number + 1 == settings.ANNEALING_ROUND:
            annealed = _explore(problem, adaptation.ordering, adaptation_left(), random)

    integral = _weighted_integral(diagnosis, search.modes, accuracy, random)
    if search.is_overwhelmed and not diagnosis.sample.proposal.least_draws:
        integral = _faulted(integral, "the modes are too many to list")
    if not integral.diagnostics.is_reliable or integral.error > max(settings.DOUBT, accuracy):
        annealed = annealed or _explore(
            problem, adaptation.ordering, problem.budget.left / 4, random
        )
        if second := annealed and _by_annealing(problem, adaptation, annealed, random):
            integral = _better_of(integral, second)
    surprise = ["chains found higher ground than the search had"] * bool(len(higher))
    return _faulted(integral, *search.faults, *surprise)


def _faulted(integral: Integral, *faults: str) -> Integral:
    diagnostics = replace(integral.diagnostics, faults=(*faults, *integral.diagnostics.faults))
    return replace(integral, diagnostics=diagnostics)


def _estimate(
    sample: WeightedSample,
    accuracy: float,
    is_last: bool,
    annealed: Annealed | None,
    random: Random,
) -> Diagnosis:
    """Diagnose a pilot, and extend it to the accuracy unless something else would do better.

    That is another round of adaptation or, after the last, annealing.
    """
    goal, chains = settings.GOAL * accuracy, int(settings.CHAINS_PER_DRAW * sample.count)
    diagnosis = Diagnosis.of(sample, chains, annealed, random)
    needed = max(sample.draws_needed(goal), sample.proposal.least_draws)
    least = max(diagnosis.draws_to_cover(0.6 * accuracy), sample.proposal.least_draws)
    most = _affordable(sample, 0.5)
    if not is_last:
        most = min(most, max(_worthwhile(sample, accuracy), 2 * sample.proposal.least_draws))
        if max(needed, least) > most:
            return diagnosis
    elif annealed and diagnosis.draws_to_cover(settings.DOUBT) > most:
        return diagnosis
    pilot_value = sample.log_value
    while sample.count < most and (wanted := max(sample.draws_needed(goal), least)) > sample.count:
        step = _power_of_two(np.clip(wanted - sample.count, sample.count / 4, sample.count))
        sample.extend_to(sample.count + step)
    return replace(diagnosis, ratios=diagnosis.ratios * np.exp(pilot_value - sample.log_value))


def _pilot_size(problem: Problem, number: int, accuracy: float) -> int:
    """Half the usual size if the likelihood is costly, or the accuracy coarse."""
    is_thrifty = problem.cost > 4e4 or accuracy > 2 * settings.USUAL_ACCURACY
    size = min(settings.FIRST_PILOT << number >> is_thrifty, settings.LARGEST_PILOT)
    return _power_of_two(np.clip(problem.budget.left / (20 * problem.cost), 512, size))


def _worthwhile(sample: WeightedSample, accuracy: float) -> float:
    """The most draws to spend on a proposal that another round might improve.

    That is a few pilots, or more where it takes many draws to learn a shape. It is at least as
    many as would have cost all the work so far, so that going on can at worst double it.
    """
    problem = sample.proposal.problem
    pilots = settings.PATIENCE * max(settings.USUAL_ACCURACY / accuracy, 1) ** 1.5
    pilots *= max(problem.dimensions / 15, 1) ** 2
    return max(pilots * sample.count, problem.budget.spent / sample.proposal.cost)


def _affordable(sample: WeightedSample, share: float) -> float:
    return sample.count + share * sample.proposal.problem.budget.left / sample.proposal.cost


def _noise(problem: Problem, modes: Modes, random: Random) -> float:
    """The relative variance of the likelihood's estimate at the modes."""
    centres = modes.centres[resample(modes.shares, 4, random)]
    logs = problem.log_likelihood(centres.repeat(64, axis=0), random).reshape(4, -1)
    return float(np.mean(64 * (normalised(logs) ** 2).sum(1) - 1))


def _above_all_modes(problem: Problem, modes: Modes, visited: Particles) -> Array:
    """The highest of these points, if they show that the search missed the best mode."""
    ceiling = modes.heights.max() + settings.SURPRISE
    heights = visited.heights
    if heights.max() < ceiling:
        return visited.points[:0]
    highest = visited.points[np.argsort(-heights)[:16]]
    # They are judged again without any noise, as the modes were.
    return highest[problem.log_posterior(highest) > ceiling]


def _weighted_integral(
    diagnosis: Diagnosis, modes: Modes, accuracy: float, random: Random
) -> Integral:
    sample = diagnosis.sample
    most = 4 * sample.count + settings.WORK / 10 / sample.proposal.cost

    def draw(count: int, random: Random) -> Array:
        while not sample.can_supply(count) and sample.count < max(most, 4 * count):
            sample.extend_to(sample.count + _power_of_two(sample.count / 2))
        return sample.resampled(count, random).points

    likelihoods = modes.heights - log_standard_normal(modes.centres)
    return Integral(
        sample.log_value if sample.log_value > IMPOSSIBLE else -np.inf,
        diagnosis.error,
        IMPORTANCE_SAMPLING,
        draw,
        sample.resampled(SKETCH, random).points,
        modes.centres[np.argsort(-likelihoods)[:16]],
        float(modes.heights.max()),
        diagnosis.diagnostics(accuracy),
    )


def _explore(problem: Problem, ordering: Ordering, work: float, random: Random) -> Annealed | None:
    """One run of annealing, as a search that shares nothing with climbing, if it is affordable."""
    usual_stages = 30
    count = int(
        work / 3 / (usual_stages * moves_per_stage(problem) * (problem.cost + 2 * ordering.cost))
    )
    if count < 128:
        return None
    return anneal(problem, ordering, min(count, settings.EXPLORING_PARTICLES), random)


def _by_annealing(
    problem: Problem, adaptation: Adaptation, first: Annealed, random: Random
) -> Integral | None:
    """The integral from independent runs that use up the budget, unless they are too small."""
    count = int(min(0.9 * problem.budget.left / settings.REPLICATES / first.work, 2**15))
    if count < 128 or np.isnan(first.log_value):
        return None
    runs = [anneal(problem, adaptation.ordering, count, random) for _ in range(settings.REPLICATES)]
    runs = [run for run in runs if not np.isnan(run.log_value)]
    if len(runs) < settings.REPLICATES / 2:
        return None
    logs = np.array([run.log_value for run in runs])
    points = np.concatenate([run.particles.points for run in runs])

    def draw(count: int, random: Random) -> Array:
        return points[resample(normalised(logs).repeat(len(points) // len(runs)), count, random)]

    error = relative_error(logs)
    faults = ("runs of annealing disagree",) * (not error < settings.LARGEST_ERROR)
    value = float(log_sum_exp(logs) - np.log(len(logs)))
    _log.info("annealing %d particles: ln Z = %.3f +- %.3f", count, value, error)
    sketch = draw(SKETCH, random)
    return Integral(value, error, ANNEALING, draw, sketch, diagnostics=Diagnostics(faults))


def _better_of(weighted: Integral, annealed: Integral) -> Integral:
    """Either errs mostly by missing mass, so a clearly higher value wins, and else the surer."""
    annealed = replace(annealed, summits=weighted.summits, peak=weighted.peak)
    gap = annealed.log_value - weighted.log_value
    if abs(gap) > 3 * np.hypot(annealed.error, weighted.error):
        return annealed if gap > 0 else weighted
    return min(weighted, annealed, key=lambda own: (not own.diagnostics.is_reliable, own.error))


def _power_of_two(number: float) -> int:
    """The largest that is not above the number."""
    return 1 << int(np.log2(number))
