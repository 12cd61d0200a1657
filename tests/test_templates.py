"""Each template of `occamflow init`, against answers that were found without occamflow."""

import re
import warnings
from itertools import compress, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import occamflow
from occamflow.cli import main
from occamflow.study.starter.catalogue import TEMPLATES
from tests.helpers import ROOT


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """From a file or some columns, and options, to the printed study or the error."""
    monkeypatch.chdir(tmp_path)

    def init(table, *options):
        if isinstance(table, dict):
            pd.DataFrame(table).to_csv(table := "table.csv", index=False)
        status = main(["init", str(table), *" ".join(options[:1]).split(), *options[1:]])
        printed = capsys.readouterr()
        Path("study.yaml").write_text(printed.out, encoding="utf-8")
        return printed.err if status == 2 else printed.out

    return init


def compare():
    with warnings.catch_warnings(action="ignore", category=occamflow.DataWarning):
        return occamflow.compare("study.yaml")


def log_bayes_factor():
    null, other = compare().log_evidence.values
    return other - null


def winner():
    found = compare()
    best = found.isel(model=found.probability.argmax("model"))
    assert best.is_reliable
    return best.model.item()


def assert_finds(model, sds=4, **truth):
    """That this model wins, and that its posterior holds the true values."""
    assert winner() == model
    fit = occamflow.fit("study.yaml", model).parameters
    for name, values in truth.items():
        copies = fit.sel(parameter=[p for p in fit.parameter.values if p.split("[")[0] == name])
        order = np.argsort(copies["mean"].values)
        assert (
            abs(copies["mean"].values[order] - values) < sds * copies["sd"].values[order]
        ).all(), name


def jzs(t, size, freedom):
    """The log Bayes factor of a t statistic: the noncentral t, averaged over a Cauchy effect."""

    def density(effect):
        return stats.nct.pdf(t, freedom, effect * size**0.5) * stats.cauchy.pdf(effect, 0, 0.5**0.5)

    reach = 8 / size**0.5 * (1 + abs(t) / freedom**0.5)
    total = integrate.quad(density, t / size**0.5 - reach, t / size**0.5 + reach)[0]
    return np.log(total / stats.t.pdf(t, freedom))


def jzs_one_sample(values):
    return jzs(stats.ttest_1samp(values, 0).statistic, len(values), len(values) - 1)


def jzs_two_samples(a, b):
    return jzs(stats.ttest_ind(a, b).statistic, 1 / (1 / len(a) + 1 / len(b)), len(a) + len(b) - 2)


def jzs_anova(parts):
    """Rouder and others (2012), with the level, the noise and the offsets integrated by hand."""
    sizes, means = np.array([[len(part), np.mean(part)] for part in parts]).T
    within = sum(np.var(part) * len(part) for part in parts)

    def log_evidence(g):
        weights = sizes / (1 + sizes * g)
        between = weights @ (means - np.average(means, weights=weights)) ** 2
        determinant = np.log1p(sizes * g).sum() + np.log(weights.sum())
        return -determinant / 2 - (sizes.sum() - 1) / 2 * np.log(within + between)

    logs = np.linspace(-12, 25, 1500)
    prior = stats.invgamma.logpdf(np.exp(logs), 0.5, scale=0.125) + logs + np.log(logs[1] - logs[0])
    return special.logsumexp(prior + [log_evidence(g) for g in np.exp(logs)]) - log_evidence(0)


def jeffreys_correlation(x, y):
    """The density of the sample's correlation, averaged over a uniform prior."""
    r, n = np.corrcoef(x, y)[0, 1], len(x)

    def density(rho):
        series = special.hyp2f1(0.5, 0.5, n - 0.5, (1 + r * rho) / 2)
        return (1 - rho**2) ** ((n - 1) / 2) * (1 - r * rho) ** (1.5 - n) * series

    return np.log(integrate.quad(density, -1, 1)[0] / 2 / density(0))


@pytest.mark.parametrize(("size", "unit", "against"), [(12, 1, 0), (4, 1e-9, -3e-9), (80, 50, 1e6)])
def test_one_sample(init, random, size, unit, against):
    values = against + unit * random.normal(0.5, 1, size)
    init({"v": values}, f"--template one-sample --against={against}")
    assert log_bayes_factor() == pytest.approx(jzs_one_sample(values - against), abs=0.001)


@pytest.mark.parametrize("labels", [("control", "treated"), (3, 0.5), ("none", "some")])
def test_two_samples(init, random, labels):
    a, b = random.normal(1e4, 2, 7), random.normal(1e4 + 2, 2, 19)
    init({"arm": np.repeat(labels, [7, 19]), "v": [*a, *b]}, "--by arm")
    assert log_bayes_factor() == pytest.approx(jzs_two_samples(a, b), abs=0.001)


@pytest.mark.parametrize("options", ["--y a b", "--template t-test", "--y a --y 2"])
def test_two_samples_in_columns_of_unequal_length(init, random, options):
    a, b = random.normal(0, 2, 7), random.normal(2, 2, 19)
    init({"a": [*a, *[None] * 12], "b": b}, options)
    assert log_bayes_factor() == pytest.approx(jzs_two_samples(a, b), abs=0.001)


def test_pairs_in_columns_and_in_shuffled_rows(init, random):
    before = random.normal(50, 10, 15)
    after = before + random.normal(0.7, 1, 15)
    truth = pytest.approx(jzs_one_sample((after - before)[1:]), abs=0.001)
    wide = {"before": before, "after": [None, *after[1:]]}
    for options in ("", "--y before after", "--y after --x before"):
        assert "difference: after - before" in init(wide, f"--template paired {options}")
        assert log_bayes_factor() == truth
    who, when = np.tile([f"P{n}" for n in range(15)], 2), np.repeat(["early", "late"], 15)
    order = random.permutation(np.delete(np.arange(30), 15))
    long = {"who": who[order], "when": when[order], "v": np.append(before, after)[order]}
    for options in ("--template paired-t-test", "--y v --by when --id who"):
        init(long, options)
        assert log_bayes_factor() == truth
    assert "use --template paired-t-test" in " ".join(
        init(long, "--by when").replace("#", "").split()
    )


@pytest.mark.parametrize("sizes", [(6, 6, 6), (3, 9, 5, 4, 8, 3, 6, 5)])
def test_anova(init, random, sizes):
    parts = [random.normal(20 + 0.4 * place, 1, size) for place, size in enumerate(sizes)]
    groups = np.repeat([f"diet {n}" for n in range(len(sizes))], sizes)
    assert "template anova" in init({"diet": groups, "gain": np.concatenate(parts)}, "--by diet")
    assert log_bayes_factor() == pytest.approx(jzs_anova(parts), abs=0.04)


def test_anova_in_columns(init, random):
    parts = random.normal([[0], [1], [0.5]], 1, (3, 8))
    init(dict(zip("abc", parts, strict=True)), "--template anova")
    assert log_bayes_factor() == pytest.approx(jzs_anova(parts), abs=0.04)


@pytest.mark.parametrize("slope", [0, -0.8, 30])
def test_correlation(init, random, slope):
    x = random.normal(size=25)
    y = slope * x + random.normal(size=25)
    init({"height": 170 + 8 * x, "mass": 1e-6 * y}, "--template correlation")
    assert log_bayes_factor() == pytest.approx(jeffreys_correlation(x, y), abs=0.04)


def inclusion(model):
    return occamflow.fit("study.yaml", model).subsets.inclusion_probability.values


def averaged_over_subsets(count, log_evidence):
    """Each term's probability of inclusion, if every size of subset is as likely."""
    subsets = np.array(list(product([False, True], repeat=count)))
    logs = [log_evidence(subset) - np.log(special.comb(count, subset.sum())) for subset in subsets]
    return special.softmax(logs) @ subsets


def zellner_siow(y, terms):
    size, logs = len(y), np.linspace(-8, 25, 1500)
    g = np.exp(logs)

    def log_evidence(is_in):
        design = np.column_stack([np.ones(size), *compress(terms, is_in)])
        left = np.var(y - design @ np.linalg.lstsq(design, y)[0]) / np.var(y)
        fit = -(size - 1) / 2 * np.log(left + (1 - left) / (1 + g))
        prior = stats.invgamma.logpdf(g, 0.5, scale=size / 2) + logs
        return special.logsumexp(prior + fit - (design.shape[1] - 1) / 2 * np.log1p(g))

    return averaged_over_subsets(len(terms), log_evidence)


def test_regression(init, random):
    a, b, c = random.normal(size=(3, 80))
    site = random.choice(["north", "south", "west"], 80)
    y = 2 * a + 0.7 * (site == "west") + random.normal(size=80)
    table = {"id": range(80), "a": a, "b": 1e6 * b, "c": c, "site": site, "y": y}
    init(table, "--template regression")
    truth = zellner_siow(y, [a, b, c, site[:, None] == ["south", "west"]])
    assert inclusion("linear") == pytest.approx(truth, abs=0.002)


def test_regression_of_a_yes_or_no(init, random):
    z = stats.zscore(random.normal(size=(2, 60)), axis=1)
    is_well = random.random(60) < special.expit(z[0])
    table = {
        "age": 60 + 10 * z[0],
        "mass": 70 + 5 * z[1],
        "state": np.where(is_well, "well", "ill"),
    }
    assert 'is_well: state == "well"' in init(table, "--y state --x age mass")
    grid = np.linspace(-4, 4, 41)

    def log_evidence(is_in):
        points = np.array(list(product(grid, repeat=1 + is_in.sum())))
        odds = points @ np.vstack([np.ones(60), z[is_in]])
        prior = stats.norm.logpdf(points, 0, [2.5] + [1] * is_in.sum()) + np.log(grid[1] - grid[0])
        return special.logsumexp(prior.sum(1) + (is_well * odds - np.logaddexp(0, odds)).sum(1))

    assert inclusion("logistic") == pytest.approx(averaged_over_subsets(2, log_evidence), abs=0.02)


DOSES = np.tile([0, *np.geomspace(1e-9, 1e-5, 9)], 4)
ARMS = np.repeat(["mutant", "wild"], 20)


def hill(ec50, slope):
    return 100 - 90 * DOSES**slope / (ec50**slope + DOSES**slope)


def test_dose_response(init, random):
    noise = random.normal(0, 3, 40)
    init({"viability": hill(1e-7, 2) + noise, "dose": DOSES}, "--template dose-response")
    assert_finds("hill", ec50=1e-7, hill=2, baseline=100, plateau=10)
    init({"dose": DOSES, "v": 50 + noise}, "--template dose-response")
    assert winner() == "flat"
    table = {"log_dose": np.log10(DOSES + 1e-11), "v": hill(1e-7, 2) + noise}
    assert "log10 of a dose" in init(table, "--template dose-response")
    assert_finds("hill", ec50=1e-7)
    table = {"dose": DOSES, "v": hill(np.repeat([1e-6, 1e-7], 20), 1) + noise, "line": ARMS}
    init(table, "--template dose-response --by line")
    assert_finds("hill[vary=ec50]", ec50=[1e-7, 1e-6])


def test_dose_response_of_counts(init, random):
    dead = random.binomial(30, 1 - hill(1e-7, 2) / 101)
    init({"dose": DOSES, "n": 30, "dead": dead}, "--trials n")
    assert_finds("hill", ec50=1e-7, hill=2)


@pytest.mark.parametrize(
    ("model", "law", "truth"),
    [
        ("mm", lambda s: 12 * s / (3 + s), {"vmax": 12, "km": 3}),
        ("first_order", lambda s: 0.2 * s, {"slope": 0.2}),
        ("cooperative", lambda s: 12 * s**2 / (25 + s**2), {"km": 5, "hill": 2}),
        ("inhibited", lambda s: 12 * s / (3 + s + s**2 / 40), {"ki": 40}),
    ],
)
def test_michaelis_menten(init, random, model, law, truth):
    substrate = np.geomspace(0.3, 60, 24)
    init({"S": substrate, "v": random.normal(law(substrate), 0.2)}, "--template michaelis-menten")
    assert_finds(model, **truth)


TIMES = np.linspace(0, 60, 80)


@pytest.mark.slow
def test_decay(init, random):
    noise = random.normal(0, 0.02, 80)
    curve = 1 + 3 * np.exp(-TIMES / 2) + 2 * np.exp(-TIMES / 15)
    init({"t": 59000 + TIMES, "v": curve + noise, "err": 0.02}, "--template decay")
    assert_finds("exp[K=2]", tau=[2, 15], baseline=1)
    init({"t": TIMES, "v": 4 * np.exp(-np.sqrt(TIMES / 5)) + noise / 4}, "--template decay")
    assert_finds("stretched", beta=0.5)
    counts = random.poisson(4 + 200 * np.exp(-TIMES / 8))
    assert "poisson" in init({"t": TIMES, "counts": counts}, "--template decay")
    assert_finds("exp[K=1]", half_life=8 * np.log(2))
    table = {"t": TIMES, "v": np.exp(-TIMES / np.tile([6, 12], 40)) + noise, "g": ["a", "b"] * 40}
    init(table, "--template decay --by g")
    assert_finds("exp[vary=tau]", tau=[6, 12])


@pytest.mark.parametrize(
    "kind", ["peaks", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("dips", "counts"))]
)
def test_peaks(init, random, kind):
    lines = 40 * np.exp(-0.5 * ((TIMES - 20) / 1.5) ** 2) + 25 * np.exp(-0.5 * (TIMES - 41) ** 2)
    tables = {
        "peaks": {"flux": random.normal(100 + TIMES + lines, 2)},
        "dips": {"flux": random.normal(100 + TIMES - lines, 2)},
        "counts": {"counts": random.poisson(20 - TIMES / 6 + 2 * lines)},
    }
    init({"wavelength": 6500 + TIMES, **tables[kind]}, "--template peaks")
    assert_finds("peaks[K=2]", centre=[6520, 6541], width=[1, 1.5])


def test_period_search(init, random):
    t = np.sort(random.uniform(59000, 59200, 70))
    noise = random.normal(0, 1, 70)
    init(
        {"time": t, "rv": 3 * np.sin(t / 7.3 * 2 * np.pi) + noise, "rv_err": 0.8},
        "--template period",
    )
    assert_finds("periods[K=1]", period=7.3, amplitude=3)


@pytest.mark.slow
def test_noise_has_no_period(init, random):
    init({"time": random.uniform(0, 200, 70), "rv": random.normal(size=70)}, "--template period")
    assert winner() == "periods[K=0]"


def test_survival(init, random):
    medians = np.repeat([10, 20], 60)
    truth = medians / np.log(2) ** 0.5 * random.weibull(2, 120)
    time, died = np.minimum(truth, 25).round(3), truth < 25
    table = {"arm": np.repeat(["a", "b"], 60), "months": time}
    init(table | {"status": 1 * died}, "--template survival --by arm")
    assert_finds("weibull[vary=median]", median=[10, 20], shape=2)

    # The exponential law's evidence is an integral over its rate alone.
    forms = [
        ({"status": 1 + died}, ""),
        ({"censored": 1 - died}, ""),
        ({"status": np.where(died, "Dead", "Alive")}, ""),
        ({"end": np.where(died, "relapse", ["lost", "well"] * 60)}, "--event end=relapse"),
        ({"months": np.where(died, time.astype(str), ">25")}, ""),
    ]
    for columns, options in forms:
        text = init(table | columns, f"--template survival {options}")
        limits = re.search(r"median: loguniform\((.+), (.+)\)", text).groups()
        rates = np.log(2) / np.geomspace(*map(float, limits), 20001)
        logs = died.sum() * np.log(rates) - rates * time.sum()
        found = occamflow.fit("study.yaml", "exponential").log_evidence
        assert found == pytest.approx(special.logsumexp(logs) - np.log(len(logs)), abs=0.002)


AWKWARD = [
    'a: b # "c"',
    "{x} [y], 'z'",
    "__import__('os')",
    "tab\t- and | bar",
    "\\ “q” %s $1",
    "😀\xa0!",
]


@pytest.mark.parametrize("place", range(len(AWKWARD)))
def test_headers_and_labels_stay_text(init, random, place):
    y, by, subject, first, second = np.roll(AWKWARD, place)[:5].tolist()
    a, b = random.normal(size=(2, 9))
    table = {y: [*a, *b], by: [first] * 9 + [second] * 9, subject: [*range(9)] * 2}
    init(table, "--template t-test --y 1 --by 2")
    assert log_bayes_factor() == pytest.approx(jzs_two_samples(a, b), abs=0.001)
    assert " ".join(y.split()) in " ".join(occamflow.load("study.yaml").title.split())
    init(table, "--y 1 --by 2 --id 3")
    assert log_bayes_factor() == pytest.approx(jzs_one_sample(b - a), abs=0.001)


def test_a_header_of_two_lines_adds_no_key(init, random):
    init({"v\nfunctions: mine.py": random.normal(size=9)}, "--template one-sample")
    assert occamflow.load("study.yaml").question.settings.functions is None


def test_each_group_apart(init, random):
    x = np.tile(np.linspace(-1, 1, 20), 2)
    y = random.normal(np.where(ARMS == "wild", x**2, x), 0.05)
    init({"x": x, "y": y, "line": ARMS}, "--x x --by line")
    assert compare().probability.idxmax("model").values.tolist() == ["poly[M=2]", "poly[M=3]"]


def test_the_page_and_the_help_list_every_template(capsys):
    with pytest.raises(SystemExit):
        main(["init", "--help"])
    page, printed = (ROOT / "docs" / "templates.md").read_text(), capsys.readouterr().out
    assert all(f"| `{name}` |" in page and f"  {name} " in printed for name in TEMPLATES)


@pytest.mark.parametrize("template", TEMPLATES)
def test_columns_may_have_the_names_of_parameters(init, random, template):
    """Nor does a prior go without a reason."""
    x = np.repeat(np.arange(1.0, 13), 2)
    table = {"Dose (mg)": x, "v": random.normal(x + 9), "arm": ["a", "b"] * 12}
    options = {
        "t-test": "--by arm",
        "anova": "--by arm",
        "paired-t-test": "--by arm --id dose",
        **dict.fromkeys(["one-sample-t-test", "survival", "outliers", "rate-change"], ""),
    }.get(template, "--x dose")
    options = f"--template {template} --y v {options}"
    assert "\n  # " in init(table, options).replace("\n    #", "\n  #")
    settings = occamflow.load("study.yaml").question.settings
    sections = [settings, *settings.models.values()]
    names = {name for section in sections for name in (*section.priors, *section.define)}
    init(table | dict.fromkeys(sorted({*names, "K", "M", "sigma", "first", "count"}), 0), options)
    assert occamflow.load("study.yaml").models


TABLE = {"x": np.arange(12) - 1, "y": np.arange(12) ** 2, "g": [*"abc"] * 4, "h": [*"uv"] * 6}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--template anvoa", "Did you mean 'anova'?"),
        ("--template p", "The templates are t-test,"),
        ("--y yy", "--y: no column is headed 'yy'. Did you mean 'y'?"),
        ("--y 9", "positions run from 1 to 4"),
        ("--y y --x y", "named twice"),
        ("--y g --template decay", "--y: the column 'g' holds text"),
        ("--y y --by g --template t-test", "'g' has 3. For more, use --template anova"),
        ("--y y --by h --id g", "several rows with the same 'h'"),
        ("--template correlation --id g", "no use for --id here. It takes --by, --x, --y."),
        ("--template michaelis-menten", "cannot be negative"),
        ("--template decay --x x g", "--x takes one column here"),
        ("--y y --event h", "Say which marks the event, as in --event h=v"),
        ("--y y --event h=w", "holds u, v, and no 'w'"),
        ("--y y --against nan", "takes a number"),
        ("--y y --trials x --x 3", "holds text"),
    ],
)
def test_refusals(init, options, message):
    assert message in init(TABLE, options)
    assert not Path("study.yaml").read_text()


@pytest.mark.public_data
def test_cushny_and_peebles(init, public_data):
    path = public_data / "groups" / "sleep.csv"
    first, second = pd.read_csv(path).pivot(index="ID", columns="group", values="extra").values.T
    assert np.exp(jzs_one_sample(second - first)) == pytest.approx(17.26, abs=0.005)
    for options in ("--template paired-t-test", "--y extra --by group --id ID"):
        init(path, options)
        assert np.exp(log_bayes_factor()) == pytest.approx(17.26, abs=0.005)
        assert log_bayes_factor() == pytest.approx(jzs_one_sample(second - first), abs=1e-4)
    init(path, "--template t-test")
    assert log_bayes_factor() == pytest.approx(jzs_two_samples(first, second), abs=0.001)


@pytest.mark.public_data
def test_public_groups_and_correlations(init, public_data):
    init(path := public_data / "groups" / "sleepstudy.csv", "--y Reaction --by Subject")
    parts = [times.values for _, times in pd.read_csv(path).groupby("Subject").Reaction]
    assert log_bayes_factor() == pytest.approx(jzs_anova(parts), abs=0.04)
    init(path := public_data / "radiata.csv", "--template correlation")
    truth = jeffreys_correlation(*pd.read_csv(path)[["x", "y"]].values.T)
    assert log_bayes_factor() == pytest.approx(truth, abs=0.04)


@pytest.mark.public_data
def test_halds_cement(init, public_data):
    init(public_data / "cement.csv", "--template regression")
    _, *terms, y = pd.read_csv(public_data / "cement.csv").values.T
    assert inclusion("linear") == pytest.approx(zellner_siow(y, terms), abs=0.002)


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("file", "options", "model", "truth"),
    [
        (
            "groups/Puromycin.csv",
            "michaelis --by state",
            "mm[vary=vmax]",
            {"vmax": [166.6, 208.6]},
        ),
        ("groups/Puromycin.csv", "dose-response --by state", "hill[vary=plateau]", {}),
        ("nist_nonlinear/MGH17.dat", "decay", "exp[K=2]", {"tau": [45.20, 77.71]}),
        ("nist_nonlinear/Gauss1.dat", "peaks", "peaks[K=2]", {"centre": [67.481, 178.998]}),
    ],
)
def test_published_fits(init, public_data, file, options, model, truth):
    """The values are NIST's certified ones, and for Puromycin those of least squares."""
    init(public_data / file, f"--template {options}")
    assert_finds(model, sds=2, **truth)


@pytest.mark.public_data
def test_nists_three_cycles_of_pressure(init, public_data):
    text = init(public_data / "nist_nonlinear" / "ENSO.dat", "--template period-search")
    assert winner() == "periods[K=2]"
    Path("study.yaml").write_text(text.replace("0..2", "0..3"))  # as its comment advises
    assert_finds("periods[K=3]", sds=2, period=[12, 26.888, 44.311])


@pytest.mark.public_data
def test_two_planets(init, public_data):
    """The windows are those that the EPRV3 challenge gave for this data set."""
    init(public_data / "planets" / "rvs_0001.txt", "--template period-search --error 3")
    assert winner() == "periods[K=2]"
    means = occamflow.fit("study.yaml", "periods[K=2]").parameters["mean"]
    short, long = sorted(means.sel(parameter=["period[1]", "period[2]"]).values)
    assert 11.48 < short < 12.88
    assert 39.81 < long < 44.67
