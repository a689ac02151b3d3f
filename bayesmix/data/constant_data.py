"""A table's schema, index, store and unheld cells in a model, whose results hold only arrays.

Each travels as the one text coordinate of a placeholder array. The `row` dimension stays bare, so
that `pm.set_data` can change its length.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesmix.data.indexes import decode_index, encode_index
from bayesmix.data.schema import Schema
from bayesmix.data.store import Store, checksum, find_store
from bayesmix.data.table import Table
from bayesmix.support.arrays import Floats

if TYPE_CHECKING:
    import xarray as xr

_STORE, _UNHELD = "remote_json", "unheld_json"
TextVariable = tuple[Floats, tuple[str, ...], dict[str, list[str]]]


def pack(table: Table) -> dict[str, TextVariable]:
    """From a name to the (values, dims, coords) of each `pm.Data` that the model must hold."""
    texts = {"table_schema": _text_variable("schema_json", table.schema.to_json())}
    if not table.index.identical(pd.RangeIndex(len(table.index))):
        encoded = b64encode(encode_index(table.index).tobytes()).decode()
        texts["table_index"] = _text_variable("index_base64", encoded)
    if reference := table.store.reference(table.values):
        texts["table_remote"] = _text_variable(_STORE, reference)
    if table.unheld:
        cells = b64encode(zlib.compress(np.array([*table.unheld.values()]).tobytes())).decode()
        text = json.dumps([checksum(table.values), [*table.unheld], cells])
        texts["table_unheld"] = _text_variable(_UNHELD, text)
    return texts


def store_of(coords: Mapping[str, Any], rows: Floats) -> Store:
    """Where the rows are, for a model with these coordinates and rows."""
    return find_store(coords[_STORE][0] if _STORE in coords else None, rows)


def keep_store(constant_data: "xr.Dataset", coords: Mapping[str, Any]) -> None:
    """Let a result reach its model's rows. As a coordinate, a reference is mere text."""
    if _STORE in coords:
        constant_data.encoding[_STORE] = coords[_STORE][0]


def _text_variable(dimension: str, text: str) -> TextVariable:
    return np.zeros(1), (dimension,), {dimension: [text]}


def unpack(constant_data: "xr.Dataset", rows: ArrayLike | None = None) -> Table:
    """The table behind a result. Its index is 0, 1, ... if the number of rows has changed.

    `rows` is the observed `y`. Without it, `constant_data` must hold the rows as `data`.
    """
    if "schema_json" not in constant_data.coords:
        raise ValueError(
            "These draws carry no table: their constant_data is not that of a bayesmix model."
        )
    schema = Schema.from_json(constant_data["schema_json"].item())
    values = np.ascontiguousarray(constant_data["data"] if rows is None else rows, np.float64)
    weights = None
    if "row_weights" in constant_data:
        weights = constant_data["row_weights"].to_numpy().astype(np.int64)
    index = pd.RangeIndex(len(values))
    if "index_base64" in constant_data.coords:
        encoded = b64decode(constant_data["index_base64"].item())
        stored = decode_index(np.frombuffer(encoded, np.uint8))
        index = stored if len(stored) == len(values) else index
    reference = constant_data[_STORE].item() if _STORE in constant_data.coords else None
    store = find_store(constant_data.encoding.get(_STORE, reference), values)
    survey = constant_data["survey_weights"].values if "survey_weights" in constant_data else None
    unheld = _unheld(constant_data[_UNHELD].item(), values) if _UNHELD in constant_data else {}
    return Table(values, weights, index, schema, store, survey_weights=survey, unheld=unheld)


def _unheld(text: str, values: Floats) -> dict[str, Floats]:
    """Empty if `pm.set_data` or `pm.observe` has replaced the rows that they belonged to."""
    rows_checksum, names, cells = json.loads(text)
    if rows_checksum != checksum(values):
        return {}
    given = np.frombuffer(zlib.decompress(b64decode(cells))).reshape(len(names), -1)
    return dict(zip(names, given, strict=True))
