"""A table's rows as EM needs them: all of them for fitting, and a sample for finding starts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesmix.compiled.rows import to_strips
from bayesmix.data.scales import Scales, measure
from bayesmix.data.table import Table
from bayesmix.support.limits import require_memory

Floats = NDArray[np.float64]

_SAMPLE_ROWS = 2000
_SAMPLE_ROWS_PER_VARIABLE = 40
_MOST_STRAYS = 32
_REMOTE = 1.5  # times as far from the origin as any sampled row
_CHUNK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Strips:
    """Rows less the origin, laid out for the row pass."""

    values: Floats
    n_rows: int
    weights: Floats | None
    total_weight: float
    has_missing: bool
    elsewhere: Any = None  # if set, it has the rows, and makes an `Engine`'s passes over them


@dataclass(frozen=True, eq=False)
class Sample:
    """Unweighted rows in an order that depends on their values alone.

    So weighted rows, repeated rows and shuffled rows all lead to the same starts.
    """

    strips: Strips
    scores: Floats  # in standard deviations from the origin; a missing cell is 0
    observed: NDArray[np.bool_]
    is_stray: NDArray[np.bool_]  # the row holds a gross outlier, or is remote
    is_whole: bool

    def residuals(self, shares: Floats) -> Floats:
        """The ordinary rows' scores less the means of their cells, given as (cell, row) flags."""
        members, seen = shares[:, ~self.is_stray], self.observed[~self.is_stray]
        scores = self.scores[~self.is_stray]
        means = members @ scores / np.maximum(members @ seen, 1)
        return (scores - members.T @ means) * seen / np.sqrt(np.maximum(seen.mean(axis=0), 0.01))

    @cached_property
    def sphered(self) -> Floats:
        """The scores on uncorrelated axes of unit variance."""
        ordinary = self.scores[~self.is_stray]
        variances, axes = np.linalg.eigh(ordinary.T @ ordinary / max(len(ordinary), 1))
        return self.scores @ (axes / np.sqrt(np.maximum(variances, 1e-8)))


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that a fit needs of a table. It can be pickled."""

    strips: Strips
    sample: Sample
    origin: Floats
    variance: Floats
    covariance: Floats  # empty unless a dense structure is to be fitted
    rounding: Floats  # per variable, the variance of the rounding error
    has_spike: NDArray[np.bool_]

    @property
    def n_variables(self) -> int:
        return len(self.origin)


def prepare(table: Table, dense: bool) -> Prepared:
    """Lay out the continuous columns. A row with no observed cell gets a weight of zero."""
    r = len(table.schema.continuous)
    if r == 0:
        raise ValueError("EM fits continuous columns, and the table has none.")
    require_memory(12 * len(table.values) * (r + 4), "EM", "Use a sample of the rows.")
    scales, values, weights = measure(table), table.values[:, :r], table.weights
    blank = np.isnan(values[:, 0])
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    if blank.any():
        weights = np.where(blank, 0, 1 if weights is None else weights)
    rows = Prepared(
        strips=lay_out(values, scales.mean, weights),
        sample=_draw_sample(values, weights, scales),
        origin=scales.mean,
        variance=scales.variance,
        covariance=scales.covariance if dense else np.empty((0, 0)),
        rounding=np.square(table.schema.resolution) / 12,
        has_spike=scales.has_spike,
    )
    if not table.store.is_local:
        return table.store._reach().prepare_em(rows, table.schema)
    return rows


def lay_out(values: Floats, origin: Floats, weights: NDArray[np.int64] | None) -> Strips:
    return Strips(
        values=to_strips(values, origin),
        n_rows=len(values),
        weights=None if weights is None else weights.astype(np.float64),
        total_weight=float(len(values) if weights is None else weights.sum()),
        has_missing=bool(np.isnan(values.min())),
    )


def _draw_sample(values: Floats, weights: NDArray[np.int64] | None, scales: Scales) -> Sample:
    """Evenly spaced rows along one projection, and remote rows that so few would not stand for."""
    n_rows, r = values.shape
    spread, direction = np.sqrt(scales.variance), np.random.default_rng(0).uniform(1, 2, r)
    keys, distances, is_stray = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows, dtype=bool)
    for start in range(0, n_rows, _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        scores = (values[chunk] - scales.mean) / spread
        gaps = np.isnan(scores)
        keys[chunk] = np.einsum("ij,j->i", np.where(gaps, np.pi, scores), direction)
        scores[gaps] = 0
        distances[chunk] = np.einsum("ij,ij->i", scores, scores)
        outside = (values[chunk] < scales.lowest) | (values[chunk] > scales.highest)
        is_stray[chunk] = outside.any(axis=1)
    order = keys.argsort()
    ends = np.arange(1, n_rows + 1) if weights is None else weights[order].cumsum()
    size = min(ends[-1], max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_VARIABLE * r))
    chosen = order[ends.searchsorted((np.arange(size) + 0.5) * (ends[-1] / size))]
    if size < ends[-1]:
        reach = _REMOTE**2 * distances[chosen].max(where=~is_stray[chosen], initial=0)
        is_stray |= distances > reach
        strays = np.flatnonzero(is_stray if weights is None else is_stray & (weights > 0))
        strays = strays[np.unique(keys[strays], return_index=True)[1]]
        farthest = np.argsort(-distances[strays], kind="stable")[:_MOST_STRAYS]
        chosen = np.append(chosen, strays[farthest])
    observed = ~np.isnan(values[chosen])
    return Sample(
        strips=lay_out(values[chosen], scales.mean, None),
        scores=np.where(observed, (values[chosen] - scales.mean) / spread, 0.0),
        observed=observed,
        is_stray=is_stray[chosen],
        is_whole=size == ends[-1],
    )
