"""The Python interface leaves the user's process as it found it."""

import subprocess
import sys

import occamflow
from occamflow import progress
from tests.workflows import SMALL_STUDY, write_study

SCRIPT = """
import gc, json, logging, multiprocessing, os, signal, sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np, occamflow

def state():
    return repr([
        sys.path, os.getcwd(), dict(os.environ), gc.get_threshold(), gc.get_freeze_count(),
        warnings.filters, np.geterr(), np.random.get_state()[1].tolist(), threading.active_count(),
        signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), sys.getrecursionlimit(),
        logging.root.handlers, logging.getLogger("occamflow").level,
        multiprocessing.get_start_method(allow_none=True),
    ])

def work(seed):
    study = json.load(open("s.yaml"))
    study["models"]["level"]["likelihood"] = f"y ~ normal(same(a), {1 + seed})"
    occamflow.check(study), occamflow.predict(study), occamflow.sweep(study)

import scipy.optimize, scipy.stats, occamflow.api  # libraries add filters of their own
occamflow.progress._QUIET_SECONDS = 0
before = state()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(8)))
assert state() == before
"""


def test_calls_from_threads_change_nothing_and_write_nothing_to_a_log(tmp_path):
    (tmp_path / "own.py").write_text("import sys\nsys.path.append('lib')\ndef same(a): return a")
    write_study(tmp_path / "s.yaml", functions="own.py", sweep={"seed": "1..2"})
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_the_workflows_log_has_plain_lines_of_progress(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "stream", sys.stderr)
    occamflow.sweep(SMALL_STUDY | {"sweep": {"seed": "1..2"}})
    logged = capsys.readouterr().err
    assert "sweep: 2 points\n" in logged
    assert "\r" not in logged
