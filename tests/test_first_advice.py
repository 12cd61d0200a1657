"""A refusal offers the likeliest cure first."""

import pytest

import occamflow
from tests.helpers import study

DATA = {"t": [1, 2, 3, 4], "y": [1, 0, 2, 3], "id": ["B1", "B2", "B3", "B4"]}


@pytest.mark.parametrize("word", ["OVRFLW", "spalled", "runout"])
def test_a_word_among_numbers_is_offered_missing(word):
    settings = study("y ~ normal(0, 1)", {"y": [1, word, 2, 3]})
    with pytest.raises(occamflow.StudyError, match=rf'number\. If .* missing: \["{word}"\]'):
        occamflow.load(settings)
    settings["data"]["missing"] = [word]
    with pytest.warns(occamflow.DataWarning):
        assert occamflow.load(settings).rows == 3


@pytest.mark.parametrize(
    ("likelihood", "words"),
    [
        ("y ~ poisson(exp(1 + subsets(t, t**2)))", r"likelihood: give subsets\(\) a prior"),
        ("y ~ normal(2 * subsets(t), 1)", r"likelihood: give subsets\(\) a prior"),
        ("y ~ normal(subsets(t, id))", "'id': its labels never recur"),
    ],
)
def test_subsets_are_refused_in_their_own_terms(likelihood, words):
    with pytest.raises(occamflow.StudyError, match=words):
        occamflow.load(study(likelihood, DATA))


def test_an_input_that_varies_is_offered_a_formula_before_by():
    settings = study("y ~ normal(T, 1)", DATA | {"heater": [1, 1, 0, 0]})
    settings["models"]["m"]["ode"] = {"time": "t", "initial": {"T": 0}, "rates": {"T": "heater"}}
    with pytest.raises(occamflow.StudyError, match=r"formula of the time.*separate runs.*by: heat"):
        occamflow.load(settings)


def test_a_column_of_labels_is_not_offered_missing():
    with pytest.raises(occamflow.StudyError, match="Use a label") as refusal:
        occamflow.load(study("y ~ normal(0, 1)", {"y": ["treated", "control", 2, "treated"]}))
    assert "missing" not in str(refusal.value)
