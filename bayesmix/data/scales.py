"""Location and spread of the continuous columns, for the default priors."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from bayesmix.data.schema import CONTINUOUS
from bayesmix.data.screening.bins import bin_width, fills_grid
from bayesmix.data.screening.glance import glance, is_worth_a_glance
from bayesmix.data.screening.rounding import FEWEST_IN_A_SPIKE, grid_step, has_spike
from bayesmix.data.screening.tally import Tally, distinct_rows
from bayesmix.data.table import Table
from bayesmix.support.arrays import Booleans, Floats, Integers

_BLOCK_CELLS = 2**18
_MANY_COPIES = 0.15  # of the rows
_HEAVY_COPIES = 2.0  # of a typical row
_ROWS_FOR_SPACING = 500


@dataclass(frozen=True)
class Scales:
    """Per continuous column, the plain statistics of the cells that are not gross outliers.

    Attributes
    ----------
    median, midrange, range, mean, variance : ndarray
        `range` and `variance` are always positive.
    lowest, highest : ndarray
        Cells outside these bounds are gross outliers.
    has_spike : ndarray of bool
        Many rows share one value, and rounding does not explain it.
    """

    median: Floats
    midrange: Floats
    range: Floats
    mean: Floats
    variance: Floats
    lowest: Floats
    highest: Floats
    has_spike: Booleans
    _table: Table = field(repr=False, compare=False)

    @cached_property
    def step(self) -> Floats:
        """The step of each column's grid, however fine; 0 when it has none."""
        steps = enumerate(self._table.schema.resolution)
        return np.array([step or grid_step(_inliers(self._table, j)) for j, step in steps])

    @cached_property
    def covariance(self) -> Floats:
        """The sample covariance, over the pairs of cells observed. Always positive definite."""
        table, r = self._table, len(self.mean)
        if r < 2 or table.total_weight <= r + 1:
            return np.diag(self.variance)
        correlation = self._correlation()
        eigenvalues, axes = np.linalg.eigh(correlation)
        if eigenvalues[0] < 1e-11 * r:
            # A negative eigenvalue shows how large the errors of pairwise estimates are.
            correlation = (axes * np.maximum(eigenvalues, max(-eigenvalues[0], 1e-6))) @ axes.T
        unit = np.sqrt(self.variance / np.diag(correlation))
        return (correlation + correlation.T) / 2 * np.outer(unit, unit)

    def scores(self, cells: Floats) -> Floats:
        """Standardised, with gross outliers drawn in."""
        return (cells.clip(self.lowest, self.highest) - self.mean) / self.variance**0.5

    @cached_property
    def distinct(self) -> tuple[Integers, Integers]:
        """As `distinct_rows`, by the continuous columns."""
        table = self._table
        return distinct_rows(list(table.values[:, : len(self.mean)].T), table.weights)

    @cached_property
    def copies(self) -> float:
        """Of a typical row. One that is repeated very often is a cluster, and no threat."""
        repeats = self.distinct[1]
        return float((repeats.sum() - repeats.max() + 1) / len(repeats))

    @cached_property
    def bin_widths(self) -> Floats:
        """Zeros, unless the rows are a histogram's."""
        rows, repeats = self.distinct
        if self.copies <= _HEAVY_COPIES or self._is_scattered:
            return np.zeros(len(self.mean))
        columns = self._table.values[rows, : len(self.mean)].T
        return np.array([bin_width(column, repeats) for column in columns])

    @cached_property
    def copy_scatter(self) -> Floats:
        """The squared step to the nearest other row, times the further copies of a typical row.

        It is 0 unless many rows have copies, and in columns whose rounding would explain them.
        """
        rows, repeats = self.distinct
        if (self.copies - 1) * len(rows) <= _MANY_COPIES * repeats.sum():
            return np.zeros(len(self.mean))
        is_sparse = np.median(self._steps_to_nearest, axis=0) > (2.5 * self.step / self.range) ** 2
        is_sparse &= [not each.spacing for each in self._table.schema.recordings.values()]
        return np.where(is_sparse, self._scatter, 0)

    @cached_property
    def idle_scatter(self) -> Floats:
        """`copy_scatter`, but heavy rows have none if they are bins, and otherwise always."""
        if self.copies > _HEAVY_COPIES and self._is_scattered:
            is_plain = [each.is_plain for each in self._table.schema.recordings.values()]
            return np.where(is_plain, self._scatter, self.copy_scatter)
        return np.where(self.bin_widths > 0, 0, self.copy_scatter)

    @cached_property
    def _is_scattered(self) -> bool:
        rows, repeats = self.distinct
        return not fills_grid(self._table.values[rows, : len(self.mean)], repeats)

    @cached_property
    def _steps_to_nearest(self) -> Floats:
        """Squared and in ranges, for some of the distinct rows."""
        rows = self.distinct[0][:_ROWS_FOR_SPACING]
        cells = self._table.values[rows, : len(self.mean)].clip(self.lowest, self.highest)
        scores = (np.where(np.isnan(cells), self.median, cells) - self.median) / self.range
        return steps_to_neighbours(scores, 1)

    @property
    def _scatter(self) -> Floats:
        return typical_square(self._steps_to_nearest) * self.range**2 * (self.copies - 1)

    def _correlation(self) -> Floats:
        table, r = self._table, len(self.mean)
        products, pairs = np.zeros((2, r, r))
        size = max(_BLOCK_CELLS // r, r)
        for start in range(0, len(table.values), size):
            rows = table.values[start : start + size, :r]
            weights = (
                np.ones(len(rows)) if table.weights is None else table.weights[start : start + size]
            )
            seen = (rows >= self.lowest) & (rows <= self.highest)
            scores = np.where(seen, rows - self.mean, 0) / np.sqrt(self.variance)
            products += (scores.T * weights) @ scores
            pairs += weights.sum() if seen.all() else (seen.T * weights.astype(float)) @ seen
        correlation = products / np.maximum(pairs - 1, 1)
        np.fill_diagonal(correlation, 1)
        return correlation


def steps_to_neighbours(points: Floats, rank: int) -> Floats:
    """Squared, by column, from each point to its neighbour of this rank."""
    distances = scipy.spatial.distance.cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    return (points - points[distances.argsort(axis=1, kind="stable")[:, rank - 1]]) ** 2


def typical_square(squares: Floats) -> Floats:
    return np.minimum(squares, np.quantile(squares, 0.9, axis=0)).mean(axis=0)


# A fit asks several times, and each answer takes a sort of every column.
_MEASURED: WeakKeyDictionary[Table, Scales] = WeakKeyDictionary()


def measure(table: Table) -> Scales:
    """The scales of a table's continuous columns. A row of weight w counts as w rows."""
    if table not in _MEASURED:
        # Of a twin, or the entry would keep its own key alive.
        _MEASURED[table] = _measure(replace(table))
    return _MEASURED[table]


def _measure(table: Table) -> Scales:
    r = len(table.schema.continuous)
    statistics, spikes, is_done = np.zeros((5, r)), np.zeros(r, bool), np.zeros(r, bool)
    if is_worth_a_glance(len(table.values), r):
        found = glance(table.values[:, :r].T, table.weights)
        statistics[:] = found.median, found.mean, found.variance, found.lowest, found.highest
        is_done = found.is_tame & (found.most_ties < FEWEST_IN_A_SPIKE)
    resolution = table.schema.resolution
    for j in np.flatnonzero(~is_done).tolist():
        if not len(tally := _inliers(table, j)):
            raise ValueError(f"Column {table.schema.continuous[j]!r} has no observed values.")
        statistics[:, j] = tally.median(), *tally.moments(), *tally.values[[0, -1]]
        spikes[j] = has_spike(tally, resolution[j] or grid_step(tally), resolution[j] > 0)
    median, mean, variance, lowest, highest = statistics
    span, variance = (np.where(x > 0, x, 1.0) for x in (highest - lowest, variance))
    midrange = (lowest + highest) / 2
    return Scales(median, midrange, span, mean, variance, lowest, highest, spikes, table)


def typical_copies(table: Table) -> float:
    """The usual weight, if the rows are scattered points whose copies show no more of the shape."""
    cells = table.values[:, : len(table.schema.continuous)]
    if table.weights is None or table.weights.max() < 2 or not cells.size:
        return 1.0
    if np.isnan(cells[table.weights > 0]).all(axis=0).any():
        return 1.0
    scales = measure(table)
    return scales.copies if scales.idle_scatter.any() else 1.0


def _inliers(table: Table, column: int) -> Tally:
    """No answer is a gross outlier, nor is any angle."""
    tally = Tally.of(table.values[:, column], table.weights)
    recording = table.schema.of(CONTINUOUS).details[column]
    return tally if recording.levels or recording.period else tally.inliers()
