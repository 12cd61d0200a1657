"""Periodic signals.

A uniform phase, or equal normal priors on a sine and a cosine, make the evidence the same for
every origin of time. So the studies get a random origin, and the answers use centred times.
"""

import numpy as np

from benchmarks.generated.gaussian import Measurement, bell
from benchmarks.generated.grids import cells, graded_cells, integrate, spaced
from benchmarks.generated.priors import Prior
from benchmarks.generated.problems import between, decoy_signal, pick, time_origin, with_gain

WITH_PHASE = (
    "A * sin(2 * pi * {cycles} + phi)",
    "A * cos(2 * pi * {cycles} - phi)",
    "sin(phi + {cycles} * 2 * pi) * A",
    "user_wave({cycles}, A, phi)",
)
WITH_TWO_AMPLITUDES = (
    "a1 * cos(2 * pi * {cycles}) + a2 * sin(2 * pi * {cycles})",
    "user_harmonic({cycles}, a1, a2)",
)


class Frequency:
    """A frequency from `low` to `high`, written as such or as a period."""

    def __init__(self, random, low, high):
        self.low, self.high = low, high
        self.is_period = pick(random, True, False)
        family = pick(random, "loguniform", "loguniform", "uniform")
        if self.is_period:
            self.prior = Prior(family, 1 / high, 1 / low)
            self.priors, self.cycles, self.period = {"P": self.prior}, "t / P", "P"
        else:
            self.prior = Prior(family, low, high)
            self.priors, self.cycles, self.period = {"f": self.prior}, "f * t", "(1 / f)"

    def log_density(self, f):
        if self.is_period:
            return self.prior.log_density(1 / f) - 2 * np.log(f)
        return self.prior.log_density(f)

    def edges(self, step):
        """Evenly spaced, but closer at low frequencies, where the prior can be steep."""
        knee = np.clip(20 * step, self.low, self.high)
        slow = np.exp(spaced(np.log(self.low), np.log(knee), 0.05))
        return np.concatenate([slow[:-1], spaced(knee, self.high, step)])


def sinusoid(random, t, frequency):
    return np.sin(2 * np.pi * (frequency * t + random.uniform()))


def fitted_wave(random, t, measured, frequency):
    """The problem of fitting one sinusoid, written in one of many ways."""
    data = {"t": t + time_origin(random), "y": measured.y}
    t = data["t"] - data["t"].mean()
    step = 1 / (6 * np.ptp(t))
    form = pick(random, *WITH_PHASE, *WITH_PHASE, *WITH_TWO_AMPLITUDES)

    if form in WITH_TWO_AMPLITUDES:
        sd = measured.size * between(random, 0.7, 10)
        priors = dict.fromkeys(("a1", "a2"), Prior("normal", 0, sd))

        def log_integrand(f):
            angle = 2 * np.pi * f[:, None] * t
            return measured.two_shapes(sd, np.cos(angle), np.sin(angle)) + frequency.log_density(f)

        def answer(fineness=1):
            return integrate(log_integrand, cells(frequency.edges(step / fineness)))

    else:
        amplitude = measured.amplitude_prior(random, signed=random.uniform() < 0.2)
        priors = {"A": amplitude, "phi": pick(random, "uniform(0, 2 * pi)", "uniform(-pi, pi)")}

        def log_integrand(f, phase):
            shapes = np.sin(2 * np.pi * (f[:, None] * t + phase[:, None]))
            return measured.one_amplitude(amplitude, measured.sums(shapes)) + frequency.log_density(
                f
            )

        def answer(fineness=1):
            grid = cells(frequency.edges(step / fineness), spaced(0, 1, 1 / 12 / fineness))
            return integrate(log_integrand, grid)

    likelihood = measured.likelihood(form.format(cycles=frequency.cycles))
    return likelihood, measured.priors | frequency.priors | priors, data, answer


def lone_wave(random):
    """One sinusoid, from barely seen to clear, among up to thousands of possible frequencies."""
    span, cycles = between(random, 10, 1000), between(random, 30, 3000)
    t = np.sort(random.uniform(0, span, random.integers(40, 120)))
    wave = sinusoid(random, t, cycles / span * random.uniform(0.1, 0.95))
    measured = Measurement(random, with_gain(wave, between(random, 10, 120)))
    return fitted_wave(random, t, measured, Frequency(random, 2 / span, cycles / span))


def drift_and_wave(random):
    """A slow drift beside a stronger, fast wave."""
    span, cycles = between(random, 30, 3000), between(random, 200, 2000)
    t = np.sort(random.uniform(0, span, random.integers(60, 160)))
    drift = sinusoid(random, t, random.uniform(0.6, 2.5) / span)
    wave = sinusoid(random, t, cycles / span * random.uniform(0.25, 0.95))
    measured = Measurement(random, decoy_signal(random, drift, wave))
    return fitted_wave(random, t, measured, Frequency(random, 0.3 / span, cycles / span))


def aliases(random):
    """A fast wave seen only at night, whose slow alias is nearly as good and far broader."""
    nights, rows = random.integers(60, 400), random.integers(50, 130)
    t = np.sort(
        random.integers(nights, size=rows) + random.normal(0, between(random, 0.015, 0.05), rows)
    )
    wave = sinusoid(random, t, random.integers(1, 4) + random.uniform(1, 6) / nights)
    measured = Measurement(random, with_gain(wave, random.uniform(40, 150)))
    return fitted_wave(
        random, t, measured, Frequency(random, 0.5 / nights, random.uniform(3.2, 4.5))
    )


def tone_and_chirp(random):
    """A slow, steady tone beside a stronger chirp."""
    rows = random.integers(90, 200)
    t, top = np.arange(rows) / rows, rows // 5
    start, rate = random.uniform(0.3, 0.95, 2) * top
    chirp = np.sin(2 * np.pi * (start * t + rate * t**2 / 2 + random.uniform()))
    tone = sinusoid(random, t, random.uniform(1, 3))
    measured = Measurement(random, decoy_signal(random, tone, chirp))
    sd = measured.size * between(random, 0.5, 5)
    priors = {name: Prior(pick(random, "uniform", "loguniform"), 0.5, top) for name in ("f", "k")}

    def log_integrand(f, k):
        angle = 2 * np.pi * (f[:, None] * t + k[:, None] * t**2 / 2)
        log_prior = priors["f"].log_density(f) + priors["k"].log_density(k)
        return measured.two_shapes(sd, np.cos(angle), np.sin(angle)) + log_prior

    def answer(fineness=1):
        grid = cells(spaced(0.5, top, 0.2 / fineness), spaced(0.5, top, 0.4 / fineness))
        return integrate(log_integrand, grid)

    form = pick(random, *WITH_TWO_AMPLITUDES).format(cycles="(f * t + k * t**2 / 2)")
    amplitudes = dict.fromkeys(("a1", "a2"), Prior("normal", 0, sd))
    data = {"t": t, "y": measured.y}
    return measured.likelihood(form), measured.priors | priors | amplitudes, data, answer


def spots_and_transit(random):
    """A star's slow variation beside brief, deeper transits, which also fit at other periods."""
    span, rows = between(random, 20, 90), random.integers(200, 400)
    width = float(f"{span / random.uniform(120, 220):.3g}")
    data = {"t": np.sort(random.uniform(0, span, rows)) + time_origin(random)}
    t = data["t"] - data["t"].mean()
    frequency = Frequency(random, 2.5 / span, 0.1 / width)

    def dips(f, phase):
        cycles = f * t - phase
        return -bell(cycles - np.rint(cycles), f * width)

    transits = dips(random.uniform(0.4, 0.95) * frequency.high, random.uniform())
    spots = sinusoid(random, t, random.uniform(2.5, 4) / span)
    # A narrow dip fits only part of a broad one, so the spots must be larger to be a decoy.
    signal = with_gain(spots, random.uniform(40, 160)) + with_gain(
        transits, random.uniform(50, 110)
    )
    measured = Measurement(random, signal)
    depth = measured.amplitude_prior(random, signed=False)

    def log_integrand(log_f, phase):
        sums = measured.sums(dips(np.exp(log_f)[:, None], phase[:, None]))
        return measured.one_amplitude(depth, sums) + frequency.log_density(np.exp(log_f)) + log_f

    def answer(fineness=1):
        edges = spaced(np.log(frequency.low), np.log(frequency.high), width / span / fineness)
        grid = graded_cells(
            edges, lambda log_f: [spaced(0, 1, np.exp(log_f) * width / 1.5 / fineness)]
        )
        return integrate(log_integrand, grid)

    offset = f"(mod({frequency.cycles} - phase + 0.5, 1) - 0.5) * {frequency.period}"
    likelihood = measured.likelihood(f"(-depth) * exp(-0.5 * ({offset} / {width})**2)")
    priors = measured.priors | frequency.priors | {"depth": depth, "phase": "uniform(0, 1)"}
    return likelihood, priors, data | {"y": measured.y}, answer
