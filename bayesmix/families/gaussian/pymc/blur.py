"""The default blur: the noise below which the model does not look, for each column."""

import numpy as np
from scipy.spatial.distance import cdist

from bayesmix.data.scales import Scales
from bayesmix.data.screening.tally import distinct_rows
from bayesmix.data.table import Table
from bayesmix.support.arrays import Floats, Integers

# As shares of a column's variance: for any column, and for one that is a curved function of others.
_LEAST_SHARE, _CURVED_SHARE = 2e-4, 0.02
# A column is a function of others only if they leave less than about this share unexplained.
_NEARLY_DETERMINED = 0.05
_MOST_ROWS, _MOST_AXES, _ROWS_PER_TERM = 3000, 11, 4
_ROWS_FOR_NEIGHBOURS, _COPIES_IN_A_BIN, _FEWEST_BINS = 500, 4, 8


def default_blur(table: Table, scales: Scales, draws_rounding: bool = True) -> Floats:
    """A standard deviation per column. Without `draws_rounding`, rounded cells count as exact.

    Enough that no component can live on tied values, on the copies of a row, on a histogram's bin,
    or on a tile of the curved sheet that a derived column puts the rows on.
    """
    cells = table.values[:, : len(scales.mean)]
    distinct, repeats = distinct_rows(list(cells.T), table.weights)
    rows = distinct[:_MOST_ROWS]
    scores = (cells[rows].clip(scales.lowest, scales.highest) - scales.mean) / scales.variance**0.5
    shares = _LEAST_SHARE + _CURVED_SHARE * curvature(scores[~np.isnan(scores).any(axis=1)])
    variances = scales.variance * np.minimum([_width(column) ** 2 for column in scores.T], 1.0)
    against_copies = scales.copy_scatter
    if against_copies.any():
        against_copies = np.minimum(against_copies, scales.variance * _smoothing(scores))
    if not draws_rounding or repeats.sum() > _COPIES_IN_A_BIN * len(repeats):
        widths = np.array([_bin_width(column, repeats) for column in cells[distinct].T])
        is_drawn = draws_rounding & np.array([each != 0 for each in table.schema.resolution])
        against_bins = np.where(is_drawn, 0, np.maximum(widths, scales.step) ** 2 / 12)
        against_copies = np.maximum(np.where(widths > 0, 0, against_copies), against_bins)
    return np.sqrt(shares * variances + against_copies)


def _bin_width(column: Floats, repeats: Integers) -> float:
    """Among the widest that hold many rows, if the values lie as regularly as bins do; else 0.

    Bins may widen along the axis. Between drawn values, one gap is typically three times the next.
    """
    is_seen = ~np.isnan(column)
    values, places = np.unique(column[is_seen], return_inverse=True)
    gaps = np.diff(values)
    if len(values) < _FEWEST_BINS or np.median(np.abs(np.diff(np.log(gaps)))) > 0.2:
        return 0.0
    widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    weights = np.bincount(places, repeats[is_seen])
    return float(np.quantile(widths, 0.99, weights=weights, method="inverted_cdf"))


def _smoothing(scores: Floats) -> Floats:
    """A variance that makes the distinct rows a smooth density, however many copies each has.

    It is a kernel's width, from each row's step to its neighbour of rank sqrt(n).
    """
    points = np.nan_to_num(scores[:_ROWS_FOR_NEIGHBOURS])
    rank = min(round(len(points) ** 0.5), len(points) - 1)
    squares = (points - points[cdist(points, points).argsort(axis=1)[:, rank]]) ** 2
    return (
        np.minimum(squares, np.quantile(squares, 0.9, axis=0)).mean(axis=0) / points.shape[1] ** 0.5
    )


def _width(scores: Floats) -> float:
    """A spread from the typical gap, which unlike the variance is blind to space between groups."""
    gaps = np.diff(np.unique(scores[~np.isnan(scores)]))
    return float(np.median(gaps) * len(gaps) / 2) if len(gaps) > 1 else 1.0


def curvature(scores: Floats) -> Floats:
    """From 0 to 1, how far each column is a function of the others, but not a linear one.

    That is the squared share of its linear residual that a quadratic in the main axes explains.
    """
    n, r = scores.shape
    affordable = (
        k for k in range(min(r, _MOST_AXES + 1)) if k * (k + 1) / 2 <= (n - r) / _ROWS_PER_TERM
    )
    if not (n_axes := max(affordable, default=0)):
        return np.zeros(r)
    scores = scores - scores.mean(axis=0)
    main = scores @ np.linalg.eigh(scores.T @ scores)[1][:, -n_axes:]
    i, j = np.triu_indices(n_axes)
    linear, curved = _unexplained(scores), _unexplained(np.c_[scores, main[:, i] * main[:, j]])[:r]
    return np.maximum(1 - curved / linear, 0) ** 2 / (1 + (linear / _NEARLY_DETERMINED) ** 2)


def _unexplained(columns: Floats) -> Floats:
    """The share of each column's variance that a regression on the others leaves, unbiased."""
    n, r = columns.shape
    centred = columns - columns.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-150)
    return n / (n - r) / np.diag(np.linalg.inv(unit.T @ unit + 1e-10 * np.eye(r)))
