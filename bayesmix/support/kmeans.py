"""k-means, for starting points: greedy k-means++ seeds and a few Lloyd steps, in NumPy."""

import math

import numpy as np

from bayesmix.support.arrays import Floats, Integers


def kmeans(values: Floats, n_clusters: int, rng: np.random.Generator, n_iter: int = 10) -> Integers:
    """Label finite (rows, variables) values from 0 to `n_clusters` - 1.

    Distances are Euclidean, so scale the columns first. Equal rows get equal labels, and so a label
    can go unused. With `n_iter=0` each row joins its nearest seed.
    """
    points = values - np.median(values[:: 1 + len(values) // 256], axis=0)
    centres = _seeds(points, n_clusters, rng)
    labels = nearest(points, centres)
    for _ in range(n_iter):
        members = (labels == np.arange(n_clusters)[:, None]).astype(np.float64)
        sizes = members.sum(axis=1, keepdims=True)
        np.divide(members @ points, sizes, out=centres, where=sizes > 0)
        labels, before = nearest(points, centres), labels
        if (labels == before).all():
            break
    return labels


def nearest(points: Floats, centres: Floats) -> Integers:
    """The number of each point's nearest centre."""
    closeness = points @ centres.T
    closeness -= 0.5 * np.einsum("kj,kj->k", centres, centres)
    return closeness.argmax(axis=1)


def _seeds(points: Floats, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Each seed is the best of a few rows drawn by squared distance from the seeds so far."""
    norms = np.einsum("ij,ij->i", points, points)
    n_trials = 2 + int(math.log(n_clusters))
    gaps = np.full(len(points), np.inf)
    trials = rng.integers(len(points), size=1)
    seeds = np.empty((n_clusters, points.shape[1]))
    for seed in seeds:
        distances = (-2.0 * points[trials]) @ points.T + norms + norms[trials, None]
        remaining = np.minimum(np.maximum(distances, 0.0), gaps)
        best = remaining.sum(axis=1).argmin()
        seed[:], gaps = points[trials[best]], remaining[best]
        cumulative = gaps.cumsum()
        trials = cumulative.searchsorted(rng.random(n_trials) * cumulative[-1])
    return seeds
