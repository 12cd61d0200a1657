"""The papers' figures, the config's own, the index and Snakemake's report."""

import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup

import occamflow
from papers import catalogue
from papers.maxent_laws import solved_laws
from occamflow.report import style
from tests.helpers import ROOT
from tests.papers import CONFIG, make, planned

OWN_STUDY = """\
title: <b>mine</b>
data: {values: {y: [1, 2]}}
models: {<i>one</i>: {likelihood: 'y ~ normal(0, 1)'}, two: {likelihood: 'y ~ normal(0, 2)'}}
"""


def needs(job):
    return {job.name}.union(*map(needs, job.after))


def assert_links_lead_somewhere(index):
    page = BeautifulSoup(index.read_text(), "html.parser")
    for link in (tag.get("href") or tag["src"] for tag in page(["a", "img"])):
        assert page.find(id=link[1:]) if link[0] == "#" else (index.parent / link).is_file(), link
    return page


def test_the_config_plans_every_figure_without_drawing_libraries(tmp_path):
    config = CONFIG | {"results": str(tmp_path)}
    script = (
        "import sys; from occamflow.pipeline.plan import plan_workflow;"
        f"print(*plan_workflow({config!r}).jobs, *sys.modules)"
    )
    words = set(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).decode().split())
    assert words >= {*catalogue.FIGURES, "claims", "index"}
    shipped = (ROOT / "config" / "studies").glob("*.yaml")
    assert words >= {f"{path.stem}_compare" for path in shipped}
    assert not words & {"matplotlib", "scipy.stats"}


def test_a_figure_needs_only_its_own_study(tmp_path):
    jobs = planned(tmp_path, ["lighthouse", "gaussian"]).jobs
    assert {name.split("_")[0] for name in needs(jobs["gull_fig3"])} == {"gull", "lighthouse"}
    assert {"lighthouse_checks", "lighthouse_summarise"} <= needs(jobs["index"]) - needs(
        jobs["gull_fig3"]
    )
    assert "gull_fig1" not in jobs


def test_a_users_study_and_figure(tmp_path):
    """The study has the name of one of the papers', and is still the user's."""
    (tmp_path / "gaussian.yaml").write_text(OWN_STUDY)
    figure = {"study": "gaussian", "kind": "misfit", "caption": "<script>x</script>"}
    settings = {"studies": [str(tmp_path / "gaussian.yaml")], "figures": {"mine": figure}}
    jobs = planned(tmp_path / "out", **settings).jobs
    assert [name for name in jobs if not name.startswith("gaussian_")] == ["mine", "index"]
    make(jobs["index"])
    page = assert_links_lead_somewhere(tmp_path / "out" / "index.html")
    assert not page(["script", "b", "i"])
    assert all(text in page.text for text in ("<b>mine</b>", "<i>one</i>", "<script>x</script>"))


def test_the_config_can_replace_a_papers_figure(tmp_path):
    figure = {"study": "blind_test", "kind": "fit", "curves": ["polynomial[M=2]"]}
    jobs = planned(tmp_path, ["blind_test"], figures={"gull_fig6": figure}).jobs
    assert "polynomial[M=2]" in repr(jobs["gull_fig6"].settings)
    assert "gull_fig7" in jobs


def test_a_figure_cannot_leave_its_folder(tmp_path):
    with pytest.raises(occamflow.StudyError, match="plain file name"):
        planned(tmp_path, ["blind_test"], figures={"../x": {"study": "blind_test", "kind": "fit"}})


def test_a_shipped_study_that_no_longer_suits_its_figure(tmp_path):
    path = tmp_path / "config" / "studies" / "decay_rate.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(OWN_STUDY)
    with pytest.raises(occamflow.StudyError, match=r"decay_rate.*another file name"):
        make(planned(tmp_path / "out", studies=[str(path)]).jobs["gull_fig1"])


def test_jaynes_die_is_geometric_with_its_mean():
    die = solved_laws()["die"].values
    assert die @ np.arange(1, 7) == pytest.approx(4.5)
    assert np.diff(np.log(die), 2) == pytest.approx(0, abs=1e-9)


@pytest.mark.slow
def test_figures_keep_their_text_apart_and_on_the_page(tmp_path, monkeypatch):
    def checked(draw, paths):
        figure = draw()
        figure.draw_without_rendering()
        labels = [(axes.xaxis.label, axes.yaxis.label, *axes.texts) for axes in figure.axes]
        assert any(x.get_text() for x, *_ in labels)
        texts = [text for text in itertools.chain(figure.texts, *labels) if text.get_text()]
        boxes = [part.get_window_extent() for part in (*figure.legends, *texts)]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2)), paths
        assert figure.get_tightbbox().width <= figure.get_figwidth(), paths
        return figure

    render = style.render
    monkeypatch.setattr(
        style, "render", lambda draw, paths: render(lambda: checked(draw, paths), paths[:1])
    )
    jobs = planned(tmp_path, seed=7).jobs
    for name, entry in catalogue.FIGURES.items():
        if entry.paper == catalogue.GULL:
            make(jobs[name])


@pytest.mark.slow
def test_one_figure_alone_then_the_rest_and_the_report(tmp_path):
    def snakemake(*arguments):
        studies = "studies=[config/studies/decay_rate.yaml, config/studies/gaussian.yaml]"
        command = [Path(sys.executable).with_name("snakemake"), *arguments, "--config", studies]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr

    for name in ("config", "workflow", "profiles"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "Snakefile", tmp_path)
    with (tmp_path / "config" / "config.yaml").open("a") as config:
        config.write("figures: {mine: {study: gaussian, kind: misfit, caption: '*one* {two}'}}")
    results = tmp_path / "results"
    snakemake("results/figures/gull_fig1.pdf", "--cores", "1")
    assert {path.stem for path in (results / "figures").iterdir()} == {"gull_fig1"}
    assert not (results / "gaussian" / "evidence.nc").exists()

    snakemake("--cores", "2")
    page = assert_links_lead_somewhere(results / "index.html")
    assert (len(page("figure", id=True)), len(page("table"))) == (4, 2)
    snakemake("--report", "report.html")
    report = (tmp_path / "report.html").read_text()
    assert all(text in report for text in ("gull_fig5.png", "Tikochinsky", "*one* {two}"))
