"""Running the command and Snakemake, as a user does or in this process."""

import json
import re
import shutil
import subprocess

from occamflow import launch
from occamflow.pipeline.plan import plan_workflow
from tests.helpers import BIN, ROOT

SMALL_STUDY = {
    "data": {"values": {"x": [0, 1, 2, 3], "y": [0.1, 1.2, 1.9, 3.1], "z": [1, 2, 2, 4]}},
    "priors": {"a": "normal(0, 2)"},
    "models": {
        "line": {"likelihood": "y ~ normal(a * x, 0.2)"},
        "level": {"likelihood": "y ~ normal(a, 1)"},
    },
}


def write_study(path, **keys):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(SMALL_STUDY | keys))
    return path


def run(folder, *arguments, program=("occamflow", "run"), **options):
    command = [BIN / program[0], *program[1:], *arguments]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False, timeout=600, **options
    )


def snakemake(folder, *arguments):
    """It must succeed."""
    result = run(folder, "--cores=2", *arguments, program=("snakemake",))
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def make_study(study, out, *arguments):
    """As `occamflow run` does, but in this process and without a word. Gives the plan."""
    config = {"occamflow_study": str(study), "occamflow_directory": str(study.parent)}
    return launch.run_quietly(plan_workflow(config, out), out, ["--cores=1", *arguments])


def checkout(folder, **config):
    """A copy of the checkout's workflow, with this config if one is given."""
    for name in ("config", "workflow", "profiles"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "Snakefile", folder)
    if config:
        (folder / "config" / "config.yaml").write_text(json.dumps(config))
    return folder


def jobs_of(printed):
    """How many of each rule, by Snakemake's table."""
    rows = re.findall(r"(?m)^(\w+) +(\d+)$", printed)
    return {rule: int(count) for rule, count in rows if rule != "total"}


def snapshot(folder):
    """The date and the bytes of each result and log, by name."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        name.as_posix(): ((folder / name).stat().st_mtime_ns, (folder / name).read_bytes())
        for name in names
        if not {".snakemake", ".occamflow"} & set(name.parts)
    }


def contents(folder):
    """The bytes of each result, by name."""
    return {name: own for name, (_, own) in snapshot(folder).items() if "logs/" not in name}


def redone(before, folder):
    """The jobs that have run since that snapshot, by their logs."""
    logs = {name: own for name, own in snapshot(folder).items() if name.startswith("logs/")}
    return {name[5:-4] for name, own in logs.items() if own != before.get(name)}


def assert_refused(result, *words):
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 1
    assert all(word in result.stderr for word in words)
