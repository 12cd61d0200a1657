"""Peaks in spectra and images."""

import numpy as np
from scipy import special

from benchmarks.generated.gaussian import Measurement, bell
from benchmarks.generated.grids import cells, graded_cells, integrate, spaced
from benchmarks.generated.priors import Prior, log_sum
from benchmarks.generated.problems import between, decoy_signal, pick, with_gain

PEAKS = (
    "h * exp(-0.5 * ((x - c) / w)**2)",
    "h * exp(-(x - c)**2 / (2 * w**2))",
    "user_peak(x, h, c, w)",
)


def lorentzian(offset, width):
    return 1 / (1 + (offset / width) ** 2)


def peak_grid(width, spans, fineness):
    """Cells in ln width and position, with the positions as close as each width needs."""
    edges = spaced(*np.log(width.arguments), 0.35 / fineness)
    return graded_cells(
        edges, lambda log_w: [spaced(*span, 0.7 * np.exp(log_w) / fineness) for span in spans]
    )


def hump_and_line(random):
    """A wide hump beside a narrow, stronger line."""
    rows = int(between(random, 300, 1600))
    x = np.arange(rows) + pick(random, 0.0, 0.0, 4000.0)
    form, profile = pick(
        random, *((form, bell) for form in PEAKS), ("h / (1 + ((x - c) / w)**2)", lorentzian)
    )
    hump_at, line_at = x[0] + rows * random.permutation(
        [random.uniform(0.15, 0.4), random.uniform(0.65, 0.95)]
    )
    hump = profile(x - hump_at, rows * random.uniform(0.03, 0.1))
    line = profile(x - line_at, random.uniform(0.8, 2))
    measured = Measurement(random, decoy_signal(random, hump, line))
    height, centre = measured.amplitude_prior(random), Prior("uniform", x[0], x[-1])
    width = Prior(pick(random, "loguniform", "loguniform", "uniform"), 0.6, rows // 6)

    def log_integrand(log_w, c):
        sums = measured.sums(profile(x - c[:, None], np.exp(log_w)[:, None]))
        log_prior = width.log_density_of_log(log_w) - np.log(rows - 1)
        return measured.one_amplitude(height, sums) + log_prior

    def answer(fineness=1):
        return integrate(log_integrand, peak_grid(width, [centre.arguments], fineness))

    priors = measured.priors | {"h": height, "c": centre, "w": width}
    return measured.likelihood(form), priors, {"x": x, "y": measured.y}, answer


def galaxy_and_star(random):
    """An image of a diffuse galaxy beside a star that is a pixel or two wide."""
    side = random.integers(20, 45)
    axis = np.arange(side, dtype=float)
    u, v = (grid.ravel() for grid in np.meshgrid(axis, axis, indexing="ij"))
    across = side * random.permutation([random.uniform(0.2, 0.35), random.uniform(0.7, 0.9)])
    up = side * random.uniform(0.15, 0.85, 2)
    widths = side * random.uniform(0.08, 0.16), random.uniform(0.65, 1)
    shapes = (bell(np.hypot(u - a, v - b), w) for a, b, w in zip(across, up, widths, strict=True))
    measured = Measurement(random, decoy_signal(random, *shapes))
    height, position = measured.amplitude_prior(random), Prior("uniform", 0, side - 1)
    width = Prior(pick(random, "loguniform", "loguniform", "uniform"), 0.5, side // 3)
    image = measured.y.reshape(side, side)

    def log_integrand(log_w, u0, v0):
        # The source is a product of one profile along each side.
        first, second = (bell(axis - at[:, None], np.exp(log_w)[:, None]) for at in (u0, v0))
        sums = (
            first.sum(1) * second.sum(1),
            (first**2).sum(1) * (second**2).sum(1),
            (first @ image * second).sum(1),
        )
        log_prior = width.log_density_of_log(log_w) - 2 * np.log(side - 1)
        return measured.one_amplitude(height, sums) + log_prior

    def answer(fineness=1):
        return integrate(log_integrand, peak_grid(width, [position.arguments] * 2, fineness))

    likelihood = measured.likelihood("h * exp(-((u - u0)**2 + (v - v0)**2) / (2 * w**2))")
    priors = measured.priors | {"h": height, "u0": position, "v0": position, "w": width}
    return likelihood, priors, {"u": u, "v": v, "y": measured.y}, answer


def blended_peaks(random):
    """Two exchangeable peaks, fitted to one, two or three, of which two overlap."""
    rows, width = random.integers(80, 200), between(random, 1.5, 4)
    x = np.arange(rows, dtype=float)
    first, far = rows * random.uniform(0.1, 0.8, 2)
    centres = [first, first + width * random.uniform(0.5, 3), far][: pick(random, 1, 2, 2, 3, 3)]
    signal = sum(with_gain(bell(x - c, width), between(random, 10, 60)) for c in centres)
    measured = Measurement(random, signal)
    sd = measured.size * between(random, 0.7, 5)

    def log_integrand(*positions):
        shapes = (bell(x - c[:, None], width) for c in positions)
        return measured.two_shapes(sd, *shapes) - 2 * np.log(rows - 1)

    def answer(fineness=1):
        return integrate(log_integrand, cells(*[spaced(0, rows - 1, 0.6 * width / fineness)] * 2))

    term = f"h{{0}} * exp(-0.5 * ((x - c{{0}}) / {width})**2)"
    form, labels = pick(
        random,
        (f"repeat(2, {term.format('')})", [""]),
        (f"{term.format(1)} + {term.format(2)}", [1, 2]),
    )
    priors = {f"h{label}": Prior("normal", 0, sd) for label in labels}
    priors |= {f"c{label}": Prior("uniform", 0, rows - 1) for label in labels}
    return measured.likelihood(form), measured.priors | priors, {"x": x, "y": measured.y}, answer


def faint_line(random):
    """A line of a few counts, anywhere in a spectrum that has few counts in each channel."""
    rows, width = int(between(random, 150, 700)), between(random, 0.6, 1.2)
    x = np.arange(rows, dtype=float)
    level = between(random, 60, 400) / rows
    line = bell(x - rows * random.uniform(0.05, 0.95), width)
    counts = random.poisson(level + line / line.sum() * random.uniform(4, 14) * (1 + level))
    background = Prior(
        *pick(random, ("loguniform", level / 300, level * 30), ("exponential", 0.3 / level))
    )
    height = Prior(
        pick(random, "loguniform", "loguniform", "uniform"), 0.1, between(random, 20, 100)
    )
    events, reach = counts.sum(), int(5 * width) + 1

    def answer(fineness=1):
        # At most about 50 of the events are the line's, and the rest fix the background.
        limits = np.log([max(events - 50, events / 3) / rows, events / rows])
        log_b = spaced(
            *(limits + np.array([-6, 5]) / np.sqrt(events)), 1.3 / np.sqrt(events) / fineness
        )
        b = np.exp(log_b)
        log_flat = events * log_b - rows * b - special.gammaln(counts + 1).sum()
        log_flat += background.log_density_of_log(log_b) + np.log(log_b[1] - log_b[0])
        nodes, weights = np.polynomial.legendre.leggauss(40 * fineness)
        low, high = np.log(height.arguments)
        log_h = low + (high - low) * (nodes + 1) / 2
        log_weights = height.log_density_of_log(log_h) + np.log(weights * (high - low) / 2)
        h = np.exp(log_h)

        def log_likelihood(c):
            near = slice(max(int(c) - reach, 0), int(c) + reach + 2)
            shape, seen = bell(x[near] - c, width), counts[near] > 0
            gain = np.log1p((h / b[:, None])[..., None] * shape[seen]) @ counts[near][seen]
            return log_sum((log_flat[:, None] + log_weights + gain - h * shape.sum()).ravel())

        def log_integrand(centres):
            return np.array([log_likelihood(c) for c in centres]) - np.log(rows - 1)

        return integrate(log_integrand, cells(spaced(0, rows - 1, 0.8 * width / fineness)))

    likelihood = f"n ~ poisson(b + h * exp(-0.5 * ((x - c) / {width})**2))"
    priors = {"b": background, "h": height, "c": Prior("uniform", 0, rows - 1)}
    return likelihood, priors, {"x": x, "n": counts}, answer
