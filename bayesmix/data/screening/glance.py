"""Many columns at once. A `Tally` of each costs too much when they are tens of thousands.

A glance decides nothing. It finds the columns in which a closer look cannot find anything.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmix.data.screening.tally import GROSS_GAP, GROSS_SHARE
from bayesmix.support.arrays import Booleans, Floats, Integers

# With fewer columns, or more rows, the calls for each column cost little beside the sorting.
_MANY_COLUMNS, _MOST_ROWS = 100, 5000
_CELLS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Glance:
    """Per column. The statistics mean nothing unless it `is_tame`."""

    is_tame: Booleans  # It varies, and has no gross outlier.
    median: Floats
    mean: Floats
    variance: Floats
    lowest: Floats
    highest: Floats
    most_ties: Floats
    n_gaps: Floats  # between values that differ in more than their last bits
    is_whole: Booleans
    total: Integers


def is_worth_a_glance(n_rows: int, n_columns: int) -> bool:
    return n_columns >= _MANY_COLUMNS and n_rows <= _MOST_ROWS


def glance(columns: Floats, weights: Integers | None) -> Glance:
    """Of cells laid out as (column, row)."""
    weights = np.ones(columns.shape[1], np.int64) if weights is None else weights
    step, kept = max(_CELLS_AT_ONCE // len(weights), 1), weights > 0
    blocks = (columns[start : start + step, kept] for start in range(0, len(columns), step))
    with np.errstate(invalid="ignore", divide="ignore"):
        found = [_of_block(block, weights[kept]) for block in blocks]
    return Glance(*map(np.concatenate, zip(*found, strict=True)))


def _of_block(cells: Floats, weights: Integers) -> tuple[Any, ...]:
    order = cells.argsort(axis=1)
    values = np.take_along_axis(cells, order, 1)
    seen = ~np.isnan(values)
    counts = weights[order] * seen
    ends = counts.cumsum(axis=1)
    total = ends[:, -1]

    def after(n_rows: np.ndarray) -> Floats:
        return values[np.arange(len(values)), (ends > n_rows[:, None]).argmax(axis=1)]

    lowest, highest = values[:, 0], after(total - 1)
    median = (after((total - 1) // 2) + after(total // 2)) / 2
    offsets = np.where(seen, values - median[:, None], 0)
    shift = (counts * offsets).sum(axis=1) / total
    variance = (counts * (offsets - shift[:, None]) ** 2).sum(axis=1) / (total - 1)

    gaps, span = np.diff(values, axis=1, prepend=np.nan), highest - lowest
    before_run = np.maximum.accumulate(np.where(gaps == 0, 0, ends - counts), axis=1)
    most_ties = (ends - before_run).max(axis=1)
    tail = np.maximum(1, np.floor(GROSS_SHARE * total)) + 1
    low, high = after(tail), after(total - 1 - tail)
    is_tame = np.maximum(highest - high, low - lowest) < GROSS_GAP * (high - low)
    is_tame &= (most_ties <= 0.75 * total) & (span > 1e-6 * np.maximum(-lowest, highest))
    n_gaps = (gaps > 1e-8 * span[:, None]).sum(axis=1)
    is_whole = ~(np.abs(values - np.rint(values)) > 0).any(axis=1)
    statistics = median, median + shift, variance, lowest, highest
    return is_tame, *statistics, most_ties, n_gaps, is_whole, total
