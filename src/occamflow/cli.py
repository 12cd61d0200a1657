"""The `occamflow` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from occamflow import __version__
from occamflow.errors import StudyError

_INPUT_FAULT = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    own = list(sys.argv[1:] if arguments is None else arguments)
    split = own.index("--") if "--" in own else len(own)
    options = _parser().parse_args(own[:split])
    try:
        # Imported late, so that --help and a mistyped command answer at once.
        from occamflow.launch import run_study

        out = options.out or Path("results") / options.study.stem
        return run_study(options.study, out, options.cores, own[split + 1 :])
    except StudyError as error:
        print(f"occamflow: {error}", file=sys.stderr)
        return _INPUT_FAULT
    except KeyboardInterrupt:
        return _INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="occamflow",
        description="Which model do my data support, and does that survive the prior?",
    )
    parser.add_argument("--version", action="version", version=f"occamflow {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser(
        "run",
        help="run one study and print its ranking",
        usage="occamflow run STUDY.yaml [--out DIR] [--cores N] [-- SNAKEMAKE ARGS]",
        description="Run the workflow on one study. Arguments after -- go to Snakemake.",
    )
    run.add_argument("study", type=Path, metavar="STUDY.yaml", help="the study file")
    run.add_argument("--out", type=Path, metavar="DIR", help="default: results/<study>")
    run.add_argument("--cores", type=_cores, default="all", metavar="N", help="default: all")
    return parser


def _cores(text: str) -> str:
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError("give a whole number from 1, or 'all'")
    return text
