"""Student tails: each row's precision factor u, and the degrees of freedom nu."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import LANES, load, log, splat, store, total, where
from bayesmix.compiled.records import Record, Vector
from bayesmix.compiled.rows import Block, Rows, cell, count_strips, state_of, weight_of
from bayesmix.compiled.sorting import (
    Sorter,
    new_sorter,
    next_batch,
    start_sorting,
)
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import Stream, gamma, gammas, uniform
from bayesmix.compiled.vectors import fill
from bayesmix.families.base.gibbs import RowDraw, RowState
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior
from bayesmix.families.gaussian.rows import student
from bayesmix.families.gaussian.rows.record import GaussianDensity
from bayesmix.support.arrays import Booleans

LEAST_DEGREES = 2.0  # so that a component has a covariance
_GROSS_DISTANCE = 1e4  # squared, from the median and in robust spreads
_SLICE_WIDTH = 3.0  # of log(nu - 2)
# On more rows than this, nu is sharp and costly to draw, so it waits its turn.
_ROWS_PER_WAIT, _LONGEST_WAIT = 1500, 8


@inline
def draw_scale(stream: Stream, nu: float, n_cells: int, distance: float) -> float:
    """u ~ Gamma((nu + cells) / 2, (nu + distance) / 2)"""
    return 2.0 * gamma(stream, 0.5 * (nu + n_cells)) / (nu + distance)


class Scales(RowDraw):
    density: GaussianDensity
    sorter: Sorter


class RowScales(RowState):
    """A parcel holds the mean of its copies' u, which is all that the other steps need."""

    n_columns = 1

    def __init__(self, spread: Vector) -> None:
        self.spread = spread

    def apart(self, n_rows: int) -> Booleans:
        return np.zeros(n_rows, dtype=bool)

    def start(self, rows: Rows, density: GaussianDensity, rng: np.random.Generator) -> None:
        """At 1, but for a gross outlier, which would stretch the first covariances to reach it."""
        n_strips = count_strips(rows.n_rows)
        cells = rows.values[:n_strips, : density.n_columns]
        distances = np.einsum("sjl,sjl,j->sl", cells, cells, self.spread**-2.0)
        rows.state[:n_strips, density.state_column] = 1 / np.maximum(
            distances / _GROSS_DISTANCE, 1.0
        )

    def new_step(self, density: GaussianDensity, block: Block) -> Step:
        if len(block.rows.copies):
            density.part_state = part_scales
        sorter = new_sorter(block.rows, len(density.means), density.n_columns)
        return step(draw_scales, Scales(block=block, density=density, sorter=sorter))


@entry
def draw_scales(scales: Scales) -> None:
    """Draw every row's u given its slot, and tally the rows, which the hard pass has not."""
    block, density, sorter = scales.block, scales.density, scales.sorter
    r, state, column = density.n_columns, block.rows.state, density.state_column
    start_sorting(sorter, block.first_strip, block.last_strip)
    while next_batch(sorter):
        batch, slot = sorter.batches[sorter.first_strip :][: sorter.n_strips], sorter.slot
        members, nu = sorter.members[sorter.first_strip * LANES :], density.degrees[slot]
        for strip in range(len(batch)):
            rates = 0.5 * (nu + student.distances(density, slot, batch[strip]))
            store(batch[strip], r * LANES, rates)
        for strip in range(len(batch)):
            copies = load(sorter.weights, strip * LANES) if len(block.rows.copies) else splat(1.0)
            copies = where(copies > 0.0, copies, 1.0)
            drawn = gammas(block.stream, copies * (0.5 * (nu + r)))
            store(batch[strip], r * LANES, drawn / (copies * load(batch[strip], r * LANES)))
        for place in range(sorter.n_rows):
            row = np.uint32(members[place])
            state[row // LANES, column, row % LANES] = batch[place // LANES, r, place % LANES]
        student.add_scaled_strips(density, block, slot, batch, batch, r, sorter.weights)


@entry
def part_scales(density: GaussianDensity, block: Block, one: int, other: int) -> None:
    """Given their sum, the copies' u are Dirichlet, whatever the parameters."""
    rows, column, shape = (
        block.rows,
        density.state_column,
        0.5 * (density.degrees[0] + density.n_columns),
    )
    n_one, n_other = rows.weights[one], rows.weights[other]
    first, second = gamma(block.stream, n_one * shape), gamma(block.stream, n_other * shape)
    factor = state_of(rows, one, column) * (n_one + n_other) / (first + second)
    rows.state[one // LANES, column, one % LANES] = factor * first / n_one
    rows.state[other // LANES, column, other % LANES] = factor * second / n_other


class Degrees(Record):
    """nu - 2 ~ Gamma(shape, rate). `distances` is empty where the rows are out of reach."""

    prior: GaussianPrior
    shape: Vector
    rate: Vector
    sorter: Sorter
    distances: Vector
    weights: Vector  # beside the distances, unless the rows have none
    n_measured: int = 0
    sweeps_to_wait: int = 0


def new_degrees(prior: GaussianPrior, rows: Rows) -> Degrees:
    room = len(rows.labels) + 2 * LANES if prior.density.state_column >= 0 else 0
    return Degrees(
        prior=prior,
        shape=np.ones(1),
        rate=np.ones(1),
        sorter=new_sorter(rows, prior.n_slots, prior.density.n_columns),
        distances=np.zeros(room),
        weights=np.zeros(room if len(rows.weights) else 0),
    )


@kernel
def _measure_rows(degrees: Degrees) -> None:
    density, sorter, done = degrees.prior.density, degrees.sorter, 0
    start_sorting(sorter, 0, len(sorter.rows.values))
    while next_batch(sorter):
        batch = sorter.batches[sorter.first_strip :]
        for strip in range(sorter.n_strips):
            weights, start = load(sorter.weights, strip * LANES), done + strip * LANES
            distances = student.distances(density, sorter.slot, batch[strip])
            store(degrees.distances, start, where(weights > 0.0, distances, 0.0))
            if len(degrees.weights):
                store(degrees.weights, start, weights)
        done += sorter.n_rows
    store(degrees.distances, done, splat(0.0))
    degrees.n_measured = done


@kernel
def _log_degrees_target(degrees: Degrees, nu: float) -> float:
    """As a density of log(nu - 2): with u integrated out, or else given the tallies of u."""
    density, tally, excess = degrees.prior.density, degrees.prior.tally, nu - LEAST_DEGREES
    result = degrees.shape[0] * math.log(excess) - degrees.rate[0] * excess
    if len(degrees.distances):
        r, n_rows, decays = density.n_columns, 0.0, splat(0.0)
        for slot in range(degrees.prior.n_slots):
            n_rows += tally[slot, 0]
        for start in range(0, degrees.n_measured, LANES):
            decay = log(1.0 + load(degrees.distances, start) * (1.0 / nu))
            decays += decay * load(degrees.weights, start) if len(degrees.weights) else decay
        return result + n_rows * student.log_kernel(nu, r, 0.0) - 0.5 * (nu + r) * total(decays)
    half, end = 0.5 * nu, density.offset + density.n_statistics
    for slot in range(degrees.prior.n_slots):
        result += tally[slot, 0] * (half * math.log(half) - math.lgamma(half))
        result += half * (tally[slot, end - 2] - tally[slot, end - 1])
    return result


@kernel
def _slice_degrees(degrees: Degrees, nu: float) -> float:
    """The bracket shrinks to the posterior's width, which a million rows make very small."""
    stream = degrees.prior.stream
    level = _log_degrees_target(degrees, nu) + math.log(uniform(stream))
    low = -_SLICE_WIDTH * uniform(stream)
    high = low + _SLICE_WIDTH
    while high - low > 1e-12:
        shift = low + (high - low) * uniform(stream)
        proposal = LEAST_DEGREES + (nu - LEAST_DEGREES) * math.exp(shift)
        if _log_degrees_target(degrees, proposal) > level:
            return proposal
        low, high = (shift, high) if shift < 0.0 else (low, shift)
    return nu


@entry
def draw_degrees(degrees: Degrees) -> None:
    """A slice step. It may integrate u out, so no draw given u may follow in this sweep."""
    prior, density = degrees.prior, degrees.prior.density
    if degrees.sweeps_to_wait:
        degrees.sweeps_to_wait -= 1
        return
    if len(degrees.distances):
        degrees.sweeps_to_wait = min(degrees.sorter.rows.n_rows // _ROWS_PER_WAIT, _LONGEST_WAIT)
        _measure_rows(degrees)
    nu = _slice_degrees(degrees, density.degrees[0])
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
        gain = student.log_kernel(density.degrees[slot], density.n_columns, distance)
        gain += 0.5 * state_of(rows, row, density.state_column) * distance
        result += weight_of(rows, row) * gain
    return result
