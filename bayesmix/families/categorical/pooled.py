"""Pooled categories: a component's probabilities in column j are Dirichlet(a_j m_j).

The common probabilities m_j and the pooling are drawn with the components' own integrated out.
"""

import math

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.records import Vector
from bayesmix.compiled.variates import index_below, normal, uniform
from bayesmix.families.base.pooling import prior_rows
from bayesmix.families.categorical.dirichlet import CategoricalPrior, add_evidence
from bayesmix.families.categorical.risings import add_rising, take_sum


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
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            add_evidence(prior, slot, j)
    return take_sum(prior.terms)


@kernel
def _level_gain(prior: PooledPrior, level: int, rows: float, offered: float) -> float:
    """In one level's common probability, as a density of log odds. The rows' part joins `terms`."""
    current = prior.common[level]
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            count = prior.tally[slot, prior.density.offset + level]
            add_rising(prior.terms, rows * offered, count, 1.0)
            add_rising(prior.terms, rows * current, count, -1.0)
    return prior.common_concentration[level] * math.log(offered / current)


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
            gain = _level_gain(prior, one, rows, scale * shifted)
            gain += _level_gain(prior, other, rows, scale * common[other])
            if math.log(uniform(stream)) < gain + take_sum(prior.terms):
                common[one], common[other] = scale * shifted, scale * common[other]
