"""From cells to scores on the axes, and back. docs/wide-tables.md has the formulas.

An incomplete row's scores are their expectation given its observed cells, were all rows one
Gaussian with the `axis_variances`. Its density is the mixture's for its scores, times that
Gaussian's for its cells given the scores. That is a proper density of the observed cells, though
not exactly the margin of a complete row's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmix.support.arrays import Booleans, Floats

_ENTRIES_AT_ONCE = 2**21
# A score is missing unless its row's cells determine more than this share of its variance.
_KNOWN_SHARE = 0.5
_LOG_TWO_PI = np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Projection:
    """(cells - centres) / scales = loadings @ scores + unit noise in all other directions.

    The fields are named as the model's roles are.
    """

    column_centres: Floats
    column_scales: Floats
    loadings: Floats  # (column, axis), orthonormal
    axis_variances: Floats  # of the scores, over all clusters
    resolution: Floats  # per axis; 0 unless it is one coarsely rounded column

    @property
    def n_axes(self) -> int:
        return self.loadings.shape[1]

    def scores(self, cells: Floats) -> tuple[Floats, Floats]:
        """The rows' scores, and the log density of their observed cells given those.

        An incomplete row's scores are their expectation, were all rows one Gaussian. That is linear
        in its cells, so any density of the scores, times this one, is a density of the cells.
        """
        scores, logs = np.empty((len(cells), self.n_axes)), np.empty(len(cells))
        step = max(_ENTRIES_AT_ONCE // len(self.loadings), 1)
        for start in range(0, len(cells), step):
            block = slice(start, start + step)
            scores[block], logs[block] = self._scores(cells[block])
        return scores, logs

    def cells(self, scores: Floats, columns: Any = slice(None)) -> Floats:
        """The expected cells of some columns, given scores along the last axis."""
        return self.column_centres[columns] + np.tensordot(scores, self.slopes(columns), (-1, 1))

    def slopes(self, columns: Any) -> Floats:
        """In the columns' units, as (column, axis)."""
        return self.column_scales[columns, None] * self.loadings[columns]

    def noise_variances(self, columns: Any) -> Floats:
        left = np.maximum(1 - np.square(self.loadings[columns]).sum(axis=1), 0)
        return np.square(self.column_scales[columns]) * left

    def noise(self, n_rows: int, rng: np.random.Generator) -> Floats:
        """What the axes leave of random rows."""
        noise = rng.normal(size=(n_rows, len(self.loadings)))
        return (noise - noise @ self.loadings @ self.loadings.T) * self.column_scales

    def _scores(self, cells: Floats) -> tuple[Floats, Floats]:
        missing = np.isnan(cells)
        scaled = np.where(missing, 0, (cells - self.column_centres) / self.column_scales)
        scores = scaled @ self.loadings
        logs = -(~missing @ (np.log(self.column_scales) + _LOG_TWO_PI / 2))
        logs += self.n_axes * _LOG_TWO_PI / 2
        rows = np.flatnonzero(missing.any(axis=1))
        known = np.ones(scores.shape, bool)
        step = max(_ENTRIES_AT_ONCE // self.loadings.size, 1)
        for some in (rows[start : start + step] for start in range(0, len(rows), step)):
            scores[some], known[some], change = self._expected(scores[some], missing[some])
            logs[some] += change
        filling = (scores[rows] * (1 - 1 / self.axis_variances)) @ self.loadings.T
        scaled[rows] += missing[rows] * filling
        with np.errstate(over="ignore"):
            logs -= np.square(scaled - scores @ self.loadings.T).sum(axis=1) / 2
        return np.where(known, scores, np.nan), logs

    def _expected(self, partial: Floats, missing: Booleans) -> tuple[Floats, Booleans, Floats]:
        """From the observed cells' sums: the scores, which are known, and a term of the density."""
        variances = self.axis_variances
        lost = (missing[:, None, :] * self.loadings.T) @ self.loadings
        system = np.eye(self.n_axes) - lost * (1 - 1 / variances)
        solved = np.linalg.solve(system, np.concatenate([partial[..., None], lost], axis=2))
        scores, spread = solved[..., 0], np.diag(variances) - solved[..., 1:]
        logs = np.linalg.slogdet(system)[1] + np.log(variances).sum()
        logs += np.square(scores) @ (1 / variances)
        # Divide by the one Gaussian's density of the known scores, each given those before it.
        known, left = np.zeros(scores.shape, bool), scores.copy()
        for j, variance in enumerate(variances):
            known[:, j] = spread[:, j, j] > _KNOWN_SHARE * variance
            pivot = np.where(known[:, j], spread[:, j, j], 1)
            logs -= np.where(known[:, j], np.log(pivot) + left[:, j] ** 2 / pivot, -_LOG_TWO_PI)
            slopes = spread[:, j] * (known[:, j] / pivot)[:, None]
            left -= slopes * left[:, j, None]
            spread -= slopes[..., None] * spread[:, None, j]
        return scores, known, -logs / 2
