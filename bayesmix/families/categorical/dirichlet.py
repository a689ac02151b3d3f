"""The conditionals of category probabilities under a Dirichlet prior."""

import math

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import LANES, exp, load, log, store
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.variates import gammas, uniforms
from bayesmix.compiled.vectors import fill, set_scaled
from bayesmix.families.base.gibbs import Prior
from bayesmix.families.categorical.risings import Risings, add_rising, take_sum
from bayesmix.families.categorical.rows import CategoricalDensity

_IDLE_SHAPE = 1e6  # for lanes past the last level: such a Gamma draw is hardly ever refused


class CategoricalPrior(Prior):
    density: CategoricalDensity
    concentration: Vector  # per level
    terms: Risings
    # Scratch, per level and in whole lanes.
    masses: Vector
    logs: Vector


@kernel
def _set_posterior_counts(prior: CategoricalPrior, slot: int) -> None:
    masses, n = prior.masses, prior.density.n_statistics
    counts, concentration = prior.tally[slot, prior.density.offset :], prior.concentration
    for level in range(n):
        masses[level] = concentration[level] + max(counts[level], 0.0)
    fill(masses[n:], _IDLE_SHAPE, len(masses) - n)


@kernel
def _adopt(prior: CategoricalPrior, slot: int) -> None:
    """Give the slot each level's share of its column's `masses`, whose `logs` are known."""
    starts, masses, logs = prior.density.level_starts, prior.masses, prior.logs
    for j in range(len(starts) - 1):
        total = 0.0
        for level in range(starts[j], starts[j + 1]):
            total += masses[level]
        fill(masses[starts[j] :], total, starts[j + 1] - starts[j])
    for at in range(0, len(masses), LANES):
        store(logs, at, load(logs, at) - log(load(masses, at)))
    set_scaled(prior.density.log_probabilities[slot], 1.0, logs, prior.density.n_statistics)


@entry
def draw(prior: CategoricalPrior, slot: int) -> None:
    """Gamma(a) is Gamma(a + 1) U^(1/a), in logs, since a small a underflows."""
    if not prior.is_free:
        return
    _set_posterior_counts(prior, slot)
    starts, masses, logs = prior.density.level_starts, prior.masses, prior.logs
    for at in range(0, len(masses), LANES):
        shapes = load(masses, at)
        boosted = log(gammas(prior.stream, shapes + 1.0))
        store(logs, at, boosted + log(uniforms(prior.stream)) / shapes)
    for j in range(len(starts) - 1):
        largest = logs[starts[j]]
        for level in range(starts[j] + 1, starts[j + 1]):
            largest = max(largest, logs[level])
        for level in range(starts[j], starts[j + 1]):
            logs[level] -= largest
    for at in range(0, len(masses), LANES):
        store(masses, at, exp(load(logs, at)))
    _adopt(prior, slot)


@entry
def estimate(prior: CategoricalPrior, slot: int) -> None:
    _set_posterior_counts(prior, slot)
    _adopt_masses(prior, slot)


@kernel
def _adopt_masses(prior: CategoricalPrior, slot: int) -> None:
    for at in range(0, len(prior.masses), LANES):
        store(prior.logs, at, log(load(prior.masses, at)))
    _adopt(prior, slot)


@entry
def seed(prior: CategoricalPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """Halfway between the union's probabilities and certainty of the row's own levels."""
    _set_posterior_counts(prior, slot)
    density, starts = prior.density, prior.density.level_starts
    for j in range(density.n_columns):
        code = cell(rows, row, density.first_column + j)
        if not math.isnan(code):
            total = 0.0
            for level in range(starts[j], starts[j + 1]):
                total += prior.masses[level]
            prior.masses[starts[j] + int(code)] += total
    _adopt_masses(prior, slot)


@inline
def add_evidence(prior: CategoricalPrior, slot: int, j: int) -> None:
    """To `terms`, column j's Dirichlet-multinomial: the probabilities are integrated out."""
    starts, counts = prior.density.level_starts, prior.tally[slot, prior.density.offset :]
    prior_total = total = 0.0
    for level in range(starts[j], starts[j + 1]):
        add_rising(prior.terms, prior.concentration[level], counts[level], 1.0)
        prior_total += prior.concentration[level]
        total += counts[level]
    add_rising(prior.terms, prior_total, total, -1.0)


@entry
def evidence(prior: CategoricalPrior, slot: int, propose: int) -> float:
    for j in range(prior.density.n_columns):
        add_evidence(prior, slot, j)
    return take_sum(prior.terms)


@entry
def moved_fit(prior: CategoricalPrior, source: int, target: int) -> float:
    counts, result = prior.tally[source, prior.density.offset :], 0.0
    for level in range(prior.density.n_statistics):
        if counts[level] > 0.0:
            result += counts[level] * prior.density.log_probabilities[target, level]
    return result
