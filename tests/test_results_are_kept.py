"""Results are never lost, nor mixed with those of another study or another run."""

import errno
import fcntl
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import psutil
import pytest

from occamflow import StudyError
from occamflow.pipeline import lock, workers
from tests.archives import command
from tests.helpers import BIN, ROOT
from tests.papers import make
from tests.workflows import (
    SMALL_STUDY,
    checkout,
    contents,
    make_study,
    redone,
    snapshot,
    write_study,
)

pytestmark = pytest.mark.slow  # each test disturbs a whole run

# It passes the checks of the study, and then fails or hangs in a job.
LATE = """\
import multiprocessing, pathlib, time
def late(a):
    if multiprocessing.parent_process():
        pathlib.Path(__file__).with_name("busy").touch()
        ACTION
    return a
"""
OTHER_DATA = {"values": {"x": [0, 1, 2, 3], "y": [1.1, 1.2, 0.9, 1.1]}}


def with_late_model(path, action, **keys):
    path.with_name("own.py").write_text(LATE.replace("ACTION", action))
    models = SMALL_STUDY["models"] | {"level": {"likelihood": "y ~ normal(a, 1 + late(a)**2)"}}
    return write_study(path, functions="own.py", models=models, **keys)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    make_study(write_study(folder / "mouse/study.yaml", sweep={"seed": "1..2"}), folder / "out")
    return folder


@pytest.fixture
def out(finished, tmp_path, monkeypatch):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def test_another_studys_results_are_replaced_only_when_asked(out, tmp_path):
    before = snapshot(out)
    write_study(tmp_path / "rat/study.yaml", data=OTHER_DATA)
    status, printed = command("run", "rat/study.yaml", "--out", "out")
    assert status == 2
    assert "out holds the results of another study, mouse/study.yaml" in printed
    (tmp_path / "mouse/study.yaml").unlink()  # which leaves its results the only copy
    assert command("run", "rat/study.yaml", "--out", "out")[0] == 2
    assert snapshot(out) == before
    assert "favour level" in command("run", "rat/study.yaml", "--out", "out", "--replace")[1]
    assert not (out / "sweep.nc").exists()


def test_a_study_that_has_moved_is_still_the_same(out, tmp_path):
    before = snapshot(out)
    (tmp_path / "mouse").rename(tmp_path / "elsewhere")
    assert command("run", "elsewhere/study.yaml", "--out", "out")[0] == 0
    assert snapshot(out) == before
    assert command("archive", "out")[0] == 0


def test_a_failure_that_replaced_nothing_leaves_the_results_whole(out, tmp_path):
    before = contents(out)
    study = with_late_model(tmp_path / "mouse/study.yaml", "raise ValueError('off the table')")
    with pytest.raises(StudyError, match="off the table"):
        make_study(study, out)
    after = contents(out)
    assert b"outdated" in after.pop("OUTDATED.md")
    assert after == before
    assert command("archive", out)[0] == 2
    make_study(write_study(study, sweep={"seed": "1..2"}), out)
    assert contents(out) == before


def test_a_failure_leaves_no_old_summary_beside_new_numbers(out, tmp_path):
    before, study = contents(out), tmp_path / "mouse/study.yaml"
    for _ in range(2):
        with pytest.raises(StudyError):
            make_study(with_late_model(study, "1 / 0", data=OTHER_DATA), out, "--keep-going")
        assert contents(out)["fits/line.nc"] != before["fits/line.nc"]
        assert not [*out.glob("summary.*"), *out.glob("evidence.*"), *out.glob("figures/fit.*")]
        kept = contents(out / "outdated-results")
        assert b"outdated" in kept.pop("OUTDATED.md")
        assert kept == before

    make_study(write_study(study, sweep={"seed": "1..2"}), out)
    assert contents(out) == before
    assert not (out / "outdated-results").exists()


def test_the_index_leaves_with_a_summary_and_returns_only_with_it(tmp_path):
    study, settings = write_study(tmp_path / "s.yaml"), {"studies": ["s.yaml"]}
    results = make(tmp_path, [], **settings).folder
    before = contents(results)
    with_late_model(study, "1 / 0")
    with pytest.raises(StudyError):
        make(tmp_path, [], **settings)
    assert contents(results).items() >= before.items()

    write_study(study, data=OTHER_DATA)
    make(tmp_path, [], "results/s/summary.html", **settings)
    assert not (results / "index.html").exists()
    assert contents(results)["outdated-results/index.html"] == before["index.html"]


def test_workers_that_cannot_be_forked_give_the_same_bytes(out, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "sys", SimpleNamespace(platform="darwin"))
    make_study(tmp_path / "mouse/study.yaml", tmp_path / "again")
    assert contents(tmp_path / "again") == contents(out)


def test_a_dry_run_changes_no_result(out, tmp_path):
    before = snapshot(out)
    make_study(write_study(tmp_path / "mouse/study.yaml", data=OTHER_DATA), out, "--dry-run")
    assert snapshot(out) == before


@pytest.mark.parametrize(
    ("name", "job"),
    [
        pytest.param("fits/line.nc", "fit_line", marks=pytest.mark.slow),
        ("evidence.nc", "compare"),
        ("summary.md", "summarise"),
    ],
)
def test_a_damaged_result_is_made_again(out, tmp_path, name, job):
    """Its size and date are as they were."""
    before, results = snapshot(out), contents(out)
    date, whole = before[name]
    (out / name).write_bytes(bytes(8) + whole[8:])
    os.utime(out / name, ns=(date, date))
    assert command("archive", out)[0] == 2
    assert command("run", "mouse/study.yaml", "--out", "out")[0] == 0
    assert contents(out) == results
    assert job in redone(before, out)
    assert "fit_level" not in redone(before, out)


def test_a_folder_that_the_first_release_made_is_taken_over(out):
    """It had stamps for records, other logs, and its batches among its files."""
    before, internal = contents(out), out / ".occamflow"
    shutil.rmtree(internal / "records")
    (internal / "stamps/compare").mkdir(parents=True)
    (out / "logs/plot.log").write_text("drew fit")
    batches = [path.relative_to(out).as_posix() for path in internal.glob("sweep/*.npz")]
    names = [*json.loads((internal / "files.json").read_text()), "logs/plot.log", *batches]
    (internal / "files.json").write_text(json.dumps(names))
    (internal / "source.json").write_text('{"study": "../mouse/study.yaml"}')
    study = out.parent / "mouse/study.yaml"
    make_study(write_study(study, data=OTHER_DATA), out, "evidence.nc")
    assert not (out / "summary.md").exists()
    write_study(study, sweep={"seed": "1..2"})
    assert command("run", "mouse/study.yaml", "--out", "out")[0] == 0
    assert contents(out) == before
    assert not [path for path in (internal / "stamps", out / "logs/plot.log") if path.exists()]


@pytest.mark.parametrize(
    ("words", "status", "send"),
    [
        pytest.param(["occamflow", "run", "s.yaml"], 143, os.kill, marks=pytest.mark.slow),
        (["occamflow", "run", "s.yaml"], 143, os.killpg),  # to the workers too, as Slurm does
        (["snakemake", "--cores=2", "--no-hooks"], 1, os.kill),
        pytest.param(
            ["snakemake", "--cores=2", "--no-hooks"], 1, os.killpg, marks=pytest.mark.slow
        ),
    ],
)
def test_sigterm_stops_a_run_promptly_and_says_so(tmp_path, words, status, send):
    with_late_model(checkout(tmp_path, studies=["s.yaml"]) / "s.yaml", "time.sleep(3600)")
    process = subprocess.Popen(
        [BIN / words[0], *words[1:]],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        while process.poll() is None and not (tmp_path / "busy").exists():
            time.sleep(0.02)
        send(process.pid, signal.SIGTERM)
        errors = process.communicate(timeout=60)[1]  # which a surviving worker would hold open
    finally:
        process.kill()
    assert process.returncode == status
    assert errors.count("occamflow: stopped by SIGTERM") == 1
    assert "a process died" not in errors


def test_stopping_the_workers_spares_other_children():
    bystander = multiprocessing.get_context("fork").Process(target=time.sleep, args=(600,))
    bystander.start()
    try:
        pool = workers.Workers(prepare=list)
        worker = pool.call("job", os.getpid)
        pool.stop()
        assert not psutil.pid_exists(worker)
        assert bystander.is_alive()
    finally:
        bystander.kill()
        bystander.join()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_runs_take_turns_and_a_killed_one_blocks_none(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    script = (
        "import pathlib, sys, time; sys.modules['fcntl'] = None\n"
        "from occamflow.pipeline.lock import locked\n"
        "with locked(pathlib.Path(sys.argv[1]), print): print(flush=True); time.sleep(600)"
    )
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as holder:
        try:
            holder.stdout.readline()
            monkeypatch.setattr(fcntl, "flock", flock)
            with lock.locked(tmp_path, on_wait=holder.kill):
                assert holder.wait(60) == -signal.SIGKILL
        finally:
            holder.kill()
    assert not list(tmp_path.glob(".occamflow/leases/*"))


def test_a_lease_from_another_machine_holds_only_while_it_beats(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    monkeypatch.setattr(lock, "_SECONDS_UNTIL_DEAD", 1)
    lease = tmp_path / ".occamflow/leases/other.json"
    lease.parent.mkdir(parents=True)
    lease.write_text('{"host": "another", "pid": 1, "started": 0}')

    def beat():
        for _ in range(20):
            os.utime(lease)
            time.sleep(0.1)

    beating = threading.Thread(target=beat)
    with lock.locked(tmp_path, on_wait=beating.start):
        assert beating.ident
        assert not beating.is_alive()
        assert not lease.exists()
