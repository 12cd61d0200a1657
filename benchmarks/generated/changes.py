"""Episodes and change points. The likelihood is constant between rows, so the sums are exact."""

import numpy as np
from scipy import special

from benchmarks.generated.gaussian import Measurement, Noise
from benchmarks.generated.grids import answer_of, in_chunks
from benchmarks.generated.priors import Prior
from benchmarks.generated.problems import between, decoy_signal, pick, time_origin

INSIDE = (
    "((t > start) and (t < {end}))",
    "(t > start) * (t < {end})",
    "where((t >= start) & (t < {end}), 1, 0)",
    "heaviside(t - start, 0.5) * heaviside({end} - t, 0.5)",
)


def running_sum(values):
    """Entry i sums the rows before row i."""
    return np.concatenate([[0], np.cumsum(values)])


def over_segments(values):
    """Entry (i, j) sums rows i to j - 1."""
    sums = running_sum(values)
    return np.triu(sums - sums[:, None])


def log_gamma_average(prior, events, rows):
    """ln of the average of rate**events exp(-rate rows), under a gamma or exponential prior."""
    shape, rate = (1, *prior.arguments)[-2:]
    posterior = special.gammaln(shape + events) - (shape + events) * np.log(rate + rows)
    return posterior - special.gammaln(shape) + shape * np.log(rate)


def rate_prior(random, level):
    mean = level * between(random, 1, 10)
    return Prior(
        *pick(random, ("exponential", 1 / mean), ("gamma", 2, 2 / mean), ("gamma", 0.5, 0.5 / mean))
    )


def episode_priors(random, t):
    """The formula for an episode's end, and its priors, for rows that are one unit of time apart.

    Also every first row and every row after the last that they allow, with their probabilities.
    """
    gaps = len(t) - 1
    anywhere = Prior("uniform", t[0], t[-1])
    if pick(random, True, False):
        first, after = np.triu_indices(gaps, 1)
        # One empty episode stands for all that end before they hold a row.
        chance = np.append(np.full(len(first), gaps**-2.0), 1 - len(first) / gaps**2)
        spans = np.append(first + 1, 0), np.append(after + 1, 0), chance
        return "end", {"start": anywhere, "end": anywhere}, spans
    longest = gaps // 2
    first, length = (
        grid.ravel() for grid in np.meshgrid(np.arange(gaps) + 1, np.arange(longest + 1))
    )
    chance = np.where((length == 0) | (length == longest), 0.5, 1) / (gaps * longest)
    spans = first, np.minimum(first + length, len(t)), chance
    return "start + duration", {"start": anywhere, "duration": Prior("uniform", 0, longest)}, spans


def two_episodes(random):
    """A long, weak episode beside a short, strong one, in measurements or in counts."""
    rows = int(between(random, 200, 800))
    row = np.arange(rows)
    t = row + float(time_origin(random))
    long = np.abs(row / rows - random.uniform(0.2, 0.35)) < random.uniform(0.06, 0.15)
    short = np.abs(row - rows * random.uniform(0.6, 0.95)) < random.uniform(1, 3.5)
    signal = decoy_signal(random, long, short)[:: pick(random, 1, -1)]
    end, priors, (first, after, chance) = episode_priors(random, t)
    inside = pick(random, *INSIDE).format(end=end)

    if random.uniform() < 0.35:
        level = between(random, 2, 50)
        # The root of a count has noise of a half.
        y = random.poisson((np.sqrt(level) + signal / 2) ** 2)
        rate, sums = rate_prior(random, 2 * level), running_sum(y)
        likelihood = f"y ~ poisson(where({inside} > 0.5, high, low))"
        priors |= {"low": rate, "high": rate}
        constant = special.gammaln(y + 1).sum()

        def log_likelihood(first, after):
            events, length = sums[after] - sums[first], after - first
            outside = log_gamma_average(rate, sums[-1] - events, rows - length)
            return log_gamma_average(rate, events, length) + outside - constant

    else:
        measured = Measurement(random, signal)
        y, height = measured.y, measured.amplitude_prior(random)
        likelihood, sums = measured.likelihood(f"h * {inside}"), running_sum(y)
        priors |= measured.priors | {"h": height}

        def log_likelihood(first, after):
            length = after - first
            return measured.one_amplitude(height, (length, length, sums[after] - sums[first]))

    def answer(fineness=1):
        return answer_of(special.logsumexp(in_chunks(log_likelihood, first, after), b=chance))

    return likelihood, priors, {"t": t, "y": y}, answer


def levels_formula(random, changes):
    """Level k holds before change k and after all earlier ones, in whatever order they fall."""
    style = pick(random, "where", "comparisons", "heaviside")
    formula = f"m{changes}"
    for k in reversed(range(changes)):
        formula = {
            "where": f"where(t < c{k}, m{k}, {formula})",
            "comparisons": f"(t < c{k}) * m{k} + (t >= c{k}) * ({formula})",
            "heaviside": f"heaviside(c{k} - t, 0) * m{k} + heaviside(t - c{k}, 1) * ({formula})",
        }[style]
    return formula


def change_priors(random, rows, changes):
    """Times, priors for the changes, and a matrix for each change.

    Entry (i, j) is the probability that a level ends before row j, if it starts at row i.
    """
    start, end = np.indices((rows + 1, rows + 1))
    style = pick(random, "ordered rows", "anywhere", "anywhere", "windows")
    if style == "ordered rows":
        lasts = rows - changes + np.arange(changes)
        firsts = ["1", *(f"c{k} + 1" for k in range(changes - 1))]
        priors = [f"discrete_uniform({a}, {b})" for a, b in zip(firsts, lasts, strict=True)]
        moves = [((start < end) & (end <= last)) / np.maximum(last - start, 1) for last in lasts]
        return np.arange(rows, dtype=float), priors, moves
    t = np.cumsum(random.uniform(0.5, 1.5, rows)) + time_origin(random)
    limits = np.linspace(t[0], t[-1], changes + 1)
    priors = [
        Prior("uniform", *(limits[[k, k + 1]] if style == "windows" else limits[[0, -1]]))
        for k in range(changes)
    ]
    moves = []
    for prior in priors:
        by_row = np.append(prior.distribution.cdf(t), 1)
        # A change that falls before an earlier one leaves its level without rows.
        moves.append((end > start) * np.diff(by_row, prepend=0) + np.diag(by_row))
    return t, priors, moves


def sum_over_changes(log_segments, moves):
    """Dynamic programming. Entry (i, j) of `log_segments` is for one level over rows i to j - 1."""
    log_reached = np.where(np.arange(len(log_segments)) == 0, 0, -np.inf)
    with np.errstate(divide="ignore"):
        for move in moves:
            log_reached = special.logsumexp(
                log_reached[:, None] + log_segments + np.log(move), axis=0
            )
    return special.logsumexp(log_reached + log_segments[:, -1])


def change_points(random):
    """Up to five changes of level, in measurements or counts. The data may need one fewer."""
    rows, changes = random.integers(60, 220), random.integers(1, 6)
    real = max(changes - pick(random, 0, 0, 1), 1)
    places = (np.arange(real) + random.uniform(0.1, 0.9, real)) / real * rows
    jumps = random.choice([-1, 1], real + 1) * random.uniform(0.8, 3, real + 1)
    signal = np.cumsum(jumps)[np.searchsorted(places, np.arange(rows))]
    t, positions, moves = change_priors(random, rows, changes)
    formula = levels_formula(random, changes)
    priors = {f"c{k}": prior for k, prior in enumerate(positions)}

    length = over_segments(np.ones(rows))
    if random.uniform() < 0.4:
        y = random.poisson((between(random, 1, 5) + (signal - signal.min()) / 2) ** 2)
        level, likelihood = rate_prior(random, y.mean()), f"y ~ poisson({formula})"

        def answer(fineness=1):
            log_segments = log_gamma_average(level, over_segments(y), length)
            return answer_of(sum_over_changes(log_segments, moves) - special.gammaln(y + 1).sum())

    else:
        unit = between(random, 0.01, 100)
        y = unit * (signal + random.normal(size=rows))
        noise = Noise(random, rows, unit, y.std(), known=pick(random, True, False))
        width = np.abs(y).max() * between(random, 1, 10)
        level = Prior(*pick(random, ("normal", 0, width / 2), ("uniform", -width, width)))
        likelihood = f"y ~ normal({formula}, {noise.text})"
        priors |= noise.priors

        def answer(fineness=1):
            gains = [
                sum_over_changes(level.log_average(over_segments(y) / s**2, length / s**2), moves)
                for s in noise.values
            ]
            return answer_of(noise.log_average(noise.log_likelihoods(y @ y, rows) + gains))

    priors |= {f"m{k}": level for k in range(changes + 1)}
    return likelihood, priors, {"t": t, "y": y}, answer
