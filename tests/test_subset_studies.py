"""Studies with `subsets`, from their tables to their summaries, sweeps and archives."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import occamflow
from occamflow.model.simulation import prior_values, replicates
from occamflow.report.substitutes import substitutes
from tests.archives import command
from tests.helpers import ROOT, study
from tests.test_project import blocks
from tests.test_subsets import DATA, ERROR, NOISE, REGRESSION, X, fitted
from tests.workflows import make_study

TABLE = pd.DataFrame(DATA)[["x1", "site", "x2", "z", "y"]]
WITH_PRIOR = "y ~ normal(2 + subsets(x1, x2, prior=normal(0, 1), inclusion=beta(1, 2)), error)"


def of_table(table, likelihood, path=None):
    settings = {"models": {"m": {"likelihood": likelihood}}}
    if path is None:
        return occamflow.fit(settings, "m", data=table)
    table.to_excel(path, index=False) if path.suffix == ".xlsx" else table.to_csv(path, index=False)
    return occamflow.fit(settings | {"data": str(path)}, "m")


@pytest.mark.parametrize("form", ["table.csv", "table.xlsx", "frame", "dataset"])
def test_a_run_of_columns_is_those_columns(form, tmp_path):
    table = TABLE.assign(note="not used").rename(columns={"x2": "x2 (mm)"})
    table = table.to_xarray() if form == "dataset" else table
    path = tmp_path / form if "." in form else None
    fit = of_table(table, "y ~ normal(subsets(columns(x1, z)))", path)
    assert fit["subsets/term"].values.tolist() == ["x1", "site", "x2_mm", "z"]
    written = fitted("y ~ normal(subsets(x1, site, x2, z))")
    assert fit["log_evidence"].item() == pytest.approx(written["log_evidence"].item(), abs=1e-8)


def test_a_renamed_column_keeps_its_place_in_a_run():
    settings = study("y ~ normal(subsets(columns(first, x3)))", DATA)
    settings["data"]["columns"] = {"first": "x1"}
    assert occamflow.fit(settings, "m")["subsets/term"].values.tolist() == ["first", "x2", "x3"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda cells: ["oops", *cells[1:]],
        lambda cells: [f"{cell:.3f} mm" for cell in cells],
        lambda cells: ["<0.5" if cell < 0.5 else "<2" if cell < 2 else "3" for cell in cells],
    ],
)
def test_a_faulty_column_of_numbers_does_not_become_labels(spoil, tmp_path):
    table = TABLE.assign(x2=spoil(TABLE["x2"].tolist()))
    with pytest.raises(occamflow.StudyError, match="not a number"):
        of_table(table, "y ~ normal(subsets(columns(x1, z)))", tmp_path / "table.csv")


def test_dates_stay_numbers_and_a_gap_in_a_label_costs_its_row(tmp_path):
    days = pd.date_range("2020-01-01", periods=5).strftime("%Y-%m-%d").tolist() * 6
    table = TABLE.assign(x2=days, site=["", *TABLE["site"][1:]])
    table.to_csv(tmp_path / "table.csv", index=False)
    settings = study("y ~ normal(basis(1, columns(x1, x2)))", {})
    settings["data"] = {"file": str(tmp_path / "table.csv"), "dates": "days since 2020-01-01"}
    with pytest.warns(occamflow.DataWarning, match="1 with a missing value"):
        fit = occamflow.fit(settings, "m")
    assert fit["coefficients/term"].values.tolist() == [
        "1",
        "x1",
        "site[north]",
        "site[south]",
        "x2",
    ]


def test_simulated_data_follow_the_prior():
    model, random = occamflow.load(study(WITH_PRIOR, DATA)).models["m"], np.random.default_rng(0)
    values = prior_values(model, 40_000, random)
    sizes = np.bincount(model.selection.subsets_in(values).sum(1)) / 40_000
    assert sizes == pytest.approx(stats.betabinom.pmf(range(3), 2, 1, 2), abs=0.01)
    sets = replicates(model, values, 40_000, random).columns["y"]
    assert sets.var(0) == pytest.approx(ERROR**2 + (X[:, :2] ** 2).sum(1) / 3, rel=0.06)


def test_a_sweep_over_the_prior_of_inclusion():
    likelihood = "y ~ normal(subsets(x1, x2, x3, inclusion={}))"
    settings = study(likelihood.format("q"), DATA, constants={"q": 0.5}, sweep={"q": [0.1, 0.6]})
    expected = [fitted(likelihood.format(q))["log_evidence"].item() for q in (0.1, 0.6)]
    assert occamflow.sweep(settings)["log_evidence"].values.ravel() == pytest.approx(expected)


def test_recovery_tells_some_terms_from_none():
    settings = study("y ~ normal(subsets(x1, x2, prior=normal(0, 3), inclusion=0.95), error)", DATA)
    settings["models"]["none"] = {"likelihood": "y ~ normal(0, error)"}
    found = occamflow.recover(settings | {"recovery": 10, "accuracy": 0.1})
    assert found["recognised"].min() >= 0.7


def test_the_entropic_weight_is_that_of_the_mixture_over_subsets():
    """-S is the divergence from the reference of the data's prior predictive distribution."""
    data = {name: own[:4] for name, own in DATA.items()}
    reference = {"distribution": "normal(2, 3)", "level": "model"}
    weight = occamflow.compare(study(WITH_PRIOR, data, reference=reference)).isel(model=0)
    shares = {(0, 0): 1 / 2, (1, 0): 1 / 6, (0, 1): 1 / 6, (1, 1): 1 / 6}
    parts = [
        stats.multivariate_normal(np.full(4, 2), NOISE[:4, :4] + (X[:4, :2] * own) @ X[:4, :2].T)
        for own in shares
    ]
    entropy = 0
    for part, share in zip(parts, shares.values(), strict=True):
        sets = part.rvs(50_000, random_state=0)
        logs = special.logsumexp([own.logpdf(sets) for own in parts], 0, np.c_[[*shares.values()]])
        entropy += share * np.mean(stats.norm.logpdf(sets, 2, 3).sum(1) - logs)
    assert weight["log_entropic_weight"].item() == pytest.approx(entropy, abs=0.15)


def test_the_default_prior_makes_no_prediction_before_the_data():
    settings = study("y ~ normal(subsets(x1, x2), error)", DATA, reference="normal(2, 3)")
    with pytest.raises(occamflow.StudyError, match=r"prior=normal.*subsets"):
        occamflow.compare(settings)


@pytest.mark.slow
def test_a_run_gives_the_summary_and_figures_and_its_archive_verifies(tmp_path):
    shutil.copy(REGRESSION / "predictors.csv", tmp_path)
    models = {
        "any": {"likelihood": "y ~ normal(subsets(columns(x1, x12)))"},
        "stated": {"likelihood": "y ~ normal(4 + subsets(x1, x2 - 10, prior=normal(0, 1)), 2)"},
    }
    (tmp_path / "study.yaml").write_text(json.dumps({"data": "predictors.csv", "models": models}))
    out = tmp_path / "out"
    make_study(tmp_path / "study.yaml", out)
    summary = (out / "summary.md").read_text()
    assert "more probably in than out: x1 (" in summary
    assert "That changes for x3, x10, x6, x7 with" in summary
    assert all((out / "figures" / f"{own}.png").exists() for own in ("inclusion", "subsets"))
    with xr.open_dataset(out / "fits" / "any.nc", group="subsets") as stored:
        assert stored["term"].values[stored["includes"][0]].tolist() == ["x1", "x2", "x3"]
    assert command("archive", out, "--out", tmp_path / "study.zip")[0] == 0
    assert command("verify", tmp_path / "study.zip")[0] == 0


def test_the_example_in_the_docs(tmp_path):
    (tmp_path / "study.yaml").write_text(blocks(ROOT / "docs" / "regression.md", "yaml")[0])
    subsets = occamflow.fit(tmp_path / "study.yaml", "any")["subsets"]
    assert subsets["term"].values[subsets["inclusion_probability"] > 0.5].tolist() == ["x1", "x3"]


def test_recovery_under_the_default_prior_draws_from_the_posterior():
    settings = study("y ~ normal(subsets(x1, x2), error)", DATA, recovery=10)
    settings["models"]["constant"] = {"likelihood": "y ~ normal(basis(1), error)"}
    found = occamflow.recover(settings)
    assert found.attrs["simulated_from"] == "posterior"
    assert found["recognised"].min() >= 0.7


def test_the_verdict_of_a_lone_model_names_its_terms_and_those_that_stand_in_for_each_other():
    water, cement, other, idle, noise = np.random.default_rng(0).normal(size=(5, 60))
    table = {"water": water, "cement": cement, "binder": cement + 0.01 * other, "idle": idle}
    table["y"] = water + cement + 0.5 * noise
    likelihood = "y ~ normal(subsets(water, cement, binder, idle))"
    summary = occamflow.summary({"models": {"m": {"likelihood": likelihood}}}, table)
    assert summary.verdict.startswith("In m, these terms are more probably in than out: water (")
    pair = r"The terms (cement|binder) \(0\.\d+\), (cement|binder) \(0\.\d+\) stand in.*above 0\.99"
    assert re.search(pair, summary.verdict)
    assert str(summary).count("stand in") == 1


def test_unrelated_terms_do_not_stand_in_for_each_other():
    random = np.random.default_rng(0)
    included = random.random((4000, 12)) < np.linspace(0.1, 0.94, 12)
    assert not list(substitutes(included))
    one_of_three = random.choice(4, (4000, 1), p=[0.33, 0.33, 0.32, 0.02]) == np.arange(3)
    ((places, chance),) = substitutes(np.hstack([one_of_three, included]))
    assert sorted(places) == [0, 1, 2]
    assert chance == pytest.approx(0.98, abs=0.01)
