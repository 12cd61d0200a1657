"""What earlier releases stored still opens, whole.

Each sample in formats/ is an archive of one small study, less its figures, pages and software.
"""

import re

import pytest
import xarray as xr

from occamflow.archive.recompute import Recipe
from occamflow.archive.unpacking import checksum_faults, unpack
from occamflow.report.terminal import for_terminal
from occamflow.store.files import read_result
from occamflow.store.layout import Results
from occamflow.store.variables import FORMAT_VERSION
from tests.archives import command, read_zip, with_checksums, write_zip
from tests.helpers import ROOT


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_result_of_each_format(version, tmp_path):
    digests = unpack(ROOT / "tests" / "formats" / f"{version}.zip", tmp_path)
    assert not list(checksum_faults(digests, tmp_path))
    assert Recipe.read(tmp_path, digests).config["occamflow_study"].endswith("study.yaml")
    for path in (tmp_path / "results").rglob("*.nc"):
        for name, group in xr.load_datatree(path).subtree_with_keys:
            read = read_result(path, None if name == "." else name)
            assert set(read.data_vars) >= set(group.data_vars)

    results = Results(tmp_path / "results")
    assert results.table.attrs["format_version"] == version
    assert results.table["log_evidence"].values == pytest.approx([-5.685754, -6.245808])
    assert results.table["log_entropic_weight"].values == pytest.approx([-4.517752, -4.963751])
    assert results.data["y"].values.tolist() == [0.9, 1.4, -0.2, 1.1]
    assert results.fit("shifted", "posterior")["shift"].mean() == pytest.approx(0.778, abs=0.03)
    assert results.sweep["log_evidence"].sel(width=3, model="shifted") == pytest.approx(-6.245808)
    assert "sharp leads" in for_terminal(results)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_numbers_of_each_format_are_confirmed(version, tmp_path):
    members = read_zip(ROOT / "tests" / "formats" / f"{version}.zip")
    members.setdefault("requirements.txt", b"")
    archive = write_zip(tmp_path / "a.zip", with_checksums(members))
    status, printed = command("verify", archive, "--cores", 1)[:2]
    assert status == 3, printed
    verdicts = dict(re.findall(r"(?m)^(results/\S+\.nc)  +(.*)", printed))
    assert verdicts.keys() == {name for name in members if name.endswith(".nc")}
    assert all(own.startswith(("equal", "identical")) for own in verdicts.values()), printed
