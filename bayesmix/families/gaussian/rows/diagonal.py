"""Row kernels for Gaussians with a diagonal precision: linear in the number of variables."""

import math

from bayesmix.compiled.jit import entry, inline
from bayesmix.compiled.lanes import LANES, bits, load, splat, store, total, where
from bayesmix.compiled.rows import Block, share_column
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI, GaussianDensity


@entry
def prepare(density: GaussianDensity, slot: int) -> None:
    root, log_peak = density.roots[slot, 0], 0.0
    for j in range(density.n_columns):
        density.shifts[slot, j] = root[j] * density.means[slot, j]
        log_peak += math.log(root[j]) - HALF_LOG_2PI
    density.log_peaks[slot] = log_peak


@entry
def factorise(density: GaussianDensity, slot: int) -> None:
    for j in range(density.n_columns):
        density.roots[slot, 0, j] = math.sqrt(density.precisions[slot, 0, j])
    density.prepare(density, slot)


@inline
def _add_scores(
    density: GaussianDensity, block: Block, strip: int, first: int, last: int, has_missing: bool
) -> None:
    """A missing cell takes its own term back out of the log peak."""
    columns, scores = block.rows.values[strip], block.scores
    for position in range(first, last):
        slot = block.mixture.order[position]
        root, shift, distance = density.roots[slot, 0], density.shifts[slot], splat(0.0)
        for j in range(density.n_columns):
            z = load(columns, j * LANES) * root[j] - shift[j]
            if has_missing and bits(z == z) != 2**LANES - 1:
                distance += where(z == z, z * z, 2.0 * (math.log(root[j]) - HALF_LOG_2PI))
            else:
                distance += z * z
        logs = density.log_peaks[slot] - 0.5 * distance
        store(scores, position * LANES, load(scores, position * LANES) + logs)


@entry
def score(density: GaussianDensity, block: Block, strip: int, first: int, last: int) -> None:
    _add_scores(density, block, strip, first, last, False)


@entry
def score_incomplete(
    density: GaussianDensity, block: Block, strip: int, first: int, last: int
) -> None:
    _add_scores(density, block, strip, first, last, True)


@entry
def add_row(density: GaussianDensity, block: Block, row: int, slot: int, weight: float) -> None:
    r, out = density.n_columns, block.tally[slot, density.offset :]
    columns, lane, anchor = block.rows.values[row // LANES], row % LANES, density.anchors[slot]
    for j in range(r):
        d = columns[j, lane] - anchor[j]
        out[j] += weight * d
        out[r + j] += weight * d * d


@entry
def add_batch(density: GaussianDensity, block: Block, strip: int, n_strips: int) -> None:
    r, values, column = density.n_columns, block.rows.values, share_column(block, strip)
    for position in range(block.mixture.n_active):
        slot, shares = block.mixture.order[position], block.shares[position]
        out = block.tally[slot, density.offset :]
        for j in range(r):
            anchor, linear, squares = density.anchors[slot, j], splat(0.0), splat(0.0)
            for step in range(n_strips):
                d = load(values[strip + step], j * LANES) - anchor
                share = d * load(shares, column + step * LANES)
                linear += share
                squares += share * d
            out[j] += total(linear)
            out[r + j] += total(squares)
