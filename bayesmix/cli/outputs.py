"""The files that a command writes."""

import csv
import io
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from bayesmix.support.atomic import replacing

_ROWS_AT_ONCE = 50_000
_OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".pq", ".tsv", ".gz", ".zip")
_FORMULA = r"^ *[-=+@\t\r\n]"
_SIGNED_NUMBER = r"^[-+][\d.,\s]*([eE][-+]?\d+)?\s?%?$"
_TEXT = pa.large_string()


def check_destinations(outputs: Mapping[str, str | None], inputs: list[str]) -> None:
    """Refuse, before any work, a file that cannot be written or that another one needs."""
    taken = {Path(name).expanduser().resolve(): "an input file" for name in inputs}
    for flag, name in outputs.items():
        if name is None:
            continue
        path = Path(name).expanduser().resolve()
        for other, role in taken.items():
            if path == other or (path.exists() and other.exists() and path.samefile(other)):
                raise ValueError(f"{flag} {name} would overwrite {role}. Choose another name.")
        taken[path] = f"the file for {flag}"
        if path.exists() and not path.is_file():
            raise ValueError(f"Cannot write {flag} {name}: it is a folder or a device.")
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {flag} {name}: there is no folder {path.parent}.")
        if not all(os.access(at, os.W_OK) for at in (path.parent, path) if at.exists()):
            raise ValueError(f"Cannot write {flag} {name}: permission denied.")
    labels = outputs.get("--labels")
    if labels and Path(labels).suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"--labels writes CSV. Give it a name that ends in .csv, not {labels}.")


def write_labels(
    rows: pd.DataFrame,
    membership: pd.DataFrame,
    path: str | None,
    cluster_names: pd.Series | None = None,
    typicality: pd.Series | None = None,
) -> None:
    """The input's rows, each with its cluster and probabilities, to a file or standard output."""
    rows = rows.reset_index(drop=not any(rows.index.names), allow_duplicates=True)
    shares = membership.to_numpy()
    found = pd.DataFrame(shares.round(6), rows.index).add_prefix("probability_")
    found.insert(0, "cluster", shares.argmax(axis=1))
    found.insert(1, "uncertainty", (1 - shares.max(axis=1)).clip(0).round(6))
    if cluster_names is not None:
        found.insert(1, "cluster_name", cluster_names.array[found["cluster"].to_numpy()])
    if typicality is not None:  # Fewer digits, but not fewer decimals: the tiny values matter.
        found["typicality"] = typicality.to_numpy("float32")
    names: dict[str, None] = {}
    for name in map(str, rows.columns):
        while name in found or name in names:
            name += "_input"
        names[name] = None
    header = _inert(_as_text(pd.Series([*names, *found]))).to_pylist()
    table = pa.table(_inert_columns(rows, found), header)
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # It is on its way to a file like any other.
        sys.stdout.writelines(_as_csv(table))
        return
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_as_csv(table))


def _as_csv(table: pa.Table) -> Iterator[str]:
    """Arrow writes many times faster than pandas, but quotes all text or none."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(table.column_names)
    yield header.getvalue()
    texts = [chunk for each in table.columns if each.type == _TEXT for chunk in each.chunks]
    needs_quotes = pc.any(pc.match_substring_regex(pa.chunked_array(texts, _TEXT), '[",\r\n]'))
    style = "needed" if needs_quotes.as_py() else "none"
    for batch in table.to_batches(_ROWS_AT_ONCE):
        written = io.BytesIO()
        write_csv(batch, written, WriteOptions(include_header=False, quoting_style=style))
        yield written.getvalue().decode()


def _inert_columns(*frames: pd.DataFrame) -> list[Any]:
    """The text of all columns goes through `_inert` at once: a wide table has too many."""
    columns = [
        pa.array(column) if column.dtype.kind in "iuf" else _as_text(column)
        for frame in frames
        for _, column in frame.items()
    ]
    places = [j for j, column in enumerate(columns) if column.type == _TEXT]
    texts = pa.chunked_array([chunk for j in places for chunk in columns[j].chunks], _TEXT)
    if (inert := _inert(texts)) is not texts:
        n_rows, inert = len(frames[0]), inert.combine_chunks()
        for at, j in enumerate(places):
            columns[j] = inert.slice(at * n_rows, n_rows)
    return columns


def _as_text(column: pd.Series) -> pa.ChunkedArray:
    texts = pa.array(column.astype("string")).cast(_TEXT)
    return texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])


def _inert(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    suspect = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _SIGNED_NUMBER)
    )
    if not pc.any(suspect).as_py():
        return texts
    return pc.if_else(suspect, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
