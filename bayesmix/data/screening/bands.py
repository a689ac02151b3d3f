"""Columns that only say in which band a measurement lies, as an age group or a flag does.

Their edges are sharper than any component's, so each band would become a cluster.
"""

import numpy as np
from scipy.special import gammaln

from bayesmix.data.screening.few_values import MOST_VALUES
from bayesmix.data.screening.tally import Tally
from bayesmix.support.arrays import Floats, Integers

_GLIMPSE = 200  # rows
_LEAST_SURPRISE = 20  # in log terms, were the rows in random order
_MOST_UNEXPLAINED = 0.05  # of the rows that have a band, but no measurement
_COMMON = 0.05  # of the rows, for the points of a short scale on both sides of an edge
_WINDOW, _VALLEY = 7, 1.8  # values on each side of an edge; how much thinner they may lie there


def find_source(bands: Floats, measurements: Floats, repeats: Integers) -> int | None:
    """The first of the measurements, as (column, distinct row), that the bands cut into pieces."""
    seen = np.flatnonzero(~np.isnan(bands))
    glimpse = seen[:_GLIMPSE]
    lows, highs = _ranges(bands[glimpse], measurements[:, glimpse])
    for j in np.flatnonzero(~(lows[:, 1:] <= highs[:, :-1]).any(axis=1)).tolist():
        if _is_cut(bands[seen], measurements[j, seen], repeats[seen]):
            return j
    return _around_band(bands[seen], measurements[:, seen], repeats[seen])


def _around_band(flags: Floats, measurements: Floats, repeats: Integers) -> int | None:
    """The dummy of a middle band has its other value on both sides."""
    if len(values := np.unique(flags)) != 2:
        return None
    is_in = flags == values[1]
    (lows,), (highs,) = (ends.T for ends in _ranges(flags[is_in], measurements[:, is_in]))
    outside = measurements[:, np.flatnonzero(~is_in)[:_GLIMPSE]].T
    for j in np.flatnonzero(~((lows <= outside) & (outside <= highs)).any(axis=0)).tolist():
        column = measurements[j]
        if _is_cut(np.where(is_in, 1.0, 2 * (column > highs[j])), column, repeats):
            return j
    return None


def _ranges(bands: Floats, measurements: Floats) -> tuple[Floats, Floats]:
    """The ends of the bands, as (column, band), each in rising order."""
    parts = [measurements[:, bands == band] for band in np.unique(bands)]
    lows, highs = (
        np.sort(np.transpose([end.reduce(part, axis=1) for part in parts]))
        for end in (np.fmin, np.fmax)
    )
    return lows, highs


def _is_cut(bands: Floats, measurement: Floats, repeats: Integers) -> bool:
    """Edges in empty valleys are no cuts: the bands are then groups, which the two both show."""
    seen = ~np.isnan(measurement)
    tally, sizes = Tally.of(measurement, repeats), Tally.of(bands[seen]).counts
    if len(tally) <= len(sizes) or tally.total < (1 - _MOST_UNEXPLAINED) * repeats.sum():
        return False
    if gammaln(sizes.sum() + 1) - gammaln(sizes + 1).sum() < _LEAST_SURPRISE:
        return False
    (lows,), (highs,) = _ranges(bands[seen], measurement[None, seen])
    if (lows[1:] <= highs[:-1]).any():
        return False
    return any(_runs_through(tally, at) for at in tally.values.searchsorted(lows[1:]))


def _runs_through(tally: Tally, at: int) -> bool:
    """Whether the values lie as densely around the gap before this one as on one side of it."""
    if len(values := tally.values) <= MOST_VALUES:
        is_next = values[at] - values[at - 1] < _VALLEY * np.diff(values).min()
        return bool(is_next and tally.counts[at - 1 : at + 1].min() > _COMMON * tally.total)
    if not (reach := min(_WINDOW, at // 3, (len(values) - at) // 3)):
        return False
    first, last, width = at - reach, at + reach - 1, 2 * reach - 1
    below, around, above = np.diff(values[[first - width, first, last, last + width]])
    return bool(around < _VALLEY * max(below, above))
