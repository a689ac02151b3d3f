"""The warm-up: heuristics that bring a chain to the right region before any draw is kept."""

from dataclasses import replace

import numpy as np

from bayesmix.gibbs import greedy
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.nested import start as nested
from bayesmix.gibbs.nested.pieces import flat_problem
from bayesmix.gibbs.starts import coordinates, start_from_chain, start_from_labels
from bayesmix.kernels.kmeans import kmeans

_GROWTH = 8
_ROWS_FOR_NESTED_SEARCH = 25_000


def most_clusters(chain: Chain) -> int:
    """The most that the prior and the rows allow."""
    weights = chain.allocation.weights
    allowed = int(weights.n_components[0])
    if "n_components" in chain.problem.free:
        allowed = int(np.flatnonzero(np.isfinite(weights.component_log_prior))[-1]) + 1
    return min(allowed, chain.layout.n_rows)


def warm_up(chain: Chain, initial_clusters: int | None = None) -> None:
    """Search on a sample of the rows, then carry the result to ever larger ones.

    Duplicated components are hard to merge on many rows, and rare groups cannot be seen on few.
    The search starts from `initial_clusters`, or from a random number of them.
    """
    most = most_clusters(chain)
    n_clusters = min(initial_clusters or int(chain.rng.integers(most)) + 1, most)
    n_rows = max(2500, 60 * chain.problem.rows.shape[1], 40 * chain.problem.n_slots)
    if nested.is_searchable(chain):
        n_rows = max(n_rows, _ROWS_FOR_NESTED_SEARCH)
    pilot = _search(_on_sample(chain, n_rows), n_clusters, most)
    while pilot is not chain:
        n_rows *= _GROWTH
        larger = _on_sample(chain, n_rows)
        start_from_chain(larger, pilot)
        if larger.is_exchangeable and larger.layout.n_rows > pilot.layout.n_rows:
            greedy.settle(larger, quiet_rounds=2)
        pilot = larger


def _on_sample(chain: Chain, n_rows: int) -> Chain:
    """A chain on so many of the rows, or the chain itself if it has not many more."""
    if chain.layout.n_rows <= 2 * n_rows:
        return chain
    chosen = np.sort(chain.rng.choice(chain.layout.n_rows, n_rows, replace=False))
    values = chain.layout.recorded_rows(chosen)
    return chain.sibling(replace(chain.problem, rows=values, row_weights=None))


def _search(chain: Chain, n_clusters: int, most: int) -> Chain:
    """Settle the given start and two crowded ones; return the chain with the best evidence."""
    if nested.is_searchable(chain):
        flats = [chain.sibling(flat_problem(chain)) for _ in range(nested.count_searches(chain))]
        for flat in flats:
            warm_up(flat, n_clusters)
        nested.start_from_flat(chain, flats)
        return chain
    if not chain.is_exchangeable:
        start_from_labels(chain, kmeans(coordinates(chain), n_clusters, chain.rng))
        return chain
    crowded = min(most, max(chain.layout.n_rows // 10, 2))
    candidates: list[Chain] = []
    for count, whiten in ((n_clusters, False), (crowded, False), (min(crowded, 6), True)):
        candidate = chain.sibling() if candidates else chain
        start_from_labels(candidate, kmeans(coordinates(candidate, whiten), count, chain.rng))
        with candidate.jumping_always():
            greedy.settle(candidate, quiet_rounds=2)
        candidates.append(candidate)
    return max(candidates, key=greedy.log_evidence)
