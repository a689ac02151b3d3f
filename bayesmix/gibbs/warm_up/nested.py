"""The start of a mixture of mixtures: k-means, and then only the exact moves."""

import numpy as np

from bayesmix.compiled.sweep import Sweep, run_sweeps
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps.nested.deal import new_deal
from bayesmix.gibbs.steps.nested.regroup import regroup_step
from bayesmix.gibbs.warm_up.placing import start_from_labels
from bayesmix.support.arrays import Integers
from bayesmix.support.kmeans import kmeans

_GROSS, _MOST_OUTLIERS = 100, 20
_LOOSER, _REGROUPINGS = 1e4, 100
_DRAWS_TO_SETTLE, _SWEEPS_TO_SETTLE = 20, 300


def gross_outliers(chain: Chain) -> Integers:
    """A few rows that a sample must hold: without a cluster, each would wreck another one."""
    strips, spread = chain.packed.strips, chain.packed.spread
    is_far = np.zeros_like(strips[:, 0], dtype=bool)
    for column, limit in enumerate(_GROSS * spread):
        is_far |= np.abs(strips[:, column]) > limit
    return chain.rng.permutation(np.flatnonzero(is_far))[:_MOST_OUTLIERS]


def settled(chain: Chain, n_clusters: int) -> Chain:
    """A chain on the same rows, with the moves even if they are off for the draws that are kept."""
    pilot = chain.sibling() if chain.can_regroup and not chain.uses_split_merge else chain
    rows, n_members = pilot.current_rows(), pilot.allocation.weights.log_subweights.shape[1]
    points = pilot.parts[0].coordinates(rows, False)
    clusters = kmeans(points, n_clusters, pilot.rng)
    # Surplus subcomponents are slow to merge, and the moves can add those that are wanted.
    n_cells = -(-n_members // n_clusters) if pilot.can_regroup else n_members
    slots = clusters * n_members
    for k in np.unique(clusters):
        own = clusters == k
        slots[own] += kmeans(points[own], min(n_cells, own.sum()), pilot.rng)
    if pilot.can_regroup:
        slots = _regrouped(pilot, slots)
    start_from_labels(pilot, slots)
    if "mean_centre" in pilot.problem.free:
        # From the middle of the data, a centre would hold a small cluster's means there.
        centres, clusters = pilot.get("mean_centre"), slots // n_members
        for k in np.unique(clusters):
            centres[k] = rows[clusters == k].mean(axis=0) + pilot.packed.origin
        pilot.set("mean_centre", centres)
    for _ in range(_DRAWS_TO_SETTLE):
        pilot.draw_parameters()
    pilot.sweep(_SWEEPS_TO_SETTLE)
    return pilot


def _regrouped(chain: Chain, slots: Integers) -> Integers:
    """Regroup the cells as they lie, before their clusters' centres pull them out of shape."""
    reach = chain.get("mean_variance")
    chain.set("mean_variance", _LOOSER * reach)
    start_from_labels(chain, slots)
    chain.set("mean_variance", reach)
    run_sweeps(Sweep(steps=(regroup_step(new_deal(chain.allocation)),)), _REGROUPINGS)
    return chain.allocation.rows.labels[: len(slots)].astype(np.int64)
