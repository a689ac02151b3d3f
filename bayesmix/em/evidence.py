"""The Laplace criterion's estimate of log p(data | K), derived in docs/criteria.md."""

import math

import numpy as np
from scipy.special import gammaln, xlogy

from bayesmix.em.prior import Prior
from bayesmix.em.rows import Floats
from bayesmix.families.gaussian.structures import Structure


class Evidence:
    """log evidence = log likelihood + log prior - log posterior, at the mode.

    Where components do not overlap, the posterior is the conjugate one given the rows' shares,
    once for each of the K! labellings. Its height needs only the sizes and the determinants.
    """

    def __init__(self, prior: Prior, structure: Structure, n_variables: int) -> None:
        self._prior, self._shared, self._r = prior, structure.shared, n_variables
        # A covariance is `n_parts` independent matrices of this order, each `n_copies` times over.
        self._order = n_variables if structure.dense else 1
        self._n_copies = n_variables if structure.isotropic else 1
        self._n_parts = n_variables // (self._order * self._n_copies)
        self.prior_rows = (prior.degrees_of_freedom + self._order + 1) / self._n_copies
        scale = prior.scale
        log_scale = np.linalg.slogdet(scale)[1] if structure.dense else np.log(scale).sum()
        self._log_constant = self._normaliser(np.array([prior.degrees_of_freedom]), log_scale)

    def __call__(self, objective: float, sizes: Floats, log_determinants: Floats) -> float:
        """`objective` is the log likelihood plus the log prior without its constants."""
        k, n, r, strength = len(sizes), sizes.sum(), self._r, self._prior.mean_strength
        weights = gammaln(sizes + 1).sum() - xlogy(sizes, sizes / n).sum()
        weights += math.lgamma(k) - math.lgamma(n + k)
        means = -r / 2 * np.log1p(sizes / strength).sum()
        divisors = self.prior_rows + (np.array([n + k]) if self._shared else sizes + 1)
        if self._shared:
            sizes, log_determinants = np.array([n]), log_determinants[:1]
        log_scales = (log_determinants + r * np.log(self._n_copies * divisors)) / self._n_copies
        degrees = self._prior.degrees_of_freedom + self._n_copies * sizes
        covariances = len(sizes) * self._log_constant - self._normaliser(degrees, log_scales)
        covariances += divisors @ (log_determinants + r) / 2
        return objective + weights + means + covariances + math.lgamma(k + 1)

    def _normaliser(self, degrees: Floats, log_scales: Floats) -> float:
        """Of inverse Wishart densities, summed, less the powers of pi that cancel."""
        gammas = gammaln((degrees[:, None] - np.arange(self._order)) / 2).sum()
        halved = log_scales - self._n_parts * self._order * math.log(2)
        return (degrees * halved).sum() / 2 - self._n_parts * gammas
