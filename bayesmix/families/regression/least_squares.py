"""A line's conditional given its noise, which the sweep and EM share.

With statistics X'X and X'y, precision tau and the prior N(m, diag(1 / l)), the line is normal with
precision A = tau X'X + diag(l) and mean A^-1 (tau X'y + l m).
"""

import math

import numpy as np

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.linalg import cholesky, log_diagonal, solve_lower, solve_transposed
from bayesmix.compiled.records import Matrix, Record, Vector
from bayesmix.compiled.vectors import dot, set_scaled
from bayesmix.families.regression.rows import LineDensity


class LeastSquares(Record):
    density: LineDensity
    tally: Matrix
    prior_mean: Vector  # of a centred line
    prior_sd: Vector
    factor: Matrix  # A's Cholesky factor, as `fit_line` leaves it
    line: Vector  # the mean, likewise


def new_least_squares(density: LineDensity, tally: Matrix, prior_sd: Vector) -> LeastSquares:
    n = len(prior_sd)
    return LeastSquares(
        density=density,
        tally=tally,
        prior_mean=np.zeros(n),
        prior_sd=prior_sd,
        factor=np.zeros((n, n)),
        line=np.zeros(n),
    )


@inline
def _start(work: LeastSquares, i: int) -> int:
    """Where a tally has the products of entry i with those up to it."""
    return work.density.offset + i * (i + 1) // 2


@inline
def count_rows(work: LeastSquares, slot: int) -> float:
    """The complete ones."""
    return work.tally[slot, work.density.offset]


@kernel
def fit_line(work: LeastSquares, slot: int, precision: float) -> None:
    n = len(work.line)
    with_response = work.tally[slot, _start(work, n) :]
    for i in range(n):
        prior_precision = 1 / work.prior_sd[i] ** 2
        set_scaled(work.factor[i], precision, work.tally[slot, _start(work, i) :], i + 1)
        work.factor[i, i] += prior_precision
        work.line[i] = precision * with_response[i] + prior_precision * work.prior_mean[i]
    cholesky(work.factor, n)
    solve_lower(work.factor, work.line, n)
    solve_transposed(work.factor, work.line, n)


@kernel
def sum_of_squares(work: LeastSquares, slot: int, line: Vector) -> float:
    """Of a slot's residuals from this line, blur included."""
    n = len(line)
    with_response = work.tally[slot, _start(work, n) :]
    total = with_response[n] - 2 * dot(with_response, line, n)
    for i in range(n):
        products = work.tally[slot, _start(work, i) :]
        total += line[i] * (2 * dot(products, line, i) + products[i] * line[i])
    return max(total, 0.0) + count_rows(work, slot) * work.density.blur[0] ** 2


@kernel
def prior_distance(work: LeastSquares, line: Vector) -> float:
    """Squared, in prior standard deviations."""
    total = 0.0
    for i in range(len(line)):
        total += ((line[i] - work.prior_mean[i]) / work.prior_sd[i]) ** 2
    return total


@kernel
def log_volume(work: LeastSquares) -> float:
    """Of the conditional that `fit_line` left, as a share of the prior's."""
    result = -log_diagonal(work.factor, len(work.line))
    for sd in work.prior_sd:
        result -= math.log(sd)
    return result
