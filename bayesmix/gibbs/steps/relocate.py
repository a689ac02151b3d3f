"""An exact move of one row, with what it tells its components integrated out.

A component of a few rows in many columns fits them so closely that the row pass neither takes one
away nor adds one. Here a row passes between the components of two other rows, or between that of
one and a component of its own. The rows are picked without a look at the state, so the acceptance
ratio is that of the components' weights w(A), as in a split or a merge.
"""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Record
from bayesmix.compiled.rows import Block, new_block
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import index_below, uniform
from bayesmix.gibbs.steps.launch import Launch, pick_anchor
from bayesmix.gibbs.steps.mixing import count_filled, count_sizes
from bayesmix.gibbs.steps.slots import copy_slot, restart_tally
from bayesmix.gibbs.steps.split_merge import first_vacant, log_weight

_TRIES_PER_SWEEP = 6  # Most pick rows that allow no move, and cost nothing.
_ALONE = -1
_SHARE_ALONE = 0.4


class Relocation(Record):
    launch: Launch
    block: Block  # of all the rows, on the chain's own tally


def relocation_step(launch: Launch) -> Step:
    state = launch.allocation
    block = new_block(state.rows, state.mixture, state.tally)
    return step(relocate_rows, Relocation(launch=launch, block=block))


@kernel
def _add(block: Block, row: int, slot: int, weight: float) -> None:
    block.tally[slot, 0] += weight
    for density in block.mixture.densities:
        density.add_row(density, block, row, slot, weight)


@kernel
def _try(move: Relocation, row: int, target: int) -> None:
    allocation, block = move.launch.allocation, move.block
    priors, tally, weights = allocation.priors, allocation.tally, allocation.weights
    source, left, joined = allocation.rows.labels[row] + 0, len(tally) - 2, len(tally) - 1
    n_vacant = weights.n_components[0] - count_filled(weights)
    log_ratio = -log_weight(allocation, source, 0)
    if target == _ALONE:
        if n_vacant < 1.0:
            return
        log_ratio += math.log(n_vacant)
        copy_slot(priors, source, joined)
        restart_tally(priors, joined)
    else:
        log_ratio -= log_weight(allocation, target, 0)
        copy_slot(priors, target, joined)
    _add(block, row, joined, 1.0)
    log_ratio += log_weight(allocation, joined, 1)
    copy_slot(priors, source, left)
    if tally[source, 0] > 1.0:
        _add(block, row, left, -1.0)
        log_ratio += log_weight(allocation, left, 1)
    else:
        restart_tally(priors, left)
        log_ratio -= math.log(n_vacant + 1.0)
    if not math.log(uniform(allocation.stream)) < log_ratio:
        return
    if target == _ALONE:
        target = first_vacant(allocation, source)
    copy_slot(priors, left, source)
    copy_slot(priors, joined, target)
    allocation.rows.labels[row] = target
    count_sizes(weights)


@entry
def relocate_rows(move: Relocation) -> None:
    allocation = move.launch.allocation
    stream, labels, n_rows = allocation.stream, allocation.rows.labels, allocation.rows.n_rows
    for _ in range(_TRIES_PER_SWEEP):
        row, one = pick_anchor(move.launch, n_rows), index_below(stream, n_rows)
        other = _ALONE if uniform(stream) < _SHARE_ALONE else pick_anchor(move.launch, n_rows)
        if row == one or row == other:  # noqa: SIM109 (a tuple here compiles slowly)
            continue
        own, first = labels[row] + 0, labels[one] + 0
        if other == _ALONE:
            second = own if allocation.tally[own, 0] == 1.0 else _ALONE
        else:
            second = labels[other] + 0
        if first != second and (own == first or own == second):  # noqa: SIM109
            _try(move, row, second if own == first else first)
