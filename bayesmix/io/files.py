"""Read a table from a file as people save it."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from bayesmix.data.frames import column_names, find_columns, listed
from bayesmix.data.table import DataWarning
from bayesmix.io import delimited, numerals
from bayesmix.io import table_bounds as bounds
from bayesmix.support.limits import require_memory

if TYPE_CHECKING:
    from bayesmix.io.workbook import Sheet


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | Literal["infer"] | None = "infer",
    columns: Sequence[str] | None = None,
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or xlsx file.

    Titles above the header, blank lines, spaces around values and the usual spellings of a missing
    value are understood. What could be read in two ways is an error that names the line.

    Parameters
    ----------
    path : str or path
        Read by its suffix: .parquet, .pq, .xlsx or .xlsm; anything else is text, gzipped if .gz.
    encoding : str
        Of a text file.
    sheet : str or int, optional
        The name or position of a sheet. Needed when several hold numbers.
    sep : str, optional
        The one character between cells. By default a tab, semicolon, bar, comma or space.
    decimal : {".", ","}, optional
        The decimal mark; the other one may then group thousands. By default the cells decide.
    header : int, None or "infer"
        The number of lines above the header, or None if there is no header.
    columns : sequence of str, optional
        Read only these columns.
    text : sequence of str
        Columns to keep as text, even if most of their cells are numbers.

    Returns
    -------
    pandas.DataFrame
        Columns without a header are named x0, x1, ...
    """
    cells = read_cells(path, encoding=encoding, sheet=sheet, sep=sep, header=header)
    return cells.convert(decimal=decimal, columns=columns, text=text)[0]


@dataclass(frozen=True)
class Cells:
    """A file's table before its numbers are read: text by line number, or Parquet as stored."""

    written: pd.DataFrame
    faults: dict[str, str] = field(default_factory=dict)  # Why a column cannot be used.
    is_text: bool = True
    usual_decimal: str | None = "."

    @property
    def names(self) -> list[str]:
        return list(self.written)

    def convert(
        self,
        *,
        decimal: str | None = None,
        columns: Sequence[str] | None = None,
        text: Sequence[str] = (),
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The table that `read_table` returns, and every column as written, on the same rows."""
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
        text = find_columns(text, self.names, "text")
        table = self.written[find_columns(columns, self.names, "columns") or self.names]
        if unusable := [name for name in table if name in self.faults]:
            raise ValueError(f"Cannot read column {unusable[0]!r}. {self.faults[unusable[0]]}")
        if not self.is_text:
            return table, self.written
        empty = self.written.isin(bounds.EMPTY).all(axis=1)
        table = numerals.convert(table[~empty], decimal, self.usual_decimal, text)
        if lines := bounds.missing_rows(self.written, empty):
            warnings.warn(
                f"Empty lines are kept as rows with every value missing: {listed(lines)}.",
                DataWarning,
                stacklevel=3,
            )
            table = table.reindex(table.index.union(lines))
        return table.reset_index(drop=True), self.written.loc[table.index].reset_index(drop=True)


def read_cells(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    sep: str | None = None,
    header: int | Literal["infer"] | None = "infer",
) -> Cells:
    """The first half of `read_table`, for callers that also need the cells as written."""
    if sep is not None and len(sep) != 1:
        raise ValueError(f"sep must be one character, not {sep!r}.")
    if header not in ("infer", None) and (type(header) is not int or header < 0):
        raise ValueError(f"header must be the number of lines above it, or None, not {header!r}.")
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        stored = pd.read_parquet(path)
        return Cells(stored.set_axis(column_names(stored), axis=1), is_text=False)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ValueError(f"{suffix} files are not supported. Save the sheet as .xlsx or .csv.")
    require_memory(6 * path.stat().st_size, f"Reading {path.name}", "Save it as Parquet.")

    if suffix in (".xlsx", ".xlsm"):
        from bayesmix.io.workbook import read_sheet  # openpyxl is slow to import.

        return _of_sheet(read_sheet(path, sheet), header)
    grid, widths, sep = delimited.read_grid(path, encoding, sep)
    header, start = _locate(grid, header)
    grid = delimited.align(grid, widths, header, start)
    # Semicolons are the mark of places where 1.234 is over a thousand.
    usual = None if sep == ";" and grid.shape[1] > 1 else "."
    names = bounds.name_columns(grid, header, start)
    return Cells(bounds.extract(grid, names, start), usual_decimal=usual)


def _of_sheet(sheet: "Sheet", header: Any) -> Cells:
    grid = sheet.grid()
    header, start = _locate(grid, header)
    while header is not None and start < len(grid) and grid.iloc[start].equals(grid.iloc[header]):
        start += 1  # The names are merged over several rows.
    names = bounds.name_columns(grid, header, start)
    faults: dict[str, str] = {}
    for (line, position), fault in sheet.faults.items():
        if line - 1 == header:
            raise ValueError(fault)
        if line > start:
            faults.setdefault(names[position], fault)
    return Cells(bounds.extract(sheet.grid(start) if sheet.merges else grid, names, start), faults)


def _locate(grid: pd.DataFrame, header: Any) -> tuple[int | None, int]:
    if header is None:
        return None, 0
    if header != "infer":
        if header >= len(grid):
            raise ValueError(f"header={header}, but the file has only {len(grid)} lines.")
        return header, header + 1
    head = grid.head(bounds.HEAD_LINES).to_numpy().tolist()
    if not any(map(any, head)):
        raise ValueError(f"The file is empty, at least in its first {bounds.HEAD_LINES} lines.")
    return bounds.find_header(head)
