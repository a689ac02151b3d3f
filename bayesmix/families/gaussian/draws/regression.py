"""The means of missing cells given the rest of their row, under correlated Gaussians."""

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.linalg import solve_transposed
from bayesmix.compiled.records import Cube, Indices, Matrix
from bayesmix.families.gaussian.rows.incomplete import condition, find_missing

_NEGLIGIBLE = 1e-9


def conditional_means(rows: Matrix, shares: Matrix, means: Matrix, precisions: Cube) -> Matrix:
    """Averaged over the members by `shares`. What it gives for an observed cell means nothing."""
    expected, r = shares @ means, rows.shape[1]
    columns, means, precisions = (
        np.require(x, float, ("C", "W")) for x in (rows.T, means, precisions)
    )
    scratch, missing = np.empty((r + 2, r)), np.empty(r, dtype=np.int64)
    _add_regressions(columns, shares, means, precisions, expected, scratch, missing)
    return expected


@entry
def _add_regressions(
    columns: Matrix,
    shares: Matrix,
    means: Matrix,
    precisions: Cube,
    expected: Matrix,
    scratch: Matrix,
    missing: Indices,
) -> None:
    """Add how far the observed cells pull the missing ones from each component's mean."""
    r, offsets, pull, factor = len(columns), scratch[0], scratch[1], scratch[2:]
    for row in range(len(shares)):
        count = find_missing(columns, row, r, missing)
        for cell in range(len(means) if count else 0):
            if shares[row, cell] < _NEGLIGIBLE:
                continue
            for j in range(r):
                offsets[j] = columns[j, row] - means[cell, j]
            for a in range(count):
                offsets[missing[a]] = 0.0
            condition(precisions[cell], offsets, missing, count, factor, pull)
            solve_transposed(factor, pull, count)
            for a in range(count):
                expected[row, missing[a]] += shares[row, cell] * pull[a]
