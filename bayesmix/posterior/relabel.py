"""Undo label switching by clustering the draws in the point-process representation."""

from collections.abc import Iterator

import numpy as np

from bayesmix.posterior.centroids import Centroids, fit_centroids, is_permutation
from bayesmix.posterior.draws import Integers
from bayesmix.posterior.mixtures import Mixtures, evenly_spaced
from bayesmix.posterior.points import Coordinates, plain_locations, scaled_locations, with_shapes

DISTANCES = ("mahalanobis", "euclidean")

_TRAINING_DRAWS = 500
_GOOD_ENOUGH = 0.01
_ENTRIES_AT_ONCE = 500_000
_SHORTEST_SHARE = 0.2


def tolerated_rate(n_clusters: int) -> float:
    """The largest non-permutation rate at which clusters count as identified."""
    # Two components that cannot be told apart still land in different groups half the time.
    return 0.25 if n_clusters == 2 else 0.5


def relabel(mixtures: Mixtures, distance: str) -> Mixtures:
    """The draws whose components fall in different groups, each in the order of the groups."""
    if mixtures.n_clusters == 1:
        return mixtures
    training = mixtures.thinned(_TRAINING_DRAWS)
    attempts = []
    for coordinates, centroids, rate in _attempts(mixtures, training, distance):
        attempts.append((rate, coordinates, centroids))
        if rate <= _GOOD_ENOUGH:
            break
    _, coordinates, centroids = min(attempts, key=lambda attempt: attempt[0])
    step = max(1, _ENTRIES_AT_ONCE // centroids.centres.size)
    groups = np.concatenate(
        [
            centroids.nearest(coordinates(mixtures.subset(slice(start, start + step))))
            for start in range(0, len(mixtures), step)
        ]
    )
    kept = np.flatnonzero(is_permutation(groups))
    return mixtures.subset(kept).reordered(np.argsort(groups[kept], axis=1))


def equal_chains(mixtures: Mixtures) -> Mixtures:
    """Thin each chain to the shortest, leaving out those with far fewer draws than the longest."""
    chains = mixtures.numbers // mixtures.draws.n_draws
    lengths = np.bincount(chains)
    kept = np.flatnonzero(lengths >= _SHORTEST_SHARE * lengths.max())
    starts = np.cumsum(lengths) - lengths
    shortest = int(lengths[kept].min())
    return mixtures.subset(
        np.concatenate([starts[c] + evenly_spaced(lengths[c], shortest) for c in kept])
    )


def _attempts(
    mixtures: Mixtures, training: Mixtures, distance: str
) -> Iterator[tuple[Coordinates, Centroids, float]]:
    """The published method first, then variants for where it is known to fail."""
    mahalanobis = distance == "mahalanobis"

    def attempt(
        coordinates: Coordinates, pivot: Mixtures, volume: bool
    ) -> tuple[Coordinates, Centroids, float]:
        points, start = coordinates(training), coordinates(pivot)[0]
        centroids = fit_centroids(points, start, dispersed=mahalanobis, volume=volume)
        return coordinates, centroids, 1 - is_permutation(centroids.nearest(points)).mean()

    pivots = [mixtures.subset(position) for position in _pivots(mixtures)]
    locations = scaled_locations(pivots[0]) if mahalanobis else plain_locations
    first = attempt(locations, pivots[0], volume=False)
    yield first
    if mahalanobis:
        for pivot in pivots:
            locations = scaled_locations(pivot)
            yield attempt(locations, pivot, volume=True)
            if mixtures.means.size and not mixtures.draws.structure.shared:
                yield attempt(with_shapes(locations), pivot, volume=True)
    elif first[2] > tolerated_rate(mixtures.n_clusters):
        yield attempt(with_shapes(scaled_locations(pivots[0])), pivots[0], volume=False)


def _pivots(mixtures: Mixtures) -> Integers:
    """The draw of highest likelihood, then a typical one in case that sits in a rare mode."""
    ranked = np.argsort(mixtures.draws.log_likelihood.ravel()[mixtures.numbers])
    return ranked[[[-1], [len(ranked) // 2]]]
