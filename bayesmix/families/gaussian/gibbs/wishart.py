"""Conditionals of Gaussian components with full or tied precision matrices."""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.linalg import cholesky, gram, log_diagonal, solve_lower, solve_transposed
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.variates import normal, uniform, wishart_root
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.families.gaussian.gibbs.prior import (
    GaussianPrior,
    draw_mean_from_prior,
    informs,
    prior_variance,
    row_mean,
)
from bayesmix.families.gaussian.rows.dense import centred_scatter
from bayesmix.families.gaussian.rows.record import mass

# A far stray's component is a needle, whose precision matrix would be singular to rounding error.
# Adding this share to a scatter's diagonal keeps every width above 1e-5 of the length.
RIDGE = 1e-10
# A tied needle's width is that of every cluster, so it gets a ridge only if a pivot falls below
# this share of its diagonal entry, and then the least that mends it.
_LEAST_TIED_PIVOT = 2e-14


@kernel
def add_prior_rate(prior: GaussianPrior, slot: int, scatter: Matrix) -> None:
    """Turn a scatter into the Cholesky factor of the Wishart rate that it leads to."""
    rate, r = prior.precision_rate[prior.groups[slot]], len(scatter)
    for j in range(r if prior.draws_precisions else 0):
        scatter[j, j] *= 1.0 + RIDGE
    set_scaled(scatter, 0.5, scatter, scatter.size)
    add_scaled(scatter, 1.0, rate, scatter.size)
    for j in range(r):
        scatter[j, j] += prior.precision_floor[j]
    cholesky(scatter, r)


@kernel
def condition_mean(prior: GaussianPrior, slot: int) -> None:
    """Factorise P = B^-1 + n Q = L L' into work[0], and fill the three vectors.

    They are the rows' mean m, the gap b0 - m, and L^-1 B^-1 (b0 - m). Measuring from m loses no
    digits when the prior is much wider or much narrower than the likelihood.
    """
    factor, r = prior.work[0], prior.density.n_columns
    middle, gap, pull = prior.vectors[0], prior.vectors[1], prior.vectors[2]
    row_mean(prior, slot, middle)
    weight = mass(prior.density, prior.tally, slot)
    set_scaled(factor, weight, prior.density.precisions[slot], factor.size)
    for j in range(r):
        precision = 1.0 / prior_variance(prior, slot, j)
        factor[j, j] += precision
        gap[j] = prior.mean_centre[prior.groups[slot], j] - middle[j]
        pull[j] = precision * gap[j]
    cholesky(factor, r)
    solve_lower(factor, pull, r)


@kernel
def draw_mean(prior: GaussianPrior, slot: int) -> None:
    condition_mean(prior, slot)
    pull = prior.vectors[2]
    for j in range(len(pull)):
        pull[j] += normal(prior.stream)
    solve_transposed(prior.work[0], pull, len(pull))
    for j in range(len(pull)):
        prior.density.means[slot, j] = prior.vectors[0, j] + pull[j]


@kernel
def log_normaliser(shape: float, rate_factor: Matrix) -> float:
    """log det(C)^c / Gamma_r(c), less a constant that cancels."""
    result = 2.0 * shape * log_diagonal(rate_factor, len(rate_factor))
    for j in range(len(rate_factor)):
        result -= math.lgamma(shape - 0.5 * j)
    return result


@kernel
def trace_of_product(whole: Matrix, lower: Matrix) -> float:
    """Of two symmetric matrices, the second given by its lower triangle."""
    result = 0.0
    for j in range(len(whole)):
        result += 2.0 * dot(whole[j], lower[j], j) + whole[j, j] * lower[j, j]
    return result


@kernel
def scatter_about_mean(prior: GaussianPrior, slot: int, out: Matrix) -> None:
    density, gap = prior.density, prior.vectors[0]
    centred_scatter(density, prior.tally, slot, out)
    row_mean(prior, slot, gap)
    add_scaled(gap, -1.0, density.means[slot], len(gap))
    for j in range(len(gap)):
        add_scaled(out[j], mass(density, prior.tally, slot) * gap[j], gap, j + 1)


@entry
def draw_precision(prior: GaussianPrior, slot: int, shape: float, from_prior: int) -> None:
    """Given the rate's factor: the prior's own, or the one in work[0]."""
    factor = prior.rate_factors[prior.groups[slot]] if from_prior else prior.work[0]
    wishart_root(prior.stream, shape, factor, prior.density.roots[slot])
    gram(prior.density.roots[slot], prior.density.precisions[slot])


@entry
def draw(prior: GaussianPrior, slot: int) -> None:
    """The mean comes first, because a split or a merge has integrated it out."""
    density, size = prior.density, prior.tally[slot, 0]
    if prior.draws_means and size > 0.0:
        draw_mean(prior, slot)
    elif prior.draws_means:
        draw_mean_from_prior(prior, slot)
    if prior.draws_precisions:
        if size > 0.0:
            scatter_about_mean(prior, slot, prior.work[0])
            add_prior_rate(prior, slot, prior.work[0])
        draw_precision(prior, slot, prior.precision_shape[0] + 0.5 * size, int(size == 0.0))
    density.prepare(density, slot)


@kernel
def _factorise_tied(prior: GaussianPrior, scatter: Matrix, factor: Matrix) -> None:
    """`add_prior_rate`, with a ridge if rounding error has swamped some direction."""
    ridge, is_resolved = 0.0, False
    while not is_resolved and ridge < 1e3:
        set_scaled(factor, 1.0, scatter, scatter.size)
        for j in range(len(factor)):
            factor[j, j] += ridge * abs(scatter[j, j])
        add_prior_rate(prior, 0, factor)
        ridge, is_resolved = max(4.0 * ridge, _LEAST_TIED_PIVOT), True
        for j in range(len(factor)):
            is_resolved &= factor[j, j] ** 2 >= _LEAST_TIED_PIVOT * abs(scatter[j, j])


@entry
def draw_tied_precision(prior: GaussianPrior) -> None:
    density, pooled, n_rows = prior.density, prior.work[2], 0.0
    fill(pooled, 0.0, pooled.size)
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            scatter_about_mean(prior, slot, prior.work[1])
            add_scaled(pooled, 1.0, prior.work[1], pooled.size)
            n_rows += prior.tally[slot, 0]
    _factorise_tied(prior, pooled, prior.work[0])
    draw_precision(prior, 0, prior.precision_shape[0] + 0.5 * n_rows, 0)
    for slot in range(prior.n_slots):
        set_scaled(density.roots[slot], 1.0, density.roots[0], pooled.size)
        set_scaled(density.precisions[slot], 1.0, density.precisions[0], pooled.size)
        density.prepare(density, slot)


@kernel
def factorise_rate(prior: GaussianPrior, rate: Matrix, factor: Matrix, floor: float) -> float:
    """Of the rate plus a multiple of the floor. Returns half of the log determinant."""
    set_scaled(factor, 1.0, rate, rate.size)
    for j in range(len(rate)):
        factor[j, j] += floor * prior.precision_floor[j]
    cholesky(factor, len(rate))
    return log_diagonal(factor, len(rate))


@kernel
def _draw_rate(prior: GaussianPrior, group: int, count: int) -> None:
    """C0 ~ W(g0 + K c0, G0 + sum_k Q_k), given that sum in work[0].

    The floor F makes that a proposal, of Metropolis weight (det(C0 + F) / det(C0))^(K c0).
    """
    scratch, root, proposal = prior.work[0], prior.work[1], prior.work[2]
    rate, factor = prior.precision_rate[group], prior.rate_factors[group]
    power = count * prior.precision_shape[0]
    add_scaled(scratch, 1.0, prior.precision_hyperrate, scratch.size)
    cholesky(scratch, len(scratch))
    wishart_root(prior.stream, prior.precision_hypershape[0] + power, scratch, root)
    gram(root, proposal)
    gain = factorise_rate(prior, proposal, root, 1.0)
    gain -= factorise_rate(prior, proposal, scratch, 0.0)
    gain -= log_diagonal(factor, len(factor)) - factorise_rate(prior, rate, scratch, 0.0)
    if math.log(uniform(prior.stream)) < 2.0 * power * gain:
        set_scaled(rate, 1.0, proposal, rate.size)
        set_scaled(factor, 1.0, root, rate.size)


@entry
def draw_rates(prior: GaussianPrior) -> None:
    total = prior.work[0]
    for group in range(len(prior.precision_rate)):
        fill(total, 0.0, total.size)
        count = 0
        for slot in range(group * prior.group_size, (group + 1) * prior.group_size):
            if informs(prior, slot, prior.draws_precisions):
                add_scaled(total, 1.0, prior.density.precisions[slot], total.size)
                count += 1
        _draw_rate(prior, group, count)


@entry
def draw_tied_rate(prior: GaussianPrior) -> None:
    set_scaled(prior.work[0], 1.0, prior.density.precisions[0], prior.work[0].size)
    _draw_rate(prior, 0, 1)


@entry
def derive(prior: GaussianPrior) -> None:
    for group in range(len(prior.precision_rate)):
        factorise_rate(prior, prior.precision_rate[group], prior.rate_factors[group], 1.0)
    for slot in range(prior.n_slots):
        prior.density.factorise(prior.density, slot)
