import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayesmix.data.constant_data import pack, unpack
from bayesmix.data.indexes import decode_index, encode_index
from bayesmix.families.tables import as_table

TIMES = pd.date_range("2021-03-27", periods=3, tz="Europe/Vienna", name="when")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(9, 0, -3, name="n"),
        pd.Index([5, 5, 2**62], name=("a", 1)),
        pd.Index([1, 2, 2**64 - 1], dtype="uint64"),
        pd.Index([0.5, np.nan, np.inf], name=0),
        pd.Index([1, None, 3], dtype="Int64"),
        pd.Index([True, False, True]),
        pd.Index(["é", None, "<b>\0"]),
        pd.Index(["a", "b", "c"], dtype=object),
        pd.Index([1, "1", None, 2.5, (1, "x"), b"\xff", datetime.date(2020, 1, 2), TIMES[0]]),
        pd.Index([(1, 2), (3, 4)], tupleize_cols=False),
        TIMES,
        TIMES.tz_localize(None).as_unit("s").insert(1, pd.NaT),
        TIMES - TIMES[0],
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.interval_range(0, 3),
        pd.CategoricalIndex(["u", None, 3], categories=["w", 3, "u"], ordered=True),
        pd.CategoricalIndex(pd.cut([1, 5, 9], 2)),
        pd.MultiIndex.from_arrays([TIMES, ["a", 1, None], [1, 1, 2]], names=["t", None, "t"]),
        pd.MultiIndex.from_arrays([[1, 2]]),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_any_index_survives(index):
    encoded = encode_index(index)
    assert encoded.dtype == np.uint8
    pd.testing.assert_index_equal(decode_index(encoded), index.copy(), exact=True)


def constant_data(table):
    parcels = {
        name: xr.DataArray(values, coords, dims)
        for name, (values, dims, coords) in pack(table).items()
    }
    return xr.Dataset({**parcels, "row_weights": ("row", table.weights.astype(float))})


@pytest.fixture
def table():
    frame = pd.DataFrame({"größe": [1.5, np.nan, 4], "kind": ["a", "b", "a"]}, TIMES)
    return as_table(frame, weights=[1, 1, 2], categorical=["kind"])


def test_a_table_survives_netcdf(table, tmp_path):
    constant_data(table).to_netcdf(tmp_path / "t.nc", engine="h5netcdf")
    restored = unpack(xr.load_dataset(tmp_path / "t.nc", engine="h5netcdf"), table.values)
    assert restored.schema == table.schema
    assert restored.index.equals(TIMES)
    np.testing.assert_array_equal(restored.values, table.values)
    np.testing.assert_array_equal(restored.weights, table.weights, strict=True)


def test_other_rows_get_a_plain_index(table):
    restored = unpack(constant_data(table).isel(row=[0, 1]), table.values[:2])
    assert restored.index.identical(pd.RangeIndex(2))


def test_a_plain_index_is_not_carried(blobs):
    assert list(pack(as_table(blobs))) == ["table_schema"]


def test_foreign_draws_are_refused():
    with pytest.raises(ValueError, match="carry no table"):
        unpack(xr.Dataset(), np.zeros((2, 1)))
