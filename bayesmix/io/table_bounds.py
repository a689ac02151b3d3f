"""Where the table lies in a grid of text cells: its header, its rows and its columns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmix.data.cells import MISSING_WORDS
from bayesmix.data.frames import default_names, listed, require_distinct
from bayesmix.io.grid import Grid
from bayesmix.io.numerals import is_number, is_word
from bayesmix.support.arrays import Booleans

HEAD_LINES = 100
Rows = Sequence[Sequence[str]]

_EMPTY = ("", "-")
_TITLE = re.compile(r"#|sep=|\S+ \S+ \S")  # A comment, Excel's hint, or three words.
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average)\s*:?", re.IGNORECASE)


def numeric_columns(rows: Rows) -> list[int]:
    """The positions at which the later rows hold more numbers than words."""
    rows = [row for row in rows if any(row)]
    later = rows[len(rows) // 2 :][-20:]
    balance = np.zeros(max(map(len, later), default=0))
    for row in later:
        balance[: len(row)] += [is_number(cell) or -is_word(cell) for cell in row]
    return np.flatnonzero(balance > 0).tolist()


def find_header(rows: Rows) -> tuple[int | None, int]:
    """The position of the header among the first rows, if there is one, and of the first data."""
    filled = [sum(map(bool, row)) for row in rows]
    numeric = numeric_columns(rows)
    if not numeric:
        header = next(at for at, count in enumerate(filled) if 2 * count > max(filled))
        return header, header + 1
    # A title can hold a number too, but it does not fill a row.
    typical = np.median([count for count in filled if count][-20:])
    words, first = [], len(rows)
    for at, row in enumerate(rows):
        words.append(sum(is_word(row[j]) for j in numeric))
        if sum(is_number(row[j]) for j in numeric) > words[at] and filled[at] > typical / 2:
            first = at
            break
    wide = [at for at in range(first) if words[at] and 2 * words[at] >= len(numeric)]
    if typical > 1:
        wide = [at for at in wide if filled[at] > 1 or not rows[at][numeric[0] - 1]]
    if wide:
        header = wide[-1]
        # Of two full lines of words, the second holds units or a mistake, and is reported as such.
        while header - 1 in wide and filled[header - 1] >= filled[header]:
            if typical == 1 and _TITLE.match("".join(rows[header - 1])):
                break
            header -= 1
        return header, header + 1
    if first < len(rows) and (words[first] or _counts_up(rows[first:], numeric)):
        labels = [cell for cell in rows[first] if is_number(cell)]
        if len(labels) > 1 and labels == list(map(str, range(len(labels)))):
            return first, first + 1  # As pandas writes unnamed columns.
        raise ValueError(
            f"Line {first + 1} ({listed(rows[first], 6)}) may be a header or data. Pass "
            f"header={first} if it is the header, or header=None if the file has none."
        )
    # Rows with missing cells just above the first full one are data too.
    while first and not words[first - 1] and filled[first - 1]:
        first -= 1
    return None, first


def _counts_up(rows: Rows, numeric: list[int]) -> bool:
    """Whether the first row rises like years or wavelengths, unlike the rows below it."""

    def runs(row: Sequence[str]) -> bool:
        cells = [row[j].replace(",", ".") for j in numeric if row[j]]
        steps = np.diff(pd.to_numeric(np.array(cells, dtype=object), errors="coerce"))
        return bool(
            len(steps)
            and (steps > 0).all()
            and (len(steps) > 3 or steps.max() % 1 == 0 == np.ptp(steps))
        )

    return runs(rows[0]) and sum(map(runs, rows)) < 1 + len(rows) / 10


def name_columns(grid: Grid, header: int | None, start: int) -> dict[int, str]:
    """The names of the columns by position, without the empty ones that pad a sheet."""
    titles = [""] * grid.width if header is None else grid.row(header)
    is_kept = np.array([bool(title) for title in titles], bool)
    is_kept[~is_kept] = grid[start:, ~is_kept].filled().any(axis=0)
    kept = np.flatnonzero(is_kept).tolist()
    names = [" ".join(titles[j].split()) or f"Unnamed: {at}" for at, j in enumerate(kept)]
    require_distinct(names)
    return dict(zip(kept, default_names(len(kept)) if header is None else names, strict=True))


def extract(grid: Grid, names: dict[int, str], start: int) -> Grid:
    """The named columns from row `start` on."""
    cells = grid[start:, list(names)]
    if not len(filled := np.flatnonzero(~empty_rows(cells))):
        raise ValueError("The file has no rows of data.")
    for j, cell in enumerate(cells.row(filled[-1])):
        if _TOTAL.fullmatch(cell) and (cells.column(j) == cell).sum() == 1:
            line = cells.lines[filled[-1]]
            raise ValueError(f"Line {line} is a {cell!r} row, not an observation. Delete it.")
    return cells


def empty_rows(cells: Grid) -> Booleans:
    # The first cell nearly always settles it.
    empty = np.asarray(cells[:, :1].is_in(_EMPTY).all(axis=1))
    empty[empty] = cells[empty].is_in(_EMPTY).all(axis=1)
    return empty


def missing_rows(cells: Grid, empty: Booleans) -> list[int]:
    """The lines of empty cells that are observations with nothing measured, and not layout."""
    if not empty.any():
        return []
    others = cells[~empty]
    complete = ~others.is_in(MISSING_WORDS).any(axis=0)
    if any(map(is_word, others[:1, complete].row(0))):
        return []  # An observation would have had its name or label, as all the others do.
    lines = cells.lines[empty]
    if complete.all():  # Spreadsheets save unused rows below a table.
        lines = lines[lines < others.lines[-1]]
    return lines.tolist()
