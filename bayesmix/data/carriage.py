"""Carry a table's schema and index through PyMC, which passes on only arrays and coordinates.

Each travels as the one text coordinate of a placeholder array. The `row` dimension stays bare, so
that `pm.set_data` can change its length.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayesmix.data.indexes import decode_index, encode_index
from bayesmix.data.remote import Remote, Ticket, redeem
from bayesmix.data.schema import Schema
from bayesmix.data.table import Table

if TYPE_CHECKING:
    import xarray as xr

TICKET = "remote_json"
Parcel = tuple[NDArray[np.float64], tuple[str, ...], dict[str, list[str]]]


def pack(table: Table) -> dict[str, Parcel]:
    """From a name to the (values, dims, coords) of each `pm.Data` that the model must hold."""
    parcels = {"table_schema": _parcel("schema_json", table.schema.to_json())}
    if not table.index.identical(pd.RangeIndex(len(table.index))):
        encoded = b64encode(encode_index(table.index).tobytes()).decode()
        parcels["table_index"] = _parcel("index_base64", encoded)
    if table.remote:
        parcels["table_remote"] = _parcel(TICKET, Ticket.of(table.remote, table.values))
    return parcels


def find_remote(coords: Mapping[str, Any], rows: NDArray[np.float64]) -> Remote | None:
    """The Dask collection behind a model with these coordinates and rows."""
    return redeem(coords[TICKET][0], rows) if TICKET in coords else None


def check_discrete(rows: NDArray[np.float64], n_levels: tuple[int, ...], n_counts: int) -> None:
    """Kernels use codes and counts as indices unchecked, and carried rows may have been changed."""
    limits = (*n_levels, *[np.inf] * n_counts)
    for column, limit in enumerate(limits, start=rows.shape[1] - len(limits)):
        cells = rows[~np.isnan(rows[:, column]), column]
        if not ((cells == np.round(cells)) & (cells >= 0) & (cells < limit)).all():
            kind = "counts" if limit == np.inf else f"category codes from 0 to {limit - 1}"
            raise ValueError(f"Column {column} of data must hold {kind}.")


def _parcel(dimension: str, text: str) -> Parcel:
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
    if values.shape[1:] != (len(schema.columns),):
        raise ValueError(f"The rows must have {len(schema.columns)} columns, as declared.")
    check_discrete(values, schema.n_levels, len(schema.counts))
    weights = None
    if "row_weights" in constant_data:
        weights = constant_data["row_weights"].to_numpy().astype(np.int64)
    index = pd.RangeIndex(len(values))
    if "index_base64" in constant_data.coords:
        encoded = b64decode(constant_data["index_base64"].item())
        stored = decode_index(np.frombuffer(encoded, np.uint8))
        index = stored if len(stored) == len(values) else index
    remote = None
    if TICKET in constant_data.coords:
        # A coordinate is plain text, so `bm.sample` also leaves the ticket itself in `encoding`.
        remote = redeem(constant_data.encoding.get(TICKET) or constant_data[TICKET].item(), values)
    return Table(values, weights, index, schema, remote)
