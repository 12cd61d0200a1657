"""What a `functions` file imports and opens is found, tracked and archived."""

import json
import shutil
import sys
from importlib import metadata

import h5py
import numpy as np
import openpyxl
import pytest
from scipy import stats

import occamflow
from occamflow import solve
from occamflow.store.files import read_result
from tests.archives import command, read_zip
from tests.workflows import make_study, redone, snapshot, write_study

MODELS = {
    "own": {"likelihood": "y ~ normal(slope() * x, 0.2)"},
    "level": {"likelihood": "y ~ normal(a, 1)"},
}
HERE = "from pathlib import Path\nHERE = Path(__file__).parent\n"
SLOPE = "\ndef slope(): return SLOPE\n"
# The functions file, the file that holds the slope, and how that holds it.
WAYS = {
    "import": ("from calib import SLOPE" + SLOPE, "calib.py", "SLOPE = {}"),
    "package": ("from lib.outer import SLOPE" + SLOPE, "lib/inner.py", "SLOPE = {}"),
    "import when called": ("def slope():\n import calib\n return calib.S", "calib.py", "S = {}"),
    "sys.path": (
        HERE + "import sys; sys.path.insert(0, str(HERE.parent)); from calib import SLOPE" + SLOPE,
        "../calib.py",
        "SLOPE = {}",
    ),
    "loadtxt": (
        HERE + "import numpy; SLOPE = numpy.loadtxt(HERE / 's.txt')" + SLOPE,
        "s.txt",
        "{}",
    ),
    "open when called": (HERE + "def slope(): return float((HERE / 's').read_text())", "s", "{}"),
    "above": (HERE + "SLOPE = float((HERE / '../in/s').read_text())" + SLOPE, "../in/s", "{}"),
    "working folder": ("SLOPE = float(open('s.txt').read())" + SLOPE, "../s.txt", "{}"),
    "hdf5": (HERE + "import h5py; SLOPE = h5py.File(HERE / 's.h5')['s'][()]" + SLOPE, "s.h5", None),
}


def project(folder, way, slope):
    code, name, form = WAYS[way]
    files = {"physics.py": code, "lib/outer.py": "from .inner import SLOPE", name: form or ""}
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text.replace("{}", str(slope)))
    if form is None:
        with h5py.File(folder / name, "w") as file:
            file["s"] = slope
    return write_study(folder / "s.yaml", functions="physics.py", models=MODELS)


def evidence(slope):
    return stats.norm.logpdf([0.1, 1.2, 1.9, 3.1], slope * np.arange(4), 0.2).sum()


@pytest.mark.parametrize("way", WAYS)
def test_each_is_found_and_a_change_to_it_counts(tmp_path, monkeypatch, way):
    monkeypatch.chdir(tmp_path)
    path, digests = list(sys.path), []
    for slope in (1.0, 2.0):
        table = occamflow.compare(project(tmp_path / "study", way, slope))
        assert table.log_evidence.sel(model="own") == pytest.approx(evidence(slope), abs=1e-9)
        digests.append(json.loads(table.attrs["files_sha256"]))
    changed = [name for name in digests[0] if digests[0][name] != digests[1][name]]
    assert [name.rpartition("/")[2] for name in changed] == [WAYS[way][1].rpartition("/")[2]]
    assert len(digests[0]) == 2 + (way == "package")
    assert sys.path == path
    assert not {"calib", "lib"} & sys.modules.keys()
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_change_reruns_what_calls_it_and_the_archive_verifies(tmp_path, monkeypatch, way):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    project(tmp_path / "work/study", way, 5.0)
    assert "favour level" in command("run", "study/s.yaml", "--out", "out")[1]
    before = snapshot(tmp_path / "work/out")
    project(tmp_path / "work/study", way, 1.0)
    assert "has changed since the run" in command("archive", "out")[1]
    assert "favour own" in command("run", "study/s.yaml", "--out", "out")[1]
    assert "fit_level" not in redone(before, tmp_path / "work/out")

    assert command("archive", "out", "--out", tmp_path / "a.zip")[0] == 0
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(tmp_path / "work")
    status, printed = command("verify", "a.zip", "--trust")
    assert status == 0, printed


def test_a_file_that_only_a_job_opens(tmp_path):
    (tmp_path / "physics.py").write_text(
        HERE + "import multiprocessing\n"
        "def slope():\n"
        "    return float((HERE / 's').read_text()) if multiprocessing.parent_process() else 0.0"
    )
    study = write_study(tmp_path / "s.yaml", functions="physics.py", models=MODELS)
    for slope in (2.0, 1.0):
        (tmp_path / "s").write_text(str(slope))
        make_study(study, tmp_path / "out")
        table = read_result(tmp_path / "out/evidence.nc")
        assert table.log_evidence.sel(model="own") == pytest.approx(evidence(slope), abs=1e-9)
    assert command("archive", tmp_path / "out", "--out", tmp_path / "a.zip")[0] == 0
    assert read_zip(tmp_path / "a.zip")["study/s"] == b"1.0"


def test_what_it_writes_and_hidden_files_elsewhere_are_no_inputs(tmp_path):
    (tmp_path / ".key").write_text("secret")
    study = write_study(tmp_path / "study/s.yaml", functions="physics.py", models=MODELS)
    study.with_name("physics.py").write_text(
        HERE + "(HERE.parent / '.key').read_text()\n"
        "with open(HERE / 'log', 'a') as log: log.write('loaded')\n"
        "SLOPE = len((HERE / 'log').read_text())" + SLOPE
    )
    assert list(json.loads(occamflow.compare(study).attrs["files_sha256"])) == ["physics.py"]


def test_two_studies_each_have_their_own_neighbour(tmp_path):
    way = "import when called"
    studies = {own: occamflow.load(project(tmp_path / str(own), way, own)) for own in (1, 2)}
    for slope, study in studies.items():
        assert occamflow.fit(study, "own")["log_evidence"] == pytest.approx(evidence(slope))


def test_the_versions_of_readers_samplers_and_imports_are_recorded(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [0, 0.1], [1, 1.2]):
        book.active.append(row)
    book.save(tmp_path / "d.xlsx")
    (tmp_path / "physics.py").write_text("import yaml, math\nSLOPE = 1" + SLOPE)
    models = MODELS | {"second": MODELS["level"] | {"method": "dynesty"}}
    study = write_study(tmp_path / "s.yaml", data="d.xlsx", functions="physics.py", models=models)

    def beyond_the_usual(model):
        attributes = solve.attributes(occamflow.load(study), [model])
        versions = json.loads(attributes["versions"])
        return {name.lower(): versions[name] for name in list(versions)[7:]}

    assert beyond_the_usual("level") == {"openpyxl": openpyxl.__version__}
    assert beyond_the_usual("own").keys() == {"openpyxl", "pyyaml"}
    assert beyond_the_usual("second")["dynesty"] == metadata.version("dynesty")
