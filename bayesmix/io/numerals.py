"""Numbers as people write them in files: decimal commas, grouped digits, per cent signs."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesmix.data.cells import MISSING_WORDS
from bayesmix.data.screening.identifiers import has_identifier_name

_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
_SIGN = "[-+\N{MINUS SIGN}]?"
_UNIT = re.compile(r"^[$€£¥] ?|(?<=\d)([^\S\t]?[%$€£¥]|[^\S\t][^\d\s]{1,6})$")
_WIDE = 100  # columns
_OTHER = {".": ",", ",": "."}
# A number under each decimal mark, with the other mark or a space between groups of three.
_FORM = {
    mark: rf"{_SIGN}(([1-9]\d{{0,2}}([{other}{_GROUPING}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?"
    for mark, other in _OTHER.items()
}
_NUMBER = re.compile(rf"{_FORM['.']}|{_FORM[',']}|{_SIGN}(?i:inf|infinity)")
# Full-width characters and odd spaces. Unicode's own normal form would also make ¹ a digit.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= dict.fromkeys([*range(0x2000, 0x200B), 0x3000], ord(" "))
# In a column of words, "none" or "-" can be a real answer.
_MISSING_TEXT = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(_UNIT.sub("", cell.strip())))


def is_word(cell: str) -> bool:
    return cell.strip().lower() not in MISSING_WORDS and not is_number(cell)


def convert(
    cells: pd.DataFrame, decimal: str | None, usual: str | None, text: Collection[str]
) -> pd.DataFrame:
    """Turn the columns of numbers among stripped text cells, indexed by line, into numbers.

    `usual` is the decimal mark to assume for 1.234 when no other cell settles it.
    """
    columns, written = {}, {}
    plain = _plain_columns(cells, text) if decimal != "," and cells.shape[1] > _WIDE else {}
    for name in cells:
        if name in plain:
            columns[name] = plain[name]
            continue
        column = cells[name]
        bare = _without_unit(column.mask(column.str.lower().isin(MISSING_WORDS)))
        glimpse = bare.dropna().iloc[:: len(column) // 200 + 1].tolist()
        n_words = sum(map(is_word, glimpse))
        if name in text or 2 * n_words > len(glimpse) or (n_words and has_identifier_name(name)):
            columns[name] = column.mask(column.isin(_MISSING_TEXT))
        else:
            columns[name] = written[name] = bare
    if decimal is None:
        decimal = _decimal_mark(written, usual)
    for name, column in written.items():
        columns[name] = _to_numbers(name, column, decimal)
    return pd.DataFrame(columns, index=cells.index)


def _plain_columns(cells: pd.DataFrame, text: Collection[str]) -> dict[str, Any]:
    """The columns written as a program writes numbers, all at once: a wide table has too many.

    One that proves the decimal point is left out, to be weighed against the other columns.
    """
    flat = pd.Series(cells.to_numpy(object).ravel("F"), dtype=pd.StringDtype("pyarrow"))
    flat = flat.mask(flat.isin(_MISSING_TEXT))

    def matching(pattern: str) -> Any:
        return flat.str.fullmatch(pattern).to_numpy(bool, na_value=True).reshape(-1, len(cells))

    is_plain = matching(r"-?[0-9]{1,15}(\.[0-9]+)?([eE][-+]?[0-9]+)?").all(axis=1)
    is_plain &= ~cells.columns.isin(list(text))
    is_whole = matching("-?[0-9]+").all(axis=1)
    if len(proofs := np.flatnonzero(is_plain & ~matching(_FORM[","]).all(axis=1))):
        is_plain[proofs[0]] = False
    else:
        is_plain &= is_whole
    chosen = pa.array(flat[is_plain.repeat(len(cells))]).cast(pa.float64())
    numbers = chosen.to_numpy(zero_copy_only=False).reshape(-1, len(cells))
    is_whole = is_whole[is_plain] & ~np.isnan(numbers).any(axis=1)
    found = zip(cells.columns[is_plain], numbers, is_whole, strict=True)
    return {name: column.astype(np.int64) if whole else column for name, column, whole in found}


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


def _decimal_mark(columns: dict[str, pd.Series], usual: str | None) -> str:
    """The mark that the cells prove. Some, such as 1,234, can be read with either."""
    proofs: dict[str, str] = {}
    doubts: dict[str, str] = {}
    for name, column in columns.items():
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
