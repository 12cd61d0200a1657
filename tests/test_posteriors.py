"""Hard models with independent answers: a stored collection, and freshly generated ones."""

import csv
from pathlib import Path

import numpy as np
import pytest

import occamflow
from benchmarks import generated
from tests.helpers import assert_evidence

FOLDER = Path(__file__).with_name("posteriors")
with (FOLDER / "expected.csv").open() as file:
    EXPECTED = {row["study"]: row for row in csv.DictReader(file)}
QUICK = [
    "drift_1e3",
    "episode1000",
    "hump2000",
    "image_star_galaxy32",
    "prod_freq12",
    "prod_peak8",
    "select25",
    "sine_1e4_amp",
    "sources8",
    "stamp_mjd",
    "steps2_poisson",
    "steps5_normal",
    "wave01",
    "wave07",
    "xray1024_chb",
]
# The budget ends before every check of these can pass, and they must then say so.
BEYOND_THE_BUDGET = ["rosenbrock20", "transit_box_80d"]


def assert_right(row, truth, uncertainty):
    assert row.is_reliable
    assert row.log_evidence_error < 0.05
    assert abs(row.log_evidence.item() - truth) < 0.1
    assert abs(row.log_evidence.item() - truth) < 0.02 + 5 * np.hypot(
        row.log_evidence_error, uncertainty
    )


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in EXPECTED],
)
def test_stored_posterior(name):
    row = occamflow.compare(FOLDER / name / "study.yaml").isel(model=0)
    truth, uncertainty = (float(EXPECTED[name][key]) for key in ("log_evidence", "uncertainty"))
    if name in BEYOND_THE_BUDGET:
        assert abs(row.log_evidence - truth) < 0.1 or "unreliable" in row.warnings.item()
    else:
        assert_right(row, truth, uncertainty)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 5))
def test_a_ridge_that_is_not_followed_to_its_end_is_no_silent_miss(seed):
    row = occamflow.compare(FOLDER / "rosenbrock20" / "study.yaml", seed=seed).isel(model=0)
    miss = row.log_evidence - float(EXPECTED["rosenbrock20"]["log_evidence"])
    assert abs(miss) < max(0.1, 5 * row.log_evidence_error) or not row.is_reliable


@pytest.mark.slow
@pytest.mark.parametrize("index", range(3 * len(generated.KINDS)))
def test_generated_problem(index):
    problem = generated.problem(index)
    row = occamflow.compare(problem.study, data=problem.data).isel(model=0)
    assert_right(row, *problem.answer())


@pytest.mark.parametrize("seed", range(4))
def test_every_alias_of_an_epoch_is_counted(seed):
    """Each prior spans whole periods, so all three models have one evidence."""
    table = occamflow.compare(FOLDER.with_name("faults") / "transit_aliases/study.yaml", seed=seed)
    for model in table.model:
        assert_evidence(table.sel(model=model), 416.953)
