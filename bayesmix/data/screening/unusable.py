"""Why a column is no measurement: it holds words, dates or names, or does not vary."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmix.data import cells
from bayesmix.data.frames import EXACT_INTEGERS
from bayesmix.data.screening import identifiers
from bayesmix.data.screening.tally import Tally
from bayesmix.support.arrays import Floats
from bayesmix.support.limits import MAX_LEVELS

TEXT, CATEGORIES, TWO_VALUES, LABEL = "text", "categories", "only two values", "a label"
DATE, IDENTIFIER, CONSTANT = "a date or time", "an identifier", "constant"
TOO_MANY_DIGITS = "too many digits"
MAY_BE_CATEGORICAL = frozenset({TEXT, CATEGORIES, TWO_VALUES})

_DATE = re.compile(r"\s*\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b|\s*\d{1,2}:\d\d")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_FEW_MERGED = 0.01  # of the values that float64 rounds
_FEW_ROWS = 20


def numbers_or_reason(name: str, column: pd.Series) -> Floats | str:
    kind = column.dtype
    if kind.kind in "mM" or isinstance(kind, pd.PeriodDtype):
        return DATE
    if isinstance(kind, pd.CategoricalDtype):
        return CATEGORIES
    if kind.kind in "biuf":
        return cells.as_numbers(name, column)
    # Parsing every cell of a long text column would cost more than all the other checks.
    glimpse = column.dropna().iloc[:: len(column) // 1000 + 1]
    numbers, words = cells.parse(name, glimpse)
    if words.any() and identifiers.has_identifier_name(name):
        return IDENTIFIER
    if words.sum() > (~np.isnan(numbers)).sum():
        if cells.are_flags(glimpse) and cells.are_flags(column.dropna()):
            return cells.as_flags(name, column)
        return DATE if _DATE.match(str(glimpse[words].iloc[0])) else TEXT
    if len(glimpse) < len(column):
        numbers, words = cells.parse(name, column)
    advice = " Or name the word in `missing`, or the column in `categorical`."
    return cells.check_numbers(name, column, numbers, words, advice)


def is_calendar(column: pd.Series) -> bool:
    """Whether the cells are dates or durations that can be read in only one way."""
    if column.dtype.kind in "biuf" or isinstance(column.dtype, pd.PeriodDtype):
        return False
    first = column.dropna().iloc[:1].tolist()
    return column.dtype.kind in "mM" or any(_ISO_DATE.match(str(cell)) for cell in first)


def is_free_text(name: str, column: pd.Series) -> bool:
    """Whether it has too many different cells for them to be categories."""
    codes, distinct = cells.factorize(name, column)
    n_cells = int((codes >= 0).sum())
    return len(distinct) > min(max(n_cells / 2, _FEW_ROWS), n_cells - 1, MAX_LEVELS)


def digits_lost(column: pd.Series, numbers: Floats) -> tuple[bool, bool]:
    """Whether float64 has rounded any whole numbers, and whether that has merged many."""
    if column.dtype.kind == "f" or not (large := np.abs(numbers) >= EXACT_INTEGERS).any():
        return False, False
    texts = (str(cell).strip().replace("\N{MINUS SIGN}", "-") for cell in column[large].unique())
    whole = {int(text) for text in texts if text.lstrip("+-").isdecimal()}
    n_rounded = sum(cell != float(cell) for cell in whole)
    return n_rounded > 0, len(whole) - len(set(map(float, whole))) > _FEW_MERGED * n_rounded


def what_it_names(
    name: str, tally: Tally, columns: dict[str, Floats], rows: NDArray[np.intp]
) -> str | None:
    """What a column of numbers stands for, if it is no measurement. `rows` are distinct."""
    if not identifiers.is_whole(tally):
        return LABEL if identifiers.is_the_label(name) else None
    if identifiers.is_date(name, tally):
        return DATE
    if identifiers.is_label(name, tally):
        return CATEGORIES
    one_per_row = len(tally) == tally.total
    if not one_per_row and len(tally) == len(rows) > 2:
        # Among repeated rows an identifier repeats too, but so does a measurement that the other
        # columns merely restate. Only along an identifier do they rise and fall freely.
        order = rows[columns[name][rows].argsort()][:1000]
        changes = (np.sign(np.diff(other[order])) for other in columns.values())
        one_per_row = any((signs[1:] * signs[:-1] < 0).mean() > 0.2 for signs in changes)
    return IDENTIFIER if identifiers.is_identifier(name, tally, one_per_row) else None
