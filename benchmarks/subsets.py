"""Averages over subsets of predictors, beside R's BAS: python -m benchmarks.subsets

BAS runs if `Rscript` is on the path and has it. Otherwise the peer is one least-squares fit in
NumPy for each subset, timed on a sample of them, with nothing for the Bayes factors.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks.timing import median_seconds, print_table

ROWS = 200
# BAS's prior, how it integrates over g, and the terms. Its quadrature runs out of memory on 20.
BAS_RUNS = [("ZS-null", "Laplace's approximation", 20), ("JZS", "quadrature", 14)]


def predictors(rows, terms, correlation=0.5):
    """Each predictor is correlated with the one before, and five of them matter."""
    random = np.random.default_rng([rows, terms])
    x = random.standard_normal((rows, terms))
    for term in range(1, terms):
        x[:, term] = correlation * x[:, term - 1] + np.sqrt(1 - correlation**2) * x[:, term]
    signal = x[:, np.linspace(0, terms - 1, 5, dtype=int)] @ [1, -0.6, 0.4, 0.25, -0.15]
    return pd.DataFrame(x, columns=[f"x{term + 1}" for term in range(terms)]), signal, random


def linear(rows, terms, correlation=0.5):
    table, signal, random = predictors(rows, terms, correlation)
    models = {
        "constant": {"likelihood": "y ~ normal(basis(1))"},
        "any": {"likelihood": f"y ~ normal(subsets(columns(x1, x{terms})))"},
    }
    return table.assign(y=signal + random.standard_normal(rows)), {"models": models}


def logistic(rows, terms, function):
    table, signal, random = predictors(rows, terms)
    terms = f"{function}(columns(x1, x{terms}), prior=normal(0, 1))"
    models = {"any": {"likelihood": f"y ~ bernoulli(logistic(a + {terms}))"}}
    y = (random.random(rows) < special.expit(signal)).astype(int)
    return table.assign(y=y), {"models": models, "priors": {"a": "normal(0, 3)"}}


def has_bas():
    command = ["Rscript", "-e", "library(BAS)"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def bas(path, prior):
    """Its CPU seconds, ln Bayes factor against the constant, and inclusion probabilities."""
    command = ["Rscript", Path(__file__).with_suffix(".R"), path, prior]
    output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    seconds, log_bayes_factor, *inclusion = map(float, output.split())
    return seconds, log_bayes_factor, np.array(inclusion)


def least_squares_seconds(table, sample=4096):
    x, y = table.drop(columns="y").assign(constant=1).to_numpy(), table["y"].to_numpy()
    products, with_y = x.T @ x, x.T @ y
    subsets = np.random.default_rng(0).random((sample, x.shape[1])) < 0.5
    subsets[:, -1] = True
    start = time.process_time()
    for own in subsets:
        with_y[own] @ np.linalg.solve(products[own][:, own], with_y[own])
    return (time.process_time() - start) * 2 ** (x.shape[1] - 1) / sample


def beside_peer(path, prior, method, terms):
    """Our time includes reading the study and its table. The peer's does not."""
    table, study = linear(ROWS, terms)
    table.to_csv(path, index=False)
    study["data"] = str(path)
    ours = median_seconds(lambda _: occamflow.compare(study), 9)
    if has_bas():
        peer, (seconds, log_bayes_factor, inclusion) = f"BAS, by {method}", bas(path, prior)
        log_bayes_factor -= np.diff(occamflow.compare(study)["log_evidence"]).item()
        inclusion -= occamflow.fit(study, "any")["subsets/inclusion_probability"].values
        misses = f"{log_bayes_factor:+.5f}", f"{np.abs(inclusion).max():.5f}"
    else:
        peer, seconds, misses = "least squares in NumPy", least_squares_seconds(table), ("", "")
    return terms, peer, f"{seconds:.3g}", f"{ours:.3f}", f"{seconds / ours:.0f}", *misses


def alone(name, table, study):
    loaded = occamflow.load(study, table)
    start = time.process_time()
    found = occamflow.compare(loaded).sel(model="any")
    seconds = time.process_time() - start
    if seconds < 1:
        seconds = median_seconds(lambda seed: occamflow.compare(loaded, seed=seed + 1), 5)
    sizes = table.shape[1] - 1, f"{len(table):,}"
    error = f"{found['log_evidence_error'].item():.3f}"
    return name, *sizes, found["method"].item(), f"{seconds:.2g}", error


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        header = ["terms", "peer", "its seconds", "ours", "ratio", "ln Z less ours", "inclusion"]
        path = Path(folder) / "predictors.csv"
        print_table(header, (beside_peer(path, *run) for run in BAS_RUNS))
        cases = [
            ("normal", *linear(ROWS, 25)),
            ("normal", *linear(ROWS, 50)),
            ("normal", *linear(100, 200)),
            ("normal, neighbours correlated by 0.95", *linear(100, 200, 0.95)),
            ("logistic", *logistic(ROWS, 6, "subsets")),
            ("logistic", *logistic(1000, 50, "subsets")),
            ("logistic, all terms in", *logistic(1000, 49, "basis")),
        ]
        header = ["likelihood", "terms", "rows", "method", "seconds", "error of ln Z"]
        print_table(header, (alone(*case) for case in cases))
