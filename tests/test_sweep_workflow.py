"""Sweeps as jobs: what is kept when one is killed, widened or narrowed."""

import filecmp
import json
import os
import signal
import subprocess
import time

import pytest
import xarray as xr

import occamflow
from occamflow.pipeline.plan import plan_workflow
from occamflow.report.sweeps import sections
from occamflow.store.batches import read_arrays
from occamflow.store.layout import Results
from occamflow.study.yaml_file import read_yaml
from occamflow.sweeps import experiment
from tests.helpers import BIN, ROOT
from tests.workflows import assert_refused, make_study, run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STUDY = {
    "constants": {"noise": 0.2, "slope": 1},
    "data": {"simulate": {"rows": 20, "x": "linspace(0, 1)", "y": "normal(slope * x, noise)"}},
    "models": {"p": {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": "1..3"}}},
}


def write_study(folder, **keys):
    (folder / "study.yaml").write_text(json.dumps(STUDY | keys))
    return folder / "study.yaml"


def planned(folder, **keys):
    """The jobs of the batches, as when a run starts."""
    config = {"occamflow_study": str(write_study(folder, **keys)), "occamflow_directory": ".."}
    return [job for job in plan_workflow(config, folder / "out").jobs if job.rule == "batch"]


def finish(folder, *arguments, **keys):
    """Make sweep.nc. Gives the number of points computed."""

    def batches():
        return {(path, path.stat().st_mtime_ns) for path in folder.glob("out/.occamflow/*/*.npz")}

    before = batches()
    make_study(write_study(folder, **keys), folder / "out", "sweep.nc", *arguments)
    stored = xr.load_dataset(folder / "out" / "sweep.nc")
    xr.testing.assert_identical(stored, occamflow.sweep(folder / "study.yaml"))
    return sum(len(read_arrays(path)["failure"]) for path, _ in batches() - before)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(experiment, "_BATCH_BYTES", 2000)


@pytest.mark.usefixtures("small_batches")
def test_only_new_points_are_computed(tmp_path):
    assert finish(tmp_path, sweep={"seed": "5..14", "noise": [1, 3]}) == 20
    assert finish(tmp_path, sweep={"noise": [3, 2.5, -1, 1], "seed": "1..15"}) == 60 - 20
    narrow = {"noise": [2.5, 1], "seed": [9, 2]}
    assert finish(tmp_path, sweep=narrow, title="Other", constants={"noise": 7, "slope": 1}) == 0
    assert finish(tmp_path, sweep=narrow, constants={"noise": 7, "slope": 2}) == 4
    assert len(list((tmp_path / "out" / ".occamflow" / "sweep").iterdir())) == 2


@pytest.mark.usefixtures("small_batches")
def test_the_plan_stays_the_same_while_it_is_carried_out(tmp_path):
    """Each job on a cluster plans again, and has to find itself."""
    finish(tmp_path, sweep={"seed": "4..16"})
    wider = {"seed": "8..40"}
    names = [job.name for job in planned(tmp_path, sweep=wider)]
    assert len(names) > 4
    finish(tmp_path, sweep=wider)
    for job in planned(tmp_path, sweep=wider):
        job.outputs[0].unlink()  # as Snakemake does before a forced job
        assert [batch.name for batch in planned(tmp_path, sweep=wider)] == names


@pytest.mark.usefixtures("small_batches")
@pytest.mark.slow
def test_a_run_without_the_sweep_keeps_its_batches(tmp_path):
    sweep = {"seed": "1..12"}
    assert finish(tmp_path, sweep=sweep) == 12
    make_study(write_study(tmp_path), tmp_path / "out")
    assert not (tmp_path / "out" / "sweep.nc").exists()
    assert "Sweep" not in (tmp_path / "out" / "summary.md").read_text()
    assert finish(tmp_path, sweep={"seed": [3]}) == 0
    assert finish(tmp_path, sweep=sweep) == 0


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("suffix", [".npz", ".points"])
def test_a_damaged_batch_is_made_again(tmp_path, suffix):
    finish(tmp_path, sweep={"seed": "1..30"})
    min(tmp_path.glob(f"out/.occamflow/sweep/*{suffix}")).write_text("damaged")
    (tmp_path / "out" / "sweep.nc").unlink()
    assert finish(tmp_path, sweep={"seed": "1..30"}) < 30


def test_jobs_grow_with_the_work_and_declare_it(tmp_path):
    few = planned(tmp_path, sweep={"seed": "1..100"})
    many = planned(tmp_path, sweep={"seed": "1..1000000"})
    assert len(few) == 1
    assert 8 < len(many) < 100
    tall = {"simulate": STUDY["data"]["simulate"] | {"rows": "100 * slope"}}
    uneven = planned(tmp_path, data=tall, sweep={"slope": [1, 50_000], "seed": "1..100"})
    assert len(uneven) > 8
    assert uneven[-1].memory_mb > 3 * few[0].memory_mb


def test_the_command_stores_draws_and_reports_a_sweep_and_a_recovery(tmp_path):
    keys = {"sweep": {"noise": [-1, 0.1, 1], "seed": "1..4"}, "true_model": "p[M=2]", "recovery": 3}
    study = write_study(tmp_path, **keys)
    result, out = run(tmp_path, "study.yaml", "--cores", "2"), tmp_path / "results" / "study"
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("4 of 12 points failed") == 1
    assert "At noise = -1.0, seed = 1 and 3 more: data.simulate.y" in result.stdout
    assert "nothing of whether the probabilities are calibrated" in result.stdout
    xr.testing.assert_identical(xr.load_dataset(out / "sweep.nc"), occamflow.sweep(study))
    xr.testing.assert_identical(xr.load_dataset(out / "recovery.nc"), occamflow.recover(study))
    names = [name for section in sections(Results(out)) for name in section.figures]
    assert names == ["sweep_noise", "sweep_seed", "true_model", "recovery"]
    assert all((out / "figures" / f"{name}.png").exists() for name in names)


def test_a_sweep_past_the_limit_is_refused_before_anything_is_written(tmp_path):
    write_study(tmp_path, sweep={"seed": "1..100000", "slope": "1..100000"})
    assert_refused(run(tmp_path, "study.yaml"), "10,000,000,000 points", "limit is 10,000,000")
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_a_killed_sweep_keeps_its_batches_and_ends_as_any_other(tmp_path):
    write_study(tmp_path, sweep={"seed": "1..100000"})
    folder = tmp_path / "killed" / ".occamflow"
    command = [BIN / "occamflow", "run", "study.yaml", "--out", "killed", "--cores", "2"]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
        while len(records := list(folder.glob("records/batch_*.json"))) < 5:
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    assert not (tmp_path / "killed" / "sweep.nc").exists()
    # Snakemake may not yet have noted the end of the last two, one on each core.
    records = sorted(records, key=lambda path: path.stat().st_mtime_ns)[:-2]
    finished = [folder / "sweep" / f"{path.stem.rpartition('_')[2]}.npz" for path in records]
    times = [path.stat().st_mtime_ns for path in finished]

    for out, cores in (("killed", "2"), ("whole", "1")):
        assert run(tmp_path, "study.yaml", "--out", out, "--cores", cores).returncode == 0
    assert filecmp.cmp(tmp_path / "killed/sweep.nc", tmp_path / "whole/sweep.nc", shallow=False)
    kept = [path.stat().st_mtime_ns == when for path, when in zip(finished, times, strict=True)]
    assert all(kept)


def test_the_slurm_profile_keeps_the_settings_of_the_default():
    default, slurm = (
        read_yaml(ROOT / "profiles" / name / "config.yaml") for name in ("default", "slurm")
    )
    for key in ("force-use-threads", "max-jobs-per-timespan", "scheduler-subsample"):
        del default[key]  # it is about local jobs
    assert slurm.items() >= default.items()
