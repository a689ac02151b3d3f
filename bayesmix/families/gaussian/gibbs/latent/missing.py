"""Missing cells. They are few and scattered, so they are drawn row by row."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.linalg import solve_transposed
from bayesmix.compiled.records import Indices, Labels, Vector
from bayesmix.compiled.row_pass import add_row, score_strip
from bayesmix.compiled.rows import Block, Mixture, Rows, weight_of
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import Stream, normal, uniform
from bayesmix.compiled.vectors import dot
from bayesmix.families.base.gibbs import RowDraw, RowState
from bayesmix.families.gaussian.gibbs.latent import unseen_means
from bayesmix.families.gaussian.gibbs.latent.cells import tally_change
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior
from bayesmix.families.gaussian.gibbs.tails import draw_scale
from bayesmix.families.gaussian.rows.incomplete import marginal_gain
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI, GaussianDensity
from bayesmix.families.gaussian.rows.student import row_distance
from bayesmix.support.arrays import Booleans


class Latent(RowDraw):
    """The cells of `rows[i]` are those from `starts[i]` to `starts[i + 1]`."""

    density: GaussianDensity
    rows: Indices
    starts: Indices
    columns: Labels


class MissingCells(RowState):
    """Those of all the rows, listed as in `Latent` and as in `UnseenMeans`."""

    has_missing = True

    def __init__(self, missing: Booleans, spread: Vector) -> None:
        per_row, self.columns = missing.sum(axis=1), np.nonzero(missing)[1].astype(np.int32)
        self.rows, self.spread = np.flatnonzero(per_row), spread
        self.starts = np.append(0, per_row[self.rows].cumsum())
        self.lacking = np.nonzero(missing.T)[1].astype(np.int32)
        self.column_starts = np.append(0, missing.sum(axis=0).cumsum())
        self.nbytes = 8 * len(self.columns) + 16 * len(self.rows)
        # A jump costs about ten draws of a cell, so a large table takes them in turns.
        self.jump_rate = min(0.03 + 128 / len(self.rows), 1.0)

    def apart(self, n_rows: int) -> Booleans:
        return np.bincount(self.rows, minlength=n_rows) > 0

    def start(self, rows: Rows, density: GaussianDensity, rng: np.random.Generator) -> None:
        owners = np.repeat(self.rows, np.diff(self.starts))
        drawn = 0.1 * self.spread[self.columns] * rng.uniform(-1, 1, len(self.columns))
        rows.values[owners // LANES, self.columns, owners % LANES] = drawn

    def new_step(self, density: GaussianDensity, block: Block) -> Step:
        first, last = self.rows.searchsorted([block.first_strip * LANES, block.last_strip * LANES])
        latent = Latent(
            block=block,
            jump_rate=self.jump_rate,
            density=density,
            rows=self.rows[first:last],
            starts=self.starts[first : last + 1],
            columns=self.columns,
        )
        return step(draw_cells, latent)

    def joint_steps(self, prior: GaussianPrior, rows: Rows) -> list[Step]:
        if not prior.draws_means or len(rows.copies):
            return []
        scratch = {name: np.zeros(prior.n_slots) for name in ("curvatures", "slopes", "has_moved")}
        move = unseen_means.UnseenMeans(
            prior=prior, rows=rows, lacking=self.lacking, starts=self.column_starts, **scratch
        )
        return [step(unseen_means.draw_unseen_means, move)]


@kernel
def _log_marginal(latent: Latent, row: int, position: int, count: int) -> float:
    """A row's log density at a position, with the cells in `block.indices` integrated out."""
    block, density = latent.block, latent.density
    slot, missing, d = block.mixture.order[position], block.indices, block.scratch[0]
    score_strip(block, row // LANES, position, position + 1)
    result = block.scores[position, row % LANES] - block.mixture.log_weights[slot]
    for j in range(density.n_columns):
        d[j] = block.rows.values[row // LANES, j, row % LANES] - density.means[slot, j]
    precision = density.precisions[slot]
    if len(precision) > 1 or density.is_student:
        factor, pull = block.scratch[2:], block.scratch[1]
        return result + marginal_gain(density, slot, d, missing, count, factor, pull)
    for j in missing[:count]:
        result += 0.5 * (precision[0, j] * d[j] ** 2 - math.log(precision[0, j])) + HALF_LOG_2PI
    return result


@kernel
def _place(latent: Latent, row: int, count: int) -> int:
    """Draw a position among the filled slots, given the row's observed cells alone."""
    mixture, chosen, best = latent.block.mixture, 0, -math.inf
    for position in range(mixture.n_eager):
        score = mixture.log_weights[mixture.order[position]]
        score += _log_marginal(latent, row, position, count)
        score -= math.log(-math.log(uniform(latent.block.stream)))
        if score > best:
            chosen, best = position, score
    return chosen


@kernel
def _propose(mixture: Mixture, stream: Stream) -> int:
    position = 0
    remaining = uniform(stream) - math.exp(mixture.log_weights[mixture.order[0]])
    while remaining > 0.0 and position < mixture.n_active - 1:
        position += 1
        remaining -= math.exp(mixture.log_weights[mixture.order[position]])
    return position


@kernel
def _jump(latent: Latent, index: int) -> None:
    """A Metropolis move of an incomplete row to a slot drawn by weight, whatever it lacks.

    The row pass sees the values last drawn for the missing cells, which can pin a row to its
    cluster. If the move is accepted, they are drawn again, jointly, for the new one.
    """
    block, density, row = latent.block, latent.density, latent.rows[index]
    mixture, missing, count = block.mixture, block.indices, 0
    for j in latent.columns[latent.starts[index] : latent.starts[index + 1]]:
        missing[count] = j
        count += 1
    current, log_threshold = 0, -math.inf
    while mixture.order[current] != block.rows.labels[row]:
        current += 1
    proposed = _place(latent, row, count) if latent.places_all else _propose(mixture, block.stream)
    if proposed != current and not latent.places_all:
        log_threshold = _log_marginal(latent, row, current, count) + math.log(uniform(block.stream))
    if not log_threshold < _log_marginal(latent, row, proposed, count):
        return
    slot, pull = mixture.order[proposed], block.scratch[1]
    columns, lane = block.rows.values[row // LANES], row % LANES
    if density.precisions.shape[1] > 1 or density.is_student:
        spread = 1.0
        if density.is_student:
            distance = max(
                row_distance(density, slot, block.scratch[0]) - dot(pull, pull, count), 0
            )
            n_seen = density.n_columns - count
            spread = draw_scale(block.stream, density.degrees[slot], n_seen, distance) ** -0.5
        for a in range(count):
            pull[a] += spread * normal(block.stream)
        solve_transposed(block.scratch[2:], pull, count)
    else:
        for a in range(count):
            j = missing[a]
            pull[a] = normal(block.stream) / density.roots[slot, 0, j]
            pull[a] += density.means[slot, j] - columns[j, lane]
    add_row(block, row, mixture.order[current], -1.0)
    for a in range(count):
        columns[missing[a], lane] += pull[a]
    add_row(block, row, slot, 1.0)
    block.rows.labels[row] = slot


@entry
def draw_cells(latent: Latent) -> None:
    """Draw each missing cell given its row's other cells and slot, and update the tally."""
    block, density, stream = latent.block, latent.density, latent.block.stream
    r, is_dense = density.n_columns, density.precisions.shape[1] > 1
    d, anchored = block.scratch[0], block.scratch[1]
    for index in range(len(latent.rows)):
        row = latent.rows[index]
        if latent.places_all or (latent.jump_rate > 0.0 and uniform(stream) < latent.jump_rate):
            _jump(latent, index)
        slot, columns, lane = block.rows.labels[row], block.rows.values[row // LANES], row % LANES
        precision, out = density.precisions[slot], block.tally[slot, density.offset :]
        mean, anchor = density.means[slot], density.anchors[slot]
        for j in range(r):
            d[j], anchored[j] = columns[j, lane] - mean[j], columns[j, lane] - anchor[j]
        scale = 1.0
        if density.is_student:
            scale = draw_scale(stream, density.degrees[slot], r, row_distance(density, slot, d))
        for j in latent.columns[latent.starts[index] : latent.starts[index + 1]]:
            spread = 1.0 / math.sqrt(scale * precision[j if is_dense else 0, j])
            x = scale * spread * dot(precision[j], d, r) if is_dense else d[j] / spread
            change = spread * (normal(stream) - x)
            columns[j, lane] += change
            d[j] += change
            if not density.tallies_itself:
                tally_change(density, out, anchored, j, change, weight_of(block.rows, row))
