"""Conditionals and moves of Gaussian components with diagonal or spherical precisions.

Variables share a precision in *runs*: of one variable when diagonal, and of all when spherical.
Each is the one-variable case of the dense family, with a Gamma in place of the Wishart.
"""

import math

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.variates import gamma, normal, uniform
from bayesmix.compiled.vectors import fill
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior, informs, prior_variance, row_mean
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI


@inline
def _prior_rate(prior: GaussianPrior, slot: int, start: int) -> float:
    return prior.precision_rate[prior.groups[slot], 0, start] + prior.precision_floor[start]


@kernel
def _centred_rate(prior: GaussianPrior, slot: int, start: int) -> float:
    """The prior rate plus half of a run's scatter about the mean of its rows."""
    size, statistics = prior.tally[slot, 0], prior.tally[slot, prior.density.offset :]
    scatter = 0.0
    if size > 0.0:
        for j in range(start, start + prior.run_length):
            scatter += statistics[prior.density.n_columns + j] - statistics[j] ** 2 / size
    return _prior_rate(prior, slot, start) + 0.5 * max(scatter, 0.0)


@inline
def _set_run(prior: GaussianPrior, slot: int, start: int, precision: float) -> None:
    fill(prior.density.precisions[slot, 0, start:], precision, prior.run_length)


@entry
def draw(prior: GaussianPrior, slot: int) -> None:
    density, size, middle = prior.density, prior.tally[slot, 0], prior.vectors[0]
    means, centre = density.means[slot], prior.mean_centre[prior.groups[slot]]
    row_mean(prior, slot, middle)
    if prior.draws_means:
        for j in range(density.n_columns):
            pull = 1.0 / prior_variance(prior, slot, j)
            precision = pull + size * density.precisions[slot, 0, j]
            noise = math.sqrt(precision) * normal(prior.stream)
            means[j] = middle[j] + (pull * (centre[j] - middle[j]) + noise) / precision
    if prior.draws_precisions:
        shape = prior.precision_shape[0] + 0.5 * size * prior.run_length
        for start in range(0, density.n_columns, prior.run_length):
            rate = _centred_rate(prior, slot, start)
            for j in range(start, start + prior.run_length):
                rate += 0.5 * size * (middle[j] - means[j]) ** 2
            _set_run(prior, slot, start, gamma(prior.stream, shape) / rate)
    density.factorise(density, slot)


@entry
def draw_rates(prior: GaussianPrior) -> None:
    """As for the dense family: a conjugate proposal, corrected for the floor."""
    for group in range(len(prior.precision_rate)):
        rates = prior.precision_rate[group, 0]
        for start in range(0, len(rates), prior.run_length):
            power, total = 0.0, prior.precision_hyperrate[0, start]
            for slot in range(group * prior.group_size, (group + 1) * prior.group_size):
                if informs(prior, slot, prior.draws_precisions):
                    power += prior.precision_shape[0]
                    total += prior.density.precisions[slot, 0, start]
            proposal = gamma(prior.stream, prior.precision_hypershape[0] + power) / total
            floor = prior.precision_floor[start]
            gain = math.log((1.0 + floor / proposal) / (1.0 + floor / rates[start]))
            if math.log(uniform(prior.stream)) < power * gain:
                fill(rates[start:], proposal, prior.run_length)


@entry
def derive(prior: GaussianPrior) -> None:
    for slot in range(prior.n_slots):
        prior.density.factorise(prior.density, slot)


@entry
def estimate(prior: GaussianPrior, slot: int) -> None:
    row_mean(prior, slot, prior.density.means[slot])
    shape = prior.precision_shape[0] + 0.5 * prior.tally[slot, 0] * prior.run_length
    for start in range(0, prior.density.n_columns, prior.run_length):
        _set_run(prior, slot, start, shape / _centred_rate(prior, slot, start))
    prior.density.factorise(prior.density, slot)


@entry
def seed(prior: GaussianPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """Centre on the row, with the union's variances or the prior's."""
    estimate(prior, slot)
    for j in range(prior.density.n_columns):
        prior.density.means[slot, j] = cell(rows, row, j)
        if choice < 0.5:
            expected = prior.precision_shape[0] / _prior_rate(prior, slot, j)
            prior.density.precisions[slot, 0, j] = expected
    prior.density.factorise(prior.density, slot)


@entry
def evidence(prior: GaussianPrior, slot: int, propose: int) -> float:
    density, size, middle = prior.density, prior.tally[slot, 0], prior.vectors[0]
    r, prior_shape = density.n_columns, prior.precision_shape[0]
    shape = prior_shape + 0.5 * (size - 1.0) * prior.run_length
    result = r // prior.run_length * (math.lgamma(shape) - math.lgamma(prior_shape))
    for start in range(0, r, prior.run_length):
        rate = _centred_rate(prior, slot, start)
        result += prior_shape * math.log(_prior_rate(prior, slot, start)) - shape * math.log(rate)
        if propose:
            _set_run(prior, slot, start, gamma(prior.stream, shape) / rate)
    row_mean(prior, slot, middle)
    for j in range(r):
        variance = prior_variance(prior, slot, j) + 1.0 / (size * density.precisions[slot, 0, j])
        gap = middle[j] - prior.mean_centre[prior.groups[slot], j]
        result -= 0.5 * (math.log(size * variance) + gap * gap / variance)
    return result - size * r * HALF_LOG_2PI


@entry
def absorb(prior: GaussianPrior, source: int, target: int) -> None:
    """Add the source's statistics, moved to the target's anchor."""
    density, size, r = prior.density, prior.tally[source, 0], prior.density.n_columns
    added, out = prior.tally[source, density.offset :], prior.tally[target, density.offset :]
    for j in range(r):
        move = density.anchors[source, j] - density.anchors[target, j]
        out[j] += added[j] + size * move
        out[r + j] += added[r + j] + move * (2.0 * added[j] + size * move)
