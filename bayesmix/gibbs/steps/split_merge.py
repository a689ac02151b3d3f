"""The exact split-merge move, with the weights, the empty slots and the means integrated out.

With g the probability of the two-part division under the launch, a split is accepted with
probability w(A1) w(A2) (K - K+) / (w(A) g), where K+ counts the merged state, and a merge with the
reciprocal. What was integrated out is drawn again before the sweep ends. In a mixture of mixtures
the move acts on the subcomponents of one cluster.
"""

import math
from collections.abc import Callable

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Record
from bayesmix.compiled.row_pass import add_batch
from bayesmix.compiled.rows import BATCH_STRIPS
from bayesmix.compiled.variates import index_below, uniform
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.launch import (
    Launch,
    divide,
    estimate_halves,
    list_members,
    pick_anchor,
    seed_halves,
    share_out,
)
from bayesmix.gibbs.steps.mixing import Weights, count_filled, count_sizes, dirichlet_parameter
from bayesmix.gibbs.steps.slots import copy_slot, restart_tally
from bayesmix.gibbs.steps.weighted import find_parcel, keep_parts

MOST_EM_STEPS = 5


class SplitMerge(Record):
    launch: Launch
    attempts_per_sweep: float
    attempt: Callable[[Launch, int, int, int], float]


@entry
def slot_evidence(allocation: Allocation, slot: int, propose: int) -> float:
    result = 0.0
    for prior in allocation.priors:
        result += prior.evidence(prior, slot, propose)
    return result


@kernel
def count_vacant(weights: Weights, slot: int) -> float:
    """The empty slots that a split of this one could fill."""
    n_members = weights.log_subweights.shape[1]
    if n_members == 1:
        return weights.n_components[0] - count_filled(weights)
    count, first = 0.0, slot - slot % n_members
    for peer in range(first, first + n_members):
        count += weights.tally[peer, 0] == 0.0
    return count


@kernel
def first_vacant(allocation: Allocation, slot: int) -> int:
    n_members = allocation.weights.log_subweights.shape[1]
    vacant = slot - slot % n_members if n_members > 1 else 0
    while allocation.tally[vacant, 0] > 0.0:
        vacant += 1
    return vacant


@kernel
def log_weight(allocation: Allocation, slot: int, propose: int) -> float:
    """log w(A) of the rows in a slot; `propose` first draws the parameters that it depends on."""
    weights = allocation.weights
    g = dirichlet_parameter(weights, weights.concentration[0], weights.n_components[0])
    if weights.log_subweights.shape[1] > 1:
        g = weights.subconcentration[0]
    log_prior = math.lgamma(allocation.tally[slot, 0] + g) - math.lgamma(g)
    return log_prior + slot_evidence(allocation, slot, propose)


@kernel
def pool(allocation: Allocation, one: int, other: int) -> int:
    """Put the rows of two slots together in the last spare one, and return that."""
    tally, whole = allocation.tally, len(allocation.tally) - 1
    copy_slot(allocation.priors, one, whole)
    for prior in allocation.priors:
        prior.absorb(prior, other, whole)
    tally[whole, 0] += tally[other, 0]
    return whole


@entry
def log_merge_bound(allocation: Allocation, one: int, other: int) -> float:
    """Pool two slots; return the merge's log ratio as if g were 1."""
    result = log_weight(allocation, pool(allocation, one, other), 1)
    result -= log_weight(allocation, one, 0) + log_weight(allocation, other, 0)
    return result - math.log(count_vacant(allocation.weights, one) + 1)


@kernel
def _relabel(launch: Launch, one: int, other: int) -> None:
    labels, shares = launch.allocation.rows.labels, launch.union.shares
    for member in range(launch.n_members):
        labels[launch.members[member]] = other if shares[1, member] else one
    count_sizes(launch.allocation.weights)


@kernel
def tally_halves(launch: Launch) -> None:
    union = launch.union
    for strip in range(0, union.last_strip, BATCH_STRIPS):
        add_batch(union, strip, min(BATCH_STRIPS, union.last_strip - strip))


@kernel
def keep_split(launch: Launch, whole: int, vacant: int) -> None:
    allocation, halves = launch.allocation, launch.union.mixture.order
    copy_slot(allocation.priors, halves[0], whole)
    copy_slot(allocation.priors, halves[1], vacant)
    if len(allocation.rows.copies):
        keep_parts(launch, vacant)
    _relabel(launch, whole, vacant)


@kernel
def keep_merge(launch: Launch, whole: int, one: int, other: int) -> None:
    copy_slot(launch.allocation.priors, whole, one)
    restart_tally(launch.allocation.priors, other)
    _relabel(launch, one, one)


@kernel
def _finish_split(launch: Launch, whole: int, log_threshold: float) -> bool:
    allocation, union = launch.allocation, launch.union
    weights, first, second = allocation.weights, union.mixture.order[0], union.mixture.order[1]
    tally_halves(launch)
    log_ratio = log_weight(allocation, first, 1) + log_weight(allocation, second, 1)
    log_ratio += math.log(count_vacant(weights, whole))
    if not log_threshold < log_ratio - log_weight(allocation, whole, 0):
        return False
    keep_split(launch, whole, first_vacant(allocation, whole))
    return True


@entry
def attempt(launch: Launch, one_row: int, other_row: int, n_steps: int) -> float:
    """Try to split the cluster of two rows, or to merge their clusters; return 1 if that was done.

    With no EM steps a merge is launched from the current division. That breaks detailed balance,
    and is how the warm-up merges overlapping duplicates, which the exact move rarely can.
    """
    allocation = launch.allocation
    weights, priors, halves = allocation.weights, allocation.priors, launch.union.mixture.order
    one, other = allocation.rows.labels[one_row] + 0, allocation.rows.labels[other_row] + 0
    n_members = weights.log_subweights.shape[1]
    if n_members > 1 and one // n_members != other // n_members:
        return 0.0
    log_threshold, whole = math.log(uniform(allocation.stream)), one
    if one != other:
        # g is at most 1, so most merges are refused without a look at the rows.
        log_threshold -= log_merge_bound(allocation, one, other)
        whole = len(allocation.tally) - 1
        if not log_threshold < 0.0:
            return 0.0
    elif count_vacant(weights, one) < 1.0:
        return 0.0
    list_members(launch, one, other)
    if n_steps:
        seed_halves(launch, whole, one_row, other_row)
    else:
        copy_slot(priors, one, halves[0])
        copy_slot(priors, other, halves[1])
        estimate_halves(launch)
    share_out(launch, n_steps)
    log_division = divide(launch, one_row, other_row)
    if one == other:
        return 1.0 if _finish_split(launch, whole, log_threshold + log_division) else 0.0
    if not log_threshold < log_division:
        return 0.0
    keep_merge(launch, whole, one, other)
    return 1.0


@kernel
def count_attempts(allocation: Allocation, per_sweep: float) -> int:
    return int(per_sweep + uniform(allocation.stream)) * (_count_rows(allocation) > 1)


@kernel
def _count_rows(allocation: Allocation) -> int:
    rows = allocation.rows
    return int(allocation.weights.n_rows) if len(rows.copies) else rows.n_rows


@kernel
def pick_rows(launch: Launch) -> tuple[int, int]:
    """Two different rows, or the parcels of two different copies."""
    allocation, n_rows = launch.allocation, _count_rows(launch.allocation)
    one = pick_anchor(launch, n_rows)
    other = (one + 1 + index_below(allocation.stream, n_rows - 1)) % n_rows
    if len(allocation.rows.copies):
        return find_parcel(allocation.rows, one), find_parcel(allocation.rows, other)
    return one, other


@entry
def split_or_merge(move: SplitMerge) -> None:
    allocation = move.launch.allocation
    for _ in range(count_attempts(allocation, move.attempts_per_sweep)):
        one_row, other_row = pick_rows(move.launch)
        n_steps = 1 + index_below(allocation.stream, MOST_EM_STEPS)
        move.attempt(move.launch, one_row, other_row, n_steps)
