"""Score rows under many parameter sets at once: the row pass as prediction uses it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Indices, Matrix, Record, aligned_zeros
from bayesmix.compiled.row_pass import share_rows
from bayesmix.compiled.rows import Block, Density, new_block, new_mixture, new_rows, to_strips
from bayesmix.compiled.vectors import add_scaled, set_scaled
from bayesmix.support.arrays import Floats, Integers

# A chunk of rows should stay in the processor's cache while all the draws go over it.
_CHUNK_CELLS, _CHUNK_RESULTS = 32_768, 1_000_000
_NO_OUTPUT = np.empty((0, 0))


class _Draws(Record):
    """What to do with each draw's soft pass. An empty `sums` or `each` is not wanted."""

    share_rows: Callable[[Block, int], None]
    log_weights: Matrix
    groups: Indices  # per slot, its row of `sums`
    sums: Matrix = _NO_OUTPUT  # of the responsibilities, as (group, row)
    each: Matrix = _NO_OUTPUT  # log densities, as (draw, row)


@entry
def _run_draws(draws: _Draws, block: Block) -> None:
    log_weights, sums, each = draws.log_weights, draws.sums, draws.each
    mixture, n_components = block.mixture, log_weights.shape[1]
    n_padded = block.last_strip * LANES
    for draw in range(len(log_weights)):
        mixture.n_active = 0
        for component in range(n_components):
            if log_weights[draw, component] > -np.inf:
                mixture.order[mixture.n_active] = draw * n_components + component
                mixture.n_active += 1
        draws.share_rows(block, 0)
        if len(each):
            set_scaled(each[draw], 1.0, block.log_densities, block.rows.n_rows)
        if len(sums):
            for position in range(mixture.n_active):
                group = draws.groups[mixture.order[position]]
                add_scaled(sums[group], 1.0, block.shares[position], n_padded)


class Evaluator:
    """Memberships and log densities of rows, whose missing cells are integrated out."""

    def __init__(
        self, densities: tuple[Density, ...], log_weights: Floats, parameters: Mapping[str, Floats]
    ) -> None:
        self._densities = densities
        self._log_weights = np.array(log_weights, dtype=np.float64, order="C")
        by_role = {**parameters, "log_weights": self._log_weights}
        with np.errstate(divide="ignore"):
            origins = [np.broadcast_to(each.load(by_role), each.n_columns) for each in densities]
        self._origin = np.concatenate(origins)

    def membership(self, values: Floats, groups: Integers | None = None) -> Floats:
        """Mean responsibilities over the draws, as (row, group).

        `groups` broadcasts to (draw, component); by default each component is a group.
        """
        n_draws, n_components = self._log_weights.shape
        groups = np.arange(n_components) if groups is None else groups
        result = np.empty((len(values), groups.max() + 1))
        for chunk, sums in self.summed_shares(values, groups, result.shape[1]):
            np.divide(sums.T, n_draws, out=result[chunk])
        return result

    def summed_shares(
        self, values: Floats, groups: Integers, n_groups: int
    ) -> Iterator[tuple[slice, Floats]]:
        """For one chunk of rows after another, its place and its shares as (group, row)."""
        by_slot = np.broadcast_to(groups, self._log_weights.shape).astype(np.int64).ravel()
        for chunk, block in self._blocks(values, n_groups):
            sums = aligned_zeros(n_groups, block.shares.shape[1])
            _run_draws(self._draws(groups=by_slot, sums=sums), block)
            yield chunk, sums[:, : block.rows.n_rows]

    def log_densities(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """For one chunk of rows after another, its place and its log densities as (draw, row)."""
        no_groups = np.empty(0, dtype=np.int64)
        for chunk, block in self._blocks(values, len(self._log_weights)):
            block.log_densities = aligned_zeros(block.shares.shape[1])
            each = np.empty((len(self._log_weights), block.rows.n_rows))
            _run_draws(self._draws(groups=no_groups, each=each), block)
            yield chunk, each

    def _draws(self, **outputs: Any) -> _Draws:
        return _Draws(share_rows=share_rows, log_weights=self._log_weights, **outputs)

    def _blocks(self, values: Floats, n_results: int) -> Iterator[tuple[slice, Block]]:
        """Chunks of rows that are each to get `n_results` numbers."""
        if values.shape[1] != len(self._origin):
            raise ValueError(f"Expected {len(self._origin)} columns, not {values.shape[1]}.")
        for density in self._densities:
            own = values[:, density.first_column :][:, : density.n_columns]
            density.allow_missing(bool(np.isnan(own).any()))
        mixture = new_mixture(self._densities, self._log_weights.size)
        mixture.log_weights[:] = self._log_weights.ravel()
        most = min(_CHUNK_CELLS // values.shape[1], _CHUNK_RESULTS // n_results)
        step = int(np.clip(most // 256, 1, 8)) * 256
        for start in range(0, len(values), step):
            chunk = values[start : start + step]
            rows = new_rows(to_strips(chunk, self._origin), len(chunk))
            mixture.n_active = self._log_weights.shape[1]
            yield slice(start, start + len(chunk)), new_block(rows, mixture, _NO_OUTPUT, keep=True)
