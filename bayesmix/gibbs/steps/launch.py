"""The launch of a split or a merge: a way to divide the union of one or two clusters in two."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from bayesmix.compiled.jit import kernel
from bayesmix.compiled.lanes import LANES, scramble
from bayesmix.compiled.records import Labels, Record, aligned_zeros
from bayesmix.compiled.row_pass import share_rows
from bayesmix.compiled.rows import (
    Block,
    copy_whole_row,
    list_rows,
    new_block,
    new_mixture,
    new_rows,
)
from bayesmix.compiled.variates import index_below, uniform
from bayesmix.compiled.vectors import fill
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.slots import copy_slot, restart_tally


class Launch(Record):
    """The union's rows, copied into a table of their own, and a mixture of two spare slots."""

    allocation: Allocation
    union: Block
    members: Labels  # the union's rows in the whole table
    # A move starts from one of these rows, if there are any. They must not follow the state.
    anchors: Labels
    n_members: int = 0
    sample_size: int  # the two halves are fitted to about this many of them
    share_rows: Callable[[Block, int], None]
    divide_weighted: Callable[[Self, int, int], float] | None = None


def new_launch(allocation: Allocation, sample_size: int) -> Launch:
    rows, first_spare = allocation.rows, allocation.priors[0].n_slots
    halves = new_mixture(allocation.mixture.densities, first_spare + 2)
    halves.order, halves.n_active = halves.order[first_spare:], 2
    union_rows = new_rows(aligned_zeros(*rows.values.shape), rows.n_rows)
    union_rows.state, union_rows.weights = (
        aligned_zeros(*rows.state.shape),
        np.zeros(len(rows.weights)),
    )
    union = new_block(union_rows, halves, allocation.tally, keep=True)
    union.stream = allocation.stream
    return Launch(
        allocation=allocation,
        union=union,
        members=np.zeros(len(rows.labels), dtype=np.int32),
        anchors=np.zeros(0, dtype=np.int32),
        sample_size=sample_size,
        share_rows=share_rows,
    )


@kernel
def pick_anchor(launch: Launch, n_rows: int) -> int:
    anchors, stream = launch.anchors, launch.allocation.stream
    if len(anchors):
        return anchors[index_below(stream, len(anchors))] + 0
    return index_below(stream, n_rows)


@kernel
def list_members(launch: Launch, one: int, other: int) -> None:
    rows = launch.allocation.rows
    launch.n_members = list_rows(rows, 0, -(-rows.n_rows // LANES), one, other, launch.members)


@kernel
def gather(launch: Launch, stride: int) -> None:
    """About one member in `stride`. How parcels lie tells of the division, so their rows decide."""
    source, target, count = launch.allocation.rows, launch.union.rows, 0
    by_source = len(source.copies) > 0 and stride > 1
    for member in range(0, launch.n_members, 1 if by_source else stride):
        row = launch.members[member]
        if not by_source or scramble(source.sources[row]) % stride == 0:
            copy_whole_row(source, row, target, count)
            if len(source.weights):
                target.weights[count] = source.weights[row]
            count += 1
    if len(source.weights):
        fill(target.weights[count:], 0.0, -count % LANES)
    launch.union.rows.n_rows, launch.union.last_strip = count, -(-count // LANES)


@kernel
def seed_halves(launch: Launch, whole: int, one_row: int, other_row: int) -> None:
    """Start each half at a row. This sees the union's tally, but not how it is now divided."""
    allocation, halves = launch.allocation, launch.union.mixture
    choice = uniform(allocation.stream)
    for side in range(2):
        slot = halves.order[side]
        copy_slot(allocation.priors, whole, slot)
        halves.log_weights[slot] = 0.0
        for prior in allocation.priors:
            prior.seed(prior, slot, allocation.rows, other_row if side else one_row, choice)


@kernel
def restart_halves(launch: Launch) -> None:
    for slot in launch.union.mixture.order:
        restart_tally(launch.allocation.priors, slot)


@kernel
def estimate_halves(launch: Launch) -> None:
    allocation, halves = launch.allocation, launch.union.mixture
    for slot in halves.order:
        halves.log_weights[slot] = math.log(allocation.tally[slot, 0] + 1.0)
        for prior in allocation.priors:
            prior.estimate(prior, slot)


@kernel
def _count_members(launch: Launch) -> int:
    """For parcels, the stored rows that their copies would be if all were equally heavy."""
    rows, n_copies = launch.allocation.rows, 0.0
    if not len(rows.copies):
        return launch.n_members
    for row in launch.members[: launch.n_members]:
        n_copies += rows.weights[row]
    return int(n_copies / launch.allocation.weights.n_rows * rows.n_stored)


@kernel
def share_out(launch: Launch, n_steps: int) -> None:
    """Run EM on a sample of the union, then leave every member's responsibilities in `shares`."""
    stride = max(_count_members(launch) // launch.sample_size, 1) if n_steps else 1
    gather(launch, stride)
    for done in range(n_steps + 1):
        restart_halves(launch)
        if done < n_steps:
            launch.share_rows(launch.union, 1)
            estimate_halves(launch)
    if stride > 1:
        gather(launch, 1)
    launch.share_rows(launch.union, 0)


@kernel
def divide(launch: Launch, one_row: int, other_row: int) -> float:
    """Put each member on a side, in `shares`, and return the log probability of that division.

    It is drawn if the two rows share a cluster, and otherwise is the current one. Those two rows
    are held on their own sides.
    """
    if launch.divide_weighted:
        return launch.divide_weighted(launch, one_row, other_row)
    labels = launch.allocation.rows.labels
    return divide_plain(launch, one_row, other_row, labels[one_row] == labels[other_row])


@kernel
def divide_plain(launch: Launch, one_row: int, other_row: int, drawn: bool) -> float:
    labels, shares = launch.allocation.rows.labels, launch.union.shares
    stream, log_probability, probability = launch.allocation.stream, 0.0, 1.0
    for member in range(launch.n_members):
        row = launch.members[member]
        if row == one_row or row == other_row:  # noqa: SIM109 (a tuple here compiles slowly)
            side = int(row == other_row)
        else:
            side = int(
                uniform(stream) < shares[1, member] if drawn else labels[row] != labels[one_row]
            )
            probability *= shares[side, member]
            if probability < 1e-100:
                log_probability, probability = log_probability + math.log(probability), 1.0
        shares[side, member], shares[1 - side, member] = 1.0, 0.0
    return log_probability + math.log(probability)
