"""Any pandas index as bytes that netCDF can hold, without pickle."""

import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

# Labels that JSON lacks travel as {kind: text}. A datetime is also a date, so it comes first.
_KINDS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "na": (type(pd.NA), lambda _: pd.NA),
    "timestamp": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "decimal": (Decimal, Decimal),
    "uuid": (UUID, UUID),
}


def encode_index(index: pd.Index) -> NDArray[np.uint8]:
    """The index as a compressed Arrow stream. Labels of an unknown class become their text."""
    header: dict[str, Any] = {
        "names": [_plain(name) for name in index.names],
        "multi": isinstance(index, pd.MultiIndex),
        "levels": [],
    }
    columns = {}
    if isinstance(index, pd.RangeIndex):
        header["range"] = [index.start, index.stop, index.step]
    else:
        for position in range(index.nlevels):
            level = index.get_level_values(position)
            columns[str(position)], description = _encode_level(level)
            header["levels"].append(description)
    table = pa.Table.from_pandas(pd.DataFrame(columns), preserve_index=False)
    table = table.replace_schema_metadata({**table.schema.metadata, b"index": json.dumps(header)})
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8).copy()


def decode_index(encoded: ArrayLike) -> pd.Index:
    """The inverse of `encode_index`."""
    table = pa.ipc.open_stream(np.asarray(encoded, np.uint8).tobytes()).read_all()
    header = json.loads(table.schema.metadata[b"index"])
    names = [_label(name) for name in header["names"]]
    if "range" in header:
        return pd.RangeIndex(*header["range"], name=names[0])
    frame = table.to_pandas()
    levels = [_decode_level(frame[str(at)], how) for at, how in enumerate(header["levels"])]
    if header["multi"]:
        return pd.MultiIndex.from_arrays(levels, names=names)
    levels[0].name = names[0]
    return levels[0]


def _encode_level(level: pd.Index) -> tuple[Any, dict[str, Any]]:
    if isinstance(level, pd.CategoricalIndex):
        categories = encode_index(level.categories).tobytes().hex()
        return level.codes, {"categories": categories, "ordered": bool(level.ordered)}
    if level.dtype != object:
        return level.array, {"regular": getattr(level, "freq", None) is not None}
    return [json.dumps(_plain(label)) for label in level], {"json": True}


def _decode_level(column: pd.Series, how: dict[str, Any]) -> pd.Index:
    if "categories" in how:
        categories = decode_index(np.frombuffer(bytes.fromhex(how["categories"]), np.uint8))
        return pd.Index(pd.Categorical.from_codes(column, categories, how["ordered"]))
    if "json" in how:
        labels = json.loads(f"[{','.join(column)}]")
        return pd.Index(list(map(_label, labels)), dtype=object, tupleize_cols=False)
    level = pd.Index(column)
    if how["regular"] and isinstance(level, pd.DatetimeIndex | pd.TimedeltaIndex):
        return type(level)(level, freq="infer")
    return level


def _plain(label: Any) -> Any:
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return list(map(_plain, label))
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    for kind, (cls, _) in _KINDS.items():
        if isinstance(label, cls):
            return {kind: str(label)}
    return str(label)


def _label(plain: Any) -> Any:
    if isinstance(plain, list):
        return tuple(map(_label, plain))
    if isinstance(plain, dict):
        [(kind, text)] = plain.items()
        return bytes.fromhex(text) if kind == "bytes" else _KINDS[kind][1](text)
    return plain
