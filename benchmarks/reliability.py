"""Evidences of generated problems, against their answers: python -m benchmarks.reliability 0 150"""

import argparse
import hashlib
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import generated, trials
from benchmarks.generated.problems import Answer


def answer_to(index, folder):
    """The answer, kept under a name that changes with the model and the data."""
    problem = generated.problem(index)
    if folder is None:
        return problem.answer()
    digest = hashlib.sha256(json.dumps(problem.study["models"]).encode())
    digest.update(np.array(list(problem.data.values()), dtype=float).tobytes())
    path = folder / f"{index}-{digest.hexdigest()[:12]}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # Another run may be reading the folder, so a file appears whole or not at all.
        text = json.dumps(problem.answer()._asdict())
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as specification:
            specification.write(text)
        Path(specification.name).replace(path)
    return Answer(**json.loads(path.read_text()))


def run(index, options):
    problem, answer = generated.problem(index), answer_to(index, options.answers)
    name = f"{index} ({problem.kind})"
    arguments = {"data": problem.data, "seed": options.seed + index}
    return trials.attempt(problem.kind, name, answer, options.cap, problem.study, **arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=int, help="the first index")
    parser.add_argument(
        "stop", type=int, nargs="?", help="the index after the last; by default start + 1"
    )
    parser.add_argument("--kinds", nargs="+", choices=generated.KINDS, default=generated.KINDS)
    parser.add_argument("--answers", type=Path, help="a folder in which to keep the answers")
    parser.add_argument("--answers-only", action="store_true", help="compute no evidences")
    parser.add_argument("--seed", type=int, default=0, help="occamflow's seed, less the index")
    trials.add_options(parser)
    options = parser.parse_args()
    stop = options.start + 1 if options.stop is None else options.stop
    indices = [i for i in range(options.start, stop) if generated.kind_of(i) in options.kinds]
    if not indices:
        parser.error("that range holds no problem of those kinds")

    if options.answers_only:
        work = partial(answer_to, folder=options.answers)
        answers = trials.in_processes(work, indices, options.processes)
        for index, (value, uncertainty) in zip(indices, answers, strict=True):
            print(
                f"{index} ({generated.kind_of(index)}): {value:.3f} ± {uncertainty:.3f}", flush=True
            )
        return 0
    return trials.report("kind", trials.run_all(partial(run, options=options), indices, options))


if __name__ == "__main__":
    sys.exit(main())
