"""The docs' examples run, and the files that state the same facts agree."""

import re
import tomllib

import nbformat
import pytest
import yaml
from nbclient import NotebookClient
from packaging.requirements import Requirement

import occamflow
from occamflow.model.families import FAMILIES
from occamflow.model.vocabulary import FUNCTIONS, SUMMARIES
from occamflow.study.schema import DataSettings, ModelSettings, StudySettings
from tests.helpers import ROOT

EXAMPLE = ROOT / "docs" / "example"
FORMAT = ROOT / "docs" / "study-format.md"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_readme_shows_the_example_and_its_ranking():
    readme = ROOT / "README.md"
    assert blocks(readme, "yaml") == [(EXAMPLE / "calibration.yaml").read_text()]
    table = occamflow.compare(EXAMPLE / "calibration.yaml")
    shown = re.findall(r"^(poly\S+) +(\S+) +\S+ +(\S+)", readme.read_text(), re.MULTILINE)
    assert shown[0][0] == table.probability.idxmax()
    for name, _, log_evidence in shown:
        assert table.log_evidence.sel(model=name) == pytest.approx(float(log_evidence), abs=1e-3)


@pytest.mark.parametrize(("index", "best"), [(0, "stretched"), (1, "peaks[K=2]")])
def test_studies_in_the_docs_find_what_they_simulate(index, best, tmp_path):
    (tmp_path / "study.yaml").write_text(blocks(FORMAT, "yaml")[index])
    assert occamflow.compare(tmp_path / "study.yaml").probability.idxmax() == best


def test_python_in_the_docs(monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    names = {}
    for block in blocks(ROOT / "docs" / "python.md", "python"):
        exec(block, names)
    assert names["best"] == "poly[M=4]"
    assert names["band"].sizes["point"] == 2
    assert 0.2 < names["new"].sd.item() < 0.3


@pytest.mark.slow
def test_the_notebook_runs_and_shows_its_figures_and_page():
    notebook = nbformat.read(EXAMPLE / "tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": EXAMPLE}}).execute()
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    shown = [output["data"] for output in outputs if "data" in output]
    assert sum("image/png" in own for own in shown) == 2
    assert "the data favour poly[M=4]" in shown[-1]["text/html"]


def test_the_page_on_entropic_priors(tmp_path):
    page = ROOT / "docs" / "entropic-priors.md"
    (tmp_path / "study.yaml").write_text(blocks(page, "yaml")[0])
    row = occamflow.compare(tmp_path / "study.yaml").sel(model="shifted")
    assert (
        f"{row.probability:.2f}\nwithout it and {row.entropic_probability:.2f} with"
        in page.read_text()
    )
    names = {}
    exec(blocks(page, "python")[0], names)
    assert names["posterior"] == pytest.approx([0.25, 0.75])


def test_the_format_page_names_every_key_and_function():
    words = set(re.findall(r"\w+", FORMAT.read_text()))
    keys = (section.model_fields for section in (StudySettings, DataSettings, ModelSettings))
    assert words >= set().union(*keys, FAMILIES, FUNCTIONS, SUMMARIES)


def test_the_conda_environment_has_the_same_requirements():
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    listed = {entry.replace("matplotlib-base", "matplotlib") for entry in (*conda, *pip["pip"])}
    assert listed - set(PROJECT["dependencies"]) == {"python>=3.11,<3.14", "pip", "--editable ."}
    assert listed >= set(PROJECT["dependencies"])


def test_every_requirement_has_a_pin_that_meets_it():
    pins = re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    extras = (entry for extra in PROJECT["optional-dependencies"].values() for entry in extra)
    for requirement in map(Requirement, (*PROJECT["dependencies"], *extras)):
        versions = [version for name, version in pins if name == requirement.name]
        assert versions
        assert all(version in requirement.specifier for version in versions)


def test_the_citation_has_the_packages_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == occamflow.__version__


@pytest.mark.parametrize(
    ("page", "index", "best"),
    [
        ("experiments", 0, "threshold"),
        ("experiments", 1, "clusters[K=2]"),
        ("presentation", 0, "mm[vary=vmax]"),
        ("groups", 0, "levels"),
        ("groups", 1, "line"),
        ("groups", 2, "mm[vary=top]"),
    ],
)
def test_the_studies_on_the_pages_of_the_wider_language(page, index, best, tmp_path):
    (tmp_path / "study.yaml").write_text(blocks(ROOT / "docs" / f"{page}.md", "yaml")[index])
    assert occamflow.compare(tmp_path / "study.yaml").probability.idxmax() == best
