"""What a split or a merge asks of Gaussian components with full or tied precision matrices."""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.linalg import divide_right, log_diagonal, solve_transposed
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.vectors import add_scaled, dot, fill
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior, prior_variance, row_mean
from bayesmix.families.gaussian.gibbs.wishart import (
    add_prior_rate,
    condition_mean,
    draw_precision,
    log_normaliser,
    trace_of_product,
)
from bayesmix.families.gaussian.rows.dense import centred_scatter
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI, mass


@kernel
def set_expected_root(root: Matrix, shape: float, rate_factor: Matrix) -> None:
    fill(root, 0.0, root.size)
    for j in range(len(root)):
        root[j, j] = math.sqrt(shape)
    divide_right(root, rate_factor)


@kernel
def _estimate_root(prior: GaussianPrior, slot: int, correlated: bool) -> None:
    scatter = prior.work[0]
    centred_scatter(prior.density, prior.tally, slot, scatter)
    if not correlated:
        for j in range(len(scatter)):
            fill(scatter[j], 0.0, j)
    add_prior_rate(prior, slot, scatter)
    shape = prior.precision_shape[0] + 0.5 * prior.tally[slot, 0]
    set_expected_root(prior.density.roots[slot], shape, scatter)


@entry
def estimate(prior: GaussianPrior, slot: int) -> None:
    row_mean(prior, slot, prior.density.means[slot])
    if prior.draws_precisions:
        _estimate_root(prior, slot, True)
    prior.density.prepare(prior.density, slot)


@entry
def seed(prior: GaussianPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """Centre on the row, with the union's covariance, its variances alone, or the prior's."""
    density = prior.density
    for j in range(density.n_columns):
        density.means[slot, j] = cell(rows, row, j)
    if prior.draws_precisions and choice < 0.6:
        _estimate_root(prior, slot, choice < 0.4)
    elif prior.draws_precisions:
        factor = prior.rate_factors[prior.groups[slot]]
        set_expected_root(density.roots[slot], prior.precision_shape[0], factor)
    density.prepare(density, slot)


@kernel
def mean_evidence(prior: GaussianPrior, slot: int) -> float:
    """(2 pi)^(-(n-1) r/2) n^(-r/2) N(m | b0, B + Q^-1 / n), with the rows' mass as the later n."""
    density, gap, shift = prior.density, prior.vectors[1], prior.vectors[2]
    r, weight = density.n_columns, mass(density, prior.tally, slot)
    result = -prior.tally[slot, 0] * r * HALF_LOG_2PI
    condition_mean(prior, slot)
    solve_transposed(prior.work[0], shift, r)
    for j in range(r):
        # (B + Q^-1 / n)^-1 = n Q P^-1 B^-1, a form without a difference in it.
        result -= 0.5 * weight * dot(density.precisions[slot, j], gap, r) * shift[j]
        result -= 0.5 * math.log(prior_variance(prior, slot, j))
    return result + log_diagonal(density.roots[slot], r) - log_diagonal(prior.work[0], r)


@entry
def evidence(prior: GaussianPrior, slot: int, propose: int) -> float:
    """Z(c0, C0) / Z(cn, Cn), times `mean_evidence`.

    The mean is integrated out, and Q ~ W(cn, Cn) is proposed or taken as it is. A tied Q is held
    fixed, so det(Q)^((n-1)/2) exp(-tr(Q T) / 2) takes the place of the first factor.
    """
    density, size, scatter = prior.density, prior.tally[slot, 0], prior.work[0]
    centred_scatter(density, prior.tally, slot, scatter)
    if prior.draws_precisions:
        shape = prior.precision_shape[0] + 0.5 * (size - 1.0)
        add_prior_rate(prior, slot, scatter)
        result = log_normaliser(prior.precision_shape[0], prior.rate_factors[prior.groups[slot]])
        result -= log_normaliser(shape, scatter)
        if propose:
            draw_precision(prior, slot, shape, 0)
    else:
        result = (size - 1.0) * log_diagonal(density.roots[slot], density.n_columns)
        result -= 0.5 * trace_of_product(density.precisions[slot], scatter)
    return result + mean_evidence(prior, slot)


@entry
def absorb(prior: GaussianPrior, source: int, target: int) -> None:
    """Add the source's statistics, moved to the target's anchor."""
    density, size, move = prior.density, mass(prior.density, prior.tally, source), prior.vectors[0]
    r = density.n_columns
    added, out = prior.tally[source, density.offset :], prior.tally[target, density.offset :]
    add_scaled(out, 1.0, added, density.n_statistics)
    for j in range(r):
        move[j] = density.anchors[source, j] - density.anchors[target, j]
    for j in range(r):
        out[j] += size * move[j]
        add_scaled(out[r * (j + 1) :], added[j] + size * move[j], move, j + 1)
        add_scaled(out[r * (j + 1) :], move[j], added, j + 1)
