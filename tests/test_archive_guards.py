"""A stranger's archive stays inside its scratch folder and its bounds, and runs no code."""

import json
import stat
import tempfile
import zipfile

import h5py
import pytest
import xarray as xr

from occamflow import StudyError, launch, limits
from occamflow.archive.netcdf import differences
from occamflow.store.files import ENGINE
from tests.archives import command, with_checksums, write_zip

MODELS = {"m": {"likelihood": "y ~ normal(0, 1)"}}
PLAIN = {"data": {"values": {"y": [1, 2]}}, "models": MODELS}


def one_study(study=PLAIN, **more):
    manifest = {"format_version": 1, "study": "study/s.yaml"}
    return {"archive.json": json.dumps(manifest), "study/s.yaml": json.dumps(study), **more}


def workflow(**config):
    whole = {"archive.json": '{"format_version": 1}', "config/config.yaml": json.dumps(config)}
    return one_study() | whole


@pytest.fixture
def verify(tmp_path, monkeypatch):
    """It also checks that nothing is left behind."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def verify(archive):
        if isinstance(archive, dict):
            archive = write_zip(tmp_path / "a.zip", with_checksums(archive))
        before = set(tmp_path.rglob("*"))
        outcome = command("verify", archive, "--cores", 1)
        assert set(tmp_path.rglob("*")) == before
        return outcome

    return verify


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (one_study(**{"../../out.txt": ""}), "not a plain path"),
        (one_study(**{"study\\..\\x": ""}), "not a plain path"),
        (one_study(**{"study/s.yaml/x": ""}), "cannot unpack it"),
        (one_study(PLAIN | {"data": "../../../t.csv"}), "outside its folder"),
        (one_study(PLAIN | {"matrices": {"C": "sub/../../c.csv"}}), "outside its folder"),
        (one_study(PLAIN | {"data": "t.csv"}), "study/t.csv is not in the archive"),
        (one_study(PLAIN | {"\x1b[2J": 1}), " [2J: unknown key"),
        (one_study() | {"archive.json": "format_version: 2"}, "newer occamflow"),
        (one_study() | {"archive.json": "{format_version: 1, study: ../s}"}, "not in the archive"),
        (
            one_study()
            | {"archive.json": "{format_version: 1, study: study/s.yaml, directory: ..}"},
            "not a plain path",
        ),
        (workflow(studies=["../../s.yaml"]), "not in the archive"),
        (workflow(studies=["study/s.yaml"], __use_yte__=True), "unknown key"),
        (
            workflow(
                studies=["study/s.yaml"], figures={"../../../x": {"study": "s", "kind": "fit"}}
            ),
            "../../../x",
        ),
    ],
)
def test_refusals(verify, members, message):
    status, printed = verify(members)
    assert status == 2
    assert message in printed
    assert printed.count("\n") == 1


def test_absolute_paths(verify, tmp_path):
    (tmp_path / "t.csv").write_text("y\n1\n2\n")
    assert "outside its folder" in verify(one_study(PLAIN | {"data": f"{tmp_path}/t.csv"}))[1]
    assert "not a plain path" in verify(one_study(**{f"{tmp_path}/out.txt": ""}))[1]


def test_code_needs_trust(verify, tmp_path):
    code = {"study/f.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}
    status, printed = verify(one_study(PLAIN | {"functions": "f.py"}, **code))
    assert status == 2
    assert "study/f.py" in printed
    assert "--trust" in printed


def test_snakemake_sees_none_of_the_archives_files(verify, tmp_path, monkeypatch):
    seen = []

    def run_quietly(plan, workdir, arguments):
        assert plan.folder == workdir / "results"
        seen.extend([list(workdir.iterdir()), plan.settings.model_fields_set])
        raise StudyError("seen")

    monkeypatch.setattr(launch, "run_quietly", run_quietly)
    ours = {"results": str(tmp_path / "out"), "occamflow_study": "x", "occamflow_directory": "/"}
    members = workflow(studies=["study/s.yaml"], **ours)
    verify(members | {"Snakefile": "", "profiles/default/config.yaml": ""})
    assert seen == [[], {"studies", "occamflow_directory"}]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "settings", "size", "message"),
    [
        ("link", {"external_attr": stat.S_IFLNK << 16}, 1, "is a link"),
        ("study/s.yaml", {}, 1, "in it twice"),
        ("zeros", {"compress_type": zipfile.ZIP_BZIP2}, 1, "another method"),
        ("zeros", {"compress_type": zipfile.ZIP_DEFLATED}, 10**6, "far more than its own size"),
    ],
)
def test_odd_entries(verify, tmp_path, monkeypatch, name, settings, size, message):
    monkeypatch.setattr(limits, "ARCHIVE_FREE_BYTES", 1000)
    path, info = write_zip(tmp_path / "a.zip", with_checksums(one_study())), zipfile.ZipInfo(name)
    for key, value in settings.items():
        setattr(info, key, value)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(info, "0" * size)
    assert message in verify(path)[1]


def test_damage_is_named(verify, tmp_path):
    members = with_checksums({"a": "0123456789", "b": "", "c": ""}) | {"b": "x", "d": ""}
    del members["c"]
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    path.write_bytes(path.read_bytes().replace(b"0123456789", b"0123456780"))
    status, printed = verify(path)
    assert status == 1
    for fault in ("a: does not have", "b: does not have", "c: listed in", "d: not listed"):
        assert f"\n{fault}" in printed
    path.write_bytes(path.read_bytes()[:100])
    assert "not a whole zip" in verify(path)[1]
    assert "No such file" in verify(tmp_path / "absent.zip")[1]


@pytest.mark.parametrize("kind", ["link", "external", "virtual", "huge", "text"])
def test_a_result_cannot_point_outside_itself_or_swell(tmp_path, kind):
    fresh, archived = tmp_path / "fresh.nc", tmp_path / "archived.nc"
    xr.Dataset({"x": ("row", [1.0])}).to_netcdf(fresh, engine=ENGINE)
    with h5py.File(archived, "w") as file:
        if kind == "link":
            file["x"] = h5py.ExternalLink(fresh, "x")
        elif kind == "external":
            file.create_dataset("x", (1,), "f8", external=[(fresh, 0, 8)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout((1,), "f8")
            layout[:] = h5py.VirtualSource(fresh, "x", (1,))
            file.create_virtual_dataset("x", layout)
        else:
            file.create_dataset("x", (10**12,), "f8", chunks=(1000,))
    if kind == "text":
        archived.write_text("no HDF5")
    expected = {"link": "holds links", "huge": "far more", "text": "cannot be read"}
    assert expected.get(kind, "refers to other files") in differences(archived, fresh).faults[0]
