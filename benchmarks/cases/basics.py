"""Families, matrices, users' functions, entropic priors and sweeps."""

from functools import partial

import numpy as np

from benchmarks.cases.case import Case, models, simulated, tenfold
from benchmarks.cases.distributions import RISE, RISE_PRIORS, TRUE_RISE, level_or_rise


def repeat(count, folder):
    """Ask how many peaks a spectrum has."""
    peaks = " + ".join(
        f"{2 + k % 3} * exp(-0.5 * ((x - {10 * (k + 0.6) / (count + 0.2)}) / 0.2)**2)"
        for k in range(count)
    )
    return {
        "data": simulated(300, f"normal({peaks}, 0.3)"),
        "priors": {"h": "uniform(0, 8)", "c": "uniform(0, 10)", "w": "loguniform(0.05, 1)"},
        "models": {
            "peaks": {
                "likelihood": "y ~ normal(repeat(K, h * exp(-0.5 * ((x - c) / w)**2)), 0.3)",
                "each": {"K": f"0..{count}"},
            }
        },
    }


def parameters(count, folder):
    """Compare a coin with a logistic regression whose coefficients are all written out."""
    columns = {f"u{k}": "normal(0, 1)" for k in range(count)}
    truth = " + ".join(f"{np.cos(k)} * u{k}" for k in range(count))
    formula = " + ".join(f"b{k} * u{k}" for k in range(count))
    return {
        "data": simulated(500, f"bernoulli(logistic(0.4 * ({truth})))", **columns),
        "priors": {f"b{k}": "normal(0, 1)" for k in range(count)},
        "models": models(coin="y ~ bernoulli(0.5)", logistic=f"y ~ bernoulli(logistic({formula}))"),
    }


def multinormal(rows, folder):
    """Compare a rising curve with polynomials, under a known covariance."""
    x = np.linspace(0, 10, rows)
    np.savetxt(folder / "C.txt", 0.05 * np.exp(-np.abs(x[:, None] - x)) + 0.05 * np.eye(rows))
    return {
        "data": simulated(rows, f"multinormal({TRUE_RISE}, C)"),
        "matrices": {"C": "C.txt"},
        "priors": RISE_PRIORS,
        "models": {
            "rise": {"likelihood": f"y ~ multinormal({RISE}, C)"},
            "poly": {"likelihood": "y ~ multinormal(polynomial(x, M), C)", "each": {"M": "1..6"}},
        },
    }


def functions(rows, folder):
    """Compare a level with a rise that the user's own function computes."""
    (folder / "curves.py").write_text("def rise(x, a, half):\n    return a * x / (x + half)\n")
    study = level_or_rise("normal", rows, folder) | {"functions": "curves.py"}
    study["models"]["rise"] = {"likelihood": "y ~ normal(b + rise(x, a, half), s)"}
    return study


def entropic(level, rows, folder):
    """Compare a level with a rise under entropic priors on the models or on their parameters."""
    reference = {"distribution": "normal(5, 10)", "level": level}
    return level_or_rise("normal", rows, folder) | {"reference": reference}


def order_scan(data):
    """Ask which order of polynomial these data need."""
    model = {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": "1..12"}}
    return {"data": data, "models": {"poly": model}}


def many_models(count, folder):
    """Compare waves of many fixed frequencies."""
    model = {"likelihood": "y ~ normal(a * sin(k * x / 10), 0.3)", "each": {"k": f"1..{count}"}}
    data = simulated(100, "normal(sin(x), 0.3)")
    return {"data": data, "priors": {"a": "normal(0, 2)"}, "models": {"wave": model}}


def scan_sweep(points, folder):
    """Repeat an exact order scan on many simulated data sets."""
    data = simulated(100, "normal(x - 0.1 * x**2, 0.3)")
    return order_scan(data) | {"sweep": {"seed": f"1..{points}"}}


def sampled_sweep(points, folder):
    """Repeat a comparison of nonlinear models on many simulated data sets."""
    return level_or_rise("poisson", 100, folder) | {"sweep": {"seed": f"1..{points}"}}


CASES = {
    "repeat": Case(repeat, "peaks", 2, 6),
    "parameters": tenfold(parameters, "parameters", 3),
    "multinormal": tenfold(multinormal, "rows", 100),
    "functions": tenfold(functions, "rows", 1000),
    "entropic_model": tenfold(partial(entropic, "model"), "rows", 100),
    "entropic_parameter": tenfold(partial(entropic, "parameter"), "rows", 100),
    "models": tenfold(many_models, "models", 20),
    "scan_sweep": tenfold(scan_sweep, "points", 10_000),
    "sampled_sweep": tenfold(sampled_sweep, "points", 20),
}
