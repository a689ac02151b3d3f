"""Starting states for a chain."""

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.parcels import drop_parcels
from bayesmix.compiled.records import Indices
from bayesmix.compiled.rows import weight_of
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.mixing import count_sizes
from bayesmix.gibbs.steps.slots import restart_tally
from bayesmix.support.arrays import Floats, Integers


@entry
def _assign(allocation: Allocation, slots: Indices) -> None:
    """Leave these labels' tallies in the first block, to be collected."""
    block = allocation.blocks[0]
    for slot in range(allocation.priors[0].n_slots):
        restart_tally(allocation.priors, slot)
    drop_parcels(allocation.rows)
    for row in range(len(slots)):
        weight = weight_of(allocation.rows, row)
        allocation.rows.labels[row] = slots[row]
        block.tally[slots[row], 0] += weight
        for density in allocation.mixture.densities:
            density.add_row(density, block, row, slots[row], weight)


def start_from_labels(chain: Chain, slots: Integers) -> None:
    """Put each row in a slot, and draw the parameters from there."""
    state, rows = chain.allocation, chain.current_rows()
    for part in chain.parts:
        guesses = part.guesses(rows[:, part.setting.family.columns.span], slots)
        chain.update({role: value for role, value in guesses.items() if role in chain.free})
    _assign(state, np.ascontiguousarray(slots, dtype=np.int64))
    state.tally[:], state.blocks[0].tally[:] = state.blocks[0].tally, 0.0
    count_sizes(state.weights)
    for _ in range(3):
        chain.draw_parameters()
    state.sweeps_to_recount = 0


def start_from_chain(chain: Chain, pilot: Chain, **changes: Floats) -> None:
    """Take over the parameters of a chain on the same rows, or on a sample of them."""
    chain.update({role: pilot.get(role) for role in pilot.free} | changes)
    chain.allocation.tally[:] = chain.allocation.sweeps_to_recount = 0
    if pilot.packed is chain.packed:
        chain.state_columns[:] = pilot.state_columns
    if chain.packed.has_missing:
        chain.place_all(True)
        chain.allocate()
        chain.place_all(False)


def points_of(chain: Chain, whiten: bool = False) -> Floats:
    """The rows as last drawn, for k-means."""
    rows = chain.current_rows()
    points = [p.coordinates(rows[:, p.setting.family.columns.span], whiten) for p in chain.parts]
    return np.hstack(points)
