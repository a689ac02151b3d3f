"""The default blur: the noise below which the model does not look, for each column."""

import numpy as np

from bayesmix.data.flatness import flat_and_idle
from bayesmix.data.scales import Scales, steps_to_neighbours, typical_square
from bayesmix.data.table import Table
from bayesmix.support.arrays import Floats

# As shares of a column's variance: for any column, and for one that is a curved function of others.
_LEAST_SHARE, _CURVED_SHARE = 2e-4, 0.02
# Two Gaussians fit an even spread better than one, and leave a dip that the rows do not have.
_FLAT_SHARE = 0.1
# A column is a function of others only if they leave less than about this share unexplained.
_NEARLY_DETERMINED = 0.05
_MOST_ROWS, _MOST_AXES, _ROWS_PER_TERM = 3000, 11, 4
_ROWS_FOR_NEIGHBOURS = 500


def default_blur(table: Table, scales: Scales, draws_rounding: bool = True) -> Floats:
    """A standard deviation per column. Without `draws_rounding`, rounded cells count as exact.

    Enough that no component can live on tied values, on the copies of a row, on a histogram's bin,
    on a tile of the curved sheet that a derived column puts the rows on, or on half of a flat one.
    """
    cells = table.values[:, : len(scales.mean)]
    rows = scales.distinct[0][:_MOST_ROWS]
    scores = scales.scores(cells[rows])
    shares = _LEAST_SHARE + _CURVED_SHARE * curvature(scores[~np.isnan(scores).any(axis=1)])
    variances = scales.variance * np.minimum([_width(column) ** 2 for column in scores.T], 1.0)
    if (against_copies := scales.idle_scatter).any():
        against_copies = np.minimum(against_copies, scales.variance * _smoothing(scores))
    steps = np.array(table.schema.resolution)
    widths = np.where(draws_rounding & (steps > 0), 0, np.maximum(scales.bin_widths, steps))
    is_plain = [each.is_plain for each in table.schema.recordings.values()]
    is_flat = flat_and_idle(cells, scales) & is_plain
    least = np.where(is_flat, _FLAT_SHARE * scales.variance, shares * variances)
    return np.sqrt(least + np.maximum(against_copies, widths**2 / 12))


def _smoothing(scores: Floats) -> Floats:
    """A variance that makes the distinct rows a smooth density, however many copies each has.

    It is a kernel's width, from each row's step to its neighbour of rank sqrt(n).
    """
    points = np.nan_to_num(scores[:_ROWS_FOR_NEIGHBOURS])
    squares = steps_to_neighbours(points, round(len(points) ** 0.5))
    return typical_square(squares) / np.sqrt(points.shape[1])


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
