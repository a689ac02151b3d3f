"""A CSV or TSV file as a grid of text cells."""

import csv
import gzip
import io
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesmix.io.grid import BLANK, Grid, as_texts
from bayesmix.io.numerals import is_number, is_word
from bayesmix.io.table_bounds import HEAD_LINES, numeric_columns
from bayesmix.support.arrays import Integers
from bayesmix.support.limits import require_variables

_CHARACTERS_AT_ONCE = 2**21
_START_OF_A_LONG_LINE = 10_000  # characters


def read_grid(path: Path, encoding: str, sep: str | None) -> tuple[Grid, Integers, str]:
    """The stripped cells; the number of cells in each row; and the separator."""
    try:
        with _open(path, encoding) as file:
            lines = list(islice(file, HEAD_LINES))
        if any("\0" in line for line in lines):
            raise UnicodeError("it holds zero bytes")
        sep = sep or _find_separator([_shortened(line) for line in lines if line.strip()])
        require_variables(_usual_width(_split(lines[-3:], sep)))
        with _open(path, encoding) as file:
            batches = list(_read_batches(file, sep, lines))
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not {encoding} text. Name its encoding with the encoding option, "
            "such as encoding='cp1252' for Excel on Windows, or 'utf-16'."
        ) from error
    except csv.Error as error:
        raise ValueError(f"{path.name} has a quote that is never closed ({error}).") from error
    if not any(batch.widths.any() for batch in batches):
        raise ValueError("The file is empty: it has no rows.")
    cells, widths, starts = zip(*batches, strict=True)
    grid = Grid.of(cells, all_widths := np.concatenate(widths), np.concatenate(starts))
    return grid, all_widths, sep


class _Batch(NamedTuple):
    cells: pa.LargeStringArray  # row after row
    widths: Integers
    lines: Integers  # on which the rows start


def _read_batches(file: TextIO, sep: str, head: list[str]) -> Iterator[_Batch]:
    line, swallows_rows = 1, _swallowing(head, sep)
    while text := file.read(_CHARACTERS_AT_ONCE) + file.readline():
        if batch := _cut(text, sep, line):
            line += len(batch.lines)
        else:
            batch, line = _parse(list(io.StringIO(text)), file, sep, line, swallows_rows)
        yield batch._replace(cells=pc.utf8_trim_whitespace(batch.cells))


def _cut(text: str, sep: str, first_line: int) -> _Batch | None:
    """Many times quicker than `_parse`, but only if quotes enclose whole cells on single lines."""
    if sep in ' "' or not sep.isascii():
        return None
    data = np.frombuffer(bytearray(text.removesuffix("\n") + "\n", "utf-8"), np.uint8)
    is_end = (data == ord(sep)) | (data == ord("\n"))
    ends, quotes = np.flatnonzero(is_end), np.flatnonzero(data == ord('"'))
    if len(quotes):
        is_quoted = quotes.searchsorted(ends) % 2 == 1
        are_whole = is_end[quotes[::2] - 1].all() and is_end[quotes[1::2] + 1].all()
        if not are_whole or (data[ends[is_quoted]] == ord("\n")).any():
            return None
        ends = ends[~is_quoted]
    lasts = np.flatnonzero(data[ends] == ord("\n"))
    data[ends] = data[quotes] = ord(" ")  # They go with their cells, which are then stripped.
    buffers = map(pa.py_buffer, (np.append(0, ends + 1).astype(np.int64), data))
    cells, widths = (
        pa.LargeStringArray.from_buffers(len(ends), *buffers),
        np.diff(lasts, prepend=-1),
    )
    if (is_empty := np.diff(ends[lasts], prepend=-1) == 1).any():  # Such a line has no cell.
        cells, widths = pc.filter(cells, ~is_empty.repeat(widths)), widths - is_empty
    return _Batch(cells, widths, first_line + np.arange(len(widths)))


def _parse(
    lines: list[str],
    rest: TextIO,
    sep: str,
    first_line: int,
    swallows_rows: Callable[[list[str]], bool],
) -> tuple[_Batch, int]:
    """The rows that start on these lines, and the line of the next."""
    reader = csv.reader(chain(lines, rest, _past_the_end()), delimiter=sep, skipinitialspace=True)
    cells, widths, starts, n_read = list[str](), [], [], 0
    try:
        for row in reader:
            if reader.line_num > n_read + 1 and swallows_rows(row):
                raise csv.Error("the lines below it would be read as one cell")
            cells += row
            widths.append(len(row))
            starts.append(n_read)
            if (n_read := reader.line_num) >= len(lines):
                break
    except csv.Error as error:
        raise ValueError(
            f"Line {first_line + n_read} has a quote that is not closed on that line: {error}. "
            'Delete it, or write the cell in quotes with its own quotes doubled, as in "5"" pipe".'
        ) from error
    batch = _Batch(as_texts(cells), np.array(widths), first_line + np.array(starts))
    return batch, first_line + n_read


def _past_the_end() -> Iterator[str]:
    """A reader asks for more only inside quotes."""
    yield from ()
    raise csv.Error("the file ends inside it")


def _swallowing(head: list[str], sep: str) -> Callable[[list[str]], bool]:
    """Tells whether a cell's line breaks part rows of the table, and not the lines of a remark."""

    @cache
    def usual() -> tuple[int, list[int]]:
        rows = _split(head, sep)
        return _usual_width(rows), numeric_columns(rows)

    def swallows_rows(row: list[str]) -> bool:
        width, numeric = usual()
        text = sep.join(cell if "\n" in cell else cell.replace(sep, "") for cell in row)
        lines = csv.reader(text.split("\n"), delimiter=sep, skipinitialspace=True, quotechar=None)
        full = [cells for cells in lines if len(cells) == width]
        return sum(not any(is_word(cells[j]) for j in numeric if j < width) for cells in full) > 1

    return swallows_rows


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


def _shortened(line: str) -> str:
    """Under a separator that it lacks, a wide table's line would be one cell, and too long."""
    if len(line) < csv.field_size_limit():
        return line
    start = line[:_START_OF_A_LONG_LINE]
    return start + '"' * (start.count('"') % 2) + "\n"


def _find_separator(lines: list[str]) -> str:
    """The first that cuts out columns of numbers. Commas come late: they may be decimal marks."""
    top = next((at for at, line in enumerate(lines) if is_number(line)), 0)
    named = top and len(_split(lines[top - 1 : top], ",")[0]) == 1
    if named and sum(map(is_word, lines[top:])) < len(lines[top:]) / 2:
        return ";"  # One name above lines such as 0,13 is one column.
    splits = {sep: _split(lines, sep) for sep in "\t;|, "}
    cutting = [sep for sep, rows in splits.items() if _usual_width(rows) > 1]
    with_numbers = [sep for sep in cutting if len(numeric_columns(splits[sep])) > (sep == " ")]
    return [*with_numbers, *(sep for sep in cutting if sep != " "), ","][0]


def align(grid: Grid, widths: Integers, header: int | None, start: int) -> Grid:
    """Drop blank lines, and refuse a line whose cells cannot be matched to the columns."""
    filled = grid.filled()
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
            if not grid[rows].column(0).is_unique or (widths[rows] != width).any():
                width -= 1
            else:
                grid.places[header] = [BLANK, *grid.places[header, :-1]]
        else:
            width = np.clip(width, named, widths[header])
    bad = rows[(widths[rows] < width) | filled[rows, width:].any(axis=1)]
    if len(bad):
        cells = grid.row(bad[0])[: widths[bad[0]]]
        raise ValueError(
            f"Line {grid.lines[bad[0]]} has {len(cells)} cells where the table has {width}: "
            f"{cells[:12]}. Give each line a cell per column, quote cells that hold the separator, "
            "and delete notes below the table."
        )
    blank = (widths <= 1) & ~filled[:, 0] & (np.arange(len(grid)) >= start)
    if width == 1:  # Here a blank line is how a missing value looks, except at the end.
        blank &= (widths == 0) & (np.arange(len(grid)) > rows[-1])
    return grid[~blank]
