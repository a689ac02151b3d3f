"""R-hat and effective sample sizes of plain arrays over (chain, draw)."""

from typing import Any

import numpy as np

from bayesmix.support import arviz_api
from bayesmix.support.arrays import Floats, Integers

MAX_R_HAT, MIN_ESS = 1.01, 400
# With fewer effective draws than this, a run says little even roughly.
ROUGH_ESS = 40
_SUSPECTS, _BATCHES = 3, 5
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


def share_error(hits: np.ndarray) -> float:
    """The Monte Carlo standard error of the share of hits."""
    return float(np.sqrt(hits.var() / mixing(hits)[1]))


def shortfall(r_hat: Any, ess: Any) -> Any:
    """How many times longer a run must be to converge. R-hat nears 1 as the inverse of that."""
    return np.maximum((r_hat - 1) / (MAX_R_HAT - 1), MIN_ESS / ess)


def least_settled(values: Floats) -> tuple[int, float, float]:
    """Among the columns of (chain, draw, column), the furthest from convergence, and its `mixing`.

    ArviZ takes a millisecond a column, so it sees only the suspects of a quick screen.
    """
    if values.shape[1] < _FEWEST_DRAWS:
        return 0, np.nan, np.nan
    halves = _halves(values)
    n_batches = min(_BATCHES, halves.shape[1] // 2)
    batches = halves[:, halves.shape[1] % n_batches :]
    batches = batches.reshape(n_batches * len(halves), -1, values.shape[2])
    folded = np.abs(halves - halves.mean(axis=(0, 1)))
    suspects = {int(column) for each in (halves, folded, batches) for column in _most_apart(each)}
    found = [(column, *mixing(values[..., column])) for column in sorted(suspects)]
    return max(found, key=lambda each: shortfall(*each[1:]))


def _most_apart(stretches: Floats) -> Integers:
    between, within = stretches.mean(axis=1).var(axis=0), stretches.var(axis=1).mean(axis=0)
    return np.argsort(between / (between + within + np.finfo(float).tiny))[-_SUSPECTS:]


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
