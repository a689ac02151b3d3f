"""The telescoping step: the number of components, given the partition."""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.variates import uniform
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.mixing import count_filled, count_sizes, log_allocation_prior
from bayesmix.gibbs.steps.slots import copy_slot, restart_tally


@kernel
def _pack_below(allocation: Allocation, n_components: int) -> None:
    """Move the filled slots from `n_components` on into empty ones before it."""
    tally, labels, hole = allocation.tally, allocation.rows.labels, 0
    for slot in range(n_components, len(allocation.weights.sizes)):
        if tally[slot, 0] > 0.0:
            while tally[hole, 0] > 0.0:
                hole += 1
            copy_slot(allocation.priors, slot, hole)
            restart_tally(allocation.priors, slot)
            for row in range(allocation.rows.n_rows):
                if labels[row] == slot:
                    labels[row] = hole
    count_sizes(allocation.weights)


@entry
def draw_n_components(allocation: Allocation) -> None:
    """p(K | partition) is proportional to p(K) K! / (K - K+)! p(allocations | K).

    Components with given parameters cannot be renumbered. K is then drawn given the allocations
    themselves: it is at least the last filled slot's number, and there are no factorials.
    """
    weights, exchangeable = allocation.weights, True
    for prior in allocation.priors:
        exchangeable &= prior.is_free != 0
    n_filled, chosen, best = count_filled(weights), int(weights.n_components[0]), -math.inf
    least = n_filled if exchangeable else len(weights.sizes)
    while not exchangeable and weights.sizes[least - 1] == 0.0:
        least -= 1
    for k in range(least, len(weights.sizes) + 1):
        log_mass = weights.component_log_prior[k - 1]
        if exchangeable:
            log_mass += math.lgamma(k + 1.0) - math.lgamma(k - n_filled + 1.0)
        log_mass += log_allocation_prior(weights, weights.concentration[0], float(k))
        gumbel = log_mass - math.log(-math.log(uniform(weights.stream)))
        if gumbel > best:
            chosen, best = k, gumbel
    weights.n_components[0] = chosen
    _pack_below(allocation, chosen)
