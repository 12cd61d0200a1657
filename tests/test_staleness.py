"""Each change alters the digests of the jobs that it affects, and no others."""

import numpy as np
import pytest

import occamflow
from occamflow.pipeline.plan import plan_workflow

STUDY = """\
title: Curves
data: table.csv
functions: shapes.py
constants: {longest: 10, height: 5, wide: 3}
priors:
  a: normal(0, height)
  tau: loguniform(0.1, longest)
models:
  line: {likelihood: "y ~ normal(a * x, 0.2)"}
  decay: {likelihood: "y ~ normal(fading(x, tau), 0.2)"}
  power: {likelihood: "y ~ normal(a * x**n, 0.2)", each: {n: [2, 3]}}
reference: normal(0, wide)
"""
FILES = {
    "study.yaml": STUDY,
    "table.csv": "x,y,z\n0,1.1,1\n1,0.4,2\n2,0.1,\n3,0.2,4\n",
    "shapes.py": "import numpy as np\ndef fading(x, tau): return np.exp(-x / tau)\n",
}
MODELS = ("line", "decay", "power_n=2", "power_n=3")


def both(*models):
    return {f"{kind}_{model}" for kind in ("fit", "entropy") for model in models}


def keys(folder, files, **config):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    plan = plan_workflow({"occamflow_study": "study.yaml", **config}, folder)
    return {job.name: job.digest for job in plan.jobs}


@pytest.mark.parametrize(
    ("file", "old", "new", "due"),
    [
        ("study.yaml", "Curves", "Others", set()),
        ("study.yaml", "longest: 10", "longest: 20", both("decay")),
        ("study.yaml", "normal(0, height)", "normal(1, height)", both(*MODELS) - both("decay")),
        ("study.yaml", "[2, 3]", "[2, 3, 4]", both("power_n=4")),
        ("study.yaml", "line: {", "line: {probability: 2, ", set()),
        ("study.yaml", "wide: 3", "wide: 4", {f"entropy_{model}" for model in MODELS}),
        ("study.yaml", "title:", "seed: 1\ntitle:", {"read_data", *both(*MODELS)}),
        # The new model's column has a gap, which takes a row from all.
        ("study.yaml", "a * x, ", "a * z, ", {"read_data", *both(*MODELS)}),
        ("table.csv", "0.4", "0.5", {"read_data", *both(*MODELS)}),
        ("shapes.py", "-x", "-2 * x", {"fit_decay", *(f"entropy_{model}" for model in MODELS)}),
    ],
)
def test_a_change_makes_due_what_it_affects(tmp_path, file, old, new, due):
    before = keys(tmp_path, FILES)
    after = keys(tmp_path, FILES | {file: FILES[file].replace(old, new)})
    changed = {step for step in after if after[step] != before.get(step)}
    assert {step for step in changed if step.startswith(("read_data", "fit", "entropy_"))} == due
    assert changed >= {"compare", "check"}


def test_comments_and_folders_change_nothing(tmp_path):
    commented = FILES | {"study.yaml": f"# A note.\n{STUDY}\n\n"}
    assert keys(tmp_path / "here", FILES) == keys(tmp_path / "there", commented)


def test_the_config_supplies_only_what_a_study_leaves_out(tmp_path):
    assert keys(tmp_path, FILES, reference="flat") == keys(tmp_path, FILES)
    plain, flat = (
        FILES | {"study.yaml": STUDY.replace("reference: normal(0, wide)", replacement)}
        for replacement in ("", "reference: flat")
    )
    assert keys(tmp_path, plain, reference="flat")["compare"] == keys(tmp_path, flat)["compare"]


def test_other_models_change_no_evidence(random):
    x = np.linspace(0, 5, 40)
    data = {"values": {"x": x, "y": 3 * np.exp(-x) + random.normal(0, 0.1, 40)}}
    priors = {"a": "uniform(0, 9)", "tau": "loguniform(0.1, 9)", "b": "uniform(0.2, 3)"}
    models = {
        "stretched": {"likelihood": "y ~ normal(a * exp(-(x / tau)**b))", "priors": priors},
        "poly": {"likelihood": "y ~ normal(polynomial(x, M))", "each": {"M": "1..6"}},
    }
    more = {
        "flat": {"likelihood": "y ~ cauchy(0, 1)"},
        "poly": models["poly"] | {"each": {"M": [9, "1..6"]}},
    }
    first = occamflow.compare({"data": data, "models": models}).log_evidence
    second = occamflow.compare({"data": data, "models": more | {"stretched": models["stretched"]}})
    second = second.log_evidence.sel(model=first.model)
    assert second.sel(model="stretched") == first.sel(model="stretched")
    # The members of a scan share one factorisation, whose rounding depends on its size.
    np.testing.assert_allclose(second, first, rtol=0, atol=1e-10)
