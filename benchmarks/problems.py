"""The benchmark studies, and the same models written by hand as a peer's user would write them.

Each function takes an array library `xp`, which is NumPy or JAX, and the data. It gives a prior
transform and a log likelihood. Both work on one point or, along the first axis, on many.
"""

import csv
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import special

import occamflow
from occamflow.study.yaml_file import read_yaml

FOLDER = Path(__file__).parent / "problems"


def settings(name):
    """The study as a dict, or None if it needs public data that are not here."""
    study = read_yaml(FOLDER / f"{name}.yaml")
    if isinstance(study["data"], str):
        folders = [FOLDER, Path(os.environ.get("OCCAMFLOW_DATA", FOLDER))]
        paths = [folder / study["data"] for folder in folders]
        study["data"] = next((path for path in paths if path.exists()), None)
    return study if study["data"] else None


def expected():
    with (FOLDER / "expected.csv").open() as file:
        return {row["study"]: float(row["log_evidence"]) for row in csv.DictReader(file)}


def array_library(arrays, special):
    """NumPy's functions, or their like, with SciPy's special functions under `special`."""
    return SimpleNamespace(**vars(arrays), special=special)


NUMPY = array_library(np, special)


def by_hand(name, xp=NUMPY):
    return PROBLEMS[name](xp, **occamflow.load(settings(name)).data.columns)


class Box:
    """Independent priors, each ("uniform" | "log" | "normal", a, b)."""

    def __init__(self, xp, *priors):
        kinds, a, b = map(np.array, zip(*priors, strict=True))
        self.xp, self.size = xp, len(priors)
        self.is_log, self.is_normal = kinds == "log", kinds == "normal"
        self.start, end = a.astype(float), b.astype(float)
        self.start[self.is_log], end[self.is_log] = np.log(a[self.is_log]), np.log(b[self.is_log])
        self.scale = np.where(self.is_normal, end, end - self.start)
        self.has_normal = self.is_normal.any()

    def __call__(self, cube):
        xp = self.xp
        if self.has_normal:
            cube = xp.where(self.is_normal, xp.special.ndtri(cube), cube)
        point = self.start + self.scale * cube
        return xp.where(self.is_log, xp.exp(point * self.is_log), point)


def split(point):
    return point.T[..., None] if point.ndim > 1 else point


def gaussian(xp, y, mean, sd):
    return (-0.5 * ((y - mean) / sd) ** 2 - xp.log(sd)).sum(-1) - len(y) * np.log(2 * np.pi) / 2


def poisson(xp, counts):
    constant = special.gammaln(counts + 1).sum()
    return lambda mean: (counts * xp.log(mean) - mean).sum(-1) - constant


def peak(xp, x, height, centre, width):
    return height * xp.exp(-0.5 * ((x - centre) / width) ** 2)


def change_point(xp, t, count):
    given = poisson(xp, count)

    def log_likelihood(point):
        early, late, switch = split(point)
        return given(xp.where(t < switch, early, late))

    return Box(xp, ("log", 0.01, 100), ("log", 0.01, 100), ("uniform", 0, 120)), log_likelihood


def lighthouse(xp, x):
    def log_likelihood(point):
        x0, distance = split(point)
        return xp.log(distance / np.pi / ((x - x0) ** 2 + distance**2)).sum(-1)

    return Box(xp, ("uniform", -10, 10), ("uniform", 0, 10)), log_likelihood


def outliers(xp, x, y):
    def log_likelihood(point):
        a, b, sigma, df = split(point)
        norm = xp.special.betaln(df / 2, 0.5) + xp.log(sigma * xp.sqrt(df))
        return (-(df + 1) / 2 * xp.log1p(((y - a - b * x) / sigma) ** 2 / df) - norm).sum(-1)

    priors = ("uniform", -20, 20), ("uniform", -5, 5), ("log", 0.01, 10), ("log", 1, 50)
    return Box(xp, *priors), log_likelihood


def radiata(xp, x, y):
    centred = x - x.mean()

    def transform(cube):
        tau = xp.special.gammaincinv(3, cube[..., 0]) / 180000
        a = 3000 + xp.special.ndtri(cube[..., 1]) / xp.sqrt(0.06 * tau)
        return xp.array([tau, a, 185 + xp.special.ndtri(cube[..., 2]) / xp.sqrt(6 * tau)]).T

    def log_likelihood(point):
        tau, a, b = split(point)
        return gaussian(xp, y, a + b * centred, tau**-0.5)

    transform.size = 3
    return transform, log_likelihood


def sinusoid(xp, t, y):
    def log_likelihood(point):
        c, a, b, f, sigma = split(point)
        phase = 2 * np.pi * f * t
        return gaussian(xp, y, c + a * xp.cos(phase) + b * xp.sin(phase), sigma)

    return Box(xp, *[("normal", 0, 2)] * 3, ("uniform", 0.01, 2), ("log", 0.05, 5)), log_likelihood


def ten_terms(xp, x, y):
    powers = x ** np.arange(10)[:, None]

    def log_likelihood(point):
        return gaussian(xp, y, point[..., :10] @ powers, split(point)[10])

    return Box(xp, *[("normal", 0, 5)] * 10, ("log", 0.001, 10)), log_likelihood


def three_peaks(xp, x, y):
    def log_likelihood(point):
        b, *peaks, sigma = split(point)
        return gaussian(xp, y, b + sum(peak(xp, x, *peaks[i : i + 3]) for i in (0, 3, 6)), sigma)

    one_peak = [("log", 0.1, 10), ("uniform", 0, 100), ("log", 0.5, 10)]
    return Box(xp, ("uniform", -2, 2), *one_peak * 3, ("log", 0.01, 2)), log_likelihood


def two_decays(xp, t, y):
    def log_likelihood(point):
        a1, tau1, a2, tau2, sigma = split(point)
        return gaussian(xp, y, a1 * xp.exp(-t / tau1) + a2 * xp.exp(-t / tau2), sigma)

    return Box(xp, *[("uniform", 0, 10), ("log", 0.05, 50)] * 2, ("log", 0.001, 1)), log_likelihood


def dose_response(xp, dose, responders):
    constant = np.log(special.binom(25, responders)).sum()
    log_dose = np.log(dose)

    def log_likelihood(point):
        floor, slope, half = split(point)
        miss = (1 - floor) * xp.special.expit(slope * (xp.log(half) - log_dose))
        return (responders * xp.log1p(-miss) + (25 - responders) * xp.log(miss)).sum(-1) + constant

    return Box(xp, ("uniform", 0, 0.5), ("log", 0.1, 10), ("log", 0.01, 100)), log_likelihood


def ringdown(xp, t, y):
    def log_likelihood(point):
        a, tau, w, phase, sigma = split(point)
        return gaussian(xp, y, a * xp.exp(-t / tau) * xp.cos(w * t + phase), sigma)

    priors = ("uniform", 0, 10), ("log", 0.5, 50), ("uniform", 0.5, 10), ("uniform", -np.pi, np.pi)
    return Box(xp, *priors, ("log", 0.01, 5)), log_likelihood


def counted_line(xp, energy, counts):
    given = poisson(xp, counts)

    def log_likelihood(point):
        norm, index, *line = split(point)
        return given(norm * energy**-index + peak(xp, energy, *line))

    line = ("log", 0.5, 100), ("uniform", 1, 10), ("log", 0.05, 2)
    return Box(xp, ("log", 1, 1000), ("uniform", 0, 4), *line), log_likelihood


def lifetimes(xp, load, life):
    log_life = np.log(life)

    def log_likelihood(point):
        shape, a, b = split(point)
        log_rate = xp.log(shape) - a - b * load
        terms = shape * log_rate - xp.special.gammaln(shape) + (shape - 1) * log_life
        return (terms - xp.exp(log_rate) * life).sum(-1)

    return Box(xp, ("log", 0.1, 100), ("normal", 0, 5), ("normal", 0, 5)), log_likelihood


def saturation(xp, s, rate):
    log_rate = np.log(rate)
    jacobian = log_rate.sum()

    def log_likelihood(point):
        top, half, scatter = split(point)
        return gaussian(xp, log_rate, xp.log(top * s / (half + s)), scatter) - jacobian

    return Box(xp, ("log", 0.1, 1000), ("log", 0.01, 100), ("log", 0.001, 1)), log_likelihood


def broken_line(xp, x, y, error):
    def log_likelihood(point):
        a, b, change, knee, scatter = split(point)
        mean = a + b * x + change * xp.maximum(x - knee, 0)
        return gaussian(xp, y, mean, xp.sqrt(error**2 + scatter**2))

    line = ("uniform", -10, 10), ("uniform", -5, 5), ("uniform", -5, 5)
    return Box(xp, *line, ("uniform", 0, 10), ("log", 0.01, 10)), log_likelihood


def cooling(xp, minutes, temperature):
    def log_likelihood(point):
        room, excess, tau = split(point)
        return gaussian(xp, temperature, room + excess * xp.exp(-minutes / tau), 0.6)

    return Box(xp, ("normal", 20, 10), ("uniform", 0, 100), ("log", 1, 300)), log_likelihood


def absorption(xp, hours, level):
    log_level = np.log(level)
    jacobian = log_level.sum()

    def log_likelihood(point):
        scale, clearance, uptake, scatter = split(point)
        mean = xp.log(scale * (1 - xp.exp(-uptake * hours))) - clearance * hours
        return gaussian(xp, log_level, mean, scatter) - jacobian

    priors = ("log", 0.1, 1000), ("log", 0.005, 2), ("log", 0.05, 20), ("log", 0.01, 2)
    return Box(xp, *priors), log_likelihood


def seasons(xp, week, cases):
    given = poisson(xp, cases)

    def log_likelihood(point):
        imported, level, trend, swing, worst = split(point)
        season = swing * xp.cos(2 * np.pi * (week - worst) / 52)
        return given(imported + level * xp.exp(trend * week + season))

    priors = ("uniform", 0, 20), ("log", 0.5, 200), ("normal", 0, 0.01), ("uniform", 0, 3)
    return Box(xp, *priors, ("uniform", 0, 52)), log_likelihood


def cover(xp, rain, grazing, cover):
    log_covered, log_bare = np.log(cover), np.log1p(-cover)

    def log_likelihood(point):
        a, b, c, precision = split(point)
        covered = precision * xp.special.expit(a + b * rain + c * grazing)
        bare = precision - covered
        norm = (
            xp.special.gammaln(covered) + xp.special.gammaln(bare) - xp.special.gammaln(precision)
        )
        return ((covered - 1) * log_covered + (bare - 1) * log_bare - norm).sum(-1)

    return Box(xp, *[("normal", 0, 2)] * 3, ("log", 1, 500)), log_likelihood


def relapse(xp, age, marker, treated, smoker, relapsed):
    design = np.array([np.ones_like(age), age, marker, treated, smoker, treated * marker, age**2])
    signed = design * (1 - 2 * relapsed)

    def log_likelihood(point):
        return -xp.log1p(xp.exp(point @ signed)).sum(-1)

    return Box(xp, ("normal", 0, 2.5), *[("normal", 0, 1.5)] * 6), log_likelihood


def doublet(xp, shift, signal):
    def log_likelihood(point):
        a, b, h1, h2, c, gap, w, sigma = split(point)
        lines = h1 / (1 + ((shift - c) / w) ** 2) + h2 / (1 + ((shift - c - gap) / w) ** 2)
        residual = (signal - a - b * shift - lines) / sigma
        return (xp.log(3 / 8 / sigma) - 2.5 * xp.log1p(residual**2 / 4)).sum(-1)

    lines = *[("uniform", 0, 10)] * 2, ("uniform", -6, 4), ("uniform", 0.5, 5), ("log", 0.1, 3)
    return Box(xp, ("normal", 0, 5), ("normal", 0, 1), *lines, ("log", 0.01, 2)), log_likelihood


TUNED = (
    *(change_point, lighthouse, outliers, radiata, sinusoid, ten_terms, three_peaks, two_decays),
    *(broken_line, counted_line, dose_response, lifetimes, ringdown, saturation),
)
# Kept out of profiling, to show whether the speed carries over.
UNTUNED = (absorption, cooling, cover, doublet, relapse, seasons)
PROBLEMS = {problem.__name__: problem for problem in (*TUNED, *UNTUNED)}
SETS = {
    "tuned": [problem.__name__ for problem in TUNED],
    "untuned": [problem.__name__ for problem in UNTUNED],
}
