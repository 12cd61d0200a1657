"""Indexed parameters, `vary`, and the sensitivity of priors that belong together."""

import arviz
import numpy as np
import pytest
from scipy import special, stats

import occamflow
from tests.helpers import ROOT, assert_evidence, log_gaussian, log_mean, midpoints, only, study
from tests.workflows import make_study

DATA = {
    "y": np.array([1.2, 0.7, 2.9, 2.2, -0.4, 0.3, 1.8, 1.1]),
    "subject": [*"AABBCCDD"],
    "site": [*"nnnnssss"],
    "year": [1, 2, 1, 1, 1, 2, 2, 2],
    "weight": [1.0, 1, 3, 3, 0, 0, 2, 2],
    "rival": [*"BCADAEBA"],
}


def same(*columns):
    return np.all([np.equal.outer(DATA[name], DATA[name]) for name in columns], axis=0)


def either(first, second):
    return np.equal.outer(DATA[first], DATA[second]) * 1.0


@pytest.mark.parametrize(
    ("mean", "priors", "centre", "covariance"),
    [
        ("u[subject]", {}, 0, 4 * same("subject")),
        ("u[site, year]", {}, 0, 4 * same("site", "year")),
        ("u[row]", {}, 0, 4 * np.eye(8)),
        ("u[weight > 1.5]", {}, 0, 4 * np.equal.outer(*[np.array(DATA["weight"]) > 1.5] * 2)),
        ("v[subject]", {"v": "normal(u[site], 0.5)"}, 0, 4 * same("site") + same("subject") / 4),
        ("u[subject]", {"u": "normal(weight, 2)"}, np.array(DATA["weight"]), 4 * same("subject")),
        (
            "u[subject] - u[rival]",
            {},
            0,
            4
            * (
                1.0 * same("subject")
                + same("rival")
                - either("subject", "rival")
                - either("rival", "subject")
            ),
        ),
    ],
)
def test_each_kind_of_index(mean, priors, centre, covariance):
    row = only(f"y ~ normal({mean}, 0.6)", DATA, {"u": "normal(0, 2)"} | priors)
    assert_evidence(row, log_gaussian(DATA["y"] - centre, covariance + 0.36 * np.eye(8)))


def test_groups_are_matched_between_tables_by_their_labels():
    settings = {
        "tables": {
            "one": {"values": {"y": [1, 2], "star": ["b", "a"]}},
            "two": {"values": {"y": [3, 4], "star": ["c", "b"]}},
        },
        "priors": {"u": "normal(0, 2)"},
        "models": {
            "m": {"likelihood": ["one.y ~ normal(u[star], 1)", "two.y ~ normal(u[star], 1)"]}
        },
    }
    fit = occamflow.fit(settings, "m")
    covariance = 4 * np.equal.outer([*"bacb"], [*"bacb"]) + np.eye(4)
    assert fit["log_evidence"].item() == pytest.approx(log_gaussian(np.arange(1, 5), covariance))
    means = fit["posterior/u"].mean("draw").isel(chain=0).to_series().to_dict()
    assert means == pytest.approx({"a": 1.6, "b": 20 / 9, "c": 2.4}, abs=0.06)


def test_arviz_reads_the_labels_and_derived_quantities(tmp_path):
    priors = {"u": "normal(0, tau)", "tau": "halfnormal(2)"}
    settings = study(
        "y ~ normal(u[subject], 0.6)", DATA, priors, define={"rate": "exp(u[subject])"}
    )
    occamflow.fit(settings, "m").to_netcdf(tmp_path / "fit.nc")
    posterior = arviz.from_netcdf(tmp_path / "fit.nc").posterior
    assert posterior["u"].dims == ("chain", "draw", "subject")
    assert posterior["subject"].values.tolist() == [*"ABCD"]
    assert posterior["rate"].values == pytest.approx(np.exp(posterior["u"].values))


def test_a_period_that_differs_between_groups_is_found_in_each(random):
    t, periods = np.sort(random.uniform(0, 100, 80)), {"a": 2.3, "b": 7.1}
    group = np.resize([*periods], 80)
    y = np.sin(2 * np.pi * t / [*map(periods.get, group)]) + random.normal(0, 0.4, 80)
    row = only(
        "y ~ normal(sin(2 * pi * t / P[g]), 0.4)",
        {"y": y, "t": t, "g": group},
        {"P": "loguniform(1, 30)"},
    )
    waves = np.sin(2 * np.pi * t / np.exp(midpoints(0, np.log(30), 60_000))[:, None])
    logs = stats.norm.logpdf(y, waves, 0.4)
    assert_evidence(row, sum(log_mean(logs[:, group == own].sum(1)) for own in periods))


def test_long_codes_stay_apart(tmp_path):
    codes = ["4295806720123456789", "4295806720123456790"]
    (tmp_path / "d.csv").write_text(f"star,y\n{codes[0]},1.5\n{codes[1]},2.25\n{codes[0]},0.75\n")
    settings = study("y ~ normal(u[star], 1)", {}, {"u": "normal(0, 2)"}) | {
        "data": tmp_path / "d.csv"
    }
    assert occamflow.fit(settings, "m")["posterior"]["star"].values.tolist() == codes


@pytest.mark.slow
def test_the_summary_gives_the_probability_that_each_parameter_differs(tmp_path):
    make_study(ROOT / "tests" / "language" / "which_differ.yaml", tmp_path)
    logs = np.array([[-110.6603, -105.0962], [-110.8858, -106.239]])  # by half, and by top
    shares = special.softmax(logs)
    table = occamflow.compare(ROOT / "tests" / "language" / "which_differ.yaml")
    assert table.vary_probability.to_series().to_dict() == pytest.approx(
        {"top by state": shares[:, 1].sum(), "half by state": shares[1].sum()}, abs=0.005
    )
    assert "| top by state | 0.99" in (tmp_path / "summary.md").read_text()


def test_vary_combines_with_each_and_with_other_columns():
    settings = study("y ~ normal(a, s)", DATA, {"a": "normal(0, 2)"}, each={"s": [1]})
    settings["models"]["m"]["vary"] = {"site": "a", "year": ["a"]}
    found = occamflow.compare(settings).log_evidence.to_series()
    kinds = {
        "none": 1,
        "a:site": same("site"),
        "a:year": same("year"),
        "a:site+a:year": same("site", "year"),
    }
    assert found.to_dict() == pytest.approx(
        {
            f"m[s=1,vary={name}]": log_gaussian(DATA["y"], 4 * own + np.eye(8))
            for name, own in kinds.items()
        }
    )


@pytest.mark.parametrize("is_indexed", [True, False])
def test_the_priors_of_all_groups_are_narrowed_together(is_indexed, random):
    group = np.arange(44) % 11
    y = random.normal(1.1 * np.sin(3 * group), 1)
    names = [f"a{place}" for place in range(11)]
    mean = "a[g]" if is_indexed else " + ".join(f"{name} * (g == {name[1:]})" for name in names)
    priors = dict.fromkeys(["a"] if is_indexed else names, "normal(0, 6)")
    settings = study(f"y ~ normal({mean}, 1)", {"y": y, "g": group}, priors)
    settings["models"]["none"] = {"likelihood": "y ~ normal(0, 1)"}
    found = occamflow.check(settings)["sensitivity"].to_dataset()
    found = found.sel(prior="a" if is_indexed else "a0, a1, a2, ... together")
    for width in (0.2, 0.5, 2):
        truth = log_gaussian(y, (6 * width) ** 2 * np.equal.outer(group, group) + np.eye(44))
        assert found.log_evidence.sel(model="m", width=width).item() == pytest.approx(
            truth, abs=0.3
        )
    assert found.flip_model.sel(direction="narrower").item() == "m"


@pytest.mark.parametrize(
    ("mean", "priors", "keys", "cause"),
    [
        ("u[subject] + u", {}, {}, "also stands without an index"),
        ("u[subjet]", {}, {}, "Did you mean 'subject'"),
        ("u[1]", {}, {}, "must be a column"),
        ("weight[subject] + u", {}, {}, "only a parameter"),
        ("u[subject] + u[year]", {}, {}, "do not match"),
        (
            "u[subject]",
            {"u": "normal(year, 1)"},
            {},
            "one value for each subject, and has not for 'A'",
        ),
        ("u[subject]", {"u": "normal(y, 1)"}, {}, "cannot use the column 'y'"),
        ("u", {}, {"vary": {"site": ["v"]}}, "'v' is no parameter"),
        ("u", {}, {"vary": {"sight": ["u"]}}, "'sight' is not a column"),
        ("u[subject]", {}, {"vary": {"site": ["u"]}}, "already has an index"),
    ],
)
def test_faulty_groups_are_refused(mean, priors, keys, cause):
    settings = study(f"y ~ normal({mean}, 1)", DATA, {"u": "normal(0, 2)"} | priors)
    settings["models"]["m"] |= keys
    with pytest.raises(occamflow.StudyError, match=cause):
        occamflow.load(settings)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["Treated", "treated"], "one word"), (["1.1", "1.10"], "the same number")],
)
def test_labels_that_may_be_one_are_refused(labels, cause):
    with pytest.raises(occamflow.StudyError, match=cause):
        occamflow.load(
            study("y ~ normal(u[g], 1)", {"y": [1, 2], "g": labels}, {"u": "normal(0, 1)"})
        )


def test_labels_with_numbers_are_in_the_order_of_those_numbers():
    data = {"well": ["S10", "S2", "S1", "S2"], "y": [10, 2, 1, 2]}
    settings = study("y ~ normal(u[well], 0.01)", data, {"u": "normal(0, 10)"})
    effects = occamflow.fit(settings, "m")["posterior"]["u"].mean(["chain", "draw"])
    assert effects["well"].values.tolist() == ["S1", "S2", "S10"]
    assert effects.values == pytest.approx([1, 2, 10], abs=0.01)
