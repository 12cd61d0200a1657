"""`occamflow init` prints a study that runs as it stands."""

import re
from pathlib import Path

import numpy as np
import pytest

import occamflow
from occamflow.cli import main

X = np.arange(1.0, 21)
Y = (2 + 0.5 * X + np.random.default_rng(0).normal(0, 0.3, 20)).round(2)
DAYS = np.datetime64("2024-01-20") + np.arange(20)
ERRORS = np.full(20, 0.3)


def table(header, *columns, delimiter=","):
    rows = (delimiter.join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([*filter(None, [header]), *rows]) + "\n"


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def init(path, content=None):
        if content is not None:
            Path(path).write_text(content, encoding="utf-8")
        status = main(["init", str(path)])
        printed = capsys.readouterr()
        Path("study.yaml").write_text(printed.out, encoding="utf-8")
        return printed.err if status == 2 else printed.out

    return init


LINES = {
    "plain": (table("T (K),R/ohm", X, Y), "R_ohm ~ normal(polynomial(T_K, M))"),
    "no header": (table("", X, Y), "y ~ normal(polynomial(x, M))"),
    "units row": (table("time,volts\ns,mV", X, Y), "volts ~ normal(polynomial(time, M))"),
    "y first": (table("id,y,x", range(20), Y, X), "y ~ normal(polynomial(x, M))"),
    "text": (table("who,a,b", "abcde" * 4, X, Y), "b ~ normal(polynomial(a, M))"),
    "errors": (table("x,y,sx,sy", X, Y, X, ERRORS), "y ~ normal(polynomial(x, M), sy)"),
    "errors of x": (table("a,b,a_err", X, Y, X), "b ~ normal(polynomial(a, M))"),
    "sigma": (table("t,v,sigma", X, Y, ERRORS), "v ~ normal(polynomial(t, M), error)"),
    "sigma of 0": (table("t,v,sigma", X, Y, X - 1), "v ~ normal(polynomial(t, M))"),
    "clashes": (table("M,tau", X, Y), "tau ~ normal(polynomial(M, M0))"),
    "awkward names": (table("2θ,if", X, Y), "y ~ normal(polynomial(x, M))"),
    "other letters": (table("λ,yield", X, Y), "yield ~ normal(polynomial(λ, M))"),
    "twins": (table("v,v", X, Y), "y ~ normal(polynomial(x, M))"),
    "constant column": (table("run,a,b", ERRORS, X, Y), "b ~ normal(polynomial(a, M))"),
    "dates": (table("x,day", Y, DAYS), "dates: days since 2024-01-20"),
    "day first": (table("day,v", [f"{day:%d/%m/%Y}" for day in DAYS.tolist()], Y), "%d/%m/%Y"),
    "month first": (table("day,v", [f"{day:%m/%d/%y}" for day in DAYS.tolist()], Y), "%m/%d/%y"),
    "times": (table("at,v", [f"12:{x:02.0f}:00" for x in X], Y), "%H:%M:%S"),
    "doubt": (
        table("a\tb", [f"{x:.0f},000" for x in X], Y.round().astype(int), delimiter="\t"),
        "CHECK",
    ),
    "code": (table("a,b", [*X, 21, 22], [*Y, -999, -999]), "missing: [-999]"),
    "total": (table("a,b", [*X, X.sum()], [*Y, Y.sum()]), "skip_footer: 1"),
}


@pytest.mark.parametrize("form", LINES)
def test_a_straight_line_is_found(init, form):
    content, expected = LINES[form]
    assert expected in init("table.csv", content)
    study = occamflow.load("study.yaml")
    assert study.data.rows == 20
    assert occamflow.compare(study).probability.argmax("model") == 1


@pytest.mark.parametrize(
    ("content", "models"),
    [
        (table("mass", Y[::-1] + 1e6), ["gaussian", "outliers"]),
        (table("level,err", -Y * 1e-12, ERRORS * 1e-12), ["gaussian", "outliers"]),
        (table("n", [3] * 5), ["gaussian", "outliers"]),
        (table("rownames,date", range(20), X**2), ["steady", "step"]),
        (table("when", DAYS), ["steady", "step"]),
        (table("x,y", X[:3], Y[:3]), ["poly[M=1]"]),
        (table("x,y", X % 2, Y), ["poly[M=1]", "poly[M=2]"]),
    ],
)
def test_other_kinds_of_table(init, content, models):
    init("table.csv", content)
    found = occamflow.compare("study.yaml")
    assert found.model.values.tolist() == models
    assert np.isfinite(found.log_evidence).all()


@pytest.mark.parametrize("name", ["run #1: {a}, b.csv", "1e3", "null", "données à 5°.txt"])
def test_any_file_name_and_the_model_in_the_comments(init, name):
    text = init(name, LINES["clashes"][0])
    Path("study.yaml").write_text(re.sub("(?m)^#  ", "  ", text), encoding="utf-8")
    assert "decay" in occamflow.load("study.yaml").models


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        ("a,b\nc,d\n", "no rows of numbers"),
        (table("x,y", X, [*Y[:5], "oops", *Y[6:]]), "row 7 holds 'oops'"),
    ],
)
def test_refusals(init, content, message):
    assert message in init("table.csv", content)


@pytest.mark.public_data
def test_every_public_table(init, public_data):
    tables = [path for path in public_data.rglob("*.*") if path.suffix != ".md"]
    assert len(tables) > 20
    for path in tables:
        text = init(path)
        assert np.isfinite(occamflow.compare("study.yaml").log_evidence).any()
        if "nist" in path.parent.name:
            assert "y ~ normal(polynomial(x" in text
