"""A `labels` entry that matches no name is reported once, with a suggestion."""

import pytest

import occamflow
from occamflow.study.unused_labels import unused_labels_warning
from tests.workflows import make_study, write_study

STUDY = {
    "data": {
        "values": {
            "conc": [1, 2, 3, 1, 2, 3],
            "site": ["north"] * 3 + ["south"] * 3,
            "batch": [7, 8] * 3,
            "rate": [1.1, 1.9, 3.2, 0.6, 0.9, 1.6],
        }
    },
    "priors": {"vmax": "normal(0, 3)", "bump": "normal(0, 1)"},
    "models": {"line": {"likelihood": "rate ~ normal(vmax[site] * conc + repeat(2, bump), 1)"}},
}


def warning(names, **keys):
    return unused_labels_warning(
        occamflow.load(STUDY | keys | {"labels": dict.fromkeys(names, "x")})
    )


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["vmax", "vmax[north]", "south", "site", "conc", "rate", "line", "bump", "bump[2]"], {}),
        (["batch", "7", "8"], {"plot": {"by": "batch"}}),
        (["batch", "7", "8"], {"by": "batch"}),
        (["width"], {"constants": {"width": 1}, "sweep": {"width": [1, 2]}}),
    ],
)
def test_labels_of_every_kind_of_name_pass(names, keys):
    assert warning(names, **keys) is None


@pytest.mark.filterwarnings("ignore::occamflow.DataWarning")
def test_slips_share_one_message():
    assert warning(["conc", "Vmax", "east"]) == (
        "labels: no parameter, column, group or model is called 'Vmax', so its label is not used. "
        "Did you mean 'vmax'? These match no name either: east."
    )


def test_python_warns_at_the_users_line_and_only_when_it_reads_the_study(recwarn):
    study = occamflow.load(STUDY | {"labels": {"Vmax": "x"}})
    occamflow.load(study)
    (caught,) = recwarn
    assert (caught.category, caught.filename) == (occamflow.DataWarning, __file__)
    assert "Did you mean 'vmax'?" in str(caught.message)


def test_a_run_says_so_once(tmp_path, capsys):
    study = write_study(tmp_path / "study.yaml", labels={"lien": "straight"})
    make_study(study, tmp_path / "out", "evidence.nc")
    assert capsys.readouterr().err.count("is not used. Did you mean 'line'?") == 1
