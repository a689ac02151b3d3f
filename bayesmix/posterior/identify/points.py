"""The point-process representation: each cluster of each draw as a point."""

from collections.abc import Callable

import numpy as np

from bayesmix.posterior.draws import Floats
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.moments import cluster_covariances, invert, matrix_root

Coordinates = Callable[[Mixtures], Floats]

_MAX_CORRELATED = 8


def plain_locations(mixtures: Mixtures) -> Floats:
    """Cluster means in the data's units, then the other families' parameters."""
    return np.concatenate([mixtures.means, _discrete(mixtures)], axis=-1)


def scaled_locations(pivot: Mixtures) -> Coordinates:
    """Locations in units of one row's spread within the clusters of the draw `pivot`.

    That makes them free of the columns' units, and puts the families on one footing.
    """
    covariances, weights = cluster_covariances(pivot)[0], pivot.weights[0]
    origin = pivot.means[0, weights.argmax()]
    # Pooling precisions, not covariances, keeps a stray row's huge cluster from mattering.
    if covariances.ndim == 3:
        root = matrix_root(np.tensordot(weights, invert(covariances), 1))
    else:
        root = np.sqrt(weights @ (1 / covariances))

    def coordinates(mixtures: Mixtures) -> Floats:
        centred = mixtures.means - origin
        white = np.tensordot(centred, root, 1) if root.ndim == 2 else centred * root
        return np.concatenate([white, _discrete(mixtures)], axis=-1)

    return coordinates


def with_shapes(locations: Coordinates) -> Coordinates:
    """Add log variances, and correlations when they are few, for clusters that share a mean."""

    def coordinates(mixtures: Mixtures) -> Floats:
        draws, parts = mixtures.draws, [locations(mixtures)]
        dense, n_variables = draws.structure.dense, draws.means.shape[-1]
        # Variances given the other variables, and partial correlations, need no inverse.
        blocks = draws.precisions
        diagonal = np.einsum("...jj->...j", blocks) if dense else blocks[..., 0, :]
        variances = 1 / mixtures.gather(diagonal)
        variances += np.square(mixtures.member_means - mixtures.means[:, :, None])
        parts.append(np.log(mixtures.over_members(variances)))
        if dense and n_variables <= _MAX_CORRELATED:
            precisions = mixtures.over_members(mixtures.member_precisions)
            i, j = np.triu_indices(n_variables, 1)
            roots = np.sqrt(np.einsum("...jj->...j", precisions))
            correlations = precisions[..., i, j] / (roots[..., i] * roots[..., j])
            parts.append(np.arctanh(np.clip(correlations, -1 + 1e-12, 1 - 1e-12)))
        return np.concatenate(parts, axis=-1)

    return coordinates


def _discrete(mixtures: Mixtures) -> Floats:
    # The root gives one row unit variance, and unlike a logarithm it is tame near zero.
    return 2 * np.sqrt(np.concatenate([mixtures.probabilities, mixtures.rates], axis=-1))
