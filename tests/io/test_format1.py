"""Files that bayesmix 0.1.0 saved, on either stack, say today what they said then."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import bayesmix as bm
from bayesmix.support import arviz_api
from tests.io.format1.record import statements

FOLDER = Path(__file__).with_name("format1")
CASES = [
    *("full", "tied", "diagonal", "spherical", "mixed", "discrete", "weighted", "nested"),
    *("finite", "static", "do", "do_precisions", "named", "pm_sample", "dask"),
]


def unpacked(stack, case, folder):
    with tarfile.open(FOLDER / f"{stack}.tar.xz") as archive:
        (folder / "old.nc").write_bytes(archive.extractfile(f"{case}.nc").read())
        return folder / "old.nc", json.load(archive.extractfile(f"{case}.json"))


def nearly(cell):
    return pytest.approx(cell, rel=1e-8) if isinstance(cell, float) else cell


def assert_says(fit, said):
    now = statements(fit)
    assert now.keys() == said.keys()
    for each in (now, said := dict(said)):
        # Categories and counts have since been put on the scale of measurements.
        rows = zip(each["relevance"]["index"], each["relevance"]["data"], strict=True)
        each["relevance"] = {"data": [row for name, row in rows if name in said["continuous"]]}
    for name, then in said.items():
        if isinstance(then, dict) and "data" in then:
            then = then | {"data": [list(map(nearly, row)) for row in then["data"]]}
        assert now[name] == then, name


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("stack", ["pymc5", "pymc6"])
def test_an_old_file_opens_whole(stack, case, tmp_path):
    path, said = unpacked(stack, case, tmp_path)
    fit = bm.load(path)
    assert_says(fit, said)
    assert f"{fit.n_clusters} cluster" in repr(fit)
    assert bm.identify(fit.raw).n_clusters == said["n_clusters"]
    for container in (fit.raw, fit.idata):
        assert not any("variable" in dim for dim in arviz_api.group(container, "posterior").dims)


@pytest.mark.parametrize("case", ["mixed", "nested", "named", "dask"])
def test_an_old_file_can_be_saved_again(case, tmp_path):
    path, said = unpacked("pymc5", case, tmp_path)
    bm.load(path).save(path)
    assert_says(bm.load(path), said)


def test_a_truncated_old_file_is_named(tmp_path):
    path, _ = unpacked("pymc6", "full", tmp_path)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ValueError, match=r"old\.nc is truncated"):
        bm.load(path)


def test_a_file_of_format_one_still_opens_in_a_new_process_without_pymc():
    """It was saved under PyMC 5, from 60 rows of faithful with a categorical and a count column."""
    script = (
        "import sys, bayesmix as bm; fit = bm.load(sys.argv[1]); rows = fit.data.iloc[:3]\n"
        "slow = (name in sys.modules for name in ('pymc', 'scipy.optimize', 'scipy.spatial'))\n"
        "print(*fit.predict_proba(rows)[0], *fit.log_density(rows), int(any(slow)))"
    )
    path = FOLDER / "faithful.nc"
    done = subprocess.run(
        [sys.executable, "-c", script, path],
        capture_output=True,
        text=True,
        check=True,
        cwd=Path(bm.__file__).parents[1],
    )
    *numbers, has_slow_imports = map(float, done.stdout.split())
    assert not has_slow_imports
    memberships = [0.9999999870554865, 0.0005772388506718745, 0.9999969325777398]
    log_densities = [-6.761752740112142, -5.217671986234046, -6.699848005275886]
    np.testing.assert_allclose(numbers, memberships + log_densities, rtol=1e-9)
