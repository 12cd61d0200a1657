import gc
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.helpers")
settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from searching the modules and tests, which stay to the end."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("OCCAMFLOW_DATA", ""))
    assert (folder / "nist_linear").is_dir(), "Set OCCAMFLOW_DATA to the folder of public data."
    return folder.absolute()
