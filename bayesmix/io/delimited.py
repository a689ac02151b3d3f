"""A CSV or TSV file as a grid of text cells."""

import csv
import gzip
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmix.io.numerals import is_number, is_word
from bayesmix.io.table_bounds import HEAD_LINES, numeric_columns
from bayesmix.support.limits import require_variables


def read_grid(
    path: Path, encoding: str, sep: str | None
) -> tuple[pd.DataFrame, NDArray[np.int64], str]:
    """The stripped cells, indexed by line; the number of cells in each row; and the separator."""
    try:
        with _open(path, encoding) as file:
            lines = list(islice(file, HEAD_LINES))
        if any("\0" in line for line in lines):
            raise UnicodeError("it holds zero bytes")
        sep = sep or _find_separator([line for line in lines if line.strip()])
        require_variables(_usual_width(_split(lines[-3:], sep)))
        with _open(path, encoding) as file:
            records = _measure(file, sep, _split(lines, sep))
            starts, widths = np.fromiter(records, np.dtype((np.int64, 2))).T
        if not widths.any():
            raise ValueError("The file is empty: it has no rows.")
        require_variables(int(widths.max()))
        with _open(path, encoding) as file:
            grid = pd.read_csv(
                file,
                sep=sep,
                header=None,
                names=range(widths.max()),
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not {encoding} text. Name its encoding with the encoding option, "
            "such as encoding='cp1252' for Excel on Windows, or 'utf-16'."
        ) from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"{path.name} has a quote that is never closed ({error}).") from error
    if grid.shape[1] > len(grid):  # A call for each of so many columns would cost far more.
        cells = pd.Series(grid.to_numpy(object).ravel()).fillna("").str.strip().to_numpy(object)
        grid = pd.DataFrame(cells.reshape(grid.shape), dtype=object)
    else:
        grid = grid.fillna("").apply(lambda column: column.str.strip())
    return grid.set_axis(starts), widths, sep


def _measure(file: TextIO, sep: str, head: list[list[str]]) -> Iterator[tuple[int, int]]:
    """The first line of each row, and its number of cells."""
    width, numeric = _usual_width(head), numeric_columns(head)
    reader, line = csv.reader(file, delimiter=sep, skipinitialspace=True), 1
    try:
        for row in reader:
            if reader.line_num > line and _swallows_rows(row, sep, width, numeric):
                raise csv.Error("the lines below it would be read as one cell")
            yield line, len(row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"Line {line} has a quote that is not closed on that line: {error}. Delete it, or "
            'write the cell in quotes with its own quotes doubled, as in "5"" pipe".'
        ) from error


def _swallows_rows(row: list[str], sep: str, width: int, numeric: list[int]) -> bool:
    """Whether a cell's line breaks part rows of the table, and not the lines of a remark."""
    text = sep.join(cell if "\n" in cell else cell.replace(sep, "") for cell in row)
    lines = csv.reader(text.split("\n"), delimiter=sep, skipinitialspace=True, quotechar=None)
    full = [cells for cells in lines if len(cells) == width]
    return sum(not any(is_word(cells[j]) for j in numeric if j < width) for cells in full) > 1


def _open(path: Path, encoding: str) -> TextIO:
    encoding = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding)
    return path.open(encoding=encoding)


def _split(lines: list[str], sep: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=sep, skipinitialspace=True))


def _usual_width(rows: list[list[str]]) -> int:
    tallies = Counter(len(row) for row in rows if row)
    return max(tallies, key=lambda width: (tallies[width], width), default=0)


def _find_separator(lines: list[str]) -> str:
    """The first that cuts out columns of numbers. Commas come late: they may be decimal marks."""
    top = next((at for at, line in enumerate(lines) if is_number(line)), 0)
    named = top and len(_split(lines[top - 1 : top], ",")[0]) == 1
    if named and sum(map(is_word, lines[top:])) < len(lines[top:]) / 2:
        return ";"  # One name above lines such as 0,13 is one column.
    # With a separator that it lacks, a wide table's line would be one cell, and too long.
    long = [line for line in lines if len(line) >= csv.field_size_limit()]
    splits = {
        sep: _split(lines if all(sep in line for line in long) else [], sep) for sep in "\t;|, "
    }
    cutting = [sep for sep, rows in splits.items() if _usual_width(rows) > 1]
    with_numbers = [sep for sep in cutting if len(numeric_columns(splits[sep])) > (sep == " ")]
    return [*with_numbers, *(sep for sep in cutting if sep != " "), ","][0]


def align(
    grid: pd.DataFrame, widths: NDArray[np.int64], header: int | None, start: int
) -> pd.DataFrame:
    """Drop blank lines, and refuse a line whose cells cannot be matched to the columns."""
    filled = (grid != "").to_numpy(dtype=bool)
    rows = start + np.flatnonzero(filled[start:].any(axis=1))
    if not len(rows):
        return grid
    width = np.bincount(widths[rows]).argmax()
    if header is not None:
        if not filled[header].any():
            raise ValueError(f"header={header} points at line {header + 1}, which is empty.")
        named = int(np.flatnonzero(filled[header])[-1]) + 1
        if widths[header] == width - 1 and filled[rows, width - 1].any():
            # R writes no name above its row names, which are distinct.
            if not grid.iloc[rows, 0].is_unique or (widths[rows] != width).any():
                width -= 1
            else:
                grid.iloc[header] = ["", *grid.iloc[header, :-1]]
        else:
            width = np.clip(width, named, widths[header])
    bad = rows[(widths[rows] < width) | filled[rows, width:].any(axis=1)]
    if len(bad):
        cells = grid.iloc[bad[0], : widths[bad[0]]].tolist()
        raise ValueError(
            f"Line {grid.index[bad[0]]} has {len(cells)} cells where the table has {width}: "
            f"{cells[:12]}. Give each line a cell per column, quote cells that hold the separator, "
            "and delete notes below the table."
        )
    blank = (widths <= 1) & ~filled[:, 0] & (np.arange(len(grid)) >= start)
    if width == 1:  # Here a blank line is how a missing value looks, except at the end.
        blank &= (widths == 0) & (np.arange(len(grid)) > rows[-1])
    return grid[~blank]
