"""An exact move between the ways in which chains have divided the rows.

A random launch seldom finds the division that another chain holds. Here it starts from a stored
partition, a *guide*. A task names two rows and two guides, and takes the union of those rows'
clusters from one guide's arrangement to the other's: whole, or in two parts. Nothing in a task
follows the state, so the acceptance ratio is that of a split or a merge.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Labels, Record
from bayesmix.compiled.variates import index_below, uniform
from bayesmix.compiled.vectors import fill
from bayesmix.gibbs.steps.launch import (
    Launch,
    divide_plain,
    estimate_halves,
    gather,
    list_members,
    restart_halves,
)
from bayesmix.gibbs.steps.slots import copy_slot
from bayesmix.gibbs.steps.split_merge import (
    count_attempts,
    count_vacant,
    first_vacant,
    keep_merge,
    keep_split,
    log_weight,
    tally_halves,
)

_TASKS_PER_ATTEMPT = 60


class Guides(NamedTuple):
    partitions: Labels  # (guide, row)
    tasks: Labels  # (task, 4): two rows, and two guides of which at least one parts them


class Guided(Record):
    """The arrays of `Guides`, flattened."""

    launch: Launch
    most_per_sweep: float
    partitions: Labels = np.zeros(0, dtype=np.int32)
    tasks: Labels = np.zeros(0, dtype=np.int32)
    # Of the attempt in hand.
    one_row: int = 0
    other_row: int = 0


@inline
def _label(move: Guided, guide: int, row: int) -> int:
    return move.partitions[guide * move.launch.allocation.rows.n_rows + row]


@inline
def _parts(move: Guided, guide: int) -> bool:
    return _label(move, guide, move.one_row) != _label(move, guide, move.other_row)


@kernel
def _arrange(move: Guided, guide: int, is_drawn: bool) -> float:
    """Put the members on their sides, as drawn or as they are, and return its log probability."""
    launch, union, is_parted = move.launch, move.launch.union, _parts(move, guide)
    for side in range(2):
        label = _label(move, guide, move.other_row if side else move.one_row)
        fill(union.shares[side], 0.0, union.last_strip * LANES)
        for member in range(launch.n_members):
            is_alike = _label(move, guide, launch.members[member]) == label
            union.shares[side, member] = is_alike if is_parted else side == 0
    if not is_parted:
        return 0.0
    restart_halves(launch)
    tally_halves(launch)
    estimate_halves(launch)
    launch.share_rows(union, 0)
    return divide_plain(launch, move.one_row, move.other_row, is_drawn)


@kernel
def _attempt(move: Guided, old: int, new: int) -> None:
    launch, allocation = move.launch, move.launch.allocation
    labels, halves = allocation.rows.labels, launch.union.mixture.order
    one, other = labels[move.one_row] + 0, labels[move.other_row] + 0
    was_parted, is_parted = _parts(move, old), _parts(move, new)
    n_vacant = count_vacant(allocation.weights, one)
    if was_parted != (one != other) or not (was_parted or n_vacant):
        return
    list_members(launch, one, other)
    gather(launch, 1)
    copy_slot(allocation.priors, one, halves[0])
    copy_slot(allocation.priors, other, halves[1])
    log_ratio = -log_weight(allocation, one, 0)
    if was_parted:
        log_ratio += _arrange(move, old, False) - log_weight(allocation, other, 0)
    else:
        log_ratio += math.log(n_vacant)
    log_ratio -= _arrange(move, new, True)
    restart_halves(launch)
    tally_halves(launch)
    log_ratio += log_weight(allocation, halves[0], 1)
    log_ratio += log_weight(allocation, halves[1], 1) if is_parted else -math.log(n_vacant + 1.0)
    if not math.log(uniform(allocation.stream)) < log_ratio:
        return
    if is_parted:
        keep_split(launch, one, other if was_parted else first_vacant(allocation, one))
    else:
        keep_merge(launch, halves[0], one, other)


@entry
def follow_guides(move: Guided) -> None:
    allocation, n_tasks = move.launch.allocation, len(move.tasks) // 4
    if not n_tasks:
        return
    per_sweep = min(n_tasks / _TASKS_PER_ATTEMPT, move.most_per_sweep)
    for _ in range(count_attempts(allocation, per_sweep)):
        task = move.tasks[4 * index_below(allocation.stream, n_tasks) :]
        move.one_row, move.other_row = task[0], task[1]
        if _parts(move, task[2]) and _parts(move, task[3]):
            turn = index_below(allocation.stream, 2)
        else:
            is_parted = allocation.rows.labels[task[0]] != allocation.rows.labels[task[1]]
            turn = int(_parts(move, task[2]) != is_parted)
        _attempt(move, task[2 + turn] + 0, task[3 - turn] + 0)
