"""A `log_likelihood` that calls the user's code, alone or beside a statement."""

from benchmarks.cases.case import tenfold
from benchmarks.cases.distributions import level_or_rise

MELTING = """\
import numpy as np

t = np.linspace(40, 80, {rows})
y = np.random.default_rng(0).normal(1 / (1 + np.exp((62 - t) / 3)), 0.05)


def melting(midpoint, width, baseline):
    residual = (y - baseline - 1 / (1 + np.exp((midpoint - t) / width))) / 0.05
    return -0.5 * residual @ residual - len(y) * np.log(0.05 * np.sqrt(2 * np.pi))
"""
CHAIN = """\
import numpy as np


def chain(*beads):
    return -np.sum(np.log(np.cosh(3 * np.diff(beads, prepend=0) - 0.3)))
"""


def user_code(rows, folder):
    """Ask whether a melting curve has a baseline, where only the user's code sees the data."""
    (folder / "melting.py").write_text(MELTING.format(rows=rows))
    return {
        "functions": "melting.py",
        "accuracy": 0.1,
        "priors": {"mid": "uniform(40, 80)", "width": "loguniform(0.5, 20)", "b": "normal(0, 0.2)"},
        "models": {
            "plain": {"log_likelihood": "melting(mid, width, 0)"},
            "baseline": {"log_likelihood": "melting(mid, width, b)"},
        },
    }


def user_parameters(count, folder):
    """Integrate the user's likelihood of a chain of beads, each tied to the one before."""
    (folder / "chain.py").write_text(CHAIN)
    names = [f"bead{k}" for k in range(count)]
    return {
        "functions": "chain.py",
        "accuracy": 0.1,
        "priors": dict.fromkeys(names, "normal(0, 3)"),
        "models": {"chain": {"log_likelihood": f"chain({', '.join(names)})"}},
    }


def constraint(rows, folder):
    """Compare a level with a rise, where another experiment has measured the plateau."""
    study = level_or_rise("normal", rows, folder)
    for name, plateau in {"level": "a + 0.5", "rise": "a + b"}.items():
        study["models"][name]["log_likelihood"] = f"-0.5 * (({plateau} - 7.4) / 0.2)**2"
    return study


CASES = {
    "log_likelihood": tenfold(user_code, "rows", 200),
    "log_likelihood_parameters": tenfold(user_parameters, "parameters", 2),
    "constraint": tenfold(constraint, "rows", 200),
}
