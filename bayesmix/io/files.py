"""Read a table from a file as people save it."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile

import pandas as pd

from bayesmix.data.frames import column_names, find_columns, listed
from bayesmix.data.table import DataWarning
from bayesmix.io import delimited, numerals
from bayesmix.io import table_bounds as layout
from bayesmix.support.limits import require_memory, require_variables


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
        if not self.is_text:
            return table, self.written
        empty = self.written.isin(layout.EMPTY).all(axis=1)
        table = numerals.convert(table[~empty], decimal, self.usual_decimal, text)
        if lines := layout.missing_rows(self.written, empty):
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

    widths = None
    if suffix in (".xlsx", ".xlsm"):
        grid = _read_sheet(path, sheet)
    else:
        grid, widths, sep = delimited.read_grid(path, encoding, sep)
    grid = grid.fillna("").apply(lambda column: column.str.strip())
    grid.index += 1
    header, start = _locate(grid, header)
    if widths is not None:
        grid = delimited.align(grid, widths, header, start)
    # Semicolons are the mark of places where 1.234 is over a thousand.
    usual = None if sep == ";" and grid.shape[1] > 1 else "."
    return Cells(layout.extract(grid, header, start), usual_decimal=usual)


def _locate(grid: pd.DataFrame, header: Any) -> tuple[int | None, int]:
    if header is None:
        return None, 0
    if header != "infer":
        if header >= len(grid):
            raise ValueError(f"header={header}, but the file has only {len(grid)} lines.")
        return header, header + 1
    head = grid.head(layout.HEAD_LINES).to_numpy().tolist()
    if not any(map(any, head)):
        raise ValueError(f"The file is empty, at least in its first {layout.HEAD_LINES} lines.")
    return layout.find_header(head)


def _read_sheet(path: Path, sheet: str | int | None) -> pd.DataFrame:
    try:
        book = pd.ExcelFile(path, engine="openpyxl")
    except (BadZipFile, KeyError) as error:
        raise ValueError(f"{path.name} is not an xlsx workbook, or is damaged.") from error
    with book:
        names = book.sheet_names

        def cells(name: str | int, n_rows: int | None = None) -> pd.DataFrame:
            frame = pd.read_excel(
                book, name, header=None, dtype=object, na_filter=False, nrows=n_rows
            )
            require_variables(frame.shape[1])
            return frame.map(_spell).astype(str)

        if sheet is None:
            heads = {name: cells(name, layout.HEAD_LINES).to_numpy().tolist() for name in names}
            filled = [name for name in names if heads[name]]
            tables = [name for name in filled if layout.numeric_columns(heads[name])] or filled
            if len(tables) > 1:
                raise ValueError(f"The sheets {listed(tables)} all hold data. Choose with sheet=.")
            sheet = tables[0] if tables else 0
        if sheet not in (*names, *range(len(names))):
            raise ValueError(f"There is no sheet {sheet!r}. The sheets are {listed(names)}.")
        return cells(sheet)


def _spell(cell: Any) -> str:
    # A fourth decimal keeps a stored 1.234 from being taken for a thousand.
    three_decimals = isinstance(cell, float) and str(cell)[-4:-3] == "." and "e" not in str(cell)
    return str(cell) + "0" * three_decimals
