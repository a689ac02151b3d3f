"""A problem's rows, packed for the row pass. Chains share them unless they draw some cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Cube, aligned_zeros
from bayesmix.compiled.rows import Density, Rows, new_rows, to_strips
from bayesmix.families.base.gibbs import RowState, part_of
from bayesmix.gibbs.problem import Problem
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.limits import require_memory

_ROWS_FOR_SCALES = 2048
_NUMBERS_IN_A_BARE_CHAIN, _NUMBERS_PER_ROW_AND_CHAIN = 8000, 5


@dataclass(frozen=True)
class PackedRows:
    """The rows as recorded, measured from `origin`."""

    strips: Cube
    n_rows: int
    origin: Floats
    spread: Floats  # a rough scale per column, for starting values
    states: tuple[tuple[int, RowState], ...] = ()  # each with its family's place in the layout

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
        return replace(self, strips=strips, n_rows=n_rows, states=())

    def recorded_rows(self, rows: Integers) -> Floats:
        return self.strips[rows // LANES, :, rows % LANES] + self.origin

    def working_rows(self, densities: Sequence[Density], rng: np.random.Generator) -> Rows:
        """One chain's rows with their starting state, of whose place the densities are told."""
        rows, column = new_rows(self.strips, self.n_rows), 0
        if self.has_drawn_cells:
            rows.values = aligned_zeros(*self.strips.shape)
            rows.values[:] = self.strips
        rows.state = aligned_zeros(len(self.strips), self.n_state_columns, LANES)
        for place, state in self.states:
            if state.n_columns and densities[place].state_column < 0:
                densities[place].state_column = column
            state.start(rows, densities[place], rng)
            column += state.n_columns
        return rows


def pack(problem: Problem, like: PackedRows | None = None) -> PackedRows:
    """A row of weight w becomes w rows: each has an allocation and state of its own.

    Rows that are to share a chain with others take their origin from those, as `like`.
    """
    values, families = problem.rows, problem.layout.families
    if problem.row_weights is not None:
        values = np.repeat(values, problem.row_weights, axis=0)
    if like is None:
        sample = values[:: max(len(values) // _ROWS_FOR_SCALES, 1)]
        origin, spread = np.hstack(
            [part_of(f).measure(sample[:, f.columns.span]) for f in families]
        )
    else:
        origin, spread = like.origin, like.spread
    states = []
    for place, family in enumerate(families):
        own = (array[..., family.columns.span] for array in (values, origin, spread))
        states += [(place, s) for s in part_of(family).row_states(family, problem.given, *own)]
    return PackedRows(to_strips(values, origin), len(values), origin, spread, tuple(states))


def require_working_memory(problem: Problem, n_chains: int) -> None:
    """Refuse a run that would not fit even before any draw is kept."""
    n_rows = len(problem.rows) if problem.row_weights is None else int(problem.row_weights.sum())
    needed = n_chains * (_NUMBERS_IN_A_BARE_CHAIN + _NUMBERS_PER_ROW_AND_CHAIN * n_rows)
    advice = "Use fewer rows, chains or components"
    for family in problem.layout.families:
        own = part_of(family).footprint(family, problem.given)
        needed += n_rows * (own.per_row + n_chains * own.per_row_and_chain)
        needed += n_chains * problem.layout.n_slots * own.per_slot_and_chain
        advice += f", or {own.advice}" if own.advice else ""
    require_memory(8 * needed, "This run", f"{advice}.")
