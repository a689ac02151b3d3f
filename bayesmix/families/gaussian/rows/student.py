"""Row kernels for Student tails: a row is N(mean, (u Q)^-1), with u ~ Gamma(nu/2, nu/2).

Scores have u integrated out. The tally is given u: it weights each row by it, and ends with the
sums of log u and of u.
"""

import math
from typing import Any

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import LANES, load, log, splat, store, total, where
from bayesmix.compiled.records import Cube, Matrix, Vector
from bayesmix.compiled.rows import Block, share_column, state_of
from bayesmix.compiled.vectors import dot
from bayesmix.families.gaussian.rows import dense
from bayesmix.families.gaussian.rows.record import GaussianDensity


@kernel
def log_kernel(nu: float, n_cells: int, distance: float) -> float:
    """What takes the place of the Gaussian's -distance / 2."""
    constant = math.lgamma(0.5 * (nu + n_cells)) - math.lgamma(0.5 * nu)
    constant -= 0.5 * n_cells * math.log(0.5 * nu)
    return constant - 0.5 * (nu + n_cells) * math.log1p(distance / nu)


@entry
def prepare(density: GaussianDensity, slot: int) -> None:
    dense.prepare(density, slot)
    peak = log_kernel(density.degrees[slot], density.n_columns, 0.0)
    density.log_peaks[slot] += peak + 0.5 * density.blur_distances[slot]


@kernel
def row_distance(density: GaussianDensity, slot: int, offsets: Vector) -> float:
    """The squared Mahalanobis length of a row's offsets from the mean, with the blur's."""
    result = density.blur_distances[slot]
    for i in range(density.n_columns):
        result += dot(density.roots[slot, i], offsets, i + 1) ** 2
    return result


@inline
def distances(density: GaussianDensity, slot: int, columns: Matrix) -> Any:
    """`row_distance` of a strip's rows."""
    gaussian = dense.log_density(density, slot, columns, splat(0.0), False)
    return 2.0 * (density.log_peaks[slot] - gaussian) + density.blur_distances[slot]


@inline
def log_density(density: GaussianDensity, slot: int, columns: Matrix) -> Any:
    nu = density.degrees[slot]
    decay = log(1.0 + distances(density, slot, columns) * (1.0 / nu))
    return density.log_peaks[slot] - 0.5 * (nu + density.n_columns) * decay


@entry
def score(density: GaussianDensity, block: Block, strip: int, first: int, last: int) -> None:
    columns, scores = block.rows.values[strip], block.scores
    for position in range(first, last):
        own = log_density(density, block.mixture.order[position], columns)
        store(scores, position * LANES, load(scores, position * LANES) + own)


@entry
def add_row(density: GaussianDensity, block: Block, row: int, slot: int, weight: float) -> None:
    scale = state_of(block.rows, row, density.state_column)
    end = density.offset + density.n_statistics
    block.tally[slot, end - 2] += weight * math.log(scale)
    block.tally[slot, end - 1] += weight * scale
    dense.add_row(density, block, row, slot, weight * scale)


@kernel
def add_scaled_strips(
    density: GaussianDensity,
    block: Block,
    slot: int,
    strips: Cube,
    scales: Cube,
    column: int,
    shares: Vector,
) -> None:
    """Add rows whose u is in that column of `scales`."""
    weights, logs, mass = block.scratch[2 * density.n_columns], splat(0.0), splat(0.0)
    for step in range(len(strips)):
        share = load(shares, step * LANES)
        scale = where(share > 0.0, load(scales[step], column * LANES), 1.0)
        store(weights, step * LANES, share * scale)
        logs += share * log(scale)
        mass += share * scale
    end = density.offset + density.n_statistics
    block.tally[slot, end - 2] += total(logs)
    block.tally[slot, end - 1] += total(mass)
    dense.add_strips(density, block, slot, strips, weights)


@entry
def add_batch(density: GaussianDensity, block: Block, strip: int, n_strips: int) -> None:
    strips, column = block.rows.values[strip : strip + n_strips], share_column(block, strip)
    scales = block.rows.state[strip : strip + n_strips]
    for position in range(block.mixture.n_active):
        slot, shares = block.mixture.order[position], block.shares[position, column:]
        add_scaled_strips(density, block, slot, strips, scales, density.state_column, shares)
