"""Score rows under many parameter sets at once: the row pass as prediction uses it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Indices, Matrix, Record, aligned_zeros
from bayesmix.compiled.row_pass import share_rows
from bayesmix.compiled.rows import Block, Density, new_block, new_mixture, new_rows, to_strips
from bayesmix.compiled.vectors import add_scaled, set_scaled
from bayesmix.families.categorical.rows import new_categorical
from bayesmix.families.counts.rows import new_poisson
from bayesmix.families.gaussian.rows import dense, diagonal, incomplete
from bayesmix.families.gaussian.rows.record import Gaussian, new_gaussian

Floats = NDArray[np.float64]

# A chunk of rows should stay in the processor's cache while all the draws go over it.
_CHUNK_CELLS = 32_768
_NO_OUTPUT = np.empty((0, 0))


@dataclass(frozen=True)
class Components:
    """Mixture parameters, each with the leading axes (draw, component).

    `precisions` are blocks (see `Structure`). A component of log weight -inf is skipped.
    """

    log_weights: Floats
    means: Floats | None = None
    precisions: Floats | None = None
    probabilities: Floats | None = None
    n_levels: tuple[int, ...] = ()
    rates: Floats | None = None


def gaussian_hooks(is_dense: bool, has_missing: bool) -> dict[str, Any]:
    """The hooks that scoring needs."""
    kernels = dense if is_dense else diagonal
    marginal = incomplete.score if is_dense else diagonal.score_incomplete
    score = marginal if has_missing else kernels.score
    return {"score": score, "prepare": kernels.prepare, "factorise": kernels.factorise}


@entry
def factorise_slots(family: Gaussian, n_slots: int) -> None:
    """Bring a family up to date after its precisions or means were set from Python."""
    for slot in range(n_slots):
        family.factorise(family, slot)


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

    def __init__(self, components: Components) -> None:
        self._log_weights = np.array(components.log_weights, dtype=np.float64, order="C")
        n_slots = self._log_weights.size
        families: list[Density] = []
        origin, self._gaussian = np.empty(0), None
        if components.means is not None and components.precisions is not None:
            heaviest = np.unravel_index(self._log_weights.argmax(), self._log_weights.shape)
            origin = components.means[heaviest]
            self._gaussian = _gaussian(components.means - origin, components.precisions)
            families.append(self._gaussian)
        column = len(origin)
        with np.errstate(divide="ignore"):
            if components.probabilities is not None:
                categorical = new_categorical(n_slots, components.n_levels, column, 0)
                flat = components.probabilities.reshape(n_slots, -1)
                categorical.log_probabilities[:] = np.log(flat)
                families.append(categorical)
                column += categorical.n_columns
            if components.rates is not None:
                poisson = new_poisson(n_slots, components.rates.shape[-1], column, 0)
                poisson.rates[:] = components.rates.reshape(n_slots, -1)
                poisson.log_rates[:] = np.log(poisson.rates)
                families.append(poisson)
                column += poisson.n_columns
        self._origin = np.pad(origin, (0, column - len(origin)))
        self._families = tuple(families)

    def membership(self, values: Floats, groups: NDArray[np.int64] | None = None) -> Floats:
        """Mean responsibilities over the draws, as (row, group).

        `groups` broadcasts to (draw, component); by default each component is a group.
        """
        n_draws, n_components = self._log_weights.shape
        groups = np.arange(n_components) if groups is None else groups
        by_slot = np.broadcast_to(groups, self._log_weights.shape).astype(np.int64).ravel()
        result = np.empty((len(values), by_slot.max() + 1))
        for chunk, block in self._blocks(values):
            sums = aligned_zeros(result.shape[1], block.shares.shape[1])
            _run_draws(self._draws(groups=by_slot, sums=sums), block)
            result[chunk] = sums[:, : block.rows.n_rows].T / n_draws
        return result

    def log_densities(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """For one chunk of rows after another, its place and its log densities as (draw, row)."""
        no_groups = np.empty(0, dtype=np.int64)
        for chunk, block in self._blocks(values):
            block.log_densities = aligned_zeros(block.shares.shape[1])
            each = np.empty((len(self._log_weights), block.rows.n_rows))
            _run_draws(self._draws(groups=no_groups, each=each), block)
            yield chunk, each

    def _draws(self, **outputs: Any) -> _Draws:
        return _Draws(share_rows=share_rows, log_weights=self._log_weights, **outputs)

    def _blocks(self, values: Floats) -> Iterator[tuple[slice, Block]]:
        if values.shape[1] != len(self._origin):
            raise ValueError(f"Expected {len(self._origin)} columns, not {values.shape[1]}.")
        if self._gaussian is not None:
            has_missing = bool(np.isnan(values[:, : self._gaussian.n_columns]).any())
            is_dense = self._gaussian.prepare is dense.prepare
            self._gaussian.score = gaussian_hooks(is_dense, has_missing)["score"]
        mixture = new_mixture(self._families, self._log_weights.size)
        mixture.log_weights[:] = self._log_weights.ravel()
        step = int(np.clip(_CHUNK_CELLS // values.shape[1] // 256, 1, 8)) * 256
        for start in range(0, len(values), step):
            chunk = values[start : start + step]
            rows = new_rows(to_strips(chunk, self._origin), len(chunk))
            mixture.n_active = self._log_weights.shape[1]
            yield slice(start, start + len(chunk)), new_block(rows, mixture, _NO_OUTPUT, keep=True)


def _gaussian(means: Floats, precisions: Floats) -> Gaussian:
    n_draws, n_components, _ = means.shape
    n_block_rows, n_variables = precisions.shape[-2:]
    hooks = gaussian_hooks(n_block_rows == n_variables, has_missing=False)
    family = new_gaussian(n_draws * n_components, (n_block_rows, n_variables), **hooks)
    family.means.reshape(means.shape)[:] = means
    family.precisions.reshape(n_draws, n_components, n_block_rows, n_variables)[:] = precisions
    factorise_slots(family, n_draws * n_components)
    return family
