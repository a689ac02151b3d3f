from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

from bayesmix.data.schema import Schema
from bayesmix.data.table import DataWarning
from bayesmix.families.tables import as_table, conform

pytestmark = pytest.mark.filterwarnings("error")


def named(x):
    return pd.DataFrame(x, columns=["a", "b"])


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    ("wrap", "names"),
    [
        (np.array, "x0 x1"),
        (np.asfortranarray, "x0 x1"),
        (read_only, "x0 x1"),
        (np.ndarray.tolist, "x0 x1"),
        (pd.DataFrame, "x0 x1"),
        (xr.DataArray, "x0 x1"),
        (named, "a b"),
        (lambda x: named(x).astype("Float64"), "a b"),
        (lambda x: named(x).astype("float64[pyarrow]"), "a b"),
        (lambda x: named(x).astype(object), "a b"),
        (lambda x: named(x).map(Decimal), "a b"),
        (lambda x: named(x).map(" {!r} ".format), "a b"),
        (lambda x: named(x).to_dict("list"), "a b"),
        (lambda x: named(x).to_dict("records"), "a b"),
        (lambda x: named(x).to_records(index=False), "a b"),
        (lambda x: named(x).to_xarray(), "a b"),
        (lambda x: pl.from_pandas(named(x)), "a b"),
        (lambda x: pl.from_pandas(named(x)).lazy(), "a b"),
        (lambda x: xr.DataArray(x, dims=("i", "j"), coords={"j": ["a", "b"]}), "a b"),
        (lambda x: pd.DataFrame(x, columns=[2019, 2.5]), "2019.0 2.5"),
        (lambda x: pd.DataFrame(x, columns=[["a", "a"], ["u", ""]]), "a_u a"),
    ],
)
def test_every_container_gives_the_same_rows(blobs, wrap, names):
    blobs[3, 1] = np.nan
    blobs[5] = np.nan
    table = as_table(wrap(blobs))
    np.testing.assert_array_equal(table.values, blobs)
    assert table.values.flags.c_contiguous
    assert table.schema.columns == tuple(names.split())
    assert as_table(table) is table


@pytest.mark.parametrize("wrap", [np.array, list, pd.Series, pl.Series, xr.DataArray])
def test_one_dimension_is_one_column(blobs, wrap):
    table = as_table(wrap(blobs[:, 0]))
    np.testing.assert_array_equal(table.values, blobs[:, :1])
    assert table.schema.columns == ("x0",)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_masked_cells_are_missing(blobs, dtype):
    x = (100 * blobs).astype(dtype)
    expected = np.where(blobs > 7, np.nan, x)
    np.testing.assert_array_equal(as_table(np.ma.masked_where(blobs > 7, x)).values, expected)


def test_later_changes_to_the_input_do_not_reach_the_table(blobs):
    labels, weights, before = np.arange(300) * 2, np.full(300, 2), blobs.copy()
    frame = pd.DataFrame(blobs, pd.Index(labels, copy=False), copy=False)
    table = as_table(frame, weights=weights)
    np.testing.assert_array_equal(blobs, before)
    blobs[:], labels[:], weights[:] = 0, 0, 0
    frame.index.name = "changed"
    np.testing.assert_array_equal(table.values, before)
    assert (table.index[-1], table.index.name, table.total_weight) == (598, None, 600)


def with_cell(x, value):
    frame = named(x).astype(object)
    frame.loc[7, "b"] = value
    return frame


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda x: x[:0], {}, "no rows"),
        (lambda x: [], {}, "no rows"),
        (lambda x: x[:1], {}, "one row"),
        (lambda x: x[:, :0], {}, "no usable"),
        (lambda x: x.reshape(30, 10, 2), {}, r"\(30, 10, 2\)"),
        (lambda x: [[1, 2], [3]], {}, "different lengths"),
        (lambda x: with_cell(x, -np.inf), {}, "'b' has -inf in row 7.*infinite"),
        (lambda x: with_cell(x, "oops"), {}, "'b' has 'oops' in row 7"),
        (lambda x: with_cell(x, 1e200), {}, "'b'.*row 7.*too large"),
        (lambda x: x * [1, 1e-200], {}, "'x1'.*too small"),
        (lambda x: x * [1, np.nan], {}, "'x1'.*missing"),
        (lambda x: named(x).assign(b=None), {}, "'b'.*missing"),
        (lambda x: x + 1j, {}, "Complex.*'x0'"),
        (lambda x: pd.DataFrame(x, columns=["a", "a"]), {}, "Duplicate.*'a'"),
        (lambda x: pd.DataFrame(x, columns=[1, "1"]), {}, "Duplicate.*'1'"),
        (lambda x: pd.DataFrame({"a": list("uvw"), "b": 1}), {}, r"no usable.*'a' \(text\)"),
        (lambda x: np.zeros((3, 50_001)), {}, "50,001 columns.*fewer"),
        (named, {"categorical": ["c"]}, "categorical= names 'c'"),
        (named, {"counts": "c"}, "counts= names 'c'"),
        (named, {"counts": ["a"], "categorical": ["a"]}, "both"),
        (lambda x: named(x).round(), {"counts": ["a"]}, "'a'.*negative"),
        (lambda x: named(x).abs(), {"counts": ["a"]}, "'a'.*fractional"),
        (lambda x: np.arange(2000), {"categorical": [0]}, "2,000 levels"),
        (named, {"weights": "w"}, "weights= names 'w'"),
        (named, {"weights": 2}, "one number per row"),
        (named, {"weights": [1, 2]}, "2 entries for 300 rows"),
        (named, {"weights": np.full(300, 0.5)}, "whole numbers.*0.5"),
        (named, {"weights": np.full(300, -1)}, "negative.*-1"),
        (named, {"weights": np.full(300, np.nan)}, "missing"),
        (named, {"weights": np.zeros(300)}, "zero"),
        (named, {"weights": np.full(300, 2**60)}, "limit"),
        (named, {"weights": pd.Series(1, range(1, 301))}, "index"),
        (as_table, {"weights": np.ones(300)}, "already"),
    ],
)
def test_errors_name_the_cause(blobs, spoil, options, message):
    with pytest.raises(ValueError, match=message):
        as_table(spoil(blobs), **options)


@pytest.mark.parametrize("data", ["data.csv", None, 3.0])
def test_what_is_no_table_is_a_type_error(data):
    with pytest.raises(TypeError, match="Expected a table"):
        as_table(data)


def test_weights_come_as_array_series_or_name(blobs, rng):
    weights = rng.integers(0, 4, 300)
    frame = named(blobs).set_axis(rng.permutation(300))
    shuffled = pd.Series(weights, frame.index).sort_index()
    for data, given in [(frame, weights), (frame, shuffled), (frame.assign(w=weights), "w")]:
        table = as_table(data, weights=given)
        np.testing.assert_array_equal(table.weights, weights, strict=True)
        np.testing.assert_array_equal(table.values, blobs)


@pytest.fixture
def mixed(blobs, rng):
    return pd.DataFrame(
        {
            "n": rng.poisson(3, 300),
            "a": blobs[:, 0],
            "name": [f"p{i}" for i in range(300)],
            "colour": np.resize(np.array(["red", "blue", None]), 300),
            "grade": np.resize([3, 1, np.nan, 2], 300),
            "flag": np.resize([True, False], 300),
            "size": pd.Categorical(np.resize(["S", "L"], 300), ["S", "M", "L"]),
            "b": blobs[:, 1],
        }
    )


@pytest.fixture
def table(mixed):
    with pytest.warns(DataWarning, match="'name'"):
        return as_table(mixed, categorical=["colour", "grade", "flag", "size"], counts=["n"])


def test_kinds_come_in_order_and_levels_keep_their_types(mixed, table):
    assert table.schema.columns == ("a", "b", "colour", "grade", "flag", "size", "n")
    expected = [[1, 2, 1, 0], [0, 0, 0, 1], [np.nan, np.nan, 1, 0]]
    np.testing.assert_array_equal(table.values[:3, 2:6], expected)
    np.testing.assert_array_equal(table.values[:, 6], mixed["n"])
    restored = Schema.from_json(table.schema.to_json())
    assert restored == table.schema
    levels = list(restored.categorical.values())
    assert repr(levels) == "[('blue', 'red'), (1, 2, 3), (False, True), ('S', 'L')]"


@pytest.mark.parametrize(
    ("pick", "rows"),
    [
        (lambda d: d.iloc[:, ::-1].assign(extra="x"), slice(None)),
        (lambda d: d.drop(columns="name").astype({"flag": str}), slice(None)),
        (lambda d: d.to_numpy(), slice(None)),
        (lambda d: d.drop(columns="name").to_numpy(), slice(None)),
        (pl.from_pandas, slice(None)),
        (lambda d: d.iloc[2], [2]),
        (lambda d: d.iloc[2].to_dict(), [2]),
        (lambda d: d.iloc[1].tolist(), [1]),
        (lambda d: d.to_numpy()[2], [2]),
    ],
)
def test_conform_reads_rows_as_they_were_fitted(mixed, table, pick, rows):
    np.testing.assert_array_equal(conform(pick(mixed), table.schema).values, table.values[rows])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.drop(columns="b"), "missing the column 'b'"),
        (lambda d: d.assign(a=np.inf), "'a'.*infinite"),
        (lambda d: d.assign(a="x"), "'a'.*not a number"),
        (lambda d: d.assign(n=-1), "'n'.*negative"),
        (lambda d: d.rename(columns={"name": "a"}), "Duplicate.*'a'"),
        (lambda d: np.zeros((4, 3)), "3 columns.*expects 7.*all 8"),
        (lambda d: d[:0], "no rows"),
        (lambda d: [], "no rows"),
        (lambda d: as_table(d[["a", "b"]]), "other columns"),
    ],
)
def test_conform_errors_name_the_cause(mixed, table, spoil, message):
    with pytest.raises(ValueError, match=message):
        conform(spoil(mixed), table.schema)


def test_conform_with_one_variable_takes_a_vector_as_rows(blobs):
    schema = as_table(named(blobs)[["b"]]).schema
    for rows in ([1, np.nan], np.array([1, np.nan]), pd.Series([1, None], name="b")):
        np.testing.assert_array_equal(conform(rows, schema).values, [[1], [np.nan]])
    assert conform(named(blobs).iloc[4], schema).values.tolist() == [[blobs[4, 1]]]


def test_conform_follows_numbered_columns(blobs):
    schema = as_table(blobs).schema
    for rows in (pd.DataFrame(blobs)[[1, 0]], named(blobs)):
        np.testing.assert_array_equal(conform(rows, schema).values, blobs)
