"""Dense Gaussians on rows with missing cells, which are integrated out."""

import math
from typing import Any

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import LANES, bits, load, log, lowest_bit, splat, store, where
from bayesmix.compiled.linalg import cholesky, log_diagonal, solve_lower, whiten_lanes
from bayesmix.compiled.records import Indices, Matrix, Vector
from bayesmix.compiled.rows import Block
from bayesmix.compiled.vectors import dot
from bayesmix.families.gaussian.rows import student
from bayesmix.families.gaussian.rows.dense import log_density
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI, GaussianDensity

# Rows that lack at most this many cells are scored as lanes. A row of scratch holds so many.
_MOST_IN_LANES = 8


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


@inline
def _list_missing(columns: Matrix, r: int, listed: Vector) -> tuple[Any, int, int]:
    """`find_missing` as lanes, padded with -1, but for the rows that lack too many cells.

    Returns each row's count, the largest count, and the bits of the rows that were left out.
    """
    every = splat(0.0)
    for j in range(r):
        x = load(columns, j * LANES)
        every += where(x == x, 0.0, 1.0)
    counts, most, seen = where(every > _MOST_IN_LANES, 0.0, every), 0, splat(0.0)
    while bits(counts > most):
        store(listed, most * LANES, splat(-1.0))
        most += 1
    for j in range(r):
        x = load(columns, j * LANES)
        rank = where(x == x, -1.0, where(seen < counts, seen, -1.0))
        for a in range(most):
            store(listed, a * LANES, where(rank == a, j, load(listed, a * LANES)))
        seen += where(x == x, 0.0, 1.0)
    return counts, most, bits(every > _MOST_IN_LANES)


@inline
def _condition_lanes(
    density: GaussianDensity, slot: int, columns: Matrix, scratch: Matrix, most: int
) -> tuple[Any, Any]:
    """The squared pull and the log determinant of `condition`, for the cells that are listed."""
    r, precision, mean = density.n_columns, density.precisions[slot], density.means[slot]
    listed, pull, factor = scratch[-1], scratch[-2], scratch[-2 - most :]
    for a in range(most):
        store(pull, a * LANES, splat(0.0))
        for b in range(a + 1):
            store(factor[a], b * LANES, splat(1.0 if a == b else 0.0))
        remaining = bits(load(listed, a * LANES) > -1.0)
        while remaining:
            lane = lowest_bit(remaining)
            remaining &= remaining - 1
            row = precision[int(listed[a * LANES + lane])]
            for place in range(lane, (a + 1) * LANES, LANES):
                factor[a, place] = row[int(listed[place])]
    for j in range(r):
        x = load(columns, j * LANES)
        if bits(x == x) != 2**LANES - 1:
            own = splat(0.0)
            for k in range(r):
                own += (load(scratch, k * LANES) - mean[k]) * precision[j, k]
            for at in range(0, most * LANES, LANES):
                store(pull, at, where(load(listed, at) == j, own, load(pull, at)))
    return whiten_lanes(factor, pull, most)


@entry
def score(density: GaussianDensity, block: Block, strip: int, first: int, last: int) -> None:
    """Score with each missing cell at the mean, and add what `marginal_gain` would."""
    r, columns, scratch = density.n_columns, block.rows.values[strip], block.scratch
    counts, most, others = _list_missing(columns, r, scratch[-1])
    nu, constants = 0.0, splat(0.0)
    for position in range(first, last):
        slot = block.mixture.order[position]
        for j in range(r):
            x = load(columns, j * LANES)
            store(scratch, j * LANES, where(x == x, x, density.means[slot, j]))
        explained, log_determinant = _condition_lanes(density, slot, columns, scratch, most)
        logs = counts * HALF_LOG_2PI - 0.5 * log_determinant
        if density.is_student:
            if nu != density.degrees[slot]:
                nu = density.degrees[slot]
                whole = student.log_kernel(nu, r, 0.0)
                for count in range(1, most + 1):
                    constant = student.log_kernel(nu, r - count, 0.0) - whole
                    constants = where(counts == count, constant, constants)
            distances = student.distances(density, slot, scratch) - explained
            decay = log(1.0 + where(distances < 0.0, 0.0, distances) * (1.0 / nu))
            logs += density.log_peaks[slot] + constants - 0.5 * (nu + r - counts) * decay
        else:
            logs += log_density(density, slot, scratch, splat(0.0), False) + 0.5 * explained
        store(block.scores, position * LANES, load(block.scores, position * LANES) + logs)
    while others and first < last:
        _add_gains(density, block, columns, lowest_bit(others), first, last)
        others &= others - 1


@kernel
def _add_gains(
    density: GaussianDensity, block: Block, columns: Matrix, lane: int, first: int, last: int
) -> None:
    r, scratch, missing = density.n_columns, block.scratch, block.indices
    d, pull, factor = scratch[0], scratch[1], scratch[2:]
    count = find_missing(columns, lane, r, missing)
    for position in range(first, last):
        slot = block.mixture.order[position]
        mean = density.means[slot]
        for j in range(r):
            d[j] = columns[j, lane] - mean[j]
        for a in range(count):
            d[missing[a]] = 0.0
        block.scores[position, lane] += marginal_gain(
            density, slot, d, missing, count, factor, pull
        )
