"""What the verdict says where an evidence, or a wider prior's, could not be confirmed."""

import json

import pytest
import xarray as xr

import occamflow
from occamflow.report.latex import evidence_latex
from occamflow.report.ranking import probability_figure
from occamflow.report.terminal import for_terminal
from occamflow.report.verdict import robustness, verdict
from occamflow.store.checks import checks_in
from occamflow.store.layout import Results
from tests.workflows import make_study

STUDY = {
    "data": {"simulate": {"rows": 30, "x": "linspace(0, 1)", "y": "normal(1 + 2 * x, 0.1)"}},
    "priors": {"a": "normal(0, 3)", "b": "normal(0, 3)"},
    "models": {
        "line": {"likelihood": "y ~ normal(a + b * x, 0.1)"},
        "level": {"likelihood": "y ~ normal(a, 0.1)"},
    },
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubts")
    (folder / "study.yaml").write_text(json.dumps(STUDY))
    make_study(folder / "study.yaml", folder / "out", "--omit-from", "plot")
    return folder / "out"


@pytest.fixture
def results(folder):
    return Results(folder)


def doubt(results, model):
    results.table["is_reliable"].loc[model] = False


def test_reliability_is_stored_apart_from_the_error(folder):
    table = xr.load_dataset(folder / "evidence.nc")
    assert table["is_reliable"].dtype == bool
    assert table["is_reliable"].all()
    assert {"effective_sample_size", "pareto_k"} <= set(table)


def test_an_unreliable_rival_leaves_the_verdict_open(results):
    assert "the data favour line" in verdict(results)
    doubt(results, "level")
    assert verdict(results).startswith("Inconclusive: line leads")
    assert "evidence of level is unreliable" in verdict(results)


def test_the_tables_and_the_figure_mark_an_unreliable_evidence(results):
    doubt(results, "level")
    for table in (for_terminal(results).split("\n\n")[1], evidence_latex(results)):
        (marked,) = [row for row in table.splitlines() if "unreliable" in row]
        assert "level" in marked
    ring = probability_figure(results).axes[0].lines[-1]
    assert (ring.get_label(), ring.get_xdata().tolist()) == ("unreliable", [1])


@pytest.mark.parametrize(("probability", "is_open"), [(1.0, False), (0.9, True)])
def test_an_unreliable_leader_matters_if_its_lead_is_narrow(results, probability, is_open):
    results.table["probability"].values[:] = probability, 1 - probability
    doubt(results, "line")
    assert ("evidence of line is unreliable" in verdict(results)) == is_open


@pytest.mark.parametrize("confirmed", [1, 10])
def test_a_lead_is_claimed_only_up_to_the_last_confirmed_width(results, confirmed):
    assert "line stays ahead at every prior width tried" in robustness(results)
    sensitivity = checks_in(results).sensitivity
    sensitivity["is_confirmed"].values[:, 1, sensitivity["width"].values > confirmed] = False
    claim = "width up to ×10. Wider priors could not be" if confirmed > 1 else "is not known"
    assert claim in robustness(results)


def test_a_model_whose_rivals_cannot_be_tested_is_not_favoured():
    orders = {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": "1..3"}}
    data = {"values": {"x": [2] * 6, "y": [1.1, 0.9, 1.3, 0.7, 1.0, 1.2]}}
    text = str(occamflow.summary({"data": data, "models": {"poly": orders}}))
    assert "Inconclusive: only poly[M=1] could be tested" in text
