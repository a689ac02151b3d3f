"""R-hat and effective sample sizes of plain arrays over (chain, draw)."""

import numpy as np

from bayesmix.posterior.draws import Floats
from bayesmix.support import arviz_api

_FEWEST_DRAWS = 8


def mixing(values: np.ndarray) -> tuple[float, float]:
    """Rank-normalised split R-hat and bulk ESS; NaN only if the chains are too short to tell."""
    if values.shape[1] < _FEWEST_DRAWS:
        return np.nan, np.nan
    if values.min() == values.max():
        return 1.0, float(values.size)
    # ArviZ refuses a single chain, but its halves can be compared.
    chains = (_halves(values) if len(values) == 1 else values).astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat, ess = arviz_api.rhat_and_ess(chains)
    # The ratio is undefined when chains never move, and these differ.
    return np.inf if np.isnan(r_hat) else r_hat, ess


def least_settled(values: Floats) -> int:
    """The column of (chain, draw, column) whose half-chains differ most, as a quick screen."""
    if values.shape[1] < _FEWEST_DRAWS:
        return 0
    halves = _halves(values)
    between = halves.mean(axis=1).var(axis=0)
    within = halves.var(axis=1).mean(axis=0)
    return int(np.argmax(between / (between + within + np.finfo(float).tiny)))


def _halves(values: np.ndarray) -> np.ndarray:
    half = values.shape[1] // 2
    return values[:, -2 * half :].reshape(2 * len(values), half, *values.shape[2:])
