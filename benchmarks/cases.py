"""One study for each feature, at any size. Each function writes its files and gives the study."""

from functools import partial

import numpy as np

# Each likelihood, around a positive curve `m`, and with any spread `s`.
LIKELIHOODS = {
    "normal": "normal({m}, {s})",
    "student_t": "student_t(4, {m}, {s})",
    "cauchy": "cauchy({m}, {s})",
    "lognormal": "lognormal(log({m}), {s})",
    "halfnormal": "halfnormal({m})",
    "uniform": "uniform(0, {m})",
    "loguniform": "loguniform(0.1, {m})",
    "exponential": "exponential(1 / ({m}))",
    "gamma": "gamma(1 / {s}, 1 / ({s} * ({m})))",
    "beta": "beta({m}, 1 / {s})",
    "poisson": "poisson({m})",
    "bernoulli": "bernoulli(1 / (1 + {m}))",
    "binomial": "binomial(30, 1 / (1 + {m}))",
    "discrete_uniform": "discrete_uniform(0, floor({m}))",
    "categorical": "categorical(1, {m}, 3)",
}
RISE = "b + a * x / (x + half)"
RISE_PRIORS = {"a": "uniform(0, 20)", "b": "uniform(0.5, 5)", "half": "loguniform(0.1, 10)"}


def simulated(rows, y, **columns):
    return {"simulate": {"rows": rows, "x": "linspace(0, 10)", **columns, "y": y}}


def likelihood(name, rows, folder):
    law = LIKELIHOODS[name]
    return {
        "data": simulated(rows, law.format(m="1.5 + 6 * x / (x + 2)", s=0.3)),
        "priors": RISE_PRIORS | ({"s": "loguniform(0.03, 3)"} if "{s}" in law else {}),
        "models": {
            "level": {"likelihood": "y ~ " + law.format(m="a + 0.5", s="s")},
            "rise": {"likelihood": "y ~ " + law.format(m=RISE, s="s")},
        },
    }


def repeat(count, folder):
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
    columns = {f"u{k}": "normal(0, 1)" for k in range(count)}
    truth, formula = (
        " + ".join(f"{factor(k)} * u{k}" for k in range(count)) for factor in (np.cos, "b{}".format)
    )
    return {
        "data": simulated(500, f"bernoulli(logistic(0.4 * ({truth})))", **columns),
        "priors": {f"b{k}": "normal(0, 1)" for k in range(count)},
        "models": {
            "coin": {"likelihood": "y ~ bernoulli(0.5)"},
            "logistic": {"likelihood": f"y ~ bernoulli(logistic({formula}))"},
        },
    }


def multinormal(rows, folder):
    x = np.linspace(0, 10, rows)
    np.savetxt(folder / "C.txt", 0.05 * np.exp(-np.abs(x[:, None] - x)) + 0.05 * np.eye(rows))
    return {
        "data": simulated(rows, "multinormal(1.5 + 6 * x / (x + 2), C)"),
        "matrices": {"C": "C.txt"},
        "priors": RISE_PRIORS,
        "models": {
            "rise": {"likelihood": f"y ~ multinormal({RISE}, C)"},
            "poly": {"likelihood": "y ~ multinormal(polynomial(x, M), C)", "each": {"M": "1..6"}},
        },
    }


def functions(rows, folder):
    (folder / "own.py").write_text("def rise(x, a, half):\n    return a * x / (x + half)\n")
    study = likelihood("normal", rows, folder) | {"functions": "own.py"}
    study["models"]["rise"] = {"likelihood": "y ~ normal(b + rise(x, a, half), s)"}
    return study


def entropic(level, rows, folder):
    reference = {"distribution": "normal(5, 10)", "level": level}
    return likelihood("normal", rows, folder) | {"reference": reference}


def orders(data, count=12):
    model = {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": f"1..{count}"}}
    return {"data": data, "models": {"poly": model}}


def table(suffix, rows, folder):
    import pandas as pd  # kept out of the parent of the measured processes

    x = np.linspace(0, 10, rows)
    frame = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(x - 0.1 * x**2, 0.3)})
    write = frame.to_excel if suffix == "xlsx" else frame.to_csv
    write(folder / f"table.{suffix}", index=False)
    return orders(f"table.{suffix}")


def models(count, folder):
    model = {"likelihood": "y ~ normal(a * sin(k * x / 10), 0.3)", "each": {"k": f"1..{count}"}}
    data = simulated(100, "normal(sin(x), 0.3)")
    return {"data": data, "priors": {"a": "normal(0, 2)"}, "models": {"wave": model}}


def scan_sweep(points, folder):
    return orders(simulated(100, "normal(x - 0.1 * x**2, 0.3)")) | {
        "sweep": {"seed": f"1..{points}"}
    }


def sampled_sweep(points, folder):
    return likelihood("poisson", 100, folder) | {"sweep": {"seed": f"1..{points}"}}


# Each with what its size counts, and a small and a large size.
CASES = {
    **{name: (partial(likelihood, name), "rows", 100, 1000) for name in LIKELIHOODS},
    "repeat": (repeat, "peaks", 2, 6),
    "parameters": (parameters, "parameters", 3, 30),
    "multinormal": (multinormal, "rows", 100, 1000),
    "functions": (functions, "rows", 1000, 10_000),
    "entropic_model": (partial(entropic, "model"), "rows", 100, 1000),
    "entropic_parameter": (partial(entropic, "parameter"), "rows", 100, 1000),
    "csv": (partial(table, "csv"), "rows", 100_000, 1_000_000),
    "xlsx": (partial(table, "xlsx"), "rows", 1000, 10_000),
    "models": (models, "models", 20, 200),
    "scan_sweep": (scan_sweep, "points", 10_000, 100_000),
    "sampled_sweep": (sampled_sweep, "points", 20, 200),
}
