"""The conditionals of negative binomial counts, whose components share each column's dispersion.

With r the column's size, m its common rate and a the rows that the prior is worth,

    rate / (rate + r) ~ Beta(a m, a r + 1),

which has E[rate] = m and is conjugate. So r, m and the pooling are drawn with the rates integrated
out, from the tallies and from how often each count occurs.
"""

import math

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.records import Indices, Vector
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.variates import log_gamma, uniform
from bayesmix.families.base.gibbs import Prior
from bayesmix.families.base.pooling import Walk, log_rising, prior_rows, walk
from bayesmix.families.counts.rows import OverdispersedDensity
from bayesmix.families.counts.spec import LEAST_DISPERSION

_LEAST_RATE = 1e-300
_WIDEST_SPREAD = 3.0
# A column with more distinct counts than this is dear to judge, so it sits out some sweeps.
_CHEAP_COUNTS, _LONGEST_WAIT = 200.0, 4.0


class OverdispersedPrior(Prior):
    density: OverdispersedDensity
    common_rates: Vector
    dispersions: Vector
    pooling: Vector
    # The distinct counts above zero, column after column, and how often each occurs.
    counts: Vector
    frequencies: Vector
    count_starts: Indices


class CountWalk(Walk):
    prior: OverdispersedPrior


@inline
def _size(prior: OverdispersedPrior, j: int) -> float:
    return 1.0 / (prior.dispersions[j] + LEAST_DISPERSION)


@inline
def _beta_prior(prior: OverdispersedPrior, j: int) -> tuple[float, float]:
    rows = prior_rows(prior.pooling[j])
    return rows * prior.common_rates[j], rows * _size(prior, j) + 1.0


@inline
def _statistics(prior: OverdispersedPrior, slot: int, j: int) -> tuple[float, float]:
    """What a slot's rows add to the Beta's two parameters."""
    sums = prior.tally[slot, prior.density.offset :]
    return max(sums[j], 0.0), max(sums[prior.density.n_columns + j], 0.0) * _size(prior, j)


@kernel
def _set_rate(prior: OverdispersedPrior, slot: int, j: int, rate: float) -> None:
    density, r, rate = prior.density, _size(prior, j), max(rate, _LEAST_RATE)
    density.rates[slot, j], density.sizes[slot, j] = rate, r
    density.log_chances[slot, j] = math.log(rate) - math.log(rate + r)
    density.log_zeros[slot, j] = -r * math.log1p(rate / r)


@entry
def derive(prior: OverdispersedPrior) -> None:
    for slot in range(prior.n_slots):
        for j in range(prior.density.n_columns):
            _set_rate(prior, slot, j, prior.density.rates[slot, j])


@entry
def draw(prior: OverdispersedPrior, slot: int) -> None:
    for j in range(prior.density.n_columns):
        rate = prior.density.rates[slot, j]
        if prior.is_free:
            (a, b), (total, exposure) = _beta_prior(prior, j), _statistics(prior, slot, j)
            log_odds = log_gamma(prior.stream, a + total) - log_gamma(prior.stream, b + exposure)
            rate = _size(prior, j) * math.exp(log_odds)
        _set_rate(prior, slot, j, rate)


@entry
def estimate(prior: OverdispersedPrior, slot: int) -> None:
    for j in range(prior.density.n_columns):
        (a, b), (total, exposure) = _beta_prior(prior, j), _statistics(prior, slot, j)
        _set_rate(prior, slot, j, _size(prior, j) * (a + total) / (b + exposure))


@entry
def seed(prior: OverdispersedPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """Most of the way from the union's rates to the row's counts."""
    estimate(prior, slot)
    for j in range(prior.density.n_columns):
        count = cell(rows, row, prior.density.first_column + j)
        if not math.isnan(count):
            _set_rate(prior, slot, j, 0.8 * count + 0.2 * prior.density.rates[slot, j])


@kernel
def _column_evidence(prior: OverdispersedPrior, slot: int, j: int) -> float:
    """log B(a + total, b + exposure) - log B(a, b), in whichever form has the smaller terms."""
    (a, b), (total, exposure) = _beta_prior(prior, j), _statistics(prior, slot, j)
    if a < exposure:
        return log_rising(a, total) + log_rising(b, a) - log_rising(b + exposure, a + total)
    return log_rising(a, total) + log_rising(b, exposure) - log_rising(a + b, total + exposure)


@entry
def evidence(prior: OverdispersedPrior, slot: int, propose: int) -> float:
    """The binomial coefficients cancel in every move."""
    result = 0.0
    for j in range(prior.density.n_columns):
        result += _column_evidence(prior, slot, j)
    return result


@kernel
def _column_fit(prior: OverdispersedPrior, source: int, target: int, j: int) -> float:
    """Of one slot's cells under another's rate, less the binomial coefficients."""
    total, exposure = _statistics(prior, source, j)
    odds = prior.density.rates[target, j] / _size(prior, j)
    return total * math.log(odds) - (total + exposure) * math.log1p(odds)


@entry
def moved_fit(prior: OverdispersedPrior, source: int, target: int) -> float:
    result = 0.0
    for j in range(prior.density.n_columns):
        result += _column_fit(prior, source, target, j)
    return result


@entry
def log_marginal(prior: OverdispersedPrior, j: int) -> float:
    """Less the binomial coefficients. Fixed rates are taken as they are."""
    result = 0.0
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            if prior.is_free:
                result += _column_evidence(prior, slot, j)
            else:
                result += _column_fit(prior, slot, slot, j)
    return result


@entry
def log_coefficients(prior: OverdispersedPrior, j: int) -> float:
    """Of all the column's cells, less their factorials."""
    result, r = 0.0, _size(prior, j)
    for place in range(prior.count_starts[j], prior.count_starts[j + 1]):
        result += prior.frequencies[place] * log_rising(r, prior.counts[place])
    return result


@entry
def log_whole_marginal(prior: OverdispersedPrior, j: int) -> float:
    return log_marginal(prior, j) + log_coefficients(prior, j)


@entry
def draw_role(role: CountWalk) -> None:
    """A conditional is between 1 / sqrt(the counts' sum) and 1 wide, so the steps span that."""
    prior = role.prior
    for j in range(len(role.values)):
        n_distinct = prior.count_starts[j + 1] - prior.count_starts[j]
        if uniform(role.stream) * min(n_distinct / _CHEAP_COUNTS, _LONGEST_WAIT) > 1.0:
            continue
        information = 1.0
        for slot in range(prior.n_slots):
            information += max(prior.tally[slot, prior.density.offset + j], prior.tally[slot, 0])
        current = role.log_marginal(prior, j)
        for half in range(2):
            spread = _WIDEST_SPREAD * information ** (-0.25 * (half + uniform(role.stream)))
            current = walk(role, j, spread, current)
