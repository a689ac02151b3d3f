"""The row pass: score, normalise, assign and accumulate, a strip at a time.

The hard pass draws an allocation for each row, and the soft pass shares each row out. Neither knows
a family, and what they add to a block's tally adds up over blocks.
"""

import math
from typing import Any

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import (
    LANES,
    bits,
    exp,
    load,
    log,
    lowest_bit,
    row_uniforms,
    scramble,
    splat,
    store,
    total,
    where,
)
from bayesmix.compiled.rows import BATCH_STRIPS, Block, is_real, share_column, weight_of

# Normalised masses lie between 1 and the number of components, so this many multiply safely.
_STRIPS_PER_LOG = 64
# A score this far below the peak is lost in rounding when the masses are summed.
_NEGLIGIBLE = 45.0


@kernel
def score_strip(block: Block, strip: int, first: int, last: int) -> None:
    """Set `scores` to log weight plus log density, at positions first..last-1."""
    mixture, scores = block.mixture, block.scores
    for position in range(first, last):
        store(scores, position * LANES, splat(mixture.log_weights[mixture.order[position]]))
    for density in mixture.densities:
        density.score(density, block, strip, first, last)


@inline
def score_further(block: Block, strip: int, count: int, peak: Any) -> int:
    """Score twice as many positions past the eager ones as so far; return the new count."""
    further = min(2 * count - block.mixture.n_eager + 1, block.mixture.n_active)
    store(block.floors, 0, peak - _NEGLIGIBLE)
    block.has_floors = True
    score_strip(block, strip, count, further)
    block.has_floors = False
    return further


@inline
def exponentiate(block: Block, count: int, column: int) -> tuple[Any, Any]:
    """Set `shares` to exp(score - peak); return each row's peak score and its sum of shares."""
    scores, shares = block.scores, block.shares
    peak = load(scores, 0)
    for position in range(1, count):
        score = load(scores, position * LANES)
        peak = where(score > peak, score, peak)
    mass = splat(0.0)
    for position in range(count):
        share = exp(load(scores, position * LANES) - peak)
        store(shares[position], column, share)
        mass += share
    return peak, mass


@kernel
def add_row(block: Block, row: int, slot: int, sign: float) -> None:
    weight = sign * weight_of(block.rows, row)
    block.tally[slot, 0] += weight
    for density in block.mixture.densities:
        if not density.tallies_itself:
            density.add_row(density, block, row, slot, weight)


@kernel
def move_row(block: Block, row: int, slot: int) -> None:
    """Relabel a row, and move its statistics with it."""
    labels = block.rows.labels
    if labels[row] >= 0:
        add_row(block, row, labels[row], -1.0)
    add_row(block, row, slot, 1.0)
    labels[row] = slot


@kernel
def _sum_of_logs(block: Block) -> float:
    """Of the lanes in the first row of scratch."""
    result = 0.0
    for lane in range(LANES):
        result += math.log(block.scratch[0, lane])
    return result


@entry
def allocate_rows(block: Block) -> None:
    """Draw each row's slot, and add to the tally the changes from the rows that moved.

    A row's slot is where its uniform falls among the cumulative masses. That is found once as if
    the unscored positions had no mass and once as if they had their bound. Where the two agree,
    scoring the rest could not change the result, so the draw is exact without them.
    `log_likelihood` is that of the eager positions.
    """
    rows, mixture = block.rows, block.mixture
    order, shares, picks = mixture.order, block.shares, block.scratch[-1]
    log_likelihood, peaks, masses = 0.0, splat(0.0), splat(1.0)
    for strip in range(block.first_strip, block.last_strip):
        real = is_real(rows, strip)
        uniforms = row_uniforms(mixture.key, rows.first_row + strip * LANES)
        count = mixture.n_eager
        score_strip(block, strip, 0, count)
        while True:
            peak, mass = exponentiate(block, count, 0)
            if count == mixture.n_eager and len(rows.weights):
                peaks += where(real, load(rows.weights, strip * LANES) * (peak + log(mass)), 0.0)
            elif count == mixture.n_eager:
                peaks += where(real, peak, 0.0)
                masses *= where(real, mass, 1.0)
            low = uniforms * mass
            high = uniforms * (mass + exp(mixture.log_rest[count] - peak))
            slots, cumulative, margin = splat(order[0]), load(shares, 0), load(shares, 0)
            for position in range(1, count):
                passed = cumulative <= low
                cumulative += load(shares[position], 0)
                slots = where(passed, order[position], slots)
                margin = where(passed, cumulative, margin)
            if count == mixture.n_active or not bits(margin <= high) & bits(real):
                break
            count = score_further(block, strip, count, peak)
        store(picks, 0, slots)
        moved = bits(slots != load(rows.labels, strip * LANES)) & bits(real)
        while moved:
            lane = lowest_bit(moved)
            move_row(block, strip * LANES + lane, int(picks[lane]))
            moved &= moved - 1
        if strip % _STRIPS_PER_LOG == _STRIPS_PER_LOG - 1 or strip == block.last_strip - 1:
            store(block.scratch, 0, masses)
            log_likelihood += _sum_of_logs(block)
            masses = splat(1.0)
    block.log_likelihood = log_likelihood + total(peaks)


@entry
def seed_block(block: Block) -> None:
    """For the draws that follow a hard pass: they too depend on the key and the position alone."""
    first_row = block.rows.first_row + block.first_strip * LANES
    block.stream.state = scramble(block.mixture.key - 1 - first_row)


@kernel
def add_batch(block: Block, strip: int, n_strips: int) -> None:
    """Add up to BATCH_STRIPS strips to the tally, weighted by `shares`."""
    mixture, column = block.mixture, share_column(block, strip)
    for position in range(mixture.n_active):
        size = splat(0.0)
        for step in range(n_strips):
            size += load(block.shares[position], column + step * LANES)
        block.tally[mixture.order[position], 0] += total(size)
    for density in mixture.densities:
        density.add_batch(density, block, strip, n_strips)


@entry
def share_rows(block: Block, accumulate: int) -> None:
    """Set `shares` to responsibilities times row weights and, if asked, add them to the tally."""
    rows, count, shares = block.rows, block.mixture.n_active, block.shares
    weighted, per_row = len(rows.weights) > 0, len(block.log_densities) > 0
    log_likelihood, peaks, masses = 0.0, splat(0.0), splat(1.0)
    for strip in range(block.first_strip, block.last_strip):
        real, column = is_real(rows, strip), share_column(block, strip)
        score_strip(block, strip, 0, count)
        peak, mass = exponentiate(block, count, column)
        weights = load(rows.weights, strip * LANES) if weighted else where(real, 1.0, 0.0)
        scale = weights / mass
        for position in range(count):
            store(shares[position], column, load(shares[position], column) * scale)
        done, final = strip - block.first_strip + 1, strip == block.last_strip - 1
        if weighted or per_row:
            log_density = where(real, peak + log(mass), 0.0)
            peaks += weights * log_density
            if per_row:
                store(block.log_densities, strip * LANES, log_density)
        else:
            peaks += where(real, peak, 0.0)
            masses *= where(real, mass, 1.0)
            if final or done % _STRIPS_PER_LOG == 0:
                store(block.scratch, 0, masses)
                log_likelihood += _sum_of_logs(block)
                masses = splat(1.0)
        if accumulate and (final or done % BATCH_STRIPS == 0):
            n_strips = (done - 1) % BATCH_STRIPS + 1
            add_batch(block, strip + 1 - n_strips, n_strips)
    block.log_likelihood = log_likelihood + total(peaks)
