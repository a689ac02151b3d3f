"""Distinct values with their counts.

Every decision and scale is a function of these, so weighted and repeated rows give the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bayesmix.support.arrays import Floats, Integers

GROSS_GAP = 5.0  # times the span of the values inside the gap
GROSS_SHARE = 0.1  # of the rows, on each side
_CLUSTER_SIZE = 5  # distinct values
_BLOCK_ROWS = 8192  # So many stay in the cache while their columns are gone through.


@dataclass(frozen=True)
class Tally:
    """A column's observed values in rising order, and the rows that hold each."""

    values: Floats
    counts: Integers

    @classmethod
    def of(cls, column: Floats, weights: Integers | None = None) -> Self:
        if weights is None:
            return cls._of_sorted(np.sort(column))
        seen = ~np.isnan(column) & (weights > 0)
        values, position = np.unique(column[seen], return_inverse=True)
        return cls(values, np.bincount(position, weights[seen]).astype(np.int64))

    @classmethod
    def _of_sorted(cls, cells: Floats) -> Self:
        cells = cells[: cells.searchsorted(np.nan)]
        is_first = np.concatenate([[True], cells[1:] != cells[:-1]])
        if is_first.all():  # As is usual for measurements. These counts take no memory.
            return cls(cells, np.broadcast_to(np.int64(1), len(cells)))
        firsts = np.flatnonzero(is_first)
        return cls(cells[firsts], np.diff(firsts, append=len(cells)))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def span(self) -> float:
        return float(self.values[-1] - self.values[0])

    def without(self, values: Sequence[float]) -> Self:
        kept = ~np.isin(self.values, values)
        return type(self)(self.values[kept], self.counts[kept])

    def mirrored(self) -> Self:
        """Of the negated values, so that one rule serves both ends."""
        return type(self)(-self.values[::-1], self.counts[::-1])

    def is_constant(self) -> bool:
        """Whether the values differ at most in their last bits, as sums of shares do."""
        size = max(abs(self.values[0]), abs(self.values[-1]))
        if self.span <= 8 * np.finfo(np.float64).eps * size:
            return True
        narrow = self.span <= 4 * float(np.finfo(np.float32).eps) * size and size < 2**21
        return bool(narrow and (self.values.astype(np.float32) == self.values).all())

    def median(self) -> float:
        ends = self.counts.cumsum()
        low, high = self.values[ends.searchsorted([(ends[-1] - 1) // 2, ends[-1] // 2], "right")]
        return float(low + high) / 2

    def moments(self) -> tuple[float, float]:
        """The mean and the sample variance."""
        total = self.total
        shares = self.counts / total
        origin = self.values[len(self) // 2]
        offsets = self.values - origin
        shift = shares @ offsets
        offsets -= shift
        return float(origin + shift), float(shares @ offsets**2 * (total / max(total - 1, 1)))

    def inliers(self) -> Self:
        """Without gross outliers: a few values beyond a gap that dwarfs all the others."""
        return type(self)(self.values[self._body], self.counts[self._body])

    @cached_property
    def _body(self) -> slice:
        start = _count_gross(-self.values[::-1], self.counts[::-1])
        return slice(start, len(self) - _count_gross(self.values, self.counts))


def _count_gross(values: Floats, counts: Integers) -> int:
    """How many of the largest values are gross outliers."""
    if len(values) < 3:
        return 0
    ends = counts.cumsum()
    total, most = ends[-1], max(1, GROSS_SHARE * ends[-1])
    # Spans start inside the body, so that outliers on the other side cannot hide these.
    base, start = ends.searchsorted(most, "right"), ends.searchsorted(total - most)
    if counts.max() > 0.75 * total:  # One value is the body: judge the rest by each other.
        base, start = len(values) // 4, max(start, len(values) - 1 - max(len(values) // 4, 1))
    tail = values[start:]
    spans = tail[:-1] - values[base]
    # Among a handful of rows, wide gaps come by chance.
    factor = GROSS_GAP if total >= 20 else 100 * GROSS_GAP
    for gap in np.flatnonzero((tail[1:] - tail[:-1] > factor * spans) & (spans > 0)):
        beyond = tail[gap + 1 :]
        # Several different values that lie close together are a small, far cluster.
        near = beyond[_CLUSTER_SIZE - 1 :][:1] - beyond[0] < GROSS_GAP * spans[gap]
        if not near.any():
            return len(beyond)
    return 0


def distinct_rows(
    columns: list[Floats], weights: Integers | None
) -> tuple[NDArray[np.intp], Integers]:
    """A position for each distinct row of positive weight, and how many rows equal it.

    They come in the order of their hashes, so any leading part is a fair and repeatable sample.
    """
    hashes = np.zeros(len(columns[0]), np.uint64)
    for start in range(0, len(hashes), _BLOCK_ROWS):
        block = hashes[start : start + _BLOCK_ROWS]
        for column in columns:
            block ^= column[start : start + _BLOCK_ROWS].view(np.uint64)
            block ^= block >> np.uint64(32)
            block *= np.uint64(0x9E3779B97F4A7C15)
            block ^= block >> np.uint64(29)
    order = hashes.argsort()
    if weights is not None:
        order = order[weights[order] > 0]
    hashes = hashes[order]
    starts = np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1]]))
    each = np.ones(len(order), np.int64) if weights is None else weights[order]
    return order[starts], np.add.reduceat(each, starts)
