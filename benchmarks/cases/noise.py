"""Gaussian processes, sums of covariances, and orbits."""

from functools import partial

import numpy as np

from benchmarks.cases.case import grouped_rows, labels, models, simulated, tenfold, write_csv

AMPLITUDE, LENGTH = "loguniform(0.1, 5)", "loguniform(0.5, 50)"


def trend_in_noise(kernel, truth, rows, folder):
    """Ask whether a gauge with uneven readings has a trend, beside noise of that kernel.

    `truth` gives each of the kernel's parameters its true value and its prior.
    """
    true_kernel = kernel.format(**{name: value for name, (value, _) in truth.items()})
    process = f"gp(t, {kernel.format(**{name: name for name in truth})})"
    return {
        "data": {
            "simulate": {
                "rows": rows,
                "t": f"uniform(0, {rows // 2})",
                "y": f"normal(2 + t / max(t) + gp(t, {true_kernel}), 0.3)",
            }
        },
        "priors": {
            **{name: prior for name, (_, prior) in truth.items()},
            **dict.fromkeys(["level", "rise"], "normal(0, 3)"),
            "s": "loguniform(0.05, 2)",
        },
        "models": models(
            level=f"y ~ normal(level + {process}, s)",
            trend=f"y ~ normal(level + rise * t / max(t) + {process}, s)",
        ),
    }


def kernel_case(kernel, small, **more):
    """Return the case of a kernel that has an amplitude `a`, and any other parameters."""
    return tenfold(partial(trend_in_noise, kernel, {"a": (0.8, AMPLITUDE)} | more), "rows", small)


def process_by_group(sensors, folder):
    """Ask whether each sensor drifts by itself, beside a cycle that all of them follow."""
    random = np.random.default_rng(0)
    sensor, hour = grouped_rows(sensors, 20)
    drift = random.normal(0, 0.2, (sensors, 20)).cumsum(axis=1).ravel()
    reading = random.normal(np.sin(hour / 3) + drift, 0.2)
    return {
        "data": write_csv(folder / "sensors.csv", sensor=labels("S", sensor), t=hour, y=reading),
        "priors": {"h": "normal(0, 2)", "a": AMPLITUDE, "length": LENGTH, "s": "halfnormal(1)"},
        "models": models(
            white="y ~ normal(h * sin(t / 3), s)",
            drifting="y ~ normal(h * sin(t / 3) + gp(t, matern32(a, length), by=sensor), s)",
        ),
    }


def covariance_sum(rows, folder):
    """Ask whether known systematics need scaling, and whether the errors need a jitter too."""
    x = np.linspace(0, 10, rows)
    np.savetxt(folder / "C.txt", 0.04 / (1 + (x[:, None] - x) ** 2))
    line = "y ~ multinormal(a + b * x, s**2 * C + diagonal({}))".format
    truth = "multinormal(1 + 0.3 * x, 2 * C + diagonal(error**2 + 0.02))"
    return {
        "data": simulated(rows, truth, error="uniform(0.1, 0.3)"),
        "matrices": {"C": "C.txt"},
        "priors": {
            **dict.fromkeys(["a", "b"], "normal(0, 3)"),
            "s": "lognormal(0, 0.7)",
            "jitter": "halfnormal(0.3)",
        },
        "models": models(scaled=line("error**2"), jittered=line("error**2 + jitter**2")),
    }


def kepler(rows, folder):
    """Ask whether a star has a companion, and whether its orbit is eccentric."""
    orbit = "{K} * (cos(true_anomaly(2 * pi * t / {P} + {phase}, {e}) + {w}) + {e} * cos({w}))"
    true_orbit = orbit.format(K=9, P=23.7, phase=1, e=0.35, w=2)
    free_orbit = orbit.format(K="K", P="P", phase="phase", e="e", w="omega")
    return {
        "data": {
            "simulate": {"rows": rows, "t": "uniform(0, 600)", "v": f"normal({true_orbit}, 3)"}
        },
        "priors": {
            **dict.fromkeys(["phase", "omega"], "uniform(0, 2 * pi)"),
            "v0": "normal(0, 10)",
            "K": "modified_jeffreys(1, 100)",
            "P": "loguniform(2, 300)",
            "e": "beta(0.9, 3)",
            "s": "loguniform(1, 20)",
        },
        "models": models(
            alone="v ~ normal(v0, s)",
            circular="v ~ normal(v0 + K * cos(2 * pi * t / P + phase), s)",
            eccentric=f"v ~ normal(v0 + {free_orbit}, s)",
        ),
    }


DRIFT = {"length": (4, LENGTH)}
CYCLE = {"period": (5, "loguniform(2, 20)")}
CASES = {
    "matern12": kernel_case("matern12({a}, {length})", 200, **DRIFT),
    "matern52": kernel_case("matern52({a}, {length})", 100, **DRIFT),
    "oscillator": kernel_case("oscillator({a}, {period}, {q})", 60, **CYCLE, q=(6, LENGTH)),
    "two_kernels": kernel_case(
        "matern32({a}, {length}) + oscillator({h}, 5, 10)", 50, **DRIFT, h=(0.5, AMPLITUDE)
    ),
    "squared_exponential": kernel_case("squared_exponential({a}, {length})", 25, **DRIFT),
    "quasi_periodic": kernel_case(
        "quasi_periodic({a}, {length}, {period}, 0.6)", 15, **CYCLE, length=(20, LENGTH)
    ),
    "gp_by_group": tenfold(process_by_group, "groups", 10),
    "covariance_sum": tenfold(covariance_sum, "rows", 30),
    "kepler": tenfold(kepler, "rows", 40),
}
