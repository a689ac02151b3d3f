"""Draw the means' centre and shrinkage again, with the means carried along.

In a column that parts nothing, the shrinkage is tiny, and the means and their centre pin each
other. Written as mu_kj = b0_j + s_j e_kj with s_j^2 = lambda_j, the rows speak of b0_j and s_j
directly (Yu and Meng 2011).
"""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.linalg import cholesky, solve_lower, solve_transposed
from bayesmix.compiled.variates import normal, uniform
from bayesmix.compiled.vectors import add_scaled, fill
from bayesmix.families.gaussian.gibbs.prior import LEAST_SHRINKAGE, GaussianPrior
from bayesmix.families.gaussian.rows.record import mass


@kernel
def _slope(prior: GaussianPrior, slot: int, j: int) -> float:
    """Of the slot's log likelihood in its mean of column j."""
    density, result = prior.density, 0.0
    precision, weight = density.precisions[slot], mass(density, prior.tally, slot)
    is_dense = len(precision) > 1
    for i in range(0 if is_dense else j, density.n_columns if is_dense else j + 1):
        gap = weight * (density.anchors[slot, i] - density.means[slot, i])
        result += precision[j if is_dense else 0, i] * (gap + prior.tally[slot, density.offset + i])
    return result


@kernel
def _move_column(prior: GaussianPrior, j: int) -> None:
    density, centre, stream = prior.density, prior.mean_centre[0, j], prior.stream
    row = j if density.precisions.shape[1] > 1 else 0
    curvature = prior.centre_precision[0, j]
    slope = curvature * (prior.centre_mean[j] - centre)
    crossed, stretch_curvature, stretch_slope = 0.0, 0.0, 0.0
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            own = mass(density, prior.tally, slot) * density.precisions[slot, row, j]
            pull, offset = _slope(prior, slot, j), density.means[slot, j] - centre
            curvature, slope, crossed = curvature + own, slope + pull, crossed + own * offset
            stretch_curvature += own * offset * offset
            stretch_slope += pull * offset
    shift = slope / curvature + normal(stream) / math.sqrt(curvature)

    # The prior of s is |s|^(2 nu1 - 1) exp(-nu2 s^2), whose first factor the proposal lacks.
    precision = stretch_curvature + 2.0 * prior.shrinkage_rate[j] * prior.shrinkage[0, j]
    factor = (stretch_curvature + stretch_slope - crossed * shift) / precision
    factor += normal(stream) / math.sqrt(precision)
    log_ratio = (2.0 * prior.shrinkage_shape[j] - 1.0) * math.log(abs(factor))
    is_possible = factor * factor * prior.shrinkage[0, j] >= LEAST_SHRINKAGE
    if not (is_possible and math.log(uniform(stream)) < log_ratio):
        factor = 1.0

    prior.mean_centre[0, j] += shift
    prior.shrinkage[0, j] *= factor * factor
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            density.means[slot, j] += shift + (factor - 1.0) * (density.means[slot, j] - centre)


@entry
def shift_all_columns(prior: GaussianPrior) -> None:
    """Correlated columns would hold each other's shift back. `interweave` must follow."""
    density, curvature, shift = prior.density, prior.work[0], prior.vectors[0]
    r, centre = density.n_columns, prior.mean_centre[0]
    fill(curvature, 0.0, r * r)
    for j in range(r):
        curvature[j, j] = prior.centre_precision[0, j]
        shift[j] = curvature[j, j] * (prior.centre_mean[j] - centre[j])
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            add_scaled(curvature, mass(density, prior.tally, slot), density.precisions[slot], r * r)
            for j in range(r):
                shift[j] += _slope(prior, slot, j)
    cholesky(curvature, r)
    solve_lower(curvature, shift, r)
    for j in range(r):
        shift[j] += normal(prior.stream)
    solve_transposed(curvature, shift, r)
    add_scaled(centre, 1.0, shift, r)
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            add_scaled(density.means[slot], 1.0, shift, r)


@entry
def interweave(prior: GaussianPrior) -> None:
    for j in range(prior.density.n_columns):
        _move_column(prior, j)
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            prior.density.prepare(prior.density, slot)
