"""Compare our reader of study files with ruamel.yaml, which reads YAML 1.2 itself.

Run it as `python -m benchmarks.libraries_yaml`.
"""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.timing import median_seconds, print_table
from occamflow.study.yaml_file import read_yaml

ROOT = Path(__file__).parents[1]

# Lines that the study format allows. Its keys are text, and YAML 1.2's core schema has neither
# dates nor underscores in numbers.
ALLOWED_LINES = [
    "accuracy: 1e-3",
    "start: 2024-03-01",
    "show: 1_2",
    "show: 0b1",
    "labels: {1.10: low, 1.1: high}",
    "labels: {01: first}",
    "models: {null: {}}",
    "delimiter: =",
    "title: no",
]


def read_with_ruamel(path):
    """Use its Python parser, since the optional compiled one knows only YAML 1.1's syntax."""
    return YAML(typ="safe", pure=True).load(path)


def compare_readers():
    """Print how long each reader takes, and the values that each gives for awkward lines."""
    readers = {"occamflow": read_yaml, "ruamel.yaml": read_with_ruamel}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "study.yaml")
        scratch.write_text(f"data:\n  values:\n    y: {[row / 7 for row in range(2000)]}\n")
        cases = {
            "a shipped study (median)": sorted(ROOT.glob("config/studies/*.yaml")),
            "2,000 inline values": [scratch],
        }
        print_table(
            ["file", *(f"{name}, ms" for name in readers)],
            [
                [case, *(f"{_milliseconds(read, paths):.2f}" for read in readers.values())]
                for case, paths in cases.items()
            ],
        )
        print_table(
            ["line", *readers],
            [
                [line, *map(partial(_outcome, line, scratch), readers.values())]
                for line in ALLOWED_LINES
            ],
        )


def _milliseconds(read, paths):
    times = (median_seconds(lambda _, path=path: read(path), 7) for path in paths)
    return 1000 * statistics.median(times)


def _outcome(line, path, read):
    path.write_text(line)
    try:
        (value,) = read(path).values()
    except Exception as error:
        return type(error).__name__
    return repr(value)


if __name__ == "__main__":
    compare_readers()
