"""Several statements and tables, definitions, transforms, and distributions built from others."""

from functools import partial

import numpy as np

from benchmarks.cases.case import models, simulated, tenfold, write_csv


def statements(rows, folder):
    """Ask whether a pump's wear drives its vibration, and its vibration its leaks."""
    data = simulated(
        rows, "bernoulli(logistic(shake - 3))", shake="gamma(8, 8 / (1 + 0.3 * x**1.2))"
    )
    wear = "shake ~ gamma(k, k / (idle + wear * x**p))"
    return {
        "data": data,
        "priors": {
            "k": "loguniform(1, 50)",
            "idle": "lognormal(0, 1)",
            "wear": "lognormal(-1, 1)",
            "p": "uniform(0.5, 2)",
            "onset": "normal(3, 3)",
        },
        "models": models(
            by_shake=[wear, "y ~ bernoulli(logistic(shake - onset))"],
            by_wear=[wear, "y ~ bernoulli(logistic(wear * x**p - onset))"],
        ),
    }


def tables(rows, folder):
    """Ask whether a thermometer and a photon counter see an oven cool at the same rate."""
    probe = "probe.y ~ normal(room + excess * exp(-x / tau))"
    counter = "counter.y ~ poisson(dark + glow * exp(-4 * x / {}))".format
    return {
        "tables": {
            "probe": simulated(rows, "normal(20 + 60 * exp(-x / 6), 1.5)"),
            "counter": simulated(rows // 2, "poisson(2 + 40 * exp(-4 * x / 6))"),
        },
        "priors": {
            "room": "normal(20, 5)",
            "excess": "normal(50, 30)",
            **dict.fromkeys(["tau", "tau_glow"], "loguniform(0.5, 50)"),
            **dict.fromkeys(["dark", "glow"], "loguniform(0.1, 500)"),
        },
        "models": models(one=[probe, counter("tau")], two=[probe, counter("tau_glow")]),
    }


def many_tables(count, folder):
    """Ask whether the curves of many laboratories bend, each with a noise of its own."""
    names = [f"lab{k}" for k in range(count)]
    return {
        "tables": {
            name: simulated(30, f"normal(2 * x**0.8, {0.3 + 0.1 * (k % 4)})")
            for k, name in enumerate(names)
        },
        "priors": {"a": "normal(0, 5)", "p": "uniform(0.3, 2)", "sigma": "loguniform(0.05, 5)"},
        "models": models(
            straight=[f"{name}.y ~ normal(a * x)" for name in names],
            bent=[f"{name}.y ~ normal(a * x**p)" for name in names],
        ),
    }


def definitions(count, folder):
    """Fit a chain of lossy stages, each defined from the last and reported like a parameter."""
    stages = {f"stage{k}": f"stage{k - 1} * (1 - loss / {k})" for k in range(1, count + 1)}
    return {
        "data": simulated(200, "normal(3 * exp(-x / 4), 0.2)"),
        "define": {"stage0": "gain", **stages, "fading": "exp(-x / tau)"},
        "priors": {"gain": "uniform(0, 20)", "loss": "beta(2, 20)", "tau": "loguniform(0.5, 50)"},
        "models": models(
            lossless="y ~ normal(gain * fading, 0.2)",
            lossy=f"y ~ normal(stage{count} * fading, 0.2)",
        ),
    }


def transformed(rows, folder):
    """Ask on which scale the scatter of a fraction is normal."""
    scales = {"plain": "y", **{name: f"{name}(y)" for name in ("log", "log1p", "sqrt", "logit")}}
    return {
        "data": simulated(rows, "logistic(z)", z="normal(-2 + 3 * x / (x + 3), 0.3)"),
        "priors": {"a": "normal(0, 3)", "b": "normal(0, 3)", "half": "loguniform(0.3, 30)"},
        "models": {
            f"on_{name}": {"likelihood": f"{left} ~ normal(a + b * x / (x + half))"}
            for name, left in scales.items()
        },
    }


def truncated(rows, folder):
    """Ask for the shape and trend of grain sizes, of which two sieves keep only the middle."""
    return {
        "data": simulated(rows, "truncated(gamma(3, 3 / (1 + 0.1 * x)), 0.5, 4)"),
        "define": {"size": "a + b * x"},
        "priors": {"a": "uniform(0.2, 4)", "b": "uniform(0, 0.5)", "k": "loguniform(0.5, 20)"},
        "models": models(
            normal="y ~ truncated(normal(size, size / sqrt(k)), 0.5, 4)",
            gamma="y ~ truncated(gamma(k, k / size), 0.5, 4)",
        ),
    }


def censored(rows, folder):
    """Ask how bearings fail under load, in a test that ends before they all have."""
    data = simulated(rows, "minimum(life, 6)", life="weibull(1.7, 9 * exp(-0.12 * x))")
    scale = "life0 * exp(-b * x)"
    lifetimes = {
        "weibull": f"weibull(k, {scale})",
        "lognormal": f"lognormal(log({scale}), 1 / k)",
        "gamma": f"gamma(k, k / ({scale}))",
    }
    return {
        "data": data,
        "priors": {"life0": "loguniform(1, 100)", "b": "normal(0, 0.3)", "k": "loguniform(0.3, 9)"},
        "models": {
            name: {"likelihood": f"y ~ censored({lifetime}, right=y >= 6)"}
            for name, lifetime in lifetimes.items()
        },
    }


def detection_limits(rows, folder):
    """Ask whether a pollutant thins out downstream, where many cells read `<0.2`."""
    random = np.random.default_rng(0)
    km = random.uniform(0, 10, rows)
    level = [f"{v:.3f}" if v > 0.2 else "<0.2" for v in random.lognormal(-0.25 * km, 0.6)]
    return {
        "data": write_csv(folder / "river.csv", km=km, level=level),
        "priors": {"a": "normal(0, 2)", "b": "normal(0, 1)", "s": "loguniform(0.1, 3)"},
        "models": models(
            even="log(level) ~ censored(normal(a, s))",
            thinning="log(level) ~ censored(normal(a + b * km, s))",
            heavy_tails="log(level) ~ censored(student_t(4, a + b * km, s))",
        ),
    }


def clusters(component, rows, folder):
    """Ask how many year classes the lengths of some fish hold. There are two, and one is spare."""
    return {
        "data": simulated(rows, "mixture(2 * normal(12, 1.5) + normal(19, 2))"),
        "priors": {"w": "exponential(1)", "length": "normal(15, 6)", "s": "loguniform(0.5, 5)"},
        "models": {
            "classes": {
                "likelihood": f"y ~ mixture(repeat(K, w * {component}))",
                "each": {"K": "1..3"},
            }
        },
    }


def outliers(rows, folder):
    """Ask whether some readings of a line come from a broad background."""
    return {
        "data": simulated(rows, "mixture(12 * normal(1 + 0.5 * x, 0.3) + normal(3, 4))"),
        "priors": {
            **dict.fromkeys(["a", "b", "centre"], "normal(0, 5)"),
            **dict.fromkeys(["s", "broad"], "loguniform(0.05, 10)"),
            "f": "beta(1, 6)",
        },
        "models": models(
            clean="y ~ normal(a + b * x, s)",
            dirty="y ~ mixture((1 - f) * normal(a + b * x, s) + f * normal(centre, broad))",
        ),
    }


def extra_zeros(rows, folder):
    """Ask whether counts of parasites have extra zeros, extra spread, or both."""
    counts = "negative_binomial(exp(a + b * x), k)"
    return {
        "data": simulated(rows, "mixture(point(0) + 3 * negative_binomial(exp(0.2 * x), 4))"),
        "priors": {
            **dict.fromkeys(["a", "b"], "normal(0, 1)"),
            "k": "loguniform(0.2, 50)",
            "f": "uniform(0, 1)",
        },
        "models": models(
            spread=f"y ~ {counts}",
            zeros="y ~ mixture(f * point(0) + (1 - f) * poisson(exp(a + b * x)))",
            both=f"y ~ mixture(f * point(0) + (1 - f) * {counts})",
        ),
    }


def events(count, folder):
    """Ask how many lines stand on a falling continuum, from a list of photon energies."""
    truth = "mixture(9 * truncated(powerlaw(-1.6, 1, inf), 1, 12) + normal(6.4, 0.15))"
    rate = "continuum * powerlaw(index, 1, 12) + repeat(K, n * normal(energy, 0.15))"
    return {
        "data": simulated(count, truth),
        "priors": {
            **dict.fromkeys(["continuum", "n"], "loguniform(3, 1e5)"),
            "index": "uniform(-4, 0)",
            "energy": "uniform(1, 12)",
        },
        "models": {"lines": {"likelihood": f"y ~ events({rate}, 1, 12)", "each": {"K": "0..2"}}},
    }


CASES = {
    "statements": tenfold(statements, "rows", 200),
    "tables": tenfold(tables, "rows", 200),
    "many_tables": tenfold(many_tables, "tables", 2),
    "define": tenfold(definitions, "definitions", 4),
    "transforms": tenfold(transformed, "rows", 1000),
    "truncated": tenfold(truncated, "rows", 200),
    "censored": tenfold(censored, "rows", 200),
    "detection_limits": tenfold(detection_limits, "rows", 200),
    "normal_mixture": tenfold(partial(clusters, "normal(length, s)"), "rows", 100),
    "student_mixture": tenfold(partial(clusters, "student_t(6, length, s)"), "rows", 50),
    "outliers": tenfold(outliers, "rows", 200),
    "extra_zeros": tenfold(extra_zeros, "rows", 200),
    "events": tenfold(events, "events", 200),
}
