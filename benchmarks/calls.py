"""Calls of an opaque likelihood, beside those of other packages: python -m benchmarks.calls"""

import argparse
import json
import statistics
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import occamflow
from benchmarks import opaque, peer_calls, problems
from benchmarks.peer_calls import NESTED, Count
from benchmarks.timing import print_table

# Those with one smooth mode and few parameters, which are what PyVBMC is for.
SMOOTH = ("lighthouse", "radiata", "dose_response", "lifetimes", "saturation", "cooling")


def truth_of(name):
    """Without an independent answer, a longer run on the formula stands in."""
    if name in problems.expected():
        return problems.expected()[name]
    return occamflow.compare(problems.settings(name) | {"accuracy": 0.002}).log_evidence.item()


def peers_counts(name, options):
    """By peer. They take long, so they can be kept in a file."""
    path = options.counts
    kept = json.loads(path.read_text()) if path and path.exists() else {}
    if name not in kept:
        functions = problems.by_hand(name)
        kept[name] = peer_calls.nested_counts(*functions, options.cap)
        if name in SMOOTH:
            kept[name]["PyVBMC"] = peer_calls.count(peer_calls.run_pyvbmc, *functions, options.cap)
        if path:
            path.write_text(json.dumps(kept))
    return {peer: Count(*own) for peer, own in kept[name].items()}


def cell(count, truth):
    if count is None:
        return ""
    if count.value is None:
        return f"> {count.calls:,}"
    return f"{count.calls:,}, {count.value - truth:+.2f} ± {count.error:.2f}"


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(problems.PROBLEMS))
    parser.add_argument("--seeds", type=int, default=5, help="how many of occamflow's")
    parser.add_argument("--cap", type=float, default=150, help="CPU seconds for one peer's run")
    parser.add_argument("--counts", type=Path, help="a file in which to keep the peers' counts")
    return parser.parse_args()


def main():
    options = parse_options()
    warnings.simplefilter("ignore")
    rows, ratios, scores = [], {}, []
    for name in filter(problems.settings, options.names):
        truth, theirs, functions = (
            truth_of(name),
            peers_counts(name, options),
            problems.by_hand(name),
        )
        fits = [opaque.by_occamflow(*functions, seed, False) for seed in range(options.seeds)]
        calls, values, errors, is_reliable = np.transpose(
            [
                [
                    fit[key].item()
                    for key in ("evaluations", "log_evidence", "log_evidence_error", "is_reliable")
                ]
                for fit in fits
            ]
        )
        scores += list(np.where(is_reliable, (values - truth) / errors, np.nan))
        fewest = min(theirs[peer].calls for peer in NESTED)
        ratios[name] = np.median(calls) / fewest
        misses = f"{np.sqrt(np.mean((values - truth) ** 2)):.2f} ± {errors.mean():.2f}"
        ours = (
            f"{np.median(calls):,.0f}, {misses}",
            f"{ratios[name]:.2f} ({calls.max() / fewest:.2f})",
        )
        others = (cell(theirs.get(peer), truth) for peer in (*NESTED, "PyVBMC"))
        rows.append([name, functions[0].size, *ours, *others])

    print("Each cell: calls, miss in ln Z ± reported error. Ours are medians and rms over seeds.\n")
    header = ["problem", "parameters", "occamflow", "ours / fewest (worst seed)", *NESTED, "PyVBMC"]
    print_table(header, rows)
    for label, names in {**problems.SETS, "all": ratios}.items():
        if own := [ratios[name] for name in names if name in ratios]:
            print(
                f"{label}: geometric mean {statistics.geometric_mean(own):.3f}, most {max(own):.2f}"
            )
    print(
        f"Misses over errors: rms {np.sqrt(np.nanmean(np.square(scores))):.2f}, largest "
        f"{np.nanmax(np.abs(scores)):.1f}. {np.isnan(scores).sum()} runs were marked unreliable."
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
