"""The docs' examples run, and the files that state the same facts agree."""

import re
import shutil
import tomllib

import nbformat
import pytest
import yaml
from nbclient import NotebookClient
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import occamflow
from occamflow import limits
from occamflow.cli import main
from occamflow.model.families import FAMILIES
from occamflow.model.vocabulary import FUNCTIONS, SUMMARIES
from occamflow.study.schema import DataSettings, ModelSettings, StudySettings
from tests.helpers import ROOT

DOCS = ROOT / "docs"
EXAMPLE = DOCS / "example"
FORMAT = DOCS / "study-format.md"
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "results" / "README.md", *sorted(DOCS.glob("*.md"))]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def blocks(page, language):
    """Return the contents of the page's code blocks in that language."""
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def prose(page):
    """Return the page without its code blocks."""
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """Return the anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def assert_shows_the_ranking(page, study, table):
    """Check the ranking that the page prints straight after the text of a study."""
    _, is_on_the_page, after = page.read_text().partition(f"```yaml\n{study}```")
    assert is_on_the_page
    rows = re.findall(r"^(\S+) +([\d.e-]+) +[\d./e-]+ +(-?[\d.]+) ", after.split("```")[1], re.M)
    assert rows[0][0] == table.probability.idxmax()
    for name, probability, log_evidence in rows:
        computed = table.sel(model=name)
        # The printed value and this one are two estimates, and the first is rounded.
        tolerance = 0.001 + 5 * 2**0.5 * computed.log_evidence_error.item()
        assert computed.log_evidence == pytest.approx(float(log_evidence), abs=tolerance)
        assert computed.probability == pytest.approx(float(probability), abs=0.01)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    contents = README.read_text().partition("## Manual")[2]
    assert set(re.findall(r"\(docs/(\S+\.md)\)", contents)) == {p.name for p in DOCS.glob("*.md")}


def test_the_readme_shows_the_example_and_its_ranking():
    study = EXAMPLE / "calibration.yaml"
    assert_shows_the_ranking(README, study.read_text(), occamflow.compare(study))


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("study-format", 0),
        ("experiments", 0),
        ("groups", 0),
        ("groups", 2),
        ("regression", 0),
        ("correlated-noise", 0),
        ("differential-equations", 0),
        ("entropic-priors", 0),
    ],
)
def test_a_page_shows_the_ranking_that_its_study_gives(name, index, tmp_path):
    page = DOCS / f"{name}.md"
    study = blocks(page, "yaml")[index]
    (tmp_path / "study.yaml").write_text(study)
    assert_shows_the_ranking(page, study, occamflow.compare(tmp_path / "study.yaml"))


@pytest.mark.parametrize(
    ("name", "index", "best"),
    [
        ("study-format", 1, "peaks[K=2]"),
        ("experiments", 1, "clusters[K=2]"),
        ("presentation", 0, "mm[vary=vmax]"),
        ("groups", 1, "line"),
    ],
)
def test_the_other_studies_find_what_they_simulate(name, index, best, tmp_path):
    (tmp_path / "study.yaml").write_text(blocks(DOCS / f"{name}.md", "yaml")[index])
    assert occamflow.compare(tmp_path / "study.yaml").probability.idxmax() == best


def assert_prints(page, printed):
    """Check that the page's block of output has the printed words, and nearly its numbers."""
    [shown] = blocks(page, "text")
    number = r"(-?\d+\.\d+)"
    expected, actual = (re.split(number, " ".join(text.split())) for text in (shown, printed))
    assert actual[::2] == expected[::2]
    for value, rounded in zip(actual[1::2], expected[1::2], strict=True):
        # Sampling can change the last digit.
        last_digit = 10.0 ** -len(rounded.partition(".")[2])
        assert float(value) == pytest.approx(float(rounded), abs=1.5 * last_digit)


def test_python_in_the_docs(monkeypatch, capsys):
    monkeypatch.chdir(EXAMPLE)
    page, names = DOCS / "python.md", {}
    first, *others = blocks(page, "python")
    exec(first, names)
    assert_prints(page, capsys.readouterr().out)
    for block in others:
        exec(block, names)
    assert 0.2 < names["new"].sd.item() < 0.3


@pytest.mark.parametrize("name", ["entropic-priors", "own-likelihood"])
def test_a_page_shows_what_its_script_prints(name, capsys):
    page = DOCS / f"{name}.md"
    exec(blocks(page, "python")[0], {})
    assert_prints(page, capsys.readouterr().out)


@pytest.mark.slow
def test_the_page_on_results_reads_the_files_of_a_run(tmp_path, monkeypatch, capsys):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert main(["run", "calibration.yaml", "--cores", "1"]) == 0
    capsys.readouterr()
    exec(blocks(DOCS / "results.md", "python")[0], {})
    assert_prints(DOCS / "results.md", capsys.readouterr().out)


@pytest.mark.slow
def test_the_notebook_runs_and_shows_its_figures_and_page():
    notebook = nbformat.read(EXAMPLE / "tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": EXAMPLE}}).execute()
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    shown = [output["data"] for output in outputs if "data" in output]
    assert sum("image/png" in output for output in shown) == 2
    assert "the data favour poly[M=4]" in shown[-1]["text/html"]


def test_the_pages_on_entropic_priors_and_methods_work_through_one_study():
    page = DOCS / "entropic-priors.md"
    row = occamflow.compare(yaml.safe_load(blocks(page, "yaml")[0])).sel(model="shifted")
    assert f"leads instead, with probability {row.entropic_probability:.4f}" in page.read_text()
    terms = (row.max_log_likelihood, row.log_occam_factor, row.log_evidence)
    cells = " | ".join(f"{term:.3f}".replace("-", "\N{MINUS SIGN}") for term in terms)
    assert f"| `shifted` | {cells} |" in (DOCS / "methods.md").read_text()


def test_the_page_on_internals_gives_every_size_limit():
    section = (DOCS / "internals.md").read_text().partition("## Size limits")[2]
    units = {"": 1, " MB": 1e6, " GB": 1e9}
    numbers = re.findall(r"(\d[\d,]*(?:e\d+)?)( MB| GB|)", section)
    stated = {float(digits.replace(",", "")) * units[unit] for digits, unit in numbers}
    assert stated >= {value for name, value in vars(limits).items() if name.isupper()}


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
        wanted = canonicalize_name(requirement.name)
        versions = [version for name, version in pins if canonicalize_name(name) == wanted]
        assert versions, wanted
        assert all(version in requirement.specifier for version in versions)


def test_the_citation_has_the_packages_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == occamflow.__version__
