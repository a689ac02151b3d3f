"""Sort labelled rows into batches of one slot each, so that they can be worked on as lanes."""

import numpy as np

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.lanes import LANES, copy_row, lane_numbers, store, where
from bayesmix.compiled.records import Cube, Indices, Labels, Record, Vector, aligned_zeros
from bayesmix.compiled.rows import BATCH_ROWS, BATCH_STRIPS, Rows


class Sorter(Record):
    """It reads the rows once, in order, and hands over each slot's batch when that is full."""

    rows: Rows
    n_columns: int  # the rows' first columns, which are copied
    batches: Cube  # BATCH_STRIPS strips for each slot, with a spare column
    members: Labels  # for each place in `batches`, the row that it holds
    counts: Indices  # per slot, the rows that wait in its batch
    next_row: int = 0
    last_row: int = 0
    # Of the batch last handed over:
    slot: int = 0
    n_rows: int = 0
    first_strip: int = 0  # where it starts in `batches`
    n_strips: int = 0
    weights: Vector  # zero beyond its rows


def new_sorter(rows: Rows, n_slots: int, n_columns: int) -> Sorter:
    return Sorter(
        rows=rows,
        n_columns=n_columns,
        batches=aligned_zeros(n_slots * BATCH_STRIPS, n_columns + 1, LANES),
        members=np.zeros(n_slots * BATCH_ROWS, dtype=np.int32),
        counts=np.zeros(n_slots, dtype=np.int64),
        weights=aligned_zeros(BATCH_ROWS),
    )


@inline
def start_sorting(sorter: Sorter, first_strip: int, last_strip: int) -> None:
    sorter.next_row = first_strip * LANES
    sorter.last_row = min(last_strip * LANES, sorter.rows.n_rows)


@kernel
def _hand_over(sorter: Sorter, slot: int) -> None:
    sorter.slot, sorter.n_rows, sorter.counts[slot] = slot, sorter.counts[slot], 0
    sorter.first_strip, sorter.n_strips = slot * BATCH_STRIPS, -(-sorter.n_rows // LANES)
    for start in range(0, sorter.n_rows, LANES):
        store(sorter.weights, start, where(lane_numbers() < sorter.n_rows - start, 1.0, 0.0))
    if len(sorter.rows.weights):
        for place in range(sorter.n_rows):
            sorter.weights[place] = sorter.rows.weights[sorter.members[slot * BATCH_ROWS + place]]


@kernel
def next_batch(sorter: Sorter) -> bool:
    """False once every labelled row has been in a batch."""
    values, labels, n_columns = sorter.rows.values, sorter.rows.labels, sorter.n_columns
    batches, members, counts = sorter.batches, sorter.members, sorter.counts
    for row in range(sorter.next_row, sorter.last_row):
        if labels[np.uint64(row)] < 0:
            continue
        slot = np.uint32(labels[np.uint64(row)])  # Without a sign, an index needs no check.
        count = counts[slot]
        place = slot * BATCH_ROWS + count
        copy_row(values, row, batches, place, n_columns)
        members[np.uint64(place)], counts[slot] = row, count + 1
        if count + 1 == BATCH_ROWS:
            sorter.next_row = row + 1
            _hand_over(sorter, int(slot))
            return True
    sorter.next_row = sorter.last_row
    for waiting in range(len(counts)):
        if counts[waiting]:
            _hand_over(sorter, waiting)
            return True
    return False
