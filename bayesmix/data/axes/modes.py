"""Columns that are multimodal by themselves, which principal axes miss when they are few."""

from collections.abc import Iterator

import numpy as np

from bayesmix.data.screening.rounding import grid_step, has_spike
from bayesmix.data.screening.tally import Tally
from bayesmix.support.arrays import Floats

_BINS, _WINDOWS = 48, (3, 5, 8, 12)
_CAUTION = 10  # as if there were this many times more columns
_CELLS_AT_ONCE = 2**17


def multimodal_columns(rows: Floats) -> Iterator[int]:
    """Those with a deeper valley than chance gives among so many, the deepest first.

    The rows are distinct, and NaN is missing. A heap on one value, such as zero, is no mode.
    """
    r, step = rows.shape[1], max(_CELLS_AT_ONCE // len(rows), 1)
    blocks = (np.sort(rows[:, start : start + step].T) for start in range(0, r, step))
    depths = np.concatenate([_depths(_untied(block)) for block in blocks])
    order = np.argsort(-depths, kind="stable")
    # Chance digs deeper in flat columns than in bell-shaped ones, whose usual depth is below 1.
    chance = np.sqrt(2 * np.log(_CAUTION * r)) + max(np.median(depths) - 1, 0)
    for j in order[depths[order] > chance].tolist():
        tally = Tally.of(rows[:, j])
        if not has_spike(tally, grid_step(tally), coarse=False):
            yield j


def _untied(values: Floats) -> Floats:
    """Sorted values, with ties spread halfway to their neighbours, so that a grid has no gaps."""
    places = np.arange(values.shape[1])
    below, above = np.diff(values, prepend=np.nan), np.diff(values, append=np.nan)
    first = np.maximum.accumulate(np.where(below == 0, 0, places), axis=1)
    last = np.minimum.accumulate(np.where(above == 0, places[-1], places)[:, ::-1], axis=1)[:, ::-1]
    below, above = np.take_along_axis(below, first, 1), np.take_along_axis(above, last, 1)
    offsets = (places - first + 0.5) / (last - first + 1) - 0.5
    gaps = np.where(np.isnan(above) | ((offsets < 0) & ~np.isnan(below)), below, above)
    return values + offsets * np.nan_to_num(gaps)


def _depths(values: Floats) -> Floats:
    """How far a window's count lies below the lower of the peaks beside it, in standard errors."""
    r, lowest = len(values), values[:, :1]
    span = np.fmax.reduce(values, axis=1, keepdims=True) - lowest
    bins = np.minimum(_BINS * (values - lowest) / np.where(span > 0, span, 1), _BINS - 1)
    bins += _BINS * np.arange(r)[:, None]
    counts = np.bincount(bins[~np.isnan(bins)].astype(np.int64), minlength=r * _BINS)
    # Windows may hang over the ends, where a tight group can lie.
    ends = np.pad(counts.reshape(r, _BINS).T, [(max(_WINDOWS),) * 2, (0, 0)]).cumsum(axis=0)
    depths = np.zeros(r)
    for window in _WINDOWS:
        roots = np.sqrt(ends[window:] - ends[:-window] + 1)  # Of variance 1/4 or less.
        left, right = np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1]
        depths = np.maximum(depths, (np.minimum(left, right) - roots).max(axis=0))
    return np.sqrt(2) * depths
