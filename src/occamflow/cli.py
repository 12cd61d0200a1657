"""The `occamflow` command. Each part imports what it needs late, so that refusals come at once."""

import argparse
import io
import json
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from occamflow import __version__
from occamflow.errors import StudyError, Terminated, printable
from occamflow.study.starter.catalogue import TEMPLATES

_INPUT_FAULT = 2
_KILLED_BY = 128  # plus the signal's number, as a shell reports it
_INIT_OPTIONS = {
    "y": "the observed column, or one for each sample",
    "x": "the column that it depends on, or a regression's predictors",
    "by": "the column that names each row's group",
    "id": "the column that names each row's subject, in a paired test",
    "error": "the column of error bars",
    "trials": "the column of trials, if --y counts successes",
    "event": "the column that says if the event happened, as in status or status=dead",
    "against": "the number that a one-sample test takes as the mean; default: 0",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, by default with the process's own arguments, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    is_run = words[:1] == ["run"]
    split = words.index("--") if is_run and "--" in words else len(words)
    options = _parser().parse_args(words[:split], argparse.Namespace(snakemake=words[split + 1 :]))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names can hold any letter, and what is redirected to a file is read back as UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Otherwise OpenBLAS starts threads that spin and are never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    earlier_handler = signal.signal(signal.SIGTERM, _terminate)
    try:
        return options.command(options)
    except StudyError as error:
        print("occamflow:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return _INPUT_FAULT
    except KeyboardInterrupt as stop:
        number = signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT
        advice = " Run the same command to go on: finished work is kept." if is_run else ""
        print(f"occamflow: stopped by {number.name}.{advice}", file=sys.stderr)
        return _KILLED_BY + number
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)


def _terminate(*_: object) -> None:
    raise Terminated


def _run(options: argparse.Namespace) -> int:
    """Run one study. Its syntax is checked first, before the slow imports."""
    from occamflow.study.question import Question
    from occamflow.study.syntax import check_syntax

    question = Question.read(options.study)
    with question.blamed():
        check_syntax(question.settings)

    from occamflow.launch import run_study

    out = options.out or Path("results") / options.study.stem
    return run_study(options.study, out, options.cores, options.snakemake, options.replace)


def _init(options: argparse.Namespace) -> int:
    from occamflow.study.starter.text import starting_study

    given = {name: getattr(options, name) for name in _INIT_OPTIONS}
    sys.stdout.write(starting_study(options.data, options.template, given))
    return 0


def _archive(options: argparse.Namespace) -> int:
    from occamflow.archive.create import create_archive

    out = options.out or Path(f"{options.folder.resolve().name}.zip")
    count = create_archive(options.folder, out, options.license)
    print(f"Wrote {out}, with {count:,} results.")
    print(f"To check it: occamflow verify {shlex.quote(str(out))}")
    return 0


def _verify(options: argparse.Namespace) -> int:
    from occamflow.archive.verify import verify_archive

    report = verify_archive(options.archive, options.trust, options.cores)
    print("\n".join(map(printable, report.lines())))
    return report.status


def _schema(_: argparse.Namespace) -> int:
    from occamflow.study.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
    return 0


def _parser() -> argparse.ArgumentParser:
    """Build the parser. Each subcommand sets `command` to the function that does it."""
    parser = argparse.ArgumentParser(
        prog="occamflow",
        description="Which model do my data support, and does that survive the prior?",
    )
    parser.add_argument("--version", action="version", version=f"occamflow {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser(
        "init",
        help="print a first study for a table",
        usage="occamflow init DATA [--template NAME] [--y COLUMN] [--x COLUMN ...] [--by COLUMN]",
        description="Print a commented study that runs as it stands: occamflow init DATA > FILE.\n"
        "Give a column by its header or its position. What is left out is guessed.",
        epilog="templates:\n"
        + "\n".join(f"  {name:22}{template.question}" for name, template in TEMPLATES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    init.add_argument("data", type=Path, metavar="DATA", help="a text table or an .xlsx workbook")
    init.add_argument("--template", metavar="NAME", help="one of those below")
    for name, meaning in _INIT_OPTIONS.items():
        init.add_argument(
            f"--{name}",
            action="extend",
            nargs="+" if name in ("x", "y") else 1,
            default=[],
            metavar="NUMBER" if name == "against" else "COLUMN",
            help=meaning,
        )
    init.set_defaults(command=_init)

    run = commands.add_parser(
        "run",
        help="run one study and print its ranking",
        usage="occamflow run STUDY.yaml [--out DIR] [--replace] [--cores N] [-- SNAKEMAKE ARGS]",
        description="Run the workflow on one study. Arguments after -- go to Snakemake.",
    )
    run.add_argument("study", type=Path, metavar="STUDY.yaml", help="the study file")
    run.add_argument("--out", type=Path, metavar="DIR", help="default: results/<study>")
    run.add_argument(
        "--replace", action="store_true", help="replace another study's results in that folder"
    )
    run.set_defaults(command=_run)

    archive = commands.add_parser(
        "archive",
        help="pack finished results, with all that made them, into a zip",
        description="Pack one study's results, or a checkout's results/, for a repository.",
    )
    archive.add_argument("folder", type=Path, metavar="DIR", help="the results")
    archive.add_argument("--out", type=Path, metavar="FILE.zip", help="default: <DIR's name>.zip")
    archive.add_argument(
        "--license",
        default="not stated",
        metavar="TEXT",
        help="such as CC-BY-4.0, for the RO-Crate",
    )
    archive.set_defaults(command=_archive)

    verify = commands.add_parser(
        "verify",
        help="check an archive, recompute it and compare",
        description="Check an archive's checksums, recompute its results and compare them. "
        "The exit status is 0 only if all agree, and 3 if the numbers agree but some files "
        "could not be compared.",
    )
    verify.add_argument("archive", type=Path, metavar="FILE.zip", help="the archive")
    verify.add_argument("--trust", action="store_true", help="run the studies' own functions")
    verify.set_defaults(command=_verify)

    for command in (run, verify):
        command.add_argument(
            "--cores", type=_cores, default="all", metavar="N", help="default: all"
        )

    schema = commands.add_parser("schema", help="print the JSON Schema of studies, for editors")
    schema.set_defaults(command=_schema)
    return parser


def _cores(text: str) -> str:
    """Check the value of --cores, which stays text because it is passed on to Snakemake."""
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError("give a whole number from 1, or 'all'")
    return text


if __name__ == "__main__":
    sys.exit(main())
