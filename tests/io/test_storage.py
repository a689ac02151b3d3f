import json
import pickle

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmix as bm
from bayesmix.support import arviz_api
from bayesmix.support.fit_file import read_fit, write_fit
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
    choice = {"what": "tied covariances", "column": "", "why": "few rows", "override": ""}
    groups["posterior"].attrs = {"options": {"a": None}, "seed": 2**100, "done": True}
    groups["posterior"].attrs["decisions"] = json.dumps([choice])
    fit = bm.identify(arviz_api.container(groups))
    assert fit.decisions.iloc[0].to_dict() == choice
    fit.save(tmp_path / "fit.nc")
    assert_same(bm.load(tmp_path / "fit.nc"), fit)


def test_loading_keeps_what_identification_decided(tmp_path):
    data, labels = blobs((30, 25, 20), gap=1.0)
    run = run_of(data * [1, 3], labels, draws=200)
    fit = bm.identify(run, distance="euclidean")
    fit.save(tmp_path / "fit.nc")
    rate = bm.load(tmp_path / "fit.nc").non_permutation_rate
    assert rate == fit.non_permutation_rate != bm.identify(run).non_permutation_rate


def damaged_copies(whole, rng):
    """Every kind of damage at random places, and at both ends, where the checks begin."""
    size = len(whole)
    for at in [*range(100), *range(size - 100, size), *rng.integers(size, size=150)]:
        length = rng.choice([1, 8, 512, 2048, size])
        before, hit, after = whole[:at], whole[at : at + length], whole[at + length :]
        yield before
        yield before + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :]
        for filling in (bytes(len(hit)), rng.bytes(len(hit)), b"", hit + hit):
            yield before + filling + after


def test_any_damage_is_named_before_hdf5_sees_it(fit, tmp_path, monkeypatch):
    path = tmp_path / "fit.nc"
    fit.save(path)
    whole, open_datatree = path.read_bytes(), xr.open_datatree

    def open_if_sound(*arguments, **options):
        assert path.read_bytes() == whole[: whole.rindex(b"\nbayesmix sha256 ")]
        return open_datatree(*arguments, **options)

    monkeypatch.setattr(xr, "open_datatree", open_if_sound)
    for copy in damaged_copies(whole, np.random.default_rng(0)):
        if copy != whole:
            path.write_bytes(copy)
            with pytest.raises(ValueError, match=r"fit\.nc is truncated, damaged"):
                bm.load(path)


def test_the_file_is_plain_netcdf(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert tree["posterior"]["means"].equals(arviz_api.group(fit.raw, "posterior")["means"])
    assert_same(bm.load(tmp_path / "fit.nc"), fit)


@pytest.mark.parametrize("reasons", [[], ["constant", "λ is text"]])
def test_further_groups_and_arrays_need_no_new_format(reasons, tmp_path):
    groups = {
        "table": xr.Dataset({"why": ("decision", np.array(reasons, dtype=object))}),
        "arrays": xr.Dataset({"groups": (("kept", "component"), np.eye(3, dtype=np.int8))}),
    }
    write_fit(tmp_path / "fit.nc", "Fit", groups)
    _, found = read_fit(tmp_path / "fit.nc")
    assert found["table"]["why"].values.tolist() == reasons
    assert found["arrays"].identical(groups["arrays"])


def test_other_files_are_named(fit, tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(FileNotFoundError):
        bm.load(path)
    xr.Dataset({"a": ("x", [1.0])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match=r"not one that Fit\.save wrote"):
        bm.load(path)
    with h5netcdf.File(path, "a") as file:
        file.attrs["bayesmix_format"] = 3
    with pytest.raises(ValueError, match=r"format version 3.*Upgrade"):
        bm.load(path)
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        fit.save(tmp_path / "absent" / "fit.nc")
