"""Columns that are multimodal by themselves, which principal axes miss when they are few."""

import numpy as np

from bayesmix.data.screening.glance import glance
from bayesmix.support.arrays import Floats, Integers

_BINS, _WINDOWS = 48, (3, 5, 8, 12)
_CAUTION = 10  # as if there were this many times more columns


def multimodal_columns(rows: Floats) -> Integers:
    """Those with a deeper valley than chance gives among so many, the deepest first.

    A valley's depth is the difference between the roots of its count and of the lower of the peaks
    on its two sides, in standard errors. The rows are distinct, and NaN is missing.
    """
    found, r = glance(rows.T, None), rows.shape[1]
    width = np.where(found.highest > found.lowest, found.highest - found.lowest, 1) / _BINS
    bins = np.minimum((rows - found.lowest) / width, _BINS - 1) + _BINS * np.arange(r)
    counts = np.bincount(bins[~np.isnan(bins)].astype(np.int64), minlength=r * _BINS)
    # Windows may hang over the ends, where a tight group can lie.
    ends = np.pad(counts.reshape(r, _BINS).T, [(max(_WINDOWS),) * 2, (0, 0)]).cumsum(axis=0)
    depths = np.zeros(r)
    for window in _WINDOWS:
        inside = ends[window:] - ends[:-window]
        left, right = np.maximum.accumulate(inside), np.maximum.accumulate(inside[::-1])[::-1]
        # Without the commonest value, neither a grid nor a heap of zeros makes a peak.
        peaks = np.maximum(np.minimum(left, right) - found.most_ties, 0)
        depths = np.maximum(depths, np.sqrt(2) * (np.sqrt(peaks) - np.sqrt(inside)).max(axis=0))
    order = np.argsort(-depths, kind="stable")
    return order[depths[order] > np.sqrt(2 * np.log(_CAUTION * r))]
