"""Start a mixture of mixtures with one cluster for each dense group of rows.

The sweep can empty a cluster but hardly ever fills one, so the start must find them all. The
evidence is no guide here. It prefers one cluster whose subcomponents sit on several separate
groups when rows are few, and two clusters for one skewed group when they are many.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.warm_up.nested.islands import join_pieces
from bayesmix.gibbs.warm_up.nested.pieces import Pieces, current_pieces
from bayesmix.gibbs.warm_up.placing import start_from_labels
from bayesmix.support.arrays import Integers
from bayesmix.support.kmeans import kmeans

_GROSS, _MOST_OUTLIERS = 100, 20
_VOTES, _SWEEPS_PER_VOTE = 9, 10
_DRAWS_TO_SETTLE, _SWEEPS_TO_SETTLE = 20, 50


def gross_outliers(chain: Chain) -> Integers:
    """A few rows that a sample must hold: without a cluster, each would wreck another one."""
    strips, spread = chain.packed.strips, chain.packed.spread
    is_far = np.zeros_like(strips[:, 0], dtype=bool)
    for column, limit in enumerate(_GROSS * spread):
        is_far |= np.abs(strips[:, column]) > limit
    return chain.rng.permutation(np.flatnonzero(is_far))[:_MOST_OUTLIERS]


def count_searches(chain: Chain) -> int:
    """Few rows leave the flat mixture in doubt, and make a search for it cheap."""
    return 3 if chain.packed.n_rows <= 10_000 else 1


def start_from_flat(chain: Chain, flats: Sequence[Chain]) -> None:
    """Group several draws of settled flat chains on the same rows, and take the most typical."""
    votes = []
    for vote in range(_VOTES):
        flat = flats[vote % len(flats)]
        flat.sweep(_SWEEPS_PER_VOTE)
        pieces = current_pieces(flat)
        votes.append((pieces, join_pieces(pieces, chain.problem.layout.max_clusters)))
    pieces, clusters = votes[_most_typical([of_piece[p.labels] for p, of_piece in votes])]
    if pieces.drawn_cells is not None:
        chain.allocation.rows.values[:] = pieces.drawn_cells
    _settle(chain, _spread_over_slots(chain, pieces, clusters))


def start_from_cells(chain: Chain, n_clusters: int) -> None:
    """For a chain that can change its count: k-means cells, dealt out to the clusters in turn."""
    n_members = chain.allocation.weights.log_subweights.shape[1]
    points = chain.parts[0].coordinates(chain.current_rows(), False)
    cells = kmeans(points, min(max(n_clusters, n_members), len(points)), chain.rng)
    _settle(chain, cells % n_clusters * n_members + cells // n_clusters)


def _settle(chain: Chain, slots: Integers) -> None:
    start_from_labels(chain, slots)
    if "mean_centre" in chain.problem.free:
        # From the middle of the data, a centre would hold a small cluster's means there.
        centres, rows = chain.get("mean_centre"), chain.current_rows() + chain.packed.origin
        clusters = slots // chain.allocation.weights.log_subweights.shape[1]
        for k in np.unique(clusters):
            centres[k] = rows[clusters == k].mean(axis=0)
        chain.set("mean_centre", centres)
    for _ in range(_DRAWS_TO_SETTLE):
        chain.draw_parameters()
    chain.sweep(_SWEEPS_TO_SETTLE)


def _most_typical(partitions: list[Integers]) -> int:
    """Of those with the median number of clusters, the one that agrees most with all the rest."""
    counts = np.array([labels.max() + 1 for labels in partitions])

    def disagreement(index: int) -> float:
        own = partitions[index]
        together = sum((np.bincount(own * counts.max() + other) ** 2).sum() for other in partitions)
        return (np.bincount(own) ** 2).sum() - 2 * together / len(partitions)

    return min(map(int, np.flatnonzero(counts == np.median(counts))), key=disagreement)


def _spread_over_slots(chain: Chain, pieces: Pieces, clusters: Integers) -> Integers:
    """Each row's slot. A cluster of too few pieces has its largest dealt out at random."""
    n_members = chain.problem.layout.n_slots // chain.problem.layout.max_clusters
    slots = np.zeros(len(pieces.labels), dtype=np.int64)
    for cluster in range(clusters.max() + 1):
        parts = _pool_pieces(pieces, np.flatnonzero(clusters == cluster), n_members)
        members = [
            chain.rng.permutation(np.flatnonzero(np.isin(pieces.labels, part))) for part in parts
        ]
        while len(members) < n_members:
            members.sort(key=len)
            members += np.array_split(members.pop(), 2)
        for member, rows in enumerate(members):
            slots[rows] = cluster * n_members + member
    return slots


def _pool_pieces(pieces: Pieces, chosen: Integers, n_parts: int) -> list[tuple[int, ...]]:
    """Pool the two parts that lose the least likelihood by it, until few enough are left."""

    @cache
    def misfit(part: tuple[int, ...]) -> float:
        return pieces.sizes[list(part)].sum() * np.linalg.slogdet(pieces.pooled(list(part))[1])[1]

    parts: list[tuple[int, ...]] = [(piece,) for piece in chosen]
    while len(parts) > n_parts:
        one, other = min(
            combinations(parts, 2), key=lambda pair: misfit(sum(pair, ())) - sum(map(misfit, pair))
        )
        parts = [*(part for part in parts if part not in (one, other)), one + other]
    return parts
