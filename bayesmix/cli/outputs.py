"""The files that a command writes."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv

from bayesmix.support.atomic import replacing

_ROWS_AT_ONCE = 50_000
_OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".pq", ".tsv", ".gz", ".zip")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SIGNED_NUMBER = r"[-+][\d.,\s]*([eE][-+]?\d+)?\s?%?"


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
        found.insert(1, "cluster_name", _inert(cluster_names).array[found["cluster"].to_numpy()])
    if typicality is not None:  # Fewer digits, but not fewer decimals: the tiny values matter.
        found["typicality"] = typicality.to_numpy("float32")
    names: dict[str, None] = {}
    for name in map(str, rows.columns):
        while name in found or name in names:
            name += "_input"
        names[name] = None
    cells = pd.concat([_inert(column) for _, column in rows.items()], axis=1)
    table = pd.concat([cells.set_axis(_inert(pd.Series(list(names))), axis=1), found], axis=1)
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # It is on its way to a file like any other.
        sys.stdout.writelines(_as_csv(table))
        return
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_as_csv(table))


def _as_csv(table: pd.DataFrame) -> Iterator[str]:
    """Arrow writes many times faster than pandas, but quotes all text or none."""
    yield table.head(0).to_csv(index=False, lineterminator="\n")
    texts = table.select_dtypes("string").items()
    needs_quotes = any(column.str.contains('[",\r\n]').any() for _, column in texts)
    options = WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    arrow = pa.table([pa.array(column) for _, column in table.items()], list(table.columns))
    for batch in arrow.to_batches(_ROWS_AT_ONCE):
        written = io.BytesIO()
        write_csv(batch, written, options)
        yield written.getvalue().decode()


def _inert(column: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if column.dtype.kind in "iuf":
        return column
    text = column.astype("string")
    suspect = text.str.lstrip(" ").str.startswith(_FORMULA_STARTS, na=False).astype(bool)
    suspect &= ~text.str.fullmatch(_SIGNED_NUMBER, na=False).astype(bool)
    return text.mask(suspect, "'" + text) if suspect.any() else text
