"""The evidence by adaptive importance sampling.

A search finds the modes. A mixture on those modes is then drawn from, checked by short Markov
chains and refitted, round after round. Annealing is the last resort if the checks keep failing.
"""

import logging
from dataclasses import replace

import numpy as np

from occamflow.arrays import IMPOSSIBLE, Array, Random, normalised, resample
from occamflow.inference import settings
from occamflow.inference.adaptation import Adaptation
from occamflow.inference.annealing import Annealed, by_annealing, explore
from occamflow.inference.black_box import BlackBox
from occamflow.inference.black_box_search import BlackBoxSearch
from occamflow.inference.diagnosis import Diagnosis
from occamflow.inference.integral import (
    IMPORTANCE_SAMPLING,
    SKETCH,
    Integral,
)
from occamflow.inference.modes import Modes
from occamflow.inference.moves import Particles
from occamflow.inference.problem import Problem, log_standard_normal
from occamflow.inference.search import Search
from occamflow.inference.straightening import straightened
from occamflow.inference.weights import WeightedSample

_log = logging.getLogger(__name__)

_COSTLY_POINT = 4e4  # a likelihood that costs more gets smaller pilots
# The factor by which the draws needed must pass the limit, for a round to be cut short.
_OVERRUN = 1.5
_FEW_POINTS = 16  # of the highest, which are reported or searched from
_NOISE_MODES, _NOISE_REPEATS = 4, 32  # where and how often a noisy likelihood is measured


class TooNoisy(Exception):
    """Raised if an estimated likelihood scatters too much at its modes to be sampled."""


class CountlessModes(Exception):
    """Raised if the search meets more modes than it can list, and the caller has another way."""


def by_sampling(
    problem: Problem,
    accuracy: float,
    random: Random,
    hints: Array | None = None,
    gives_up: bool = False,
) -> Integral:
    """Integrate to a standard error of `accuracy` in ln Z, or as nearly as the budget allows.

    `hints` are points from which to search, besides the usual ones. Raises TooNoisy, and with
    `gives_up` also CountlessModes.
    """
    search = (
        BlackBoxSearch(problem, random, accuracy)
        if isinstance(problem, BlackBox)
        else Search(problem, random, settings.FEW_MODES if gives_up else settings.MANY_MODES)
    )
    search.run(hints)
    if search.modes is None or search.modes.heights.max() < IMPOSSIBLE:
        # Climbs that all end outside a wall have shown that there is no way in.
        faults = ["the data were impossible at every point tried"] if search.modes is None else []
        return Integral.at_a_point(-np.inf, problem.dimensions, IMPORTANCE_SAMPLING, *faults)
    if (
        problem.is_noisy
        and not _relative_variance(problem, search.modes, random) < settings.MOST_NOISE
    ):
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
        if number == settings.ANNEALING_ROUND and not problem.is_black_box:
            annealed = explore(adaptation.problem, adaptation.ordering, work_left(), random)
        sample = WeightedSample(adaptation.proposal(), random)
        sample.extend_to(_pilot_size(problem, number, accuracy))
        patience = (
            None if is_last else _worthwhile_draws(sample, accuracy, problem.budget.spent - start)
        )
        diagnosis = _estimate(sample, accuracy, patience, annealed, random)
        _log.info(
            "round %d: %d components, %d draws, %.0f effective, ln Z = %.3f +- %.3f, fringe %.3f",
            *(number, len(sample.proposal.mixture), sample.count, sample.effective_size),
            *(sample.log_value, diagnosis.error, diagnosis.fringe_share),
        )
        estimates.append((sample.log_value, diagnosis.error))
        higher = _above_all_modes(adaptation, diagnosis.visited)
        is_settled = not len(higher) and (problem.is_black_box or not _has_just_risen(estimates))
        if is_last or (is_settled and diagnosis.is_satisfied(accuracy)):
            break
        if len(higher):
            search.resume(higher)
            adaptation, annealed = Adaptation(*straightened(problem, search.modes), random), None
        else:
            adaptation.learn(diagnosis)

    integral = _weighted_integral(diagnosis, accuracy, random)
    if diagnosis.has_fringe(accuracy) and _is_rising(estimates):
        integral = integral.with_faults("each round was still finding more of a ridge")
    draws_for_crowd = sample.proposal.least_draws * (settings.USUAL_ACCURACY / settings.DOUBT) ** 2
    if search.is_overwhelmed and not 0 < draws_for_crowd <= sample.count:
        integral = integral.with_faults("the modes are too many to list")
    if not integral.diagnostics.is_reliable or integral.error > max(settings.DOUBT, accuracy):
        by_smc = by_annealing(adaptation.problem, adaptation.ordering, annealed, random)
        integral = _better_of(integral, by_smc) if by_smc else integral
    surprise = ["chains found higher ground than the search had"] if len(higher) else []
    likelihoods = search.modes.heights - log_standard_normal(search.modes.centres)
    return replace(
        integral.with_faults(*search.faults, *surprise),
        maxima=search.modes.centres[np.argsort(-likelihoods)[:_FEW_POINTS]],
        peak=float(search.modes.heights.max()),
    )


def _has_just_risen(estimates: list[tuple[float, float]]) -> bool:
    """Return whether the last (ln Z, error) is clearly above either of the two before it.

    Adapting has then just found more mass, and another round may find more still. The first round
    does not count, since its proposal has not been adapted at all.
    """
    value, error = estimates[-1]
    return any(
        value - earlier > settings.DOUBT + 2 * np.hypot(error, earlier_error)
        for earlier, earlier_error in estimates[1:][-3:-1]
    )


def _is_rising(estimates: list[tuple[float, float]]) -> bool:
    """Return whether the last (ln Z, error) is clearly above any in the last two thirds.

    A round of the first half must be lower by two standard errors and not one, since a poor
    proposal tends to come out low even where there is no ridge.
    """
    values, errors = np.transpose(estimates)
    middle = len(estimates) // 2
    margins = np.hypot(errors[-1], errors) * np.where(np.arange(len(values)) < middle, 2, 1)
    is_lower = values[-1] - values > settings.DOUBT + margins
    return bool(is_lower[min((len(estimates) + 2) // 3, middle) :].any())


def _estimate(
    sample: WeightedSample,
    accuracy: float,
    patience: float | None,
    annealed: Annealed | None,
    random: Random,
) -> Diagnosis:
    """Diagnose a pilot sample, and extend it to the accuracy unless another way would do better.

    If that would take more draws than `patience`, the better way is another round of adaptation.
    The last round has no patience to run out of, and there the other way is annealing.
    """
    proposal = sample.proposal
    goal, chains = settings.GOAL * accuracy, int(settings.CHAINS_PER_DRAW * sample.count)
    if proposal.problem.is_black_box:
        # Its error must leave room for the blind spot, and a hard shape needs a closer look.
        goal, chains = settings.GOAL * goal, chains * (1 + proposal.is_refitted)
    diagnosis = Diagnosis.of(sample, chains, annealed, random)
    least = max(
        diagnosis.draws_to_cover(settings.UNCOVERED * accuracy),
        diagnosis.draws_to_describe(accuracy),
        proposal.least_draws,
    )
    most = _affordable_draws(sample, 0.5)
    if patience is not None:
        most = min(most, max(patience, 2 * proposal.least_draws))
        is_poor = diagnosis.has_fringe(accuracy) or diagnosis.is_inefficient
        if max(sample.draws_needed(goal), least) > most or is_poor:
            return diagnosis
    elif annealed and diagnosis.draws_to_cover(settings.DOUBT) > most:
        return diagnosis
    pilot, pilot_value = sample.count, sample.log_value
    while sample.count < most and (wanted := max(sample.draws_needed(goal), least)) > sample.count:
        if patience is not None and wanted > _OVERRUN * most:
            break  # the new draws have shown the proposal to be worse than the pilot did
        step = _power_of_two(np.clip(wanted - sample.count, sample.count / 4, sample.count))
        sample.extend_to(sample.count + step)
    if sample.count > 4 * pilot:
        # Its heaviest draws now lie further out, so new chains set out from there.
        return Diagnosis.of(sample, 2 * chains, annealed, random)
    return replace(diagnosis, ratios=diagnosis.ratios * np.exp(pilot_value - sample.log_value))


def _pilot_size(problem: Problem, number: int, accuracy: float) -> int:
    """Return the first number of draws in round `number`. It grows from round to round."""
    is_coarse = accuracy > 2 * settings.USUAL_ACCURACY
    if problem.is_black_box:
        least = settings.BLACK_BOX_PILOT if is_coarse else settings.FIRST_PILOT
        if problem.dimensions >= settings.MANY_DIMENSIONS:
            least *= 2
        size = least * 2 ** ((number + 1) // 2)
    else:
        least = settings.FIRST_PILOT // 2
        first = least if problem.cost > _COSTLY_POINT or is_coarse else settings.FIRST_PILOT
        size = min(first * 2**number, settings.LARGEST_PILOT)
    return _power_of_two(np.clip(problem.budget.left / (20 * problem.cost), least, size))


def _worthwhile_draws(sample: WeightedSample, accuracy: float, spent: float) -> float:
    """Return the most draws to spend on a proposal that another round might improve.

    That is a few pilots, or more where it takes many draws to learn a shape. It is at least as many
    as would cost twice what adapting has `spent`, since by then adapting has had its chance.
    """
    problem = sample.proposal.problem
    pilots = settings.BLACK_BOX_PATIENCE if problem.is_black_box else settings.PATIENCE
    pilots *= max(settings.USUAL_ACCURACY / accuracy, 1) ** 1.5
    pilots *= max(problem.dimensions / 15, 1) ** 2
    return max(pilots * sample.count, 2 * spent / sample.proposal.cost)


def _affordable_draws(sample: WeightedSample, share: float) -> float:
    """Return the size that the sample would reach with this share of the remaining budget."""
    return sample.count + share * sample.proposal.problem.budget.left / sample.proposal.cost


def _relative_variance(problem: Problem, modes: Modes, random: Random) -> float:
    """Return the relative variance of a noisy likelihood's estimate at the modes."""
    centres = modes.centres[resample(modes.shares, _NOISE_MODES, random)]
    logs = problem.log_likelihood(centres.repeat(_NOISE_REPEATS, axis=0), random)
    shares = normalised(logs.reshape(_NOISE_MODES, _NOISE_REPEATS))
    return float(np.mean(_NOISE_REPEATS * (shares**2).sum(1) - 1))


def _above_all_modes(adaptation: Adaptation, visited: Particles) -> Array:
    """Return the scores of visited points so high that the search must have missed a mode."""
    problem, heights = adaptation.problem, visited.heights
    ceiling = adaptation.modes.heights.max() + settings.SURPRISE
    if heights.max() < ceiling:
        return visited.points[:0]
    highest = visited.points[np.argsort(-heights)[:_FEW_POINTS]]
    # They are judged again without any noise, as the modes were.
    return problem.as_scores(highest[problem.log_posterior(highest) > ceiling])


def _weighted_integral(diagnosis: Diagnosis, accuracy: float, random: Random) -> Integral:
    """Return the sample's result. Asking for many posterior draws may extend the sample."""
    sample = diagnosis.sample
    problem = sample.proposal.problem
    most = 4 * sample.count + settings.WORK / 10 / sample.proposal.cost

    def draw(count: int, random: Random) -> Array:
        limit = 0 if problem.is_black_box else max(most, 4 * count)  # repeats save calls
        # Twice as many effective points as draws make those nearly independent. Where points are
        # dear, half as many must do, and some draws then repeat.
        affordable = sample.efficiency * settings.WORK_PER_DRAW / sample.proposal.cost
        wanted = count * np.clip(affordable, 0.5, 2)
        while sample.count < limit and (lacking := wanted / sample.resampling_size - 1) > 0:
            sample.extend_to(
                sample.count + _power_of_two(sample.count * np.clip(lacking, 0.1, 0.5))
            )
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
    """Return the clearly higher of two results, or else the more trustworthy.

    The higher one wins because both methods err mostly by missing mass.
    """
    gap = annealed.log_value - weighted.log_value
    if abs(gap) > 3 * np.hypot(annealed.error, weighted.error):
        return annealed if gap > 0 else weighted
    return min(
        weighted, annealed, key=lambda result: (not result.diagnostics.is_reliable, result.error)
    )


def _power_of_two(number: float) -> int:
    """Round down to a power of two, at which Sobol points are most even."""
    return 1 << int(np.log2(number))
