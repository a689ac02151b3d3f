"""How good a chain's present region is, for the warm-up to compare one with another."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.row_pass import share_rows
from bayesmix.compiled.rows import count_strips, new_block, new_mixture, new_rows
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps.mixing import log_allocation_prior
from bayesmix.gibbs.steps.split_merge import slot_evidence
from bayesmix.support.arrays import Floats

_ROWS_PER_CHUNK = 16_384
_LEAST_SHARE = 1e-100


def soft_pass(chain: Chain, completed: bool = False) -> Iterator[tuple[slice, Floats, Floats]]:
    """For chunks of rows: their place, log densities, and shares among the filled slots in order.

    Call it between `allocate` and `draw_parameters`, when labels and parameters belong together.
    Missing row state is integrated out, unless `completed` asks for the values last drawn.
    """
    state, n_rows = chain.allocation, chain.allocation.rows.n_rows
    integrate = chain.packed.has_missing and not completed
    filled = np.flatnonzero(state.weights.sizes)
    mixture = new_mixture(state.mixture.densities, len(filled))
    mixture.log_weights, mixture.order = state.mixture.log_weights, filled
    for start in range(0, n_rows, _ROWS_PER_CHUNK):
        count = min(_ROWS_PER_CHUNK, n_rows - start)
        chunk = slice(start // LANES, count_strips(start + count))
        strips = state.rows.values[chunk]
        if integrate:
            recorded, strips = chain.packed.strips[chunk], strips.copy()
            strips[: len(recorded)][np.isnan(recorded)] = np.nan
        block = new_block(new_rows(strips, count), mixture, state.tally, keep=True)
        block.rows.state = state.rows.state[chunk] * (np.nan if integrate else 1.0)
        block.log_densities = np.zeros(len(strips) * LANES)
        for density in mixture.densities:
            density.allow_missing(integrate)
        share_rows(block, 0)
        for density in mixture.densities:
            density.allow_missing(False)
        yield slice(start, start + count), block.log_densities[:count], block.shares[:, :count]


def _total(chain: Chain, rows: slice, values: Floats) -> Any:
    """Over the last axis, which follows these rows, each with its weight."""
    weights = chain.allocation.rows.weights
    return values @ weights[rows] if len(weights) else values.sum(axis=-1)


def log_evidence(chain: Chain, n_samples: int = 3) -> float:
    """A lower bound, averaged over a few sweeps: log p(y, z) - log p(z | parameters, y).

    Here z is the allocations and the missing row state.
    """
    state, weights, total = chain.allocation, chain.allocation.weights, 0.0
    for _ in range(n_samples):
        chain.allocate()
        filled, n_components = np.flatnonzero(weights.sizes), weights.n_components[0]
        positions = np.cumsum(weights.sizes > 0) - 1
        for rows, log_densities, shares in soft_pass(chain, completed=True):
            chosen = shares[positions[state.rows.labels[rows]], np.arange(shares.shape[1])]
            total -= _total(chain, rows, np.log(np.maximum(chosen, _LEAST_SHARE)))
            total -= _total(chain, rows, log_densities) if chain.packed.has_missing else 0.0
        if chain.packed.has_missing:
            total += sum(_total(chain, rows, logs) for rows, logs, _ in soft_pass(chain))
        total += sum(slot_evidence(state, int(slot), 0) for slot in filled)
        total += sum(part.state_gain() for part in chain.parts)
        total += log_allocation_prior(weights, weights.concentration[0], n_components)
        total += math.lgamma(n_components + 1) - math.lgamma(n_components - len(filled) + 1)
        total += weights.component_log_prior[int(n_components) - 1]
        chain.draw_parameters()
    return total / n_samples


def removal_losses(chain: Chain) -> dict[int, float]:
    """Per filled slot, the log likelihood that each member would lose if the others took over."""
    chain.allocate()
    sizes = chain.allocation.weights.sizes
    filled = np.flatnonzero(sizes)
    losses = sizes.sum() * np.log(np.maximum(1 - sizes[filled] / sizes.sum(), _LEAST_SHARE))
    for rows, _, shares in soft_pass(chain):
        losses -= _total(chain, rows, np.log(np.maximum(1 - shares, _LEAST_SHARE)))
    result = dict(zip(filled.tolist(), losses / sizes[filled], strict=True))
    chain.draw_parameters()
    return result
