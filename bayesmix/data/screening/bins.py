"""Whether rows that have many copies are the bins of a histogram, or points scattered on a grid."""

import numpy as np

from bayesmix.support.arrays import Floats, Integers

_FEWEST_BINS = 8
_LEAST_FILLED = 0.75
# In log terms. Bins may widen along the axis; of drawn values, one gap is thrice the next.
_MOST_CHANGE = 0.2


def fills_grid(rows: Floats, repeats: Integers) -> bool:
    """Whether a copy's row mostly has a neighbour that differs by one value in one column.

    Copies that come of rounding do, since a density that fills a cell reaches the next one too.
    """
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in rows.T])
    strides = np.random.default_rng(0).integers(2**62, size=len(ranks))
    keys = strides @ ranks  # Overflow only makes a hash of it.
    filled = [np.isin(keys + stride, keys) | np.isin(keys - stride, keys) for stride in strides]
    return bool(np.average(np.mean(filled, axis=0), weights=repeats) > _LEAST_FILLED)


def bin_width(column: Floats, repeats: Integers) -> float:
    """Among the widest that hold many copies, if the values lie as regularly as bins; else 0."""
    is_seen = ~np.isnan(column)
    values, places = np.unique(column[is_seen], return_inverse=True)
    gaps = np.diff(values)
    if len(values) < _FEWEST_BINS or np.median(np.abs(np.diff(np.log(gaps)))) > _MOST_CHANGE:
        return 0.0
    widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    counts = np.bincount(places, repeats[is_seen])
    return float(np.quantile(widths, 0.99, weights=counts, method="inverted_cdf"))
