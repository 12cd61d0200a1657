"""Evidences set against independent answers, and the report of how they did."""

import math
import statistics
import sys
import time
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

import occamflow
from benchmarks.timing import OutOfTime, cpu_limit, print_table

RIGHT, UNRELIABLE, SILENT_MISS, CRASH, UNFINISHED = OUTCOMES = (
    "right",
    "marked unreliable",
    "silent miss",
    "crash",
    "unfinished",
)


@dataclass(frozen=True)
class Trial:
    """One run of one problem. The report has a row for each `group`."""

    group: str
    name: str
    outcome: str
    seconds: float
    details: str
    error: float = math.nan

    def __str__(self):
        return f"{self.name}: {self.outcome}, {self.details}, {self.seconds:.2f} s"


def judge(miss, error, uncertainty, is_reliable):
    """A miss counts if it is beyond both 0.1 and five combined errors, or is not a number."""
    if not is_reliable:
        return UNRELIABLE
    is_close = abs(miss) <= max(0.1, 5 * math.hypot(error, uncertainty))
    return RIGHT if is_close and math.isfinite(miss) else SILENT_MISS


def attempt(group, name, answer, cap, study, **arguments):
    """Compare the study, for at most `cap` CPU seconds, and judge the evidence of its model `m`."""
    return judged(
        group, name, answer, cap, lambda: occamflow.compare(study, **arguments).sel(model="m")
    )


def judged(group, name, answer, cap, compute):
    """The trial of whatever gives a fit, or a row of the table of evidences."""
    start = time.process_time()
    try:
        with cpu_limit(cap), warnings.catch_warnings(action="ignore"):
            row = compute()
    except OutOfTime:
        return Trial(group, name, UNFINISHED, cap, "stopped")
    except Exception as error:
        return Trial(group, name, CRASH, time.process_time() - start, repr(error)[:200])
    seconds = time.process_time() - start
    miss, error = row.log_evidence.item() - answer.log_evidence, row.log_evidence_error.item()
    outcome = judge(miss, error, answer.uncertainty, row.is_reliable.item())
    details = f"{miss:+.3f} ± {error:.3f} from {answer.log_evidence:.3f} ± {answer.uncertainty:.3f}"
    return Trial(group, name, outcome, seconds, details, error)


def add_options(parser):
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--cap", type=float, default=120, help="CPU seconds for one evidence")
    parser.add_argument("--verbose", action="store_true", help="print every run as it ends")


def in_processes(work, jobs, processes):
    """The results in order, as they come. Each process has one thread, so CPU times compare."""
    with ProcessPoolExecutor(processes, initializer=threadpool_limits, initargs=(1,)) as pool:
        yield from pool.map(work, jobs)


def run_all(work, jobs, options):
    """The trials. Failures are shown at once, as a run can be long."""
    trials = []
    for trial in in_processes(work, jobs, options.processes):
        trials.append(trial)
        if options.verbose or trial.outcome != RIGHT:
            print(trial, file=sys.stderr, flush=True)
    return trials


def summary(label, trials):
    counts = Counter(trial.outcome for trial in trials)
    seconds = [trial.seconds for trial in trials]
    # A wide error would make any value right, so the widest is shown.
    widest = max((trial.error for trial in trials if trial.outcome == RIGHT), default=math.nan)
    figures = f"{widest:.3f}", f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}"
    return [label, len(trials), *(counts[outcome] for outcome in OUTCOMES), *figures]


def report(heading, trials):
    """Print a row for each group, then each failure. Gives the exit status."""
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.group].append(trial)
    header = [heading, "runs", *OUTCOMES, "widest error if right", "median s", "worst s"]
    print_table(header, [*(summary(*group) for group in groups.items()), summary("all", trials)])
    for outcome in OUTCOMES[1:]:
        for trial in trials:
            if trial.outcome == outcome:
                print(trial)
    return int(any(trial.outcome not in (RIGHT, UNRELIABLE) for trial in trials))
