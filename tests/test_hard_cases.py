import numpy as np
import pytest

import occamflow
from occamflow.study.yaml_file import read_yaml
from tests.helpers import CASES

ALL = read_yaml(CASES / "hard-cases.yaml")


@pytest.mark.parametrize("name", ALL)
def test_hard_case(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study, expect = ALL[name]["study"], dict(ALL[name]["expect"])
    if words := expect.pop("refusal_names", None):
        with pytest.raises(occamflow.StudyError) as refusal:
            occamflow.compare(study)
        assert all(word in str(refusal.value) for word in words)
        assert not list(tmp_path.iterdir())
        return

    table = occamflow.compare(study)
    logs = table.log_evidence.values
    tolerance = np.minimum(0.03, 4 * table.log_evidence_error.values + 0.002)
    if "log_evidence" in expect:
        assert np.all(np.abs(logs - expect.pop("log_evidence")) <= tolerance)
    if "log_bayes_factor_to_first" in expect:
        assert np.all(np.abs(logs - logs[0] - expect.pop("log_bayes_factor_to_first")) <= tolerance)
    if "probability" in expect:
        assert table.probability.values == pytest.approx(expect.pop("probability"), abs=0.02)
    if "log_entropic_weight" in expect:
        misses = np.abs(table.log_entropic_weight - expect.pop("log_entropic_weight"))
        assert np.all(misses <= np.minimum(0.1, 4 * table.log_entropic_weight_error + 0.005))
    if "entropic_probability" in expect:
        wanted = expect.pop("entropic_probability")
        assert table.entropic_probability.values == pytest.approx(wanted, abs=0.02)
    if "best" in expect:
        assert table.probability.idxmax().item() == expect.pop("best")
    if expect.pop("warns", False):
        assert any(table.warnings.values)
    assert not expect
    assert not table.drop_vars(["method", "warnings"]).to_dataarray().isnull().any()
    np.testing.assert_allclose(table.max_log_likelihood + table.log_occam_factor, logs)
