"""`data: plate/*.csv`, which stacks files and adds the column `file`."""

import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from scipy import stats

import occamflow
from occamflow import DataWarning, StudyError
from tests.workflows import make_study, run

FILES = {"a2.csv": "x,y\n0,0.5\n1,1.5\n", "a10.csv": "x,y\n2,2.25\n3,3\n"}


def study(folder, files, likelihood="y ~ normal(x, 1)", pattern="plate/*.csv", **keys):
    for name, text in files.items():
        (path := folder / "plate" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    data = {"file": pattern} | keys.pop("data", {})
    settings = {"data": data, "models": {"m": {"likelihood": likelihood}}} | keys
    (path := folder / "study.yaml").write_text(yaml.safe_dump(settings))
    return path


def test_each_file_is_read_in_its_own_layout(tmp_path):
    files = FILES | {
        "b[1].csv": "Plate 7\nnote;Y;X\nok;4,5;4\nok;1.005,5;1005\n",
        "._a2.csv": "\0\0",
        "~$a2.csv": "\0\0",
        "notes.txt": "none",
    }
    loaded = occamflow.load(study(tmp_path, files, 'y ~ normal(x + (file == "a2.csv"), 1)'))
    assert loaded.data.columns["y"].tolist() == [0.5, 1.5, 2.25, 3, 4.5, 1005.5]
    assert loaded.data.columns["x"].tolist() == [0, 1, 2, 3, 4, 1005]
    assert loaded.data.as_written("file")[::2].tolist() == ["a2.csv", "a10.csv", "b[1].csv"]


def test_files_in_folders_and_of_other_formats(tmp_path):
    path = study(tmp_path, {"mon/a.csv": FILES["a2.csv"]}, pattern="plate/**/a.*", by="file")
    (tmp_path / "plate" / "tue").mkdir()
    pd.DataFrame({"y": [2.0], "x": [2.0]}).to_excel(tmp_path / "plate/tue/a.xlsx", index=False)
    table = occamflow.compare(path)
    assert table["file"].values.tolist() == ["mon/a.csv", "tue/a.xlsx"]
    wanted = [2 * stats.norm.logpdf(0.5), stats.norm.logpdf(0)]
    np.testing.assert_allclose(table["log_evidence"][:, 0], wanted)


def test_dates_and_limits_survive_stacking(tmp_path):
    files = {"a.csv": "x;y\n2024-01-02;<0,5\n2024-01-03;1,5\n", "b.csv": "x,y\n2024-01-05,2.5\n"}
    data = {"dates": "days since 2024-01-01"}
    path = study(tmp_path, files, "y ~ censored(normal(x, 1))", data=data)
    truth = stats.norm.logcdf(-0.5) + stats.norm.logpdf([0.5, 1.5]).sum()
    assert occamflow.compare(path)["log_evidence"].item() == pytest.approx(truth)


def test_lost_rows_are_named_by_file_and_line(tmp_path):
    path = study(tmp_path, FILES | {"b.csv": "x,y\n1,1\n2,\n3,\n4,4\n"})
    with pytest.warns(DataWarning, match=r"from plate/\*.csv.*\(lines 3..4 of b.csv\)"):
        occamflow.load(path)


FAULTS = [
    ("x,y\n1,1\n2,lost\n3,3\n", "row 3 of b.csv holds 'lost'"),
    ("x,z\n1,1\n2,2\n", "b.csv has no column 'y', which a2.csv has"),
    ("x (min),y\n1,1\n2,2\n", "b.csv has no column 'x'"),
    ("", "b.csv"),
    ("x,y\n1,\0\1\n", "b.csv"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS)
def test_a_bad_file_is_named_and_under_by_costs_no_other(tmp_path, text, message):
    with pytest.raises(StudyError, match=message):
        occamflow.load(study(tmp_path, FILES | {"b.csv": text}))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        grid = occamflow.sweep(study(tmp_path, {}, by="file"))
    assert grid["failure"].sel(file="b.csv").str.contains(message)
    assert str(tmp_path) not in grid["failure"].sel(file="b.csv").item()
    assert grid["log_evidence"].sel(file="a2.csv") == pytest.approx(2 * stats.norm.logpdf(0.5))


def test_mistakes_are_refused_with_their_cause(tmp_path):
    with pytest.raises(StudyError, match=r"no file matches plate/\*.txt"):
        occamflow.load(study(tmp_path, FILES, pattern="plate/*.txt"))
    with pytest.raises(StudyError, match=r"'y' is 0\.5 in row 2 of a2\.csv"):
        occamflow.load(study(tmp_path, {}, "y ~ poisson(1 + x)"))
    with pytest.raises(StudyError, match="stacking adds one"):
        occamflow.load(study(tmp_path / "own", {"a.csv": "x,y,file\n1,1,q\n"}, by="file"))


def test_a_new_changed_renamed_or_removed_file_changes_the_digest(tmp_path):
    path, plate = study(tmp_path, FILES), tmp_path / "plate"
    digests = set()
    for change in (
        lambda: None,
        lambda: (plate / "b.csv").write_text("x,y\n1,1\n"),
        lambda: (plate / "b.csv").write_text("x,y\n1,2\n"),
        lambda: (plate / "b.csv").rename(plate / "c.csv"),
        lambda: (plate / "a2.csv").unlink(),
    ):
        change()
        digests.add(occamflow.compare(path).attrs["files_sha256"])
    assert len(digests) == 5


@pytest.mark.slow
def test_the_workflow_follows_the_files_and_its_archive_holds_them(tmp_path):
    study(tmp_path, FILES, pattern="../plate/*.csv", by="file")
    (tmp_path / "work").mkdir()
    path, plate = (tmp_path / "study.yaml").rename(tmp_path / "work/study.yaml"), tmp_path / "plate"
    for change, files in (
        (lambda: None, ["a2.csv", "a10.csv"]),
        (lambda: (plate / "b.csv").write_text("x,y\n1,1\n"), ["a2.csv", "a10.csv", "b.csv"]),
        (lambda: (plate / "a2.csv").unlink(), ["a10.csv", "b.csv"]),
        (lambda: (plate / "b.csv").write_text("x,y\n1,3\n"), ["a10.csv", "b.csv"]),
    ):
        change()
        make_study(path, tmp_path / "out")
        assert pd.read_csv(tmp_path / "out" / "winners.csv")["file"].tolist() == files
    with xr.open_dataset(tmp_path / "out" / "sweep.nc") as grid:
        assert grid["log_evidence"].sel(file="b.csv") == pytest.approx(stats.norm.logpdf(2))

    made = run(tmp_path, "out", "--out", "pack.zip", program=("occamflow", "archive"))
    assert made.returncode == 0, made.stderr
    with zipfile.ZipFile(tmp_path / "pack.zip") as pack:
        held = [name.rpartition("plate/")[2] for name in pack.namelist() if "plate/" in name]
    assert sorted(held) == files
    plate.rename(tmp_path / "gone")
    verified = run(tmp_path, "pack.zip", program=("occamflow", "verify"))
    assert verified.returncode == 0, verified.stdout + verified.stderr
