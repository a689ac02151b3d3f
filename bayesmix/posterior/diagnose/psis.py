"""Pareto-smoothed leave-one-out densities (Vehtari et al. 2024), for many rows at once.

ArviZ smooths one row at a time, which would take far longer than scoring the rows does.
"""

import numpy as np

from bayesmix.support.arrays import Floats

MIN_DRAWS = 25


def leave_one_out(
    log_likelihood: Floats, efficiency: float, powers: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Per row of a (rows, draws) array: the left-out and in-sample log densities, and Pareto k.

    With `powers`, each row entered the posterior as that power of its likelihood.
    """
    n_draws = log_likelihood.shape[1]
    n_tail = int(np.ceil(min(n_draws / 5, 3 * np.sqrt(n_draws / efficiency))))
    ordered = np.sort(log_likelihood, axis=1)
    lowest, highest = ordered[:, 0], ordered[:, -1]
    fitted = highest + np.log(np.exp(ordered - highest[:, None]).mean(axis=1))

    log_ratios = lowest[:, None] - ordered
    if powers is not None:
        log_ratios *= powers[:, None]
    ratios = np.exp(log_ratios)
    cutoff, tail = ratios[:, n_tail, None], ratios[:, n_tail - 1 :: -1]
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(tail - cutoff)
        log_survival = np.log1p(-np.arange(0.5, n_tail) / n_tail)
        quantiles = np.expm1(-shape[:, None] * log_survival) * (scale / shape)[:, None]
        smoothed = np.minimum(cutoff + quantiles, 1)
        usable = (np.isfinite(smoothed) & (smoothed > 0)).all(axis=1, keepdims=True)
        smoothed = np.where(usable, smoothed, tail)
        # Outside the tail and without powers, ratio times likelihood is the same for every draw.
        log_gains = np.where(usable, np.log(smoothed) - log_ratios[:, n_tail - 1 :: -1], 0.0)
    if powers is not None:
        log_gains = np.pad(log_gains[:, ::-1], ((0, 0), (0, n_draws - n_tail)))
        log_gains += log_ratios + ordered - lowest[:, None]
    top, n_alike = np.maximum(log_gains.max(axis=1), 0), n_draws - log_gains.shape[1]
    gains = np.exp(log_gains - top[:, None]).sum(axis=1) + n_alike * np.exp(-top)
    total = smoothed.sum(axis=1) + ratios[:, n_tail:].sum(axis=1)
    # A likelihood that no draw changes, as of a wholly missing row, needs no smoothing.
    flat = log_ratios[:, -1] > -1e-9
    shape = np.where(flat, 0.0, np.where(usable.ravel(), shape, np.inf))
    return lowest + top + np.log(gains / total), fitted, shape


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Zhang and Stephens' estimate from rising rows, with the shape pulled toward 0.5."""
    n = excess.shape[1]
    n_grid = 30 + int(np.sqrt(n))
    steps = 1 - np.sqrt(n_grid / np.arange(0.5, n_grid))
    grid = steps[:, None] / (3 * excess[:, int(n / 4 + 0.5) - 1]) + 1 / excess[:, -1]
    shapes = np.array([np.log1p(-theta[:, None] * excess).mean(axis=1) for theta in grid])
    profile = n * (np.log(-grid / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(axis=0))
    theta = (grid * weights).sum(axis=0) / weights.sum(axis=0)
    shape = np.log1p(-theta[:, None] * excess).mean(axis=1)
    return (n * shape + 5) / (n + 10), -shape / theta
