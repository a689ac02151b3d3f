"""Pooled categories: a component's probabilities in column j are Dirichlet(a_j m_j).

The common probabilities m_j and the pooling are drawn with the components' own integrated out.
"""

import math

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.records import Vector
from bayesmix.compiled.variates import index_below, normal, uniform
from bayesmix.families.base.pooling import log_rising, prior_rows
from bayesmix.families.categorical.dirichlet import CategoricalPrior, column_evidence


class PooledPrior(CategoricalPrior):
    common: Vector  # per level
    common_concentration: Vector  # per level
    pooling: Vector  # per column


@inline
def _derive_column(prior: PooledPrior, j: int) -> None:
    rows, starts = prior_rows(prior.pooling[j]), prior.density.level_starts
    for level in range(starts[j], starts[j + 1]):
        prior.concentration[level] = rows * prior.common[level]


@entry
def derive(prior: PooledPrior) -> None:
    for j in range(prior.density.n_columns):
        _derive_column(prior, j)


@entry
def log_marginal(prior: PooledPrior, j: int) -> float:
    _derive_column(prior, j)
    result = 0.0
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            result += column_evidence(prior, slot, j)
    return result


@kernel
def _log_level_target(prior: PooledPrior, level: int, rows: float, common: float) -> float:
    """The terms in one level's common probability, as a density of log odds."""
    result = prior.common_concentration[level] * math.log(common)
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            result += log_rising(rows * common, prior.tally[slot, prior.density.offset + level])
    return result


@kernel
def _information(prior: PooledPrior, level: int, rows: float) -> float:
    """Roughly, of the log of a level's common probability. It does not depend on that itself."""
    result = prior.common_concentration[level]
    for slot in range(prior.n_slots):
        count = prior.tally[slot, prior.density.offset + level]
        if count > 0.0:
            result += min(count, 1.0) + count * rows / (prior.tally[slot, 0] + rows)
    return result


@entry
def draw_common(prior: PooledPrior) -> None:
    """Metropolis steps, each of which moves probability between two levels."""
    starts, common, stream = prior.density.level_starts, prior.common, prior.stream
    for j in range(prior.density.n_columns):
        rows, n_levels = prior_rows(prior.pooling[j]), starts[j + 1] - starts[j]
        for _ in range(n_levels // 2):
            first = index_below(stream, n_levels)
            one = starts[j] + first
            other = starts[j] + (first + 1 + index_below(stream, n_levels - 1)) % n_levels
            variance = 1.0 / _information(prior, one, rows) + 1.0 / _information(prior, other, rows)
            shifted = common[one] * math.exp(2.0 * math.sqrt(variance) * normal(stream))
            scale = (common[one] + common[other]) / (shifted + common[other])
            gain = _log_level_target(prior, one, rows, scale * shifted)
            gain += _log_level_target(prior, other, rows, scale * common[other])
            gain -= _log_level_target(prior, one, rows, common[one])
            gain -= _log_level_target(prior, other, rows, common[other])
            if math.log(uniform(stream)) < gain:
                common[one], common[other] = scale * shifted, scale * common[other]
