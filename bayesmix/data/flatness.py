"""Columns that are spread evenly between two ends, whatever the other columns hold."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtrc

from bayesmix.data.scales import Scales
from bayesmix.data.screening.rounding import grid_step
from bayesmix.data.screening.tally import Tally
from bayesmix.support.arrays import Booleans, Floats

_FEWEST_ROWS, _MOST_ROWS = 200, 1000
_ROWS_PER_BIN, _CHANCE = 25, 0.001
_NEIGHBOURS, _MOST_ERRORS = 5, 3.5
_CLOSE = 0.3  # standard deviations


def flat_and_idle(cells: Floats, scales: Scales) -> Booleans:
    """By continuous column. Copies count, for the bins of any histogram are spread evenly."""
    rows, ends = scales.distinct[0], scales.distinct[1].cumsum()
    copies = np.random.default_rng(0).choice(ends[-1], min(_MOST_ROWS, ends[-1]), replace=False)
    scores = scales.scores(cells[rows[ends.searchsorted(copies, "right")]])
    found = np.array([_is_flat(column[~np.isnan(column)]) for column in scores.T])
    if found.any() and len(found) > 1:
        points = np.nan_to_num(scores)
        distances = cdist(points, points, "sqeuclidean")
        np.fill_diagonal(distances, np.inf)
        for j in np.flatnonzero(found):
            found[j] = _is_idle(points[:, j], np.delete(points, j, axis=1), distances)
    return found


def _is_flat(values: Floats) -> bool:
    """The bins are narrow, so that a row of many groups does not pass."""
    if len(values) < _FEWEST_ROWS or len(tally := Tally.of(values)) < 3:
        return False
    values = values + grid_step(tally) * np.random.default_rng(0).random(len(values))
    counts = np.histogram(values, len(values) // _ROWS_PER_BIN)[0]
    return bool(chdtrc(len(counts) - 1, len(counts) * counts.var() / counts.mean()) > _CHANCE)


def _is_idle(column: Floats, others: Floats, distances: Floats) -> bool:
    """Whether it follows no other column, and rows that are alike in those are not so in it."""
    others = others - others.mean(axis=0)
    if (np.abs(column @ others) > _MOST_ERRORS * np.linalg.norm(others, axis=0)).any():
        return False
    squares = np.square(column[:, None] - column)
    neighbours = np.argpartition(distances - squares, _NEIGHBOURS)[:, :_NEIGHBOURS]
    is_close = squares < _CLOSE**2
    chance, found = is_close.mean(), np.take_along_axis(is_close, neighbours, axis=1).mean()
    # Most pairs of neighbours count twice.
    return bool(found - chance < _MOST_ERRORS * np.sqrt(2 * chance / neighbours.size))
