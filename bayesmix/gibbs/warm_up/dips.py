"""Find the columns that show groups on their own, for a start that idle columns cannot drown."""

import numpy as np

from bayesmix.support.arrays import Floats, Integers

_TAIL = 0.02
_FEWEST_SLICES, _MOST_SLICES = 8, 40
_STANDARD_ERRORS = 3.5
_LEAST_WIDTH = 0.05  # of the mean width


def dip_weights(points: Floats) -> Floats:
    """Per column, from 0 if its density has one peak to 1 if it has a clear dip.

    A column is cut into slices of equally many rows. In a dip, a slice is wider than some slice
    on either side.
    """
    n_slices = int(np.clip(len(points) ** 0.5, _FEWEST_SLICES, _MOST_SLICES))
    ranks = (np.linspace(_TAIL, 1 - _TAIL, n_slices + 1) * len(points)).astype(np.int64)
    widths = np.diff(_untied(np.sort(points, axis=0), ranks), axis=0).clip(0)
    logs = np.log(widths + _LEAST_WIDTH * widths.mean(axis=0) + np.finfo(float).tiny)
    below, above = np.minimum.accumulate(logs), np.minimum.accumulate(logs[::-1])[::-1]
    noise = _STANDARD_ERRORS * (n_slices / len(points)) ** 0.5
    depths = np.maximum(logs - np.maximum(below, above) - noise, 0)
    return np.minimum(np.linalg.norm(depths, axis=0), 1)


def _untied(ordered: Floats, ranks: Integers) -> Floats:
    """The values of these ranks, with ties spread halfway to their neighbours on either side.

    So rounding, counts and categories open no dip.
    """
    values, columns = ordered[ranks], np.arange(ordered.shape[1])
    starts = np.array([np.count_nonzero(ordered < value, axis=0) for value in values])
    ends = np.array([np.count_nonzero(ordered <= value, axis=0) for value in values])
    down = values - ordered[np.maximum(starts - 1, 0), columns]
    up = ordered[np.minimum(ends, len(ordered) - 1), columns] - values
    down, up = np.where(down > 0, down, up), np.where(up > 0, up, down)
    shares = (ranks[:, None] + 0.5 - starts) / (ends - starts)
    return values + (shares * (down + up) - down) / 2
