"""The evidence by sampling: find the modes, adapt a proposal, estimate, and diagnose."""

import logging
from dataclasses import replace

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random, normalised, resample
from occamflow.inference import settings
from occamflow.inference.adaptation import Adaptation
from occamflow.inference.annealing import Annealed, by_annealing, explore
from occamflow.inference.blind import BlindSearch
from occamflow.inference.diagnosis import Diagnosis
from occamflow.inference.integral import (
    IMPORTANCE_SAMPLING,
    SKETCH,
    Integral,
)
from occamflow.inference.modes import Modes
from occamflow.inference.moves import Particles
from occamflow.inference.opaque import Opaque
from occamflow.inference.problem import Problem, log_standard_normal
from occamflow.inference.search import Search
from occamflow.inference.straightening import straightened
from occamflow.inference.weights import WeightedSample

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
    search = (
        BlindSearch(problem, random, accuracy)
        if isinstance(problem, Opaque)
        else Search(problem, random, settings.FEW_MODES if gives_up else settings.MANY_MODES)
    )
    search.run(hints)
    if search.modes is None or search.modes.heights.max() < IMPOSSIBLE:
        # Climbs that all end outside a wall have shown that there is no way in.
        faults = ("the data were impossible at every point tried",) * (search.modes is None)
        return Integral.at_a_point(-np.inf, problem.dimensions, IMPORTANCE_SAMPLING, *faults)
    if problem.is_noisy and not _noise(problem, search.modes, random) < settings.MOST_NOISE:
        raise TooNoisy
    if gives_up and search.is_overwhelmed:
        raise CountlessModes
    return _sample(problem, search, accuracy, random)


def _sample(problem: Problem, search: Search, accuracy: float, random: Random) -> Integral:
    """Adapt, estimate and diagnose in turn, until the checks pass or the budget is spent."""
    assert search.modes is not None
    adaptation = Adaptation(*straightened(problem, search.modes), random)
    # With countless modes, most of the budget is kept for annealing.
    share = settings.ADAPTATION_SHARE / (4 if search.is_overwhelmed else 1)
    work_left = problem.budget.allowance(share)
    start = problem.budget.spent
    annealed = search.explored if adaptation.problem is problem else None
    estimates = []
    for number in range(settings.ROUNDS):
        is_last = number == settings.ROUNDS - 1 or not work_left()
        if number == settings.ANNEALING_ROUND and not problem.is_opaque:
            annealed = explore(adaptation.problem, adaptation.ordering, work_left(), random)
        sample = WeightedSample(adaptation.proposal(), random)
        sample.extend_to(_pilot_size(problem, number, accuracy))
        patience = None if is_last else _worthwhile(sample, accuracy, problem.budget.spent - start)
        diagnosis = _estimate(sample, accuracy, patience, annealed, random)
        _log.info(
            "round %d: %d components, %d draws, %.0f effective, ln Z = %.3f +- %.3f, fringe %.3f",
            *(number, len(sample.proposal.mixture), sample.count, sample.effective_size),
            *(sample.log_value, diagnosis.error, diagnosis.fringe_share),
        )
        estimates.append((sample.log_value, diagnosis.error))
        higher = _above_all_modes(adaptation, diagnosis.visited)
        if is_last or (diagnosis.is_satisfied(accuracy) and not len(higher)):
            break
        if len(higher):
            search.resume(higher)
            adaptation, annealed = Adaptation(*straightened(problem, search.modes), random), None
        else:
            adaptation.learn(diagnosis)

    integral = _weighted_integral(diagnosis, accuracy, random)
    if diagnosis.has_fringe(accuracy) and _is_rising(estimates):
        integral = _faulted(integral, "each round was still finding more of a ridge")
    enough = sample.proposal.least_draws * (settings.USUAL_ACCURACY / settings.DOUBT) ** 2
    if search.is_overwhelmed and not 0 < enough <= sample.count:
        integral = _faulted(integral, "the modes are too many to list")
    if not integral.diagnostics.is_reliable or integral.error > max(settings.DOUBT, accuracy):
        second = by_annealing(adaptation.problem, adaptation.ordering, annealed, random)
        integral = _better_of(integral, second) if second else integral
    surprise = ["chains found higher ground than the search had"] * bool(len(higher))
    likelihoods = search.modes.heights - log_standard_normal(search.modes.centres)
    return replace(
        _faulted(integral, *search.faults, *surprise),
        summits=search.modes.centres[np.argsort(-likelihoods)[:16]],
        peak=float(search.modes.heights.max()),
    )


def _is_rising(estimates: list[tuple[float, float]]) -> bool:
    """Whether the last ln Z, with its error, is clearly above one from the later rounds."""
    values, errors = np.transpose(estimates[len(estimates) // 2 :])
    return bool((values[-1] - values > settings.DOUBT + np.hypot(errors[-1], errors)).any())


def _faulted(integral: Integral, *faults: str) -> Integral:
    diagnostics = integral.diagnostics._replace(faults=(*faults, *integral.diagnostics.faults))
    return replace(integral, diagnostics=diagnostics)


def _estimate(
    sample: WeightedSample,
    accuracy: float,
    patience: float | None,
    annealed: Annealed | None,
    random: Random,
) -> Diagnosis:
    """Diagnose a pilot, and extend it to the accuracy unless something else would do better.

    That is another round of adaptation, if it would take more draws than `patience`. In the last
    round there is no such limit, and the other way is annealing.
    """
    proposal = sample.proposal
    goal, chains = settings.GOAL * accuracy, int(settings.CHAINS_PER_DRAW * sample.count)
    if proposal.problem.is_opaque:
        # Its error must leave room for the blind spot, and a hard shape needs a closer look.
        goal, chains = settings.GOAL * goal, chains * (1 + proposal.is_refitted)
    diagnosis = Diagnosis.of(sample, chains, annealed, random)
    least = max(
        diagnosis.draws_to_cover(settings.UNCOVERED * accuracy),
        diagnosis.draws_to_describe(accuracy),
        proposal.least_draws,
    )
    most = _affordable(sample, 0.5)
    if patience is not None:
        most = min(most, max(patience, 2 * proposal.least_draws))
        is_poor = diagnosis.has_fringe(accuracy) or diagnosis.is_threadbare
        if max(sample.draws_needed(goal), least) > most or is_poor:
            return diagnosis
    elif annealed and diagnosis.draws_to_cover(settings.DOUBT) > most:
        return diagnosis
    pilot, pilot_value = sample.count, sample.log_value
    while sample.count < most and (wanted := max(sample.draws_needed(goal), least)) > sample.count:
        step = _power_of_two(np.clip(wanted - sample.count, sample.count / 4, sample.count))
        sample.extend_to(sample.count + step)
    if (
        sample.count > 4 * pilot
    ):  # its heaviest draws now lie further out, and chains go on from there
        return Diagnosis.of(sample, 2 * chains, annealed, random)
    return replace(diagnosis, ratios=diagnosis.ratios * np.exp(pilot_value - sample.log_value))


def _pilot_size(problem: Problem, number: int, accuracy: float) -> int:
    """Smaller if the likelihood is costly, or the accuracy coarse."""
    is_coarse = accuracy > 2 * settings.USUAL_ACCURACY
    if problem.is_opaque:
        least = settings.OPAQUE_PILOT if is_coarse else settings.FIRST_PILOT
        least <<= problem.dimensions >= settings.MANY_DIMENSIONS
        size = least << (number + 1) // 2
    else:
        is_thrifty = problem.cost > 4e4 or is_coarse
        least, size = 512, min(settings.FIRST_PILOT << number >> is_thrifty, settings.LARGEST_PILOT)
    return _power_of_two(np.clip(problem.budget.left / (20 * problem.cost), least, size))


def _worthwhile(sample: WeightedSample, accuracy: float, spent: float) -> float:
    """The most draws to spend on a proposal that another round might improve.

    That is a few pilots, or more where it takes many draws to learn a shape. It is at least as
    many as would cost twice what adapting has `spent`, since then it has had its chance.
    """
    problem = sample.proposal.problem
    pilots = settings.OPAQUE_PATIENCE if problem.is_opaque else settings.PATIENCE
    pilots *= max(settings.USUAL_ACCURACY / accuracy, 1) ** 1.5
    pilots *= max(problem.dimensions / 15, 1) ** 2
    return max(pilots * sample.count, 2 * spent / sample.proposal.cost)


def _affordable(sample: WeightedSample, share: float) -> float:
    return sample.count + share * sample.proposal.problem.budget.left / sample.proposal.cost


def _noise(problem: Problem, modes: Modes, random: Random) -> float:
    """The relative variance of the likelihood's estimate at the modes."""
    centres = modes.centres[resample(modes.shares, 4, random)]
    logs = problem.log_likelihood(centres.repeat(32, axis=0), random).reshape(4, -1)
    return float(np.mean(32 * (normalised(logs) ** 2).sum(1) - 1))


def _above_all_modes(adaptation: Adaptation, visited: Particles) -> Array:
    """The scores of the highest of these points, if they show that the search missed a mode."""
    problem, heights = adaptation.problem, visited.heights
    ceiling = adaptation.found.heights.max() + settings.SURPRISE
    if heights.max() < ceiling:
        return visited.points[:0]
    highest = visited.points[np.argsort(-heights)[:16]]
    # They are judged again without any noise, as the modes were.
    return problem.as_scores(highest[problem.log_posterior(highest) > ceiling])


def _weighted_integral(diagnosis: Diagnosis, accuracy: float, random: Random) -> Integral:
    sample = diagnosis.sample
    problem = sample.proposal.problem
    most = 4 * sample.count + settings.WORK / 10 / sample.proposal.cost

    def draw(count: int, random: Random) -> Array:
        limit = 0 if problem.is_opaque else max(most, 4 * count)  # its draws repeat instead
        while sample.count < limit and not sample.can_supply(count):
            sample.extend_to(sample.count + _power_of_two(sample.count / 2))
        return problem.as_scores(sample.resampled(count, random).points)

    return Integral(
        sample.log_value if sample.log_value > IMPOSSIBLE else -np.inf,
        float(np.hypot(diagnosis.error, diagnosis.blind_spot(accuracy))),
        IMPORTANCE_SAMPLING,
        draw,
        problem.as_scores(sample.resampled(SKETCH, random).points),
        diagnostics=diagnosis.diagnostics(accuracy),
    )


def _better_of(weighted: Integral, annealed: Integral) -> Integral:
    """Either errs mostly by missing mass, so a clearly higher value wins, and else the surer."""
    gap = annealed.log_value - weighted.log_value
    if abs(gap) > 3 * np.hypot(annealed.error, weighted.error):
        return annealed if gap > 0 else weighted
    return min(weighted, annealed, key=lambda own: (not own.diagnostics.is_reliable, own.error))


def _power_of_two(number: float) -> int:
    """The largest that is not above the number."""
    return 1 << int(np.log2(number))
