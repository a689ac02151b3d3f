"""The move that deals a nested model's filled subcomponents out to other clusters.

Two subcomponents are picked at random. One joins the other's cluster, or their clusters merge, or
their common cluster splits between them. No row is scored.
"""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Record
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import index_below, uniform
from bayesmix.gibbs.steps.mixing import count_filled, count_sizes
from bayesmix.gibbs.steps.nested.deal import (
    Deal,
    count_members,
    list_filled,
    log_evidence,
    pick_empty,
    redraw_clusters,
)
from bayesmix.gibbs.steps.slots import copy_slot, restart_tally


class Regrouping(Record):
    deal: Deal
    n_attempts: int


def regroup_step(deal: Deal) -> Step:
    """An attempt scores no row, so many rows leave time for more of them."""
    n_attempts = max(16, min(deal.allocation.rows.n_rows // 50, 200)) // len(deal.origin)
    return step(regroup, Regrouping(deal=deal, n_attempts=max(n_attempts, 1)))


@kernel
def _divide(deal: Deal, one: int, other: int, source: int, target: int) -> float:
    """The log probability of a split in which subcomponents tend to follow the nearer of the two.

    If the two share a cluster, it is drawn. Otherwise the present division is scored, and undone.
    """
    prior, owners, result = deal.prior, deal.owners, 0.0
    places, is_split = deal.places, owners[one] == owners[other]
    for i in range(deal.n_filled):
        if owners[i] not in (source, target) or i in (one, other):
            continue
        lean = 0.0
        for j in range(places.shape[1]):
            near, far = places[i, j] - places[one, j], places[i, j] - places[other, j]
            lean += (near * near - far * far) / (4.0 * prior.mean_variance[j])
        chance = 0.5 + 0.45 * math.tanh(0.5 * lean)
        follows = uniform(prior.stream) < chance if is_split else owners[i] == source
        owners[i] = source if is_split and not follows else target
        result += math.log(chance if follows else 1.0 - chance)
    return result


@kernel
def _carry_out(deal: Deal, target: int) -> None:
    allocation, width = deal.allocation, deal.prior.group_size
    labels, vacant = allocation.rows.labels, target * width
    for i in range(deal.n_filled):
        slot = deal.filled[i]
        if deal.owners[i] != slot // width:
            while allocation.tally[vacant, 0] > 0.0:
                vacant += 1
            copy_slot(allocation.priors, slot, vacant)
            restart_tally(allocation.priors, slot)
            deal.filled[i] = vacant
            for row in range(len(labels)):
                labels[row] = vacant if labels[row] == slot else labels[row]
    count_sizes(allocation.weights)


@kernel
def _attempt(deal: Deal, one: int, other: int) -> None:
    """Subcomponents go from the cluster of `other` to that of `one`, or to an empty one."""
    prior, weights, owners = deal.prior, deal.allocation.weights, deal.owners
    source, target = owners[other], owners[one]
    n_empty, is_transfer = len(weights.sizes) - count_filled(weights), uniform(prior.stream) < 0.5
    is_split, n_leaving = source == target, count_members(deal, source)
    if (is_transfer or n_empty == 0) if is_split else (is_transfer and n_leaving == 1):
        return
    if is_split:
        target = pick_empty(weights)
    n_joined = count_members(deal, target)
    gain = -log_evidence(deal, source) - log_evidence(deal, target)
    if is_transfer:
        gain += math.log((n_leaving - 1) / n_joined)
    elif is_split:
        gain += math.log(n_empty) - _divide(deal, one, other, source, target)
    else:
        gain += _divide(deal, one, other, source, target) - math.log(n_empty + 1)
    owners[other] = target
    gain += log_evidence(deal, source) + log_evidence(deal, target)
    if math.log(uniform(prior.stream)) < gain and redraw_clusters(deal, source, target):
        _carry_out(deal, target)


@entry
def regroup(move: Regrouping) -> None:
    deal = move.deal
    list_filled(deal, -1, -1)
    prior, count = deal.prior, deal.n_filled
    for _ in range(move.n_attempts * (count > 1)):
        for i in range(count):
            deal.owners[i] = deal.filled[i] // prior.group_size
        one = index_below(prior.stream, count)
        _attempt(deal, one, (one + 1 + index_below(prior.stream, count - 1)) % count)
