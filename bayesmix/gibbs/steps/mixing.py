"""The weights, their Dirichlet concentration and, under a prior on it, the number of components."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Matrix, Record, Vector
from bayesmix.compiled.variates import Stream, log_dirichlet, normal, uniform
from bayesmix.compiled.vectors import fill
from bayesmix.families.base.roles import Role, scalar_role
from bayesmix.gibbs.problem import Problem


class Weights(Record):
    """Slot k L + l is subcomponent l of cluster k; a flat mixture has L = 1."""

    stream: Stream
    tally: Matrix
    n_rows: float  # the total of the tallies' counts
    sizes: Vector
    log_weights: Vector
    log_subweights: Matrix
    concentration: Vector  # one entry, as are the next two
    subconcentration: Vector
    n_components: Vector
    concentration_prior: Vector
    component_log_prior: Vector
    dynamic: bool
    is_free: bool


def new_weights(
    problem: Problem, n_rows: float, tally: Matrix, stream: Stream
) -> tuple[Weights, dict[str, Role]]:
    n_clusters, n_members = problem.layout.max_clusters, problem.layout.n_subcomponents or 1
    weights = Weights(
        stream=stream,
        tally=tally,
        n_rows=n_rows,
        sizes=np.zeros(n_clusters),
        log_weights=np.full(n_clusters, -math.log(n_clusters)),
        log_subweights=np.full((n_clusters, n_members), -math.log(n_members)),
        concentration=np.array([1.0 if problem.layout.dynamic else 1.0 / n_clusters]),
        subconcentration=np.ones(1),
        n_components=np.array([float(n_clusters)]),
        concentration_prior=np.ones(4),
        component_log_prior=np.zeros(n_clusters),
        dynamic=problem.layout.dynamic,
        is_free="log_weights" in problem.free,
    )
    vectors = ("log_weights", "log_subweights", "concentration_prior", "component_log_prior")
    scalars = ("concentration", "subconcentration", "n_components")
    roles = {name: Role(getattr(weights, name)) for name in vectors}
    return weights, roles | {name: scalar_role(getattr(weights, name)) for name in scalars}


@kernel
def dirichlet_parameter(weights: Weights, concentration: float, n_components: float) -> float:
    return concentration / n_components if weights.dynamic else concentration


@entry
def count_sizes(weights: Weights) -> None:
    n_clusters, n_members = weights.log_subweights.shape
    for k in range(n_clusters):
        weights.sizes[k] = 0.0
        for slot in range(k * n_members, (k + 1) * n_members):
            weights.sizes[k] += weights.tally[slot, 0]


@kernel
def count_filled(weights: Weights) -> int:
    count = 0
    for size in weights.sizes:
        count += size > 0.0
    return count


@entry
def log_allocation_prior(weights: Weights, concentration: float, n_components: float) -> float:
    """log p(allocations), with the weights integrated out."""
    g = dirichlet_parameter(weights, concentration, n_components)
    result = math.lgamma(n_components * g) - math.lgamma(weights.n_rows + n_components * g)
    of_empty = math.lgamma(g)
    for size in weights.sizes:
        if size > 0.0:
            result += math.lgamma(size + g) - of_empty
    return result


@kernel
def _log_concentration_target(weights: Weights, concentration: float) -> float:
    """As a density of the log of the concentration."""
    prior, n_components = weights.concentration_prior, weights.n_components[0]
    result = prior[0] * math.log(concentration) - prior[1] * concentration
    if prior[2] != 0.0:
        result -= prior[2] * math.log1p(concentration / prior[3])
    if weights.is_free:
        return result + log_allocation_prior(weights, concentration, n_components)
    g = dirichlet_parameter(weights, concentration, n_components)
    for k in range(int(n_components)):
        result += g * weights.log_weights[k] - math.lgamma(g)
    return result + math.lgamma(n_components * g)


@entry
def draw_concentration(weights: Weights) -> None:
    """A Metropolis step with the weights integrated out, so `draw_weights` must follow."""
    current = weights.concentration[0]
    spread = 2.0 / math.sqrt(weights.concentration_prior[0] + count_filled(weights))
    proposal = current * math.exp(spread * normal(weights.stream))
    gain = _log_concentration_target(weights, proposal)
    if math.log(uniform(weights.stream)) < gain - _log_concentration_target(weights, current):
        weights.concentration[0] = proposal


@entry
def draw_weights(weights: Weights) -> None:
    log_weights, n_components = weights.log_weights, int(weights.n_components[0])
    g = dirichlet_parameter(weights, weights.concentration[0], weights.n_components[0])
    fill(log_weights, -math.inf, len(log_weights))
    for k in range(n_components):
        log_weights[k] = g + weights.sizes[k]
    log_dirichlet(weights.stream, log_weights[:n_components])


@entry
def draw_subweights(weights: Weights) -> None:
    n_clusters, n_members = weights.log_subweights.shape
    for k in range(n_clusters):
        for member in range(n_members):
            size = weights.tally[k * n_members + member, 0]
            weights.log_subweights[k, member] = weights.subconcentration[0] + size
        log_dirichlet(weights.stream, weights.log_subweights[k])
