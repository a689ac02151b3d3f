"""Cells that lie in intervals, and their conditionals, for a strip of rows at a time.

A strip's rows are in several slots. Whatever depends on the slot is worked out for each of those,
and every lane keeps its own.
"""

from typing import Any

import numpy as np

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.lanes import LANES, bits, load, lowest_bit, splat, store, where
from bayesmix.compiled.records import Cube, Indices, Matrix, Record, Vector
from bayesmix.compiled.rows import Rows
from bayesmix.compiled.vectors import add_scaled
from bayesmix.families.gaussian.rows.record import GaussianDensity


class Slots(Record):
    """One for each lane, or -1."""

    labels: Vector
    distinct: Indices  # the leading `count`
    count: int = 0


def new_slots() -> Slots:
    return Slots(labels=np.zeros(LANES), distinct=np.zeros(LANES, dtype=np.int64))


class Cells(Record):
    """Those of `columns`, each of which has its *place* in the other arrays."""

    density: GaussianDensity
    rows: Rows
    columns: Indices
    periods: Vector
    lows: Cube  # (strip, place, lane); equal to `highs` for an exact cell
    highs: Cube
    own: Slots  # of the current strip's rows
    offered: Slots
    saved: Matrix  # a copy of the strip's Gaussian columns
    anchored: Vector


@inline
def set_slots(slots: Slots, labels: Any) -> None:
    store(slots.labels, 0, labels)
    remaining, slots.count = bits(labels > -1.0), 0
    while remaining:
        slot = slots.labels[lowest_bit(remaining)]
        slots.distinct[slots.count] = int(slot)
        slots.count += 1
        remaining &= ~bits(labels == slot)


@kernel
def find_slots(cells: Cells, strip: int) -> None:
    set_slots(cells.own, load(cells.rows.labels, strip * LANES))


@inline
def weighted_offsets(
    slots: Slots, blocks: Cube, means: Matrix, columns: Matrix, j: int, count: int
) -> tuple[Any, Any]:
    """Row j of each lane's block times its first `count` offsets from the mean; and entry j, j."""
    labels, results, entries = load(slots.labels, 0), splat(0.0), splat(1.0)
    is_dense = blocks.shape[1] > 1
    for slot in slots.distinct[: slots.count]:
        row, mean, result = blocks[slot, j if is_dense else 0], means[slot], splat(0.0)
        for m in range(0 if is_dense else j, count if is_dense else j + 1):
            result += row[m] * (load(columns, m * LANES) - mean[m])
        results = where(labels == slot, result, results)
        entries = where(labels == slot, row[j], entries)
    return results, entries


@inline
def conditional(cells: Cells, strip: int, j: int) -> tuple[Any, Any]:
    """Given each row's other cells: column j's precision times its offset, and that precision."""
    density, columns = cells.density, cells.rows.values[strip]
    return weighted_offsets(
        cells.own, density.precisions, density.means, columns, j, density.n_columns
    )


@inline
def tally_change(
    density: GaussianDensity, out: Vector, anchored: Vector, j: int, change: float, weight: float
) -> None:
    """Bring a slot's sums `out`, and a row's offsets from its anchor, up to a changed cell."""
    r, weighted = density.n_columns, weight * change
    out[j] += weighted
    if density.precisions.shape[1] > 1:
        add_scaled(out[r * (j + 1) :], weighted, anchored, r)
        out[r * (j + 1) + j] += weighted * (anchored[j] + change)
    else:
        out[r + j] += weighted * (2.0 * anchored[j] + change)
    anchored[j] += change
