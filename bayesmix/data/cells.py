"""One column's cells as numbers, or an error that names the cell."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmix.support.arrays import Booleans, Floats

# Squares of these, summed over any real number of rows, stay within float64.
LARGEST, SMALLEST = 1e145, 1e-145

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "missing", "<na>", "#n/a", "#na"}
    | {"\\n", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
_MEND_THE_CELL = "Correct the cell, empty it if it is missing, or drop the column."
_IN_DAYS = {
    "M": "Give dates x in a unit, as (x - x.min()) / pd.Timedelta(days=1) does.",
    "m": "Give durations x in a unit, as x / pd.Timedelta(days=1) does.",
}


def refuse_cell(name: str, column: pd.Series, bad: Booleans, problem: str) -> NoReturn:
    position = int(bad.argmax())
    value, row = column.iloc[[position]].tolist()[0], column.index[[position]].tolist()[0]
    others = f" (and {bad.sum() - 1:,} more like it)" if bad.sum() > 1 else ""
    raise ValueError(f"Column {name!r} has {value!r} in row {row!r}{others}: {problem}")


def parse(name: str, column: pd.Series) -> tuple[Floats, Booleans]:
    """A new array of the column's numbers, NaN elsewhere, and which cells hold something else."""
    if column.dtype.kind in "biuf":
        # Adding zero copies, and makes -0.0 the same bits as 0.0.
        return column.to_numpy(np.float64, na_value=np.nan) + 0.0, np.zeros(len(column), bool)
    if column.dtype.kind in "mM":
        return np.full(len(column), np.nan), column.notna().to_numpy()
    codes, distinct = factorize(name, column)
    if any(isinstance(cell, complex | np.complexfloating) for cell in distinct):
        raise ValueError(
            f"Complex data not supported: column {name!r}. Pass the real and imaginary parts as "
            "two columns."
        )
    numbers = np.array([*map(_number, distinct), np.nan]) + 0.0
    words = np.isnan(numbers)
    words[words] = [not _is_missing(cell) for cell in np.append(distinct, "")[words]]
    return numbers[codes], words[codes]


def factorize(name: str, column: pd.Series) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} holds lists or other containers, but each cell of the argument "
            "must be a string or a number."
        ) from error
    return codes, np.asarray(distinct, dtype=object)


def _number(cell: Any) -> float:
    if isinstance(cell, str):
        if "_" in cell:  # Python would read the code 2020_01 as a number.
            return np.nan
        cell = cell.replace("\N{MINUS SIGN}", "-")
    try:
        return float(cell)
    except OverflowError:
        return np.inf
    except (TypeError, ValueError):
        return np.nan


def _is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in MISSING_WORDS


def check_numbers(
    name: str, column: pd.Series, numbers: Floats, words: Booleans, further_advice: str = ""
) -> Floats:
    """The parsed numbers, unless a cell is a word, infinite or too large."""
    if words.any():
        advice = _IN_DAYS.get(column.dtype.kind, _MEND_THE_CELL + further_advice)
        refuse_cell(name, column, words, f"not a number. {advice}")
    if (np.abs(numbers) > LARGEST).any():
        if np.isinf(numbers).any():
            problem = "values cannot be infinite. Use NaN for a missing cell."
            refuse_cell(name, column, np.isinf(numbers), problem)
        problem = "too large to square and sum in float64. Rescale the column."
        refuse_cell(name, column, np.abs(numbers) > LARGEST, problem)
    return numbers


def as_numbers(name: str, column: pd.Series) -> Floats:
    return check_numbers(name, column, *parse(name, column))


def are_flags(column: pd.Series) -> bool:
    """Whether every cell is True or False, as a boolean or as a word."""
    return all(str(cell).strip().lower() in ("true", "false") for cell in column.unique())


def as_flags(name: str, column: pd.Series) -> Floats:
    """As numbers, also where a file has brought booleans as words."""
    if column.dtype.kind in "biuf":
        return as_numbers(name, column)
    words = column.astype(str).str.strip().str.lower()
    return as_numbers(
        name, column.astype(object).mask(words == "true", 1).mask(words == "false", 0)
    )
