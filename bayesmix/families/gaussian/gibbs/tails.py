"""Student tails: each row's precision factor u, and the degrees of freedom nu."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import LANES, load, log, splat, store, total
from bayesmix.compiled.records import Cube, Labels, Record, Vector, aligned_zeros
from bayesmix.compiled.rows import BATCH_ROWS, BATCH_STRIPS, Block, Rows, cell, list_rows
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import Stream, gamma, normal, uniform
from bayesmix.compiled.vectors import fill
from bayesmix.families.base.gibbs import RowDraw, RowState
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior
from bayesmix.families.gaussian.rows import student
from bayesmix.families.gaussian.rows.record import GaussianDensity

LEAST_DEGREES = 2.0  # so that a component has a covariance
_GROSS_DISTANCE = 1e4  # squared, from the median and in robust spreads
_PROPOSAL_SPREADS = (1.0, 0.3, 0.08)
# On more rows than this, nu is sharp and costly to draw, so it waits its turn.
_ROWS_PER_WAIT, _LONGEST_WAIT = 1500, 8


class Sorter(Record):
    """Copies one slot's rows side by side, so that they can be worked on as lanes."""

    rows: Rows
    members: Labels
    batch: Cube  # strips of the Gaussian's columns and one more


def _new_sorter(density: GaussianDensity, rows: Rows, n_rows: int) -> Sorter:
    batch = aligned_zeros(BATCH_STRIPS, density.n_columns + 1, LANES)
    return Sorter(rows=rows, members=np.zeros(n_rows, dtype=np.int32), batch=batch)


@kernel
def _gather(sorter: Sorter, density: GaussianDensity, slot: int, start: int, count: int) -> int:
    """Fill the batch from member `start` on, with distances in the last column; count its rows."""
    r, values, batch = density.n_columns, sorter.rows.values, sorter.batch
    n_rows = min(count - start, BATCH_ROWS)
    for place in range(n_rows):
        row = sorter.members[start + place]
        source, lane = values[row // LANES], row % LANES
        target, target_lane = batch[place // LANES], place % LANES
        for j in range(r):
            target[j, target_lane] = source[j, lane]
    for strip in range(-(-n_rows // LANES)):
        store(batch[strip], r * LANES, student.distances(density, slot, batch[strip]))
    return n_rows


@inline
def draw_scale(stream: Stream, nu: float, n_cells: int, distance: float) -> float:
    """u ~ Gamma((nu + cells) / 2, (nu + distance) / 2)"""
    return 2.0 * gamma(stream, 0.5 * (nu + n_cells)) / (nu + distance)


class Scales(RowDraw):
    density: GaussianDensity
    sorter: Sorter


class RowScales(RowState):
    n_columns = 1

    def __init__(self, spread: Vector) -> None:
        self.spread = spread

    def start(self, strips: Cube, density: GaussianDensity, rng: np.random.Generator) -> None:
        """At 1, but for a gross outlier, which would stretch the first covariances to reach it."""
        cells = strips[:, : density.n_columns]
        distances = np.einsum("sjl,sjl,j->sl", cells, cells, self.spread**-2.0)
        strips[:, density.state_column] = 1 / np.maximum(distances / _GROSS_DISTANCE, 1.0)

    def new_step(self, density: GaussianDensity, block: Block) -> Step:
        sorter = _new_sorter(density, block.rows, (block.last_strip - block.first_strip) * LANES)
        return step(draw_scales, Scales(block=block, density=density, sorter=sorter))


@entry
def draw_scales(scales: Scales) -> None:
    """Draw every row's u given its slot, and tally the rows, which the hard pass has not."""
    block, density, sorter = scales.block, scales.density, scales.sorter
    r, values, batch = density.n_columns, block.rows.values, sorter.batch
    shares = block.scratch[2 * r + 1]
    for slot in block.mixture.order[: block.mixture.n_active]:
        if block.tally[slot, 0] == 0.0:
            continue
        count = list_rows(
            block.rows, block.first_strip, block.last_strip, slot, slot, sorter.members
        )
        for start in range(0, count, BATCH_ROWS):
            n_rows = _gather(sorter, density, slot, start, count)
            for place in range(n_rows):
                row, own = sorter.members[start + place], batch[place // LANES, r]
                scale = draw_scale(block.stream, density.degrees[slot], r, own[place % LANES])
                own[place % LANES] = values[row // LANES, density.state_column, row % LANES] = scale
            fill(shares, 0.0, BATCH_ROWS)
            fill(shares, 1.0, n_rows)
            student.add_scaled_strips(density, block, slot, batch[: -(-n_rows // LANES)], r, shares)


class Degrees(Record):
    """nu - 2 ~ Gamma(shape, rate). `distances` is empty where the rows are out of reach."""

    prior: GaussianPrior
    shape: Vector
    rate: Vector
    sorter: Sorter
    distances: Vector
    sweeps_to_wait: int = 0


def new_degrees(prior: GaussianPrior, rows: Rows) -> Degrees:
    n_rows = rows.n_rows if prior.density.state_column >= 0 else 0
    return Degrees(
        prior=prior,
        shape=np.ones(1),
        rate=np.ones(1),
        sorter=_new_sorter(prior.density, rows, n_rows),
        distances=np.zeros(n_rows and n_rows + LANES),
    )


@kernel
def _measure_rows(degrees: Degrees) -> None:
    prior, sorter, done = degrees.prior, degrees.sorter, 0
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            count = list_rows(sorter.rows, 0, len(sorter.rows.values), slot, slot, sorter.members)
            for start in range(0, count, BATCH_ROWS):
                for place in range(_gather(sorter, prior.density, slot, start, count)):
                    degrees.distances[done] = sorter.batch[place // LANES, -1, place % LANES]
                    done += 1


@kernel
def _log_degrees_target(degrees: Degrees, nu: float) -> float:
    """As a density of log(nu - 2): with u integrated out, or else given the tallies of u."""
    density, tally, excess = degrees.prior.density, degrees.prior.tally, nu - LEAST_DEGREES
    result = degrees.shape[0] * math.log(excess) - degrees.rate[0] * excess
    if len(degrees.distances):
        r, n_rows, decays = density.n_columns, degrees.sorter.rows.n_rows, splat(0.0)
        for start in range(0, n_rows, LANES):
            decays += log(1.0 + load(degrees.distances, start) * (1.0 / nu))
        return result + n_rows * student.log_kernel(nu, r, 0.0) - 0.5 * (nu + r) * total(decays)
    half, end = 0.5 * nu, density.offset + density.n_statistics
    for slot in range(degrees.prior.n_slots):
        result += tally[slot, 0] * (half * math.log(half) - math.lgamma(half))
        result += half * (tally[slot, end - 2] - tally[slot, end - 1])
    return result


@entry
def draw_degrees(degrees: Degrees) -> None:
    """Metropolis steps. They may integrate u out, so no draw given u may follow in this sweep."""
    prior, density = degrees.prior, degrees.prior.density
    if degrees.sweeps_to_wait:
        degrees.sweeps_to_wait -= 1
        return
    if len(degrees.distances):
        degrees.sweeps_to_wait = min(len(degrees.distances) // _ROWS_PER_WAIT, _LONGEST_WAIT)
        _measure_rows(degrees)
    nu = density.degrees[0]
    current = _log_degrees_target(degrees, nu)
    for spread in _PROPOSAL_SPREADS:
        proposal = LEAST_DEGREES + (nu - LEAST_DEGREES) * math.exp(spread * normal(prior.stream))
        proposed = _log_degrees_target(degrees, proposal)
        if math.log(uniform(prior.stream)) < proposed - current:
            nu, current = proposal, proposed
    fill(density.degrees, nu, len(density.degrees))
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            density.prepare(density, slot)


@entry
def scales_gain(prior: GaussianPrior, rows: Rows) -> float:
    """What integrating u out adds to the rows' log density, less terms in u alone."""
    density, offsets, result = prior.density, prior.vectors[0], 0.0
    for row in range(rows.n_rows):
        slot = rows.labels[row]
        for j in range(density.n_columns):
            offsets[j] = cell(rows, row, j) - density.means[slot, j]
        distance = student.row_distance(density, slot, offsets)
        result += student.log_kernel(density.degrees[slot], density.n_columns, distance)
        result += 0.5 * cell(rows, row, density.state_column) * distance
    return result
