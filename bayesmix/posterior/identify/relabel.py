"""Undo label switching by clustering the draws in the point-process representation.

A component's point is its mean, with the square roots of its category probabilities and rates. If
over 1% of the draws are discarded, a distance that charges each group for its volume is tried too,
and then log variances and correlations as further coordinates. Those handle stray rows and clusters
that share a mean. The Euclidean distance is plain k-means in the data's units, with no second try.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesmix.families.base.draws import Clusters, Coordinates
from bayesmix.posterior.identify.centroids import Centroids, fit_centroids, is_permutation, match
from bayesmix.posterior.mixtures import Mixtures, evenly_spaced
from bayesmix.support.arrays import Floats, Integers

DISTANCES = ("mahalanobis", "euclidean")

_TRAINING_DRAWS = 500
_GOOD_ENOUGH = 0.01
_ENTRIES_AT_ONCE = 500_000
_SHORTEST_SHARE = 0.2
_MAX_DISCARDED = 0.6
# Two components that cannot be told apart still land in different groups half the time.
_MAX_CONFUSED = 0.35
_MAX_STRAY_SHARE = 0.1
_MIN_SIZE_RATIO = 3


def relabel(mixtures: Mixtures, distance: str) -> tuple[Mixtures, bool]:
    """The draws whose components fall in different groups, each in the order of the groups.

    Also whether that identifies the clusters: enough draws are kept, and no one group is often
    left empty or doubled.
    """
    if mixtures.n_clusters == 1:
        return mixtures, True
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
    confused = max(np.mean((groups == g).sum(axis=1) != 1) for g in range(mixtures.n_clusters))
    identified = confused <= _MAX_CONFUSED and 1 - len(kept) / len(groups) <= _MAX_DISCARDED
    return mixtures.subset(kept).reordered(np.argsort(groups[kept], axis=1)), bool(identified)


def relabel_main_clusters(mixtures: Mixtures, distance: str) -> tuple[Mixtures, int] | None:
    """Identify all but the tiny clusters that scattered outliers form, anew in each draw.

    Those come last, matched as well as they can be, and are counted in the second result.
    """
    ranked = mixtures.reordered(np.argsort(-mixtures.sizes, axis=1, kind="stable"))
    sizes, ranks = ranked.sizes.mean(axis=0), np.arange(mixtures.n_clusters)
    for n_main in ranks[:0:-1]:
        if sizes[n_main:].sum() > _MAX_STRAY_SHARE * sizes.sum():
            break
        if sizes[n_main - 1] < _MIN_SIZE_RATIO * sizes[n_main]:
            continue
        main, identified = relabel(ranked.reordered(ranks[:n_main]), distance)
        if identified:
            kept = ranked.subset(np.searchsorted(ranked.numbers, main.numbers))
            strays = kept.reordered(ranks[n_main:])
            pivot = _pivots(kept)[0]
            points = _locations(kept.subset(pivot))(strays)
            strays = strays.reordered(np.argsort(match(points, points[pivot[0]]), axis=1))
            return replace(main, slots=np.hstack([main.slots, strays.slots])), strays.n_clusters
    return None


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
    mahalanobis, parts = distance == "mahalanobis", mixtures.draws.parts

    def attempt(
        coordinates: Coordinates, pivot: Mixtures, volume: bool
    ) -> tuple[Coordinates, Centroids, float]:
        points, start = coordinates(training), coordinates(pivot)[0]
        centroids = fit_centroids(points, start, dispersed=mahalanobis, volume=volume)
        return coordinates, centroids, 1 - is_permutation(centroids.nearest(points)).mean()

    def shapes(clusters: Clusters) -> Floats:
        return np.concatenate([each for part in parts for each in part.shapes(clusters)], axis=-1)

    pivots = [mixtures.subset(position) for position in _pivots(mixtures)]
    if not mahalanobis:
        yield attempt(_side_by_side([part.locations for part in parts]), pivots[0], volume=False)
        return
    yield attempt(_locations(pivots[0]), pivots[0], volume=False)
    for pivot in pivots:
        locations = _locations(pivot)
        yield attempt(locations, pivot, volume=True)
        if any(part.shapes(pivot) for part in parts):
            yield attempt(_side_by_side([locations, shapes]), pivot, volume=True)


def _locations(pivot: Mixtures) -> Coordinates:
    """Free of the columns' units, which also puts the families on one footing."""
    return _side_by_side([part.scaled_locations(pivot) for part in pivot.draws.parts])


def _side_by_side(pieces: list[Coordinates]) -> Coordinates:
    return lambda clusters: np.concatenate([piece(clusters) for piece in pieces], axis=-1)


def _pivots(mixtures: Mixtures) -> Integers:
    """The draw of highest likelihood, then a typical one in case that sits in a rare mode."""
    ranked = np.argsort(mixtures.draws.log_likelihood.ravel()[mixtures.numbers])
    return ranked[[[-1], [len(ranked) // 2]]]
