"""The records that the row pass works on."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.lanes import LANES, bits, copy_row, lane_numbers, load, lowest_bit
from bayesmix.compiled.records import (
    NO_HOOK,
    Cube,
    Indices,
    Labels,
    Matrix,
    Record,
    Vector,
    aligned_zeros,
)
from bayesmix.compiled.variates import Stream
from bayesmix.support.arrays import Floats

# Weighted statistics are summed over this many rows at a time.
BATCH_ROWS = 256
BATCH_STRIPS = BATCH_ROWS // LANES
NO_VALUES = np.empty(0)
_NO_LABELS = np.empty(0, dtype=np.int32)
_NO_STATE = np.empty((0, 0, LANES))


class Rows(Record):
    """A table cut into strips of LANES rows, each stored by column; the last is padded."""

    values: Cube  # (strip, column, lane)
    state: Cube = _NO_STATE  # laid out alike: what a chain draws for each row besides its cells
    n_rows: int
    labels: Labels  # each row's slot, or -1 for a row that no tally holds
    weights: Vector = NO_VALUES  # each row's weight in a tally; empty means all ones
    first_row: int = 0  # where these rows start in a larger table
    # Unless `copies` is empty, the rows are the parcels of `compiled.parcels`, with room for more.
    copies: Vector = NO_VALUES  # per stored row
    n_stored: int = 0
    sources: Labels = _NO_LABELS  # per parcel, its stored row


class Density(Record):
    """The distribution of some columns within a component, with parameters for every *slot*.

    Its statistics take `n_statistics` entries of a slot's tally, from `offset`; entry 0 of a tally
    counts rows. Statistics must add up over rows. The hooks take the family and a `Block`, then:

    score(strip, first, last)      add log densities to `scores` at positions first..last-1
    add_row(row, slot, weight)     add one row to a slot's tally
    add_batch(strip, n_strips)     add rows to every active slot's tally, weighted by `shares`
    part_state(one, other)         two parts of a parcel both hold its mean state: draw their own
    """

    first_column: int = 0
    n_columns: int
    state_column: int = -1  # of `Rows.state`, the first that is the family's own
    offset: int = 1
    n_statistics: int
    # If set, every sweep clears its statistics, and the step that draws the rows' state sums them.
    tallies_itself: bool = False
    log_peaks: Vector  # per slot, a bound on the log density
    score: Callable[[Self, "Block", int, int, int], None]
    add_row: Callable[[Self, "Block", int, int, float], None] = NO_HOOK
    add_batch: Callable[[Self, "Block", int, int], None] = NO_HOOK
    part_state: Callable[[Self, "Block", int, int], None] | None = None

    def load(self, parameters: Mapping[str, Floats]) -> Floats | float:
        """Fill the slots from each role's values, whose leading axes are (draw, component).

        Return the origin from which the rows must then be measured.
        """
        raise NotImplementedError

    def allow_adding(self) -> None:
        """Set `add_row` and `add_batch`. That compiles them, which prediction can do without."""
        raise NotImplementedError

    def allow_missing(self, allowed: bool) -> None:
        """Switch to a `score` that integrates NaN out, or back, if the usual one does not."""


class Mixture(Record):
    """Weights and densities. The pass sees the slots `order[:n_active]`, by *position* in it."""

    log_weights: Vector
    densities: tuple[Density, ...]
    order: Indices
    n_active: int
    # The hard pass always scores the first `n_eager` positions, and the others only if it must.
    n_eager: int = 0
    log_rest: Vector = NO_VALUES  # per position, a bound on the mass from there on
    key: int = 0  # seeds the hard pass


class Block(Record):
    """A run of strips, with all that a pass over them writes, so that blocks can run at once."""

    rows: Rows
    mixture: Mixture
    first_strip: int
    last_strip: int
    tally: Matrix  # (slot, statistic)
    scores: Matrix  # (position, lane)
    shares: Matrix  # (position, row modulo the width): responsibilities
    scratch: Matrix  # two rows per column and two more, each longer than a batch or a table row
    indices: Indices  # scratch: one per column
    stream: Stream
    log_densities: Vector = NO_VALUES  # per row, from the soft pass, unless empty
    log_likelihood: float = 0.0
    # While `has_floors`, a family may stop scoring once every lane is sure to end below its floor.
    floors: Vector
    has_floors: bool = False


def count_strips(n_rows: int) -> int:
    return -(-n_rows // LANES)


def to_strips(values: Matrix, origin: Vector | float = 0.0) -> Cube:
    """Lay out `values - origin` as `Rows.values`."""
    n_rows, n_columns = values.shape
    strips = aligned_zeros(count_strips(n_rows), n_columns, LANES)
    by_row, whole = strips.transpose(0, 2, 1), n_rows // LANES
    np.subtract(values[: whole * LANES].reshape(whole, LANES, n_columns), origin, by_row[:whole])
    by_row[whole:, : n_rows % LANES] = values[whole * LANES :] - origin
    return strips


def new_rows(strips: Cube, n_rows: int, weights: Vector | None = None, first_row: int = 0) -> Rows:
    padded = len(strips) * LANES
    in_full = np.zeros(0 if weights is None else padded)
    in_full[:n_rows] = 0.0 if weights is None else weights
    return Rows(
        values=strips,
        n_rows=n_rows,
        labels=np.full(padded, -1, dtype=np.int32),
        weights=in_full,
        first_row=first_row,
    )


def new_mixture(densities: tuple[Density, ...], n_slots: int) -> Mixture:
    return Mixture(
        log_weights=np.zeros(n_slots),
        densities=densities,
        order=np.arange(n_slots, dtype=np.int64),
        n_active=n_slots,
        log_rest=np.zeros(n_slots + 1),
    )


def new_tally(mixture: Mixture) -> Matrix:
    width = max(density.offset + density.n_statistics for density in mixture.densities)
    return np.zeros((len(mixture.log_weights), width))


def new_block(
    rows: Rows, mixture: Mixture, tally: Matrix, strips: range | None = None, keep: bool = False
) -> Block:
    """With `keep`, `shares` has room for every row; otherwise for the current batch."""
    n_strips, n_columns, _ = rows.values.shape
    strips = range(n_strips) if strips is None else strips
    n_batches = -(-n_strips // BATCH_STRIPS) if keep else 1
    # The extra cache line keeps the rows of scratch out of each other's cache sets.
    scratch_width = max(BATCH_ROWS, count_strips(n_columns) * LANES) + 8
    return Block(
        rows=rows,
        mixture=mixture,
        first_strip=strips.start,
        last_strip=strips.stop,
        tally=tally,
        scores=aligned_zeros(mixture.n_active, LANES),
        shares=aligned_zeros(mixture.n_active, max(n_batches, 1) * BATCH_ROWS),
        scratch=aligned_zeros(2 * n_columns + 2, scratch_width),
        indices=np.zeros(n_columns, dtype=np.int64),
        stream=Stream(),
        floors=aligned_zeros(LANES),
    )


@inline
def is_real(rows: Rows, strip: int) -> Any:
    """Which lanes of a strip hold rows, not padding."""
    return lane_numbers() < rows.n_rows - strip * LANES


@inline
def share_column(block: Block, strip: int) -> int:
    """Where a strip's responsibilities start in `shares`."""
    return (strip - block.first_strip) * LANES % block.shares.shape[1]


@inline
def cell(rows: Rows, row: int, column: int) -> float:
    return rows.values[row // LANES, column, row % LANES]


@inline
def weight_of(rows: Rows, row: int) -> float:
    return rows.weights[row] if len(rows.weights) else 1.0


@inline
def state_of(rows: Rows, row: int, column: int) -> float:
    return rows.state[row // LANES, column, row % LANES]


@inline
def copy_whole_row(source: Rows, row: int, target: Rows, place: int) -> None:
    """Its cells and its state."""
    copy_row(source.values, row, target.values, place, source.values.shape[1])
    copy_row(source.state, row, target.state, place, source.state.shape[1])


@kernel
def list_rows(rows: Rows, first: int, last: int, one: int, other: int, out: Labels) -> int:
    """List the rows of strips first..last-1 that are in either slot, and return how many."""
    count = 0
    for start in range(first * LANES, last * LANES, LANES):
        slots = load(rows.labels, start)
        found = bits(slots == one) | bits(slots == other)
        while found:
            out[count] = start + lowest_bit(found)
            count += 1
            found &= found - 1
    return count
