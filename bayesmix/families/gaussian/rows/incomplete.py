"""Dense Gaussians on rows with missing cells, which are integrated out."""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.lanes import LANES, bits, load, lowest_bit, splat, store, where
from bayesmix.compiled.linalg import cholesky, log_diagonal, solve_lower
from bayesmix.compiled.records import Indices, Matrix, Vector
from bayesmix.compiled.rows import Block
from bayesmix.compiled.vectors import dot
from bayesmix.families.gaussian.rows import student
from bayesmix.families.gaussian.rows.dense import log_density
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI, GaussianDensity


@kernel
def find_missing(columns: Matrix, lane: int, r: int, missing: Indices) -> int:
    """List the variables that a row lacks, and return how many there are."""
    count = 0
    for j in range(r):
        if math.isnan(columns[j, lane]):
            missing[count] = j
            count += 1
    return count


@kernel
def condition(
    precision: Matrix, d: Vector, missing: Indices, count: int, factor: Matrix, pull: Vector
) -> float:
    """Condition on the observed cells of d = row - mean, whose missing cells may hold any number.

    Sets `factor` to L, with L L' the precision of the missing cells, and `pull` so that adding
    L'^-1 (pull + standard normals) to those cells draws them. Returns what integrating them out
    adds to the log density at d.
    """
    for a in range(count):
        row = precision[missing[a]]
        pull[a] = -dot(row, d, len(row))
        for b in range(a + 1):
            factor[a, b] = row[missing[b]]
    cholesky(factor, count)
    solve_lower(factor, pull, count)
    return 0.5 * dot(pull, pull, count) + count * HALF_LOG_2PI - log_diagonal(factor, count)


@kernel
def marginal_gain(
    density: GaussianDensity,
    slot: int,
    d: Vector,
    missing: Indices,
    count: int,
    factor: Matrix,
    pull: Vector,
) -> float:
    """`condition` on a slot, whatever its tails."""
    gain = condition(density.precisions[slot], d, missing, count, factor, pull)
    if not density.is_student:
        return gain
    r, nu = density.n_columns, density.degrees[slot]
    whole, explained = student.row_distance(density, slot, d), dot(pull, pull, count)
    gain += student.log_kernel(nu, r - count, max(whole - explained, 0.0)) - 0.5 * explained
    return gain - student.log_kernel(nu, r, whole)


@entry
def score(density: GaussianDensity, block: Block, strip: int, first: int, last: int) -> None:
    """Score with each missing cell at the mean, then correct the rows that have any."""
    r, columns, scores = density.n_columns, block.rows.values[strip], block.scores
    scratch, missing = block.scratch, block.indices
    complete = -1
    for position in range(first, last):
        slot = block.mixture.order[position]
        for j in range(r):
            x = load(columns, j * LANES)
            store(scratch, j * LANES, where(x == x, x, density.means[slot, j]))
            complete &= bits(x == x)
        if density.is_student:
            logs = student.log_density(density, slot, scratch)
        else:
            logs = log_density(density, slot, scratch, splat(0.0), False)
        store(scores, position * LANES, load(scores, position * LANES) + logs)
    remaining = ~complete & (2**LANES - 1)
    d, pull, factor = scratch[0], scratch[1], scratch[2:]
    while remaining and first < last:
        lane = lowest_bit(remaining)
        remaining &= remaining - 1
        count = find_missing(columns, lane, r, missing)
        for position in range(first, last):
            slot = block.mixture.order[position]
            mean = density.means[slot]
            for j in range(r):
                d[j] = columns[j, lane] - mean[j]
            for a in range(count):
                d[missing[a]] = 0.0
            gain = marginal_gain(density, slot, d, missing, count, factor, pull)
            scores[position, lane] += gain
