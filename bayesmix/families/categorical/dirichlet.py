"""The conditionals of category probabilities under a Dirichlet prior."""

import math

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.variates import log_dirichlet
from bayesmix.families.base.gibbs import Prior
from bayesmix.families.base.pooling import log_rising
from bayesmix.families.categorical.rows import CategoricalDensity


class CategoricalPrior(Prior):
    density: CategoricalDensity
    concentration: Vector  # per level


@kernel
def _set_posterior_counts(prior: CategoricalPrior, slot: int) -> None:
    density = prior.density
    for level in range(density.n_statistics):
        count = max(prior.tally[slot, density.offset + level], 0.0)
        density.log_probabilities[slot, level] = prior.concentration[level] + count


@entry
def draw(prior: CategoricalPrior, slot: int) -> None:
    if prior.is_free:
        _set_posterior_counts(prior, slot)
        starts, values = prior.density.level_starts, prior.density.log_probabilities[slot]
        for j in range(len(starts) - 1):
            log_dirichlet(prior.stream, values[starts[j] : starts[j + 1]])


@entry
def estimate(prior: CategoricalPrior, slot: int) -> None:
    _set_posterior_counts(prior, slot)
    starts, values = prior.density.level_starts, prior.density.log_probabilities[slot]
    for j in range(len(starts) - 1):
        total = 0.0
        for level in range(starts[j], starts[j + 1]):
            total += values[level]
        for level in range(starts[j], starts[j + 1]):
            values[level] = math.log(values[level] / total)


@entry
def seed(prior: CategoricalPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """Halfway between the union's probabilities and certainty of the row's own levels."""
    estimate(prior, slot)
    density = prior.density
    starts, values = density.level_starts, density.log_probabilities[slot]
    for j in range(density.n_columns):
        code = cell(rows, row, density.first_column + j)
        if not math.isnan(code):
            for level in range(starts[j], starts[j + 1]):
                own = level - starts[j] == code
                values[level] = math.log(0.5 * (math.exp(values[level]) + own))


@inline
def column_evidence(prior: CategoricalPrior, slot: int, j: int) -> float:
    """The Dirichlet-multinomial: the probabilities are integrated out."""
    starts, counts = prior.density.level_starts, prior.tally[slot, prior.density.offset :]
    result = prior_total = total = 0.0
    for level in range(starts[j], starts[j + 1]):
        result += log_rising(prior.concentration[level], counts[level])
        prior_total += prior.concentration[level]
        total += counts[level]
    return result - log_rising(prior_total, total)


@entry
def evidence(prior: CategoricalPrior, slot: int, propose: int) -> float:
    result = 0.0
    for j in range(prior.density.n_columns):
        result += column_evidence(prior, slot, j)
    return result


@entry
def moved_fit(prior: CategoricalPrior, source: int, target: int) -> float:
    counts, result = prior.tally[source, prior.density.offset :], 0.0
    for level in range(prior.density.n_statistics):
        if counts[level] > 0.0:
            result += counts[level] * prior.density.log_probabilities[target, level]
    return result
