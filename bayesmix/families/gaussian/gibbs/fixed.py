"""How a Gaussian's rows and free quantities would fit beside another one's fixed quantities."""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.linalg import log_diagonal
from bayesmix.compiled.records import Matrix, Vector
from bayesmix.compiled.vectors import dot
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior, informs, prior_variance
from bayesmix.families.gaussian.rows.record import mass


@kernel
def _sum_of_distances(prior: GaussianPrior, slot: int, mean: Vector, precision: Matrix) -> float:
    """The sum of (x - mean)' Q (x - mean) over a slot's rows."""
    density, gap, pull = prior.density, prior.vectors[0], prior.vectors[1]
    r, sums, result = density.n_columns, prior.tally[slot, density.offset :], 0.0
    for j in range(r):
        gap[j] = mean[j] - density.anchors[slot, j]
        pull[j] = mass(density, prior.tally, slot) * gap[j] - 2.0 * sums[j]
    for j in range(r):
        if len(precision) > 1:
            row, products = precision[j], sums[r * (j + 1) :]
            result += (
                gap[j] * dot(row, pull, r) + 2.0 * dot(row, products, r) - row[j] * products[j]
            )
        else:
            result += precision[0, j] * (gap[j] * pull[j] + sums[r + j])
    return result


@kernel
def _log_precision_prior(prior: GaussianPrior, group: int, precision: Matrix) -> float:
    """Less the terms in the precision alone."""
    rate, shape = prior.precision_rate[group], prior.precision_shape[0]
    if len(rate) > 1:
        log_determinant = 2.0 * log_diagonal(prior.rate_factors[group], len(rate))
        return shape * log_determinant - dot(rate, precision, rate.size)
    result = 0.0
    for j in range(0, rate.size, prior.run_length):
        result += shape * math.log(rate[0, j] + prior.precision_floor[j])
        result -= rate[0, j] * precision[0, j]
    return result


@entry
def moved_fit(prior: GaussianPrior, source: int, target: int) -> float:
    density, size, result = prior.density, prior.tally[source, 0], 0.0
    mean = density.means[source if prior.draws_means else target]
    shaped_as = source if prior.draws_precisions else target
    precision = density.precisions[shaped_as]
    if size > 0.0:
        result += size * density.log_peaks[shaped_as]
        result -= 0.5 * _sum_of_distances(prior, source, mean, precision)
        if density.is_student:
            result -= 0.5 * mass(density, prior.tally, source) * density.blur_distances[shaped_as]
    if prior.group_size == prior.n_slots:
        return result
    # Each cluster of a mixture of mixtures has a prior of its own, which may be fixed too.
    if informs(prior, source, prior.draws_means):
        centre = prior.mean_centre[prior.groups[source if prior.draws_centres else target]]
        for j in range(len(mean)):
            variance = prior_variance(prior, source if prior.draws_shrinkage else target, j)
            result -= 0.5 * (math.log(variance) + (mean[j] - centre[j]) ** 2 / variance)
    if size > 0.0 if prior.draws_precisions else prior.draws_rates:
        group = prior.groups[source if prior.draws_rates else target]
        result += _log_precision_prior(prior, group, precision)
    return result
