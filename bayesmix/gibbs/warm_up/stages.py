"""The warm-up: heuristics that bring a chain to the right region before any draw is kept.

1. On a sample of a few thousand rows, a chain settles several k-means starts by greedy splits
   and merges, and keeps the one with the best evidence.
2. It carries the result to ever more rows, and looks for groups that were too rare to see.
3. It removes any cluster whose neighbours can stand in for it with better evidence.

If the model fixes weights or parameters, a mixture with free components does this search, and
exchanges then sort its groups into place. A mixture of mixtures starts from k-means instead.
"""

from dataclasses import replace

import numpy as np

from bayesmix.families.base.spec import Layout
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.warm_up import greedy, nested
from bayesmix.gibbs.warm_up.aiming import aim_moves
from bayesmix.gibbs.warm_up.dips import dip_weights
from bayesmix.gibbs.warm_up.merit import log_evidence
from bayesmix.gibbs.warm_up.placing import points_of, start_from_chain, start_from_labels
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.kmeans import kmeans

_GROWTH = 8
_AMPLE_ROWS = 30
_ROWS_TO_AIM_ON = 10_000
_ROWS_TO_PRUNE_ON = 100_000
_SWEEPS_AFTER_GROWTH = 30
_ROWS_FOR_NESTED_SEARCH = 25_000


def most_clusters(chain: Chain) -> int:
    """The most that the prior and the rows allow."""
    weights = chain.allocation.weights
    allowed = int(weights.n_components[0])
    if "n_components" in chain.problem.free:
        allowed = int(np.flatnonzero(np.isfinite(weights.component_log_prior))[-1]) + 1
    return min(allowed, chain.packed.n_copies)


def fewest_to_start(chain: Chain) -> int:
    """Without moves between its counts, a mixture of mixtures can only empty clusters."""
    return most_clusters(chain) if chain.problem.layout.nested and not chain.can_regroup else 1


def warm_up(chain: Chain, initial_clusters: int | None = None) -> None:
    """Search on a sample of the rows, then carry the result to ever larger ones.

    Duplicated components are hard to merge on many rows, and rare groups cannot be seen on few.
    The search starts from `initial_clusters`, or from a random number of them.
    """
    fewest, most = fewest_to_start(chain), most_clusters(chain)
    n_clusters = min(initial_clusters or int(chain.rng.integers(fewest, most + 1)), most)
    if not (chain.is_exchangeable or chain.problem.layout.nested):
        _start_from_loose(chain, n_clusters, most)
        return
    n_rows = max(2500, 60 * chain.problem.rows.shape[1], 40 * chain.problem.layout.n_slots)
    if chain.problem.layout.nested:
        n_rows = max(n_rows, _ROWS_FOR_NESTED_SEARCH)
    sample = _on_sample(chain, n_rows, one_by_one=True)
    pilot = _search(sample, n_clusters, most)
    while True:
        # On a small sample, what looks surplus may be an overlapping cluster in the making.
        if pilot.is_exchangeable and (sample is chain or n_rows >= _ROWS_TO_PRUNE_ON):
            pilot = greedy.prune(pilot)
        if sample is chain:
            break
        is_sharp = n_rows >= _ROWS_TO_PRUNE_ON
        n_rows *= _GROWTH
        sample = _on_sample(chain, n_rows)
        start_from_chain(sample, pilot)
        pilot = sample
        if pilot.is_exchangeable:
            # Until the parameters have caught up with the new rows, any split would look good.
            pilot.sweep(_SWEEPS_AFTER_GROWTH // (5 if is_sharp else 1))
            greedy.settle(pilot, briefly=is_sharp)
    if pilot is not chain:
        start_from_chain(chain, pilot)
    if chain.moves_plain_rows and chain.packed.n_rows <= _ROWS_TO_AIM_ON:
        aim_moves(chain)


def _start_from_loose(chain: Chain, n_clusters: int, most: int) -> None:
    """Fixed components can be neither split nor merged, so free ones find the groups for them."""
    problem, weights = chain.problem, chain.allocation.weights
    given: dict[str, Floats] = {}
    free = {"log_weights"}
    for part in chain.parts:
        own = {r: x for r, x in problem.given.items() if r in part.roles}
        prior = (own, problem.free & set(part.roles)) if part.prior.is_free else part.loose_prior()
        given.update(prior[0])
        free.update(prior[1])
    layout = Layout(problem.layout.families, min(most, np.isfinite(weights.log_weights).sum()))
    loose = chain.sibling(replace(problem, layout=layout, given=given, free=frozenset(free)))
    warm_up(loose, n_clusters)
    loose.allocate()
    chain.state_columns[:] = loose.state_columns
    if chain.packed.has_drawn_cells:
        chain.cells[:] = loose.cells
    start_from_labels(chain, loose.allocation.rows.labels[: chain.packed.n_rows].astype(np.int64))


def _on_sample(chain: Chain, n_rows: int, one_by_one: bool = False) -> Chain:
    """A chain on so many of the rows, or the chain itself if it has not many more.

    Repeated rows stay together, unless they are wanted `one_by_one`, as the search wants them.
    """
    copies, is_whole = chain.packed.copies, chain.packed.n_copies <= 2 * n_rows
    if is_whole and (copies is None or not one_by_one):
        return chain
    if copies is not None:
        kept = copies if is_whole else chain.rng.binomial(copies, n_rows / copies.sum())
        if chain.problem.layout.nested:
            kept = np.maximum(kept, np.isin(np.arange(len(kept)), nested.gross_outliers(chain)))
        rows = np.flatnonzero(kept)
        return (
            chain.on_rows(rows.repeat(kept[rows]))
            if one_by_one
            else chain.on_rows(rows, kept[rows])
        )
    chosen = np.sort(chain.rng.choice(chain.packed.n_rows, n_rows, replace=False))
    if chain.problem.layout.nested:
        chosen = np.union1d(chosen, nested.gross_outliers(chain))
    return chain.on_rows(chosen)


def _search(chain: Chain, n_clusters: int, most: int) -> Chain:
    """Settle a crowded start, the given one and others; return the one with the best evidence.

    A start that keeps many sizeable components ends the search.
    """
    if chain.problem.layout.nested:
        return nested.settled(chain, n_clusters)
    crowded = min(most, max(chain.packed.n_rows // 10, 2))
    candidates: list[Chain] = []
    for count, whiten in ((crowded, False), (n_clusters, False), (min(crowded, 6), True)):
        candidate = chain.sibling() if candidates else chain
        _settle_from(candidate, kmeans(points_of(candidate, whiten), count, chain.rng))
        sizes = candidate.get("sizes")
        if np.count_nonzero(sizes >= _AMPLE_ROWS) >= greedy.MANY:
            return candidate  # Starts with few clusters would take long to climb to as many.
        candidates.append(candidate)
    # Idle columns hide a row of groups from k-means, and no one split pays if spreads are pooled.
    points = np.hstack([points_of(chain, whiten) for whiten in (False, True)])
    weights = dip_weights(points)
    if weights.any():
        candidates.append(chain.sibling())
        _settle_from(candidates[-1], kmeans((points * weights)[:, weights > 0], crowded, chain.rng))
    return max(candidates, key=log_evidence)


def _settle_from(chain: Chain, slots: Integers) -> None:
    start_from_labels(chain, slots)
    with chain.jumping_always():
        greedy.settle(chain)
