"""What splits and merges do differently for rows with weights.

With parcels the move is that of the table in which every copy is a row. With powers, a row's
probability in the division is raised to its power, as its likelihood is.
"""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.lanes import LANES, copy_row, load, splat, store, total
from bayesmix.compiled.parcels import append_parcel
from bayesmix.compiled.rows import Rows, copy_whole_row
from bayesmix.compiled.variates import binomial, uniform
from bayesmix.gibbs.steps.launch import Launch


@kernel
def find_parcel(rows: Rows, copy: int) -> int:
    """The one that holds this copy, if all are counted from zero."""
    row, before = 0, float(copy)
    while total(load(rows.weights, row)) <= before:
        before -= total(load(rows.weights, row))
        row += LANES
    while rows.weights[row] <= before:
        before -= rows.weights[row]
        row += 1
    return row


@kernel
def _part(launch: Launch, member: int, n_moved: float) -> None:
    """Put some of a member's copies on the second side, as a further row of the union."""
    union, rows = launch.union, launch.union.rows
    place = rows.n_rows
    rows.n_rows, union.last_strip = place + 1, place // LANES + 1
    if place % LANES == 0:
        store(union.shares[0], place, splat(0.0))
        store(union.shares[1], place, splat(0.0))
    copy_whole_row(rows, member, rows, place)
    launch.members[place] = launch.members[member]
    rows.weights[place] = union.shares[1, place] = n_moved
    rows.weights[member] = union.shares[0, member]
    union.shares[1, member] = 0.0
    for density in union.mixture.densities:
        if density.part_state:
            density.part_state(density, union, member, place)


@entry
def divide_weighted(launch: Launch, one_row: int, other_row: int) -> float:
    """`launch.divide`, which leaves in `shares` the weight on each side."""
    rows, shares, stream = launch.allocation.rows, launch.union.shares, launch.allocation.stream
    drawn, log_probability = rows.labels[one_row] == rows.labels[other_row], 0.0
    room = len(rows.labels) - LANES - rows.n_rows
    for member in range(launch.n_members):
        row = launch.members[member]
        weight = rows.weights[row]
        unit = 1.0 if len(rows.copies) else weight  # of what moves as one
        first, second = shares[0, member] / weight, shares[1, member] / weight
        free = weight - unit * (row == one_row) - unit * (row == other_row)
        moved = free * (rows.labels[row] != rows.labels[one_row])
        if drawn:
            moved = unit * binomial(stream, round(free / unit), second, uniform(stream))
        if moved > 0.0 and second < 1.0:
            log_probability += moved * math.log(second)
        if moved < free and first < 1.0:
            log_probability += (free - moved) * math.log(first)
        moved += unit * (row == other_row)
        shares[0, member], shares[1, member] = weight - moved, moved
        if 0.0 < moved < weight:
            room -= 1
            if room < 0:  # A sweep's own attempts never use it up.
                return math.inf
            _part(launch, member, moved)
    return log_probability


@kernel
def keep_parts(launch: Launch, slot: int) -> None:
    """After a split, part the chain's parcels as the union's were; the new ones go to `slot`."""
    rows, union = launch.allocation.rows, launch.union.rows
    for member in range(union.n_rows):
        row = launch.members[member] + 0
        if member >= launch.n_members:
            row = append_parcel(rows, row)
            rows.labels[row] = slot
        rows.weights[row] = union.weights[member]
        copy_row(union.state, member, rows.state, row, rows.state.shape[1])
