"""The steps around the hard row pass: choose the slots to score, and collect the tallies."""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Matrix, Record, Vector
from bayesmix.compiled.rows import Block, Mixture, Rows
from bayesmix.compiled.variates import Stream, random_word
from bayesmix.compiled.vectors import add_scaled, fill
from bayesmix.families.base.gibbs import Prior
from bayesmix.gibbs.steps.mixing import Weights
from bayesmix.gibbs.steps.slots import restart_statistics, restart_tally

# Tallies follow the rows that move, and are summed afresh this often to shed rounding error.
SWEEPS_PER_RECOUNT = 256


class Allocation(Record):
    stream: Stream
    rows: Rows
    mixture: Mixture
    blocks: tuple[Block, ...]
    priors: tuple[Prior, ...]
    weights: Weights
    tally: Matrix
    log_likelihood: Vector  # one entry
    sweeps_to_recount: int = 0


@kernel
def _order_slots(mixture: Mixture, tally: Matrix, n_slots: int) -> None:
    """Filled slots first; then the empty ones, by falling bound on weight times density."""
    order, bounds, count = mixture.order, mixture.log_rest, 0
    for slot in range(n_slots):
        if tally[slot, 0] > 0.0 and mixture.log_weights[slot] > -math.inf:
            order[count] = slot
            count += 1
    n_filled = count
    for slot in range(n_slots):
        if tally[slot, 0] == 0.0 and mixture.log_weights[slot] > -math.inf:
            bound, position = mixture.log_weights[slot], count
            for density in mixture.densities:
                bound += density.log_peaks[slot]
            while position > n_filled and bounds[position - 1] < bound:
                order[position], bounds[position] = order[position - 1], bounds[position - 1]
                position -= 1
            order[position], bounds[position] = slot, bound
            count += 1
    bounds[count] = -math.inf
    for position in range(count - 2, n_filled - 1, -1):
        bounds[position] += math.log1p(math.exp(bounds[position + 1] - bounds[position]))
    mixture.n_active, mixture.n_eager = count, n_filled if n_filled else count


@entry
def arrange(allocation: Allocation) -> None:
    weights, mixture = allocation.weights, allocation.mixture
    n_clusters, n_members = weights.log_subweights.shape
    for k in range(n_clusters):
        for member in range(n_members):
            log_weight = weights.log_weights[k] + weights.log_subweights[k, member]
            mixture.log_weights[k * n_members + member] = log_weight
    _order_slots(mixture, allocation.tally, n_clusters * n_members)
    mixture.key = random_word(allocation.stream)
    if allocation.sweeps_to_recount == 0:
        allocation.sweeps_to_recount = SWEEPS_PER_RECOUNT
        labels = allocation.rows.labels
        for row in range(allocation.rows.n_rows):
            labels[row] = -1
        for slot in range(n_clusters * n_members):
            restart_tally(allocation.priors, slot)
    allocation.sweeps_to_recount -= 1
    for prior in allocation.priors:
        if prior.density.tallies_itself:
            for slot in range(prior.n_slots):
                restart_statistics(prior, slot)


@entry
def collect(allocation: Allocation) -> None:
    """Add the blocks' changes in a fixed order, so that threads cannot affect the rounding."""
    tally, log_likelihood = allocation.tally, 0.0
    width = tally.shape[1]
    for block in allocation.blocks:
        log_likelihood += block.log_likelihood
    allocation.log_likelihood[0] = log_likelihood
    for slot in range(allocation.weights.log_subweights.size):
        was_filled = tally[slot, 0] > 0.0
        for block in allocation.blocks:
            if was_filled or block.tally[slot, 0] != 0.0:
                add_scaled(tally[slot], 1.0, block.tally[slot], width)
                fill(block.tally[slot], 0.0, width)
        if was_filled and tally[slot, 0] == 0.0:
            fill(tally[slot], 0.0, width)
