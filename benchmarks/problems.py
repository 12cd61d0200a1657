"""The benchmark studies, and the same models written by hand as a peer's user would write them.

Each function takes the data and gives a prior transform and a log likelihood. Both work on one
point or, along the first axis, on many.
"""

import csv
import os
from pathlib import Path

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


def by_hand(name):
    return PROBLEMS[name](**occamflow.load(settings(name)).data.columns)


class Box:
    """Independent priors, each ("uniform" | "log" | "normal", a, b)."""

    def __init__(self, *priors):
        kinds, a, b = map(np.array, zip(*priors, strict=True))
        self.size = len(priors)
        self.is_log, self.is_normal = kinds == "log", kinds == "normal"
        self.start, end = a.astype(float), b.astype(float)
        self.start[self.is_log], end[self.is_log] = np.log(a[self.is_log]), np.log(b[self.is_log])
        self.scale = np.where(self.is_normal, end, end - self.start)
        self.has_normal = self.is_normal.any()

    def __call__(self, cube):
        if self.has_normal:
            cube = np.where(self.is_normal, special.ndtri(cube), cube)
        point = self.start + self.scale * cube
        return np.exp(point, out=point, where=self.is_log)


def split(point):
    return point.T[..., None] if point.ndim > 1 else point


def gaussian(y, mean, sd):
    return (-0.5 * ((y - mean) / sd) ** 2 - np.log(sd)).sum(-1) - len(y) * np.log(2 * np.pi) / 2


def poisson(counts):
    constant = special.gammaln(counts + 1).sum()
    return lambda mean: (counts * np.log(mean) - mean).sum(-1) - constant


def peak(x, height, centre, width):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2)


def change_point(t, count):
    given = poisson(count)

    def log_likelihood(point):
        early, late, switch = split(point)
        return given(np.where(t < switch, early, late))

    return Box(("log", 0.01, 100), ("log", 0.01, 100), ("uniform", 0, 120)), log_likelihood


def lighthouse(x):
    def log_likelihood(point):
        x0, distance = split(point)
        return np.log(distance / np.pi / ((x - x0) ** 2 + distance**2)).sum(-1)

    return Box(("uniform", -10, 10), ("uniform", 0, 10)), log_likelihood


def outliers(x, y):
    def log_likelihood(point):
        a, b, sigma, df = split(point)
        norm = special.betaln(df / 2, 0.5) + np.log(sigma * np.sqrt(df))
        return (-(df + 1) / 2 * np.log1p(((y - a - b * x) / sigma) ** 2 / df) - norm).sum(-1)

    priors = ("uniform", -20, 20), ("uniform", -5, 5), ("log", 0.01, 10), ("log", 1, 50)
    return Box(*priors), log_likelihood


def radiata(x, y):
    centred = x - x.mean()

    def transform(cube):
        tau = special.gammaincinv(3, cube[..., 0]) / 180000
        a = 3000 + special.ndtri(cube[..., 1]) / np.sqrt(0.06 * tau)
        return np.array([tau, a, 185 + special.ndtri(cube[..., 2]) / np.sqrt(6 * tau)]).T

    def log_likelihood(point):
        tau, a, b = split(point)
        return gaussian(y, a + b * centred, tau**-0.5)

    transform.size = 3
    return transform, log_likelihood


def sinusoid(t, y):
    def log_likelihood(point):
        c, a, b, f, sigma = split(point)
        phase = 2 * np.pi * f * t
        return gaussian(y, c + a * np.cos(phase) + b * np.sin(phase), sigma)

    return Box(*[("normal", 0, 2)] * 3, ("uniform", 0.01, 2), ("log", 0.05, 5)), log_likelihood


def ten_terms(x, y):
    powers = x ** np.arange(10)[:, None]

    def log_likelihood(point):
        return gaussian(y, point[..., :10] @ powers, split(point)[10])

    return Box(*[("normal", 0, 5)] * 10, ("log", 0.001, 10)), log_likelihood


def three_peaks(x, y):
    def log_likelihood(point):
        b, *peaks, sigma = split(point)
        return gaussian(y, b + sum(peak(x, *peaks[i : i + 3]) for i in (0, 3, 6)), sigma)

    one_peak = [("log", 0.1, 10), ("uniform", 0, 100), ("log", 0.5, 10)]
    return Box(("uniform", -2, 2), *one_peak * 3, ("log", 0.01, 2)), log_likelihood


def two_decays(t, y):
    def log_likelihood(point):
        a1, tau1, a2, tau2, sigma = split(point)
        return gaussian(y, a1 * np.exp(-t / tau1) + a2 * np.exp(-t / tau2), sigma)

    return Box(*[("uniform", 0, 10), ("log", 0.05, 50)] * 2, ("log", 0.001, 1)), log_likelihood


def dose_response(dose, responders):
    constant = np.log(special.binom(25, responders)).sum()
    log_dose = np.log(dose)

    def log_likelihood(point):
        floor, slope, half = split(point)
        miss = (1 - floor) * special.expit(slope * (np.log(half) - log_dose))
        return (responders * np.log1p(-miss) + (25 - responders) * np.log(miss)).sum(-1) + constant

    return Box(("uniform", 0, 0.5), ("log", 0.1, 10), ("log", 0.01, 100)), log_likelihood


def ringdown(t, y):
    def log_likelihood(point):
        a, tau, w, phase, sigma = split(point)
        return gaussian(y, a * np.exp(-t / tau) * np.cos(w * t + phase), sigma)

    priors = ("uniform", 0, 10), ("log", 0.5, 50), ("uniform", 0.5, 10), ("uniform", -np.pi, np.pi)
    return Box(*priors, ("log", 0.01, 5)), log_likelihood


def counted_line(energy, counts):
    given = poisson(counts)

    def log_likelihood(point):
        norm, index, *line = split(point)
        return given(norm * energy**-index + peak(energy, *line))

    line = ("log", 0.5, 100), ("uniform", 1, 10), ("log", 0.05, 2)
    return Box(("log", 1, 1000), ("uniform", 0, 4), *line), log_likelihood


def lifetimes(load, life):
    log_life = np.log(life)

    def log_likelihood(point):
        shape, a, b = split(point)
        log_rate = np.log(shape) - a - b * load
        terms = shape * log_rate - special.gammaln(shape) + (shape - 1) * log_life
        return (terms - np.exp(log_rate) * life).sum(-1)

    return Box(("log", 0.1, 100), ("normal", 0, 5), ("normal", 0, 5)), log_likelihood


def saturation(s, rate):
    log_rate = np.log(rate)
    jacobian = log_rate.sum()

    def log_likelihood(point):
        top, half, scatter = split(point)
        return gaussian(log_rate, np.log(top * s / (half + s)), scatter) - jacobian

    return Box(("log", 0.1, 1000), ("log", 0.01, 100), ("log", 0.001, 1)), log_likelihood


def broken_line(x, y, error):
    def log_likelihood(point):
        a, b, change, knee, scatter = split(point)
        mean = a + b * x + change * np.maximum(x - knee, 0)
        return gaussian(y, mean, np.sqrt(error**2 + scatter**2))

    line = ("uniform", -10, 10), ("uniform", -5, 5), ("uniform", -5, 5)
    return Box(*line, ("uniform", 0, 10), ("log", 0.01, 10)), log_likelihood


TUNED = (change_point, lighthouse, outliers, radiata, sinusoid, ten_terms, three_peaks, two_decays)
# Kept out of profiling, to show whether the speed carries over.
UNTUNED = (broken_line, counted_line, dose_response, lifetimes, ringdown, saturation)
PROBLEMS = {problem.__name__: problem for problem in (*TUNED, *UNTUNED)}
