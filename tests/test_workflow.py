"""The command line and the workflow, run as a user runs them."""

import csv
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import occamflow
from occamflow.store.files import keeping_files_open, read_result, scalars_in, write_result
from tests.helpers import ROOT
from tests.workflows import assert_refused, checkout, run, snapshot

STUDY = """\
data: calibration.csv
models:
  poly:
    likelihood: voltage ~ normal(polynomial(temperature, M))
    each: {M: 1..3}
"""


def write_study(folder, study=STUDY, curvature=0.0):
    x = np.linspace(0, 1, 30)
    y = 2 * x + curvature * x**2 + 0.01 * np.random.default_rng(0).standard_normal(30)
    rows = "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True))
    (folder / "calibration.csv").write_text(f"Temperature,Voltage\n{rows}")
    (folder / "line.yaml").write_text(study)


def test_run_then_rerun_then_change(tmp_path):
    folder = tmp_path / "a {braced} folder"
    folder.mkdir()
    write_study(folder)
    first, out = run(folder, "line.yaml"), folder / "results" / "line"
    assert first.returncode == 0, first.stderr
    assert "favour poly[M=2]" in first.stdout
    xr.testing.assert_identical(
        xr.load_dataset(out / "evidence.nc"), occamflow.compare(folder / "line.yaml")
    )
    stored = xr.load_datatree(out / "fits" / "poly_M=2.nc")
    xr.testing.assert_allclose(stored, occamflow.fit(folder / "line.yaml", "poly[M=2]"))
    xr.testing.assert_allclose(
        xr.load_dataset(out / "prediction.nc"), occamflow.predict(folder / "line.yaml")
    )
    assert xr.load_dataset(out / "data.nc")["Voltage"].size == 30
    assert "ln Z" in (out / "logs" / "fit_poly_M=2.log").read_text()
    assert len(list((out / "figures").iterdir())) == 14

    before = snapshot(out)
    assert run(folder, "line.yaml").stdout == first.stdout
    assert snapshot(out) == before

    write_study(folder, STUDY.replace("temperature,", "temprature,"))
    assert_refused(run(folder, "line.yaml"), "line.yaml", "models.poly.likelihood", "'Temperature'")
    assert snapshot(out) == before

    # New data with an older date, one model fewer, and none of Snakemake's records.
    write_study(folder, STUDY.replace("1..3", "2..3"), curvature=1.0)
    for name in ("calibration.csv", "line.yaml"):
        os.utime(folder / name, (0, 0))
    shutil.rmtree(out / ".snakemake")
    assert "favour poly[M=3]" in run(folder, "line.yaml").stdout
    assert sorted(path.name for path in (out / "fits").iterdir()) == ["poly_M=2.nc", "poly_M=3.nc"]


def test_files_that_are_not_ours_are_kept(tmp_path):
    write_study(tmp_path)
    (tmp_path / "summary.md").write_text("my notes")
    assert_refused(run(tmp_path, "line.yaml", "--out", "."), "summary.md", "overwritten")
    assert (tmp_path / "summary.md").read_text() == "my notes"


def test_data_that_no_model_allows(tmp_path):
    write_study(
        tmp_path, "data: calibration.csv\nmodels: {m: {likelihood: 'voltage ~ uniform(8, 9)'}}"
    )
    assert_refused(run(tmp_path, "line.yaml"), "line.yaml", "impossible under every model")
    assert not (tmp_path / "results").exists()


def test_arguments_reach_snakemake(tmp_path):
    write_study(tmp_path)
    result = run(tmp_path, "line.yaml", "--cores", "1", "--", "--dry-run")
    assert result.returncode == 0
    assert "fits/poly_M=2.nc" in result.stdout + result.stderr
    assert not (tmp_path / "results" / "line" / "evidence.nc").exists()


def test_users_text_stays_text(tmp_path):
    names = ["=1+1", "../<b>$\\frac$|{x}", "Flat", "flat"]
    models = "".join(
        f"  '{name}': {{likelihood: 'voltage ~ normal(1, {i + 1})'}}\n"
        for i, name in enumerate(names)
    )
    write_study(tmp_path, f"title: <script>$^$ *x*\ndata: calibration.csv\nmodels:\n{models}")
    result = run(tmp_path, "line.yaml", "--out", "out")
    assert result.returncode == 0, result.stderr
    out = tmp_path / "out"
    assert read_result(out / "evidence.nc").model.values.tolist() == names
    assert len({path.name.lower() for path in (out / "fits").iterdir()}) == 4
    page, markdown = ((out / name).read_text() for name in ("summary.html", "summary.md"))
    assert "<script>" not in page
    assert "<b>" not in page
    assert r"# \<script\>\$^\$ \*x\*" in markdown
    with (out / "evidence.csv").open() as file:
        assert next(csv.DictReader(file))["model"] == "'=1+1"


def test_the_checkouts_workflow_draws_gulls_figures(tmp_path):
    checkout(tmp_path)
    targets = (f"gull_fig{number}" for number in (6, 7, 8))
    result = run(tmp_path, *targets, "--cores", "all", "--config", "seed=5", program=("snakemake",))
    assert result.returncode == 0, result.stderr
    for number in (6, 7, 8):
        assert (tmp_path / f"results/figures/gull_fig{number}.png").read_bytes()[1:4] == b"PNG"
        assert (tmp_path / f"results/figures/gull_fig{number}.pdf").read_bytes()[:4] == b"%PDF"
    table = read_result(tmp_path / "results/blind_test/evidence.nc")
    assert table.attrs["seed"] == 5
    assert table.probability.idxmax() == "polynomial[M=10]"
    y = read_result(tmp_path / "results/blind_test/data.nc")["y"].values
    assert (len(y), y @ y) == (100, pytest.approx(4000, abs=0.1))

    (tmp_path / "config/config.yaml").write_text("sead: 1")
    result = run(tmp_path, "--cores", "1", program=("snakemake",))
    assert result.returncode == 2
    assert "config: sead: unknown key. Did you mean 'seed'?" in result.stderr


def test_files_that_are_kept_open_give_the_same_results_and_are_then_closed(tmp_path):
    paths = [tmp_path / f"{number}.nc" for number in range(12)]  # more than are kept at once
    for number, path in enumerate(paths):
        inner = xr.Dataset({"y": ("row", [number, np.nan]), "is_in": True}, {"row": ["a", "bc"]})
        write_result(xr.DataTree.from_dict({"/": xr.Dataset({"n": number}), "a/b": inner}), path)
    with keeping_files_open():
        for number in (*range(12), 0, 11):
            with read_result(paths[number], "a/b") as group:
                expected = inner.assign(y=("row", [number, np.nan]))
                xr.testing.assert_identical(group, expected)
            assert scalars_in(paths[number]) == {"n": number}
            assert read_result(paths[number])["n"] == number
    for path in paths:
        xr.Dataset().to_netcdf(path)  # HDF5 refuses to overwrite a file that is open


def test_a_newer_format_is_refused(tmp_path):
    write_result(xr.Dataset(attrs={"format_version": 999}), tmp_path / "evidence.nc")
    with pytest.raises(occamflow.StudyError, match="newer occamflow"):
        read_result(tmp_path / "evidence.nc")


@pytest.mark.public_data
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, public_data, source):
    def call(*command):
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True, env=environment
        ).stdout

    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    call(sys.executable, "-m", "venv", "new")
    pip, package = tmp_path / "new/bin/pip", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(pip, "wheel", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    call(pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package)
    shutil.copy(public_data / "nist_linear/Filip.dat", tmp_path)
    (tmp_path / "filip.yaml").write_text(
        "data: {file: Filip.dat, skip_rows: 60, columns: {y: 1, x: 2}}\n"
        "models: {p: {likelihood: 'y ~ normal(polynomial(x, M))', each: {M: 1..16}}}"
    )
    assert "p[M=12] leads" in call(tmp_path / "new/bin/occamflow", "run", "filip.yaml")
    assert (tmp_path / "results/filip/summary.html").exists()
    call(tmp_path / "new/bin/occamflow", "archive", "results/filip")
    assert "Verified" in call(tmp_path / "new/bin/occamflow", "verify", "filip.zip")

    for suffix in ("csv", "yaml"):
        shutil.copy(ROOT / f"tests/language/glmm.{suffix}", tmp_path)
    call(tmp_path / "new/bin/occamflow", "run", "glmm.yaml")
    grouped = xr.load_dataset(tmp_path / "results/glmm/evidence.nc").sel(model="intercepts")
    assert grouped.log_evidence.item() == pytest.approx(-482.3184, abs=0.03)

    (tmp_path / "Snakefile").write_text(
        "import occamflow\n"
        "module occam:\n"
        "    snakefile: str(occamflow.snakefile())\n"
        "    config: {'studies': ['filip.yaml'], 'results': 'again'}\n"
        "use rule * from occam\n"
    )
    call(tmp_path / "new/bin/snakemake", "--cores", "2", "--force-use-threads")
    assert (tmp_path / "again/index.html").exists()


def test_a_worker_that_dies_ends_in_one_message(tmp_path):
    (tmp_path / "own.py").write_text(
        "import multiprocessing, os\n"
        "def level(a):\n    return os._exit(9) if multiprocessing.parent_process() else a\n"
    )
    model = "{likelihood: 'voltage ~ normal(level(a), 1)', priors: {a: 'normal(0, 1)'}}"
    write_study(tmp_path, f"data: calibration.csv\nfunctions: own.py\nmodels: {{m: {model}}}")
    assert_refused(run(tmp_path, "line.yaml"), "a process died", "finished work is kept")


def test_a_worker_that_dies_takes_the_busy_ones_with_it(tmp_path):
    (tmp_path / "own.py").write_text(
        "import multiprocessing, os, pathlib, time\n"
        "BUSY = pathlib.Path(__file__).with_name('busy')\n"
        "def endless(a):\n"
        "    while multiprocessing.parent_process():\n"
        "        BUSY.touch(), time.sleep(1)\n"
        "    return a\n"
        "def fatal(a):\n"
        "    while multiprocessing.parent_process():\n"
        "        os._exit(9) if BUSY.exists() else time.sleep(0.01)\n"
        "    return a\n"
    )
    models = "".join(
        f"  {name}: {{likelihood: 'voltage ~ normal({name}(a), 1)'}}\n"
        for name in ("endless", "fatal")
    )
    head = "data: calibration.csv\nfunctions: own.py\npriors: {a: 'normal(0, 1)'}\nmodels:\n"
    write_study(tmp_path, head + models)
    assert_refused(run(tmp_path, "line.yaml", "--cores", "2"), "a process died")
