"""A sheet of an xlsx workbook as a grid of text cells.

openpyxl's streaming mode gives the stored values. What it leaves out is read from the sheet's XML.
"""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import BadZipFile

import numpy as np
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

from bayesmix.data.frames import listed
from bayesmix.io.grid import Grid
from bayesmix.io.numerals import is_number
from bayesmix.io.table_bounds import HEAD_LINES, numeric_columns
from bayesmix.support.limits import require_variables

_XML = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_UNSAVED = "a formula without its value. Recalculate and save the file in a spreadsheet program."


@dataclass
class Sheet:
    """Text cells, the merged ranges, and by (line, position) why some cells have no value."""

    rows: list[list[str]]
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)
    faults: dict[tuple[int, int], str] = field(default_factory=dict)

    def put(self, line: int, position: int, text: str, fault: str = "") -> None:
        self.rows += [[] for _ in range(line - len(self.rows))]
        row = self.rows[line - 1]
        row += [""] * (position + 1 - len(row))
        row[position] = text
        if fault:
            address = f"{get_column_letter(position + 1)}{line}"
            self.faults[line, position] = f"Cell {address} holds {fault}"

    def grid(self, first_data: int | None = None) -> Grid:
        """A merged value fills each of its rows, and from row `first_data` on, its columns too.

        Above the data it stays in one column, or a merged title would look like a header.
        """
        require_variables(width := max(map(len, self.rows), default=0))
        cells = np.array([row + [""] * (width - len(row)) for row in self.rows], object)
        for left, top, right, bottom in self.merges:
            wide = first_data is not None and top > first_data
            merged = cells[top - 1 : bottom, left - 1 : right if wide else left]
            merged[:] = merged[:1, :1].copy()
        return Grid.of_rows(cells.tolist())


def read_sheet(path: Path, wanted: str | int | None) -> Sheet:
    """The sheet of that name or position, or the only one with data."""
    try:
        with path.open("rb") as file:
            reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
            reader.read()
            name = _choose(reader.wb, wanted)
            sheet = _values(reader.wb[name])
            _complete(sheet, reader, name)
    except (BadZipFile, KeyError, SyntaxError, zlib.error) as error:
        raise ValueError(f"{path.name} is not an xlsx workbook, or is damaged.") from error
    return sheet


def _choose(book: Any, wanted: str | int | None) -> str:
    names = [sheet.title for sheet in book.worksheets]
    if wanted is None:
        heads = {name: _values(book[name], HEAD_LINES).rows for name in names}
        filled = [name for name in names if heads[name]]
        tables = [name for name in filled if numeric_columns(heads[name])] or filled
        if len(tables) > 1:
            raise ValueError(f"The sheets {listed(tables)} all hold data. Choose with sheet=.")
        wanted = tables[0] if tables else 0
    if wanted not in (*names, *range(len(names))):
        raise ValueError(f"There is no sheet {wanted!r}. The sheets are {listed(names)}.")
    return wanted if isinstance(wanted, str) else names[wanted]


def _values(stored: Any, n_rows: int | None = None) -> Sheet:
    stored.reset_dimensions()  # Some programs state them wrongly.
    rows = [list(map(_spell, row)) for row in stored.iter_rows(max_row=n_rows, values_only=True)]
    return Sheet(_trimmed(list(map(_trimmed, rows))))


def _trimmed(items: list[Any]) -> list[Any]:
    while items and not items[-1]:  # Formatting alone makes cells, far beyond the table.
        items.pop()
    return items


def _spell(cell: Any) -> str:
    text = "" if cell is None else str(cell).strip()
    if isinstance(cell, float) and "e" not in text:
        # A fourth decimal keeps a stored 1.234 from being taken for a thousand.
        return text + "0" if text[-4:-3] == "." else text.removesuffix(".0")
    return text


def _complete(sheet: Sheet, reader: Any, name: str) -> None:
    """Add the merges, the faults, and the raised marks that would pass for digits."""
    shared = [
        _marked_number(text)
        for part in reader.valid_files
        if part.endswith("sharedStrings.xml")
        for text in _elements(reader.archive.open(part), "si")
    ]
    part = next(rel.target for each, rel in reader.parser.find_sheets() if each.name == name)
    formulas, line = {}, 0
    for element in _elements(reader.archive.open(part), "row", "mergeCell"):
        if span := element.get("ref"):
            sheet.merges.append(range_boundaries(span))
        line, at = int(element.get("r", line + 1)), -1
        for cell in element.findall(f"{_XML}c"):
            at = coordinate_to_tuple(cell.get("r"))[1] - 1 if cell.get("r") else at + 1
            kind, value = cell.get("t"), cell.findtext(f"{_XML}v")
            if kind == "e" and value and value != "#N/A":
                sheet.put(line, at, value, f"{value}. Correct it, or empty it if it is missing.")
            elif cell.find(f"{_XML}f") is not None:
                formulas[line, at] = value if kind == "str" else value or None
            elif marked := shared[int(value)] if kind == "s" and value else _marked_number(cell):
                sheet.put(line, at, marked)
    # XlsxWriter stores 0 for every formula, and asks the next program to recalculate.
    settings = reader.archive.read(reader.parser.workbook_part_name)
    zeros = set(formulas.values()) == {"0"} and re.search(rb'fullCalcOnLoad="(1|true)"', settings)
    for (line, at), value in formulas.items():
        if value is None or zeros:
            sheet.put(line, at, "#VALUE!", _UNSAVED)


def _elements(part: IO[bytes], *names: str) -> Iterator[Element]:
    tags = [_XML + name for name in names]
    with part:
        for _, element in iterparse(part):
            if element.tag in tags:
                yield element
                element.clear()


def _marked_number(text: Element) -> str:
    """A number with raised or lowered digits, as 12.5^1; empty for any other text."""
    runs = []
    for run in text.iter(f"{_XML}r"):
        shifts = {shift.get("val") for shift in run.iter(f"{_XML}vertAlign")} - {"baseline"}
        runs.append("^" * bool(shifts) + run.findtext(f"{_XML}t", ""))
    marked = "".join(runs)
    return marked if "^" in marked and is_number(marked.replace("^", "")) else ""
