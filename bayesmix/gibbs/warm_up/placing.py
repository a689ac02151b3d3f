"""Starting states for a chain."""

import numpy as np
from numpy.typing import NDArray

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Indices
from bayesmix.compiled.row_pass import add_row
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.prior import restart_tally
from bayesmix.gibbs.roles import Floats
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.mixing import count_sizes


@entry
def _assign(allocation: Allocation, slots: Indices) -> None:
    """Leave these labels' tallies in the first block, to be collected."""
    for slot in range(allocation.priors[0].n_slots):
        restart_tally(allocation.priors, slot)
    for row in range(len(slots)):
        allocation.rows.labels[row] = slots[row]
        add_row(allocation.blocks[0], row, slots[row], 1.0)


def start_from_labels(chain: Chain, slots: NDArray[np.int64]) -> None:
    """Put each row in a slot, and draw the parameters from there."""
    problem, state = chain.problem, chain.allocation
    if problem.n_continuous:
        chain.update(_rough_gaussians(chain, slots))
    _assign(state, np.ascontiguousarray(slots, dtype=np.int64))
    state.tally[:], state.blocks[0].tally[:] = state.blocks[0].tally, 0.0
    count_sizes(state.weights)
    for _ in range(3):
        chain.draw_parameters()
    state.sweeps_to_recount = 0


def _rough_gaussians(chain: Chain, slots: NDArray[np.int64]) -> dict[str, Floats]:
    """Values of the right size for the first conditionals to lean on."""
    problem, r = chain.problem, chain.problem.n_continuous
    origin, variances = chain.layout.origin[:r], chain.layout.spread[:r] ** 2 / 4
    if problem.structure.isotropic:
        variances = np.asarray(variances.mean())
    identity = np.eye(r) if problem.structure.dense else np.ones(())
    means = np.zeros((problem.n_slots, r))
    means[slots] = chain.current_rows()[:, :r]
    guesses = {
        "means": (means + origin).reshape(chain.roles["means"].storage.shape),
        "mean_centre": origin,
        "precisions": identity / variances,
        "precision_rate": identity * variances,
    }
    return {role: value for role, value in guesses.items() if role in problem.free}


def start_from_chain(chain: Chain, pilot: Chain, **changes: Floats) -> None:
    """Take over the parameters of a chain on the same rows, or on a sample of them."""
    chain.update({role: pilot.get(role) for role in pilot.free} | changes)
    chain.allocation.tally[:] = chain.allocation.sweeps_to_recount = 0
    if chain.layout.has_missing:
        for cells in chain.latents:
            cells.places_all = True
        chain.allocate()
        for cells in chain.latents:
            cells.places_all = False


def coordinates(chain: Chain, whiten: bool = False) -> Floats:
    """The rows as points for k-means: columns on one scale, and categories as indicators."""
    problem, values = chain.problem, chain.current_rows()
    r, first_count = problem.n_continuous, problem.n_continuous + len(problem.n_levels)
    # A far outlier should be a cluster of its own, without drowning the distances of the rest.
    points = np.clip(values[:, :r] / chain.layout.spread[:r], -1e3, 1e3)
    if whiten and 1 < r < len(points) / 5:
        variances, axes = np.linalg.eigh(np.cov(np.clip(points, -5, 5), rowvar=False))
        points = points @ axes / np.sqrt(np.maximum(variances, 1e-6))
    indicators = [values[:, [r + j]] == np.arange(n) for j, n in enumerate(problem.n_levels)]
    return np.hstack([points, *indicators, np.sqrt(np.nan_to_num(values[:, first_count:]))])
