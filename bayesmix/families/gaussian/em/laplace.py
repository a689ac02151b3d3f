"""The Gaussian factors of the Laplace criterion, derived in docs/criteria.md.

The inverse Wishart factors, each with the prior's degrees of freedom and so many more:

    full       one for each component                                           n_k
    tied       one, on the sum of all components' scatters                      N
    diagonal   one of order 1 for each component and variable                   n_k
    spherical  one of order 1 for each component, on the scatter's trace        r n_k
    EEI        one of order 1 for each variable, on the sum of the scatters     N
    EII        one of order 1, on that sum's trace                              r N
"""

import math

import numpy as np
from scipy.special import gammaln

from bayesmix.families.gaussian.em.conjugate import Prior, prior_rows
from bayesmix.families.gaussian.structures import Structure
from bayesmix.support.arrays import Floats


def log_gain(prior: Prior, structure: Structure, sizes: Floats, log_determinants: Floats) -> float:
    """The log prior's constant, less the log height of the conjugate posterior at its mode."""
    k, r = len(sizes), len(prior.mean)
    # A covariance is `n_parts` independent matrices of this order, each `n_copies` times over.
    order, n_copies = r if structure.dense else 1, r if structure.isotropic else 1
    n_parts = r // (order * n_copies)

    def normaliser(degrees: Floats, log_scales: Floats) -> float:
        """Of inverse Wishart densities, summed, less the powers of pi that cancel."""
        gammas = gammaln((degrees[:, None] - np.arange(order)) / 2).sum()
        return (degrees * (log_scales - n_parts * order * math.log(2))).sum() / 2 - n_parts * gammas

    means, n_means = -r / 2 * np.log1p(sizes / prior.mean_strength).sum(), 1
    if structure.shared:
        sizes, log_determinants, n_means = sizes.sum(keepdims=True), log_determinants[:1], k
    divisors = prior_rows(prior, structure, r) + sizes + n_means
    log_scale = np.linalg.slogdet(prior.scale)[1] if structure.dense else np.log(prior.scale).sum()
    before = len(sizes) * normaliser(np.array([prior.degrees_of_freedom]), log_scale)
    log_scales = (log_determinants + r * np.log(n_copies * divisors)) / n_copies
    after = normaliser(prior.degrees_of_freedom + n_copies * sizes, log_scales)
    return means + before - after + divisors @ (log_determinants + r) / 2
