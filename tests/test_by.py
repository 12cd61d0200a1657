"""A study with `by`: the whole comparison for each group apart."""

import csv
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from scipy import stats

import occamflow
from occamflow import DataWarning, StudyError
from occamflow.report.winners import group_section, tally, winners_csv
from occamflow.sweeps.sweep import Sweep
from tests.helpers import ROOT
from tests.test_project import blocks
from tests.workflows import make_study

X = np.linspace(-1, 1, 6)
MODELS = {
    "level": {"likelihood": "y ~ normal(a, 0.2)"},
    "line": {"likelihood": "y ~ normal(a + b * x, 0.2)"},
}
PRIORS = {"a": "normal(0, 2)", "b": "normal(0, 1)"}


def plate(slopes):
    random = np.random.default_rng(0)
    parts = (
        pd.DataFrame({"well": well, "x": X, "y": 1 + slope * X + 0.2 * random.normal(size=6)})
        for well, slope in slopes.items()
    )
    return pd.concat(parts, ignore_index=True).round(4)


PLATE = plate({"B2": 0, "A10": 1.5, "A2": 0, "=C1": -1})


def study(**keys):
    return {"by": "well", "priors": PRIORS, "models": MODELS} | keys


def truths(rows):
    """ln Z of both models."""
    level = 0.04 * np.eye(len(rows)) + 4
    line = level + np.outer(rows["x"], rows["x"])
    return [
        stats.multivariate_normal.logpdf(rows["y"], cov=covariance) for covariance in (level, line)
    ]


def quietly(function, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return function(*arguments)


def test_each_group_has_its_own_evidences_and_estimates():
    shuffled = PLATE.sample(frac=1, random_state=1)
    grid = occamflow.sweep(study(), shuffled)
    assert grid["well"].values.tolist() == shuffled["well"].unique().tolist()
    for well, rows in PLATE.groupby("well"):
        point = grid.sel(well=well)
        np.testing.assert_allclose(point["log_evidence"], truths(rows), atol=1e-8)
        variance = 1 / (1 + X @ X / 0.04)
        mean, sd = variance * (X @ rows["y"]) / 0.04, np.sqrt(variance)
        slope = point.sel(model="line", parameter="b")
        found = [slope[name] for name in ("mean", "sd", "median", "lower_95", "upper_95")]
        wanted = [mean, sd, mean, mean - 1.96 * sd, mean + 1.96 * sd]
        np.testing.assert_allclose(found, wanted, atol=0.15 * sd)
    assert grid["mean"].sel(model="level", parameter="b").isnull().all()
    xr.testing.assert_equal(occamflow.compare(study(), shuffled), grid)


def test_a_group_is_as_a_study_of_its_rows_alone():
    likelihood = "y ~ normal(polynomial(x - mean(x), M, range=2), 0.2)"
    models = {"m": {"likelihood": likelihood, "each": {"M": "1..3"}}}
    settings = {"models": models, "data": {"first": 5}, "reference": "normal(1, 1)"}
    grid = occamflow.sweep(settings | {"by": "well"}, PLATE).sel(well="A2")
    alone = occamflow.compare(settings, PLATE[PLATE["well"] == "A2"])
    for name in ("log_evidence", "entropic_probability"):
        np.testing.assert_allclose(grid[name], alone[name], atol=1e-9)


@pytest.mark.parametrize("where", [None, "y < 50"])
@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["OVRFLW"], "holds 'OVRFLW'"),
        (["inf"], "infinite"),
        (["-999"] * 6, "could be a code for a gap"),
        (["-1e200"], "1e\\+200"),
    ],
)
def test_a_bad_first_group_costs_no_other(tmp_path, cells, reason, where):
    table = PLATE.astype(str)
    table.loc[: len(cells) - 1, "y"] = cells
    table = table.iloc[[*range(1, 6), 0, *range(6, 24)]]
    table.to_csv(tmp_path / "plate.csv", index=False)
    settings = study(data={"file": tmp_path / "plate.csv", "where": where})
    assert occamflow.load(settings).shown == "A10"
    with pytest.warns(UserWarning) as caught:
        grid = occamflow.sweep(settings)
    assert "1 of 4 points failed" in str(caught[0].message)
    assert grid["failure"].sel(well="B2").str.contains(reason)
    found = grid["log_evidence"].sel(well="A10")
    np.testing.assert_allclose(found, truths(PLATE[PLATE["well"] == "A10"]), atol=1e-8)


def test_a_group_that_no_model_allows_is_not_the_one_shown():
    data = {"well": ["a", "a", "b", "b", "c"], "y": [1, 9, 1, 2, np.nan]}
    settings = {"by": "well", "models": {"m": {"likelihood": "y ~ uniform(0, 5)"}}}
    assert quietly(occamflow.load, settings, data).shown == "b"
    grid = quietly(occamflow.sweep, settings, data)
    assert (grid["failure"] != "").values.tolist() == [True, False, True]
    assert grid["log_evidence"].sel(well="b").item() == pytest.approx(-2 * np.log(5))


def test_where_may_remove_whole_groups_and_gaps_cost_only_their_rows():
    table = PLATE.copy()
    table.loc[7, "y"], table.loc[13, "well"] = np.nan, None
    grid = quietly(occamflow.sweep, study(data={"where": 'well != "B2"'}), table)
    assert grid["well"].values.tolist() == ["A10", "A2", "=C1"]
    assert grid["rows_used"].sel(model="line").values.tolist() == [5, 5, 6]


def test_numbers_and_several_columns_label_groups():
    table = PLATE.assign(well=np.repeat([10, 2, 10, 2], 6), day=np.repeat(["mon", "tue"], 12))
    assert occamflow.sweep(study(), table)["well"].values.tolist() == [2, 10]
    grid = occamflow.sweep(study(by=["day", "well"]), table)
    assert grid["day_well"].values.tolist() == ["mon, 10", "mon, 2", "tue, 10", "tue, 2"]
    np.testing.assert_allclose(grid["log_evidence"][3], truths(PLATE[18:]), atol=1e-8)


def test_a_table_without_the_column_goes_with_every_group():
    models = {"m": {"likelihood": ["plate.y ~ normal(a, 0.2)", "blank.z ~ normal(a, 0.2)"]}}
    tables = {"plate": {"values": PLATE.to_dict("list")}, "blank": {"values": {"z": [0.9, 1.2]}}}
    grid = occamflow.sweep(study(models=models, tables=tables, priors={"a": PRIORS["a"]}))
    rows = pd.DataFrame({"x": 0, "y": [*PLATE["y"][:6], 0.9, 1.2]})
    assert grid["log_evidence"].sel(well="B2").item() == pytest.approx(truths(rows)[0], abs=1e-8)


def test_a_matrix_loses_the_rows_of_other_groups(tmp_path):
    covariance = 0.04 * 0.5 ** np.abs(np.subtract.outer(range(24), range(24)))
    np.savetxt(tmp_path / "C.txt", covariance)
    models = {"m": {"likelihood": "y ~ multinormal(1, C)"}}
    settings = {"by": "well", "models": models, "matrices": {"C": tmp_path / "C.txt"}}
    truth = stats.multivariate_normal.logpdf(PLATE["y"][6:12] - 1, cov=covariance[:6, :6])
    found = occamflow.sweep(settings, PLATE)["log_evidence"].sel(well="A10")
    assert found.item() == pytest.approx(truth, abs=1e-8)


def test_events_are_binned_within_each_group():
    data = {"well": ["a"] * 4 + ["b"] * 2, "t": [0.2, 0.4, 0.5, 1.5, 0.5, 1.5]}
    binning = {"bin": {"column": "t", "width": 1, "start": 0, "end": 2}}
    settings = {
        "by": "well",
        "data": binning,
        "models": {"m": {"likelihood": "count ~ poisson(2)"}},
    }
    wanted = stats.poisson.logpmf([[3, 1], [1, 1]], 2).sum(1)
    np.testing.assert_allclose(occamflow.sweep(settings, data)["log_evidence"][:, 0], wanted)


def test_groups_combine_with_swept_keys_and_kept_posteriors():
    settings = study(
        data={"where": "x < edge"},
        constants={"edge": 2},
        sweep={"edge": [2, 0.5]},
        keep_posteriors=True,
    )
    grid = occamflow.sweep(settings, PLATE)
    point = grid.sel(well="A10", edge=0.5)
    np.testing.assert_allclose(point["log_evidence"], truths(PLATE[6:10]), atol=1e-8)
    np.testing.assert_allclose(point["posterior"].mean("draw"), point["mean"])
    lines = list(csv.DictReader(winners_csv(grid).splitlines()))
    assert [(line["edge"], line["well"]) for line in lines[4:6]] == [("0.5", "B2"), ("0.5", "A10")]
    assert "edge" not in occamflow.compare(settings, PLATE).dims


def test_the_study_in_the_docs_finds_which_wells_decay():
    table = occamflow.compare(yaml.safe_load(blocks(ROOT / "docs" / "groups.md", "yaml")[-1]))
    assert table["probability"].idxmax("model").values.tolist() == ["stable"] * 4 + ["decaying"] * 4


def test_a_winner_that_does_not_fit_is_marked():
    table = plate({f"w{number}": number % 2 for number in range(30)})
    table.loc[6 * 28 + 2, "y"] += 10
    grid = occamflow.compare(study(), table)
    assert grid["fits"].count("model").values.tolist() == [1] * 30
    assert grid["well"][(grid["fits"] == 0).any("model")].values.tolist() == ["w28"]
    alone = occamflow.check(study(by={"column": "well", "show": "w3"}), table)["predictive"]
    assert grid["p_value"].sel(well="w3").max() == pytest.approx(alone["p_value"][0].item())

    lines = list(csv.DictReader(winners_csv(grid).splitlines()))
    assert [line["fits"].lower() for line in lines[27:]] == ["true", "false", "true"]
    assert "In 1 group, the winner does not fit the data (well w28)." in tally(grid)
    label, winner, *_ = group_section(grid, [], {}).tables[1].rows[-1]
    assert label == "w28" and winner.endswith("(does not fit)")


def test_showing_another_group_keeps_the_batches():
    loaded = (occamflow.load(study(by={"column": "well", "show": w}), PLATE) for w in ("A2", "B2"))
    first, second = (Sweep(variant).settings for variant in loaded)
    assert first == second != Sweep(occamflow.load(study(by="x"), PLATE)).settings


def test_a_fit_is_of_the_group_that_is_shown():
    with pytest.warns(DataWarning, match="for well B2 alone"):
        occamflow.fit(study(), "line", PLATE)
    fit = occamflow.fit(study(by={"column": "well", "show": "A2"}), "line", PLATE)
    assert fit["log_evidence"].item() == pytest.approx(truths(PLATE[12:18])[1], abs=1e-8)


@pytest.mark.parametrize(
    "labels", [["B2", "A10", "A2", "C1"], [4, 2, 3, 1], ["1", "01", "x", "02"]]
)
def test_each_row_is_predicted_from_its_own_group(labels):
    table = PLATE.assign(well=np.repeat(labels, 6))
    places, x = [3, 1, 3], np.array([1.0, 1.0, -0.5])
    wells = [labels[place] for place in places]
    found = occamflow.predict(study(), {"Well": wells, "x": x}, "line", table)
    y = PLATE["y"].to_numpy().reshape(4, 6)[places]
    wanted = y.sum(1) / (6 + 0.01) + x * (y @ X) / (X @ X + 0.04)
    np.testing.assert_allclose(found["mean"], wanted, atol=0.02)
    assert found["by_group"].values.tolist() == wells
    level = occamflow.predict(study(), {"well": wells}, "level", table)
    np.testing.assert_allclose(level["mean"], y.sum(1) / (6 + 0.01), atol=0.02)


@pytest.mark.parametrize(
    ("by", "at", "message"),
    [
        ("well", {"well": ["A3"]}, "at: no well is 'A3'"),
        ("well", {"well": [None]}, "a value in every row"),
        (["day", "well"], {"well": ["A2"]}, "all of day, well"),
    ],
)
def test_a_prediction_for_no_known_group_is_refused(by, at, message):
    with pytest.raises(StudyError, match=message):
        occamflow.predict(study(by=by), at | {"x": [0]}, data=PLATE.assign(day=1))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"by": "wel"}, "by: 'wel' is not a column of the data. Did you mean 'well'"),
        ({"by": "file"}, "Stack files to get it"),
        ({"by": {"column": "well", "show": "A3"}}, "by.show: no well is 'A3'"),
        ({"by": "model", "data": {"columns": {"model": "well"}}}, "results use the name 'model'"),
        ({"priors": {"a": "normal(0, 2)"}}, "^models.line.likelihood: 'b' is not a column"),
        ({"priors": PRIORS | {"b": "normal(0, -1)"}}, "^priors.b: "),
        ({"models": {"m": {"likelihood": "y ~ poisson(exp(a + b))"}}}, "well B2: .* 3 others"),
    ],
)
def test_mistakes_are_refused_with_their_cause(keys, message):
    with pytest.raises(StudyError, match=message):
        occamflow.load(study(**keys), PLATE)


@pytest.mark.slow
def test_the_workflow_writes_the_winners_the_figure_and_the_summary(tmp_path):
    table = PLATE.astype(str)
    table.loc[2, "y"] = "OVRFLW"
    table.to_csv(tmp_path / "plate.csv", index=False)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study(data="plate.csv")))
    make_study(tmp_path / "study.yaml", tmp_path / "out")

    with xr.open_dataset(tmp_path / "out" / "sweep.nc") as stored:
        xr.testing.assert_allclose(stored, quietly(occamflow.sweep, tmp_path / "study.yaml"))
    winners = pd.read_csv(tmp_path / "out" / "winners.csv", index_col="well")
    assert winners.index.tolist() == ["B2", "A10", "A2", "'=C1"]
    assert winners["winner"].fillna("").tolist() == ["", "line", "level", "line"]
    assert "row 4 holds 'OVRFLW'" in winners["failure"]["B2"]
    assert winners["log_bayes_factor"]["A10"] == pytest.approx(np.ptp(truths(PLATE[6:12])))
    assert abs(winners["b mean"]["A10"] - 1.5) < 3 * winners["b sd"]["A10"]
    assert np.isnan(winners["b mean"]["A2"])
    summary = (tmp_path / "out" / "summary.md").read_text()
    assert "in 4 groups: line wins in 2 groups, level wins in 1 group." in summary
    assert "'failure' in winners.csv" in summary
    assert "For well A10, which is shown in full" in summary
    assert "figures/sweep_well.png" in summary
