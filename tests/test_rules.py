"""The workflow is one that a Snakemake user can read, rerun and extend."""

import os
import re
import shutil
from itertools import pairwise

import pytest
import xarray as xr

from occamflow import StudyError
from occamflow.pipeline.settings import settings_in
from occamflow.store.files import write_result
from tests.helpers import ROOT
from tests.test_project import blocks
from tests.workflows import (
    checkout,
    contents,
    jobs_of,
    make_study,
    redone,
    run,
    snakemake,
    snapshot,
    write_study,
)

PAGE = ROOT / "docs" / "extending.md"
DRAWN = {"simulate": {"rows": 9, "x": "linspace(0, 3)", "y": "normal(x, 0.2)"}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = checkout(tmp_path_factory.mktemp("checkout"), studies=["drawn.yaml", "given.yaml"])
    write_study(folder / "drawn.yaml", data=DRAWN)
    write_study(folder / "given.yaml")
    assert "Open results/index.html" in snakemake(folder).stdout
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def planned(folder, *arguments):
    return jobs_of(snakemake(folder, "--dry-run", *arguments).stdout)


@pytest.mark.slow
def test_the_rules_are_few_and_their_graph_says_what_is_made_from_what(tmp_path):
    listed = snakemake(checkout(tmp_path), "--list-rules").stdout.splitlines()
    assert len(listed) < 20
    graph = snakemake(tmp_path, "--rulegraph").stdout
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}
    chain = ["simulate", "fit", "compare", "check", "plot", "summarise", "index", "all"]
    assert edges >= {
        *pairwise(chain),
        ("read_data", "fit"),
        ("batch", "gather"),
    }


def test_no_profile_turns_a_trigger_off_and_no_rule_reaches_into_snakemake():
    for profile in ROOT.glob("profiles/*/config.yaml"):
        assert not re.search("rerun-triggers|ignore-incomplete", profile.read_text())
    rules = "".join(
        path.read_text() for path in (ROOT / "Snakefile", *ROOT.glob("workflow/**/*.smk"))
    )
    assert set(re.findall(r"\bworkflow\.(\w+)", rules)) == {"current_basedir", "cores"}


def test_forcing_a_rule_reruns_it_and_what_follows_to_the_same_bytes(folder):
    assert planned(folder, "-R", "simulate")["fit"] == 2
    before, results = snapshot(folder / "results/given"), contents(folder / "results")
    snakemake(folder, "-R", "fit", "--no-hooks")
    assert redone(before, folder / "results/given") >= {"fit_line", "fit_level", "summarise"}
    assert "read_data" not in redone(before, folder / "results/given")
    assert contents(folder / "results") == results


def test_until_and_set_resources(folder):
    shutil.rmtree(folder / "results")
    done = snakemake(folder, "--until", "fit", "--set-resources", "fit:mem_mb=4321").stderr
    assert jobs_of(done) == {"simulate": 1, "read_data": 1, "fit": 4}
    assert done.count(" mem_mb=4321") == 4
    assert not list(folder.glob("results/*/evidence.nc"))


@pytest.mark.slow
def test_digests_are_params_that_snakemake_compares(folder):
    """Our own records are made to agree with the change, which leaves only Snakemake's trigger."""
    shutil.move(folder / ".snakemake", folder / "kept")
    write_study(folder / "given.yaml", title="Another")
    snakemake(folder, "--drop-metadata", "--until", "compare")
    shutil.rmtree(folder / ".snakemake")
    shutil.move(folder / "kept", folder / ".snakemake")
    printed = snakemake(folder, "--dry-run", "results/given/evidence.nc").stdout
    assert jobs_of(printed) == {"compare": 1}
    assert "params have changed" in printed.lower()


def test_dates_and_snakemakes_records_play_no_part(folder, random):
    shutil.rmtree(folder / ".snakemake")
    for path in (*folder.glob("*.yaml"), *folder.glob("results/**/*.*")):
        os.utime(path, (random.integers(4 * 10**9),) * 2)  # past and future
    assert planned(folder) == {}
    write_study(folder / "given.yaml", priors={"a": "normal(0, 3)"})
    assert planned(folder, "results/given/evidence.csv") == {"fit": 2, "compare": 1}


def test_a_new_column_refits_no_other_model(tmp_path):
    study, out = write_study(tmp_path / "s.yaml"), tmp_path / "out"
    make_study(study, out, "evidence.nc")
    before = snapshot(out)
    study.write_text(study.read_text().replace("normal(a, 1)", "normal(a, z)"))
    make_study(study, out, "evidence.nc")
    assert redone(before, out) == {"read_data", "fit_level", "compare"}
    before = snapshot(out)
    make_study(study, out, "evidence.nc")
    assert snapshot(out) == before


def test_a_fit_reads_data_nc_and_takes_no_other_rows_for_it(tmp_path):
    study, out = write_study(tmp_path / "s.yaml"), tmp_path / "out"
    make_study(study, out, "data.nc")
    write_result(xr.load_dataset(out / "data.nc") * 2, out / "data.nc")
    with pytest.raises(StudyError, match="the data have changed since"):
        make_study(study, out, "fits/line.nc", "--allowed-rules", "fit")


@pytest.mark.slow
def test_the_rule_on_the_page_runs_and_never_goes_stale(folder):
    with (folder / "Snakefile").open("a") as file:
        file.write("\n\n" + blocks(PAGE, "snakemake")[0])
    script = folder / "workflow/scripts/survivors.py"
    script.write_text(blocks(PAGE, "python")[0])

    def survivors(threshold):
        snakemake(folder, "all_survivors", "--config", f"threshold={threshold}")
        return (folder / "results/given/survivors.txt").read_text().split()

    assert survivors(0.5) == ["line"]
    assert survivors(1e-9) == ["line", "level"]
    script.write_text(script.read_text().replace("{name}", "{name}!"))
    assert survivors(1e-9) == ["line!", "level!"]
    write_study(folder / "given.yaml", models={"other": {"likelihood": "y ~ normal(a, 1)"}})
    assert survivors(1e-9) == ["other!"]


@pytest.mark.slow
def test_as_the_module_on_the_page(tmp_path, finished):
    (tmp_path / "Snakefile").write_text(blocks(PAGE, "snakemake")[1])
    (tmp_path / "studies").mkdir()
    shutil.copy(finished / "given.yaml", tmp_path / "studies/decay.yaml")
    snakemake(tmp_path, "--force-use-threads")
    assert (tmp_path / "results/occamflow/index.html").exists()
    assert planned(tmp_path) == {}
    shutil.rmtree(tmp_path / ".snakemake")
    write_study(tmp_path / "studies/decay.yaml", title="Another")
    assert "occam_compare" in planned(tmp_path)


@pytest.mark.slow
def test_as_a_module_with_a_prefix_and_a_changed_rule_and_no_profile(tmp_path):
    write_study(tmp_path / "s.yaml")
    (tmp_path / "Snakefile").write_text(
        f"module occam:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n"
        "    config: {'studies': ['s.yaml']}\n    prefix: 'inner'\n"
        "use rule * from occam\n"
        "use rule fit from occam with:\n    resources: mem_mb=1234\n"
    )
    assert "mem_mb=1234" in snakemake(tmp_path, "inner/results/s/evidence.csv").stderr
    assert not (tmp_path / "results").exists()
    assert planned(tmp_path, "inner/results/s/evidence.csv") == {}


@pytest.mark.parametrize(
    "key", ["sead", "sede", "Seed", "seeds", "studys", "study", "refrence", "figure", "resluts"]
)
def test_a_misspelling_of_our_keys_is_refused(key):
    with pytest.raises(StudyError, match=f"{key}: unknown key. Did you mean"):
        settings_in({key: 1})


def test_a_users_own_keys_pass():
    keys = "speed feed samples threshold residuals results_dir reference_genome preference stages"
    assert settings_in(dict.fromkeys(keys.split(), 1) | {"seed": 3, 7: 1}).seed == 3


@pytest.mark.slow
def test_the_commands_take_no_profile_but_ours(tmp_path):
    """Each of the others names an executor that does not exist."""
    for name in ("profiles/default", "profiles/slurm", "default", "slurm", "site"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "config.yaml").write_text("executor: none-such")
    write_study(tmp_path / "s.yaml")
    options = {"env": os.environ | {"SNAKEMAKE_PROFILE": str(tmp_path / "site")}}
    for words in (["run", "s.yaml"], ["archive", "results/s"], ["verify", "s.zip"]):
        result = run(tmp_path, *words, program=("occamflow",), **options)
        assert result.returncode == 0, result.stderr
    ours = run(tmp_path, "s.yaml", "--", "--workflow-profile=slurm", "--list-rules", **options)
    assert str(ROOT / "profiles" / "slurm") in ours.stderr
    assert "none-such" in run(tmp_path, "s.yaml", "--", "--profile", "site").stderr
