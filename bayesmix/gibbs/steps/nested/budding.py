"""The move that splits a subcomponent straight into a new cluster, or takes such a cluster back.

Splitting it within its cluster first would hold both halves to one centre and one rate, which two
distant groups cannot bear. The rows are divided as in `split_merge`, and the rest is scored as a
deal. Since the cluster's rate is integrated out, the proposals must not look at it.
"""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.linalg import log_diagonal
from bayesmix.compiled.records import Record
from bayesmix.compiled.variates import index_below, uniform
from bayesmix.compiled.vectors import fill, set_scaled
from bayesmix.families.gaussian.gibbs.wishart import (
    add_prior_rate,
    draw_precision,
    log_normaliser,
    trace_of_product,
)
from bayesmix.families.gaussian.rows.dense import centred_scatter
from bayesmix.gibbs.steps.launch import Launch, divide, list_members, seed_halves, share_out
from bayesmix.gibbs.steps.mixing import count_filled
from bayesmix.gibbs.steps.nested.deal import (
    Deal,
    add_member,
    count_held,
    list_filled,
    log_evidence,
    pick_empty,
    redraw_clusters,
    set_rate,
)
from bayesmix.gibbs.steps.split_merge import (
    MOST_EM_STEPS,
    count_attempts,
    keep_merge,
    keep_split,
    pick_rows,
    pool,
    tally_halves,
)


class Budding(Record):
    launch: Launch
    deal: Deal
    attempts_per_sweep: float
    # Of the attempt in hand: the two rows' slots, and the clusters of the stem and of the bud.
    one: int = 0
    other: int = 0
    source: int = 0
    target: int = 0


@kernel
def _log_weight(move: Budding, slot: int, propose: bool) -> float:
    """What a deal's evidence lacks of a subcomponent, over the density of proposing its precision.

    That proposal is W(about n / 2, T / 2 + C + F), where C stands in for the source's rate.
    """
    prior, r = move.deal.prior, len(move.deal.origin)
    size, scatter, c0 = prior.tally[slot, 0], prior.work[0], prior.precision_shape[0]
    shape, d0 = 0.5 * max(size - 1.0, r + 1.0), move.launch.allocation.weights.subconcentration[0]
    centred_scatter(prior.density, prior.tally, slot, scatter)
    add_prior_rate(prior, move.one, scatter)
    result = math.lgamma(size + d0) - math.lgamma(d0) - log_normaliser(shape, scatter)
    if propose:
        draw_precision(prior, slot, shape, 0)
    for j in range(r):
        result -= math.lgamma(c0 - 0.5 * j)
    result += trace_of_product(prior.density.precisions[slot], prior.precision_rate[move.source])
    return result + (2.0 * (c0 - shape) + size) * log_diagonal(prior.density.roots[slot], r)


@kernel
def _log_state(move: Budding, stem: int, bud: int, propose: bool) -> float:
    """Deal these slots in place of the two rows' own. They are the same if there is no bud."""
    deal, result = move.deal, _log_weight(move, stem, propose)
    list_filled(deal, move.one, move.other)
    add_member(deal, stem, move.source)
    if bud != stem:
        result += _log_weight(move, bud, propose)
        add_member(deal, bud, move.target)
    return result + log_evidence(deal, move.source) + log_evidence(deal, move.target)


@kernel
def _is_accepted(move: Budding, one_row: int, other_row: int) -> bool:
    """Leave the proposed subcomponents in the spare slots, and in the deal."""
    launch, allocation, whole = move.launch, move.launch.allocation, move.one
    n_empty = len(allocation.weights.sizes) - count_filled(allocation.weights)
    gain = -_log_state(move, move.one, move.other, False) - math.log(uniform(allocation.stream))
    if move.one != move.other:
        whole = pool(allocation, move.one, move.other)
        gain += _log_state(move, whole, whole, True) - math.log(n_empty + 1)
        if not gain > 0.0:  # The division's probability can only lower it.
            return False
    list_members(launch, move.one, move.other)
    seed_halves(launch, whole, one_row, other_row)
    share_out(launch, 1 + index_below(allocation.stream, MOST_EM_STEPS))
    log_division, halves = divide(launch, one_row, other_row), launch.union.mixture.order
    if move.one != move.other:
        return gain + log_division > 0.0
    tally_halves(launch)
    return gain + _log_state(move, halves[0], halves[1], True) + math.log(n_empty) > log_division


@kernel
def _carry_out(move: Budding) -> None:
    launch, allocation = move.launch, move.launch.allocation
    if move.one == move.other:
        keep_split(launch, move.one, move.target * move.deal.prior.group_size)
    else:
        keep_merge(launch, len(allocation.tally) - 1, move.one, move.other)


@kernel
def _attempt(move: Budding, one_row: int, other_row: int) -> None:
    deal, prior, allocation = move.deal, move.deal.prior, move.launch.allocation
    move.one, move.other = allocation.rows.labels[one_row], allocation.rows.labels[other_row]
    move.source, move.target = move.one // prior.group_size, move.other // prior.group_size
    if move.one == move.other and count_filled(allocation.weights) < len(allocation.weights.sizes):
        move.target = pick_empty(allocation.weights)
    elif move.source == move.target or count_held(prior, move.target) > 1:
        return
    kept, stand_in = deal.rates[0], deal.rates[1]
    set_scaled(kept, 1.0, prior.precision_rate[move.source], kept.size)
    fill(stand_in, 0.0, stand_in.size)
    for j in range(len(stand_in)):
        stand_in[j, j] = prior.mean_variance[j]
    set_rate(prior, move.source, stand_in)
    is_accepted = _is_accepted(move, one_row, other_row)
    set_rate(prior, move.source, kept)
    if is_accepted and redraw_clusters(deal, move.source, move.target):
        _carry_out(move)


@entry
def bud_or_absorb(move: Budding) -> None:
    for _ in range(count_attempts(move.launch.allocation, move.attempts_per_sweep)):
        one_row, other_row = pick_rows(move.launch)
        _attempt(move, one_row, other_row)
