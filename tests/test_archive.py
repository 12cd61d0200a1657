"""An archive holds all that made its results, and verifies only if they follow from it."""

import hashlib
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import xarray as xr
from rocrate.rocrate import ROCrate

from occamflow import limits
from occamflow.archive.studies import study_members
from occamflow.store.files import ENGINE
from occamflow.study.question import Question
from tests.archives import command, read_zip, with_checksums, write_zip
from tests.papers import make
from tests.workflows import make_study, write_study

TABLE = "x,y,unused\n0,0.1,7\n1,0.9,7\n2,2.2,7\n3,2.9,7\n4,4.1,7\n"
STUDY = """\
# A comment to keep
data: {data}
models:
  line:
    likelihood: y ~ normal(a * x, 0.2)
    priors:
      a: normal(0, 2)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A finished study, whose data lie outside its folder under an absolute path."""
    folder = tmp_path_factory.mktemp("private")
    (folder / "studies").mkdir()
    (folder / "table.csv").write_text(TABLE)
    (folder / "studies" / "line.yaml").write_text(STUDY.format(data=folder / "table.csv"))
    assert (
        command("run", folder / "studies/line.yaml", "--out", folder / "out", "--cores", 1)[0] == 0
    )
    (folder / "out" / "notes.txt").write_text("not a result")
    assert command("archive", folder / "out", "--out", folder / "line.zip")[0] == 0
    return folder


@pytest.fixture
def members(project):
    return read_zip(project / "line.zip")


@pytest.fixture
def verify(tmp_path):
    def verify(members, *options):
        return command("verify", write_zip(tmp_path / "a.zip", members), "--cores", 1, *options)

    return verify


def test_it_verifies_even_if_zipped_again_in_a_folder(members, verify):
    again = {f"line/{name}": content for name, content in members.items()}
    status, printed = verify({"line/": "", "__MACOSX/._line": "", **again})
    count = sum(name.startswith("results/") for name in members)
    assert status == 0
    assert f"Verified. Of the results, {count} identical." in printed


def test_contents(project, members):
    assert members["study/table.csv"].decode() == TABLE
    assert members["study/line.yaml"].decode() == STUDY.format(data='"table.csv"')
    assert members["results/evidence.nc"] == (project / "out" / "evidence.nc").read_bytes()
    assert f"\nnumpy=={np.__version__}\n" in members["requirements.txt"].decode()
    assert not [name for name in members if re.search(r"notes|logs/|\.occamflow|\.pyc", name)]
    assert not [name for name, content in members.items() if project.name.encode() in content]


def test_the_crate_describes_the_run(project, members):
    crate = ROCrate(project / "line.zip")
    (run,) = crate.root_dataset["mentions"]
    assert run["instrument"] is crate.mainEntity
    assert {file.id for file in run["object"]} == {"study/line.yaml", "study/table.csv"}
    assert len(run["result"]) == sum(name.startswith("results/") for name in members)
    assert "Workflow Run Crate" in [profile["name"] for profile in crate.root_dataset["conformsTo"]]
    for file in run["result"]:
        assert file["sha256"] == hashlib.sha256(members[file["name"]]).hexdigest()


def test_the_same_results_give_the_same_zip_which_replaces_no_other_file(project, tmp_path):
    again = shutil.copy(project / "line.zip", tmp_path / "again.zip")
    assert command("archive", project / "out", "--out", again)[0] == 0
    assert again.read_bytes() == (project / "line.zip").read_bytes()
    other = write_zip(tmp_path / "other.zip", {"thesis.tex": "mine"})
    assert command("archive", project / "out", "--out", other)[0] == 2
    assert read_zip(other) == {"thesis.tex": b"mine"}


def test_results_that_compress_like_a_bomb_are_stored_plain(project, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_FREE_BYTES", 0)
    monkeypatch.setattr(limits, "ARCHIVE_RATIO", 1)
    assert command("archive", project / "out", "--out", tmp_path / "a.zip")[0] == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert {info.compress_type for info in archive.infolist()} == {zipfile.ZIP_STORED}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("table.csv", (b"2.2", b"2.3"), "table.csv has changed since the run"),
        ("studies/line.yaml", (b"0.2", b"0.3"), "unfinished or out of date: .*fit_line"),
        ("studies/line.yaml", None, "If the study has moved"),
        ("out/summary.html", None, "unfinished or out of date"),
        ("out/.occamflow/source.json", None, "no record of a run"),
    ],
)
def test_only_finished_and_current_results_are_archived(project, tmp_path, name, change, message):
    path = project / name
    kept = path.rename(tmp_path / "kept")
    try:
        if change:
            path.write_bytes(kept.read_bytes().replace(*change))
        status, printed = command("archive", project / "out", "--out", tmp_path / "a.zip")
    finally:
        kept.replace(path)
    assert status == 2
    assert re.search(message, printed)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "data: ../a/t.csv\nmatrices:\n  C: '../b/t.csv'\n  D: ./t.csv\nMODELS",
        "---\n{data: ../a/t.csv, matrices: {C: ../b/t.csv, D: t.csv}, MODELS}",
        "  data: >-\n    ../a/t.csv\n  matrices: {C: &c ../b/t.csv, D: t.csv}\n  MODELS",
    ],
)
def test_outside_files_get_distinct_names(tmp_path, text):
    path = tmp_path / "s.yaml"
    path.write_text(text.replace("MODELS", "models: {m: {likelihood: y}}"))
    members = study_members(Question.read(path), "s")
    path.write_bytes(members["s/s.yaml"])
    question = Question.read(path)
    sources = [members[f"s/{name.removeprefix('./')}"] for name in question.file_names]
    assert sources == [tmp_path / name for name in ("../a/t.csv", "../b/t.csv", "t.csv")]


@pytest.mark.slow
@pytest.mark.parametrize("seal", [dict, with_checksums])
def test_one_edited_datum_fails_and_says_where(members, verify, seal):
    status, printed = verify(seal(members | {"study/table.csv": TABLE.replace("2.2", "2.3")}))
    ending = printed.partition("NOT VERIFIED")[2]
    assert status == 1
    assert "y at row 3 is 2.2 in the archive, but 2.3 recomputed" in ending
    assert re.search(r"summary.md +differs \(as the numbers", printed)
    assert ("study/table.csv: does not have its checksum" in ending) == (seal is dict)


@pytest.mark.slow
@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_texts_must_follow_from_the_numbers(project, members, verify, tmp_path, is_elsewhere):
    table = xr.load_dataset(project / "out" / "evidence.nc")
    table["log_evidence"] += 5e-5
    table.to_netcdf(tmp_path / "e.nc", engine=ENGINE)
    members["results/evidence.nc"] = (tmp_path / "e.nc").read_bytes()
    members["results/evidence.csv"] = members["results/evidence.csv"].replace(b"line,", b"line,1")
    members["results/summary.md"] += b"Beyond doubt.\n"
    members["results/figures/fit.png"] += b"\0"
    members["results/extra.txt"] = members.pop("results/prediction.nc")
    if is_elsewhere:
        members["requirements.txt"] += b"scipy==0.1\n"
    status, printed = verify(with_checksums(members))
    verdicts = dict(re.findall(r"(?m)^results/(\S+)  +(.*)", printed))
    assert status == 1
    assert verdicts["data.nc"] == "identical"
    assert verdicts["evidence.nc"] == "equal within the reported error"
    assert verdicts["evidence.csv"].startswith("differs (line 2 ")
    assert re.match(r"differs \(line \d+ ", verdicts["summary.md"])
    assert verdicts["figures/fit.png"].startswith("not compared" if is_elsewhere else "differs")
    assert "missing" in verdicts["prediction.nc"]
    assert "do not make it" in verdicts["extra.txt"]


@pytest.mark.slow
def test_a_checkout_and_one_of_its_studies(tmp_path, verify):
    (tmp_path / "config").mkdir()
    (tmp_path / "table.csv").write_text(TABLE)
    (tmp_path / "config" / "own.py").write_text("def slope(a, x):\n    return a * x\n")
    study = STUDY.format(data="../table.csv").replace("a * x", "slope(a, x)")
    (tmp_path / "config" / "line.yaml").write_text(study + "functions: own.py\nsweep: {seed: 1..2}")
    config = {
        "seed": 3,
        "reference": "normal(2, 5)",
        "studies": ["config/line.yaml"],
        "figures": {"mine": {"study": "line", "kind": "fit"}},
    }
    assert make(tmp_path, [], **config)
    for folder, expected in {"results": "figures/mine.png", "results/line": "sweep.nc"}.items():
        assert command("archive", tmp_path / folder, "--out", tmp_path / "own.zip")[0] == 0
        members = read_zip(tmp_path / "own.zip")
        status, printed = verify(members, "--trust")
        assert status == 0
        assert re.search(rf"results/{expected} +identical", printed)
        assert re.search(r"Of the results, \d+ identical\.", printed)

    # The archive's own software remakes it too, by the command in its README.
    shutil.unpack_archive(tmp_path / "own.zip", tmp_path / "own")
    line = re.search(r"PYTHONPATH=src python (.*)", members["README.md"].decode())[1]
    shell_line = f'PYTHONPATH=src "{sys.executable}" {line}'
    subprocess.run(shell_line, shell=True, cwd=tmp_path / "own", check=True, capture_output=True)
    assert (tmp_path / "own/again/evidence.nc").read_bytes() == members["results/evidence.nc"]


def with_other_source(members):
    return members | {"src/occamflow/arrays.py": members["src/occamflow/arrays.py"] + b"NEW = 1\n"}


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    """The archive of a study whose verdict is for `line`, against `level`."""
    folder = tmp_path_factory.mktemp("contest")
    make_study(write_study(folder / "s.yaml"), folder / "out")
    assert command("archive", folder / "out", "--out", folder / "s.zip")[0] == 0
    return read_zip(folder / "s.zip")


@pytest.mark.parametrize("added", [pytest.param(b"\n", marks=pytest.mark.slow), b"NEW = 1\n"])
def test_a_change_to_its_source_excuses_no_other_winner(contest, verify, added):
    forged = {"src/occamflow/arrays.py": contest["src/occamflow/arrays.py"] + added}
    for name in ("results/summary.md", "results/summary.html"):
        forged[name] = contest[name].replace(b"favour line", b"favour level")
        assert forged[name] != contest[name]
    status, printed = verify(with_checksums(contest | forged))
    assert status == 1
    assert len(re.findall(r"summary.\w+ +differs \(line \d+ ", printed)) == 2


@pytest.mark.slow
def test_what_cannot_be_compared_is_named_with_status_3(contest, verify):
    members = with_other_source(contest)
    members["results/summary.md"] = members["results/summary.md"].replace(b"favour", b"prefer")
    members["results/figures/fit.png"] += b"\0"
    status, printed = verify(with_checksums(members))
    assert status == 3
    assert "Verified" not in printed
    assert printed.endswith("in full:\n  results/figures/fit.png\n  results/summary.md\n")


@pytest.mark.slow
@pytest.mark.parametrize("seal", [dict, with_other_source])
def test_a_nudged_evidence_excuses_no_quantiles(contest, verify, tmp_path, seal):
    (tmp_path / "fit.nc").write_bytes(contest["results/fits/line.nc"])
    fit = xr.load_datatree(tmp_path / "fit.nc")
    fit["log_evidence"].values += 5e-5
    fit["parameters/quantiles"].values *= 100
    fit.to_netcdf(tmp_path / "forged.nc", engine=ENGINE)
    members = contest | {"results/fits/line.nc": (tmp_path / "forged.nc").read_bytes()}
    status, printed = verify(with_checksums(seal(members)))
    assert status == 1
    assert "results/fits/line.nc: parameters/quantiles at level" in printed
