"""The conditionals of Poisson rates under a Gamma prior."""

import math

from bayesmix.compiled.jit import entry, inline
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.variates import gamma, log_gamma
from bayesmix.families.base.gibbs import Prior
from bayesmix.families.counts.rows import PoissonDensity


class PoissonPrior(Prior):
    density: PoissonDensity
    count_shape: Vector
    count_rate: Vector
    count_hypershape: Vector
    count_hyperrate: Vector


@inline
def _posterior(prior: PoissonPrior, slot: int, j: int) -> tuple[float, float]:
    """The shape and rate of a Poisson rate's Gamma conditional."""
    statistics, n_columns = prior.tally[slot, prior.density.offset :], prior.density.n_columns
    return prior.count_shape[j] + statistics[j], prior.count_rate[j] + statistics[n_columns + j]


@inline
def _set_log_rate(density: PoissonDensity, slot: int, j: int, log_rate: float) -> None:
    density.log_rates[slot, j], density.rates[slot, j] = log_rate, math.exp(log_rate)


@entry
def draw(prior: PoissonPrior, slot: int) -> None:
    if prior.is_free:
        for j in range(prior.density.n_columns):
            shape, rate = _posterior(prior, slot, j)
            _set_log_rate(prior.density, slot, j, log_gamma(prior.stream, shape) - math.log(rate))


@entry
def draw_count_rate(prior: PoissonPrior) -> None:
    for j in range(prior.density.n_columns):
        shape, rate = prior.count_hypershape[j], prior.count_hyperrate[j]
        for slot in range(prior.n_slots):
            if prior.tally[slot, 0] > 0.0 or not prior.is_free:
                shape += prior.count_shape[j]
                rate += prior.density.rates[slot, j]
        prior.count_rate[j] = gamma(prior.stream, shape) / rate


@entry
def derive(prior: PoissonPrior) -> None:
    for slot in range(prior.n_slots):
        for j in range(prior.density.n_columns):
            prior.density.log_rates[slot, j] = math.log(prior.density.rates[slot, j])


@entry
def estimate(prior: PoissonPrior, slot: int) -> None:
    for j in range(prior.density.n_columns):
        shape, rate = _posterior(prior, slot, j)
        _set_log_rate(prior.density, slot, j, math.log(shape / rate))


@entry
def seed(prior: PoissonPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """Most of the way from the union's rates to the row's counts."""
    estimate(prior, slot)
    density = prior.density
    for j in range(density.n_columns):
        count = cell(rows, row, density.first_column + j)
        if not math.isnan(count):
            _set_log_rate(density, slot, j, math.log(0.8 * count + 0.2 * density.rates[slot, j]))


@entry
def evidence(prior: PoissonPrior, slot: int, propose: int) -> float:
    """The rates are integrated out. The factorials of the counts cancel in every move."""
    result = 0.0
    for j in range(prior.density.n_columns):
        shape, rate = _posterior(prior, slot, j)
        result += prior.count_shape[j] * math.log(prior.count_rate[j]) - shape * math.log(rate)
        result += math.lgamma(shape) - math.lgamma(prior.count_shape[j])
    return result


@entry
def moved_fit(prior: PoissonPrior, source: int, target: int) -> float:
    density, result = prior.density, 0.0
    statistics = prior.tally[source, density.offset :]
    for j in range(density.n_columns):
        result -= statistics[density.n_columns + j] * density.rates[target, j]
        if statistics[j] > 0.0:
            result += statistics[j] * density.log_rates[target, j]
    return result
