"""The tutorials find what they simulate, and their page shows what they give."""

import pytest
import yaml

import occamflow
from occamflow.study.yaml_file import read_yaml
from tests.helpers import ROOT
from tests.test_project import assert_shows_the_ranking, blocks

FOLDER = ROOT / "docs" / "tutorials"
PAGE = ROOT / "docs" / "tutorials.md"
TRUTH = {
    "calibration": "poly[M=3]",
    "peaks": "peaks[K=2]",
    "decay": "stretched",
    "joint_fit": "one_rate",
    "planets": "active[N=1]",
    "rate_change": "step",
}


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.slow] if path.stem == "planets" else [])
        for path in sorted(FOLDER.glob("*.yaml"))
    ],
)
def test_tutorial(path):
    table = occamflow.compare(path)
    assert table.probability.idxmax() == TRUTH[path.stem]
    assert_shows_the_ranking(PAGE, path.read_text(), table)


@pytest.mark.public_data
def test_the_rate_of_coal_mine_explosions_fell_about_1890(public_data, monkeypatch):
    monkeypatch.chdir(public_data)
    data = yaml.safe_load(blocks(PAGE, "yaml")[-1])
    study = read_yaml(FOLDER / "rate_change.yaml") | data
    assert occamflow.compare(study).probability.sel(model="step") > 0.999
    posterior = occamflow.fit(study, "step").posterior
    assert 1886 < posterior["change"].median() < 1896
    assert posterior["rate"].mean() > 2 * posterior["later_rate"].mean()
