"""Greedy splits and merges by evidence. They are not exact moves, so only the warm-up uses them."""

import math
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.split_merge import attempt, log_merge_bound, slot_evidence
from bayesmix.gibbs.weights import log_allocation_prior
from bayesmix.kernels.row_pass import share_rows
from bayesmix.kernels.rows import new_block

_EM_STEPS = 10
_MOST_ROUNDS = 30
_SWEEPS_PER_ROUND = 6
_LAUNCH_ROWS = 8192


def settle(chain: Chain, quiet_rounds: int) -> None:
    """Sweep, merge and split, until that many rounds in a row have changed nothing."""
    exact_sample_size, quiet = chain.launch.sample_size, 0
    chain.launch.sample_size = max(exact_sample_size, _LAUNCH_ROWS)
    for _ in range(_MOST_ROUNDS):
        chain.sweep(_SWEEPS_PER_ROUND)
        changed = _merge_duplicates(chain) or _split_clusters(chain)
        chain.draw_parameters()
        quiet = 0 if changed else quiet + 1
        if quiet == quiet_rounds:
            break
    chain.launch.sample_size = exact_sample_size


def _members(chain: Chain) -> dict[int, NDArray[np.intp]]:
    labels = chain.allocation.rows.labels[: chain.layout.n_rows]
    filled = np.flatnonzero(chain.allocation.weights.sizes)
    return {int(slot): np.flatnonzero(labels == slot) for slot in filled}


def _merge_duplicates(chain: Chain) -> bool:
    """The most promising pairs first, and each cluster once."""
    members, merged = _members(chain), set[int]()
    bounds = {pair: log_merge_bound(chain.allocation, *pair) for pair in combinations(members, 2)}
    for one, other in sorted(bounds, key=lambda pair: -bounds[pair]):
        if bounds[one, other] < 0:
            break
        untouched = merged.isdisjoint((one, other))
        if untouched and attempt(chain.launch, members[one][0], members[other][0], 0):
            merged |= {one, other}
    return bool(merged)


def _split_clusters(chain: Chain) -> bool:
    """Try each cluster from two random rows, then from an ill-fitting one, as a rare group's is."""
    chain.allocate()
    misfit, changed = -_soft_pass(chain, keep=False)[0], False
    for rows in _members(chain).values():
        if len(rows) < 2:
            continue
        typical, *others = rows[chain.rng.choice(len(rows), 2, replace=False)]
        n_worst = min(5, len(rows))
        others.append(rows[chain.rng.choice(np.argpartition(-misfit[rows], n_worst - 1)[:n_worst])])
        changed |= any(
            attempt(chain.launch, typical, other, _EM_STEPS) for other in others if other != typical
        )
    return changed


def _soft_pass(chain: Chain, keep: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each row's log density, and the shares, under the parameters of the last allocation."""
    state = chain.allocation
    if not keep:
        state.mixture.n_active = state.mixture.n_eager
    block = new_block(state.rows, state.mixture, state.tally, keep=keep)
    block.log_densities = np.zeros(len(state.rows.labels))
    share_rows(block, 0)
    return block.log_densities, block.shares


def log_evidence(chain: Chain, n_samples: int = 3) -> float:
    """A lower bound on the evidence for the chain's region: log p(y, z) - log p(z | theta, y)."""
    state, n_rows, total = chain.allocation, chain.layout.n_rows, 0.0
    for _ in range(n_samples):
        chain.allocate()
        positions = np.zeros(chain.problem.n_slots, dtype=np.int64)
        positions[state.mixture.order[: state.mixture.n_active]] = range(state.mixture.n_active)
        chosen = _soft_pass(chain, keep=True)[1][
            positions[state.rows.labels[:n_rows]], np.arange(n_rows)
        ]
        total -= np.log(np.maximum(chosen, 1e-100)).sum()
        filled, n_components = np.flatnonzero(state.weights.sizes), state.weights.n_components[0]
        total += sum(slot_evidence(state, int(slot), 0) for slot in filled)
        total += log_allocation_prior(state.weights, state.weights.concentration[0], n_components)
        total += math.lgamma(n_components + 1) - math.lgamma(n_components - len(filled) + 1)
        total += state.weights.component_log_prior[int(n_components) - 1]
        chain.draw_parameters()
    return total / n_samples
