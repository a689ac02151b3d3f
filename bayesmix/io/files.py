"""Read a table from a file as people save it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesmix.data.frames import column_names, find_columns, listed
from bayesmix.data.reading import warn_caller
from bayesmix.data.table import DataWarning
from bayesmix.io import delimited, numerals
from bayesmix.io import table_bounds as bounds
from bayesmix.io.grid import Grid, column_as_texts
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
    return cells.convert(decimal=decimal, columns=columns, text=text)


class Cells:
    """A file's table as it is stored, which for Parquet is as it is wanted."""

    def __init__(self, stored: pd.DataFrame) -> None:
        self.names = column_names(stored)
        self._stored = stored.set_axis(self.names, axis=1)

    def convert(
        self,
        *,
        decimal: str | None = None,
        columns: Sequence[str] | None = None,
        text: Sequence[str] = (),
    ) -> pd.DataFrame:
        """The table that `read_table` returns."""
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
        text = find_columns(text, self.names, "text")
        return self._read(find_columns(columns, self.names, "columns") or self.names, decimal, text)

    def _read(self, names: list[str], decimal: str | None, text: list[str]) -> pd.DataFrame:
        return self._stored[names]

    def written(self) -> pa.Table:
        """As numbers or text, on the rows that `convert` gives. A named index comes first."""
        stored = self._stored
        stored = stored.reset_index(drop=not any(stored.index.names), allow_duplicates=True)
        columns = [
            pa.array(column) if column.dtype.kind in "iuf" else column_as_texts(_spelt_out(column))
            for _, column in stored.items()
        ]
        return pa.table(columns, list(map(str, stored.columns)))

    def holds(self, name: str, words: list[str]) -> bool:
        """Whether any of a column's cells is written as one of the words."""
        return bool(self._stored[name].isin(words).any())


def _spelt_out(column: pd.Series) -> pd.Series:
    """Bytes in hexadecimal, since they need not be text, and lists without an ellipsis."""
    if column.dtype != object:
        return column
    cells = (cell.hex() if isinstance(cell, bytes) else cell for cell in column)
    return pd.Series([x.tolist() if isinstance(x, np.ndarray) else x for x in cells], dtype=object)


class _TextCells(Cells):
    """Those of a text file or a sheet. `faults` say why some columns cannot be used."""

    def __init__(
        self,
        grid: Grid,
        names: dict[int, str],
        start: int,
        faults: dict[str, str],
        usual_decimal: str | None = ".",
    ) -> None:
        self.names, self._faults, self._usual_decimal = [*names.values()], faults, usual_decimal
        self._positions = {name: j for j, name in enumerate(self.names)}
        cells = bounds.extract(grid, names, start)
        empty = bounds.empty_rows(cells)
        self._missing_lines = bounds.missing_rows(cells, empty)
        self._grid = cells[~empty | np.isin(cells.lines, self._missing_lines)]

    def _read(self, names: list[str], decimal: str | None, text: list[str]) -> pd.DataFrame:
        if unusable := [name for name in names if name in self._faults]:
            raise ValueError(f"Cannot read column {unusable[0]!r}. {self._faults[unusable[0]]}")
        rows = ~np.isin(self._grid.lines, self._missing_lines)
        cells = self._grid[rows, [self._positions[name] for name in names]]
        table = numerals.convert(cells, names, decimal, self._usual_decimal, set(text))
        if lines := self._missing_lines:
            message = f"Empty lines are kept as rows with every value missing: {listed(lines)}."
            warn_caller(message, DataWarning)
            table = table.reindex(self._grid.lines)
        return table.reset_index(drop=True)

    def written(self) -> pa.Table:
        return self._grid.to_arrow(self.names)

    def holds(self, name: str, words: list[str]) -> bool:
        return bool(self._grid.column(self._positions[name]).isin(words).any())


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
        return Cells(pd.read_parquet(path))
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
    usual = None if sep == ";" and grid.width > 1 else "."
    return _TextCells(grid, bounds.name_columns(grid, header, start), start, {}, usual)


def _of_sheet(sheet: "Sheet", header: Any) -> Cells:
    grid = sheet.grid()
    header, start = _locate(grid, header)
    while header is not None and start < len(grid) and grid.row(start) == grid.row(header):
        start += 1  # The names are merged over several rows.
    names = bounds.name_columns(grid, header, start)
    faults: dict[str, str] = {}
    for (line, position), fault in sheet.faults.items():
        if line - 1 == header:
            raise ValueError(fault)
        if line > start:
            faults.setdefault(names[position], fault)
    return _TextCells(sheet.grid(start) if sheet.merges else grid, names, start, faults)


def _locate(grid: Grid, header: Any) -> tuple[int | None, int]:
    if header is None:
        return None, 0
    if header != "infer":
        if header >= len(grid):
            raise ValueError(f"header={header}, but the file has only {len(grid)} lines.")
        return header, header + 1
    head = [grid.row(at) for at in range(min(len(grid), bounds.HEAD_LINES))]
    if not any(map(any, head)):
        raise ValueError(f"The file is empty, at least in its first {bounds.HEAD_LINES} lines.")
    return bounds.find_header(head)
