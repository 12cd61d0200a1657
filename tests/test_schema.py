"""The JSON Schema agrees with the reader, and a mistyped study is refused at once."""

import json
import re
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

import occamflow
from occamflow.cli import main
from occamflow.study.yaml_file import read_yaml
from tests.helpers import ROOT

SCHEMA = json.loads((ROOT / "docs" / "study.schema.json").read_text())
MODELS = {"m": {"likelihood": "y ~ normal(x)"}}


def test_the_published_schema_is_current(capsys):
    """To renew it: occamflow schema > docs/study.schema.json"""
    assert main(["schema"]) == 0
    assert json.loads(capsys.readouterr().out) == SCHEMA
    Draft202012Validator.check_schema(SCHEMA)
    for section in (SCHEMA, *SCHEMA["$defs"].values()):
        assert all(key["description"] for key in section["properties"].values())


def test_it_accepts_every_shipped_study(tmp_path):
    paths = [
        path for top in ("config", "docs", "benchmarks") for path in (ROOT / top).rglob("*.yaml")
    ]
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)):
        paths.append(tmp_path / f"{number}.yaml")
        paths[-1].write_text(block)
    studies = [study for study in map(read_yaml, paths) if "models" in study]
    assert len(studies) > 20
    for study in studies:
        Draft202012Validator(SCHEMA).validate(study)


@pytest.mark.parametrize(
    "fault",
    [
        {"sead": 1},
        {"seed": -1},
        {"data": {"file": "a.csv", "skiprows": 2}},
        {"data": {"file": "a.csv", "dates": "days"}},
        {"data": ["a.csv"]},
        {"models": {}},
        {"models": {"m": {"priors": {}}}},
        {"models": {"m": MODELS["m"] | {"each": {"M": "1-3"}}}},
        {"reference": {"level": "model"}},
    ],
)
def test_it_rejects_what_the_reader_does(fault):
    study = {"models": MODELS} | fault
    assert not Draft202012Validator(SCHEMA).is_valid(study)
    with pytest.raises(occamflow.StudyError, match=f"^{next(iter(fault))}"):
        occamflow.load(study, data={"x": [1, 2, 3], "y": [1, 3, 2]})


FAULTS = {
    "not valid YAML": "models: [",
    "unknown key": "modles: {}",
    "models.m.likelihood: ^ is not a power": "models: {m: {likelihood: y ~ normal(x^2)}}",
    "priors.a: cannot read": "models: {m: {likelihood: y ~ normal(a)}}\npriors:\n  a: normal(0, 1",
}
SCRIPT = """
import sys
from occamflow.cli import main
print([main(["run", study]) for study in sys.argv[1:]])
print({"numpy", "scipy", "pandas", "xarray", "snakemake", "matplotlib"} & set(sys.modules))
"""


def test_slips_are_refused_before_slow_imports(tmp_path):
    paths = [tmp_path / f"{number}.yaml" for number in range(len(FAULTS))]
    for path, text in zip(paths, FAULTS.values(), strict=True):
        path.write_text(text)
    done = subprocess.run([sys.executable, "-c", SCRIPT, *paths], capture_output=True, text=True)
    assert done.stdout.splitlines() == [str([2] * len(FAULTS)), "set()"]
    for message, line in zip(FAULTS, done.stderr.splitlines(), strict=True):
        assert message in line
