"""Which columns can be clustered as measurements, and why the others cannot."""

import re
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmix.data import cells
from bayesmix.data.frames import EXACT_INTEGERS, listed
from bayesmix.data.screening import identifiers
from bayesmix.data.screening.collinearity import find_collinear, rows_needed, storage_error
from bayesmix.data.screening.glance import glance, is_worth_a_glance
from bayesmix.data.screening.rounding import grid_step, is_coarse, is_surely_fine, uneven_step
from bayesmix.data.screening.tally import Tally, distinct_rows
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.limits import MAX_CORRELATED

_DATE = re.compile(r"\s*\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b|\s*\d{1,2}:\d\d")
_FEW_ROWS = 8  # Below this, two values are a matter of chance.
_FEW_MERGED = 0.01  # of the values that float64 rounds
TOO_MANY_DIGITS = "too many digits"
MAY_BE_CATEGORICAL = frozenset({"text", "categories", "only two values"})


@dataclass
class Screening:
    """The usable columns with their resolutions, and the findings on the rest."""

    numbers: dict[str, Floats] = field(default_factory=dict)
    resolution: dict[str, float] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def discard(self, name: str, reason: str) -> None:
        self.numbers.pop(name, None)
        self.set_aside[name] = reason


def observed(name: str, numbers: Floats, weights: Integers | None) -> Tally:
    """The column's tally, which must not be empty."""
    tally = Tally.of(numbers, weights)
    if not len(tally):
        raise ValueError(f"Column {name!r} has no values: every cell is missing (NaN). Drop it.")
    return tally


def screen(columns: dict[str, pd.Series], weights: Integers | None) -> Screening:
    """Sort the columns that were not declared under a family's keyword."""
    result = Screening()
    for name, column in columns.items():
        numbers = _numbers_or_reason(name, column)
        if isinstance(numbers, str):
            result.discard(name, numbers)
        else:
            result.numbers[name] = numbers
    if not result.numbers:
        return result

    candidates = dict(result.numbers)
    rows, repeats = distinct_rows(list(candidates.values()), weights)
    result.resolution = dict.fromkeys(_plain(candidates, weights, len(rows)), 0.0)
    summaries = {}
    for name, numbers in candidates.items():
        if name in result.resolution:
            continue
        tally = observed(name, numbers, weights)
        inliers = tally.inliers()
        n_rounded, n_merged = _digits_lost(columns[name], numbers)
        if n_merged > _FEW_MERGED * n_rounded:
            is_identifier = identifiers.has_identifier_name(name)
            result.discard(name, "an identifier" if is_identifier else TOO_MANY_DIGITS)
        elif inliers.is_constant():
            result.discard(name, "constant")
        elif reason := _what_it_names(name, tally, candidates, rows):
            result.discard(name, reason)
        elif len(inliers) == 2 and tally.total >= _FEW_ROWS:
            result.discard(name, "only two values")
        else:
            summaries[name] = _summarize(name, inliers, len(candidates), len(rows), result)
            if n_rounded:
                result.notes.append(
                    f"Column {name!r} has whole numbers beyond 2**53, rounded here to 16 digits."
                )
    if not result.numbers:
        return result

    if len(result.numbers) < len(candidates):
        rows, repeats = distinct_rows(list(result.numbers.values()), weights)
    if len(result.numbers) <= MAX_CORRELATED and len(rows) >= rows_needed(len(result.numbers)):
        for name in result.numbers.keys() - summaries.keys():
            tally = observed(name, candidates[name], weights)
            summaries[name] = _summarize(name, tally, len(candidates), len(rows), result)
        _discard_collinear(result, summaries, rows)
    _note_repeated_row(result, rows, repeats, next(iter(columns.values())).index)
    return result


def _plain(columns: dict[str, Floats], weights: Integers | None, n_distinct_rows: int) -> list[str]:
    """Among many columns, those that are surely measurements and not coarsely rounded."""
    if not is_worth_a_glance(len(next(iter(columns.values()))), len(columns)):
        return []
    found = glance(np.array([*columns.values()]), weights)
    is_plain = found.is_tame & ~found.is_whole & is_surely_fine(found, n_distinct_rows)
    is_plain &= (found.n_gaps > 1) & (found.highest - found.lowest >= cells.SMALLEST)
    is_plain &= np.maximum(-found.lowest, found.highest) < EXACT_INTEGERS
    return list(compress(columns, is_plain))


def _numbers_or_reason(name: str, column: pd.Series) -> Floats | str:
    kind = column.dtype
    if kind.kind in "mM" or isinstance(kind, pd.PeriodDtype):
        return "a date or time"
    if kind.kind == "b":
        return "only two values"
    if isinstance(kind, pd.CategoricalDtype):
        return "categories"
    if kind.kind in "iuf":
        return cells.as_numbers(name, column)
    # Parsing every cell of a long text column would cost more than all the other checks.
    glimpse = column.dropna().iloc[:: len(column) // 1000 + 1]
    numbers, words = cells.parse(name, glimpse)
    if words.any() and identifiers.has_identifier_name(name):
        return "an identifier"
    if words.sum() > (~np.isnan(numbers)).sum():
        return "a date or time" if _DATE.match(str(glimpse[words].iloc[0])) else "text"
    if len(glimpse) < len(column):
        numbers, words = cells.parse(name, column)
    return cells.check_numbers(name, column, numbers, words)


def _digits_lost(column: pd.Series, numbers: Floats) -> tuple[int, int]:
    """How many different whole numbers float64 has rounded, and how many values that has cost."""
    large = np.abs(numbers) >= EXACT_INTEGERS
    if column.dtype.kind == "f" or not large.any():
        return 0, 0
    texts = (str(cell).strip().replace("\N{MINUS SIGN}", "-") for cell in column[large].unique())
    whole = {int(text) for text in texts if text.lstrip("+-").isdecimal()}
    return sum(cell != float(cell) for cell in whole), len(whole) - len(set(map(float, whole)))


def _what_it_names(
    name: str, tally: Tally, columns: dict[str, Floats], rows: NDArray[np.intp]
) -> str | None:
    """What a column of whole numbers stands for, if it is no measurement."""
    if not identifiers.is_whole(tally):
        return None
    if identifiers.is_date(name, tally):
        return "a date or time"
    if identifiers.is_label(name, tally):
        return "categories"
    one_per_row = len(tally) == tally.total
    if not one_per_row and len(tally) == len(rows) > 2:
        # Among repeated rows an identifier repeats too, but so does a measurement that the other
        # columns merely restate. Only along an identifier do they rise and fall freely.
        order = rows[columns[name][rows].argsort()][:1000]
        changes = (np.sign(np.diff(other[order])) for other in columns.values())
        one_per_row = any((signs[1:] * signs[:-1] < 0).mean() > 0.2 for signs in changes)
    return "an identifier" if identifiers.is_identifier(name, tally, one_per_row) else None


def _summarize(
    name: str, inliers: Tally, n_variables: int, n_distinct_rows: int, result: Screening
) -> tuple[float, float, float]:
    """Record the column's resolution; return its inliers' bounds and its storage error."""
    if inliers.span < cells.SMALLEST:
        raise ValueError(
            f"Column {name!r} varies by only {inliers.span:.3g}, too small to square in float64. "
            "Rescale the column."
        )
    step = grid_step(inliers)
    width = step or uneven_step(inliers, n_distinct_rows)
    result.resolution[name] = width if is_coarse(inliers, width, n_variables) else 0.0
    return inliers.values[0], inliers.values[-1], storage_error(inliers, step)


def _discard_collinear(
    result: Screening, summaries: dict[str, tuple[float, float, float]], rows: NDArray[np.intp]
) -> None:
    names = list(result.numbers)
    chosen = rows[: max(2000, 3 * len(names))]
    sample = np.column_stack([numbers[chosen] for numbers in result.numbers.values()])
    lowest, highest, errors = np.array([summaries[name] for name in names]).T
    sample[(sample < lowest) | (sample > highest)] = np.nan
    for j, sources in find_collinear(sample, errors).items():
        result.discard(names[j], f"collinear with {listed([names[i] for i in sources], 6)}")


def _note_repeated_row(
    result: Screening, rows: NDArray[np.intp], repeats: Integers, index: pd.Index
) -> None:
    if repeats.max() < 10 or len(rows) < 10:
        return
    # Rounding repeats many rows alike; a copied row stands far above the runners-up.
    top = np.argpartition(-repeats, range(10))[:10]
    # A very coarse grid puts most of each cluster in one cell.
    usual = repeats[top[1 if all(result.resolution[name] for name in result.numbers) else -1]]
    for row, count in zip(rows[top[:3]], repeats[top[:3]], strict=True):
        values = np.array([numbers[row] for numbers in result.numbers.values()])
        if count >= max(10, 10 * usual, 0.01 * repeats.sum()) and not np.isnan(values).all():
            shown = listed([float(f"{value:.6g}") for value in values], 6)
            result.notes.append(
                f"The row ({shown}) is repeated {count:,} times, and may form a cluster of its own."
            )
