"""Short ways to write studies, and answers worked out without occamflow."""

import sys
from pathlib import Path

import numpy as np
from scipy import special, stats

import occamflow

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
CASES = Path(__file__).parent / "cases"


def study(likelihood, data, priors=None, **settings):
    """A study of one model or family, named m."""
    model = {"likelihood": likelihood, "priors": priors or {}}
    model |= {key: settings.pop(key) for key in ("each", "method") if key in settings}
    return {"data": {"values": data}, "models": {"m": model}, **settings}


def only(likelihood, data, priors=None, **settings):
    """The row of the table for a study of one model."""
    return occamflow.compare(study(likelihood, data, priors, **settings)).isel(model=0)


def assert_evidence(row, truth, tolerance=0.03, slack=0.002):
    """Right within the tolerance, and within four reported errors, with no check failing."""
    miss = abs(row.log_evidence.item() - truth)
    assert miss <= tolerance
    assert miss <= 4 * row.log_evidence_error.item() + slack
    assert row.is_reliable


def midpoints(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def log_mean(logs, axis=None):
    logs = np.asarray(logs)
    return special.logsumexp(logs, axis) - np.log(logs.size if axis is None else logs.shape[axis])


def log_gaussian(residual, covariance):
    """By a dense solve, which shares nothing with the engine's triangles."""
    quadratic = residual @ np.linalg.solve(covariance, residual)
    return -0.5 * (quadratic + np.linalg.slogdet(2 * np.pi * covariance)[1])


def projector(functions):
    return functions @ np.linalg.pinv(functions)


def default_prior_evidence(y, functions, noise, has_constant=True, offset=0.0):
    """The default prior for a known noise covariance, written out as one Gaussian for each g."""
    rows = len(y)
    root = np.linalg.cholesky(noise)
    ones, white, functions, offset = (
        np.linalg.solve(root, part)
        for part in (np.ones(rows), y, functions, offset * np.ones(rows))
    )
    covariance, mean = np.eye(rows), offset
    if has_constant:
        centre = ones @ white / (ones @ ones)
        variance = max(np.sum((white - centre * ones) ** 2), rows) / (ones @ ones)
        centring = np.eye(rows) - projector(ones[:, None])
        functions, mean = centring @ functions, centre * ones + centring @ offset
        covariance = covariance + 100 * variance * np.outer(ones, ones)
    log_g = midpoints(-4, 24, 140)
    spanned = projector(functions)
    logs = [log_gaussian(white - mean, covariance + g * spanned) for g in np.exp(log_g)]
    logs += stats.invgamma.logpdf(np.exp(log_g), 0.5, scale=rows / 2) + log_g
    return log_mean(logs) + np.log(28) - np.log(np.diag(root)).sum()
