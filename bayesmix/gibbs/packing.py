"""A problem's rows, packed for the row pass. Chains share them unless they draw some cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Cube, aligned_zeros
from bayesmix.compiled.rows import Density, Rows, count_strips, new_rows, to_strips
from bayesmix.families.base.gibbs import RowState, part_of
from bayesmix.gibbs.problem import Problem
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.limits import require_memory

_ROWS_FOR_SCALES = 2048
# Lighter rows are quicker stored one by one. The posterior is the same either way.
_LEAST_MEAN_COPIES = 1.5
# A row has a parcel in each slot, and those that a sweep's splits and merges add.
_SPARE_PARCELS = 6
# Multiples of this add up without error, so that an emptied slot's count is exactly zero.
_POWER_STEP = 2.0**-24
_NUMBERS_IN_A_BARE_CHAIN, _NUMBERS_PER_ROW_AND_CHAIN = 8000, 5


@dataclass(frozen=True)
class PackedRows:
    """The rows as recorded, measured from `origin`."""

    strips: Cube
    n_rows: int
    origin: Floats
    spread: Floats  # a rough scale per column, for starting values
    states: tuple[tuple[int, RowState], ...] = ()  # each with its family's place in the layout
    copies: Integers | None = None  # how many equal rows each stands for
    powers: Floats | None = None  # of the rows' likelihoods; never together with `copies`

    @property
    def weights(self) -> Floats | None:
        return self.powers if self.copies is None else self.copies.astype(float)

    @property
    def n_copies(self) -> int:
        return self.n_rows if self.copies is None else int(self.copies.sum())

    @property
    def has_missing(self) -> bool:
        return any(state.has_missing for _, state in self.states)

    @property
    def n_state_columns(self) -> int:
        return sum(state.n_columns for _, state in self.states)

    @property
    def has_drawn_cells(self) -> bool:
        return any(not state.n_columns for _, state in self.states)

    def bytes_per_row(self, n_chains: int) -> float:
        """The row and a label per chain; with row state, its description and each chain's own."""
        width = self.strips.shape[1]
        copy = 8 * (width * self.has_drawn_cells + self.n_state_columns)
        described = sum(state.nbytes for _, state in self.states) / self.n_rows
        return 8 * width + (copy + 4) * n_chains + described

    def blank(self, n_rows: int) -> "PackedRows":
        """Stand-ins at the origin, with no state."""
        strips = to_strips(np.zeros((n_rows, len(self.origin))))
        return replace(self, strips=strips, n_rows=n_rows, states=(), copies=None, powers=None)

    def recorded_rows(self, rows: Integers) -> Floats:
        return self.strips[rows // LANES, :, rows % LANES] + self.origin

    def working_rows(self, densities: Sequence[Density], rng: np.random.Generator) -> Rows:
        """One chain's rows with their starting state, of whose place the densities are told."""
        strips, column = self.strips, 0
        if self.has_drawn_cells or self.copies is not None:
            room = self.n_rows
            if self.copies is not None:
                most = len(densities[0].log_peaks) + _SPARE_PARCELS
                room = int(np.minimum(self.copies, most).sum()) + LANES
            strips = aligned_zeros(count_strips(room), *strips.shape[1:])
            strips[: len(self.strips)] = self.strips
        rows = new_rows(strips, self.n_rows, self.weights)
        rows.state = aligned_zeros(len(strips), self.n_state_columns, LANES)
        if self.copies is not None:
            rows.copies, rows.n_stored = rows.weights[: self.n_rows + LANES].copy(), self.n_rows
            rows.sources = np.zeros(len(rows.labels), dtype=np.int32)
            rows.sources[: self.n_rows] = np.arange(self.n_rows)
        for place, state in self.states:
            if state.n_columns and densities[place].state_column < 0:
                densities[place].state_column = column
            state.start(rows, densities[place], rng)
            column += state.n_columns
        return rows


def pack(problem: Problem, like: PackedRows | None = None) -> PackedRows:
    """Rows that are to share a chain with others take their origin from those, as `like`."""
    values, copies, powers = problem.rows, problem.row_weights, problem.row_powers
    origin, spread = (like.origin, like.spread) if like else _measure(problem)
    if copies is not None:
        repeats = _count_stored(problem, copies, origin, spread)
        values, copies = values.repeat(repeats, axis=0), (copies // repeats.clip(1)).repeat(repeats)
        powers = None if powers is None else powers.repeat(repeats)
        copies = copies if copies.max() > 1 else None
    if powers is not None:
        powers = np.maximum(np.rint(powers / _POWER_STEP), 1) * _POWER_STEP
    states = _row_states(problem, values, origin, spread)
    return PackedRows(
        to_strips(values, origin), len(values), origin, spread, states, copies, powers
    )


def _measure(problem: Problem) -> tuple[Floats, Floats]:
    """The origin and spread, from evenly spaced copies."""
    weights = problem.row_weights
    n_copies = len(problem.rows) if weights is None else int(weights.sum())
    chosen = np.arange(0, n_copies, max(n_copies // _ROWS_FOR_SCALES, 1))
    sample = problem.rows[
        chosen if weights is None else weights.cumsum().searchsorted(chosen, "right")
    ]
    families = problem.layout.families
    origin, spread = np.hstack([part_of(f).measure(sample[:, f.columns.span]) for f in families])
    return origin, spread


def _row_states(
    problem: Problem, values: Floats, origin: Floats, spread: Floats
) -> tuple[tuple[int, RowState], ...]:
    states = []
    for place, family in enumerate(problem.layout.families):
        own = (array[..., family.columns.span] for array in (values, origin, spread))
        states += [(place, s) for s in part_of(family).row_states(family, problem.given, *own)]
    return tuple(states)


def _count_stored(problem: Problem, copies: Integers, origin: Floats, spread: Floats) -> Integers:
    """How many times each row is stored: once, or once for each of its copies."""
    is_apart = np.full(len(copies), problem.row_powers is not None)
    for _, state in _row_states(problem, problem.rows, origin, spread):
        is_apart |= state.apart(len(copies))
    fewest = np.where(is_apart, copies, copies > 0)
    return fewest if copies.sum() > _LEAST_MEAN_COPIES * fewest.sum() else copies


def require_working_memory(problem: Problem, n_chains: int) -> None:
    """Refuse a run that would not fit even before any draw is kept."""
    n_rows, copies = len(problem.rows), problem.row_weights
    if copies is not None:
        n_stored = int(_count_stored(problem, copies, *_measure(problem)).sum())
        n_rows = min(int(copies.sum()), 2 * n_stored)  # Parcels take room as they are made.
    needed = n_chains * (_NUMBERS_IN_A_BARE_CHAIN + _NUMBERS_PER_ROW_AND_CHAIN * n_rows)
    advice = "Use fewer rows, chains or components"
    for family in problem.layout.families:
        own = part_of(family).footprint(family, problem.given)
        needed += n_rows * (own.per_row + n_chains * own.per_row_and_chain)
        needed += n_chains * problem.layout.n_slots * own.per_slot_and_chain
        advice += f", or {own.advice}" if own.advice else ""
    require_memory(8 * needed, "This run", f"{advice}.")
