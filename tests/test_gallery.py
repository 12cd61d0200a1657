"""The papers' figures, the config's own, the index and Snakemake's report."""

import itertools
import re
import subprocess
import sys

import numpy as np
import pytest
from bs4 import BeautifulSoup

import occamflow
from occamflow.report import style
from papers import catalogue
from papers.maxent_solutions import solved_distributions
from tests.archives import command
from tests.helpers import ROOT
from tests.papers import CONFIG, make
from tests.workflows import checkout, jobs_of, snakemake

pytestmark = pytest.mark.slow  # the tests draw the papers' figures

OWN_STUDY = """\
title: <b>mine</b>
data: {values: {y: [1, 2]}}
models: {<i>one</i>: {likelihood: 'y ~ normal(0, 1)'}, two: {likelihood: 'y ~ normal(0, 2)'}}
"""


def assert_links_lead_somewhere(index):
    page = BeautifulSoup(index.read_text(), "html.parser")
    for link in (tag.get("href") or tag["src"] for tag in page(["a", "img"])):
        assert page.find(id=link[1:]) if link[0] == "#" else (index.parent / link).is_file(), link
    return page


def test_the_config_plans_every_figure_without_drawing_libraries():
    script = (
        "import sys; sys.path.append('workflow/scripts'); import papers.jobs, papers.steps;"
        "from occamflow.pipeline.plan import plan_workflow;"
        f"plan = plan_workflow({CONFIG!r}).at('results', papers.jobs.jobs);"
        "print(*(f'{job.folder.name}/{job.name}' for job in plan.jobs), *sys.modules)"
    )
    words = set(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).decode().split())
    assert words >= {f"results/paper_figure_{name}" for name in catalogue.FIGURES}
    shipped = (ROOT / "config" / "studies").glob("*.yaml")
    assert words >= {"results/claims", "results/index", *(f"{p.stem}/compare" for p in shipped)}
    assert not words & {"matplotlib", "scipy.stats"}


def test_the_library_does_not_know_the_papers():
    sources = [path.read_text() for path in (ROOT / "src").rglob("*.py")]
    assert not [text for text in sources if "gull_fig" in text or "import papers" in text]


def test_a_figure_needs_only_its_own_study(tmp_path):
    planned = snakemake(checkout(tmp_path), "gull_fig3", "--dry-run").stdout
    assert set(re.findall(r"study=(\w+)", planned)) == {"lighthouse"}
    assert jobs_of(planned).keys() == {
        *("simulate", "fit", "compare", "batch", "gather", "paper_figure", "gull_fig3")
    }


def test_a_users_study_and_figure(tmp_path):
    """The study has the name of one of the papers', and is still the user's."""
    (tmp_path / "gaussian.yaml").write_text(OWN_STUDY)
    figure = {"study": "gaussian", "kind": "misfit", "caption": "<script>x</script>"}
    plan = make(tmp_path, [], studies=["gaussian.yaml"], figures={"mine": figure})
    assert [job.name for job in plan.folders[plan.folder]] == ["figure_mine", "index"]
    page = assert_links_lead_somewhere(plan.folder / "index.html")
    assert not page(["script", "b", "i"])
    assert [link.text for link in page.nav("a")] == ["<b>mine</b>"] * 2
    assert all(text in page.text for text in ("<b>mine</b>", "<i>one</i>", "<script>x</script>"))


def test_the_config_can_replace_a_papers_figure(tmp_path):
    figure = {"study": "blind_test", "kind": "fit", "curves": ["polynomial[M=2]"]}
    plan = make(tmp_path, ["blind_test"], "--dry-run", figures={"gull_fig6": figure})
    names = {job.name for job in plan.jobs}
    assert names >= {"figure_gull_fig6", "paper_figure_gull_fig7"}
    assert "paper_figure_gull_fig6" not in names


def test_a_figure_cannot_leave_its_folder(tmp_path):
    with pytest.raises(occamflow.StudyError, match="plain file name"):
        make(tmp_path, ["blind_test"], figures={"../x": {"study": "blind_test", "kind": "fit"}})


def test_a_shipped_study_that_no_longer_suits_its_figure(tmp_path):
    path = tmp_path / "config" / "studies" / "decay_rate.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(OWN_STUDY)
    with pytest.raises(occamflow.StudyError, match=r"decay_rate.*another file name"):
        make(tmp_path, [], "results/figures/gull_fig1.png", studies=[str(path)])


def test_jaynes_die_is_geometric_with_its_mean():
    die = solved_distributions()["die"].values
    assert die @ np.arange(1, 7) == pytest.approx(4.5)
    assert np.diff(np.log(die), 2) == pytest.approx(0, abs=1e-9)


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
        style, "render", lambda draw, paths: render(lambda: checked(draw, paths), paths)
    )
    gulls = [name for name, entry in catalogue.FIGURES.items() if entry.paper == catalogue.GULL]
    make(tmp_path, None, *(f"results/figures/{name}.png" for name in gulls), seed=7)


def test_one_figure_alone_then_the_rest_and_the_report(tmp_path):
    def run(*arguments):
        studies = "studies=[config/studies/decay_rate.yaml, config/studies/gaussian.yaml]"
        return snakemake(tmp_path, *arguments, "--config", studies).stdout

    checkout(tmp_path)
    with (tmp_path / "config" / "config.yaml").open("a") as config:
        config.write("figures: {mine: {study: gaussian, kind: misfit, caption: '*one* {two}'}}")
    results = tmp_path / "results"
    run("results/figures/gull_fig1.pdf")
    assert {path.stem for path in (results / "figures").iterdir()} == {"gull_fig1"}
    assert not (results / "gaussian" / "evidence.nc").exists()

    assert "Open results/index.html" in run()
    page = assert_links_lead_somewhere(results / "index.html")
    assert (len(page("figure", id=True)), len(page("table"))) == (4, 2)
    run("--report", "report.html")
    report = (tmp_path / "report.html").read_text()
    assert all(text in report for text in ("gull_fig5.png", "Tikochinsky", "*one* {two}"))

    # A change to the papers' code redraws them, and computes nothing else.
    with (tmp_path / "workflow/scripts/papers/gull_fig1.py").open("a") as script:
        script.write("CHANGED = 1\n")
    assert jobs_of(run("--dry-run")).keys() == {
        *("solve_maxent", "paper_figure", "claims", "index", "all")
    }
    assert "out of date" in command("archive", results, "--out", tmp_path / "a.zip")[1]
