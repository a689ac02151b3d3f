"""Covariances of whole clusters, from the precisions of their members."""

import numpy as np

from bayesmix.posterior.draws import Floats
from bayesmix.posterior.mixtures import Mixtures

_ENTRIES_AT_ONCE = 1_000_000
_INVERSION_BUDGET = 2e8
# A far outlier or an empty component can leave a precision singular to rounding.
_ROUNDING = 1e-14


def cluster_covariances(mixtures: Mixtures) -> Floats:
    """sum_l w_l (Sigma_l + (mu_l - c)(mu_l - c)'), as (D, K, r, r) or its diagonal (D, K, r).

    The diagonal stands for the structures that have no correlations. When tied, the result is a
    read-only view of one matrix per draw.
    """
    draws = mixtures.draws
    shape = draws.precisions.shape[-2:] if draws.structure.dense else draws.means.shape[-1:]
    full_shape = (len(mixtures), mixtures.n_clusters, *shape)
    if draws.structure.shared and not draws.nested:
        mixtures = mixtures.reordered(np.zeros(1, dtype=np.int64))
    covariances = np.empty((len(mixtures), mixtures.n_clusters, *shape))
    step = max(1, _ENTRIES_AT_ONCE // mixtures.n_entries)
    for start in range(0, len(mixtures), step):
        part = slice(start, start + step)
        covariances[part] = _covariances(mixtures.subset(part))
    if covariances.shape == full_shape:
        return covariances
    return np.broadcast_to(covariances, full_shape)


def cluster_variances(mixtures: Mixtures) -> Floats:
    """The variance of each variable in each cluster, (D, K, r)."""
    covariances = cluster_covariances(mixtures)
    return np.einsum("dkjj->dkj", covariances) if covariances.ndim == 4 else covariances


def affordable(mixtures: Mixtures, most: int) -> Mixtures:
    """Evenly spaced draws, as many as can be inverted quickly."""
    work = mixtures.n_entries * max(1, mixtures.draws.precisions.shape[-2])
    return mixtures.thinned(int(np.clip(_INVERSION_BUDGET / work, 100, most)))


def _covariances(mixtures: Mixtures) -> Floats:
    dense, precisions = mixtures.draws.structure.dense, mixtures.member_precisions
    covariances = invert(precisions) if dense else 1 / precisions[..., 0, :]
    if mixtures.draws.nested:
        offsets = mixtures.member_means - mixtures.means[:, :, None]
        covariances += offsets[..., None] * offsets[..., None, :] if dense else offsets**2
    return mixtures.over_members(covariances)


def matrix_root(precisions: Floats, inverse: bool = False) -> Floats:
    """R with R R' equal to each matrix, or to its inverse. Unlike Cholesky's, it cannot fail."""
    scale = np.sqrt(np.einsum("...jj->...j", precisions))[..., None]
    values, vectors = np.linalg.eigh(precisions / (scale * scale.swapaxes(-1, -2)))
    lengths = scale * np.sqrt(np.maximum(values, _ROUNDING))[..., None, :]
    return vectors / lengths if inverse else vectors * lengths


def invert(matrices: Floats) -> Floats:
    """Invert positive definite matrices, equally well in any units."""
    scale = np.einsum("...jj->...j", matrices) ** -0.5
    outer = scale[..., None] * scale[..., None, :]
    inverse = np.linalg.inv(matrices * outer + _ROUNDING * np.eye(matrices.shape[-1]))
    return (inverse + inverse.swapaxes(-1, -2)) * (0.5 * outer)
