"""Evidences of a folder of studies, against their answers: python -m benchmarks.posteriors FOLDER

The folder holds NAME/study.yaml for each study, with a model named `m`, and expected.csv with the
columns study, log_evidence, uncertainty and how.
"""

import argparse
import csv
import sys
from functools import partial
from pathlib import Path

from benchmarks import opaque, trials
from benchmarks.generated.problems import Answer


def run(job, options):
    row, seed = job
    answer = Answer(float(row["log_evidence"]), float(row["uncertainty"]))
    # A value above such an answer needs checking, and may be right.
    note = " (the answer is a lower bound)" if row["how"].startswith("lower bound") else ""
    name, study = f"{row['study']}, seed {seed}{note}", options.folder / row["study"] / "study.yaml"
    if options.opaque:
        compute = partial(opaque.evidence, options.opaque, study, seed)
        return trials.judged(row["study"], name, answer, options.cap, compute)
    return trials.attempt(row["study"], name, answer, options.cap, study, seed=seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all the studies")
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds for each study")
    parser.add_argument(
        "--opaque",
        choices=opaque.INTEGRATORS,
        help="give this package each model of up to ten parameters as a function, at accuracy 0.1",
    )
    trials.add_options(parser)
    options = parser.parse_intermixed_args()
    with (options.folder / "expected.csv").open() as file:
        expected = {row["study"]: row for row in csv.DictReader(file)}
    names = options.names or list(expected)
    if unknown := [name for name in names if name not in expected]:
        parser.error(f"expected.csv does not list {', '.join(unknown)}")
    if options.opaque:
        names = [name for name in names if opaque.is_small(options.folder / name / "study.yaml")]

    jobs = [(expected[name], seed) for name in names for seed in range(options.seeds)]
    results = trials.run_all(partial(run, options=options), jobs, options)
    status = trials.report("study", results)
    failed = {trial.group for trial in results if trial.outcome != trials.RIGHT}
    print(f"{len(names) - len(failed)} of {len(names)} studies were right on every seed.")
    return status


if __name__ == "__main__":
    sys.exit(main())
