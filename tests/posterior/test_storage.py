import pickle
import subprocess
import sys
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmix as bm
from bayesmix.support import arviz_api
from tests.posterior.oracle import mixed_groups
from tests.posterior.synthetic import blobs, groups_of, run_of

INDEXES = {
    "text": pd.Index([f"ü/{i}" for i in range(50)], name="who"),
    "times": pd.date_range("2020-01-01", periods=50, tz="Europe/Vienna"),
    "levels": pd.MultiIndex.from_product([list("ab"), range(25)], names=["g", None]),
}


@pytest.fixture(scope="module")
def fit():
    return bm.identify(run_of(*blobs(), draws=20))


def assert_same(loaded, fit):
    pd.testing.assert_frame_equal(loaded.data, fit.data, check_exact=True, check_freq=False)
    assert loaded.membership.equals(fit.membership)
    assert loaded.log_density(fit.data).equals(fit.log_density(fit.data))
    assert loaded.summary().equals(fit.summary())
    assert repr(loaded) == repr(fit)


@pytest.mark.parametrize("options", [{"nested": True}, {"structure": "spherical"}])
def test_a_round_trip_changes_nothing(options, tmp_path):
    _, groups = mixed_groups(weights=1 + np.arange(50) % 3, **options)
    fit = bm.identify(arviz_api.container(groups))
    fit.save(tmp_path / "fit.nc")
    loaded = bm.load(str(tmp_path / "fit.nc"))
    assert_same(loaded, fit)
    assert arviz_api.group(loaded.raw, "posterior").equals(groups["posterior"])
    loaded.save(tmp_path / "fit.nc")
    assert_same(bm.load(tmp_path / "fit.nc"), fit)
    assert_same(pickle.loads(pickle.dumps(fit)), fit)


@pytest.mark.parametrize("index", INDEXES)
def test_any_names_and_index(index, tmp_path):
    data, labels = blobs((30, 20), r=5)
    data.columns, data.index = ["a/b", "", "=1+1 %20", "高さ", 7], INDEXES[index]
    groups = groups_of(data, labels, draws=10)
    groups["posterior"]["my own"] = (("chain", "draw"), np.arange(20.0).reshape(2, 10))
    groups["posterior"].attrs = {"options": {"a": None}, "seed": 2**100, "done": True}
    groups["posterior"].attrs["note"] = "Chose tied covariances."
    fit = bm.identify(arviz_api.container(groups))
    assert "Chose tied covariances." in fit.diagnostics.notes
    fit.save(tmp_path / "fit.nc")
    assert_same(bm.load(tmp_path / "fit.nc"), fit)


def test_loading_keeps_what_identification_decided(tmp_path):
    data, labels = blobs((30, 25, 20), gap=1.0)
    run = run_of(data * [1, 3], labels, draws=200)
    fit = bm.identify(run, distance="euclidean")
    fit.save(tmp_path / "fit.nc")
    rate = bm.load(tmp_path / "fit.nc").non_permutation_rate
    assert rate == fit.non_permutation_rate != bm.identify(run).non_permutation_rate


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_named(fit, share, tmp_path):
    path = tmp_path / "fit.nc"
    fit.save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"fit\.nc is truncated"):
        bm.load(path)


def test_other_files_are_named(fit, tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(FileNotFoundError):
        bm.load(path)
    xr.Dataset({"a": ("x", [1.0])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match=r"not one that Fit\.save wrote"):
        bm.load(path)
    fit.save(path)
    with h5netcdf.File(path, "a") as file:
        file.attrs["bayesmix_format"] = 2
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade"):
        bm.load(path)
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        fit.save(tmp_path / "absent" / "fit.nc")


def test_a_failed_write_leaves_the_old_file_whole(fit, tmp_path, monkeypatch):
    path = tmp_path / "fit.nc"
    fit.save(path)
    before = path.read_bytes()

    def fill_the_disk(tree, target, **options):
        target.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(xr.DataTree, "to_netcdf", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        fit.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_of_format_one_still_opens_in_a_new_process_without_pymc():
    """It was saved under PyMC 5, from 60 rows of faithful with a categorical and a count column."""
    script = (
        "import sys, bayesmix as bm; fit = bm.load(sys.argv[1]); rows = fit.data.iloc[:3]\n"
        "print(*fit.predict_proba(rows)[0], *fit.log_density(rows), int('pymc' in sys.modules))"
    )
    path = Path(__file__).with_name("format1.nc")
    done = subprocess.run(
        [sys.executable, "-c", script, path],
        capture_output=True,
        text=True,
        check=True,
        cwd=Path(bm.__file__).parents[1],
    )
    *numbers, pymc_loaded = map(float, done.stdout.split())
    assert not pymc_loaded
    memberships = [0.9999999870554865, 0.0005772388506718745, 0.9999969325777398]
    log_densities = [-6.761752740112142, -5.217671986234046, -6.699848005275886]
    np.testing.assert_allclose(numbers, memberships + log_densities, rtol=1e-9)
