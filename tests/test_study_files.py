"""Study files: what their keys do, and the message for each mistake."""

import numpy as np
import pytest

import occamflow

DATA = "data: {values: {x: [0, 1, 2, 3], y: [1, 2, 2, 4], err: [1, 1, 0, 1]}}\n"


def with_model(*lines):
    return DATA + "models:\n  m:\n" + "".join(f"    {line}\n" for line in lines)


PLAIN = with_model("likelihood: y ~ normal(x, 1)")
FREE = ("likelihood: y ~ normal(a * x, 1)", "priors:", "  a: uniform(0, 1)")


@pytest.fixture
def load(tmp_path):
    def load(text, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.py").write_text(content)
        (tmp_path / "study.yaml").write_text(text)
        return occamflow.load(tmp_path / "study.yaml")

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "sead: 1", "sead: unknown key. Did you mean 'seed'"),
        (with_model("likelyhood: y ~ normal(x)"), "models.m.likelyhood: .* 'likelihood'"),
        (PLAIN + "first: 2", "first: this key belongs under 'data'"),
        (PLAIN + "seed: 1.5", "seed: should be a valid integer"),
        (PLAIN + "title: a\ntitle: b", "line 6: the key 'title' is repeated"),
        (PLAIN + "priors: {a: uniform(0, 1)}", "splits 'uniform.0, ...' at its comma. Put quotes"),
        (PLAIN + "priors:\n  a: normal(0, 1)", "priors.a: no likelihood here uses 'a'"),
        (PLAIN + "sweep: {reference: [normal(0, 1)]}", r"inside \[...\], YAML splits 'normal.0"),
        (PLAIN + "seed:1\ntitle: a", "Put a space after each key's colon"),
        (PLAIN + "constants: {c:1}", "line 5: put a space after the colon"),
        (with_model(*FREE[:2], "  a:uniform(0,1)"), "priors: put a space after each key's colon"),
        (f"```yaml\n{PLAIN}```", "Remove the lines of ```"),
        (PLAIN + 'functions: "C:\\data\\f.py"', "Write / between folders"),
        (PLAIN.replace(DATA, "data: raw\\a.csv\n"), "Write / between folders"),
        (PLAIN.replace(DATA, "data: study.yml\n"), "Did you mean 'study.yaml'"),
        (PLAIN.replace(DATA, "data: {file: a, delimiter: '\"'}\n"), "delimiter: give one mark"),
        (PLAIN.replace(DATA, "data: {file: a, encoding: ansi-9}\n"), "is no encoding"),
        (PLAIN.replace(DATA, "data: {file: a, dates: days}\n"), "days since 2024-01-01"),
        (PLAIN + "\tseed: 1", "line 5: .* Use spaces"),
        (PLAIN + "constants: {x: 1}", "constants: 'x' is both a column and a constant"),
        (PLAIN + "constants: {c: .inf}", "constants.c: 'inf' is not a number"),
        (PLAIN + "title: " + "[" * 3000, "nests more than"),
        (PLAIN + "title: " + "[" * 100 + "]" * 100, "nests more than"),
        (PLAIN + "title:\n" + "- " * 200_000, "nests more than"),
        (PLAIN + "title:\tA line", "Use spaces, not tabs"),
        (PLAIN + "title: &a [*a]", "nests more than"),
        (DATA, "models: this key is missing"),
        (DATA + "models:\n  m: y ~ normal(x)", "models.m: a model needs a name"),
        (PLAIN.replace(DATA, ""), "data: give a file"),
        ("", "a study is a set of keys"),
        (with_model("likelihood: y = normal(x)"), "write it as 'column ~"),
        (with_model("likelihood: exp(y) ~ normal(x)"), "must be a plain column"),
        (with_model("likelihood: z ~ normal(x)"), "'z' is not a column .* x, y, err"),
        (with_model("likelihood: y ~ Normal(x)"), "Did you mean 'normal'"),
        (with_model("likelihood: y ~ normal(x^2)"), r"Write x\*\*2"),
        (with_model("likelihood: y ~ normal(2x)"), r"Write products with \*"),
        (with_model("likelihood: y ~ normal(ln(x))"), "Did you mean 'log'"),
        (with_model("likelihood: y ~ normal(np.exp(x))"), "without a module name"),
        (with_model("likelihood: y ~ normal(max(x, 1))"), r"write maximum\(a, b\)"),
        (with_model("likelihood: y ~ cauchy(x)"), r"Write cauchy\(location, scale\)"),
        (with_model("likelihood: y ~ normal(mean(y))"), "'y' is the observed column"),
        (with_model("likelihood: y ~ normal(x, err)"), "in row 3: .* needs sd > 0"),
        (with_model("likelihood: y ~ normal(basis(log(x)))"), r"in row 1: log\(x\) has no finite"),
        (with_model("likelihood: y ~ normal(polynomial(x, 1.5))"), "whole number from 1"),
        (with_model("likelihood: y ~ normal(2 * polynomial(x, 2))"), "can only be added"),
        (with_model("likelihood: y ~ poisson(polynomial(x, 2))"), "normal or multinormal"),
        (with_model("likelihood: y ~ multinormal(x, 1)"), "named under 'matrices'"),
        (with_model("likelihood: y ~ normal(x)", "each: {M: 1..3}"), "each.M: .* does not use 'M'"),
        (with_model("likelihood: y ~ normal(M)", "each: {M: 1-3}"), "range like 1..12"),
        (with_model("likelihood: y ~ normal(M)", "each: {M: 1..999999999}"), "at most 2,000"),
        (with_model("likelihood: y ~ normal(x)", "probability: 0"), "'probability' above 0"),
        (with_model(*FREE[:2], "  a: 3"), "priors.a: 3 is a number"),
        (with_model(*FREE[:2], "  a: [0, 1]"), "priors.a: a prior is a distribution"),
        (with_model(*FREE[:2], "  a: uniform(0, x)"), r"Use a summary, such as max\(x\)"),
        (with_model(*FREE[:2], "  a: loguniform(0, 1)"), "needs 0 < low < high"),
        (with_model(*FREE[:2], "  a: normal(b, 1)", "  b: normal(a, 1)"), "in a circle"),
        (with_model(*FREE[:2], "  a: normal(0, b)", "  b: normal(0, 1)"), "50% .* prior of b"),
        (with_model("likelihood: y ~ normal(a / x)", *FREE[1:]), "infinite in row 1"),
        (with_model("likelihood: y ~ poisson(a - 0.5)", *FREE[1:]), "50% .* prior of a"),
    ],
    ids=lambda case: case[-40:],
)
def test_mistakes_name_the_file_the_key_and_the_cure(load, text, message):
    with pytest.raises(occamflow.StudyError, match=rf"study\.yaml: .*{message}") as refusal:
        load(text)
    assert "\n" not in str(refusal.value)


def test_aliases_cannot_multiply_without_bound(load):
    layers = [f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(occamflow.StudyError, match="expands to more than"):
        load("\n".join(["title:", "  a0: &a0 1", *layers]))


def test_keys_are_text_and_numbers_follow_yaml_1_2(load):
    study = load(
        "data: {values: {y: [1e-3, 010], no: [1, 2]}}\nconstants: {on: 1e3, off: 2 * on}\n"
        "models:\n  1: {likelihood: 'y ~ normal(no, off)'}"
    )
    assert study.data.columns["y"].tolist() == [0.001, 10]
    assert str(study.model("1").lone.distribution) == "normal(no, 2000)"


def test_merged_keys_and_curly_quotes(load):
    study = load(
        DATA + "models:\n  a: &a\n    likelihood: “y ~ normal(x, 1)”\n    probability: 3\n"
        "  b: {<<: [{probability: 1}, *a]}"
    )
    assert [member.prior_probability for member in study.members.values()] == [0.75, 0.25]


def test_families_share_their_weight_and_own_priors_win(load):
    study = load(
        DATA
        + "priors:\n  a: uniform(0, max(x))\n"
        + "models:\n"
        + "  f:\n    likelihood: y ~ normal(a * x**p + q, 1)\n    each: {p: 1..2, q: [0.5, 3]}\n"
        + "  g:\n    likelihood: y ~ normal(a, 1)\n"
        + "    priors: {a: halfnormal(2)}\n    probability: 3\n"
    )
    table = occamflow.compare(study)
    assert table.model.values.tolist() == [
        "f[p=1,q=0.5]",
        "f[p=1,q=3]",
        "f[p=2,q=0.5]",
        "f[p=2,q=3]",
        "g",
    ]
    assert table.prior_probability.values.tolist() == [1 / 16] * 4 + [3 / 4]
    odds = table.prior_probability * np.exp(table.log_evidence)
    np.testing.assert_allclose(table.probability, odds / odds.sum())
    assert str(study.model("f[p=1,q=3]").prior.distributions["a"]) == "uniform(0, 3)"
    assert str(study.model("g").prior.distributions["a"]) == "halfnormal(2)"
    with pytest.raises(occamflow.StudyError, match=r"no model 'f'.* f\[p=1,q=0.5\]"):
        occamflow.fit(study, "f")


def test_simulation_follows_the_seed_and_each_columns_name(load):
    def columns(recipe, seed=None):
        text = f"constants: {{n: 5}}\ndata:\n  first: n\n  simulate: {{rows: 9, {recipe}}}\n"
        study = load(text + "models: {m: {likelihood: 'y ~ normal(x, 1)'}}")
        return {
            name: own.tolist()
            for name, own in occamflow.load(study, seed=seed).data.columns.items()
        }

    recipe = "x: 'linspace(0, 8)', y: 'normal(x, 1)'"
    assert columns(recipe)["x"] == [0, 1, 2, 3, 4]
    assert columns(recipe) == columns("u: 'uniform(0, 1)', " + recipe) == columns(recipe, seed=0)
    assert columns(recipe)["y"] != columns(recipe, seed=1)["y"]


PHYSICS = """
import numpy as np
from numpy import *

def line(x, a):
    assert x.shape == (4,) and a.shape[1:] == (1,)
    x *= 2
    return a * x / 2

def waves(x, w):
    return np.stack([np.ones_like(w * x), np.cos(w * x)], axis=-1)

def powers(x):
    return x[:, None] ** np.arange(3)

def short(x, a):
    return a * x[:2]
"""


@pytest.mark.parametrize(
    ("own", "written_out"),
    [
        ("line(x, a)", "a * x"),
        ("basis(waves(x, a))", "basis(1, cos(a * x))"),
        ("basis(powers(x)) + a * exp(x)", "polynomial(x, 3) + a * exp(x)"),
    ],
)
def test_functions(load, own, written_out):
    fits = [
        occamflow.fit(
            load(
                with_model(f"likelihood: y ~ normal({mean}, 1)", *FREE[1:])
                + "functions: physics.py",
                physics=PHYSICS,
            ),
            "m",
        )
        for mean in (own, written_out)
    ]
    assert fits[0]["log_evidence"].item() == pytest.approx(fits[1]["log_evidence"].item(), abs=1e-6)
    np.testing.assert_allclose(fits[0].fitted["fitted"], fits[1].fitted["fitted"], atol=0.06)


@pytest.mark.parametrize(
    ("mean", "source", "message"),
    [
        ("short(x, a)", PHYSICS, r"short\(\) returned shape"),
        ("waves(x, a)", PHYSICS, "Put it inside basis"),
        ("line(a)", PHYSICS, r"line\(\) failed with TypeError"),
        ("a", "x = 1\nimport absent", "physics.py, line 2, failed with ModuleNotFoundError"),
        ("a", "def exp(x): return x", "already part of the study language"),
        ("_hidden(a)", "def _hidden(x): return x", "'_hidden' is not a function"),
    ],
)
def test_faults_in_functions(load, mean, source, message):
    text = with_model(f"likelihood: y ~ normal({mean}, 1)", *FREE[1:]) + "functions: physics.py"
    with pytest.raises(occamflow.StudyError, match=message):
        load(text, physics=source)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.eye(3), "it has 3 rows, but the data have 4"),
        (np.tri(4), "symmetric"),
        (-np.eye(4), "positive definite"),
        (np.ones((4, 2)), "no square"),
    ],
)
def test_faults_in_matrices(load, tmp_path, matrix, message):
    np.savetxt(tmp_path / "c.txt", matrix)
    with pytest.raises(occamflow.StudyError, match=f"(matrices.C:|covariance C) .*{message}"):
        load(with_model("likelihood: y ~ multinormal(x, C)") + "matrices: {C: c.txt}")
