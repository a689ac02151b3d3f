"""The prior of Gaussian components, and the conditionals that every covariance structure shares."""

import math

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.linalg import cholesky, solve_lower, solve_transposed
from bayesmix.compiled.records import Cube, Indices, Matrix, Vector
from bayesmix.compiled.variates import generalised_inverse_gaussian, normal
from bayesmix.compiled.vectors import fill, set_scaled
from bayesmix.families.base.gibbs import Prior
from bayesmix.families.gaussian.rows.record import GaussianDensity, mass

# Keeps the reciprocal of a mean's prior variance finite.
LEAST_SHRINKAGE = 1e-60


class GaussianPrior(Prior):
    """Slots share their hyperparameters in *groups*: one in all, or one per nested cluster.

    Fields are named for their roles. Scalars are vectors of one entry, and matrices are blocks.
    """

    density: GaussianDensity
    groups: Indices
    group_size: int
    mean_centre: Matrix
    shrinkage: Matrix
    mean_variance: Vector
    shrinkage_shape: Vector
    shrinkage_rate: Vector
    centre_mean: Vector
    centre_precision: Matrix
    precision_shape: Vector
    precision_rate: Cube
    precision_floor: Vector
    precision_hypershape: Vector
    precision_hyperrate: Matrix
    rate_factors: Cube  # dense only: the Cholesky factor of rate plus floor
    run_length: int  # diagonal only: how many variables in a row share a precision
    draws_means: bool
    draws_precisions: bool  # in each slot: false when they are fixed or tied
    draws_centres: bool
    draws_shrinkage: bool
    draws_rates: bool
    work: Cube  # three blocks
    vectors: Matrix  # three vectors


@inline
def informs(prior: GaussianPrior, slot: int, is_drawn: bool) -> bool:
    """An empty slot's parameter is integrated out of the hyperparameters' draws, unless fixed."""
    return prior.tally[slot, 0] > 0.0 or not is_drawn


@inline
def prior_variance(prior: GaussianPrior, slot: int, j: int) -> float:
    return prior.shrinkage[prior.groups[slot], j] * prior.mean_variance[j]


@kernel
def row_mean(prior: GaussianPrior, slot: int, out: Vector) -> None:
    """The mean of a slot's rows, or its anchor if it has none."""
    density, size = prior.density, mass(prior.density, prior.tally, slot)
    inverse = 1.0 / size if size > 0.0 else 0.0
    for j in range(density.n_columns):
        out[j] = density.anchors[slot, j] + prior.tally[slot, density.offset + j] * inverse


@kernel
def draw_mean_from_prior(prior: GaussianPrior, slot: int) -> None:
    centre = prior.mean_centre[prior.groups[slot]]
    for j in range(len(centre)):
        spread = math.sqrt(prior_variance(prior, slot, j))
        prior.density.means[slot, j] = centre[j] + spread * normal(prior.stream)


@entry
def anchor(prior: GaussianPrior, slot: int) -> None:
    density = prior.density
    set_scaled(density.anchors[slot], 1.0, density.means[slot], density.n_columns)


@entry
def copy(prior: GaussianPrior, source: int, target: int) -> None:
    density = prior.density
    if target >= prior.n_slots:
        prior.groups[target] = prior.groups[source]
    for vectors in (density.means, density.anchors, density.shifts):
        set_scaled(vectors[target], 1.0, vectors[source], density.n_columns)
    for blocks in (density.precisions, density.roots):
        set_scaled(blocks[target], 1.0, blocks[source], blocks[source].size)
    density.log_peaks[target] = density.log_peaks[source]
    density.blur_distances[target] = density.blur_distances[source]


@entry
def draw_shrinkage(prior: GaussianPrior) -> None:
    """lambda_j ~ GIG(nu1 - K/2, 2 nu2, sum_k (mu_kj - b0_j)^2 / B0_j)"""
    means = prior.density.means
    for group in range(len(prior.shrinkage)):
        for j in range(len(prior.mean_variance)):
            count, squares = 0, 0.0
            for slot in range(group * prior.group_size, (group + 1) * prior.group_size):
                if informs(prior, slot, prior.draws_means):
                    count += 1
                    squares += (means[slot, j] - prior.mean_centre[group, j]) ** 2
            drawn = generalised_inverse_gaussian(
                prior.stream,
                prior.shrinkage_shape[j] - 0.5 * count,
                2.0 * prior.shrinkage_rate[j],
                max(squares / prior.mean_variance[j], LEAST_SHRINKAGE),
            )
            prior.shrinkage[group, j] = max(drawn, LEAST_SHRINKAGE)


@entry
def draw_centres(prior: GaussianPrior) -> None:
    """b0 ~ N(V (M0^-1 m0 + B^-1 sum_k mu_k), V), with V^-1 = M0^-1 + K B^-1"""
    r, given, posterior = len(prior.centre_mean), prior.centre_precision, prior.work[0]
    pull, is_dense = prior.vectors[0], len(given) > 1
    for group in range(len(prior.mean_centre)):
        first, centre = group * prior.group_size, prior.mean_centre[group]
        set_scaled(posterior, 1.0, given, given.size)
        fill(pull, 0.0, r)
        for slot in range(first, first + prior.group_size):
            if informs(prior, slot, prior.draws_means):
                for j in range(r):
                    precision = 1.0 / prior_variance(prior, slot, j)
                    posterior[j if is_dense else 0, j] += precision
                    pull[j] += precision * (prior.density.means[slot, j] - prior.centre_mean[j])
        if is_dense:
            cholesky(posterior, r)
            solve_lower(posterior, pull, r)
            for j in range(r):
                pull[j] += normal(prior.stream)
            solve_transposed(posterior, pull, r)
        else:
            for j in range(r):
                pull[j] += math.sqrt(posterior[0, j]) * normal(prior.stream)
                pull[j] /= posterior[0, j]
        for j in range(r):
            centre[j] = prior.centre_mean[j] + pull[j]
