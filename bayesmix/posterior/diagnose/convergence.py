"""R-hat and effective sample sizes of plain arrays over (chain, draw)."""

import numpy as np

from bayesmix.support import arviz_api
from bayesmix.support.arrays import Floats

MIN_ESS = 40
_FEWEST_DRAWS = 8
_FEWEST_DRAWS_TO_SEE_MODES = 40
# Chains that merely mix slowly differ from each other by a few times as much as from themselves.
_APART = 25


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


def stay_apart(values: np.ndarray) -> bool:
    """Whether chains differ from each other far more than any of them moves during its run."""
    n_chains, n_draws = values.shape
    if n_chains == 1 or n_draws < _FEWEST_DRAWS_TO_SEE_MODES:
        return False
    quarters = values[:, n_draws % 4 :].reshape(n_chains, 4, -1).mean(axis=2)
    moved = quarters.var(axis=1, ddof=1).mean() / 4
    return bool(quarters.mean(axis=1).var(ddof=1) > _APART * moved)


def _halves(values: np.ndarray) -> np.ndarray:
    half = values.shape[1] // 2
    return values[:, -2 * half :].reshape(2 * len(values), half, *values.shape[2:])
