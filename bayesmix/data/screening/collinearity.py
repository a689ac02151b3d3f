"""Columns that are linear functions of earlier ones, as exactly as their stored digits allow."""

import numpy as np

from bayesmix.data.screening.tally import Tally
from bayesmix.support.arrays import Floats

_PARTNERS = 6


def rows_needed(n_columns: int) -> int:
    """With fewer distinct rows than this, chance alone makes columns look collinear."""
    return 2 * n_columns + 8


def storage_error(tally: Tally, step: float) -> float:
    """The standard deviation of the error with which a column's values were written down."""
    # A width from the typical gap, unlike the variance, is blind to the space between clusters.
    every = max(len(tally) // 1000, 1)
    gaps = np.sort(np.diff(tally.values[::every]))
    width = gaps[len(gaps) // 2] * len(gaps)
    last_bits = 4 * np.spacing(np.abs(tally.values[[0, -1]]).max())
    return float(max(step / np.sqrt(12), 3e-6 * width, last_bits))


def find_collinear(rows: Floats, errors: Floats) -> dict[int, list[int]]:
    """From each collinear column to the earlier columns that determine it.

    `rows` are distinct, at least `rows_needed`, with NaN for missing cells and gross outliers.
    `errors` holds each column's `storage_error`.
    """
    r = rows.shape[1]
    missing = np.isnan(rows)
    complete = rows[~missing.any(axis=1)]
    if len(complete) >= rows_needed(r):
        # The complete rows may be one group, and the relation that group's alone.
        suspects = _sweep(complete, errors).items()
        return {
            j: sources
            for j, sources in suspects
            if len(complete) == len(rows) or _sources(rows, errors, [*sources, j])
        }
    # Too few rows are complete, so try each column against a few partners on the rows they share.
    means = np.nansum(rows, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    scores = _standardized(np.where(missing, means, rows))[0]
    slopes = np.abs(np.linalg.inv(np.linalg.cholesky(scores.T @ scores + 1e-6 * np.eye(r))))
    found: dict[int, list[int]] = {}
    for j in range(1, r):
        partners = [int(i) for i in np.argsort(-slopes[j, :j]) if i not in found]
        for size in (_PARTNERS, 2):
            group = [*sorted(partners[:size]), j]
            if (~missing[:, group].any(axis=1)).sum() >= rows_needed(len(group)):
                sources = _sources(rows, errors, group)
                if sources and _sources(rows, errors, [*sources, j]):
                    found[j] = sources
                break
    return found


def _sources(rows: Floats, errors: Floats, group: list[int]) -> list[int]:
    """Those of a group of columns that determine its last, on all the rows that they share."""
    shared = rows[:, group][~np.isnan(rows[:, group]).any(axis=1)]
    return [group[i] for i in _sweep(shared, errors[group]).get(len(group) - 1, [])]


def _standardized(rows: Floats) -> tuple[Floats, Floats]:
    """Centred columns of length 1, or 0 when constant, and their standard deviations."""
    centred = rows - rows[0]
    centred -= centred.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    lengths[lengths == 0] = np.inf
    return centred / lengths, lengths / np.sqrt(len(rows))


def _sweep(rows: Floats, errors: Floats) -> dict[int, list[int]]:
    """Gram-Schmidt from the left, skipping columns whose residual is only storage error."""
    n, r = rows.shape
    scores, deviations = _standardized(rows)
    noise = (errors / deviations) ** 2
    columns = np.asarray(np.linalg.qr(scores, mode="r")).T
    basis, recipes = np.zeros((2, r, r))  # basis = recipes @ columns
    found, rank = {}, 0
    for j in np.flatnonzero(np.isfinite(deviations)):
        parts = basis[:rank, : j + 1] @ columns[j, : j + 1]
        residual = columns[j, : j + 1] - parts @ basis[:rank, : j + 1]
        slopes = parts @ recipes[:rank, :j]
        unexplained = residual @ residual
        expected = noise[j] + slopes**2 @ noise[:j]
        # The second bound keeps coarse columns, whose rounding could excuse any residual.
        if unexplained * n / (n - rank - 1) < min(2 * expected, 0.05**2) + 1e-24:
            negligible = min(2 * unexplained**0.5 + 1e-9, np.abs(slopes).max() / 2)
            found[int(j)] = np.flatnonzero(np.abs(slopes) > negligible).tolist()
            continue
        basis[rank, : j + 1] = residual / unexplained**0.5
        recipes[rank, : j + 1] = np.append(-slopes, 1) / unexplained**0.5
        rank += 1
    return found
