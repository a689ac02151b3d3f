"""Partitions of the sample to start EM from, as (component, row) shares."""

from collections.abc import Callable

import numpy as np

from bayesmix.em.engine.prepared import Sample
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.kmeans import kmeans, nearest

Start = Callable[[Sample, int, np.random.Generator], Integers]

_LLOYD_STEPS = 4


def as_shares(labels: Integers, n_components: int) -> Floats:
    return (labels == np.arange(n_components)[:, None]).astype(np.float64)


def pilot(sample: Sample, n_components: int) -> Floats:
    """The partition that scales the default prior, which must not depend on the user's seed."""
    return as_shares(_standardised(sample, n_components, np.random.default_rng(0)), n_components)


def _standardised(sample: Sample, n_components: int, rng: np.random.Generator) -> Integers:
    return kmeans(sample.scores, n_components, rng, _LLOYD_STEPS)


def _sphered(sample: Sample, n_components: int, rng: np.random.Generator) -> Integers:
    """For groups that differ in shape while a common size dominates every variable."""
    return kmeans(sample.sphered, n_components, rng, _LLOYD_STEPS)


def _principal(sample: Sample, n_components: int, rng: np.random.Generator) -> Integers:
    """For groups among noise variables: K groups span at most K - 1 leading axes."""
    leading = sample.sphered[:, -max(n_components - 1, 1) :]
    return kmeans(leading, n_components, rng, _LLOYD_STEPS)


def _random(sample: Sample, n_components: int, rng: np.random.Generator) -> Integers:
    """Each row joins the nearest of some rows drawn uniformly, which seldom are outliers."""
    scores = sample.scores
    seeds = scores[rng.permutation(len(scores))[:n_components]]
    return nearest(scores, seeds)


def _background(sample: Sample, n_components: int, rng: np.random.Generator) -> Integers:
    """One wide component for the outermost rows, and k-means on the others."""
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
    sample: Sample, n_components: int, kind: str, count: int, rng: np.random.Generator
) -> list[Integers]:
    """Up to `count` different partitions, taking a kind's ways of starting in turn."""
    found, ways = {}, KINDS[kind]
    for turn in range(count):
        labels = ways[turn % len(ways)](sample, n_components, rng)
        first_rows = as_shares(labels, n_components).argmax(axis=1)
        found[first_rows[labels].tobytes()] = labels
    return list(found.values())
