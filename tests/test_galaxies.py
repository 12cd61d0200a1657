"""Normal components of unknown place, width and weight in Roeder's (1990) 82 velocities."""

import numpy as np
import pandas as pd
import pytest

import occamflow
from tests import allocations
from tests.helpers import ROOT, study

PRIORS = {"w": "exponential(1)", "centre": "normal(20, 10)", "width": "loguniform(0.2, 20)"}


@pytest.mark.parametrize("components", [1, 2, 3, 4])
def test_the_sum_over_allotments_gives_a_known_answer(components, random):
    folder = ROOT / "tests" / "language"
    y = pd.read_csv(folder / "clusters.csv").y.to_numpy()
    expected = pd.read_csv(folder / "expected.csv", index_col=["study", "model"]).log_evidence
    found = allocations.log_evidence(y, components, (0, 5), [0.6], np.zeros(1), random, most=500)
    assert found == pytest.approx(expected["clusters", f"mix[K={components}]"], abs=0.01)


@pytest.mark.public_data
@pytest.mark.parametrize("components", range(1, 7))
def test_evidence(components, public_data, random):
    y = pd.read_csv(public_data / "groups" / "galaxies.csv").dat.to_numpy() / 1000
    likelihood = "y ~ mixture(repeat(K, w * normal(centre, width)))"
    row = occamflow.compare(study(likelihood, {"y": y}, PRIORS, each={"K": [components]}))
    widths = allocations.loguniform_nodes(0.2, 20, 64)
    truth = allocations.log_evidence(y, components, (20, 10), *widths, random)
    assert row.is_reliable.item()
    # The sum's own scatter is 0.003 up to three components, and 0.03 at six.
    assert row.log_evidence.item() == pytest.approx(truth, abs=0.03 if components <= 3 else 0.1)
