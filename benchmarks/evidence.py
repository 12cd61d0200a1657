"""Time and error of one evidence, beside nested samplers: python -m benchmarks.evidence"""

import argparse
import signal
import statistics
import time
import warnings

from threadpoolctl import threadpool_limits

import occamflow
from benchmarks import problems
from benchmarks.peers import PEERS
from benchmarks.timing import median_seconds, print_table

SEEDS = 9


class OutOfTime(BaseException):
    """Not an Exception, so that no peer catches it."""


def out_of_time(*_):
    raise OutOfTime


def run_peer(peer, name, cap):
    """CPU seconds, ln Z and its error. The last two are None if the cap was reached."""
    arguments = problems.by_hand(name)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, cap)
    try:
        value, error = peer(*arguments)
    except OutOfTime:
        return cap, None, None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - start, value, error


def run_occamflow(name):
    """The study is loaded once, as the peers' data are. Each repeat takes another seed."""
    settings = problems.settings(name)
    study = occamflow.load(settings)
    study = occamflow.load(settings | {"data": {"values": dict(study.data.columns)}})
    seconds = median_seconds(lambda seed: occamflow.compare(study, seed=seed), SEEDS)
    table = occamflow.compare(study)
    # Without an independent answer, misses are measured from a longer run of our own.
    longer = occamflow.compare(settings | {"accuracy": 0.001}).log_evidence.item()
    truth = problems.expected().get(name, longer)
    return (seconds, table.log_evidence.item(), table.log_evidence_error.item()), truth


def cell(result, truth):
    seconds, value, error = result
    if value is None:
        return f"> {seconds:g} s"
    duration = f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"
    digits = 3 if error < 0.05 else 2
    return f"{duration}, {value - truth:+.{digits}f} ± {error:.{digits}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(problems.PROBLEMS))
    parser.add_argument("--cap", type=float, default=30, help="CPU seconds for one peer's run")
    arguments = parser.parse_args()
    signal.signal(signal.SIGPROF, out_of_time)
    warnings.simplefilter("ignore")

    rows, ratios = [], {}
    for name in filter(problems.settings, arguments.names):
        ours, truth = run_occamflow(name)
        theirs = {label: run_peer(peer, name, arguments.cap) for label, peer in PEERS.items()}
        fastest = min(seconds for seconds, _, _ in theirs.values())
        ratios[name] = (fastest / ours[0], theirs["nautilus"][0] / ours[0])
        cells = [cell(result, truth) for result in (ours, *theirs.values())]
        rows.append([name, *cells, *(f"{ratio:.0f}" for ratio in ratios[name])])
        print(*rows[-1], sep="; ", flush=True)

    print("\nEach cell: CPU time, miss in ln Z ± reported error.\n")
    print_table(["problem", "occamflow", *PEERS, "fastest / ours", "nautilus / ours"], rows)
    summary = []
    for label, group in (("tuned", problems.TUNED), ("untuned", problems.UNTUNED)):
        if own := [ratios[problem.__name__] for problem in group if problem.__name__ in ratios]:
            fastest, nautilus = zip(*own, strict=True)
            figures = (statistics.geometric_mean(fastest), min(fastest))
            figures += (statistics.geometric_mean(nautilus),)
            summary.append([label, *(f"{figure:.0f}" for figure in figures)])
    print_table(["problems", "fastest / ours, mean", "least", "nautilus / ours, mean"], summary)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
