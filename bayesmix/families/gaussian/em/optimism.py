"""How much full covariances overfit, when each has few rows to estimate it."""

import numpy as np
from scipy.special import digamma, gammaln, softmax

from bayesmix.families.gaussian.em.conjugate import Prior
from bayesmix.families.gaussian.em.m_step import GaussianUpdate
from bayesmix.support.arrays import Floats

# In rows' worth: from covariances that are unrelated to covariances that are equal.
_POOLING = 4.0 ** np.arange(8)[:, None]


def whitening(covariance: Floats, variance: Floats) -> Floats:
    """Axes of unit variance under `covariance`, for rows in standard deviations."""
    spread = np.sqrt(variance)
    variances, axes = np.linalg.eigh(covariance / spread / spread[:, None])
    return axes / np.sqrt(np.maximum(variances, 1e-14 * variances[-1]))


def optimism(update: GaussianUpdate, sizes: Floats, prior: Prior, variance: Floats) -> float:
    """The log likelihood at the mode, less its posterior mean over the covariances.

    The posterior weighs several inverse Wishart priors by their evidence: the fit's own, and ones
    of growing strength about the pooled covariance. Arrays over those are (prior, component).
    """
    r, precisions = len(variance), update.density.precisions
    divisors, log_determinants = sizes + update.prior_rows + 1, update.log_determinants()
    scatters = update.covariances * divisors[:, None, None] - prior.scale
    axes = whitening((scatters.sum(axis=0) + prior.scale) / sizes.sum(), variance)
    axes /= np.sqrt(variance)[:, None]
    relative = np.maximum(np.linalg.eigvalsh(axes.T @ scatters @ axes), 0)
    log_pooled, strength = -2 * np.linalg.slogdet(axes)[1], _POOLING + (r + 1) / 2
    widths = strength[..., None] + relative

    before = np.vstack([prior.degrees_of_freedom, _POOLING + r + 1])
    log_before = np.vstack([np.linalg.slogdet(prior.scale)[1], log_pooled + r * np.log(strength)])
    log_own = log_determinants + r * np.log(divisors)
    after, log_after = before + sizes, np.vstack([log_own, log_pooled + np.log(widths).sum(axis=2)])
    own_traces = r - (precisions * prior.scale).sum(axis=(1, 2)) / divisors
    traces = np.vstack([own_traces, (relative / widths).sum(axis=2)])

    halves = (after[..., None] - np.arange(r)) / 2
    gammas = (gammaln(halves) - gammaln((before[..., None] - np.arange(r)) / 2)).sum(axis=2)
    log_evidence = (gammas + (before * log_before - after * log_after) / 2).sum(axis=1)
    log_volumes = log_after - digamma(halves).sum(axis=2) - r * np.log(2)
    deviances = (sizes * log_volumes + after * traces).sum(axis=1)
    at_mode = sizes @ log_determinants + divisors @ own_traces
    return float(softmax(log_evidence) @ deviances - at_mode) / 2
