"""Partitions of the sample to start EM from, as (component, row) shares."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bayesmix.em.rows import Floats, Prepared
from bayesmix.support.kmeans import kmeans, nearest

Labels = NDArray[np.int64]
Start = Callable[[Prepared, int, np.random.Generator], Labels]

_LLOYD_STEPS = 4


def as_shares(labels: Labels, n_components: int) -> Floats:
    return (labels == np.arange(n_components)[:, None]).astype(np.float64)


def pilot(rows: Prepared, n_components: int) -> Floats:
    """The partition that scales the default prior, which must not depend on the user's seed."""
    return as_shares(_standardised(rows, n_components, np.random.default_rng(0)), n_components)


def _standardised(rows: Prepared, n_components: int, rng: np.random.Generator) -> Labels:
    return kmeans(rows.sample.scores, n_components, rng, _LLOYD_STEPS)


def _sphered(rows: Prepared, n_components: int, rng: np.random.Generator) -> Labels:
    """For groups that differ in shape while a common size dominates every variable."""
    return kmeans(rows.sample.sphered, n_components, rng, _LLOYD_STEPS)


def _principal(rows: Prepared, n_components: int, rng: np.random.Generator) -> Labels:
    """For groups among noise variables: K groups span at most K - 1 leading axes."""
    leading = rows.sample.sphered[:, -max(n_components - 1, 1) :]
    return kmeans(leading, n_components, rng, _LLOYD_STEPS)


def _random(rows: Prepared, n_components: int, rng: np.random.Generator) -> Labels:
    """Each row joins the nearest of some rows drawn uniformly, which seldom are outliers."""
    scores = rows.sample.scores
    seeds = scores[rng.permutation(len(scores))[:n_components]]
    return nearest(scores, seeds)


def _background(rows: Prepared, n_components: int, rng: np.random.Generator) -> Labels:
    """One wide component for the outermost rows, and k-means on the others."""
    sample = rows.sample
    distances = np.square(sample.scores).sum(axis=1)
    outer = sample.is_stray if sample.is_stray.any() else distances > np.quantile(distances, 0.9)
    labels = np.full(len(outer), n_components - 1)
    if not outer.all():
        labels[~outer] = kmeans(sample.scores[~outer], max(n_components - 1, 1), rng, _LLOYD_STEPS)
    return labels


KINDS: dict[str, tuple[Start, ...]] = {
    "auto": (_standardised, _sphered, _background, _principal, _random, _sphered),
    "kmeans": (_standardised,),
    "sphered": (_sphered,),
    "principal": (_principal,),
    "random": (_random,),
    "background": (_background,),
}


def partitions(
    rows: Prepared, n_components: int, kind: str, count: int, rng: np.random.Generator
) -> list[Labels]:
    """Up to `count` different partitions, taking a kind's ways of starting in turn."""
    found, ways = {}, KINDS[kind]
    for turn in range(count):
        labels = ways[turn % len(ways)](rows, n_components, rng)
        first_rows = as_shares(labels, n_components).argmax(axis=1)
        found[first_rows[labels].tobytes()] = labels
    return list(found.values())
