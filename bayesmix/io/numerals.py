"""Numbers as people write them in files: decimal commas, grouped digits, per cent signs."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmix.data.cells import MISSING_WORDS
from bayesmix.data.screening.identifiers import has_identifier_name
from bayesmix.io.grid import Grid, is_in, may_hold
from bayesmix.support.arrays import Booleans, Floats

_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
_SIGN = "[-+\N{MINUS SIGN}]?"
_UNIT = re.compile(r"^[$€£¥] ?|(?<=\d)([^\S\t]?[%$€£¥]|[^\S\t][^\d\s]{1,6})$")
# As programs write numbers, and with so few digits that a float holds a whole one exactly.
_UNADORNED = r"-?([0-9]{1,15}([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?"
_UNADORNED_NUMBER = re.compile(_UNADORNED)
_FIRST_ROWS = 2
_OTHER = {".": ",", ",": "."}
# A number under each decimal mark, with the other mark or a space between groups of three.
_FORM = {
    mark: rf"{_SIGN}(([1-9]\d{{0,2}}([{other}{_GROUPING}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?"
    for mark, other in _OTHER.items()
}
_MARKED = {mark: f"[{mark}][0-9]|[0-9][{mark}]" for mark in _OTHER}  # A lone dot is a missing cell.
_NUMBER = re.compile(rf"{_FORM['.']}|{_FORM[',']}|{_SIGN}(?i:inf|infinity)")
# Full-width characters and odd spaces. Unicode's own normal form would also make ¹ a digit.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= dict.fromkeys([*range(0x2000, 0x200B), 0x3000], ord(" "))
# In a column of words, "none" or "-" can be a real answer.
_MISSING_TEXT = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]


def is_number(cell: str) -> bool:
    return bool(_UNADORNED_NUMBER.fullmatch(cell) or _NUMBER.fullmatch(_UNIT.sub("", cell.strip())))


def is_word(cell: str) -> bool:
    return cell.strip().lower() not in MISSING_WORDS and not is_number(cell)


def convert(
    cells: Grid, names: Sequence[str], decimal: str | None, usual: str | None, text: Collection[str]
) -> pd.DataFrame:
    """Turn the columns of numbers among stripped cells into numbers, indexed by line.

    `usual` is the decimal mark to assume for 1.234 when no other cell settles it. Columns of
    unadorned numbers are read all at once, and the others one by one.
    """
    numbers, is_text = cells.map(_read_unadorned), np.array([name in text for name in names])
    is_unadorned = ~is_text & ~np.isinf(numbers).any(axis=0)
    unsure = ~is_unadorned & ~is_text  # Those without a digit need no closer look.
    is_text[unsure] = ~cells[:, unsure].matches(r"(?i)\pN|inf").any(axis=0)
    columns: dict[str, Any] = {}
    written = {}
    for j in np.flatnonzero(~is_unadorned).tolist():
        name, column = names[j], cells.column(j)
        if is_text[j] or (bare := _bare_numbers(name, column)) is None:
            columns[name] = column.mask(column.isin(_MISSING_TEXT))
        else:
            written[name] = bare
    marked = {mark: _columns_with(mark, cells, is_unadorned) for mark in _OTHER}
    if decimal is None:
        witnesses = [_witness(mark, cells, names, marked[mark]) for mark in _OTHER]
        decimal = _decimal_mark([*filter(None, witnesses), *written.items()], usual)
    for j in np.flatnonzero(marked[_OTHER[decimal]]).tolist():  # There it groups thousands.
        is_unadorned[j], written[names[j]] = False, cells.column(j).mask(np.isnan(numbers[:, j]))
    for name in filter(written.__contains__, names):
        columns[name] = _to_numbers(name, written[name], decimal)
    is_whole = _whole_columns(cells, numbers, is_unadorned & ~marked[decimal])
    for j in np.flatnonzero(is_unadorned).tolist():
        columns[names[j]] = numbers[:, j].astype(np.int64) if is_whole[j] else numbers[:, j]
    return pd.DataFrame({name: columns[name] for name in names}, index=cells.lines)


def _read_unadorned(texts: pa.LargeStringArray) -> Floats:
    """With either mark as the decimal one. A missing cell is NaN, and any other is infinite."""
    is_read = np.asarray(pc.match_substring_regex(texts, f"^{_UNADORNED}$"))
    numbers, read = np.empty(len(texts)), pc.filter(texts, is_read)
    read = pc.replace_substring(read, ",", ".") if may_hold(read, ",") else read
    numbers[is_read] = read.cast(pa.float64())
    numbers[~is_read] = np.where(is_in(pc.filter(texts, ~is_read), MISSING_WORDS), np.nan, np.inf)
    return numbers


def _bare_numbers(name: str, column: pd.Series) -> pd.Series | None:
    """Without units and words for a missing cell; None if it is a column of text."""
    bare = _without_unit(column.mask(column.str.lower().isin(MISSING_WORDS)))
    glimpse = bare.dropna().iloc[:: len(column) // 200 + 1].tolist()
    n_words = sum(map(is_word, glimpse))
    return None if 2 * n_words > len(glimpse) or (n_words and has_identifier_name(name)) else bare


def _columns_with(mark: str, cells: Grid, among: Booleans) -> Booleans:
    """Those in which a number has the mark."""
    found, among = np.zeros(cells.width, bool), among & may_hold(cells.texts, mark)
    for part in (cells[:_FIRST_ROWS], cells):
        rest = among & ~found
        found[rest] = part[:, rest].matches(_MARKED[mark]).any(axis=0)
    return found


def _whole_columns(cells: Grid, numbers: Floats, unmarked: Booleans) -> Booleans:
    """Those that have no missing cell and no exponent either."""
    found = unmarked & ~np.isnan(numbers).any(axis=0)
    found[found] = ~cells[:, found].matches("[eE]").any(axis=0)
    return found


def _witness(
    mark: str, cells: Grid, names: Sequence[str], marked: Booleans
) -> tuple[str, pd.Series] | None:
    """Of the unadorned numbers with the mark, one that proves it decimal, or else any."""
    if not marked.any():
        return None
    for part in (cells[:_FIRST_ROWS, marked], cells[:, marked]):
        has_mark = part.matches(_MARKED[mark])
        if (proves := has_mark & ~part.matches(f"^({_FORM[_OTHER[mark]]})$")).any():
            break
    j, row = divmod(int((proves if proves.any() else has_mark).T.argmax()), len(part))
    return names[np.flatnonzero(marked)[j]], part[[row]].column(j)


def _without_unit(column: pd.Series) -> pd.Series:
    """Drop a currency sign, per cent sign or unit that every cell has."""
    filled = column.dropna()
    unit = _UNIT.search(filled.iloc[0]) if len(filled) else None
    if unit and filled.str.contains(pattern := _same_unit(unit)).all():
        return column.str.replace(pattern, "", regex=True)
    return column


def _same_unit(unit: re.Match[str]) -> str:
    sign = re.escape(unit[0].strip())
    return f"^{sign} ?" if unit.start() == 0 else f"[ \N{NO-BREAK SPACE}]?{sign}$"


def _decimal_mark(columns: list[tuple[str, pd.Series]], usual: str | None) -> str:
    """The mark that the cells prove. Some, such as 1,234, can be read with either."""
    proofs: dict[str, str] = {}
    doubts: dict[str, str] = {}
    for name, column in columns:
        for mark, other in _OTHER.items():
            if mark in proofs:
                continue
            marked = column[column.str.contains(mark, regex=False, na=False)]
            # The first cells nearly always settle it.
            for part in (marked.iloc[:100], marked):
                part = part[part.str.fullmatch(_FORM[mark])]
                either = part.str.fullmatch(_FORM[other])
                if either.any():
                    doubts.setdefault(mark, _cell(name, part[either]))
                if not either.all():
                    proofs[mark] = _cell(name, part[~either])
                    break
    if len(proofs) == 2:
        raise ValueError(
            f"The file mixes decimal marks: {proofs['.']}, but {proofs[',']}. Use one throughout, "
            "or name a column that is not numeric in text=."
        )
    if proofs:
        return next(iter(proofs))
    if doubt := next((cell for mark, cell in doubts.items() if mark != usual), None):
        raise ValueError(
            f"Ambiguous number: {doubt}, where the mark may be a decimal mark or a thousands "
            "separator. Give the decimal mark: decimal='.' or decimal=','."
        )
    return "."


def _cell(name: str, column: pd.Series) -> str:
    return f"line {column.index[0]} has {column.iloc[0]!r} in column {name!r}"


def _to_numbers(name: str, column: pd.Series, decimal: str) -> pd.Series:
    if decimal == ".":
        try:
            return _cast(column)
        except pa.ArrowInvalid:
            pass
    column = column.str.translate(_PLAIN)
    filled = column.dropna()
    stray = filled[~filled.str.fullmatch(rf"{_FORM[decimal]}|{_SIGN}(?i:inf|infinity)")]
    if len(stray):
        raise ValueError(
            f"Not a number: {_cell(name, stray)}, which otherwise holds numbers. Correct the "
            "cell, empty it if it is missing, or name the column in text=."
        )
    column = column.str.replace(f"[{_OTHER[decimal]}{_GROUPING}]", "", regex=True)
    return _cast(column.str.replace(decimal, ".").str.replace("\N{MINUS SIGN}", "-"))


def _cast(column: pd.Series) -> pd.Series:
    """Correctly rounded floats, or integers when every cell is written as one."""
    numbers = pa.array(column).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if (numbers == np.rint(numbers)).all():
        with suppress(pa.ArrowInvalid):  # Cast from the text, so that long codes keep every digit.
            numbers = pa.array(column).cast(pa.int64()).to_numpy()
    return pd.Series(numbers, column.index, copy=True)
