"""K-centroids clustering of the points that draws of a mixture leave, one per component."""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesmix.support.arrays import Floats, Integers

_MAX_STEPS = 25
_MAX_DENSE = 64
_DRAWS_PER_DIMENSION = 5
# Points are in units of one row's spread, so this only meets coordinates that never move.
_SMALLEST_VARIANCE = 1e-18


@dataclass(frozen=True)
class Centroids:
    """The distance to group g is |whiten_g (x - centre_g)|^2 + offset_g."""

    centres: Floats
    whiteners: Floats  # (K, d, d), or their diagonals
    offsets: Floats

    def nearest(self, points: Floats) -> Integers:
        """The group of each point of an array over (draw, component, coordinate)."""
        # Coordinates first: NumPy is slow along a short last axis.
        columns = np.ascontiguousarray(points.reshape(-1, points.shape[-1]).T)
        least = np.full(columns.shape[1], np.inf)
        groups = np.zeros(columns.shape[1], dtype=np.int64)
        for group, (centre, whitener) in enumerate(zip(self.centres, self.whiteners, strict=True)):
            centred = columns - centre[:, None]
            white = whitener @ centred if whitener.ndim == 2 else whitener[:, None] * centred
            distance = np.einsum("jn,jn->n", white, white) + self.offsets[group]
            np.putmask(groups, distance < least, group)
            np.minimum(least, distance, out=least)
        return groups.reshape(points.shape[:2])


def is_permutation(groups: Integers) -> np.ndarray:
    """For each draw, whether its components fell in different groups."""
    return (np.sort(groups, axis=1) == np.arange(groups.shape[1])).all(axis=1)


def match(points: Floats, centres: Floats) -> Integers:
    """For each draw, the pairing of components with centres of least squared distance."""
    groups = Centroids(centres, np.ones_like(centres), np.zeros(len(centres))).nearest(points)
    for draw in np.flatnonzero(~is_permutation(groups)):
        costs = np.square(points[draw, :, None] - centres).sum(axis=-1)
        groups[draw] = scipy.optimize.linear_sum_assignment(costs)[1]
    return groups


def fit_centroids(points: Floats, start: Floats, *, dispersed: bool, volume: bool) -> Centroids:
    """Alternate between groups and their centroids, from the components of one draw.

    With `dispersed`, each group has a Mahalanobis distance of its own. With `volume`, the log
    determinant is added, which stops a diffuse group from swallowing a tight one.
    """
    # Matching one to one gives every group its share of points to start from.
    groups = match(points, start)
    for _ in range(_MAX_STEPS):
        centroids = _centroids(points, groups, dispersed, volume)
        previous, groups = groups, centroids.nearest(points)
        settled = np.mean(groups != previous) < 1e-3
        if settled or np.bincount(groups.ravel(), minlength=len(start)).min() == 0:
            break
    return centroids


def _centroids(points: Floats, groups: Integers, dispersed: bool, volume: bool) -> Centroids:
    n_draws, n_groups, n_dimensions = points.shape
    members = [points[groups == group] for group in range(n_groups)]
    centres = np.array([member.mean(axis=0) for member in members])
    if not dispersed:
        return Centroids(centres, np.ones_like(centres), np.zeros(n_groups))
    centred = [member - centre for member, centre in zip(members, centres, strict=True)]
    spreads = np.sqrt([np.square(x).mean(axis=0) + _SMALLEST_VARIANCE for x in centred])
    whiteners, log_roots = 1 / spreads, np.log(spreads).sum(axis=1)
    if n_dimensions <= min(_MAX_DENSE, n_draws // _DRAWS_PER_DIMENSION):
        roots = np.linalg.cholesky(
            [_correlation(x / spread) for x, spread in zip(centred, spreads, strict=True)]
        )
        whiteners = np.linalg.inv(roots) / spreads[:, None, :]
        log_roots += np.log(np.einsum("gjj->gj", roots)).sum(axis=1)
    return Centroids(centres, whiteners, 2 * log_roots * volume)


def _correlation(standard: Floats) -> Floats:
    """Shrunk toward the identity, the more so the fewer the points."""
    n_points, n_dimensions = standard.shape
    shrink = np.clip((n_dimensions / n_points) ** 2, 1e-6, 1)
    return (1 - shrink) * (standard.T @ standard) / n_points + shrink * np.eye(n_dimensions)
