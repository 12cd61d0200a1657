"""Differential equations: smooth, stiff, oscillating, switched, long and grouped."""

from functools import partial

import numpy as np

from benchmarks.cases.case import grouped_rows, labels, simulated, tenfold, write_csv


def ode_model(likelihood, initial, rates, **keys):
    """Return a model whose states change along `x`."""
    return {
        "ode": {"time": "x", "initial": initial, "rates": rates, **keys},
        "likelihood": likelihood,
    }


def draining(rows, folder):
    """Ask whether a tank that is being filled drains by Torricelli's law or in proportion."""
    reading = "y ~ normal(H, s)"
    return {
        "data": simulated(rows, "normal(1 + 3 * exp(-0.4 * x), 0.1)"),
        "priors": {
            **dict.fromkeys(["inflow", "k"], "loguniform(0.05, 5)"),
            "h0": "uniform(1, 8)",
            "s": "loguniform(0.02, 1)",
        },
        "models": {
            "linear": ode_model(reading, {"H": "h0"}, {"H": "inflow - k * H"}),
            "torricelli": ode_model(reading, {"H": "h0"}, {"H": "inflow - k * sqrt(H)"}),
        },
    }


def stiff(rows, folder):
    """Fit a slow reaction that is fed by an equilibrium thousands of times faster."""
    rates = {"A": "fast * (B - A)", "B": "fast * (A - B) - k * B**2", "C": "k * B**2"}
    return {
        "data": simulated(rows, "normal(2 - 2 / (1 + 0.4 * x), 0.05)"),
        "priors": {"a0": "uniform(0.5, 5)", "k": "loguniform(0.05, 5)"},
        "constants": {"fast": 5000},
        "models": {"fed": ode_model("y ~ normal(C, 0.05)", {"A": "a0", "B": 0, "C": 0}, rates)},
    }


def pendulum(rows, folder):
    """Fit the frequency, damping and first angle of a pendulum that swings widely."""
    rates = {"angle": "speed", "speed": "-w**2 * sin(angle) - drag * speed"}
    return {
        "data": simulated(rows, "normal(0.6 * exp(-0.1 * x) * cos(2.5 * x), 0.1)"),
        "priors": {"w": "uniform(1, 5)", "drag": "loguniform(0.02, 2)", "a0": "uniform(0, 2)"},
        "models": {
            "swing": ode_model("y ~ normal(angle, 0.1)", {"angle": "a0", "speed": 0}, rates)
        },
    }


def switched(rows, folder):
    """Fit the unknown time at which a heater came on."""
    truth = "normal(where(x > 3.3, 4 * (1 - exp(-0.5 * (x - 3.3))), 0), 0.2)"
    rates = {"T": "where(x > onset, heat, 0) - k * T"}
    return {
        "data": simulated(rows, truth),
        "priors": {"onset": "uniform(0, 10)", "heat": "uniform(0, 8)", "k": "loguniform(0.05, 5)"},
        "models": {"heater": ode_model("y ~ normal(T, 0.2)", {"T": 0}, rates)},
    }


def cascade(tanks, folder):
    """Fit the time that a dye takes through a row of tanks, each of which is a state."""
    names = labels("C", range(tanks))
    sources = ["feed", *names[:-1]]
    rates = {
        name: f"{tanks} / delay * ({source} - {name})"
        for name, source in zip(names, sources, strict=True)
    }
    model = ode_model(f"y ~ normal({names[-1]}, 0.1)", dict.fromkeys(names, 0), rates)
    return {
        "data": simulated(60, f"normal(1 + erf((x - 4) * {np.sqrt(tanks / 32)}), 0.1)"),
        "priors": {"feed": "uniform(0, 5)", "delay": "loguniform(1, 10)"},
        "models": {"tanks": model},
    }


def cultures(rate, priors, flasks, folder):
    """Fit logistic growth in flasks that each start from their own known inoculum."""
    random = np.random.default_rng(0)
    flask, step = grouped_rows(flasks, 8)
    x, inoculum = step + 1, random.uniform(0.02, 0.2, flasks)[flask]
    growth = np.exp(random.normal(0.8, 0.04, flasks)[flask] * x)
    density = random.lognormal(np.log(2 * inoculum * growth / (2 + inoculum * (growth - 1))), 0.1)
    model = ode_model(
        "y ~ lognormal(log(N), 0.1)",
        {"N": "inoculum"},
        {"N": f"{rate} * N * (1 - N / capacity)"},
        by="flask",
    )
    columns = {"flask": labels("F", flask), "x": x, "inoculum": inoculum, "y": density}
    return {
        "data": write_csv(folder / "flasks.csv", **columns),
        "priors": {"r": "loguniform(0.1, 3)", "capacity": "loguniform(0.5, 10)", **priors},
        "models": {"logistic": model},
    }


POPULATION = {"u": "normal(0, tau)", "tau": "halfnormal(0.3)"}
CASES = {
    "ode": tenfold(draining, "rows", 100),
    "ode_stiff": tenfold(stiff, "rows", 50),
    "ode_oscillating": tenfold(pendulum, "rows", 50),
    "ode_switched": tenfold(switched, "rows", 50),
    "ode_states": tenfold(cascade, "states", 3),
    "ode_by_group": tenfold(partial(cultures, "r", {}), "groups", 5),
    "ode_hierarchy": tenfold(partial(cultures, "r * exp(u[flask])", POPULATION), "groups", 3),
}
