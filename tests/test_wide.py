"""`wide` gives each subject one row."""

import pandas as pd
import pytest

import occamflow

TABLE = """\
patient,visit,pressure,age,room
B,late,7,30,1
A,early,1,50,1
A,middle,99,50,1
B,early,3,30,2
C,early,5,40,1
A,late,2,50,1
,late,4,20,1
"""
WIDE = {"id": "patient", "by": "visit", "value": "pressure", "into": {"a": "early", "b": "late"}}
pytestmark = pytest.mark.filterwarnings("ignore::occamflow.DataWarning")


@pytest.fixture
def load(tmp_path):
    def load(table=TABLE, mean="age", data=None, **wide):
        (tmp_path / "table.csv").write_text(table)
        study = {
            "data": {"file": tmp_path / "table.csv", "wide": WIDE | wide, "missing": []},
            "define": {"change": "b - a"},
            "models": {"m": {"likelihood": f"change ~ normal({mean}, 1)"}},
        }
        return occamflow.load(study, data)

    return load


def test_rows_are_matched_by_subject_and_all_are_accounted_for(load):
    study = load()
    assert study.data.columns["change"].tolist() == [4, 1]
    assert study.data.columns["age"].tolist() == [30, 50]
    account = str(study.readings["change"])
    assert "pressure (visit = late)" in account
    assert "1 with a label that 'wide' does not list (line 4)" in account
    assert "2 with a missing value (lines 6, 8)" in account


def test_data_from_python_may_be_long_or_wide(load):
    long = {"patient": [1, 1], "visit": ["late", "early"], "pressure": [5, 3], "age": [9, 9]}
    for data in (pd.DataFrame(long), {"a": [3], "b": [5], "age": [9]}):
        assert load(data=data).data.columns["change"].tolist() == [2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table": TABLE + "B,early,3,30,1\n"}, "rows 5 and 9 have the same patient"),
        ({"into": {"a": "erly", "b": "late"}}, "Did you mean 'early'"),
        ({"by": "room", "into": {"a": 3, "b": 2}}, "'room' is never 3"),
        ({"into": {"age": "early", "b": "late"}}, "'age' is already a column"),
        ({"id": "patiant"}, "Did you mean 'patient'"),
        ({"mean": "room"}, "'room' is not a column"),
    ],
)
def test_refusals(load, changes, message):
    with pytest.raises(occamflow.StudyError, match=message):
        load(**changes)
