"""Greedy splits, merges and removals. They are not exact moves, so only the warm-up uses them."""

import numpy as np
from numpy.typing import NDArray

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps.split_merge import attempt, log_merge_bound
from bayesmix.gibbs.warm_up.merit import log_evidence, removal_losses, soft_pass
from bayesmix.gibbs.warm_up.placing import start_from_chain
from bayesmix.support.threads import stop_if_asked

MANY = 12  # components
_EM_STEPS = 20
_MOST_ROUNDS, _MOST_BRIEF_ROUNDS = 30, 4
_SWEEPS_PER_ROUND = 6
_LAUNCH_ROWS = 8192
# A cluster whose rows would each lose more nats than this without it is plainly needed.
_SEPARATED_LOSS = 2.0
_MOST_FAILED_REMOVALS = 3
_RECOVERY_SWEEPS = (10, 20, 40, 80, 160)
_EVIDENCE_NOISE = 10.0
_NEIGHBOURS = 4
# A cluster is left alone after so many tries to split it, until its size changes by this share.
_MOST_FAILED_SPLITS, _NEW_ROWS = 3, 0.2

_Failures = dict[int, tuple[int, int]]  # by slot, its size and the failed tries at that size


def settle(chain: Chain, briefly: bool = False) -> None:
    """Sweep, merge and split, until two rounds in a row have changed nothing, or `briefly` one."""
    exact_sample_size, quiet = chain.launch.sample_size, 0
    chain.launch.sample_size = max(exact_sample_size, _LAUNCH_ROWS)
    failures: _Failures = {}
    for _ in range(_MOST_BRIEF_ROUNDS if briefly else _MOST_ROUNDS):
        chain.sweep(_SWEEPS_PER_ROUND)
        changed = _merge_duplicates(chain) or _split_clusters(chain, failures)
        chain.draw_parameters()
        quiet = 0 if changed else quiet + 1
        if quiet == 2 - briefly:
            break
    chain.launch.sample_size = exact_sample_size


def _members(chain: Chain) -> dict[int, NDArray[np.intp]]:
    labels = chain.allocation.rows.labels[: chain.allocation.rows.n_rows]
    filled = np.flatnonzero(chain.allocation.weights.sizes)
    return {int(slot): np.flatnonzero(labels == slot) for slot in filled}


def _near_pairs(chain: Chain) -> list[tuple[int, int]]:
    """Each cluster with the few that its rows fit next best."""
    filled = np.flatnonzero(chain.allocation.weights.sizes)
    is_near = np.ones((len(filled), len(filled)), dtype=bool)
    if len(filled) > 2 * _NEIGHBOURS:
        roots = (np.sqrt(shares) for _, _, shares in soft_pass(chain, completed=True))
        overlaps = sum(each @ each.T for each in roots) / np.sqrt(chain.get("sizes")[filled])
        is_near = overlaps >= np.sort(overlaps, axis=1)[:, [-1 - _NEIGHBOURS]]
    pairs = filled[np.argwhere(np.triu(is_near | is_near.T, 1))]
    return [(one, other) for one, other in pairs.tolist()]


def _merge_duplicates(chain: Chain) -> bool:
    """The most promising pairs first, and each cluster once."""
    chain.allocate()
    members, merged = _members(chain), set[int]()
    bounds = {pair: log_merge_bound(chain.allocation, *pair) for pair in _near_pairs(chain)}
    for one, other in sorted(bounds, key=lambda pair: -bounds[pair]):
        if bounds[one, other] < 0:
            break
        untouched = merged.isdisjoint((one, other))
        if untouched and attempt(chain.launch, members[one][0], members[other][0], 0):
            merged |= {one, other}
    return bool(merged)


def _split_clusters(chain: Chain, failures: _Failures) -> bool:
    """Try each cluster from two random rows, then from an ill-fitting one, as a rare group's is."""
    misfit = -np.concatenate([densities for _, densities, _ in soft_pass(chain, completed=True)])
    changed = False
    for slot, rows in _members(chain).items():
        size, count = failures.get(slot, (0, 0))
        if abs(len(rows) - size) > _NEW_ROWS * size:
            size, count = len(rows), 0
        if len(rows) < 2 or count == _MOST_FAILED_SPLITS:
            continue
        stop_if_asked()
        typical, *others = rows[chain.rng.choice(len(rows), 2, replace=False)]
        n_worst = min(5, len(rows))
        others.append(rows[chain.rng.choice(np.argpartition(-misfit[rows], n_worst - 1)[:n_worst])])
        is_split = any(
            attempt(chain.launch, typical, other, _EM_STEPS) for other in others if other != typical
        )
        failures[slot], changed = (size, 0 if is_split else count + 1), changed or is_split
    return changed


def prune(chain: Chain) -> Chain:
    """Drop the clusters that others can stand in for; return the chain that holds the result.

    A surplus cluster between several others is no duplicate of any one, so no merge removes it.
    """
    incumbent, failures = None, set[int]()
    # So many are tiles of groups that are not Gaussian, and seldom is one surplus.
    is_crowded = np.count_nonzero(chain.get("sizes")) >= MANY
    while len(failures) < (1 if is_crowded else _MOST_FAILED_REMOVALS):
        losses = {
            slot: loss for slot, loss in removal_losses(chain).items() if slot not in failures
        }
        sizes = chain.allocation.weights.sizes
        doubtful = [slot for slot, loss in losses.items() if loss < _SEPARATED_LOSS]
        if not doubtful or np.count_nonzero(sizes) == 1:
            break
        slot = min(doubtful, key=lambda slot: losses[slot] * sizes[slot])
        incumbent = log_evidence(chain) if incumbent is None else incumbent
        trial = _without(chain, slot)
        evidence = _recover(trial, incumbent)
        if evidence > incumbent and np.count_nonzero(trial.get("sizes")) < np.count_nonzero(sizes):
            chain, incumbent = trial, evidence
        else:
            failures.add(slot)
    return chain


def _without(chain: Chain, slot: int) -> Chain:
    trial, log_weights = chain.sibling(), chain.get("log_weights")
    log_weights[slot] = -np.inf
    start_from_chain(trial, chain, log_weights=log_weights - np.logaddexp.reduce(log_weights))
    return trial


def _recover(trial: Chain, target: float) -> float:
    """Sweep for as long as the evidence is on course for the target, and return it."""
    evidence = -np.inf
    for n_sweeps in _RECOVERY_SWEEPS:
        trial.sweep(n_sweeps)
        previous, evidence = evidence, log_evidence(trial, 2)
        if evidence > target or target - evidence > 3 * (evidence - previous) + _EVIDENCE_NOISE:
            break
    return evidence
