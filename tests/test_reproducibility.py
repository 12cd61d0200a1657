"""The same bytes again, whatever happened to the run."""

import getpass
import json
import os
import resource
import shutil
import signal
import subprocess
import time
from datetime import date

import pytest
import xarray as xr

from tests.helpers import BIN, ROOT

pytestmark = pytest.mark.slow  # each test makes whole runs

STUDY = """\
data:
  simulate: {rows: 30, x: "linspace(0, 4)", y: "normal(2 * exp(-x), 0.1)"}
models:
  poly: {likelihood: "y ~ normal(polynomial(x, M, range=2), 0.1)", each: {M: 3..4}}
  decay:
    likelihood: y ~ normal(a * exp(-(x / tau)**b), 0.1)
    priors: {a: "uniform(0, 5)", tau: "loguniform(0.1, 10)", b: "uniform(0.5, 2)"}
reference: {distribution: "normal(0, 3)", level: parameter}
"""


def start(folder, *arguments, study=STUDY, name="study.yaml", **options):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(study)
    command = [BIN / "occamflow", "run", name, "--out", "out", *arguments]
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def finish(folder, *arguments, **options):
    process = start(folder, *arguments, **options)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    return results(folder)


def results(folder):
    out = folder / "out"
    files = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return {
        path.as_posix(): (out / path).read_bytes()
        for path in files
        if path.parts[0] not in (".occamflow", ".snakemake")
    }


def differing(first, second):
    return sorted(name for name in first | second if first.get(name) != second.get(name))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    return folder, finish(folder, "--cores", "1", env=os.environ | {"PYTHONHASHSEED": "1"})


def test_a_killed_run_ends_with_the_same_bytes(tmp_path, undisturbed):
    """In another folder and on other cores, and killed anew as each stage appears."""
    for sign in ("data.nc", "fits/*.nc", "evidence.nc", "figures/*.pdf"):
        process = start(tmp_path, "--cores", "2", start_new_session=True)
        while process.poll() is None and not any((tmp_path / "out").glob(sign)):
            time.sleep(0.005)
        # The leader alone, at one stage: its workers must then end by themselves.
        (os.kill if sign == "evidence.nc" else os.killpg)(process.pid, signal.SIGKILL)
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    assert not differing(finish(tmp_path, "--cores", "2"), undisturbed[1])


def test_an_interrupted_run_stops_quietly(tmp_path):
    slow = STUDY.replace("level: parameter", "accuracy: 0.001")
    process = start(
        tmp_path,
        "--cores",
        "1",
        study=slow,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not (tmp_path / "out/logs/entropy_decay.log").exists():
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert "Error" not in errors
    assert "stopped by SIGINT" in errors
    assert process.returncode == 130


def test_results_explain_themselves_and_not_the_machine(undisturbed):
    folder, files = undisturbed
    private = (str(folder), str(ROOT), f"/{getpass.getuser()}/", date.today().isoformat())
    for name, contents in files.items():
        assert not [text for text in private if text.encode() in contents], name
    for name in filter(lambda name: name.endswith(".nc"), files):
        tree = xr.load_datatree(folder / "out" / name)
        assert tree.attrs["format_version"] == 1
        assert json.loads(tree.attrs["study"])["seed"] == tree.attrs["seed"] == 0
        assert len(tree.attrs["data_sha256"]) == len(tree.attrs["code_sha256"]) == 64
        assert json.loads(tree.attrs["versions"]).keys() >= {"occamflow", "numpy", "scipy"}
        for group in tree.subtree:
            assert not [
                key for key, own in group.data_vars.items() if "long_name" not in own.attrs
            ], name


@pytest.mark.parametrize("most_bytes", [40, 3000, 40_000])
def test_a_full_disk(tmp_path, undisturbed, most_bytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    process = start(tmp_path, preexec_fn=limit, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    errors = process.communicate()[1]
    assert process.returncode == 2
    assert errors.startswith("occamflow: cannot write")
    assert not differing(finish(tmp_path), undisturbed[1])


def test_two_runs_on_one_folder_take_turns(tmp_path, undisturbed):
    other = start(tmp_path, study=STUDY.replace("3..4", "2..3"), name="other.yaml")
    while not (tmp_path / "out" / "data.nc").exists():
        time.sleep(0.005)
    assert not differing(finish(tmp_path, "--replace"), undisturbed[1])
    assert "poly[M=2]" in other.communicate()[0]


def test_going_back_to_an_earlier_study(tmp_path, undisturbed):
    """Also when a change is asked for by one file, with none of Snakemake's records left."""
    shutil.copytree(undisturbed[0], tmp_path, dirs_exist_ok=True, copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "out" / ".snakemake")
    changed = finish(tmp_path, "--", "fits/decay.nc", study=STUDY.replace("(0, 5)", "(0, 6)"))
    assert changed["fits/decay.nc"] != undisturbed[1]["fits/decay.nc"]
    assert changed["fits/poly_M=3.nc"] == undisturbed[1]["fits/poly_M=3.nc"]
    assert not {"evidence.nc", "summary.md"} & changed.keys()
    assert changed["outdated-results/summary.md"] == undisturbed[1]["summary.md"]
    assert not differing(finish(tmp_path), undisturbed[1])


def test_a_change_to_the_package_reruns_what_it_affects(tmp_path):
    for name in ("src", "workflow", "profiles"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "Snakefile", tmp_path)

    def rerun(module, line):
        with (tmp_path / "src" / "occamflow" / module).open("a") as file:
            file.write(line)
        before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/logs/*")}
        finish(tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "src")})
        return {
            path.stem
            for path in tmp_path.glob("out/logs/*")
            if path.stat().st_mtime_ns != before.get(path)
        }

    everything = rerun("arrays.py", "")
    assert rerun("arrays.py", "# A comment.\n") == set()
    assert (
        {"summarise"}
        <= rerun("report/style.py", "CHANGED = 1\n")
        <= everything - {"fit_decay", "compare"}
    )
    assert rerun("arrays.py", "CHANGED = 1\n") == everything
    (tmp_path / "src/occamflow/inference").mkdir(exist_ok=True)
    assert rerun("inference/new.py", "CHANGED = 1\n") == everything
