"""Fill missing cells with their posterior means, given the rest of the row."""

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.linalg import solve_transposed
from bayesmix.compiled.records import Cube, Indices, Matrix
from bayesmix.families.gaussian.rows.incomplete import condition, find_missing
from bayesmix.posterior.predict.scoring import Scorer

_NEGLIGIBLE = 1e-9


def impute(scorer: Scorer, values: Matrix) -> Matrix:
    """A copy with means for numbers, rounded for counts, and the most probable category."""
    filled = values.copy()
    incomplete = np.flatnonzero(np.isnan(values).any(axis=1))
    rows = values[incomplete]
    for block, shares in scorer.shares(rows, by_member=True):
        shares = np.ascontiguousarray(shares.reshape(len(shares), -1)) / scorer.n_draws
        expected = _expected(scorer, rows[block], shares)
        filled[incomplete[block]] = np.where(np.isnan(rows[block]), expected, rows[block])
    return filled


def _expected(scorer: Scorer, rows: Matrix, shares: Matrix) -> Matrix:
    components, n_cells = scorer.components, shares.shape[1]
    parts: list[np.ndarray] = []
    if components.means is not None and components.precisions is not None:
        means = np.ascontiguousarray(components.means).reshape(n_cells, -1)
        expected, r = shares @ means, means.shape[1]
        if components.precisions.shape[-2] > 1:
            precisions = np.ascontiguousarray(components.precisions).reshape(n_cells, r, r)
            columns = np.ascontiguousarray(rows[:, :r].T)
            scratch, missing = np.empty((r + 2, r)), np.empty(r, dtype=np.int64)
            _add_regressions(columns, shares, means, precisions, expected, scratch, missing)
        parts.append(expected)
    if components.probabilities is not None:
        probabilities = shares @ components.probabilities.reshape(n_cells, -1)
        by_column = np.split(probabilities, np.cumsum(components.n_levels)[:-1], axis=1)
        parts += [levels.argmax(axis=1) for levels in by_column]
    if components.rates is not None:
        parts.append(np.rint(shares @ components.rates.reshape(n_cells, -1)))
    return np.column_stack(parts)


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
