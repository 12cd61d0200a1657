"""The summary in each of its forms, from studies run through the pipeline's own jobs."""

import csv
import hashlib
import json
import math
import re
import shutil
import subprocess

import numpy as np
import pytest
import xarray as xr
from bs4 import BeautifulSoup

import occamflow
from occamflow.report import formats, latex
from occamflow.report.advice import warnings
from occamflow.report.terminal import for_terminal
from occamflow.report.verdict import verdict
from occamflow.store.layout import Results
from tests.workflows import make_study

NAMES = [
    "=1+1",
    '[a]*_b_ & 50% #1 ~^ "q" `c` -- <b>$\\frac$|{x}',
    "\\input{/no/such/file} ΛCDM é σ² 中\x1b[31m",
]
LINE = {"rows": 30, "x": "linspace(0, 1)", "y": "normal(1 + 2 * x, 0.1)"}


def run(folder, source, is_whole=False, name="study.yaml"):
    """Unless whole, only the numbers are made."""
    (folder / name).write_text(json.dumps(source, ensure_ascii=False), encoding="utf-8")
    make_study(folder / name, folder / "out", *([] if is_whole else ["--omit-from", "plot"]))
    return Results(folder / "out")


def read(results, name):
    return (results.layout.folder / name).read_text(encoding="utf-8")


def table_under(page, heading, number=0):
    table = page.find("h2", string=heading).find_all_next("table")[number]
    header, *rows = ([cell.text for cell in row(["td", "th"])] for row in table("tr"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def of_values(y, **models):
    own = {name: {"likelihood": m} if isinstance(m, str) else m for name, m in models.items()}
    return {"data": {"values": {"y": y}}, "models": own}


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    y = np.random.default_rng(0).normal(1, 1, 20)
    rows = "".join(f"{x},{value}\n" for x, value in enumerate(y))
    (folder / "d.csv").write_text(f"<i>x</i> $^$,y\n{rows}20,\n")
    models = {
        NAMES[0]: {"likelihood": "y ~ normal(a, 1)", "priors": {"a": "normal(mean(y), 2)"}},
        NAMES[1]: {"likelihood": "y ~ normal(polynomial(x, 2))"},
        NAMES[2]: {"likelihood": "y ~ normal(b * x, 1)", "priors": {"b": "uniform(0, 1 / max(x))"}},
    }
    data = {"file": "d.csv", "columns": {"x": 1}}
    source = {"title": "<script>$^$ *x*", "seed": 7, "data": data, "models": models}
    return run(folder, source, True, "it's mine.yaml")


def test_the_page_holds_every_part(hostile):
    page = BeautifulSoup(read(hostile, "summary.html"), "html.parser")
    rows = {row["model"].replace(" [31m", "\x1b[31m"): row for row in table_under(page, "Evidence")}
    for name, count in zip(NAMES, (1, 3, 1), strict=True):
        stored = hostile.table.sel(model=name)
        assert float(rows[name]["ln Z"]) == pytest.approx(stored.log_evidence.item(), abs=1e-3)
        bic = count * math.log(20) - 2 * stored.max_log_likelihood.item()
        assert float(rows[name]["BIC"]) == pytest.approx(bic, abs=0.06)

    priors = {row["parameter"]: row for row in table_under(page, "Models and priors", 1)}
    assert {name: row["origin"] for name, row in priors.items()} == {
        "a": "set from the observed data",
        "b": "set from the data's x",
        "sigma": "default, set from the observed data",
        "mean level": "default, set from the observed data",
        "coefficients (g)": "default",
    }
    assert priors["b"]["prior as used"] == "uniform(0, 0.052631579)"
    varied = {row["prior"] for row in table_under(page, "Prior sensitivity")}
    assert varied == {*priors, "mean level and noise"}

    digest = hashlib.sha256((hostile.layout.folder.parent / "d.csv").read_bytes()).hexdigest()
    assert {digest, "7"} <= {item.text for item in page("dd")}
    assert f"numpy {np.__version__}" in page.text
    assert "Left out: 1 with a missing value" in page.text
    assert page.pre.text == "occamflow run 'it'\"'\"'s mine.yaml'"
    assert [image["src"][:14] for image in page("img")] == ["data:image/png"] * 6


def test_names_stay_text(hostile):
    page = BeautifulSoup(read(hostile, "summary.html"), "html.parser")
    assert "\x1b" not in page.text
    assert not page(["script", "b", "i", "a"])
    assert page.h1.text == "<script>$^$ *x*"

    markdown = read(hostile, "summary.md")
    bare = re.sub(r"\\.", "", markdown.split("To make these results")[0])
    assert not set(bare) & set("<>`$\x1b")
    for table in re.findall(r"(?:^\|.*\n)+", bare, re.MULTILINE):
        assert len({line.count("|") for line in table.splitlines()}) == 1
    for link in re.findall(r"\]\((.*)\)", bare):
        assert (hostile.layout.folder / link).exists()

    cells = [row["model"] for row in csv.DictReader(read(hostile, "evidence.csv").splitlines(True))]
    assert cells == [f"'{NAMES[0]}", *NAMES[1:]]
    assert "\x1b" not in for_terminal(hostile)
    assert read(hostile, "evidence.tex").isascii()
    assert latex.text("a_1 & 5% {é}") == r"a\_1 \& 5\% $\{$\'{e}$\}$"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_table_compiles(hostile, tmp_path):
    every = "\n\n".join(
        latex.text(f"a{chr(code)}") for code in (*range(0x400), *range(0x2010, 0x2090))
    )
    body = read(hostile, "evidence.tex") + every
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-500:]


def test_python_gives_the_stored_checks(hostile):
    folder = hostile.layout.folder
    xr.testing.assert_equal(
        xr.load_datatree(folder / "checks.nc"), occamflow.check(folder.parent / "it's mine.yaml")
    )


FREE = {"likelihood": "y ~ normal(m, 1)", "priors": {"m": "normal(0, 5)"}}


@pytest.mark.parametrize(
    ("source", "sentence"),
    [
        (
            of_values([0.1], a="y ~ normal(0, 1)", b="y ~ normal(5, 1)"),
            r"Of these models, the data favour a: probability 1.0000, against \S+ for b "
            r"\(Bayes factor 1\.63e5\)\.",
        ),
        (of_values([0.1], a="y ~ normal(0, 1)", b="y ~ normal(0.5, 1)"), "Inconclusive: a leads.*"),
        (
            of_values(
                [3.3],
                a="y ~ normal(0, 1)",
                b={"likelihood": "y ~ normal(m, 1)", "priors": {"m": "loguniform(1e-9, 1e9)"}},
            ),
            r".*; but a \w+ lead if the prior on m were \S+ times wider in the logarithm\.",
        ),
        (
            of_values([2.6], a="y ~ normal(0, 1)", b=FREE),
            r".* lean towards b: .*; but a would lead if the prior on m were 5\.\d times wider\.",
        ),
        (
            of_values(
                [1], a={"likelihood": "y ~ normal(0, 1)", "probability": 99}, b="y ~ normal(1, 1)"
            ),
            "Of these models, the prior probabilities, not the data, favour a.*",
        ),
        (of_values([9], a="y ~ normal(0, 1)", b="y ~ normal(1, 1)"), "No model fits: b .*"),
        (
            of_values([5], a="y ~ normal(0, 1)", b="y ~ normal(0, 1e9)"),
            "Inconclusive: a is the most probable .* and b fits.",
        ),
        (of_values([], a="y ~ normal(0, 1)", b=FREE), "Inconclusive: there are no data.*"),
    ],
)
def test_verdicts(tmp_path, source, sentence):
    assert re.fullmatch(sentence, verdict(run(tmp_path, source)))


def test_an_outlier_does_not_hand_the_verdict_to_a_vaguer_model(tmp_path):
    y = np.r_[np.random.default_rng(0).normal(size=99), 5.5].tolist()
    found = verdict(run(tmp_path, of_values(y, a="y ~ normal(0, 1)", b="y ~ normal(0, 1.9)")))
    assert re.fullmatch("Of these models, the data favour a: .*; but row 100 lies too far.*", found)


def test_a_verdict_that_rests_on_default_priors_says_so(tmp_path):
    priors = {"a": "normal(0, 10)", "b": "normal(0, 10)", "s": "loguniform(0.01, 1)"}
    models = {
        "own": {"likelihood": "y ~ normal(a + b * x, s)", "priors": priors},
        "lazy": {"likelihood": "y ~ normal(polynomial(x, 2))"},
    }
    results = run(tmp_path, {"data": {"simulate": LINE}, "models": models})
    assert "lazy would lead if the default prior on" in verdict(results)


def test_a_spare_peak_beyond_the_data_is_no_doubt(tmp_path):
    data = {"simulate": LINE | {"y": "normal(exp(-200 * (x - 0.4)**2), 0.1)"}}
    peaks = {
        "likelihood": "y ~ normal(repeat(K, exp(-200 * (x - c)**2)), 0.1)",
        "each": {"K": "1..2"},
    }
    source = {"data": data, "models": {"peaks": peaks}, "priors": {"c": "uniform(0, 1)"}}
    results = run(tmp_path, source)
    assert "favour peaks[K=1]" in verdict(results)
    assert "would lead" not in verdict(results)
    assert "unless the prior on c reaches beyond the data" in for_terminal(results)


def test_warnings_say_what_to_do(tmp_path):
    data = {"simulate": LINE | {"y": "normal(9 * x**3, 0.1)"}}
    models = {
        "poly": {"likelihood": "y ~ normal(polynomial(x, M), 0.1)", "each": {"M": "1..2"}},
        "low": {"likelihood": "y ~ normal(a, 0.1)", "priors": {"a": "uniform(0, 1)"}},
    }
    results = run(tmp_path, {"data": data, "models": models})
    assert verdict(results).startswith("No model fits: poly[M=2]")
    (_, check), (name, family), (other, edge) = warnings(results)
    assert "trend along x. Add a term" in check
    assert (name, other) == ("poly[M=2]", "low")
    assert "largest M" in family
    assert "Extend the range" in family
    assert "upper edge" in edge


@pytest.mark.parametrize(
    ("truth", "law", "advice"),
    [
        ("negative_binomial(6, 1)", "poisson(10 * p)", "overdispersed: try negative_binomial"),
        ("beta_binomial(20, 1, 2)", "binomial(20, p)", "overdispersed: try beta_binomial"),
        ("mixture(30 * normal(0, 1) + normal(0, 40))", "normal(p, 1)", "mixture"),
        ("weibull(4, 2)", "exponential(p)", "hazard is constant"),
    ],
)
def test_advice_fits_the_likelihood(tmp_path, truth, law, advice):
    model = {"likelihood": ["x ~ normal(0, 1)", f"y ~ {law}"], "priors": {"p": "uniform(0, 1)"}}
    data = {"simulate": {"rows": 200, "x": "normal(0, 1)", "y": truth}}
    found = warnings(run(tmp_path, {"data": data, "models": {"m": model}}))
    assert "fails: for y, " in found[0][1]
    assert advice in found[0][1]


def test_the_entropic_odds_stand_beside_the_verdict(tmp_path):
    source = of_values([1.0], sharp="y ~ normal(0, 1)", broad="y ~ normal(0, 3)")
    results = run(tmp_path, source | {"reference": "normal(0, 4)"}, True)
    # Each weight is minus a divergence between two normals.
    factor = 3 * math.exp((1 - 9) / 32)
    bayes = math.exp(0.5 - 1 / 18) / 3
    sentence = (
        f"broad against sharp: prior odds 1 × entropic factor {factor:.3g} × "
        f"Bayes factor {bayes:.3g} = posterior odds {factor * bayes:.3g}."
    )
    for text in (for_terminal(results), read(results, "summary.md"), read(results, "summary.html")):
        assert text.index("Inconclusive: sharp leads") < text.index("broad leads instead")
        assert sentence in text
        assert "sharp leads at 0.3 times its width" in text
    assert (results.layout.figures / "reference.png").exists()
    assert "$P_S$" in read(results, "evidence.tex")


def test_a_sweep_and_its_failed_points_are_shown(tmp_path):
    source = of_values([1.0], a="y ~ normal(0, s)", b="y ~ normal(1, 2)")
    results = run(tmp_path, source | {"constants": {"s": 1}, "sweep": {"s": [-1, 1, 2]}}, True)
    assert "figures/sweep_s.png" in read(results, "summary.md")
    for text in (for_terminal(results), read(results, "summary.html")):
        assert text.count("1 of 3 points failed") == 1


def test_odds_of_any_size():
    logs = [0, math.log(1e6), math.log(9.9999e7), -math.log(1e6), 3000, -math.inf]
    assert list(map(formats.odds, np.array(logs))) == ["1", "1e6", "1e8", "1e-6", "7.65e1302", "0"]


def test_the_statements_of_a_model_are_kept_apart():
    statements = ["y ~ normal(0, 1)", "z ~ normal(0, 2)"]
    source = {
        "data": {"values": {"y": [0.1], "z": [1]}},
        "models": {"m": {"likelihood": statements}},
    }
    assert "; ".join(statements) in occamflow.summary(source).html
