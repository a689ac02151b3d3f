"""A sweep in two halves: the row pass where the rows are, and all the rest on the client.

Both halves are a `Chain`, which runs only some of its steps.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesmix.compiled.rows import Mixture
from bayesmix.compiled.sweep import run_sweeps
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.packing import PackedRows
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.warm_up.placing import start_from_chain
from bayesmix.support.arrays import Floats


@dataclass(frozen=True)
class Request:
    """All that one row pass depends on, besides the rows and their row state."""

    arrays: list[Floats]
    n_active: int
    n_eager: int
    key: int
    # Per slot, the slot that its rows are now tallied in, or -1 for a recount; None if all stay.
    moves: NDArray[np.int32] | None


class ParameterHalf(Chain):
    """It has one stand-in row per slot, whose label shows what the sweep did to that slot's."""

    def __init__(self, pilot: Chain, stand_ins: PackedRows, seed: int, n_rows: int) -> None:
        """Start from the pilot's parameters. The stand-ins have the origin that the workers use."""
        super().__init__(pilot.problem, np.random.SeedSequence(seed), False, stand_ins)
        self.allocation.weights.n_rows = n_rows
        self._arrays = _arrays(self.allocation.mixture)
        start_from_chain(self, pilot)

    def request(self) -> Request:
        run_sweeps(self.plan.before_rows, 1)
        mixture, labels = self.allocation.mixture, self.allocation.rows.labels
        slots = np.arange(self.problem.layout.n_slots)
        moves = None if np.array_equal(labels[slots], slots) else labels[slots]
        labels[slots] = slots
        arrays = [array.copy() for array in self._arrays]
        return Request(arrays, mixture.n_active, mixture.n_eager, mixture.key, moves)

    def finish(self, change: Floats, log_likelihood: float, draws: range) -> None:
        """The rest of the sweep, given the change in the tally."""
        block = self.allocation.blocks[0]
        block.tally[:], block.log_likelihood = change, log_likelihood
        self.finish_sweep(draws)


class RowHalf(Chain):
    """One chain's labels and row state on one segment of the rows."""

    def __init__(self, problem: Problem, seed: Any, packed: PackedRows, first_row: int) -> None:
        super().__init__(problem, np.random.SeedSequence([seed, first_row]), False, packed)
        state = self.allocation
        state.rows.first_row = first_row
        self.change = np.zeros(state.tally.shape)
        for block in state.blocks:
            block.tally = self.change
        self._arrays = _arrays(state.mixture)
        self._on_rows = self.plan.by_thread(1)[0]

    @property
    def log_likelihood(self) -> float:
        return sum(block.log_likelihood for block in self.allocation.blocks)

    def answer(self, request: Request, is_first: bool) -> None:
        """Allocate the rows, and leave in `change` what that does to the tally."""
        mixture, labels = self.allocation.mixture, self.allocation.rows.labels
        for array, values in zip(self._arrays, request.arrays, strict=True):
            array[...] = values
        mixture.n_active, mixture.n_eager = request.n_active, request.n_eager
        mixture.key = request.key
        if request.moves is not None:
            labels[:] = np.append(request.moves, -1)[labels]
        self.change[:] = 0.0
        self.place_all(is_first)
        run_sweeps(self._on_rows, 1)


def _arrays(mixture: Mixture) -> list[Any]:
    """Every array of the mixture and of its families."""
    records = (mixture, *mixture.densities)
    values = (getattr(record, name) for record in records for name in record._numba_type_.fields)
    return [value for value in values if isinstance(value, np.ndarray)]
