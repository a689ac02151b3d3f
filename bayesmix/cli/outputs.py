"""The files that a command writes."""

import csv
import io
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from bayesmix.io.grid import TEXT, as_texts, column_as_texts
from bayesmix.support.atomic import replacing

_ROWS_AT_ONCE = 50_000
_OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".pq", ".tsv", ".gz", ".zip")
_FORMULA = r"^ *[-=+@\t\r\n]"
_SIGNED_NUMBER = r"^[-+][\d.,\s]*([eE][-+]?\d+)?\s?%?$"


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
    rows: pa.Table,
    membership: pd.DataFrame,
    path: str | None,
    cluster_names: pd.Series | None = None,
    typicality: pd.Series | None = None,
) -> None:
    """The input's rows, each with its cluster and probabilities, to a file or standard output."""
    shares = membership.to_numpy()
    labels = shares.argmax(axis=1)
    found: dict[str, Any] = {"cluster": labels}
    if cluster_names is not None:
        found["cluster_name"] = column_as_texts(cluster_names).take(labels)
    found["uncertainty"] = (1 - shares.max(axis=1)).clip(0).round(6)
    found |= {f"probability_{k}": column.round(6) for k, column in enumerate(shares.T)}
    if typicality is not None:  # Fewer digits, but not fewer decimals: the tiny values matter.
        found["typicality"] = typicality.to_numpy("float32")
    names: dict[str, None] = {}
    for name in rows.column_names:
        while name in found or name in names:
            name += "_input"
        names[name] = None
    table = _with_inert_text([*rows.columns, *pa.table(found).columns], [*names, *found])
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
    needs_quotes = pc.any(pc.match_substring_regex(_all_text(table.columns), '[",\r\n]'))
    style = "needed" if needs_quotes.as_py() else "none"
    for batch in table.to_batches(_ROWS_AT_ONCE):
        written = io.BytesIO()
        write_csv(batch, written, WriteOptions(include_header=False, quoting_style=style))
        yield written.getvalue().decode()


def _with_inert_text(columns: list[pa.ChunkedArray], names: list[str]) -> pa.Table:
    texts = _all_text(columns)
    if (inert := _inert(texts)) is not texts:
        n_rows, places = len(columns[0]), (j for j, each in enumerate(columns) if each.type == TEXT)
        for at, j in enumerate(places):
            columns[j] = inert.slice(at * n_rows, n_rows)
    return pa.table(columns, _inert(as_texts(names)).to_pylist())


def _all_text(columns: list[pa.ChunkedArray]) -> pa.LargeStringArray:
    """In one array, since a wide table has too many columns for a call on each."""
    chunks = [chunk for each in columns if each.type == TEXT for chunk in each.chunks]
    return pa.concat_arrays([as_texts([]), *chunks])


def _inert(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_suspect = np.array(pc.match_substring_regex(texts, _FORMULA).fill_null(False))
    is_suspect[is_suspect] = pc.invert(
        pc.match_substring_regex(pc.filter(texts, is_suspect), _SIGNED_NUMBER)
    )
    if not is_suspect.any():
        return texts
    return pc.if_else(is_suspect, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
